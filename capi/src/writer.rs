//! Capture files, on the caller's clock.

use std::ffi::{c_char, c_int};

use ibraw_captures::Writer;
use ibraw_packets::Timestamp;

use crate::boundary::{handle, new_handle, record, status, take, text};

/// A capture file that is being written.
pub struct IbrawWriter(Writer);

/// Creates or replaces a .pcap, .pcapng or .hex file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_writer_new(path: *const c_char) -> *mut IbrawWriter {
    // SAFETY: the header's rules.
    new_handle(|| Ok(IbrawWriter(Writer::create(unsafe { text(path) }?, &[])?)))
}

/// Appends a frame. It is in the file at once, since a simulation that fails closes nothing. Returns 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_writer_write(
    writer: *mut IbrawWriter,
    now_ns: u64,
    link: c_int,
    frame: *const u8,
    length: c_int,
) -> c_int {
    status(|| {
        // SAFETY: the header's rules.
        let (writer, frame) = unsafe { (handle(writer)?, record(link, frame, length)?) };
        writer.0.write(frame.at(Timestamp(now_ns)))?;
        writer.0.flush()?;
        Ok(0)
    })
}

/// Finishes the file and frees the writer, even if that fails, unless it is null. Returns 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_writer_close(writer: *mut IbrawWriter) -> c_int {
    status(|| {
        // SAFETY: the header's rules.
        unsafe { take(writer) }.map_or(Ok(()), |writer| writer.0.finish())?;
        Ok(0)
    })
}
