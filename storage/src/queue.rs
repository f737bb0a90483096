//! The commands in flight on one connection, whatever its protocol.
//!
//! ```text
//! request --begin--> in flight --take, finish--> an Io      its tag ties the completion to it
//!                     |     ^         |
//!             advertise     transfer  +--abandon: its tag is reused, a limit, or the end
//! ```
//!
//! A command advertises regions of memory. Each RDMA READ or WRITE is tied to a command by the
//! region that it falls in, and its bytes go to their place in one of the command's buffers.

use std::collections::{BTreeMap, HashMap};

use foldhash::fast::RandomState;
use ibraw_check::Endpoint;
use ibraw_check::messages::{Channel, Extents, Message};
use ibraw_packets::headers::Operation;
use ibraw_packets::storage::Service;

use crate::timeline::Timeline;
use crate::{Io, Observer, Place, Problem, ProblemKind, Summary};

/// The most commands in flight on one queue. Beyond it, the oldest is listed as unfinished.
pub const MAX_COMMANDS: usize = 65_536;
/// The most regions of memory that one command advertises.
pub const MAX_REGIONS: usize = 4096;
const MAX_LISTED_TRANSFERS: usize = 64;
/// How many regions at or below an address are tried for a transfer.
const MAX_CANDIDATES: usize = 64;

/// Which end sent a command, and the number that its completion repeats.
pub(crate) type Tag = (usize, u64);

/// How much is wanted of each command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Depth {
    /// Only how it ended.
    Outcomes,
    /// Also its holes, and its share in the queue's totals.
    #[default]
    Totals,
    /// Also its bytes.
    Data,
}

/// What a region of memory is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Buffer {
    Data,
    /// A part of the request that did not fit in its SEND: an RPC call, or a table of descriptors.
    Request,
    /// A reply that does not fit in a SEND.
    Reply,
}

/// Memory that a command advertises.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Region {
    pub(crate) rkey: u32,
    pub(crate) va: u64,
    pub(crate) len: u32,
}

/// The end that owns a region, its key and address, and its command's number.
type RegionId = (usize, u32, u64, u64);

#[derive(Clone, Copy, Debug)]
struct Mapping {
    len: u32,
    buffer: Buffer,
    offset: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Command {
    pub(crate) io: Io,
    /// As much of the request as its protocol needs again when the completion comes.
    pub(crate) request: Extents,
    pub(crate) reply: Extents,
    /// It stays in flight until something happens, so its latency says nothing.
    pub(crate) waits_for_event: bool,
    /// The data may be shorter than `io.bytes`, and the completion does not say so.
    pub(crate) may_be_short: bool,
    /// Bytes of data that came without being fetched.
    pub(crate) unsolicited: u64,
    pub(crate) timeline: Timeline,
    number: u64,
    tag: Tag,
    regions: Vec<RegionId>,
    /// The bytes advertised so far for each [`Buffer`].
    pub(crate) advertised: [u64; 3],
}

impl Command {
    pub(crate) fn new(io: Io) -> Self {
        Self { io, ..Self::default() }
    }

    fn buffer(&mut self, buffer: Buffer) -> &mut Extents {
        match buffer {
            Buffer::Data => &mut self.io.data,
            Buffer::Request => &mut self.request,
            Buffer::Reply => &mut self.reply,
        }
    }

    fn footprint(&self) -> usize {
        let buffers = [&self.io.data, &self.request, &self.reply].map(Extents::footprint);
        let regions = self.regions.len() * 3 * size_of::<RegionId>();
        2 * size_of::<Self>() + buffers.iter().sum::<usize>() + regions + self.io.detail.len()
    }
}

#[derive(Debug)]
pub(crate) struct Queue {
    pub(crate) summary: Summary,
    depth: Depth,
    /// By their numbers, which count up.
    commands: BTreeMap<u64, Box<Command>>,
    last_number: u64,
    tags: HashMap<Tag, u64, RandomState>,
    regions: BTreeMap<RegionId, Mapping>,
    waiting_for_events: usize,
    /// The end that sent the first command.
    pub(crate) initiator: Option<usize>,
    /// What is ready for the observer.
    done: Vec<Io>,
    problems: Vec<Problem>,
}

impl Queue {
    pub(crate) fn new(channel: &Channel, service: Option<Service>, depth: Depth) -> Self {
        Self {
            summary: Summary::new(channel.id, service, channel.ends),
            depth,
            commands: BTreeMap::new(),
            last_number: 0,
            tags: HashMap::default(),
            regions: BTreeMap::new(),
            waiting_for_events: 0,
            initiator: None,
            done: Vec::new(),
            problems: Vec::new(),
        }
    }

