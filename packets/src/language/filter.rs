//! Filters: `bth.dest_qp == 0x11 && (kind == rc-ack || !mad)`.

use super::comparison::Comparison;
use super::{Diagnostic, Selector, Word, nearest};
use crate::layout::Layout;
use crate::{Kind, MAX_FRAME_BYTES, Packet};

use nom::branch::alt;
use nom::bytes::complete::{tag, take_till, take_till1};
use nom::character::complete::one_of;
use nom::combinator::recognize;
use nom::{IResult, Parser};

/// The deepest nesting of parentheses and `!` in a filter.
pub const MAX_FILTER_DEPTH: usize = 64;

/// A test of frames. A comparison with a field that the frame lacks is false, even with `!=`.
///
/// ```
/// use ibraw_packets::{Filter, Packet, language};
///
/// let frames = language::build("rc-ack bth.psn=0..9")?;
/// let filter = Filter::parse("kind == rc-ack && bth.psn >= 7")?;
/// let late = (1..).zip(frames.iter()).filter(|(number, frame)| filter.matches(*number, &Packet::new(*frame)));
/// assert_eq!(late.count(), 3);
/// # Ok::<(), ibraw_packets::Diagnostic>(())
/// ```
#[derive(Clone, Debug)]
pub struct Filter {
    root: Node,
    selectors: Vec<Selector>,
    needs_history: bool,
    /// The storage headers that it names, which a frame does not announce.
    assumed: Vec<&'static Layout>,
}

/// Where a packet stands in its connection, as a [`PsnHistory`](crate::edit::PsnHistory) tells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PsnPlace {
    /// Its PSN, counted from the connection's first, which is 0. `None` for one before that.
    pub rel_psn: Option<u64>,
    /// Which transmission of that PSN it is, from 1.
    pub transmission: u32,
}

/// The names that only a fault's filter has, since they depend on earlier frames.
const PSN_FACTS: [(&str, PsnFact); 2] =
    [("rel_psn", |place| place.rel_psn), ("transmission", |place| Some(place.transmission.into()))];

type PsnFact = fn(PsnPlace) -> Option<u64>;

#[derive(Clone, Debug)]
enum Node {
    Any(Vec<Node>),
    All(Vec<Node>),
    Not(Box<Node>),
    Header(Vec<&'static Layout>, usize),
    Compare(Comparison),
    /// The comparison is one of `frame`, and is given the fact in place of the frame's number.
    ComparePsn(PsnFact, Comparison),
}

impl Filter {
    /// Parses a filter.
    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        Self::parse_word(Word::new(text))
    }

    /// Parses a filter that is part of a line, so that errors point into that line.
    pub fn parse_word(text: Word<'_>) -> Result<Self, Diagnostic> {
        Self::parse_with(text, false)
    }

    /// The same, with `rel_psn` and `transmission`.
    pub(crate) fn parse_for_fault(text: Word<'_>) -> Result<Self, Diagnostic> {
        Self::parse_with(text, true)
    }

    fn parse_with(text: Word<'_>, has_history: bool) -> Result<Self, Diagnostic> {
        let end = text.part(&text.text()[text.text().len()..]);
        let tokens = tokens(text)?.into_iter().peekable();
        let mut parser = Grammar {
            tokens,
            end,
            selectors: Vec::new(),
            payload_bytes: 0,
            has_history,
            needs_history: false,
        };
        let root = parser.any(0)?;
        match parser.tokens.next() {
            Some(extra) => Err(extra
                .error(format!("{extra} does not belong here"))
                .with_help("join tests with && or ||")),
            None => {
                let Grammar { selectors, needs_history, .. } = parser;
                let mut assumed = root.headers();
                assumed.extend(selectors.iter().filter_map(|selector| match selector {
                    Selector::Field(name) => Some(name.path_for("").layout()),
                    _ => None,
                }));
                assumed.retain(|layout| layout.is_storage());
                Ok(Self { root, selectors, needs_history, assumed })
            }
        }
    }

    /// The same filter for packets whose storage headers are [already read](Packet::read_as).
    #[must_use]
    pub fn without_assuming(self) -> Self {
        Self { assumed: Vec::new(), ..self }
    }

    /// Whether the frame passes. `number` counts the input's frames from 1. A filter that names a
    /// storage header [assumes](Packet::assuming) that protocol.
    pub fn matches(&self, number: u64, packet: &Packet<'_>) -> bool {
        self.matches_at(number, packet, None)
    }

