//! What a frame must be like: a kind, field values and a filter.

use std::fmt::Write;
use std::ops::Range;
use std::time::Duration;

use ibraw_packets::crc::Verdict;
use ibraw_packets::headers::{Aeth, Syndrome};
use ibraw_packets::language::{
    Environment, FieldName, PayloadText, Selector, Word, parse_duration, parse_number,
    parse_payload, words,
};
use ibraw_packets::layout::Layout;
use ibraw_packets::render::{push_hex_bytes, push_number, push_text, value_name};
use ibraw_packets::{Diagnostic, Filter, Kind, Packet};

use crate::limits::MAX_WAITING_BYTES;
use crate::received::{Received, summary};
use crate::value::is_printable;

/// Bytes of a payload, and characters of any other value, in a table's cell.
const SHOWN_BYTES: usize = 16;
const SHOWN_TEXT_BYTES: usize = 96;
const SHOWN_CHARACTERS: usize = 48;
const JOINING: [&str; 4] = ["&&", "||", "and", "or"];

#[derive(Debug, Default)]
pub(crate) struct Pattern {
    tests: Vec<Test>,
    /// The value of `within=` or `for=`.
    pub(crate) time: Option<Duration>,
}

#[derive(Debug)]
struct Test {
    check: Check,
    expected: String,
    span: Range<usize>,
    /// The pattern names a header at the payload's start, so as in `send`, `payload=` is the rest.
    skips_headers: Option<&'static Layout>,
}

#[derive(Debug)]
enum Check {
    Kind(Kind),
    Payload(Vec<u8>),
    PayloadLen(usize),
    Value(Selector, Filter),
    Filter(Filter),
    /// The ICRC or the VCRC is not wrong.
    Sealed(Selector),
}

impl Pattern {
    /// Reads `[KIND] [NAME=VALUE]... [[if] FILTER]`. `time` names the setting that gives a time.
    pub(crate) fn parse(
        text: Word<'_>,
        time: Option<&str>,
        files: &mut dyn Environment,
    ) -> Result<Self, Diagnostic> {
        let mut pattern = Self::default();
        let mut words = words(text.text())
            .map(|word| Word::at(text.span().start + word.span().start, word.text()));
        let mut may_be_kind = true;
        while let Some(word) = words.next() {
            let starts_filter = words
                .clone()
                .next()
                .is_some_and(|next| JOINING.iter().any(|it| next.text().eq_ignore_ascii_case(it)));
            match (assignment(word), Kind::named(word.text())) {
                (Some((name, value)), _) if time.is_some_and(|time| name.is(time)) => {
                    pattern.time = Some(parse_duration(value)?);
                }
                (Some((name, _)), _) if !starts_filter && pattern.repeats_payload(name) => {
                    return Err(word.error("a frame has one payload").with_help("give it once"));
                }
                (Some((name, value)), _) if !starts_filter => {
                    pattern.push(Check::parse(name, value, files)?, value, word)
                }
                (_, Some(kind)) if may_be_kind && !starts_filter => {
                    pattern.push(Check::Kind(kind), word, word);
                    may_be_kind = false;
                }
                _ => {
                    let start = if word.is("if") { word.span().end } else { word.span().start };
                    let mut end = text.span().end;
                    let last = words.last().filter(|last| {
                        assignment(*last).zip(time).is_some_and(|((name, _), time)| name.is(time))
                    });
                    if let Some((name, value)) = last.and_then(assignment) {
                        (pattern.time, end) = (Some(parse_duration(value)?), name.span().start);
                    }
                    let filter = Word::at(
                        start,
                        &text.text()[start - text.span().start..end - text.span().start],
                    );
                    pattern.push(Check::Filter(Filter::parse_word(filter)?), filter, filter);
                    break;
                }
            }
        }
        let mut named = pattern.tests.iter().flat_map(Test::selectors);
        let skips_headers = named.find_map(|selector| {
            let Selector::Field(name) = selector else { return None };
            Some(name.path_for("").layout()).filter(|layout| {
                layout.is_storage() || (layout.is_declared() && layout.starts_payloads())
            })
        });
        pattern.tests.iter_mut().for_each(|test| test.skips_headers = skips_headers);
        Ok(pattern)
    }

    fn push(&mut self, check: Check, expected: Word<'_>, place: Word<'_>) {
        self.tests.push(Test {
            check,
            expected: expected.text().trim().to_owned(),
            span: place.span(),
            skips_headers: None,
        });
    }

    fn repeats_payload(&self, name: Word<'_>) -> bool {
        name.is("payload") && self.payload().is_some()
    }

    /// The value of `payload=`.
    pub(crate) fn payload(&self) -> Option<&[u8]> {
        self.tests.iter().find_map(|test| match &test.check {
            Check::Payload(bytes) => Some(&bytes[..]),
            _ => None,
        })
    }

    /// Whether it passes every frame.
    pub(crate) fn is_empty(&self) -> bool {
        self.tests.is_empty()
    }

    /// The kind, if it is one that takes several packets.
    pub(crate) fn message_kind(&self) -> Option<Kind> {
        self.tests.iter().find_map(|test| match test.check {
            Check::Kind(kind @ Kind::Message(_)) => Some(kind),
            _ => None,
        })
    }

