//! The limits that all QPs of a host share: its rate, and its packets in flight.

use ibraw_packets::Timestamp;
use ibraw_packets::language::Rate;

use crate::pacer::Pacer;

#[derive(Debug, Default)]
pub(crate) struct Throttle {
    rate: Option<Rate>,
    pacer: Pacer,
    window: Option<u64>,
    pub(super) in_flight: u64,
}

impl Throttle {
    pub(crate) fn new(rate: Option<Rate>, window: Option<u64>) -> Self {
        Self { rate, window, ..Self::default() }
    }

    pub(crate) fn has_rate(&self) -> bool {
        self.rate.is_some()
    }

    pub(crate) fn is_free(&self, now: Timestamp) -> bool {
        self.pacer.free_at() <= now
    }

    pub(crate) fn spend(&mut self, now: Timestamp, frames: u64, bytes: u64) {
        self.rate.into_iter().for_each(|rate| self.pacer.spend(now, rate, frames, bytes));
    }

    /// How many more packets may be in flight.
    pub(super) fn room(&self) -> usize {
        self.window.map_or(usize::MAX, |window| window.saturating_sub(self.in_flight) as usize)
    }

    /// When a request may go; `None` while the window is full.
    pub(super) fn free_at(&self) -> Option<Timestamp> {
        (self.room() > 0).then(|| self.pacer.free_at())
    }
}
