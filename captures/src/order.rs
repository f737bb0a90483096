//! Integers in the byte order that a file declares.

/// A file's byte order. Callers have checked that the integer lies within the bytes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    Little,
    Big,
}

macro_rules! getters {
    ($($int:ident)*) => {$(
        #[inline]
        pub(crate) fn $int(self, bytes: &[u8], at: usize) -> $int {
            let mut raw = [0; size_of::<$int>()];
            raw.copy_from_slice(&bytes[at..at + size_of::<$int>()]);
            match self {
                Self::Little => $int::from_le_bytes(raw),
                Self::Big => $int::from_be_bytes(raw),
            }
        }
    )*};
}

impl Order {
    getters!(u16 u32 u64);

    /// The order in which the four bytes at `at` read as `magic`.
    pub(crate) fn of_magic(bytes: &[u8], at: usize, magic: u32) -> Option<Self> {
        bytes.get(at..at + 4)?;
        [Self::Little, Self::Big].into_iter().find(|order| order.u32(bytes, at) == magic)
    }
}
