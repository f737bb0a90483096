//! Where a field lies: its header, which repeat of it, and its bits, through arrays and nesting.

use core::fmt;
use core::marker::PhantomData;

use super::{Field, Header, Layout, Shape, bits, same_name};

/// A field of a header, resolved from a name such as `vlan.1.id` or taken from a [`Key`].
#[derive(Clone, Copy)]
pub struct FieldPath {
    layout: &'static Layout,
    field: &'static Field,
    index: u16,
    offset: u16,
    whole_array: bool,
    components: u64,
}

impl FieldPath {
    const fn new(layout: &'static Layout, field: &'static Field) -> Self {
        Self {
            layout,
            field,
            index: 0,
            offset: field.offset as u16,
            whole_array: field.elements.is_some(),
            components: field.components,
        }
    }

    /// The header.
    #[inline]
    pub const fn layout(&self) -> &'static Layout {
        self.layout
    }

    /// The table row; the innermost one, where layouts nest.
    #[inline]
    pub const fn field(&self) -> &'static Field {
        self.field
    }

    /// Which repeat of the header, from 0.
    #[inline]
    pub const fn index(&self) -> usize {
        self.index as usize
    }

    /// Bits from the start of the header.
    #[inline]
    pub const fn offset(&self) -> usize {
        self.offset as usize
    }

    /// Bits in the field, or in each element of an array.
    #[inline]
    pub const fn width(&self) -> usize {
        self.field.width
    }

    /// The number of elements, if this is a whole array.
    #[inline]
    pub const fn elements(&self) -> Option<usize> {
        if self.whole_array { self.field.elements } else { None }
    }

    /// Whether this is one number: not a string, a whole array or a nested layout.
    #[inline]
    pub const fn is_number(&self) -> bool {
        !self.whole_array
            && !matches!(self.field.shape, Shape::Bytes | Shape::Text | Shape::Nested(_))
    }

    /// The largest number that the field, or one of its elements, holds.
    #[inline]
    pub const fn max(&self) -> u128 {
        bits::max(self.width())
    }

    /// The bits of an SA component mask that select this field.
    pub const fn components(&self) -> u64 {
        self.components
    }

    /// The same field in another repeat of the header.
    #[must_use]
    pub const fn at(self, index: u16) -> Self {
        Self { index, ..self }
    }

    /// One element, if this is a whole array that has it.
    pub const fn element(self, element: usize) -> Option<Self> {
        let Some(count) = self.elements() else { return None };
        if element >= count {
            return None;
        }
        let mut components = self.components;
        if components.count_ones() as usize == count {
            components = 1 << (components.trailing_zeros() as usize + element);
        }
        let offset = self.offset + (element * self.width()) as u16;
        Some(Self { offset, whole_array: false, components, ..self })
    }

    /// The number in `header`, or `None` if that is too short or the field is no number.
    #[inline(always)]
    pub fn get(&self, header: &[u8]) -> Option<u128> {
        (self.is_number() && self.end() <= header.len() * 8)
            .then(|| self.field.read(header, self.offset()))
    }

    /// Sets the number in `header`. `None` if that is too short, the field is no number, or the
    /// value does not fit; nothing is changed then.
    #[inline]
    #[must_use]
    pub fn set(&self, header: &mut [u8], value: u128) -> Option<()> {
        (self.is_number() && self.end() <= header.len() * 8 && value <= self.max())
            .then(|| self.field.write(header, self.offset(), value))
    }

    /// The bytes of `header` that hold the field.
    #[inline]
    pub fn bytes<'a>(&self, header: &'a [u8]) -> Option<&'a [u8]> {
        header.get(self.offset() / 8..self.end().div_ceil(8))
    }

    /// The numbers in `header`: each element of an array, or the one of a plain field.
    pub fn numbers<'a>(self, header: &'a [u8]) -> impl Iterator<Item = u128> + Clone + 'a {
        let count = self.elements().unwrap_or(1);
        (0..count).map_while(move |index| self.element(index).unwrap_or(self).get(header))
    }

    /// Whether the field holds the same in both headers.
    pub fn agrees(&self, left: &[u8], right: &[u8]) -> bool {
        if self.offset().is_multiple_of(8) && self.end().is_multiple_of(8) {
            self.bytes(left) == self.bytes(right)
        } else {
            self.numbers(left).eq(self.numbers(right))
        }
    }

    /// The name without the header's: `psn`, `node_info.node_guid`, `entries.3.weight`.
    pub fn local_name(self) -> impl fmt::Display {
        fmt::from_fn(move |out| self.write_name(self.layout, self.offset(), out))
    }

    /// The bit after the field's last.
    #[inline]
    pub(crate) fn end(&self) -> usize {
        self.offset() + self.width() * self.elements().unwrap_or(1)
    }

    /// The same field in a layout that [`Layout::renamed`] made from this one.
    #[cfg(feature = "std")]
    pub(crate) const fn moved_to(self, layout: &'static Layout) -> Self {
        Self { layout, ..self }
    }

    /// A field of the layout that is nested here.
    pub(crate) const fn inner(self, inner: Self) -> Self {
        let components = match (self.components, inner.components) {
            (0, _) => 0,
            (outer, 0) => outer,
            (outer, own) => own << outer.trailing_zeros(),
        };
        Self {
            layout: self.layout,
            index: self.index,
            offset: self.offset + inner.offset,
            components,
            ..inner
        }
    }

    fn write_name(
        &self,
        layout: &Layout,
        offset: usize,
        out: &mut fmt::Formatter<'_>,
    ) -> fmt::Result {
        if layout.subfields.iter().any(|subfield| subfield.name == self.field.name) {
            return out.write_str(self.field.name);
        }
        let row = layout.fields.iter().rfind(|row| row.offset <= offset).ok_or(fmt::Error)?;
        let is_target = row.name == self.field.name && row.width == self.field.width;
        out.write_str(row.name)?;
        if row.elements.is_some() && !(is_target && self.whole_array) {
            write!(out, ".{}", (offset - row.offset) / row.width)?;
        }
        match row.shape {
            Shape::Nested(inner) if !matches!(self.field.shape, Shape::Nested(own) if own == inner) =>
            {
                out.write_str(".")?;
                self.write_name(inner, (offset - row.offset) % row.width, out)
            }
            _ => Ok(()),
        }
    }

    /// Follows the rest of a name: an element's index, then a nested field.
    fn descend(self, rest: Option<&str>) -> Option<Self> {
        let Some(rest) = rest else {
            return (!matches!(self.field.shape, Shape::Nested(_))).then_some(self);
        };
        let (head, tail) = split_name(rest);
        match (head.parse(), self.field.shape) {
            (Ok(element), _) => self.element(element)?.descend(tail),
            (Err(_), Shape::Nested(inner)) => {
                Some(self.element(0).unwrap_or(self).inner(inner.field(rest)?))
            }
            (Err(_), _) => None,
        }
    }

    fn visit_leaves(self, visit: &mut dyn FnMut(FieldPath)) {
        let Shape::Nested(inner) = self.field.shape else { return visit(self) };
        for element in 0..self.field.count() {
            let outer = self.element(element).unwrap_or(self);
            inner.rows().for_each(|row| outer.inner(row).visit_leaves(visit));
        }
    }
}

