//! One responder's packets. These rules hold without the requests, and are sharper with them.

mod msn;
mod naks;
mod repeats;

use ibraw_packets::headers::Operation;
use ibraw_packets::{Psn, Timestamp};

use self::msn::Msn;
use self::repeats::Losses;
use super::half::Key;
use super::holes::{Fates, Hole, Origin};
use super::message::{Breach, Message};
use super::mtu::Mtus;
use super::requests::{Answered, Requests};
use super::segment::{Segment, unwrap};
use super::traffic::Traffic;
use super::{FAR, IsCertain, SHORT_SILENCE};
use crate::reporter::{Reporter, Stamp};
use crate::words::{Psns, on_wire};
use crate::{Mark, Outcome, Rule};

#[derive(Debug)]
pub(super) struct Responses {
    pub(super) id: u64,
    /// Counts READ and atomic responses, and times all.
    pub(super) traffic: Traffic,
    pub(super) naks: u64,
    /// The first response, until it is known whether its request is in the capture.
    pub(super) orphan: Option<Orphan>,
    /// Whether it is not.
    is_unasked: bool,
    has_failed: bool,
    order: Order,
    losses: Option<Box<Losses>>,
}

/// A response that came before the two directions were paired.
#[derive(Clone, Copy, Debug)]
pub(super) struct Orphan {
    frame: u64,
    pub(super) time: Timestamp,
    selected: bool,
    pub(super) psn: Psn,
    pub(super) msn: Option<u32>,
}

/// Where the READ and atomic responses stand.
#[derive(Debug)]
struct Order {
    /// The PSN of the latest response of any kind.
    latest: i64,
    /// The highest, and where it left its message.
    top: i64,
    message: Message,
    /// The most recent, and whether it promised more.
    last: i64,
    is_open: bool,
    /// What `last` was before the responses went back.
    resume: i64,
    msn: Option<Msn>,
}

impl Order {
    fn starting(psn: u32) -> Self {
        let before = i64::from(psn) - FAR;
        Self {
            latest: psn.into(),
            top: before,
            message: Message::Unknown,
            last: before,
            is_open: false,
            resume: before,
            msn: None,
        }
    }
}

/// A response, and all that is known about it.
struct Case<'a> {
    segment: &'a Segment,
    psn: i64,
    answered: Answered,
    is_certain: IsCertain<'a>,
    mtus: Mtus,
    /// The plot that it goes in, and what to add to PSNs there.
    plot: (u64, i64),
}

impl Case<'_> {
    #[inline]
    fn plot(&self, mark: Mark, psn: i64, out: &mut Reporter<'_>) {
        out.plot(self.plot.0, mark, psn + self.plot.1);
    }
}

impl Responses {
    /// A stream that starts with `first`, which `is_orphan` if it fits no requests so far.
    pub(super) fn new(id: u64, first: &Segment, is_orphan: bool, out: &Reporter<'_>) -> Self {
        let Stamp { frame, time, selected, .. } = out.at;
        let is_orphan = is_orphan && !out.coverage.may_refuse_unplaced(first.syndrome);
        Self {
            id,
            traffic: Traffic::starting(time),
            naks: 0,
            orphan: is_orphan.then_some(Orphan {
                frame,
                time,
                selected,
                psn: Psn::new(first.psn),
                msn: first.msn,
            }),
            is_unasked: false,
            has_failed: false,
            order: Order::starting(first.psn),
            losses: None,
        }
    }

