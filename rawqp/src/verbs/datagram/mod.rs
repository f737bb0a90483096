//! Frames as paths and datagrams, for the routes on which the card writes the headers.

mod rebuild;
mod source;

use std::net::{IpAddr, Ipv6Addr};

use ibraw_packets::crc::Verdict;
use ibraw_packets::headers::{Deth, Grh, ImmDt, Ipv4, Ipv6, Lrh, Opcode, Vlan};
use ibraw_packets::{Packet, Wire};

pub(crate) use rebuild::{Arrival, Network};
pub(crate) use source::route;

use crate::hca::HcaPort;
use crate::{Error, ErrorKind};

/// A UD packet without the headers that the card writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Datagram<'a> {
    pub(crate) path: Path,
    pub(crate) pkey_index: u16,
    /// The QP at the other end.
    pub(crate) qpn: u32,
    pub(crate) qkey: u32,
    pub(crate) solicited: bool,
    pub(crate) immediate: Option<u32>,
    pub(crate) payload: &'a [u8],
}

/// The way to the other end: what an address handle holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Path {
    /// The other end's LID.
    pub(crate) lid: u16,
    pub(crate) sl: u8,
    /// The low bits of our own LID.
    pub(crate) path_bits: u8,
    pub(crate) global: Option<Global>,
}

/// The GRH or IP part of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Global {
    /// The other end's GID; an IPv4 address in its IPv4-mapped form.
    pub(crate) gid: Ipv6Addr,
    /// Our own entry, which also chooses the wire.
    pub(crate) gid_index: u8,
    pub(crate) traffic_class: u8,
    pub(crate) flow_label: u32,
    pub(crate) hop_limit: u8,
}

impl<'a> Datagram<'a> {
    /// What must be posted on `port` to send this frame, or why that cannot be done.
    pub(crate) fn of(packet: &Packet<'a>, port: &HcaPort) -> Result<Self, Error> {
        let refuse = |cause: String| refusal(port, cause);
        let (Some(wire), Some(bth)) = (packet.wire(), packet.bth()) else {
            return Err(refuse(format!("a {} frame is no UD datagram", packet.kind())));
        };
        require_wire(wire, port)?;
        if !matches!(bth.opcode(), Opcode::UD_SEND_ONLY | Opcode::UD_SEND_ONLY_IMM) {
            return Err(refuse(format!("bth.opcode={} is no UD SEND", bth.opcode())));
        }
        let Some(deth) = packet.header::<Deth>() else { return Err(refusal(port, CUT_SHORT)) };
        Ok(Self {
            path: Path::of(packet, wire, port)?,
            // QP0 ignores partitions, so its port need not have a table yet.
            pkey_index: match port.pkey_index(bth.pkey()) {
                Err(_) if bth.dest_qp() == 0 && bth.pkey() == 0xffff => 0,
                found => found?,
            },
            qpn: bth.dest_qp(),
            qkey: deth.qkey(),
            solicited: bth.se(),
            immediate: packet.get(ImmDt::DATA),
            payload: packet.payload(),
        })
    }
}

impl Path {
    /// The path that a frame takes, or why a card that writes the headers cannot send it so.
    pub(crate) fn of(packet: &Packet<'_>, wire: Wire, port: &HcaPort) -> Result<Self, Error> {
        if packet.payload().len() != packet.payload_len() {
            return Err(refusal(port, CUT_SHORT));
        }
        for (name, verdict) in [("icrc", packet.icrc()), ("vcrc", packet.vcrc())] {
            if verdict == Some(Verdict::Bad) {
                let cause = format!("the frame's {name} is wrong, and the card would mend it");
                return Err(refusal(port, cause));
            }
        }
        if packet.header::<Vlan>().is_some() {
            return Err(refusal(port, format!("the frame has a vlan tag, but {VLAN_RULE}")));
        }
        let mut path = local_path(packet, port)?;
        path.global =
            Network::of(packet).map(|network| global(&network, wire, port)).transpose()?;
        Ok(path)
    }
}

pub(crate) fn require_wire(wire: Wire, port: &HcaPort) -> Result<(), Error> {
    if (wire == Wire::Ib) == (port.link_layer.link() == Wire::Ib.link()) {
        return Ok(());
    }
    let (label, link) = (port.label(), port.link_layer.name());
    let cause = format!("{label} is an {link} port, and the frame has wire={}", wire.name());
    Err(Error::new(ErrorKind::Refused, cause))
}

pub(crate) const CUT_SHORT: &str = "the frame is cut short";
/// Why a VLAN cannot be asked for directly.
pub(crate) const VLAN_RULE: &str =
    "the source address decides the tag: give that of a VLAN interface";

/// A frame that `port` cannot send as a datagram, with the route that would send it.
pub(crate) fn refusal(port: &HcaPort, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Refused, format!("{}: {cause}", port.label()))
        .with_fix(port.whole_frame_route())
}

/// An address as a GID table holds it.
pub(crate) fn as_gid(address: IpAddr) -> Ipv6Addr {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped(),
        IpAddr::V6(address) => address,
    }
}

fn local_path(packet: &Packet<'_>, port: &HcaPort) -> Result<Path, Error> {
    let Some(lrh) = packet.header::<Lrh>() else { return Ok(Path::default()) };
    let path_mask = (1 << port.lmc) - 1;
    let path_bits = match lrh.slid() {
        Lrh::PERMISSIVE_LID if lrh.dlid() == Lrh::PERMISSIVE_LID => 0,
        slid if slid & !path_mask == port.lid & !path_mask => (slid & path_mask) as u8,
        slid => {
            let (lid, lmc) = (port.lid, port.lmc);
            return Err(refusal(
                port,
                format!("lrh.slid={slid} is not its own (LID {lid}, LMC {lmc})"),
            ));
        }
    };
    Ok(Path { lid: lrh.dlid(), sl: lrh.sl(), path_bits, global: None })
}

fn global(network: &Network, wire: Wire, port: &HcaPort) -> Result<Global, Error> {
    let (source, destination) = network.addresses();
    let entry = port.gids_for(wire, Some(source)).next();
    let entry = entry.ok_or_else(|| source::unknown(port, wire, source))?;
    Ok(network.global(destination, entry.index))
}

impl Network {
    fn of(packet: &Packet<'_>) -> Option<Self> {
        let ipv4 = packet.header::<Ipv4>().copied().map(Self::Ipv4);
        ipv4.or_else(|| packet.header::<Ipv6>().copied().map(Self::Ipv6))
            .or_else(|| packet.header::<Grh>().copied().map(Self::Grh))
    }

    /// The source and the destination.
    pub(crate) fn addresses(&self) -> (Ipv6Addr, Ipv6Addr) {
        match self {
            Self::Ipv4(ip) => (ip.src().to_ipv6_mapped(), ip.dst().to_ipv6_mapped()),
            Self::Ipv6(ip) => (ip.src(), ip.dst()),
            Self::Grh(grh) => (grh.sgid(), grh.dgid()),
        }
    }

    fn global(&self, gid: Ipv6Addr, gid_index: u8) -> Global {
        let (traffic_class, flow_label, hop_limit) = match self {
            Self::Ipv4(ip) => (ip.dscp() << 2 | ip.ecn(), 0, ip.ttl()),
            Self::Ipv6(ip) => (ip.dscp() << 2 | ip.ecn(), ip.flow(), ip.ttl()),
            Self::Grh(grh) => (grh.tclass(), grh.flow(), grh.hop_limit()),
        };
        Global { gid, gid_index, traffic_class, flow_label, hop_limit }
    }
}

#[cfg(test)]
mod tests;
