//! `ibraw send`.

use std::path::PathBuf;

use anyhow::Result;
use ibraw_engine::Composer;
use ibraw_engine::print::Format;
use ibraw_packets::Diagnostic;

use crate::output::{self, OutputFlags};
use crate::{Outcome, flags, job, report, stop};

/// Compose frames, and print them, write them to a file or send them on a port
///
/// A frame is a kind, then name=value words; `ibraw fields` lists both. All that is left unset is
/// valid. With neither -i nor -w the frames are printed, which needs no device and no privilege.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A kind, then name=value words
    #[arg(value_name = "FRAME", required_unless_present = "frames")]
    words: Vec<String>,

    /// Read frames from a file, one a line; - is standard input
    #[arg(short = 'f', long = "file", value_name = "FILE", conflicts_with = "words")]
    frames: Option<PathBuf>,

    /// Frames or messages for each line, or `forever`; by default the longest sweep decides
    #[arg(short = 'c', long, value_name = "N", value_parser = count)]
    count: Option<u64>,

    #[command(flatten)]
    output: OutputFlags,
}

const EXAMPLES: &str = "\
Examples:
  ibraw send rc-write reth.va=0x1000 reth.rkey=0x22 payload=text:hello
  ibraw send rc-write ip.dst=10.0.0.2 bth.dest_qp=0x11 bth.psn=100 payload=file:data.bin -i eth0
  ibraw send rc-ack bth.psn=0..999 aeth.syndrome=nak-psn-sequence icrc=bad -w naks.pcap
  ibraw send rc-send payload=zero:64K --fault drop@3 --rate 10kpps -w lossy.pcap
  ibraw send dr-smp mad.method=get mad.attr=node-info dr.path=0,1,3 -i mad:mlx4_0/1";

fn count(text: &str) -> Result<u64, Diagnostic> {
    if text.eq_ignore_ascii_case("forever") { Ok(u64::MAX) } else { flags::number(text) }
}

pub(crate) fn run(args: Args) -> Result<Outcome> {
    args.frames.iter().try_for_each(|path| job().reads(path))?;
    let seed = flags::seed(args.output.seed);
    let is_endless = args.count == Some(u64::MAX);
    let output = args.output.open(seed, Format::Tree, is_endless)?;
    let mut composer = Composer::new(output).with_count(args.count).with_seed(seed);
    match &args.frames {
        Some(path) => composer.send_file(path)?,
        None => composer.send_line(&join(&args.words))?,
    }
    if args.frames.is_some() && composer.lines_sent() == 0 && !stop::requested() {
        report::warning("the input of -f holds no frame");
    }
    let is_stream = args.frames.is_some_and(|path| !path.is_file());
    output::conclude(&composer.finish()?, !is_endless && !is_stream)
}

/// The shell has split the line already, so an argument that is one `name=value` keeps its spaces.
fn join(words: &[String]) -> String {
    let protect = |word: &String| {
        let mut parts = word.split_whitespace();
        let is_one_value = parts.next().is_some_and(|first| first.contains('='))
            && parts.all(|part| !part.contains('='));
        let escape = |letter: char| match letter {
            _ if is_one_value && letter.is_whitespace() => {
                letter.to_string().bytes().map(|byte| format!("%{byte:02x}")).collect()
            }
            _ => letter.to_string(),
        };
        word.chars().map(escape).collect::<String>()
    };
    words.iter().map(protect).collect::<Vec<_>>().join(" ")
}
