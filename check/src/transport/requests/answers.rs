//! What the responses say about the requests.

use std::time::Duration;

use ibraw_packets::headers::Syndrome;
use ibraw_packets::{Psn, Timestamp};

use super::recovery::Nak;
use super::{NEVER, Requests};
use crate::Rule;
use crate::reporter::Reporter;
use crate::transport::IsCertain;
use crate::transport::holes::Origin;
use crate::transport::mtu::Mtus;
use crate::transport::segment::Segment;
use crate::words::{Psns, on_wire};

/// How far before the first request in the capture a NAK may point and still be matched to it.
const NAK_REACH: i64 = 64;

/// A READ or atomic whose response has not begun.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fetch {
    pub(super) psn: u32,
    /// The payload bytes that its response has.
    pub(super) len: u32,
    /// The low bits of the address after a READ.
    pub(super) end: u32,
}

/// What the requests say about a response. PSNs are distances back from the response's own.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::transport) struct Answered {
    /// The length of the READ whose response begins here.
    pub(in crate::transport) announced: Option<u32>,
    /// The first of the responses that were due before this one, and how many they are.
    pub(in crate::transport) skipped: Option<(i64, u64)>,
    /// Whether its request, or a later one, was reissued.
    pub(in crate::transport) is_reissued: bool,
    /// Whether any request was sent twice.
    pub(in crate::transport) has_resent: bool,
    /// The reissued request whose response is due first.
    pub(in crate::transport) awaited: Option<i64>,
    /// For a sequence NAK, what became of the packet that it asks for.
    pub(in crate::transport) wanted: Option<Whereabouts>,
    /// Whether the capture has the requests from the first one on.
    pub(in crate::transport) has_start: bool,
    /// Whether it was reported for the PSN that it names.
    is_misnamed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::transport) enum Whereabouts {
    MissingAt(u64),
    DamagedIn(u64),
    Late,
    Passed,
    /// The responder has acknowledged it already.
    Acknowledged,
}

impl Requests {
    /// Whether a response with no partner yet could be the first to answer these requests.
    pub(in crate::transport) fn may_draw(&self, response: &Segment) -> bool {
        let (psn, end) = (self.unwrap(response.psn), self.end());
        match response.syndrome {
            Syndrome::NAK_PSN_SEQUENCE => (self.first - NAK_REACH..=end).contains(&psn),
            _ if response.is_fetched() && self.fetches.is_empty() && self.longest_read == 0 => {
                false
            }
            _ => (self.first..end).contains(&psn),
        }
    }

    /// Whether the response answers the very request that has waited longest.
    pub(in crate::transport) fn is_waiting_for(&self, response: &Segment) -> bool {
        self.stopwatch.running.is_some_and(|(psn, _)| on_wire(psn) == response.psn)
    }

    /// Whether a response is behind (`Less`), among or beyond the requests in flight.
    #[inline]
    pub(in crate::transport) fn place(&self, response: &Segment) -> std::cmp::Ordering {
        let acked_to = response.acknowledges_to(self.unwrap(response.psn));
        let pass = self.recovery.as_ref().map_or(self.acked_to, |recovery| recovery.pass.start);
        let floor = self.acked_to.min(pass).max(self.first - NAK_REACH);
        acked_to.cmp(&acked_to.clamp(floor.min(self.end()), self.end()))
    }

    /// The first PSN that still waits for a response.
    pub(in crate::transport) fn oldest(&self) -> u32 {
        on_wire(self.acked_to.clamp(self.first, self.top.psn.max(self.first)))
    }

    /// Drops all that came from responses which turn out to belong elsewhere.
    pub(in crate::transport) fn forget_answers(&mut self) {
        (self.acked_to, self.fetched_to, self.heard) = (NEVER, NEVER, None);
        self.answering = None;
        self.fetches.clear();
        self.stopwatch.cancel();
        self.awaited = None;
        if let Some(recovery) = &mut self.recovery {
            (recovery.nak, recovery.overshoot) = (None, None);
        }
    }

