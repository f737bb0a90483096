//! `ibraw compare`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use ibraw_check::compare::{Comparer, MAX_WINDOW};
use ibraw_engine::compare::{self, Comparison};
use ibraw_packets::language::{Selector, Word};

use crate::flags::{self, LinkChoice};
use crate::{Outcome, job, progress, report};

/// Tell what was lost, altered, reordered or delayed between two capture points
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The capture from one point; - is standard input
    first: PathBuf,

    /// The capture of the same traffic from another point
    second: PathBuf,

    /// How to print differences
    #[arg(long, ignore_case = true, default_value = "text")]
    format: Format,

    /// Compare only the frames that pass, such as 'bth.dest_qp == 0x11'
    #[arg(long, value_name = "EXPR")]
    filter: Option<String>,

    /// Take no change in these fields as a difference; also payload, payload_len and icrc
    #[arg(long, value_name = "FIELDS", value_delimiter = ',', value_parser = field)]
    ignore_fields: Vec<String>,

    /// Also count what the path changes in every frame, frames from before or after the other
    /// capture, and one QP's overtaking another
    #[arg(long)]
    strict: bool,

    /// How many RDMA frames of each capture to hold while looking for partners
    #[arg(long, value_name = "N", value_parser = flags::number::<usize>, default_value = "65536")]
    window: usize,

    /// The frames' link type, where the inputs do not say or are wrong: ethernet, infiniband, ...;
    /// or axis:BITS for the beats of a bus
    #[arg(long, value_name = "LINK", value_parser = flags::link)]
    link: Option<LinkChoice>,
}

const EXAMPLES: &str = "\
Any difference exits with 1.

Examples:
  ibraw compare sender.pcap receiver.pcap
  ibraw compare sender.pcap mirror.pcap --ignore-fields ip.ecn --format json";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// A line for each difference, then the figures of each direction
    Text,
    /// One object a line
    Json,
}

/// A field's name as differences spell it.
fn field(text: &str) -> Result<String> {
    let Selector::Field(field) = Selector::parse(Word::new(text.trim()))? else {
        let is_compared = ["payload", "payload_len", "icrc"].contains(&text.trim());
        ensure!(
            is_compared,
            "it is never compared; name a header's field, payload, payload_len or icrc"
        );
        return Ok(text.trim().to_owned());
    };
    Ok(field.to_string())
}

pub(crate) fn run(args: Args) -> Result<Outcome> {
    ensure!(
        (1..=MAX_WINDOW).contains(&args.window),
        "--window is from 1 to the limit of {MAX_WINDOW} frames"
    );
    let is_stdin_twice = [&args.first, &args.second].iter().all(|path| path.as_os_str() == "-");
    ensure!(!is_stdin_twice, "only one of the two captures can be standard input");
    let comparer = Comparer::new().with_window(args.window).ignoring(args.ignore_fields);
    let comparer = if args.strict { comparer.strict() } else { comparer };
    let filter = flags::filter("--filter", args.filter.as_deref())?;
    let mut comparison = Comparison::new(comparer, job()).with_filter(filter);
    let (first, second) =
        (flags::open(&args.first, args.link)?, flags::open(&args.second, args.link)?);

    progress::enable_if_redirected();
    let (mut out, mut written) = (BufWriter::new(io::stdout().lock()), Ok(()));
    let ending = comparison.read(first, second, |difference| {
        written = match args.format {
            Format::Text => writeln!(out, "{difference}"),
            Format::Json => writeln!(out, "{}", compare::json(&difference)),
        };
        written.is_ok()
    });
    progress::clear();
    let totals = comparison.finish();
    let gap = if totals.differences() > 0 { "\n" } else { "" };
    let written = written.and_then(|()| match args.format {
        Format::Text => write!(out, "{gap}{totals}"),
        Format::Json => out.flush().map(|()| totals.to_string().lines().for_each(report::status)),
    });
    report::unless_closed_pipe(
        written.and_then(|()| out.flush()).context("cannot write to standard output"),
    )?;
    ending?;
    Ok(if totals.differences() > 0 { Outcome::Failed } else { Outcome::Done })
}
