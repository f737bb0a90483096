//! One requester's packets, in PSN order.
//!
//! Two places are followed: `top`, the highest request so far, and `last`, the latest. They are
//! the same while all goes well, which is all that this file deals with.

mod answers;
mod cause;
mod gaps;
mod late;
mod outcome;
mod recovery;
mod resend;
mod retries;
mod strict;
mod timing;

use std::time::Duration;

use ibraw_packets::headers::Operation;
use ibraw_packets::{Psn, Timestamp};

use self::answers::Fetch;
pub(super) use self::answers::{Answered, Whereabouts};
use self::recovery::Recovery;
use self::strict::Awaited;
use self::timing::Stopwatch;
use super::edge::{Edge, MtuCandidates, Step};
use super::message::Message;
use super::mtu::Mtus;
use super::segment::{Extent, Segment, unwrap};
use super::traffic::Traffic;
use super::{FAR, IsCertain, RetryRules};
use crate::Mark;
use crate::reporter::Reporter;
use crate::words::on_wire;

/// The most READs and atomics whose responses are awaited on one connection. Of the others, only
/// the responses' own order is checked.
pub const MAX_FETCHES: usize = 32;
/// More packets than a requester has in flight when its QP has been idle.
const IDLE_WINDOW: i64 = 1024;
/// The least time in which a QP is destroyed, created and connected again.
const SETUP_TIME: Duration = Duration::from_millis(10);
/// A silence after which a connection that is fully acknowledged is idle, and not retrying.
const IDLE_TIME: Duration = Duration::from_secs(1);
/// A silence longer than any ACK timeout in use.
const ABANDONED_TIME: Duration = Duration::from_secs(60);
/// Stands for "before every PSN".
const NEVER: i64 = i64::MIN / 2;

#[derive(Debug)]
pub(super) struct Requests {
    pub(super) id: u64,
    pub(super) traffic: Traffic,
    /// The lowest PSN so far.
    first: i64,
    top: Edge,
    last: Edge,
    mtu_candidates: MtuCandidates,
    /// The longest READ, which bounds how far a requester can go back.
    longest_read: u32,
    /// The first PSN that is not acknowledged.
    acked_to: i64,
    /// The PSN after the highest READ or atomic response.
    fetched_to: i64,
    /// The last of `fetches` that a response has reached.
    answering: Option<Fetch>,
    /// Whether a READ or atomic was ever left out of `fetches`.
    has_unwatched: bool,
    /// Responses that moved `acked_to`, up to 255.
    acks: u8,
    /// Whether the MTU of the responses counts, once there has been one to ask about.
    trusts_peer_mtu: Option<bool>,
    heard: Option<Timestamp>,
    fetches: Vec<Fetch>,
    pub(super) stopwatch: Stopwatch,
    retry_rules: Option<RetryRules>,
    /// The largest payload so far, and the first PSN that had it.
    largest: (u16, u32),
    /// The payload of the highest request.
    top_payload: u16,
    /// Only in a strict check.
    awaited: Option<Box<Awaited>>,
    recovery: Option<Box<Recovery>>,
}

impl Requests {
    /// A stream that is to start at `psn`, where it stands at `message`.
    pub(super) fn new(
        id: u64,
        psn: u32,
        message: Message,
        retry_rules: Option<RetryRules>,
        now: Timestamp,
    ) -> Self {
        let edge = Edge::before(psn.into(), message);
        Self {
            id,
            traffic: Traffic::starting(now),
            first: psn.into(),
            top: edge,
            last: edge,
            mtu_candidates: MtuCandidates { possible: Mtus::ALL, likely: Mtus::ALL },
            longest_read: 0,
            acked_to: NEVER,
            fetched_to: NEVER,
            answering: None,
            has_unwatched: false,
            acks: 0,
            trusts_peer_mtu: None,
            heard: None,
            fetches: Vec::new(),
            stopwatch: Stopwatch::default(),
            retry_rules,
            largest: (0, psn),
            top_payload: 0,
            awaited: None,
            recovery: None,
        }
    }

    /// Whether the request has the next PSN, with no READ to count past and no go-back under way.
    /// Nearly all do, and [`Self::follow_next`] takes them without a look at the other direction.
    #[inline(always)]
    pub(super) fn is_plainly_next(&self, segment: &Segment) -> bool {
        segment.psn == on_wire(self.top.psn + 1)
            && self.is_at_top()
            && self.top.read.len <= Mtus::SMALLEST
            && segment.is_sequenced()
    }

    #[inline(always)]
    pub(super) fn follow_next(&mut self, segment: &Segment, mtus: Mtus, out: &mut Reporter<'_>) {
        self.count(mtus);
        self.advance(segment, self.top.psn + 1, self.top.message, out);
        self.traffic.end = out.at.time;
    }

    #[inline(always)]
    fn count(&mut self, mtus: Mtus) {
        self.traffic.packets += 1;
        self.mtu_candidates.possible = mtus.preferring(self.mtu_candidates.possible);
    }

