//! `ud:`, an unreliable-datagram QP.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use ibraw_packets::headers::{Grh, Ipv4, Lrh, MULTICAST_QP, PSN_MASK};
use ibraw_packets::{Batch, Link, Packet, Record, Route, RouteQuery};
use socket2::{Domain, InterfaceIndexOrAddress, Socket, Type};

use super::abi;
use super::datagram::{self, Arrival, Datagram, Network, Path, VLAN_RULE, as_gid, refusal};
use super::device::{Device, mtu_bytes};
use super::qp::{QueuePair, not_opened_for};
use super::receive::Buffers;
use crate::hca::{self, HcaPort, LinkLayer};
use crate::socket::interface::Interface;
use crate::ud::Group;
use crate::{Controls, Error, ErrorKind, Options, PollHandle, Port, PortInfo, PortName};

/// In a request, this bit tells the card to send the QP's own Q_Key instead.
const CONTROLLED_QKEY: u32 = 1 << 31;
const DEFAULT_RING_BYTES: usize = 4 << 20;

/// The fields of the link, network and transport headers that reach the wire.
const CONTROLLED_FIELDS: &str = "ip.src ip.dst ip.dscp ip.ecn ip.ttl ip.flow lrh.dlid lrh.slid \
    lrh.sl grh.sgid grh.dgid grh.tclass grh.flow grh.hop_limit bth.opcode bth.se bth.pkey \
    bth.dest_qp deth.qkey";
/// The headers and settings that are otherwise the card's.
const CARD_WRITES: &str = "eth vlan ip udp lrh grh bth deth icrc vcrc flip truncate trailer \
    fcs preamble inner outer_ip_options tunnel_options";

struct UdPort {
    info: PortInfo,
    qp: QueuePair,
    options: Options,
    /// The QP's own keys.
    keys: Keys,
    next_psn: u32,
    explained_qkey_rule: bool,
    /// Sockets that hold the groups' IP memberships.
    memberships: Vec<Socket>,
    frame: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Keys {
    pkey_index: u16,
    qkey: u32,
}

pub(crate) fn open(device: &str, number: u8, options: &Options) -> Result<Box<dyn Port>, Error> {
    let port = hca::hca_port(device, number)?;
    let pkey_index = match options.ud.pkey {
        Some(pkey) => port.pkey_index(pkey)?,
        None => port.pkey_index(0xffff).unwrap_or(0),
    };
    let name = PortName::Ud { device: device.to_owned(), port: number }.to_string();
    let device = Device::open(&port)?;
    device.require_active()?;
    let mtu = usize::from(mtu_bytes(device.link.max_mtu));
    let ring_bytes = options.ring_bytes.unwrap_or(DEFAULT_RING_BYTES);
    let buffers = Buffers { frame_bytes: Grh::SIZE + mtu, ring_bytes, clock: None };
    let qp = QueuePair::new(
        device,
        abi::QPT_UD,
        options.send.then_some(mtu),
        options.receive.then_some(buffers),
    )?;
    let mut info = PortInfo::new(name, port.link_layer.link());
    info.controls = Controls::Partial(why_not);
    info.qp = Some(qp.number());
    let mut opened = UdPort {
        info,
        qp,
        options: options.clone(),
        keys: Keys { pkey_index, qkey: options.ud.qkey },
        next_psn: options.ud.first_psn,
        explained_qkey_rule: false,
        memberships: Vec::new(),
        frame: Vec::new(),
    };
    opened.start()?;
    opened.qp.watch_arrivals()?;
    options.ud.groups.iter().try_for_each(|group| opened.join(group))?;
    opened.introduce();
    Ok(Box::new(opened))
}

fn why_not(field: &str, link: Link) -> Option<String> {
    let header = field.split('.').next()?;
    let listed = |list: &str, name| list.split_whitespace().any(|listed| listed == name);
    if !listed(CARD_WRITES, header) || listed(CONTROLLED_FIELDS, field) {
        return None;
    }
    let reason = match (header, field) {
        ("vlan", _) => VLAN_RULE,
        (_, "bth.psn") => "the QP counts PSNs by itself, from `UdOptions::first_psn`",
        (_, "lrh.vl") => "the port maps lrh.sl to a VL",
        _ => "the card writes that part of a datagram",
    };
    let route = match link {
        Link::ETHERNET => "the port's network interface, or raw:, sends any frame",
        _ => "only ipath:, on a QLogic card, sends any native frame",
    };
    Some(format!("{reason}; {route}"))
}

impl UdPort {
    fn port(&self) -> &HcaPort {
        &self.qp.device.port
    }

    fn attributes(&self) -> abi::QpAttr {
        let Keys { pkey_index, qkey } = self.keys;
        abi::QpAttr { pkey_index, qkey, sq_psn: self.next_psn, ..Default::default() }
    }