    pub(crate) fn deliver(&mut self, observer: &mut dyn Observer) {
        self.problems.drain(..).for_each(|problem| observer.problem(problem));
        self.done.drain(..).for_each(|io| observer.io(io));
    }

    pub(crate) fn report(&mut self, kind: ProblemKind, message: &Message, text: String) {
        self.problems.push(Problem {
            kind,
            frame: message.frame,
            time: message.start,
            queue: Some(self.summary.queue),
            ends: self.ends_of(message),
            message: text,
        });
    }

    fn ends_of(&self, message: &Message) -> Option<[Endpoint; 2]> {
        Some([self.summary.ends[message.sender], self.summary.ends[1 - message.sender]])
    }

    /// Starts a command that `message` brought.
    pub(crate) fn begin(&mut self, tag: u64, message: &Message, mut command: Command) -> Tag {
        let tag = (message.sender, tag);
        if let Some(old) = self.remove(tag) {
            self.abandon(old, "no completion before its tag was reused");
        }
        if self.commands.len() >= MAX_COMMANDS
            && let Some(oldest) = self.take_oldest()
        {
            self.abandon(oldest, "given up on: too many commands are in flight");
        }
        self.last_number += 1;
        (command.number, command.tag) = (self.last_number, tag);
        command.timeline.add(message);
        command.io.ends = self.ends_of(message);
        self.waiting_for_events += usize::from(command.waits_for_event);
        self.tags.insert(tag, command.number);
        self.commands.insert(command.number, Box::new(command));
        self.initiator.get_or_insert(message.sender);
        let depth = self.commands.len() - self.waiting_for_events;
        self.summary.max_depth = self.summary.max_depth.max(depth);
        tag
    }

    pub(crate) fn get(&mut self, tag: Tag) -> Option<&mut Command> {
        self.commands.get_mut(self.tags.get(&tag)?).map(Box::as_mut)
    }

    /// Adds a region to the end of one of a command's buffers.
    pub(crate) fn advertise(&mut self, tag: Tag, buffer: Buffer, region: Region) {
        let Some(command) = self.get(tag) else { return };
        let offset = command.advertised[buffer as usize];
        command.advertised[buffer as usize] = offset.saturating_add(region.len.into());
        if region.len > 0 && command.regions.len() < MAX_REGIONS {
            let id = (tag.0, region.rkey, region.va, command.number);
            command.io.rkey.get_or_insert(region.rkey);
            command.regions.push(id);
            self.regions.insert(id, Mapping { len: region.len, buffer, offset });
        }
    }

    /// Gives an RDMA READ's or WRITE's bytes to their command. Returns that, and the buffer.
    pub(crate) fn transfer(&mut self, message: &Message) -> Option<(Tag, Buffer)> {
        let remote = message.remote?;
        let (mut done, mut owner) = (0, None);
        // One transfer can cover regions that adjoin.
        while done < message.len {
            let va = remote.va.wrapping_add(done);
            let Some((id, mapping)) = self.region_at(1 - message.sender, remote.rkey, va) else {
                break;
            };
            let command = self.commands.get_mut(&id.3)?;
            let skipped = va - id.2;
            let len = (u64::from(mapping.len) - skipped).min(message.len - done);
            let offset = mapping.offset.saturating_add(skipped);
            command.buffer(mapping.buffer).insert_from(offset, &message.data, done..done + len);
            if owner.replace((command.tag, mapping.buffer)).is_none() {
                command.timeline.add(message);
                if command.io.transfers.len() < MAX_LISTED_TRANSFERS {
                    command.io.transfers.push(message.frame);
                }
            }
            done += len;
        }
        if owner.is_some() && done < message.len {
            let excess = message.len - done;
            let text = format!(
                "a transfer reaches {excess} bytes past the memory that its command advertised"
            );
            self.report(ProblemKind::Malformed, message, text);
        }
        owner
    }

    /// Where commands share memory, the oldest that still lacks these bytes gets them.
    fn region_at(&mut self, owner: usize, rkey: u32, va: u64) -> Option<(RegionId, Mapping)> {
        let below = self.regions.range((owner, rkey, 0, 0)..=(owner, rkey, va, u64::MAX));
        let around =
            below.rev().take(MAX_CANDIDATES).filter(|(id, own)| va - id.2 < own.len.into());
        let (id, mapping) = around.min_by_key(|(id, mapping)| {
            let buffer = self.commands.get_mut(&id.3).map(|command| command.buffer(mapping.buffer));
            (
                buffer.is_some_and(|buffer| buffer.has(mapping.offset.saturating_add(va - id.2))),
                id.3,
            )
        })?;
        Some((*id, *mapping))
    }

