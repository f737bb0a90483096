//! The order of requests: PSNs, duplicates, and what each transport does about a bad one.

use std::collections::VecDeque;
use std::ops::Range;

use ibraw_packets::headers::{Bth, Operation, Position, Reth, Syndrome, Transport};
use ibraw_packets::{Packet, Psn};

use super::execute::{Executed, Executor, Received, span_of};
use super::replies::{Replies, Reply};
use super::{QpSettings, ResumedRead};
use crate::budget::Budget;
use crate::limits::MAX_OUTSTANDING_READS;
use crate::units::packet_count;
use crate::{Cause, Failure, Outcome, Region};

#[derive(Debug)]
pub(super) struct Responder {
    settings: QpSettings,
    executor: Executor,
    pub(super) replies: Replies,
    expected_psn: Psn,
    /// What the ACK of a duplicate names. It never is a READ, which only its data can answer.
    acknowledged_psn: Psn,
    /// The MSN wraps as a PSN does.
    msn: Psn,
    /// A NAK is out, so later PSNs are dropped in silence until the expected one comes.
    awaits_retry: bool,
    /// The newest requests that an ACK cannot answer.
    history: VecDeque<Answered>,
    failure: Option<Failure>,
}

#[derive(Debug)]
struct Answered {
    psns: PsnRange,
    operation: Operation,
    executed: Executed,
}

#[derive(Clone, Copy, Debug)]
struct PsnRange {
    first: Psn,
    count: u32,
}

impl PsnRange {
    /// How many of them are left from `psn` on.
    fn left_from(self, psn: Psn) -> u32 {
        self.count.saturating_sub(psn.steps_from(self.first))
    }
}

impl Responder {
    pub(super) fn new(settings: QpSettings, messages: &Budget) -> Self {
        Self {
            settings,
            executor: Executor::new(settings, messages),
            replies: Replies::new(settings.remote_qpn, settings.mtu),
            expected_psn: Psn::new(settings.expected_psn),
            acknowledged_psn: Psn::new(settings.expected_psn) - 1,
            msn: Psn::default(),
            awaits_retry: false,
            history: VecDeque::new(),
            failure: None,
        }
    }

    pub(super) fn failure(&self) -> Option<Failure> {
        self.failure
    }

    pub(super) fn take_message(&mut self) -> Option<Received> {
        self.executor.take_message()
    }

    pub(super) fn abandon_message(&mut self) {
        self.executor.abandon_message();
    }

    /// `has_room` tells whether another message can be kept.
    pub(super) fn request(
        &mut self,
        packet: &Packet<'_>,
        bth: &Bth,
        region: &mut Region,
        has_room: bool,
    ) -> Outcome {
        let psn = Psn::new(bth.psn());
        if self.settings.transport != Transport::Rc {
            return self.unreliable(packet, bth, region, has_room);
        }
        if self.replies.is_full() {
            return Outcome::Dropped(Cause::Overload);
        }
        if psn.is_before(self.expected_psn) {
            return self.duplicate(packet, bth, region);
        }
        if psn != self.expected_psn {
            if self.awaits_retry {
                return Outcome::Dropped(Cause::PsnGap);
            }
            return self.refuse(self.expected_psn, Cause::PsnGap, Syndrome::NAK_PSN_SEQUENCE);
        }
        self.awaits_retry = false;
        match self.executor.execute(packet, bth, region, has_room) {
            Ok(executed) => self.complete(bth, executed),
            Err(cause @ Cause::NoReceive) => {
                self.refuse(psn, cause, Syndrome::rnr_nak(self.settings.rnr_timer))
            }
            Err(cause) => self.refuse(psn, cause, cause.fatal_nak()),
        }
    }

    /// Answers a request with `syndrome`, and does not execute it.
    pub(super) fn force(&mut self, psn: Psn, syndrome: Syndrome) -> Outcome {
        if self.replies.is_full() {
            return Outcome::Dropped(Cause::Overload);
        }
        // A NAK acknowledges all before its PSN, so it must not name one past a gap.
        let named = if psn.is_before(self.expected_psn) { psn } else { self.expected_psn };
        self.refuse(named, Cause::Fault, syndrome)
    }