    #[inline]
    pub(crate) fn matches_at(
        &self,
        number: u64,
        packet: &Packet<'_>,
        place: Option<PsnPlace>,
    ) -> bool {
        if !self.assumed.is_empty()
            && let Some(packet) = self.assumed.iter().find_map(|layout| packet.assuming(layout))
        {
            return self.root.matches(number, &packet, &place);
        }
        self.root.matches(number, packet, &place)
    }

    pub(crate) fn needs_history(&self) -> bool {
        self.needs_history
    }

    /// All that the filter compares, in the order written.
    pub fn selectors(&self) -> &[Selector] {
        &self.selectors
    }
}

impl Node {
    /// The headers whose presence it tests.
    fn headers(&self) -> Vec<&'static Layout> {
        match self {
            Self::Any(nodes) | Self::All(nodes) => nodes.iter().flat_map(Self::headers).collect(),
            Self::Not(node) => node.headers(),
            Self::Header(layouts, _) => layouts.clone(),
            Self::Compare(_) | Self::ComparePsn(..) => Vec::new(),
        }
    }

    fn matches(&self, number: u64, packet: &Packet<'_>, place: &Option<PsnPlace>) -> bool {
        match self {
            Self::Any(nodes) => nodes.iter().any(|node| node.matches(number, packet, place)),
            Self::All(nodes) => nodes.iter().all(|node| node.matches(number, packet, place)),
            Self::Not(node) => !node.matches(number, packet, place),
            Self::Header(layouts, index) => {
                layouts.iter().any(|layout| packet.layer(layout, *index).is_some())
            }
            Self::Compare(comparison) => comparison.matches(number, packet),
            Self::ComparePsn(fact, comparison) => {
                place.and_then(fact).is_some_and(|value| comparison.matches(value, packet))
            }
        }
    }
}

const PUNCTUATION: &str = "()!<>=&|\"";

fn token(text: &str) -> IResult<&str, &str> {
    let pairs = (tag("&&"), tag("||"), tag("=="), tag("!="), tag("<="), tag(">="));
    let quoted = recognize((tag("\""), take_till(|letter| letter == '"'), tag("\"")));
    let word = take_till1(|letter: char| letter.is_whitespace() || PUNCTUATION.contains(letter));
    alt((alt(pairs), quoted, recognize(one_of("()!<>=&")), word)).parse(text)
}

fn tokens(text: Word<'_>) -> Result<Vec<Word<'_>>, Diagnostic> {
    let mut tokens = Vec::new();
    let mut rest = text.text().trim_start();
    while !rest.is_empty() {
        let (after, found) = token(rest).map_err(|_| {
            let stray = text.part(&rest[..1]);
            stray
                .error(format!("{stray} stands alone"))
                .with_help("write || for \"or\", and close each quote")
        })?;
        tokens.push(text.part(found));
        rest = after.trim_start();
    }
    Ok(tokens)
}

struct Grammar<'a> {
    tokens: core::iter::Peekable<std::vec::IntoIter<Word<'a>>>,
    /// The empty word after the last, for errors about what is missing.
    end: Word<'a>,
    selectors: Vec<Selector>,
    /// Of all payloads so far. A short word such as `zero:256K` stands for many.
    payload_bytes: usize,
    /// Whether [`PSN_FACTS`] can be used, and whether one is.
    has_history: bool,
    needs_history: bool,
}

