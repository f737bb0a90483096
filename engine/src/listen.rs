//! The loop that takes frames from a port and sends none.

use std::time::Instant;

use ibraw_packets::Record;
use ibraw_rawqp::Port;

use crate::{Event, Job, Result, Stop};

/// What [`listen`] hands frames to.
pub(crate) trait Listener {
    fn take(&mut self, frame: Record<'_>);

    /// Follows each wait on the port, which gave `frames`.
    fn after_wait(&mut self, frames: usize);

    /// Whether it wants no more frames.
    fn is_complete(&self) -> bool;

    /// When to stop listening.
    fn deadline(&self) -> Option<Instant>;
}

/// Listens until the listener is complete, its deadline, or a stop. In the last two cases, frames
/// that are still queued in the port are handed over too.
pub(crate) fn listen(port: &mut dyn Port, listener: &mut impl Listener, job: &Job) -> Result<()> {
    let mut notes_emitted = 0;
    job.emit_notes(port, &mut notes_emitted);
    job.emit(Event::Listening(&port.info().name));
    let mut failure = None;
    while !listener.is_complete() && !job.is_stopped() && failure.is_none() {
        let left = listener.deadline().map(|end| end.saturating_duration_since(Instant::now()));
        let wait = left.map_or(Stop::POLL, |left| left.min(Stop::POLL));
        if wait.is_zero() {
            break;
        }
        match port.receive(wait, &mut |frame| listener.take(frame)) {
            Ok(frames) => listener.after_wait(frames),
            Err(error) => failure = Some(error),
        }
        job.emit_notes(port, &mut notes_emitted);
    }
    if !listener.is_complete() {
        let drained = port.drain(&mut |frame| listener.take(frame));
        failure = failure.or(drained.err());
    }
    failure.map_or(Ok(()), |error| Err(error.into()))
}
