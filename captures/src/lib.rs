//! Read and write pcap, pcapng, ERF and hex captures of RDMA traffic.
//!
//! A [`Reader`] recognises its input by content and lends one [`Record`] at a time. A [`Writer`]
//! takes the same records. Both stream, in memory that does not grow with the file.
//!
//! ```
//! use ibraw_captures::{Reader, Writer};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let directory = tempfile::tempdir()?;
//! # let path = directory.path().join("pasted.pcapng");
//! let mut pasted = Reader::from_hex("0000  02 00 00 00 00 02 02 00 00 00 00 01 89 15");
//! let mut file = Writer::create(&path, &[])?;
//! while let Some(record) = pasted.next_record()? {
//!     file.write(record)?;
//! }
//! file.finish()?;
//!
//! let frames = Reader::open(&path)?.read_all()?;
//! assert_eq!(frames.byte_len(), 14);
//! # Ok(())
//! # }
//! ```
//!
//! [`Record`]: ibraw_packets::Record

// pcap and pcapng go through `pcap-file`'s slice parsers and block writers, which do no I/O. The
// buffers are ours: a live pipe must know whether the next record has arrived, a full disk needs
// the record boundaries of what was written, and ERF and hex share them.

mod buffer;
mod compression;
mod cooked;
mod encoder;
mod erf;
mod error;
mod format;
mod hex;
mod notes;
mod order;
mod parts;
mod pcap;
mod pcapng;
mod reader;
mod rotation;
mod simulation;
mod sink;
mod stdio;
mod writer;

pub use error::{ReadError, WriteError};
pub use format::Format;
pub use notes::{Interface, Loss, Notes};
pub use parts::{Part, Parts};
pub use reader::Reader;
pub use rotation::{RotatingWriter, Rotation};
pub use simulation::{AxisBus, BusError, push_mem};
pub use stdio::protect_inputs;
pub use writer::Writer;

/// The longest frame that is read or written, in bytes. Wireshark and tcpdump stop there too.
pub const MAX_FRAME_BYTES: usize = ibraw_packets::MAX_FRAME_BYTES;
/// The longest pcapng block, in bytes.
pub const MAX_BLOCK_BYTES: usize = 16 << 20;
/// The longest comment or interface name that pcapng holds, in bytes.
pub const MAX_COMMENT_BYTES: usize = 65_535;
/// The most interfaces in one pcapng section.
pub const MAX_INTERFACES: usize = 65_536;
/// The longest line of hex input, in bytes.
pub const MAX_LINE_BYTES: usize = 2 << 20;
/// The most lines of other text that may come before a hex dump.
pub const MAX_PROSE_LINES: u64 = 10_000;
/// The widest AXI4-Stream bus, in bits.
pub const MAX_BUS_BITS: usize = 4096;
/// The largest zstd window, in bytes, which is held in memory. The `zstd` command stops there too.
pub const MAX_ZSTD_WINDOW_BYTES: u64 = 128 << 20;
