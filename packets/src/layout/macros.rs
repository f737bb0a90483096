//! The declarations: `layout!` for a header, `open_enum!` for a number with named values.

/// Declares headers.
///
/// ```text
/// layout! {
///     /// What the header is.
///     TypeName[bytes] as "name" repeats {            // `repeats` is optional
///         /// What the field is.
///         name | alias: Type [bit offset; width] @ 3 => derived = default,
///     }
/// }
/// ```
///
/// All after the brackets is optional. `@ 3` or `@ 0..=1` gives the field's bits in an SA component
/// mask: an array with one bit an element hands them out, and a nested layout's own bits count
/// from the one given. `Type` is any `FieldType`; for `[T; N]` the width is one element's.
///
/// `=> subfield` marks a second name for some bits of another field. Such rows come last.
///
/// Each header gets a test that fails unless `Layout::all` has it, or a header that nests it.
macro_rules! layout {
    ($(
        $(#[doc = $doc:literal])+
        $header:ident[$size:literal] as $label:literal $($repeats:ident)? {$(
            $(#[doc = $field_doc:literal])*
            $name:ident $(| $alias:ident)*: $type:ty [$offset:expr; $width:expr]
                $(@ $first:literal $(..= $last:literal)?)? $(=> $derived:ident)? $(= $default:expr)?
        ),+ $(,)?}
    )+) => {$(pastey::paste! {
        $(#[doc = $doc])+
        #[derive(Clone, Copy, PartialEq, Eq, ref_cast::RefCastCustom)]
        #[repr(transparent)]
        pub struct $header([u8; $size]);

        const _: () = {
            use $crate::layout::{Field, FieldType, Header, Key, Layout, Shape};

            $(const [<ROW_ $name:upper>]: Field = {
                assert!($width <= <$type as FieldType>::MAX_WIDTH, "a field's type is too narrow");
                Field {
                    name: $crate::layout::plain_name(stringify!($name)),
                    aliases: &[$(stringify!($alias)),*],
                    doc: concat!($($field_doc),*).trim_ascii(),
                    offset: $offset,
                    width: $width,
                    elements: <$type as FieldType>::ELEMENTS,
                    shape: <$type as FieldType>::SHAPE,
                    little_endian: <$type as FieldType>::LITTLE_ENDIAN,
                    derived: $crate::layout::layout!(@is derived $($derived)?),
                    default: $crate::layout::layout!(@default $($default)?),
                    components: $crate::layout::layout!(@components $($first $($last)?)?),
                }
            };)+
            const DECLARED: &[Field] = &[$([<ROW_ $name:upper>]),+];
            const COVERING: usize =
                0 $(+ !$crate::layout::layout!(@is subfield $($derived)?) as usize)+;
            const ROWS: &[Field] = DECLARED.split_at(COVERING).0;
            const DEFAULTS: [u8; $size] = $crate::layout::checked_defaults(ROWS);
            static TABLE: Layout = Layout {
                name: $label,
                doc: concat!($($doc),+).trim_ascii(),
                fields: ROWS,
                subfields: DECLARED.split_at(COVERING).1,
                defaults: &DEFAULTS,
                repeats: $crate::layout::layout!(@is repeats $($repeats)?),
                slot: $crate::layout::Slot::of(stringify!($header)),
            };

            #[allow(clippy::len_without_is_empty, reason = "`len` is a wire field")]
            impl $header {
                /// The field table.
                pub const LAYOUT: &'static Layout = &TABLE;
                /// The size in bytes.
                pub const SIZE: usize = $size;

                #[ref_cast::ref_cast_custom]
                fn cast(bytes: &[u8; $size]) -> &Self;

                #[ref_cast::ref_cast_custom]
                fn cast_mut(bytes: &mut [u8; $size]) -> &mut Self;

                /// The header at the start of `bytes`, if they are long enough.
                #[inline]
                pub fn view(bytes: &[u8]) -> Option<&Self> {
                    bytes.first_chunk().map(Self::cast)
                }

                /// The same, for changing it in place.
                #[inline]
                pub fn view_mut(bytes: &mut [u8]) -> Option<&mut Self> {
                    bytes.first_chunk_mut().map(Self::cast_mut)
                }

                /// The header's bytes.
                #[inline]
                pub fn as_bytes(&self) -> &[u8; $size] {
                    &self.0
                }

                $(
                    #[doc = concat!("The key of `", $label, ".", stringify!($name), "`.")]
                    pub const [<$name:upper>]: Key<$type> = Key::new(&TABLE, &[<ROW_ $name:upper>]);

                    $(#[doc = $field_doc])*
                    #[doc = ""]
                    #[doc = concat!("Bit ", stringify!($offset), ", width ", stringify!($width), ".")]
                    #[inline]
                    pub fn $name(&self) -> <$type as FieldType>::Value<'_> {
                        <$type as FieldType>::read(&self.0, $offset, $width)
                    }

                    /// Sets the field to as much of `value` as it holds.
                    #[inline]
                    pub fn [<set_ $name>](&mut self, value: <$type as FieldType>::Value<'_>) {
                        <$type as FieldType>::write(&mut self.0, $offset, $width, value);
                    }
                )+
            }

            impl Default for $header {
                fn default() -> Self {
                    Self(DEFAULTS)
                }
            }

            impl core::fmt::Debug for $header {
                fn fmt(&self, out: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                    TABLE.debug(&self.0, out)
                }
            }

            impl $crate::layout::sealed::Sealed for $header {}

            impl Header for $header {
                const LAYOUT: &'static Layout = &TABLE;

                #[inline]
                fn view(bytes: &[u8]) -> Option<&Self> {
                    Self::view(bytes)
                }

                #[inline]
                fn view_mut(bytes: &mut [u8]) -> Option<&mut Self> {
                    Self::view_mut(bytes)
                }
            }

            impl FieldType for $header {
                type Value<'a> = &'a Self;
                const SHAPE: Shape = Shape::Nested(&TABLE);

                #[inline]
                fn read(bytes: &[u8], offset: usize, _width: usize) -> &Self {
                    Self::view(&bytes[offset / 8..]).expect("the outer layout holds the nested one")
                }

                fn write(bytes: &mut [u8], offset: usize, _width: usize, value: &Self) {
                    bytes[offset / 8..][..$size].copy_from_slice(&value.0);
                }
            }
        };

        #[test]
        fn [<$header:snake _is_registered>]() {
            $crate::catalog::assert_registered($header::LAYOUT, module_path!());
        }
    })+};
    (@is derived derived) => { true };
    (@is derived subfield) => { false };
    (@is subfield subfield) => { true };
    (@is subfield derived) => { false };
    (@is repeats repeats) => { true };
    (@is $flag:ident) => { false };
    (@default) => { 0 };
    (@default $value:expr) => { $value };
    (@components) => { 0 };
    (@components $bit:literal) => { 1 << $bit };
    (@components $first:literal $last:literal) => { (u64::MAX << $first) & (u64::MAX >> (63 - $last)) };
}
pub(crate) use layout;

/// Declares numbers whose known values have names. Any other value is still a value.
///
/// A constant's name in the frame language is its own in lower case with dashes, or the one after
/// `as`. Where two names share a value, the first is the one shown.
macro_rules! open_enum {
    ($(
        $(#[doc = $doc:literal])+
        $type:ident($number:ty) {$(
            $(#[doc = $value_doc:literal])* $constant:ident $(as $label:literal)? = $value:literal
        ),+ $(,)?}
    )+) => {$(
        $(#[doc = $doc])+
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $type(pub $number);

        impl $type {
            $(
                #[doc = concat!("Value ", stringify!($value), ".")]
                $(#[doc = $value_doc])*
                pub const $constant: Self = Self($value);
            )+

            pub(crate) const NAMES: &'static [(&'static str, u64)] =
                &[$(($crate::layout::open_enum!(@name $constant $($label)?), $value)),+];

            /// The value's name in the frame language, if it has one.
            #[allow(unreachable_patterns, reason = "two names may share a value")]
            pub const fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($value => Some($crate::layout::open_enum!(@name $constant $($label)?)),)+
                    _ => None,
                }
            }
        }

        impl core::fmt::Display for $type {
            fn fmt(&self, out: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                match self.name() {
                    Some(name) => out.write_str(name),
                    None => write!(out, "{:#x}", self.0),
                }
            }
        }

        impl core::fmt::Debug for $type {
            fn fmt(&self, out: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                core::fmt::Display::fmt(self, out)
            }
        }

        impl $crate::layout::sealed::Sealed for $type {}

        impl $crate::layout::Scalar for $type {
            type Number = Self;
            const SHAPE: $crate::layout::Shape = $crate::layout::Shape::Named(Self::NAMES);
            const BITS: usize = <$number>::BITS as usize;

            #[inline(always)]
            fn from_bits(bits: u128) -> Self {
                Self(bits as $number)
            }

            #[inline(always)]
            fn to_bits(value: Self) -> u128 {
                value.0.into()
            }
        }
    )+};
    (@name $constant:ident $label:literal) => { $label };
    (@name $constant:ident) => {{
        const SOURCE: &str = stringify!($constant);
        const BYTES: [u8; SOURCE.len()] = $crate::layout::kebab_case(SOURCE);
        const NAME: &str = match core::str::from_utf8(&BYTES) {
            Ok(name) => name,
            Err(_) => panic!("a constant's name is ASCII"),
        };
        NAME
    }};
}
pub(crate) use open_enum;
