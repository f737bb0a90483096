//! From the first byte to the start of InfiniBand: Ethernet, tags, IP and UDP.

use super::{Cursor, Stop, decode_as};
use crate::crc::Framing;
use crate::headers::{
    Eth, EtherType, IpProtocol, Ipv4, Ipv6, Pause, Pfc, ROCE_PORT, Sll, Sll2, Udp, Vlan,
};
use crate::{Kind, Link};

/// An IP header that was just read.
#[derive(Clone, Copy)]
struct Network {
    framing: Framing,
    start: usize,
    /// Where its length field says that the packet ends.
    end: usize,
}

impl Cursor<'_, '_> {
    #[inline(always)]
    pub(super) fn link(&mut self) -> Result<(), Stop> {
        let next = match self.packet.record.link {
            Link::ETHERNET => self.take::<Eth>()?.r#type(),
            Link::INFINIBAND => return self.native(),
            Link::SLL => self.take::<Sll>()?.r#type(),
            Link::SLL2 => self.take::<Sll2>()?.r#type(),
            Link::RAW_IP => self.ip_version()?,
            Link::IPV4 => EtherType::IPV4,
            Link::IPV6 => EtherType::IPV6,
            _ => return Err(Stop::Foreign),
        };
        self.after_link(next)
    }

    pub(super) fn ip_version(&self) -> Result<EtherType, Stop> {
        let version = Ipv4::VERSION.path().get(self.peek("ip", 1)?);
        Ok(if version == Some(6) { EtherType::IPV6 } else { EtherType::IPV4 })
    }

    #[inline(always)]
    pub(super) fn after_link(&mut self, mut next: EtherType) -> Result<(), Stop> {
        if next.is_vlan() {
            next = self.vlans()?;
        }
        match next {
            EtherType::IPV4 => self.ipv4(),
            EtherType::IPV6 => self.ipv6(),
            EtherType::ROCE => self.roce1(),
            EtherType::MAC_CONTROL => self.mac_control(),
            EtherType::MPLS | EtherType::MPLS_MULTICAST => self.tunnel_to(next, self.limit),
            _ => Err(Stop::Foreign),
        }
    }

    fn vlans(&mut self) -> Result<EtherType, Stop> {
        let mut next = EtherType::VLAN;
        let mut count = 0;
        for tag in self.rest().chunks(Vlan::SIZE).map_while(Vlan::view) {
            (next, count) = (tag.r#type(), count + 1);
            if !next.is_vlan() {
                break;
            }
        }
        if count > 0 {
            self.take_run(Vlan::LAYOUT, count, Vlan::SIZE)?;
        }
        if next.is_vlan() {
            self.peek(Vlan::LAYOUT.name, Vlan::SIZE)?;
        }
        Ok(next)
    }

    fn mac_control(&mut self) -> Result<(), Stop> {
        let opcode = Pause::view(self.peek(Pause::LAYOUT.name, Pause::SIZE)?).map(Pause::opcode);
        if opcode == Some(Pause::default().opcode()) {
            self.set_kind(Kind::Pause);
            self.take::<Pause>()?;
        } else if opcode == Some(Pfc::default().opcode()) {
            self.set_kind(Kind::Pfc);
            self.take::<Pfc>()?;
        } else {
            return Err(Stop::Foreign);
        }
        self.packet.end = self.packet.end.min(self.at.max(Eth::MIN_FRAME));
        Ok(())
    }

    #[inline(always)]
    fn ipv4(&mut self) -> Result<(), Stop> {
        let start = self.at;
        let ip = self.take::<Ipv4>()?;
        if ip.frag_offset() != 0 {
            return Err(Stop::Foreign);
        }
        self.skip("ip options", (usize::from(ip.ihl()) * 4).saturating_sub(Ipv4::SIZE))?;
        let end = start + usize::from(ip.len());
        self.after_ip(ip.proto(), Network { framing: Framing::Ipv4, start, end })
    }

    #[inline(always)]
    fn ipv6(&mut self) -> Result<(), Stop> {
        let start = self.at;
        let ip = self.take::<Ipv6>()?;
        let end = self.at + usize::from(ip.len());
        let next = match ip.proto() {
            IpProtocol::UDP => IpProtocol::UDP,
            other => self.ipv6_extensions(other)?,
        };
        self.after_ip(next, Network { framing: Framing::Ipv6, start, end })
    }

    /// Passes any extension headers, and gives the protocol after them.
    fn ipv6_extensions(&mut self, mut next: IpProtocol) -> Result<IpProtocol, Stop> {
        const PART: &str = "ip options";
        // Each starts with the next protocol, and all but a fragment's with their own length.
        loop {
            let units = || self.peek(PART, 2).map(|start| usize::from(start[1]));
            let len = match next {
                IpProtocol::HOP_BY_HOP | IpProtocol::ROUTING | IpProtocol::DESTINATION_OPTIONS => {
                    (units()? + 1) * 8
                }
                IpProtocol::AUTHENTICATION => (units()? + 2) * 4,
                // Only the fragment at offset 0 has the headers.
                IpProtocol::FRAGMENT if matches!(self.peek(PART, 4)?, [_, _, 0, 0..8]) => 8,
                _ => return Ok(next),
            };
            let is_routing = next == IpProtocol::ROUTING;
            next = IpProtocol(self.peek(PART, 1)?[0]);
            if !(is_routing && self.segment_routing(len)?) {
                self.skip(PART, len)?;
            }
        }
    }

    #[inline(always)]
    fn after_ip(&mut self, next: IpProtocol, network: Network) -> Result<(), Stop> {
        match next {
            IpProtocol::UDP => self.udp(network),
            _ => self.ip_tunnel(next, network.end),
        }
    }

    #[inline(always)]
    fn udp(&mut self, network: Network) -> Result<(), Stop> {
        let start = self.at;
        let udp = self.take::<Udp>()?;
        match udp.dport() {
            ROCE_PORT => self.roce2(
                network.framing,
                network.start,
                [network.end, start + usize::from(udp.len())],
            ),
            port if decode_as::roce_ports().any(|added| added == port) => {
                self.roce2_on_added_port(network, start + usize::from(udp.len()))
            }
            port => self.udp_tunnel(port, network.end),
        }
    }

    #[inline(never)]
    fn roce2_on_added_port(&mut self, network: Network, udp_end: usize) -> Result<(), Stop> {
        self.roce2(network.framing, network.start, [network.end, udp_end])
    }
}
