//! From the first byte to the start of InfiniBand: Ethernet, tags, IP, UDP and tunnels.

use super::{Cursor, Stop, decode_as};
use crate::crc::Framing;
use crate::headers::tunnel::{LINUX_VXLAN_PORT, VXLAN_PORT};
use crate::headers::{
    Erspan2, Erspan3, ErspanPlatform, Eth, EtherType, Gre, GreChecksum, GreKey, GreSequence,
    IpProtocol, Ipv4, Ipv6, Pause, Pfc, ROCE_PORT, Sll, Sll2, Udp, Vlan, Vxlan,
};
use crate::{Kind, Link};

/// The most tunnels, one inside the other, that the dissector enters.
pub const MAX_TUNNELS: usize = 2;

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

    fn ip_version(&self) -> Result<EtherType, Stop> {
        let version = Ipv4::VERSION.path().get(self.peek("ip", 1)?);
        Ok(if version == Some(6) { EtherType::IPV6 } else { EtherType::IPV4 })
    }

    #[inline(always)]
    fn after_link(&mut self, mut next: EtherType) -> Result<(), Stop> {
        if next.is_vlan() {
            next = self.vlans()?;
        }
        match next {
            EtherType::IPV4 => self.ipv4(),
            EtherType::IPV6 => self.ipv6(),
            EtherType::ROCE => self.roce1(),
            EtherType::MAC_CONTROL => self.mac_control(),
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
        let mut next = ip.proto();
        while let IpProtocol::HOP_BY_HOP | IpProtocol::ROUTING | IpProtocol::DESTINATION_OPTIONS =
            next
        {
            let extension = self.peek("ip options", 2)?;
            next = IpProtocol(extension[0]);
            self.skip("ip options", (usize::from(extension[1]) + 1) * 8)?;
        }
        self.after_ip(next, Network { framing: Framing::Ipv6, start, end })
    }

    #[inline(always)]
    fn after_ip(&mut self, next: IpProtocol, network: Network) -> Result<(), Stop> {
        match next {
            IpProtocol::UDP => self.udp(network),
            IpProtocol::GRE => self.gre(network),
            _ => Err(Stop::Foreign),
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
            VXLAN_PORT | LINUX_VXLAN_PORT => {
                self.take::<Vxlan>()?;
                self.mirrored(network, false, true)
            }
            _ => Err(Stop::Foreign),
        }
    }

    #[inline(never)]
    fn roce2_on_added_port(&mut self, network: Network, udp_end: usize) -> Result<(), Stop> {
        self.roce2(network.framing, network.start, [network.end, udp_end])
    }

    #[cold]
    fn gre(&mut self, network: Network) -> Result<(), Stop> {
        let gre = self.take::<Gre>()?;
        if gre.has_routing() || gre.version() != 0 {
            return Err(Stop::Foreign);
        }
        for (present, layout) in [
            (gre.has_checksum(), GreChecksum::LAYOUT),
            (gre.has_key(), GreKey::LAYOUT),
            (gre.has_sequence(), GreSequence::LAYOUT),
        ] {
            if present {
                self.take_run(layout, 1, layout.size())?;
            }
        }
        match gre.r#type() {
            // Type I has no header of its own, and shows itself by having no sequence number.
            EtherType::ERSPAN if gre.has_sequence() => {
                let cut = self.take::<Erspan2>()?.truncated();
                self.mirrored(network, cut, true)
            }
            EtherType::ERSPAN3 => {
                let erspan = self.take::<Erspan3>()?;
                if erspan.has_platform() {
                    self.take::<ErspanPlatform>()?;
                }
                self.mirrored(network, erspan.truncated(), erspan.frame_type() == 0)
            }
            EtherType::ERSPAN | EtherType::BRIDGED | EtherType::MELLANOX_MIRROR => {
                self.mirrored(network, false, true)
            }
            _ => Err(Stop::Foreign),
        }
    }

    /// The frame inside a tunnel. One that the switch `cut` is longer than it looks, like a
    /// snapped one.
    #[cold]
    fn mirrored(&mut self, outer: Network, cut: bool, ethernet: bool) -> Result<(), Stop> {
        self.tunnels += 1;
        if self.tunnels > MAX_TUNNELS {
            return Err(Stop::TooDeep);
        }
        if cut {
            self.limit = self.at + usize::from(u16::MAX);
        } else if (self.at..self.limit).contains(&outer.end) {
            self.limit = outer.end;
        }
        self.packet.layers.enter_tunnel();
        let next = if ethernet { self.take::<Eth>()?.r#type() } else { self.ip_version()? };
        self.after_link(next)
    }
}
