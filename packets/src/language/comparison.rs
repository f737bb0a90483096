//! One comparison in a filter.

use core::cmp::Ordering;

use super::names::{choose, parse_wire};
use super::quantity::parse_time;
use super::selector::payload_number;
use super::sweep::Span;
use super::value::{parse_bytes, parse_scalar};
use super::{Diagnostic, FieldName, Selector, Word, parse_kind, parse_number, parse_value};
use crate::crc::Verdict;
use crate::headers::Operation;
use crate::layout::{FieldPath, Shape, bits};
use crate::{Direction, Kind, Packet, Value, Wire, without_trailing_zeros};

#[derive(Clone, Debug)]
pub(super) struct Comparison {
    selector: Selector,
    expected: Expected,
    /// For `!=`. A frame that lacks the field fails either way.
    negated: bool,
}

#[derive(Clone, Debug)]
enum Expected {
    /// Each span comes with the width of the field that it is for, to tell IP versions apart.
    Within {
        spans: Vec<(Span, Option<usize>)>,
        mask: u128,
    },
    Ordered {
        bound: u128,
        width: Option<usize>,
        mask: u128,
        passes: [Ordering; 2],
    },
    Whole(Value),
    Kinds(Vec<Kind>),
    Wires(Vec<Wire>),
    Verdicts(Vec<Verdict>),
    Directions(Vec<DirectionTest>),
}