    /// Takes the QP from RESET to RTS.
    fn start(&mut self) -> Result<(), Error> {
        let attr = self.attributes();
        let mask = abi::QP_PORT | abi::QP_PKEY_INDEX | abi::QP_QKEY;
        self.qp.enter(abi::QPS_INIT, attr, mask).map_err(|error| self.explain_qkey(error))?;
        self.qp.fill()?;
        self.qp.enter(abi::QPS_RTR, attr, 0)?;
        self.qp.enter(abi::QPS_RTS, attr, abi::QP_SQ_PSN)
    }

    fn explain_qkey(&self, error: Error) -> Error {
        if error.kind() != ErrorKind::Permission || self.keys.qkey & CONTROLLED_QKEY == 0 {
            return error;
        }
        error.with_fix(format!(
            "Q_Key {:#x} has its high bit set, so it must be the QP's own, which needs CAP_NET_RAW \
             or `rdma system set privileged-qkey on`",
            self.keys.qkey
        ))
    }

    fn introduce(&mut self) {
        let (qpn, qkey) = (self.qp.number(), self.keys.qkey);
        self.info.notes.push(if self.options.receive {
            format!("receiving on QP {qpn:#x} with Q_Key {qkey:#x}; the link header, BTH and CRCs shown are rebuilt")
        } else {
            format!("sending from QP {qpn:#x}; the card writes its own PSN, source QP, link header and CRCs")
        });
        if self.info.link != Link::ETHERNET && !self.options.ud.groups.is_empty() {
            let port = self.port().label();
            self.info.notes.push(format!(
                "switches forward a group only to its members: join it at the SA through mad:{port}"
            ));
        }
    }

    fn join(&mut self, group: &Group) -> Result<(), Error> {
        let (port, address) = (self.port().clone(), group.address);
        let ethernet = port.link_layer == LinkLayer::Ethernet;
        let bad =
            |cause: &str| Error::new(ErrorKind::Refused, format!("the group {address} {cause}"));
        if !address.to_canonical().is_multicast() {
            return Err(bad("is no multicast address"));
        }
        if !ethernet && !Lrh::MULTICAST_LIDS.contains(&group.lid) {
            return Err(bad("needs its LID, from 0xc000 to 0xfffe, on InfiniBand")
                .with_fix(format!("write it as {address},0xc001")));
        }
        let failed = |call: &str, error| {
            Error::io(format_args!("{}: {call} {address}", port.label()), &error)
        };
        self.qp
            .attach(as_gid(address), group.lid)
            .map_err(|error| failed("ibv_attach_mcast", error))?;
        if let Some(interface) = port
            .interfaces
            .first()
            .and_then(|name| Interface::named(name).ok())
            .filter(|_| ethernet)
        {
            let membership = hold_membership(address.to_canonical(), interface.index);
            self.memberships.push(membership.map_err(|error| failed("joining", error))?);
        }
        Ok(())
    }

    fn stage(&mut self, record: Record<'_>) -> Result<(), Error> {
        let packet = Packet::new(record);
        let datagram = Datagram::of(&packet, self.port())?;
        self.check(&packet, &datagram)?;
        let controlled = datagram.qkey & CONTROLLED_QKEY != 0;
        let qkey = if controlled { datagram.qkey } else { self.keys.qkey };
        self.adopt(Keys { pkey_index: datagram.pkey_index, qkey })?;
        if controlled && !self.explained_qkey_rule {
            self.explained_qkey_rule = true;
            self.info.notes.push(format!(
                "deth.qkey={qkey:#x} has its high bit set, for which a card sends the QP's own Q_Key, so the QP holds that key"
            ));
        }
        let request = abi::SendWr {
            opcode: datagram.immediate.map_or(abi::WR_SEND, |_| abi::WR_SEND_WITH_IMM),
            send_flags: if datagram.solicited { abi::SEND_SOLICITED } else { 0 },
            imm_data: datagram.immediate.unwrap_or(0).to_be_bytes(),
            ah: self.qp.address_handle(&datagram.path)?,
            remote_qpn: datagram.qpn,
            remote_qkey: datagram.qkey,
            ..Default::default()
        };
        self.next_psn = self.next_psn.wrapping_add(1) & PSN_MASK;
        self.qp.stage(datagram.payload, request)
    }

    /// Refuses what this card or driver would drop or change without a word.
    fn check(&self, packet: &Packet<'_>, datagram: &Datagram<'_>) -> Result<(), Error> {
        let port = self.port();
        let (length, mtu) = (datagram.payload.len(), mtu_bytes(self.qp.device.link.active_mtu));
        if length > mtu.into() {
            return Err(refusal(
                port,
                format!("a payload of {length} bytes is over its MTU of {mtu}"),
            ));
        }
        if let Some(vl @ 1..) = packet.get(Lrh::VL) {
            return Err(refusal(
                port,
                format!("a UD QP cannot choose lrh.vl={vl}; SMPs go through mad:{}", port.label()),
            ));
        }
        let Some(global) = datagram.path.global.filter(|_| port.link_layer == LinkLayer::Ethernet)
        else {
            return Ok(());
        };
        // The kernel puts its route's hop limit in a unicast address handle. Only Mellanox's
        // providers keep their own copy of the handle.
        let keeps_hop_limit =
            port.driver.starts_with("mlx") || global.gid.to_canonical().is_multicast();
        if !keeps_hop_limit && global.hop_limit != Ipv4::default().ttl() {
            return Err(refusal(port, "the kernel replaces a unicast ip.ttl with its route's"));
        }
        if port.driver == "rxe" && global.flow_label != 0 {
            return Err(refusal(port, "soft-RoCE sends ip.flow as 0"));
        }
        Ok(())
    }

