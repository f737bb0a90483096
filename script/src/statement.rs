//! The words that start a line, and all that can be checked before a script runs.

use ibraw_packets::language::{
    Environment, FieldName, Word, parse_duration, parse_kind, parse_number, words,
};
use ibraw_packets::{Diagnostic, Kind, Payload};

use crate::capability::parse_needs;
use crate::expand::Expansion;
use crate::expect::after_nothing;
use crate::expression::Expression;
use crate::handshake::{ConnectOptions, Role, parse_disconnect};
use crate::pattern::Pattern;
use crate::peek::Peek;
use crate::send::{check_default, parse_frame};
use crate::value::parse_name;

/// The time that a frame may take to come.
pub(crate) const WITHIN: &str = "within";
/// The time that no frame may come.
pub(crate) const FOR: &str = "for";
pub(crate) const CONNECTION_NAME: &str = "a connection's name";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
    Send,
    Expect,
    Await,
    Ignore,
    Wait,
    Default,
    Let,
    Option,
    Print,
    Connect,
    Accept,
    Disconnect,
    Connection,
    Use,
    On,
    Assert,
    If,
    Else,
    Repeat,
    End,
    Include,
    Need,
    Skip,
    Fail,
    Peek,
}

const VERBS: [(&str, Verb); 25] = [
    ("send", Verb::Send),
    ("expect", Verb::Expect),
    ("await", Verb::Await),
    ("ignore", Verb::Ignore),
    ("wait", Verb::Wait),
    ("default", Verb::Default),
    ("let", Verb::Let),
    ("option", Verb::Option),
    ("print", Verb::Print),
    ("connect", Verb::Connect),
    ("accept", Verb::Accept),
    ("disconnect", Verb::Disconnect),
    ("connection", Verb::Connection),
    ("use", Verb::Use),
    ("on", Verb::On),
    ("assert", Verb::Assert),
    ("if", Verb::If),
    ("else", Verb::Else),
    ("repeat", Verb::Repeat),
    ("end", Verb::End),
    ("include", Verb::Include),
    ("need", Verb::Need),
    ("skip", Verb::Skip),
    ("fail", Verb::Fail),
    ("peek", Verb::Peek),
];

impl Verb {
    pub(crate) fn parse(word: Word<'_>) -> Result<Self, Diagnostic> {
        VERBS.iter().find(|(name, _)| word.is(name)).map(|(_, verb)| *verb).ok_or_else(|| {
            let (error, names) =
                (word.error(format!("{word} is not a statement")), VERBS.map(|(name, _)| name));
            match Kind::named(word.text()) {
                Some(_) => error.with_help("put `send` or `expect` before a frame"),
                None => error.with_nearest(
                    word.text(),
                    names,
                    format!("use one of {}", names.join(", ")),
                ),
            }
        })
    }

    /// Checks what follows the verb: in full if it holds no `$`, and else its names.
    pub(crate) fn check(self, text: &str) -> Result<(), Diagnostic> {
        if matches!(self, Self::Assert | Self::If) || self == Self::Else && !text.is_empty() {
            return Expression::parse_condition(text).map(drop);
        }
        let draft = Expansion::draft(text)?;
        let checked = if draft.text.contains('$') {
            self.check_names(&draft.text)
        } else {
            self.check_all(text)
        };
        checked.map_err(|error| {
            let span = draft.written(error.span());
            error.with_span(span)
        })
    }

