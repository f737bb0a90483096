//! What umad cannot put on the wire, by field name and by value, and the guard on Sets.

use ibraw_packets::headers::{Deth, Ipv4, Ipv6, Lrh};
use ibraw_packets::mad::{Class, GSI_QKEY, MAD_SIZE, Mad, Method, Rmpp};
use ibraw_packets::{Link, Packet};

use super::MadOptions;
use super::translate::rmpp_of;
use crate::hca::{HcaPort, LinkLayer};
use crate::verbs::datagram::{Datagram, VLAN_RULE, refusal};
use crate::{Error, ErrorKind};

/// The headers and settings that the driver writes.
const DRIVER_WRITES: &str = "eth vlan ip udp lrh grh bth deth imm icrc vcrc flip truncate trailer \
    fcs preamble inner outer_ip_options tunnel_options";
/// Their fields that it takes from us.
const CONTROLLED_FIELDS: &str = "ip.src ip.dst ip.dscp ip.ecn ip.flow lrh.dlid lrh.slid lrh.sl \
    grh.sgid grh.dgid grh.tclass grh.flow grh.hop_limit bth.pkey bth.dest_qp";
const HOP_LIMIT_RULE: &str = "on RoCE the kernel takes the hop limit from its route";
const MANAGEMENT_VL: u8 = 15;
pub(super) const RAW_RMPP_FIX: &str = "`MadOptions::raw_rmpp` sends each RMPP header as it is";

/// Why a field cannot be chosen while the kernel runs RMPP.
pub(super) fn why_not(field: &str, link: Link) -> Option<String> {
    match field {
        "rmpp.response_time" => Some(format!("the kernel writes it; {RAW_RMPP_FIX}")),
        _ => why_not_raw(field, link),
    }
}

/// Why a field cannot be chosen at all.
pub(super) fn why_not_raw(field: &str, link: Link) -> Option<String> {
    let header = field.split('.').next()?;
    let listed = |list: &str, name| list.split_whitespace().any(|listed| listed == name);
    let reason = match (header, field) {
        (_, "ip.ttl" | "grh.hop_limit") if link == Link::ETHERNET => HOP_LIMIT_RULE,
        _ if !listed(DRIVER_WRITES, header) || listed(CONTROLLED_FIELDS, field) => return None,
        ("vlan", _) => VLAN_RULE,
        (_, "bth.psn") => "the special QPs count PSNs by themselves",
        (_, "deth.qkey") => "the kernel sends Q_Key 0 on QP0, and 0x80010000 on QP1",
        (_, "deth.src_qp") => "mad.class picks QP0 or QP1",
        (_, "lrh.vl") => "QP0 uses VL 15, and QP1 the VL that lrh.sl maps to",
        _ => "umad takes a MAD and its addresses, and the driver writes the rest",
    };
    let route = match link {
        Link::ETHERNET => "the port's network interface, or raw:, sends any frame",
        _ => "only ipath:, on a QLogic card, sends any native frame",
    };
    Some(format!("{reason}; {route}"))
}

/// The Q_Key that the kernel gives a class.
pub(super) fn qkey_of(class: Class) -> u32 {
    if class.is_smp() { 0 } else { GSI_QKEY }
}

/// The VL that a class's frames show. QP1's real one depends on the port's SL-to-VL table.
pub(super) fn vl_of(class: Class) -> u8 {
    if class.is_smp() { MANAGEMENT_VL } else { 0 }
}

/// The datagram and the MAD header of a frame that may be sent, and would leave as it is.
pub(super) fn admit<'a>(
    packet: &Packet<'a>,
    port: &HcaPort,
    options: &MadOptions,
) -> Result<(Datagram<'a>, Mad), Error> {
    let is_smp = packet.get(Mad::CLASS).is_some_and(Class::is_smp);
    if is_smp && port.link_layer == LinkLayer::Ethernet {
        return Err(refusal(port, "a RoCE port has no QP0, so it sends no SMP"));
    }
    let datagram = Datagram::of(packet, port)?;
    let length = datagram.payload.len();
    let Some(&mad) = Mad::view(datagram.payload).filter(|_| length == MAD_SIZE) else {
        let cause = format!("a MAD has {MAD_SIZE} bytes, and this payload has {length}");
        return Err(Error::new(ErrorKind::Refused, format!("{}: {cause}", port.label()))
            .with_fix(format!("ud:{} sends other datagrams", port.label())));
    };
    if mad.class().is_smp() && mad.method() == Method::SET && !options.allow_set {
        let cause = "a Set through QP0 can take the fabric down, so it was not sent";
        return Err(Error::new(ErrorKind::Refused, cause)
            .with_fix("add `MadOptions::allow_set` to send it"));
    }
    if let Some(cause) = changed_header(packet, &datagram, mad.class(), port) {
        return Err(refusal(port, cause));
    }
    if driver_sets_ect(packet, port) && ecn(packet) != Some(0) {
        return Err(refusal(port, "mlx5 sets the high bit of ip.ecn, so 1 would leave as 3"));
    }
    if !mad.is_response() && mad.tid() > u32::MAX.into() {
        let cause = format!("{}: the kernel owns the upper half of mad.tid", port.label());
        return Err(Error::new(ErrorKind::Refused, cause).with_fix("give one below 0x100000000"));
    }
    if !options.raw_rmpp {
        check_rmpp(datagram.payload)?;
    }
    Ok((datagram, mad))
}

/// Whether the driver will change `ip.ecn`: mlx5's `create_ib_ah` sets ECT(0) on RoCE v2.
pub(super) fn driver_sets_ect(packet: &Packet<'_>, port: &HcaPort) -> bool {
    port.driver == "mlx5" && matches!(ecn(packet), Some(0 | 1))
}

fn ecn(packet: &Packet<'_>) -> Option<u8> {
    packet.get(Ipv4::ECN).or_else(|| packet.get(Ipv6::ECN))
}

fn changed_header(
    packet: &Packet<'_>,
    datagram: &Datagram<'_>,
    class: Class,
    port: &HcaPort,
) -> Option<String> {
    let fixed = [
        ("deth.qkey", Some(datagram.qkey), qkey_of(class)),
        ("deth.src_qp", packet.get(Deth::SRC_QP), class.qp()),
        ("lrh.vl", packet.get(Lrh::VL).map(u32::from), vl_of(class).into()),
        ("bth.se", Some(datagram.solicited.into()), 0),
    ];
    for (field, found, sent) in fixed {
        if let Some(found) = found.filter(|found| *found != sent) {
            return Some(format!("the frame has {field}={found:#x}, and umad sends {sent:#x}"));
        }
    }
    if datagram.immediate.is_some() {
        return Some("umad sends no imm.data".to_owned());
    }
    let global = datagram.path.global.filter(|_| port.link_layer == LinkLayer::Ethernet)?;
    if global.hop_limit != Ipv4::default().ttl() {
        return Some(format!("{HOP_LIMIT_RULE}, not from ip.ttl or grh.hop_limit"));
    }
    (port.driver == "rxe" && global.flow_label != 0).then(|| "soft-RoCE sends ip.flow as 0".into())
}

/// The kernel writes the RMPP header itself: that of a data segment, or else zeros.
fn check_rmpp(mad: &[u8]) -> Result<(), Error> {
    match rmpp_of(mad) {
        Some(rmpp) if !rmpp.is_segment() && *rmpp != Rmpp::default() => {
            let cause = "the kernel runs RMPP, and takes no rmpp header but a data segment's";
            Err(Error::new(ErrorKind::Refused, cause).with_fix(RAW_RMPP_FIX))
        }
        _ => Ok(()),
    }
}
