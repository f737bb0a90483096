//! Takes frames in, and hands each connection's messages to its protocol.

use std::collections::HashMap;

use foldhash::fast::RandomState;
use ibraw_check::messages::{Channel, MAX_MESSAGE_DATA, Message, Reassembler, Sink};
use ibraw_packets::headers::{Operation, Transport};
use ibraw_packets::storage::{Protocol, Service};
use ibraw_packets::{Packet, Record};

use crate::protocols::{self, Dialect};
use crate::queue::{Depth, Queue};
use crate::{Io, Problem, StaleKeys, Summary};

/// The most bytes that all commands in flight take. Beyond it, those of the fullest queues are
/// listed as unfinished.
pub const MAX_COMMAND_BYTES: usize = 256 << 20;
/// Memory is added up again after this many bytes of messages.
const AUDIT_INTERVAL: usize = MAX_COMMAND_BYTES / 8;
/// What a message may cost beyond its bytes.
const MESSAGE_OVERHEAD: usize = 1024;

/// Takes what a [`Tracker`] finds.
pub trait Observer {
    /// A command has ended, or will not be seen to.
    fn io(&mut self, io: Io);

    /// Something else is wrong.
    fn problem(&mut self, _problem: Problem) {}

    /// A queue that had messages has ended.
    fn summary(&mut self, _summary: Summary) {}
}

/// Follows the commands in a stream of frames, in bounded memory.
#[derive(Debug, Default)]
pub struct Tracker {
    messages: Reassembler,
    keys: StaleKeys,
    queues: Queues,
}

/// A queue, and its protocol if one is known.
type Followed = (Queue, Option<Box<dyn Dialect>>);

#[derive(Debug, Default)]
struct Queues {
    open: HashMap<u64, Followed, RandomState>,
    assumed: Option<Protocol>,
    depth: Depth,
    bytes_since_audit: usize,
}

impl Tracker {
    /// A tracker that also lists the plain messages of connections of no known protocol.
    pub fn new() -> Self {
        Self::default()
    }

    /// A tracker that is given only sound frames, and spends no time on statistics, nor on
    /// connections whose CM REQ names no protocol.
    pub(crate) fn for_checker() -> Self {
        let messages = Reassembler::selecting(|request| Service::of_request(request).is_some());
        let queues = Queues { depth: Depth::Outcomes, ..Queues::default() };
        Self { messages, queues, ..Self::default() }.trusting_crcs()
    }

    /// Takes every ICRC to be right, for a caller that has already left the wrong ones out.
    #[must_use]
    pub fn trusting_crcs(self) -> Self {
        Self { messages: self.messages.trusting_crcs(), keys: self.keys.trusting_crcs(), ..self }
    }

    /// Reads RC connections as `protocol`, unless their CM REQ names another.
    #[must_use]
    pub fn assuming(mut self, protocol: Protocol) -> Self {
        self.queues.assumed = Some(protocol);
        self
    }

    /// Keeps each command's bytes, for [`Io::data`].
    #[must_use]
    pub fn keeping_data(mut self) -> Self {
        self.queues.depth = Depth::Data;
        self
    }

    /// Whether only a MAD or a SEND with Invalidate would change anything, so that other frames
    /// need not be pushed.
    #[inline]
    pub(crate) fn is_idle(&self) -> bool {
        self.messages.is_idle() && self.keys.is_empty()
    }

    /// How many packets were left out for a wrong ICRC.
    pub fn damaged_packets(&self) -> u64 {
        self.messages.damaged_packets()
    }

    /// Takes the next frame. Results refer to it by `number`.
    pub fn push(&mut self, number: u64, packet: &Packet<'_>, observer: &mut dyn Observer) {
        if let Some(problem) = self.keys.push(number, packet) {
            observer.problem(problem);
        }
        self.messages.push(number, packet, &mut Delivery { queues: &mut self.queues, observer });
    }

    /// Lists the commands that are still in flight, and ends every queue.
    pub fn finish(mut self, observer: &mut dyn Observer) {
        self.messages.finish(&mut Delivery { queues: &mut self.queues, observer });
    }
}

