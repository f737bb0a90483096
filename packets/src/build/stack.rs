//! Chooses the wire and the headers that go before the BTH.

use super::tunnel::{SEGMENT_ROUTING, Tunnel};
use super::{Assignment, BuildError, Frame, Inner};
use crate::headers::tunnel::{self, OUTER_ETH, OUTER_IPV4, OUTER_IPV6};
use crate::headers::{Eth, Grh, Ipv4, Ipv6, Lrh, Pause, Pfc, Rwh, Sll, Sll2, Udp, Vlan};
use crate::layout::{FieldPath, Layout};
use crate::{Kind, Link, Wire};

/// The most VLAN tags that one frame is built with; also the most MPLS labels and SRv6 segments.
pub const MAX_VLANS: usize = 16;

/// Headers in wire order, each with how often it repeats.
#[derive(Clone, Debug)]
pub(super) struct Stack {
    pub(super) wire: Option<Wire>,
    pub(super) link: Link,
    pub(super) headers: Vec<(&'static Layout, usize)>,
}

pub(super) struct Chooser<'a> {
    pub(super) values: &'a [Assignment],
    pub(super) headers: Vec<(&'static Layout, usize)>,
}

impl Stack {
    /// Also moves the fields that both IP versions have to the version in use.
    pub(super) fn choose(frame: &Frame<'_>, values: &mut [Assignment]) -> Result<Self, BuildError> {
        let ipv6 = frame.kind == Kind::RawIpv6 || frame.link == Some(Link::IPV6);
        let ip = settle_ip_version(values, Ipv4::LAYOUT, Ipv6::LAYOUT, ipv6)?;
        let srv6 = values.iter().any(|value| SEGMENT_ROUTING.contains(&value.path.layout()));
        let outer_ip = settle_ip_version(values, &OUTER_IPV4, &OUTER_IPV6, srv6)?;
        let mut chooser = Chooser { values, headers: Vec::with_capacity(8) };
        let wire = chooser.wire(frame)?;
        let link = frame.link.unwrap_or(frame.wire.or(wire).map_or(Link::ETHERNET, Wire::link));
        match (frame.kind, wire) {
            (Kind::Raw, _) => {}
            (_, Some(Wire::Ib)) if link != Link::INFINIBAND => return Err(wrong_link(frame, link)),
            (kind, Some(Wire::Ib)) => chooser.native(kind),
            (kind, _) => {
                chooser.link(frame, link, wire, outer_ip)?;
                match (kind, wire) {
                    (Kind::Pfc, _) => chooser.push(Pfc::LAYOUT),
                    (Kind::Pause, _) => chooser.push(Pause::LAYOUT),
                    (_, Some(Wire::Roce1)) => chooser.push(Grh::LAYOUT),
                    _ => chooser.headers.extend([(ip, 1), (Udp::LAYOUT, 1)]),
                }
            }
        }
        Ok(Self { wire, link, headers: chooser.headers })
    }

    pub(super) fn count(&self, layout: &Layout) -> usize {
        self.headers.iter().find(|(own, _)| *own == layout).map_or(0, |(_, count)| *count)
    }

    /// The field that stands for `field` on a port. A tunnel with no Ethernet inside it travels
    /// by its outer addresses, so those are the ones that a port supplies.
    pub(super) fn on_port(&self, field: impl Into<FieldPath>) -> FieldPath {
        let field = field.into();
        let is_ip = [Ipv4::LAYOUT, Ipv6::LAYOUT].contains(&field.layout());
        let moves = self.count(Eth::LAYOUT) == 0
            && self.count(&OUTER_ETH) > 0
            && (!is_ip || self.count(&OUTER_IPV4) + self.count(&OUTER_IPV6) > 0);
        if moves { field.moved_to(tunnel::outer(field.layout())) } else { field }
    }
}

impl Chooser<'_> {
    pub(super) fn uses(&self, layout: &Layout) -> bool {
        self.values.iter().any(|value| value.path.layout() == layout)
    }

    pub(super) fn push(&mut self, layout: &'static Layout) {
        self.headers.push((layout, 1));
    }

    pub(super) fn push_if_used(&mut self, layout: &'static Layout) {
        if self.uses(layout) {
            self.push(layout);
        }
    }

