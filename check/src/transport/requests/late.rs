//! Packets that fill a hole. Only what follows tells whether they were delayed or resent.

use std::time::Duration;

use super::Requests;
use super::cause::GoBack;
use crate::reporter::{Reporter, Stamp};
use crate::transport::REORDER_DEPTH;
use crate::transport::holes::Origin;
use crate::words::{Psns, counted};
use crate::{Mark, Rule};

/// A run of packets with rising PSNs, each new to the capture or to the present pass.
#[derive(Debug)]
pub(super) struct Late {
    first: Stamp,
    origin: Origin,
    /// The go-back that they are, if they were resent.
    pub(super) go_back: GoBack,
    last_psn: i64,
    count: u64,
    /// How many PSNs overtook the last of them.
    depth: i64,
    /// How many transmissions were lost, if these were resent.
    pub(super) lost: u64,
    /// The first READ or atomic among them, and the PSN after the last.
    pub(super) fetches: Option<Psns>,
    /// Kept only for a plot.
    points: Vec<(Stamp, i64)>,
}

impl Late {
    pub(super) fn new(go_back: GoBack, origin: Origin, depth: i64, out: &Reporter<'_>) -> Self {
        let (first, last_psn, points) = (out.at, go_back.psn, Vec::new());
        let mut late = Self {
            first,
            origin,
            go_back,
            last_psn,
            count: 0,
            depth: depth + 1,
            lost: 0,
            fetches: None,
            points,
        };
        late.extend(go_back.psn, out);
        late
    }

    pub(super) fn extend(&mut self, psn: i64, out: &Reporter<'_>) {
        (self.last_psn, self.count, self.depth) = (psn, self.count + 1, self.depth - 1);
        if out.options().points {
            self.points.push((out.at, psn));
        }
    }

    pub(super) fn was_asked_for(&self) -> bool {
        self.go_back.named_by.is_some()
    }

    fn report(&self, out: &mut Reporter<'_>) {
        let psns = Psns(self.go_back.psn, self.last_psn + 1);
        let depth = counted(self.depth.max(1) as u64, "PSN");
        let late = format!("{psns} {} late by {depth}", psns.is_or_are());
        match self.origin {
            Origin::Gap(frame) => {
                let message = format_args!("{late}: the gap at frame {frame} was no loss");
                out.report(Rule::Reorder, message);
            }
            _ => out.report(Rule::Reorder, late),
        }
        out.tally(Rule::Reorder, |tally| tally.late += self.count);
    }
}

impl Requests {
    /// Classifies the late packets when a request follows that repeats nothing.
    pub(super) fn settle_late(&mut self, out: &mut Reporter<'_>) {
        // A requester with selective repeat resends only what a NAK names, a round trip later.
        let is_selective = |late: &Late| late.was_asked_for() && late.depth > REORDER_DEPTH;
        self.settle_by(is_selective, out);
    }

    /// After `timeout` with no further request, classifies the late packets by the NAK alone.
    pub(super) fn settle_quiet(&mut self, timeout: Duration, out: &mut Reporter<'_>) {
        if out.since(self.traffic.end) >= timeout {
            self.settle_by(Late::was_asked_for, out);
        }
    }

    pub(super) fn settle_as_resent(&mut self, out: &mut Reporter<'_>) {
        self.settle_by(|_| true, out);
    }

    fn settle_by(&mut self, is_resent: impl Fn(&Late) -> bool, out: &mut Reporter<'_>) {
        let Some(late) = self.recovery.as_mut().and_then(|recovery| recovery.late.take()) else {
            return;
        };
        let is_resent = is_resent(&late);
        if is_resent {
            self.begin_pass(&late.go_back, &mut out.back_at(late.first));
            self.traffic.resent += late.count;
            self.recovery().fates.lost += late.lost;
            if let Some(fetches) = late.fetches.filter(|fetches| fetches.0 >= self.fetched_to) {
                self.note_reissue(fetches);
            }
        } else {
            let recovery = self.recovery();
            (recovery.last_late, recovery.has_reordered) = (late.go_back.psn, true);
            late.report(&mut out.back_at(late.first));
        }
        let mark = if is_resent { Mark::Resent } else { Mark::Late };
        for (stamp, psn) in late.points {
            out.back_at(stamp).plot(self.id, mark, psn);
        }
    }
}
