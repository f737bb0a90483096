//! Work requests and their completions.

use std::fmt;
use std::ops::Range;

use ibraw_packets::headers::{Operation, Syndrome, Transport};
use ibraw_packets::{Psn, Timestamp};

use crate::limits::MAX_MESSAGE_BYTES;
use crate::units::ATOMIC_SIZE;
use crate::{Error, QpSettings};

/// Where a request's data comes from, or where a READ puts it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Buffer {
    /// These bytes of the requester's memory. As with a card, they are read when each packet is
    /// sent, so leave them alone until the completion.
    Memory(Range<usize>),
    /// Bytes that the request holds, and that its completion gives back.
    Owned(Vec<u8>),
}

impl Buffer {
    /// Its size in bytes.
    pub fn len(&self) -> usize {
        match self {
            Self::Memory(range) => range.len(),
            Self::Owned(bytes) => bytes.len(),
        }
    }

    /// Whether it has no bytes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Its bytes, given the requester's `memory`.
    ///
    /// # Panics
    /// If `memory` is shorter than that of the requester which accepted the buffer.
    pub fn bytes<'a>(&'a self, memory: &'a [u8]) -> &'a [u8] {
        match self {
            Self::Memory(range) => &memory[range.clone()],
            Self::Owned(bytes) => bytes,
        }
    }

    pub(crate) fn bytes_mut<'a>(&'a mut self, memory: &'a mut [u8]) -> &'a mut [u8] {
        match self {
            Self::Memory(range) => &mut memory[range.clone()],
            Self::Owned(bytes) => bytes,
        }
    }
}

impl From<Range<usize>> for Buffer {
    fn from(range: Range<usize>) -> Self {
        Self::Memory(range)
    }
}

impl From<Vec<u8>> for Buffer {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Owned(bytes)
    }
}

impl From<&[u8]> for Buffer {
    fn from(bytes: &[u8]) -> Self {
        Self::Owned(bytes.to_vec())
    }
}

/// One message for a QP to send.
///
/// ```
/// use ibraw_peer::WorkRequest;
///
/// let write = WorkRequest::write(0..4096, 0x1000_0000, 0x1234).immediate(7).id(1);
/// let read = WorkRequest::read(vec![0; 4096], 0x1000_0000, 0x1234).id(2);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct WorkRequest {
    pub(crate) id: u64,
    pub(crate) operation: Operation,
    pub(crate) buffer: Buffer,
    pub(crate) va: u64,
    pub(crate) rkey: u32,
    pub(crate) swap_add: u64,
    pub(crate) compare: u64,
    pub(crate) immediate: Option<u32>,
    pub(crate) invalidate: Option<u32>,
    /// A datagram's destination QP and Q_Key.
    pub(crate) destination: Option<(u32, u32)>,
    pub(crate) solicited: bool,
    pub(crate) fenced: bool,
    /// A READ compares its data with the buffer, and stores nothing.
    pub(crate) compares_data: bool,
}

impl WorkRequest {
    fn new(operation: Operation, buffer: Buffer, va: u64, rkey: u32) -> Self {
        Self {
            id: 0,
            operation,
            buffer,
            va,
            rkey,
            swap_add: 0,
            compare: 0,
            immediate: None,
            invalidate: None,
            destination: None,
            solicited: false,
            fenced: false,
            compares_data: false,
        }
    }

    /// A SEND of `data`.
    pub fn send(data: impl Into<Buffer>) -> Self {
        Self::new(Operation::Send, data.into(), 0, 0)
    }

    /// An RDMA WRITE of `data` to the peer's address `va`.
    pub fn write(data: impl Into<Buffer>, va: u64, rkey: u32) -> Self {
        Self::new(Operation::Write, data.into(), va, rkey)
    }

    /// An RDMA READ that fills `buffer` from the peer's address `va`.
    pub fn read(buffer: impl Into<Buffer>, va: u64, rkey: u32) -> Self {
        Self::new(Operation::ReadRequest, buffer.into(), va, rkey)
    }

