//! From composed frames to the work request that makes a card send them.

use std::ffi::c_uint;

use ibraw_packets::headers::{
    AtomicEth, Bth, Ieth, ImmDt, Ipv4, Lrh, Opcode, Operation, Position, Reth, Transport,
};
use ibraw_packets::{Link, Packet, Psn};

use crate::Error;
use crate::connected::MAX_MESSAGE_BYTES;
use crate::hca::{HcaPort, LinkLayer};
use crate::verbs::abi;
use crate::verbs::datagram::{CUT_SHORT, Path, VLAN_RULE, refusal, require_wire};

/// The headers and settings that are the card's, but for [`CONTROLLED_FIELDS`].
const CARD_WRITES: &str = "eth vlan ip udp lrh grh bth deth rdeth xrceth feth aeth atomic_ack cnp \
    icrc vcrc fcs preamble flip truncate trailer";
const CONTROLLED_FIELDS: &str = "ip.src ip.dst ip.dscp ip.ecn ip.flow lrh.dlid lrh.slid lrh.sl \
    grh.sgid grh.dgid grh.tclass grh.flow grh.hop_limit bth.opcode bth.se bth.pkey bth.dest_qp bth.psn";
const HOP_LIMIT_RULE: &str = "on RoCE the kernel takes the hop limit from its route";
pub(super) const MTUS: [u16; 5] = [256, 512, 1024, 2048, 4096];
pub(super) const ATOMIC_BYTES: usize = size_of::<u64>();

/// Why a field cannot be chosen.
pub(super) fn why_not(field: &str, link: Link) -> Option<String> {
    let header = field.split('.').next()?;
    let listed = |list: &str, name| list.split_whitespace().any(|listed| listed == name);
    let reason = match (header, field) {
        (_, "ip.ttl" | "grh.hop_limit") if link == Link::ETHERNET => HOP_LIMIT_RULE,
        _ if !listed(CARD_WRITES, header) || listed(CONTROLLED_FIELDS, field) => return None,
        ("vlan", _) => VLAN_RULE,
        (_, "lrh.vl") => "the port maps lrh.sl to a VL",
        (_, "bth.ack_req") => "the card decides when it asks for an ACK",
        ("aeth" | "atomic_ack" | "cnp", _) => "a QP sends only requests",
        _ => "the card writes that part of a request",
    };
    let route = match link {
        Link::ETHERNET => "the port's network interface, or raw:, sends any frame",
        _ => "only ipath:, on a QLogic card, sends any native frame",
    };
    Some(format!("{reason}; {route}"))
}

/// The remote QP and the way to it. A QP keeps these until it is reset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Destination {
    pub(super) path: Path,
    pub(super) qp: u32,
    pub(super) pkey_index: u16,
}

impl Destination {
    /// Where a frame goes, or why a QP cannot send it there as it is.
    pub(super) fn of<'a>(packet: &Packet<'a>, port: &HcaPort) -> Result<(Self, &'a Bth), Error> {
        let (Some(wire), Some(bth)) = (packet.wire(), packet.bth()) else {
            return Err(refusal(port, format!("a {} frame is no request", packet.kind())));
        };
        require_wire(wire, port)?;
        let path = Path::of(packet, wire, port)?;
        if let Some(cause) = changed_header(packet, bth, &path, port) {
            return Err(refusal(port, cause));
        }
        Ok((Self { path, qp: bth.dest_qp(), pkey_index: port.pkey_index(bth.pkey())? }, bth))
    }
}

/// A value that the card would replace. A recorded frame names no fields, so values are checked too.
fn changed_header(packet: &Packet<'_>, bth: &Bth, path: &Path, port: &HcaPort) -> Option<String> {
    let zeros = [
        ("lrh.vl", packet.get(Lrh::VL).unwrap_or(0) != 0),
        ("bth.tver", bth.tver() != 0),
        ("bth.fecn", bth.fecn()),
        ("bth.becn", bth.becn()),
        ("bth.reserved1", bth.reserved1() != 0),
        ("bth.reserved2", bth.reserved2() != 0 && !bth.ar()),
    ];
    if let Some((field, _)) = zeros.into_iter().find(|(_, set)| *set) {
        return Some(format!("a QP cannot choose {field}"));
    }
    let outer = packet.layers().map(|layer| layer.layout.name).take_while(|name| *name != "bth");
    let plain: &[&[&str]] = &[&["lrh"], &["lrh", "grh"], &["eth", "grh"], &["eth", "ip", "udp"]];
    if !plain.contains(&&*outer.collect::<Vec<_>>()) {
        return Some("a QP writes no tunnel, option or extension header".to_owned());
    }
    let global = path.global.filter(|_| port.link_layer == LinkLayer::Ethernet)?;
    if global.hop_limit != Ipv4::default().ttl() {
        return Some(format!("a QP cannot choose ip.ttl or grh.hop_limit: {HOP_LIMIT_RULE}"));
    }
    (port.driver == "rxe" && global.flow_label != 0)
        .then(|| "soft-RoCE sends ip.flow as 0".to_owned())
}

