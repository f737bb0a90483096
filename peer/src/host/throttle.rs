//! The limits that all QPs of a host share: its rate, and its packets in flight.

use std::time::Duration;

use ibraw_packets::Timestamp;
use ibraw_packets::language::Rate;

use crate::pacer::Pacer;

/// The packets that may be in flight however little the peers have answered.
const INITIAL_WINDOW: u64 = 64;

#[derive(Debug, Default)]
pub(crate) struct Throttle {
    rate: Option<Rate>,
    pacer: Pacer,
    window: Option<u64>,
    pub(super) in_flight: u64,
    answers: Option<Answers>,
}

/// Counts the packets that were answered in the present period, and in the one before.
#[derive(Debug)]
struct Answers {
    period: Duration,
    start: Timestamp,
    present: u64,
    previous: u64,
}

impl Throttle {
    pub(crate) fn new(rate: Option<Rate>, window: Option<u64>, backlog: Option<Duration>) -> Self {
        let answers =
            backlog.map(|period| Answers { period, start: Timestamp(0), present: 0, previous: 0 });
        Self { rate, window, answers, ..Self::default() }
    }

    pub(super) fn count_answered(&mut self, now: Timestamp, packets: u64) {
        let Some(answers) = self.answers.as_mut().filter(|_| packets > 0) else { return };
        if now.since(answers.start) >= answers.period {
            (answers.start, answers.previous, answers.present) = (now, answers.present, 0);
        }
        answers.present += packets;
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
        let earned =
            self.answers.as_ref().map(|it| it.present.max(it.previous).max(INITIAL_WINDOW));
        let window = self.window.into_iter().chain(earned).min();
        window.map_or(usize::MAX, |window| window.saturating_sub(self.in_flight) as usize)
    }

    /// When a request may go; `None` while the window is full.
    pub(super) fn free_at(&self) -> Option<Timestamp> {
        (self.room() > 0).then(|| self.pacer.free_at())
    }
}
