//! Opcodes, and the headers that each one brings.

use super::{
    Aeth, AtomicAckEth, AtomicEth, Cnp, DcOpcode, Deth, Feth, Ieth, ImmDt, Operation, Rdeth, Reth,
    Xrceth,
};
use crate::layout::{Layout, open_enum};

open_enum! {
    /// A BTH opcode: three bits of transport, five of operation.
    Opcode(u8) {
        RC_SEND_FIRST = 0x00,
        RC_SEND_MIDDLE = 0x01,
        RC_SEND_LAST = 0x02,
        RC_SEND_LAST_IMM = 0x03,
        RC_SEND_ONLY = 0x04,
        RC_SEND_ONLY_IMM = 0x05,
        RC_WRITE_FIRST = 0x06,
        RC_WRITE_MIDDLE = 0x07,
        RC_WRITE_LAST = 0x08,
        RC_WRITE_LAST_IMM = 0x09,
        RC_WRITE_ONLY = 0x0a,
        RC_WRITE_ONLY_IMM = 0x0b,
        RC_READ_REQUEST = 0x0c,
        RC_READ_RESPONSE_FIRST = 0x0d,
        RC_READ_RESPONSE_MIDDLE = 0x0e,
        RC_READ_RESPONSE_LAST = 0x0f,
        RC_READ_RESPONSE_ONLY = 0x10,
        RC_ACK = 0x11,
        RC_ATOMIC_ACK = 0x12,
        RC_CMP_SWAP = 0x13,
        RC_FETCH_ADD = 0x14,
        RC_SEND_LAST_INV = 0x16,
        RC_SEND_ONLY_INV = 0x17,
        RC_FLUSH = 0x1c,
        RC_ATOMIC_WRITE = 0x1d,
        UC_SEND_FIRST = 0x20,
        UC_SEND_MIDDLE = 0x21,
        UC_SEND_LAST = 0x22,
        UC_SEND_LAST_IMM = 0x23,
        UC_SEND_ONLY = 0x24,
        UC_SEND_ONLY_IMM = 0x25,
        UC_WRITE_FIRST = 0x26,
        UC_WRITE_MIDDLE = 0x27,
        UC_WRITE_LAST = 0x28,
        UC_WRITE_LAST_IMM = 0x29,
        UC_WRITE_ONLY = 0x2a,
        UC_WRITE_ONLY_IMM = 0x2b,
        RD_SEND_FIRST = 0x40,
        RD_SEND_MIDDLE = 0x41,
        RD_SEND_LAST = 0x42,
        RD_SEND_LAST_IMM = 0x43,
        RD_SEND_ONLY = 0x44,
        RD_SEND_ONLY_IMM = 0x45,
        RD_WRITE_FIRST = 0x46,
        RD_WRITE_MIDDLE = 0x47,
        RD_WRITE_LAST = 0x48,
        RD_WRITE_LAST_IMM = 0x49,
        RD_WRITE_ONLY = 0x4a,
        RD_WRITE_ONLY_IMM = 0x4b,
        RD_READ_REQUEST = 0x4c,
        RD_READ_RESPONSE_FIRST = 0x4d,
        RD_READ_RESPONSE_MIDDLE = 0x4e,
        RD_READ_RESPONSE_LAST = 0x4f,
        RD_READ_RESPONSE_ONLY = 0x50,
        RD_ACK = 0x51,
        RD_ATOMIC_ACK = 0x52,
        RD_CMP_SWAP = 0x53,
        RD_FETCH_ADD = 0x54,
        RD_RESYNC = 0x55,
        RD_FLUSH = 0x5c,
        RD_ATOMIC_WRITE = 0x5d,
        UD_SEND_ONLY = 0x64,
        UD_SEND_ONLY_IMM = 0x65,
        /// Congestion notification on native InfiniBand.
        IB_CNP = 0x80,
        /// Congestion notification on RoCE.
        CNP = 0x81,
        XRC_SEND_FIRST = 0xa0,
        XRC_SEND_MIDDLE = 0xa1,
        XRC_SEND_LAST = 0xa2,
        XRC_SEND_LAST_IMM = 0xa3,
        XRC_SEND_ONLY = 0xa4,
        XRC_SEND_ONLY_IMM = 0xa5,
        XRC_WRITE_FIRST = 0xa6,
        XRC_WRITE_MIDDLE = 0xa7,
        XRC_WRITE_LAST = 0xa8,
        XRC_WRITE_LAST_IMM = 0xa9,
        XRC_WRITE_ONLY = 0xaa,
        XRC_WRITE_ONLY_IMM = 0xab,
        XRC_READ_REQUEST = 0xac,
        XRC_READ_RESPONSE_FIRST = 0xad,
        XRC_READ_RESPONSE_MIDDLE = 0xae,
        XRC_READ_RESPONSE_LAST = 0xaf,
        XRC_READ_RESPONSE_ONLY = 0xb0,
        XRC_ACK = 0xb1,
        XRC_ATOMIC_ACK = 0xb2,
        XRC_CMP_SWAP = 0xb3,
        XRC_FETCH_ADD = 0xb4,
        XRC_SEND_LAST_INV = 0xb6,
        XRC_SEND_ONLY_INV = 0xb7,
        XRC_FLUSH = 0xbc,
        XRC_ATOMIC_WRITE = 0xbd,
    }
}

