//! Frames out of any input, whatever its format.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs_io::DecodeReaderBytes;
use ibraw_packets::{Batch, Link, Record};

use crate::buffer::{Buffer, READ_SIZE, SharedFile, Slot};
use crate::compression::Compression;
use crate::error::Fault;
use crate::{
    AxisBus, Notes, Part, Parts, ReadError, cooked, erf, hex, pcap, pcapng, simulation, stdio,
};

/// Enough for every magic number.
const MAGIC_LEN: usize = 4;

enum Parser {
    Pcap(pcap::Parser),
    Pcapng(pcapng::Parser),
    Erf,
    Hex(Box<hex::Parser>),
    Axis(Box<simulation::Parser>),
}

/// Streams the frames of a pcap, pcapng, ERF or hex capture, plain or in gzip or zstd.
///
/// ERF records of InfiniBand and Ethernet come out as those link types, without the ERF header.
/// Frames are lent from the read buffer, and each is delivered as soon as it has arrived.
pub struct Reader {
    buffer: Buffer,
    parser: Parser,
    link: Option<Link>,
    frames_read: u64,
    /// How far the decompressor has read, if there is one.
    compressed_bytes: Option<Arc<AtomicU64>>,
    file_len: Option<u64>,
    /// The input, if it is a regular file.
    file: Option<SharedFile>,
    failed: bool,
    /// Frames are plain pcap records, to which [`Self::read_record`] would add nothing.
    is_plain: bool,
    notes: Notes,
}