    fn refuse(&mut self, psn: Psn, cause: Cause, syndrome: Syndrome) -> Outcome {
        self.replies.push(psn, self.msn, Reply::Ack(syndrome));
        self.awaits_retry = true;
        if syndrome.is_nak() && syndrome != Syndrome::NAK_PSN_SEQUENCE {
            self.failure = Some(Failure::Refused(cause, syndrome));
        }
        Outcome::Refused(cause, syndrome)
    }

    fn complete(&mut self, bth: &Bth, executed: Executed) -> Outcome {
        let (psn, opcode) = (Psn::new(bth.psn()), bth.opcode());
        if opcode.position().is_some_and(Position::ends) {
            self.msn += 1;
        }
        let mut psns = PsnRange { first: psn, count: 1 };
        match &executed {
            Executed::Read(range) => psns.count = packet_count(range.len(), self.settings.mtu),
            _ => self.acknowledged_psn = psn,
        }
        self.expected_psn = psn + psns.count;
        if executed != Executed::Placed || bth.ack_req() {
            self.replies.push(psn, self.msn, reply_to(&executed));
        }
        if let Some(operation) = opcode.operation().filter(|_| executed != Executed::Placed) {
            if self.history.len() == MAX_OUTSTANDING_READS.into() {
                self.history.pop_front();
            }
            self.history.push_back(Answered { psns, operation, executed });
        }
        Outcome::Served
    }

    /// A duplicate changes no memory. Only a READ is executed again.
    fn duplicate(&mut self, packet: &Packet<'_>, bth: &Bth, region: &Region) -> Outcome {
        if bth.opcode().operation().and_then(Operation::response) == Some(Operation::Ack) {
            self.replies.push(self.acknowledged_psn, self.msn, Reply::Ack(Syndrome::ACK));
            return Outcome::Duplicate;
        }
        let Some(reply) = self.earlier_reply(packet, bth, region) else {
            return Outcome::Dropped(Cause::UnknownDuplicate);
        };
        self.replies.cancel_from(Psn::new(bth.psn()));
        self.replies.push(Psn::new(bth.psn()), self.msn, reply);
        Outcome::Duplicate
    }

    fn earlier_reply(&self, packet: &Packet<'_>, bth: &Bth, region: &Region) -> Option<Reply> {
        let psn = Psn::new(bth.psn());
        let earlier = self.history.iter().rfind(|earlier| earlier.psns.left_from(psn) > 0)?;
        if Some(earlier.operation) != bth.opcode().operation() {
            return None;
        }
        let Executed::Read(whole) = &earlier.executed else {
            return Some(reply_to(&earlier.executed));
        };
        let part = self.executor.readable(span_of(packet.header::<Reth>()?), region).ok()?;
        let fits = packet_count(part.len(), self.settings.mtu) <= earlier.psns.left_from(psn);
        let started =
            psn != earlier.psns.first && self.settings.resumed_read == ResumedRead::Middle;
        (fits && contains(whole, &part)).then_some(Reply::Read { rest: part, started })
    }

    /// UC and UD never answer. Whatever goes wrong costs the message in hand, and nothing more.
    fn unreliable(
        &mut self,
        packet: &Packet<'_>,
        bth: &Bth,
        region: &mut Region,
        has_room: bool,
    ) -> Outcome {
        let starts = bth.opcode().position().is_some_and(Position::starts);
        if starts {
            self.executor.abandon_message();
        }
        let result = if starts || Psn::new(bth.psn()) == self.expected_psn {
            self.executor.execute(packet, bth, region, has_room)
        } else {
            Err(Cause::PsnGap)
        };
        self.expected_psn = Psn::new(bth.psn()) + 1;
        result.map(|_| Outcome::Served).unwrap_or_else(|cause| {
            self.executor.abandon_message();
            Outcome::Dropped(cause)
        })
    }
}

fn reply_to(executed: &Executed) -> Reply {
    match executed {
        Executed::Placed => Reply::Ack(Syndrome::ACK),
        Executed::Read(range) => Reply::read(range.clone()),
        Executed::Atomic(original) => Reply::Atomic(*original),
        Executed::EmptyResponse => Reply::read(0..0),
    }
}

fn contains(whole: &Range<usize>, part: &Range<usize>) -> bool {
    part.is_empty() || whole.start <= part.start && part.end <= whole.end
}