/// A transport service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Transport {
    /// Reliable connection.
    Rc,
    /// Unreliable connection.
    Uc,
    /// Reliable datagram.
    Rd,
    /// Unreliable datagram.
    Ud,
    /// Extended reliable connection.
    Xrc,
    /// NVIDIA's dynamically connected transport. Its opcodes are RD's, so only
    /// [`Packet::transport`](crate::Packet::transport) gives it.
    Dc,
}

impl Transport {
    /// Whether requests are acknowledged.
    #[inline]
    pub const fn is_reliable(self) -> bool {
        matches!(self, Self::Rc | Self::Rd | Self::Xrc | Self::Dc)
    }
}

/// A packet's place in its message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Position {
    /// The first of several.
    First,
    /// Neither first nor last.
    Middle,
    /// The last of several.
    Last,
    /// The whole message.
    Only,
}

impl Position {
    /// The place of packet `index` among `count`.
    pub const fn of(index: u64, count: u64) -> Self {
        match (index == 0, index + 1 >= count) {
            (true, true) => Self::Only,
            (true, false) => Self::First,
            (false, true) => Self::Last,
            (false, false) => Self::Middle,
        }
    }

    /// Whether a message starts here.
    #[inline]
    pub const fn starts(self) -> bool {
        matches!(self, Self::First | Self::Only)
    }

    /// Whether a message ends here.
    #[inline]
    pub const fn ends(self) -> bool {
        matches!(self, Self::Last | Self::Only)
    }
}

#[derive(Clone, Copy)]
struct Row {
    operation: Operation,
    position: Position,
    headers: [&'static Layout; 4],
    count: usize,
}

static ROWS: [Option<Row>; 256] = {
    let mut rows = [None; 256];
    let mut known = 0;
    while known < Opcode::NAMES.len() {
        let opcode = Opcode(Opcode::NAMES[known].1 as u8);
        rows[opcode.0 as usize] = Some(Row::of(opcode));
        known += 1;
    }
    rows
};

impl Row {
    const fn of(opcode: Opcode) -> Self {
        let (operation, position, own) = match opcode.service() {
            Some(_) => Opcode::operation_row(opcode.0 & 0x1f),
            None => (Operation::Cnp, Position::Only, &[Cnp::LAYOUT] as &[&Layout]),
        };
        let service: &[&Layout] = match (opcode.service(), operation.is_request()) {
            (Some(Transport::Rd), true) => &[Rdeth::LAYOUT, Deth::LAYOUT],
            (Some(Transport::Rd), false) => &[Rdeth::LAYOUT],
            (Some(Transport::Ud), _) => &[Deth::LAYOUT],
            (Some(Transport::Xrc), true) => &[Xrceth::LAYOUT],
            _ => &[],
        };
        let mut headers = [Cnp::LAYOUT; 4];
        let (first, rest) = headers.split_at_mut(service.len());
        first.copy_from_slice(service);
        rest.split_at_mut(own.len()).0.copy_from_slice(own);
        Self { operation, position, headers, count: service.len() + own.len() }
    }
}

impl Opcode {
    /// What the five low bits mean, and the headers that they bring on any transport.
    pub(super) const fn operation_row(
        code: u8,
    ) -> (Operation, Position, &'static [&'static Layout]) {
        use Operation::*;
        use Position::*;
        match code {
            0x00 => (Send, First, &[]),
            0x01 => (Send, Middle, &[]),
            0x02 => (Send, Last, &[]),
            0x03 => (Send, Last, &[ImmDt::LAYOUT]),
            0x04 => (Send, Only, &[]),
            0x05 => (Send, Only, &[ImmDt::LAYOUT]),
            0x06 => (Write, First, &[Reth::LAYOUT]),
            0x07 => (Write, Middle, &[]),
            0x08 => (Write, Last, &[]),
            0x09 => (Write, Last, &[ImmDt::LAYOUT]),
            0x0a => (Write, Only, &[Reth::LAYOUT]),
            0x0b => (Write, Only, &[Reth::LAYOUT, ImmDt::LAYOUT]),
            0x0c => (ReadRequest, Only, &[Reth::LAYOUT]),
            0x0d => (ReadResponse, First, &[Aeth::LAYOUT]),
            0x0e => (ReadResponse, Middle, &[]),
            0x0f => (ReadResponse, Last, &[Aeth::LAYOUT]),
            0x10 => (ReadResponse, Only, &[Aeth::LAYOUT]),
            0x11 => (Ack, Only, &[Aeth::LAYOUT]),
            0x12 => (AtomicAck, Only, &[Aeth::LAYOUT, AtomicAckEth::LAYOUT]),
            0x13 => (CmpSwap, Only, &[AtomicEth::LAYOUT]),
            0x14 => (FetchAdd, Only, &[AtomicEth::LAYOUT]),
            0x15 => (Resync, Only, &[]),
            0x16 => (Send, Last, &[Ieth::LAYOUT]),
            0x17 => (Send, Only, &[Ieth::LAYOUT]),
            0x1c => (Flush, Only, &[Feth::LAYOUT, Reth::LAYOUT]),
            0x1d => (AtomicWrite, Only, &[Reth::LAYOUT]),
            _ => panic!("a named opcode has no row"),
        }
    }

