//! `ibraw io`.

use std::path::PathBuf;

use anyhow::Result;
use ibraw_engine::io::Lister;
use ibraw_packets::storage::Protocol;

use crate::{Outcome, flags, job, progress, report};

/// List the storage commands of a capture: NVMe-oF, SRP, iSER, NFS, SMB Direct and SDP
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// pcap, pcapng, ERF or hex, also gzip or zstd; - is standard input
    file: PathBuf,

    /// The protocol of connections that began before the capture, or whose set-up names none
    #[arg(long = "as", value_name = "PROTOCOL", value_parser = flags::protocol(), ignore_case = true)]
    assumed: Option<Protocol>,

    /// Write each command's data to a new file in this folder
    #[arg(long, value_name = "FOLDER")]
    extract: Option<PathBuf>,

    /// Print each queue's summary in place of its commands
    #[arg(long)]
    summary: bool,

    /// A line of text for each command, or a JSON object
    #[arg(long, value_parser = ["text", "json"], default_value = "text")]
    format: String,

    /// The frames' link type, where the input does not say or is wrong: ethernet, infiniband, ...;
    /// or axis:BITS for the beats of a bus
    #[arg(long, value_name = "LINK", value_parser = flags::link)]
    link: Option<flags::LinkChoice>,
}

const EXAMPLES: &str = "\
Examples:
  ibraw io trace.pcap
  ibraw io trace.pcap --summary
  ibraw io late-start.pcap --as nvme --extract data --format json";

pub(crate) fn run(args: Args) -> Result<Outcome> {
    let mut lister = Lister::default();
    (lister.assumed, lister.extract) = (args.assumed, args.extract);
    (lister.json, lister.summaries_only) = (args.format == "json", args.summary);
    let input = flags::open(&args.file, args.link)?;
    progress::enable_if_redirected();
    if lister.extract.is_some() {
        crate::stdout::outlive(crate::stdout::OtherWork::Finite);
    }
    let (totals, ending) = lister.run(input, &mut crate::stdout::Stdout, job());
    if totals.frames > 0 || ending.is_ok() {
        report::status(&totals);
    }
    if totals.queues > 0 && totals.known_queues == 0 {
        report::status(
            "No connection's set-up names a protocol. If you know it, give it with --as.",
        );
    }
    ending?;
    Ok(Outcome::Done)
}
