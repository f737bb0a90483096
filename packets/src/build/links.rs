//! Fills in what each header before the BTH says about those after it: their types and lengths.

use super::write::Draft;
use super::{Assignment, BuildError, Frame};
use crate::headers::tunnel::{self, OUTER_UDP};
use crate::headers::{
    Erspan2, Erspan3, ErspanPlatform, Eth, EtherType, GENEVE_PORT, Geneve, Gre, GreChecksum,
    GreKey, GreSequence, Grh, IpProtocol, Ipv4, Ipv6, Lrh, MPLS_PORT, MellanoxMirror, Mpls,
    NextHeader, Pause, Pfc, Rwh, Sll, Sll2, Srh, SrhSegment, Udp, VXLAN_PORT, Vlan,
};
use crate::layout::{FieldPath, Layout};

/// ERSPAN type III's `frame_type` for a packet with no link header.
const ERSPAN_IP_FRAME: u8 = 2;

impl Draft<'_> {
    pub(super) fn derive_links(&mut self, frame: &Frame<'_>) -> Result<(), BuildError> {
        for (position, (layout, count)) in self.plan.stack.headers.iter().enumerate() {
            let Some((_, at)) = self.layers.start(position) else { break };
            let next = self.layers.start(position + 1).map(|(next, _)| tunnel::plain(next));
            let plain = tunnel::plain(layout);
            let length = if *layout == plain { self.end } else { self.bytes.len() } - at;
            let header = (*layout, at);
            if let Some(field) = type_field(plain) {
                for tag in 0..*count {
                    let next = if tag + 1 < *count { EtherType::VLAN } else { ether_type(next) };
                    self.derive(field, (layout, at + tag * layout.size()), next.0.into())?;
                }
            } else if plain == Ipv4::LAYOUT {
                let options =
                    if *layout == plain { &frame.ip_options } else { &frame.tunnel.ip_options };
                self.derive(Ipv4::IHL, header, (Ipv4::SIZE + options.len()) / 4)?;
                self.derive(Ipv4::LEN, header, length)?;
                self.derive(Ipv4::PROTO, header, ip_protocol(next).0.into())?;
            } else if plain == Ipv6::LAYOUT {
                self.derive(Ipv6::LEN, header, length - Ipv6::SIZE)?;
                self.derive(Ipv6::PROTO, header, ip_protocol(next).0.into())?;
            } else if plain == Udp::LAYOUT {
                self.derive(Udp::LEN, header, length)?;
                if **layout == OUTER_UDP {
                    self.derive(Udp::DPORT, header, tunnel_port(next).into())?;
                }
            } else if plain == Grh::LAYOUT {
                self.derive(Grh::PAY_LEN, header, length - Grh::SIZE)?;
            } else if plain == Lrh::LAYOUT {
                self.derive(Lrh::LNH, header, link_next_header(next).0.into())?;
                self.derive(Lrh::PKT_LEN, header, length / 4)?;
            } else {
                self.derive_tunnel(position, at, frame.tunnel.options.len())?;
            }
        }
        Ok(())
    }

    /// The same for the header at `position`, if it is a tunnel's own.
    fn derive_tunnel(
        &mut self,
        position: usize,
        at: usize,
        options: usize,
    ) -> Result<(), BuildError> {
        let stack = &self.plan.stack;
        let (layout, count) = stack.headers[position];
        let after =
            |skipped: usize| stack.headers.get(position + 1 + skipped).map(|(next, _)| *next);
        let header = (layout, at);
        if layout == Gre::LAYOUT {
            let flags = [
                (Gre::HAS_CHECKSUM, GreChecksum::LAYOUT),
                (Gre::HAS_KEY, GreKey::LAYOUT),
                (Gre::HAS_SEQUENCE, GreSequence::LAYOUT),
            ];
            for (flag, option) in flags {
                self.derive(flag, header, stack.count(option))?;
            }
            let options = flags.iter().map(|(_, option)| stack.count(option)).sum();
            self.derive(Gre::TYPE, header, ether_type(after(options)).0.into())?;
        } else if layout == Erspan3::LAYOUT {
            self.derive(Erspan3::HAS_PLATFORM, header, stack.count(ErspanPlatform::LAYOUT))?;
            if stack.count(Eth::LAYOUT) == 0 {
                self.apply(&Assignment::number(Erspan3::FRAME_TYPE, ERSPAN_IP_FRAME));
            }
        } else if layout == Geneve::LAYOUT {
            self.derive(Geneve::OPTIONS_LEN, header, options / Geneve::LEN_UNIT)?;
            self.derive(Geneve::TYPE, header, ether_type(after(0)).0.into())?;
        } else if layout == Mpls::LAYOUT {
            self.derive(Mpls::BOTTOM, (layout, at + (count - 1) * Mpls::SIZE), 1)?;
        } else if layout == Srh::LAYOUT {
            let segments = stack.count(SrhSegment::LAYOUT);
            self.derive(Srh::PROTO, header, ip_protocol(after(1)).0.into())?;
            self.derive(Srh::LEN, header, (segments * SrhSegment::SIZE + options) / Srh::LEN_UNIT)?;
            self.derive(Srh::LAST_ENTRY, header, segments - 1)?;
        }
        Ok(())
    }
}

