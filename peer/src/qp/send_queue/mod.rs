//! The QP as a requester: it sends work requests, and again until they are answered.
//!
//! Packets are numbered from 0 with no wrap. A READ takes a number for each of its responses.
//!
//! ```text
//!   done | in flight | to send again | never sent |
//!   acknowledged    next            sent        posted
//!
//!              sequence NAK, implied NAK or timeout:
//!              next = acknowledged, one retry less
//!                    +------+
//!                    v      |        RNR NAK: next = acknowledged
//!   Idle --send--> Awaiting response --------------------------> RNR wait
//!    ^               |      |     ^-------- its time is over --------+
//!    +--all answered-+      +--fatal NAK, bad response, no retry left--> Failed
//! ```
//!
//! Any progress restores the retries.

mod responses;
mod transmit;

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;

use ibraw_packets::{Psn, Timestamp};

use super::QpSettings;
use crate::budget::Charge;
use crate::host::Completions;
use crate::pacer::Pacer;
use crate::{Completion, CongestionControl, Counters, Status, WorkRequest};

#[derive(Debug)]
struct Posted {
    request: WorkRequest,
    /// The numbers of its packets are `first..end`.
    first: u64,
    end: u64,
    /// How many earlier requests take a receive at the responder.
    receives_before: u64,
    started: Option<Timestamp>,
    original: Option<u64>,
    /// The first failure, and its offset in the message.
    failure: Option<(usize, Status)>,
    /// An echo counts against the host's memory, and nobody waits for its completion.
    echo: Option<Charge>,
}

#[derive(Clone, Copy, Debug)]
enum Timer {
    Off,
    AwaitsResponse(Timestamp),
    /// After an RNR NAK, nothing is sent until then.
    RnrWait(Timestamp),
}

#[derive(Debug)]
pub(super) struct SendQueue {
    settings: QpSettings,
    queue: VecDeque<Posted>,
    acknowledged: u64,
    next: u64,
    sent: u64,
    posted: u64,
    /// The place in `queue` of the request that holds packet `next`.
    cursor: usize,
    /// The READs and atomics before `cursor`.
    reads_in_flight: u8,
    /// The MSN that says that all completed requests, and no others, were executed.
    msn: Psn,
    /// How many requests that take a receive were posted, and for how many there are credits.
    receives_posted: u64,
    credit_limit: Option<u64>,
    timer: Timer,
    retries: u8,
    rnr_retries: u8,
    /// The latest response that came past a lost one, until there is progress.
    past_gap: Option<u64>,
    /// What `sent` was at the last retry.
    retry_end: u64,
    /// The assertion keeps a [`Peer`](crate::Peer), which never has one, unwind safe.
    control: Option<AssertUnwindSafe<Box<dyn CongestionControl>>>,
    pacer: Pacer,
    /// The request that put the QP in the error state, by the packet at fault.
    failure: Option<(u64, Status)>,
    pub(super) counters: Counters,
}

impl SendQueue {
    pub(super) fn new(settings: QpSettings) -> Self {
        Self {
            settings,
            queue: VecDeque::new(),
            acknowledged: 0,
            next: 0,
            sent: 0,
            posted: 0,
            cursor: 0,
            reads_in_flight: 0,
            msn: Psn::default(),
            receives_posted: 0,
            credit_limit: None,
            timer: Timer::Off,
            retries: 0,
            rnr_retries: 0,
            past_gap: None,
            retry_end: 0,
            control: None,
            pacer: Pacer::default(),
            failure: None,
            counters: Counters::default(),
        }
    }

    pub(super) fn set_congestion_control(&mut self, control: Box<dyn CongestionControl>) {
        self.control = Some(AssertUnwindSafe(control));
    }

    pub(super) fn failure(&self) -> Option<Status> {
        self.failure.map(|(_, status)| status)
    }

    /// The requests that have not completed.
    pub(super) fn len(&self) -> usize {
        self.queue.len()
    }

    pub(super) fn packets_in_flight(&self) -> u64 {
        self.next - self.acknowledged
    }

    pub(super) fn packets_answered(&self) -> u64 {
        self.acknowledged
    }

    /// Whether it has gone back after a loss, and sent nothing since.
    pub(super) fn awaits_retry(&self) -> bool {
        self.retries > 0 && self.packets_in_flight() == 0
    }

