//! The parts of a buffer that a capture shows.

use std::borrow::Cow;
use std::ops::Range;

/// The most separate parts that one buffer is known in. Further ones count as holes.
pub const MAX_EXTENTS: usize = 32_768;

/// The parts of a buffer that were seen, with their bytes where those were kept.
///
/// ```
/// let mut data = ibraw_check::messages::Extents::default();
/// data.insert(6, 2, b"gh");
/// data.insert(0, 4, b"abcd");
/// assert_eq!(data.holes(10), [4..6, 8..10]);
/// assert_eq!(*data.head(), *b"abcd");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Extents {
    /// In order, and not overlapping.
    runs: Vec<Run>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Run {
    start: u64,
    end: u64,
    /// The bytes from `start` on, as far as they were kept.
    bytes: Vec<u8>,
}

impl Run {
    fn is_all_kept(&self) -> bool {
        self.bytes.len() as u64 == self.end - self.start
    }
}

/// What `bytes` has of `range`.
fn part(bytes: &[u8], range: Range<u64>) -> &[u8] {
    let clamp = |at: u64| at.min(bytes.len() as u64) as usize;
    &bytes[clamp(range.start)..clamp(range.end)]
}

impl Extents {
    /// Notes that `len` bytes at `offset` were seen, and keeps `bytes`, which are their start. Of
    /// bytes that come twice, the later ones count. Returns how many are new.
    pub fn insert(&mut self, offset: u64, len: u64, bytes: &[u8]) -> u64 {
        let end = offset.saturating_add(len);
        let (mut at, mut new) = (offset, 0);
        let mut index = self.runs.partition_point(|run| run.end <= offset);
        while at < end {
            if let Some(run) = self.runs.get_mut(index).filter(|run| run.start <= at) {
                let stop = run.end.min(end);
                let skip = (at - run.start).min(run.bytes.len() as u64) as usize;
                let copy = part(bytes, at - offset..stop - offset);
                run.bytes[skip..].iter_mut().zip(copy).for_each(|(old, byte)| *old = *byte);
                (at, index) = (stop, index + 1);
                continue;
            }
            let stop = self.runs.get(index).map_or(end, |run| run.start.min(end));
            let kept = part(bytes, at - offset..stop - offset);
            let is_full = self.runs.len() >= MAX_EXTENTS;
            match self.runs[..index].last_mut() {
                Some(run) if run.end == at && (kept.is_empty() || run.is_all_kept()) => {
                    run.bytes.extend_from_slice(kept);
                    run.end = stop;
                }
                _ if is_full => break,
                _ => {
                    self.runs.insert(index, Run { start: at, end: stop, bytes: kept.to_vec() });
                    index += 1;
                }
            }
            new += stop - at;
            at = stop;
        }
        new
    }

    /// Inserts what `source` has of `range`, moved so that the range starts at `offset`.
    pub fn insert_from(&mut self, offset: u64, source: &Self, range: Range<u64>) {
        let first = source.runs.partition_point(|run| run.end <= range.start);
        for run in source.runs[first..].iter().take_while(|run| run.start < range.end) {
            let (start, end) = (run.start.max(range.start), run.end.min(range.end));
            if start < end {
                let bytes = part(&run.bytes, start - run.start..end - run.start);
                self.insert(offset.saturating_add(start - range.start), end - start, bytes);
            }
        }
    }

    /// The kept bytes from offset 0 up to the first that is missing.
    pub fn head(&self) -> Cow<'_, [u8]> {
        let mut head = Cow::Borrowed(&[][..]);
        for (offset, bytes) in self.kept() {
            match offset {
                0 => head = Cow::Borrowed(bytes),
                _ if offset == head.len() as u64 => head.to_mut().extend_from_slice(bytes),
                _ => break,
            }
        }
        head
    }

    /// Each run of kept bytes with its offset, in order.
    pub fn kept(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.runs.iter().filter(|run| !run.bytes.is_empty()).map(|run| (run.start, &*run.bytes))
    }

    /// The ranges of a buffer of `len` bytes that were not seen.
    pub fn holes(&self, len: u64) -> Vec<Range<u64>> {
        gaps(self.runs.iter().map(|run| run.start..run.end), len)
    }

    /// The ranges of a buffer of `len` bytes that were not seen, or not kept.
    pub fn unkept(&self, len: u64) -> Vec<Range<u64>> {
        gaps(self.kept().map(|(offset, bytes)| offset..offset + bytes.len() as u64), len)
    }

    /// Whether the byte at `offset` was seen.
    pub fn has(&self, offset: u64) -> bool {
        let index = self.runs.partition_point(|run| run.end <= offset);
        self.runs.get(index).is_some_and(|run| run.start <= offset)
    }

    /// The offset after the last byte that was seen.
    pub fn end(&self) -> u64 {
        self.runs.last().map_or(0, |run| run.end)
    }

    /// The bytes of memory that this takes.
    pub fn footprint(&self) -> usize {
        self.runs.iter().map(|run| size_of::<Run>() + run.bytes.len()).sum()
    }
}

fn gaps(present: impl Iterator<Item = Range<u64>>, len: u64) -> Vec<Range<u64>> {
    let (mut gaps, mut at) = (Vec::new(), 0);
    for range in present.take_while(|range| range.start < len).chain(std::iter::once(len..len)) {
        if range.start > at {
            gaps.push(at..range.start);
        }
        at = range.end;
    }
    gaps
}
