//! What reassembly needs of one packet.

use std::borrow::Cow;

use ibraw_packets::headers::{AtomicEth, Bth, Ieth, ImmDt, Operation, Position, Reth};
use ibraw_packets::{Packet, Psn, Timestamp};

use super::Remote;

/// The bytes that an atomic works on.
const ATOMIC_SIZE: u64 = 8;

#[derive(Debug)]
pub(super) struct Segment<'a> {
    pub(super) frame: u64,
    pub(super) time: Timestamp,
    pub(super) psn: Psn,
    pub(super) operation: Operation,
    pub(super) position: Position,
    /// The memory that the message names, and how many bytes of it.
    pub(super) remote: Option<(Remote, u64)>,
    pub(super) immediate: Option<u32>,
    pub(super) invalidates: Option<u32>,
    /// The payload's length on the wire.
    pub(super) len: u64,
    /// The payload, as far as it was recorded.
    pub(super) bytes: Cow<'a, [u8]>,
}

impl<'a> Segment<'a> {
    pub(super) fn of(frame: u64, packet: &Packet<'a>, bth: &Bth) -> Option<Self> {
        let memory = |va, rkey, len| (Remote { va, rkey }, len);
        let rdma = packet.header().map(|at: &Reth| memory(at.va(), at.rkey(), at.len().into()));
        let atomic =
            || packet.header().map(|at: &AtomicEth| memory(at.va(), at.rkey(), ATOMIC_SIZE));
        Some(Self {
            frame,
            time: packet.record().time,
            psn: Psn::new(bth.psn()),
            operation: bth.opcode().operation()?,
            position: bth.opcode().position()?,
            remote: rdma.or_else(atomic),
            immediate: packet.header().map(ImmDt::data),
            invalidates: packet.header().map(Ieth::rkey),
            len: packet.payload_len() as u64,
            bytes: Cow::Borrowed(packet.payload()),
        })
    }

    pub(super) fn into_owned(self) -> Segment<'static> {
        Segment { bytes: Cow::Owned(self.bytes.into_owned()), ..self }
    }

    /// The path MTU, which a First or Middle packet fills.
    pub(super) fn mtu(&self) -> Option<u64> {
        (!self.position.ends() && self.len > 0).then_some(self.len)
    }
}
