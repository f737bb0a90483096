//! The `ibraw` command, as a function that the Python package calls too.

mod commands;
mod decode_as;
mod flags;
mod headers;
mod help;
mod ignored;
mod output;
mod port;
mod print;
mod progress;
mod report;
mod stdout;
mod stop;
mod wording;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};

use clap::{CommandFactory, FromArgMatches, Parser};
use ibraw_engine::Job;

/// Compose InfiniBand and RoCE packets bit by bit, put them on the wire, and record, check and
/// replay what comes back.
#[derive(Parser)]
#[command(name = "ibraw", version, after_help = EXAMPLES, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,

    #[command(flatten)]
    headers: headers::HeaderArgs,

    #[command(flatten)]
    decode_as: decode_as::DecodeAsArgs,
}

const EXAMPLES: &str = "\
Exit status:
  0  Done
  1  A check, an expectation or a request failed
  2  Bad usage, input or device

Examples:
  ibraw send rc-write reth.va=0x1000 reth.rkey=0x22 payload=text:hello
  ibraw send rc-ack ip.dst=10.0.0.2 bth.psn=0..999 -i eth0
  ibraw capture -i eth0 -w traffic.pcap
  ibraw check traffic.pcap";

/// How a command ended that could do its work. An error ends it with status 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Done,
    /// A check, an expectation or a request failed.
    Failed,
}

/// The engine's view of this run: signals stop it, its events go to standard error, and it guards
/// every file.
pub(crate) fn job() -> &'static Job {
    static JOB: LazyLock<Job> =
        LazyLock::new(|| Job::new().with_stop(stop::token()).with_events(wording::show));
    &JOB
}

impl Cli {
    fn run(self) -> anyhow::Result<Outcome> {
        use commands::Command::{Completions, Devices, Man};
        // A faulty file in $IBRAW_HEADERS must not fail these: a shell runs the first as it starts.
        if !matches!(self.command, Completions(_) | Devices(_) | Man(_)) {
            self.headers.declare()?;
        }
        self.decode_as.apply()?;
        self.command.run()
    }
}

/// The file that starts the command, where that is not the running executable.
static PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// Runs a command line and returns its exit status. It takes the process over: it catches signals,
/// and exits on bad usage. `program` is the script that was started, if an interpreter calls this.
pub fn run(arguments: impl IntoIterator<Item = OsString>, program: Option<PathBuf>) -> u8 {
    program.map(|path| PROGRAM.set(path));
    let mut command = help::by_job(Cli::command());
    let matches = command.try_get_matches_from_mut(arguments).unwrap_or_else(|error| error.exit());
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    ignored::warn(&command, &matches);
    let result = stdout::conclude(cli.run());
    progress::clear();
    match result {
        Ok(Outcome::Done) => 0,
        Ok(Outcome::Failed) => 1,
        Err(error) => {
            report::error(&error);
            2
        }
    }
}
