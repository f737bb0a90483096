//! The addresses between two ports.

use std::net::IpAddr;

use ibraw_packets::headers::{Bth, Eth, Grh, Ipv4, Ipv6, Lrh, Udp, Vlan};
use ibraw_packets::{Frame, Kind, Mac, Packet, Route, Wire};

/// The bit of a P_Key that marks full membership.
pub(crate) const FULL_MEMBER: u16 = 0x8000;
/// The ECN field within a traffic class. With both bits set, it is a congestion mark.
pub(crate) const ECN_BITS: u8 = 3;
/// The ECN field of a frame whose sender can slow down.
pub(crate) const ECN_CAPABLE: u8 = 2;

/// The addresses of the frames that go to one peer. What is unset keeps the builder's default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Path {
    /// What carries the frames.
    pub wire: Wire,
    /// The own MAC.
    pub local_mac: Option<Mac>,
    /// The MAC of the peer, or of the router on the way.
    pub remote_mac: Option<Mac>,
    /// The own IP address or GID.
    pub local_ip: Option<IpAddr>,
    /// The peer's IP address or GID. On native InfiniBand it brings a GRH.
    pub remote_ip: Option<IpAddr>,
    /// The own LID.
    pub local_lid: Option<u16>,
    /// The peer's LID.
    pub remote_lid: Option<u16>,
    /// The VLAN's number.
    pub vlan: Option<u16>,
    /// The service level, which on Ethernet is the VLAN's priority.
    pub sl: u8,
    /// The traffic class: DSCP in the upper six bits, ECN in the lower two.
    pub traffic_class: u8,
    /// The partition.
    pub pkey: u16,
    /// The UDP source port of RoCE v2, which switches hash to choose a route.
    pub source_port: Option<u16>,
}

impl Path {
    pub(crate) const DEFAULT_PKEY: u16 = 0xffff;

    /// What a port supplies. The peer's IP address or LID is still to be set.
    pub fn new(wire: Wire, route: &Route) -> Self {
        Self {
            wire,
            local_mac: route.source_mac,
            remote_mac: route.next_hop,
            local_ip: route.source_ip,
            remote_ip: None,
            local_lid: route.source_lid,
            remote_lid: None,
            vlan: None,
            sl: 0,
            traffic_class: 0,
            pkey: Self::DEFAULT_PKEY,
            source_port: None,
        }
    }

    /// Makes its frames ECN-capable in this DSCP. In a VLAN, their priority is the DSCP's upper
    /// three bits.
    pub fn set_class(&mut self, dscp: u8, vlan: Option<u16>) {
        const ECN_CAPABLE: u8 = 2;
        (self.vlan, self.traffic_class) = (vlan, dscp << 2 | ECN_CAPABLE);
        self.sl = vlan.map_or(0, |_| dscp >> 3);
    }

    /// The way back to the sender of `packet`, in its VLAN, class and partition; `None` if it is
    /// not RDMA.
    pub fn reverse_of(packet: &Packet<'_>) -> Option<Self> {
        let (remote_ip, local_ip) = packet.addresses().unzip();
        let path = Self {
            wire: packet.wire()?,
            local_mac: packet.get(Eth::DST),
            remote_mac: packet.get(Eth::SRC),
            local_ip,
            remote_ip,
            local_lid: packet.get(Lrh::DLID),
            remote_lid: packet.get(Lrh::SLID),
            vlan: packet.get(Vlan::ID),
            sl: packet.get(Lrh::SL).or(packet.get(Vlan::PCP)).unwrap_or(0),
            traffic_class: 0,
            // A limited member can only be answered by a full one.
            pkey: packet.get(Bth::PKEY)? | FULL_MEMBER,
            source_port: None,
        };
        Some(path.answering_class(traffic_class(packet)))
    }

    /// The same path in the peer's `class`, without any congestion mark that it got on its way.
    pub(crate) fn answering_class(self, class: u8) -> Self {
        let ecn = if class & ECN_BITS == 0 { 0 } else { ECN_CAPABLE };
        Self { traffic_class: class & !ECN_BITS | ecn, ..self }
    }

