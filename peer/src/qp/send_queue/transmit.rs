//! Which packet may go next, and what it holds.

use ibraw_packets::Timestamp;
use ibraw_packets::headers::{Opcode, Operation, Position, Transport};

use super::{Posted, SendQueue, Timer};
use crate::WorkRequest;
use crate::limits::MAX_WINDOW;
use crate::qp::Context;
use crate::qp::framer::{Framer, Outgoing};
use crate::region::Span;

/// Within a long message, one packet in so many asks for an ACK, to keep the window open.
const ACK_EVERY: u64 = 16;

impl SendQueue {
    pub(in crate::qp) fn can_send(&self, now: Timestamp) -> bool {
        self.pacer.free_at() <= now && self.has_sendable()
    }

    /// Whether the protocol lets packet `next` go.
    pub(super) fn has_sendable(&self) -> bool {
        let Some(posted) = self.queue.get(self.cursor) else { return false };
        if matches!(self.timer, Timer::RnrWait(_)) {
            return false;
        }
        let in_flight = self.packets_in_flight();
        if in_flight == 0 {
            return true;
        }
        // A READ takes all its PSNs at once, and they must not wrap into those of duplicates.
        let waits_as_read = posted.request.operation.fetches()
            && (self.reads_in_flight >= self.settings.outstanding_reads
                || posted.end - self.acknowledged > MAX_WINDOW.into());
        let waits_at_fence = posted.request.fenced && self.reads_in_flight > 0;
        in_flight < self.settings.window.into()
            && !(waits_as_read || waits_at_fence || self.is_probing() || self.lacks_credit(posted))
    }

    /// After a retry that brought no progress, the oldest packet goes alone. Otherwise a loss
    /// whose period divides the length of the burst would hit that packet in every retry.
    fn is_probing(&self) -> bool {
        self.retries > 1
    }

    /// Without a credit, a request's first packet goes alone, and its ACK lets the rest follow.
    fn lacks_credit(&self, posted: &Posted) -> bool {
        self.credit_limit.is_some_and(|limit| {
            posted.request.takes_receive()
                && posted.receives_before >= limit
                && self.acknowledged <= posted.first
        })
    }

    /// Sends up to `quota` packets, and returns how many.
    pub(in crate::qp) fn send(
        &mut self,
        quota: usize,
        framer: &mut Framer,
        context: &mut Context<'_>,
    ) -> usize {
        let (now, is_reliable) = (context.now, self.settings.transport == Transport::Rc);
        let mut count = 0;
        let mut has_next = quota > 0 && self.can_send(now) && context.throttle.is_free(now);
        while has_next {
            let (place, number) = (self.cursor, self.next);
            let posted = &self.queue[place];
            let (opcode, payload_len) = self.shape_of(number, posted);
            let asks_for_ack = number + 1 == posted.end
                || (number + 1 - posted.first).is_multiple_of(ACK_EVERY)
                || posted.request.operation.fetches();
            if self.control.is_some() || context.throttle.has_rate() {
                self.pace(number, framer.frame_len(opcode, payload_len), framer, context);
            }
            self.note_sent(now);
            count += 1;
            has_next = count < quota && self.can_send(now) && context.throttle.is_free(now);

            let mut packet = self.packet(number, &self.queue[place], &context.region.bytes);
            // The last packet of a burst asks too, since the next burst may depend on its ACK.
            packet.ack_req = is_reliable && (asks_for_ack || !has_next);
            framer.push(now, &packet, context.out);
            if !is_reliable {
                self.acknowledge(now, self.sent, context.completions);
            } else if matches!(self.timer, Timer::Off) {
                self.restart_timer(now);
            }
        }
        count
    }

    fn pace(&mut self, number: u64, bytes: usize, framer: &mut Framer, context: &mut Context<'_>) {
        if let Some(control) = &mut self.control {
            let rate = control.on_sent(context.now, bytes);
            self.pacer.spend_controlled(context.now, rate, bytes as u64);
        }
        // The host's rate is for the direction that carries the data.
        let posted = &self.queue[self.cursor];
        if posted.request.operation == Operation::ReadRequest {
            let (frames, data) =
                (posted.end - number, posted.request.len() - self.offset_of(number, posted));
            let headers = framer.frame_len(Opcode::RC_READ_RESPONSE_MIDDLE, 4) as u64 - 4;
            context.throttle.spend(context.now, frames, data as u64 + frames * headers);
        } else {
            context.throttle.spend(context.now, 1, bytes as u64);
        }
    }

