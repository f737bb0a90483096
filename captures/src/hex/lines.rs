//! Text into numbered lines, however it was saved.

use super::line;
use crate::buffer::Buffer;
use crate::error::Fault;
use crate::{MAX_LINE_BYTES, ReadError};

/// Whether `start`, the first bytes of an input, could be text.
pub(crate) fn recognise(start: &[u8]) -> bool {
    start.iter().all(|&byte| is_text(byte))
}

/// Whether `start` is UTF-16 text with a byte-order mark, as PowerShell's `>` writes it. The mark
/// alone is not enough: a bare ERF file starts with any bytes.
pub(crate) fn recognise_utf16(start: &[u8]) -> bool {
    let unit = match start {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return false,
    };
    start.as_chunks().0.iter().all(|&pair| u8::try_from(unit(pair)).map_or(true, is_text))
}

fn is_text(byte: u8) -> bool {
    !byte.is_ascii_control() || byte.is_ascii_whitespace() || byte == line::ESCAPE
}

#[derive(Default)]
pub(crate) struct Lines {
    consumed: u64,
}

impl Lines {
    /// Makes the next line pending, and returns its length with its ending.
    pub(crate) fn fill(&self, buffer: &mut Buffer) -> Result<Option<usize>, Fault> {
        let mut searched = 0;
        loop {
            let pending = buffer.pending();
            let end = pending[searched..].iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            searched = end.map_or(pending.len(), |end| searched + end + 1);
            if searched > MAX_LINE_BYTES {
                return Err(self.fault(format!("longer than the limit of {MAX_LINE_BYTES} bytes")));
            }
            if end.is_some() && pending[searched - 1] == b'\r' {
                return Ok(Some(searched + rest_of_ending(buffer, searched)?));
            }
            if end.is_some() || !buffer.fill(searched + 1)? {
                return Ok((searched > 0).then_some(searched));
            }
        }
    }

    /// Moves past the line that [`Self::fill`] found.
    pub(crate) fn consume(&mut self, buffer: &mut Buffer, len: usize) {
        buffer.consume(len);
        self.consumed += 1;
    }

    /// The number of the pending line, from 1.
    pub(super) fn number(&self) -> u64 {
        self.consumed + 1
    }

    /// Blames the pending line.
    pub(crate) fn fault(&self, problem: String) -> Fault {
        fault(self.number(), problem)
    }
}

pub(super) fn fault(line: u64, problem: String) -> Fault {
    Fault::Other(ReadError::Hex { line, problem })
}

/// `line` without a byte-order mark.
pub(super) fn without_mark(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)
}

/// How many bytes from `at` belong to the CR before them. CRLF that was converted twice has two.
fn rest_of_ending(buffer: &mut Buffer, at: usize) -> Result<usize, Fault> {
    for len in 1..=2 {
        match buffer.fill(at + len)?.then(|| buffer.pending()[at + len - 1]) {
            Some(b'\n') => return Ok(len),
            Some(b'\r') => {}
            _ => break,
        }
    }
    Ok(0)
}
