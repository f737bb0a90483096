//! What ACKs, NAKs and returned data do to the send queue.

use ibraw_packets::headers::{Aeth, AtomicAckEth, Bth, Operation, Syndrome};
use ibraw_packets::{Packet, Psn, Timestamp};

use super::{SendQueue, Timer};
use crate::host::Completions;
use crate::qp::Context;
use crate::units::MAX_RETRIES;
use crate::{Cause, Outcome, Status};

impl SendQueue {
    pub(in crate::qp) fn receive_response(
        &mut self,
        packet: &Packet<'_>,
        bth: &Bth,
        context: &mut Context<'_>,
    ) -> Outcome {
        let (psn, oldest) = (Psn::new(bth.psn()), self.psn_of(self.acknowledged));
        let aeth = packet.header::<Aeth>();
        let syndrome = aeth.map_or(Syndrome::ACK, Aeth::syndrome);
        let is_plain = bth.opcode().operation() == Some(Operation::Ack);
        if psn.is_before(oldest) {
            // A responder that gets new receives tells so by repeating its latest ACK.
            if psn + 1 == oldest {
                self.note_credits(aeth);
            }
            return Outcome::Duplicate;
        }
        let number = self.acknowledged + u64::from(psn.steps_from(oldest));
        // A responder that has lost nothing since its NAK names the PSN that comes next.
        let may_name_next = is_plain && syndrome == Syndrome::NAK_PSN_SEQUENCE;
        let is_known = syndrome.is_ack() || syndrome.is_nak() || syndrome.is_rnr_nak();
        if number >= self.sent + u64::from(may_name_next) || !is_known {
            return Outcome::Dropped(Cause::Unexpected);
        }
        let now = context.now;
        let covered = number + u64::from(is_plain && syndrome.is_ack());
        let is_in_order = self.acknowledge(now, covered, context.completions);
        match (is_plain, is_in_order) {
            (true, _) if !syndrome.is_ack() => self.receive_nak(now, number, syndrome, is_in_order),
            (true, true) => {}
            // A duplicate request gets the latest ACK. That may pass READs which were sent again
            // after it, and whose responses are still to come.
            (true, false) if self.acknowledged < self.retry_end => {}
            (_, false) => {
                self.implied_nak(now, number);
                return Outcome::Dropped(Cause::PsnGap);
            }
            (false, true) => match self.place(packet, bth, &mut context.region.bytes) {
                Some(()) if syndrome.is_ack() => {
                    self.move_window(now, number + 1, context.completions);
                }
                _ => self.failure = Some((number, Status::BadResponse)),
            },
        }
        self.note_credits(aeth);
        Outcome::Served
    }

    /// Notes that the responder has executed every packet before `end`. That completes SENDs and
    /// WRITEs, but a READ or an atomic needs its own response: false if one is in the way.
    pub(super) fn acknowledge(
        &mut self,
        now: Timestamp,
        end: u64,
        completions: &mut Completions,
    ) -> bool {
        let mut covered = self.queue.iter().take_while(|posted| posted.first < end);
        let unanswered = covered.find(|posted| posted.request.operation.fetches());
        let reached = unanswered.map_or(end, |posted| posted.first.max(self.acknowledged));
        self.move_window(now, reached, completions);
        reached == end
    }

    fn move_window(&mut self, now: Timestamp, end: u64, completions: &mut Completions) {
        if end <= self.acknowledged {
            return;
        }
        let packets = end - self.acknowledged;
        self.control.iter_mut().for_each(|control| control.on_acknowledged(now, packets));
        (self.acknowledged, self.next) = (end, self.next.max(end));
        (self.retries, self.rnr_retries, self.past_gap) = (0, 0, None);
        while let Some(posted) = self.queue.pop_front_if(|posted| posted.end <= end) {
            if self.cursor > 0 {
                self.cursor -= 1;
                self.reads_in_flight -= u8::from(posted.request.operation.fetches());
            }
            self.msn += 1;
            self.complete(now, posted, completions);
        }
        self.restart_timer(now);
    }

