//! How a stream of requests ended.

use super::retries::STALL_RETRIES;
use super::{NEVER, Requests};
use crate::Outcome;
use crate::reporter::Reporter;
use crate::transport::holes::Hole;

impl Requests {
    /// Accounts for the holes that are left, and gives the outcome. `is_certain` says that the
    /// responses in the capture surely are this stream's.
    pub(in crate::transport) fn conclude(
        &self,
        is_certain: bool,
        out: &mut Reporter<'_>,
    ) -> Outcome {
        let Some(recovery) = &self.recovery else { return Outcome::Clean };
        let mut fates = recovery.fates;
        let open = recovery.holes.iter().map(Hole::missed).sum::<u64>();
        let is_refused = |hole: &Hole| recovery.nak.is_some_and(|nak| nak.psn == hole.psns.0);
        let skipped =
            recovery.pass_gaps.iter().filter(|gap| recovery.holes.find(gap.psns.0).is_none());
        for hole in recovery.holes.iter().chain(skipped) {
            let lost = u64::from(is_refused(hole)).min(hole.missed());
            fates.lost += lost;
            fates.unexplained += hole.missed() - lost;
        }
        fates.tally(out);

        let is_exact = out.options().strict;
        let is_waiting = recovery.troubled >= self.acked_to.max(NEVER + 1);
        // New requests after the last retry show a requester that is getting on. And a recorder
        // that drops frames may have dropped the ACK, unless there was retry after retry.
        let is_retrying = recovery.nak.is_some() || self.top.psn <= recovery.top_at_trouble;
        let has_stalled =
            is_retrying && !out.coverage.has_drops || recovery.retries.count >= STALL_RETRIES;
        let has_resent = recovery.troubled != NEVER || self.traffic.resent > 0;
        let lacks_packets = fates.unrecorded + fates.unexplained > 0 || recovery.is_overshot;
        let is_stuck = is_waiting && has_stalled || is_exact && (is_waiting || open > 0);
        if recovery.has_unanswered || is_certain && is_stuck {
            Outcome::Unrecovered
        } else if is_waiting || open > 0 || recovery.awaited.is_some() {
            Outcome::Unconfirmed
        } else if has_resent {
            if is_certain { Outcome::Recovered } else { Outcome::Unconfirmed }
        } else if lacks_packets || recovery.has_leapt || !is_certain && self.traffic.gaps > 0 {
            // With no responses to go by, a late packet may have been a selective resend.
            Outcome::Unconfirmed
        } else {
            Outcome::Clean
        }
    }
}
