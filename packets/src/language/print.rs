//! A frame as the line that rebuilds it.

use core::fmt::{self, Write};

use super::link_name;
use crate::layout::{FieldPath, Shape};
use crate::render::{push_escaped, push_hex_bytes, push_number};
use crate::{Crc, Frame, Packet, Payload, Value};

/// The line that rebuilds `packet`: [`Frame::describe`], with the names of its management class.
pub fn describe(packet: &Packet<'_>) -> String {
    let mut line = String::new();
    let name = |field, value| crate::render::value_name(packet, field, value);
    // Only a payload that is read from elsewhere can fail, and this one is borrowed.
    let _ = write_frame(&Frame::describe(packet), &name, &mut line);
    line
}

impl fmt::Display for Frame<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = String::new();
        write_frame(self, &|field, value| field.field().shape.name_of(value), &mut line)?;
        out.write_str(&line)
    }
}

type Namer<'a> = &'a dyn Fn(FieldPath, u128) -> Option<&'static str>;

fn write_frame(frame: &Frame<'_>, name: Namer<'_>, out: &mut String) -> fmt::Result {
    out.push_str(frame.kind.name());
    setting(out, "time", frame.time)?;
    setting(out, "wire", frame.wire.map(|wire| wire.name()))?;
    setting(out, "link", frame.link.map(link_name))?;
    for assignment in &frame.values {
        write!(out, " {}=", assignment.path)?;
        write_value(assignment.path, &assignment.value, name, out);
    }
    setting(out, "inner", frame.tunnel.inner.map(|inner| inner.name()))?;
    for (name, bytes) in [
        ("outer_ip_options", &frame.tunnel.ip_options),
        ("tunnel_options", &frame.tunnel.options),
        ("ip_options", &frame.ip_options),
    ] {
        bytes_setting(out, name, Some(bytes).filter(|bytes| !bytes.is_empty()));
    }
    setting(out, "mtu", frame.mtu)?;
    if let Some(payload) = &frame.payload {
        out.push_str(" payload=");
        write_payload(payload, out)?;
    }
    bytes_setting(out, "padding", frame.padding.as_ref());
    setting(out, "icrc", frame.icrc.map(|crc| crc_text(crc, u32::to_le_bytes)))?;
    setting(out, "vcrc", frame.vcrc.map(|crc| crc_text(crc, u16::to_le_bytes)))?;
    bytes_setting(out, "trailer", Some(&frame.trailer).filter(|bytes| !bytes.is_empty()));
    frame.damage.flips.iter().try_for_each(|(byte, bit)| write!(out, " flip={byte}.{bit}"))?;
    setting(out, "truncate", frame.damage.truncate)?;
    setting(out, "fcs", frame.fcs.map(|crc| crc_text(crc, u32::to_le_bytes)))?;
    setting(out, "preamble", frame.preamble.then_some(1))?;
    setting(out, "orig_len", frame.orig_len)
}

fn setting(out: &mut String, name: &str, value: Option<impl fmt::Display>) -> fmt::Result {
    value.map_or(Ok(()), |value| write!(out, " {name}={value}"))
}

fn bytes_setting(out: &mut String, name: &str, bytes: Option<&Vec<u8>>) {
    if let Some(bytes) = bytes {
        out.extend([" ", name, "=hex:"]);
        push_hex_bytes(out, bytes);
    }
}

fn write_value(field: FieldPath, value: &Value, name: Namer<'_>, out: &mut String) {
    let shape = field.field().shape;
    let number = |out: &mut String, number: u128| {
        // A name is used only if the field's own table reads it back as this value.
        let reads_back =
            |name: &&str| super::value::parse_scalar(field, super::Word::new(name)) == Ok(number);
        match name(field, number).filter(reads_back) {
            Some(name) => out.push_str(name),
            None => push_number(out, shape, number),
        }
    };
    match value {
        Value::Number(value) => number(out, *value),
        Value::List(values) => {
            for (index, value) in values.iter().enumerate() {
                out.extend((index > 0).then_some(','));
                number(out, *value);
            }
        }
        Value::Bytes(bytes) if matches!(shape, Shape::Text) => write_text(bytes, out),
        Value::Bytes(bytes) => {
            out.push_str("hex:");
            push_hex_bytes(out, bytes);
        }
    }
}

/// Escapes all that a shell or the word splitter would act on.
fn write_text(text: &[u8], out: &mut String) {
    out.push_str("text:");
    push_escaped(out, text, |byte| byte.is_ascii_alphanumeric() || b"+,-./:=@_".contains(&byte));
}

fn write_payload(payload: &Payload<'_>, out: &mut String) -> fmt::Result {
    const SHORTEST_PATTERN: usize = 4;
    match payload {
        Payload::Zero(len) => return write!(out, "zero:{len}"),
        Payload::Count(len) => return write!(out, "count:{len}"),
        _ => {}
    }
    let bytes = payload.to_vec().map_err(|_| fmt::Error)?;
    let len = bytes.len();
    if bytes.iter().all(|byte| *byte == 0) {
        write!(out, "zero:{len}")?;
    } else if len >= SHORTEST_PATTERN
        && bytes.iter().enumerate().all(|(at, byte)| *byte == at as u8)
    {
        write!(out, "count:{len}")?;
    } else if bytes.iter().all(|byte| byte.is_ascii_graphic() || *byte == b' ') {
        write_text(&bytes, out);
    } else {
        out.push_str("hex:");
        push_hex_bytes(out, &bytes);
    }
    Ok(())
}

fn crc_text<T, const SIZE: usize>(crc: Crc<T>, to_wire: fn(T) -> [u8; SIZE]) -> String {
    match crc {
        Crc::Right => "ok".into(),
        Crc::Bad => "bad".into(),
        Crc::Value(value) => {
            let mut text = "0x".into();
            push_hex_bytes(&mut text, &to_wire(value));
            text
        }
    }
}
