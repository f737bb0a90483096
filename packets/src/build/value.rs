//! Values that a user gives to fields.

use core::net::{Ipv4Addr, Ipv6Addr};

use super::BuildError;
use crate::layout::{Bytes, FieldPath, FieldType, Le, Scalar, Shape, Text};

/// A field's value, whatever its type.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Value {
    /// A number or an address.
    Number(u128),
    /// The first elements of an array; the rest are zero.
    List(Vec<u128>),
    /// The first bytes of a string; the rest are zero.
    Bytes(Vec<u8>),
}

impl Value {
    /// What `header` holds in a field, without the zeros that fill up a string or an array.
    pub fn read(field: FieldPath, header: &[u8]) -> Option<Self> {
        let bytes = field.bytes(header)?;
        if field.is_number() {
            return field.get(header).map(Self::Number);
        }
        if matches!(field.field().shape, Shape::Bytes | Shape::Text | Shape::Nested(_)) {
            return Some(Self::Bytes(crate::without_trailing_zeros(bytes).to_vec()));
        }
        Some(Self::list(field.numbers(header).collect()))
    }

    /// An array's elements without the zeros at their end, but at least one.
    pub(crate) fn list(mut elements: Vec<u128>) -> Self {
        elements.truncate(elements.iter().rposition(|element| *element != 0).unwrap_or(0) + 1);
        Self::List(elements)
    }

    /// The number, if this is one.
    pub fn number(&self) -> Option<u128> {
        match self {
            Self::Number(number) => Some(*number),
            _ => None,
        }
    }
}

/// A field type that [`Frame::set`](crate::Frame::set) takes.
pub trait Assignable: FieldType {
    /// The value without its Rust type.
    fn into_value(value: Self::Value<'_>) -> Value;
}

impl<T: Scalar> Assignable for T {
    fn into_value(value: T::Number) -> Value {
        Value::Number(T::to_bits(value))
    }
}

impl<T: Scalar> Assignable for Le<T> {
    fn into_value(value: T::Number) -> Value {
        Value::Number(T::to_bits(value))
    }
}

impl<T: Scalar, const N: usize> Assignable for [T; N] {
    fn into_value(value: [T::Number; N]) -> Value {
        Value::List(value.map(T::to_bits).to_vec())
    }
}

impl Assignable for Bytes {
    fn into_value(value: &[u8]) -> Value {
        Value::Bytes(value.to_vec())
    }
}

impl Assignable for Text {
    fn into_value(value: &[u8]) -> Value {
        Value::Bytes(value.to_vec())
    }
}

impl From<Ipv4Addr> for Value {
    fn from(address: Ipv4Addr) -> Self {
        Self::Number(address.to_bits().into())
    }
}

impl From<Ipv6Addr> for Value {
    fn from(address: Ipv6Addr) -> Self {
        Self::Number(address.to_bits())
    }
}

/// A field and the value that it gets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Assignment {
    pub(crate) path: FieldPath,
    pub(crate) value: Value,
}

impl Assignment {
    pub(crate) fn number(path: impl Into<FieldPath>, number: impl Into<u128>) -> Self {
        Self { path: path.into(), value: Value::Number(number.into()) }
    }

    /// Refuses a value that is too wide, too long or of the wrong sort.
    pub(crate) fn check(&self) -> Result<(), BuildError> {
        let path = self.path;
        let refuse = |message: String| Err(BuildError::new(message).about(path));
        let fits = |number: &u128| {
            if *number <= path.max() { Ok(()) } else { Err(BuildError::too_wide(path, *number)) }
        };
        let is_string = matches!(path.field().shape, Shape::Bytes | Shape::Text | Shape::Nested(_));
        let room = (path.end() - path.offset()) / 8;
        match (&self.value, path.elements()) {
            (Value::Bytes(bytes), _) if is_string && bytes.len() > room => {
                refuse(format!("{path} holds {room} bytes, and this has {}", bytes.len()))
            }
            (Value::Bytes(_), _) if is_string => Ok(()),
            (Value::Number(number), None) if !is_string => fits(number),
            (Value::List(list), Some(count)) if list.len() > count => {
                refuse(format!("{path} holds {count} elements, and this has {}", list.len()))
            }
            (Value::List(list), Some(_)) if !is_string => list.iter().try_for_each(fits),
            _ => refuse(format!("{path} does not take this sort of value")),
        }
    }

    /// Writes the value, which has passed [`Self::check`], to the header that `header` starts with.
    #[inline]
    pub(crate) fn apply(&self, header: &mut [u8]) {
        Self::write(self.path, &self.value, header);
    }

    #[inline]
    pub(crate) fn write(path: FieldPath, value: &Value, header: &mut [u8]) {
        let (offset, width) = (path.offset(), path.width());
        match value {
            Value::Number(number) => path.field().write(header, offset, *number),
            Value::Bytes(bytes) => Bytes::write(header, offset, path.end() - offset, bytes),
            Value::List(list) => {
                for index in 0..path.elements().unwrap_or(0) {
                    let element = list.get(index).copied().unwrap_or(0);
                    path.field().write(header, offset + index * width, element);
                }
            }
        }
    }
}
