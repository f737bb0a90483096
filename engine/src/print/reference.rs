//! The field reference, from the table that builds and dissects frames.

use std::fmt::{self, Write};

use ibraw_packets::language::{SETTINGS, Word};
use ibraw_packets::layout::{FieldPath, Layout, Shape};
use ibraw_packets::{Diagnostic, Frame, Kind, Wire, render};

use super::title;

const WIDTH: usize = 100;

/// Every kind, header and setting, by name.
pub fn overview() -> String {
    text(write_overview)
}

/// The whole reference, as Markdown.
pub fn markdown() -> String {
    text(write_markdown)
}

/// The fields of the header, or of each header of the kind, that has this name.
pub fn entry(name: &str) -> Result<String, Diagnostic> {
    let header = name.split('.').next().unwrap_or(name);
    let mut layouts: Vec<_> = Layout::named(header).collect();
    // `cm-req` is the kind and `cm_req` the header; `cnp` is both, and means the header.
    let kind = Kind::named(name).filter(|_| layouts.is_empty() || name.contains('-'));
    if let Some(kind) = kind {
        layouts = layouts_of(kind);
    } else if layouts.is_empty() {
        let known = Layout::all().map(|layout| layout.name).chain(Kind::all().map(Kind::name));
        let error =
            Word::new(name).error(format!("there is no header or kind {}", Word::new(name)));
        return Err(error.with_nearest(name, known, "`ibraw fields` lists them"));
    }
    Ok(text(|out| {
        if let Some(kind) = kind {
            writeln!(out, "{kind}: {}\n\n{LINK_HEADERS}\n", names(&layouts).join(" "))?;
        }
        layouts.iter().try_for_each(|layout| header_table(out, layout))
    }))
}

fn text(write: impl FnOnce(&mut String) -> fmt::Result) -> String {
    let mut text = String::new();
    write(&mut text).expect("a String takes all that is written");
    text
}

const LINK_HEADERS: &str = "Before a BTH, wire=roce2 has eth vlan ip udp, wire=roce1 has eth vlan grh, and wire=ib has lrh grh.";

/// A kind's own headers, without those of the wire.
pub fn layouts_of(kind: Kind) -> Vec<&'static Layout> {
    let on = |wire| Frame::new(kind).wire(wire).layouts();
    let all = on(Wire::Ib).or_else(|_| on(Wire::Roce2)).unwrap_or_default();
    let bth = all.iter().position(|layout| *layout == ibraw_packets::headers::Bth::LAYOUT);
    [&all[bth.unwrap_or(0)..], &kind.management_layouts()].concat()
}