    /// Gives the QP the keys that the next frame needs, once those before it have left.
    fn adopt(&mut self, keys: Keys) -> Result<(), Error> {
        if keys == self.keys {
            return Ok(());
        }
        let same_partition = keys.pkey_index == self.keys.pkey_index;
        if self.options.receive {
            let (field, option) = match same_partition {
                true => ("a deth.qkey with its high bit set", "`UdOptions::qkey`"),
                false => ("bth.pkey", "`UdOptions::pkey`"),
            };
            let cause =
                format!("{}: {field} must be the QP's own, which it receives with", self.info.name);
            return Err(Error::new(ErrorKind::Refused, cause)
                .with_fix(format!("give the same key to {option}")));
        }
        self.qp.flush()?;
        let before = std::mem::replace(&mut self.keys, keys);
        let changed = if same_partition {
            self.qp
                .enter(abi::QPS_RTS, self.attributes(), abi::QP_QKEY)
                .map_err(|error| self.explain_qkey(error))
        } else {
            self.qp.enter(abi::QPS_RESET, self.attributes(), 0).and_then(|()| self.start())
        };
        changed.inspect_err(|_| self.keys = before)
    }
}

/// Attaching a QP tells the card alone. The IP membership tells switches, and soft-RoCE's stack.
fn hold_membership(group: IpAddr, interface: u32) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address((group, 0).into()), Type::DGRAM, None)?;
    match group {
        IpAddr::V4(group) => {
            socket.join_multicast_v4_n(&group, &InterfaceIndexOrAddress::Index(interface))
        }
        IpAddr::V6(group) => socket.join_multicast_v6(&group, interface),
    }?;
    Ok(socket)
}

impl Port for UdPort {
    fn info(&self) -> &PortInfo {
        &self.info
    }

    fn admit(&self, frames: &Batch) -> Result<(), Error> {
        frames
            .iter()
            .map(Packet::new)
            .try_for_each(|packet| self.check(&packet, &Datagram::of(&packet, self.port())?))
    }

    fn send(&mut self, frames: &Batch) -> Result<(), Error> {
        if !self.options.send {
            return Err(not_opened_for("sending"));
        }
        let staged = frames.iter().try_for_each(|record| self.stage(record));
        staged.and(self.qp.post())
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.qp.flush()
    }

    fn receive(
        &mut self,
        wait: Duration,
        deliver: &mut dyn FnMut(Record<'_>),
    ) -> Result<usize, Error> {
        let Self { qp, options, keys, frame, .. } = self;
        let qpn = qp.number();
        let snaplen = options.snaplen.map_or(usize::MAX, |bytes| bytes as usize);
        qp.receive(wait, &mut |port, completion, buffer, time| {
            let (area, payload) = buffer.split_at(Grh::SIZE.min(buffer.len()));
            let has_grh = completion.wc_flags & abi::WC_GRH != 0;
            let network = has_grh.then(|| Network::from_grh_area(area, port.link_layer)).flatten();
            let group = network.and_then(|network| {
                let destination = network.addresses().1;
                options.ud.groups.iter().find(|group| as_gid(group.address) == destination)
            });
            let arrival = Arrival {
                qpn: group.map_or(qpn, |_| MULTICAST_QP),
                network,
                lid: group.map(|group| group.lid),
            };
            let mut record =
                received(completion, *keys, payload).rebuild(port, arrival, frame).at(time);
            record.bytes = &record.bytes[..record.bytes.len().min(snaplen)];
            deliver(record);
        })
    }

    fn poll_handle(&self) -> Option<PollHandle<'_>> {
        self.qp.poll_handle()
    }

    fn drain(&mut self, deliver: &mut dyn FnMut(Record<'_>)) -> Result<usize, Error> {
        self.qp.stop_steering();
        self.receive(Duration::ZERO, deliver)
    }

    fn route(&mut self, query: &RouteQuery) -> Result<Route, Error> {
        datagram::route(self.port(), query)
    }
}

/// Only a datagram with the QP's own keys is delivered, so those are its keys.
fn received<'a>(completion: &abi::Wc, keys: Keys, payload: &'a [u8]) -> Datagram<'a> {
    let has_immediate = completion.wc_flags & abi::WC_WITH_IMM != 0;
    Datagram {
        path: Path {
            lid: completion.slid,
            sl: completion.sl,
            path_bits: completion.dlid_path_bits,
            global: None,
        },
        pkey_index: keys.pkey_index,
        qpn: completion.src_qp,
        qkey: keys.qkey,
        solicited: false,
        immediate: has_immediate.then(|| u32::from_be_bytes(completion.imm_data)),
        payload,
    }
}
