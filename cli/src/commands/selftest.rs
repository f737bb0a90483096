//! `ibraw selftest`.

use std::time::Duration;

use ibraw_engine::selftest::Selftest;
use ibraw_rawqp::{Options, PortName};

use crate::port::sniff::SniffFlags;
use crate::{Outcome, flags, job, print, report, stop};

const EXAMPLES: &str = "\
Examples:
  ibraw selftest -i raw:mlx5_0/1 --peer raw:mlx5_1/1
  ibraw selftest -i eth0 --peer eth1
  ibraw selftest -i ud:mlx4_0/1 --peer ud:mlx4_0/2
  ibraw selftest -i ud:mlx4_0/1 --peer sniff:mlx4_0/2
  ibraw selftest -i rc:mlx5_0/1 --peer rc:mlx5_1/1
  ibraw selftest -i ipath:0/1 --peer ud:qib0/2";

/// Send a set of frames, capture them, and report what the port did to them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The port that sends
    #[arg(short = 'i', long = "interface", value_name = "PORT")]
    port: PortName,
    /// The port of this machine that the frames reach [default: the same port]
    #[arg(long, value_name = "PORT")]
    peer: Option<PortName>,
    /// How long to wait for frames that have not arrived
    #[arg(long, value_name = "TIME", default_value = "3s", value_parser = flags::duration)]
    wait: Duration,

    #[command(flatten)]
    sniff: SniffFlags,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Outcome> {
    stop::catch_signals()?;
    let (peer, mut options) = (args.peer.as_ref().unwrap_or(&args.port), Options::default());
    args.sniff.apply(&mut options);
    let test = Selftest::run_with(&args.port, peer, &options.sniff, args.wait, job())?;
    report::unless_closed_pipe(print::stdout(&report::with_flags(&test)))?;
    Ok(if test.passed() { Outcome::Done } else { Outcome::Failed })
}