impl PartialEq for FieldPath {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.layout == other.layout
            && (self.index, self.offset, self.end()) == (other.index, other.offset, other.end())
    }
}

impl Eq for FieldPath {}

impl fmt::Display for FieldPath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.", self.layout.name)?;
        if self.index > 0 {
            write!(out, "{}.", self.index)?;
        }
        self.local_name().fmt(out)
    }
}

impl fmt::Debug for FieldPath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

fn split_name(name: &str) -> (&str, Option<&str>) {
    name.split_once('.').map_or((name, None), |(head, rest)| (head, Some(rest)))
}

impl Layout {
    /// The field with this name: `psn`, `pkey.3`, `node_info.node_guid`.
    ///
    /// A nested field also answers to its two names joined by an underscore, and to its own name
    /// alone, where the first match wins.
    pub fn field(&'static self, name: &str) -> Option<FieldPath> {
        let (head, rest) = split_name(name);
        let nested = || self.rows().filter(|row| matches!(row.field.shape, Shape::Nested(_)));
        let joined = |row: FieldPath| {
            name.match_indices('_')
                .filter(|(at, _)| same_name(row.field.name, &name[..*at]))
                .find_map(|(at, _)| row.descend(Some(&name[at + 1..])))
        };
        (self.rows().chain(self.own_subfields()))
            .filter(|row| row.field.is_called(head))
            .find_map(|row| row.descend(rest))
            .or_else(|| nested().find_map(joined))
            .or_else(|| nested().find_map(|row| row.descend(Some(name))))
    }

