//! The flight recorder's memory: the latest frames, and no older ones.

use std::collections::VecDeque;
use std::num::NonZeroU64;

use ibraw_packets::Record;

/// The most memory that the flight recorder holds frames in, whatever number was asked for.
pub const MAX_HISTORY_BYTES: usize = 256 << 20;

pub(super) struct History {
    max_frames: u64,
    max_bytes: usize,
    bytes: VecDeque<u8>,
    entries: VecDeque<Entry>,
    /// Whether the limit on memory has pushed out frames that the count would have kept.
    pub(super) is_full: bool,
}

struct Entry {
    number: u64,
    len: usize,
    record: Record<'static>,
}

impl History {
    pub(super) fn new(max_frames: NonZeroU64, max_bytes: usize) -> Self {
        let (bytes, entries) = Default::default();
        Self { max_frames: max_frames.get(), max_bytes, bytes, entries, is_full: false }
    }

    pub(super) fn len(&self) -> u64 {
        self.entries.len() as u64
    }

    pub(super) fn push(&mut self, number: u64, frame: Record<'_>) {
        if self.len() == self.max_frames {
            self.forget_oldest();
        }
        while self.size() + frame.bytes.len() > self.max_bytes && self.forget_oldest() {
            self.is_full = true;
        }
        let record = frame.with_bytes(&[]);
        self.entries.push_back(Entry { number, len: frame.bytes.len(), record });
        self.bytes.extend(frame.bytes);
    }

    /// The frames with their numbers, oldest first.
    pub(super) fn frames(&mut self) -> impl Iterator<Item = (u64, Record<'_>)> {
        let mut rest = &*self.bytes.make_contiguous();
        self.entries.iter().map(move |entry| {
            let mut record = entry.record;
            (record.bytes, rest) = rest.split_at(entry.len);
            (entry.number, record)
        })
    }

    /// The memory in use, with room for one more entry.
    fn size(&self) -> usize {
        self.bytes.len() + (self.entries.len() + 1) * size_of::<Entry>()
    }

    fn forget_oldest(&mut self) -> bool {
        self.entries.pop_front().map(|oldest| self.bytes.drain(..oldest.len)).is_some()
    }
}

#[cfg(test)]
mod tests {
    use ibraw_packets::{Link, Timestamp};

    use super::*;

    /// Pushes frames 1 to 200, and checks and returns the numbers of those that are left.
    fn survivors(history: &mut History) -> Vec<u64> {
        let bytes = |number: u64| vec![number as u8; 800 + number as usize];
        for number in 1..=200 {
            history.push(number, Record::new(Link::ETHERNET, &bytes(number)).at(Timestamp(number)));
        }
        let checked = history.frames().map(|(number, frame)| {
            assert_eq!(frame, Record::new(Link::ETHERNET, &bytes(number)).at(Timestamp(number)));
            number
        });
        checked.collect()
    }

    #[test]
    fn the_latest_frames_come_back_whole() {
        let mut history = History::new(NonZeroU64::new(3).unwrap(), MAX_HISTORY_BYTES);
        assert_eq!(survivors(&mut history), [198, 199, 200]);
        assert!(!history.is_full);
    }

    #[test]
    fn the_limit_on_memory_wins_and_is_noted() {
        let mut history = History::new(NonZeroU64::MAX, 2500);
        assert_eq!(survivors(&mut history), [199, 200]);
        assert!(history.is_full);
    }
}
