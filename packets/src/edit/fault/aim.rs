//! Which frames a fault hits: the `@WHICH if FILTER` of `WHAT@WHICH if FILTER`.

use crate::language::quantity::parse_percent;
use crate::language::sweep::Span;
use crate::language::{PsnPlace, Word, parse_number};
use crate::{Diagnostic, Filter, Packet, random};

/// Which frames of a stream are meant: `3`, `3..5`, `1,7`, `every:100`, `1%` or `all`.
#[derive(Clone, Debug)]
pub struct Frames(Choice);

#[derive(Clone, Debug)]
enum Choice {
    Listed(Vec<Span>),
    /// Parts in a billion.
    Share(u64),
}

impl Frames {
    /// Reads what follows the `@`.
    pub fn parse(word: Word<'_>) -> Result<Self, Diagnostic> {
        let from_one = |number: Word<'_>| match parse_number(number)? {
            0 => Err(number.error("frames count from 1")),
            number => Ok(number),
        };
        Ok(if word.is("all") {
            Self::every(1)
        } else if let Some(period) = word.strip_prefix("every:") {
            Self::every(from_one(period)?)
        } else if word.text().ends_with('%') {
            Self(Choice::Share(parse_percent(word)?))
        } else {
            let spans = word.split(',').map(|part| Span::parse(part, from_one));
            Self(Choice::Listed(spans.collect::<Result<_, _>>()?))
        })
    }

    /// Whether frame `number` is meant. `seed` decides which frames make up a share.
    pub fn contains(&self, number: u64, seed: u64) -> bool {
        match &self.0 {
            Choice::Listed(spans) => spans.iter().any(|span| span.contains(number.into())),
            Choice::Share(parts) => random::at(seed, number) % 1_000_000_000 < *parts,
        }
    }

    fn every(step: u128) -> Self {
        Self(Choice::Listed(vec![Span { first: step, last: u128::MAX, step }]))
    }
}

/// The `@WHICH if FILTER` of a fault, which counts the frames that it is shown.
///
/// [`Faults`](super::Faults) has one for each fault. A responder that has faults of its own, such as
/// answering with a NAK, aims them with this.
#[derive(Clone, Debug)]
pub struct Aim {
    frames: Frames,
    filter: Option<Filter>,
    shown: u64,
    /// Of those, the frames that passed the filter.
    counted: u64,
}

impl Aim {
    /// Reads `WHAT@WHICH`, `WHAT@WHICH if FILTER` or `WHAT if FILTER`, and leaves WHAT to the caller.
    pub fn parse(text: Word<'_>) -> Result<(Word<'_>, Self), Diagnostic> {
        let (head, filter) = split_at_if(text);
        let (what, frames) = match head.text().rsplit_once('@') {
            Some((what, which)) => (head.part(what), parse_which(head.part(which.trim()))?),
            None if filter.is_some() => (head, Frames::every(1)),
            None => {
                return Err(head
                    .error(format!("{head} does not say which frames"))
                    .with_help("add @3, @3..5, @every:100, @1% or `if FILTER`"));
            }
        };
        let filter = filter.map(Filter::parse_for_fault).transpose()?;
        Ok((what.part(what.text().trim()), Self { frames, filter, shown: 0, counted: 0 }))
    }

    /// Whether its filter asks for `rel_psn` or `transmission`, which a
    /// [`PsnHistory`](super::PsnHistory) tells.
    pub fn needs_history(&self) -> bool {
        self.filter.as_ref().is_some_and(Filter::needs_history)
    }

    /// Counts the stream's next frame, and says whether it is hit. `seed` decides which frames make
    /// up a share.
    pub fn hits(&mut self, packet: &Packet<'_>, place: Option<PsnPlace>, seed: u64) -> bool {
        self.count(Some(packet), place) && self.hits_last(seed)
    }

    pub(super) fn has_filter(&self) -> bool {
        self.filter.is_some()
    }

    /// Counts the stream's next frame, if it passes the filter. Only a filter needs `packet`.
    pub(super) fn count(&mut self, packet: Option<&Packet<'_>>, place: Option<PsnPlace>) -> bool {
        self.shown += 1;
        let passes = (self.filter.as_ref().zip(packet))
            .is_none_or(|(filter, packet)| filter.matches_at(self.shown, packet, place));
        self.counted += u64::from(passes);
        passes
    }

    /// Whether WHICH names the frame that was counted last.
    pub(super) fn hits_last(&self, seed: u64) -> bool {
        self.frames.contains(self.counted, seed)
    }
}

fn parse_which(word: Word<'_>) -> Result<Frames, Diagnostic> {
    Frames::parse(word).map_err(|error| match word.text().contains(char::is_whitespace) {
        true => error.with_help("put no spaces in the list, and `if` before a filter"),
        false => error,
    })
}

/// What stands before and after the first `if` that is a word of its own.
fn split_at_if(text: Word<'_>) -> (Word<'_>, Option<Word<'_>>) {
    let mut words = text.text().split_whitespace().map(|word| text.part(word)).skip(1);
    let is_if = |word: &Word<'_>| {
        let rest = word.strip_prefix("if").map(Word::text);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['(', '!']))
    };
    let Some(word) = words.find(is_if) else { return (text, None) };
    let (head, rest) = text.text().split_at(word.span().start - text.span().start);
    (text.part(head.trim_end()), Some(text.part(&rest["if".len()..])))
}
