//! The bar on standard error, which appears once the work has proved long.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

/// Work that ends sooner shows no bar.
const QUIET_START: Duration = Duration::from_millis(500);
const STEPS: f64 = 1e6;

static STARTED: OnceLock<Instant> = OnceLock::new();
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// For a command that prints nothing before it finishes. There is no bar without a terminal.
pub(crate) fn enable() {
    if io::stderr().is_terminal() {
        STARTED.get_or_init(Instant::now);
    }
}

/// For a command that prints as it goes. Only output to a file is safe from the bar: a pipe may
/// lead to a pager on the same terminal.
pub(crate) fn enable_if_redirected() {
    if Path::new("/dev/stdout").is_file() {
        enable();
    }
}

/// `done` is from 0 to 1.
pub(crate) fn advance_to(done: f64) {
    if STARTED.get().is_none_or(|start| start.elapsed() < QUIET_START) {
        return;
    }
    let position = (done * STEPS) as u64;
    let create = || {
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%, {eta} left")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::new(STEPS as u64).with_style(style).with_position(position);
        bar.reset_eta();
        bar
    };
    bar().get_or_insert_with(create).set_position(position);
}

/// Makes way for a message.
pub(crate) fn clear() {
    bar().take().iter().for_each(ProgressBar::finish_and_clear);
}

fn bar() -> MutexGuard<'static, Option<ProgressBar>> {
    BAR.lock().unwrap_or_else(PoisonError::into_inner)
}
