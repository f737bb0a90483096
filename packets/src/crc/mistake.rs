//! The likely mistake behind a bad ICRC, found by making each known one and comparing.

use core::fmt;

use super::coverage::PREFIX;
use super::rewind::rewind;
use super::{Coverage, Rewrite, crc32};
use crate::Packet;
use crate::build::seal::BAD_BITS;
use crate::headers::Bth;
use crate::layout::{FieldPath, bits};

/// A mistake that gives exactly the ICRC that a frame holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mistake {
    /// It was never filled in.
    Zero,
    /// Its bytes are in the wrong order.
    ByteSwapped,
    /// The final inversion is missing.
    NotInverted,
    /// The pad bytes were not summed.
    PadLeftOut,
    /// It stands before the pad, not after it.
    BeforePad,
    /// The eight bytes of ones were not summed.
    NoPrefix,
    /// The BTH and all after it were summed a second time, as soft-RoCE does for a FLUSH.
    SummedTwice,
    /// These fields were summed as they are, not as ones.
    NotMasked(Vec<FieldPath>),
    /// Its bits are in the wrong order, across all four bytes or within each.
    BitReversed,
    /// Each byte was summed from its most significant bit, as in CRC-32/BZIP2.
    Unreflected,
    /// The register started at 0, not at all ones.
    ZeroStart,
    /// A field of up to 16 bits was changed after the packet was sealed.
    Rewritten(Rewrite),
}

impl Mistake {
    /// The mistake behind a packet's bad ICRC, if it is a known one.
    pub fn find(packet: &Packet<'_>) -> Option<Self> {
        let crc = packet.icrc_values().filter(|crc| crc.found != crc.expected)?;
        // Ours is made wrong on purpose, and must never pass for a rewrite by chance.
        let coverage = packet.icrc_coverage().filter(|_| crc.difference() != BAD_BITS)?;
        let input = coverage.masked_input();
        let pad = packet.padding().len();
        let unpadded = crc32(0, &input[..input.len() - pad]);
        let after_payload = [packet.padding(), &crc.found.to_le_bytes()].concat();
        let unprefixed = &input[input.len() - coverage.bytes.len()..];
        Some(match crc.found {
            _ if pad > 0 && after_payload.starts_with(&unpadded.to_le_bytes()) => Self::BeforePad,
            0 => Self::Zero,
            found if found == crc.expected.swap_bytes() => Self::ByteSwapped,
            found if found == !crc.expected => Self::NotInverted,
            found if bit_orders(crc.expected).contains(&found) => Self::BitReversed,
            found if found == unpadded => Self::PadLeftOut,
            found if found == crc32(0, unprefixed) => Self::NoPrefix,
            found if found == crc32(crc.expected, coverage.transport()) => Self::SummedTwice,
            found if [found, !found].contains(&crc32(u32::MAX, &input)) => Self::ZeroStart,
            found if bit_orders(unreflected(&input)).contains(&found) => Self::Unreflected,
            _ => match unmasked_fields(&coverage, input, crc.difference()) {
                Some(fields) => Self::NotMasked(fields),
                None => Self::Rewritten(Rewrite::find(packet)?),
            },
        })
    }
}

/// A value with its bytes in either order, and the bits of each in either order.
fn bit_orders(value: u32) -> [u32; 4] {
    let reversed = value.reverse_bits();
    [value, value.swap_bytes(), reversed, reversed.swap_bytes()]
}

fn unreflected(input: &[u8]) -> u32 {
    let mirrored: Vec<u8> = input.iter().map(|byte| byte.reverse_bits()).collect();
    crc32(0, &mirrored).reverse_bits()
}

/// The smallest set of variant fields whose true values account for `error`. A CRC is linear, so
/// each field's effect is found once and the sets are tried by XOR.
fn unmasked_fields(
    coverage: &Coverage<'_>,
    mut input: Vec<u8>,
    error: u32,
) -> Option<Vec<FieldPath>> {
    let prefix = if coverage.has_prefix() { PREFIX.len() } else { 0 };
    // All such fields lie before the BTH's end, so the payload need not be read for each.
    let after_bth = coverage.transport().len() - Bth::SIZE;
    input.truncate(input.len() - after_bth);
    let (right, error) = (crc32(0, &input), rewind(error, after_bth));
    let effects: Vec<(FieldPath, u32)> = coverage
        .masked_fields()
        .filter_map(|(field, header)| {
            let offset = (prefix + header) * 8 + field.offset();
            bits::write(&mut input, offset, field.width(), field.get(&coverage.bytes[header..])?);
            let effect = crc32(0, &input) ^ right;
            bits::write(&mut input, offset, field.width(), u128::MAX);
            Some((field, effect))
        })
        .collect();
    // The effect of each set, by the bits of its index.
    let mut sums = vec![0];
    for (_, effect) in &effects {
        let half = sums.len();
        sums.extend_from_within(..);
        sums[half..].iter_mut().for_each(|sum| *sum ^= effect);
    }
    let set =
        (1..sums.len()).filter(|set| sums[*set] == error).min_by_key(|set| set.count_ones())?;
    let chosen = effects.iter().enumerate().filter(|(bit, _)| set >> bit & 1 == 1);
    Some(chosen.map(|(_, (field, _))| *field).collect())
}

impl fmt::Display for Mistake {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Zero => "it is zero, so it was never computed",
            Self::ByteSwapped => "it is byte-swapped: the least significant byte goes first",
            Self::NotInverted => "every bit is inverted, as if the final XOR were left out",
            Self::PadLeftOut => "the pad was left out of it",
            Self::BeforePad => "it is at the wrong offset: it belongs after the pad, and covers it",
            Self::NoPrefix => "the prefix of eight 0xFF bytes was left out of it",
            Self::SummedTwice => {
                "all from the BTH on was summed twice, as Linux soft-RoCE does for a FLUSH"
            }
            Self::BitReversed => {
                "it is bit-reversed: the CRC's result is reflected, like its input"
            }
            Self::Unreflected => {
                "it is an unreflected CRC: each byte goes in from its least significant bit"
            }
            Self::ZeroStart => "it has a start value of 0: the CRC starts at 0xffffffff",
            Self::Rewritten(rewrite) => return rewrite.fmt(out),
            Self::NotMasked(fields) => {
                let names: Vec<String> = fields.iter().map(FieldPath::to_string).collect();
                let verb = if fields.len() == 1 { "was" } else { "were" };
                return write!(out, "{} {verb} not masked with ones", names.join(", "));
            }
        })
    }
}