fn lookup<T: Copy>(table: &[(&Layout, T)], layout: Option<&Layout>) -> Option<T> {
    table.iter().find(|(key, _)| Some(*key) == layout).map(|(_, value)| *value)
}

/// The field that holds the next header's EtherType.
fn type_field(layout: &Layout) -> Option<FieldPath> {
    [Eth::TYPE, Vlan::TYPE, Sll::TYPE, Sll2::TYPE]
        .map(FieldPath::from)
        .into_iter()
        .find(|field| field.layout() == layout)
}

fn ether_type(next: Option<&Layout>) -> EtherType {
    let types = [
        (Vlan::LAYOUT, EtherType::VLAN),
        (Ipv6::LAYOUT, EtherType::IPV6),
        (Grh::LAYOUT, EtherType::ROCE),
        (Pfc::LAYOUT, EtherType::MAC_CONTROL),
        (Pause::LAYOUT, EtherType::MAC_CONTROL),
        (Mpls::LAYOUT, EtherType::MPLS),
        (Eth::LAYOUT, EtherType::BRIDGED),
        (Erspan2::LAYOUT, EtherType::ERSPAN),
        (Erspan3::LAYOUT, EtherType::ERSPAN3),
        (MellanoxMirror::LAYOUT, EtherType::MELLANOX_MIRROR),
    ];
    lookup(&types, next).unwrap_or(EtherType::IPV4)
}

fn ip_protocol(next: Option<&Layout>) -> IpProtocol {
    let protocols = [
        (Udp::LAYOUT, IpProtocol::UDP),
        (Gre::LAYOUT, IpProtocol::GRE),
        (Ipv4::LAYOUT, IpProtocol::IPV4),
        (Ipv6::LAYOUT, IpProtocol::IPV6),
        (Srh::LAYOUT, IpProtocol::ROUTING),
        (Eth::LAYOUT, IpProtocol::ETHERNET),
    ];
    lookup(&protocols, next).unwrap_or(IpProtocol::NONE)
}

fn tunnel_port(next: Option<&Layout>) -> u16 {
    lookup(&[(Geneve::LAYOUT, GENEVE_PORT), (Mpls::LAYOUT, MPLS_PORT)], next).unwrap_or(VXLAN_PORT)
}

fn link_next_header(next: Option<&Layout>) -> NextHeader {
    let headers = [
        (Rwh::LAYOUT, NextHeader::RAW),
        (Ipv6::LAYOUT, NextHeader::IPV6),
        (Grh::LAYOUT, NextHeader::GLOBAL),
    ];
    lookup(&headers, next).unwrap_or(NextHeader::LOCAL)
}
