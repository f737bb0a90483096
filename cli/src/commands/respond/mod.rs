//! `ibraw respond`.

mod memory;

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use ibraw_engine::Recorder;
use ibraw_engine::respond::{Responder, ResponderFaults, Server, Station, greeting};
use ibraw_packets::headers::Transport;
use ibraw_peer::{Config, Peer, QpSettings, RPING_PORT, ResumedRead};
use ibraw_rawqp::PortName;

use self::memory::MemoryFlags;
use crate::report::{self, Located};
use crate::{Outcome, flags, job, stop};

const QP: &str = "A QP without CM";
const EVERY_QP: &str = "Every QP";

/// Be the peer of a requester under test
///
/// It acknowledges SENDs, serves WRITE, READ and atomics from a memory region, answers duplicates,
/// NAKs gaps, and answers ECN marks with CNPs. It runs until Ctrl-C.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("service").args(["cm_port", "qp", "rping"]).required(true).multiple(true))]
#[command(group = clap::ArgGroup::new("cm").args(["cm_port", "rping"]).multiple(true))]
pub(crate) struct Args {
    /// The port: eth0 or raw:mlx5_0/1
    #[arg(short = 'i', long = "interface", value_name = "PORT", required_unless_present = "input")]
    port: Option<PortName>,

    /// Answer the frames of this capture, with no port; -w gets the answers
    #[arg(short = 'r', long = "read", value_name = "FILE", requires = "file", conflicts_with_all = ["port", "duration", "connections"])]
    input: Option<PathBuf>,

    /// The capture's link type: ethernet, infiniband, ...; or axis:BITS for the beats of a bus
    #[arg(long, value_name = "LINK", value_parser = flags::link, conflicts_with = "port")]
    link: Option<flags::LinkChoice>,

    /// Write the capture's frames too, each before its answers
    #[arg(long, conflicts_with = "port")]
    with_requests: bool,

    /// Accept RDMA CM connections on this port
    #[arg(long, value_name = "N", value_parser = flags::number::<u16>)]
    cm_port: Option<u16>,

    /// Send each SEND back
    #[arg(long)]
    echo: bool,

    /// Be the server of rdma-core's `rping -c`, on --cm-port or else 7174
    #[arg(long, conflicts_with_all = ["echo", "as_target"])]
    rping: bool,

    /// Harm the RC frames that it sends: drop@1, dup@2..4, swap@3, delay:5ms@3, icrc=bad@1%. Or
    /// those that it receives: ignore@3, rnr@every:10, nak:remote-access@2, ignore-cm@1. To aim
    /// one, add a filter: 'ignore if rel_psn == 4 && transmission == 1'
    #[arg(long = "fault", value_name = "FAULT")]
    faults: Vec<String>,

    /// Record both directions in a .pcap, .pcapng or .hex file; - is pcap on standard output
    #[arg(short = 'w', long = "write", value_name = "FILE")]
    file: Option<PathBuf>,

    /// Answer to this IP address or GID, in place of the interface's own, and answer ARP for it
    #[arg(long = "address", value_name = "IP")]
    addresses: Vec<IpAddr>,

    /// Stop after this time
    #[arg(long, value_name = "TIME", value_parser = flags::duration)]
    duration: Option<Duration>,

    /// Stop when this many connections have ended
    #[arg(short = 'c', long = "count", value_name = "N", requires = "cm", value_parser = clap::value_parser!(u64).range(1..))]
    connections: Option<u64>,

    /// Stand in for `ibraw-target listen`, so that the conformance suite can run against it
    #[arg(long, requires = "cm_port", conflicts_with_all = ["echo", "receives", "load", "save", "size", "va", "rkey", "access"])]
    as_target: bool,

    /// Make all that is random repeatable
    #[arg(long, value_name = "N", value_parser = flags::number::<u64>)]
    seed: Option<u64>,

    #[command(flatten)]
    memory: MemoryFlags,

    /// Serve a QP with this number
    #[arg(long, value_name = "N", help_heading = QP, value_parser = flags::number::<u32>)]
    qp: Option<u32>,

    /// Its transport [default: rc]
    #[arg(long, value_name = "TRANSPORT", help_heading = QP, requires = "qp", ignore_case = true)]
    transport: Option<QpType>,

