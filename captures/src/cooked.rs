//! The interface and direction that a Linux cooked header records.

use ibraw_packets::headers::{Sll, Sll2};
use ibraw_packets::{Direction, Link, Record};

/// Linux's `PACKET_OUTGOING`. The types below it are ways of arriving.
const OUTGOING: u16 = 4;

#[inline]
pub(crate) fn is_cooked(link: Link) -> bool {
    link == Link::SLL || link == Link::SLL2
}

pub(crate) fn direction(record: &Record<'_>) -> Option<Direction> {
    let packet_type = match record.link {
        Link::SLL => Sll::view(record.bytes)?.packet_type(),
        Link::SLL2 => Sll2::view(record.bytes)?.packet_type().into(),
        _ => return None,
    };
    match packet_type {
        ..OUTGOING => Some(Direction::Inbound),
        OUTGOING => Some(Direction::Outbound),
        _ => None,
    }
}

/// The kernel's index of the interface. Only version 2 of the header has one.
pub(crate) fn interface(record: &Record<'_>) -> Option<u32> {
    Sll2::view(record.bytes).filter(|_| record.link == Link::SLL2).map(|header| header.interface())
}
