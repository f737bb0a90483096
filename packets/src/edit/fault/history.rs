//! Counts PSNs from the start of their connection, and how often each was sent.

use core::hash::Hash;
use core::net::IpAddr;
use std::collections::HashMap;

use crate::headers::{Aeth, Lrh, Transport};
use crate::language::PsnPlace;
use crate::mad::{CmRep, CmReq};
use crate::{Packet, Psn};

/// A [`PsnHistory`] remembers at least so many of the QPs that were last sent to.
pub const MAX_REMEMBERED_QPS: usize = 1 << 15;

/// A [`PsnHistory`] remembers at least so many of the PSNs that were last sent.
pub const MAX_REMEMBERED_PSNS: usize = 1 << 19;

/// Follows connections, for the `rel_psn` and `transmission` of a fault's filter.
///
/// A QP's first PSN is the one that its CM REQ or REP announces, or else that of the first request
/// to it. A response counts from the first PSN of the requests that it answers.
#[derive(Clone, Debug, Default)]
pub struct PsnHistory {
    flows: Recent<FlowKey, Flow, MAX_REMEMBERED_QPS>,
    /// How often a PSN was seen: by flow, offset from the first PSN, and whether it was refused.
    sent: Recent<(u32, i64, bool), u32, MAX_REMEMBERED_PSNS>,
    flows_begun: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Node {
    Address(IpAddr),
    Lid(u16),
}

/// The requests, or the responses, that one node sends to one QP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct FlowKey {
    from: Node,
    to: Node,
    qp: u32,
    responses: bool,
}

#[derive(Clone, Copy, Debug)]
struct Flow {
    /// Tells it from an earlier connection to the same QP.
    id: u32,
    first: Psn,
    /// The furthest offset from `first` so far. It counts on where PSNs wrap.
    furthest: i64,
    /// The communication ID of the CM message that announced it.
    announced_by: Option<u32>,
}

impl Flow {
    fn offset_of(&self, psn: Psn) -> i64 {
        self.furthest + i64::from(psn.offset_from(self.first + self.furthest as u32))
    }
}

impl PsnHistory {
    /// Nothing seen yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes in the next frame of either direction. Returns its place, if it is a request or a
    /// response on a connection.
    pub fn observe(&mut self, packet: &Packet<'_>) -> Option<PsnPlace> {
        let (from, to) = nodes(packet)?;
        if packet.transport()? == Transport::Ud {
            self.note_announcement(packet, from, to);
            return None;
        }
        let bth = packet.bth()?;
        let responses = packet.operation()?.is_response();
        let (key, psn) = (FlowKey { from, to, qp: bth.dest_qp(), responses }, Psn::new(bth.psn()));
        let mut flow = self.flows.take(&key).unwrap_or_else(|| {
            let answered = responses.then(|| self.answered_by(key, psn)).flatten();
            let (first, furthest) = answered.map_or((psn, 0), |it| (it.first, it.offset_of(psn)));
            Flow { furthest, ..self.begin(first, None) }
        });
        let offset = flow.offset_of(psn);
        flow.furthest = flow.furthest.max(offset);
        self.flows.put(key, flow);

        // An ACK after a NAK of the same PSN is no repeat of it.
        let is_refusal = packet.get(Aeth::SYNDROME).is_some_and(|syndrome| !syndrome.is_ack());
        let sent = (flow.id, offset, is_refusal);
        let transmission = self.sent.take(&sent).unwrap_or(0).saturating_add(1);
        self.sent.put(sent, transmission);
        Some(PsnPlace { rel_psn: offset.try_into().ok(), transmission })
    }

    fn begin(&mut self, first: Psn, announced_by: Option<u32>) -> Flow {
        self.flows_begun = self.flows_begun.wrapping_add(1);
        Flow { id: self.flows_begun, first, furthest: 0, announced_by }
    }

    /// A REQ or REP names its sender's QP, and the PSN at which requests to that QP start.
    fn note_announcement(&mut self, packet: &Packet<'_>, sender: Node, receiver: Node) {
        let (comm_id, qp, psn) = match (packet.header::<CmReq>(), packet.header::<CmRep>()) {
            (Some(req), _) => (req.local_comm_id(), req.local_qpn(), req.starting_psn()),
            (_, Some(rep)) => (rep.local_comm_id(), rep.local_qpn(), rep.starting_psn()),
            _ => return,
        };
        let (key, first) =
            (FlowKey { from: receiver, to: sender, qp, responses: false }, Psn::new(psn));
        let is_repeat = |flow: &Flow| (flow.announced_by, flow.first) == (Some(comm_id), first);
        let flow = self.flows.take(&key).filter(is_repeat).unwrap_or_else(|| {
            self.flows.take(&FlowKey { responses: true, ..key });
            self.begin(first, Some(comm_id))
        });
        self.flows.put(key, flow);
    }

    /// No packet says which two QPs are connected. So a QP's first response is taken to answer the
    /// requests the other way that reached its PSN soonest after their start.
    fn answered_by(&self, response: FlowKey, psn: Psn) -> Option<Flow> {
        let requests = self.flows.iter().filter(|(key, flow)| {
            (key.from, key.to, key.responses) == (response.to, response.from, false)
                && (0..=flow.furthest).contains(&flow.offset_of(psn))
        });
        requests.map(|(_, flow)| *flow).min_by_key(|flow| (flow.offset_of(psn), flow.id))
    }
}

/// The sender and the receiver. A GRH can be on a CM message and not on its connection, so native
/// packets go by their LIDs.
fn nodes(packet: &Packet<'_>) -> Option<(Node, Node)> {
    match packet.header::<Lrh>() {
        Some(lrh) => Some((Node::Lid(lrh.slid()), Node::Lid(lrh.dlid()))),
        None => packet.addresses().map(|(from, to)| (Node::Address(from), Node::Address(to))),
    }
}

/// A map that keeps the `N` entries that were put last, and at most as many older ones.
#[derive(Clone, Debug)]
struct Recent<K, V, const N: usize> {
    newer: HashMap<K, V>,
    older: HashMap<K, V>,
}

impl<K, V, const N: usize> Default for Recent<K, V, N> {
    fn default() -> Self {
        Self { newer: HashMap::new(), older: HashMap::new() }
    }
}

impl<K: Hash + Eq, V, const N: usize> Recent<K, V, N> {
    fn take(&mut self, key: &K) -> Option<V> {
        self.newer.remove(key).or_else(|| self.older.remove(key))
    }

    fn put(&mut self, key: K, value: V) {
        if self.newer.len() == N {
            core::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        self.newer.insert(key, value);
    }

    fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.newer.iter().chain(&self.older)
    }
}
