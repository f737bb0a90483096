//! Solves a bad ICRC for the one field that was changed after the packet was sealed.

use core::fmt;

use super::rewind::rewind;
use crate::Packet;
use crate::layout::{FieldPath, Shape};
use crate::render::push_number;

/// A change to one header field that explains a bad ICRC exactly.
///
/// Solving reads the payload only to find that the ICRC is bad, and allocates nothing.
///
/// ```
/// use ibraw_packets::{Packet, crc::Rewrite, headers::Udp, language};
///
/// // Byte 35 is the low byte of the source port.
/// let frames = language::build("rc-ack udp.sport=0xc001 flip=35.1")?;
/// let rewrite = Rewrite::find(&Packet::new(frames.get(0).unwrap())).unwrap();
/// assert_eq!((rewrite.field, rewrite.original), (Udp::SPORT.path(), 0xc001));
/// # Ok::<(), ibraw_packets::Diagnostic>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rewrite {
    /// The field.
    pub field: FieldPath,
    /// What the frame holds there.
    pub found: u128,
    /// The value with which the ICRC is right.
    pub original: u128,
}

/// Damage of any other kind passes for a change of this many bits once in 2^16 tries.
const TELLING_BITS: usize = 16;
const CRC_BITS: usize = u32::BITS as usize;

impl Rewrite {
    /// The change to a field of up to 16 bits that explains the packet's bad ICRC. Unrelated
    /// damage gives such an answer about once in 10,000 frames.
    pub fn find(packet: &Packet<'_>) -> Option<Self> {
        let mut found = None;
        solve(packet, |width| width <= TELLING_BITS, |rewrite| found = Some(rewrite));
        found
    }

    /// The changes to wider fields that explain it, the one of the fewest bits first.
    ///
    /// These prove nothing alone: some value of any 32-bit field fits any ICRC. Frames of other
    /// lengths that give the same answer show that a header was changed, but not which, since each
    /// such field then has its own constant answer. A narrow change, or an original that other
    /// frames hold, tells them apart. Of a field past 32 bits, changes within one word are found.
    pub fn candidates(packet: &Packet<'_>) -> Vec<Self> {
        let mut all = Vec::new();
        solve(packet, |width| width > TELLING_BITS, |rewrite| all.push(rewrite));
        all.retain(|rewrite| rewrite.is_narrow() || rewrite.change() <= u32::MAX.into());
        all.sort_by_key(Self::changed_bits);
        all
    }

    /// Whether the change spans at most 16 bits, so that it is unlikely to fit by chance.
    pub fn is_narrow(&self) -> bool {
        self.changed_bits() as usize <= TELLING_BITS
    }

    fn change(&self) -> u128 {
        self.found ^ self.original
    }

    /// From the first bit that differs through the last.
    fn changed_bits(&self) -> u32 {
        (u128::BITS - self.change().leading_zeros()).saturating_sub(self.change().trailing_zeros())
    }
}

/// Reports each change that fits, from the last header before the payload back to the first.
fn solve(
    packet: &Packet<'_>,
    takes_width: impl Fn(usize) -> bool,
    mut report: impl FnMut(Rewrite),
) -> Option<()> {
    let (region, coverage) = (packet.region?, packet.icrc_coverage()?);
    let mut error = Some(packet.icrc_values()?.difference()).filter(|error| *error != 0)?;
    let mut at = region.icrc;
    let headers = region.start..region.icrc - packet.padding().len() - packet.payload_len();
    for layer in packet.layers().rev().filter(|layer| headers.contains(&layer.offset)) {
        let rows = layer.layout.rows().rev();
        for field in rows.filter(|field| field.is_number() && takes_width(field.width())) {
            // Each 32 bits of the field, from its least significant.
            for low_bit in (0..field.width()).step_by(CRC_BITS) {
                let width = CRC_BITS.min(field.width() - low_bit);
                let first_bit = layer.offset * 8 + field.end() - low_bit - width;
                error = rewind(error, at.checked_sub(first_bit / 8)?);
                at = first_bit / 8;

                // The register now holds the four bytes to XOR here, if the change lies in them.
                let bytes = u64::from(error.swap_bytes()) << CRC_BITS;
                let shift = 2 * CRC_BITS - first_bit % 8 - width;
                let change = bytes >> shift & ((1 << width) - 1);
                let is_masked = || coverage.masked_fields().any(|(masked, _)| masked == field);
                if change << shift == bytes && !is_masked() {
                    let found = field.get(layer.bytes)?;
                    report(Rewrite {
                        field,
                        found,
                        original: found ^ u128::from(change) << low_bit,
                    });
                }
            }
        }
    }
    Some(())
}

impl fmt::Display for Rewrite {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [original, found] = [self.original, self.found].map(|value| {
            let shape = self.field.field().shape;
            let is_address = matches!(shape, Shape::Ipv4 | Shape::Ipv6);
            let mut text = String::new();
            push_number(&mut text, if is_address { shape } else { Shape::Hex }, value);
            text
        });
        write!(out, "it would be right if {} were {original}, not {found}", self.field)
    }
}