    fn wire(&self, frame: &Frame<'_>) -> Result<Option<Wire>, BuildError> {
        let refuse =
            |only: &str| Err(BuildError::new(format!("{} is {only}", frame.kind)).about("wire"));
        Ok(Some(match (frame.kind, frame.wire) {
            (Kind::Pfc | Kind::Pause, Some(Wire::Ib)) => return refuse("an Ethernet frame"),
            (Kind::Raw | Kind::Pfc | Kind::Pause, _) => return Ok(None),
            (Kind::RawEthertype | Kind::RawIpv6, None | Some(Wire::Ib)) => Wire::Ib,
            (Kind::RawEthertype | Kind::RawIpv6, _) => return refuse("native InfiniBand: wire=ib"),
            (_, Some(wire)) => wire,
            (Kind::Mad(kind), _) if kind.implies_native() => Wire::Ib,
            _ if self.uses(Lrh::LAYOUT) || frame.link == Some(Link::INFINIBAND) => Wire::Ib,
            _ if self.uses(Grh::LAYOUT) => Wire::Roce1,
            _ => Wire::Roce2,
        }))
    }

    fn native(&mut self, kind: Kind) {
        self.push(Lrh::LAYOUT);
        match kind {
            Kind::RawEthertype => self.push(Rwh::LAYOUT),
            Kind::RawIpv6 => self.push(Ipv6::LAYOUT),
            _ => self.push_if_used(Grh::LAYOUT),
        }
    }

    /// All that goes before the packet's IP header or GRH.
    fn link(
        &mut self,
        frame: &Frame<'_>,
        link: Link,
        wire: Option<Wire>,
        outer_ip: &'static Layout,
    ) -> Result<(), BuildError> {
        let tunnel = self.choose_tunnel(frame, wire)?;
        let role = if tunnel.is_some() { tunnel::outer } else { |layout| layout };
        let starts_with_ip = tunnel.map_or(wire == Some(Wire::Roce2), Tunnel::starts_with_ip);
        let first = match link {
            Link::ETHERNET => Some(role(Eth::LAYOUT)),
            Link::SLL => Some(Sll::LAYOUT),
            Link::SLL2 => Some(Sll2::LAYOUT),
            Link::RAW_IP | Link::IPV4 | Link::IPV6 if starts_with_ip => None,
            _ => return Err(wrong_link(frame, link)),
        };
        if let Some(first) = first {
            self.push(first);
            self.push_repeats(role(Vlan::LAYOUT), 0);
        }
        if let Some(tunnel) = tunnel {
            self.push_tunnel(tunnel, outer_ip);
            if tunnel.inner == Inner::Ethernet {
                self.push(Eth::LAYOUT);
                self.push_repeats(Vlan::LAYOUT, 0);
            }
        }
        Ok(())
    }

    /// Adds as many of a header as its fields' indices ask for, and at least `least`.
    pub(super) fn push_repeats(&mut self, layout: &'static Layout, least: usize) {
        let set = self.values.iter().filter(|value| value.path.layout() == layout);
        let count = set.map(|value| value.path.index() + 1).fold(least, usize::max);
        self.headers.extend((count > 0).then_some((layout, count.min(MAX_VLANS))));
    }
}

fn settle_ip_version(
    values: &mut [Assignment],
    ipv4: &'static Layout,
    ipv6: &'static Layout,
    forced: bool,
) -> Result<&'static Layout, BuildError> {
    if !forced && values.iter().all(|value| value.path.layout() != ipv6) {
        return Ok(ipv4);
    }
    for value in values.iter_mut().filter(|value| value.path.layout() == ipv4) {
        let path = value.path;
        let twin = ipv6.field(path.field().name).filter(|twin| twin.width() == path.width());
        value.path = twin.map(|twin| twin.at(path.index() as u16)).ok_or_else(|| {
            BuildError::new(format!("this {path} belongs to IPv4, and the frame is IPv6"))
                .help("an IPv6 address or `flow` chooses IPv6; use one version throughout")
                .about(path)
        })?;
    }
    Ok(ipv6)
}

fn wrong_link(frame: &Frame<'_>, link: Link) -> BuildError {
    BuildError::new(format!("link type {} cannot carry this {}", link.0, frame.kind))
        .help("leave `link` out, or give the bytes with the kind `raw`")
        .about("link")
}
