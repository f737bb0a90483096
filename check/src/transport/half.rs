//! One direction of a connection: all that one port sends to one QP.

use std::hash::{Hash, Hasher};

use ibraw_packets::headers::Transport;

use super::RetryRules;
use super::directory::Listing;
use super::mtu::PathMtu;
use super::requests::Requests;
use super::responses::Responses;
use super::segment::Segment;
use super::table::Slot;
use crate::address::Hosts;
use crate::reporter::Reporter;
use crate::summary::Sides;
use crate::{Connection, Endpoint, Outcome, Pairing};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Key {
    pub(super) hosts: Hosts,
    /// The destination QP; for RD, the EE context, which is what numbers its packets.
    pub(super) qp: u32,
    pub(super) transport: Transport,
}

impl Hash for Key {
    /// In few and wide pieces, since each costs the hasher a multiplication.
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u128(self.hosts.source.bits());
        hasher.write_u128(self.hosts.destination.bits());
        hasher.write_u32(self.qp);
    }
}

#[derive(Debug)]
pub(super) struct Half {
    pub(super) key: Key,
    /// Its sender's requests, which the peer's `responses` answer.
    pub(super) requests: Option<Box<Requests>>,
    /// Its sender's answers to the peer's `requests`.
    pub(super) responses: Option<Box<Responses>>,
    pub(super) peer: Option<Slot>,
    /// The table's guess at whose packet comes next.
    pub(super) successor: Slot,
    pub(super) setup: Option<Setup>,
    pub(super) listing: Option<Listing>,
    pub(super) mtu: PathMtu,
    /// The latest UDP source port.
    pub(super) port: u16,
    /// Whether its packets take turns among several ports, to be sprayed over several paths.
    pub(super) has_many_ports: bool,
    pub(super) seal: Seal,
    /// Whether another QP has fitted its responses too.
    pub(super) is_doubted: bool,
    /// Whether any of its frames passed the user's filter.
    pub(super) is_selected: bool,
    /// Whether it has had a packet, its first aside, since eviction last passed it by.
    pub(super) is_recent: bool,
}

/// What its packets' CRCs have been.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Seal {
    Untried,
    /// Its sender has had no right one so far. It may have a receiver that does not check them.
    AllBad,
    Right,
}

/// What the CM said about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Setup {
    pub(super) comm_id: u32,
    pub(super) first_psn: u32,
    pub(super) retries: RetryRules,
}

impl Half {
    pub(super) fn new(key: Key) -> Self {
        Self {
            key,
            requests: None,
            responses: None,
            peer: None,
            successor: 0,
            setup: None,
            listing: None,
            mtu: PathMtu::new(None),
            port: 0,
            has_many_ports: false,
            seal: Seal::Untried,
            is_doubted: false,
            is_selected: false,
            is_recent: false,
        }
    }

    /// What every sound packet tells, request or response.
    #[inline(always)]
    pub(super) fn note(&mut self, segment: &Segment, out: &mut Reporter<'_>) {
        self.has_many_ports |= self.port != segment.port && self.port != 0;
        self.port = segment.port;
        self.is_selected |= out.at.selected;
        self.mtu.observe(segment, out);
    }

    pub(super) fn has_orphan(&self) -> bool {
        self.responses.as_ref().is_some_and(|responses| responses.orphan.is_some())
    }
}

/// Reports the requests in `forward` and the responses in `backward`, if there are any.
pub(super) fn close(
    forward: Option<&Half>,
    backward: Option<&Half>,
    pairing: Pairing,
    out: &mut Reporter<'_>,
) {
    let requests = forward.and_then(|half| half.requests.as_deref());
    let responses = backward.and_then(|half| half.responses.as_deref());
    let is_certain = matches!(pairing, Pairing::Cm | Pairing::Psn);
    let outcome = requests.map(|requests| requests.conclude(is_certain, out));
    let outcome = responses.map(|stream| stream.conclude(outcome, is_certain, out)).or(outcome);
    let Some(connection) = outcome.and_then(|outcome| figures(forward, backward, pairing, outcome))
    else {
        return;
    };
    let sides = Sides { has_requests: requests.is_some(), has_responses: responses.is_some() };
    // Damage may have made up the QP, so bad CRCs alone make no row.
    let has_seal = [requests.and(forward), responses.and(backward)]
        .iter()
        .flatten()
        .any(|half| half.seal != Seal::AllBad);
    if has_seal || sides.has_requests && sides.has_responses || connection.outcome != Outcome::Clean
    {
        out.close(connection, sides);
    }
}

fn figures(
    forward: Option<&Half>,
    backward: Option<&Half>,
    pairing: Pairing,
    outcome: Outcome,
) -> Option<Connection> {
    let requests = forward.and_then(|half| half.requests.as_deref());
    let responses = backward.and_then(|half| half.responses.as_deref());
    let streams = [requests.map(|stream| stream.traffic), responses.map(|stream| stream.traffic)];
    let streams = || streams.iter().flatten();
    let key = forward.or(backward)?.key;
    let hosts = if forward.is_some() { key.hosts } else { key.hosts.reversed() };
    Some(Connection {
        id: requests.map(|stream| stream.id).or(responses.map(|stream| stream.id))?,
        transport: key.transport,
        requester: Endpoint {
            address: hosts.source.address(),
            qp: backward.map(|half| half.key.qp),
        },
        responder: Endpoint {
            address: hosts.destination.address(),
            qp: forward.map(|half| half.key.qp),
        },
        pairing,
        start: streams().map(|traffic| traffic.start).min()?,
        end: streams().map(|traffic| traffic.end).max()?,
        packets: streams().map(|traffic| traffic.packets).sum(),
        resent: streams().map(|traffic| traffic.resent).sum(),
        messages: streams().next()?.messages,
        bytes: streams().map(|traffic| traffic.bytes).sum(),
        gaps: streams().map(|traffic| traffic.gaps).sum(),
        naks: responses.map_or(0, |stream| stream.naks),
        mtu: [forward, backward].iter().flatten().find_map(|half| half.mtu.possible.single()),
        ack_latency: requests.and_then(|stream| stream.stopwatch.latency()),
        outcome,
    })
}