    /// An RDMA READ that stores nothing, and completes with [`Status::WrongData`] unless it finds
    /// `expected`.
    pub fn read_and_compare(expected: impl Into<Buffer>, va: u64, rkey: u32) -> Self {
        Self { compares_data: true, ..Self::read(expected, va, rkey) }
    }

    /// Adds to the word at `va`. [`Completion::original`] is what it held.
    pub fn fetch_add(va: u64, rkey: u32, add: u64) -> Self {
        Self { swap_add: add, ..Self::new(Operation::FetchAdd, Vec::new().into(), va, rkey) }
    }

    /// Sets the word at `va` to `swap` if it holds `compare`.
    pub fn cmp_swap(va: u64, rkey: u32, compare: u64, swap: u64) -> Self {
        let request = Self::new(Operation::CmpSwap, Vec::new().into(), va, rkey);
        Self { swap_add: swap, compare, ..request }
    }

    /// Gives it a number, which its completion repeats.
    pub fn id(self, id: u64) -> Self {
        Self { id, ..self }
    }

    /// Adds immediate data to a SEND or a WRITE.
    pub fn immediate(self, data: u32) -> Self {
        Self { immediate: Some(data), ..self }
    }

    /// Makes a SEND invalidate one of the peer's keys.
    pub fn invalidate(self, rkey: u32) -> Self {
        Self { invalidate: Some(rkey), ..self }
    }

    /// Sends a datagram to another QP than the `remote_qpn` and `qkey` of its QP's settings.
    pub fn to(self, qpn: u32, qkey: u32) -> Self {
        Self { destination: Some((qpn, qkey)), ..self }
    }

    /// Sets the solicited event bit of a SEND, or of a WRITE with immediate data.
    pub fn solicited(self) -> Self {
        Self { solicited: true, ..self }
    }

    /// Holds it back until all earlier READs and atomics have completed.
    pub fn fenced(self) -> Self {
        Self { fenced: true, ..self }
    }

    /// The bytes that it moves.
    pub(crate) fn len(&self) -> usize {
        if self.operation.is_atomic() { ATOMIC_SIZE as usize } else { self.buffer.len() }
    }

    /// Whether it uses up one of the responder's receives, and so one of its credits.
    pub(crate) fn takes_receive(&self) -> bool {
        self.operation == Operation::Send || self.immediate.is_some()
    }

    pub(crate) fn validate(&self, qp: &QpSettings, memory_size: usize) -> Result<(), Error> {
        let (is_send, fetches) = (self.operation == Operation::Send, self.operation.fetches());
        let (is_rc, is_ud) = (qp.transport == Transport::Rc, qp.transport == Transport::Ud);
        let is_outside = matches!(&self.buffer, Buffer::Memory(range)
            if range.start > range.end || range.end > memory_size);
        let mistakes = [
            (is_outside, "the buffer is not within the requester's memory"),
            (fetches && !is_rc, "only an RC QP has READs and atomics"),
            (fetches && qp.outstanding_reads == 0, "the peer takes no READs or atomics"),
            (is_ud && !is_send, "a UD QP has only SENDs"),
            (is_ud && self.len() > qp.mtu.into(), "a datagram must fit the MTU"),
            (self.destination.is_some() && !is_ud, "only a datagram names its destination"),
            (self.immediate.is_some() && fetches, "only a SEND or a WRITE has immediate data"),
            (self.solicited && !self.takes_receive(), "only a SEND or immediate data is solicited"),
            (
                self.invalidate.is_some() && !(is_send && is_rc && self.immediate.is_none()),
                "only an RC SEND without immediate data invalidates a key",
            ),
        ];
        if let Some((_, mistake)) = mistakes.into_iter().find(|(is_made, _)| *is_made) {
            return Err(Error::new(mistake));
        }
        let destination = self.destination.map_or(0, |(qpn, _)| qpn);
        Error::at_most("the destination QP", destination, ibraw_packets::headers::MULTICAST_QP)?;
        Error::at_most("the message's size", self.len() as u64, MAX_MESSAGE_BYTES)
    }
}

