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

/// Each header's fields are in wire order.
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

/// So many loads of eight bytes read all the fields.
const WORDS: usize = 8;

struct Plan {
    /// For each load: its header, its first byte there, and the fields that it reads.
    loads: [(Header, usize, PathFields); WORDS],
    /// For each load: the bits of all its fields.
    load_masks: [u64; WORDS],
    /// For each field: its bits in its load.
    masks: [u64; FIELDS.len()],
}

const PLAN: Plan = {
    let (mut loads, mut masks) = ([(Header::Eth, 0, PathFields(0)); WORDS], [0; FIELDS.len()]);
    let (mut load_masks, mut index, mut word) = ([0; WORDS], 0, 0);
    while index < FIELDS.len() {
        let (header, field) = FIELDS[index];
        let (start, width) = (field.offset(), field.width());
        if header as u8 != loads[word].0 as u8 || start + width > 8 * loads[word].1 + 64 {
            word += 1;
            loads[word] = (header, start / 8, PathFields(0));
        }
        loads[word].2.0 |= 1 << index;
        masks[index] = u64::MAX << (64 - width) >> (start - 8 * loads[word].1);
        load_masks[word] |= masks[index];
        index += 1;
    }
    assert!(word + 1 == WORDS);
    Plan { loads, load_masks, masks }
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

/// A frame's values of these fields, copied so that they are compared without its bytes.
#[derive(Debug)]
pub(super) struct PathValues {
    words: [u64; WORDS],
    present: PathFields,
}

impl PathValues {
    #[inline]
    pub(super) fn of(offsets: &Offsets, frame: &[u8]) -> Self {
        let (mut words, mut present) = ([0; WORDS], 0);
        for (load, word) in words.iter_mut().enumerate() {
            let (header, start, fields) = PLAN.loads[load];
            // The frame has a whole BTH, so no load reaches past its end.
            if let Some(bytes) =
                offsets.get(header).and_then(|at| frame[at + start..].first_chunk())
            {
                *word = u64::from_be_bytes(*bytes) & PLAN.load_masks[load];
                present |= fields.0;
            }
        }
        Self { words, present: PathFields(present) }
    }

    /// The fields that both frames have, with different values.
    #[inline]
    pub(super) fn changes(&self, other: &Self) -> PathFields {
        let mut changed = 0;
        for load in (0..WORDS).filter(|&load| self.words[load] != other.words[load]) {
            let (differing, PathFields(fields)) =
                (self.words[load] ^ other.words[load], PLAN.loads[load].2);
            for index in fields.trailing_zeros()..=fields.ilog2() {
                changed |= u32::from(differing & PLAN.masks[index as usize] != 0) << index;
            }
        }
        PathFields(changed).shared_with(self.present).shared_with(other.present)
    }
}

/// A set of these fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct PathFields(u32);

impl PathFields {
    pub(super) const ALL: Self = Self(u32::MAX);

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
