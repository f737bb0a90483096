//! A window on the input, which records are lent from.

use std::io::{self, Read};
use std::ops::Range;

use ibraw_packets::Record;

use crate::error::Fault;

/// Large enough to hide the system call, small enough to stay in the second-level cache.
const READ_SIZE: usize = 256 << 10;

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
    /// The position of `bytes[0]` in the input.
    origin: u64,
}

impl Buffer {
    pub(crate) fn new(source: Source) -> Self {
        Self { source, bytes: vec![0; READ_SIZE], start: 0, end: 0, origin: 0 }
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
        self.origin + self.start as u64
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
        if self.start > 0 {
            self.bytes.copy_within(self.start..self.end, 0);
            self.origin += self.start as u64;
            self.end -= self.start;
            self.start = 0;
        }
        if self.bytes.len() < len {
            self.bytes.resize(len + READ_SIZE, 0);
        }
        while self.end < len {
            match self.source.read(&mut self.bytes[self.end..]) {
                Ok(0) => {
                    // A terminal would wait for a second end of file.
                    self.source = Box::new(io::empty());
                    return Ok(false);
                }
                Ok(count) => self.end += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }

    /// The input from the first pending byte on.
    pub(crate) fn into_source(self) -> Source {
        Box::new(io::Cursor::new(self.pending().to_vec()).chain(self.source))
    }
}
