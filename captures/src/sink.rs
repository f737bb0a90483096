//! Buffered output that ends on a whole record even when the disk fills.

use std::fs::File;
use std::io::{self, IoSlice, Seek, Write};

use ibraw_packets::Batch;

/// Large enough to hide the system call, small enough to stay in the second-level cache.
const WRITE_SIZE: usize = 128 << 10;
/// Shorter frames are copied together faster than the kernel gathers them.
const LONG_FRAME: usize = 2048;

pub(crate) enum Target {
    File(File),
    Stream(Box<dyn Write + Send>),
}

pub(crate) struct Sink {
    target: Target,
    /// Encoders append here, and then mark the end of what they appended.
    pub(crate) pending: Vec<u8>,
    header_end: usize,
    frame_ends: Vec<usize>,
    frames_flushed: u64,
    bytes_flushed: u64,
    failure: Option<io::ErrorKind>,
}

impl Sink {
    pub(crate) fn new(target: Target) -> Self {
        Self {
            target,
            pending: Vec::with_capacity(2 * WRITE_SIZE),
            header_end: 0,
            frame_ends: Vec::new(),
            frames_flushed: 0,
            bytes_flushed: 0,
            failure: None,
        }
    }

    pub(crate) fn end_header(&mut self) {
        self.header_end = self.pending.len();
    }

    #[inline]
    pub(crate) fn end_frame(&mut self) -> io::Result<()> {
        self.frame_ends.push(self.pending.len());
        if self.pending.len() >= WRITE_SIZE || self.failure.is_some() {
            self.flush()
        } else {
            Ok(())
        }
    }

    #[inline]
    pub(crate) fn frames(&self) -> u64 {
        self.frames_flushed + self.frame_ends.len() as u64
    }

    #[inline]
    pub(crate) fn bytes(&self) -> u64 {
        self.bytes_flushed + self.pending.len() as u64
    }

    /// Whether [`Self::write_uncopied`] pays for these frames.
    #[inline]
    pub(crate) fn is_faster_uncopied(&self, frames: &Batch) -> bool {
        cfg!(unix)
            && matches!(self.target, Target::File(_))
            && frames.byte_len() >= (WRITE_SIZE / 2).max(frames.len() * LONG_FRAME)
    }

    /// Writes records, each a header and a frame, from where they lie.
    pub(crate) fn write_uncopied<const HEADER: usize>(
        &mut self,
        records: &[([u8; HEADER], &[u8])],
    ) -> io::Result<()> {
        self.flush()?;
        let (mut parts, mut end) = (Vec::with_capacity(2 * records.len()), 0);
        for (header, frame) in records {
            parts.extend([IoSlice::new(header), IoSlice::new(frame)]);
            end += HEADER + frame.len();
            self.frame_ends.push(end);
        }
        self.write(&mut parts)
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        let pending = std::mem::take(&mut self.pending);
        let result = self.write(&mut [IoSlice::new(&pending)]);
        self.pending = pending;
        self.pending.clear();
        result
    }

    /// Writes the records whose ends were marked. After a failure nothing more is written, since
    /// a later frame would hide the hole.
    fn write(&mut self, parts: &mut [IoSlice<'_>]) -> io::Result<()> {
        let mut written = 0;
        let result = match (self.failure, &mut self.target) {
            (Some(kind), _) => Err(kind.into()),
            (None, Target::File(file)) => write_counting(file, parts, &mut written),
            (None, Target::Stream(stream)) => write_counting(stream, parts, &mut written),
        };
        if let Err(error) = &result {
            self.failure = Some(error.kind());
            written = self.keep_whole_records(written);
        }
        self.frames_flushed = self.frames();
        self.bytes_flushed += written as u64;
        self.frame_ends.clear();
        self.header_end = 0;
        result
    }

    /// Forgets, and takes back from a file, all after the last record that was `written` whole.
    /// Returns how many bytes stay.
    #[cold]
    fn keep_whole_records(&mut self, written: usize) -> usize {
        self.frame_ends.retain(|&end| end <= written);
        let header_end = if self.header_end <= written { self.header_end } else { 0 };
        let whole = self.frame_ends.last().map_or(header_end, |&end| end);
        if let Target::File(file) = &mut self.target
            && whole < written
            && let Ok(end) = file.stream_position()
        {
            // The write's own error is the one to report.
            let _ = file.set_len(end.saturating_sub((written - whole) as u64));
        }
        whole
    }
}

fn write_counting(
    out: &mut impl Write,
    mut parts: &mut [IoSlice<'_>],
    written: &mut usize,
) -> io::Result<()> {
    // Drops empty parts, whose write would look like a full disk.
    IoSlice::advance_slices(&mut parts, 0);
    while !parts.is_empty() {
        match out.write_vectored(parts) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(count) => {
                IoSlice::advance_slices(&mut parts, count);
                *written += count;
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    out.flush()
}
