//! How long the two ends take to answer a fault.
//!
//! ```text
//!  sender            bridge            receiver
//!    | ---- PSN 4 ---> x                  |
//!    | ---- PSN 5 ---> | ---------------> |  \  the receiver's time to NAK
//!    |                 | <---- NAK 4 ---- |  /
//!    | <-------------- |                  |  \  the sender's time to resend
//!    | ---- PSN 4 ---> |                  |  /
//! ```
//!
//! Each time runs from a departure to an arrival, so it has none of the bridge's own delay.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::net::IpAddr;
use std::time::Duration;

use ibraw_packets::edit::{FaultAction, Hit};
use ibraw_packets::headers::{Aeth, Transport};
use ibraw_packets::{Packet, Psn, Timestamp};

/// The most hits whose answers are awaited. Past it, the oldest is given up.
pub const MAX_FOLLOWED_HITS: usize = 1 << 16;
/// After so many frames, a PSN may be near to coming round again.
const PATIENCE_FRAMES: u64 = 1 << 22;

/// The shortest, the mean and the longest of some times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Times {
    /// How many there were. With none, the times are zero.
    pub count: u64,
    /// The shortest.
    pub min: Duration,
    /// The longest.
    pub max: Duration,
    sum: Duration,
}

impl Times {
    /// Their mean.
    pub fn mean(&self) -> Duration {
        Duration::from_nanos((self.sum.as_nanos() / u128::from(self.count.max(1))) as u64)
    }

    fn add(&mut self, time: Duration) {
        self.min = if self.count == 0 { time } else { self.min.min(time) };
        (self.count, self.max) = (self.count + 1, self.max.max(time));
        self.sum = self.sum.saturating_add(time);
    }
}

/// How the ends of reliable connections answered the hits of one fault.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reaction {
    /// The first frame that it hit, counted from 1 among all that arrived.
    pub first_frame: Option<u64>,
    /// Until a NAK named the packet, from the departure of the frame that showed the receiver the
    /// harm: the packet itself if it was altered, or else the next one to its QP.
    pub nak: Times,
    /// From that NAK's departure until the packet came again.
    pub resend: Times,
    /// Where no NAK reached the sender: from the packet's arrival until it came again. For a
    /// response, until it or its request did.
    pub resend_without_nak: Times,
    /// Packets that came again in a go-back for an earlier packet's NAK.
    pub resent_behind: u64,
    /// Lost packets whose answers were no longer awaited, at [`MAX_FOLLOWED_HITS`].
    pub given_up: u64,
}

/// Packets of one sort from one host to another, with the side at which they come in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Way {
    side: u32,
    from: IpAddr,
    to: IpAddr,
    is_response: bool,
}

impl Way {
    fn opposite(self) -> Self {
        Self { side: 1 - self.side, from: self.to, to: self.from, is_response: !self.is_response }
    }
}

/// The QP comes last, since an answer does not name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    way: Way,
    psn: u32,
    qp: u32,
}

/// A packet that was hit, until it comes again.
#[derive(Debug)]
struct Incident {
    faults: Vec<usize>,
    frame: u64,
    arrival: Timestamp,
    is_lost: bool,
    /// When the frame left that shows the receiver the harm.
    shown: Option<Timestamp>,
    was_named: bool,
    /// When a NAK that names it left for its sender.
    nak_departure: Option<Timestamp>,
}

/// The packets to one QP, while it has incidents.
#[derive(Debug, Default)]
struct Flow {
    incidents: usize,
    last_psn: u32,
    /// The PSN of the first incident that no later frame has shown yet.
    unshown: Option<u32>,
    /// The number and the PSN of the latest NAK that went to the sender for an incident.
    nak: Option<(u64, u32)>,
}

#[derive(Debug)]
pub(super) struct Reactions {
    by_fault: Vec<Reaction>,
    open: BTreeMap<Key, Incident>,
    /// With their frames' numbers, oldest first. Closed ones stay until their turn.
    order: VecDeque<(u64, Key)>,
    flows: HashMap<(Way, u32), Flow>,
}

/// A frame at the bridge.
#[derive(Clone, Copy)]
struct Crossing {
    frame: u64,
    key: Key,
    arrival: Timestamp,
    departure: Option<Timestamp>,
}

impl Reactions {
    pub(super) fn new(faults: usize) -> Self {
        let (open, order, flows) = Default::default();
        Self { by_fault: vec![Reaction::default(); faults], open, order, flows }
    }

    pub(super) fn by_fault(&self) -> &[Reaction] {
        &self.by_fault
    }

