//! Through a tunnel or a mirror, to the frame or IP packet inside it.

use super::{Cursor, Packet, Stop};
use crate::Kind;
use crate::headers::tunnel::{OUTER_IPV4, OUTER_IPV6};
use crate::headers::{
    Erspan2, Erspan3, ErspanPlatform, Eth, EtherType, GENEVE_PORT, Geneve, Gre, GreChecksum,
    GreKey, GreSequence, IpProtocol, Ipv4, Ipv6, LINUX_VXLAN_PORT, MPLS_PORT, MellanoxMirror, Mpls,
    MplsControlWord, Srh, SrhSegment, VXLAN_PORT, Vxlan,
};
use crate::layout::Layout;

/// The most tunnels, one inside the other, that the dissector enters.
pub const MAX_TUNNELS: usize = 2;

/// The value of an IP header's ECN field that says "congestion experienced".
const CE: u8 = 3;

impl Packet<'_> {
    /// Whether the packet lies inside a tunnel, a mirror or an MPLS stack.
    #[inline]
    pub fn is_tunnelled(&self) -> bool {
        self.tunnels > 0
    }

    /// The ECN bits that a fabric gave the tunnel around the packet: 3 if any outer IP header is
    /// marked, or else the innermost one's. A mirror's own headers do not count, since the packet
    /// never travelled in them. `None` if there is no such header.
    #[inline]
    pub fn outer_ecn(&self) -> Option<u8> {
        if self.is_tunnelled() { self.find_outer_ecn() } else { None }
    }

    fn find_outer_ecn(&self) -> Option<u8> {
        let mut found = None;
        for layer in self.layers() {
            let ecn = match layer.layout {
                layout if *layout == OUTER_IPV4 => Ipv4::view(layer.bytes).map(Ipv4::ecn),
                layout if *layout == OUTER_IPV6 => Ipv6::view(layer.bytes).map(Ipv6::ecn),
                _ => None,
            };
            let gre = Gre::view(layer.bytes).filter(|_| layer.layout == Gre::LAYOUT);
            if gre.is_some_and(|gre| gre.r#type().is_mirror()) {
                found = None;
            } else if found != Some(CE) {
                found = ecn.or(found);
            }
        }
        found
    }
}

/// In each of these, `end` is where the outer IP header says that the tunnel's packet ends.
impl Cursor<'_, '_> {
    /// After an IP header whose protocol is not UDP.
    #[cold]
    pub(super) fn ip_tunnel(&mut self, protocol: IpProtocol, end: usize) -> Result<(), Stop> {
        match protocol {
            IpProtocol::GRE => self.gre(end),
            _ => self.tunnel_to(protocol.carried().ok_or(Stop::Foreign)?, end),
        }
    }

    /// After a UDP header whose port is not RoCE's.
    #[cold]
    pub(super) fn udp_tunnel(&mut self, port: u16, end: usize) -> Result<(), Stop> {
        match port {
            VXLAN_PORT | LINUX_VXLAN_PORT => {
                self.take::<Vxlan>()?;
                self.tunnel_to(EtherType::BRIDGED, end)
            }
            GENEVE_PORT => {
                let geneve = self.take::<Geneve>()?;
                if geneve.version() != 0 {
                    return Err(Stop::Foreign);
                }
                self.skip("geneve options", usize::from(geneve.options_len()) * Geneve::LEN_UNIT)?;
                self.tunnel_to(geneve.r#type(), end)
            }
            MPLS_PORT => self.tunnel_to(EtherType::MPLS, end),
            _ => Err(Stop::Foreign),
        }
    }

    /// Takes an IPv6 routing header of `len` bytes as an SRH, if it is one and ends a tunnel's
    /// headers. Returns whether it did.
    pub(super) fn segment_routing(&mut self, len: usize) -> Result<bool, Stop> {
        let Some(srh) = Srh::view(self.rest()) else { return Ok(false) };
        let segments = usize::from(srh.last_entry()) + 1;
        let tlvs = len.checked_sub(Srh::SIZE + segments * SrhSegment::SIZE);
        let is_tunnel = srh.r#type() == Srh::default().r#type() && srh.proto().carried().is_some();
        let Some(tlvs) = tlvs.filter(|_| is_tunnel) else { return Ok(false) };
        self.take::<Srh>()?;
        self.take_run(SrhSegment::LAYOUT, segments, SrhSegment::SIZE)?;
        self.skip("srh TLVs", tlvs).map(|()| true)
    }

    fn gre(&mut self, end: usize) -> Result<(), Stop> {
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
            EtherType::ERSPAN if gre.has_sequence() => {
                let is_cut = self.take::<Erspan2>()?.truncated();
                self.enter(end, is_cut)?;
                self.ethernet()
            }
            // Type I has no header of its own, and shows itself by having no sequence number.
            EtherType::ERSPAN => self.tunnel_to(EtherType::BRIDGED, end),
            EtherType::ERSPAN3 => {
                let erspan = self.take::<Erspan3>()?;
                if erspan.has_platform() {
                    self.take::<ErspanPlatform>()?;
                }
                self.enter(end, erspan.truncated())?;
                if erspan.frame_type() == 0 { self.ethernet() } else { self.bare_ip() }
            }
            EtherType::MELLANOX_MIRROR => {
                self.enter(end, false)?;
                self.ethernet_after_optional(MellanoxMirror::LAYOUT)
            }
            carried => self.tunnel_to(carried, end),
        }
    }