/// The end of a work request, or a message that the peer sent.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Completion {
    /// The work request's number; 0 for an incoming message.
    pub id: u64,
    /// The own QP.
    pub qpn: u32,
    /// What was done.
    pub operation: Operation,
    /// It is a SEND of the peer, or the peer's WRITE with immediate data.
    pub incoming: bool,
    /// How it ended.
    pub status: Status,
    /// The PSN of its first packet; after a failure, of the packet at fault.
    pub psn: Psn,
    /// After a failure, where in the message that packet or the wrong byte lies.
    pub offset: usize,
    /// The work request's buffer, or the bytes of an incoming SEND.
    pub buffer: Buffer,
    /// What an atomic found.
    pub original: Option<u64>,
    /// The immediate data.
    pub immediate: Option<u32>,
    /// When its first packet first left. For a message that never left or came in, `finished`.
    pub started: Timestamp,
    /// When it completed.
    pub finished: Timestamp,
}

/// How a work request ended. Any failure but `WrongData` puts its QP in the error state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// It was carried out; on UC and UD, sent.
    Success,
    /// [`WorkRequest::read_and_compare`] found another byte.
    WrongData {
        /// The byte in the buffer.
        expected: u8,
        /// The byte in the response.
        found: u8,
    },
    /// The responder refused it with this NAK.
    Refused(Syndrome),
    /// Timeouts and sequence errors used up the retries.
    RetriesExceeded,
    /// It got more RNR NAKs than are allowed.
    RnrRetriesExceeded,
    /// Its response had the wrong opcode, length or syndrome.
    BadResponse,
    /// Its QP failed or was disconnected for another reason. It may have been carried out.
    Flushed,
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Success => out.write_str("success"),
            Self::WrongData { expected, found } => {
                write!(out, "wrong byte: {found:#04x} in place of {expected:#04x}")
            }
            Self::Refused(syndrome) => write!(out, "refused with {syndrome}"),
            Self::RetriesExceeded => out.write_str("not acknowledged within the retries"),
            Self::RnrRetriesExceeded => out.write_str("too many RNR NAKs"),
            Self::BadResponse => out.write_str("a response of the wrong kind or length"),
            Self::Flushed => out.write_str("flushed, since the QP failed or was disconnected"),
        }
    }
}

impl Status {
    /// `WrongData` with its offset, if the slices differ within the shorter one.
    pub(crate) fn first_difference(expected: &[u8], found: &[u8]) -> Option<(usize, Self)> {
        if expected == found {
            return None;
        }
        let offset = expected.iter().zip(found).position(|(left, right)| left != right)?;
        Some((offset, Self::WrongData { expected: expected[offset], found: found[offset] }))
    }
}

/// What a QP has met as a requester.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Request packets sent, with those sent again.
    pub packets: u64,
    /// Request packets sent again.
    pub resent: u64,
    /// NAKs other than RNR.
    pub naks: u64,
    /// RNR NAKs.
    pub rnr_naks: u64,
    /// Retries because a response showed that an earlier response was lost.
    pub implied_naks: u64,
    /// Expiries of the ACK timer.
    pub timeouts: u64,
    /// Congestion notifications.
    pub cnps: u64,
}

impl std::iter::Sum for Counters {
    fn sum<I: Iterator<Item = Self>>(each: I) -> Self {
        each.fold(Self::default(), |total, next| Self {
            packets: total.packets + next.packets,
            resent: total.resent + next.resent,
            naks: total.naks + next.naks,
            rnr_naks: total.rnr_naks + next.rnr_naks,
            implied_naks: total.implied_naks + next.implied_naks,
            timeouts: total.timeouts + next.timeouts,
            cnps: total.cnps + next.cnps,
        })
    }
}