    /// Takes each RDMA frame as it came. It has no `departure` if it is lost or held.
    pub(super) fn follow<'a>(
        &mut self,
        frame: u64,
        packet: &Packet<'_>,
        departure: Option<Timestamp>,
        hits: impl Iterator<Item = Hit<'a>> + Clone,
    ) {
        for hit in hits.clone() {
            self.by_fault[hit.index].first_frame.get_or_insert(frame);
        }
        let harms = hits.filter(|hit| hit.action != FaultAction::Duplicate);
        if self.open.is_empty() && harms.clone().next().is_none() {
            return;
        }
        let Some(key) = key_of(packet) else { return };
        let crossing = Crossing { frame, key, arrival: packet.record().time, departure };
        self.give_up_old(frame);
        if packet.get(Aeth::SYNDROME).is_some_and(|it| it.is_nak() || it.is_rnr_nak()) {
            self.take_nak(crossing);
        } else if !key.way.is_response {
            self.take_repeated_request(crossing);
        }
        self.take_in_flow(crossing);
        self.open(crossing, harms);
    }

    /// The oldest incident that `answer` can be about. If several QPs between two hosts are hit at
    /// one PSN, nothing tells their answers apart.
    fn answered_by(&self, answer: Key, fits: impl Fn(&Incident) -> bool) -> Option<Key> {
        let first = Key { way: answer.way.opposite(), psn: answer.psn, qp: 0 };
        let candidates = self.open.range(first..=Key { qp: u32::MAX, ..first });
        candidates.filter(|(_, it)| fits(it)).min_by_key(|(_, it)| it.frame).map(|(key, _)| *key)
    }

    fn take_nak(&mut self, nak: Crossing) {
        let Some(key) = self.answered_by(nak.key, |it| it.nak_departure.is_none()) else { return };
        let Some(incident) = self.open.get_mut(&key) else { return };
        if !std::mem::replace(&mut incident.was_named, true) {
            let time = nak.arrival.since(incident.shown.unwrap_or(incident.arrival));
            incident.faults.iter().for_each(|fault| self.by_fault[*fault].nak.add(time));
        }
        incident.nak_departure = nak.departure;
        if let Some(flow) = self.flows.get_mut(&(key.way, key.qp)) {
            flow.nak = nak.departure.map(|_| (nak.frame, key.psn)).or(flow.nak);
        }
    }

    /// A requester that misses a response asks again.
    fn take_repeated_request(&mut self, request: Crossing) {
        let missed = self.answered_by(request.key, |_| true);
        if let Some(incident) = missed.and_then(|key| self.close(key)) {
            self.credit_resend(&incident, request.arrival);
        }
    }

    fn take_in_flow(&mut self, Crossing { key, arrival, departure, .. }: Crossing) {
        let Some(flow) = self.flows.get_mut(&(key.way, key.qp)) else { return };
        let is_before = |psn: u32, other: u32| Psn::new(psn).is_before(Psn::new(other));
        let goes_back = !is_before(std::mem::replace(&mut flow.last_psn, key.psn), key.psn);
        if let Some(psn) = flow.unshown.take_if(|_| departure.is_some())
            && let Some(incident) = self.open.get_mut(&Key { psn, ..key })
        {
            incident.shown = departure;
        }
        let nak = flow.nak;
        let Some(incident) = self.close(key) else { return };
        let is_behind_nak = incident.nak_departure.is_none()
            && nak.is_some_and(|(frame, psn)| frame > incident.frame && is_before(psn, key.psn));
        if is_behind_nak && incident.is_lost {
            incident.faults.iter().for_each(|fault| self.by_fault[*fault].resent_behind += 1);
        } else if !is_behind_nak && (incident.is_lost || incident.was_named || goes_back) {
            // A packet that arrived, and is resent in the midst of a pass, was not the cause.
            self.credit_resend(&incident, arrival);
        }
    }

    fn credit_resend(&mut self, incident: &Incident, now: Timestamp) {
        for fault in &incident.faults {
            let reaction = &mut self.by_fault[*fault];
            // A resend that comes before the NAK has left is no answer to it.
            match incident.nak_departure.filter(|departure| *departure <= now) {
                Some(departure) => reaction.resend.add(now.since(departure)),
                None => reaction.resend_without_nak.add(now.since(incident.arrival)),
            }
        }
    }

    fn open<'a>(&mut self, crossing: Crossing, hits: impl Iterator<Item = Hit<'a>> + Clone) {
        let Crossing { frame, key, arrival, departure } = crossing;
        let faults: Vec<_> = hits.clone().map(|hit| hit.index).collect();
        if faults.is_empty() {
            return;
        }
        let is_lost = hits.clone().any(|hit| hit.action == FaultAction::Drop);
        let flow = self.flows.entry((key.way, key.qp)).or_default();
        (flow.incidents, flow.last_psn) = (flow.incidents + 1, key.psn);
        flow.unshown = flow.unshown.or(departure.is_none().then_some(key.psn));
        let (shown, was_named, nak_departure) = (departure, false, None);
        let incident =
            Incident { faults, frame, arrival, is_lost, shown, was_named, nak_departure };
        self.open.insert(key, incident);
        self.order.push_back((frame, key));
    }

    fn close(&mut self, key: Key) -> Option<Incident> {
        let incident = self.open.remove(&key)?;
        let flow = self.flows.get_mut(&(key.way, key.qp))?;
        flow.incidents -= 1;
        flow.unshown.take_if(|psn| *psn == key.psn);
        if flow.incidents == 0 {
            self.flows.remove(&(key.way, key.qp));
        }
        Some(incident)
    }

    fn give_up_old(&mut self, now: u64) {
        while let Some(&(frame, key)) = self.order.front() {
            let is_full = self.order.len() >= MAX_FOLLOWED_HITS;
            if !is_full && now - frame < PATIENCE_FRAMES {
                break;
            }
            self.order.pop_front();
            if self.open.get(&key).is_some_and(|incident| incident.frame == frame)
                && let Some(incident) = self.close(key).filter(|it| is_full && it.is_lost)
            {
                incident.faults.iter().for_each(|fault| self.by_fault[*fault].given_up += 1);
            }
        }
    }
}

/// `None` for a packet that nobody would send again.
fn key_of(packet: &Packet<'_>) -> Option<Key> {
    packet.transport().filter(|it| Transport::is_reliable(*it))?;
    let (bth, (from, to), operation) = (packet.bth()?, packet.addresses()?, packet.operation()?);
    let is_response = operation.is_response();
    let way = Way { side: packet.record().interface, from, to, is_response };
    (is_response || operation.is_request()).then(|| Key { way, psn: bth.psn(), qp: bth.dest_qp() })
}
