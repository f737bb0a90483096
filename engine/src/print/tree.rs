//! Every field of a frame, by header.

use std::fmt::{self, Write};

use ibraw_packets::crc::{Comparison, Mistake};
use ibraw_packets::layout::{FieldPath, Shape};
use ibraw_packets::{Layer, Packet, Stop, Timestamp, render};

use super::{Palette, counted, title};

const NAME_COLUMN: usize = 14;
/// Longer payloads are cut; the field `payload` prints all.
const SHOWN_BYTES: usize = 256;

pub(super) fn write(
    out: &mut String,
    number: u64,
    packet: &Packet<'_>,
    palette: &Palette,
) -> fmt::Result {
    let Palette { heading, header, bad, .. } = palette;
    let record = packet.record();
    write!(out, "{heading}Frame {number}{heading:#}, {} bytes", record.orig_len)?;
    if record.is_snapped() {
        write!(out, " ({} recorded)", record.bytes.len())?;
    }
    if record.time != Timestamp(0) {
        write!(out, ", at {}", record.time)?;
    }
    out.push_str(": ");
    render::push_summary(out, packet, false);
    out.push('\n');
    for layer in packet.layers() {
        write_layer(out, packet, &layer, palette)?;
    }
    let data = if packet.data().iter().all(|byte| *byte == 0)
        && packet.data().len() < packet.payload().len()
    {
        &[]
    } else {
        packet.data()
    };
    for (name, bytes) in [("payload", data), ("padding", packet.padding())] {
        write_bytes(out, name, bytes, palette)?;
    }
    if packet.icrc().is_some() {
        write_crc(out, "icrc", packet.icrc_values().map(wire_order(u32::to_le_bytes)), palette)?;
        Mistake::find(packet).into_iter().try_for_each(|mistake| write!(out, "; {mistake}"))?;
        out.push('\n');
    }
    if packet.vcrc().is_some() {
        write_crc(out, "vcrc", packet.vcrc_values().map(wire_order(u16::to_le_bytes)), palette)?;
        out.push('\n');
    }
    write_bytes(out, "trailer", packet.trailer(), palette)?;
    match packet.stop() {
        None | Some(Stop::Foreign) => Ok(()),
        Some(stop) => writeln!(out, "  {header}stopped{header:#} {bad}{stop}{bad:#}"),
    }
}

fn write_layer(
    out: &mut String,
    packet: &Packet<'_>,
    layer: &Layer<'_>,
    palette: &Palette,
) -> fmt::Result {
    let Palette { header, faint, name: named, .. } = palette;
    let title = title(layer.layout);
    let index = if layer.layout.repeats { format!(".{}", layer.index) } else { String::new() };
    writeln!(out, "  {header}{}{index}{header:#}  {faint}{title}{faint:#}", layer.layout.name)?;
    let mut fields = Vec::new();
    layer.layout.for_each_field(&mut |field| {
        // Reserved bits are shown only when they are set.
        if !field.field().is_reserved() || !field.agrees(layer.bytes, layer.layout.defaults) {
            fields.push((field.local_name().to_string(), field));
        }
    });
    let set =
        layer.layout.subfield_paths().filter(|it| !it.agrees(layer.bytes, layer.layout.defaults));
    fields.extend(set.map(|field| (field.local_name().to_string(), field)));
    let column = fields.iter().map(|(name, _)| name.len()).fold(NAME_COLUMN, usize::max);
    for (name, field) in fields {
        write!(out, "    {name:column$}  ")?;
        write_value(out, field, layer.bytes);
        if let Some(name) =
            field.get(layer.bytes).and_then(|value| render::value_name(packet, field, value))
        {
            write!(out, " {named}({name}){named:#}")?;
        }
        out.push('\n');
    }
    Ok(())
}

fn write_value(out: &mut String, field: FieldPath, header: &[u8]) {
    match field.field().shape {
        Shape::Text => {
            out.push('"');
            render::push_field(out, field, header);
            out.push('"');
        }
        Shape::Bytes
            if field.bytes(header).is_some_and(|bytes| bytes.iter().all(|byte| *byte == 0)) =>
        {
            out.push_str("all zero")
        }
        _ => render::push_field(out, field, header),
    }
}

fn write_bytes(out: &mut String, name: &str, bytes: &[u8], palette: &Palette) -> fmt::Result {
    let Palette { header, faint, .. } = palette;
    if bytes.is_empty() {
        return Ok(());
    }
    writeln!(
        out,
        "  {header}{name}{header:#}  {faint}{}{faint:#}",
        counted(bytes.len() as u64, "byte")
    )?;
    dump(out, &bytes[..bytes.len().min(SHOWN_BYTES)])?;
    if bytes.len() > SHOWN_BYTES {
        writeln!(out, "    ... {} more", bytes.len() - SHOWN_BYTES)?;
    }
    Ok(())
}

/// Offsets, hex and the printable letters.
pub(super) fn dump(out: &mut String, bytes: &[u8]) -> fmt::Result {
    for (row, bytes) in bytes.chunks(16).enumerate() {
        let hex: Vec<String> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        let letter = |byte: &u8| {
            if byte.is_ascii_graphic() || *byte == b' ' { char::from(*byte) } else { '.' }
        };
        writeln!(
            out,
            "    {:04x}  {:47}  {}",
            row * 16,
            hex.join(" "),
            bytes.iter().map(letter).collect::<String>()
        )?;
    }
    Ok(())
}

/// The CRC found and the one expected, as hex digits in wire order.
fn wire_order<T, const SIZE: usize>(
    to_wire: fn(T) -> [u8; SIZE],
) -> impl Fn(Comparison<T>) -> [String; 2] {
    move |crc| {
        [crc.found, crc.expected].map(|value| {
            let mut digits = String::new();
            render::push_hex_bytes(&mut digits, &to_wire(value));
            digits
        })
    }
}

fn write_crc(
    out: &mut String,
    name: &str,
    crc: Option<[String; 2]>,
    palette: &Palette,
) -> fmt::Result {
    let Palette { header, good, bad, .. } = palette;
    write!(out, "  {header}{name}{header:#}  ")?;
    match crc {
        Some([found, expected]) if found == expected => write!(out, "0x{found} {good}ok{good:#}"),
        Some([found, expected]) => write!(out, "0x{found} {bad}bad, expected 0x{expected}{bad:#}"),
        None => write!(out, "unknown: the recording lacks it"),
    }
}
