//! The requests of one direction, on their way from packets to messages.
//!
//! ```text
//!  packet at `next` ------------------------> queue --(answered, or given up on)--> the sink
//!  packet above it --> early --(gap filled, ---^  ^
//!                               or given up on)   |
//!  packet below it: a resend; ACK; READ response -+  each updates its message in the queue
//! ```
//!
//! A message waits for its answer because only then is it known whether it had to be resent.
//! PSNs are unwrapped to 64 bits here.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use ibraw_packets::headers::{Operation, Syndrome};
use ibraw_packets::{MTUS, Psn, Timestamp};

use super::segment::Segment;
use super::{Extents, MAX_EARLY_PACKETS, Message};

/// A PSN further than this from the expected one is no loss or resend: the QP has restarted.
const MAX_JUMP: u32 = 1 << 20;
/// How many packets may overtake one that is known not to be resent, before it counts as a hole.
const REORDER_WINDOW: usize = 64;
const SMALLEST_MTU: u64 = MTUS[0] as u64;
const LARGEST_MTU: u64 = MTUS[MTUS.len() - 1] as u64;

/// What a stream needs to know of its channel.
pub(super) struct Context<'a> {
    pub(super) mtu: Option<u64>,
    pub(super) bytes_to_keep: &'a dyn Fn(Operation) -> u64,
}

/// A message in the queue.
#[derive(Debug)]
pub(super) struct Entry {
    message: Message,
    psns: Range<u64>,
    /// Its place among the other direction's messages: usually its frame.
    pub(super) order: u64,
    /// Whether more request packets are to come.
    pub(super) is_open: bool,
    /// The payload bytes of its request packets so far, or for a READ those of its responses.
    progress: u64,
    bytes_to_keep: u64,
}

impl Entry {
    fn is_read(&self) -> bool {
        self.message.operation == Operation::ReadRequest
    }

    /// Returns how many of the packet's bytes are new.
    fn store(&mut self, offset: u64, segment: &Segment<'_>) -> u64 {
        let recorded = segment.bytes.len() as u64;
        let kept = self.bytes_to_keep.saturating_sub(offset).min(recorded);
        self.message.data.insert(offset, recorded, &segment.bytes[..kept as usize])
    }

    fn resent(&mut self, time: Timestamp) {
        self.message.recovered_during(self.message.end..time.max(self.message.end));
    }

