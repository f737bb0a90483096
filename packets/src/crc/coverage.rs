//! Which bytes the ICRC covers, and which of their bits count as ones.

use super::fold::{self, MASKED, Ones};
use super::{ICRC_FOLD, crc32};
use crate::headers::{Bth, Grh, Ipv4, Ipv6, Lrh, Udp};
use crate::layout::{FieldPath, bits};

/// The header that the ICRC starts at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Framing {
    Lrh,
    Grh,
    Ipv4,
    Ipv6,
}

/// The fields that switches and routers may change, in the first covered header.
const LRH_VARIANT: &[FieldPath] = &[Lrh::VL.path()];
const GRH_VARIANT: &[FieldPath] = &[Grh::TCLASS.path(), Grh::FLOW.path(), Grh::HOP_LIMIT.path()];
const IPV4_VARIANT: &[FieldPath] =
    &[Ipv4::DSCP.path(), Ipv4::ECN.path(), Ipv4::TTL.path(), Ipv4::CHECKSUM.path()];
const IPV6_VARIANT: &[FieldPath] =
    &[Ipv6::DSCP.path(), Ipv6::ECN.path(), Ipv6::FLOW.path(), Ipv6::TTL.path()];
const UDP_VARIANT: &[FieldPath] = &[Udp::CHECKSUM.path()];
const BTH_VARIANT: &[FieldPath] = &[Bth::FECN.path(), Bth::BECN.path(), Bth::RESERVED1.path()];

/// Every variant field lies in its header's first bytes.
const MASK_SIZE: usize = 12;
type Mask = [u8; MASK_SIZE];

const fn mask(fields: &[FieldPath]) -> Mask {
    let mut mask = [0; MASK_SIZE];
    let mut row = 0;
    while row < fields.len() {
        bits::write(&mut mask, fields[row].offset(), fields[row].width(), u128::MAX);
        row += 1;
    }
    mask
}

/// Eight bytes of ones stand for the LRH wherever a GRH or an IP header follows.
#[cfg(feature = "std")]
pub(super) const PREFIX: [u8; Lrh::SIZE] = [0xff; Lrh::SIZE];
/// The CRC-32 of those eight bytes.
const PREFIX_CRC: u32 = 0x2144_df1c;

/// Short packets are masked and summed in one piece. On longer ones, crc32fast's wider steps win,
/// unless ours are as wide.
const WINDOW: usize = 256;

/// Where the BTH starts when no option comes before it, and the masks of all up to there.
const fn usual_ones(framing: Framing) -> (usize, Ones) {
    let bth = match framing {
        Framing::Lrh => Lrh::SIZE,
        Framing::Grh => Grh::SIZE,
        Framing::Ipv4 => Ipv4::SIZE + Udp::SIZE,
        Framing::Ipv6 => Ipv6::SIZE + Udp::SIZE,
    };
    let mut ones = [0; _];
    framing.apply_masks(&mut ones, bth);
    (bth, ones)
}

static USUAL_ONES: [(usize, Ones); 4] = [
    usual_ones(Framing::Lrh),
    usual_ones(Framing::Grh),
    usual_ones(Framing::Ipv4),
    usual_ones(Framing::Ipv6),
];

impl Framing {
    /// The framing of a packet whose ICRC starts at this header, if one can.
    #[cfg(feature = "std")]
    pub(crate) fn of(layout: &crate::layout::Layout) -> Option<Self> {
        [Self::Lrh, Self::Grh, Self::Ipv4, Self::Ipv6]
            .into_iter()
            .find(|framing| framing.variant().0[0].layout() == layout)
    }

    #[inline]
    const fn variant(self) -> (&'static [FieldPath], &'static Mask) {
        match self {
            Self::Lrh => (LRH_VARIANT, const { &mask(LRH_VARIANT) }),
            Self::Grh => (GRH_VARIANT, const { &mask(GRH_VARIANT) }),
            Self::Ipv4 => (IPV4_VARIANT, const { &mask(IPV4_VARIANT) }),
            Self::Ipv6 => (IPV6_VARIANT, const { &mask(IPV6_VARIANT) }),
        }
    }

    #[inline]
    pub(crate) const fn has_udp(self) -> bool {
        matches!(self, Self::Ipv4 | Self::Ipv6)
    }

    #[inline]
    const fn apply_masks(self, covered: &mut [u8], bth: usize) {
        set_ones(covered, 0, self.variant().1);
        if self.has_udp() {
            set_ones(covered, bth - Udp::SIZE, const { &mask(UDP_VARIANT) });
        }
        set_ones(covered, bth, const { &mask(BTH_VARIANT) });
    }
}

