//! Spaces packets to keep a rate.

use std::time::Duration;

use ibraw_packets::Timestamp;
use ibraw_packets::language::Rate;

/// A caller that wakes late may catch up by this much. A longer silence earns no burst.
const CATCH_UP: Duration = Duration::from_millis(2);
/// Congestion control's slow rates leave gaps that are shorter than a busy host's time slices, so
/// there it may also catch up by so many packets.
const CATCH_UP_PACKETS: u32 = 8;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pacer {
    /// When the next packet may go; `None` before the first.
    free_at: Option<Timestamp>,
    /// The part of a nanosecond that `free_at` leaves out. At 400 Gb/s a short frame takes 1.2.
    fraction: f64,
}

impl Pacer {
    pub(crate) fn free_at(&self) -> Timestamp {
        self.free_at.unwrap_or_default()
    }

    /// Accounts for `frames` of together `bytes`, sent at `now`.
    pub(crate) fn spend(&mut self, now: Timestamp, rate: Rate, frames: u64, bytes: u64) {
        self.spend_within(CATCH_UP, now, rate, frames, bytes);
    }

    /// Accounts for one packet, at the rate in bits a second that congestion control gives.
    pub(crate) fn spend_controlled(&mut self, now: Timestamp, rate: u64, bytes: u64) {
        let gap = Duration::from_nanos(bytes * 8_000_000_000 / rate.max(1));
        let lag = CATCH_UP.max(gap * CATCH_UP_PACKETS);
        self.spend_within(lag, now, Rate::Bits(rate.max(1) as f64), 1, bytes);
    }

    fn spend_within(&mut self, lag: Duration, now: Timestamp, rate: Rate, frames: u64, bytes: u64) {
        let seconds = match rate {
            Rate::Frames(rate) => frames as f64 / rate,
            Rate::Bits(rate) => bytes as f64 * 8.0 / rate,
            _ => 0.0,
        };
        let nanos = seconds * 1e9 + self.fraction;
        let start = self.free_at.filter(|time| now.since(*time) <= lag).unwrap_or(now);
        self.free_at = Some(Timestamp(start.0.saturating_add(nanos as u64)));
        self.fraction = if nanos.is_finite() { nanos.fract() } else { 0.0 };
    }

    /// Gives up the right to catch up.
    pub(crate) fn forfeit_lag(&mut self, now: Timestamp) {
        self.free_at = self.free_at.max(Some(now));
    }
}
