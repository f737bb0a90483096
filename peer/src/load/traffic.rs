//! The messages of a load: which QP posts what, and what each completion proves.
//!
//! All data is cut from one random pattern, each message at another shift, so memory does not grow
//! with the messages, and no message passes for another.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use hdrhistogram::Histogram;
use ibraw_packets::{Psn, Timestamp};

use super::counter::Counter;
use super::{LoadConfig, LoadFailure, Problem, QpSummary, Workload};
use crate::region::Span;
use crate::units::{ATOMIC_SIZE, packet_count};
use crate::{
    Access, Completion, Error, Offer, Region, Requester, RequesterConfig, Status, WorkRequest,
    rping,
};

/// How many shifts the pattern has. It is a prime, so that every stride visits them all.
const SHIFTS: u64 = 65521;
const SHIFT_STRIDE: u64 = 40499;
/// The most different messages that verified READs find in one region.
const READ_SLOTS: u64 = 16;
const LATENCY_DIGITS: u8 = 3;

/// Why a work request was posted.
#[derive(Clone, Copy, Debug)]
enum Purpose {
    /// It is one of the load's messages.
    Message,
    /// It reads back the WRITE that began at this PSN, which frees a slot.
    ReadBack {
        slot: u32,
        written: Psn,
    },
    FirstValue,
    FinalValue,
    /// Only its success matters.
    Support,
}

/// What the peer owes for the SEND that began at `psn`.
#[derive(Clone, Debug)]
enum Owed {
    Echo {
        psn: Psn,
        data: Range<usize>,
    },
    /// The go-ahead of an rping server that has read the text.
    PingRead {
        psn: Psn,
        started: Timestamp,
    },
    /// The same once it has written the text back.
    PingWritten {
        psn: Psn,
        started: Timestamp,
    },
}

impl Owed {
    fn psn(&self) -> Psn {
        let (Self::Echo { psn, .. } | Self::PingRead { psn, .. } | Self::PingWritten { psn, .. }) =
            self;
        *psn
    }
}

/// One QP.
#[derive(Debug, Default)]
pub(super) struct Stream {
    pub(super) summary: QpSummary,
    pub(super) is_open: bool,
    /// When the RNR NAKs since its last completion began.
    pub(super) refused_since: Option<Timestamp>,
    /// Where its first flushed request stood.
    pub(super) flushed_at: Option<(Psn, usize)>,
    next_psn: Psn,
    begun: u64,
    area: usize,
    counter: usize,
    /// The fewest steps of its counter that its next atomic can find.
    floor: u64,
    posted: VecDeque<Purpose>,
    owed: VecDeque<Owed>,
}

/// A region of the peer, and the QPs that share it. It is divided into slots of a message each.
#[derive(Debug)]
struct Area {
    va: u64,
    rkey: u32,
    size: u64,
    first_user: usize,
    users: u64,
    slots: u64,
    /// A verified WRITE has its slot to itself until it has been read back.
    free_slots: VecDeque<u32>,
    /// A stream's index, once for each message that its depth lets it begin.
    waiting: VecDeque<u32>,
}

#[derive(Debug)]
pub(super) struct Traffic {
    pub(super) config: LoadConfig,
    pub(super) requester: Requester,
    pub(super) streams: Vec<Stream>,
    areas: Vec<Area>,
    area_by_address: HashMap<(u64, u32), usize>,
    counters: Vec<Counter>,
    /// Work requests that have not completed, and messages that the peer owes.
    pub(super) posted: u64,
    pub(super) owed: u64,
    pub(super) is_stopping: bool,
    begun: u64,
    begun_bytes: u64,
    pub(super) messages: u64,
    pub(super) bytes: u64,
    pub(super) verified_bytes: u64,
    pub(super) latency: Histogram<u64>,
}