    /// Queues a request that has been validated.
    pub(super) fn post(&mut self, request: WorkRequest, echo: Option<Charge>) {
        let (first, receives_before) = (self.posted, self.receives_posted);
        self.posted += u64::from(crate::units::packet_count(request.len(), self.settings.mtu));
        self.receives_posted += u64::from(request.takes_receive());
        self.queue.push_back(Posted {
            request,
            first,
            end: self.posted,
            receives_before,
            started: None,
            original: None,
            failure: None,
            echo,
        });
    }

    /// Uses up a PSN for the echo of a datagram, which is never queued.
    pub(super) fn take_psn(&mut self) -> Psn {
        let psn = Psn::new(self.settings.send_psn);
        self.settings.send_psn = (psn + 1).get();
        psn
    }

    /// Completes every request: the one at fault with its failure, and the others as flushed.
    pub(super) fn flush(&mut self, now: Timestamp, completions: &mut Completions) {
        while let Some(mut posted) = self.queue.pop_front() {
            let (number, status) = (self.failure)
                .filter(|(number, _)| (posted.first..posted.end).contains(number))
                .unwrap_or((self.acknowledged.max(posted.first), Status::Flushed));
            posted.failure = Some((self.offset_of(number, &posted), status));
            self.complete(now, posted, completions);
        }
        (self.acknowledged, self.next, self.sent) = (self.posted, self.posted, self.posted);
        (self.cursor, self.reads_in_flight, self.timer) = (0, 0, Timer::Off);
    }

    fn complete(&self, now: Timestamp, posted: Posted, completions: &mut Completions) {
        if posted.echo.is_some() {
            return;
        }
        let (offset, status) = posted.failure.unwrap_or((0, Status::Success));
        let completion = Completion {
            id: posted.request.id,
            qpn: self.settings.qpn,
            operation: posted.request.operation,
            incoming: false,
            status,
            psn: self.psn_of(posted.first + (offset / usize::from(self.settings.mtu)) as u64),
            offset,
            buffer: posted.request.buffer,
            original: posted.original,
            immediate: posted.request.immediate,
            started: posted.started.unwrap_or(now),
            finished: now,
        };
        completions.push(completion, None);
    }

    fn psn_of(&self, number: u64) -> Psn {
        Psn::new(self.settings.send_psn) + number as u32
    }

    /// Where in its message a packet's payload starts.
    fn offset_of(&self, number: u64, posted: &Posted) -> usize {
        (number - posted.first) as usize * usize::from(self.settings.mtu)
    }

    /// When a timer ends, or the pacer lets a waiting packet go.
    pub(super) fn deadline(&self, now: Timestamp) -> Option<Timestamp> {
        let timer = match self.timer {
            Timer::Off => None,
            Timer::AwaitsResponse(until) | Timer::RnrWait(until) => Some(until),
        };
        let paced = Some(self.pacer.free_at()).filter(|time| *time > now && self.has_sendable());
        timer.into_iter().chain(paced).min()
    }

    pub(super) fn run_timer(&mut self, now: Timestamp) {
        match self.timer {
            Timer::AwaitsResponse(until) if until <= now => {
                self.counters.timeouts += 1;
                self.retry(now);
            }
            Timer::RnrWait(until) if until <= now => self.timer = Timer::Off,
            _ => {}
        }
    }

    fn restart_timer(&mut self, now: Timestamp) {
        let timeout = self.settings.ack_timeout.filter(|_| self.acknowledged < self.next);
        self.timer = timeout.map_or(Timer::Off, |wait| Timer::AwaitsResponse(now.after(wait)));
    }

    /// Goes back after a loss, if a retry is left.
    fn retry(&mut self, now: Timestamp) {
        if self.retries == self.settings.retries {
            self.failure = Some((self.acknowledged, Status::RetriesExceeded));
        }
        self.retries += 1;
        self.control.iter_mut().for_each(|control| control.on_loss(now));
        self.go_back(Timer::Off);
    }

    fn go_back(&mut self, timer: Timer) {
        (self.next, self.cursor, self.reads_in_flight) = (self.acknowledged, 0, 0);
        (self.retry_end, self.timer) = (self.sent, timer);
    }

    pub(super) fn receive_cnp(&mut self, now: Timestamp) {
        self.counters.cnps += 1;
        if let Some(control) = &mut self.control {
            control.on_cnp(now);
            self.pacer.forfeit_lag(now);
        }
    }
}
