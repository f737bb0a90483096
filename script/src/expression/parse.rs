//! From text to an [`Expression`], by recursive descent.

use std::net::Ipv4Addr;

use ibraw_packets::Diagnostic;
use ibraw_packets::language::{FieldName, Offline, Word, parse_duration, parse_number};

use super::{COMPARISONS, Expression, Form};
use crate::limits::MAX_OPERATORS;
use crate::pattern::Pattern;
use crate::value::{Value, parse_bytes};

/// From the loosest to the tightest. As in filters, `va & 7 == 0` compares the masked value.
const PRECEDENCE: [&[&str]; 9] = [
    &["||"],
    &["&&"],
    COMPARISONS,
    &["|"],
    &["^"],
    &["&"],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];
/// What may follow `$name` without parentheses. The others have a meaning in values.
const BARE_PRECEDENCE: [&[&str]; 2] = [&["+", "-"], &["*"]];

impl<'a> Expression<'a> {
    /// Reads the expression whose `$` stands at `start`, and tells where it ends.
    pub(crate) fn parse(line: &'a str, start: usize) -> Result<(Self, usize), Diagnostic> {
        let mut parser = Parser { line, at: start, open: 0, operators: 0 };
        Ok((parser.binary(&BARE_PRECEDENCE)?, parser.at))
    }

    /// Reads all of `text`, as if it stood in parentheses.
    pub(crate) fn parse_condition(text: &'a str) -> Result<Self, Diagnostic> {
        let mut parser = Parser { line: text, at: 0, open: 1, operators: 0 };
        if text.is_empty() {
            return Err(parser.error("the condition is missing").with_help("such as: $n < 3"));
        }
        let condition = parser.binary(&PRECEDENCE)?;
        match parser.rest() {
            "" => Ok(condition),
            _ => Err(parser
                .error("the condition should end here")
                .with_help("compare with == != < <= > >=, and join with && and ||")),
        }
    }
}

struct Parser<'a> {
    line: &'a str,
    at: usize,
    /// Open brackets. Only inside them may there be spaces, and names without a `$`.
    open: usize,
    operators: usize,
}

