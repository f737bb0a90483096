//! `ibraw decode`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use ibraw_captures::Reader;
use ibraw_engine::print::Format;
use ibraw_engine::{Decoder, Input};

use crate::print::PrintFlags;
use crate::{Outcome, flags, job, progress};

/// Print the frames of a capture, or of hex
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// pcap, pcapng, ERF or hex, also gzip or zstd; - is standard input
    #[arg(required_unless_present = "hex")]
    file: Option<PathBuf>,

    /// Decode these hex digits, or a pasted dump, in place of a file
    #[arg(long, conflicts_with = "file")]
    hex: Option<String>,

    /// The frames' link type, where the input does not say or is wrong: ethernet, infiniband, ...;
    /// or axis:BITS for the beats of a bus
    #[arg(long, value_name = "LINK", value_parser = flags::link)]
    link: Option<flags::LinkChoice>,

    /// Print only the frames that pass, such as 'bth.dest_qp == 0x11 && kind == rc-ack'
    #[arg(long, value_name = "EXPR")]
    filter: Option<String>,

    /// Show the exact input of each ICRC, the result, and the likely mistake behind a bad one
    #[arg(long)]
    explain_icrc: bool,

    /// After the last segment of an RMPP transfer, print all of it as one more frame; summary and
    /// tree always do
    #[arg(long)]
    reassemble: bool,

    /// The storage protocol of connections that began before the capture, or whose set-up names none
    #[arg(long = "as", value_name = "PROTOCOL", value_parser = flags::protocol(), ignore_case = true)]
    assumed: Option<ibraw_packets::storage::Protocol>,

    #[command(flatten)]
    print: PrintFlags,
}

const EXAMPLES: &str = "\
Examples:
  ibraw decode traffic.pcap
  ibraw decode traffic.pcap --format tree --filter 'icrc == bad'
  ibraw decode traffic.pcap --fields frame,bth.dest_qp,bth.psn
  ibraw decode traffic.pcap --format frames > traffic.ibr
  ibraw decode --explain-icrc --hex \"$(cat dump.txt)\"";

pub(crate) fn run(args: Args) -> Result<Outcome> {
    let mut decoder = Decoder::default();
    decoder.assumed = args.assumed;
    decoder.filter = flags::filter("--filter", args.filter.as_deref())?;
    let printer = args.print.printer(Format::Summary)?.explaining_icrc(args.explain_icrc);
    if args.explain_icrc && !printer.format().is_for_people() {
        bail!("--explain-icrc is text for people; use it with --format summary or tree");
    }
    decoder.reassemble = args.reassemble || printer.format().is_for_people();
    let input = match &args.file {
        Some(path) => flags::open(path, args.link)?,
        None => {
            let reader = Reader::from_hex(&args.hex.unwrap_or_default());
            flags::read_as(Input::new(reader, "--hex", None, job()), args.link)?
        }
    };
    progress::enable_if_redirected();
    decoder.run(input, printer, job())?;
    Ok(Outcome::Done)
}
