//! The rules that follow a connection from packet to packet.
//!
//! Each direction is a [`Half`], followed on its own, so a capture of one direction needs nothing
//! from the other. Where the two are paired, responses and requests explain each other; but a
//! finding rests on that only if no other QP could be the partner.

mod directory;
mod edge;
mod half;
mod holes;
mod message;
mod mtu;
mod orphans;
mod pairing;
mod requests;
mod responses;
mod segment;
mod table;
mod traffic;

use std::collections::BTreeSet;
use std::time::Duration;

use foldhash::HashSet;
use ibraw_packets::headers::{Bth, Opcode, Rdeth, Transport};
use ibraw_packets::{Packet, Record};

use self::directory::{Directory, Listing, Match};
use self::half::{Half, Key, Seal};
pub use self::holes::MAX_HOLES;
use self::message::Message;
use self::pairing::matched;
pub use self::requests::MAX_FETCHES;
use self::requests::Requests;
use self::responses::Responses;
use self::segment::{Segment, unwrap};
use self::table::{Slot, Table};
use crate::address::{Host, Hosts};
use crate::headers::Headers;
use crate::reporter::{Reporter, Stamp};

/// The most QPs that are followed at once; a connection seen both ways has two. Past it, those
/// that have been idle longest are reported and dropped, and the summary counts them.
pub const MAX_QPS: usize = 1 << 20;

/// More PSNs than any requester has in flight, READs aside.
const FAR: i64 = 1 << 16;
/// The most packets that overtake a delayed one, where a NAK makes a resend as likely.
const REORDER_DEPTH: i64 = 3;
/// A slower repeat is no duplicate. A connection's own timing may set a lower bound.
const SHORT_SILENCE: Duration = Duration::from_micros(500);
/// No card takes longer to act on a NAK, so a slower go-back is a timeout.
const LONG_SILENCE: Duration = Duration::from_millis(50);
/// How long a finding waits for the packet that would settle it.
const PATIENCE: Duration = Duration::from_secs(1);

/// Says whether the other direction surely is this connection's. It costs a search.
type IsCertain<'a> = &'a dyn Fn() -> bool;

/// A connection as a REQ and its REP give it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Handshake {
    /// From the active end to the passive one.
    pub(crate) hosts: Hosts,
    pub(crate) transport: Transport,
    pub(crate) comm_id: u32,
    pub(crate) mtu: Option<u32>,
    pub(crate) active: Offer,
    pub(crate) passive: Offer,
}

/// One end's QP, the first PSN that it expects, and how it wants its peer to retry.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Offer {
    pub(crate) qp: u32,
    pub(crate) psn: u32,
    pub(crate) retries: RetryRules,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RetryRules {
    /// The exponent in 4.096 µs × 2^n; 0 is no timeout.
    pub(crate) ack_timeout: u8,
    pub(crate) count: u8,
    pub(crate) rnr_count: u8,
}

/// All that [`Connections`] need to know of a sound packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Arrival {
    key: Key,
    segment: Segment,
    dest_qp: u32,
}

impl Arrival {
    /// `None` for a packet that belongs to no connection.
    #[inline(always)]
    pub(crate) fn of<'a>(packet: &impl Headers<'a>, hosts: Hosts, bth: &Bth) -> Option<Self> {
        let segment = Segment::of(packet, bth, bth.opcode())?;
        let key = key(packet, hosts, bth, segment.transport)?;
        Some(Self { key, segment, dest_qp: bth.dest_qp() })
    }

    #[inline]
    pub(crate) fn opcode(&self) -> ibraw_packets::headers::Opcode {
        self.segment.opcode
    }

    #[inline]
    pub(crate) fn stamp(&self, frame: u64, record: &Record<'_>, selected: bool) -> Stamp {
        let (hosts, dest_qp) = (Some(self.key.hosts), Some(self.dest_qp));
        Stamp { frame, time: record.time, selected, hosts, dest_qp }
    }
}

#[derive(Debug)]
pub(crate) struct Connections {
    table: Table,
    directory: Directory,
    /// Halves that may have a finding waiting.
    waiting: BTreeSet<Slot>,
    /// The senders that have had a right CRC.
    sealing: HashSet<Host>,
    limit: usize,
    streams: u64,
}

