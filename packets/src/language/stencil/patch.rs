//! Writes swept values into a built packet and corrects its seals, without reading its payload.
//!
//! A CRC is linear: each bit of a field changes it by a fixed amount, whatever the other bits hold.
//! Those amounts are measured on the packet. A checksum changes by the sum of the words that do.

use core::ops::Range;

use crate::Frame;
use crate::build::Outline;
use crate::build::seal::{Seal, complement};
use crate::crc::{ICRC_SIZE, VCRC_SIZE};
use crate::headers::Bth;
use crate::layout::{FieldPath, bits};

/// Those of IPv4 and UDP, and two more in a tunnel.
pub(super) const MAX_CHECKSUMS: usize = 4;
/// The bytes that are read and written at once.
const WINDOW: usize = 8;

/// What some bytes are multiplied by in each checksum's sum: 0 if it does not cover them, and 256
/// if they start in the middle of its words.
type Weights = [u64; MAX_CHECKSUMS];

/// Patches the packets that have one outline.
#[derive(Clone, Debug)]
pub(super) struct Patcher {
    lanes: Vec<Lane>,
    /// Every seal that the builder fills, each after all that it covers.
    seals: Vec<Seal>,
    icrc: usize,
    icrc_weights: Weights,
    vcrc: Option<usize>,
    /// Those that a sweep changes, in the same order.
    checksums: Vec<Checksum>,
}

/// The seals of one packet with 0 in each swept field.
#[derive(Clone, Copy, Debug)]
pub(super) struct BlankSeals {
    /// The ICRC, with the VCRC above it.
    crcs: u64,
    /// Each checksum's sum, without the seals that it covers.
    sums: [u64; MAX_CHECKSUMS],
}

/// A swept field, or as much of a wide one as fits in a window.
#[derive(Clone, Debug)]
struct Lane {
    sweep: usize,
    /// How many low bits of the sweep's value belong to other lanes.
    skipped: usize,
    max: u64,
    /// All ones for the PSN, which counts on through a message; otherwise 0.
    packet_mask: u64,
    window: usize,
    /// The window's bits below the lane.
    shift: usize,
    /// For each byte of the value, what it does to the CRCs.
    effects: Vec<[u64; 256]>,
    weights: Weights,
}

#[derive(Clone, Copy, Debug)]
struct Checksum {
    seal: Seal,
    at: usize,
    /// How it writes zero: UDP must use all ones, since all zeros means "no checksum".
    zero: u16,
    /// Its own weight in the checksums after it.
    weights: Weights,
}

impl Patcher {
    /// `fields` has each sweep's field, and `packet` is any with this outline. `None` if it has no
    /// ICRC.
    pub(super) fn measure(
        frame: &Frame<'_>,
        outline: Outline,
        fields: &[FieldPath],
        packet: &[u8],
    ) -> Option<Self> {
        let icrc = outline.seals.iter().find(|seal| matches!(seal, Seal::Icrc(_)))?.start();
        let vcrc = outline.seals.iter().find(|seal| matches!(seal, Seal::Vcrc(_))).map(Seal::start);
        let places = fields.iter().enumerate().filter_map(|(sweep, field)| {
            let start = outline.header_of(*field)? * 8 + field.offset();
            Some((sweep, start..start + field.width()))
        });
        let places: Vec<_> = places.collect();

        let mut changing: Vec<usize> = places.iter().map(|(_, bits)| bits.start / 8).collect();
        changing.push(icrc);
        let mut checksums = Vec::new();
        for seal in &outline.seals {
            if changing.iter().any(|byte| seal.summed_from(*byte).is_some()) {
                changing.push(seal.start());
                let zero = if seal.is_optional() { 0xffff } else { 0 };
                checksums.push(Checksum { seal: *seal, at: seal.start(), zero, weights: [0; _] });
            }
        }
        if checksums.len() > MAX_CHECKSUMS {
            return None;
        }
        let (lanes, seals) = (Vec::new(), outline.seals);
        let mut patcher = Self { lanes, seals, icrc, icrc_weights: [0; _], vcrc, checksums };
        patcher.icrc_weights = patcher.weights(icrc, icrc);
        for index in 0..patcher.checksums.len() {
            let at = patcher.checksums[index].at;
            patcher.checksums[index].weights = patcher.weights(at, at);
        }
        let mut probe = packet.to_vec();
        for (sweep, place) in places {
            let packet_mask = if fields[sweep] == Bth::PSN.path() { u64::MAX } else { 0 };
            let mut end = place.end;
            while end > place.start {
                let window = end.div_ceil(8).saturating_sub(WINDOW);
                let part = place.start.max(window * 8)..end;
                patcher.lanes.push(Lane {
                    sweep,
                    skipped: place.end - end,
                    max: bits::max(part.len()) as u64,
                    packet_mask,
                    window,
                    shift: (window + WINDOW) * 8 - end,
                    effects: patcher.effects(frame, part.clone(), &mut probe),
                    weights: patcher.weights(part.start / 8, window),
                });
                end = part.start;
            }
        }
        Some(patcher)
    }