    /// The command that a completion in `message` ends.
    pub(crate) fn take(&mut self, tag: u64, message: &Message) -> Option<Box<Command>> {
        let command = self.remove((1 - message.sender, tag));
        self.summary.unmatched += u64::from(command.is_none());
        command
    }

    fn take_oldest(&mut self) -> Option<Box<Command>> {
        self.remove(self.commands.values().next()?.tag)
    }

    pub(crate) fn remove(&mut self, tag: Tag) -> Option<Box<Command>> {
        let command = self.commands.remove(&self.tags.remove(&tag)?)?;
        for id in &command.regions {
            self.regions.remove(id);
        }
        self.waiting_for_events -= usize::from(command.waits_for_event);
        Some(command)
    }

    /// Lists a command whose status has been set from `completion`.
    pub(crate) fn finish(&mut self, mut command: Box<Command>, completion: &Message) {
        command.timeline.add(completion);
        let Command { io, timeline, .. } = &mut *command;
        io.completion = Some(completion.last_frame);
        io.timing = Some(std::mem::take(timeline).split(io.time..completion.end));
        self.list(*command);
    }

    pub(crate) fn abandon_all(&mut self, why: &'static str) {
        while let Some(command) = self.take_oldest() {
            self.abandon(command, why);
        }
    }

    fn abandon(&mut self, mut command: Box<Command>, why: &'static str) {
        command.io.status =
            if command.waits_for_event { "waiting for an event" } else { why }.into();
        self.list(*command);
    }

    /// Lists a message that has no completion but the transport's answer.
    pub(crate) fn one_way(&mut self, message: &Message, mut io: Io) {
        match (message.refusal, message.answered) {
            (Some(nak), _) => io.fail(format!("refused with {nak}")),
            _ if io.ok.is_some() => {}
            (None, Some(_)) => (io.ok, io.status) = (Some(true), "acknowledged".into()),
            (None, None) => io.status = "no acknowledgement in the capture".into(),
        }
        io.timing = message.answered.map(|answered| {
            let mut timeline = Timeline::default();
            timeline.add(message);
            timeline.add_moving(message.start..answered);
            timeline.split(message.start..answered.max(message.end))
        });
        io.ends = self.ends_of(message);
        self.list(Command::new(io));
    }

    /// Lists a message that belongs to no command.
    pub(crate) fn plain(&mut self, mut message: Message) {
        let op = match message.operation {
            Operation::Send => "send",
            Operation::Write => "write",
            Operation::ReadRequest => "read",
            Operation::CmpSwap => "cmp-swap",
            Operation::FetchAdd => "fetch-add",
            Operation::Flush => "flush",
            Operation::AtomicWrite => "atomic-write",
            _ => "other",
        };
        let mut io = Io::new(&message, op);
        io.place = message.remote.map(|remote| Place::Address(remote.va));
        io.rkey = message.remote.map(|remote| remote.rkey).or(message.invalidates);
        if message.operation.has_payload() || message.operation == Operation::ReadRequest {
            (io.bytes, io.data) = (message.len, std::mem::take(&mut message.data));
        }
        if message.is_partial {
            io.detail = "(in part)".into();
        }
        let service = self.summary.service.take();
        self.one_way(&message, io);
        self.summary.service = service;
    }

    fn list(&mut self, command: Command) {
        let Command { mut io, waits_for_event, may_be_short, .. } = command;
        (io.protocol, io.queue) =
            (self.summary.service.map(|own| own.protocol), self.summary.queue);
        let moved = io.data.end();
        if may_be_short && io.ok == Some(true) && moved > 0 && self.summary.missed_packets == 0 {
            io.bytes = io.bytes.min(moved);
        }
        if self.depth == Depth::Outcomes {
            return self.done.push(io);
        }
        let keeps_data = self.depth == Depth::Data;
        // A command that failed or hangs may rightly have moved only some of its data, or none.
        let expected = if io.ok == Some(true) { io.bytes } else { moved.min(io.bytes) };
        io.holes = if keeps_data { io.data.unkept(expected) } else { io.data.holes(expected) };
        if moved > io.bytes || !keeps_data {
            // What lies beyond is padding, and without all its bytes the data only misleads.
            let all = std::mem::take(&mut io.data);
            io.data.insert_from(0, &all, 0..if keeps_data { io.bytes } else { 0 });
        }
        self.summary.add(&mut io, waits_for_event);
        self.done.push(io);
    }

    pub(crate) fn footprint(&self) -> usize {
        self.commands.values().map(|command| command.footprint()).sum()
    }
}
