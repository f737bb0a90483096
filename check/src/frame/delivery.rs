//! Frames that are well formed, and that no receiver takes.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use ibraw_packets::headers::{Bth, Deth, Eth, Ipv4, Lrh, MULTICAST_QP, Transport};
use ibraw_packets::mad::{GSI_QKEY, GSI_QP, SMI_QP};
use ibraw_packets::{Mac, Packet, Wire};

/// A P_Key without its membership bit.
pub(super) const PARTITION: u16 = 0x7fff;
const MANAGEMENT_LANE: u8 = 15;
const MULTICAST_LIDS: RangeInclusive<u16> = 0xc000..=0xfffe;
/// The IEEE's prefixes for the MACs of Mellanox's cards.
const MELLANOX_OUIS: [u32; 31] = [
    0x0002c9, 0x00258b, 0x043f72, 0x08c0eb, 0x0c42a1, 0x1070fd, 0x1c34da, 0x248a07, 0x2c5eab,
    0x506b4b, 0x58a2e1, 0x5c2573, 0x7cfe90, 0x900a84, 0x946dae, 0x98039b, 0x9c0591, 0x9c63c0,
    0xa088c2, 0xb0cf0e, 0xb83fd2, 0xb8599f, 0xb8cef6, 0xb8e924, 0xc470bd, 0xe09d73, 0xe41d2d,
    0xe8ebd3, 0xec0d9a, 0xf45214, 0xfc6a1c,
];

/// Why no receiver takes the packet, if none does.
#[inline(always)]
pub(super) fn obstacle(packet: &Packet<'_>, bth: &Bth) -> Option<&'static str> {
    // What a CNP or a manufacturer's opcode may be sent to is up to the card.
    let transport = packet.transport()?;
    let link = match packet.header::<Lrh>() {
        Some(lrh) => native(lrh, bth.dest_qp() == SMI_QP),
        None => ethernet(packet),
    };
    link.or_else(|| destination(packet, bth, transport))
}

fn native(lrh: &Lrh, is_for_smi: bool) -> Option<&'static str> {
    match (lrh.vl() == MANAGEMENT_LANE, is_for_smi) {
        (true, false) => Some("VL15 carries only subnet management, and this is not for QP 0"),
        (false, true) => Some("QP 0 takes packets only on VL15"),
        (true, true) => None,
        _ if lrh.dlid() == 0 => Some("lrh.dlid 0 is reserved"),
        _ if MULTICAST_LIDS.contains(&lrh.slid()) => Some("lrh.slid is a multicast LID"),
        _ => None,
    }
}

#[inline(always)]
fn ethernet(packet: &Packet<'_>) -> Option<&'static str> {
    if packet.header::<Ipv4>().is_some_and(Ipv4::mf) {
        return Some("it is an IP fragment, and RoCE v2 reassembles none");
    }
    let eth = packet.header::<Eth>()?;
    if eth.src().0[0] & 1 == 1 {
        return Some("eth.src is a group address");
    }
    // A card that loops a packet back uses its own addresses on both sides, and `lo` uses zeros.
    // A ConnectX does so between two IP addresses of one port too, and its sniffer shows that.
    let oui = || eth.src().0[..3].iter().fold(0, |oui, byte| oui << 8 | u32::from(*byte));
    let is_loop = eth.src() == eth.dst()
        && !MELLANOX_OUIS.contains(&oui())
        && eth.src() != Mac([0; 6])
        && packet.addresses().is_some_and(|(source, destination)| source != destination);
    is_loop.then_some("eth.dst is the sender's own address, so no switch forwards it")
}

#[inline(always)]
fn destination(packet: &Packet<'_>, bth: &Bth, transport: Transport) -> Option<&'static str> {
    let (qp, is_datagram) = (bth.dest_qp(), transport == Transport::Ud);
    // RoCE v1 carries an IPv4 group as a mapped address.
    let is_group = |(_, to): (IpAddr, IpAddr)| to.to_canonical().is_multicast();
    let is_multicast =
        match packet.header::<Ipv4>() {
            Some(ip) => ip.dst().is_multicast(),
            None => packet.addresses().is_some_and(is_group),
        } || packet.header::<Lrh>().is_some_and(|lrh| MULTICAST_LIDS.contains(&lrh.dlid()));
    let has_wrong_qkey = || packet.get(Deth::QKEY).is_some_and(|key| key != GSI_QKEY);
    match qp {
        SMI_QP | GSI_QP if !is_datagram => Some("QP 0 and QP 1 take only UD management datagrams"),
        SMI_QP if packet.wire() != Some(Wire::Ib) => Some("RoCE has no QP 0"),
        // Subnet management checks neither key.
        SMI_QP => None,
        GSI_QP if has_wrong_qkey() => Some("QP 1 takes only the Q_Key 0x80010000"),
        _ if bth.pkey() & PARTITION == 0 => {
            Some("bth.pkey is the invalid P_Key, which matches no partition")
        }
        _ if !is_datagram && (is_multicast || qp == MULTICAST_QP) => {
            Some("only UD can be sent to a multicast group")
        }
        _ if is_multicast && qp != MULTICAST_QP => {
            Some("a packet to a multicast group must go to QP 0xffffff")
        }
        _ => None,
    }
}
