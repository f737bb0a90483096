//! `ibraw load`.

use std::io::Write;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use clap::ValueEnum;
use ibraw_engine::load::{LinkFit, Loader, Report, parse_start_time};
use ibraw_engine::respond::Station;
use ibraw_engine::{Error, FileKind, OutputFile, Recorder};
use ibraw_packets::language::Rate;
use ibraw_packets::{Mac, Route, Timestamp, Wire};
use ibraw_peer::Path;
use ibraw_peer::load::{Load, LoadConfig, Workload};
use ibraw_rawqp::PortName;

use super::respond::{QpType, faults, tell_seed};
use crate::stdout::{self, OtherWork, Stdout};
use crate::{Outcome, flags, job, report, stop, wording};

const END: &str = "The end (the first to be reached; with none, --count 1000)";
const SPEED: &str = "Speed";
const PATH: &str = "The path";
const MEMORY: &str = "The peer's memory, in place of what its REP says";
const QP: &str = "QPs without CM";

/// Load a responder, verify the data, and measure goodput and latency
///
/// The peer is `ibraw-target listen`, `ibraw respond`, or for rping `rping -s`.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// What each message is
    #[arg(ignore_case = true)]
    operation: Operation,
    /// The port: eth0 or raw:mlx5_0/1
    #[arg(short = 'i', long = "interface", value_name = "PORT")]
    interface: PortName,
    /// The responder's address
    #[arg(long, value_name = "IP")]
    peer: IpAddr,
    /// Its RDMA CM port [default: 7175, for rping 7174]
    #[arg(long, visible_alias = "cm-port", value_name = "N", conflicts_with = "qp", value_parser = flags::number::<u16>)]
    port: Option<u16>,
    /// How many QPs
    #[arg(long, value_name = "N", default_value = "1", value_parser = flags::number::<u32>)]
    qps: u32,
    /// Bytes in each message [default: 64K, for rping 64]
    #[arg(long, value_name = "BYTES", value_parser = flags::number::<u32>)]
    size: Option<u32>,
    /// Prove the data: read back each WRITE, READ a known pattern, compare each SEND's echo, add up the atomics
    #[arg(long)]
    verify: bool,
    /// The QPs' transport
    #[arg(long, default_value = "rc", ignore_case = true)]
    transport: QpType,
    /// Connect at once, but start at this time: Unix seconds, or 2030-01-31T12:00:00Z
    #[arg(long, value_name = "TIME", value_parser = parse_start_time)]
    start_at: Option<Timestamp>,
    /// Harm the RC frames that it sends (drop@2%, icrc=bad@5) or receives (ignore@2%), as in respond
    #[arg(long = "fault", value_name = "FAULT")]
    faults: Vec<String>,
    /// Make the faults repeatable
    #[arg(long, value_name = "N", value_parser = flags::number::<u64>)]
    seed: Option<u64>,
    /// Record both directions in a .pcap, .pcapng or .hex file; - is pcap on standard output
    #[arg(short = 'w', long = "write", value_name = "FILE")]
    file: Option<PathBuf>,
    /// Write the verdict as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Draw the QPs' PSNs against time, as SVG
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// How to print the results
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,

    /// Messages on each QP
    #[arg(short = 'c', long, value_name = "N", help_heading = END, value_parser = flags::number::<u64>)]
    count: Option<u64>,
    /// Bytes on all QPs together
    #[arg(long, value_name = "BYTES", help_heading = END, value_parser = flags::number::<u64>)]
    total: Option<u64>,
    /// How long new messages are begun
    #[arg(long, value_name = "TIME", help_heading = END, value_parser = flags::duration)]
    duration: Option<Duration>,

    /// Messages under way on each QP [default: 2 to 16, to fill the window]
    #[arg(long, value_name = "N", help_heading = SPEED, value_parser = flags::number::<u32>)]
    depth: Option<u32>,
    /// Packets in flight on all QPs together [default: 512, or fewer for a slow peer]
    #[arg(long, value_name = "N", help_heading = SPEED, value_parser = flags::number::<u32>)]
    window: Option<u32>,
    /// The highest rate of all QPs together: 1gbps, 10kpps
    #[arg(long, help_heading = SPEED, value_parser = flags::rate)]
    rate: Option<Rate>,
    /// The congestion control of each QP
    #[arg(long, default_value = "none", help_heading = SPEED, ignore_case = true)]
    cc: Control,
    /// Obey PFC and PAUSE frames
    #[arg(long, help_heading = SPEED)]
    pfc: bool,
    /// The link's speed, for --cc and --pfc [default: the interface's]
    #[arg(long, value_name = "RATE", help_heading = SPEED, value_parser = bit_rate)]
    link_speed: Option<u64>,
    /// How long a request waits for its response [default: 268ms]
    #[arg(long, value_name = "TIME", help_heading = SPEED, value_parser = flags::duration)]
    ack_timeout: Option<Duration>,
    /// How often it is then sent again, 0 to 7
    #[arg(long, value_name = "N", default_value = "7", help_heading = SPEED, value_parser = flags::number::<u8>)]
    retries: u8,

    /// The path MTU, 256 to 4096 [default: the largest that the interface carries; without CM, 1024]
    #[arg(long, value_name = "N", help_heading = PATH, value_parser = flags::number::<u16>)]
    mtu: Option<u16>,
    /// Send from this address in place of the interface's own, and answer ARP for it
    #[arg(long, value_name = "IP", help_heading = PATH)]
    address: Option<IpAddr>,
    /// The MAC of the peer or its router [default: found by ARP]
    #[arg(long, value_name = "MAC", help_heading = PATH, value_parser = |text: &str| Mac::parse(text).ok_or("write it as 02:00:00:00:00:01"))]
    peer_mac: Option<Mac>,
    /// The DSCP
    #[arg(long, value_name = "N", default_value = "0", help_heading = PATH, value_parser = clap::value_parser!(u8).range(..64))]
    dscp: u8,
    /// The VLAN; its priority is the DSCP's upper three bits
    #[arg(long, value_name = "N", help_heading = PATH, value_parser = clap::value_parser!(u16).range(..4095))]
    vlan: Option<u16>,

    /// Its address
    #[arg(long, value_name = "N", help_heading = MEMORY, value_parser = flags::number::<u64>)]
    va: Option<u64>,
    /// Its key
    #[arg(long, value_name = "N", help_heading = MEMORY, value_parser = flags::number::<u32>)]
    rkey: Option<u32>,
    /// Its size [default without CM: one message]
    #[arg(long, value_name = "BYTES", help_heading = MEMORY, value_parser = flags::number::<u64>)]
    region_size: Option<u64>,

    /// The own QP's number; further QPs count up from it
    #[arg(long, value_name = "N", help_heading = QP, requires = "peer_qp", value_parser = flags::number::<u32>)]
    qp: Option<u32>,
    /// The peer's, likewise
    #[arg(long, value_name = "N", help_heading = QP, requires = "qp", value_parser = flags::number::<u32>)]
    peer_qp: Option<u32>,
    /// The PSN of the first request [default: 0]
    #[arg(long, value_name = "N", help_heading = QP, requires = "qp", value_parser = flags::number::<u32>)]
    psn: Option<u32>,
    /// The PSN of the peer's first echo [default: 0]
    #[arg(long, value_name = "N", help_heading = QP, requires = "qp", value_parser = flags::number::<u32>)]
    peer_psn: Option<u32>,
    /// The Q_Key of a UD QP [default: 0x11111111]
    #[arg(long, value_name = "N", help_heading = QP, requires = "qp", value_parser = flags::number::<u32>)]
    qkey: Option<u32>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Operation {
    Write,
    Read,
    Send,
    FetchAdd,
    CmpSwap,
    Rping,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Control {
    None,
    Dcqcn,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
}

const EXAMPLES: &str = "\
Examples:
  ibraw load write -i eth0 --peer 10.0.0.2 --qps 64 --size 64K --total 1G --verify
  ibraw load read -i eth0 --peer 10.0.0.2 --size 8 --depth 1 --count 10000 --format json
  ibraw load write -i eth0 --peer 10.0.0.2 --verify --fault drop@2% --fault ignore@2% -w lossy.pcap
  ibraw load write -i eth0 --peer 10.0.0.2 --qp 0x22 --peer-qp 0x11 --va 0x1000 --rkey 0x55
  ibraw load rping -i eth0 --peer 10.0.0.2 --count 10";

pub(crate) fn run(args: Args) -> Result<Outcome> {
    let mut config = args.config();
    config.validate()?;
    let seed = flags::seed(args.seed);
    let faults = faults(&args.faults, seed, config.qp.rnr_timer)?;
    let recorder = args.file.as_ref().map(|path| Recorder::new(path, job())).transpose()?;
    let open =
        |path: &Option<PathBuf>, kind| path.as_ref().map(|it| OutputFile::open(it, kind, job()));
    let junit = open(&args.junit, FileKind::Junit).transpose()?;
    let plot = open(&args.plot, FileKind::Svg).transpose()?;
    let is_stdout_taken =
        [&args.file, &args.junit, &args.plot].iter().any(|it| it.as_deref() == Some("-".as_ref()));
    if is_stdout_taken && args.format == Format::Json {
        bail!("--format json needs standard output, so no file can be -");
    }

    let mut station = Station::open(&args.interface, args.address.as_slice())?;
    let mut fit = LinkFit::default();
    (fit.largest_mtu, fit.speed) = (args.mtu.is_none() && args.qp.is_none(), args.link_speed);
    (fit.obeys_pauses, fit.dcqcn) = (args.pfc, args.cc == Control::Dcqcn);
    fit.apply(&station, &mut config)?;
    let (report, ended) = match station.address(&mut config.path) {
        Err(error @ Error::NoNeighbour { .. }) => {
            (Report::failed(config, error.to_string()), Ok(()))
        }
        addressed => {
            addressed?;
            let mut loader = Loader::new(station, Load::new(config)?, faults, job());
            recorder.map_or(Ok(()), |recorder| loader.record(recorder))?;
            plot.iter().for_each(|_| loader.plot());
            stop::catch_signals()?;
            tell_seed(&args.faults, args.seed, seed);
            loader.run_and_finish()
        }
    };

    stdout::outlive(OtherWork::Finite);
    match args.format {
        Format::Json => report.write_json(&mut Stdout)?,
        Format::Text if is_stdout_taken => report::status(report.to_string().trim_end()),
        Format::Text if report.summary.qps.is_empty() => {}
        Format::Text => write!(Stdout, "{report}")?,
    }
    let judged = junit.map_or(Ok(()), |file| file.save(report.junit().document()));
    let drawn = plot.zip(report.svg.as_ref()).map_or(Ok(()), |(file, svg)| file.save(svg));
    ended.and(judged).and(drawn)?;
    let Some(failure) = &report.failure else { return Ok(Outcome::Done) };
    let advice = report
        .summary
        .failure
        .as_ref()
        .and_then(|it| wording::load_advice(&it.problem, &report.config));
    report::error(&anyhow!("{failure}{}", advice.map(|it| format!("; {it}")).unwrap_or_default()));
    Ok(Outcome::Failed)
}

fn bit_rate(text: &str) -> Result<u64> {
    let Rate::Bits(rate) = flags::rate(text)? else { bail!("give bits a second, as in 100gbps") };
    Ok(rate.ceil() as u64)
}

impl Args {
    fn config(&self) -> LoadConfig {
        let mut path = Path::new(Wire::Roce2, &Route::default());
        (path.remote_ip, path.remote_mac) = (Some(self.peer.to_canonical()), self.peer_mac);
        path.set_class(self.dscp, self.vlan);
        let workload = match self.operation {
            Operation::Write => Workload::Write,
            Operation::Read => Workload::Read,
            Operation::Send => Workload::Send,
            Operation::FetchAdd => Workload::FetchAdd,
            Operation::CmpSwap => Workload::CmpSwap,
            Operation::Rping => Workload::Rping,
        };
        let mut config = LoadConfig::new(workload, path);
        config.cm_port = self.port.or(config.cm_port).filter(|_| self.qp.is_none());
        (config.qps, config.size) = (self.qps, self.size.unwrap_or(config.size));
        (config.count, config.total, config.duration) = (self.count, self.total, self.duration);
        config.count =
            self.count.or((self.total.is_none() && self.duration.is_none()).then_some(1000));
        (config.depth, config.window) = (self.depth, self.window.unwrap_or(config.window));
        (config.va, config.rkey, config.region_size) = (self.va, self.rkey, self.region_size);
        (config.verify, config.rate, config.start_at) = (self.verify, self.rate, self.start_at);
        (config.spares_slow_peer, config.seed) = (self.window.is_none(), flags::seed(None));
        let qp = &mut config.qp;
        (qp.qpn, qp.remote_qpn) = self.qp.zip(self.peer_qp).unwrap_or((qp.qpn, qp.remote_qpn));
        (qp.send_psn, qp.expected_psn) = (self.psn.unwrap_or(0), self.peer_psn.unwrap_or(0));
        (qp.transport, qp.mtu) = (self.transport.into(), self.mtu.unwrap_or(qp.mtu));
        (qp.ack_timeout, qp.retries) = (self.ack_timeout.or(qp.ack_timeout), self.retries);
        (qp.qkey, qp.window) = (self.qkey.unwrap_or(qp.qkey), self.window.unwrap_or(qp.window));
        config
    }
}
