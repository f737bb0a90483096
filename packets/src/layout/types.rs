//! The types that a declaration can give a field.

use core::marker::PhantomData;
use core::net::{Ipv4Addr, Ipv6Addr};

use super::{Layout, Shape, bits};
use crate::Mac;

pub(crate) mod sealed {
    #[allow(unreachable_pub, reason = "a public trait can only be sealed by a public one")]
    pub trait Sealed {}
}
use sealed::Sealed;

/// A header type, such as [`Bth`](crate::headers::Bth).
pub trait Header: Sealed + Sized + 'static {
    /// Its field table.
    const LAYOUT: &'static Layout;

    /// The header at the start of `bytes`, if they are long enough.
    fn view(bytes: &[u8]) -> Option<&Self>;

    /// The same, for changing it in place.
    fn view_mut(bytes: &mut [u8]) -> Option<&mut Self>;
}

/// Ties a field's bits to the Rust value that its accessors take and give.
pub trait FieldType: Sealed {
    /// The Rust value.
    type Value<'a>;
    /// How the field is shown.
    const SHAPE: Shape;
    /// The number of elements, if it is an array.
    const ELEMENTS: Option<usize> = None;
    /// The widest field that the Rust value can hold.
    const MAX_WIDTH: usize = usize::MAX;
    /// Whether the field is little-endian.
    const LITTLE_ENDIAN: bool = false;
    /// Reads `width` bits (for an array, each element's) from bit `offset`. Panics if `bytes` lacks them.
    fn read(bytes: &[u8], offset: usize, width: usize) -> Self::Value<'_>;
    /// Writes those bits. Panics if `bytes` lacks them.
    fn write(bytes: &mut [u8], offset: usize, width: usize, value: Self::Value<'_>);
}

/// A field type that is one number on the wire.
pub trait Scalar: Sealed {
    /// The Rust value.
    type Number: Copy;
    /// How the field is shown.
    const SHAPE: Shape;
    /// The widest field that the Rust value can hold.
    const BITS: usize;
    /// The value that these low bits stand for.
    fn from_bits(bits: u128) -> Self::Number;
    /// The value as it is on the wire, in the low bits.
    fn to_bits(value: Self::Number) -> u128;
}

impl<T: Scalar> FieldType for T {
    type Value<'a> = T::Number;
    const SHAPE: Shape = <T as Scalar>::SHAPE;
    const MAX_WIDTH: usize = T::BITS;

    #[inline(always)]
    fn read(bytes: &[u8], offset: usize, width: usize) -> T::Number {
        T::from_bits(bits::read(bytes, offset, width))
    }

    #[inline(always)]
    fn write(bytes: &mut [u8], offset: usize, width: usize, value: T::Number) {
        bits::write(bytes, offset, width, T::to_bits(value));
    }
}

/// Marks a number that is shown in hex. Its accessors use the plain `T`.
#[derive(Debug)]
pub struct Hex<T>(PhantomData<T>);

/// Marks a little-endian `T`. Its bits count from a byte's least significant, so fields that
/// share a byte must all be little-endian.
#[derive(Debug)]
pub struct Le<T>(PhantomData<T>);

impl<T: Scalar> Sealed for Le<T> {}
impl<T: Scalar> FieldType for Le<T> {
    type Value<'a> = T::Number;
    const SHAPE: Shape = <T as Scalar>::SHAPE;
    const MAX_WIDTH: usize = T::BITS;
    const LITTLE_ENDIAN: bool = true;

    #[inline]
    fn read(bytes: &[u8], offset: usize, width: usize) -> T::Number {
        T::from_bits(bits::read_le(bytes, offset, width))
    }

