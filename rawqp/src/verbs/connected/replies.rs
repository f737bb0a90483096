//! The frames that a completion stands for.

use std::time::SystemTime;

use ibraw_packets::headers::{Aeth, Bth, Opcode, Operation, Position, Syndrome, Transport};
use ibraw_packets::{Batch, Psn};

use super::request::Request;
use crate::connected::Outcome;
use crate::hca::HcaPort;
use crate::verbs::datagram::Arrival;

/// A request that has completed.
pub(super) struct Answered<'a> {
    pub(super) request: &'a Request,
    /// How many PSNs it took.
    pub(super) psns: u32,
    pub(super) mtu: u16,
    pub(super) own_qp: u32,
    pub(super) port: &'a HcaPort,
}

impl Answered<'_> {
    /// `data` is what the request's buffer holds now.
    pub(super) fn rebuild(&self, outcome: Outcome, data: &[u8]) -> Batch {
        let (mut replies, first) = (Batch::new(), self.request.psn);
        let mut only = |operation, psn, syndrome, data: &[u8]| {
            self.push(&mut replies, (operation, Position::Only), psn, syndrome, data);
        };
        match (outcome, self.request.operation) {
            (Outcome::Nak(syndrome), _) => only(Operation::Ack, first, syndrome, &[]),
            (Outcome::Acknowledged, Operation::ReadRequest) => {
                let mut pieces = data.chunks(self.mtu.into());
                for index in 0..self.psns {
                    let kind =
                        (Operation::ReadResponse, Position::of(index.into(), self.psns.into()));
                    let piece = pieces.next().unwrap_or_default();
                    self.push(&mut replies, kind, first + index, Syndrome::ACK, piece);
                }
            }
            (Outcome::Acknowledged, operation) if operation.is_atomic() => {
                // The card stores the original value in the host's byte order.
                let original = u64::from_ne_bytes(data.try_into().unwrap_or_default());
                only(Operation::AtomicAck, first, Syndrome::ACK, &original.to_be_bytes());
            }
            (Outcome::Acknowledged, _) => {
                only(Operation::Ack, first + (self.psns - 1), Syndrome::ACK, &[])
            }
            _ => {}
        }
        replies
    }

    fn push(
        &self,
        replies: &mut Batch,
        (operation, position): (Operation, Position),
        psn: Psn,
        syndrome: Syndrome,
        data: &[u8],
    ) {
        let Some(opcode) = Opcode::find(Transport::Rc, operation, position) else { return };
        let destination = &self.request.destination;
        let pad = data.len().next_multiple_of(4) - data.len();
        let mut bth = Bth::default();
        bth.set_opcode(opcode);
        bth.set_pad(pad as u8);
        bth.set_pkey(self.port.pkeys[usize::from(destination.pkey_index)]);
        bth.set_dest_qp(self.own_qp);
        bth.set_psn(psn.get());
        let mut aeth = Aeth::default();
        aeth.set_syndrome(syndrome);
        let aeth = if position == Position::Middle { &[][..] } else { aeth.as_bytes() };
        let transport = [bth.as_bytes(), aeth, data, &[0; 3][..pad]].concat();
        let (arrival, mut frame) = (Arrival { qpn: self.own_qp, ..Arrival::default() }, Vec::new());
        let push_transport = |frame: &mut Vec<u8>| frame.extend_from_slice(&transport);
        let reply = destination.path.rebuild(
            self.port,
            arrival,
            transport.len(),
            push_transport,
            &mut frame,
        );
        replies.push(reply.at(SystemTime::now().into()));
    }
}
