//! Requests out of step: gaps, late packets, duplicates and go-back-N passes.
//!
//! ```text
//!                 PSN beyond the top: the PSNs between become a hole
//!                         +------+
//!                         v      |
//!        +------------> IN ORDER +-----------------------------+
//!        |                |                                    |
//!        | a new PSN:     | an old PSN that                    | an old PSN that was seen,
//!        | `reorder`, or  | fills a hole                       | or any after a timeout:
//!        | `retransmit`   v                                    | `retransmit`
//!        | if a NAK     LATE <--+ the next hole                v
//!        | named it       | |   |                            PASS <--+ the next PSN; or a later
//!        +----------------+ +---+                             ^ | |  | one, with a gap in the pass
//!        |                  |    the next PSN, seen before:   | | +--+
//!        |                  +---------------------------------+ |
//!        |                       `retransmit`                   |
//!        +------------------------------------------------------+
//!                                a new PSN
//! ```
//!
//! From any state, a lower PSN starts a new LATE run or PASS, the same PSN at once is a duplicate,
//! and a jump too far for loss restarts tracking.

use std::time::Duration;

use ibraw_packets::Timestamp;

use super::cause::GoBack;
use super::late::Late;
use super::retries::Retries;
use super::{NEVER, Requests};
use crate::reporter::{Reporter, Stamp};
use crate::transport::edge::{Edge, Step};
use crate::transport::holes::{Fates, Holes, Origin};
use crate::transport::message::Message;
use crate::transport::segment::Segment;
use crate::transport::{IsCertain, REORDER_DEPTH, SHORT_SILENCE};
use crate::words::{Psns, on_wire};
use crate::{Mark, Rule};

/// The state of a stream that has been out of step. A clean one has none.
#[derive(Debug)]
pub(super) struct Recovery {
    /// PSNs that no sound frame has had.
    pub(super) holes: Holes,
    /// PSNs that the present pass has skipped.
    pub(super) pass_gaps: Holes,
    /// Those of them whose findings wait.
    pub(super) doubtful_gaps: Vec<(Stamp, Psns)>,
    pub(super) fates: Fates,
    pub(super) pass: Pass,
    pub(super) retries: Retries,
    /// Where the stream was before it last went back.
    resume: Option<Edge>,
    pub(super) late: Option<Box<Late>>,
    /// The last PSN that came late.
    pub(super) last_late: i64,
    /// The NAK that the next go-back obeys.
    pub(super) nak: Option<Nak>,
    /// The PSN that an RNR NAK refused while an earlier NAK was still to be obeyed. Nothing
    /// tells which of them a retry answers.
    pub(super) refused_in_doubt: i64,
    pub(super) has_sequence_nak: bool,
    /// Whether the requester has ever gone back for a response that it missed.
    pub(super) has_lost_response: bool,
    pub(super) has_response_gap: bool,
    /// The PSN after the highest READ or atomic that was reissued.
    pub(super) reissued_to: i64,
    /// The first such in this pass, until its response comes.
    pub(super) awaited: Option<i64>,
    /// A response that acknowledges more than the capture has, until it is reported.
    pub(super) overshoot: Option<Box<Stamp>>,
    /// Whether one was.
    pub(super) is_overshot: bool,
    /// The connection has recovered once this PSN is acknowledged.
    pub(super) troubled: i64,
    /// The highest PSN at the last NAK or resend.
    pub(super) top_at_trouble: i64,
    /// The PSNs of the latest run of packets with a manufacturer's opcode, which may count or not.
    pub(super) opaque: Psns,
    pub(super) shortest_timeout: Option<Duration>,
    pub(super) has_reordered: bool,
    pub(super) has_leapt: bool,
    /// Whether a strict check has found requests with no response.
    pub(super) has_unanswered: bool,
    /// Whether the requester resends only what its responder lacks.
    pub(super) is_selective: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Nak {
    pub(super) psn: i64,
    pub(super) frame: u64,
    pub(super) time: Timestamp,
    pub(super) rnr_wait: Option<Duration>,
    /// Whether it acknowledges packets that nothing before it did. A go-back that leaves those
    /// out shows that the requester has heard it.
    pub(super) is_news: bool,
}

/// The packets since the stream last went back.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pass {
    pub(super) start: i64,
    pub(super) obeys_nak: bool,
    /// Whether it is one packet, or only late ones: no sign of go-back-N.
    is_lone: bool,
    began_in_hole: bool,
    has_fetched: bool,
}

impl Pass {
    fn at(start: i64) -> Self {
        Self { start, obeys_nak: false, is_lone: false, began_in_hole: false, has_fetched: false }
    }
}