    /// How many checksums a patch corrects.
    pub(super) fn checksums(&self) -> usize {
        self.checksums.len()
    }

    /// Zeroes the swept fields of a packet with this outline, and gives the seals that go with that.
    pub(super) fn make_blank(&self, frame: &Frame<'_>, packet: &mut [u8]) -> Option<BlankSeals> {
        self.lanes.iter().for_each(|lane| lane.write(0, packet));
        let mut blank = BlankSeals { crcs: self.reseal(frame, packet), sums: [0; _] };
        packet[self.icrc..][..ICRC_SIZE].fill(0);
        self.checksums.iter().for_each(|checksum| packet[checksum.at..][..2].fill(0));
        for (sum, checksum) in blank.sums.iter_mut().zip(&self.checksums) {
            *sum = (!(checksum.seal.right(packet)? as u16).swap_bytes()).into();
        }
        Some(blank)
    }

    /// Makes `bytes` packet number `packet` of the message with these swept `values`. They are its
    /// blank, or were patched from it. `N` is at least [`Self::checksums`].
    #[inline(always)]
    pub(super) fn patch<const N: usize>(
        &self,
        blank: &BlankSeals,
        values: &[u128],
        packet: u64,
        bytes: &mut [u8],
    ) {
        let BlankSeals { mut crcs, mut sums } = *blank;
        for lane in &self.lanes {
            let value = (values[lane.sweep] >> lane.skipped) as u64;
            let value = value.wrapping_add(packet & lane.packet_mask) & lane.max;
            for (effects, byte) in lane.effects.iter().zip(value.to_le_bytes()) {
                crcs ^= effects[usize::from(byte)];
            }
            lane.write(value, bytes);
            let placed = value << lane.shift;
            add(&mut sums[..N], (placed >> 32) + (placed & 0xffff_ffff), &lane.weights);
        }
        let crc_bytes = crcs.to_le_bytes();
        bytes[self.icrc..][..ICRC_SIZE].copy_from_slice(&crc_bytes[..ICRC_SIZE]);
        if let Some(at) = self.vcrc {
            bytes[at..][..VCRC_SIZE].copy_from_slice(&crc_bytes[ICRC_SIZE..][..VCRC_SIZE]);
        }
        add(&mut sums[..N], (crcs as u32).swap_bytes().into(), &self.icrc_weights);
        for index in 0..N {
            let Some(checksum) = self.checksums.get(index) else { break };
            let value = match complement(sums[index]) as u16 {
                0xffff => checksum.zero,
                value => value,
            };
            bytes[checksum.at..][..2].copy_from_slice(&value.to_be_bytes());
            add(&mut sums[..N], value.into(), &checksum.weights);
        }
    }

    /// The weights of `byte`, if it is read as part of big-endian words from `word_start` on.
    fn weights(&self, byte: usize, word_start: usize) -> Weights {
        core::array::from_fn(|index| {
            let start = self.checksums.get(index).and_then(|it| it.seal.summed_from(byte));
            start.map_or(0, |start| if start % 2 == word_start % 2 { 1 } else { 256 })
        })
    }

    /// What each byte of a value in these bits of `probe` does to the CRCs.
    fn effects(&self, frame: &Frame<'_>, place: Range<usize>, probe: &mut [u8]) -> Vec<[u64; 256]> {
        let mut effects = vec![[0; 256]; place.len().div_ceil(8)];
        let mut before = self.reseal(frame, probe);
        for (bit, at) in place.rev().enumerate() {
            probe[at / 8] ^= 0x80 >> (at % 8);
            let after = self.reseal(frame, probe);
            let (without, with) = effects[bit / 8].split_at_mut(1 << (bit % 8));
            with.iter_mut().zip(without).for_each(|(with, lower)| *with = *lower ^ before ^ after);
            before = after;
        }
        effects
    }

    /// Seals a packet as the builder does, and returns its CRCs.
    fn reseal(&self, frame: &Frame<'_>, packet: &mut [u8]) -> u64 {
        self.seals.iter().for_each(|seal| seal.fill(packet, frame.icrc, frame.vcrc));
        let size = ICRC_SIZE + self.vcrc.map_or(0, |_| VCRC_SIZE);
        packet[self.icrc..][..size].iter().rfold(0, |crcs, byte| crcs << 8 | u64::from(*byte))
    }
}

impl Lane {
    #[inline(always)]
    fn write(&self, value: u64, packet: &mut [u8]) {
        if let Some(window) = packet[self.window..].first_chunk_mut() {
            let others = u64::from_be_bytes(*window) & !(self.max << self.shift);
            *window = (others | value << self.shift).to_be_bytes();
        }
    }
}

#[inline(always)]
fn add(sums: &mut [u64], words: u64, weights: &Weights) {
    sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += words * weight);
}