    #[inline]
    fn write(bytes: &mut [u8], offset: usize, width: usize, value: T::Number) {
        bits::write_le(bytes, offset, width, T::to_bits(value));
    }
}

/// Marks a 64-bit identifier. Its accessors use `u64`.
#[derive(Debug)]
pub enum Guid {}

/// Marks opaque bytes. Its accessors use `&[u8]`; a short value is filled up with zeros.
#[derive(Debug)]
pub enum Bytes {}

/// Marks text. Its accessors use `&[u8]`, without the zeros that fill it up.
#[derive(Debug)]
pub enum Text {}

macro_rules! scalars {
    ($($marker:ty: $number:ty, $shape:ident, $bits:literal, $from:expr, $to:expr;)*) => {$(
        impl Sealed for $marker {}
        impl Scalar for $marker {
            type Number = $number;
            const SHAPE: Shape = Shape::$shape;
            const BITS: usize = $bits;
            #[inline(always)]
            fn from_bits(bits: u128) -> $number {
                $from(bits)
            }
            #[inline(always)]
            fn to_bits(value: $number) -> u128 {
                $to(value)
            }
        }
    )*};
}

scalars! {
    bool: bool, Decimal, 1, |bits| bits != 0, u128::from;
    u8: u8, Decimal, 8, |bits| bits as u8, u128::from;
    u16: u16, Decimal, 16, |bits| bits as u16, u128::from;
    u32: u32, Decimal, 32, |bits| bits as u32, u128::from;
    u64: u64, Decimal, 64, |bits| bits as u64, u128::from;
    Hex<u8>: u8, Hex, 8, |bits| bits as u8, u128::from;
    Hex<u16>: u16, Hex, 16, |bits| bits as u16, u128::from;
    Hex<u32>: u32, Hex, 32, |bits| bits as u32, u128::from;
    Hex<u64>: u64, Hex, 64, |bits| bits as u64, u128::from;
    Guid: u64, Guid, 64, |bits| bits as u64, u128::from;
    Ipv4Addr: Ipv4Addr, Ipv4, 32, |bits| Ipv4Addr::from(bits as u32), |ip| u32::from(ip).into();
    Ipv6Addr: Ipv6Addr, Ipv6, 128, Ipv6Addr::from, u128::from;
    Mac: Mac, Mac, 48, mac_from_bits, |mac: Mac| bits::read(&mac.0, 0, 48);
}

#[inline]
fn mac_from_bits(bits: u128) -> Mac {
    let [.., a, b, c, d, e, f] = bits.to_be_bytes();
    Mac([a, b, c, d, e, f])
}

impl Sealed for Bytes {}
impl FieldType for Bytes {
    type Value<'a> = &'a [u8];
    const SHAPE: Shape = Shape::Bytes;

    #[inline]
    fn read(bytes: &[u8], offset: usize, width: usize) -> &[u8] {
        &bytes[offset / 8..][..width / 8]
    }

    fn write(bytes: &mut [u8], offset: usize, width: usize, value: &[u8]) {
        let place = &mut bytes[offset / 8..][..width / 8];
        let (given, rest) = place.split_at_mut(value.len().min(width / 8));
        given.copy_from_slice(&value[..given.len()]);
        rest.fill(0);
    }
}

impl Sealed for Text {}
impl FieldType for Text {
    type Value<'a> = &'a [u8];
    const SHAPE: Shape = Shape::Text;

    fn read(bytes: &[u8], offset: usize, width: usize) -> &[u8] {
        crate::without_trailing_zeros(Bytes::read(bytes, offset, width))
    }

    fn write(bytes: &mut [u8], offset: usize, width: usize, value: &[u8]) {
        Bytes::write(bytes, offset, width, value);
    }
}

impl<T: FieldType, const N: usize> Sealed for [T; N] {}
impl<T: FieldType, const N: usize> FieldType for [T; N] {
    type Value<'a> = [T::Value<'a>; N];
    const SHAPE: Shape = T::SHAPE;
    const ELEMENTS: Option<usize> = Some(N);
    const LITTLE_ENDIAN: bool = T::LITTLE_ENDIAN;
    const MAX_WIDTH: usize = T::MAX_WIDTH;

    fn read(bytes: &[u8], offset: usize, width: usize) -> Self::Value<'_> {
        core::array::from_fn(|index| T::read(bytes, offset + index * width, width))
    }

    fn write(bytes: &mut [u8], offset: usize, width: usize, value: Self::Value<'_>) {
        for (index, element) in value.into_iter().enumerate() {
            T::write(bytes, offset + index * width, width, element);
        }
    }
}
