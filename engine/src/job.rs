//! What every loop is given: when to stop, and whom to tell.

use std::fmt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ibraw_rawqp::Port;

use crate::files::Guard;
use crate::{Event, FileKind, Result};

/// Asks loops to finish in good order. Its clones share one request, so any thread can make it.
#[derive(Clone, Debug, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    /// The longest that a loop waits on a port without looking at its token.
    pub const POLL: Duration = Duration::from_millis(50);

    /// A token that nobody has used yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Asks every loop that has this token to finish.
    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether a stop was asked for.
    #[inline]
    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// A token that follows a flag, such as one that a signal handler sets.
impl From<Arc<AtomicBool>> for Stop {
    fn from(flag: Arc<AtomicBool>) -> Self {
        Self(flag)
    }
}

type EventSink = dyn Fn(Event<'_>) + Send + Sync;

/// One piece of work, such as one run of a command: its stop token, its event sink, and the files
/// that it reads and writes. Clones share all three.
///
/// Every file that the engine opens is entered here, so that no output of a job replaces one of
/// its inputs, another of its outputs, or a file that is plainly of [another kind](FileKind).
#[derive(Clone, Default)]
pub struct Job {
    stop: Stop,
    events: Option<Arc<EventSink>>,
    files: Arc<Mutex<Guard>>,
}

impl Job {
    /// A job that nobody stops, and whose events are discarded.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes its loops obey `stop`.
    #[must_use]
    pub fn with_stop(self, stop: Stop) -> Self {
        Self { stop, ..self }
    }

    /// Hands each event to `sink`, on the thread where it happens.
    #[must_use]
    pub fn with_events(self, sink: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        Self { events: Some(Arc::new(sink)), ..self }
    }

    /// Its stop token.
    pub fn stop(&self) -> &Stop {
        &self.stop
    }

    /// Whether a stop was asked for.
    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.stop.is_requested()
    }

    /// Hands an event to the sink.
    pub fn emit(&self, event: Event<'_>) {
        if let Some(sink) = &self.events {
            sink(event);
        }
    }

    /// Enters a file that the caller reads by itself; `-` is standard input. Fails if it is one of
    /// the job's outputs.
    pub fn reads(&self, path: impl AsRef<Path>) -> Result<()> {
        self.files().add_input(path.as_ref())
    }

    /// Enters a file that the caller is going to write by itself; `-` is standard output. Fails if
    /// that would destroy something.
    pub fn writes(&self, path: impl AsRef<Path>, kind: FileKind) -> Result<()> {
        self.files().add_output(path.as_ref(), kind)
    }

    pub(crate) fn files(&self) -> MutexGuard<'_, Guard> {
        self.files.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Emits the port's notes that follow the first `emitted`.
    pub(crate) fn emit_notes(&self, port: &dyn Port, emitted: &mut usize) {
        let notes = &port.info().notes;
        notes.iter().skip(*emitted).for_each(|note| self.emit(Event::PortNote(note)));
        *emitted = notes.len();
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Job").field("stop", &self.stop).finish_non_exhaustive()
    }
}