impl Default for Recovery {
    fn default() -> Self {
        Self {
            holes: Holes::default(),
            pass_gaps: Holes::default(),
            doubtful_gaps: Vec::new(),
            fates: Fates::default(),
            pass: Pass::at(-NEVER),
            retries: Retries::default(),
            resume: None,
            late: None,
            last_late: NEVER,
            nak: None,
            refused_in_doubt: NEVER,
            has_sequence_nak: false,
            has_lost_response: false,
            has_response_gap: false,
            reissued_to: NEVER,
            awaited: None,
            overshoot: None,
            is_overshot: false,
            troubled: NEVER,
            top_at_trouble: NEVER,
            opaque: Psns(NEVER, NEVER),
            shortest_timeout: None,
            has_reordered: false,
            has_leapt: false,
            has_unanswered: false,
            is_selective: false,
        }
    }
}

impl Recovery {
    /// The first PSN below `end` that a gap has missed and no frame has had since.
    pub(super) fn first_skipped(&self, end: i64) -> Option<i64> {
        let mut below = self.holes.iter().take_while(|hole| hole.psns.0 < end);
        below.find(|hole| hole.missed() > 0).map(|hole| hole.psns.0)
    }
}

impl Requests {
    pub(super) fn recovery(&mut self) -> &mut Recovery {
        self.recovery.get_or_insert_default()
    }

    /// The packet with this PSN was refused, damaged or resent.
    pub(super) fn note_trouble(&mut self, psn: i64) {
        let top = self.top.psn;
        let recovery = self.recovery();
        (recovery.troubled, recovery.top_at_trouble) = (recovery.troubled.max(psn), top);
    }

    /// Follows a request that stands at `step` to the last one, when all is not well.
    #[cold]
    pub(super) fn follow_irregular(
        &mut self,
        segment: &Segment,
        psn: i64,
        step: Step,
        is_certain: IsCertain<'_>,
        out: &mut Reporter<'_>,
    ) {
        if self.is_far(psn) {
            return self.leap(segment, psn, out);
        }
        match self.top.step(segment, psn, &mut self.mtu_candidates) {
            Step::Back if self.is_duplicate(psn, out) => self.duplicate(segment, psn, out),
            Step::Back => self.follow_old(segment, psn, step, is_certain, out),
            Step::Overlap(span) => self.overlap(segment, psn, span, out),
            beyond => self.follow_new(segment, psn, [step, beyond], out),
        }
        self.trim_holes(out);
    }

    /// The PSN jumped too far to be loss. Tracking restarts at the new PSN.
    fn leap(&mut self, segment: &Segment, psn: i64, out: &mut Reporter<'_>) {
        self.release(Duration::ZERO, out);
        let (resume, from) = (self.recovery().resume, self.last);
        if resume.is_none_or(|edge| edge.step(segment, psn, &mut self.mtu_candidates) != Step::Next)
        {
            let (from, to) = (on_wire(from.psn), segment.psn);
            out.report(Rule::PsnGap, format_args!("the PSN leaps from {from} to {to}"));
            out.tally(Rule::PsnGap, |tally| tally.leaps += 1);
            self.traffic.gaps += 1;
        }
        let recovery = self.recovery();
        let mut fates = recovery.fates;
        fates.unexplained += recovery.holes.iter().map(|hole| hole.missed()).sum::<u64>();
        *recovery = Recovery { resume: Some(from), fates, has_leapt: true, ..Recovery::default() };
        self.first = psn;
        self.forget_answers();
        self.advance(segment, psn, Message::Unknown, out);
    }

    fn overlap(&mut self, segment: &Segment, psn: i64, span: i64, out: &mut Reporter<'_>) {
        self.settle_late(out);
        let (len, taken) = (self.top.read.len, Psns(self.top.psn, self.top.psn + span));
        let message = format_args!(
            "PSN {} belongs to the READ of {len} bytes, which takes {taken}",
            segment.psn
        );
        out.report(Rule::PsnOverlap, message);
        self.advance(segment, psn, Message::Unknown, out);
    }

    /// A request beyond the top. `steps` lead to it from the last request and from the top.
    fn follow_new(
        &mut self,
        segment: &Segment,
        psn: i64,
        steps: [Step; 2],
        out: &mut Reporter<'_>,
    ) {
        self.settle_late(out);
        let unseen = if let Step::Skip(from) = steps[1] { from } else { psn };
        let (acked_to, is_answered) = (self.acked_to, self.heard.is_some());
        let Recovery { pass, opaque, .. } = *self.recovery();
        // An ACK lets a requester cut a pass short. A capture without ACKs can only rule that out
        // if the receiver was discarding.
        if let Step::Skip(from) = steps[0]
            && !pass.is_lone
            && (is_answered || pass.began_in_hole)
        {
            self.pass_gap(Psns(from.max(acked_to), unseen), out);
        }
        let missing_from = if (opaque.0..opaque.1).contains(&unseen) { opaque.1 } else { unseen };
        if missing_from < psn {
            self.gap(Psns(missing_from, psn), out);
        }
        self.recovery().pass.is_lone = false;
        let before = if unseen == psn { self.top.message } else { Message::Unknown };
        self.advance(segment, psn, before, out);
    }

