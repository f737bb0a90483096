//! The checksums and CRCs of a frame: where they are, and what they should be.

use crate::crc::{self, ICRC_SIZE};
use crate::dissect::{Layers, Region};
use crate::headers::{Gre, GreChecksum, IpProtocol, Ipv4, Ipv6, Udp, tunnel};
use crate::layout::{FieldPath, Layout};

/// What a frame gets for a CRC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Crc<T> {
    /// The right one.
    Right,
    /// A wrong one.
    Bad,
    /// This value, least significant byte first.
    Value(T),
}

/// The bits that [`Crc::Bad`] inverts. No known mistake gives this pattern.
pub(crate) const BAD_BITS: u32 = 0xa5c3_5a3c;

impl<T: Into<u32>> Crc<T> {
    pub(super) fn instead_of(self, right: u32) -> u32 {
        match self {
            Self::Right => right,
            Self::Bad => right ^ BAD_BITS,
            Self::Value(value) => value.into(),
        }
    }
}

/// One checksum or CRC.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Seal {
    Icrc(Region),
    Vcrc(usize),
    /// An Internet checksum of `start..end`, held in a header at `header`.
    Checksum {
        field: FieldPath,
        header: usize,
        start: usize,
        end: usize,
        pseudo: Option<Pseudo>,
    },
}

/// The bytes of an IPv4 source and destination.
const IPV4_ADDRESSES: usize = 8;

/// Where the addresses of UDP's pseudo-header lie.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pseudo {
    start: usize,
    end: usize,
}

/// What decides where a frame's seals are.
#[derive(Clone, Copy)]
pub(crate) struct Sealed<'a> {
    pub(crate) layers: &'a Layers,
    pub(crate) region: Option<Region>,
    pub(crate) vcrc: Option<usize>,
    /// Where the packet ends.
    pub(crate) end: usize,
    /// Where a tunnel around it ends.
    pub(crate) outer_end: usize,
}

impl Sealed<'_> {
    /// Visits the seals so that each comes after all that it covers.
    #[inline(always)]
    pub(crate) fn for_each(&self, mut visit: impl FnMut(Seal)) {
        if let Some(region) = self.region {
            visit(Seal::Icrc(region));
        }
        if let Some(udp) = self.inner_checksum(Udp::LAYOUT) {
            visit(udp);
        }
        if let Some(ip) = self.inner_checksum(Ipv4::LAYOUT) {
            visit(ip);
        }
        let first_outer = self.layers.first_in_slot(&tunnel::OUTER_IPV4);
        for position in (first_outer..self.layers.len()).rev() {
            if let Some(seal) = self.checksum(position)
                && self.layers.start(position).is_some_and(|(layout, _)| tunnel::is_outside(layout))
            {
                visit(seal);
            }
        }
        if let Some(at) = self.vcrc {
            visit(Seal::Vcrc(at));
        }
    }

    /// The checksum in the innermost frame's IPv4 or UDP header.
    #[inline(always)]
    pub(super) fn inner_checksum(&self, layout: &'static Layout) -> Option<Seal> {
        let position = self.layers.first_in_slot(layout);
        self.checksum_in(layout, self.layers.start(position)?.1, position)
    }

    pub(super) fn checksum(&self, position: usize) -> Option<Seal> {
        let (layout, header) = self.layers.start(position)?;
        self.checksum_in(layout, header, position)
    }

    #[inline(always)]
    fn checksum_in(&self, layout: &'static Layout, header: usize, position: usize) -> Option<Seal> {
        let plain = tunnel::plain(layout);
        let before = || self.layers.start(position.checked_sub(1)?);
        let (field, start, end, pseudo) = if plain == Ipv4::LAYOUT {
            (Ipv4::CHECKSUM.path(), header, self.layers.start(position + 1)?.1, None)
        } else if plain == Udp::LAYOUT {
            let end = if layout == plain { self.end } else { self.outer_end };
            (Udp::CHECKSUM.path(), header, end, before().map(|(ip, at)| Pseudo::of(ip, at)))
        } else if plain == GreChecksum::LAYOUT {
            (GreChecksum::CHECKSUM.path(), header - Gre::SIZE, self.outer_end, None)
        } else {
            return None;
        };
        Some(Seal::Checksum { field: field.moved_to(layout), header, start, end, pseudo })
    }
}

