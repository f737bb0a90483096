//! Replaces each `$` expression by its value, and maps errors back to the line as it was written.

use std::ops::Range;

use ibraw_packets::Diagnostic;
use ibraw_packets::language::Word;

use crate::Error;
use crate::expression::{Expression, is_sequence_number, wrapped};
use crate::limits::MAX_LINE_BYTES;
use crate::scope::Scope;
use crate::value::Value;

#[derive(Debug, Default)]
pub(crate) struct Expansion {
    pub(crate) text: String,
    substitutions: Vec<Substitution>,
}

#[derive(Debug)]
struct Substitution {
    written: Range<usize>,
    expanded: Range<usize>,
    value: Value,
}

impl Expansion {
    /// The line for the frame language to read.
    pub(crate) fn new(line: &str, scope: &mut Scope) -> Result<Self, Error> {
        Self::evaluated(line, scope, Value::write)
    }

    /// The line for a person to read: a text field gives its text, not its bytes in hex.
    pub(crate) fn printable(line: &str, scope: &mut Scope) -> Result<Self, Error> {
        Self::evaluated(line, scope, Value::print)
    }

    fn evaluated(
        line: &str,
        scope: &mut Scope,
        write: fn(&Value, &mut String),
    ) -> Result<Self, Error> {
        Self::with(line, write, |expression, before| {
            let value = expression.evaluate(scope)?;
            Ok(if follows_sequence_number(before) { wrapped(value) } else { value })
        })
    }

    /// Checks the expressions' syntax, and leaves a `$` in the place of each.
    pub(crate) fn draft(line: &str) -> Result<Self, Diagnostic> {
        Self::with(line, Value::write, |_, _| Ok(Value::Text("$".into())))
    }

    fn with<E: From<Diagnostic>>(
        line: &str,
        write: fn(&Value, &mut String),
        mut evaluate: impl FnMut(&Expression<'_>, &str) -> Result<Value, E>,
    ) -> Result<Self, E> {
        let (mut expansion, mut done) = (Self::default(), 0);
        while let Some(start) = line[done..].find('$').map(|distance| done + distance) {
            let text = &mut expansion.text;
            text.push_str(&line[done..start]);
            let value;
            (value, done) = if line[start..].starts_with("$$") {
                (Value::Text("$".into()), start + 2)
            } else {
                let (expression, end) = Expression::parse(line, start)?;
                (evaluate(&expression, text)?, end)
            };
            let expanded = text.len();
            write(&value, text);
            if text.len() > MAX_LINE_BYTES {
                return Err(too_long(start..done).into());
            }
            expansion.substitutions.push(Substitution {
                written: start..done,
                expanded: expanded..text.len(),
                value,
            });
        }
        expansion.text.push_str(&line[done..]);
        Ok(expansion)
    }

    /// What a part of the expanded text stands for.
    pub(crate) fn value(&self, word: Word<'_>) -> Value {
        let Range { start, end } = word.span();
        let at = (self.substitutions)
            .partition_point(|it| (it.expanded.start, it.expanded.end) < (start, end));
        let whole = self.substitutions.get(at).filter(|it| it.expanded == word.span());
        whole.map_or_else(|| Value::Text(word.text().to_owned()), |it| it.value.clone())
    }

    /// Where a part of the expanded text was written. It takes in each expression that it touches.
    pub(crate) fn written(&self, span: Range<usize>) -> Range<usize> {
        let end = span.end.min(self.text.len());
        let start = span.start.min(end);
        let start = match self.substitutions.iter().rfind(|it| it.expanded.start <= start) {
            Some(it) if start < it.expanded.end || start == it.expanded.start => it.written.start,
            Some(it) => it.written.end + (start - it.expanded.end),
            None => start,
        };
        let end = match self
            .substitutions
            .iter()
            .rfind(|it| it.expanded.start < end || it.expanded.end == end)
        {
            Some(it) => it.written.end + end.saturating_sub(it.expanded.end),
            None => end,
        };
        start..end.max(start)
    }
}

pub(crate) fn too_long(span: Range<usize>) -> Diagnostic {
    Diagnostic::new(span, format!("the line is past the limit of {MAX_LINE_BYTES} bytes"))
        .with_help("a long payload can come from a file: payload=file:PATH")
}

/// Whether what follows `before` is given to, or compared with, a PSN or an MSN.
fn follows_sequence_number(before: &str) -> bool {
    const COMPARING: [char; 4] = ['=', '!', '<', '>'];
    let before = before.trim_end();
    before.ends_with(COMPARING) && is_sequence_number(before.trim_end_matches(COMPARING).trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(line: &str) -> Result<Expansion, Diagnostic> {
        let mut scope = Scope::default();
        for (name, text) in
            [("psn", "0xffffff"), ("n", "6"), ("net", "10.0.0.0"), ("data", "count:16")]
        {
            scope.assign(Word::new(name), Value::Text(text.into())).unwrap();
        }
        Expansion::new(line, &mut scope).map_err(|error| error.diagnostic().clone())
    }

    #[test]
    fn values_take_the_place_of_expressions() {
        for (line, expected) in [
            ("a=$N b=$n+1 c=$n+2*$n-1", "a=6 b=7 c=17"),
            ("$( (n + 2) * 3 << 1 | 1 ) $(n % 4) $(0 - n / 4)", "49 2 -1"),
            ("$(n > 5 && !(n & 1 == 1)) $(n <= 5 || 0) $(1.5ms + 2us)", "1 0 1502000"),
            ("$n..$n+2 $net/24 $n-a $$n", "6..8 10.0.0.0/24 6-a $n"),
            ("$data[2..4] $(number(data[n..n + 2]))", "hex:0203 1543"),
            ("bth.psn=$psn+2 reth.va=$psn+2", "bth.psn=1 reth.va=16777217"),
            ("BTH.PSN >= $n-7 aeth.msn=$psn+1", "BTH.PSN >= 16777215 aeth.msn=0"),
        ] {
            assert_eq!(expand(line).unwrap().text, expected);
        }
    }

    #[test]
    fn mistakes_point_at_their_place() {
        for (line, place, message) in [
            ("a=$pns", "pns", "`pns` is not set; did you mean `psn`?"),
            ("a=$(n / 0)", "n / 0", "divides by zero"),
            ("a=$(1 << 200)", "1 << 200", "overflows"),
            ("a=$net+1", "net", "is not a number"),
            ("a=$(data[4..17])", "data[4..17]", "not within 16 bytes"),
            ("a=$(n é", "é", "`)` is missing"),
            ("a=$ b", " ", "a name or a number is missing"),
            ("a=$bth.psn", "bth.psn", "no frame has been received"),
        ] {
            let error = expand(line).unwrap_err();
            assert_eq!(&line[error.span()], place);
            assert!(error.to_string().contains(message), "{error}");
        }
    }

    #[test]
    fn deep_and_long_expressions_are_refused() {
        for line in [format!("${}", "(".repeat(100_000)), format!("$n{}", "+1".repeat(100_000))] {
            assert!(expand(&line).unwrap_err().message().contains("limit of 64 operators"));
        }
    }

    #[test]
    fn spans_lead_back_to_what_was_written() {
        let line = "a=$(n + 100) b=$net c=1";
        let expansion = expand(line).unwrap();
        for (expanded, written) in
            [("106", "$(n + 100)"), ("0.0.0", "$net"), ("c=1", "c=1"), ("a=106", "a=$(n + 100)")]
        {
            let start = expansion.text.find(expanded).unwrap();
            assert_eq!(&line[expansion.written(start..start + expanded.len())], written);
        }
    }
}