impl Traffic {
    pub(super) fn new(config: LoadConfig, first_qpn: u32) -> Result<Self, Error> {
        let size = config.size as usize;
        let region = if config.workload == Workload::Rping {
            let texts_and_copies = vec![0; 2 * size * config.qps as usize];
            Region { access: Access::READ | Access::WRITE, ..Region::new(texts_and_copies) }
        } else {
            let mut pattern = vec![0; size + SHIFTS as usize];
            fastrand::Rng::with_seed(config.seed).fill(&mut pattern);
            Region { access: Access::NONE, ..Region::new(pattern) }
        };
        let requester = Requester::new(RequesterConfig {
            region,
            rate: config.rate,
            window: Some(config.window),
            backlog: config.qp.ack_timeout.filter(|_| config.spares_slow_peer).map(|it| it / 4),
            obey_pauses: config.obey_pauses,
            ..RequesterConfig::default()
        })?;
        let stream =
            |qpn| Stream { summary: QpSummary { qpn, ..Default::default() }, ..Stream::default() };
        Ok(Self {
            streams: (first_qpn..first_qpn + config.qps).map(stream).collect(),
            config,
            requester,
            areas: Vec::new(),
            area_by_address: HashMap::new(),
            counters: Vec::new(),
            posted: 0,
            owed: 0,
            is_stopping: false,
            begun: 0,
            begun_bytes: 0,
            messages: 0,
            bytes: 0,
            verified_bytes: 0,
            latency: Histogram::new(LATENCY_DIGITS)
                .map_err(|error| Error::new(error.to_string()))?,
        })
    }

    /// The index of the stream with this QP number, if there is one.
    pub(super) fn index_of(&self, qpn: u32) -> Option<usize> {
        let index = qpn.checked_sub(self.streams[0].summary.qpn)? as usize;
        (index < self.streams.len()).then_some(index)
    }

    pub(super) fn failure(
        &self,
        index: usize,
        place: Option<(Psn, usize)>,
        problem: Problem,
    ) -> LoadFailure {
        let Stream { summary, is_open, .. } = &self.streams[index];
        let remote_qpn = is_open.then_some(summary.remote_qpn);
        LoadFailure { qpn: summary.qpn, remote_qpn, place, problem }
    }

    /// Notes that a QP is ready, and which memory it reaches. `offer` is from the peer's REP.
    pub(super) fn open(&mut self, index: usize, remote_qpn: u32, psn: Psn, offer: Option<Offer>) {
        let LoadConfig { va, rkey, region_size, workload, size, qps, .. } = self.config;
        let offer = offer.unwrap_or_default();
        let (va, rkey) = (va.unwrap_or(offer.va), rkey.unwrap_or(offer.rkey));
        let offered =
            va.checked_sub(offer.va).and_then(|skipped| u64::from(offer.size).checked_sub(skipped));
        let least =
            u64::from(size) * u64::from(if workload == Workload::CmpSwap { qps } else { 1 });
        let assumed = self.config.va.map_or(0, |_| least);
        let size = region_size.or(offered.filter(|size| *size > 0)).unwrap_or(assumed);

        let place = *self.area_by_address.entry((va, rkey)).or_insert(self.areas.len());
        if place == self.areas.len() {
            let (free_slots, waiting) = Default::default();
            let area =
                Area { va, rkey, size, first_user: index, users: 0, slots: 0, free_slots, waiting };
            self.areas.push(area);
        }
        let area = &mut self.areas[place];
        // Fetch-and-adds contend for one word. Swaps must know what they will find, so each QP has its own.
        let counter = if workload == Workload::FetchAdd && area.users > 0 {
            self.streams[area.first_user].counter
        } else {
            let word = va.wrapping_add(area.users * u64::from(ATOMIC_SIZE));
            self.counters.push(Counter::new(word, rkey, index));
            self.counters.len() - 1
        };
        self.counters[counter].users += 1;
        area.users += 1;
        let stream = &mut self.streams[index];
        (stream.is_open, stream.summary.remote_qpn, stream.next_psn) = (true, remote_qpn, psn);
        (stream.area, stream.counter) = (place, counter);
    }

    /// Once all QPs are open: divides the regions, and posts what verification needs beforehand.
    pub(super) fn prepare(&mut self) -> Result<(), LoadFailure> {
        let (workload, size) = (self.config.workload, u64::from(self.config.size));
        for place in (0..self.areas.len()).filter(|_| workload.needs_region()) {
            let Area { va, rkey, size: has, first_user, users, .. } = self.areas[place];
            let needed = if workload == Workload::CmpSwap { size * users } else { size };
            if has < needed {
                return Err(self.failure(
                    first_user,
                    None,
                    Problem::RegionTooSmall { has, needed },
                ));
            }
            let wanted = users * u64::from(self.config.depth());
            let most = if workload == Workload::Read { wanted.min(READ_SLOTS) } else { wanted };
            let slots = has.checked_div(size).unwrap_or(1).min(most);
            self.areas[place].slots = slots;
            if self.reads_back() {
                self.areas[place].free_slots.extend(0..slots as u32);
            }
            let is_filled = workload == Workload::Read && self.config.verify;
            for slot in (0..slots).filter(|_| is_filled) {
                let data = pattern(self.read_shift(place, slot), size as usize);
                let fill = WorkRequest::write(data, va.wrapping_add(slot * size), rkey);
                self.post(first_user, fill, Purpose::Support)?;
            }
        }
        self.read_counters(Purpose::FirstValue)
    }

