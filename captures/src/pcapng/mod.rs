//! The pcapng format: sections of typed blocks, of which three kinds hold frames.

mod read;
mod write;

pub(crate) use read::Parser;
pub(crate) use write::Blocks;

const END_OF_OPTIONS: u16 = 0;
/// The option of a packet block whose two lowest bits give the direction.
const FLAGS: u16 = 2;
const INBOUND: u32 = 1;
const OUTBOUND: u32 = 2;

/// The type and length before a block's body.
const HEAD_LEN: usize = 8;
/// The head, and the length repeated after the body.
const FRAMING_LEN: usize = HEAD_LEN + 4;
/// The interface, time and two lengths before a packet block's frame.
const PACKET_FIELDS_LEN: usize = 20;

/// The comment that stands for [`Record::reconstructed`](ibraw_packets::Record::reconstructed).
const RECONSTRUCTED: &str = "ibraw: headers reconstructed, not seen on the wire";
