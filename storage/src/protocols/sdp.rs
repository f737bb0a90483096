//! SDP: a byte stream each way. Each piece of it is listed as a write at its offset.
//!
//! A piece is a Data message, a SrcAvail that the peer fetches, or an RDMA WRITE to the peer's
//! SinkAvail. Offers are completed in order, so their tags are counts.

use std::ops::Range;

use ibraw_check::messages::Message;
use ibraw_packets::storage::*;

use super::{Dialect, Fault, Headers, name_or};
use crate::queue::{Buffer, Command, Queue, Region};
use crate::{Io, Place};

/// Keeps the tags of SinkAvails apart from those of SrcAvails.
const FIRST_SINK_TAG: u64 = 1 << 63;

#[derive(Debug)]
pub(super) struct Sockets {
    ends: [End; 2],
}

#[derive(Clone, Debug)]
struct End {
    /// The bytes of its stream so far.
    sent: u64,
    /// The tags of its offers that are open.
    sources: Range<u64>,
    sinks: Range<u64>,
}

impl Default for Sockets {
    fn default() -> Self {
        let end = End { sent: 0, sources: 0..0, sinks: FIRST_SINK_TAG..FIRST_SINK_TAG };
        Self { ends: [end.clone(), end] }
    }
}

impl Dialect for Sockets {
    fn send(&mut self, queue: &mut Queue, message: &Message, bytes: &[u8]) -> Result<(), Fault> {
        let headers = Headers::of(Service::new(Protocol::Sdp), bytes)?;
        let Some(header) = headers.get::<Sdp>() else { return Ok(()) };
        let len = u64::from(header.len());
        if len < headers.end() || (len > message.len && !message.is_partial) {
            return Err(Fault::Malformed(format!(
                "sdp.len is {len}, and the message has {} bytes",
                message.len
            )));
        }
        let (own, peer) = (message.sender, 1 - message.sender);
        let mut io = Io::new(message, "write");
        io.bytes = len - headers.end();
        io.data.insert_from(0, &message.data, headers.end()..len);
        let moved = headers.get().map_or(0, |size: &SdpSize| u64::from(size.bytes()));
        match header.mid() {
            SdpMessage::DATA => self.data(queue, message, io),
            SdpMessage::SRC_AVAIL | SdpMessage::SINK_AVAIL => {
                self.offer(queue, message, &headers, io)
            }
            SdpMessage::RDMA_RD_COMPL => {
                let Some(command) = queue.get((peer, self.ends[peer].sources.start)) else {
                    // Its offer was given up on, or is not in the capture.
                    self.ends[peer].sources.next();
                    return Ok(());
                };
                command.unsolicited += moved;
                if command.unsolicited >= command.io.bytes {
                    self.end_source(queue, message);
                }
            }
            // The peer will send the rest of its offers as Data.
            SdpMessage::SEND_SM => {
                (self.ends[peer].sources.clone()).for_each(|_| self.end_source(queue, message))
            }
            SdpMessage::RDMA_WR_COMPL => {
                let tag = self.ends[peer].sinks.next().unwrap_or(u64::MAX);
                let Some(mut command) = queue.take(tag, message) else { return Ok(()) };
                command.io.op = "write".into();
                command.waits_for_event = false;
                self.end_piece(queue, message, command, own, moved);
            }
            mid => {
                if mid == SdpMessage::SINK_AVAIL_CANCEL {
                    (self.ends[own].sinks.clone()).for_each(|_| self.void_sink(queue, own));
                }
                let mut io = Io::new(message, name_or(mid.name(), "mid", mid.0));
                if mid == SdpMessage::ABORT_CONN {
                    io.fail("the connection is aborted");
                }
                queue.one_way(message, io);
            }
        }
        Ok(())
    }
}

impl Sockets {
    fn place(&mut self, source: usize, io: &mut Io) {
        let sent = &mut self.ends[source].sent;
        io.place = Some(Place::Offset(*sent));
        *sent = sent.saturating_add(io.bytes);
    }

    fn data(&mut self, queue: &mut Queue, message: &Message, mut io: Io) {
        // An empty one only grants credits.
        if io.bytes > 0 {
            self.void_sink(queue, 1 - message.sender);
            self.place(message.sender, &mut io);
            queue.one_way(message, io);
        }
    }

    /// Data that is sent as a message fills the peer's oldest buffer, which ends that offer.
    fn void_sink(&mut self, queue: &mut Queue, owner: usize) {
        drop(self.ends[owner].sinks.next().and_then(|tag| queue.remove((owner, tag))));
    }

    fn offer(&mut self, queue: &mut Queue, message: &Message, headers: &Headers<'_>, mut io: Io) {
        let end = &mut self.ends[message.sender];
        let (tags, region, command) = if let Some(offer) = headers.get::<SdpSrcAvail>() {
            let unsolicited = std::mem::replace(&mut io.bytes, offer.len().into());
            let mut command = Command::new(io);
            command.unsolicited = unsolicited;
            (
                &mut end.sources,
                Region { rkey: offer.rkey(), va: offer.va(), len: offer.len() },
                command,
            )
        } else if let Some(offer) = headers.get::<SdpSinkAvail>() {
            // It may also carry data of the other stream.
            self.data(queue, message, io);
            let mut command = Command::new(Io::new(message, "sink-avail"));
            command.waits_for_event = true;
            let tags = &mut self.ends[message.sender].sinks;
            (tags, Region { rkey: offer.rkey(), va: offer.va(), len: offer.len() }, command)
        } else {
            return;
        };
        let tag = queue.begin(tags.end, message, command);
        tags.end += 1;
        queue.advertise(tag, Buffer::Data, region);
    }

    /// Ends the peer's oldest SrcAvail, with as much as came inline or was fetched.
    fn end_source(&mut self, queue: &mut Queue, message: &Message) {
        let source = 1 - message.sender;
        if let Some(command) =
            self.ends[source].sources.next().and_then(|tag| queue.take(tag, message))
        {
            let moved = command.unsolicited.min(command.io.bytes);
            self.end_piece(queue, message, command, source, moved);
        }
    }

    fn end_piece(
        &mut self,
        queue: &mut Queue,
        message: &Message,
        mut command: Box<Command>,
        source: usize,
        moved: u64,
    ) {
        command.io.bytes = moved;
        self.place(source, &mut command.io);
        command.io.set_status(true, Some("success"), 0);
        queue.finish(command, message);
    }
}
