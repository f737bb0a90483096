//! The fields that switches and routers change in the normal course of things.

use ibraw_packets::Packet;
use ibraw_packets::headers::{Bth, Eth, Grh, Ipv4, Ipv6, Lrh, Vlan};
use ibraw_packets::layout::FieldPath;

/// The headers that have such fields.
#[derive(Clone, Copy)]
pub(super) enum Header {
    Eth,
    Vlan,
    Ipv4,
    Ipv6,
    Grh,
    Lrh,
    Bth,
}

const FIELDS: [(Header, FieldPath); 20] = [
    (Header::Eth, Eth::DST.path()),
    (Header::Eth, Eth::SRC.path()),
    (Header::Vlan, Vlan::PCP.path()),
    (Header::Vlan, Vlan::ID.path()),
    (Header::Ipv4, Ipv4::DSCP.path()),
    (Header::Ipv4, Ipv4::ECN.path()),
    (Header::Ipv4, Ipv4::TTL.path()),
    (Header::Ipv6, Ipv6::DSCP.path()),
    (Header::Ipv6, Ipv6::ECN.path()),
    (Header::Ipv6, Ipv6::FLOW.path()),
    (Header::Ipv6, Ipv6::TTL.path()),
    (Header::Grh, Grh::TCLASS.path()),
    (Header::Grh, Grh::FLOW.path()),
    (Header::Grh, Grh::HOP_LIMIT.path()),
    (Header::Lrh, Lrh::VL.path()),
    (Header::Lrh, Lrh::SL.path()),
    (Header::Lrh, Lrh::DLID.path()),
    (Header::Lrh, Lrh::SLID.path()),
    (Header::Bth, Bth::FECN.path()),
    (Header::Bth, Bth::BECN.path()),
];

/// Each field lies within this many bytes of its first, so one load reads it.
pub(super) const LOAD_LEN: usize = 8;

/// For each field: its header, its first byte there, and its bits in the load from that byte.
const LOADS: [(Header, usize, u64); FIELDS.len()] = {
    let mut loads = [(Header::Eth, 0, 0); FIELDS.len()];
    let mut index = 0;
    while index < loads.len() {
        let (header, field) = FIELDS[index];
        let mask = u64::MAX << (64 - field.width()) >> (field.offset() % 8);
        loads[index] = (header, field.offset() / 8, mask);
        index += 1;
    }
    loads
};

pub(super) fn is_path_field(field: FieldPath) -> bool {
    FIELDS.iter().any(|(_, known)| *known == field.at(0))
}

/// Where a frame has each [`Header`].
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Offsets([Option<u16>; 7]);

impl Offsets {
    #[inline]
    pub(super) fn of(packet: &Packet<'_>) -> Self {
        fn at<H: ibraw_packets::layout::Header>(packet: &Packet<'_>) -> Option<u16> {
            u16::try_from(packet.header_at::<H>()?.1).ok()
        }
        let p = packet;
        Self([
            at::<Eth>(p),
            at::<Vlan>(p),
            at::<Ipv4>(p),
            at::<Ipv6>(p),
            at::<Grh>(p),
            at::<Lrh>(p),
            at::<Bth>(p),
        ])
    }

    #[inline]
    pub(super) fn get(&self, header: Header) -> Option<usize> {
        self.0[header as usize].map(usize::from)
    }
}

/// A set of these fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct PathFields(u32);

impl PathFields {
    pub(super) const ALL: Self = Self(u32::MAX);

    /// Those that both frames have, with different values. Each frame's bytes go on for
    /// [`LOAD_LEN`] after its headers.
    #[inline]
    pub(super) fn changed(frames: [(&Offsets, &[u8]); 2]) -> Self {
        let mut changed = 0;
        for (index, (header, start, mask)) in LOADS.into_iter().enumerate() {
            let load = |(offsets, bytes): (&Offsets, &[u8])| {
                Some(u64::from_be_bytes(*bytes.get(offsets.get(header)? + start..)?.first_chunk()?))
            };
            if let Some(first) = load(frames[0])
                && let Some(second) = load(frames[1])
            {
                changed |= u32::from((first ^ second) & mask != 0) << index;
            }
        }
        Self(changed)
    }

    pub(super) fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(super) fn shared_with(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub(super) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub(super) fn iter(self) -> impl Iterator<Item = FieldPath> {
        let members =
            FIELDS.into_iter().enumerate().filter(move |(index, _)| self.0 >> index & 1 != 0);
        members.map(|(_, (_, field))| field)
    }
}
