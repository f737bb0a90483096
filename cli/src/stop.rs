//! Signals, turned into a request to finish in good order.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use ibraw_engine::Stop;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// The token that signals set.
pub(crate) fn token() -> Stop {
    REQUESTED.clone().into()
}

/// From now on Ctrl-C, SIGTERM and SIGHUP only set the [`token`]. A second Ctrl-C or SIGTERM ends
/// the process; a lost terminal often sends SIGHUP twice.
pub(crate) fn catch_signals() -> Result<()> {
    let was_asked = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, was_asked.clone())
            .and_then(|_| flag::register(signal, was_asked.clone()))
            .and_then(|_| flag::register(signal, REQUESTED.clone()))
            .context("cannot catch signals")?;
    }
    #[cfg(target_os = "linux")]
    if !is_ignored(signal_hook::consts::SIGHUP) {
        flag::register(signal_hook::consts::SIGHUP, REQUESTED.clone())
            .context("cannot catch signals")?;
    }
    // Left alone, a file that passes `ulimit -f` would end the process in the middle of a frame.
    #[cfg(unix)]
    flag::register(signal_hook::consts::SIGXFSZ, Arc::default()).context("cannot catch signals")?;
    Ok(())
}

pub(crate) fn requested() -> bool {
    crate::job().is_stopped()
}

/// Whether the parent has set `signal` aside, as `nohup` does. A handler would undo that.
#[cfg(target_os = "linux")]
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|digits| u128::from_str_radix(digits.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}