/// A request, gathered from its packets.
pub(super) struct Request {
    pub(super) destination: Destination,
    pub(super) operation: Operation,
    pub(super) psn: Psn,
    /// The size of its packets, if it has several.
    pub(super) mtu: Option<u16>,
    pub(super) payload: Vec<u8>,
    pub(super) reth: Reth,
    pub(super) atomic: AtomicEth,
    packets: u32,
    // What only its last packet tells.
    last: Opcode,
    solicited: bool,
    /// The immediate data or the key to invalidate, as the work request holds it.
    extra: [u8; 4],
}

impl Request {
    /// Adds a packet to the `open` request, and returns the request once it is whole. After an
    /// error, none is open.
    pub(super) fn gather(
        open: &mut Option<Self>,
        packet: &Packet<'_>,
        transport: Transport,
        port: &HcaPort,
    ) -> Result<Option<Self>, Error> {
        let before = open.take();
        let (destination, bth) = Destination::of(packet, port)?;
        let refuse = |cause: String| refusal(port, cause);
        let (opcode, psn) = (bth.opcode(), Psn::new(bth.psn()));
        let (operation, position) = classify(opcode, transport).map_err(refuse)?;
        if packet.stop().is_some() && packet.icrc_values().is_none() {
            return Err(refusal(port, CUT_SHORT));
        }
        let mut request = match before {
            None if position.starts() => Self::new(packet, destination, operation, bth),
            None => return Err(refuse(format!("a QP cannot send {opcode} without its First"))),
            Some(request) if position.starts() || request.operation != operation => {
                return Err(request.unfinished(port));
            }
            Some(request) if request.destination != destination => {
                let cause = "a QP sends all packets of a message to one QP, over one path";
                return Err(refuse(cause.to_owned()));
            }
            Some(request) if psn != request.next_psn() => {
                let expected = request.next_psn();
                return Err(refuse(format!(
                    "inside a message bth.psn must be {expected}, not {psn}"
                )));
            }
            Some(request) => request,
        };
        request.add(packet, bth, position).map_err(refuse)?;
        if !position.ends() {
            *open = Some(request);
            return Ok(None);
        }
        request.check().map_err(refuse)?;
        Ok(Some(request))
    }

    fn new(packet: &Packet<'_>, destination: Destination, operation: Operation, bth: &Bth) -> Self {
        Self {
            destination,
            operation,
            psn: Psn::new(bth.psn()),
            mtu: None,
            payload: Vec::new(),
            reth: packet.header().copied().unwrap_or_default(),
            atomic: packet.header().copied().unwrap_or_default(),
            packets: 0,
            last: bth.opcode(),
            solicited: false,
            extra: [0; 4],
        }
    }

    fn next_psn(&self) -> Psn {
        self.psn + self.packets
    }

    /// The refusal of a message whose Last never came.
    pub(super) fn unfinished(&self, port: &HcaPort) -> Error {
        let (operation, psn) = (self.operation.label(), self.psn);
        refusal(
            port,
            format!("a QP sends whole messages, and the {operation} at PSN {psn} has no Last"),
        )
    }

    fn add(&mut self, packet: &Packet<'_>, bth: &Bth, position: Position) -> Result<(), String> {
        let len = packet.payload().len();
        if position == Position::First {
            let mtu = MTUS.into_iter().find(|&mtu| usize::from(mtu) == len);
            self.mtu = Some(mtu.ok_or(format!("a First of {len} bytes fills no path MTU"))?);
        }
        let fits = self.mtu.map(usize::from).is_none_or(|mtu| match position {
            Position::Last => (1..=mtu).contains(&len),
            _ => len == mtu,
        });
        if !fits {
            return Err(format!("a QP does not cut a message so that a packet has {len} bytes"));
        }
        if self.payload.len() + len > MAX_MESSAGE_BYTES {
            return Err(too_long());
        }
        if bth.se()
            && !(position.ends()
                && (self.operation == Operation::Send || bth.opcode().has_immediate()))
        {
            return Err(format!("a QP sets no bth.se on {}", bth.opcode()));
        }
        self.payload.extend_from_slice(packet.payload());
        self.packets += 1;
        (self.last, self.solicited) = (bth.opcode(), bth.se());
        let immediate = packet.get(ImmDt::DATA).map(u32::to_be_bytes);
        self.extra = immediate.or(packet.get(Ieth::RKEY).map(u32::to_ne_bytes)).unwrap_or_default();
        Ok(())
    }

