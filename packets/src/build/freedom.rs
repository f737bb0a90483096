//! What may change in a plan's packets once they are written, with no effect but on their seals.

use core::net::{Ipv4Addr, Ipv6Addr};
use core::ops::RangeInclusive;

use super::{Frame, Payload, Plan};
use crate::Kind;
use crate::headers::{Eth, Grh, Ipv4, Ipv6, Lrh, SrhSegment, Transport, Udp, Vlan, tunnel};
use crate::layout::FieldPath;

const IPV4_GROUPS: [Ipv4Addr; 2] = [Ipv4Addr::new(224, 0, 0, 0), Ipv4Addr::new(239, 255, 255, 255)];
const FIRST_IPV6_GROUP: Ipv6Addr = Ipv6Addr::new(0xff00, 0, 0, 0, 0, 0, 0, 0);

impl Plan {
    /// Whether sealing is the last that happens to each packet and its record.
    pub(crate) fn ends_with_seals(&self, frame: &Frame<'_>) -> bool {
        frame.damage == Default::default()
            && (frame.fcs, frame.preamble) == (None, false)
            && !matches!(self.kind.transport(), Some(Transport::Rd | Transport::Dc))
            && (self.packets == 1 || matches!(self.kind, Kind::Message(_)))
    }

    /// Whether the message's Middle packets differ only in their PSNs.
    pub(crate) fn has_equal_middles(&self, frame: &Frame<'_>) -> bool {
        // Counting starts over within every MTU.
        matches!(frame.payload, Some(Payload::Zero(_) | Payload::Count(_)))
            && self.prefix.bytes.is_empty()
    }

    /// The field that the user's `given` one became, if nothing else in the frame follows from its
    /// value. `avoids` tells whether the value stays out of a range.
    pub(crate) fn free_field(
        &self,
        given: FieldPath,
        avoids: impl Fn(RangeInclusive<u128>) -> bool,
    ) -> Option<FieldPath> {
        // A field that both IP versions have was moved to the one in use.
        let name = |path: FieldPath| (path.layout().name, path.index(), path.field().name);
        let paths = || self.values.iter().map(|value| value.path);
        let field = (paths().find(|path| *path == given))
            .or_else(|| paths().find(|path| name(*path) == name(given)))?;
        let shares_bits = |other: FieldPath| {
            (other.layout(), other.index()) == (field.layout(), field.index())
                && other.offset() < field.end()
                && field.offset() < other.end()
        };
        let plain = field.moved_to(tunnel::plain(field.layout()));
        // CM messages repeat the addresses, an SRH the destination, and UDP's checksum its length.
        let is_repeated = matches!(self.kind, Kind::Mad(_)) && ADDRESSES.contains(&field)
            || plain == Ipv6::DST.path() && self.stack.count(SrhSegment::LAYOUT) > 0
            || plain == Udp::LEN.path();
        let is_free = !is_repeated
            && !field.field().little_endian
            && paths().filter(|other| shares_bits(*other)).count() == 1
            && groups(field).into_iter().all(avoids);
        is_free.then_some(field)
    }

    /// Whether a port is told the field's value when it is asked for the other addresses.
    pub(crate) fn steers_route(field: FieldPath) -> bool {
        let plain = field.moved_to(tunnel::plain(field.layout()));
        ADDRESSES.contains(&plain) && plain.layout() != Lrh::LAYOUT || plain == Vlan::ID.path()
    }

    /// Whether the user has left no address for an Ethernet port to supply.
    pub(crate) fn has_every_address(&self) -> bool {
        let is_given = |field: FieldPath| self.given(self.stack.on_port(field)).is_some();
        is_given(Eth::SRC.path())
            && is_given(Eth::DST.path())
            && self.route_query().source_ip.is_some()
    }
}

/// The addresses above the link's own.
pub(super) const ADDRESSES: [FieldPath; 8] = [
    Ipv4::SRC.path(),
    Ipv4::DST.path(),
    Ipv6::SRC.path(),
    Ipv6::DST.path(),
    Grh::SGID.path(),
    Grh::DGID.path(),
    Lrh::SLID.path(),
    Lrh::DLID.path(),
];

/// The values of a field that name a multicast group, from which other addresses follow.
fn groups(field: FieldPath) -> Vec<RangeInclusive<u128>> {
    let plain = field.moved_to(tunnel::plain(field.layout()));
    if plain == Ipv4::DST.path() {
        let [first, last] = IPV4_GROUPS.map(|group| u128::from(group.to_bits()));
        vec![first..=last]
    } else if plain == Ipv6::DST.path() || plain == Grh::DGID.path() {
        let [first, last] = IPV4_GROUPS.map(|group| group.to_ipv6_mapped().to_bits());
        vec![first..=last, FIRST_IPV6_GROUP.to_bits()..=u128::MAX]
    } else if plain == Lrh::DLID.path() {
        vec![Lrh::MULTICAST_LIDS.start.into()..=(Lrh::MULTICAST_LIDS.end - 1).into()]
    } else {
        Vec::new()
    }
}
