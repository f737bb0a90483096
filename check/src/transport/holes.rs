//! Runs of PSNs that have not been seen, and what became of them.

use std::collections::VecDeque;

use crate::Rule;
use crate::reporter::Reporter;
use crate::words::Psns;

/// The most holes remembered in one stream. Past it the oldest is forgotten, and the report says so.
pub const MAX_HOLES: usize = 1 << 14;
/// The holes that all streams share, so that each of very many may have fewer.
const SHARED_HOLES: u64 = 1 << 22;
const LEAST_HOLES: usize = 16;

#[derive(Clone, Copy, Debug)]
pub(super) struct Hole {
    pub(super) psns: Psns,
    pub(super) origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    /// The gap before this frame.
    Gap(u64),
    /// This frame had the PSN, but no receiver would take it.
    Damaged(u64),
    /// Nothing showed that packets were due there, as before the first PSN in the capture.
    Unnoticed,
}

/// In PSN order, with no overlap.
#[derive(Debug, Default)]
pub(super) struct Holes(VecDeque<Hole>);

impl Holes {
    pub(super) fn add(&mut self, psns: Psns, origin: Origin) {
        if psns.0 < psns.1 {
            while self.take(psns).is_some() {}
            self.0.insert(self.first_ending_after(psns.0), Hole { psns, origin });
        }
    }

    fn first_ending_after(&self, psn: i64) -> usize {
        self.0.partition_point(|hole| hole.psns.1 <= psn)
    }

    pub(super) fn find(&self, psn: i64) -> Option<Hole> {
        self.0.get(self.first_ending_after(psn)).copied().filter(|hole| hole.psns.0 <= psn)
    }

    /// Takes out the lowest hole's share of `filled`, if any has one.
    pub(super) fn take(&mut self, filled: Psns) -> Option<Hole> {
        let index = self.first_ending_after(filled.0);
        let hole = self.0.get_mut(index).filter(|hole| hole.psns.0 < filled.1)?;
        let Hole { psns: Psns(from, to), origin } = *hole;
        match (from < filled.0, filled.1 < to) {
            (true, true) => {
                hole.psns.1 = filled.0;
                self.0.insert(index + 1, Hole { psns: Psns(filled.1, to), origin });
            }
            (true, false) => hole.psns.1 = filled.0,
            (false, true) => hole.psns.0 = filled.1,
            (false, false) => drop(self.0.remove(index)),
        }
        if self.0.is_empty() {
            self.0.shrink_to(LEAST_HOLES);
        }
        Some(Hole { psns: Psns(from.max(filled.0), to.min(filled.1)), origin })
    }

    /// Takes out one hole's share of the PSNs before `end`.
    pub(super) fn take_before(&mut self, end: i64) -> Option<Hole> {
        self.take(Psns(i64::MIN, end))
    }

    /// Takes out the lowest hole if there are more than `limit`.
    pub(super) fn take_excess(&mut self, limit: usize) -> Option<Hole> {
        (self.0.len() > limit).then(|| self.0.pop_front())?
    }

    /// Forgets the holes that end before `floor`, which no packet can fill any more, and those past
    /// the limit. Gives the PSNs that their gaps had missed.
    pub(super) fn trim(&mut self, floor: i64, streams: u64, out: &mut Reporter<'_>) -> u64 {
        let mut missed = 0;
        loop {
            let hole = self.0.pop_front_if(|hole| hole.psns.1 <= floor).or_else(|| {
                let excess = self.take_excess(limit(streams))?;
                out.summary.scope.forgotten_holes += 1;
                Some(excess)
            });
            let Some(hole) = hole else { return missed };
            missed += hole.missed();
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Hole> {
        self.0.iter()
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }
}

/// The most holes of the stream that opened after `streams` others.
pub(super) fn limit(streams: u64) -> usize {
    ((SHARED_HOLES / streams.max(1)) as usize).clamp(LEAST_HOLES, MAX_HOLES)
}

impl Hole {
    /// The PSNs of it that a gap was reported for.
    pub(super) fn missed(&self) -> u64 {
        if matches!(self.origin, Origin::Gap(_)) { self.psns.count() } else { 0 }
    }
}

/// What became of the packets that one stream's gaps missed. A gap alone proves no loss.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Fates {
    /// They were asked for or sent again.
    pub(super) lost: u64,
    /// They were acknowledged with no resend.
    pub(super) unrecorded: u64,
    /// The capture shows no more of them.
    pub(super) unexplained: u64,
    /// Whether any of the gaps became a finding.
    pub(super) is_reported: bool,
}

impl Fates {
    pub(super) fn note_gap(&mut self, first_psn: u32, out: &mut Reporter<'_>) {
        self.is_reported |= out.wants(Rule::PsnGap);
        out.tally(Rule::PsnGap, |tally| _ = tally.first_lost.get_or_insert(first_psn));
    }

    /// Adds them to the closing sentence. An exact capture lacks only what was lost.
    pub(super) fn tally(self, out: &mut Reporter<'_>) {
        if self.is_reported {
            let (is_exact, tally) = (out.options().strict, &mut out.summary.tally);
            tally.lost_upstream += self.lost;
            tally.unrecorded += self.unrecorded;
            *(if is_exact { &mut tally.lost_upstream } else { &mut tally.unexplained }) +=
                self.unexplained;
        }
    }
}
