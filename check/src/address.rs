//! Who sent a packet, and to whom.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ibraw_packets::headers::{Grh, Ipv4, Lrh};
use ibraw_packets::{Packet, Wire};

/// A port on the fabric.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Address {
    /// An IP address or a GID.
    Ip(IpAddr),
    /// A LID, for native traffic within one subnet.
    Lid(u16),
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ip(ip) => ip.fmt(out),
            Self::Lid(lid) => write!(out, "LID {lid}"),
        }
    }
}

/// One end of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Endpoint {
    /// Its port.
    pub address: Address,
    /// Its QP, or for RD its EE context, if the capture tells.
    pub qp: Option<u32>,
}

impl fmt::Display for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.address)?;
        self.qp.map_or(Ok(()), |qp| write!(out, " QP {qp:#x}"))
    }
}

/// An [`Address`] in a form that is quick to hash and compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Host(u64, u64);

impl Host {
    /// LIDs live in IPv6's discard prefix (RFC 6666), which no real packet comes from.
    const LID_PREFIX: u64 = 0x0100 << 48;
    const IPV4_MAPPED: u64 = 0xffff << 32;

    #[inline]
    fn of_ip(ip: IpAddr) -> Self {
        let bits = match ip {
            IpAddr::V4(ip) => ip.to_ipv6_mapped().to_bits(),
            IpAddr::V6(ip) => ip.to_bits(),
        };
        Self((bits >> 64) as u64, bits as u64)
    }

    #[inline]
    pub(crate) fn bits(self) -> u128 {
        u128::from(self.0) << 64 | u128::from(self.1)
    }

    pub(crate) fn address(self) -> Address {
        match u16::try_from(self.1) {
            Ok(lid) if self.0 == Self::LID_PREFIX => Address::Lid(lid),
            _ => Address::Ip(Ipv6Addr::from_bits(self.bits()).to_canonical()),
        }
    }
}

/// One direction between two ports, in a form that is quick to hash and compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Hosts {
    pub(crate) source: Host,
    pub(crate) destination: Host,
}

impl Hosts {
    /// From the port that sent a packet, to the port that it is for.
    #[inline(always)]
    pub fn of(packet: &Packet<'_>) -> Option<Self> {
        if packet.wire() == Some(Wire::Ib) && !is_routed(packet) {
            let lrh = packet.header::<Lrh>()?;
            let host = |lid: u16| Host(Host::LID_PREFIX, lid.into());
            return Some(Self { source: host(lrh.slid()), destination: host(lrh.dlid()) });
        }
        if let Some(ip) = packet.header::<Ipv4>() {
            return Some(Self::of_ipv4(ip));
        }
        let (source, destination) = packet.addresses()?;
        Some(Self { source: Host::of_ip(source), destination: Host::of_ip(destination) })
    }

    #[inline(always)]
    pub(crate) fn of_ipv4(ip: &Ipv4) -> Self {
        let host = |ip: Ipv4Addr| Host(0, Host::IPV4_MAPPED | u64::from(ip.to_bits()));
        Self { source: host(ip.src()), destination: host(ip.dst()) }
    }

    /// The opposite direction.
    #[must_use]
    pub fn reversed(self) -> Self {
        Self { source: self.destination, destination: self.source }
    }
}

/// Within a subnet a GRH is optional, and may be on one direction only, so LIDs name the ports.
/// Between subnets the LIDs are a router's.
fn is_routed(packet: &Packet<'_>) -> bool {
    let prefix = |gid: Ipv6Addr| gid.to_bits() >> 64;
    packet
        .header::<Grh>()
        .is_some_and(|grh| prefix(grh.sgid()) != prefix(grh.dgid()) && !grh.dgid().is_multicast())
}