impl<'a> Grammar<'a> {
    fn accept(&mut self, spellings: &[&str]) -> Option<Word<'a>> {
        self.tokens.next_if(|token| {
            spellings.iter().any(|spelling| token.text().eq_ignore_ascii_case(spelling))
        })
    }

    fn operand(&mut self, what: &str) -> Result<Word<'a>, Diagnostic> {
        let token = self.tokens.next().unwrap_or(self.end);
        match token.text().chars().next() {
            Some('"') => Ok(token.part(token.text().trim_matches('"'))),
            Some(first) if !PUNCTUATION.contains(first) => Ok(token),
            _ => Err(token
                .error(format!("{what} is missing here"))
                .with_help("a filter looks like bth.psn >= 100 && !mad")),
        }
    }

    fn any(&mut self, depth: usize) -> Result<Node, Diagnostic> {
        let mut nodes = vec![self.all(depth)?];
        while self.accept(&["||", "or"]).is_some() {
            nodes.push(self.all(depth)?);
        }
        Ok(Node::Any(nodes))
    }

    fn all(&mut self, depth: usize) -> Result<Node, Diagnostic> {
        let mut nodes = vec![self.unary(depth)?];
        while self.accept(&["&&", "and"]).is_some() {
            nodes.push(self.unary(depth)?);
        }
        Ok(Node::All(nodes))
    }

    fn unary(&mut self, depth: usize) -> Result<Node, Diagnostic> {
        let Some(opening) = self.accept(&["!", "not", "("]) else { return self.test() };
        if depth == MAX_FILTER_DEPTH {
            return Err(opening.error(format!(
                "the filter is past the limit of {MAX_FILTER_DEPTH} levels of nesting"
            )));
        }
        if opening.text() != "(" {
            return Ok(Node::Not(Box::new(self.unary(depth + 1)?)));
        }
        let inside = self.any(depth + 1)?;
        self.accept(&[")"])
            .map(|_| inside)
            .ok_or_else(|| opening.error("this parenthesis is never closed"))
    }

    fn test(&mut self) -> Result<Node, Diagnostic> {
        let name = self.operand("a field or a header")?;
        let mask = self.accept(&["&"]).map(|_| self.operand("a mask")).transpose()?;
        let operator = self.accept(&["==", "=", "!=", "<", "<=", ">", ">="]);
        if let Some(bare) = bare_name(name).filter(|_| operator.is_none() && mask.is_none()) {
            return Ok(bare);
        }
        let psn_fact = PSN_FACTS.iter().find(|(own, _)| name.is(own)).map(|(_, fact)| *fact);
        if let Some(fact) = psn_fact {
            return self.psn_test(name, fact, mask, operator);
        }
        let near_psn_fact = nearest(name.text(), PSN_FACTS.map(|(own, _)| own))
            .filter(|_| self.has_history && !name.is("psn"));
        let selector = Selector::parse(name).map_err(|error| match operator {
            _ if near_psn_fact.is_some() => error.with_nearest(name.text(), near_psn_fact, ""),
            None if !name.text().contains('.') => {
                let names =
                    Layout::all().map(|layout| layout.name).chain(Kind::all().map(Kind::name));
                error.with_nearest(
                    name.text(),
                    names,
                    "a name on its own is a header, a kind or a field",
                )
            }
            _ => error,
        })?;
        self.selectors.push(selector);
        Ok(match (operator, selector, mask) {
            (Some(operator), ..) => {
                let value = self.operand("a value")?;
                let comparison = Comparison::parse(selector, mask, operator, value)?;
                self.payload_bytes += comparison.payload_len();
                if self.payload_bytes > MAX_FRAME_BYTES {
                    return Err(value.error(format!(
                        "the filter's payloads are past the limit of {MAX_FRAME_BYTES} bytes"
                    )));
                }
                Node::Compare(comparison)
            }
            (None, _, Some(_)) => {
                Node::Compare(Comparison::parse(selector, mask, Word::new("!="), Word::new("0"))?)
            }
            (None, Selector::Field(field), None) => {
                let index = field.paths().map(|path| path.index()).max().unwrap_or(0);
                Node::Header(field.paths().map(|path| path.layout()).collect(), index)
            }
            (None, ..) => return Err(needs_comparison(name)),
        })
    }

    fn psn_test(
        &mut self,
        name: Word<'a>,
        fact: PsnFact,
        mask: Option<Word<'a>>,
        operator: Option<Word<'a>>,
    ) -> Result<Node, Diagnostic> {
        if !self.has_history {
            return Err(name
                .error(format!(
                    "{name} depends on earlier frames, which this filter does not follow"
                ))
                .with_help("it works in a fault's filter; here, compare bth.psn"));
        }
        self.needs_history = true;
        let operator = operator.ok_or_else(|| needs_comparison(name))?;
        let value = self.operand("a value")?;
        if name.is("transmission") && value.is("0") && operator.text().starts_with('=') {
            return Err(value.error("transmissions count from 1"));
        }
        Ok(Node::ComparePsn(fact, Comparison::parse(Selector::Frame, mask, operator, value)?))
    }
}

fn needs_comparison(name: Word<'_>) -> Diagnostic {
    name.error(format!("{name} needs a comparison")).with_help("add == and a value")
}

/// A header, or else a kind.
fn bare_name(name: Word<'_>) -> Option<Node> {
    let layouts: Vec<_> = Layout::named(name.text()).collect();
    if layouts.is_empty() {
        return Kind::named(name.text()).map(|kind| Node::Compare(Comparison::kind(kind)));
    }
    Some(Node::Header(layouts, 0))
}
