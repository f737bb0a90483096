//! Carries a capture's comments and interface names from its reader to the writer of its copy.
//!
//! On the way, frames pass threads, filters, loops and faults, which drop, repeat and reorder them.
//! So the text stays here, and each frame has only a [`tag`](ibraw_packets::Record::tag): the number
//! of the latest entry when it was read, and in the lowest bit whether that entry's comments are
//! its own.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ibraw_captures::Notes;

/// How many entries a tag can tell apart. Far fewer frames are ever between reader and writer.
const MAX_ENTRIES: usize = 1 << 15;
/// The most text that waits between the reader of a capture and the writer of its copy.
pub const MAX_WAITING_COMMENT_BYTES: usize = 32 << 20;

/// Clones share the entries.
#[derive(Clone, Debug, Default)]
pub(crate) struct Notebook(Arc<Mutex<Entries>>);

#[derive(Debug, Default)]
struct Entries {
    /// The comments of the latest entries, oldest first.
    comments: VecDeque<Vec<String>>,
    bytes: usize,
    /// The latest entry's number. They count from 1.
    latest: u64,
    /// What describes the capture and its interfaces, by entry, until it is written.
    descriptions: VecDeque<(u64, Notes)>,
}

impl Notebook {
    /// Keeps what was read with a frame, and returns that frame's tag.
    pub(crate) fn add(&self, mut notes: Notes) -> u16 {
        let mut entries = self.entries();
        let comments = std::mem::take(&mut notes.comments);
        entries.latest += 1;
        let (number, is_commented) = (entries.latest, !comments.is_empty());
        entries.bytes += size(&comments);
        entries.comments.push_back(comments);
        while entries.comments.len() >= MAX_ENTRIES || entries.bytes > MAX_WAITING_COMMENT_BYTES {
            entries.bytes -= entries.comments.pop_front().as_deref().map_or(0, size);
        }
        if notes != Notes::default() {
            if entries.descriptions.len() == MAX_ENTRIES {
                entries.descriptions.pop_front();
            }
            entries.descriptions.push_back((number, notes));
        }
        (number as u16) << 1 | u16::from(is_commented)
    }

    /// The tag of the plain frames that follow the one with `tag`.
    #[inline]
    pub(crate) fn uncommented(tag: u16) -> u16 {
        tag & !1
    }

    /// Gives `annotate` all that belongs before the frame with `tag`. Returns false if that frame's
    /// comments are gone.
    pub(crate) fn look_up(&self, tag: u16, mut annotate: impl FnMut(Notes)) -> bool {
        let mut entries = self.entries();
        let age = entries.latest.wrapping_sub(u64::from(tag >> 1)) % MAX_ENTRIES as u64;
        let number = entries.latest.saturating_sub(age);
        while let Some((_, notes)) = entries.descriptions.pop_front_if(|(it, _)| *it <= number) {
            annotate(notes);
        }
        if tag == Self::uncommented(tag) {
            return true;
        }
        let Some(comments) = entries.comments.iter().nth_back(age as usize) else { return false };
        let mut notes = Notes::default();
        notes.comments.clone_from(comments);
        annotate(notes);
        true
    }

    pub(crate) fn has_entries(&self) -> bool {
        self.entries().latest > 0
    }

    /// Whether it still has the comments of every frame so far.
    pub(crate) fn is_whole(&self) -> bool {
        let entries = self.entries();
        entries.comments.len() as u64 == entries.latest
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn size(comments: &[String]) -> usize {
    comments.iter().map(|comment| comment.len() + size_of::<String>()).sum()
}
