//! A window on the input, which records are lent from.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::sync::Arc;

use ibraw_packets::Record;

use crate::Part;
use crate::error::Fault;

/// Large enough to hide the system call, small enough to stay in the second-level cache.
pub(crate) const READ_SIZE: usize = 256 << 10;
/// The kernel copies a fifth faster where a byte's address and its place in the file agree modulo
/// this.
pub(crate) const ALIGNMENT: usize = 64;

pub(crate) type Source = Box<dyn Read + Send>;

/// A frame in the buffer, good until the next fill.
pub(crate) struct Slot {
    pub(crate) range: Range<usize>,
    /// Everything but the bytes.
    pub(crate) record: Record<'static>,
}

pub(crate) struct Buffer {
    source: Source,
    bytes: Vec<u8>,
    start: usize,
    end: usize,
    /// The position of `bytes[end]` in the input.
    end_offset: u64,
    /// Replaces `source` once threads have read parts of it.
    file: Option<SharedFile>,
    /// `bytes` belong to a [`Part`], and so the input seems to end with them.
    is_in_part: bool,
}

/// A regular file that is read by position.
#[derive(Clone, Debug)]
pub(crate) struct SharedFile {
    file: Arc<File>,
    /// Where the input starts in it. Standard input need not start at 0.
    base: u64,
}

impl SharedFile {
    pub(crate) fn new(mut file: &File) -> io::Result<Self> {
        Ok(Self { base: file.stream_position()?, file: Arc::new(file.try_clone()?) })
    }

    pub(crate) fn read_at(&self, offset: u64, out: &mut [u8]) -> io::Result<usize> {
        let position = self.base.saturating_add(offset);
        #[cfg(not(windows))]
        return std::os::unix::fs::FileExt::read_at(&*self.file, out, position);
        #[cfg(windows)]
        std::os::windows::fs::FileExt::seek_read(&*self.file, out, position)
    }
}

/// How far into `bytes` the input's byte at `offset` should go.
pub(crate) fn aligning_gap(bytes: &[u8], offset: u64) -> usize {
    (offset as usize).wrapping_sub(bytes.as_ptr().addr()) % ALIGNMENT
}

impl Buffer {
    pub(crate) fn new(source: Source) -> Self {
        let bytes = vec![0; READ_SIZE + ALIGNMENT];
        Self { source, bytes, start: 0, end: 0, end_offset: 0, file: None, is_in_part: false }
    }

    /// What has been read and not yet consumed.
    #[inline]
    pub(crate) fn pending(&self) -> &[u8] {
        &self.bytes[self.start..self.end]
    }

    /// Moves past `len` pending bytes, and returns where they start in the buffer.
    #[inline]
    pub(crate) fn consume(&mut self, len: usize) -> usize {
        self.start += len;
        self.start - len
    }

    #[inline]
    pub(crate) fn get(&self, range: Range<usize>) -> &[u8] {
        &self.bytes[range]
    }

    /// The position of the first pending byte in the input.
    pub(crate) fn offset(&self) -> u64 {
        self.end_offset - self.pending().len() as u64
    }

    /// Makes `len` bytes pending, and never waits for more. False if the input ends first.
    #[inline]
    pub(crate) fn fill(&mut self, len: usize) -> io::Result<bool> {
        if self.end - self.start >= len { Ok(true) } else { self.read_more(len) }
    }

    /// Makes `len` bytes pending, where the format promises them.
    #[inline]
    pub(crate) fn require(&mut self, len: usize) -> Result<(), Fault> {
        if self.fill(len)? { Ok(()) } else { Err(Fault::Cut) }
    }

    /// Makes at least one more byte pending, inside a record.
    pub(crate) fn require_more(&mut self) -> Result<(), Fault> {
        self.require(self.pending().len() + 1)
    }

    /// Makes a record's header pending. False if the input ends cleanly before it.
    #[inline]
    pub(crate) fn begin_record(&mut self, header_len: usize) -> Result<bool, Fault> {
        match self.fill(header_len)? {
            false if self.start < self.end => Err(Fault::Cut),
            filled => Ok(filled),
        }
    }

    #[cold]
    fn read_more(&mut self, len: usize) -> io::Result<bool> {
        if self.is_in_part {
            return Ok(false);
        }
        if self.bytes.len() < len + ALIGNMENT {
            self.bytes.resize(len + READ_SIZE, 0);
        }
        let start = aligning_gap(&self.bytes, self.offset());
        if self.start != start {
            self.bytes.copy_within(self.start..self.end, start);
            (self.start, self.end) = (start, start + self.end - self.start);
        }
        while self.pending().len() < len {
            let room = &mut self.bytes[self.end..];
            let read = match &self.file {
                Some(file) => file.read_at(self.end_offset, room),
                None => self.source.read(room),
            };
            match read {
                Ok(0) => {
                    // A terminal would wait for a second end of file.
                    (self.source, self.file) = (Box::new(io::empty()), None);
                    return Ok(false);
                }
                Ok(count) => {
                    (self.end, self.end_offset) = (self.end + count, self.end_offset + count as u64)
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }

    /// Forgets what is pending, and from now on reads by position from `file`, which is the source.
    pub(crate) fn share(&mut self, file: SharedFile) {
        (self.end_offset, self.end, self.file) = (self.offset(), self.start, Some(file));
    }

    /// Makes a part pending, after what already is, by exchanging buffers with it. False if the
    /// part does not come next, or lacks the room.
    pub(crate) fn enter(&mut self, part: &mut Part) -> bool {
        let start = part.filled.start.checked_sub(self.pending().len());
        let Some(start) = start.filter(|_| part.offset == self.end_offset) else { return false };
        part.bytes[start..part.filled.start].copy_from_slice(self.pending());
        std::mem::swap(&mut self.bytes, &mut part.bytes);
        (self.start, self.end, self.is_in_part) = (start, part.filled.end, true);
        self.end_offset += part.filled.len() as u64;
        true
    }

    /// Gives a part its buffer back, and keeps a copy of what is still pending.
    pub(crate) fn leave(&mut self, part: &mut Part) {
        std::mem::swap(&mut self.bytes, &mut part.bytes);
        let rest = &part.bytes[self.start..self.end];
        self.bytes.resize(self.bytes.len().max(rest.len()), 0);
        self.bytes[..rest.len()].copy_from_slice(rest);
        (self.start, self.end, self.is_in_part) = (0, rest.len(), false);
    }

    pub(crate) fn is_in_part(&self) -> bool {
        self.is_in_part
    }

    /// The address of the buffer, from which a frame's place in it follows.
    pub(crate) fn address(&self) -> usize {
        self.bytes.as_ptr().addr()
    }

    /// The input from the first pending byte on.
    pub(crate) fn into_source(self) -> Source {
        Box::new(io::Cursor::new(self.pending().to_vec()).chain(self.source))
    }
}
