//! Frames stored in one buffer, so that stages hand over many at once.

use core::ops::Range;

use crate::Record;

/// An ordered run of frames in one buffer. A cleared batch keeps its memory.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
    /// The bytes of an adopted buffer that belong to no frame.
    gaps: usize,
    stamp: Option<Stamp>,
}

/// Says that a batch starts with `count` frames as a stencil made them, from packet `first` of a
/// message on. That holds until frames are removed, since their bytes cannot be changed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stamp {
    pub(crate) stencil: u64,
    pub(crate) first: u64,
    pub(crate) count: usize,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    start: usize,
    end: usize,
    record: Record<'static>,
}

impl Batch {
    /// An empty batch.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends a copy of `record`, and returns the copy's bytes for patching.
    #[inline]
    pub fn push(&mut self, record: Record<'_>) -> &mut [u8] {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(record.bytes);
        self.entries.push(Entry {
            start,
            end: self.bytes.len(),
            record: Record { bytes: &[], ..record },
        });
        &mut self.bytes[start..]
    }

    /// Appends the frame that `parts` make up, and returns its bytes for patching.
    #[inline]
    pub fn push_parts(
        &mut self,
        link: crate::Link,
        time: crate::Timestamp,
        parts: &[&[u8]],
    ) -> &mut [u8] {
        let start = self.bytes.len();
        parts.iter().for_each(|part| self.bytes.extend_from_slice(part));
        let record = Record { bytes: &[], ..Record::new(link, &self.bytes[start..]).at(time) };
        self.entries.push(Entry { start, end: self.bytes.len(), record });
        &mut self.bytes[start..]
    }

    /// Appends `count` copies of a record that is not empty.
    pub(crate) fn push_copies(&mut self, record: Record<'_>, count: usize) {
        /// Few long copies beat many short ones, while their source stays in the first-level cache.
        const SOURCE_BYTES: usize = 16 << 10;
        let (start, len) = (self.bytes.len(), record.bytes.len());
        let (end, longest) = (start + count * len, SOURCE_BYTES.next_multiple_of(len));
        self.bytes.extend_from_slice(&record.bytes[..len.min(end - start)]);
        while self.bytes.len() < end {
            let (made, missing) = (self.bytes.len() - start, end - self.bytes.len());
            self.bytes.extend_from_within(start..start + made.min(missing).min(longest));
        }
        let record = Record { bytes: &[], ..record };
        let starts = (0..count).map(|copy| start + copy * len);
        self.entries.extend(starts.map(|start| Entry { start, end: start + len, record }));
    }

    /// The bytes of the frames from number `first` on, which lie back to back, for patching.
    #[inline]
    pub(crate) fn frames_mut(&mut self, first: usize) -> impl Iterator<Item = &mut [u8]> {
        let entries = &self.entries[first..];
        let mut rest = &mut self.bytes[entries.first().map_or(0, |entry| entry.start)..];
        entries.iter().map_while(move |entry| rest.split_off_mut(..entry.end - entry.start))
    }

    /// Keeps the first `len` frames, which lie back to back.
    pub(crate) fn truncate(&mut self, len: usize) {
        self.entries.truncate(len);
        self.bytes.truncate(self.entries.last().map_or(0, |entry| entry.end));
        (self.gaps, self.stamp) = (0, None);
    }

    pub(crate) fn stamp(&self) -> Option<Stamp> {
        self.stamp
    }

    pub(crate) fn set_stamp(&mut self, stamp: Stamp) {
        self.stamp = Some(stamp);
    }

    /// Replaces the frames with some that already lie in `buffer`, and copies none. Each is given
    /// as its place there, and a record whose bytes are ignored.
    ///
    /// # Panics
    ///
    /// If a place is outside the buffer, or starts before the end of the one before it.
    pub fn adopt(
        &mut self,
        buffer: Vec<u8>,
        frames: impl IntoIterator<Item = (Range<usize>, Record<'static>)>,
    ) {
        self.clear();
        let (mut used, mut last_end) = (0, 0);
        self.entries.extend(frames.into_iter().map(|(Range { start, end }, record)| {
            assert!(last_end <= start && start <= end && end <= buffer.len(), "a frame is astray");
            (used, last_end) = (used + (end - start), end);
            Entry { start, end, record }
        }));
        (self.gaps, self.bytes) = (buffer.len() - used, buffer);
    }

    /// Removes every frame, and gives back the buffer as it is, for another [`Self::adopt`].
    pub fn take_buffer(&mut self) -> Vec<u8> {
        let buffer = core::mem::take(&mut self.bytes);
        self.clear();
        buffer
    }

    /// The frame at `index`.
    #[inline]
    pub fn get(&self, index: usize) -> Option<Record<'_>> {
        self.entries.get(index).map(|entry| self.record(entry))
    }

    /// The frames, in order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Record<'_>> + DoubleEndedIterator + Clone {
        self.entries.iter().map(|entry| self.record(entry))
    }

    /// How many frames it holds.
    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether it holds no frame.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The frames' lengths, added up.
    #[inline]
    pub fn byte_len(&self) -> usize {
        self.bytes.len() - self.gaps
    }

    /// Gives each frame the time that `time_of` returns for it.
    #[inline]
    pub fn retime(&mut self, mut time_of: impl FnMut(Record<'_>) -> crate::Timestamp) {
        for entry in &mut self.entries {
            entry.record.time =
                time_of(Record { bytes: &self.bytes[entry.start..entry.end], ..entry.record });
        }
    }

    /// Removes every frame.
    pub fn clear(&mut self) {
        self.truncate(0);
    }

    #[inline]
    fn record(&self, entry: &Entry) -> Record<'_> {
        Record { bytes: &self.bytes[entry.start..entry.end], ..entry.record }
    }
}

impl<'a> Extend<Record<'a>> for Batch {
    fn extend<I: IntoIterator<Item = Record<'a>>>(&mut self, records: I) {
        for record in records {
            self.push(record);
        }
    }
}

impl<'a> FromIterator<Record<'a>> for Batch {
    fn from_iter<I: IntoIterator<Item = Record<'a>>>(records: I) -> Self {
        let mut batch = Self::new();
        batch.extend(records);
        batch
    }
}