/// Whether a frame goes that way; `None` if it does not say.
type DirectionTest = fn(&Packet<'_>) -> Option<bool>;

/// By the interface that recorded it, by the side of a bridge that it came in on, and by its opcode.
const DIRECTIONS: [(&str, DirectionTest); 6] = [
    ("in", |packet| Some(packet.record().direction? == Direction::Inbound)),
    ("out", |packet| Some(packet.record().direction? == Direction::Outbound)),
    ("a-to-b", |packet| Some(packet.record().interface == 0)),
    ("b-to-a", |packet| Some(packet.record().interface == 1)),
    ("request", |packet| packet.operation().map(Operation::is_request)),
    ("response", |packet| packet.operation().map(Operation::is_response)),
];

impl Comparison {
    pub(super) fn kind(kind: Kind) -> Self {
        Self { selector: Selector::Kind, expected: Expected::Kinds(vec![kind]), negated: false }
    }

    pub(super) fn parse(
        selector: Selector,
        mask: Option<Word<'_>>,
        operator: Word<'_>,
        value: Word<'_>,
    ) -> Result<Self, Diagnostic> {
        let passes = match operator.text() {
            "<" => Some([Ordering::Less; 2]),
            "<=" => Some([Ordering::Less, Ordering::Equal]),
            ">" => Some([Ordering::Greater; 2]),
            ">=" => Some([Ordering::Greater, Ordering::Equal]),
            _ => None,
        };
        let expected = match Expected::unordered(selector, value)? {
            Some(_) if passes.is_some() || mask.is_some() => {
                return Err(operator
                    .error(format!("{selector} is not a number"))
                    .with_help("compare it with == or !="));
            }
            Some(expected) => expected,
            None => {
                let mask = mask
                    .map_or(Ok(u128::MAX), |mask| number(selector, mask).map(|(mask, _)| mask))?;
                match passes {
                    Some(passes) => number(selector, value)
                        .map(|(bound, width)| Expected::Ordered { bound, width, mask, passes })?,
                    None => {
                        Expected::Within { spans: each(value, |part| span(selector, part))?, mask }
                    }
                }
            }
        };
        Ok(Self { selector, expected, negated: operator.text() == "!=" })
    }

    /// The bytes of the payload that it compares with.
    pub(super) fn payload_len(&self) -> usize {
        match (&self.expected, self.selector) {
            (Expected::Whole(Value::Bytes(bytes)), Selector::Payload) => bytes.len(),
            _ => 0,
        }
    }

    pub(super) fn matches(&self, number: u64, packet: &Packet<'_>) -> bool {
        self.compare(number, packet).is_some_and(|passes| passes != self.negated)
    }

    fn compare(&self, frame: u64, packet: &Packet<'_>) -> Option<bool> {
        Some(match (&self.expected, self.selector) {
            (Expected::Within { spans, mask }, _) => {
                let (found, own) = self.number(frame, packet)?;
                spans.iter().any(|(span, width)| *width == own && span.contains(found & mask))
            }
            (Expected::Ordered { bound, width, mask, passes }, _) => {
                let (found, own) = self.number(frame, packet)?;
                *width == own && passes.contains(&(found & mask).cmp(bound))
            }
            (Expected::Whole(value), Selector::Field(name)) => {
                let (path, header) = name.find(packet)?;
                Value::read(path, header)? == *value
            }
            (Expected::Whole(value), _) => {
                matches!(value, Value::Bytes(bytes) if bytes == packet.payload())
            }
            (Expected::Kinds(kinds), _) => kinds.iter().any(|kind| kind.covers(packet.kind())),
            (Expected::Directions(tests), _) => {
                tests.iter().filter_map(|test| test(packet)).max()?
            }
            (Expected::Wires(wires), _) => wires.contains(&packet.wire()?),
            (Expected::Verdicts(verdicts), Selector::Vcrc) => verdicts.contains(&packet.vcrc()?),
            (Expected::Verdicts(verdicts), _) => verdicts.contains(&packet.icrc()?),
        })
    }

    fn number(&self, frame: u64, packet: &Packet<'_>) -> Option<(u128, Option<usize>)> {
        let fact = match self.selector {
            Selector::Field(name) => {
                let (path, header) = name.find(packet)?;
                return Some((path.get(header)?, Some(path.width())));
            }
            Selector::Time => packet.record().time.0,
            Selector::Len => packet.record().orig_len.into(),
            Selector::PayloadLen => packet.payload_len() as u64,
            Selector::PayloadBytes { start, len } => payload_number(packet, start, len)?,
            Selector::Interface => packet.record().interface.into(),
            _ => frame,
        };
        Some((fact.into(), None))
    }
}

impl Expected {
    /// `None` if the selector gives a number.
    fn unordered(selector: Selector, value: Word<'_>) -> Result<Option<Self>, Diagnostic> {
        let verdicts =
            [Verdict::Ok, Verdict::Bad, Verdict::Unknown].map(|verdict| (verdict.name(), verdict));
        Ok(Some(match selector {
            Selector::Kind => Self::Kinds(each(value, parse_kind)?),
            Selector::Wire => Self::Wires(each(value, parse_wire)?),
            Selector::Direction => {
                Self::Directions(each(value, |part| choose(part, "a direction", &DIRECTIONS))?)
            }
            Selector::Icrc | Selector::Vcrc => {
                Self::Verdicts(each(value, |part| choose(part, "a CRC's state", &verdicts))?)
            }
            Selector::Payload => Self::Whole(Value::Bytes(parse_bytes(value)?)),
            Selector::Field(name) if !name.path_for("").is_number() => {
                Self::Whole(as_read(name, value)?)
            }
            _ => return Ok(None),
        }))
    }
}

/// A string or an array as [`Value::read`] would give it back.
fn as_read(name: FieldName, word: Word<'_>) -> Result<Value, Diagnostic> {
    Ok(match parse_value(name.path_for(""), word)? {
        Value::Bytes(bytes) => Value::Bytes(without_trailing_zeros(&bytes).to_vec()),
        Value::List(list) => Value::list(list),
        number => number,
    })
}

fn each<'a, T>(
    list: Word<'a>,
    parse: impl Fn(Word<'a>) -> Result<T, Diagnostic>,
) -> Result<Vec<T>, Diagnostic> {
    list.split(',').map(parse).collect()
}

fn field(selector: Selector, word: Word<'_>) -> Option<FieldPath> {
    match selector {
        Selector::Field(name) => Some(name.path_for(word.text())),
        _ => None,
    }
}

fn number(selector: Selector, word: Word<'_>) -> Result<(u128, Option<usize>), Diagnostic> {
    match field(selector, word) {
        Some(path) => Ok((parse_scalar(path, word)?, Some(path.width()))),
        None if selector == Selector::Time => Ok((parse_time(word)?.0.into(), None)),
        None => match (parse_number(word)?, selector) {
            (number, Selector::PayloadBytes { len, .. }) if number > bits::max(len * 8) => {
                Err(word
                    .error(format!("{word} does not fit {selector}, which has {} bits", len * 8))
                    .with_help("a slice leaves its end out: payload[0..4] is four bytes"))
            }
            (number, _) => Ok((number, None)),
        },
    }
}

/// A value, a range, or an address with a prefix length.
fn span(selector: Selector, word: Word<'_>) -> Result<(Span, Option<usize>), Diagnostic> {
    let path = field(selector, word);
    let width = path.map(|path| path.width());
    let address =
        path.filter(|path| matches!(path.field().shape, Shape::Mac | Shape::Ipv4 | Shape::Ipv6));
    let (Some(path), Some((network, length))) = (address, word.split_once("/")) else {
        return Ok((Span::parse(word, |end| number(selector, end).map(|(end, _)| end))?, width));
    };
    // An IPv4 network in a GID field stands for its mapped form.
    let written = if network.text().contains([':', '-']) { path.width() } else { 32 };
    let host_bits = written.checked_sub(parse_number(length)?);
    let host = bits::max(
        host_bits.ok_or_else(|| length.error(format!("this address has only {written} bits")))?,
    );
    let network = parse_scalar(path, network)?;
    Ok((Span { first: network & !host, last: network | host, step: 1 }, width))
}