    /// Follows any request. `mtus` are those that its sender's payloads allow.
    #[inline]
    pub(super) fn follow(
        &mut self,
        segment: &Segment,
        mtus: Mtus,
        is_certain: IsCertain<'_>,
        out: &mut Reporter<'_>,
    ) {
        self.count(mtus);
        let psn = self.unwrap(segment.psn);
        if !segment.is_sequenced() {
            self.last.psn = psn;
            self.traffic.carry(segment);
            out.plot(self.id, Mark::Request, psn);
        } else {
            match self.last.step(segment, psn, &mut self.mtu_candidates) {
                Step::Next if self.is_at_top() => self.advance(segment, psn, self.top.message, out),
                step => self.follow_irregular(segment, psn, step, is_certain, out),
            }
        }
        self.traffic.end = out.at.time;
    }

    /// Takes a request with a new PSN. `before` is where the packet before it left the message.
    #[inline(always)]
    fn advance(&mut self, segment: &Segment, psn: i64, before: Message, out: &mut Reporter<'_>) {
        self.move_to(segment, psn, before, out);
        self.top = self.last;
        self.top_payload = segment.payload as u16;
        if self.top_payload > self.largest.0 {
            self.largest = (self.top_payload, segment.psn);
        }
        self.traffic.carry(segment);
        out.plot(self.id, Mark::Request, psn);
        if psn < self.acked_to || !segment.transport.is_reliable() {
            return;
        }
        if out.options().strict {
            self.await_response(segment, psn, out);
        }
        if segment.ack_req || segment.fetches() {
            self.stopwatch.start(psn, out.at.time);
        }
        self.await_fetch(segment, psn, out);
    }

    /// Notes a READ or atomic that the capture shows for the first time.
    #[inline(always)]
    fn await_fetch(&mut self, segment: &Segment, psn: i64, out: &mut Reporter<'_>) {
        if !segment.fetches() || psn < self.acked_to {
            return;
        }
        let Extent { len, end } = Edge::of(segment, psn, Message::Unknown).read;
        self.longest_read = self.longest_read.max(len);
        let is_known = segment.operation != Operation::ReadRequest || segment.extent.is_some();
        if is_known && self.fetches.len() < MAX_FETCHES {
            let place = self.fetches.partition_point(|fetch| self.unwrap(fetch.psn) < psn);
            self.fetches.insert(place, Fetch { psn: segment.psn, len, end });
        } else {
            self.has_unwatched = true;
            let is_noted = is_known && self.heard.is_some() && out.at.selected;
            out.summary.scope.unwatched_fetches += u64::from(is_noted);
        }
    }

    #[inline(always)]
    fn move_to(&mut self, segment: &Segment, psn: i64, before: Message, out: &mut Reporter<'_>) {
        let written = segment.extent.filter(|_| segment.operation == Operation::Write);
        let (message, breach) = before.after(segment, written.map(|extent| extent.len));
        if let Some(breach) = breach {
            out.report(breach.rule(), breach);
        }
        self.last = Edge::of(segment, psn, message);
    }

    /// Whether this request is the first of another connection that reuses the QP.
    #[inline]
    pub(super) fn is_replaced_by(
        &self,
        segment: &Segment,
        has_new_port: bool,
        now: Timestamp,
    ) -> bool {
        let psn = self.unwrap(segment.psn);
        let is_in_step = self.top.psn < psn && psn <= self.end();
        if is_in_step || !segment.position.starts() || !segment.is_sequenced() {
            return false;
        }
        let (silence, is_settled) = (self.silence(now), self.acked_to > self.top.psn);
        if self.is_far(psn) {
            return is_settled || has_new_port || silence >= SETUP_TIME;
        }
        // Going back over several acknowledgements would mean that all of them were lost.
        let starts_over = psn <= self.first && (self.acks > 1 || has_new_port);
        let is_sprayed = self.recovery.as_ref().is_some_and(|recovery| recovery.has_reordered);
        let window = self.top.psn - IDLE_WINDOW..self.end() + IDLE_WINDOW;
        let leaps = !is_sprayed && !window.contains(&psn);
        let was_idle = is_settled && (silence >= IDLE_TIME || has_new_port);
        (starts_over || leaps) && was_idle
            || (leaps || psn <= self.top.psn) && silence >= ABANDONED_TIME
    }

    /// Whether no loss or retry can explain `psn`.
    pub(super) fn is_far(&self, psn: i64) -> bool {
        let reads = MAX_FETCHES as i64 * self.mtus().widest_span(self.longest_read);
        !(self.top.psn - FAR - reads..self.end() + FAR + reads).contains(&psn)
    }

    #[inline]
    pub(super) fn unwrap(&self, psn: u32) -> i64 {
        unwrap(psn, self.last.psn)
    }

    /// The MTUs that READs are believed to be counted by.
    #[inline]
    pub(super) fn mtus(&self) -> Mtus {
        self.mtu_candidates.possible.preferring(self.mtu_candidates.likely)
    }

    /// The PSN after the highest that may have been asked for.
    #[inline]
    fn end(&self) -> i64 {
        self.top.end(self.mtu_candidates.possible)
    }

    /// The same, with the packets whose opcode is not public.
    fn sent_to(&self) -> i64 {
        self.end().max(self.recovery.as_ref().map_or(NEVER, |recovery| recovery.opaque.1))
    }

    pub(super) fn first_psn(&self) -> Psn {
        Psn::new(self.first as u32)
    }

    #[inline]
    fn is_at_top(&self) -> bool {
        self.last.psn == self.top.psn
    }

    /// The time since the last packet in either direction.
    pub(super) fn silence(&self, now: Timestamp) -> Duration {
        now.since(self.heard.map_or(self.traffic.end, |heard| heard.max(self.traffic.end)))
    }
}
