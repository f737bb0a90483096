//! How long a silence must be to mean a timeout. Cards, software and simulations differ by six
//! orders of magnitude, so the scale comes from the CM or from the connection's own traffic.

use std::time::Duration;

use ibraw_packets::Timestamp;

use super::Requests;
use crate::Latency;
use crate::transport::{LONG_SILENCE, PATIENCE, SHORT_SILENCE};

/// The unit of the CM's ACK timeout, which is this times a power of two.
const TIMEOUT_UNIT: Duration = Duration::from_nanos(4096);
/// No QP can be given a shorter timeout.
const SHORTEST_TIMEOUT: Duration = TIMEOUT_UNIT.saturating_mul(2);
/// The shortest timeout that is assumed while nothing shows the scale.
const ASSUMED_TIMEOUT: Duration = Duration::from_micros(25);

/// Times one request at a time.
#[derive(Debug, Default)]
pub(in crate::transport) struct Stopwatch {
    pub(super) running: Option<(i64, Timestamp)>,
    samples: u64,
    total: u64,
    longest: u64,
}

impl Stopwatch {
    #[inline]
    pub(super) fn start(&mut self, psn: i64, now: Timestamp) {
        self.running.get_or_insert((psn, now));
    }

    /// After a retransmission, nothing tells which copy a response answers.
    pub(super) fn cancel(&mut self) {
        self.running = None;
    }

    #[inline]
    pub(super) fn stop(&mut self, acked_to: i64, now: Timestamp) {
        if let Some((_, start)) = self.running.take_if(|(psn, _)| *psn < acked_to) {
            let elapsed = now.0.saturating_sub(start.0);
            self.samples += 1;
            self.total = self.total.saturating_add(elapsed);
            self.longest = self.longest.max(elapsed);
        }
    }

    pub(in crate::transport) fn latency(&self) -> Option<Latency> {
        Some(Latency {
            samples: self.samples,
            mean: Duration::from_nanos(self.total.checked_div(self.samples)?),
            max: Duration::from_nanos(self.longest),
        })
    }
}

impl Requests {
    /// The least that the ACK timeout can be, by the CM or by timeouts seen before.
    pub(super) fn known_timeout(&self) -> Option<Duration> {
        let exponent = self.retry_rules.map(|rules| rules.ack_timeout).filter(|it| *it > 0);
        let stated = exponent.map(|exponent| TIMEOUT_UNIT.saturating_mul(1 << exponent));
        let seen = self.recovery.as_ref().and_then(|recovery| recovery.shortest_timeout);
        stated.into_iter().chain(seen.map(|silence| silence / 4 * 3)).min()
    }

    /// This many mean round trips, if any was timed.
    pub(super) fn round_trips(&self, count: u32) -> Option<Duration> {
        self.stopwatch.latency().map(|latency| latency.mean.saturating_mul(count))
    }

    /// A repeat that is quicker than this, and that nothing asked for, is a duplicate.
    pub(super) fn short_silence(&self) -> Duration {
        let stated = self.known_timeout().map(|timeout| timeout / 2);
        let scale = stated.into_iter().chain(self.round_trips(2)).min();
        scale.unwrap_or(ASSUMED_TIMEOUT).clamp(SHORTEST_TIMEOUT / 2, SHORT_SILENCE)
    }

    /// A go-back that is slower than this is a timeout, though a NAK may have asked for it.
    pub(super) fn long_silence(&self) -> Duration {
        let timeout = self.known_timeout().map_or(LONG_SILENCE, |known| known.min(LONG_SILENCE));
        timeout.max(self.round_trips(4).unwrap_or_default())
    }

    /// The longest that a requester which has heard a NAK takes to act on it.
    pub(super) fn slowest_reaction(&self) -> Duration {
        PATIENCE.max(self.round_trips(8).unwrap_or_default())
    }
}
