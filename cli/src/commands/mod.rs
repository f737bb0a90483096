//! One module a command.

mod bridge;
mod capture;
mod check;
mod compare;
mod completions;
mod decode;
mod devices;
mod extcap;
mod fields;
mod io;
mod load;
mod man;
mod replay;
mod respond;
mod run;
mod selftest;
mod send;

use crate::Outcome;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Send(send::Args),
    Decode(decode::Args),
    Capture(capture::Args),
    Check(check::Args),
    Compare(compare::Args),
    Io(io::Args),
    Replay(replay::Args),
    Run(run::Args),
    Respond(respond::Args),
    Load(load::Args),
    Bridge(bridge::Args),
    Devices(devices::Args),
    Selftest(selftest::Args),
    Extcap(extcap::Args),
    Fields(fields::Args),
    Completions(completions::Args),
    Man(man::Args),
}

impl Command {
    pub(crate) fn run(self) -> anyhow::Result<Outcome> {
        match self {
            Self::Send(args) => send::run(args),
            Self::Decode(args) => decode::run(args),
            Self::Capture(args) => capture::run(args),
            Self::Check(args) => check::run(args),
            Self::Compare(args) => compare::run(args),
            Self::Io(args) => io::run(args),
            Self::Replay(args) => replay::run(args),
            Self::Run(args) => run::run(args),
            Self::Respond(args) => respond::run(args),
            Self::Load(args) => load::run(args),
            Self::Bridge(args) => bridge::run(args),
            Self::Devices(args) => devices::run(args),
            Self::Selftest(args) => selftest::run(args),
            Self::Extcap(args) => extcap::run(args),
            Self::Fields(args) => fields::run(args),
            Self::Completions(args) => completions::run(args),
            Self::Man(args) => man::run(args),
        }
    }
}
