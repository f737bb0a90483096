//! A frame around a datagram or a reply that was received.

use std::net::Ipv6Addr;

use etherparse::checksum::Sum16BitWords;
use ibraw_packets::crc::{self, ICRC_SIZE};
use ibraw_packets::headers::{
    Bth, Deth, Eth, EtherType, Grh, ImmDt, IpProtocol, Ipv4, Ipv6, Lrh, NextHeader, Opcode, Udp,
};
use ibraw_packets::{Link, Mac, Packet, Record, Wire};

use super::{Datagram, Global, Path};
use crate::hca::{HcaPort, LinkLayer};

const WORD: usize = 4;
const MANAGEMENT_VL: u8 = 15;

/// A frame's network header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Network {
    Ipv4(Ipv4),
    Ipv6(Ipv6),
    Grh(Grh),
}

/// Our own end of a datagram that was received.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Arrival {
    /// The QP that it was sent to.
    pub(crate) qpn: u32,
    /// The header as it came. Without one, the datagram's global path supplies it.
    pub(crate) network: Option<Network>,
    /// The LID that it was sent to, if that is not the port's own: a group's, or the permissive one.
    pub(crate) lid: Option<u16>,
}

impl Network {
    /// Reads the 40 bytes in front of a received datagram. RoCE v2 puts an IPv4 header in the last
    /// 20 and leaves the others undefined, so only the checksum tells it from a GRH for sure.
    pub(crate) fn from_grh_area(area: &[u8], link_layer: LinkLayer) -> Option<Self> {
        let grh = *Grh::view(area)?;
        if link_layer != LinkLayer::Ethernet {
            return Some(Self::Grh(grh));
        }
        let ipv4 = *Ipv4::view(&area[Grh::SIZE - Ipv4::SIZE..])?;
        let plausible = ipv4.version() == 4 && usize::from(ipv4.ihl()) == Ipv4::SIZE / WORD;
        Some(match grh.next_header() {
            _ if plausible && (grh.ip_ver() != 6 || checksum(&ipv4) == 0) => Self::Ipv4(ipv4),
            IpProtocol::UDP => Self::Ipv6(*Ipv6::view(area)?),
            _ => Self::Grh(grh),
        })
    }

    /// The header of a datagram that came over `path` with this many bytes from its BTH on.
    fn arriving(path: &Global, port: &HcaPort, transport: usize) -> Self {
        let entry = port.gids.iter().find(|entry| entry.index == path.gid_index);
        let own = entry.map_or(Ipv6Addr::UNSPECIFIED, |entry| entry.gid);
        let roce2 = entry.is_some_and(|entry| entry.wire == Wire::Roce2);
        let (dscp, ecn) = (path.traffic_class >> 2, path.traffic_class & 3);
        match (path.gid.to_ipv4_mapped(), own.to_ipv4_mapped()) {
            (Some(source), Some(destination)) if roce2 => {
                let mut ip = Ipv4::default();
                ip.set_ihl((Ipv4::SIZE / WORD) as u8);
                ip.set_dscp(dscp);
                ip.set_ecn(ecn);
                ip.set_len((Ipv4::SIZE + Udp::SIZE + transport) as u16);
                ip.set_ttl(path.hop_limit);
                ip.set_proto(IpProtocol::UDP);
                ip.set_src(source);
                ip.set_dst(destination);
                ip.set_checksum(checksum(&ip));
                Self::Ipv4(ip)
            }
            _ => {
                let mut grh = Grh::default();
                grh.set_tclass(path.traffic_class);
                grh.set_flow(path.flow_label);
                grh.set_pay_len((transport + if roce2 { Udp::SIZE } else { 0 }) as u16);
                grh.set_next_header(if roce2 { IpProtocol::UDP } else { IpProtocol::BTH });
                grh.set_hop_limit(path.hop_limit);
                grh.set_sgid(path.gid);
                grh.set_dgid(own);
                // The two headers share one layout.
                let ipv6 = Ipv6::view(grh.as_bytes()).filter(|_| roce2);
                ipv6.map_or(Self::Grh(grh), |ip| Self::Ipv6(*ip))
            }
        }
    }

    fn parts(&self) -> (EtherType, &[u8]) {
        match self {
            Self::Ipv4(ip) => (EtherType::IPV4, ip.as_bytes()),
            Self::Ipv6(ip) => (EtherType::IPV6, ip.as_bytes()),
            Self::Grh(grh) => (EtherType::ROCE, grh.as_bytes()),
        }
    }
}

/// The ones' complement sum of the header: zero if its checksum is right.
fn checksum(ip: &Ipv4) -> u16 {
    Sum16BitWords::new().add_slice(ip.as_bytes()).ones_complement().to_be()
}

