//! What a variable or an expression can hold, and what may name it.

use std::net::IpAddr;

use ibraw_packets::language::{PayloadText, Word, parse_number, parse_payload};
use ibraw_packets::render::{push_hex_bytes, push_text};
use ibraw_packets::{Diagnostic, Payload};

use crate::limits::MAX_VALUE_BYTES;

/// Names that no variable can have, since expressions give them a meaning of their own.
pub(crate) const RESERVED: [&str; 3] = ["random", "number", "payload"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Value {
    /// Worked out, or taken from a frame.
    Number(i128),
    /// As it was typed.
    Text(String),
    Bytes(Vec<u8>),
    /// The bytes of a field that holds text, with the zeros that fill it up.
    TextField(Vec<u8>),
}

impl Value {
    /// `place` is blamed if it is no number.
    pub(crate) fn number(&self, place: Word<'_>) -> Result<i128, Diagnostic> {
        match self {
            Self::Number(number) => Ok(*number),
            Self::Text(text) => parse_number(Word::new(text)).map_err(|_| {
                place.error(format!("{place} is {}, which is not a number", Word::new(text)))
            }),
            Self::Bytes(_) | Self::TextField(_) => Err(place
                .error(format!("{place} is bytes, not a number"))
                .with_help("number(BYTES) reads them as a big-endian one")),
        }
    }

    /// Text is read as a payload is.
    pub(crate) fn bytes(self, place: Word<'_>) -> Result<Vec<u8>, Diagnostic> {
        match self {
            Self::Bytes(bytes) | Self::TextField(bytes) => Ok(bytes),
            Self::Text(text) => {
                parse_bytes(Word::new(&text), 0).map_err(|error| error.with_span(place.span()))
            }
            Self::Number(_) => Err(place.error(format!("{place} is a number, not bytes"))),
        }
    }

    /// Appends it as the frame language reads it.
    pub(crate) fn write(&self, out: &mut String) {
        match self {
            Self::Number(number) => out.push_str(&number.to_string()),
            Self::Text(text) => out.push_str(text),
            Self::Bytes(bytes) | Self::TextField(bytes) => {
                out.push_str("hex:");
                push_hex_bytes(out, bytes);
            }
        }
    }

    /// Appends it for a person to read.
    pub(crate) fn print(&self, out: &mut String) {
        match self {
            Self::TextField(bytes) => push_text(out, without_fill(bytes)),
            _ => self.write(out),
        }
    }

    /// Numbers and addresses compare by value, bytes by content, and other text in any letter case.
    pub(crate) fn equals(&self, other: &Self, place: Word<'_>) -> Result<bool, Diagnostic> {
        let address = |text: &str| text.parse::<IpAddr>().map(|address| address.to_canonical());
        let content = |value: &Self| match value {
            Self::TextField(bytes) => Ok(without_fill(bytes).to_vec()),
            Self::Text(text) => Ok(value.clone().bytes(place).unwrap_or(text.clone().into())),
            _ => value.clone().bytes(place),
        };
        Ok(match (self, other) {
            (Self::Text(left), Self::Text(right)) => {
                match (self.number(place), other.number(place)) {
                    (Ok(left), Ok(right)) => left == right,
                    _ => match (address(left), address(right)) {
                        (Ok(left), Ok(right)) => left == right,
                        _ => left.eq_ignore_ascii_case(right),
                    },
                }
            }
            (Self::Number(_), _) | (_, Self::Number(_)) => {
                self.number(place)? == other.number(place)?
            }
            _ => content(self)? == content(other)?,
        })
    }
}

pub(crate) fn is_printable(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| byte.is_ascii_graphic() || *byte == b' ')
}

fn without_fill(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1)]
}

/// Any form of payload but `file:`. `seed` decides what `random:` gives.
pub(crate) fn parse_bytes(word: Word<'_>, seed: u64) -> Result<Vec<u8>, Diagnostic> {
    let payload = match parse_payload(word)? {
        PayloadText::Ready(Payload::Random { len, .. }) => Payload::Random { len, seed },
        PayloadText::Ready(payload) => payload,
        _ => {
            return Err(word
                .error("a file can only be a whole payload")
                .with_help("use hex: or text:"));
        }
    };
    if payload.size() > MAX_VALUE_BYTES as u64 {
        return Err(
            word.error(format!("this is past the limit of {MAX_VALUE_BYTES} bytes in a value"))
        );
    }
    payload.to_vec().map_err(|error| word.error(error.to_string()))
}

/// The name of a variable, in lower case.
pub(crate) fn parse_name(word: Word<'_>) -> Result<String, Diagnostic> {
    let name = word.text().to_ascii_lowercase();
    let is_plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if !is_plain || name.chars().next().is_none_or(|first| first.is_ascii_digit()) {
        let help = "use letters, digits and underscores; `default` sets a field for later frames";
        return Err(word.error(format!("{word} cannot name a variable")).with_help(help));
    }
    if RESERVED.contains(&name.as_str()) {
        return Err(word
            .error(format!("{word} has a meaning of its own"))
            .with_help("choose another name"));
    }
    Ok(name)
}
