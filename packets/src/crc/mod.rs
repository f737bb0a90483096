//! The invariant CRC (ICRC) of every RDMA packet, and the variant CRC (VCRC) of native InfiniBand.
//!
//! Both go on the wire least significant byte first. [`Packet`](crate::Packet) verifies them and
//! the builder fills them in; the functions here are for those who need the parts.

mod coverage;
mod fold;
#[cfg(feature = "std")]
mod mistake;
#[cfg(feature = "std")]
mod rewind;
#[cfg(feature = "std")]
mod rewrite;

pub use coverage::Coverage;
pub(crate) use coverage::Framing;
#[cfg(feature = "std")]
pub use {mistake::Mistake, rewrite::Rewrite};

/// Bytes in an ICRC.
pub const ICRC_SIZE: usize = 4;
/// Bytes in a VCRC.
pub const VCRC_SIZE: usize = 2;

const VCRC: crc::Algorithm<u16> = crc::Algorithm {
    width: 16,
    poly: 0x100b,
    init: 0xffff,
    refin: true,
    refout: true,
    xorout: 0xffff,
    check: 0x0a3d,
    residue: 0,
};
static VCRC_TABLE: crc::Crc<u16, crc::Table<16>> = crc::Crc::<u16, crc::Table<16>>::new(&VCRC);
static VCRC_FOLD: fold::Polynomial = fold::Polynomial::new(VCRC.poly.reverse_bits() as u32);
static ICRC_FOLD: fold::Polynomial =
    fold::Polynomial::new(crc::CRC_32_ISO_HDLC.poly.reverse_bits());

/// The VCRC of a native packet's bytes, from the LRH through the ICRC.
///
/// ```
/// assert_eq!(ibraw_packets::crc::vcrc(b"123456789"), 0x0a3d);
/// ```
#[inline]
pub fn vcrc(packet: &[u8]) -> u16 {
    match VCRC_FOLD.advance(VCRC.init.into(), packet, &[0; _]) {
        Some(register) => register as u16 ^ VCRC.xorout,
        None => VCRC_TABLE.checksum(packet),
    }
}

/// Continues the CRC-32 `crc` over `bytes`; a new one starts from 0.
#[inline]
pub(crate) fn crc32(crc: u32, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(crc);
    hasher.update(bytes);
    hasher.finalize()
}

/// Whether a frame's CRC is right.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verdict {
    /// It matches.
    Ok,
    /// It does not match.
    Bad,
    /// The recording lacks it, or some of the bytes that it covers.
    Unknown,
}

impl Verdict {
    /// `ok`, `bad` or `unknown`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Bad => "bad",
            Self::Unknown => "unknown",
        }
    }

    #[inline]
    pub(crate) fn of<T: PartialEq>(comparison: Option<Comparison<T>>) -> Self {
        match comparison {
            Some(crc) if crc.found == crc.expected => Self::Ok,
            Some(_) => Self::Bad,
            None => Self::Unknown,
        }
    }
}

/// A CRC as a frame holds it and as it should be. Both are values: `to_le_bytes` gives wire order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Comparison<T> {
    /// What the frame holds.
    pub found: T,
    /// What its bytes give.
    pub expected: T,
}

#[cfg(feature = "std")]
impl Comparison<u32> {
    /// The bits in which the two differ.
    fn difference(self) -> u32 {
        self.found ^ self.expected
    }
}

#[cfg(all(test, feature = "std"))]
mod tests;