impl Datagram<'_> {
    /// The frame that brought this datagram, as far as the card told. Unicast MACs and the PSN are
    /// zero, other unknown fields have their defaults, and the CRCs are those of the result.
    pub(crate) fn rebuild<'f>(
        &self,
        port: &HcaPort,
        arrival: Arrival,
        frame: &'f mut Vec<u8>,
    ) -> Record<'f> {
        let headers = Bth::SIZE + Deth::SIZE + self.immediate.map_or(0, |_| ImmDt::SIZE);
        let len = headers + self.payload.len().next_multiple_of(WORD);
        self.path.rebuild(
            port,
            arrival,
            len,
            |frame| self.push_transport(port, arrival.qpn, frame),
            frame,
        )
    }

    fn push_transport(&self, port: &HcaPort, qpn: u32, frame: &mut Vec<u8>) {
        let pad = self.payload.len().next_multiple_of(WORD) - self.payload.len();
        let mut bth = Bth::default();
        bth.set_opcode(self.immediate.map_or(Opcode::UD_SEND_ONLY, |_| Opcode::UD_SEND_ONLY_IMM));
        bth.set_se(self.solicited);
        bth.set_pad(pad as u8);
        bth.set_pkey(port.pkeys.get(usize::from(self.pkey_index)).copied().unwrap_or(bth.pkey()));
        bth.set_dest_qp(qpn);
        let mut deth = Deth::default();
        deth.set_qkey(self.qkey);
        deth.set_src_qp(self.qpn);
        frame.extend_from_slice(bth.as_bytes());
        frame.extend_from_slice(deth.as_bytes());
        frame.extend(self.immediate.iter().flat_map(|data| data.to_be_bytes()));
        frame.extend_from_slice(self.payload);
        frame.resize(frame.len() + pad, 0);
    }
}

impl Path {
    /// A frame that came over this path. `push_transport` adds its `len` bytes from the BTH through
    /// the pad.
    pub(crate) fn rebuild<'f>(
        &self,
        port: &HcaPort,
        arrival: Arrival,
        len: usize,
        push_transport: impl FnOnce(&mut Vec<u8>),
        frame: &'f mut Vec<u8>,
    ) -> Record<'f> {
        let transport = len + ICRC_SIZE;
        let network = arrival
            .network
            .or_else(|| self.global.map(|global| Network::arriving(&global, port, transport)));
        let link = port.link_layer.link();
        frame.clear();
        match network {
            Some(network) if link == Link::ETHERNET => push_ethernet(&network, transport, frame),
            _ => self.push_native(port, Arrival { network, ..arrival }, transport, frame),
        }
        push_transport(frame);
        seal(link, frame);
        let mut record = Record::new(link, frame);
        record.reconstructed = true;
        record
    }

    fn push_native(&self, port: &HcaPort, arrival: Arrival, transport: usize, frame: &mut Vec<u8>) {
        let grh = arrival.network.as_ref().map_or(&[][..], |network| network.parts().1);
        let mut lrh = Lrh::default();
        lrh.set_vl(if arrival.qpn == 0 { MANAGEMENT_VL } else { 0 });
        lrh.set_sl(self.sl);
        lrh.set_lnh(if grh.is_empty() { NextHeader::LOCAL } else { NextHeader::GLOBAL });
        lrh.set_dlid(arrival.lid.unwrap_or(port.lid | u16::from(self.path_bits)));
        lrh.set_pkt_len(((Lrh::SIZE + grh.len() + transport) / WORD) as u16);
        lrh.set_slid(self.lid);
        frame.extend_from_slice(lrh.as_bytes());
        frame.extend_from_slice(grh);
    }
}

fn push_ethernet(network: &Network, transport: usize, frame: &mut Vec<u8>) {
    let (ether_type, header) = network.parts();
    let mut eth = Eth::default();
    eth.set_dst(Mac::for_multicast(network.addresses().1.to_canonical()).unwrap_or_default());
    eth.set_src(Mac::default());
    eth.set_type(ether_type);
    frame.extend_from_slice(eth.as_bytes());
    frame.extend_from_slice(header);
    if ether_type != EtherType::ROCE {
        let mut udp = Udp::default();
        udp.set_len((Udp::SIZE + transport) as u16);
        frame.extend_from_slice(udp.as_bytes());
    }
}

/// Appends the CRCs.
fn seal(link: Link, frame: &mut Vec<u8>) {
    let end = frame.len();
    let vcrc_size = if link == Link::INFINIBAND { crc::VCRC_SIZE } else { 0 };
    frame.resize(end + ICRC_SIZE + vcrc_size, 0);
    let icrc = Packet::from_bytes(link, frame).icrc_values().map_or(0, |icrc| icrc.expected);
    frame.truncate(end);
    frame.extend(icrc.to_le_bytes());
    if link == Link::INFINIBAND {
        frame.extend(crc::vcrc(frame).to_le_bytes());
    }
}