fn service_of(channel: &Channel, assumed: Option<Protocol>) -> Option<Service> {
    let assumed = assumed.filter(|_| channel.transport == Transport::Rc).map(Service::new);
    channel.request.as_ref().and_then(Service::of_request).or(assumed)
}

struct Delivery<'a> {
    queues: &'a mut Queues,
    observer: &'a mut dyn Observer,
}

impl Sink for Delivery<'_> {
    fn message(&mut self, channel: &Channel, message: Message) {
        let queues = &mut *self.queues;
        let (assumed, depth) = (queues.assumed, queues.depth);
        let (queue, dialect) = queues.open.entry(channel.id).or_insert_with(|| {
            let service = service_of(channel, assumed);
            (Queue::new(channel, service, depth), service.map(protocols::dialect))
        });
        queues.bytes_since_audit += message.data.footprint() + MESSAGE_OVERHEAD;
        queue.summary.ends = channel.ends;
        queue.summary.missed_packets += message.missed_before;
        match dialect {
            Some(dialect) => protocols::follow(dialect.as_mut(), queue, message),
            None => queue.plain(message),
        }
        queue.deliver(self.observer);
        if queues.bytes_since_audit > AUDIT_INTERVAL {
            self.audit();
        }
    }

    fn closed(&mut self, channel: &Channel) {
        let Some((mut queue, _)) = self.queues.open.remove(&channel.id) else { return };
        queue.abandon_all("no completion in the capture");
        queue.deliver(self.observer);
        let first = queue.initiator.unwrap_or(0);
        queue.summary.ends = [channel.ends[first], channel.ends[1 - first]];
        self.observer.summary(queue.summary);
    }

    fn bytes_to_keep(&self, channel: &Channel, operation: Operation) -> u64 {
        if self.queues.depth == Depth::Data {
            return MAX_MESSAGE_DATA;
        }
        let open = self.queues.open.get(&channel.id);
        let service = open
            .map_or_else(|| service_of(channel, self.queues.assumed), |own| own.0.summary.service);
        service.map_or(0, |service| protocols::header_bytes(service.protocol, operation))
    }
}

impl Delivery<'_> {
    #[cold]
    fn audit(&mut self) {
        self.queues.bytes_since_audit = 0;
        let size = |(queue, dialect): &Followed| {
            queue.footprint() + dialect.as_ref().map_or(0, |own| own.footprint())
        };
        let mut sizes: Vec<_> = self.queues.open.values_mut().map(|own| (size(own), own)).collect();
        let mut total: usize = sizes.iter().map(|(size, _)| size).sum();
        sizes.sort_by_key(|(size, (queue, _))| (*size, queue.summary.queue));
        while total > MAX_COMMAND_BYTES
            && let Some((size, (queue, dialect))) = sizes.pop()
        {
            dialect.iter_mut().for_each(|dialect| dialect.shed());
            queue.abandon_all("given up on: the commands in flight take too much memory");
            queue.deliver(self.observer);
            total -= size;
        }
    }
}

/// All that a [`Tracker`] finds, for captures whose data fits in memory.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The commands and plain messages, in the order of their first frames.
    pub ios: Vec<Io>,
    /// The problems.
    pub problems: Vec<Problem>,
    /// The queues.
    pub summaries: Vec<Summary>,
}

impl Report {
    /// Follows `records`, numbering them from 1, and keeps the data.
    pub fn of<'a>(records: impl IntoIterator<Item = Record<'a>>) -> Self {
        Self::with(Tracker::new().keeping_data(), records)
    }

    /// The same, with a tracker that was set up otherwise.
    pub fn with<'a>(mut tracker: Tracker, records: impl IntoIterator<Item = Record<'a>>) -> Self {
        let mut report = Self::default();
        for (number, record) in (1..).zip(records) {
            tracker.push(number, &Packet::new(record), &mut report);
        }
        tracker.finish(&mut report);
        report.ios.sort_by_key(|io| io.frame);
        report
    }
}

impl Observer for Report {
    fn io(&mut self, io: Io) {
        self.ios.push(io);
    }

    fn problem(&mut self, problem: Problem) {
        self.problems.push(problem);
    }

    fn summary(&mut self, summary: Summary) {
        self.summaries.push(summary);
    }
}
