//! The shape of everything that converses on a link.

use crate::{Batch, Record, Timestamp};

/// A state machine that takes frames and times, and gives frames and deadlines.
///
/// It owns no port and reads no clock, so the same value runs on a port, in a test on simulated
/// time, or from a simulator's clock. The caller sends what each call appends to `out`, and never
/// lets `now` go back.
pub trait Participant: Send {
    /// Takes in a frame that arrived at `now`.
    fn receive(&mut self, now: Timestamp, frame: Record<'_>, out: &mut Batch);

    /// Runs the timers, and sends more of what waits its turn.
    fn advance(&mut self, now: Timestamp, out: &mut Batch);

    /// When [`Self::advance`] next has something to do. A time in the past means at once.
    fn deadline(&self) -> Option<Timestamp>;
}