    /// Takes note of a response. `mtus` are those that its sender's payloads allow.
    #[inline]
    pub(in crate::transport) fn answer(
        &mut self,
        response: &Segment,
        mtus: Mtus,
        is_certain: IsCertain<'_>,
        out: &mut Reporter<'_>,
    ) -> Answered {
        let psn = self.unwrap(response.psn);
        let acked_to = response.acknowledges_to(psn);
        let has_start = out.options().strict || self.retry_rules.is_some();
        let mut answered =
            Answered { has_start, has_resent: self.traffic.resent > 0, ..Answered::default() };
        if out.options().strict {
            let is_excused = out.coverage.may_refuse_unplaced(response.syndrome);
            if let Some(why) = self.misnaming(response, psn).filter(|_| !is_excused && is_certain())
            {
                out.report(Rule::AckUnsent, why);
                if psn >= self.sent_to() {
                    return answered;
                }
                answered.is_misnamed = true;
            }
            self.note_response(response, psn);
        }
        if self.is_far(psn) {
            if !out.options().strict && !self.recovery().has_leapt && is_certain() {
                self.recovery().is_overshot = true;
                let message = format_args!(
                    "the {} names PSN {}, far from every request in the capture",
                    response.label(),
                    response.psn
                );
                out.report(Rule::AckUnseen, message);
            }
            return answered;
        }
        self.heard = Some(out.at.time);
        if response.is_fetched() {
            self.fetched_to = self.fetched_to.max(psn + 1);
            self.learn_mtu(mtus, is_certain);
        }
        if !self.fetches.is_empty() {
            self.retire_fetches(response, psn, &mut answered);
        }
        if acked_to > self.end() || self.recovery.is_some() || !response.syndrome.is_ack() {
            self.answer_in_recovery(response, psn, &mut answered, is_certain, out);
        }
        if acked_to > self.acked_to {
            (self.acked_to, self.acks) = (acked_to, self.acks.saturating_add(1));
            self.stopwatch.stop(acked_to, out.at.time);
        }
        answered
    }

    #[inline]
    fn learn_mtu(&mut self, mtus: Mtus, is_certain: IsCertain<'_>) {
        if *self.trusts_peer_mtu.get_or_insert_with(is_certain) {
            self.mtu_candidates.possible = self.mtu_candidates.possible.preferring(mtus);
        }
    }

    fn retire_fetches(&mut self, response: &Segment, psn: i64, answered: &mut Answered) {
        let acked_to = response.acknowledges_to(psn);
        let due = self.fetches.iter().take_while(|fetch| self.unwrap(fetch.psn) < acked_to).count();
        for fetch in &self.fetches[..due] {
            let start = self.unwrap(fetch.psn);
            if start == psn && response.is_fetched() {
                answered.announced = Some(fetch.len);
            } else {
                let span = self.mtus().spans(fetch.len).last().unwrap_or(1);
                let (_, count) = answered.skipped.get_or_insert((psn - start, 0));
                *count += span.min(psn - start).max(1) as u64;
            }
        }
        self.answering = self.fetches.drain(..due).next_back().or(self.answering);
    }

    #[cold]
    fn answer_in_recovery(
        &mut self,
        response: &Segment,
        psn: i64,
        answered: &mut Answered,
        is_certain: IsCertain<'_>,
        out: &mut Reporter<'_>,
    ) {
        let (acked_to, end, before) =
            (response.acknowledges_to(psn), self.sent_to(), self.acked_to);
        self.resolve_pass_gaps(response, psn, out);
        if !response.syndrome.is_ack() {
            answered.wanted = self.refused(response, psn, out).filter(|_| !answered.is_misnamed);
        }
        let recovery = self.recovery();
        answered.is_reissued = psn < recovery.reissued_to;
        answered.awaited = recovery.awaited.map(|awaited| psn - awaited);
        recovery.awaited.take_if(|awaited| *awaited == psn && response.is_fetched());
        // A mirror port may deliver an ACK ahead of its request, so this has to wait.
        if acked_to > end && before <= end && is_certain() {
            recovery.overshoot = Some(Box::new(out.at));
        }
        while recovery.pass_gaps.take_before(acked_to).is_some() {}
        while let Some(hole) = recovery.holes.take_before(acked_to) {
            match hole.origin {
                Origin::Gap(_) if answered.is_misnamed => recovery.fates.lost += hole.missed(),
                Origin::Gap(_) if is_certain() => {
                    recovery.fates.unrecorded += hole.missed();
                    report_unseen(hole.psns, out);
                }
                Origin::Damaged(frame) if is_certain() => {
                    let psn = Psns::one(hole.psns.0);
                    let message = format!(
                        "{psn} is acknowledged, though the capture has only the damaged frame {frame}"
                    );
                    out.report(Rule::AckUnseen, message);
                }
                _ => recovery.fates.unexplained += hole.missed(),
            }
        }
    }

    /// A response shows whether the responder needed what a pass has skipped.
    fn resolve_pass_gaps(&mut self, response: &Segment, psn: i64, out: &mut Reporter<'_>) {
        let recovery = self.recovery();
        let Some(&(_, skipped)) = recovery.doubtful_gaps.first() else { return };
        if response.acknowledges_to(psn) > skipped.0 {
            recovery.is_selective = true;
            recovery.doubtful_gaps.clear();
            recovery.pass_gaps.clear();
        } else if psn == skipped.0 {
            self.report_pass_gaps(out);
        }
    }

