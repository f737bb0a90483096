//! The text of field values, payloads and CRCs.

use core::net::{IpAddr, Ipv4Addr};

use super::names::choose;
use super::{Diagnostic, Word, parse_number};
use crate::build::Assignment;
use crate::headers::Bth;
use crate::layout::{FieldPath, Scalar, Shape};
use crate::{BuildError, Crc, MAX_FRAME_BYTES, Mac, Payload, Value, registry};

/// Reads a field's value: a number, an address, a name, a string, or an array's elements.
pub fn parse_value(field: FieldPath, word: Word<'_>) -> Result<Value, Diagnostic> {
    let value = match field.field().shape {
        Shape::Text if !has_form(word) => Value::Bytes(unescape(word)?),
        Shape::Text | Shape::Bytes => Value::Bytes(parse_bytes(word)?),
        _ if field.is_number() => Value::Number(parse_scalar(field, word)?),
        _ => Value::List(
            word.split(',')
                .map(|element| parse_scalar(field, element))
                .collect::<Result<_, _>>()?,
        ),
    };
    let assignment = Assignment { path: field, value };
    assignment.check().map_err(|error| Diagnostic::from_build(word.span(), error))?;
    Ok(assignment.value)
}

/// Reads one number for a field, and checks that it fits.
pub(crate) fn parse_scalar(field: FieldPath, word: Word<'_>) -> Result<u128, Diagnostic> {
    let text = word.text();
    let refuse = |what: &str, example: &str| {
        word.error(format!("{word} is not {what}"))
            .with_help(format!("{field} looks like {example}"))
    };
    let is_hex = word.strip_prefix("0x").is_some();
    let number = match field.field().shape {
        _ if text.is_empty() => return Err(word.error(format!("{field} lacks its value"))),
        Shape::Mac if !is_hex => Mac::to_bits(
            Mac::parse(text).ok_or_else(|| refuse("a MAC address", "02:00:00:00:00:01"))?,
        ),
        Shape::Ipv4 if !is_hex => {
            let address: Ipv4Addr =
                text.parse().map_err(|_| refuse("an IP address", "10.0.0.2 or fd00::2"))?;
            address.to_bits().into()
        }
        Shape::Ipv6 if !is_hex && text != "0" => match text.parse() {
            Ok(IpAddr::V4(address)) => address.to_ipv6_mapped().to_bits(),
            Ok(IpAddr::V6(address)) => address.to_bits(),
            Err(_) => return Err(refuse("an IPv6 address or a GID", "fe80::2:c903:0:1491")),
        },
        Shape::Guid if text.contains(':') => parse_guid(text)
            .ok_or_else(|| refuse("a GUID", "0x0002c90300001491 or 0002:c903:0000:1491"))?,
        Shape::Named(names) => parse_named(field, names, word)?,
        _ if field.width() == 1 && word.is("true") => 1,
        _ if field.width() == 1 && word.is("false") => 0,
        _ => parse_number(word)?,
    };
    if number > field.max() {
        return Err(Diagnostic::from_build(word.span(), BuildError::too_wide(field, number)));
    }
    Ok(number)
}

fn parse_guid(text: &str) -> Option<u128> {
    let digits = text.replace(':', "");
    let whole = digits.len() == 16 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    u128::from_str_radix(&digits, 16).ok().filter(|_| whole)
}

/// Flags may be joined by `+`.
fn parse_named(
    field: FieldPath,
    names: &[(&str, u64)],
    word: Word<'_>,
) -> Result<u128, Diagnostic> {
    if field == Bth::OPCODE.path()
        && !word.text().starts_with(|first: char| first.is_ascii_digit())
        && let Some(kind) = registry::kinds().find(|kind| word.is(kind.name))
    {
        return Ok(kind.opcode.into());
    }
    let one = |part: Word<'_>| match names.iter().find(|(name, _)| part.is(name)) {
        Some((_, value)) => Ok(u128::from(*value)),
        None if part.text().starts_with(|first: char| first.is_ascii_digit() || first == '-') => {
            parse_number(part)
        }
        None => {
            let help = format!("`ibraw fields {}` lists the names", field.layout().name);
            let error = part.error(format!("{field} has no value called {part}"));
            Err(error.with_nearest(part.text(), names.iter().map(|(name, _)| name), help))
        }
    };
    word.split('+').try_fold(0, |flags, part| Ok(flags | one(part)?))
}

/// A payload as the text gives it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum PayloadText {
    /// All but `file:`. A random one has the seed 0.
    Ready(Payload<'static>),
    /// `file:PATH`, which the caller opens.
    File(String),
}

#[derive(Clone, Copy)]
enum Form {
    Text,
    Hex,
    File,
    Zero,
    Count,
    Random,
}

const FORMS: [(&str, Form); 6] = [
    ("text", Form::Text),
    ("hex", Form::Hex),
    ("file", Form::File),
    ("zero", Form::Zero),
    ("count", Form::Count),
    ("random", Form::Random),
];

fn has_form(word: Word<'_>) -> bool {
    word.strip_prefix("text:").or(word.strip_prefix("hex:")).is_some()
}

