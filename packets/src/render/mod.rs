//! Frames as text. Each function appends to a `String`, and none allocates or formats per frame
//! on the common paths. Text from packets is always escaped.

mod digits;
mod json;
mod storage;
mod summary;

use core::net::Ipv6Addr;

use digits::push_digits;
pub use digits::{push_decimal, push_hex, push_hex_bytes};
pub use json::{push_json, push_string as push_json_string};
pub use summary::push_summary;

use crate::headers::Bth;
use crate::layout::{FieldPath, Shape};
use crate::{Packet, Timestamp, without_trailing_zeros};

/// What a value is called in this frame. Management names depend on the class.
pub fn value_name(packet: &Packet<'_>, field: FieldPath, value: u128) -> Option<&'static str> {
    let declared = || crate::registry::kind(value as u8).map(|kind| kind.name);
    crate::mad::value_name(packet, field, value)
        .or_else(|| (field == Bth::OPCODE.path()).then(declared).flatten())
}

/// Appends a field's value, in its one radix and never as a name. An array's elements are parted
/// by commas, and the zeros that fill up an array or a text are left out.
#[inline]
pub fn push_field(out: &mut String, field: FieldPath, header: &[u8]) {
    let shape = field.field().shape;
    if let Some(number) = field.get(header) {
        return push_number(out, shape, number);
    }
    let bytes = field.bytes(header).unwrap_or_default();
    match shape {
        Shape::Text => push_text(out, without_trailing_zeros(bytes)),
        Shape::Bytes | Shape::Nested(_) => push_hex_bytes(out, bytes),
        _ => {
            let numbers = field.numbers(header);
            let last = numbers.clone().enumerate().filter(|(_, number)| *number != 0).last();
            for (index, number) in numbers.take(last.map_or(1, |(last, _)| last + 1)).enumerate() {
                out.extend((index > 0).then_some(','));
                push_number(out, shape, number);
            }
        }
    }
}

/// Appends a number as a field of this shape shows it.
#[inline(always)]
pub fn push_number(out: &mut String, shape: Shape, number: u128) {
    match shape {
        Shape::Decimal => push_decimal(out, number as u64),
        Shape::Guid | Shape::Mac | Shape::Ipv4 | Shape::Ipv6 => push_address(out, shape, number),
        _ if number > u64::MAX.into() => push_wide_hex(out, number),
        _ => push_hex(out, number as u64),
    }
}

/// Only a header file declares such numbers.
#[cold]
fn push_wide_hex(out: &mut String, number: u128) {
    push_hex(out, (number >> u64::BITS) as u64);
    push_hex_bytes(out, &(number as u64).to_be_bytes());
}

fn push_address(out: &mut String, shape: Shape, number: u128) {
    let bytes = number.to_be_bytes();
    match shape {
        Shape::Guid => {
            out.push_str("0x");
            push_hex_bytes(out, &bytes[8..]);
        }
        Shape::Mac => push_joined(out, &bytes[10..], ':', |out, byte| push_hex_bytes(out, &[byte])),
        Shape::Ipv4 => {
            push_joined(out, &bytes[12..], '.', |out, byte| push_decimal(out, byte.into()))
        }
        _ => push_ipv6(out, Ipv6Addr::from_bits(number)),
    }
}

/// As RFC 5952 has it: the first of the longest runs of zeros becomes `::`.
fn push_ipv6(out: &mut String, address: Ipv6Addr) {
    if let Some(ipv4) = address.to_ipv4_mapped() {
        out.push_str("::ffff:");
        return push_address(out, Shape::Ipv4, ipv4.to_bits().into());
    }
    let groups = address.segments();
    let (mut zeros, mut start) = (0..0, 0);
    for (at, group) in groups.into_iter().enumerate() {
        if group != 0 {
            start = at + 1;
        } else if at + 1 - start > zeros.len().max(1) {
            zeros = start..at + 1;
        }
    }
    let push_group = |out: &mut String, group: u16| digits::push_bare_hex(out, group.into());
    push_joined(out, &groups[..zeros.start], ':', push_group);
    if !zeros.is_empty() {
        out.push_str("::");
    }
    push_joined(out, &groups[zeros.end..], ':', push_group);
}

/// Appends text from a packet, with `%XX` for each byte that is not printable ASCII.
pub fn push_text(out: &mut String, text: &[u8]) {
    push_escaped(out, text, |byte| byte != b'%' && (byte.is_ascii_graphic() || byte == b' '));
}

pub(crate) fn push_escaped(out: &mut String, text: &[u8], is_plain: impl Fn(u8) -> bool) {
    for byte in text {
        if is_plain(*byte) {
            out.push(char::from(*byte));
        } else {
            out.push('%');
            push_hex_bytes(out, &[*byte]);
        }
    }
}

/// Appends seconds since the epoch, with nine decimals.
#[inline]
pub fn push_time(out: &mut String, time: Timestamp) {
    push_decimal(out, time.0 / 1_000_000_000);
    out.push('.');
    push_digits::<9>(out, time.0 % 1_000_000_000);
}

#[inline]
fn push_joined<T: Copy>(
    out: &mut String,
    parts: &[T],
    separator: char,
    push: impl Fn(&mut String, T),
) {
    for (index, part) in parts.iter().enumerate() {
        if index > 0 {
            out.push(separator);
        }
        push(out, *part);
    }
}
