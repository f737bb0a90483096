//! Fields that change from one frame or message to the next.

use core::ops::RangeInclusive;

use super::value::parse_scalar;
use super::{Diagnostic, Word, parse_number};
use crate::layout::FieldPath;
use crate::random;

/// Evenly spaced values, `first` through `last`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub(crate) first: u128,
    pub(crate) last: u128,
    pub(crate) step: u128,
}

impl Span {
    /// Reads `A`, `A..B` or `A..B+STEP`, with `scalar` for A and B.
    pub(crate) fn parse(
        word: Word<'_>,
        scalar: impl Fn(Word<'_>) -> Result<u128, Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        let Some((first, rest)) = word.split_once("..") else {
            return scalar(word).map(|only| Self { first: only, last: only, step: 1 });
        };
        let (last, step) = match rest.split_once("+") {
            Some((last, step)) => (last, parse_number(step)?),
            None => (rest, 1),
        };
        let (first, last) = (scalar(first)?, scalar(last)?);
        if step == 0 {
            return Err(word
                .error("a step of 0 never gets anywhere")
                .with_help("write FIRST..LAST+STEP"));
        }
        if first > last {
            return Err(word
                .error("this range runs backwards")
                .with_help("put the smaller end first; to cross a wrap, list both parts: 0xfffffe..0xffffff,0..1"));
        }
        Ok(Self { first, last: last - (last - first) % step, step })
    }

    #[inline]
    pub(crate) fn contains(&self, value: u128) -> bool {
        (self.first..=self.last).contains(&value)
            && (self.step == 1 || (value - self.first).is_multiple_of(self.step))
    }

    fn len(&self) -> u128 {
        ((self.last - self.first) / self.step).saturating_add(1)
    }
}

/// A field's values in turn, starting over at their end.
#[derive(Clone, Debug)]
pub(super) struct Sweep {
    pub(super) path: FieldPath,
    /// Empty for `random`.
    spans: Vec<Span>,
    span: usize,
    next: u128,
    seed: u64,
}

impl Sweep {
    /// `None` if the text is a plain value.
    pub(super) fn parse(path: FieldPath, word: Word<'_>) -> Result<Option<Self>, Diagnostic> {
        let is_list = word.text().contains(',') || word.text().contains("..");
        if !path.is_number() || !(is_list || word.is("random")) {
            return Ok(None);
        }
        let parts = word.split(',').filter(|_| is_list);
        let spans = parts.map(|part| Span::parse(part, |end| parse_scalar(path, end)));
        Ok(Some(Self::over(path, spans.collect::<Result<_, _>>()?)))
    }

    pub(super) fn over(path: FieldPath, spans: Vec<Span>) -> Self {
        Self { path, next: spans.first().map_or(0, |span| span.first), spans, span: 0, seed: 0 }
    }

    pub(super) fn seed(&mut self, seed: u64) {
        self.seed = seed;
    }

    /// How many values there are before it starts over; `random` counts as one.
    pub(super) fn len(&self) -> u64 {
        let total = self.spans.iter().map(Span::len).fold(0, u128::saturating_add);
        u64::try_from(total).unwrap_or(u64::MAX).max(1)
    }

    /// Whether it is certain that no value lies in `range`.
    pub(super) fn avoids(&self, range: RangeInclusive<u128>) -> bool {
        let is_apart = |span: &Span| span.last < *range.start() || *range.end() < span.first;
        !self.spans.is_empty() && self.spans.iter().all(is_apart)
    }

    #[inline(always)]
    pub(super) fn advance(&mut self) -> u128 {
        let value = self.next;
        let Some(span) = self.spans.get(self.span) else {
            self.next += 2;
            let [high, low] =
                [0, 1].map(|half| u128::from(random::at(self.seed, value as u64 + half)));
            return (high << 64 | low) & self.path.max();
        };
        if value < span.last {
            self.next += span.step;
        } else {
            self.span = if self.span + 1 == self.spans.len() { 0 } else { self.span + 1 };
            self.next = self.spans[self.span].first;
        }
        value
    }
}
