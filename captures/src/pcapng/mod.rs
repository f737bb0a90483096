//! The pcapng format: sections of typed blocks, of which three kinds hold frames.

mod read;
mod write;

pub(crate) use read::Parser;
pub(crate) use write::Blocks;

const SECTION: u32 = 0x0a0d_0d0a;
const INTERFACE: u32 = 1;
const OBSOLETE_PACKET: u32 = 2;
const SIMPLE_PACKET: u32 = 3;
const ENHANCED_PACKET: u32 = 6;
const BYTE_ORDER_MAGIC: u32 = 0x1a2b_3c4d;

// Option codes. Past the first two, their meaning depends on the block.
const END_OF_OPTIONS: u16 = 0;
const COMMENT: u16 = 1;
const APPLICATION: u16 = 4;
const NAME: u16 = 2;
const DESCRIPTION: u16 = 3;
const TIME_RESOLUTION: u16 = 9;
const TIME_OFFSET: u16 = 14;
const FLAGS: u16 = 2;

// The two lowest bits of a packet's flags.
const INBOUND: u32 = 1;
const OUTBOUND: u32 = 2;

/// The type and length before a block's body.
const HEAD_LEN: usize = 8;
/// The head, and the length repeated after the body.
const FRAMING_LEN: usize = HEAD_LEN + 4;
/// The interface, time and two lengths before a packet block's frame.
const PACKET_FIELDS_LEN: usize = 20;

/// The comment that stands for [`Record::reconstructed`](ibraw_packets::Record::reconstructed).
const RECONSTRUCTED: &[u8] = b"ibraw: headers reconstructed, not seen on the wire";
