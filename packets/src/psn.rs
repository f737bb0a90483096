//! Packet sequence numbers, which are 24 bits wide and wrap.

use core::fmt;
use core::ops::{Add, AddAssign, Sub};

use crate::headers::PSN_MASK;

/// A packet sequence number. Arithmetic wraps at 2^24.
///
/// It has no `Ord`, since "before" holds only within half of the number space.
///
/// ```
/// use ibraw_packets::Psn;
///
/// let last = Psn::MAX;
/// assert_eq!(last + 3, Psn::new(2));
/// assert!(last.is_before(Psn::new(2)));
/// assert_eq!(Psn::new(2).steps_from(last), 3);
/// assert_eq!(last.offset_from(Psn::new(2)), -3);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Psn(u32);

impl Psn {
    /// The PSN after which the numbers wrap to 0.
    pub const MAX: Self = Self(PSN_MASK);

    /// The PSN in the low 24 bits of `value`.
    #[inline]
    pub const fn new(value: u32) -> Self {
        Self(value & PSN_MASK)
    }

    /// The number, as the BTH holds it.
    #[inline]
    pub const fn get(self) -> u32 {
        self.0
    }

    /// How many steps forward lead from `earlier` to this PSN: 0 to 2^24 - 1.
    #[inline]
    pub const fn steps_from(self, earlier: Self) -> u32 {
        self.0.wrapping_sub(earlier.0) & PSN_MASK
    }

    /// The shorter way from `other` to this PSN: -2^23 to 2^23 - 1, negative if this one is before.
    #[inline]
    pub const fn offset_from(self, other: Self) -> i32 {
        let unused_bits = PSN_MASK.leading_zeros();
        (self.steps_from(other) << unused_bits) as i32 >> unused_bits
    }

    /// Whether this PSN is among the 2^23 that precede `other`, where a responder sees a duplicate.
    #[inline]
    pub const fn is_before(self, other: Self) -> bool {
        self.offset_from(other) < 0
    }
}

impl Add<u32> for Psn {
    type Output = Self;

    #[inline]
    fn add(self, count: u32) -> Self {
        Self::new(self.0.wrapping_add(count))
    }
}

impl AddAssign<u32> for Psn {
    #[inline]
    fn add_assign(&mut self, count: u32) {
        *self = *self + count;
    }
}

impl Sub<u32> for Psn {
    type Output = Self;

    #[inline]
    fn sub(self, count: u32) -> Self {
        Self::new(self.0.wrapping_sub(count))
    }
}

impl From<Psn> for u32 {
    #[inline]
    fn from(psn: Psn) -> Self {
        psn.0
    }
}

impl fmt::Display for Psn {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}