/// Reads `text:hi`, `hex:00ff`, `file:PATH`, `zero:4K`, `count:64` or `random:1M`.
pub fn parse_payload(word: Word<'_>) -> Result<PayloadText, Diagnostic> {
    let (form, rest) = word.split_once(":").ok_or_else(|| {
        word.error(format!("{word} does not say what form it has"))
            .with_help("write text:hi, hex:00ff, file:PATH, zero:4K, count:64 or random:1M")
    })?;
    Ok(PayloadText::Ready(match choose(form, "a form of payload", &FORMS)? {
        Form::Text => unescape(rest)?.into(),
        Form::Hex => parse_hex(rest)?.into(),
        Form::Zero => Payload::Zero(parse_number(rest)?),
        Form::Count => Payload::Count(parse_number(rest)?),
        Form::Random => Payload::Random { len: parse_number(rest)?, seed: 0 },
        Form::File => {
            let path = String::from_utf8(unescape(rest)?)
                .map_err(|_| rest.error("this path is not UTF-8"))?;
            return Ok(PayloadText::File(path));
        }
    }))
}

/// Reads a short string of bytes: plain hex digits, or a payload form other than `file:`.
pub(crate) fn parse_bytes(word: Word<'_>) -> Result<Vec<u8>, Diagnostic> {
    if word.split_once(":").is_none_or(|(form, _)| form.text().len() <= 2) {
        return parse_hex(word);
    }
    match parse_payload(word)? {
        PayloadText::Ready(payload) if payload.size() <= MAX_FRAME_BYTES as u64 => {
            payload.to_vec().map_err(|error| word.error(error.to_string()))
        }
        PayloadText::Ready(_) => {
            Err(word.error(format!("this is past the limit of {MAX_FRAME_BYTES} bytes in a frame")))
        }
        PayloadText::File(_) => Err(word
            .error("only a frame's own payload can come from a file")
            .with_help("use hex: or text:")),
    }
}

fn parse_hex(word: Word<'_>) -> Result<Vec<u8>, Diagnostic> {
    let digits = word.strip_prefix("0x").unwrap_or(word);
    let mut bytes = Vec::with_capacity(digits.text().len() / 2);
    let mut high = None;
    for (at, letter) in
        digits.text().char_indices().filter(|(_, letter)| !matches!(letter, ':' | '-' | '_'))
    {
        let digit = letter.to_digit(16).ok_or_else(|| {
            let place = digits.part(&digits.text()[at..at + letter.len_utf8()]);
            place
                .error(format!("{place} is not a hex digit"))
                .with_help("for text, write text:hello")
        })? as u8;
        match high.take() {
            Some(high) => bytes.push(high << 4 | digit),
            None => high = Some(digit),
        }
    }
    match high {
        Some(_) => {
            Err(word.error("this has an odd number of hex digits").with_help("each byte takes two"))
        }
        None => Ok(bytes),
    }
}

fn unescape(word: Word<'_>) -> Result<Vec<u8>, Diagnostic> {
    let mut parts = word.split('%');
    let mut bytes = parts.next().map_or(Vec::new(), |plain| plain.text().into());
    for part in parts {
        let code =
            part.text().get(..2).filter(|code| code.bytes().all(|digit| digit.is_ascii_hexdigit()));
        bytes.push(code.and_then(|code| u8::from_str_radix(code, 16).ok()).ok_or_else(|| {
            let start = part.span().start;
            Diagnostic::new(start - 1..start, "`%` must be followed by two hex digits")
                .with_help("write %20 for a space and %25 for a percent sign")
        })?);
        bytes.extend_from_slice(&part.text().as_bytes()[2..]);
    }
    Ok(bytes)
}

/// Reads `ok`, `bad`, or `0x` and the `SIZE` bytes in wire order.
pub(crate) fn parse_crc<T, const SIZE: usize>(
    word: Word<'_>,
    from_wire: fn([u8; SIZE]) -> T,
) -> Result<Crc<T>, Diagnostic> {
    if word.is("bad") {
        return Ok(Crc::Bad);
    }
    if word.is("ok") || word.is("right") {
        return Ok(Crc::Right);
    }
    let number = Some(word).filter(|word| word.is("0") || word.strip_prefix("0x").is_some());
    let number = number
        .and_then(|word| parse_number::<u64>(word).ok())
        .filter(|number| number >> (SIZE * 8) == 0);
    let bytes = number.and_then(|number| number.to_be_bytes().last_chunk().copied());
    bytes.map(|bytes| Crc::Value(from_wire(bytes))).ok_or_else(|| {
        word.error(format!("{word} is not a CRC of {} bits", SIZE * 8))
            .with_help(format!("write bad, ok, or 0x and {} hex digits in wire order", SIZE * 2))
    })
}

/// Reads `BYTE.BIT`, or several parted by commas.
pub(crate) fn parse_flips(word: Word<'_>) -> Result<Vec<(usize, u8)>, Diagnostic> {
    let one = |flip: Word<'_>| {
        let help =
            "write BYTE.BIT, such as flip=54.0; bits count from 0, the least significant, to 7";
        let malformed = || flip.error(format!("{flip} is not a bit of the frame")).with_help(help);
        let (byte, bit) = flip.split_once(".").ok_or_else(malformed)?;
        Ok((
            parse_number(byte)?,
            parse_number(bit).ok().filter(|bit| *bit < 8).ok_or_else(malformed)?,
        ))
    };
    word.split(',').map(one).collect()
}