    fn check_all(self, text: &str) -> Result<(), Diagnostic> {
        let pattern = |text, time| Pattern::parse(text, time, &mut AnyFile).map(drop);
        match (self, after_nothing(text)) {
            (Self::Send, _) => parse_frame(text).map(drop),
            (Self::Expect, Some(rest)) => pattern(rest, Some(FOR)),
            (Self::Expect | Self::Await, _) => pattern(Word::new(text), Some(WITHIN)),
            (Self::Ignore, Some(rest)) if rest.text().trim().is_empty() => Ok(()),
            (Self::Ignore, _) if text.is_empty() => {
                Err(Word::new(text).error("say what to ignore, such as cnp"))
            }
            (Self::Ignore, _) => pattern(Word::new(text), None),
            (Self::Wait, _) => parse_duration(only_word(text, "a time, such as 10ms")?).map(drop),
            (Self::Default, _) => words(text).try_for_each(|word| {
                split_assignment(word)
                    .and_then(|(name, value)| check_default(name, value))
                    .map(drop)
            }),
            (Self::Let, _) => {
                words(text).try_for_each(|word| parse_name(split_assignment(word)?.0).map(drop))
            }
            (Self::Option, _) => words(text).try_for_each(|word| {
                parse_name(word.split_once("=").map_or(word, |it| it.0)).map(drop)
            }),
            (Self::Connect, _) => ConnectOptions::parse(text, Role::Connect, || 0).map(drop),
            (Self::Accept, _) => ConnectOptions::parse(text, Role::Accept, || 0).map(drop),
            (Self::Disconnect, _) => parse_disconnect(text).map(drop),
            (Self::Repeat, _) => parse_repeat(text).map(drop),
            (Self::Need, _) => parse_needs(text).map(drop),
            (Self::Peek, _) => Peek::parse(text).map(drop),
            (Self::Skip | Self::Fail, _) if text.is_empty() => {
                Err(Word::new(text).error("the reason is missing"))
            }
            (Self::Skip | Self::Fail, _) => Ok(()),
            (Self::End, _) => {
                words(text).try_for_each(|word| Err(word.error("`end` stands alone")))
            }
            (Self::Connection | Self::Use | Self::On, _) => {
                parse_connection_name(only_word(text, CONNECTION_NAME)?).map(drop)
            }
            (Self::Print | Self::Include | Self::Assert | Self::If | Self::Else, _) => Ok(()),
        }
    }

    fn check_names(self, text: &str) -> Result<(), Diagnostic> {
        let known = |word: &Word<'_>| !word.text().contains('$');
        let names = words(text).filter_map(|word| Some(word.split_once("=")?.0)).filter(known);
        let is_field = |name: &Word<'_>| {
            name.text().contains('.')
                && name.text().chars().all(|it| it.is_alphanumeric() || "._-".contains(it))
        };
        let mut first = words(text).take(1).filter(known);
        match self {
            Self::Let | Self::Option => {
                return names.map(parse_name).try_for_each(|name| name.map(drop));
            }
            Self::Print | Self::Skip | Self::Fail => return Ok(()),
            Self::Include | Self::End => {
                return Err(Word::new(text).error("this line is read before any variable is set"));
            }
            Self::Send => first.try_for_each(|kind| parse_kind(kind).map(drop))?,
            // Only kinds have dashes; anything else may start a filter.
            Self::Expect | Self::Await | Self::Ignore => first
                .filter(|word| {
                    word.text().contains('-')
                        && word.text().chars().all(|it| it.is_alphanumeric() || it == '-')
                })
                .try_for_each(|kind| parse_kind(kind).map(drop))?,
            _ => {}
        }
        names.filter(is_field).try_for_each(|name| FieldName::parse(name).map(drop))
    }
}

/// Files are opened only when their line runs.
struct AnyFile;

impl Environment for AnyFile {
    fn open(&mut self, _path: &str) -> Result<Payload<'static>, String> {
        Ok(Payload::Zero(0))
    }
}

pub(crate) fn split_assignment(word: Word<'_>) -> Result<(Word<'_>, Word<'_>), Diagnostic> {
    word.split_once("=").filter(|(name, _)| !name.text().is_empty()).ok_or_else(|| {
        word.error(format!("{word} is not name=value"))
            .with_help("put no space around `=`, and write a space within a value as %20")
    })
}

pub(crate) fn only_word<'a>(text: &'a str, what: &str) -> Result<Word<'a>, Diagnostic> {
    let mut words = words(text);
    match (words.next(), words.next()) {
        (Some(word), None) => Ok(word),
        (_, extra) => {
            Err(extra.unwrap_or(Word::new(text)).error(format!("this takes one word: {what}")))
        }
    }
}

/// The name in lower case.
pub(crate) fn parse_connection_name(word: Word<'_>) -> Result<String, Diagnostic> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
    match word.text().chars().all(is_plain) {
        true => Ok(word.text().to_ascii_lowercase()),
        false => Err(word
            .error(format!("{word} cannot name a connection"))
            .with_help("use letters, digits, dashes and underscores")),
    }
}

/// Reads `COUNT [as NAME]`.
pub(crate) fn parse_repeat(text: &str) -> Result<(u64, Option<Word<'_>>), Diagnostic> {
    match words(text).take(4).collect::<Vec<_>>()[..] {
        [count] => Ok((parse_number(count)?, None)),
        [count, joint, name] if joint.is("as") => {
            Ok((parse_number(count)?, parse_name(name).map(|_| Some(name))?))
        }
        _ => Err(Word::new(text)
            .error("this is not a number of rounds")
            .with_help("write `repeat 3` or `repeat 3 as round`")),
    }
}
