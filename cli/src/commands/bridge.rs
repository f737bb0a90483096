//! `ibraw bridge`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use ibraw_check::Checker;
use ibraw_engine::Recorder;
use ibraw_engine::bridge::{Forwarder, open_sides};
use ibraw_engine::check::{Check, Gate, Printer, Style, totals};
use ibraw_packets::language::Rate;
use ibraw_peer::bridge::{Bridge, Shape};
use ibraw_rawqp::PortName;

use super::check::open_plot;
use super::load::Format;
use super::respond::tell_seed;
use crate::stdout::{self, OtherWork, Stdout};
use crate::{Outcome, flags, job, report, stop};

const SWITCH: &str = "A congested switch, in each direction";

/// Stand between two stacks, and drop, change, delay or queue chosen packets
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The port that leads to one stack: eth0 or raw:mlx5_0/1
    a: PortName,
    /// The port that leads to the other
    b: PortName,
    /// Harm chosen RDMA frames: drop@5, 'hold:2ms if rel_psn == 4', 'burst:8@1% if direction == a-to-b'
    #[arg(long = "fault", value_name = "FAULT")]
    faults: Vec<String>,
    /// Make the faults repeatable
    #[arg(long, value_name = "N", value_parser = flags::number::<u64>)]
    seed: Option<u64>,
    /// Stop after this long; otherwise on Ctrl-C
    #[arg(long, value_name = "TIME", value_parser = flags::duration)]
    duration: Option<Duration>,
    /// Record each frame as it came; .pcapng also keeps its side, and what was done to it
    #[arg(short = 'w', long = "write", value_name = "FILE")]
    file: Option<PathBuf>,
    /// Check the traffic too, and exit with 1 on an error in it
    #[arg(long)]
    check: bool,
    /// Draw PSNs and throughput against time
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// How to print the results
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
    /// The size of each side's ring, in which frames wait to be read; 64M on an interface
    #[arg(long, value_name = "BYTES", value_parser = flags::number::<usize>)]
    ring_size: Option<usize>,

    /// How long every frame is under way
    #[arg(long, value_name = "TIME", help_heading = SWITCH, value_parser = flags::duration)]
    delay: Option<Duration>,
    /// How fast RDMA frames leave the queue: 100mbps, 10kpps
    #[arg(long, help_heading = SWITCH, value_parser = flags::rate)]
    rate: Option<Rate>,
    /// Drop what does not fit in a queue of this size [default: 1M]
    #[arg(long, value_name = "BYTES", help_heading = SWITCH, value_parser = flags::number::<u64>)]
    queue: Option<u64>,
    /// Mark ECN-capable frames that find more than this in the queue
    #[arg(long, value_name = "BYTES", help_heading = SWITCH, value_parser = flags::number::<u64>)]
    ecn_above: Option<u64>,
}

const EXAMPLES: &str = "\
Examples:
  ibraw bridge eth0 eth1 --fault 'drop@5 if kind == rc-write-middle' -w both.pcapng
  ibraw bridge eth0 eth1 --fault 'drop if rel_psn == 4 && transmission <= 2' --check
  ibraw bridge eth0 eth1 --rate 100mbps --queue 512K --ecn-above 32K --delay 1ms --plot cc.svg";

pub(crate) fn run(args: Args) -> Result<Outcome> {
    let mut shape = Shape::default();
    (shape.delay, shape.rate) = (args.delay.unwrap_or_default(), args.rate);
    (shape.queue_bytes, shape.ecn_above) =
        (args.queue.unwrap_or(shape.queue_bytes), args.ecn_above);
    let seed = flags::seed(args.seed);
    let bridge = Bridge::new(shape, flags::faults(&args.faults, seed)?)?;
    let recorder = args.file.as_ref().map(|path| Recorder::new(path, job())).transpose()?;
    let (is_json, is_stdout_taken) =
        (args.format == Format::Json, recorder.as_ref().is_some_and(Recorder::is_stdout));
    ensure!(
        !is_stdout_taken || !is_json && !args.check,
        "--format json and --check need standard output, so -w cannot be -"
    );
    let plot = args.plot.as_deref().map(open_plot).transpose()?;

    let ports = open_sides([&args.a, &args.b], args.ring_size, job())?;
    let mut forwarder = Forwarder::new(ports, bridge, job());
    recorder.map_or(Ok(()), |recorder| forwarder.record(recorder))?;
    if args.check || plot.is_some() {
        forwarder.check(checking(&args));
    }
    // The two stacks depend on the link, whoever reads the report.
    stdout::outlive(OtherWork::Finite);
    stop::catch_signals()?;
    tell_seed(&args.faults, args.seed, seed);
    let ran = forwarder.run(args.duration);
    let (results, checked, finished) = forwarder.finish();

    let (mut outcome, mut drawn) = (Outcome::Done, Ok(()));
    if let Some((summary, printer)) = checked {
        drawn = plot.zip(printer.plot()).map_or(Ok(()), |(file, plot)| file.save(plot.to_svg()));
        if args.check {
            outcome = if printer.gate().fails(&summary) { Outcome::Failed } else { outcome };
            printer.finish(&summary, None)?.iter().for_each(report::warning);
            report::status(totals(&summary));
        }
    }
    match args.format {
        Format::Json => results.write_json(&mut Stdout)?,
        Format::Text if is_stdout_taken => report::status(results.to_string().trim_end()),
        Format::Text => write!(Stdout, "{}{results}", if args.check { "\n" } else { "" })?,
    }
    report::status(results.totals());
    Ok(ran.and(finished).and(drawn).map(|()| outcome)?)
}

/// For a plot alone, the findings go nowhere.
fn checking(args: &Args) -> Check<Printer<Box<dyn Write>>> {
    let out: Box<dyn Write> = if args.check { Box::new(Stdout) } else { Box::new(std::io::sink()) };
    let mut style = Style::default();
    style.is_json = args.format == Format::Json;
    let (checker, printer) = (Checker::new(), Printer::new(out, style, Gate::default()));
    match args.plot {
        Some(_) => Check::new(checker.with_points(), printer.with_plot(), job()),
        None => Check::new(checker, printer, job()),
    }
}
