//! An RC requester and responder, with a tap halfway along a link that loses packets.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use ibraw_packets::headers::{Operation, Position, Syndrome};

/// Nanoseconds from either end to the tap, and between one sender's packets.
const HOP: u64 = 5_000;
const PACE: u64 = 1_000;
const TIMEOUT: u64 = 2_000_000;
/// PSNs in flight.
const WINDOW: u64 = 24;

/// The chance of each mishap, for each packet.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Weather {
    pub(crate) loss_before_tap: f64,
    pub(crate) loss_after_tap: f64,
    pub(crate) delay: f64,
    pub(crate) duplication: f64,
    pub(crate) no_buffer: f64,
    /// The code of the wait in an RNR NAK.
    pub(crate) rnr_timer: u8,
    pub(crate) recovery: Recovery,
}

impl Weather {
    pub(crate) const CALM: Self = Self {
        loss_before_tap: 0.0,
        loss_after_tap: 0.0,
        delay: 0.0,
        duplication: 0.0,
        no_buffer: 0.0,
        rnr_timer: 1,
        recovery: Recovery::GoBackN,
    };
}

/// What the two ends do about packets out of order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Recovery {
    GoBackN,
    /// A faulty requester, which retries at once after an RNR NAK.
    Impatient,
    /// Both ends keep what comes early, and a NAK draws only the packet that it names.
    Selective,
    /// Each packet takes a path of its own. Both ends keep what comes early, and only a timeout
    /// shows a loss.
    Sprayed,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Wire {
    pub(crate) operation: Operation,
    pub(crate) position: Position,
    /// Counted from 0.
    pub(crate) psn: u64,
    pub(crate) payload: u64,
    /// The RETH's address and length.
    pub(crate) reth: (u64, u64),
    pub(crate) syndrome: Syndrome,
    pub(crate) msn: u32,
}

/// A packet at the tap, with the truth about it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tapped {
    pub(crate) time: u64,
    pub(crate) wire: Wire,
    /// How many packets in its direction have been lost before the tap so far.
    pub(crate) lost_so_far: u64,
    /// How often the requester had gone back when it was sent.
    pub(crate) pass: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Message {
    operation: Operation,
    psn: u64,
    packets: u64,
    pub(crate) len: u64,
}

enum Event {
    Transmit,
    Arrive(Wire),
    /// With the value of `Link::timer` that it was set under.
    Timeout(u64),
}

pub(crate) struct Link {
    pub(crate) messages: Vec<Message>,
    pub(crate) tapped: Vec<Tapped>,
    pub(crate) timeouts: u64,
    pub(crate) passes: u64,
    weather: Weather,
    random: Rng,
    mtu: u64,
    /// Whether a READ reissued from its middle is answered as Linux does, with no First.
    is_linux: bool,
    events: BTreeMap<(u64, u64), Event>,
    scheduled: u64,
    now: u64,
    /// For requests and for responses.
    free_at: [u64; 2],
    lost: [u64; 2],
    next: u64,
    unacked: u64,
    /// The PSN that a missing response last made the requester go back to.
    retried: Option<u64>,
    timer: u64,
    is_transmitting: bool,
    expected: u64,
    has_refused: bool,
    /// The end of an RNR wait.
    resume_at: u64,
    early_requests: BTreeMap<u64, Wire>,
    early_responses: BTreeSet<u64>,
    /// The PSN after the highest that any response has covered.
    covered: u64,
}

