//! `ibraw check`.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use ibraw_check::{Checker, Obstacle, Rule};
use ibraw_engine::check::{self, Check, Gate, Printer, Style};
use ibraw_engine::{FileKind, Input, OutputFile};
use ibraw_packets::Link;
use ibraw_rawqp::{Options, Port, PortName};

use crate::port::mad::ListenFlags;
use crate::port::sniff::SniffFlags;
use crate::port::ud::UdFlags;
use crate::stdout::{self, OtherWork, Stdout};
use crate::{Outcome, flags, job, progress, report, stop};

/// Say what is wrong in a capture, or in the traffic on a port
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// pcap, pcapng, ERF or hex, also gzip or zstd; - is standard input
    #[arg(required_unless_present = "port")]
    file: Option<PathBuf>,

    /// Check live until Ctrl-C: eth0, raw:mlx5_0/1, sniff:mlx5_0/1, ud:mlx5_0/1 or mad:mlx4_0/1
    #[arg(short = 'i', long = "interface", value_name = "PORT", conflicts_with_all = ["file", "link"])]
    port: Option<PortName>,

    /// How to print the results
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// Exit with 1 for these rules too, or for every `warning`
    #[arg(long, value_name = "RULES", value_delimiter = ',', value_parser = rules(), hide_possible_values = true)]
    fail_on: Vec<Rules>,

    /// Leave out the findings of these rules, or every `warning`
    #[arg(long, value_name = "RULES", value_delimiter = ',', value_parser = rules(), hide_possible_values = true)]
    ignore: Vec<Rules>,

    /// The capture is whole and exact, as a simulation's is: blame nothing on the recorder, and
    /// require a response to each request and a request for each response
    #[arg(long)]
    strict: bool,

    /// Frames were cut to this length on their way to the recorder, as by a switch's mirror
    #[arg(long, value_name = "BYTES", value_parser = flags::number::<u32>, conflicts_with = "strict")]
    truncated: Option<u32>,

    /// Write a JUnit report, with a case for each rule
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    /// List every finding; otherwise text counts like ones after the first few
    #[arg(long)]
    findings: bool,

    /// Report only on the frames that pass, such as 'ip.src == 10.0.0.1'; all are still followed
    #[arg(long, value_name = "EXPR")]
    filter: Option<String>,

    /// Draw PSNs and throughput against time, with NAKs, resends, CNPs and pauses marked
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,

    /// List every connection; otherwise text has the 20 that matter most, and JSON none
    #[arg(long)]
    connections: bool,

    /// Stop after this many frames have passed the filter
    #[arg(short, long, value_name = "N", value_parser = flags::number::<u64>)]
    count: Option<u64>,

    /// Stop a live check after this long, such as 500ms or 30s
    #[arg(long, value_name = "TIME", value_parser = flags::duration, conflicts_with = "file")]
    duration: Option<Duration>,

    /// The size of the ring in which live frames wait to be read; 32M on an interface
    #[arg(long, value_name = "BYTES", value_parser = flags::number::<usize>, conflicts_with = "file")]
    ring_size: Option<usize>,

    /// The frames' link type, where the input does not say or is wrong: ethernet, infiniband, ...;
    /// or axis:BITS for the beats of a bus
    #[arg(long, value_name = "LINK", value_parser = flags::link)]
    link: Option<flags::LinkChoice>,

    /// Print the rules, and what each one finds
    #[arg(long, exclusive = true)]
    list_rules: bool,

    #[command(flatten)]
    mad: ListenFlags,

    #[command(flatten)]
    ud: UdFlags,

    #[command(flatten)]
    sniff: SniffFlags,
}

const EXAMPLES: &str = "\
Errors exit with 1: frames that are wrong in themselves, and protocol violations. Loss and its
recovery are warnings.

Examples:
  ibraw check traffic.pcap
  ibraw check traffic.pcap --plot psn.svg
  ibraw check traffic.pcap --format json --fail-on psn-gap,retransmit
  ibraw check traffic.pcap --filter 'bth.dest_qp == 0x11' --ignore ecn,cnp
  ibraw check simulation.pcap --strict --junit check.xml
  ibraw check -i eth0 --duration 10s";

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// Findings, a table of connections, and a sentence on what went wrong
    #[default]
    Text,
    /// One object a line
    Json,
}

/// The rules that one word of `--fail-on` or `--ignore` names.
#[derive(Clone)]
struct Rules(Vec<Rule>);

fn rules() -> impl TypedValueParser<Value = Rules> {
    let names = Rule::ALL.iter().map(|rule| PossibleValue::new(rule.name()));
    let warning = PossibleValue::new("warning").alias("warnings");
    PossibleValuesParser::new(names.chain([warning])).map(|name| {
        let warnings = Rule::ALL
            .iter()
            .copied()
            .filter(|rule| rule.severity() == ibraw_check::Severity::Warning);
        Rules(Rule::named(&name).map_or_else(|| warnings.collect(), |rule| vec![rule]))
    })
}

fn each(words: &[Rules]) -> impl Iterator<Item = Rule> {
    words.iter().flat_map(|rules| rules.0.iter().copied())
}