    /// The requester's QP number; needed for RC and UC
    #[arg(long, value_name = "N", help_heading = QP, requires = "qp", value_parser = flags::number::<u32>)]
    peer_qp: Option<u32>,

    /// The requester's address [default: the first sender's]
    #[arg(long, value_name = "IP", help_heading = QP, requires = "qp")]
    peer_ip: Option<IpAddr>,

    /// The PSN of the first echo [default: 0]
    #[arg(long, value_name = "N", help_heading = QP, requires = "qp", value_parser = flags::number::<u32>)]
    send_psn: Option<u32>,

    /// The path MTU, 256 to 4096 [default: 1024]
    #[arg(long, value_name = "N", help_heading = QP, requires = "qp", value_parser = flags::number::<u16>)]
    mtu: Option<u16>,

    /// The Q_Key of a UD QP [default: 0x11111111]
    #[arg(long, value_name = "N", help_heading = QP, requires = "qp", value_parser = flags::number::<u32>)]
    qkey: Option<u32>,

    /// How long an echo waits for its ACK [default: 500ms]
    #[arg(long, value_name = "TIME", help_heading = QP, requires = "qp", value_parser = flags::duration)]
    ack_timeout: Option<Duration>,

    /// The PSN of the first request [default: 0, or with CM a random one]
    #[arg(long, value_name = "N", help_heading = EVERY_QP, value_parser = flags::number::<u32>)]
    psn: Option<u32>,

    /// The partition [default: 0xffff]
    #[arg(long, value_name = "N", help_heading = EVERY_QP, value_parser = flags::number::<u16>)]
    pkey: Option<u16>,

    /// Post only this many receives; further SENDs get RNR NAKs
    #[arg(long, value_name = "N", help_heading = EVERY_QP, value_parser = flags::number::<u32>)]
    receives: Option<u32>,

    /// The timer code in RNR NAKs, 0 to 31 [default: 12, which is 0.64 ms]
    #[arg(long, value_name = "CODE", help_heading = EVERY_QP, value_parser = flags::number::<u8>)]
    rnr_timer: Option<u8>,

    /// The packet with which the response to a resumed READ starts
    #[arg(long, value_name = "PACKET", default_value = "first", help_heading = EVERY_QP, ignore_case = true)]
    resumed_read: Resumption,

    /// The shortest time between two CNPs [default: 50us]
    #[arg(long, value_name = "TIME", help_heading = EVERY_QP, value_parser = flags::duration)]
    cnp_interval: Option<Duration>,