    /// Enters a tunnel whose header says what it carries.
    #[cold]
    pub(super) fn tunnel_to(&mut self, carried: EtherType, end: usize) -> Result<(), Stop> {
        let inside: fn(&mut Self) -> Result<(), Stop> = match carried {
            EtherType::BRIDGED => Self::ethernet,
            EtherType::IPV4 => |cursor| cursor.inner_network(EtherType::IPV4),
            EtherType::IPV6 => |cursor| cursor.inner_network(EtherType::IPV6),
            EtherType::MPLS | EtherType::MPLS_MULTICAST => Self::mpls,
            _ => return Err(Stop::Foreign),
        };
        self.enter(end, false)?;
        inside(self)
    }

    /// Makes the headers so far outer ones. A frame that the mirror marked as cut is longer than
    /// it looks, like a snapped one.
    fn enter(&mut self, end: usize, is_marked_cut: bool) -> Result<(), Stop> {
        if usize::from(self.packet.tunnels) == MAX_TUNNELS {
            return Err(Stop::TooDeep);
        }
        self.packet.tunnels += 1;
        if (self.at..self.limit).contains(&end) {
            self.limit = end;
            self.packet.tunnel_end.get_or_insert(end as u32);
        }
        if is_marked_cut {
            self.limit = self.at + usize::from(u16::MAX);
        }
        self.packet.layers.enter_tunnel();
        Ok(())
    }

    fn mpls(&mut self) -> Result<(), Stop> {
        let labels = self.rest().chunks(Mpls::SIZE).map_while(Mpls::view);
        let above_bottom = labels.take_while(|label| !label.bottom()).count();
        self.take_run(Mpls::LAYOUT, above_bottom + 1, Mpls::SIZE)?;
        // MPLS does not say what it carries. Routers go by the first four bits (RFC 4928).
        match self.peek("ip", 1)?[0] >> 4 {
            4 | 6 => self.bare_ip(),
            0 => self.ethernet_after_optional(MplsControlWord::LAYOUT),
            _ => self.ethernet(),
        }
    }

    /// Ethernet, with or without a header before it that nothing announces. Where an EtherType
    /// of interest stands shows which; if one stands in both places, where RDMA is found does.
    fn ethernet_after_optional(&mut self, optional: &'static Layout) -> Result<(), Stop> {
        let is_ethernet_at = |offset: usize| {
            let eth = self.rest().get(offset..).and_then(Eth::view);
            eth.is_some_and(|eth| EtherType::FOLLOWED.contains(&eth.r#type()))
        };
        let is_rdma_without = || {
            let mut trial = self.packet.clone();
            // Only the kind matters here; the real run reports why it stopped.
            let _ = Cursor { packet: &mut trial, ..*self }.ethernet();
            trial.kind != Kind::Raw
        };
        if is_ethernet_at(optional.size()) && !(is_ethernet_at(0) && is_rdma_without()) {
            self.take_run(optional, 1, optional.size())?;
        }
        self.ethernet()
    }

    fn ethernet(&mut self) -> Result<(), Stop> {
        let next = self.take::<Eth>()?.r#type();
        self.inner_network(next)
    }

    fn bare_ip(&mut self) -> Result<(), Stop> {
        self.inner_network(self.ip_version()?)
    }

    /// One copy, for all tunnels, of steps that are otherwise inlined.
    #[inline(never)]
    fn inner_network(&mut self, next: EtherType) -> Result<(), Stop> {
        self.after_link(next)
    }
}
