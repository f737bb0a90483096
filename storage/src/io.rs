//! One command, from its request to its completion.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use ibraw_check::Endpoint;
use ibraw_check::messages::{Extents, Message};
use ibraw_packets::Timestamp;
use ibraw_packets::storage::Protocol;

use crate::Timing;

/// Where a command's data lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// The first block on a disk.
    Lba(u64),
    /// The first byte in a file or a stream.
    Offset(u64),
    /// The virtual address that a plain message names.
    Address(u64),
}

/// A command with its data and its outcome, or a message that belongs to no command.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Io {
    /// Its protocol; `None` for a plain message.
    pub protocol: Option<Protocol>,
    /// The ID of its queue's [channel](ibraw_check::messages::Channel).
    pub queue: u64,
    /// The end that sent it, and the end that it went to.
    pub ends: Option<[Endpoint; 2]>,
    /// `read`, `write`, or the protocol's own name in lower case.
    pub op: Cow<'static, str>,
    /// The first frame of the request.
    pub frame: u64,
    /// When the request began.
    pub time: Timestamp,
    /// The first frames of its RDMA transfers, up to 64.
    pub transfers: Vec<u64>,
    /// The last frame of its completion.
    pub completion: Option<u64>,
    /// The first R_Key that it names.
    pub rkey: Option<u32>,
    /// Where its data lies.
    pub place: Option<Place>,
    /// How many blocks it names.
    pub blocks: Option<u64>,
    /// The bytes of data that it moved; unless it succeeded, those that it asked for.
    pub bytes: u64,
    /// Whether it succeeded; `None` if the capture does not tell.
    pub ok: Option<bool>,
    /// Its outcome in words.
    pub status: Cow<'static, str>,
    /// The protocol's number for that outcome.
    pub status_code: Option<u32>,
    /// Its latency, if it was seen to end.
    pub timing: Option<Timing>,
    /// What else tells it apart, such as a file's name. It is printable ASCII.
    pub detail: String,
    /// Its data. The bytes are there only if the tracker [keeps them](crate::Tracker::keeping_data).
    pub data: Extents,
    /// The ranges of its data that the capture lacks.
    pub holes: Vec<Range<u64>>,
}

impl Io {
    pub(crate) fn new(message: &Message, op: impl Into<Cow<'static, str>>) -> Self {
        Self { op: op.into(), frame: message.frame, time: message.start, ..Self::default() }
    }

    /// Notes an outcome that has a number, and a name if it is a known one.
    pub(crate) fn set_status(&mut self, ok: bool, name: Option<&'static str>, code: u32) {
        (self.ok, self.status_code) = (Some(ok), Some(code));
        self.status = match name {
            Some(name) if code == 0 => name.into(),
            name => format!("{} ({code:#x})", name.unwrap_or("status")).into(),
        };
    }

    pub(crate) fn fail(&mut self, status: impl Into<Cow<'static, str>>) {
        (self.ok, self.status) = (Some(false), status.into());
    }

    /// The protocol's name, or `rdma` for a plain message.
    pub fn protocol_name(&self) -> &'static str {
        self.protocol.map_or("rdma", Protocol::name)
    }
}

/// What was asked: `nvme read of 4096 bytes at LBA 8`.
impl fmt::Display for Io {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.protocol_name(), self.op)?;
        if !self.detail.is_empty() {
            write!(out, " {}", self.detail)?;
        }
        if self.bytes > 0 {
            write!(out, " of {} bytes", self.bytes)?;
        }
        match self.place {
            Some(Place::Lba(lba)) => write!(out, " at LBA {lba}"),
            Some(Place::Offset(offset)) => write!(out, " at offset {offset}"),
            Some(Place::Address(address)) => write!(out, " at address {address:#x}"),
            None => Ok(()),
        }
    }
}

/// Something wrong that is not a command's own outcome.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// What sort it is.
    pub kind: ProblemKind,
    /// The frame that shows it.
    pub frame: u64,
    /// That frame's time.
    pub time: Timestamp,
    /// The queue of its message, as in [`Io::queue`].
    pub queue: Option<u64>,
    /// Its sender and its receiver.
    pub ends: Option<[Endpoint; 2]>,
    /// What is wrong, as a sentence without its full stop.
    pub message: String,
}

/// A sort of [`Problem`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProblemKind {
    /// A message contradicts its protocol or its own lengths.
    Malformed,
    /// The capture lacks too much of a message to read it, or it is encrypted.
    Unreadable,
    /// An R_Key is used after its invalidation.
    StaleKey,
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "frame {}: {}", self.frame, self.message)
    }
}