    /// Adds that the ICRC and the VCRC must be right, unless the pattern names them.
    pub(crate) fn requiring_right_crcs(mut self) -> Self {
        for crc in [Selector::Icrc, Selector::Vcrc] {
            if !self.tests.iter().any(|test| test.selectors().contains(&crc)) {
                self.tests.push(Test {
                    check: Check::Sealed(crc),
                    expected: "ok".into(),
                    span: 0..usize::MAX,
                    skips_headers: None,
                });
            }
        }
        self
    }

    pub(crate) fn matches(&self, message: &Received) -> bool {
        self.first_difference(message).is_none()
    }

    /// Whether a test on one of the chosen fields holds for the message.
    pub(crate) fn selects_by(&self, is_chosen: fn(&str) -> bool, message: &Received) -> bool {
        let is_chosen = |selector: &Selector| is_chosen(&selector.to_string());
        self.tests.iter().any(|test| test.selectors().iter().any(is_chosen) && test.passes(message))
    }

    /// The first word that does not hold.
    pub(crate) fn first_difference(&self, message: &Received) -> Option<Range<usize>> {
        self.tests.iter().find(|test| !test.passes(message)).map(|test| test.span.clone())
    }

    /// The expected and the received values side by side; the expected alone if nothing came.
    pub(crate) fn table(&self, message: Option<&Received>) -> String {
        let mut rows = vec![(' ', ["field", "expected", "received"].map(String::from))];
        for test in &self.tests {
            let differs = message.is_some_and(|message| !test.passes(message));
            if differs || !matches!(test.check, Check::Sealed(_)) {
                rows.extend(
                    test.rows(message)
                        .into_iter()
                        .map(|row| (if differs { '!' } else { ' ' }, row)),
                );
            }
        }
        let width = |column: usize| {
            rows.iter().map(|(_, row)| row[column].chars().count()).max().unwrap_or(0)
        };
        let (mut table, names, values) = (String::new(), width(0), width(1));
        for (mark, [name, expected, received]) in &rows {
            let _ = writeln!(table, "{mark} {name:names$}  {expected:values$}  {received}");
        }
        message
            .iter()
            .for_each(|message| table += &format!("  received: {}\n", summary(&message.first())));
        table
    }
}

/// `name=value`, but not a filter's `name==value` or `name>=value`.
fn assignment(word: Word<'_>) -> Option<(Word<'_>, Word<'_>)> {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it))
    };
    word.split_once("=")
        .filter(|(name, value)| is_name(name.text()) && !value.text().starts_with('='))
}

impl Check {
    fn parse(
        name: Word<'_>,
        value: Word<'_>,
        files: &mut dyn Environment,
    ) -> Result<Self, Diagnostic> {
        let selector = Selector::parse(name)?;
        let is_syndrome = matches!(selector, Selector::Field(field) if field.path_for("") == Aeth::SYNDROME.path());
        let codes = |first: Syndrome| {
            format!("{}..{}", first.0 - first.code(), first.0 | Syndrome::ACK.code())
        };
        let wanted = match selector {
            Selector::Payload => return expected_payload(value, files).map(Self::Payload),
            Selector::PayloadLen => return parse_number(value).map(Self::PayloadLen),
            // Credits and the wait are the device's choice.
            _ if is_syndrome && value.is("ack") => codes(Syndrome::ACK),
            _ if is_syndrome && value.is("rnr-nak") => codes(Syndrome::RNR_NAK),
            _ => value.text().to_owned(),
        };
        let filter = Filter::parse(&format!("{} == \"{wanted}\"", name.text()));
        Ok(Self::Value(selector, filter.map_err(|error| error.with_span(value.span()))?))
    }
}

fn expected_payload(value: Word<'_>, files: &mut dyn Environment) -> Result<Vec<u8>, Diagnostic> {
    let payload = match parse_payload(value)? {
        PayloadText::Ready(ibraw_packets::Payload::Random { .. }) => {
            let help = "draw them first with `let data=random:64`, then send and expect $data";
            return Err(value.error("random bytes cannot be expected").with_help(help));
        }
        PayloadText::Ready(payload) => payload,
        PayloadText::File(path) => files.open(&path).map_err(|cause| value.error(cause))?,
        _ => return Err(value.error("this form of payload cannot be expected")),
    };
    if payload.size() > MAX_WAITING_BYTES as u64 {
        return Err(value.error(format!(
            "this is past the limit of {MAX_WAITING_BYTES} bytes in an expected message"
        )));
    }
    payload.to_vec().map_err(|error| value.error(error.to_string()))
}

impl Test {
    fn selectors(&self) -> &[Selector] {
        match &self.check {
            Check::Value(_, filter) | Check::Filter(filter) => filter.selectors(),
            _ => &[],
        }
    }

    fn payload_of(&self, message: &Received) -> Vec<u8> {
        let mut payload = message.payload();
        if let Some(first) = self.skips_headers.map(|layout| message.first_with(layout)) {
            payload.drain(..first.payload().len() - first.data().len());
        }
        payload
    }

