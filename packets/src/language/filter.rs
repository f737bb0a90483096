//! Filters: `bth.dest_qp == 0x11 && (kind == rc-ack || !mad)`.

use super::comparison::Comparison;
use super::{Diagnostic, Selector, Word};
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
}

#[derive(Clone, Debug)]
enum Node {
    Any(Vec<Node>),
    All(Vec<Node>),
    Not(Box<Node>),
    Header(Vec<&'static Layout>, usize),
    Compare(Comparison),
}

impl Filter {
    /// Parses a filter.
    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        Self::parse_word(Word::new(text))
    }

    /// Parses a filter that is part of a line, so that errors point into that line.
    pub fn parse_word(text: Word<'_>) -> Result<Self, Diagnostic> {
        let end = text.part(&text.text()[text.text().len()..]);
        let tokens = tokens(text)?.into_iter().peekable();
        let mut parser = Grammar { tokens, end, selectors: Vec::new(), payload_bytes: 0 };
        let root = parser.any(0)?;
        match parser.tokens.next() {
            Some(extra) => Err(extra
                .error(format!("{extra} does not belong here"))
                .with_help("join tests with && or ||")),
            None => Ok(Self { root, selectors: parser.selectors }),
        }
    }

    /// Whether the frame passes. `number` counts the input's frames from 1.
    pub fn matches(&self, number: u64, packet: &Packet<'_>) -> bool {
        self.root.matches(number, packet)
    }

    /// All that the filter compares, in the order written.
    pub fn selectors(&self) -> &[Selector] {
        &self.selectors
    }
}

impl Node {
    fn matches(&self, number: u64, packet: &Packet<'_>) -> bool {
        match self {
            Self::Any(nodes) => nodes.iter().any(|node| node.matches(number, packet)),
            Self::All(nodes) => nodes.iter().all(|node| node.matches(number, packet)),
            Self::Not(node) => !node.matches(number, packet),
            Self::Header(layouts, index) => {
                layouts.iter().any(|layout| packet.layer(layout, *index).is_some())
            }
            Self::Compare(comparison) => comparison.matches(number, packet),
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
        let selector = Selector::parse(name).map_err(|error| match operator {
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
            (None, ..) => {
                return Err(name
                    .error(format!("{name} needs a comparison"))
                    .with_help("add == and a value"));
            }
        })
    }
}

/// A header, or else a kind.
fn bare_name(name: Word<'_>) -> Option<Node> {
    let layouts: Vec<_> = Layout::named(name.text()).collect();
    if layouts.is_empty() {
        return Kind::named(name.text()).map(|kind| Node::Compare(Comparison::kind(kind)));
    }
    Some(Node::Header(layouts, 0))
}