    /// Follows a response. `mtus` are those that its sender's payloads allow.
    #[inline]
    pub(super) fn follow(
        &mut self,
        segment: &Segment,
        mtus: Mtus,
        mut requests: Option<&mut Requests>,
        is_certain: IsCertain<'_>,
        out: &mut Reporter<'_>,
    ) {
        let mut psn = unwrap(segment.psn, self.order.latest);
        if (psn - self.order.latest).abs() > FAR {
            (self.order, psn) = (Order::starting(segment.psn), segment.psn.into());
            self.forget_holes(out);
        }
        self.order.latest = psn;
        let (plot, answered) = match requests.as_deref_mut() {
            Some(requests) => (
                (requests.id, requests.unwrap(segment.psn) - psn),
                requests.answer(segment, mtus, is_certain, out),
            ),
            None => ((self.id, 0), Answered::default()),
        };
        let case = Case { segment, psn, answered, is_certain, mtus, plot };
        let gaps = self.traffic.gaps;
        self.judge_msn(&case, requests.is_some(), out);
        if !segment.is_fetched() {
            self.acknowledgement(&case, out);
        } else if psn > self.order.top {
            self.fresh(&case, out);
        } else {
            self.repeated(&case, out);
        }
        if let Some(requests) = requests.filter(|_| self.traffic.gaps > gaps) {
            requests.note_response_gap();
        }
        self.traffic.end = out.at.time;
    }

    #[inline]
    fn acknowledgement(&mut self, case: &Case<'_>, out: &mut Reporter<'_>) {
        let acked_to = case.segment.acknowledges_to(case.psn);
        let may_skip = self.order.message.is_open() || case.answered.skipped.is_some();
        if may_skip && acked_to > self.order.top + 1 && self.skips(case, acked_to, out) {
            (self.order.top, self.order.message) = (acked_to - 1, Message::Unknown);
        }
        if case.segment.syndrome.is_ack() {
            case.plot(Mark::Ack, case.psn, out);
        } else {
            self.refusal(case, out);
        }
    }

    /// A READ or atomic response beyond all so far.
    #[inline]
    fn fresh(&mut self, case: &Case<'_>, out: &mut Reporter<'_>) {
        let Case { segment, psn, answered, .. } = *case;
        let mut before = self.order.message;
        if self.losses.is_some() {
            self.end_repeats(out);
        }
        if psn > self.order.top + 1 {
            if !self.skips(case, psn, out) {
                self.note_unnoticed(Psns(self.order.top + 1, psn));
            }
            before = Message::Unknown;
        } else if before.is_open()
            && segment.position.starts()
            && (out.coverage.has_drops || self.may_restart(case, out))
        {
            // A recorder that drops frames may have missed the request that resumed this READ.
            before = Message::Unknown;
        }
        let (message, breach) = before.after(segment, answered.announced);
        if let Some(breach) = breach {
            // A reissued READ may ask for less than the first did.
            let is_length = matches!(breach, Breach::Length { .. });
            if !is_length || !answered.is_reissued && (case.is_certain)() {
                out.report(breach.rule(), breach);
            }
        }
        (self.order.top, self.order.message) = (psn, message);
        self.pass(case);
        self.traffic.carry(segment);
        case.plot(Mark::Response, psn, out);
    }

    /// Whether a First in the middle of a response may answer a READ reissued for its lost tail.
    fn may_restart(&self, case: &Case<'_>, out: &Reporter<'_>) -> bool {
        case.answered.is_reissued
            || case.answered.announced.is_some() && self.order.message.remaining().is_none()
            || out.since(self.traffic.end) >= SHORT_SILENCE && !(case.is_certain)()
    }

    #[inline]
    fn pass(&mut self, case: &Case<'_>) {
        (self.order.last, self.order.is_open) = (case.psn, !case.segment.position.ends());
        self.traffic.packets += u64::from(case.segment.operation == Operation::ReadResponse);
    }