impl<'a> Parser<'a> {
    fn rest(&mut self) -> &'a str {
        let rest = &self.line[self.at..];
        let rest = if self.open > 0 { rest.trim_start() } else { rest };
        self.at = self.line.len() - rest.len();
        rest
    }

    fn since(&self, start: usize, form: Form<'a>) -> Expression<'a> {
        Expression { place: Word::at(start, self.line[start..self.at].trim_end()), form }
    }

    fn error(&self, message: impl Into<String>) -> Diagnostic {
        let next = self.line[self.at..].chars().next().map_or(0, char::len_utf8);
        Diagnostic::new(self.at..self.at + next, message)
    }

    /// Counting operators bounds the tree's depth, and with it the recursion.
    fn take(&mut self, symbol: &str) -> Result<(), Diagnostic> {
        if !self.rest().starts_with(symbol) {
            return Err(self.error(format!("`{symbol}` is missing here")));
        }
        self.operators += usize::from(![")", "]", ".."].contains(&symbol));
        if self.operators > MAX_OPERATORS {
            return Err(self.error(format!(
                "this is past the limit of {MAX_OPERATORS} operators in an expression"
            )));
        }
        self.at += symbol.len();
        Ok(())
    }

    fn operator(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        let rest = self.rest();
        let starts_operand = |first: char| first.is_ascii_digit() || first == '$' || first == '(';
        choices.iter().copied().find(|choice| {
            rest.strip_prefix(choice).is_some_and(|after| {
                let is_half = ["|", "&"].contains(choice) && after.starts_with(choice);
                !is_half && (self.open > 0 || after.starts_with(starts_operand))
            })
        })
    }

    /// Reads operands that are joined by operators of `levels`, by precedence climbing.
    fn binary(&mut self, levels: &[&[&'static str]]) -> Result<Expression<'a>, Diagnostic> {
        self.rest();
        let start = self.at;
        let mut left = self.sliced()?;
        while let Some((level, operator)) =
            (0..levels.len()).rev().find_map(|level| Some((level, self.operator(levels[level])?)))
        {
            let tighter = &levels[level + 1..];
            self.take(operator)?;
            let form = match self.value_name(&left, operator)? {
                Some(pattern) => {
                    Form::Named { field: Box::new(left), pattern, is_equal: operator == "==" }
                }
                None => Form::Binary(operator, Box::new([left, self.binary(tighter)?])),
            };
            left = self.since(start, form);
        }
        Ok(left)
    }

    /// The text up to a space, a closing parenthesis, `&&` or `||`.
    fn token(&mut self) -> Word<'a> {
        let rest = self.rest();
        let end = rest.find(|it: char| it.is_whitespace() || ")&|".contains(it));
        Word::at(self.at, &rest[..end.unwrap_or(rest.len())])
    }

    /// Takes the next token if it names a value of `field`, or is an address.
    fn value_name(
        &mut self,
        field: &Expression<'a>,
        operator: &str,
    ) -> Result<Option<Box<Pattern>>, Diagnostic> {
        let is_kind = matches!(field.form, Form::Variable) && field.place.is("kind");
        if !["==", "!="].contains(&operator) || !is_kind && !matches!(field.form, Form::Field(_)) {
            return Ok(None);
        }
        let token = self.token();
        let text = token.text();
        if !text.starts_with(|first: char| first.is_ascii_alphabetic()) && !text.contains(':') {
            return Ok(None);
        }
        let setting = format!("{}={text}", field.place.text());
        // `nak-psn` can only be a misspelt name, but `psn-1` is arithmetic.
        let is_name =
            text.contains('-') && text.chars().all(|it| it.is_ascii_alphabetic() || it == '-');
        match Pattern::parse(Word::new(&setting), None, &mut Offline) {
            Ok(pattern) => {
                self.at = token.span().end;
                Ok(Some(Box::new(pattern)))
            }
            Err(error) if is_name => Err(error.with_span(token.span())),
            Err(_) => Ok(None),
        }
    }

    fn enclosed(&mut self, opening: &str, closing: &str) -> Result<Expression<'a>, Diagnostic> {
        self.take(opening)?;
        self.open += 1;
        let inside = self.binary(&PRECEDENCE)?;
        self.take(closing)?;
        self.open -= 1;
        Ok(inside)
    }

    fn sliced(&mut self) -> Result<Expression<'a>, Diagnostic> {
        let start = self.at;
        let mut whole = self.operand()?;
        while self.rest().starts_with('[') {
            let (from, to) = (self.enclosed("[", "..")?, self.enclosed("", "]")?);
            whole = self.since(start, Form::Slice(Box::new([whole, from, to])));
        }
        Ok(whole)
    }

    fn operand(&mut self) -> Result<Expression<'a>, Diagnostic> {
        let has_dollar = self.rest().starts_with('$');
        self.at += usize::from(has_dollar);
        let rest = self.rest();
        let (start, length) = (self.at, name_length(rest));
        let may_be_literal = self.open > 0 && !has_dollar;
        let form = match rest.chars().next() {
            Some('(') => return self.enclosed("(", ")"),
            Some('!') if may_be_literal => {
                self.take("!")?;
                self.rest();
                Form::Not(Box::new(self.sliced()?))
            }
            Some('"') if may_be_literal => {
                let unclosed = || self.error("this quote is not closed");
                let (text, _) = rest[1..].split_once('"').ok_or_else(unclosed)?;
                self.at += text.len() + 2;
                Form::Literal(Value::Text(text.to_owned()))
            }
            _ if may_be_literal && length > 0 && rest[length..].starts_with(':') => self.bytes()?,
            _ => {
                self.at += length;
                self.word(Word::at(start, &rest[..length]))?
            }
        };
        Ok(self.since(start, form))
    }

    /// A payload such as `text:hi` or `hex:00ff`.
    fn bytes(&mut self) -> Result<Form<'a>, Diagnostic> {
        let token = self.token();
        if token.text().contains('$') {
            let help = "put them together with `let`, and use that variable here";
            return Err(token.error("these bytes cannot hold a `$`").with_help(help));
        }
        self.at = token.span().end;
        Ok(Form::Literal(Value::Bytes(parse_bytes(token, 0)?)))
    }

    fn word(&mut self, word: Word<'a>) -> Result<Form<'a>, Diagnostic> {
        Ok(match word.text().to_ascii_lowercase().as_str() {
            "" => {
                let help = "write $name or $(name + 1), and $$ for a dollar sign";
                return Err(self.error("a name or a number is missing here").with_help(help));
            }
            "random" => Form::Random,
            "payload" => Form::Payload,
            "number" => Form::BigEndian(Box::new(self.enclosed("(", ")")?)),
            text if text.starts_with(|first: char| first.is_ascii_digit()) => {
                Form::Literal(quantity(word)?)
            }
            text if text.contains('.') => Form::Field(FieldName::parse(word)?),
            _ => Form::Variable,
        })
    }
}

/// A number, a time with its unit in nanoseconds, or an IPv4 address.
fn quantity(word: Word<'_>) -> Result<Value, Diagnostic> {
    let has_unit = word.text().ends_with(|last: char| last.is_ascii_alphabetic());
    match (parse_number(word), parse_duration(word)) {
        (Ok(number), _) => Ok(Value::Number(number)),
        (_, Ok(time)) if has_unit => Ok(Value::Number(time.as_nanos() as i128)),
        _ if word.text().parse::<Ipv4Addr>().is_ok() => Ok(Value::Text(word.text().to_owned())),
        (Err(error), _) => Err(error),
    }
}

/// A dot belongs to a name only between its letters, so `$psn..$psn+9` is a range.
fn name_length(text: &str) -> usize {
    let is_letter = |at: usize| {
        text.as_bytes().get(at).is_some_and(|it| it.is_ascii_alphanumeric() || *it == b'_')
    };
    let belongs =
        |at: usize| is_letter(at) || at > 0 && text.as_bytes()[at] == b'.' && is_letter(at + 1);
    (0..text.len()).find(|&at| !belongs(at)).unwrap_or(text.len())
}
