//! Where a command's time went.

use std::ops::Range;
use std::time::Duration;

use ibraw_check::messages::Message;
use ibraw_packets::Timestamp;

/// The most separate spans of one sort. Beyond it, the last one grows.
const MAX_SPANS: usize = 256;

/// A command's latency, as seen where the capture was made, in three parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timing {
    /// The time in which none of its messages was under way: the target's own.
    pub target: Duration,
    /// The time in which its messages and its data were moving.
    pub transfer: Duration,
    /// The time in which they waited for a lost packet, or were sent again.
    pub recovery: Duration,
}

impl Timing {
    /// From the request's first packet to the completion's last.
    pub fn latency(&self) -> Duration {
        self.target.saturating_add(self.transfer).saturating_add(self.recovery)
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.target = self.target.saturating_add(other.target);
        self.transfer = self.transfer.saturating_add(other.transfer);
        self.recovery = self.recovery.saturating_add(other.recovery);
    }
}

/// The spans of a command's messages, and within them those of recovery.
#[derive(Debug, Default)]
pub(crate) struct Timeline {
    moving: Vec<Range<Timestamp>>,
    recovering: Vec<Range<Timestamp>>,
}

impl Timeline {
    pub(crate) fn add(&mut self, message: &Message) {
        self.add_moving(message.start..message.end);
        if let Some(span) = &message.recovery {
            push(&mut self.recovering, span.clone());
        }
    }

    pub(crate) fn add_moving(&mut self, span: Range<Timestamp>) {
        push(&mut self.moving, span);
    }

    pub(crate) fn split(mut self, whole: Range<Timestamp>) -> Timing {
        let recovery = covered(&mut self.recovering, &whole);
        let moving = covered(&mut self.moving, &whole).max(recovery);
        let target = whole.end.since(whole.start).saturating_sub(moving);
        Timing { target, transfer: moving - recovery, recovery }
    }
}

fn push(spans: &mut Vec<Range<Timestamp>>, span: Range<Timestamp>) {
    match spans.get_mut(MAX_SPANS - 1) {
        _ if span.is_empty() => {}
        Some(last) => last.end = last.end.max(span.end),
        None => spans.push(span),
    }
}

/// How much of `whole` the spans cover together.
fn covered(spans: &mut [Range<Timestamp>], whole: &Range<Timestamp>) -> Duration {
    spans.sort_unstable_by_key(|span| span.start);
    let (mut total, mut reached) = (Duration::ZERO, whole.start);
    for span in spans {
        let end = span.end.min(whole.end);
        total += end.since(span.start.max(reached));
        reached = reached.max(end);
    }
    total
}
