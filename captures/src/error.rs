//! Why a capture could not be read or written.

use std::io;
use std::path::PathBuf;

use ibraw_packets::{Link, Timestamp};

/// Why reading stopped. Every whole frame before the fault has been delivered.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The system or the decompressor refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The input has no bytes at all, not even a file header.
    #[error("the input is empty")]
    Empty,
    /// The content is in no known format.
    #[error("not a capture: expected pcap, pcapng, ERF or hex text, plain or in gzip or zstd")]
    UnknownFormat,
    /// The content is compressed by a tool other than gzip and zstd.
    #[error("compressed with {tool}, which is not read directly; pipe it through `{tool} -dc`")]
    #[non_exhaustive]
    UnknownCompression {
        /// The command that unpacks it.
        tool: &'static str,
    },
    /// The input ends inside a record or inside its compressed stream.
    #[error("cut short at byte {offset}, after {frames} whole frame{}", plural(*frames))]
    #[non_exhaustive]
    Cut {
        /// How many frames were delivered.
        frames: u64,
        /// Where the input ends, counted after decompression.
        offset: u64,
    },
    /// A record contradicts its format or passes a limit.
    #[error("damaged at byte {offset}, after {frames} whole frame{}: {problem}", plural(*frames))]
    #[non_exhaustive]
    Damaged {
        /// How many frames were delivered.
        frames: u64,
        /// Where the record starts, counted after decompression.
        offset: u64,
        /// What is wrong with it.
        problem: String,
    },
    /// A line of text is not hex in any known form, or passes a limit.
    #[error("line {line}: {problem}")]
    #[non_exhaustive]
    Hex {
        /// The line, counted from 1.
        line: u64,
        /// What is wrong with it.
        problem: String,
    },
    /// Beats of a bus were expected, and the input is not text.
    #[error(
        "this is a binary capture, not lines of TDATA TKEEP TLAST; read it without naming a bus"
    )]
    NotBeats,
}

fn plural(count: u64) -> &'static str {
    if count == 1 { "" } else { "s" }
}

/// What a parser knows of a fault. The reader adds the position.
pub(crate) enum Fault {
    Cut,
    Damaged(String),
    Other(ReadError),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Cut,
            _ => Self::Other(ReadError::Io(error)),
        }
    }
}

/// Why a frame or a file was not written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WriteError {
    /// The system refused. A file has been trimmed to its last whole frame.
    #[error("cannot write {}", crate::stdio::output_name(path))]
    #[non_exhaustive]
    Io {
        /// The output; `-` for a stream.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// The output is one of the inputs, under the same or another name.
    #[error(
        "{} is also the input, and writing would destroy it; choose another output",
        crate::stdio::output_name(path)
    )]
    #[non_exhaustive]
    SameFile {
        /// The output.
        path: PathBuf,
    },
    /// The name promises a format that is only read.
    #[error("cannot write {}: end the name in .pcap, .pcapng or .hex", path.display())]
    #[non_exhaustive]
    ReadOnlyFormat {
        /// The output.
        path: PathBuf,
    },
    /// A pcap file holds one link type.
    #[error(
        "a pcap file holds one link type, and link type {} follows {}; write a .pcapng file",
        next.0,
        first.0
    )]
    #[non_exhaustive]
    MixedLinks {
        /// The file's link type.
        first: Link,
        /// The refused frame's.
        next: Link,
    },
    /// The frame is longer than the format, or its readers, allow.
    #[error("a frame of {len} bytes is above the limit of {limit} for its link type in a capture")]
    #[non_exhaustive]
    TooLong {
        /// The frame's length.
        len: usize,
        /// The longest that fits.
        limit: usize,
    },
    /// A pcap file's clock ends in 2106.
    #[error("time {time} is past the year 2106, where pcap ends; write a .pcapng file")]
    #[non_exhaustive]
    TooLate {
        /// The frame's time.
        time: Timestamp,
    },
    /// Rotation was asked of standard output.
    #[error("standard output cannot be rotated; name a file")]
    RotatedStream,
}

impl WriteError {
    /// Whether the reading end of a pipe went away, as `| head` does when it has enough.
    pub fn is_broken_pipe(&self) -> bool {
        matches!(self, Self::Io { source, .. } if source.kind() == io::ErrorKind::BrokenPipe)
    }
}