impl Connections {
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            table: Table::default(),
            directory: Directory::default(),
            waiting: BTreeSet::new(),
            sealing: HashSet::default(),
            limit,
            streams: 0,
        }
    }

    pub(crate) fn set_limit(&mut self, limit: usize) {
        self.limit = limit.clamp(2, Slot::MAX as usize);
    }

    /// The half whose next request this is, if it is plainly that. Nearly every packet is.
    #[inline(always)]
    pub(crate) fn continued_by(&mut self, arrival: &Arrival) -> Option<Slot> {
        let Arrival { key, segment, .. } = arrival;
        let slot = segment.operation.is_request().then(|| self.table.find_next(key))??;
        let half = &self.table[slot];
        let is_next =
            half.requests.as_ref().is_some_and(|requests| requests.is_plainly_next(segment));
        (is_next && half.seal == Seal::Right).then_some(slot)
    }

    /// Follows a request that [`Self::continued_by`] has found the half of.
    #[inline(always)]
    pub(crate) fn follow_next(&mut self, slot: Slot, arrival: &Arrival, out: &mut Reporter<'_>) {
        let half = &mut self.table[slot];
        half.is_recent = true;
        half.note(&arrival.segment, out);
        if let Some(requests) = &mut half.requests {
            requests.follow_next(&arrival.segment, half.mtu.possible, out);
        }
    }

    pub(crate) fn follow(&mut self, arrival: &Arrival, out: &mut Reporter<'_>) {
        self.follow_sealed(arrival, Seal::Right, out);
    }

    #[inline]
    fn follow_sealed(&mut self, arrival: &Arrival, seal: Seal, out: &mut Reporter<'_>) {
        let Arrival { key, segment, .. } = arrival;
        let slot = match self.table.find_next(key) {
            Some(slot) => {
                self.table[slot].is_recent = true;
                slot
            }
            None => self.open(*key, out),
        };
        if self.table[slot].seal != seal {
            self.reseal(slot, seal, out);
        }
        let slot = match segment.operation.is_response() && segment.is_sequenced() {
            true => self.response(slot, segment, out),
            false => self.request(slot, segment, out),
        };
        // A reused QP has a new half.
        self.table[slot].seal = seal;
    }

    /// A half has its first packet, or its first with a right CRC.
    #[cold]
    fn reseal(&mut self, slot: Slot, seal: Seal, out: &mut Reporter<'_>) {
        let is_answered =
            self.table[slot].peer.is_some_and(|peer| self.table[peer].responses.is_some());
        let half = &mut self.table[slot];
        let hosts = half.key.hosts;
        // Its sender does compute CRCs, so the packets before were damaged, and were dropped.
        if half.seal == Seal::AllBad && !is_answered {
            (half.requests, half.responses) = (None, None);
            self.list(slot, None);
        }
        if seal == Seal::Right && self.sealing.len() < self.limit {
            self.sealing.insert(hosts.source);
        }
        out.coverage.note_direction(hosts);
    }

    /// A packet with an opcode that is not public. It may take a PSN of an RC connection.
    #[cold]
    pub(crate) fn follow_opaque(&mut self, hosts: Hosts, bth: &Bth) {
        let slot = self.table.find(&Key { hosts, qp: bth.dest_qp(), transport: Transport::Rc });
        if let Some(requests) = slot.and_then(|slot| self.table[slot].requests.as_mut()) {
            requests.follow_opaque(bth.psn());
        }
    }

    /// A frame that its receiver drops. It starts no connection, since any field may be wrong.
    ///
    /// But many testers turn the ICRC off at both ends. So a frame that `has_only_bad_crc`, from a
    /// sender that never had a right one, is followed like a sound one.
    #[cold]
    pub(crate) fn follow_damaged(
        &mut self,
        packet: &Packet<'_>,
        hosts: Hosts,
        bth: &Bth,
        has_only_bad_crc: bool,
        out: &mut Reporter<'_>,
    ) {
        if has_only_bad_crc && !self.sealing.contains(&hosts.source) {
            let arrival = Arrival::of(packet, hosts, bth);
            return arrival
                .iter()
                .for_each(|arrival| self.follow_sealed(arrival, Seal::AllBad, out));
        }
        let segment = Segment::of(packet, bth, known_or_like(bth.opcode()));
        let Some(segment) = segment.filter(Segment::is_sequenced) else { return };
        let key = key(packet, hosts, bth, segment.transport);
        let Some(slot) = key.and_then(|key| self.table.find(&key)) else { return };
        let (half, peer) = self.table.with_peer(slot);
        match (segment.operation.is_response(), &mut half.requests, &mut half.responses) {
            (false, Some(requests), _) => requests.follow_damaged(&segment, out),
            (true, _, Some(responses)) => {
                responses.follow_damaged(
                    &segment,
                    peer.and_then(|peer| peer.requests.as_deref_mut()),
                    out,
                );
            }
            _ => {}
        }
    }

    /// Gives the half's slot, which changes if its QP was reused.
    fn request(&mut self, mut slot: Slot, segment: &Segment, out: &mut Reporter<'_>) -> Slot {
        let half = &self.table[slot];
        let has_new_port = half.port != segment.port && !half.has_many_ports;
        if half
            .requests
            .as_ref()
            .is_none_or(|old| old.is_replaced_by(segment, has_new_port, out.at.time))
        {
            slot = self.begin_requests(slot, segment, out);
        }
        let (half, peer) = self.table.with_peer(slot);
        half.note(segment, out);
        let matched = matched(half, slot, peer.as_deref());
        let Some(requests) = &mut half.requests else { return slot };
        requests.follow(segment, half.mtu.possible, &|| matched.is_certain(&self.directory), out);
        if requests.has_waiting() {
            self.waiting.insert(slot);
        }
        slot
    }

    #[cold]
    fn begin_requests(
        &mut self,
        mut slot: Slot,
        segment: &Segment,
        out: &mut Reporter<'_>,
    ) -> Slot {
        if self.table[slot].requests.is_some() {
            let key = self.table[slot].key;
            self.retire(slot, out);
            slot = self.table.insert(key);
        }
        self.streams += 1;
        let half = &mut self.table[slot];
        // Some programs give the CM a PSN and then set another.
        let is_credible = |psn: &u32| (0..FAR).contains(&unwrap(segment.psn.wrapping_sub(*psn), 0));
        let (psn, message) = match half.setup.map(|setup| setup.first_psn).filter(is_credible) {
            Some(psn) => (psn, Message::Between),
            None => (segment.psn, Message::Unknown),
        };
        let retries = half.setup.map(|setup| setup.retries);
        half.requests =
            Some(Box::new(Requests::new(self.streams, psn, message, retries, out.at.time)));
        if segment.transport.is_reliable() && segment.is_sequenced() && half.setup.is_none() {
            let listing = Listing { port: segment.port, psn, is_paired: half.peer.is_some() };
            self.list(slot, Some(listing));
        }
        slot
    }

    #[inline]
    fn response(&mut self, slot: Slot, segment: &Segment, out: &mut Reporter<'_>) -> Slot {
        let slot = self.pair(slot, segment, out);
        let (half, mut peer) = self.table.with_peer(slot);
        half.note(segment, out);
        let matched = match (&peer, half.peer) {
            (Some(peer), Some(peer_slot)) => matched(peer, peer_slot, Some(half)),
            _ => Match::Settled(false),
        };
        let requests = peer.as_mut().and_then(|peer| peer.requests.as_deref_mut());
        let responses = half.responses.get_or_insert_with(|| {
            self.streams += 1;
            Box::new(Responses::new(self.streams, segment, requests.is_none(), out))
        });
        if let Some(requests) = &requests
            && let Some(orphan) = responses.orphan.take()
            && requests.disowns(orphan.time, orphan.psn, out.options().strict)
            && matched.is_certain(&self.directory)
        {
            responses.report_orphan(orphan, &half.key, out);
        }
        responses.follow(
            segment,
            half.mtu.possible,
            requests,
            &|| matched.is_certain(&self.directory),
            out,
        );
        if peer.and_then(|peer| peer.requests.as_deref()).is_some_and(Requests::has_waiting) {
            self.waiting.extend(half.peer);
        }
        if responses.has_waiting() {
            self.waiting.insert(slot);
        }
        slot
    }

    #[cold]
    fn open(&mut self, key: Key, out: &mut Reporter<'_>) -> Slot {
        self.make_room(1, out);
        self.table.insert(key)
    }

    fn make_room(&mut self, halves: usize, out: &mut Reporter<'_>) {
        while self.table.len() + halves > self.limit {
            let (before, idlest) = (self.table.len(), self.table.idlest());
            self.retire(idlest, out);
            out.summary.evicted_qps += (before - self.table.len()) as u64;
        }
    }

    /// Gives out the findings that have waited long enough.
    pub(crate) fn expire(&mut self, out: &mut Reporter<'_>) {
        self.waiting.retain(|slot| {
            let Some(Half { requests, responses, .. }) = self.table.get_mut(*slot) else {
                return false;
            };
            requests.iter_mut().for_each(|requests| requests.release(PATIENCE, out));
            responses.iter_mut().for_each(|responses| responses.release(PATIENCE, out));
            requests.as_deref().is_some_and(Requests::has_waiting)
                || responses.as_deref().is_some_and(Responses::has_waiting)
        });
    }

    /// Reports every connection. None is taken off the directory, where it may be another's rival.
    pub(crate) fn finish(&mut self, out: &mut Reporter<'_>) {
        // What these show of the recorder bears on every connection's outcome.
        for slot in std::mem::take(&mut self.waiting) {
            if let Some(Half { requests: Some(requests), .. }) = self.table.get_mut(slot) {
                requests.release(Duration::ZERO, out);
            }
        }
        self.report_orphans(out);
        for slot in self.table.slots() {
            if self.table.get_mut(slot).is_some_and(|half| half.peer.is_none_or(|peer| slot < peer))
            {
                self.report(slot, out);
            }
        }
    }
}

#[inline(always)]
fn key<'a>(
    packet: &impl Headers<'a>,
    hosts: Hosts,
    bth: &Bth,
    transport: Transport,
) -> Option<Key> {
    let qp = if transport == Transport::Rd {
        packet.header::<Rdeth>()?.ee_context()
    } else {
        bth.dest_qp()
    };
    Some(Key { hosts, qp, transport })
}

/// The opcode, or for an unknown one a plain request of the same transport.
fn known_or_like(opcode: Opcode) -> Opcode {
    const TRANSPORT_BITS: u8 = 0xe0;
    match opcode.operation() {
        Some(_) => opcode,
        None => Opcode(opcode.0 & TRANSPORT_BITS | Opcode::RC_SEND_ONLY.0),
    }
}