    /// Ignore ECN marks
    #[arg(long, help_heading = EVERY_QP, conflicts_with = "cnp_interval")]
    no_cnp: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum QpType {
    Rc,
    Uc,
    Ud,
}

impl From<QpType> for Transport {
    fn from(kind: QpType) -> Self {
        match kind {
            QpType::Rc => Self::Rc,
            QpType::Uc => Self::Uc,
            QpType::Ud => Self::Ud,
        }
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Resumption {
    First,
    Middle,
}

const EXAMPLES: &str = "\
Examples:
  ibraw respond -i eth0 --cm-port 7174 --echo
  ibraw respond -i eth0 --cm-port 7174 --echo --fault drop@1 -w exchange.pcap
  ibraw respond -i eth0 --rping
  ibraw respond -r requests.pcap -w answers.pcap --qp 0x11 --peer-qp 0x22
  ibraw respond -i eth0 --qp 0x11 --peer-qp 0x22 --va 0x1000 --rkey 0x55 --save region.bin
  ibraw respond -i eth0 --qp 0x11 --peer-qp 0x22 --fault rnr@3 --fault nak:remote-access@10";

pub(crate) fn run(args: Args) -> Result<Outcome> {
    let seed = flags::seed(args.seed);
    let mut config = args.config(seed)?;
    let faults = faults(&args.faults, seed, config.cm_qp.rnr_timer)?;
    let input = args.input.as_ref().map(|path| flags::open(path, args.link)).transpose()?;
    let recorder = args.file.as_ref().map(|path| Recorder::new(path, job())).transpose()?;
    let destination = args.memory.open_destination()?;
    config.validate()?;

    // The region and the recording are kept even if the port fails.
    let (responder, served) = match (&args.port, input, recorder) {
        (Some(port), _, recorder) => {
            let station = Station::open(port, &args.addresses)?;
            station.fit(&mut config)?;
            let greeting = greeting(port, &config);
            let responder = Responder::new(Peer::new(config)?, faults, job());
            let mut server = Server::new(station, responder);
            recorder.map_or(Ok(()), |recorder| server.record(recorder))?;
            stop::catch_signals()?;
            report::status(greeting);
            tell_seed(&args.faults, args.seed, seed);
            let served = server.serve(args.duration, args.connections);
            let (responder, finished) = server.finish();
            (responder, served.and(finished))
        }
        (None, Some(input), Some(recorder)) => {
            config.addresses.clone_from(&args.addresses);
            let mut responder = Responder::new(Peer::new(config)?, faults, job());
            tell_seed(&args.faults, args.seed, seed);
            let served = responder.answer_file(input, recorder, args.with_requests);
            (responder, served)
        }
        (None, ..) => bail!("give a port with -i, or files with -r and -w"),
    };
    let saved = destination.map_or(Ok(()), |file| file.save(&responder.peer().region().bytes));
    report::status(responder.totals());
    served.and(saved)?;
    Ok(Outcome::Done)
}

pub(super) fn faults(texts: &[String], seed: u64, rnr_timer: u8) -> Result<ResponderFaults> {
    let mut faults = ResponderFaults::new(seed, rnr_timer);
    for text in texts {
        faults.add(text).map_err(|error| Located::in_flag(error, "--fault", text))?;
    }
    Ok(faults)
}

pub(super) fn tell_seed(faults: &[String], given: Option<u64>, seed: u64) {
    if given.is_none() && faults.iter().any(|fault| fault.contains('%')) {
        report::status(format_args!("--seed {seed} repeats these faults"));
    }
}

impl Args {
    fn config(&self, seed: u64) -> Result<Config> {
        let mut config = Config::default();
        let every = &mut config.cm_qp;
        (every.echo, every.receives) = (self.echo, self.receives);
        every.pkey = self.pkey.unwrap_or(every.pkey);
        every.rnr_timer = self.rnr_timer.unwrap_or(every.rnr_timer);
        if self.resumed_read == Resumption::Middle {
            every.resumed_read = ResumedRead::Middle;
        }
        config.qp = self.qp.map(|qpn| self.given_qp(qpn, config.cm_qp)).transpose()?;
        config.cm_port = self.cm_port.or(self.rping.then_some(RPING_PORT));
        (config.rping, config.cm_psn) = (self.rping, self.psn);
        (config.as_target, config.seed) = (self.as_target, seed);
        config.cnp_interval = self.cnp_interval.or(config.cnp_interval).filter(|_| !self.no_cnp);
        config.region = self.memory.region()?;
        Ok(config)
    }

    fn given_qp(&self, qpn: u32, mut qp: QpSettings) -> Result<QpSettings> {
        qp.transport = self.transport.map_or(Transport::Rc, Transport::from);
        match (qp.transport, self.peer_qp, self.qkey) {
            (Transport::Ud, Some(_), _) => {
                bail!("a UD QP answers any sender's QP; leave out --peer-qp")
            }
            (Transport::Ud, ..) | (_, Some(_), None) => {}
            (_, None, _) => {
                bail!("no request tells the requester's QP number; give it with --peer-qp")
            }
            (.., Some(_)) => {
                bail!("only a UD QP has a Q_Key; add --transport ud, or leave out --qkey")
            }
        }
        (qp.qpn, qp.remote_ip) = (qpn, self.peer_ip);
        qp.remote_qpn = self.peer_qp.unwrap_or(qp.remote_qpn);
        qp.expected_psn = self.psn.unwrap_or(qp.expected_psn);
        qp.send_psn = self.send_psn.unwrap_or(qp.send_psn);
        qp.mtu = self.mtu.unwrap_or(qp.mtu);
        qp.qkey = self.qkey.unwrap_or(qp.qkey);
        qp.ack_timeout = self.ack_timeout.or(qp.ack_timeout);
        Ok(qp)
    }
}