    /// Every opcode that the specification defines.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        Self::NAMES.iter().map(|(_, value)| Self(*value as u8))
    }

    /// The opcode of a packet with no immediate data and no invalidation.
    pub fn find(transport: Transport, operation: Operation, position: Position) -> Option<Self> {
        Self::find_with(transport, operation, position, None)
    }

    /// The opcode whose last header is `suffix`: ImmDt, IETH, or neither.
    pub(crate) fn find_with(
        transport: Transport,
        operation: Operation,
        position: Position,
        suffix: Option<&'static Layout>,
    ) -> Option<Self> {
        if transport == Transport::Dc {
            let rd = Self::find_with(Transport::Rd, operation, position, suffix)?;
            return DcOpcode::with_opcode(rd)
                .filter(|dc| dc.operation() == Some(operation))
                .map(|_| rd);
        }
        Self::all().find(|opcode| {
            opcode.service() == Some(transport)
                && opcode.operation() == Some(operation)
                && opcode.position() == Some(position)
                && opcode.suffix() == suffix
        })
    }

    /// The transport; `None` for a CNP and for an unknown opcode.
    #[inline(always)]
    pub fn transport(self) -> Option<Transport> {
        self.row().and(self.service())
    }

    /// The operation; `None` for an unknown opcode.
    #[inline]
    pub fn operation(self) -> Option<Operation> {
        self.row().map(|row| row.operation)
    }

    /// The place in the message; `None` for an unknown opcode.
    #[inline]
    pub fn position(self) -> Option<Position> {
        self.row().map(|row| row.position)
    }

    /// The headers between the BTH and the payload, in wire order.
    #[inline]
    pub fn headers(self) -> &'static [&'static Layout] {
        match self.row() {
            Some(row) => &row.headers[..row.count],
            None => self.declaration().map_or(&[], |(_, headers)| headers),
        }
    }

    /// Whether a header file has given it a kind. It then has headers, but no operation.
    #[inline]
    pub fn is_declared(self) -> bool {
        self.row().is_none() && self.declaration().is_some()
    }

    /// The name and the headers that a header file gave it.
    #[cold]
    pub(crate) fn declaration(self) -> Option<(&'static str, &'static [&'static Layout])> {
        #[cfg(feature = "std")]
        return crate::registry::kind(self.0).map(|kind| (kind.name, kind.headers));
        #[cfg(not(feature = "std"))]
        None
    }

    /// Whether it is one of those from 0xc0 on, which each manufacturer defines for itself.
    #[inline]
    pub const fn is_manufacturer_specific(self) -> bool {
        self.0 >= 0xc0
    }

    /// Whether this packet makes the responder take a receive from its queue, so that an RNR NAK
    /// may answer it: the start of a SEND, or the packet of a WRITE that has immediate data.
    #[inline]
    pub fn takes_receive(self) -> bool {
        self.row().is_some_and(|row| match row.operation {
            Operation::Send => row.position.starts(),
            _ => self.has_immediate(),
        })
    }

    /// Whether the packet has immediate data.
    #[inline]
    pub fn has_immediate(self) -> bool {
        self.suffix() == Some(ImmDt::LAYOUT)
    }

    /// Whether the packet names a remote key to invalidate.
    #[inline]
    pub fn invalidates(self) -> bool {
        self.suffix() == Some(Ieth::LAYOUT)
    }

    #[inline]
    fn suffix(self) -> Option<&'static Layout> {
        self.headers().last().copied().filter(|last| [ImmDt::LAYOUT, Ieth::LAYOUT].contains(last))
    }

    #[inline]
    fn row(self) -> Option<&'static Row> {
        ROWS[usize::from(self.0)].as_ref()
    }

    #[inline]
    const fn service(self) -> Option<Transport> {
        match self.0 >> 5 {
            0 => Some(Transport::Rc),
            1 => Some(Transport::Uc),
            2 => Some(Transport::Rd),
            3 => Some(Transport::Ud),
            5 => Some(Transport::Xrc),
            _ => None,
        }
    }
}
