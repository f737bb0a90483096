//! Why a loop could not do its work.

use std::io;
use std::path::Path;

use ibraw_captures::{ReadError, WriteError};
use ibraw_packets::{BuildError, Diagnostic, Link, language};

use crate::FileKind;

/// The result of a loop or of one of its steps.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a loop could not do its work. The failure underneath, if any, is kept as it was.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A port failed, or refused a frame.
    #[error(transparent)]
    Port(#[from] ibraw_rawqp::Error),
    /// A capture could not be opened.
    #[error("cannot read {name}")]
    #[non_exhaustive]
    Open {
        /// The input.
        name: String,
        /// Why.
        source: ReadError,
    },
    /// A capture is cut short or damaged. All frames before that point were used.
    #[error("{name}")]
    #[non_exhaustive]
    Read {
        /// The input.
        name: String,
        /// Where and how.
        source: ReadError,
    },
    /// A capture could not be written.
    #[error(transparent)]
    Write(#[from] WriteError),
    /// The system refused something else.
    #[error("{attempt}")]
    #[non_exhaustive]
    Io {
        /// What could not be done.
        attempt: String,
        /// The system's reason.
        source: io::Error,
    },
    /// An output would replace a file that is plainly something else.
    #[error("{name} exists and is not {kind}; choose another name, or delete it first")]
    #[non_exhaustive]
    OtherKindOfFile {
        /// The file.
        name: String,
        /// What was to be written.
        kind: FileKind,
    },
    /// Two outputs name one file.
    #[error("the outputs for {first} and for {second} both name {name}; give each its own file")]
    #[non_exhaustive]
    SharedOutput {
        /// The file.
        name: String,
        /// What claimed it first.
        first: FileKind,
        /// What was refused.
        second: FileKind,
    },
    /// A line of text has a mistake.
    #[error("{}{diagnostic}", origin.as_deref().map(|(name, line)| format!("{name}:{line}: ")).unwrap_or_default())]
    #[non_exhaustive]
    Line {
        /// The mistake, and the bytes of `text` that hold it.
        diagnostic: Diagnostic,
        /// The line.
        text: Box<str>,
        /// The file's name and the line's number, if it came from a file.
        origin: Option<Box<(String, usize)>>,
    },
    /// A fault could not be applied to a frame.
    #[error(transparent)]
    Fault(#[from] BuildError),
    /// An edit could not be applied to a frame.
    #[error("frame {number}")]
    #[non_exhaustive]
    Edit {
        /// The frame's number in the input.
        number: u64,
        /// Why.
        source: BuildError,
    },
    /// A frame that was recorded only in part cannot be sent.
    #[error(
        "frame {number}: only {recorded} of its {len} bytes were recorded, so it cannot be sent"
    )]
    #[non_exhaustive]
    Snapped {
        /// The frame's number in the input.
        number: u64,
        /// The bytes that were kept.
        recorded: usize,
        /// Its length on the wire.
        len: u32,
    },
    /// A frame cannot be turned into an Ethernet frame.
    #[error("frame {number}: link type {} has no Ethernet form", language::link_name(*link))]
    #[non_exhaustive]
    NoEthernetForm {
        /// The frame's number in the input.
        number: u64,
        /// Its link type.
        link: Link,
    },
    /// A frame needs an Ethernet header, and no edit gives its addresses.
    #[error("frame {number}: it was recorded without an Ethernet header")]
    #[non_exhaustive]
    NoMacAddress {
        /// The frame's number in the input.
        number: u64,
        /// Whether the recording has the source address, so that only the destination is missing.
        has_source: bool,
    },
    /// A stream is too long to be held for a second pass.
    #[error("looping a stream is limited to {} bytes", crate::replay::MAX_HELD_BYTES)]
    StreamTooLongToLoop,
    /// The interface of this name has no IP address to answer to.
    #[error("{0} has no IP address")]
    NoIpAddress(String),
    /// The interface of this name has no address of the peer's IP version.
    #[error("{0} has no address of the peer's IP version")]
    NoAddressOfFamily(String),
    /// Neither the peer nor a router on the way to it tells its MAC.
    #[error("nothing on {port} answers ARP or neighbour discovery on the way to {peer}")]
    #[non_exhaustive]
    NoNeighbour {
        /// The peer.
        peer: std::net::IpAddr,
        /// The port's name.
        port: String,
        /// What the port said.
        source: ibraw_rawqp::Error,
    },
    /// Packets of the path MTU do not fit the interface.
    #[error("a path MTU of {path_mtu} needs an interface MTU of {needed}, and {port} has {has}")]
    #[non_exhaustive]
    MtuTooLarge {
        /// The path MTU.
        path_mtu: u16,
        /// The interface MTU that it needs.
        needed: usize,
        /// The port's name.
        port: String,
        /// Its MTU.
        has: u32,
    },
    /// The port of this name does not tell the speed that pauses and congestion control need.
    #[error("{0} does not tell its speed")]
    UnknownSpeed(String),
    /// A region of this many bytes cannot be had.
    #[error("there is no memory for a region of {0} bytes")]
    NoMemoryForRegion(usize),
    /// A file does not fit the region that it is to fill.
    #[error("{name} has more than the region's {size} bytes")]
    #[non_exhaustive]
    FileExceedsRegion {
        /// The file.
        name: String,
        /// The region's size.
        size: usize,
    },
    /// The port of this name was to receive frames, and cannot.
    #[error("{0} only sends")]
    SendOnly(String),
    /// A self-test was asked of a `mad:` port.
    #[error("mad: has no frames to compare")]
    NoFramesOnMad,
    /// A thread could not be started.
    #[error("cannot start a thread")]
    Thread(#[source] io::Error),
    /// The settings of a responder or a load are wrong.
    #[error(transparent)]
    Peer(#[from] ibraw_peer::Error),
    /// The input or the settings cannot work, for this reason.
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    pub(crate) fn io(attempt: impl Into<String>, source: io::Error) -> Self {
        Self::Io { attempt: attempt.into(), source }
    }

    pub(crate) fn cannot_read(name: &str, source: io::Error) -> Self {
        Self::io(format!("cannot read {name}"), source)
    }

    pub(crate) fn cannot_write(path: &Path, source: io::Error) -> Self {
        Self::io(format!("cannot write {}", crate::files::output_name(path)), source)
    }

    pub(crate) fn in_line(
        diagnostic: Diagnostic,
        text: &str,
        origin: Option<(&str, usize)>,
    ) -> Self {
        let origin = origin.map(|(name, number)| Box::new((name.to_owned(), number)));
        Self::Line { diagnostic, text: text.into(), origin }
    }

    /// The message, followed by those of its sources.
    pub fn with_causes(&self) -> String {
        let first: &dyn std::error::Error = self;
        let chain = std::iter::successors(Some(first), |error| error.source());
        chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
    }
}