    fn refused(&mut self, nak: &Segment, psn: i64, out: &Reporter<'_>) -> Option<Whereabouts> {
        // Only a later request draws a sequence NAK.
        let is_overtaken = (self.first..self.top.psn).contains(&psn);
        let (is_news, is_stale) = (psn > self.acked_to.max(self.first), psn < self.acked_to);
        self.stopwatch.running.take_if(|(timed, _)| *timed >= psn);
        self.note_trouble(psn.min(self.top.psn));
        let (recovery, rnr_wait) = (self.recovery(), nak.syndrome.rnr_wait());
        if rnr_wait.is_none() && nak.syndrome != Syndrome::NAK_PSN_SEQUENCE {
            return None;
        }
        if rnr_wait.is_some() && recovery.nak.is_some() {
            recovery.refused_in_doubt = psn;
        }
        // The requester obeys the first NAK. Some responders follow an RNR NAK with a sequence NAK
        // for the packets behind it.
        let is_repeat = |earlier: Nak| earlier.rnr_wait.is_some() || rnr_wait.is_none();
        if recovery.nak.is_some_and(|earlier| earlier.psn == psn && is_repeat(earlier)) {
            return None;
        }
        recovery.has_sequence_nak |= rnr_wait.is_none();
        recovery.nak = Some(Nak { psn, frame: out.at.frame, time: out.at.time, rnr_wait, is_news });
        let is_late = recovery.last_late == psn
            || recovery.late.as_ref().is_some_and(|late| late.go_back.psn == psn);
        match recovery.pass_gaps.find(psn).or(recovery.holes.find(psn)).map(|hole| hole.origin) {
            _ if rnr_wait.is_some() => None,
            _ if is_stale => Some(Whereabouts::Acknowledged),
            Some(Origin::Gap(frame)) => Some(Whereabouts::MissingAt(frame)),
            Some(Origin::Damaged(frame)) => Some(Whereabouts::DamagedIn(frame)),
            None if is_late => Some(Whereabouts::Late),
            None if is_overtaken => Some(Whereabouts::Passed),
            _ => None,
        }
    }

    /// The responses have a gap, which explains the next go-back.
    pub(in crate::transport) fn note_response_gap(&mut self) {
        self.recovery().has_response_gap = true;
    }

    /// A READ or atomic response was damaged. Says whether it is the one that was due to begin.
    pub(in crate::transport) fn note_damaged_response(&mut self, response: &Segment) -> bool {
        let was_due = response.is_fetched()
            && self.fetches.first().is_some_and(|fetch| fetch.psn == response.psn);
        if was_due {
            self.fetches.remove(0);
        }
        self.recovery().has_response_gap |= response.is_fetched();
        was_due
    }

    /// Reports that `psns`, which a gap has just skipped, were acknowledged before.
    pub(super) fn report_overshoot(&mut self, psns: Psns, out: &mut Reporter<'_>) {
        let recovery = self.recovery();
        if let Some(overshoot) = recovery.overshoot.take() {
            recovery.fates.unrecorded += psns.count();
            report_unseen(psns, &mut out.back_at(*overshoot));
        } else {
            recovery.fates.unexplained += psns.count();
        }
    }

    /// Whether a response of this time and PSN, which came before the two directions were paired,
    /// can have answered none of these requests.
    pub(in crate::transport) fn disowns(&self, time: Timestamp, psn: Psn, is_strict: bool) -> bool {
        let psn = self.unwrap(psn.get());
        let is_too_high = psn >= self.sent_to() || self.is_far(psn);
        match is_strict {
            true => {
                psn != self.first - 1
                    && (is_too_high || psn < self.first || time < self.traffic.start)
            }
            false => is_too_high && time >= self.traffic.start,
        }
    }

    /// Whether a finding waits for the next packet.
    #[inline]
    pub(in crate::transport) fn has_waiting(&self) -> bool {
        self.recovery.as_ref().is_some_and(|state| {
            state.late.is_some() || state.overshoot.is_some() || !state.doubtful_gaps.is_empty()
        })
    }

    /// Gives out the findings that have waited for `patience`.
    pub(in crate::transport) fn release(&mut self, patience: Duration, out: &mut Reporter<'_>) {
        if self.recovery.is_none() {
            return;
        }
        self.settle_quiet(patience, out);
        if self.silence(out.at.time) >= patience {
            self.report_pass_gaps(out);
        }
        let unseen = Psns(self.sent_to(), self.acked_to);
        let recovery = self.recovery();
        let overshoot =
            recovery.overshoot.take_if(|overshoot| out.since(overshoot.time) >= patience);
        if let Some(overshoot) = overshoot.filter(|_| unseen.0 < unseen.1) {
            recovery.is_overshot = true;
            report_unseen(unseen, &mut out.back_at(*overshoot));
        }
    }
}

fn report_unseen(psns: Psns, out: &mut Reporter<'_>) {
    let verb = psns.is_or_are();
    out.report(Rule::AckUnseen, format_args!("{psns} {verb} acknowledged, but not in the capture"));
    out.coverage.has_drops = true;
}
