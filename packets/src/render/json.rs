//! A frame as one JSON object.

use super::{push_decimal, push_hex_bytes, push_number, push_time};
use crate::language::link_name;
use crate::language::selector::direction_name;
use crate::layout::{FieldPath, Shape};
use crate::{Layer, Packet, without_trailing_zeros};

/// JSON numbers are exact up to this many bits.
const EXACT_BITS: usize = 53;

/// Appends frame `number` as one object, with a key for each header.
///
/// Headers that can repeat are always arrays. Addresses, byte strings, the time and fields wider
/// than 53 bits are always strings.
pub fn push_json(out: &mut String, number: u64, packet: &Packet<'_>) {
    let record = packet.record();
    out.push('{');
    push_decimal(key(out, "frame"), number);
    quoted(key(out, "time"), |out| push_time(out, record.time));
    push_decimal(key(out, "len"), record.orig_len.into());
    if record.is_snapped() {
        push_decimal(key(out, "captured_len"), record.bytes.len() as u64);
    }
    push_string(key(out, "link"), &link_name(record.link));
    push_decimal(key(out, "interface"), record.interface.into());
    if let Some(direction) = record.direction {
        push_string(key(out, "direction"), direction_name(direction));
    }
    push_string(key(out, "kind"), packet.kind().name());
    if let Some(wire) = packet.wire() {
        push_string(key(out, "wire"), wire.name());
    }
    if record.reconstructed {
        key(out, "reconstructed").push_str("true");
    }
    if packet.is_cut() {
        key(out, "cut").push_str("true");
    }
    push_headers(out, packet);
    quoted(key(out, "payload"), |out| push_hex_bytes(out, packet.payload()));
    for (name, verdict) in [("icrc", packet.icrc()), ("vcrc", packet.vcrc())] {
        verdict.into_iter().for_each(|verdict| push_string(key(out, name), verdict.name()));
    }
    if !packet.trailer().is_empty() {
        quoted(key(out, "trailer"), |out| push_hex_bytes(out, packet.trailer()));
    }
    if let Some(stop) = packet.stop() {
        push_string(key(out, "stop"), &stop.to_string());
    }
    out.push('}');
}

fn push_headers(out: &mut String, packet: &Packet<'_>) {
    let push_header =
        |out: &mut String, layer: Layer<'_>| push_object(out, layer.layout.rows(), layer.bytes);
    for (position, first) in packet.layers().enumerate().filter(|(_, layer)| layer.index == 0) {
        let name = first.layout.name;
        // Two tunnels can each have an `outer_ip`, of either version. A key stands once.
        if packet.layers().take(position).any(|earlier| earlier.layout.name == name) {
            continue;
        }
        key(out, name);
        if first.layout.repeats {
            push_array(
                out,
                packet.layers().filter(|layer| layer.layout == first.layout),
                push_header,
            );
        } else {
            push_header(out, first);
        }
    }
}

fn push_object(out: &mut String, fields: impl Iterator<Item = FieldPath>, header: &[u8]) {
    out.push('{');
    fields.for_each(|field| push_value(key(out, field.field().name), field, header));
    out.push('}');
}

fn push_array<T>(out: &mut String, items: impl Iterator<Item = T>, push: impl Fn(&mut String, T)) {
    out.push('[');
    for (index, item) in items.enumerate() {
        out.extend((index > 0).then_some(','));
        push(out, item);
    }
    out.push(']');
}

fn push_value(out: &mut String, field: FieldPath, header: &[u8]) {
    if field.elements().is_some() {
        let elements = (0..).map_while(|index| field.element(index));
        return push_array(out, elements, |out, element| push_value(out, element, header));
    }
    let bytes = field.bytes(header).unwrap_or_default();
    let number = field.get(header).unwrap_or_default();
    match field.field().shape {
        Shape::Nested(inner) => push_object(out, inner.rows().map(|row| field.inner(row)), header),
        Shape::Text => push_string(out, &String::from_utf8_lossy(without_trailing_zeros(bytes))),
        Shape::Bytes => quoted(out, |out| push_hex_bytes(out, bytes)),
        Shape::Decimal | Shape::Hex | Shape::Named(_) if field.width() <= EXACT_BITS => {
            push_decimal(out, number as u64)
        }
        shape => quoted(out, |out| push_number(out, shape, number)),
    }
}

fn key<'a>(out: &'a mut String, name: &str) -> &'a mut String {
    out.extend((!out.ends_with('{')).then_some(','));
    out.extend(["\"", name, "\":"]);
    out
}

fn quoted(out: &mut String, push: impl FnOnce(&mut String)) {
    out.push('"');
    push(out);
    out.push('"');
}

/// Appends a JSON string. All but printable ASCII is escaped, and so is markup, so the line is safe
/// in a terminal or a page.
pub fn push_string(out: &mut String, text: &str) {
    quoted(out, |out| {
        for unit in text.encode_utf16() {
            match u8::try_from(unit) {
                Ok(byte @ b' '..=b'~') if !b"\"\\<>&".contains(&byte) => out.push(char::from(byte)),
                _ => {
                    out.push_str("\\u");
                    push_hex_bytes(out, &unit.to_be_bytes());
                }
            }
        }
    });
}
