//! What one line of pasted text holds.

use std::borrow::Cow;

use ibraw_packets::Link;

use super::dump::{self, Offset};
use super::source::{self, Marks};
use super::words::{Words, is_hex, not_hex, split_word};

pub(super) const ESCAPE: u8 = 0x1b;

/// A line, whose bytes have been appended to the caller's words.
pub(super) enum Line {
    /// A blank line or a comment.
    Gap,
    /// The address comment that `$writememh` puts among a frame's words.
    Address,
    /// `# linktype: N`.
    LinkType(Link),
    /// The `*` by which `hexdump`, `od` and `xxd -a` leave out repeated rows.
    Repeat,
    /// A row of a dump.
    Row(Offset),
    /// Bytes with no offset, or only the brackets around them.
    Plain(Marks),
    /// Other text, and why it is not hex.
    Prose(String),
}

/// `in_dump` says that the line before was part of a dump.
pub(super) fn parse(line: &[u8], in_dump: bool, out: &mut Words) -> Result<Line, String> {
    if !in_dump && !line.trim_ascii().is_empty() && out.push(line.trim_ascii()) {
        return Ok(Line::Plain(Marks::default()));
    }
    let line = String::from_utf8_lossy(line);
    let line = line.trim();
    if let Some(comment) = line.strip_prefix('#') {
        return Ok(link_type(comment)?.map_or(Line::Gap, Line::LinkType));
    }
    if line == "*" {
        return Ok(Line::Repeat);
    }
    if line.strip_prefix("// 0x").is_some_and(|address| address.len() == 8 && is_hex(address)) {
        return Ok(Line::Address);
    }
    let is_memory_start =
        line.strip_prefix('@').is_some_and(|it| it.bytes().all(|digit| digit == b'0'));
    if is_memory_start || line.starts_with("```") {
        return Ok(Line::Gap);
    }
    if let Some((offset, row)) = dump::split_offset(line, in_dump) {
        return dump::push_row(row, out).map(|()| Line::Row(offset));
    }
    let problem = match source::push_line(line, out) {
        Ok(_) if is_octal(line, out) => "these are octal words; dump with `od -Ax -tx1`".to_owned(),
        Ok(marks) if !out.bytes.is_empty() || marks.opens || marks.closes || line == "0x" => {
            return Ok(Line::Plain(marks));
        }
        Ok(_) if line.starts_with(['-', ':', '|', ',']) => not_hex(line),
        Ok(_) => return Ok(Line::Gap),
        Err(problem) => explain(line, problem),
    };
    out.clear();
    if let Some((offset, row)) = dump::find_offset(line, in_dump) {
        return dump::push_row(row, out).map(|()| Line::Row(offset));
    }
    // The code around an array, unless it has bytes of its own.
    let is_code = (line.ends_with('{') || line.starts_with('}')) && !line.contains("0x");
    let marks = Marks { opens: line.ends_with('{'), closes: line.starts_with('}') };
    Ok(if is_code { Line::Plain(marks) } else { Line::Prose(problem) })
}

/// `od` prints six octal digits a word unless told otherwise, and they would pass for hex.
fn is_octal(line: &str, words: &Words) -> bool {
    let is_octal_word =
        |word: &str| word.starts_with(['0', '1']) && word.bytes().all(|it| it <= b'7');
    words.word_len() == 3 && words.bytes.len() >= 12 && line.split_whitespace().all(is_octal_word)
}

fn is_beat(line: &str) -> bool {
    matches!(line.split_whitespace().collect::<Vec<_>>()[..], [data, keep, "0" | "1"] if is_hex(data) && is_hex(keep))
}

/// Adds the likely cause to `problem`, where the line is bytes in a notation that is not hex.
fn explain(line: &str, problem: String) -> String {
    if is_beat(line) {
        return "this looks like a beat of a bus, TDATA TKEEP TLAST; give its width as the link type, as in axis:64".into();
    }
    let words: Vec<&str> =
        line.split([' ', ',', '[', ']', '{', '}']).filter(|it| !it.is_empty()).collect();
    let is_number = |word: &&str| word.bytes().all(|digit| digit.is_ascii_digit());
    let is_base64 = |letter: u8| letter.is_ascii_alphanumeric() || b"+/=".contains(&letter);
    let other_letters = line.bytes().filter(|letter| !letter.is_ascii_hexdigit()).count();
    if words.len() >= 8 && words.iter().all(is_number) {
        format!("{problem}; these look like decimal or octal numbers, and only hex is read")
    } else if line.len() >= 40 && line.bytes().all(is_base64) && other_letters >= 8 {
        format!("{problem}; this looks like base64, so pipe it through `base64 -d | xxd`")
    } else {
        problem
    }
}

/// Drops the colour codes that `xxd` and others leave in a terminal's log.
pub(super) fn without_colours(line: &[u8]) -> Cow<'_, [u8]> {
    if !line.contains(&ESCAPE) {
        return line.into();
    }
    let mut parts = line.split(|&byte| byte == ESCAPE);
    let mut plain = parts.next().unwrap_or_default().to_vec();
    for part in parts {
        let code_len = part.iter().take_while(|byte| b"[;0123456789".contains(byte)).count();
        match part.split_at(code_len) {
            ([b'[', ..], [b'm' | b'K', text @ ..]) => plain.extend(text),
            _ => plain.extend([ESCAPE].iter().chain(part)),
        }
    }
    plain.into()
}

/// The link type that a comment declares, if it does.
pub(crate) fn link_type(comment: &str) -> Result<Option<Link>, String> {
    match comment.split_once(':') {
        Some((key, value)) if key.trim().eq_ignore_ascii_case("linktype") => {
            let number = split_word(value.trim_start()).0.parse();
            number.map(|number| Some(Link(number))).map_err(|_| {
                "a link type is a number, such as 1 (Ethernet) or 247 (InfiniBand)".to_owned()
            })
        }
        _ => Ok(None),
    }
}
