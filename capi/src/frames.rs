//! Frames that are built from text, or read from a capture.

use std::collections::VecDeque;
use std::ffi::{c_char, c_int};

use ibraw_captures::Reader;
use ibraw_packets::{Batch, Link, Record, Timestamp, language};

use crate::IBRAW_NONE;
use crate::boundary::{Result, free, give, handle, new_handle, status, store, text};

/// Frames that wait for the caller.
#[derive(Default)]
pub(crate) struct Queue(VecDeque<(Link, Timestamp, Vec<u8>)>);

impl Queue {
    pub(crate) fn extend<'a>(&mut self, frames: impl IntoIterator<Item = Record<'a>>) {
        self.0.extend(frames.into_iter().map(|it| (it.link, it.time, it.bytes.to_vec())));
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// Hands over the oldest. It stays if `give` fails.
    pub(crate) fn pop(&mut self, give: impl FnOnce(Record<'_>) -> Result<c_int>) -> Result<c_int> {
        let Some((link, time, bytes)) = self.0.front() else { return Ok(IBRAW_NONE) };
        let length = give(Record::new(*link, bytes).at(*time))?;
        self.0.pop_front();
        Ok(length)
    }
}

enum Source {
    /// With how many have been taken.
    Built(Batch, usize),
    File(Box<Reader>, String),
}

/// A sequence of frames.
pub struct IbrawFrames {
    source: Source,
    next: Queue,
}

/// Builds the frames of each line of the frame language, such as `rc-write payload=count:3000`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_build(lines: *const c_char) -> *mut IbrawFrames {
    new_handle(|| {
        // SAFETY: the header's rules.
        let frames = language::build(unsafe { text(lines) }?)?;
        Ok(IbrawFrames { source: Source::Built(frames, 0), next: Queue::default() })
    })
}

/// Opens a pcap, pcapng, ERF or hex file, which is read as its frames are taken.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_read(path: *const c_char) -> *mut IbrawFrames {
    new_handle(|| {
        // SAFETY: the header's rules.
        let path = unsafe { text(path) }?;
        let reader = Reader::open(path).map_err(|error| format!("cannot read {path}: {error}"))?;
        Ok(IbrawFrames { source: Source::File(reader.into(), path.into()), next: Queue::default() })
    })
}

/// Takes the next frame, and returns its length, or IBRAW_NONE at the end. A frame that does not fit
/// is an error, and stays the next.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_frames_next(
    frames: *mut IbrawFrames,
    buffer: *mut u8,
    capacity: c_int,
    link: *mut c_int,
    time_ns: *mut u64,
) -> c_int {
    status(|| {
        // SAFETY: the header's rules.
        let IbrawFrames { source, next } = unsafe { handle(frames) }?;
        match source {
            _ if next.len() > 0 => {}
            Source::Built(frames, taken) => {
                next.extend(frames.get(*taken));
                *taken += 1;
            }
            Source::File(reader, path) => next.extend(
                reader.next_record().map_err(|error| format!("cannot read {path}: {error}"))?,
            ),
        }
        // SAFETY: the header's rules.
        next.pop(|frame| unsafe {
            store(link, frame.link.0.into());
            store(time_ns, frame.time.0);
            give(frame.bytes, buffer, capacity)
        })
    })
}

/// Frees a sequence, unless it is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_frames_free(frames: *mut IbrawFrames) {
    // SAFETY: the header's rules.
    unsafe { free(frames) }
}