    /// Reports the responses that were due between the top and `to`, if any were. The other PSNs
    /// there belong to SENDs and WRITEs, whose ACKs may be left out.
    fn skips(&mut self, case: &Case<'_>, to: i64, out: &mut Reporter<'_>) -> bool {
        let Order { top, message, .. } = self.order;
        let unstarted = case.answered.skipped.filter(|_| (case.is_certain)());
        let continues = !case.segment.position.starts();
        let between = (to - top - 1) as u64;
        let (from, count) = match (message, unstarted) {
            (Message::Inside { .. }, None) if continues => (top + 1, between),
            (Message::Inside { .. }, _) => {
                let tail = message.remaining().map_or(1, |bytes| case.mtus.widest_span(bytes));
                (top + 1, tail as u64 + unstarted.map_or(0, |(_, count)| count))
            }
            (_, Some((back, count))) => ((case.psn - back).max(top + 1), count),
            (Message::Between, None) if continues && case.answered.announced.is_none() => {
                (to - 1, 1)
            }
            _ => return false,
        };
        self.note_unnoticed(Psns(top + 1, from));
        self.add_hole(Psns(from, to), Origin::Gap(out.at.frame), out);
        self.losses().missing += count.min(between);
        self.gap(case, from, count.min(between), out);
        true
    }

    #[cold]
    fn gap(&mut self, case: &Case<'_>, from: i64, count: u64, out: &mut Reporter<'_>) {
        self.traffic.gaps += 1;
        let first = on_wire(from);
        let message = match count {
            1 => format!("the response with PSN {first} is missing"),
            _ => format!("{count} responses are missing, from PSN {first}"),
        };
        out.report(Rule::PsnGap, message);
        self.losses().fates.note_gap(first, out);
        case.plot(Mark::Missing, from, out);
    }

    /// A frame that its receiver drops. If it is the next READ response it holds that place.
    pub(super) fn follow_damaged(
        &mut self,
        segment: &Segment,
        requests: Option<&mut Requests>,
        out: &mut Reporter<'_>,
    ) {
        let psn = unwrap(segment.psn, self.order.latest);
        let was_due = requests.is_some_and(|requests| requests.note_damaged_response(segment));
        if !segment.is_fetched() || psn != self.order.last + 1 && !was_due {
            return;
        }
        (self.order.last, self.order.is_open) = (psn, false);
        if psn > self.order.top {
            (self.order.top, self.order.message) = (psn, Message::Unknown);
            self.add_hole(Psns::one(psn), Origin::Damaged(out.at.frame), out);
        }
    }

    /// Accounts for the responses that never came, and gives the connection's outcome from what
    /// the requests alone make of it.
    pub(super) fn conclude(
        &self,
        requests: Option<Outcome>,
        is_certain: bool,
        out: &mut Reporter<'_>,
    ) -> Outcome {
        let losses = self.losses.as_deref();
        let is_damaged = |hole: &Hole| matches!(hole.origin, Origin::Damaged(_));
        let lacks_some = losses.is_some_and(|it| it.missing > 0 || it.holes.iter().any(is_damaged));
        if let Some(Losses { fates, missing, missing_again, .. }) = losses {
            Fates { unexplained: missing + missing_again, ..*fates }.tally(out);
        }
        let has_resent = self.naks + self.traffic.resent + losses.map_or(0, |it| it.fates.lost) > 0;
        match requests.unwrap_or(Outcome::Clean) {
            _ if self.has_failed => Outcome::Failed,
            Outcome::Unrecovered => Outcome::Unrecovered,
            _ if lacks_some || self.is_unasked => Outcome::Unconfirmed,
            Outcome::Clean if !is_certain && (has_resent || self.traffic.gaps > 0) => {
                Outcome::Unconfirmed
            }
            Outcome::Clean if has_resent => Outcome::Recovered,
            outcome => outcome,
        }
    }

    /// Reports a response that answers no request in the capture.
    pub(super) fn report_orphan(&mut self, orphan: Orphan, key: &Key, out: &mut Reporter<'_>) {
        let Orphan { frame, time, selected, psn, .. } = orphan;
        let at = Stamp { frame, time, selected, hosts: Some(key.hosts), dest_qp: Some(key.qp) };
        let (rule, what) = match out.options().strict {
            true => (Rule::AckUnsent, "was never sent"),
            false => (Rule::AckUnseen, "no request in the capture has"),
        };
        out.back_at(at).report(rule, format_args!("the response names PSN {psn}, which {what}"));
        self.is_unasked = true;
    }
}
