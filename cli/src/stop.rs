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

/// From now on the first signal only sets the [`token`]; a second ends the process.
pub(crate) fn catch_signals() -> Result<()> {
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, REQUESTED.clone())
            .and_then(|_| flag::register(signal, REQUESTED.clone()))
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