    fn is_duplicate(&mut self, psn: i64, out: &Reporter<'_>) -> bool {
        // A sender that numbers its IP packets gives a retransmission a new number.
        let ip_ids = self.earlier_copy(out).zip(out.recall);
        let longest =
            match ip_ids.map(|(it, (_, now))| [it, now.sighting].map(|it| it.content.ip_id)) {
                Some([before, now]) if before != now => return false,
                Some([before, _]) if before != 0 => SHORT_SILENCE,
                _ => self.short_silence(),
            };
        let recovery = self.recovery();
        let is_wanted =
            recovery.nak.is_some_and(|nak| nak.psn == psn) || recovery.holes.find(psn).is_some();
        psn == self.last.psn && !is_wanted && out.since(self.traffic.end) < longest
    }

    fn duplicate(&mut self, segment: &Segment, psn: i64, out: &mut Reporter<'_>) {
        out.report(
            Rule::Retransmit,
            format_args!("PSN {} is repeated at once: a duplicate", segment.psn),
        );
        out.tally(Rule::Retransmit, |tally| tally.duplicates += 1);
        self.count_resent(psn, out);
        self.compare(segment, psn, out);
        if segment.fetches() {
            let end = self.last.end(self.mtu_candidates.possible);
            let recovery = self.recovery();
            recovery.reissued_to = recovery.reissued_to.max(end);
        }
    }

    fn compare(&mut self, segment: &Segment, psn: i64, out: &mut Reporter<'_>) {
        let is_first_reissue = psn >= self.recovery().reissued_to;
        if segment.transport.is_reliable() {
            self.compare_resend(is_first_reissue, out);
        }
    }

    /// A request at or below the top.
    fn follow_old(
        &mut self,
        segment: &Segment,
        psn: i64,
        step: Step,
        is_certain: IsCertain<'_>,
        out: &mut Reporter<'_>,
    ) {
        let (origin, gaps) = self.fill(segment, psn, out);
        // With no responses to go by, a long skip after one resent packet looks like selective repeat.
        let is_long_skip = self.heard.is_none() && psn - self.last.psn > REORDER_DEPTH;
        let recovery = self.recovery();
        let is_late_run = recovery.late.is_some();
        // With selective repeat each NAK draws a pass of its own, which skips what arrived.
        let is_named = recovery.nak.is_some_and(|nak| nak.psn == psn) && !is_late_run;
        let may_be_lone =
            recovery.pass.is_lone && (origin.is_some() || is_long_skip && !is_late_run);
        match step {
            Step::Back => self.go_back(segment, psn, origin, is_certain, out),
            _ if step != Step::Next && self.resumes(segment, psn) => {
                self.settle_late(out);
                self.recovery().pass.is_lone = false;
                self.count_resent(psn, out);
            }
            Step::Skip(_) if may_be_lone || is_named => {
                self.go_back(segment, psn, origin, is_certain, out)
            }
            _ if is_late_run && origin.is_some() => {
                self.recovery().late.iter_mut().for_each(|late| late.extend(psn, out));
            }
            _ => self.continue_pass(psn, step, origin, out),
        }
        let before = if step == Step::Next { self.last.message } else { Message::Unknown };
        self.move_to(segment, psn, before, out);
        if origin.is_none() || self.earlier_copy(out).is_some() {
            self.compare(segment, psn, out);
        }
        if out.options().strict && segment.transport.is_reliable() {
            self.await_response(segment, psn, out);
        }

        let mut fetches =
            segment.fetches().then(|| Psns(psn, self.last.end(self.mtu_candidates.possible)));
        let recovery = self.recovery();
        match &mut recovery.late {
            Some(late) => {
                late.lost += gaps;
                // A READ that was only delayed is no reissue.
                if let Some(Psns(from, to)) = fetches.take_if(|_| !late.was_asked_for()) {
                    late.fetches = Some(Psns(late.fetches.map_or(from, |earlier| earlier.0), to));
                }
            }
            None => recovery.fates.lost += gaps,
        }
        fetches.into_iter().for_each(|fetches| self.note_reissue(fetches));
    }

    /// Whether the stream picks up where it was before a lone old packet.
    fn resumes(&mut self, segment: &Segment, psn: i64) -> bool {
        let Recovery { resume, pass, .. } = *self.recovery();
        pass.is_lone
            && resume
                .is_some_and(|edge| edge.step(segment, psn, &mut self.mtu_candidates) == Step::Next)
    }

