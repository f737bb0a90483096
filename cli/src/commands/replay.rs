//! `ibraw replay`.

use std::num::NonZeroU64;
use std::path::PathBuf;

use anyhow::Result;
use ibraw_engine::print::Format;
use ibraw_engine::replay::{Replay, Replayed, Speed};

use crate::output::{self, OutputFlags};
use crate::report::{self, Located, counted};
use crate::{Outcome, flags};

/// Send a capture again, or copy it, with edits and faults
///
/// Checksums and CRCs that were right are made right again after each edit. With neither -i nor -w
/// the frames are printed.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// pcap, pcapng, ERF or hex, also gzip or zstd; - is standard input
    #[arg(value_name = "FILE")]
    input: PathBuf,

    /// The frames' link type, where the input does not say or is wrong: ethernet, infiniband, ...;
    /// or axis:BITS for the beats of a bus
    #[arg(long, value_name = "LINK", value_parser = flags::link)]
    link: Option<flags::LinkChoice>,

    /// Replay only the frames that pass, as they were recorded: 'ip.src == 10.0.0.1'
    #[arg(long, value_name = "EXPR")]
    filter: Option<String>,

    /// Change a field in every frame that has it: ip.src=10.0.0.9, bth.psn+=500, icrc=bad
    #[arg(long = "set", value_name = "FIELD=VALUE")]
    sets: Vec<String>,

    /// Change a field where it has one value: bth.dest_qp:0x11=0x25
    #[arg(long = "map", value_name = "FIELD:OLD=NEW")]
    maps: Vec<String>,

    /// Make plain Ethernet of cooked, raw-IP and mirrored frames, and drop the FCS; an Ethernet
    /// port implies it
    #[arg(long)]
    unwrap: bool,

    /// On an Ethernet port, keep each frame's mirror headers, padding and FCS
    #[arg(long, conflicts_with = "unwrap")]
    no_unwrap: bool,

    /// A multiple of the recorded pace, or `max` for no gaps
    #[arg(long, value_name = "X", default_value = "1", conflicts_with = "rate")]
    speed: Speed,

    /// Play the capture this many times, or `forever`
    #[arg(long = "loop", value_name = "N", default_value = "1", value_parser = passes)]
    passes: NonZeroU64,

    #[command(flatten)]
    output: OutputFlags,
}

const EXAMPLES: &str = "\
Examples:
  ibraw replay traffic.pcap -i eth0
  ibraw replay traffic.pcap --filter 'ip.src == 10.0.0.1' --map bth.dest_qp:0x11=0x25 \\
        --set bth.psn+=500 --set reth.va+=0x1000 --set reth.rkey=0x22 -i eth0
  ibraw replay traffic.pcap --set ip.src=10.0.0.9 --fault drop@3 -w edited.pcap
  ibraw replay traffic.pcap --loop forever --rate 1gbps -i eth0";

fn passes(text: &str) -> Result<NonZeroU64, String> {
    if text.eq_ignore_ascii_case("forever") {
        return Ok(Replay::FOREVER);
    }
    let count = flags::number(text).ok().and_then(NonZeroU64::new);
    count.ok_or_else(|| "give a count from 1, or `forever`".to_owned())
}

pub(crate) fn run(args: Args) -> Result<Outcome> {
    let replay = args.replay()?;
    let input = flags::open(&args.input, args.link)?;
    let is_endless = args.passes == Replay::FOREVER;
    let has_end = !is_endless && input.fraction_read().is_some();
    let output = args.output.open(flags::seed(args.output.seed), Format::Summary, is_endless)?;
    let replayed = replay.run(input, output)?;
    let outcome = output::conclude(&replayed.sent, has_end);
    if replayed.cut_short.is_none() && !replayed.sent.stopped {
        args.report_surprises(&replayed);
    }
    replayed.cut_short.map_or(outcome, |error| Err(error.into()))
}

impl Args {
    fn replay(&self) -> Result<Replay> {
        let mut replay = Replay::default();
        for text in &self.sets {
            replay.edits.set(text).map_err(|error| Located::in_flag(error, "--set", text))?;
        }
        for text in &self.maps {
            replay.edits.map(text).map_err(|error| Located::in_flag(error, "--map", text))?;
        }
        replay.filter = flags::filter("--filter", self.filter.as_deref())?;
        replay.unwrap = (self.unwrap || self.no_unwrap).then_some(self.unwrap);
        (replay.speed, replay.passes) = (self.speed, self.passes);
        Ok(replay)
    }

    /// Says what the user may have expected and did not get.
    fn report_surprises(&self, replayed: &Replayed) {
        if replayed.skipped > 0 {
            let frames = counted(replayed.skipped, "frame");
            report::status(format_args!(
                "skipped {frames}: this port takes only management requests"
            ));
        }
        for edit in &replayed.unused_edits {
            let flag = if self.sets.contains(edit) { "--set" } else { "--map" };
            let may_lack_header =
                !replayed.unwrapped && edit.to_ascii_lowercase().starts_with("eth.");
            let hint =
                if may_lack_header { "; a cooked or raw-IP capture needs --unwrap" } else { "" };
            report::warning(format_args!("{flag} {edit} changed no frame{hint}"));
        }
    }
}