impl Link {
    /// Runs `count` random messages until all are acknowledged.
    pub(crate) fn run(seed: u64, count: usize, mtu: u64, weather: Weather) -> Self {
        let mut random = Rng::with_seed(seed);
        let all = [Operation::Send, Operation::Write, Operation::ReadRequest, Operation::FetchAdd];
        let kinds = [&all[..], &all[..2], &all[2..3], &all[1..3]][random.usize(..4)];
        let mut psn = 0;
        let messages = Vec::from_iter((0..count).map(|_| {
            let operation = kinds[random.usize(..kinds.len())];
            let len = if operation == Operation::FetchAdd { 0 } else { random.u64(..5 * mtu) };
            let packets = len.div_ceil(mtu).max(1);
            psn += packets;
            Message { operation, psn: psn - packets, packets, len }
        }));
        let mut link = Self {
            messages,
            tapped: Vec::new(),
            timeouts: 0,
            passes: 0,
            weather,
            is_linux: random.bool(),
            random,
            mtu,
            events: BTreeMap::new(),
            scheduled: 0,
            now: 0,
            free_at: [0; 2],
            lost: [0; 2],
            next: 0,
            unacked: 0,
            retried: None,
            timer: 0,
            is_transmitting: false,
            expected: 0,
            has_refused: false,
            resume_at: 0,
            early_requests: BTreeMap::new(),
            early_responses: BTreeSet::new(),
            covered: 0,
        };
        link.wake(0);
        while let Some(((now, _), event)) = link.events.pop_first() {
            link.now = now;
            link.handle(event);
        }
        assert_eq!(link.unacked, psn, "the simulation stalled");
        link.tapped.sort_by_key(|tapped| tapped.time);
        link
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Transmit => self.transmit(),
            Event::Arrive(wire) if wire.operation.is_response() => self.complete(wire),
            Event::Arrive(wire) => self.respond(wire),
            Event::Timeout(timer) if timer == self.timer && self.unacked < self.next => {
                self.timeouts += 1;
                self.go_back();
            }
            Event::Timeout(_) => {}
        }
    }

    fn schedule(&mut self, time: u64, event: Event) {
        self.scheduled += 1;
        self.events.insert((time, self.scheduled), event);
    }

    fn happens(&mut self, chance: f64) -> bool {
        self.random.f64() < chance
    }

    fn send(&mut self, wire: Wire) {
        let side = usize::from(wire.operation.is_response());
        self.free_at[side] = self.free_at[side].max(self.now) + PACE;
        if self.happens(self.weather.loss_before_tap) {
            self.lost[side] += 1;
            return;
        }
        let recovery = self.weather.recovery;
        let delay = match recovery {
            Recovery::Sprayed => self.random.u64(..WINDOW * PACE),
            _ if self.happens(self.weather.delay) => self.random.u64(PACE..3 * PACE),
            _ => 0,
        };
        for copy in 0..=u64::from(self.happens(self.weather.duplication)) {
            let time = self.free_at[side] + HOP + delay + copy;
            self.tapped.push(Tapped {
                time,
                wire,
                lost_so_far: self.lost[side],
                pass: self.passes,
            });
            if !self.happens(self.weather.loss_after_tap) {
                self.schedule(time + HOP, Event::Arrive(wire));
            }
        }
    }

    fn message_at(&self, psn: u64) -> Option<Message> {
        self.messages.iter().copied().find(|message| psn < message.psn + message.packets)
    }

    /// The packet with this PSN, of a SEND, a WRITE or a READ's responses.
    fn slice(&self, message: Message, psn: u64, operation: Operation) -> Wire {
        let done = (psn - message.psn) * self.mtu;
        Wire {
            operation,
            position: Position::of(psn - message.psn, message.packets),
            psn,
            payload: (message.len - done).min(self.mtu),
            reth: (0x1000 + done, message.len - done),
            syndrome: Syndrome::ACK,
            msn: self.completed(),
        }
    }

    fn completed(&self) -> u32 {
        self.messages.iter().filter(|it| it.psn + it.packets <= self.expected).count() as u32
    }

    fn keeps_early_packets(&self) -> bool {
        matches!(self.weather.recovery, Recovery::Selective | Recovery::Sprayed)
    }

    fn wake(&mut self, wait: u64) {
        if !std::mem::replace(&mut self.is_transmitting, true) {
            self.schedule(self.now + wait, Event::Transmit);
        }
    }

    fn set_timer(&mut self) {
        self.timer += 1;
        self.schedule(self.now + TIMEOUT, Event::Timeout(self.timer));
    }

    fn transmit(&mut self) {
        self.is_transmitting = false;
        if self.now < self.resume_at {
            return self.wake(self.resume_at - self.now);
        }
        if self.next < self.unacked + WINDOW
            && let Some(next) = self.request(self.next)
        {
            self.next = next;
            self.wake(PACE);
        }
    }

    /// Sends the request with this PSN, if there is one, and gives the next one's PSN.
    fn request(&mut self, psn: u64) -> Option<u64> {
        let message = self.message_at(psn)?;
        let (mut wire, mut next) = (self.slice(message, psn, message.operation), psn + 1);
        if !message.operation.has_payload() {
            (wire.position, wire.payload, next) =
                (Position::Only, 0, message.psn + message.packets);
        }
        self.send(wire);
        self.set_timer();
        Some(next)
    }

    fn go_back(&mut self) {
        (self.next, self.passes) = (self.unacked, self.passes + 1);
        self.wake(0);
    }

    fn complete(&mut self, response: Wire) {
        let is_data = response.operation != Operation::Ack;
        let acked_to = response.psn + u64::from(response.syndrome.is_ack());
        let before = self.unacked;
        if self.keeps_early_packets() {
            self.covered = self.covered.max(acked_to);
            self.early_responses.extend(is_data.then_some(response.psn));
            while self.unacked < self.covered
                && (self.message_at(self.unacked).unwrap().operation.has_payload()
                    || self.early_responses.contains(&self.unacked))
            {
                self.unacked += 1;
            }
        }
        while self.unacked < acked_to && !self.keeps_early_packets() {
            let needs_data = !self.message_at(self.unacked).unwrap().operation.has_payload();
            if needs_data && !(is_data && response.psn == self.unacked) {
                if self.retried.replace(self.unacked) != Some(self.unacked) {
                    self.go_back();
                }
                break;
            }
            self.unacked += 1;
        }
        let rnr_wait = response.syndrome.rnr_wait().map(|wait| wait.as_nanos() as u64);
        if let Some(wait) = rnr_wait.filter(|_| self.weather.recovery != Recovery::Impatient) {
            self.resume_at = self.now + wait;
        }
        if response.syndrome == Syndrome::NAK_PSN_SEQUENCE && self.keeps_early_packets() {
            self.request(response.psn);
        } else if !response.syndrome.is_ack() && response.psn == self.unacked {
            self.go_back();
        }
        if self.unacked > before {
            self.next = self.next.max(self.unacked);
            self.set_timer();
            self.wake(0);
        }
    }

    fn acknowledge(&mut self, psn: u64, syndrome: Syndrome) {
        let (operation, position) = (Operation::Ack, Position::Only);
        let msn = self.completed();
        self.send(Wire { operation, position, psn, payload: 0, reth: (0, 0), syndrome, msn });
    }

    fn respond(&mut self, request: Wire) {
        if request.psn > self.expected && self.keeps_early_packets() {
            self.early_requests.insert(request.psn, request);
        }
        self.execute(request);
        self.early_requests.retain(|psn, _| *psn >= self.expected);
        while let Some(early) = self.early_requests.remove(&self.expected) {
            self.execute(early);
        }
        if !self.early_requests.is_empty() {
            self.refuse_gap();
        }
    }

    fn refuse_gap(&mut self) {
        let is_patient = self.weather.recovery == Recovery::Sprayed;
        if !is_patient && !std::mem::replace(&mut self.has_refused, true) {
            self.acknowledge(self.expected, Syndrome::NAK_PSN_SEQUENCE);
        }
    }

    fn execute(&mut self, request: Wire) {
        let message = self.message_at(request.psn).unwrap();
        let needs_buffer = request.operation == Operation::Send && request.position.starts();
        if request.psn > self.expected {
            return self.refuse_gap();
        }
        let is_new = request.psn == self.expected;
        if is_new && needs_buffer && self.happens(self.weather.no_buffer) {
            self.has_refused = true;
            return self.acknowledge(request.psn, Syndrome::rnr_nak(self.weather.rnr_timer));
        }
        let end = if request.operation.has_payload() {
            request.psn + 1
        } else {
            message.psn + message.packets
        };
        if is_new {
            (self.expected, self.has_refused) = (end, false);
        }
        match request.operation {
            Operation::ReadRequest => (request.psn..end).for_each(|psn| {
                let mut wire = self.slice(message, psn, Operation::ReadResponse);
                if !self.is_linux {
                    wire.position = Position::of(psn - request.psn, end - request.psn);
                }
                self.send(wire);
            }),
            Operation::FetchAdd => {
                // Linux replays an atomic's answer as it was.
                let then = self.messages.iter().filter(|it| it.psn <= request.psn).count() as u32;
                let msn = if self.is_linux { then } else { self.completed() };
                self.send(Wire { operation: Operation::AtomicAck, msn, ..request });
            }
            _ if !request.position.ends() => {}
            // ACKs are coalesced, but never so far that the window closes.
            _ if is_new
                && request.psn % 3 == 1
                && self.message_at(end).is_some()
                && self.random.bool() => {}
            _ => self.acknowledge(self.expected - 1, Syndrome::ACK),
        }
    }
}