    fn passes(&self, message: &Received) -> bool {
        match &self.check {
            // A message's last packet tells whether it has immediate data.
            Check::Kind(kind) => kind.covers(message.last().kind()),
            Check::Payload(bytes) => self.payload_of(message) == *bytes,
            Check::PayloadLen(length) => message.payload().len() == *length,
            Check::Value(selector, filter) => filter.matches(1, &packet_for(*selector, message)),
            Check::Filter(filter) => filter.matches(1, &message.first()),
            Check::Sealed(crc) => !message.packets().any(|packet| is_broken(*crc, &packet)),
        }
    }

    fn rows(&self, message: Option<&Received>) -> Vec<[String; 3]> {
        let found = |selector| message.map_or("-".into(), |message| shown(selector, message));
        let row = |selector: Selector, expected: &str| {
            [selector.to_string(), shortened(expected), found(selector)]
        };
        match (&self.check, message) {
            (Check::Payload(bytes), Some(message)) => {
                let is_text = Word::new(&self.expected).strip_prefix("text:").is_some();
                payload_rows(bytes, &self.payload_of(message), is_text)
            }
            (Check::Payload(_), None) => vec![row(Selector::Payload, &self.expected)],
            (Check::PayloadLen(_), _) => vec![row(Selector::PayloadLen, &self.expected)],
            (Check::Kind(_), _) => vec![row(Selector::Kind, &self.expected)],
            (Check::Value(selector @ Selector::Field(name), _), _) => {
                vec![row(*selector, &in_own_radix(*name, &self.expected))]
            }
            (Check::Value(selector, _) | Check::Sealed(selector), _) => {
                vec![row(*selector, &self.expected)]
            }
            (Check::Filter(filter), _) => {
                let verdict =
                    message.map_or("-".into(), |message| self.passes(message).to_string());
                let parts = filter
                    .selectors()
                    .iter()
                    .filter(|_| message.is_some())
                    .map(|selector| row(*selector, ""));
                std::iter::once(["filter".into(), shortened(&self.expected), verdict])
                    .chain(parts)
                    .collect()
            }
        }
    }
}

fn is_broken(crc: Selector, packet: &Packet<'_>) -> bool {
    let verdict = if crc == Selector::Icrc { packet.icrc() } else { packet.vcrc() };
    verdict == Some(Verdict::Bad) && !packet.record().reconstructed
}

/// The message's packet that this field or fact is read from.
fn packet_for(selector: Selector, message: &Received) -> Packet<'_> {
    match selector {
        Selector::Field(name) => message.holder(name),
        Selector::Icrc | Selector::Vcrc => message
            .packets()
            .find(|packet| is_broken(selector, packet))
            .unwrap_or_else(|| message.first()),
        Selector::Kind => message.last(),
        _ => message.first(),
    }
}

fn shown(selector: Selector, message: &Received) -> String {
    let (packet, mut text) = (packet_for(selector, message), String::new());
    match selector {
        Selector::PayloadLen => text = message.payload().len().to_string(),
        _ => selector.write(1, &packet, &mut text),
    }
    let Selector::Field(name) = selector else { return shortened(&text) };
    let Some((path, header)) = name.find(&packet) else { return "(absent)".into() };
    match path.get(header).and_then(|number| value_name(&packet, path, number)) {
        Some(name) => format!("{name} ({text})"),
        None => shortened(&text),
    }
}

/// Writes a computed number, which is decimal, in the radix of the received value beside it.
fn in_own_radix(name: FieldName, expected: &str) -> String {
    let shape = name.path_for(expected).field().shape;
    let Ok(number) = expected.parse() else { return expected.to_owned() };
    let mut text = String::new();
    push_number(&mut text, shape, number);
    text
}

pub(crate) fn shortened(text: &str) -> String {
    let mut short: String = text
        .chars()
        .take(SHOWN_CHARACTERS)
        .map(|it| if it.is_control() { ' ' } else { it })
        .collect();
    short.extend(text.chars().nth(SHOWN_CHARACTERS).map(|_| "..."));
    short
}

/// Shows both payloads from where they differ: as text if both are, and else in hex.
fn payload_rows(expected: &[u8], received: &[u8], is_text: bool) -> Vec<[String; 3]> {
    let is_text = is_text && is_printable(expected) && is_printable(received);
    let width = if is_text { SHOWN_TEXT_BYTES } else { SHOWN_BYTES };
    let push = if is_text { push_text } else { push_hex_bytes };
    let same = expected.iter().zip(received).take_while(|(left, right)| left == right).count();
    let start = if expected == received { 0 } else { same - same % width };
    let window = |bytes: &[u8]| {
        let mut text = String::new();
        push(&mut text, &bytes[start..bytes.len().min(start + width)]);
        let more = if bytes.len() > start + width { "..." } else { "" };
        format!("{text}{more} ({} bytes)", bytes.len()).trim_start().to_owned()
    };
    let name = if start == 0 { "payload".into() } else { format!("payload[{start}..]") };
    vec![[name, window(expected), window(received)]]
}