    /// Visits each field in wire order. Nested layouts are opened; arrays of numbers stay whole.
    pub fn for_each_field(&'static self, visit: &mut dyn FnMut(FieldPath)) {
        self.rows().for_each(|row| row.visit_leaves(visit));
    }

    /// Each of [`Layout::subfields`], and then those of the layouts nested directly in this one.
    pub fn subfield_paths(&'static self) -> impl Iterator<Item = FieldPath> {
        let nested = self.rows().filter_map(|row| match row.field.shape {
            Shape::Nested(inner) => Some(inner.own_subfields().map(move |own| row.inner(own))),
            _ => None,
        });
        self.own_subfields().chain(nested.flatten())
    }

    fn own_subfields(&'static self) -> impl Iterator<Item = FieldPath> {
        self.subfields.iter().map(move |field| FieldPath::new(self, field))
    }

    /// The fields as declared, with nested layouts closed.
    pub(crate) fn rows(&'static self) -> impl DoubleEndedIterator<Item = FieldPath> {
        self.fields.iter().map(move |field| FieldPath::new(self, field))
    }

    pub(crate) fn debug(&'static self, header: &[u8], out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut map = out.debug_map();
        self.for_each_field(&mut |path| {
            match path.get(header) {
                Some(number) => map.entry(&path, &format_args!("{number:#x}")),
                None => {
                    map.entry(&path, &format_args!("{:02x?}", path.bytes(header).unwrap_or(&[])))
                }
            };
        });
        map.finish()
    }
}

/// A field with its Rust type, such as [`Bth::PSN`](crate::headers::Bth::PSN).
pub struct Key<T> {
    path: FieldPath,
    value: PhantomData<fn() -> T>,
}

impl<T> Clone for Key<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Key<T> {}

impl<T> fmt::Debug for Key<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(out)
    }
}

impl<T> Key<T> {
    pub(crate) const fn new(layout: &'static Layout, field: &'static Field) -> Self {
        Self::of(FieldPath::new(layout, field))
    }

    const fn of(path: FieldPath) -> Self {
        Self { path, value: PhantomData }
    }

    /// The field without its Rust type.
    #[inline]
    pub const fn path(self) -> FieldPath {
        self.path
    }

    /// The same field in another repeat of the header: `Vlan::ID.at(1)`.
    #[must_use]
    pub const fn at(self, index: u16) -> Self {
        Self::of(self.path.at(index))
    }
}

impl<T, const N: usize> Key<[T; N]> {
    /// One element of the array, if it has that many.
    pub const fn element(self, element: usize) -> Option<Key<T>> {
        match self.path.element(element) {
            Some(path) => Some(Key::of(path)),
            None => None,
        }
    }
}

impl<H: Header> Key<H> {
    /// A field of the header that is nested here.
    ///
    /// # Panics
    /// If `inner` is a key of another header than `H`.
    pub fn field<T>(self, inner: Key<T>) -> Key<T> {
        assert!(inner.path.layout == H::LAYOUT, "{inner:?} is not nested in {self:?}");
        Key::of(self.path.inner(inner.path))
    }
}

impl<T> From<Key<T>> for FieldPath {
    fn from(key: Key<T>) -> Self {
        key.path
    }
}