    /// Whether `packet` came from the peer. MACs do not count, since routers change them.
    pub fn is_reverse_of(&self, packet: &Packet<'_>) -> bool {
        fn agrees<T: PartialEq>(known: Option<T>, found: Option<T>) -> bool {
            known.zip(found).is_none_or(|(known, found)| known == found)
        }
        let plain = |address: Option<IpAddr>| address.map(|address| address.to_canonical());
        let (source, destination) = packet.addresses().unzip();
        packet.wire() == Some(self.wire)
            && agrees(plain(self.remote_ip), plain(source))
            && agrees(plain(self.local_ip), plain(destination))
            && agrees(self.remote_lid, packet.get(Lrh::SLID))
    }

    /// The priority that PFC pauses: the VLAN tag's, or else the upper three bits of the DSCP.
    pub(crate) fn priority(&self) -> usize {
        usize::from(if self.vlan.is_some() { self.sl & 7 } else { self.traffic_class >> 5 })
    }

    /// A frame of `kind` that is addressed to the peer, with MigReq set as cards set it.
    pub fn frame<'a>(&self, kind: impl Into<Kind>) -> Frame<'a> {
        let frame = Frame::new(kind).wire(self.wire).set(Bth::PKEY, self.pkey);
        let frame = frame.set(Bth::MIG_REQ, true);
        match self.wire {
            Wire::Ib if self.remote_ip.is_none() => self.with_lrh(frame),
            Wire::Ib => self.with_grh(self.with_lrh(frame)),
            Wire::Roce1 => self.with_grh(self.with_ethernet(frame)),
            _ => self.with_ip(self.with_ethernet(frame)),
        }
    }

    fn with_ip<'a>(&self, frame: Frame<'a>) -> Frame<'a> {
        let frame = self.local_ip.into_iter().fold(frame, Frame::source_ip);
        let frame = self.remote_ip.into_iter().fold(frame, Frame::destination_ip);
        let frame = self.source_port.iter().fold(frame, |frame, it| frame.set(Udp::SPORT, *it));
        let (dscp, ecn) = (self.traffic_class >> 2, self.traffic_class & ECN_BITS);
        match self.remote_ip.or(self.local_ip) {
            Some(IpAddr::V6(_)) => frame.set(Ipv6::DSCP, dscp).set(Ipv6::ECN, ecn),
            _ => frame.set(Ipv4::DSCP, dscp).set(Ipv4::ECN, ecn),
        }
    }

    fn with_grh<'a>(&self, frame: Frame<'a>) -> Frame<'a> {
        let gid = |address| match address {
            IpAddr::V4(address) => address.to_ipv6_mapped(),
            IpAddr::V6(address) => address,
        };
        let frame = self.local_ip.iter().fold(frame, |frame, ip| frame.set(Grh::SGID, gid(*ip)));
        let frame = self.remote_ip.iter().fold(frame, |frame, ip| frame.set(Grh::DGID, gid(*ip)));
        frame.set(Grh::TCLASS, self.traffic_class)
    }

    fn with_lrh<'a>(&self, frame: Frame<'a>) -> Frame<'a> {
        let frame = self.local_lid.iter().fold(frame, |frame, lid| frame.set(Lrh::SLID, *lid));
        let frame = self.remote_lid.iter().fold(frame, |frame, lid| frame.set(Lrh::DLID, *lid));
        frame.set(Lrh::SL, self.sl)
    }

    fn with_ethernet<'a>(&self, frame: Frame<'a>) -> Frame<'a> {
        let frame = self.local_mac.iter().fold(frame, |frame, mac| frame.set(Eth::SRC, *mac));
        let frame = self.remote_mac.iter().fold(frame, |frame, mac| frame.set(Eth::DST, *mac));
        self.vlan.iter().fold(frame, |frame, id| frame.set(Vlan::ID, *id).set(Vlan::PCP, self.sl))
    }
}

pub(crate) fn traffic_class(packet: &Packet<'_>) -> u8 {
    (packet.header::<Ipv4>().map(|ip| ip.dscp() << 2 | ip.ecn()))
        .or_else(|| packet.header::<Ipv6>().map(|ip| ip.dscp() << 2 | ip.ecn()))
        .or_else(|| packet.get(Grh::TCLASS))
        .unwrap_or(0)
}