    /// Moves on past packet `next`.
    fn note_sent(&mut self, now: Timestamp) {
        let posted = &mut self.queue[self.cursor];
        let fetches = posted.request.operation.fetches();
        posted.started.get_or_insert(now);
        self.counters.packets += 1;
        self.counters.resent += u64::from(self.next < self.sent);
        self.next = if fetches { posted.end } else { self.next + 1 };
        self.sent = self.sent.max(self.next);
        self.cursor += usize::from(self.next == posted.end);
        self.reads_in_flight += u8::from(fetches);
    }

    /// The opcode of a packet, and the length of its payload.
    fn shape_of(&self, number: u64, posted: &Posted) -> (Opcode, usize) {
        let position = Position::of(number - posted.first, posted.end - posted.first);
        let opcode = opcode_of(&posted.request, position, self.settings.transport);
        let rest = posted.request.len() - self.offset_of(number, posted);
        let has_payload = posted.request.operation.has_payload();
        (opcode, if has_payload { rest.min(self.settings.mtu.into()) } else { 0 })
    }

    fn packet<'a>(&self, number: u64, posted: &'a Posted, memory: &'a [u8]) -> Outgoing<'a> {
        let (request, offset) = (&posted.request, self.offset_of(number, posted));
        let (opcode, payload_len) = self.shape_of(number, posted);
        let (dest_qp, qkey) =
            request.destination.unwrap_or((self.settings.remote_qpn, self.settings.qkey));
        Outgoing {
            solicited: request.solicited && number + 1 == posted.end,
            immediate_or_key: request.immediate.or(request.invalidate).unwrap_or(0),
            // A READ that is resumed asks only for what is missing.
            remote: Span {
                va: request.va.wrapping_add(offset as u64),
                rkey: request.rkey,
                len: (request.len() - offset) as u32,
            },
            swap_add: request.swap_add,
            compare: request.compare,
            qkey,
            source_qp: self.settings.qpn,
            payload: &request.buffer.bytes(memory)[offset..][..payload_len],
            ..Outgoing::new(opcode, dest_qp, self.psn_of(number))
        }
    }
}

fn opcode_of(request: &WorkRequest, position: Position, transport: Transport) -> Opcode {
    use Position::{First, Last, Middle, Only};
    let (immediate, invalidates) = (request.immediate.is_some(), request.invalidate.is_some());
    let reliable = match (request.operation, position) {
        (Operation::Send, First) => Opcode::RC_SEND_FIRST,
        (Operation::Send, Middle) => Opcode::RC_SEND_MIDDLE,
        (Operation::Send, Last) if immediate => Opcode::RC_SEND_LAST_IMM,
        (Operation::Send, Last) if invalidates => Opcode::RC_SEND_LAST_INV,
        (Operation::Send, Last) => Opcode::RC_SEND_LAST,
        (Operation::Send, Only) if immediate => Opcode::RC_SEND_ONLY_IMM,
        (Operation::Send, Only) if invalidates => Opcode::RC_SEND_ONLY_INV,
        (Operation::Send, Only) => Opcode::RC_SEND_ONLY,
        (Operation::Write, First) => Opcode::RC_WRITE_FIRST,
        (Operation::Write, Middle) => Opcode::RC_WRITE_MIDDLE,
        (Operation::Write, Last) if immediate => Opcode::RC_WRITE_LAST_IMM,
        (Operation::Write, Last) => Opcode::RC_WRITE_LAST,
        (Operation::Write, Only) if immediate => Opcode::RC_WRITE_ONLY_IMM,
        (Operation::Write, Only) => Opcode::RC_WRITE_ONLY,
        (Operation::CmpSwap, _) => Opcode::RC_CMP_SWAP,
        (Operation::FetchAdd, _) => Opcode::RC_FETCH_ADD,
        _ => Opcode::RC_READ_REQUEST,
    };
    // An opcode's upper bits name the transport, and RC's are zero.
    let transport_bits = match transport {
        Transport::Uc => Opcode::UC_SEND_ONLY.0 ^ Opcode::RC_SEND_ONLY.0,
        Transport::Ud => Opcode::UD_SEND_ONLY.0 ^ Opcode::RC_SEND_ONLY.0,
        _ => 0,
    };
    Opcode(reliable.0 | transport_bits)
}