fn names(layouts: &[&'static Layout]) -> Vec<&'static str> {
    layouts.iter().map(|layout| layout.name).collect()
}

fn write_overview(out: &mut String) -> fmt::Result {
    out.push_str("Kinds\n");
    let kinds: Vec<Kind> = Kind::all().collect();
    for group in kinds.chunk_by(|left, right| family(*left) == family(*right)) {
        wrapped(out, "  ", group.iter().map(|kind| kind.name().to_owned()))?;
    }
    out.push_str("\nHeaders\n");
    for layout in Layout::all() {
        writeln!(out, "  {:32} {}", layout.name, title(layout))?;
    }
    out.push_str("\nSettings\n");
    SETTINGS.iter().try_for_each(|(name, meaning)| writeln!(out, "  {name:11} {meaning}"))?;
    writeln!(out, "\n`ibraw fields HEADER` and `ibraw fields KIND` list the fields.")
}

/// Kinds of one family are listed together.
fn family(kind: Kind) -> impl PartialEq {
    match kind {
        Kind::Packet(_) | Kind::Dc(_) => (0, kind.transport()),
        Kind::Message(_) => (1, None),
        Kind::Mad(_) => (2, None),
        _ => (3, None),
    }
}

fn wrapped(out: &mut String, indent: &str, words: impl Iterator<Item = String>) -> fmt::Result {
    let mut line = String::new();
    for word in words {
        if !line.is_empty() && indent.len() + line.len() + word.len() >= WIDTH {
            writeln!(out, "{indent}{}", std::mem::take(&mut line).trim_end())?;
        }
        line.extend([word.as_str(), " "]);
    }
    writeln!(out, "{indent}{}", line.trim_end())
}

/// One field, as text.
struct Row {
    name: String,
    offset: usize,
    bits: String,
    default: String,
    meaning: String,
    values: Vec<String>,
}

fn rows(layout: &'static Layout) -> Vec<Row> {
    let mut rows = Vec::new();
    layout.for_each_field(&mut |path| {
        // The elements of an array of layouts are all alike.
        let name = path.to_string();
        if name.split('.').all(|part| part.parse::<usize>().unwrap_or(0) == 0) {
            rows.push(row(path, name));
        }
    });
    rows.extend(layout.subfield_paths().map(|path| row(path, path.to_string())));
    rows
}

fn row(path: FieldPath, name: String) -> Row {
    let field = path.field();
    let mut default = String::new();
    match field.shape {
        _ if field.derived => default.push_str("derived"),
        Shape::Bytes | Shape::Text => default.push_str("empty"),
        _ => render::push_field(&mut default, path, path.layout().defaults),
    }
    let aliases = if field.aliases.is_empty() {
        String::new()
    } else {
        format!(" Also: {}.", field.aliases.join(", "))
    };
    let values = if let Shape::Named(names) = field.shape { names } else { &[] };
    Row {
        name,
        offset: path.offset(),
        bits: path
            .elements()
            .map_or(path.width().to_string(), |count| format!("{count} x {}", path.width())),
        default,
        meaning: format!("{}{aliases}", field.doc).trim().to_owned(),
        values: values.iter().map(|(name, value)| format!("{name}={value:#x}")).collect(),
    }
}

fn header_table(out: &mut String, layout: &'static Layout) -> fmt::Result {
    let rows = rows(layout);
    let column = |text: fn(&Row) -> &String| {
        rows.iter().map(|row| text(row).len()).fold("default".len(), usize::max)
    };
    let (names, bits, defaults) =
        (column(|row| &row.name), column(|row| &row.bits), column(|row| &row.default));
    writeln!(out, "{}, {} bytes: {}", layout.name, layout.size(), layout.doc)?;
    writeln!(out, "  {:names$}  offset  {:>bits$}  default", "field", "bits")?;
    for row in &rows {
        let line = format!(
            "  {:names$}  {:6}  {:>bits$}  {:defaults$}  {}",
            row.name, row.offset, row.bits, row.default, row.meaning
        );
        writeln!(out, "{}", line.trim_end())?;
        if !row.values.is_empty() {
            wrapped(out, "      ", row.values.iter().cloned())?;
        }
    }
    writeln!(out)
}

fn write_markdown(out: &mut String) -> fmt::Result {
    writeln!(
        out,
        "# Field reference\n\n`ibraw fields --markdown` writes this page. Offsets and widths are in bits."
    )?;
    writeln!(out, "\n## Settings\n\n| Setting | Values |\n|---|---|")?;
    SETTINGS.iter().try_for_each(|(name, meaning)| writeln!(out, "| `{name}` | {meaning} |"))?;
    writeln!(out, "\n## Kinds\n\n{LINK_HEADERS}\n\n| Kind | Headers |\n|---|---|")?;
    Kind::all().try_for_each(|kind| {
        writeln!(out, "| `{kind}` | {} |", names(&layouts_of(kind)).join(" "))
    })?;
    writeln!(out, "\n## Headers")?;
    // Many fields share one long list of names; it is printed with the first.
    let mut listed: Vec<(Vec<String>, String)> = Vec::new();
    for layout in Layout::all() {
        writeln!(out, "\n### {}\n\n{} {} bytes.\n", layout.name, layout.doc, layout.size())?;
        writeln!(out, "| Field | Offset | Bits | Default | Meaning |\n|---|---|---|---|---|")?;
        for Row { name, offset, bits, default, mut meaning, values } in rows(layout) {
            if let Some((_, first)) = listed.iter().find(|(known, _)| *known == values) {
                write!(meaning, " Names as in `{first}`.")?;
            } else if !values.is_empty() {
                write!(meaning, " Names: {}.", values.join(", "))?;
                listed.push((values, name.clone()));
            }
            writeln!(
                out,
                "| `{name}` | {offset} | {bits} | {default} | {} |",
                meaning.trim().replace('|', "\\|")
            )?;
        }
    }
    Ok(())
}