impl Reader {
    /// Opens a file, or standard input for `-`, and waits for its header.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, ReadError> {
        let path = path.as_ref();
        let file = if stdio::is_dash(path) { stdio::input()? } else { File::open(path)? };
        let file_len = file.metadata().ok().filter(|it| it.is_file()).map(|it| it.len());
        stdio::widen_pipe(&file);
        let shared = file_len.and_then(|_| SharedFile::new(&file).ok());
        Ok(Self { file_len, file: shared, ..Self::new(file)? })
    }

    /// Reads from `source`, which needs no buffering, and waits for its header.
    pub fn new(source: impl Read + Send + 'static) -> Result<Self, ReadError> {
        let bytes_read = Arc::new(AtomicU64::new(0));
        let mut buffer = Buffer::new(Box::new(Counted(source, Arc::clone(&bytes_read))));
        buffer.fill(MAGIC_LEN)?;
        let compression = Compression::recognise(buffer.pending())?;
        if let Some(compression) = compression {
            buffer = Buffer::new(compression.unpack(buffer.into_source()));
        }
        let parser = recognise(&mut buffer).map_err(|fault| locate(fault, &buffer, 0))?;
        let compressed_bytes = compression.map(|_| bytes_read);
        Ok(Self { compressed_bytes, ..Self::with_parser(buffer, parser) })
    }

    /// Reads hex as people paste it: plain, a tool's or a debugger's dump, or a literal from code.
    ///
    /// Without a `# linktype: N` line or [`Self::with_link`], a frame is Ethernet unless its own
    /// headers show it to be raw IP, Linux cooked or native InfiniBand.
    pub fn from_hex(text: &str) -> Self {
        let buffer = Buffer::new(Box::new(io::Cursor::new(text.to_owned())));
        Self::with_parser(buffer, Parser::Hex(Box::new(hex::Parser::new())))
    }

    fn with_parser(buffer: Buffer, parser: Parser) -> Self {
        let is_plain = matches!(&parser, Parser::Pcap(it) if it.link != Link::ERF && !cooked::is_cooked(it.link));
        Self {
            is_plain,
            notes: Notes::default(),
            buffer,
            parser,
            link: None,
            frames_read: 0,
            compressed_bytes: None,
            file_len: None,
            file: None,
            failed: false,
        }
    }

    /// Takes every frame to be of type `link`, whatever the input says.
    #[must_use]
    pub fn with_link(mut self, link: Link) -> Self {
        if let Parser::Hex(parser) = &mut self.parser {
            parser.forced = Some(link);
        }
        Self { link: Some(link), is_plain: false, ..self }
    }

    /// Reads the text as beats of `bus`. Call it before the first frame. It fails if the input is a
    /// binary capture.
    pub fn with_axis(self, bus: AxisBus) -> Result<Self, ReadError> {
        match self.parser {
            Parser::Hex(_) => {
                Ok(Self { parser: Parser::Axis(Box::new(simulation::Parser::new(bus))), ..self })
            }
            _ => Err(ReadError::NotBeats),
        }
    }

    /// The next frame, or `None` at the end. After an error there are no more frames.
    #[inline(always)]
    pub fn next_record(&mut self) -> Result<Option<Record<'_>>, ReadError> {
        // The commonest case keeps its record in registers, apart from all that can fail.
        if let Parser::Pcap(parser) = &self.parser
            && self.is_plain
            && let Some(slot) = parser.next_buffered(&mut self.buffer)
        {
            self.frames_read += 1;
            return Ok(lend(Some(slot), &self.buffer));
        }
        Ok(self.read_record()?.map(|(record, _)| record))
    }

    /// The next frame, and what [`Self::take_notes`] would give after it.
    #[inline]
    pub fn next_with_notes(&mut self) -> Result<Option<(Record<'_>, Option<Notes>)>, ReadError> {
        if !matches!(self.parser, Parser::Pcapng(_)) {
            return Ok(self.next_record()?.map(|record| (record, None)));
        }
        Ok(self.read_record()?.map(|(record, notes)| (record, notes.take())))
    }

    /// The comments on the last frame, and the descriptions that have not been taken yet. Only
    /// pcapng has any.
    #[inline]
    pub fn take_notes(&mut self) -> Option<Notes> {
        self.notes.take()
    }

    fn read_record(&mut self) -> Result<Option<(Record<'_>, &mut Notes)>, ReadError> {
        if self.failed {
            return Ok(None);
        }
        let is_pcapng = matches!(self.parser, Parser::Pcapng(_));
        let mut sll2_interfaces = 0;
        let found = match &mut self.parser {
            Parser::Pcap(parser) => parser.next(&mut self.buffer).map(|it| lend(it, &self.buffer)),
            Parser::Pcapng(parser) => {
                let slot = parser.next(&mut self.buffer, &mut self.notes);
                sll2_interfaces = parser.sll2_interfaces;
                slot.map(|it| lend(it, &self.buffer))
            }
            Parser::Erf => erf::next(&mut self.buffer).map(|it| lend(it, &self.buffer)),
            Parser::Axis(parser) => {
                parser.advance(&mut self.buffer).map(|found| found.then(|| parser.record()))
            }
            Parser::Hex(parser) => {
                parser.advance(&mut self.buffer).map(|found| found.then(|| parser.record()))
            }
        };
        let mut record = match found {
            Ok(Some(record)) => record,
            Ok(None) => return Ok(None),
            Err(Fault::Cut) if self.buffer.is_in_part() => return Ok(None),
            Err(fault) => {
                (self.failed, self.is_plain) = (true, false);
                return Err(locate(fault, &self.buffer, self.frames_read));
            }
        };
        record.link = self.link.unwrap_or(record.link);
        if record.link == Link::ERF {
            // As in Wireshark, ERF's finer clock outranks a pcap header, but not a pcapng block.
            if !is_pcapng {
                record.time = erf::time(record.bytes).unwrap_or(record.time);
                record.interface = erf::interface(record.bytes);
            }
            erf::unwrap(&mut record);
        } else if cooked::is_cooked(record.link) {
            record.direction = record.direction.or(cooked::direction(&record));
            // Merged captures of several hosts would share indexes, so pcapng's numbers stay.
            if sll2_interfaces <= 1 {
                record.interface = cooked::interface(&record).unwrap_or(record.interface);
            }
        }
        self.frames_read += 1;
        Ok(Some((record, &mut self.notes)))
    }

    /// The rest of the input as parts that threads can read, if it is a regular file, binary and
    /// not compressed. The reader can go on by itself after any part that it has [split](Self::split).
    pub fn parts(&mut self) -> Option<Parts> {
        let is_binary = matches!(self.parser, Parser::Pcap(_) | Parser::Pcapng(_) | Parser::Erf);
        let file = self.file.clone().filter(|_| is_binary && self.compressed_bytes.is_none())?;
        self.buffer.share(file.clone());
        Some(Parts { file, start: self.buffer.offset() })
    }

    /// Finds the frames that end in the next part, and leaves them in [`Part::frames`]. `mark` can
    /// set each one's [tag](Record::tag), given its notes, and returns whether to go on. After an
    /// error, the part has the frames before it.
    ///
    /// Returns whether another part should follow. If not, [`Self::next_record`] gives the rest.
    pub fn split(
        &mut self,
        part: &mut Part,
        mut mark: impl FnMut(&mut u16, Option<Notes>) -> bool,
    ) -> Result<bool, ReadError> {
        let is_entered = self.buffer.enter(part);
        let mut outcome = Ok(is_entered && part.filled.len() == READ_SIZE);
        if is_entered {
            let address = self.buffer.address();
            while let Some(next) = self.next_with_notes().transpose() {
                let Ok((mut record, notes)) = next.map_err(|error| outcome = Err(error)) else {
                    break;
                };
                let goes_on = mark(&mut record.tag, notes);
                let start = record.bytes.as_ptr().addr() - address;
                part.places.push((start..start + record.bytes.len(), record.with_bytes(&[])));
                if !goes_on {
                    outcome = Ok(false);
                    break;
                }
            }
            self.buffer.leave(part);
        }
        part.frames.adopt(std::mem::take(&mut part.bytes), part.places.drain(..));
        outcome
    }

    /// Copies all remaining frames into memory.
    pub fn read_all(&mut self) -> Result<Batch, ReadError> {
        let mut batch = Batch::new();
        while let Some(record) = self.next_record()? {
            batch.push(record);
        }
        Ok(batch)
    }

    /// Whether [`Self::next_record`] may have to wait for a writer at the other end: the moment
    /// to flush output. It is never so for a regular file.
    #[inline]
    pub fn may_block(&self) -> bool {
        self.file_len.is_none()
            && !match &self.parser {
                Parser::Pcap(parser) => parser.holds_frame(self.buffer.pending()),
                Parser::Pcapng(parser) => parser.holds_frame(self.buffer.pending()),
                Parser::Erf => erf::holds_frame(self.buffer.pending()),
                Parser::Hex(_) | Parser::Axis(_) => false,
            }
    }

    /// How many frames have been delivered, which is the number of the last one.
    #[inline]
    pub fn frames_read(&self) -> u64 {
        self.frames_read
    }

    /// How far into the file or stream reading has come, in bytes before decompression.
    pub fn bytes_read(&self) -> u64 {
        match &self.compressed_bytes {
            Some(count) => count.load(Ordering::Relaxed),
            None => self.buffer.offset(),
        }
    }

    /// The size of the input, if it is a regular file.
    pub fn file_len(&self) -> Option<u64> {
        self.file_len
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Reader").field("frames_read", &self.frames_read).finish_non_exhaustive()
    }
}