    /// Each slot of each region holds another part of the pattern.
    fn read_shift(&self, area: usize, slot: u64) -> u64 {
        area as u64 * READ_SLOTS + slot
    }

    fn reads_back(&self) -> bool {
        self.config.workload == Workload::Write && self.config.verify
    }

    /// The slots of a region that has too few for the depth of verified WRITEs.
    pub(super) fn scarce_slots(&self) -> Option<u64> {
        let depth = u64::from(self.config.depth());
        let scarce = self.areas.iter().find(|area| (1..area.users * depth).contains(&area.slots));
        scarce.filter(|_| self.reads_back()).map(|area| area.slots)
    }

    pub(super) fn read_final_values(&mut self) -> Result<(), LoadFailure> {
        self.read_counters(Purpose::FinalValue)
    }

    /// It reads with an atomic that changes nothing, which needs no further right, and has the
    /// byte order of the others.
    fn read_counters(&mut self, purpose: Purpose) -> Result<(), LoadFailure> {
        let is_needed = self.config.verify && self.config.workload.is_atomic();
        (0..self.counters.len()).filter(|_| is_needed).try_for_each(|place| {
            let Counter { va, rkey, first_user, .. } = self.counters[place];
            let request = match self.config.workload {
                Workload::FetchAdd => WorkRequest::fetch_add(va, rkey, 0),
                _ => WorkRequest::cmp_swap(va, rkey, 0, 0),
            };
            self.post(first_user, request, purpose).map(drop)
        })
    }

    /// Fills each QP's depth, in turns, so that a small total is shared too.
    pub(super) fn start(&mut self, now: Timestamp) -> Result<(), LoadFailure> {
        let (depth, streams) = (self.config.depth(), self.streams.len());
        (0..depth).flat_map(|_| 0..streams).try_for_each(|index| self.offer_turn(now, index))
    }

    /// Lets a stream begin one more message, as soon as its region has room.
    fn offer_turn(&mut self, now: Timestamp, index: usize) -> Result<(), LoadFailure> {
        let place = self.streams[index].area;
        self.areas[place].waiting.push_back(index as u32);
        while !(self.reads_back() && self.areas[place].free_slots.is_empty())
            && let Some(next) = self.areas[place].waiting.pop_front()
        {
            self.begin_message(now, next as usize)?;
        }
        Ok(())
    }

    /// Does nothing if the load has reached its end.
    fn begin_message(&mut self, now: Timestamp, index: usize) -> Result<(), LoadFailure> {
        let LoadConfig { workload, size, count, total, verify, .. } = self.config;
        let left = total.map_or(u64::MAX, |total| total.saturating_sub(self.begun_bytes));
        let stream = &mut self.streams[index];
        if self.is_stopping || left == 0 || count == Some(stream.begun) {
            return Ok(());
        }
        let is_divisible = !workload.is_atomic() && workload != Workload::Rping;
        let len = if is_divisible { left.min(size.into()) as usize } else { size as usize };
        let (serial, place) = (self.begun, stream.area);
        stream.begun += 1;
        self.begun += 1;
        self.begun_bytes += len as u64;

        let area = &mut self.areas[place];
        let slot = area.free_slots.pop_front().map_or(serial % area.slots.max(1), u64::from);
        let (va, rkey) = (area.va.wrapping_add(slot * u64::from(size)), area.rkey);
        let data = pattern(serial, len);
        let request = match workload {
            Workload::Write => WorkRequest::write(data.clone(), va, rkey),
            Workload::Read if verify => {
                WorkRequest::read_and_compare(pattern(self.read_shift(place, slot), len), va, rkey)
            }
            Workload::Read => WorkRequest::read(0..len, va, rkey),
            Workload::Send => WorkRequest::send(data.clone()),
            Workload::Rping => return self.begin_ping(now, index),
            Workload::FetchAdd | Workload::CmpSwap => {
                let counter = &mut self.counters[stream.counter];
                let value = counter.initial.wrapping_add(counter.posted);
                counter.posted += 1;
                match workload {
                    Workload::FetchAdd => WorkRequest::fetch_add(counter.va, rkey, 1),
                    _ => WorkRequest::cmp_swap(counter.va, rkey, value, value.wrapping_add(1)),
                }
            }
        };
        let psn = self.post(index, request, Purpose::Message)?;
        if self.reads_back() {
            let purpose = Purpose::ReadBack { slot: slot as u32, written: psn };
            self.post(index, WorkRequest::read_and_compare(data, va, rkey), purpose)?;
        } else if workload == Workload::Send && verify {
            self.await_reply(index, Owed::Echo { psn, data });
        }
        Ok(())
    }

