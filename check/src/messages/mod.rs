//! Whole messages from packets: each once, in spite of resends and reordering.
//!
//! ```
//! use ibraw_check::messages::{Channel, Message, Reassembler};
//! use ibraw_packets::{Packet, language};
//!
//! let frames = language::build("rc-write reth.va=0x1000 payload=count:3000")?;
//! let mut messages: Vec<(Channel, Message)> = Vec::new();
//! let mut reassembler = Reassembler::new();
//! for (number, index) in (1..).zip([0, 2, 1, 2]) {
//!     reassembler.push(number, &Packet::new(frames.get(index).unwrap()), &mut messages);
//! }
//! reassembler.finish(&mut messages);
//! let [(_, write)] = &messages[..] else { panic!() };
//! assert_eq!((write.len, write.holes()), (3000, vec![]));
//! # Ok::<(), ibraw_packets::Diagnostic>(())
//! ```

mod duplex;
mod extents;
mod message;
mod segment;
mod stream;

use std::collections::{BTreeMap, HashMap, VecDeque};

use foldhash::fast::RandomState;
use ibraw_packets::crc::Verdict;
use ibraw_packets::headers::{Aeth, Bth, Transport, Udp};
use ibraw_packets::mad::{CmDreq, CmRep, CmReq, CmTransport};
use ibraw_packets::{Kind, Packet, Psn};

use crate::Endpoint;
pub use crate::address::Hosts;
use duplex::Duplex;
pub use extents::{Extents, MAX_EXTENTS};
pub use message::{Channel, Message, Remote, Sink};
use segment::Segment;
use stream::{Stream, Urgency};

/// The most channels that are followed at once. Beyond it, the idlest quarter is closed.
pub const MAX_CHANNELS: usize = 16_384;
/// The most packets of one direction that wait for a missing one, before it counts as a hole.
pub const MAX_EARLY_PACKETS: usize = 8192;
/// The most messages of one channel that wait for their answers.
pub const MAX_WAITING_MESSAGES: usize = 1024;
/// The most bytes that are kept of one message.
pub const MAX_MESSAGE_DATA: u64 = 64 << 20;
/// The most bytes that all waiting packets and messages take, before they are handed out as they are.
pub const MAX_WAITING_BYTES: usize = 128 << 20;

/// Memory is added up again after this many bytes of frames.
const AUDIT_INTERVAL: usize = MAX_WAITING_BYTES / 4;
/// What a packet may cost beyond its bytes.
const PACKET_OVERHEAD: usize = 512;
/// How many disconnected channels stay known, for the packets that were still under way.
const LINGERING: usize = 64;
/// How many of the newest one-way channels between two ports a response is tried against.
const MAX_CANDIDATES: usize = 256;

/// The port that sent a packet and the QP that it is for, as a [`Channel`] names them.
pub fn endpoints(packet: &Packet<'_>) -> Option<[Endpoint; 2]> {
    Some(ends(Hosts::of(packet)?, packet.bth().map(Bth::dest_qp)))
}

fn ends(hosts: Hosts, dest_qp: Option<u32>) -> [Endpoint; 2] {
    [
        Endpoint { address: hosts.source.address(), qp: None },
        Endpoint { address: hosts.destination.address(), qp: dest_qp },
    ]
}

/// The packets from one port to one QP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Flow {
    hosts: Hosts,
    qp: u32,
    transport: Transport,
}

/// Puts the packets of RC, UC, UD and XRC together into messages, in bounded memory.
#[derive(Debug, Default)]
pub struct Reassembler {
    channels: BTreeMap<u64, Duplex>,
    last_id: u64,
    /// For each flow, its channel and the end that sends it.
    flows: HashMap<Flow, (u64, usize), RandomState>,
    /// The channels whose other direction is not known, by the ports that they run between.
    one_way: HashMap<Hosts, Vec<u64>, RandomState>,
    /// REQs that wait for their REP, by communication ID.
    requests: HashMap<(Hosts, u32), CmReq, RandomState>,
    disconnected: VecDeque<u64>,
    /// Which connections to follow, if not all.
    selector: Option<fn(&CmReq) -> bool>,
    trusts_crcs: bool,
    bytes_since_audit: usize,
    damaged: u64,
}

impl Reassembler {
    /// A reassembler that follows every channel.
    pub fn new() -> Self {
        Self::default()
    }

    /// A reassembler that follows only the connections whose CM REQ passes `selector`.
    pub fn selecting(selector: fn(&CmReq) -> bool) -> Self {
        Self { selector: Some(selector), ..Self::default() }
    }