impl Pseudo {
    #[inline]
    fn of(ip: &'static Layout, at: usize) -> Self {
        let source =
            if tunnel::plain(ip) == Ipv4::LAYOUT { Ipv4::SRC.path() } else { Ipv6::SRC.path() };
        Self { start: at + source.offset() / 8, end: at + ip.size() }
    }
}

impl Seal {
    /// Where its bytes start in the frame.
    #[inline(always)]
    pub(crate) fn start(&self) -> usize {
        match *self {
            Self::Icrc(region) => region.icrc,
            Self::Vcrc(at) => at,
            Self::Checksum { field, header, .. } => header + field.offset() / 8,
        }
    }

    /// If this is a checksum that covers `byte`: where the words start that it is summed with.
    pub(crate) fn summed_from(&self, byte: usize) -> Option<usize> {
        let Self::Checksum { start, end, pseudo, .. } = *self else { return None };
        let parts = [Some(start..end), pseudo.map(|addresses| addresses.start..addresses.end)];
        parts.into_iter().flatten().find(|part| part.contains(&byte)).map(|part| part.start)
    }

    /// Whether it is UDP's checksum, which a sender may leave out.
    #[inline(always)]
    pub(crate) fn is_optional(&self) -> bool {
        matches!(self, Self::Checksum { pseudo: Some(_), .. })
    }

    /// What the frame holds there, least significant byte first.
    #[inline(always)]
    pub(super) fn stored(&self, frame: &[u8]) -> Option<u32> {
        let place = frame.get(self.start()..)?;
        Some(match self {
            Self::Icrc(_) => u32::from_le_bytes(*place.first_chunk()?),
            _ => u16::from_le_bytes(*place.first_chunk()?).into(),
        })
    }

    /// What it should hold, in the same form; `None` if the frame lacks covered bytes.
    #[inline(always)]
    pub(crate) fn right(&self, frame: &[u8]) -> Option<u32> {
        let stored = self.stored(frame)?;
        Some(match *self {
            Self::Icrc(region) => region.coverage(frame)?.icrc(),
            Self::Vcrc(at) => crc::vcrc(&frame[..at]).into(),
            Self::Checksum { start, end, pseudo, .. } => {
                let covered = frame.get(start..end)?;
                let mut total = sum_usually::<{ Ipv4::SIZE }>(covered) + u64::from(0xffff - stored);
                if let Some(addresses) = pseudo {
                    let protocol = u16::from(IpProtocol::UDP.0);
                    total += sum_usually::<IPV4_ADDRESSES>(&frame[addresses.start..addresses.end])
                        + u64::from(protocol.swap_bytes())
                        + u64::from(Udp::view(covered)?.len().swap_bytes());
                }
                // Zero has two forms. UDP must use all ones, since all zeros means "no checksum".
                let checksum = complement(total);
                if checksum == 0xffff && pseudo.is_none() { 0 } else { checksum }
            }
        })
    }

    #[inline(always)]
    pub(crate) fn is_right(&self, frame: &[u8]) -> bool {
        let stored = self.stored(frame);
        !self.is_unused(frame) && stored.is_some() && stored == self.right(frame)
    }

    /// Whether it is a UDP checksum of zero, which means "none".
    #[inline(always)]
    pub(super) fn is_unused(&self, frame: &[u8]) -> bool {
        self.is_optional() && self.stored(frame) == Some(0)
    }