    fn go_back(
        &mut self,
        segment: &Segment,
        psn: i64,
        origin: Option<Origin>,
        is_certain: IsCertain<'_>,
        out: &mut Reporter<'_>,
    ) {
        self.settle_late(out);
        let go_back = self.explain(segment, psn, origin, is_certain, out);
        let may_be_late = go_back.damaged.is_none() && go_back.silence < self.long_silence();
        let last = self.last;
        let recovery = self.recovery();
        if !recovery.pass.is_lone {
            recovery.resume = Some(last);
        }
        let began_in_hole = origin.is_some_and(|origin| origin != Origin::Unnoticed);
        recovery.pass = Pass { is_lone: true, began_in_hole, ..Pass::at(psn) };
        match origin {
            Some(origin) if may_be_late || !segment.transport.is_reliable() => {
                let depth = recovery.resume.map_or(0, |edge| edge.psn - psn);
                recovery.late = Some(Box::new(Late::new(go_back, origin, depth, out)));
            }
            _ => {
                self.begin_pass(&go_back, out);
                self.count_resent(psn, out);
            }
        }
    }

    pub(super) fn begin_pass(&mut self, go_back: &GoBack, out: &mut Reporter<'_>) {
        self.stopwatch.cancel();
        self.note_trouble(go_back.psn);
        self.end_pass(out);
        let recovery = self.recovery();
        // A NAK that came after the go-back began asks for the next one.
        recovery.nak.take_if(|nak| {
            nak.frame < out.at.frame || nak.psn <= go_back.psn && nak.rnr_wait.is_none()
        });
        recovery.has_response_gap = false;
        recovery.pass.obeys_nak = go_back.obeys_sequence_nak();
        if let Some(timeout) = go_back.measured_timeout() {
            let shortest = recovery.shortest_timeout.get_or_insert(timeout);
            *shortest = timeout.min(*shortest);
        }
        go_back.report(out);
        self.note_retry(go_back, out);
        if let Some(due) = go_back.due {
            self.pass_gap(Psns(due, go_back.psn), out);
        }
    }

    fn continue_pass(
        &mut self,
        psn: i64,
        step: Step,
        origin: Option<Origin>,
        out: &mut Reporter<'_>,
    ) {
        self.settle_as_resent(out);
        self.recovery().pass.is_lone &= origin.is_some();
        if let Step::Skip(from) = step {
            self.pass_gap(Psns(from.max(self.acked_to), psn), out);
        }
        self.count_resent(psn, out);
    }

    fn count_resent(&mut self, psn: i64, out: &mut Reporter<'_>) {
        self.traffic.resent += 1;
        out.plot(self.id, Mark::Resent, psn);
    }

    /// READs or atomics with these PSNs are sent again.
    pub(super) fn note_reissue(&mut self, psns: Psns) {
        let recovery = self.recovery();
        recovery.reissued_to = recovery.reissued_to.max(psns.1);
        if !std::mem::replace(&mut recovery.pass.has_fetched, true) {
            recovery.awaited = Some(psns.0);
        }
    }

    /// A frame that its receiver drops. If it has the next PSN it holds that place, so that the
    /// one fault gives no gap as well. Nothing else in it is believed.
    pub(in crate::transport) fn follow_damaged(
        &mut self,
        segment: &Segment,
        out: &mut Reporter<'_>,
    ) {
        let (psn, mut candidates) = (self.unwrap(segment.psn), self.mtu_candidates);
        if self.last.step(segment, psn, &mut candidates) != Step::Next {
            return;
        }
        self.last = Edge::of(segment, psn, Message::Unknown);
        (self.traffic.packets, self.traffic.end) = (self.traffic.packets + 1, out.at.time);
        out.plot(self.id, Mark::Missing, psn);
        let origin = Origin::Damaged(out.at.frame);
        if psn > self.top.psn {
            self.top = self.last;
            self.recovery().holes.add(Psns::one(psn), origin);
        } else {
            self.traffic.resent += 1;
            self.recovery().pass_gaps.add(Psns::one(psn), origin);
        }
        self.note_trouble(psn);
        self.trim_holes(out);
    }

    /// A packet whose opcode is not public. If it has the next PSN, that PSN is not missed later.
    pub(in crate::transport) fn follow_opaque(&mut self, psn: u32) {
        let (psn, next) = (self.unwrap(psn), Psns(self.top.psn + 1, self.end() + 1));
        let run = self.recovery.as_ref().map(|recovery| recovery.opaque);
        match run.filter(|run| run.1 == psn && run.0 >= next.0) {
            Some(Psns(from, _)) => self.recovery().opaque = Psns(from, psn + 1),
            None if (next.0..next.1).contains(&psn) => {
                self.recovery().opaque = Psns(next.0, psn + 1)
            }
            None => {}
        }
    }
}
