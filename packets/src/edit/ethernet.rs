//! Takes a recorded packet out of whatever carried it, so that it can go on an Ethernet port.

use crate::headers::tunnel::OUTER_ETH;
use crate::headers::{Erspan3, Eth, EtherType, Ipv6, Sll, Sll2};
use crate::{Link, Mac, Packet, Record};

/// A frame from [`to_ethernet`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Unwrapped<'a> {
    /// The Ethernet frame.
    pub record: Record<'a>,
    /// Whether `eth.src` is from the recording and not a default.
    pub has_source: bool,
    /// Whether `eth.dst` is from the recording and not a default.
    pub has_destination: bool,
}

/// The frame as plain Ethernet, in `buffer`: a cooked or raw-IP frame gets an Ethernet header, and
/// an RDMA frame loses the tunnel or mirror around it and the padding and FCS after it. `None` if the link
/// type has no Ethernet form.
pub fn to_ethernet<'b>(packet: &Packet<'_>, buffer: &'b mut Vec<u8>) -> Option<Unwrapped<'b>> {
    let record = packet.record();
    let is_rdma = packet.kind() != crate::Kind::Raw;
    let end = if is_rdma { packet.end() } else { record.bytes.len().max(record.orig_len as usize) };
    let own = packet.layer(Eth::LAYOUT, 0).filter(|_| is_rdma).map(|eth| eth.offset);
    buffer.clear();
    let (start, has_source, has_destination) =
        match own.or((record.link == Link::ETHERNET).then_some(0)) {
            Some(start) if !is_rdma || own.is_some() => (start, true, true),
            _ => {
                let (start, next, source) = without_ethernet(packet, is_rdma)?;
                let mut eth = Eth::default();
                eth.set_type(next);
                // An IP tunnel's MACs are those of the link. A mirror's belong to its collector.
                let outer = packet.layer(&OUTER_ETH, 0).and_then(|outer| Eth::view(outer.bytes));
                let outer = outer.filter(|_| is_rdma && packet.header::<Erspan3>().is_none());
                let source = source.or(outer.map(Eth::src));
                source.into_iter().for_each(|source| eth.set_src(source));
                outer.into_iter().for_each(|outer| eth.set_dst(outer.dst()));
                buffer.extend_from_slice(eth.as_bytes());
                (start, source.is_some(), outer.is_some())
            }
        };
    let orig_len = (buffer.len() + end - start) as u32;
    buffer.extend_from_slice(&record.bytes[start..end.min(record.bytes.len())]);
    Some(Unwrapped {
        record: Record { bytes: buffer, link: Link::ETHERNET, orig_len, ..record },
        has_source,
        has_destination,
    })
}

/// Where the frame's contents start, what they are, and the sender's MAC if it was recorded.
fn without_ethernet(packet: &Packet<'_>, is_rdma: bool) -> Option<(usize, EtherType, Option<Mac>)> {
    let mac = |address: &[u8], len: usize| {
        address.first_chunk().filter(|_| len == 6).map(|octets| Mac(*octets))
    };
    let mirrored = is_rdma && packet.is_tunnelled();
    if let Some(sll) = packet.header::<Sll>().filter(|_| !mirrored) {
        return Some((Sll::SIZE, sll.r#type(), mac(sll.address(), sll.address_len().into())));
    }
    if let Some(sll) = packet.header::<Sll2>().filter(|_| !mirrored) {
        return Some((Sll2::SIZE, sll.r#type(), mac(sll.address(), sll.address_len().into())));
    }
    let is_raw_ip = [Link::RAW_IP, Link::IPV4, Link::IPV6].contains(&packet.record().link);
    let ip = if mirrored {
        packet.layers().find(|layer| layer.layout.name == Ipv6::LAYOUT.name)
    } else {
        packet.layers().next().filter(|_| is_raw_ip)
    }?;
    let next = if ip.bytes.len() == Ipv6::SIZE { EtherType::IPV6 } else { EtherType::IPV4 };
    Some((ip.offset, next, None))
}

pub(super) const FCS_SIZE: usize = 4;

/// Makes the FCS of `edited` right, if `recorded` ends in a right one.
pub(super) fn carry_fcs(recorded: Record<'_>, edited: &mut [u8]) {
    let fcs = |frame: &[u8]| crc32fast::hash(frame).to_le_bytes();
    if recorded.link == Link::ETHERNET
        && recorded.bytes.split_last_chunk().is_some_and(|(frame, stored)| *stored == fcs(frame))
        && let Some((frame, stored)) = edited.split_last_chunk_mut::<FCS_SIZE>()
    {
        *stored = fcs(frame);
    }
}
