//! PSNs that are missing, from the stream or only from one go-back-N pass.

use ibraw_packets::headers::Operation;

use super::Requests;
use super::answers::Fetch;
use crate::reporter::{Reporter, Stamp};
use crate::transport::FAR;
use crate::transport::edge::Edge;
use crate::transport::holes::Origin;
use crate::transport::message::Message;
use crate::transport::segment::{Extent, Segment};
use crate::words::{Psns, on_wire};
use crate::{Mark, Rule};

/// The most gaps of a pass that wait to be reported. One more, and all are.
const MAX_DOUBTFUL: usize = 8;

impl Requests {
    /// Reports PSNs that no frame has had.
    pub(super) fn gap(&mut self, missing: Psns, out: &mut Reporter<'_>) {
        self.report_gap(missing, "", out);
        let acked_to = self.acked_to;
        self.recovery()
            .holes
            .add(Psns(missing.0.max(acked_to), missing.1), Origin::Gap(out.at.frame));
        if missing.0 < acked_to {
            self.report_overshoot(Psns(missing.0, acked_to.min(missing.1)), out);
        }
    }

    /// Notes PSNs that the present pass has skipped.
    ///
    /// After a NAK a requester with selective repeat skips all that arrived. So the finding waits:
    /// if those PSNs are acknowledged with no further resend, the requester is such a one.
    pub(super) fn pass_gap(&mut self, missing: Psns, out: &mut Reporter<'_>) {
        let recovery = self.recovery();
        if recovery.is_selective || missing.0 >= missing.1 {
            return;
        }
        recovery.pass_gaps.add(missing, Origin::Gap(out.at.frame));
        recovery.doubtful_gaps.push((out.at, missing));
        if !recovery.pass.obeys_nak || recovery.doubtful_gaps.len() > MAX_DOUBTFUL {
            self.report_pass_gaps(out);
        }
    }

    pub(super) fn report_pass_gaps(&mut self, out: &mut Reporter<'_>) {
        let gaps: Vec<(Stamp, Psns)> = std::mem::take(&mut self.recovery().doubtful_gaps);
        for (stamp, missing) in gaps {
            self.report_gap(missing, " from the go-back-N pass", &mut out.back_at(stamp));
        }
    }

    /// The requester goes back again, so what the last pass skipped was needed.
    pub(super) fn end_pass(&mut self, out: &mut Reporter<'_>) {
        self.report_pass_gaps(out);
        // One READ request stands for many PSNs.
        let has_reads = self.longest_read > 0;
        let recovery = self.recovery();
        let skipped = recovery.pass_gaps.iter().map(|gap| if has_reads { 1 } else { gap.missed() });
        recovery.fates.lost += skipped.sum::<u64>();
        recovery.pass_gaps.clear();
    }

    fn report_gap(&mut self, missing: Psns, within: &str, out: &mut Reporter<'_>) {
        self.traffic.gaps += 1;
        out.report(Rule::PsnGap, format_args!("{missing} {} missing{within}", missing.is_or_are()));
        self.recovery().fates.note_gap(on_wire(missing.0), out);
        out.plot(self.id, Mark::Missing, missing.0);
    }

    /// Takes a request's PSNs out of the holes. Gives the kind of hole, and how many gaps had it.
    pub(super) fn fill(
        &mut self,
        segment: &Segment,
        psn: i64,
        out: &mut Reporter<'_>,
    ) -> (Option<Origin>, u64) {
        if psn < self.first {
            let earlier = Psns(psn, std::mem::replace(&mut self.first, psn));
            self.recovery().holes.add(earlier, Origin::Unnoticed);
        }
        let taken = Psns(psn, Edge::of(segment, psn, Message::Unknown).end(self.mtus()));
        // A wrong guess at a READ's PSNs, or an ACK that was recorded early, may have hidden a hole.
        let is_new = !self.may_resume_read(segment, psn) && self.is_first_sighting(out);
        let recovery = self.recovery();
        let [hole, skipped] = [&mut recovery.holes, &mut recovery.pass_gaps]
            .map(|holes| holes.find(psn).and_then(|_| holes.take(taken)).map(|hole| hole.origin));
        while (is_new || hole.is_some()) && recovery.holes.take(taken).is_some() {}
        let hole = hole.or(is_new.then_some(Origin::Unnoticed));
        if hole.is_some() {
            self.traffic.carry(segment);
            self.await_fetch(segment, psn, out);
        }
        if skipped.is_some() {
            self.report_pass_gaps(out);
        }
        let gaps = [hole, skipped].iter().filter(|it| matches!(it, Some(Origin::Gap(_)))).count();
        (hole.or(skipped), gaps as u64)
    }

    /// Whether this may be a READ that is reissued from its middle, and so has a PSN of its own.
    fn may_resume_read(&mut self, segment: &Segment, psn: i64) -> bool {
        if segment.operation != Operation::ReadRequest {
            return false;
        }
        let is_rest_of = |fetch: &Fetch| {
            let has_its_end = |rest: Extent| rest.end == fetch.end && rest.len < fetch.len;
            self.unwrap(fetch.psn) < psn && segment.extent.is_none_or(has_its_end)
        };
        let has_original = self.fetches.iter().chain(&self.answering).any(is_rest_of);
        let is_reordering = self.recovery().has_reordered || self.recovery().late.is_some();
        // The READs before the one that is being answered are forgotten, even with responses missing.
        let is_passed = self.answering.is_some_and(|fetch| psn < self.unwrap(fetch.psn));
        psn < self.fetched_to || is_passed || has_original || self.has_unwatched && !is_reordering
    }

    /// Keeps the holes within their limits.
    pub(super) fn trim_holes(&mut self, out: &mut Reporter<'_>) {
        let (floor, id) = (self.top.psn - 2 * FAR, self.id);
        let recovery = self.recovery();
        let forgotten = recovery.holes.trim(floor, id, out);
        recovery.pass_gaps.trim(floor, id, out);
        recovery.fates.unexplained += forgotten;
    }
}