pub(crate) fn run(args: Args) -> Result<Outcome> {
    if args.list_rules {
        crate::print::stdout(&check::rules())?;
        return Ok(Outcome::Done);
    }
    let filter = flags::filter("--filter", args.filter.as_deref())?;
    let mut check = Check::new(checker(&args), printer(&args), job())
        .with_filter(filter)
        .with_count(args.count);
    let source = Source::open(&args)?;
    let plot = args.plot.as_deref().map(open_plot).transpose()?;
    let junit = args
        .junit
        .as_ref()
        .map(|path| OutputFile::open(path, FileKind::Junit, job()))
        .transpose()?;
    if plot.is_some() || junit.is_some() {
        stdout::outlive(if args.port.is_some() && args.duration.is_none() {
            OtherWork::Endless
        } else {
            OtherWork::Finite
        });
    }
    if args.port.is_some() || plot.is_some() || junit.is_some() {
        stop::catch_signals()?;
    }
    let ending = match source {
        Source::File(input) => {
            progress::enable_if_redirected();
            let ending = check.read(*input).map_err(anyhow::Error::from);
            ending.and_then(|()| {
                ensure!(!stop::requested(), "the check was stopped before the end of its input");
                Ok(String::new())
            })
        }
        Source::Port(mut port) => {
            check.listen(port.as_mut(), args.duration).map(drops).map_err(anyhow::Error::from)
        }
    };
    let (summary, printer) = check.finish();
    let fails = printer.gate().fails(&summary);
    let plotted = plot.zip(printer.plot()).map_or(Ok(()), |(file, plot)| file.save(plot.to_svg()));
    let saved = junit.map_or(Ok(()), |file| file.save(printer.gate().junit(&summary).document()));
    let printed = printer.finish(&summary, summary.obstacle().and_then(advice).as_deref());
    report::unless_closed_pipe(printed.context("cannot write to standard output").map(|notes| {
        report::status(format_args!(
            "{}{}",
            check::totals(&summary),
            ending.as_deref().unwrap_or("")
        ));
        notes.iter().for_each(|note| report::warning(note.trim_end_matches('.')));
    }))?;
    ending?;
    plotted.and(saved)?;
    Ok(if fails { Outcome::Failed } else { Outcome::Done })
}

/// The end of a live check's totals.
fn drops(dropped: Option<u64>) -> String {
    if dropped.is_some_and(|count| count > 0) {
        report::warning(
            "this check dropped frames, so some gaps are its own; a larger --ring-size helps it keep up",
        );
    }
    dropped.map_or("; drops unknown".to_owned(), |count| format!("; {count} dropped"))
}

fn checker(args: &Args) -> Checker {
    let checker = Checker::new().ignoring(each(&args.ignore));
    let checker = if args.plot.is_some() { checker.with_points() } else { checker };
    let checker = if args.strict { checker.strict() } else { checker };
    args.truncated.into_iter().fold(checker, Checker::truncated_to)
}

fn printer(args: &Args) -> Printer<Stdout> {
    let mut style = Style::default();
    style.is_json = args.format == Format::Json;
    style.has_colour = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
    (style.lists_connections, style.lists_findings) = (args.connections, args.findings);
    let printer = Printer::new(Stdout, style, Gate::new(each(&args.fail_on)));
    if args.plot.is_some() { printer.with_plot() } else { printer }
}

/// What helps against the reason that frames could not be judged.
fn advice(obstacle: Obstacle) -> Option<String> {
    Some(match obstacle {
        Obstacle::Filtered => "change or leave out --filter".to_owned(),
        Obstacle::Snapped(_) => {
            "record again with a snap length of at least 128, such as -s 128".to_owned()
        }
        Obstacle::Preamble(bytes) => {
            format!("leave them out, or cut them off with editcap -L -C {bytes}")
        }
        Obstacle::ReversedLanes(_) => {
            "write each word's lowest lane, which is its first byte, first".to_owned()
        }
        Obstacle::OtherLink(Link::ETHERNET) => "give --link ethernet".to_owned(),
        Obstacle::OtherLink(Link::INFINIBAND) => "give --link infiniband".to_owned(),
        Obstacle::OtherLink(_) => "give --link raw-ip".to_owned(),
        Obstacle::OtherPort(port) => format!("give --roce-port {port}"),
        Obstacle::UnknownLink(_) => "give --link if the frames are of another type".to_owned(),
        Obstacle::OtherTraffic => {
            "give --roce-port if RoCE has a UDP port other than 4791".to_owned()
        }
        _ => return None,
    })
}

/// Opens the plot's file first, so that a long check does not end in a refusal.
pub(super) fn open_plot(path: &Path) -> Result<OutputFile> {
    let is_svg = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("svg"));
    ensure!(is_svg, "--plot writes SVG, so its file must end in .svg, unlike {}", path.display());
    Ok(OutputFile::open(path, FileKind::Svg, job())?)
}

enum Source {
    File(Box<Input>),
    Port(Box<dyn Port>),
}

impl Source {
    fn open(args: &Args) -> Result<Self> {
        let Some(name) = &args.port else {
            let path = args.file.as_deref().context("name a file, or a port with -i")?;
            return Ok(Self::File(Box::new(flags::open(path, args.link)?)));
        };
        let mut options = Options::monitor();
        options.ring_bytes = args.ring_size;
        args.mad.apply(&mut options);
        args.ud.apply(&mut options);
        args.sniff.apply(&mut options);
        Ok(Self::Port(ibraw_rawqp::open(name, &options)?))
    }
}