#[inline]
fn lend(slot: Option<Slot>, buffer: &Buffer) -> Option<Record<'_>> {
    let Slot { range, record } = slot?;
    let mut record: Record<'_> = record;
    record.bytes = buffer.get(range);
    Some(record)
}

fn recognise(buffer: &mut Buffer) -> Result<Parser, Fault> {
    buffer.fill(MAGIC_LEN)?;
    if buffer.pending().is_empty() {
        return Err(Fault::Other(ReadError::Empty));
    }
    if let Some(parser) = pcap::Parser::recognise(buffer)? {
        return Ok(Parser::Pcap(parser));
    }
    if let Some(parser) = pcapng::Parser::recognise(buffer)? {
        return Ok(Parser::Pcapng(parser));
    }
    buffer.fill(erf::HEADER_LEN)?;
    let start = &buffer.pending()[..buffer.pending().len().min(erf::HEADER_LEN)];
    if hex::recognise_utf16(start) {
        let encoded = std::mem::replace(buffer, Buffer::new(Box::new(io::empty())));
        *buffer = Buffer::new(Box::new(DecodeReaderBytes::new(encoded.into_source())));
        Ok(Parser::Hex(Box::new(hex::Parser::new())))
    } else if hex::recognise(start) {
        Ok(Parser::Hex(Box::new(hex::Parser::new())))
    } else if erf::recognise(buffer)? {
        Ok(Parser::Erf)
    } else {
        Err(Fault::Other(ReadError::UnknownFormat))
    }
}

#[cold]
fn locate(fault: Fault, buffer: &Buffer, frames: u64) -> ReadError {
    let offset = buffer.offset();
    match fault {
        Fault::Cut => ReadError::Cut { frames, offset: offset + buffer.pending().len() as u64 },
        Fault::Damaged(problem) => ReadError::Damaged { frames, offset, problem },
        Fault::Other(error) => error,
    }
}

/// Counts bytes below the decompressor, where they compare with the file's size.
struct Counted<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(out)?;
        self.1.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}
