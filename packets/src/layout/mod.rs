//! The one table behind every header.
//!
//! Each header is declared once. The declaration gives a type with zero-copy accessors, a typed
//! [`Key`] for each field, and a static [`Layout`] that printing, parsing and filters loop over.
//!
//! ```
//! use ibraw_packets::headers::Bth;
//!
//! let mut bytes = [0; 12];
//! Bth::view_mut(&mut bytes).unwrap().set_psn(5);
//! assert_eq!(Bth::LAYOUT.field("psn").unwrap().get(&bytes), Some(5));
//! ```

pub(crate) mod bits;
mod macros;
mod path;
mod slot;
#[cfg(test)]
mod tests;
mod types;

pub(crate) use macros::{layout, open_enum};
pub use path::{FieldPath, Key};
pub(crate) use slot::Slot;
pub(crate) use types::sealed;
pub use types::{Bytes, FieldType, Guid, Header, Hex, Le, Scalar, Text};

/// A header's fields, which cover its bytes with no gap and no overlap.
#[derive(Debug)]
#[non_exhaustive]
pub struct Layout {
    /// The name before the dot: `bth`.
    pub name: &'static str,
    /// What the header is.
    pub doc: &'static str,
    /// The fields, in wire order.
    pub fields: &'static [Field],
    /// Second names for some bits of those fields. They can be set and read, but frame lines and
    /// JSON have only the field that holds them.
    pub subfields: &'static [Field],
    /// The header with every field at its default.
    pub defaults: &'static [u8],
    /// Whether a frame can hold several, as with VLAN tags and SA records.
    pub repeats: bool,
    pub(crate) slot: Slot,
}

/// One row of a [`Layout`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Field {
    /// The name after the dot: `psn`.
    pub name: &'static str,
    /// Other names that are understood.
    pub aliases: &'static [&'static str],
    /// What the field means.
    pub doc: &'static str,
    /// Bits from the start of the header.
    pub offset: usize,
    /// Bits in the field, or in each element of an array.
    pub width: usize,
    /// The number of elements, if the field is an array.
    pub elements: Option<usize>,
    /// How the bits are read and shown.
    pub shape: Shape,
    /// Whether the number is little-endian. Its bits then count from a byte's least significant.
    pub little_endian: bool,
    /// Whether the builder works it out from the rest of the frame, unless it is set.
    pub derived: bool,
    pub(crate) default: u128,
    /// The bits of an SA component mask that select this field.
    pub(crate) components: u64,
}

/// How a field's bits are read and shown.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Shape {
    /// A number, shown in decimal.
    Decimal,
    /// A number, shown in hex.
    Hex,
    /// A 64-bit identifier, shown with all its digits.
    Guid,
    /// A number, some of whose values have names.
    Named(&'static [(&'static str, u64)]),
    /// An Ethernet address.
    Mac,
    /// An IPv4 address.
    Ipv4,
    /// An IPv6 address or a GID.
    Ipv6,
    /// Opaque bytes.
    Bytes,
    /// Text, filled up with zero bytes.
    Text,
    /// Another layout.
    Nested(&'static Layout),
}

impl Shape {
    /// Whether the field is a byte string and not a number.
    pub const fn is_string(self) -> bool {
        matches!(self, Self::Bytes | Self::Text)
    }

    /// The name that `value` has, if any.
    pub fn name_of(self, value: u128) -> Option<&'static str> {
        let Self::Named(names) = self else { return None };
        names.iter().find(|(_, named)| u128::from(*named) == value).map(|(name, _)| *name)
    }
}

impl Field {
    /// Whether the specification reserves these bits.
    pub fn is_reserved(&self) -> bool {
        self.name.starts_with("reserved")
    }

    fn is_called(&self, name: &str) -> bool {
        same_name(self.name, name) || self.aliases.iter().any(|alias| same_name(alias, name))
    }

    /// Reads one number of this field, which starts at bit `offset`.
    #[inline(always)]
    pub(crate) const fn read(&self, bytes: &[u8], offset: usize) -> u128 {
        if self.little_endian {
            return bits::read_le(bytes, offset, self.width);
        }
        bits::read(bytes, offset, self.width)
    }

    /// Writes one number of this field, which starts at bit `offset`.
    #[inline]
    pub(crate) const fn write(&self, bytes: &mut [u8], offset: usize, value: u128) {
        if self.little_endian {
            return bits::write_le(bytes, offset, self.width, value);
        }
        bits::write(bytes, offset, self.width, value);
    }

    const fn count(&self) -> usize {
        match self.elements {
            Some(count) => count,
            None => 1,
        }
    }
}

impl PartialEq for Layout {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        // Every layout is a static, so its address identifies it.
        core::ptr::eq(self, other)
    }
}

impl Eq for Layout {}

impl Layout {
    /// The header's size in bytes.
    #[inline]
    pub const fn size(&self) -> usize {
        self.defaults.len()
    }

    /// The same fields under another name, for a header that plays two parts.
    pub(crate) const fn renamed(&self, name: &'static str, doc: &'static str) -> Self {
        Self { name, doc, slot: Slot::SHARED, ..*self }
    }
}

/// Compares names without regard to letter case, dashes and underscores, so that `m_key`, `MKey`
/// and `m-key` are one name.
pub(crate) fn same_name(left: &str, right: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| !matches!(byte, b'_' | b'-')).map(|b| b.to_ascii_lowercase())
    }
    letters(left).eq(letters(right))
}

/// A field's name without the `r#` that a Rust keyword needs.
pub(crate) const fn plain_name(name: &'static str) -> &'static str {
    match name.as_bytes() {
        [b'r', b'#', ..] => name.split_at(2).1,
        _ => name,
    }
}

/// A header's default bytes. It runs at compile time, so a faulty declaration does not build.
pub(crate) const fn checked_defaults<const SIZE: usize>(fields: &[Field]) -> [u8; SIZE] {
    let mut bytes = [0; SIZE];
    let mut offset = 0;
    let mut row = 0;
    while row < fields.len() {
        let field = &fields[row];
        assert!(field.offset >= offset, "a field overlaps the one before it");
        assert!(field.offset <= offset, "there is a gap before a field");
        let end = offset + field.width * field.count();
        while offset < end {
            write_default(&mut bytes, offset, field);
            offset += field.width;
        }
        row += 1;
    }
    assert!(offset == SIZE * 8, "the fields do not add up to the header's size");
    bytes
}

const fn write_default(bytes: &mut [u8], offset: usize, field: &Field) {
    let whole_bytes = offset.is_multiple_of(8) && field.width.is_multiple_of(8);
    match field.shape {
        Shape::Bytes | Shape::Text => assert!(whole_bytes, "a string must be whole bytes"),
        Shape::Nested(inner) => {
            assert!(
                whole_bytes && field.width == inner.size() * 8,
                "a nested layout's size differs"
            );
            let place = bytes.split_at_mut(offset / 8).1.split_at_mut(inner.size()).0;
            place.copy_from_slice(inner.defaults);
        }
        _ => {
            assert!(offset % 8 + field.width <= 128, "a number spans more than 16 bytes");
            assert!(field.default <= bits::max(field.width), "a default does not fit its field");
            field.write(bytes, offset, field.default);
        }
    }
}

/// `NODE_INFO` as `node-info`.
pub(crate) const fn kebab_case<const LEN: usize>(constant: &str) -> [u8; LEN] {
    let mut name = [b'-'; LEN];
    let mut at = 0;
    while at < LEN {
        if constant.as_bytes()[at] != b'_' {
            name[at] = constant.as_bytes()[at].to_ascii_lowercase();
        }
        at += 1;
    }
    name
}
