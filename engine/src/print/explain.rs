//! How a frame's ICRC comes about, for someone whose own does not match.

use std::fmt::{self, Write};

use ibraw_packets::crc::{Mistake, Rewrite};
use ibraw_packets::{Packet, render};

use super::{Palette, tree};

pub(super) fn write(out: &mut String, packet: &Packet<'_>, palette: &Palette) -> fmt::Result {
    let Palette { header, good, bad, .. } = palette;
    let (Some(coverage), Some(crc)) = (packet.icrc_coverage(), packet.icrc_values()) else {
        let cause = if packet.icrc().is_some() {
            "the frame ends before its ICRC"
        } else {
            "this frame has no ICRC"
        };
        return writeln!(out, "  {cause}\n");
    };
    let input = coverage.masked_input();
    let masked: Vec<String> =
        coverage.masked_fields().map(|(field, _)| field.to_string()).collect();
    let prefix =
        if coverage.has_prefix() { "eight bytes of 0xff in place of an LRH" } else { "none" };
    writeln!(
        out,
        "  {header}algorithm{header:#}  CRC-32 as in zlib: polynomial 0x04c11db7, reflected, start and final XOR 0xffffffff"
    )?;
    writeln!(out, "  {header}prefix{header:#}     {prefix}")?;
    writeln!(out, "  {header}all ones{header:#}   {}", masked.join(", "))?;
    write!(out, "  {header}input{header:#}      {} bytes, through the pad: ", input.len())?;
    render::push_hex_bytes(out, &input);
    out.push('\n');
    tree::dump(out, &input)?;
    for (label, value) in [("result", crc.expected), ("in frame", crc.found)] {
        let [a, b, c, d] = value.to_le_bytes();
        write!(
            out,
            "  {header}{label:9}{header:#}  value {value:#010x}, wire bytes {a:02x} {b:02x} {c:02x} {d:02x}"
        )?;
        writeln!(out, " (icrc={:#010x})", value.swap_bytes())?;
    }
    write!(out, "  {header}verdict{header:#}    ")?;
    match Mistake::find(packet) {
        _ if crc.found == crc.expected => writeln!(out, "{good}ok{good:#}\n"),
        Some(mistake) => writeln!(out, "{bad}bad{bad:#}: {mistake}\n"),
        None => {
            writeln!(
                out,
                "{bad}bad{bad:#}: no known mistake gives this value, so the frame may have changed after sealing"
            )?;
            for rewrite in Rewrite::candidates(packet) {
                let weight = if rewrite.is_narrow() { "likely" } else { "unconfirmed" };
                writeln!(out, "  {header}candidate{header:#}  {rewrite} ({weight})")?;
            }
            writeln!(out)
        }
    }
}