    /// Where a stream's text lies in the own memory, and where the server is to put its copy.
    fn ping_buffers(&self, index: usize) -> [Range<usize>; 2] {
        let size = self.config.size as usize;
        [2 * index, 2 * index + 1].map(|place| place * size..(place + 1) * size)
    }

    fn begin_ping(&mut self, now: Timestamp, index: usize) -> Result<(), LoadFailure> {
        let [text, copy] = self.ping_buffers(index);
        let memory = self.requester.memory_mut();
        rping::write_text(self.streams[index].begun - 1, &mut memory[text.clone()]);
        memory[copy].fill(u8::MAX);
        let psn = self.advertise(index, text)?;
        self.await_reply(index, Owed::PingRead { psn, started: now });
        Ok(())
    }

    fn advertise(&mut self, index: usize, buffer: Range<usize>) -> Result<Psn, LoadFailure> {
        let (va, len) = (Region::DEFAULT_VA + buffer.start as u64, buffer.len() as u32);
        let message = rping::advertisement(Span { va, rkey: Region::DEFAULT_RKEY, len });
        self.post(index, WorkRequest::send(message), Purpose::Support)
    }

    fn await_reply(&mut self, index: usize, owed: Owed) {
        self.streams[index].owed.push_back(owed);
        self.owed += 1;
    }

    /// Returns the request's first PSN.
    fn post(
        &mut self,
        index: usize,
        request: WorkRequest,
        purpose: Purpose,
    ) -> Result<Psn, LoadFailure> {
        let (stream, packets) =
            (&mut self.streams[index], packet_count(request.len(), self.config.qp.mtu));
        let psn = stream.next_psn;
        match self.requester.post(stream.summary.qpn, request) {
            Ok(()) => {}
            // Its completions or its event tell why, and they are still to be read.
            Err(error) if error.kind() == crate::ErrorKind::QpNotReady => return Ok(psn),
            Err(error) => return Err(self.failure(index, None, Problem::Unusable(error))),
        }
        stream.next_psn += packets;
        stream.posted.push_back(purpose);
        self.posted += 1;
        Ok(psn)
    }

    /// Judges a completion, and posts what it makes room for.
    pub(super) fn complete(
        &mut self,
        now: Timestamp,
        done: &Completion,
    ) -> Result<(), LoadFailure> {
        let Some(index) = self.index_of(done.qpn) else { return Ok(()) };
        if done.incoming {
            return self.receive_message(now, index, done);
        }
        let stream = &mut self.streams[index];
        let Some(purpose) = stream.posted.pop_front() else { return Ok(()) };
        self.posted -= 1;
        stream.refused_since = None;
        let place = Some((done.psn, done.offset));
        match (done.status, purpose) {
            (Status::Success, _) => {}
            // The cause comes in another completion, or in an event.
            (Status::Flushed, _) => {
                stream.flushed_at = stream.flushed_at.or(place);
                return Ok(());
            }
            (Status::WrongData { expected, found }, Purpose::ReadBack { written, .. }) => {
                let problem = Problem::WrongByte { expected, found, returned_in: Some(done.psn) };
                return Err(self.failure(index, self.place_in(written, done.offset), problem));
            }
            (Status::WrongData { expected, found }, _) => {
                let problem = Problem::WrongByte { expected, found, returned_in: None };
                return Err(self.failure(index, place, problem));
            }
            (status, _) => return Err(self.failure(index, place, Problem::Request(status))),
        }
        let (counter, found) = (&mut self.counters[stream.counter], done.original.unwrap_or(0));
        let LoadConfig { workload, verify, .. } = self.config;
        match purpose {
            Purpose::Support => Ok(()),
            Purpose::FirstValue => {
                counter.initial = found;
                Ok(())
            }
            Purpose::FinalValue => {
                let bytes = counter.completed * u64::from(ATOMIC_SIZE);
                counter.check_sum(found).map_err(|problem| self.failure(index, place, problem))?;
                self.verified_bytes += bytes;
                Ok(())
            }
            Purpose::ReadBack { slot, .. } => {
                self.areas[stream.area].free_slots.push_back(slot);
                self.verified_bytes += done.buffer.len() as u64;
                self.offer_turn(now, index)
            }
            Purpose::Message => {
                if verify && workload.is_atomic() {
                    let checked = counter.check_value(found, &mut stream.floor);
                    checked.map_err(|problem| self.failure(index, place, problem))?;
                }
                let len = done.original.map_or(done.buffer.len() as u64, |_| ATOMIC_SIZE.into());
                self.count_message(index, len, done.started, done.finished);
                self.verified_bytes += if verify && workload == Workload::Read { len } else { 0 };
                let awaits_proof = verify && matches!(workload, Workload::Write | Workload::Send);
                if awaits_proof { Ok(()) } else { self.offer_turn(now, index) }
            }
        }
    }

