//! Lets several threads read one file, each into a buffer of its own that its frames then stay in.

use std::ops::Range;

use ibraw_packets::{Batch, Record};

use crate::buffer::{ALIGNMENT, READ_SIZE, SharedFile, aligning_gap};

/// Room before a part for the record that the part before it ended in. After a longer one, the
/// reader goes on by itself.
const HEADROOM: usize = 128 << 10;

/// The rest of a file as numbered parts, from [`Reader::parts`](crate::Reader::parts). Any thread
/// can read any part; the reader then finds their frames, in order.
///
/// ```
/// use ibraw_captures::{Part, Reader, Writer};
///
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let directory = tempfile::tempdir()?;
/// # let path = directory.path().join("three.pcap");
/// # let mut file = Writer::create(&path, &[])?;
/// # file.write_batch(&ibraw_packets::language::build("rc-ack bth.psn=1..3")?)?;
/// # file.finish()?;
/// let mut reader = Reader::open(&path)?;
/// let (parts, mut part) = (reader.parts().ok_or("not a plain file")?, Part::default());
/// parts.read(0, &mut part);
/// let has_more = reader.split(&mut part, |_, _| true)?;
/// assert_eq!((part.frames.len(), has_more), (3, false));
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct Parts {
    pub(crate) file: SharedFile,
    /// Where part 0 starts in the input.
    pub(crate) start: u64,
}

/// The memory for one part, to be used again and again.
#[derive(Debug, Default)]
pub struct Part {
    /// The frames that end in the part, once it is [split](crate::Reader::split).
    pub frames: Batch,
    /// The buffer, until `frames` takes it over.
    pub(crate) bytes: Vec<u8>,
    /// What was read into it, and from where in the input.
    pub(crate) filled: Range<usize>,
    pub(crate) offset: u64,
    pub(crate) places: Vec<(Range<usize>, Record<'static>)>,
}

impl Parts {
    /// Reads part `number`, counted from 0. A failure ends the parts there, and the reader reports
    /// it when it goes on by itself.
    pub fn read(&self, number: u64, part: &mut Part) {
        const BUFFER_BYTES: usize = HEADROOM + ALIGNMENT + READ_SIZE;
        part.bytes = part.frames.take_buffer();
        if part.bytes.len() != BUFFER_BYTES {
            part.bytes = vec![0; BUFFER_BYTES];
        }
        part.offset = self.start.saturating_add(number.saturating_mul(READ_SIZE as u64));
        let start = HEADROOM + aligning_gap(&part.bytes[HEADROOM..], part.offset);
        let count = self.file.read_at(part.offset, &mut part.bytes[start..][..READ_SIZE]);
        part.filled = start..start + count.unwrap_or(0);
    }
}
