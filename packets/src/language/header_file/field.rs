//! A field's line in a header file: `NAME WIDTH [FORMAT] [le] [default=N] [NAME=N...]`.

use super::syntax::{self, stray, twice, within_limit};
use super::{FieldLine, MAX_DECLARED_HEADER_BYTES};
use crate::language::names::choose;
use crate::language::{Diagnostic, Word, nearest, parse_number};
use crate::layout::{Shape, bits, same_name};

const MAX_NAMED_VALUES: usize = 256;
const WIDEST_NUMBER: usize = u128::BITS as usize;

const FORMATS: [(&str, Shape); 9] = [
    ("dec", Shape::Decimal),
    ("hex", Shape::Hex),
    ("mac", Shape::Mac),
    ("ipv4", Shape::Ipv4),
    ("ipv6", Shape::Ipv6),
    ("gid", Shape::Ipv6),
    ("guid", Shape::Guid),
    ("bytes", Shape::Bytes),
    ("text", Shape::Text),
];

/// `offset` is the field's place in its header, in bits.
pub(super) fn parse(
    word: Word<'_>,
    rest: &[Word<'_>],
    offset: usize,
    doc: String,
) -> Result<FieldLine, Diagnostic> {
    let name = syntax::name(word, '_')?;
    let is_width = |(width, _): &(&Word<'_>, _)| width.text().starts_with(char::is_numeric);
    let (width_word, options) =
        rest.split_first().filter(is_width).ok_or_else(|| no_width(word))?;
    let width = parse_width(*width_word)?;
    let (order, options): (Vec<Word<'_>>, Vec<Word<'_>>) =
        options.iter().partition(|option| option.is("le"));
    let (format, values) = match options.split_first() {
        Some((format, values)) if !format.text().contains('=') => (Some(*format), values),
        _ => (None, &options[..]),
    };
    let shape = match format {
        Some(format) => choose(format, "a format", &FORMATS)?,
        None if width > WIDEST_NUMBER => Shape::Bytes,
        None if width > u64::BITS as usize || name.starts_with("reserved") => Shape::Hex,
        None => Shape::Decimal,
    };
    if let Some(problem) = misfit(shape, offset, width) {
        return Err(format.unwrap_or(*width_word).error(problem));
    }
    let can_be_reversed = matches!(shape, Shape::Decimal | Shape::Hex | Shape::Guid)
        && misfit(Shape::Bytes, offset, width).is_none();
    if let Some(le) = order.first().filter(|_| !can_be_reversed) {
        return Err(le.error("only a number of whole bytes can be little-endian"));
    }
    let little_endian = !order.is_empty();
    let mut field =
        FieldLine { name, doc, width, shape, little_endian, names: Vec::new(), default: 0 };
    values.iter().try_for_each(|value| add_value(&mut field, *value))?;
    Ok(field)
}

fn no_width(word: Word<'_>) -> Diagnostic {
    let error = word.error(format!("the field {word} lacks its width"));
    match nearest(word.text(), ["header", "kind", "payload"]) {
        Some(keyword) => error.with_help(format!("give it in bits; or did you mean `{keyword}`?")),
        None => error.with_help("write the name and then the width in bits, such as `seq 32`"),
    }
}

fn parse_width(word: Word<'_>) -> Result<usize, Diagnostic> {
    // Plain digits only: in `4K` or `8b`, the letter is not what the writer thinks.
    if !word.text().bytes().all(|digit| digit.is_ascii_digit()) {
        return Err(word
            .error(format!("{word} is not a width"))
            .with_help("give the number of bits alone, such as 24"));
    }
    match word.text().parse() {
        Ok(0) => Err(word.error("a field has at least one bit")),
        Ok(width) if width <= MAX_DECLARED_HEADER_BYTES * 8 => Ok(width),
        _ => Err(word.error(format!(
            "this is past the limit of {MAX_DECLARED_HEADER_BYTES} bytes in a header"
        ))),
    }
}

/// Why a field of this shape cannot have this place and width.
fn misfit(shape: Shape, offset: usize, width: usize) -> Option<String> {
    let exactly =
        |bits| (width != bits).then(|| format!("this format needs {bits} bits, not {width}"));
    let own = match shape {
        Shape::Bytes | Shape::Text => {
            let is_whole = offset.is_multiple_of(8) && width.is_multiple_of(8);
            return (!is_whole).then(|| {
                format!(
                    "bytes and text are whole bytes, and this is {width} bits from bit {offset}"
                )
            });
        }
        Shape::Mac => exactly(48),
        Shape::Ipv4 => exactly(32),
        Shape::Ipv6 => exactly(128),
        Shape::Guid => exactly(64),
        Shape::Decimal if width > 64 => {
            Some("a number of more than 64 bits is shown as hex".into())
        }
        _ => None,
    };
    own.or_else(|| {
        (offset % 8 + width > WIDEST_NUMBER)
            .then(|| "a number lies within 16 bytes; split the field, or make it `bytes`".into())
    })
}

/// `default=N`, or a name for a value.
fn add_value(field: &mut FieldLine, word: Word<'_>) -> Result<(), Diagnostic> {
    let (name, value) = word.split_once("=").ok_or_else(|| {
        stray(word).with_help("after the format come default=N and NAME=N; start a comment with #")
    })?;
    if field.shape.is_string() {
        return Err(word.error("bytes and text have no default and no named values"));
    }
    let number: u128 = parse_number(value)?;
    if number > bits::max(field.width) {
        return Err(value.error(format!("{value} does not fit {} bits", field.width)));
    }
    if name.is("default") {
        field.default = number;
        return Ok(());
    }
    if field.width > 64 || !matches!(field.shape, Shape::Decimal | Shape::Hex) {
        return Err(word.error("only a number of up to 64 bits can have named values"));
    }
    let spelling = syntax::name(name, '-')?;
    if name.is("random") {
        return Err(name.error("`random` means a sweep").with_help("choose another name"));
    } else if field.names.iter().any(|(earlier, _)| same_name(earlier, &spelling)) {
        return Err(twice(name));
    }
    within_limit(word, field.names.len(), MAX_NAMED_VALUES, "named values in a field")?;
    field.names.push((spelling, number as u64));
    Ok(())
}
