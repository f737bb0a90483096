//! NVIDIA's Dynamically Connected transport (DC), which reuses the opcodes of RD.
//!
//! It has no public specification. The DCETH and the DCCETH are as Mellanox OFED's `mlx5_ifc.h`
//! declares them. Where the other headers start is as Wireshark reads them; what the bytes before
//! those mean is unknown.

use super::{Bth, Opcode, Operation, Position, Transport};
use crate::layout::{Bytes, Hex, Layout, layout, open_enum};

open_enum! {
    /// What a DC packet is. The value is its opcode, but for a disconnect: that has a connect's
    /// opcode, and the BTH's SE bit, which is the top bit here.
    DcOpcode(u8) {
        DC_SEND_FIRST = 0x40,
        DC_SEND_MIDDLE = 0x41,
        DC_SEND_LAST = 0x42,
        DC_SEND_LAST_IMM = 0x43,
        DC_SEND_ONLY = 0x44,
        DC_SEND_ONLY_IMM = 0x45,
        DC_WRITE_FIRST = 0x46,
        DC_WRITE_MIDDLE = 0x47,
        DC_WRITE_LAST = 0x48,
        DC_WRITE_LAST_IMM = 0x49,
        DC_WRITE_ONLY = 0x4a,
        DC_WRITE_ONLY_IMM = 0x4b,
        DC_READ_REQUEST = 0x4c,
        DC_READ_RESPONSE_FIRST = 0x4d,
        DC_READ_RESPONSE_MIDDLE = 0x4e,
        DC_READ_RESPONSE_LAST = 0x4f,
        DC_READ_RESPONSE_ONLY = 0x50,
        DC_ACK = 0x51,
        DC_ATOMIC_ACK = 0x52,
        DC_CMP_SWAP = 0x53,
        DC_FETCH_ADD = 0x54,
        DC_CONNECT = 0x55,
        DC_DISCONNECT = 0xd5,
    }
}

layout! {
    /// DC Extended Transport Header, on every DC packet.
    Dceth[8] as "dceth" {
        reserved1: Hex<u8> [0; 8],
        /// Tells one use of an initiator from the next.
        session | session_id: Hex<u32> [8; 24],
        reserved2: Hex<u8> [32; 8],
        /// The number of the initiator (DCI) or of the target (DCT).
        dci_dct | dci | dct: Hex<u32> [40; 24],
    }

    /// DC Connect Extended Transport Header.
    Dcceth[16] as "dcceth" {
        reserved1: Hex<u8> [0; 3],
        /// The initiator connects again.
        reconnect: bool [3; 1],
        /// Service level.
        sl: u8 [4; 4],
        /// A packet sequence number.
        psn: u32 [8; 24],
        reserved2: Hex<u32> [32; 32],
        /// The target's access key.
        key | dc_access_key: Hex<u64> [64; 64],
    }

    /// What a DC request has after its DCETH.
    DcRequest[12] as "dc_request" {
        /// Bytes whose meaning is not public.
        data: Bytes [0; 96],
    }

    /// What a DC READ response or atomic ACK has after its DCETH.
    DcResponse[4] as "dc_response" {
        /// Bytes whose meaning is not public.
        data: Bytes [0; 32],
    }
}

const SE_BIT: u8 = 0x80;

/// Each opcode's headers after the BTH, and how many they are, by its five low bits.
static HEADERS: [([&Layout; 4], usize); DcOpcode::NAMES.len() - 2] = {
    let mut rows = [([Dceth::LAYOUT; 4], 0); _];
    let mut code = 0;
    while code < rows.len() {
        let (operation, _, own) = Opcode::operation_row(code as u8);
        let common: &[&Layout] = match operation {
            Operation::Ack => &[Dceth::LAYOUT],
            _ if operation.is_response() => &[Dceth::LAYOUT, DcResponse::LAYOUT],
            _ => &[Dceth::LAYOUT, DcRequest::LAYOUT],
        };
        let (first, rest) = rows[code].0.split_at_mut(common.len());
        first.copy_from_slice(common);
        rest.split_at_mut(own.len()).0.copy_from_slice(own);
        rows[code].1 = common.len() + own.len();
        code += 1;
    }
    rows
};

impl DcOpcode {
    /// Every DC packet whose layout is known.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        Self::NAMES.iter().map(|(_, value)| Self(*value as u8))
    }

    /// What a packet with this BTH is, if it is DC; `None` if DC is not known to use its opcode.
    #[inline]
    pub fn of(bth: &Bth) -> Option<Self> {
        match Self::with_opcode(bth.opcode())? {
            Self::DC_CONNECT if bth.se() => Some(Self::DC_DISCONNECT),
            other => Some(other),
        }
    }

    /// The DC packet with this opcode and a clear SE bit.
    #[inline]
    pub(crate) fn with_opcode(opcode: Opcode) -> Option<Self> {
        (Self::DC_SEND_FIRST.0..=Self::DC_CONNECT.0).contains(&opcode.0).then_some(Self(opcode.0))
    }

    /// The opcode in its BTH, which [`Opcode::transport`] takes for [`Transport::Rd`].
    #[inline]
    pub const fn opcode(self) -> Opcode {
        Opcode(self.0 & !SE_BIT)
    }

    /// The operation; `None` for a value that has no name.
    pub fn operation(self) -> Option<Operation> {
        match self {
            Self::DC_CONNECT => Some(Operation::Connect),
            Self::DC_DISCONNECT => Some(Operation::Disconnect),
            _ => self.name().and(self.opcode().operation()),
        }
    }

    /// The place in the message; `None` for a value that has no name.
    pub fn position(self) -> Option<Position> {
        self.name().and(self.opcode().position())
    }

    /// The headers between the BTH and the payload, in wire order.
    pub fn headers(self) -> &'static [&'static Layout] {
        static CONNECT: [&Layout; 2] = [Dceth::LAYOUT, Dcceth::LAYOUT];
        match self {
            Self::DC_CONNECT => &CONNECT,
            Self::DC_DISCONNECT => &CONNECT[..1],
            _ => HEADERS
                .get(usize::from(self.0.wrapping_sub(Self::DC_SEND_FIRST.0)))
                .map_or(&[], |(headers, count)| &headers[..*count]),
        }
    }
}

/// Which of the two transports that share the opcodes from 0x40 a packet belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RdOrDc {
    /// The specification's reliable datagram.
    Rd,
    /// NVIDIA's dynamically connected transport.
    Dc,
}

impl From<RdOrDc> for Transport {
    fn from(choice: RdOrDc) -> Self {
        match choice {
            RdOrDc::Rd => Self::Rd,
            RdOrDc::Dc => Self::Dc,
        }
    }
}
