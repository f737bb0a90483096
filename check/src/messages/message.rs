//! What the reassembler hands out.

use std::ops::Range;

use ibraw_packets::headers::{Operation, Syndrome, Transport};
use ibraw_packets::mad::CmReq;
use ibraw_packets::{Psn, Timestamp};

use super::{Extents, MAX_MESSAGE_DATA};
use crate::Endpoint;

/// A connection, or the datagrams from one port to one QP.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Channel {
    /// A number that no other channel of the capture has.
    pub id: u64,
    /// Its ends. If the CM made it, the first is the one that sent the REQ.
    pub ends: [Endpoint; 2],
    /// Its transport.
    pub transport: Transport,
    /// The CM REQ, with the service ID and the private data, if the capture has the set-up.
    pub request: Option<CmReq>,
}

/// Memory that an RDMA operation or an atomic names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Remote {
    /// The virtual address.
    pub va: u64,
    /// The R_Key.
    pub rkey: u32,
}

/// A request, put together from its packets. A READ has the data of its response.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// Which of [`Channel::ends`] sent the request: 0 or 1.
    pub sender: usize,
    /// What it asks for.
    pub operation: Operation,
    /// The PSN of its first recorded packet.
    pub psn: Psn,
    /// The frame of its first recorded packet.
    pub frame: u64,
    /// The frame of its last packet, or for a READ that of the last response.
    pub last_frame: u64,
    /// When it was first seen.
    pub start: Timestamp,
    /// When the receiver could have had all of it, resends included.
    pub end: Timestamp,
    /// When it was acknowledged or refused, if the capture shows that.
    pub answered: Option<Timestamp>,
    /// The NAK that refused it for good.
    pub refusal: Option<Syndrome>,
    /// The time in which it waited for a lost packet or was sent again.
    pub recovery: Option<Range<Timestamp>>,
    /// The memory that it names.
    pub remote: Option<Remote>,
    /// Its immediate data.
    pub immediate: Option<u32>,
    /// The R_Key that it invalidates.
    pub invalidates: Option<u32>,
    /// Its length in bytes; a lower bound if [`Self::is_partial`].
    pub len: u64,
    /// Its bytes.
    pub data: Extents,
    /// Whether the capture lacks its first packet or its last, so that its length is unknown.
    pub is_partial: bool,
    /// How many of the sender's packets right before this message are not in the capture.
    pub missed_before: u64,
}

impl Message {
    /// The ranges of its bytes that the capture lacks.
    pub fn holes(&self) -> Vec<Range<u64>> {
        self.data.holes(self.len)
    }

    /// Widens [`Self::recovery`] to include `time`.
    pub(super) fn recovered_during(&mut self, time: Range<Timestamp>) {
        let old = self.recovery.take().unwrap_or(time.clone());
        self.start = self.start.min(time.start);
        self.end = self.end.max(time.end);
        self.recovery = Some(old.start.min(time.start)..old.end.max(time.end));
    }
}

/// Takes what a [`Reassembler`](super::Reassembler) hands out.
pub trait Sink {
    /// The next message of a channel.
    fn message(&mut self, channel: &Channel, message: Message);

    /// A channel has no more messages.
    fn closed(&mut self, _channel: &Channel) {}

    /// How many bytes to keep from the start of such a message. Keeping fewer is faster.
    fn bytes_to_keep(&self, _channel: &Channel, _operation: Operation) -> u64 {
        MAX_MESSAGE_DATA
    }
}

impl Sink for Vec<(Channel, Message)> {
    fn message(&mut self, channel: &Channel, message: Message) {
        self.push((channel.clone(), message));
    }
}