    /// Takes every ICRC to be right, for a caller that has already left the wrong ones out.
    #[must_use]
    pub fn trusting_crcs(self) -> Self {
        Self { trusts_crcs: true, ..self }
    }

    /// Whether it is [selecting](Self::selecting) and follows nothing yet. Only a MAD can change
    /// that, so other frames need not be pushed.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.selector.is_some() && self.channels.is_empty()
    }

    /// How many packets were left out for a wrong ICRC, as their receiver would drop them.
    pub fn damaged_packets(&self) -> u64 {
        self.damaged
    }

    /// Takes the next frame. Messages refer to it by `number`.
    pub fn push(&mut self, number: u64, packet: &Packet<'_>, sink: &mut dyn Sink) {
        let (Some(bth), Some(hosts)) = (packet.bth(), Hosts::of(packet)) else { return };
        let Some(transport) = bth.opcode().transport().filter(|own| *own != Transport::Rd) else {
            return;
        };
        let is_mad = matches!(packet.kind(), Kind::Mad(_));
        let flow = Flow { hosts, qp: bth.dest_qp(), transport };
        let known = self.flows.get(&flow).copied();
        if !is_mad && known.is_none() && self.selector.is_some() {
            return;
        }
        if !self.trusts_crcs && packet.icrc() == Some(Verdict::Bad) {
            self.damaged += 1;
            return;
        }
        if is_mad {
            return self.manage(number, hosts, packet, sink);
        }
        let Some(segment) = Segment::of(number, packet, bth) else { return };
        let (is_response, udp_port) = (segment.operation.is_response(), packet.get(Udp::SPORT));
        let place = match known {
            _ if is_response => self.pair(flow, known, segment.psn, udp_port, sink),
            None => Some((self.open(flow, udp_port, sink), 0)),
            known => known,
        };
        let Some((id, sender)) = place else { return };
        let Some(duplex) = self.channels.get_mut(&id) else { return };
        duplex.last_frame = number;
        if is_response {
            duplex.response(sender, segment, packet.get(Aeth::SYNDROME), sink);
        } else {
            duplex.request(sender, segment, sink);
        }
        self.bytes_since_audit += packet.payload().len() + PACKET_OVERHEAD;
        if self.bytes_since_audit > AUDIT_INTERVAL {
            self.audit(sink);
        }
    }

    /// Hands out what is still waiting, and closes every channel.
    pub fn finish(mut self, sink: &mut dyn Sink) {
        while let Some(id) = self.channels.keys().next().copied() {
            self.close(id, sink);
        }
    }

    fn manage(&mut self, number: u64, hosts: Hosts, packet: &Packet<'_>, sink: &mut dyn Sink) {
        if let Some(request) = packet.header::<CmReq>() {
            if self.requests.len() >= MAX_CHANNELS {
                // So many can only be REQs whose REPs the capture will never show.
                self.requests.clear();
            }
            self.requests.insert((hosts, request.local_comm_id()), *request);
        } else if let Some(reply) = packet.header::<CmRep>()
            && let Some(request) = self.requests.remove(&(hosts.reversed(), reply.remote_comm_id()))
        {
            self.establish(number, hosts.reversed(), request, reply, sink);
        } else if let Some(qp) = packet.get(CmDreq::REMOTE_QPN)
            && let Some((id, _)) = self.flows.get(&Flow { hosts, qp, transport: Transport::Rc })
        {
            self.disconnected.push_back(*id);
            if self.disconnected.len() > LINGERING
                && let Some(id) = self.disconnected.pop_front()
            {
                self.close(id, sink);
            }
        }
    }

    fn establish(
        &mut self,
        frame: u64,
        hosts: Hosts,
        req: CmReq,
        rep: &CmRep,
        sink: &mut dyn Sink,
    ) {
        let transport = match req.transport_service_type() {
            CmTransport::RC => Transport::Rc,
            CmTransport::UC => Transport::Uc,
            _ => return,
        };
        let flows = [
            Flow { hosts, qp: rep.local_qpn(), transport },
            Flow { hosts: hosts.reversed(), qp: req.local_qpn(), transport },
        ];
        for flow in flows {
            if let Some((id, _)) = self.flows.get(&flow).copied() {
                self.close(id, sink);
            }
        }
        if flows[0] == flows[1] || self.selector.is_some_and(|selects| !selects(&req)) {
            return;
        }
        let id = self.open(flows[0], None, sink);
        self.attach(id, flows[1]);
        let Some(duplex) = self.channels.get_mut(&id) else { return };
        // Each end states the PSN that it expects, so that is where the other end starts.
        duplex.streams[0].start_at(Psn::new(rep.starting_psn()));
        duplex.streams[1].start_at(Psn::new(req.starting_psn()));
        duplex.mtu = req.path_mtu().bytes().map(|bytes| bytes as u64);
        (duplex.channel.request, duplex.last_frame) = (Some(req), frame);
    }

    /// Starts a channel of which one direction is known.
    fn open(&mut self, flow: Flow, udp_port: Option<u16>, sink: &mut dyn Sink) -> u64 {
        if self.channels.len() >= MAX_CHANNELS {
            let mut idle: Vec<_> =
                self.channels.iter().map(|(id, own)| (own.last_frame, *id)).collect();
            idle.sort_unstable();
            idle[..MAX_CHANNELS / 4].iter().for_each(|(_, id)| self.close(*id, sink));
        }
        self.last_id += 1;
        let (id, Flow { hosts, qp, transport }) = (self.last_id, flow);
        let channel = Channel { id, ends: ends(hosts, Some(qp)), transport, request: None };
        let (streams, flows) = (Default::default(), [Some(flow), None]);
        self.channels
            .insert(id, Duplex { channel, streams, flows, mtu: None, udp_port, last_frame: 0 });
        self.flows.insert(flow, (id, 0));
        self.one_way.entry(hosts).or_default().push(id);
        id
    }

    /// Makes `flow` the other direction of a one-way channel.
    fn attach(&mut self, id: u64, flow: Flow) {
        self.unlist(id, flow.hosts.reversed());
        self.flows.insert(flow, (id, 1));
        if let Some(duplex) = self.channels.get_mut(&id) {
            (duplex.flows[1], duplex.channel.ends[0].qp) = (Some(flow), Some(flow.qp));
        }
    }

    fn unlist(&mut self, id: u64, hosts: Hosts) {
        let Some(ids) = self.one_way.get_mut(&hosts) else { return };
        if let Ok(index) = ids.binary_search(&id) {
            ids.remove(index);
        }
        if ids.is_empty() {
            self.one_way.remove(&hosts);
        }
    }

    /// The channel and sender of a response. Without the CM, its PSN tells which requests it answers.
    fn pair(
        &mut self,
        flow: Flow,
        known: Option<(u64, usize)>,
        psn: Psn,
        udp_port: Option<u16>,
        sink: &mut dyn Sink,
    ) -> Option<(u64, usize)> {
        let own = known.map(|(id, _)| id);
        if own.is_some_and(|id| self.channels.get(&id).is_some_and(|own| own.flows[1].is_some())) {
            return known;
        }
        let ids = self.one_way.get(&flow.hosts.reversed())?.iter().rev().take(MAX_CANDIDATES);
        let others = ids.filter(|id| Some(**id) != own).filter_map(|id| self.channels.get(id));
        let fitting = others.filter(|other| {
            other.channel.transport == flow.transport && other.streams[0].awaits(psn)
        });
        let id =
            fitting.min_by_key(|other| (other.udp_port != udp_port, other.channel.id))?.channel.id;
        if let Some(own) = own {
            let requests = std::mem::take(&mut self.channels.get_mut(&own)?.streams[0]);
            self.close(own, sink);
            self.channels.get_mut(&id)?.streams[1] = requests;
        }
        self.attach(id, flow);
        Some((id, 1))
    }

    fn close(&mut self, id: u64, sink: &mut dyn Sink) {
        let Some(mut duplex) = self.channels.remove(&id) else { return };
        duplex.release(Urgency::Final, sink);
        sink.closed(&duplex.channel);
        for flow in duplex.flows.into_iter().flatten() {
            self.flows.remove(&flow);
            self.unlist(id, flow.hosts);
        }
    }

    /// Keeps memory within [`MAX_WAITING_BYTES`], by emptying the channels that take the most.
    #[cold]
    fn audit(&mut self, sink: &mut dyn Sink) {
        self.bytes_since_audit = 0;
        let size = |duplex: &Duplex| duplex.streams.iter().map(Stream::footprint).sum::<usize>();
        let mut sizes: Vec<_> = self.channels.values_mut().map(|own| (size(own), own)).collect();
        let mut total: usize = sizes.iter().map(|(size, _)| size).sum();
        sizes.sort_by_key(|(size, _)| *size);
        while total > MAX_WAITING_BYTES
            && let Some((size, duplex)) = sizes.pop()
        {
            duplex.release(Urgency::Final, sink);
            duplex.streams.iter_mut().for_each(Stream::shrink);
            total -= size;
        }
    }
}