    /// Writes the right value, or for a CRC the one that was asked for.
    #[inline(always)]
    pub(crate) fn fill(&self, frame: &mut [u8], icrc: Option<Crc<u32>>, vcrc: Option<Crc<u16>>) {
        let Some(right) = self.right(frame) else { return };
        let value = match self {
            Self::Icrc(_) => icrc.unwrap_or(Crc::Right).instead_of(right),
            Self::Vcrc(_) => vcrc.unwrap_or(Crc::Right).instead_of(right),
            Self::Checksum { .. } => right,
        };
        let place = &mut frame[self.start()..];
        match self {
            Self::Icrc(_) => place[..ICRC_SIZE].copy_from_slice(&value.to_le_bytes()),
            _ => place[..2].copy_from_slice(&(value as u16).to_le_bytes()),
        }
    }
}

/// The Internet checksum of words that add up to `total`, from 1 to 0xffff.
#[inline]
pub(crate) fn complement(total: u64) -> u32 {
    (0xffff - total % 0xffff) as u32
}

/// [`sum`], with no loop if there are `LEN` bytes.
#[inline(always)]
fn sum_usually<const LEN: usize>(bytes: &[u8]) -> u64 {
    match <&[u8; LEN]>::try_from(bytes) {
        Ok(bytes) => {
            bytes.as_chunks().0.iter().map(|word| u64::from(u32::from_le_bytes(*word))).sum()
        }
        Err(_) => sum(bytes),
    }
}

/// Adds up little-endian words. An Internet checksum comes out the same in either byte order.
#[inline(always)]
pub(super) fn sum(bytes: &[u8]) -> u64 {
    /// On fewer bytes, the call costs more than wider vectors save.
    #[cfg(target_arch = "x86_64")]
    const WIDE_FROM: usize = 256;
    #[cfg(target_arch = "x86_64")]
    if bytes.len() >= WIDE_FROM && std::is_x86_feature_detected!("avx2") {
        #[allow(unsafe_code, reason = "a measured kernel")]
        // SAFETY: the processor has the one feature that the function asks for.
        return unsafe { sum_with_avx2(bytes) };
    }
    portable_sum(bytes)
}

/// Words are added in 32-bit lanes, whole and by their upper halves, which recovers the carries.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn sum_with_avx2(bytes: &[u8]) -> u64 {
    /// So few 16-bit halves that their sum fits in 32 bits.
    const RUN_BYTES: usize = 128 << 10;
    let mut total = 0;
    for run in bytes.chunks(RUN_BYTES) {
        let (rows, rest) = run.as_chunks::<128>();
        let (mut wholes, mut uppers) = (0u32, 0u32);
        for word in rows.as_flattened().as_chunks().0 {
            let word = u32::from_le_bytes(*word);
            (wholes, uppers) = (wholes.wrapping_add(word), uppers + (word >> 16));
        }
        let lowers = wholes.wrapping_sub(uppers << 16);
        total += u64::from(lowers) + u64::from(uppers) + portable_sum(rest);
    }
    total
}

#[inline(always)]
fn portable_sum(bytes: &[u8]) -> u64 {
    // The halves of each eight bytes are added up apart, which the compiler turns into vectors.
    let (longs, rest) = bytes.as_chunks();
    let halves = |long: u64| (long >> 32) + (long & 0xffff_ffff);
    let (words, rest) = rest.as_chunks();
    let word = words.first().map_or(0, |word| u32::from_le_bytes(*word).into());
    let last = rest.iter().rfold(0, |word, byte| word << 8 | u64::from(*byte));
    longs.iter().map(|long| halves(u64::from_le_bytes(*long))).sum::<u64>() + word + last
}

#[cfg(test)]
mod tests {
    use super::{complement, sum};

    #[test]
    fn long_sums_are_those_of_their_words() {
        let noise: Vec<u8> = (0..300_000).map(|at| crate::random::at(1, at) as u8).collect();
        for bytes in [noise, vec![0xff; 300_000]] {
            for len in (0..700).chain([4140, 131_071, 131_072, 131_203, 299_999]) {
                let places = [1, 256].into_iter().cycle();
                let words =
                    bytes[..len].iter().zip(places).map(|(it, place)| u64::from(*it) * place);
                assert_eq!(complement(sum(&bytes[..len])), complement(words.sum()), "{len} bytes");
            }
        }
    }
}