    /// Refuses a whole request whose parts disagree, since the card derives one from the other.
    fn check(&self) -> Result<(), String> {
        let (len, announced) = (self.payload.len(), self.reth.len() as usize);
        match self.operation {
            Operation::Write if announced != len => {
                Err(format!("a QP cannot send reth.len={announced} with a payload of {len} bytes"))
            }
            operation if operation.fetches() && len > 0 => {
                Err(format!("a QP sends no payload with a {}", operation.label()))
            }
            Operation::FetchAdd if self.atomic.compare() != 0 => {
                Err("a QP cannot choose atomic.compare in a fetch-add".to_owned())
            }
            _ if announced > MAX_MESSAGE_BYTES => Err(too_long()),
            _ => Ok(()),
        }
    }

    /// How many bytes the card reads from our memory, or writes to it.
    pub(super) fn len(&self) -> usize {
        match self.operation {
            Operation::ReadRequest => self.reth.len() as usize,
            operation if operation.is_atomic() => ATOMIC_BYTES,
            _ => self.payload.len(),
        }
    }

    /// Gives `post` the work request, whose local memory is `entry`.
    pub(super) fn with_work_request<T>(
        &self,
        mut entry: abi::Sge,
        post: impl FnOnce(*mut abi::SendWr) -> T,
    ) -> T {
        let solicited = if self.solicited { abi::SEND_SOLICITED } else { 0 };
        let (opcode, send_flags) = (self.work_opcode(), abi::SEND_SIGNALED | solicited);
        // Some cards read an entry of length zero as 2 GiB.
        let (num_sge, sg_list) = ((entry.length > 0).into(), &raw mut entry);
        if self.operation.is_atomic() {
            let adds = self.operation == Operation::FetchAdd;
            let mut request = abi::AtomicWr {
                sg_list,
                num_sge,
                opcode,
                send_flags,
                remote_addr: self.atomic.va(),
                rkey: self.atomic.rkey(),
                compare_add: if adds { self.atomic.swap_add() } else { self.atomic.compare() },
                swap: if adds { 0 } else { self.atomic.swap_add() },
                ..Default::default()
            };
            return post((&raw mut request).cast());
        }
        let mut request = abi::RdmaWr {
            sg_list,
            num_sge,
            opcode,
            send_flags,
            imm_data: self.extra,
            remote_addr: self.reth.va(),
            rkey: self.reth.rkey(),
            ..Default::default()
        };
        post((&raw mut request).cast())
    }

    fn work_opcode(&self) -> c_uint {
        match (self.operation, self.last.has_immediate()) {
            (Operation::Write, false) => abi::WR_RDMA_WRITE,
            (Operation::Write, true) => abi::WR_RDMA_WRITE_WITH_IMM,
            (Operation::ReadRequest, _) => abi::WR_RDMA_READ,
            (Operation::CmpSwap, _) => abi::WR_ATOMIC_CMP_AND_SWP,
            (Operation::FetchAdd, _) => abi::WR_ATOMIC_FETCH_AND_ADD,
            (_, true) => abi::WR_SEND_WITH_IMM,
            _ if self.last.invalidates() => abi::WR_SEND_WITH_INV,
            _ => abi::WR_SEND,
        }
    }
}

/// The operation and position of an opcode that a QP of this transport can be made to send.
fn classify(opcode: Opcode, transport: Transport) -> Result<(Operation, Position), String> {
    use Operation::{CmpSwap, FetchAdd, ReadRequest, Send, Write};
    match (opcode.transport(), opcode.operation(), opcode.position()) {
        (
            Some(own),
            Some(operation @ (Send | Write | ReadRequest | CmpSwap | FetchAdd)),
            Some(position),
        ) if own == transport => Ok((operation, position)),
        _ if transport == Transport::Rc => {
            Err(format!("bth.opcode={opcode} is no SEND, WRITE, READ or atomic request of RC"))
        }
        _ => Err(format!("bth.opcode={opcode} is no SEND or WRITE of UC")),
    }
}

fn too_long() -> String {
    format!("a message is limited to {} MiB", MAX_MESSAGE_BYTES >> 20)
}