/// The part of one frame that its ICRC covers.
#[derive(Clone, Copy, Debug)]
pub struct Coverage<'a> {
    /// From the first covered header through the pad.
    pub(super) bytes: &'a [u8],
    /// Where the BTH starts in `bytes`, which hold all of it.
    bth: usize,
    framing: Framing,
}

impl<'a> Coverage<'a> {
    #[inline]
    pub(crate) fn new(framing: Framing, bytes: &'a [u8], bth: usize) -> Self {
        Self { bytes, bth, framing }
    }

    /// The ICRC.
    #[inline(always)]
    pub fn icrc(&self) -> u32 {
        let (bth, ones) = &USUAL_ONES[self.framing as usize];
        let is_one_piece = self.bytes.len() <= WINDOW || fold::is_wide();
        let (head, tail) =
            self.bytes.split_at(if is_one_piece { self.bytes.len() } else { MASKED });
        let folded =
            if self.bth == *bth { ICRC_FOLD.advance(!self.start(), head, ones) } else { None };
        match folded {
            Some(register) if tail.is_empty() => !register,
            Some(register) => crc32(!register, tail),
            None => self.portable_icrc(),
        }
    }

    /// The ICRC on any processor, and behind any options.
    pub(super) fn portable_icrc(&self) -> u32 {
        if self.bth + Bth::SIZE > WINDOW {
            return self.icrc_past_long_options();
        }
        let (head, tail) = self.bytes.split_at(self.bytes.len().min(WINDOW));
        let mut window = [0; WINDOW];
        let masked = &mut window[..head.len()];
        masked.copy_from_slice(head);
        self.framing.apply_masks(masked, self.bth);
        let crc = crc32(self.start(), masked);
        if tail.is_empty() { crc } else { crc32(crc, tail) }
    }

    /// The CRC of what goes before the covered bytes.
    #[inline]
    fn start(&self) -> u32 {
        if self.has_prefix() { PREFIX_CRC } else { 0 }
    }

    /// Whether eight bytes of ones go before the covered bytes.
    #[inline]
    pub fn has_prefix(&self) -> bool {
        self.framing != Framing::Lrh
    }

    /// The fields that count as ones, each with its header's offset in the covered bytes.
    pub fn masked_fields(&self) -> impl Iterator<Item = (FieldPath, usize)> + use<> {
        let udp = if self.framing.has_udp() { UDP_VARIANT } else { &[] };
        [(self.framing.variant().0, 0), (udp, self.bth - Udp::SIZE), (BTH_VARIANT, self.bth)]
            .into_iter()
            .flat_map(|(fields, header)| fields.iter().map(move |field| (*field, header)))
    }

    /// The exact bytes whose CRC-32 is the ICRC, prefix included.
    #[cfg(feature = "std")]
    pub fn masked_input(&self) -> Vec<u8> {
        let prefix: &[u8] = if self.has_prefix() { &PREFIX } else { &[] };
        let mut input = [prefix, self.bytes].concat();
        self.framing.apply_masks(&mut input[prefix.len()..], self.bth);
        input
    }

    /// From the BTH through the pad.
    #[cfg(feature = "std")]
    pub(super) fn transport(&self) -> &'a [u8] {
        &self.bytes[self.bth..]
    }

    /// IPv6 extension headers can push the BTH out of the window.
    #[cold]
    fn icrc_past_long_options(&self) -> u32 {
        let udp = self.bth - Udp::SIZE;
        let mut ends = [0; MASK_SIZE + Udp::SIZE + Bth::SIZE];
        ends[..MASK_SIZE].copy_from_slice(&self.bytes[..MASK_SIZE]);
        ends[MASK_SIZE..].copy_from_slice(&self.bytes[udp..self.bth + Bth::SIZE]);
        self.framing.apply_masks(&mut ends, MASK_SIZE + Udp::SIZE);
        let (first, last) = ends.split_at(MASK_SIZE);
        [first, &self.bytes[MASK_SIZE..udp], last, &self.bytes[self.bth + Bth::SIZE..]]
            .into_iter()
            .fold(self.start(), crc32)
    }
}

#[inline]
const fn set_ones(covered: &mut [u8], header: usize, mask: &Mask) {
    let header = covered.split_at_mut(header).1.split_at_mut(MASK_SIZE).0;
    let mut byte = 0;
    while byte < MASK_SIZE {
        header[byte] |= mask[byte];
        byte += 1;
    }
}
