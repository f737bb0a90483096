//! What follows a `$`, an `assert` or an `if`: names, arithmetic, slices and comparisons.

mod parse;

use ibraw_packets::Psn;
use ibraw_packets::language::{FieldName, Word};
use ibraw_packets::render::push_text;

use crate::Error;
use crate::pattern::{Pattern, shortened};
use crate::scope::Scope;
use crate::value::{Value, is_printable};

const COMPARISONS: &[&str] = &["==", "!=", "<=", ">=", "<", ">"];

#[derive(Debug)]
pub(crate) struct Expression<'a> {
    /// Its text.
    place: Word<'a>,
    form: Form<'a>,
}

#[derive(Debug)]
enum Form<'a> {
    Literal(Value),
    Variable,
    Field(FieldName),
    Payload,
    Random,
    BigEndian(Box<Expression<'a>>),
    Not(Box<Expression<'a>>),
    /// The bytes, the start and the end.
    Slice(Box<[Expression<'a>; 3]>),
    Binary(&'static str, Box<[Expression<'a>; 2]>),
    /// A field or `kind` compared with the name of a value, as in `aeth.syndrome == ack`.
    Named {
        field: Box<Expression<'a>>,
        pattern: Box<Pattern>,
        is_equal: bool,
    },
}

impl Expression<'_> {
    pub(crate) fn evaluate(&self, scope: &mut Scope) -> Result<Value, Error> {
        let place = self.place;
        let truth = |holds: bool| Value::Number(holds.into());
        Ok(match &self.form {
            Form::Literal(value) => value.clone(),
            Form::Variable => scope.read(place)?,
            Form::Random => Value::Number((scope.random() as u32).into()),
            Form::Payload => Value::Bytes(scope.received(place)?.payload()),
            Form::Field(name) => scope.received(place)?.value(*name).ok_or_else(|| {
                place.error(format!("the frame that was received last has no {name}"))
            })?,
            Form::Named { field, pattern, is_equal } => {
                truth(pattern.matches(scope.received(field.place)?) == *is_equal)
            }
            Form::Not(inner) => truth(!inner.holds(scope)?),
            Form::Binary("&&", sides) => truth(sides[0].holds(scope)? && sides[1].holds(scope)?),
            Form::Binary("||", sides) => truth(sides[0].holds(scope)? || sides[1].holds(scope)?),
            Form::Binary(operator, sides) if COMPARISONS.contains(operator) => {
                truth(self.compare(operator, sides, scope)?)
            }
            Form::Binary(operator, sides) => {
                let result = calculate(sides[0].number(scope)?, operator, sides[1].number(scope)?);
                let failure = || place.error(format!("{place} overflows or divides by zero"));
                Value::Number(result.ok_or_else(failure)?)
            }
            Form::Slice(parts) => {
                let (from, to) = (parts[1].number(scope)?, parts[2].number(scope)?);
                let bytes = parts[0].evaluate(scope)?.bytes(parts[0].place)?;
                let slice = || bytes.get(from.try_into().ok()?..to.try_into().ok()?);
                let outside =
                    || place.error(format!("{from}..{to} is not within {} bytes", bytes.len()));
                Value::Bytes(slice().ok_or_else(outside)?.to_vec())
            }
            Form::BigEndian(inner) => {
                let bytes = inner.evaluate(scope)?.bytes(inner.place)?;
                if bytes.len() > size_of::<u64>() {
                    return Err(place.error("a number takes at most 8 bytes").into());
                }
                Value::Number(bytes.iter().fold(0, |high, &low| high << 8 | i128::from(low)))
            }
        })
    }

    /// Whether it is true, which any number but 0 is.
    pub(crate) fn holds(&self, scope: &mut Scope) -> Result<bool, Error> {
        Ok(self.number(scope)? != 0)
    }

    /// Appends a line with the value of each part that a condition compares or tests.
    pub(crate) fn explain(&self, scope: &mut Scope, out: &mut String) {
        match &self.form {
            Form::Literal(_) => {}
            Form::Not(inner) | Form::Named { field: inner, .. } => inner.explain(scope, out),
            Form::Binary(operator, sides)
                if COMPARISONS.contains(operator) || ["&&", "||"].contains(operator) =>
            {
                sides.iter().for_each(|side| side.explain(scope, out));
            }
            _ => {
                let mut text = String::new();
                match self.evaluate(scope) {
                    Ok(Value::Bytes(bytes)) if is_printable(&bytes) => {
                        text.push_str("text:");
                        push_text(&mut text, &bytes);
                    }
                    Ok(value) => value.print(&mut text),
                    // `&&` or `||` had no need of this part.
                    Err(_) => return,
                }
                out.extend(["  ", &shortened(self.place.text()), " is ", &shortened(&text), "\n"]);
            }
        }
    }

    fn number(&self, scope: &mut Scope) -> Result<i128, Error> {
        Ok(self.evaluate(scope)?.number(self.place)?)
    }

    fn compare(&self, operator: &str, sides: &[Self; 2], scope: &mut Scope) -> Result<bool, Error> {
        let is_psn = |side: &Self| {
            matches!(side.form, Form::Field(_) | Form::Variable)
                && is_sequence_number(side.place.text())
        };
        let wrap = if sides.iter().any(is_psn) { wrapped } else { std::convert::identity };
        let (left, right) = (wrap(sides[0].evaluate(scope)?), wrap(sides[1].evaluate(scope)?));
        if let "==" | "!=" = operator {
            return Ok(left.equals(&right, self.place)? == (operator == "=="));
        }
        let order = left.number(sides[0].place)?.cmp(&right.number(sides[1].place)?);
        Ok(match operator {
            "<" => order.is_lt(),
            "<=" => order.is_le(),
            ">" => order.is_gt(),
            _ => order.is_ge(),
        })
    }
}

/// Whether a field or variable of this name holds a PSN or an MSN.
pub(crate) fn is_sequence_number(name: &str) -> bool {
    let ending = name.as_bytes().last_chunk::<3>().map(|ending| ending.to_ascii_lowercase());
    ending.is_some_and(|ending| ending == b"psn" || ending == b"msn")
}

/// A computed number, wrapped as a PSN is.
pub(crate) fn wrapped(value: Value) -> Value {
    match value {
        Value::Number(number) => Value::Number(Psn::new(number as u32).get().into()),
        value => value,
    }
}

fn calculate(left: i128, operator: &str, right: i128) -> Option<i128> {
    match operator {
        "|" => Some(left | right),
        "^" => Some(left ^ right),
        "&" => Some(left & right),
        "<<" => left.checked_mul(2i128.checked_pow(right.try_into().ok()?)?),
        ">>" => left.checked_shr(right.try_into().ok()?),
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "*" => left.checked_mul(right),
        "/" => left.checked_div_euclid(right),
        _ => left.checked_rem_euclid(right),
    }
}
