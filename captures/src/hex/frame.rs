//! The bytes of the frame that is being gathered, put in order by what its headers say.

use std::ops::Range;

use ibraw_packets::Link;
use ibraw_packets::headers::Eth;

use super::shape::{self, Shape};

/// Headers that are not recognised within this many bytes never will be.
const HEADERS_LEN: usize = 256;

/// Which end of a word of several bytes comes first on the wire.
#[derive(Clone, Copy, Default, PartialEq)]
enum WordOrder {
    #[default]
    AsWritten,
    /// The last byte written, as in `hexdump`, `xxd -e` and a simulator's bus.
    Reversed,
    /// The headers will tell. If they do not, the words are `reversed` or not, as the tool's are.
    Undecided { reversed: bool },
}

#[derive(Default)]
pub(super) struct Frame {
    bytes: Vec<u8>,
    link: Option<Link>,
    word_len: usize,
    order: WordOrder,
    /// The rows that a `*` with no offset after it stands for.
    repeats: Vec<Range<usize>>,
    /// The part of `bytes` that is being lent. Frames with nothing between them are lent in turn.
    part: Range<usize>,
}

impl Frame {
    pub(super) fn start(&mut self, link: Option<Link>, word_len: usize, reversed: bool) {
        self.bytes.clear();
        self.repeats.clear();
        let can_reverse = word_len > 1 && word_len.is_power_of_two();
        self.order =
            if can_reverse { WordOrder::Undecided { reversed } } else { WordOrder::AsWritten };
        (self.link, self.word_len) = (link, if can_reverse { word_len } else { 1 });
    }

    /// Takes `bytes` as a whole frame, with no questions asked.
    pub(super) fn set_exactly(&mut self, link: Option<Link>, bytes: &[u8]) {
        self.start(link, 1, false);
        self.bytes.extend_from_slice(bytes);
    }

    pub(super) fn len(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn word_len(&self) -> usize {
        self.word_len
    }

    pub(super) fn push(&mut self, row: &[u8]) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(row);
        match self.order {
            WordOrder::Reversed => reverse_words(&mut self.bytes[start..], self.word_len),
            WordOrder::Undecided { .. } if start < HEADERS_LEN => {
                if self.shape().is_some() {
                    self.order = WordOrder::AsWritten;
                } else if self.starts_frame_if_reversed(&self.bytes) {
                    self.reverse();
                }
            }
            _ => {}
        }
    }

    /// Repeats the last row, of `row_len` bytes, up to `len`; or drops the padding after `len`.
    pub(super) fn resize(&mut self, len: usize, row_len: usize) {
        if len < self.len() {
            self.settle_order();
        }
        while self.len() < len {
            self.bytes.extend_from_within(self.len() - row_len..);
        }
        self.bytes.truncate(len);
    }

    /// Notes that the last row, of `row_len` bytes, is repeated an unknown number of times.
    pub(super) fn mark_repeat(&mut self, row_len: usize) {
        // Two are enough to know that they cannot be counted.
        if self.repeats.len() < 2 {
            self.repeats.push(self.len() - row_len..self.len());
        }
    }

    /// Whether the frame is shorter than its headers state, or too short to have any.
    pub(super) fn lacks_bytes(&self) -> bool {
        self.repeats.is_empty() && self.len() < self.shape().map_or(Eth::SIZE, |shape| shape.len)
    }

    pub(super) fn is_whole(&self) -> bool {
        self.shape().is_some_and(|shape| self.len() >= shape.len)
    }

    /// Whether the frame would end where its headers say with `len` more bytes.
    pub(super) fn is_completed_by(&self, len: usize) -> bool {
        self.shape().is_some_and(|shape| shape.endings().contains(&(self.len() + len)))
    }

    /// Whether `row` starts like a frame of its own.
    pub(super) fn is_followed_by(&self, row: &[u8]) -> bool {
        // An IP header on a line of its own may well be this frame's.
        let link = self
            .link
            .or(self.lacks_bytes().then(|| self.shape().map_or(Link::ETHERNET, |it| it.link)));
        match self.order {
            WordOrder::Reversed => self.starts_frame_if_reversed(row),
            _ => Shape::of(row, link).is_some(),
        }
    }

    /// Makes the bytes final, or says why they cannot be.
    pub(super) fn finish(&mut self, may_hold_several: bool) -> Result<(), String> {
        self.settle_order();
        self.count_repeats().ok_or("a `*` hides an unknown number of rows; dump with `od -v`")?;
        if self.link.is_none() && shape::starts_at_udp(&self.bytes) {
            return Err(
                "the frame starts at its UDP header; copy it from the IP or Ethernet header".into(),
            );
        }
        self.part = 0..if may_hold_several { self.end_of_part(0) } else { self.len() };
        Ok(())
    }

    /// Moves on to the next of several frames that had nothing between them, if there is one.
    pub(super) fn next_part(&mut self) -> bool {
        let start = self.part.end;
        self.part = start..self.end_of_part(start);
        !self.part.is_empty()
    }

    pub(super) fn current(&self) -> &[u8] {
        &self.bytes[self.part.clone()]
    }

    /// Where another frame follows the one at `start`; or else the end of the bytes.
    fn end_of_part(&self, start: usize) -> usize {
        let rest = self.bytes.get(start..).unwrap_or_default();
        let Some(shape) = Shape::of(rest, self.link) else { return self.len() };
        let starts_frame = |&end: &usize| {
            end > 0
                && rest.get(end..).is_some_and(|next| Shape::of(next, Some(shape.link)).is_some())
        };
        // On a bus, the next frame starts with the next word.
        let ends =
            shape.endings().into_iter().flat_map(|end| [end, end.next_multiple_of(self.word_len)]);
        ends.into_iter().find(starts_frame).map_or(self.len(), |end| start + end)
    }

    /// Puts back the rows of a lone `*`, as many as the stated length leaves room for.
    fn count_repeats(&mut self) -> Option<()> {
        let row = match &self.repeats[..] {
            [] => return Some(()),
            [row] if row.len() > 4 => row.clone(),
            _ => return None,
        };
        let mut missing =
            self.shape()?.endings().into_iter().filter_map(|end| end.checked_sub(self.len()));
        let missing = missing.find(|&len| len > 0 && len.is_multiple_of(row.len()))?;
        let rows = self.bytes[row.clone()].repeat(missing / row.len());
        self.bytes.splice(row.end..row.end, rows);
        Some(())
    }

    fn shape(&self) -> Option<Shape> {
        Shape::of(&self.bytes, self.link)
    }

    fn starts_frame_if_reversed(&self, bytes: &[u8]) -> bool {
        let mut start = bytes[..bytes.len().min(HEADERS_LEN.max(self.word_len))].to_vec();
        reverse_words(&mut start, self.word_len);
        Shape::of(&start, self.link).is_some()
    }

    fn settle_order(&mut self) {
        if self.order == (WordOrder::Undecided { reversed: true }) {
            self.reverse();
        }
    }

    fn reverse(&mut self) {
        reverse_words(&mut self.bytes, self.word_len);
        self.order = WordOrder::Reversed;
    }
}

fn reverse_words(bytes: &mut [u8], word_len: usize) {
    bytes.chunks_mut(word_len).for_each(<[u8]>::reverse);
}