    fn receive_message(
        &mut self,
        now: Timestamp,
        index: usize,
        message: &Completion,
    ) -> Result<(), LoadFailure> {
        let Some(owed) = self.streams[index].owed.pop_front() else {
            // A peer may echo what nobody verifies.
            let is_harmless = self.config.workload == Workload::Send && !self.config.verify;
            let failure =
                || self.failure(index, Some((message.psn, 0)), Problem::UnexpectedMessage);
            return if is_harmless { Ok(()) } else { Err(failure()) };
        };
        self.owed -= 1;
        let memory = self.requester.memory();
        match owed {
            Owed::Echo { psn, data } => {
                let (sent, echo) = (&memory[data], message.buffer.bytes(memory));
                self.compare(index, sent, echo, psn, Some(message.psn))?;
                self.verified_bytes += sent.len() as u64;
            }
            Owed::PingRead { started, .. } => {
                let [_, copy] = self.ping_buffers(index);
                let psn = self.advertise(index, copy)?;
                self.await_reply(index, Owed::PingWritten { psn, started });
                return Ok(());
            }
            Owed::PingWritten { started, .. } => {
                let [text, copy] = self.ping_buffers(index).map(|range| &memory[range]);
                // The server's WRITE came just before this message.
                let written = message.psn - packet_count(copy.len(), self.config.qp.mtu);
                self.compare(index, text, copy, written, None)?;
                self.verified_bytes += u64::from(self.config.size);
                self.count_message(index, self.config.size.into(), started, now);
            }
        }
        self.offer_turn(now, index)
    }

    /// `psn` is that of the message's first packet, and `echo_psn` that of its echo's.
    fn compare(
        &self,
        index: usize,
        sent: &[u8],
        returned: &[u8],
        psn: Psn,
        echo_psn: Option<Psn>,
    ) -> Result<(), LoadFailure> {
        let (offset, problem) = match Status::first_difference(sent, returned) {
            Some((offset, Status::WrongData { expected, found })) => {
                let returned_in = echo_psn.and_then(|it| self.place_in(it, offset)).map(|it| it.0);
                (offset, Problem::WrongByte { expected, found, returned_in })
            }
            _ if sent.len() != returned.len() => {
                let (expected, found) = (sent.len(), returned.len());
                (expected.min(found), Problem::WrongLength { expected, found })
            }
            _ => return Ok(()),
        };
        Err(self.failure(index, self.place_in(psn, offset), problem))
    }

    /// The place of a byte in the message that begins at `first`.
    fn place_in(&self, first: Psn, offset: usize) -> Option<(Psn, usize)> {
        Some((first + (offset / usize::from(self.config.qp.mtu)) as u32, offset))
    }

    fn count_message(&mut self, index: usize, len: u64, started: Timestamp, finished: Timestamp) {
        let summary = &mut self.streams[index].summary;
        (summary.messages, summary.bytes) = (summary.messages + 1, summary.bytes + len);
        (self.messages, self.bytes) = (self.messages + 1, self.bytes + len);
        if self.config.qp.transport.is_reliable() {
            // The histogram grows to fit, and takes any time that a clock can give.
            let _ = self.latency.record(finished.since(started).as_nanos() as u64);
        }
    }

    /// The failure of the first stream that the peer owes a message.
    pub(super) fn missing_reply(&self) -> Option<LoadFailure> {
        self.streams.iter().enumerate().find_map(|(index, stream)| {
            Some(self.failure(index, Some((stream.owed.front()?.psn(), 0)), Problem::NoReply))
        })
    }
}

/// The part of the pattern that the message with this number carries.
fn pattern(number: u64, len: usize) -> Range<usize> {
    let start = (number % SHIFTS * SHIFT_STRIDE % SHIFTS) as usize;
    start..start + len
}
