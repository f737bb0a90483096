//! What pasted bytes say about themselves: their link type and their length.
//!
//! Text does not always show where a frame starts or ends, or which way its words run. The
//! frame's own headers settle that.

use ibraw_packets::crc::{VCRC_SIZE, Verdict};
use ibraw_packets::headers::{
    Bth, Eth, EtherType, IpProtocol, Ipv4, Ipv6, Lrh, NextHeader, ROCE_PORT, Sll, Sll2, Udp, Vlan,
};
use ibraw_packets::{Link, Packet};

/// ARP over Ethernet: its first four bytes, and its length.
const ARP_START: [u8; 4] = [0, 1, 8, 0];
const ARP_LEN: usize = 28;
const FCS_LEN: usize = 4;

/// Bytes that start like a frame.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) link: Link,
    /// The length that the headers state. If they are not all there yet, the least it can be.
    pub(super) len: usize,
}

impl Shape {
    /// Recognises `bytes` as a frame of type `link` or, if that is not known, of any type.
    pub(super) fn of(bytes: &[u8], link: Option<Link>) -> Option<Self> {
        let as_link = |link| Some(Self { link, len: stated_len(link, bytes)? });
        match link {
            Some(link) => as_link(link),
            None => {
                [Link::ETHERNET, Link::RAW_IP, Link::SLL, Link::SLL2].into_iter().find_map(as_link)
            }
        }
    }

    /// The lengths that the frame can have, with Ethernet's padding and FCS or without.
    pub(super) fn endings(self) -> [usize; 4] {
        let padded = self.len.max(Eth::MIN_FRAME);
        [self.len, padded, self.len + FCS_LEN, padded + FCS_LEN]
    }
}

/// The link type of a whole frame that came with none.
pub(crate) fn guess_link(bytes: &[u8]) -> Link {
    // An LRH has too few fixed bits to be recognised by, so the ICRC must vouch for it.
    let is_native = || {
        native_len(bytes).is_some()
            && Packet::from_bytes(Link::INFINIBAND, bytes).icrc() == Some(Verdict::Ok)
    };
    match Shape::of(bytes, None) {
        Some(shape) => shape.link,
        None if is_native() => Link::INFINIBAND,
        None => Link::ETHERNET,
    }
}

/// Whether `bytes` are a RoCE v2 datagram without the headers before UDP.
pub(super) fn starts_at_udp(bytes: &[u8]) -> bool {
    Udp::view(bytes)
        .is_some_and(|udp| udp.dport() == ROCE_PORT && usize::from(udp.len()) == bytes.len())
}

fn stated_len(link: Link, bytes: &[u8]) -> Option<usize> {
    match link {
        Link::ETHERNET => after_link_header(Eth::view(bytes)?.r#type(), Eth::SIZE, bytes),
        Link::SLL => after_link_header(Sll::view(bytes)?.r#type(), Sll::SIZE, bytes)
            .filter(|_| bytes[0] == 0 && bytes[4] == 0),
        Link::SLL2 => after_link_header(Sll2::view(bytes)?.r#type(), Sll2::SIZE, bytes)
            .filter(|_| bytes[2..4] == [0, 0]),
        Link::RAW_IP | Link::IPV4 | Link::IPV6 => bare_ip_len(bytes),
        Link::INFINIBAND => native_len(bytes),
        _ => None,
    }
}

fn after_link_header(mut next: EtherType, mut at: usize, bytes: &[u8]) -> Option<usize> {
    while next.is_vlan() {
        let Some(tag) = Vlan::view(&bytes[at..]) else { return Some(at + Vlan::SIZE) };
        (next, at) = (tag.r#type(), at + Vlan::SIZE);
    }
    let rest = &bytes[at..];
    let has_version = |version| rest.first().is_none_or(|first| first >> 4 == version);
    let len = match next {
        EtherType::IPV4 if has_version(4) => {
            Ipv4::view(rest).map_or(Ipv4::SIZE, |ip| ip.len().into())
        }
        // A GRH has its length where IPv6 does.
        EtherType::IPV6 | EtherType::ROCE if has_version(6) => {
            Ipv6::SIZE + Ipv6::view(rest).map_or(0, |ip| ip.len().into())
        }
        EtherType::ARP if rest.iter().zip(&ARP_START).all(|(a, b)| a == b) => ARP_LEN,
        _ => return None,
    };
    Some(at + len)
}

/// With no EtherType to announce it, an IP header must also name a common protocol.
fn bare_ip_len(bytes: &[u8]) -> Option<usize> {
    use IpProtocol as P;
    let is_common = |it| matches!(it, P::UDP | P::TCP | P::ICMP | P::ICMPV6 | P::GRE | P::ROUTING);
    match Ipv4::view(bytes)?.version() {
        4 => Ipv4::view(bytes)
            .filter(|ip| ip.ihl() == 5 && is_common(ip.proto()))
            .map(|ip| ip.len().into()),
        6 => Ipv6::view(bytes)
            .filter(|ip| is_common(ip.proto()))
            .map(|ip| Ipv6::SIZE + usize::from(ip.len())),
        _ => None,
    }
}

fn native_len(bytes: &[u8]) -> Option<usize> {
    let lrh = Lrh::view(bytes)?;
    let len = usize::from(lrh.pkt_len()) * 4;
    let has_bth = matches!(lrh.lnh(), NextHeader::LOCAL | NextHeader::GLOBAL);
    (has_bth && lrh.lver() == 0 && len > Lrh::SIZE + Bth::SIZE).then_some(len + VCRC_SIZE)
}
