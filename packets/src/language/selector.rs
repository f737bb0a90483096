//! What `--fields` prints and filters compare: a field, or a fact about the whole frame.

use super::names::unknown_name;
use super::{Diagnostic, FieldName, Word, parse_number};
use crate::render::{push_decimal, push_field, push_hex, push_hex_bytes, push_time};
use crate::{Direction, MAX_FRAME_BYTES, Packet};

/// Something that can be read from a frame, by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Selector {
    /// A header's field.
    Field(FieldName),
    /// `frame`: its number in the input, from 1.
    Frame,
    /// `time`: seconds since the epoch.
    Time,
    /// `len`: its length on the wire.
    Len,
    /// `kind`.
    Kind,
    /// `wire`.
    Wire,
    /// `icrc`: ok, bad or unknown.
    Icrc,
    /// `vcrc`: ok, bad or unknown.
    Vcrc,
    /// `payload`, in hex.
    Payload,
    /// `payload_len`.
    PayloadLen,
    /// `payload[4]` or `payload[0..4]`: up to eight bytes, as a big-endian number.
    #[non_exhaustive]
    PayloadBytes {
        /// Bytes from the payload's start.
        start: usize,
        /// How many.
        len: usize,
    },
    /// `interface`: which of the recording's interfaces saw it, or the side of a bridge, from 0.
    Interface,
    /// `direction`: in or out, if the recording says.
    Direction,
}

const FACTS: [(&str, Selector); 11] = [
    ("frame", Selector::Frame),
    ("time", Selector::Time),
    ("len", Selector::Len),
    ("kind", Selector::Kind),
    ("wire", Selector::Wire),
    ("icrc", Selector::Icrc),
    ("vcrc", Selector::Vcrc),
    ("payload", Selector::Payload),
    ("payload_len", Selector::PayloadLen),
    ("interface", Selector::Interface),
    ("direction", Selector::Direction),
];

impl Selector {
    /// Reads `header.field`, or the name of a fact.
    pub fn parse(word: Word<'_>) -> Result<Self, Diagnostic> {
        if let Some(slice) = word.strip_prefix("payload[") {
            return Self::parse_slice(word, slice);
        }
        if word.text().contains('.') {
            return FieldName::parse(word).map(Self::Field);
        }
        let fact = FACTS.iter().find(|(name, _)| word.is(name));
        fact.map(|(_, fact)| *fact).ok_or_else(|| unknown_name(word, &FACTS.map(|(name, _)| name)))
    }

    /// `slice` is what follows the bracket. Its end is left out, as in a script's slices.
    fn parse_slice(word: Word<'_>, slice: Word<'_>) -> Result<Self, Diagnostic> {
        let refuse = |problem: &str| {
            word.error(format!("{word} {problem}"))
                .with_help("write payload[4] for one byte, or payload[0..4] for bytes 0 to 3")
        };
        let inside = slice.text().strip_suffix(']').ok_or_else(|| refuse("does not end in `]`"))?;
        let (start, end): (usize, usize) = match slice.part(inside).split_once("..") {
            Some((start, end)) => (parse_number(start)?, parse_number(end)?),
            None => parse_number(slice.part(inside)).map(|at: usize| (at, at.saturating_add(1)))?,
        };
        match end.saturating_sub(start) {
            _ if end > MAX_FRAME_BYTES => {
                Err(refuse(&format!("is past the limit of {MAX_FRAME_BYTES} bytes in a frame")))
            }
            0 => Err(refuse("has no bytes")),
            len @ ..=8 => Ok(Self::PayloadBytes { start, len }),
            _ => Err(refuse("is past the limit of 8 bytes in a number")),
        }
    }

    /// The names without a dot.
    pub fn facts() -> impl Iterator<Item = &'static str> {
        FACTS.iter().map(|(name, _)| *name)
    }

    /// Appends the value in frame `number`, always in one radix and never as a name. Appends
    /// nothing if the frame lacks it.
    #[inline]
    pub fn write(&self, number: u64, packet: &Packet<'_>, out: &mut String) {
        match self {
            Self::Field(name) => {
                if let Some((path, header)) = name.find(packet) {
                    push_field(out, path, header);
                }
            }
            Self::Frame => push_decimal(out, number),
            Self::Time => push_time(out, packet.record().time),
            Self::Len => push_decimal(out, packet.record().orig_len.into()),
            Self::Kind => out.push_str(packet.kind().name()),
            Self::Wire => out.extend(packet.wire().map(|wire| wire.name())),
            Self::Icrc => out.extend(packet.icrc().map(|verdict| verdict.name())),
            Self::Vcrc => out.extend(packet.vcrc().map(|verdict| verdict.name())),
            Self::Payload => push_hex_bytes(out, packet.payload()),
            Self::PayloadLen => push_decimal(out, packet.payload_len() as u64),
            Self::PayloadBytes { start, len } => {
                payload_number(packet, *start, *len).into_iter().for_each(|it| push_hex(out, it))
            }
            Self::Interface => push_decimal(out, packet.record().interface.into()),
            Self::Direction => out.extend(packet.record().direction.map(direction_name)),
        }
    }
}

/// `None` if the recorded payload lacks one of the bytes.
pub(super) fn payload_number(packet: &Packet<'_>, start: usize, len: usize) -> Option<u64> {
    let bytes = packet.payload().get(start..)?.get(..len)?;
    Some(bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)))
}

pub(crate) fn direction_name(direction: Direction) -> &'static str {
    match direction {
        Direction::Inbound => "in",
        Direction::Outbound => "out",
    }
}

impl core::str::FromStr for Selector {
    type Err = Diagnostic;

    /// Reads a name as `--fields` does: `bth.psn`, `time`, `kind`.
    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        Self::parse(Word::new(text))
    }
}

impl core::fmt::Display for Selector {
    fn fmt(&self, out: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        match self {
            Self::Field(name) => name.fmt(out),
            Self::PayloadBytes { start, len: 1 } => write!(out, "payload[{start}]"),
            Self::PayloadBytes { start, len } => write!(out, "payload[{start}..{}]", start + len),
            fact => out.write_str(
                FACTS.iter().find(|(_, known)| known == fact).map_or("", |(name, _)| name),
            ),
        }
    }
}