    /// Takes the data of the response that is next in order; `None` if it does not fit its request.
    fn place(&mut self, packet: &Packet<'_>, bth: &Bth, memory: &mut [u8]) -> Option<()> {
        let (number, opcode) = (self.acknowledged, bth.opcode());
        let offset = self.offset_of(number, self.queue.front()?);
        let posted = self.queue.front_mut()?;
        if posted.request.operation.response() != opcode.operation() {
            return None;
        }
        if posted.request.operation.is_atomic() {
            posted.original = Some(packet.get(AtomicAckEth::ORIGINAL)?);
            return Some(());
        }
        // Responders differ on whether a resumed READ starts again with First, or goes on with Middle.
        let position = opcode.position()?;
        let starts_right = if offset == 0 {
            position.starts()
        } else {
            !position.starts() || number < self.retry_end
        };
        let rest = &mut posted.request.buffer.bytes_mut(memory)[offset..];
        let (data, len) = (packet.payload(), rest.len().min(self.settings.mtu.into()));
        if !starts_right || position.ends() != (number + 1 == posted.end) || data.len() != len {
            return None;
        }
        if !posted.request.compares_data {
            rest[..len].copy_from_slice(data);
        } else if let Some((at, status)) = Status::first_difference(&rest[..len], data) {
            posted.failure.get_or_insert((offset + at, status));
        }
        Some(())
    }

    fn receive_nak(&mut self, now: Timestamp, number: u64, syndrome: Syndrome, is_in_order: bool) {
        let wait = syndrome.rnr_wait();
        self.counters.naks += u64::from(wait.is_none());
        self.counters.rnr_naks += u64::from(wait.is_some());
        if wait.is_none() && syndrome != Syndrome::NAK_PSN_SEQUENCE {
            self.failure = Some((number, Status::Refused(syndrome)));
            return;
        }
        match (wait, self.timer) {
            (Some(wait), Timer::RnrWait(until)) => {
                self.timer = Timer::RnrWait(until.max(now.after(wait)));
            }
            // Linux follows its RNR NAK with a sequence NAK for the packets behind the refused one.
            (None, Timer::RnrWait(_)) => {}
            (None, _) if number == self.acknowledged && number == self.sent => {}
            (None, _) if is_in_order => self.retry(now),
            (None, _) => self.implied_nak(now, number),
            (Some(_), _) if self.rnr_retries == self.settings.rnr_retries => {
                self.failure = Some((number, Status::RnrRetriesExceeded));
            }
            (Some(wait), _) => {
                self.rnr_retries += u8::from(self.settings.rnr_retries != MAX_RETRIES);
                self.retries = 0;
                self.go_back(Timer::RnrWait(now.after(wait)));
            }
        }
    }

    /// The response to packet `number` has come, but an earlier response has not.
    ///
    /// One retry serves all the responses that were on their way. Only when the numbers start
    /// again has that retry lost its first response too.
    fn implied_nak(&mut self, now: Timestamp, number: u64) {
        let earlier = self.past_gap.replace(number);
        if matches!(self.timer, Timer::RnrWait(_)) {
            return;
        }
        match earlier {
            // The responder is alive, and answers the retry once it has sent these.
            Some(earlier) if number > earlier && self.retries <= 1 => self.restart_timer(now),
            // Reordering looks like a new start too, and must not use up the retries.
            Some(earlier) if number == earlier || self.retries > 1 => {}
            _ => {
                self.counters.implied_naks += 1;
                self.retry(now);
            }
        }
    }

    /// An ACK's credits are the receives that were left after the message with its MSN.
    fn note_credits(&mut self, aeth: Option<&Aeth>) {
        let Some(aeth) = aeth.filter(|aeth| aeth.syndrome().is_ack()) else { return };
        let Some(credits) = aeth.syndrome().credits() else {
            self.credit_limit = None;
            return;
        };
        let place = Psn::new(aeth.msn()).steps_from(self.msn) as usize;
        let taken = match self.queue.get(place) {
            Some(posted) => posted.receives_before,
            None if place == self.queue.len() => self.receives_posted,
            // The MSN is stale or wrong, so it says nothing about the requests to come.
            None => return,
        };
        self.credit_limit = Some(taken + u64::from(credits));
    }
}
