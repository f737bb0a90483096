//! What is remembered of a packet, to compare a later one of the same PSN with it.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use ibraw_packets::headers::{Aeth, AtomicEth, Bth, Eth, Ieth, Ipv4, Operation, Reth, Udp};
use ibraw_packets::{Direction, Timestamp};

use crate::address::Hosts;
use crate::headers::Headers;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sighting {
    pub(crate) time: Timestamp,
    pub(crate) content: Content,
    /// A hash of its source and destination.
    pub(super) hosts: u32,
    /// One bit for the place where it was recorded, so that a set of places is a mask.
    pub(super) tap: u32,
    /// Whether it has an ECN or FECN mark.
    pub(crate) is_marked: bool,
}

/// What neither a router nor a recorder changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Content {
    /// With FECN and BECN clear.
    pub(crate) bth: Bth,
    pub(crate) address: u64,
    pub(crate) key: u32,
    /// The RETH's.
    pub(crate) length: u32,
    aeth: Aeth,
    /// The ICRC that it should have, which stands for its payload.
    pub(crate) icrc: Option<u32>,
    pub(crate) payload_len: u16,
    pub(crate) ip_id: u16,
    pub(crate) source_port: u16,
    /// Whether its receiver would take it.
    is_sound: bool,
    has_all_headers: bool,
}

impl Content {
    /// Whether a difference between the two is their sender's doing. A damaged frame differs from
    /// a sound one anyway; but two damaged ones may come from a sender that computes no CRCs.
    pub(crate) fn is_comparable_with(&self, other: &Self) -> bool {
        self.has_all_headers && other.has_all_headers && self.is_sound == other.is_sound
    }
}

impl Sighting {
    #[inline(always)]
    pub(crate) fn of<'a>(
        packet: &impl Headers<'a>,
        hosts: Hosts,
        bth: &Bth,
        icrc: Option<u32>,
        is_sound: bool,
    ) -> Self {
        let (mut bth, ip) = (*bth, packet.header::<Ipv4>());
        bth.set_fecn(false);
        bth.set_becn(false);
        let (address, key, length) = match (packet.header::<Reth>(), packet.operation()) {
            (Some(reth), _) => (reth.va(), reth.rkey(), reth.len()),
            (None, Some(operation)) if operation.is_atomic() => {
                packet.header::<AtomicEth>().map_or((0, 0, 0), |it| (it.va(), it.rkey(), 0))
            }
            _ if bth.opcode().invalidates() => {
                (0, packet.header::<Ieth>().map_or(0, Ieth::rkey), 0)
            }
            _ => (0, 0, 0),
        };
        Self {
            time: packet.record().time,
            content: Content {
                bth,
                address,
                key,
                length,
                aeth: packet.header().copied().unwrap_or_default(),
                icrc,
                payload_len: packet.payload_len() as u16,
                ip_id: ip.map_or(0, Ipv4::id),
                source_port: packet.header::<Udp>().map_or(0, Udp::sport),
                is_sound,
                has_all_headers: packet.has_all_headers(),
            },
            hosts: FixedState::default().hash_one(hosts) as u32,
            tap: 1 << (tap(packet, ip.map_or(0, Ipv4::ttl)) % u32::BITS),
            is_marked: packet.is_marked(),
        }
    }

    /// Equal for the transmissions of one PSN.
    #[inline]
    pub(super) fn place(&self) -> u128 {
        let bth = &self.content.bth;
        let is_response = bth.opcode().operation().is_some_and(Operation::is_response);
        let in_flow = u64::from(bth.dest_qp()) << 32 | u64::from(bth.psn()) << 1;
        u128::from(self.hosts) << 64 | u128::from(in_flow | u64::from(is_response))
    }

    pub(super) fn is_nak(&self) -> bool {
        !self.content.aeth.syndrome().is_ack()
    }
}

/// A number that differs between interfaces, between their directions, and on the two sides of a
/// router. Two places that get the same number are only harder to tell apart.
#[inline(always)]
fn tap<'a>(packet: &impl Headers<'a>, ttl: u8) -> u32 {
    let record = packet.record();
    let sender = packet.header::<Eth>().map_or(0, |eth| eth.src().0[5]);
    let outbound = if record.direction == Some(Direction::Outbound) { 16 } else { 0 };
    record.interface.wrapping_add(outbound + 3 * u32::from(ttl) + 8 * u32::from(sender))
}