    /// Ends a message whose last packet is missing.
    fn cut(&mut self) {
        if std::mem::take(&mut self.is_open) && self.message.remote.is_none() {
            self.message.is_partial = true;
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Stream {
    /// The PSN after those in the queue; 0 until one is known.
    next: u64,
    /// The responder has taken all PSNs before this one.
    acked: u64,
    queue: VecDeque<Entry>,
    /// How many at the queue's front have been acknowledged.
    answered: usize,
    /// Requests that came after a gap.
    early: BTreeMap<u64, Segment<'static>>,
    /// READ responses that came before their request was taken.
    early_responses: BTreeMap<u64, Segment<'static>>,
    gap_since: Option<Timestamp>,
    /// The packets that were given up on since the last one taken.
    missed: u64,
    /// The PSN and length of the latest request, if it is a READ and the path MTU was unknown.
    unsized_read: Option<(u64, u64)>,
}

impl Stream {
    /// Forgets everything, and expects `psn` next. Returns it unwrapped.
    pub(super) fn start_at(&mut self, psn: Psn) -> u64 {
        // Far from zero, so that PSNs before the first can be told too.
        let next = (1 << 32) + u64::from(psn.get());
        *self = Self { next, acked: next, ..Self::default() };
        next
    }

    pub(super) fn is_busy(&self) -> bool {
        !self.queue.is_empty() || !self.early.is_empty()
    }

    /// The unwrapped PSN, if it is near enough to belong to this stream.
    pub(super) fn locate(&self, psn: Psn) -> Option<u64> {
        let offset = psn.offset_from(Psn::new(self.next as u32));
        (self.next > 0 && offset.unsigned_abs() <= MAX_JUMP)
            .then(|| self.next.wrapping_add_signed(offset.into()))
    }

    /// Whether a response with this PSN would answer a request that is waiting.
    pub(super) fn awaits(&self, psn: Psn) -> bool {
        let first = self.queue.front().map_or(self.next, |entry| entry.psns.start);
        self.locate(psn).is_some_and(|psn| (first..self.next).contains(&psn))
    }

    /// Whether the responder has taken packets that the capture has not shown yet.
    pub(super) fn is_behind(&self) -> bool {
        self.acked > self.next
    }

    pub(super) fn has_gap(&self) -> bool {
        self.is_behind() || !self.early.is_empty()
    }

    pub(super) fn waiting(&self) -> usize {
        self.queue.len()
    }

    pub(super) fn footprint(&self) -> usize {
        let early = self.early.values().chain(self.early_responses.values());
        let packets = early.map(|segment| size_of::<Segment<'_>>() + segment.bytes.len());
        let messages = self.queue.iter().map(|entry| entry.message.data.footprint());
        packets.chain(messages).sum::<usize>() + self.queue.capacity() * size_of::<Entry>()
    }

    pub(super) fn request(&mut self, psn: u64, segment: Segment<'_>, context: &Context<'_>) {
        if psn < self.next {
            if let Some(entry) = self.entry_at(psn)
                && psn < entry.psns.end
                && (entry.message.answered.is_none() || entry.is_read())
            {
                entry.resent(segment.time);
            }
        } else if self.is_next(psn) {
            // What the responder already had was only recorded late, and delayed nothing.
            let since = self.gap_since.filter(|since| psn >= self.acked && *since <= segment.time);
            let stall = since.map(|since| since..segment.time);
            self.take(psn, &segment, stall.clone(), context);
            if let Some(entry) = self.queue.back_mut().filter(|_| psn < self.acked) {
                // It goes before the other direction's messages, which it may have caused.
                entry.order = 0;
            }
            self.take_early(stall, context);
        } else {
            self.gap_since.get_or_insert(segment.time);
            self.early.entry(psn).or_insert_with(|| segment.into_owned());
        }
    }

    fn is_next(&self, psn: u64) -> bool {
        let follows = |(first, len): (u64, u64)| {
            MTUS.iter().any(|mtu| first + len.div_ceil(*mtu as u64) == psn)
        };
        psn == self.next || self.unsized_read.is_some_and(follows)
    }

    /// The last message that starts at or before `psn`.
    fn entry_at(&mut self, psn: u64) -> Option<&mut Entry> {
        let after = self.queue.partition_point(|entry| entry.psns.start <= psn);
        self.queue.get_mut(after.checked_sub(1)?)
    }

    fn take_early(&mut self, stall: Option<Range<Timestamp>>, context: &Context<'_>) {
        while let Some(psn) = self.early.keys().next().copied()
            && (psn < self.next || self.is_next(psn))
        {
            if let Some(segment) = self.early.remove(&psn).filter(|_| psn >= self.next) {
                self.take(psn, &segment, stall.clone(), context);
            }
        }
        if self.early.is_empty() {
            self.gap_since = None;
        }
    }

    /// Adds the packet that is next in order.
    fn take(
        &mut self,
        psn: u64,
        segment: &Segment<'_>,
        stall: Option<Range<Timestamp>>,
        context: &Context<'_>,
    ) {
        let missed = std::mem::take(&mut self.missed);
        let mtu = context.mtu.unwrap_or(LARGEST_MTU);
        if let Some(read) = self.queue.back_mut().filter(|_| self.unsized_read.is_some()) {
            // The request after a READ shows how many PSNs that took.
            read.psns.end = psn;
        }
        let continues = |entry: &&mut Entry| {
            let fits = entry.progress + missed * mtu + segment.len <= entry.message.len;
            entry.is_open
                && !segment.position.starts()
                && entry.message.operation == segment.operation
                && (missed == 0 || fits || entry.message.remote.is_none())
        };
        if let Some(entry) = self.queue.back_mut().filter(continues) {
            entry.progress += missed * mtu;
        } else {
            self.queue.back_mut().into_iter().for_each(Entry::cut);
            self.open(psn, segment, missed, context);
        }
        let Some(entry) = self.queue.back_mut() else { return };
        let is_read = entry.is_read();
        if !is_read {
            entry.store(entry.progress, segment);
            entry.progress += segment.len;
        }
        let message = &mut entry.message;
        message.len = message.len.max(entry.progress);
        (message.immediate, message.invalidates) = (segment.immediate, segment.invalidates);
        message.last_frame = segment.frame;
        message.start = message.start.min(segment.time);
        message.end = message.end.max(segment.time);
        stall.into_iter().for_each(|stall| message.recovered_during(stall));
        self.next = psn + if is_read { message.len.div_ceil(mtu).max(1) } else { 1 };
        self.unsized_read = (is_read && context.mtu.is_none()).then_some((psn, message.len));
        (entry.psns.end, entry.is_open) = (self.next, !segment.position.ends());
        self.mark_answered(segment.time);
        while let Some(first) = self.early_responses.first_entry()
            && *first.key() < self.next + u64::from(self.unsized_read.is_some())
        {
            let (psn, response) = first.remove_entry();
            self.place_response(psn, &response);
        }
    }

    fn open(&mut self, psn: u64, segment: &Segment<'_>, missed: u64, context: &Context<'_>) {
        let is_partial = !segment.position.starts();
        let message = Message {
            sender: 0,
            operation: segment.operation,
            psn: segment.psn,
            frame: segment.frame,
            last_frame: segment.frame,
            start: segment.time,
            end: segment.time,
            answered: None,
            refusal: None,
            recovery: None,
            remote: segment.remote.map(|(remote, _)| remote),
            immediate: None,
            invalidates: None,
            len: segment.remote.map_or(0, |(_, len)| len),
            data: Extents::default(),
            is_partial,
            missed_before: missed,
        };
        self.queue.push_back(Entry {
            message,
            psns: psn..psn,
            order: segment.frame,
            is_open: true,
            // At least one full packet came before one that starts no message.
            progress: if is_partial { context.mtu.unwrap_or(SMALLEST_MTU) } else { 0 },
            bytes_to_keep: (context.bytes_to_keep)(segment.operation),
        });
    }

    /// Notes that the responder has taken all PSNs before `end`.
    pub(super) fn acknowledge(&mut self, end: u64, time: Timestamp) {
        self.acked = self.acked.max(end);
        self.mark_answered(time);
    }

    fn mark_answered(&mut self, time: Timestamp) {
        while let Some(entry) = self.queue.get_mut(self.answered)
            && !entry.is_open
            && entry.psns.end <= self.acked
        {
            entry.message.answered.get_or_insert(time.max(entry.message.end));
            self.answered += 1;
        }
    }

    pub(super) fn refuse(&mut self, psn: u64, syndrome: Syndrome, time: Timestamp) {
        if let Some(entry) = self.entry_at(psn).filter(|entry| psn < entry.psns.end) {
            (entry.message.refusal, entry.message.answered) = (Some(syndrome), Some(time));
        }
    }

    pub(super) fn read_response(&mut self, psn: u64, segment: Segment<'_>) {
        let time = segment.time;
        if !self.place_response(psn, &segment)
            && psn >= self.next
            && self.early_responses.len() < MAX_EARLY_PACKETS
        {
            self.early_responses.insert(psn, segment.into_owned());
        }
        self.acknowledge(psn + 1, time);
    }

    /// Returns whether the response belongs to a READ in the queue.
    fn place_response(&mut self, psn: u64, segment: &Segment<'_>) -> bool {
        let may_reach_further = self.unsized_read.is_some();
        let Some(entry) = self.entry_at(psn).filter(|entry| entry.is_read()) else { return false };
        let (index, len) = (psn - entry.psns.start, entry.message.len);
        let offset = match segment.mtu() {
            Some(mtu) => index * mtu,
            None => len.saturating_sub(segment.len),
        };
        let is_inside =
            psn < entry.psns.end || (may_reach_further && index * SMALLEST_MTU <= offset);
        if !is_inside || offset + segment.len > len {
            return false;
        }
        if entry.message.data.has(offset) {
            entry.resent(segment.time);
        } else {
            entry.store(offset, segment);
            entry.progress += segment.len;
            entry.message.last_frame = segment.frame;
            entry.message.end = entry.message.end.max(segment.time);
        }
        let first = entry.psns.start;
        let end = segment.mtu().map_or(psn + 1, |mtu| first + len.div_ceil(mtu));
        if self.unsized_read.take_if(|(read, _)| *read == first).is_some() {
            self.next = self.next.max(end);
            self.queue.back_mut().into_iter().for_each(|entry| entry.psns.end = self.next);
        }
        true
    }

    /// Gives up on gaps that will not be filled, or can be waited for no longer.
    pub(super) fn skip_gaps(&mut self, urgency: Urgency, is_reliable: bool, context: &Context<'_>) {
        while self.has_gap() {
            let overtaking = self.early.len() + self.early_responses.len();
            let no_resend = self.is_behind() || !is_reliable;
            let gives_up = urgency == Urgency::Final
                || self.early.len() > MAX_EARLY_PACKETS
                || (no_resend && (urgency == Urgency::Crowded || overtaking > REORDER_WINDOW));
            let acked = self.is_behind().then_some(self.acked);
            let resume = self.early.keys().next().copied().into_iter().chain(acked).min();
            let Some(resume) = resume.filter(|_| gives_up) else { return };
            self.missed += resume.saturating_sub(self.next);
            (self.next, self.unsized_read) = (resume.max(self.next), None);
            self.early_responses = self.early_responses.split_off(&resume);
            self.take_early(None, context);
        }
    }

    pub(super) fn front(&self) -> Option<&Entry> {
        self.queue.front()
    }

    /// Whether nothing more can be learnt about the first message.
    pub(super) fn is_front_settled(&self, is_reliable: bool) -> bool {
        self.front().is_some_and(|entry| match &entry.message {
            Message { refusal: Some(_), .. } => true,
            _ if entry.is_open => false,
            // The requester may still ask again, until it has moved on to a later request.
            message if entry.is_read() => {
                entry.progress >= message.len && self.acked > entry.psns.end
            }
            message => message.answered.is_some() || !is_reliable,
        })
    }

    pub(super) fn pop(&mut self) -> Option<Message> {
        let mut entry = self.queue.pop_front()?;
        self.answered = self.answered.saturating_sub(1);
        entry.cut();
        Some(entry.message)
    }

    pub(super) fn shrink(&mut self) {
        self.queue.shrink_to_fit();
    }
}

/// How long a channel can go on waiting for packets and answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Urgency {
    Patient,
    /// Too many messages are waiting.
    Crowded,
    /// Everything must come out now.
    Final,
}
