//! What `--fields` prints and filters compare: a field, or a fact about the whole frame.

use super::names::unknown_name;
use super::{Diagnostic, FieldName, Word};
use crate::Packet;
use crate::render::{push_decimal, push_field, push_hex_bytes, push_time};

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
}

const FACTS: [(&str, Selector); 9] = [
    ("frame", Selector::Frame),
    ("time", Selector::Time),
    ("len", Selector::Len),
    ("kind", Selector::Kind),
    ("wire", Selector::Wire),
    ("icrc", Selector::Icrc),
    ("vcrc", Selector::Vcrc),
    ("payload", Selector::Payload),
    ("payload_len", Selector::PayloadLen),
];

impl Selector {
    /// Reads `header.field`, or the name of a fact.
    pub fn parse(word: Word<'_>) -> Result<Self, Diagnostic> {
        if word.text().contains('.') {
            return FieldName::parse(word).map(Self::Field);
        }
        let fact = FACTS.iter().find(|(name, _)| word.is(name));
        fact.map(|(_, fact)| *fact).ok_or_else(|| unknown_name(word, &FACTS.map(|(name, _)| name)))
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
        }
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
            fact => out.write_str(
                FACTS.iter().find(|(_, known)| known == fact).map_or("", |(name, _)| name),
            ),
        }
    }
}
