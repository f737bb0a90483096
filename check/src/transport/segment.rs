//! What the connection rules need to know of one packet.

use ibraw_packets::Psn;
use ibraw_packets::headers::{
    Aeth, Bth, Opcode, Operation, Position, Reth, Syndrome, Transport, Udp,
};

use crate::headers::Headers;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Segment {
    pub(super) opcode: Opcode,
    pub(super) transport: Transport,
    pub(super) operation: Operation,
    pub(super) position: Position,
    pub(super) psn: u32,
    pub(super) payload: u32,
    pub(super) ack_req: bool,
    /// The UDP source port, or 0.
    pub(super) port: u16,
    /// What the RETH covers, if the packet has one and the recording holds it.
    pub(super) extent: Option<Extent>,
    pub(super) syndrome: Syndrome,
    pub(super) msn: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Extent {
    pub(super) len: u32,
    /// The low bits of the address after it. A READ reissued from its middle keeps them.
    pub(super) end: u32,
}

impl Segment {
    /// `None` for a packet of no transport, and for an ACK or NAK that was snapped too short to
    /// tell which.
    #[inline(always)]
    pub(super) fn of<'a>(packet: &impl Headers<'a>, bth: &Bth, opcode: Opcode) -> Option<Self> {
        let (operation, position) = (opcode.operation()?, opcode.position()?);
        let has_reth = matches!(operation, Operation::Write | Operation::ReadRequest);
        let reth = if has_reth && position.starts() { packet.header::<Reth>() } else { None };
        let aeth = if operation.is_response() { packet.header::<Aeth>() } else { None };
        Some(Self {
            opcode,
            transport: packet.transport().or(opcode.transport())?,
            operation,
            position,
            psn: bth.psn(),
            payload: u32::try_from(packet.payload_len()).unwrap_or(u32::MAX),
            ack_req: bth.ack_req(),
            port: packet.header::<Udp>().map_or(0, Udp::sport),
            extent: reth.map(|reth| Extent {
                len: reth.len(),
                end: (reth.va() as u32).wrapping_add(reth.len()),
            }),
            syndrome: match operation {
                Operation::Ack => aeth?.syndrome(),
                _ => Syndrome::ACK,
            },
            msn: aeth.map(Aeth::msn),
        })
    }

    /// Whether its PSN follows from the one before it to the same QP. A UD QP numbers its packets
    /// to all destinations as one, and how DC numbers its packets is not public.
    #[inline]
    pub(super) fn is_sequenced(&self) -> bool {
        !matches!(self.transport, Transport::Ud | Transport::Dc)
    }

    /// Whether an ACK cannot answer this request: it needs a response of its own.
    #[inline]
    pub(super) fn fetches(&self) -> bool {
        self.operation.fetches()
    }

    /// What a sentence calls this response.
    pub(super) fn label(&self) -> &'static str {
        if self.syndrome.is_ack() { self.operation.label() } else { "NAK" }
    }

    /// Whether this response is one that a request [fetches](Self::fetches).
    #[inline]
    pub(super) fn is_fetched(&self) -> bool {
        self.operation != Operation::Ack
    }

    /// The first PSN that this response does not acknowledge, given its own.
    #[inline]
    pub(super) fn acknowledges_to(&self, psn: i64) -> i64 {
        psn + i64::from(self.syndrome.is_ack())
    }
}

/// The number nearest to `near` that has `psn` as its low 24 bits. Sequences are kept so, and
/// never wrap.
#[inline]
pub(super) fn unwrap(psn: u32, near: i64) -> i64 {
    near + i64::from(Psn::new(psn).offset_from(Psn::new(near as u32)))
}
