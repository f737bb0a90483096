//! Both directions of a channel, and the order in which their messages come out.

use ibraw_packets::Psn;
use ibraw_packets::headers::{Operation, Syndrome, Transport};

use super::segment::Segment;
use super::stream::{Context, Stream, Urgency};
use super::{Channel, Flow, MAX_MESSAGE_DATA, MAX_WAITING_MESSAGES, Sink};

#[derive(Debug)]
pub(super) struct Duplex {
    pub(super) channel: Channel,
    /// The requests that each end sends.
    pub(super) streams: [Stream; 2],
    /// The packets that each end sends, where they are known.
    pub(super) flows: [Option<Flow>; 2],
    pub(super) mtu: Option<u64>,
    /// The UDP source port of its first packet. Both directions often have the same.
    pub(super) udp_port: Option<u16>,
    pub(super) last_frame: u64,
}

impl Duplex {
    pub(super) fn request(&mut self, sender: usize, segment: Segment<'_>, sink: &mut dyn Sink) {
        self.mtu = segment.mtu().or(self.mtu);
        let is_datagram = self.channel.transport == Transport::Ud;
        let psn = match self.streams[sender].locate(segment.psn) {
            Some(psn) if !is_datagram => psn,
            _ => self.restart(sender, segment.psn, sink),
        };
        self.with_context(sink, |streams, context| streams[sender].request(psn, segment, context));
        self.release(Urgency::Patient, sink);
    }

    fn restart(&mut self, sender: usize, psn: Psn, sink: &mut dyn Sink) -> u64 {
        if self.streams[sender].is_busy() {
            self.release(Urgency::Final, sink);
        }
        self.streams[sender].start_at(psn)
    }

    pub(super) fn response(
        &mut self,
        sender: usize,
        segment: Segment<'_>,
        syndrome: Option<Syndrome>,
        sink: &mut dyn Sink,
    ) {
        self.mtu = segment.mtu().or(self.mtu);
        let stream = &mut self.streams[1 - sender];
        let Some(psn) = stream.locate(segment.psn) else { return };
        match syndrome.filter(|syndrome| !syndrome.is_ack()) {
            _ if segment.operation == Operation::ReadResponse => stream.read_response(psn, segment),
            None => stream.acknowledge(psn + 1, segment.time),
            Some(nak) => {
                stream.acknowledge(psn, segment.time);
                if nak.is_nak() && nak != Syndrome::NAK_PSN_SEQUENCE {
                    stream.refuse(psn, nak, segment.time);
                }
            }
        }
        self.release(Urgency::Patient, sink);
    }

    fn with_context(&mut self, sink: &dyn Sink, work: impl FnOnce(&mut [Stream; 2], &Context<'_>)) {
        let bytes_to_keep =
            |operation| sink.bytes_to_keep(&self.channel, operation).min(MAX_MESSAGE_DATA);
        work(&mut self.streams, &Context { mtu: self.mtu, bytes_to_keep: &bytes_to_keep });
    }

    fn is_crowded(&self) -> bool {
        self.streams.iter().map(Stream::waiting).sum::<usize>() > MAX_WAITING_MESSAGES
    }

    /// Hands out the messages that are settled, in the order in which they began. So a command
    /// comes before the transfers that it causes, and those before its completion.
    pub(super) fn release(&mut self, least: Urgency, sink: &mut dyn Sink) {
        let is_reliable = self.channel.transport.is_reliable();
        loop {
            let is_crowded = least == Urgency::Patient && self.is_crowded();
            let urgency = if is_crowded { Urgency::Crowded } else { least };
            if self.streams.iter().any(Stream::has_gap) {
                self.with_context(sink, |streams, context| {
                    streams.iter_mut().for_each(|own| own.skip_gaps(urgency, is_reliable, context));
                });
            }
            let fronts = (0..2).filter_map(|end| Some((self.streams[end].front()?, end)));
            // A long message that is still arriving is not cut short to make room.
            let first = fronts.min_by_key(|(entry, _)| (is_crowded && entry.is_open, entry.order));
            let Some((_, sender)) = first else { return };
            let is_settled = self.streams[sender].is_front_settled(is_reliable)
                && !self.streams.iter().any(Stream::is_behind);
            // Giving up on a gap may just have made it crowded.
            if urgency == Urgency::Patient && !is_settled && !self.is_crowded() {
                return;
            }
            if let Some(mut message) = self.streams[sender].pop() {
                message.sender = sender;
                sink.message(&self.channel, message);
            }
        }
    }
}
