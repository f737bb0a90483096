//! Standard output, which may be closed or full while the command still has other work.

use std::io::{self, Write};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};

use crate::{Outcome, job, report};

/// What a command does besides printing: writing a file, or sending.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OtherWork {
    /// It has an end, and goes on to that when printing fails.
    Finite,
    /// Only a signal would end it, so it stops when printing fails.
    Endless,
}

static OTHER_WORK: OnceLock<OtherWork> = OnceLock::new();
static FAILURE: OnceLock<io::Error> = OnceLock::new();

/// From now on, a failure of [`Stdout`] is put off until [`conclude`].
pub(crate) fn outlive(work: OtherWork) {
    OTHER_WORK.get_or_init(|| work);
}

/// Standard output, for a command that prints as it goes.
pub(crate) struct Stdout;

impl Stdout {
    fn attempt(write: impl FnOnce(&mut io::Stdout) -> io::Result<()>) -> io::Result<()> {
        if FAILURE.get().is_some() {
            return Ok(());
        }
        let Err(failure) = write(&mut io::stdout()) else { return Ok(()) };
        let Some(work) = OTHER_WORK.get() else { return Err(failure) };
        if *work == OtherWork::Endless {
            job().stop().request();
        }
        FAILURE.get_or_init(|| failure);
        Ok(())
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Self::attempt(|out| out.write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Self::attempt(Write::flush)
    }
}

/// A reader that has had enough is no error, unless its leaving cut other work short.
pub(crate) fn conclude(result: Result<Outcome>) -> Result<Outcome> {
    let cut_short = || anyhow!("standard output was closed, so the command was cut short");
    match (result, FAILURE.get(), OTHER_WORK.get()) {
        (Err(error), _, None) if report::is_closed_pipe(&error) => Ok(Outcome::Done),
        (Err(error), ..) if report::is_closed_pipe(&error) => Err(cut_short()),
        (Ok(_), Some(failure), _) if failure.kind() != io::ErrorKind::BrokenPipe => {
            Err(failure).context("cannot write to standard output")
        }
        (Ok(_), Some(_), Some(OtherWork::Endless)) => Err(cut_short()),
        (result, ..) => result,
    }
}
