//! The pcap format: a file header, then a short header before each frame.

use byteorder::{BigEndian, LittleEndian};
use ibraw_packets::{Link, Record, Timestamp};
use pcap_file::Endianness;
use pcap_file::pcap::{PcapHeader, PcapParseError, PcapTsResolution, RawPcapPacket};

use crate::MAX_FRAME_BYTES;
use crate::buffer::{Buffer, Slot};
use crate::error::Fault;

pub(crate) const RECORD_HEADER_LEN: usize = 16;
pub(crate) const NANOS_PER_SECOND: u64 = 1_000_000_000;

const FILE_HEADER_LEN: usize = 24;
const PLAIN_MAGIC: u32 = 0xa1b2_c3d4;
/// The "modified" pcap that some routers still write. `pcap-file` does not know it.
const MODIFIED_MAGIC: u32 = 0xa1b2_cd34;
/// All that sets it apart: this many more bytes between a record's header and its frame.
const MODIFIED_EXTRA_LEN: usize = 8;

pub(crate) struct Parser {
    order: Endianness,
    nanos_per_tick: u64,
    extra_len: usize,
    pub(crate) link: Link,
}

impl Parser {
    /// Consumes the file header, if the pending bytes start one.
    pub(crate) fn recognise(buffer: &mut Buffer) -> Result<Option<Self>, Fault> {
        let Some(&found) = buffer.pending().first_chunk() else { return Ok(None) };
        let (magic, extra_len) = [u32::to_le_bytes, u32::to_be_bytes]
            .into_iter()
            .find(|bytes_of| bytes_of(MODIFIED_MAGIC) == found)
            .map_or((found, 0), |bytes_of| (bytes_of(PLAIN_MAGIC), MODIFIED_EXTRA_LEN));
        let parse = |rest: &[u8]| Some(PcapHeader::from_slice(&[&magic, rest].concat()).ok()?.1);
        // The magic number is tried alone, since a short line of hex must not wait for 24 bytes.
        if parse(&[0; FILE_HEADER_LEN]).is_none() {
            return Ok(None);
        }
        buffer.require(FILE_HEADER_LEN)?;
        let header = parse(&buffer.pending()[magic.len()..FILE_HEADER_LEN]);
        buffer.consume(FILE_HEADER_LEN);
        Ok(header.map(|header| Self {
            order: header.endianness,
            nanos_per_tick: match header.ts_resolution {
                PcapTsResolution::MicroSecond => 1000,
                PcapTsResolution::NanoSecond => 1,
            },
            extra_len,
            // The upper half only says whether frames end in an FCS.
            link: Link(u32::from(header.datalink) as u16),
        }))
    }

    pub(crate) fn next(&self, buffer: &mut Buffer) -> Result<Option<Slot>, Fault> {
        while buffer.begin_record(RECORD_HEADER_LEN)? {
            if let Some(slot) = self.next_buffered(buffer) {
                return Ok(Some(slot));
            }
            match self.parse(buffer.pending()) {
                Ok(packet) => checked_frame_len(packet.incl_len)?,
                Err(PcapParseError::IncompleteBuffer(len, _)) => checked_frame_len(len as u32)?,
                Err(error) => return Err(Fault::Damaged(error.to_string())),
            };
            buffer.require_more()?;
        }
        Ok(None)
    }

    /// The next frame, if all of it has been read and nothing is wrong with it.
    #[inline(always)]
    pub(crate) fn next_buffered(&self, buffer: &mut Buffer) -> Option<Slot> {
        let packet = self.parse(buffer.pending()).ok()?;
        let RawPcapPacket { ts_sec, ts_frac, incl_len, orig_len, .. } = packet;
        let (header_len, len) = (RECORD_HEADER_LEN + self.extra_len, incl_len as usize);
        if len > MAX_FRAME_BYTES || header_len + len > buffer.pending().len() {
            return None;
        }
        let start = buffer.consume(header_len + len) + header_len;
        let time = u64::from(ts_sec) * NANOS_PER_SECOND + u64::from(ts_frac) * self.nanos_per_tick;
        let mut record = Record::new(self.link, &[]).at(Timestamp(time));
        record.orig_len = orig_len;
        Some(Slot { range: start..start + len, record })
    }

    #[inline]
    pub(crate) fn holds_frame(&self, pending: &[u8]) -> bool {
        self.parse(&pending[..pending.len().saturating_sub(self.extra_len)]).is_ok()
    }

    /// The raw form, which takes a frame longer than the file's snap length or its own original
    /// length. Both occur in real files.
    #[inline(always)]
    fn parse<'a>(&self, bytes: &'a [u8]) -> Result<RawPcapPacket<'a>, PcapParseError> {
        match self.order {
            Endianness::Little => RawPcapPacket::from_slice::<LittleEndian>(bytes),
            Endianness::Big => RawPcapPacket::from_slice::<BigEndian>(bytes),
        }
        .map(|(_, packet)| packet)
    }
}

#[inline]
pub(crate) fn checked_frame_len(len: u32) -> Result<usize, Fault> {
    #[cold]
    fn too_long(len: u32) -> Fault {
        Fault::Damaged(format!("a frame of {len} bytes is above the limit of {MAX_FRAME_BYTES}"))
    }
    if len as usize <= MAX_FRAME_BYTES { Ok(len as usize) } else { Err(too_long(len)) }
}

pub(crate) fn put_file_header(out: &mut Vec<u8>, link: Link) {
    let header = PcapHeader {
        snaplen: MAX_FRAME_BYTES as u32,
        datalink: u32::from(link.0).into(),
        ts_resolution: PcapTsResolution::NanoSecond,
        endianness: Endianness::Little,
        ..PcapHeader::default()
    };
    header.write_to(out).expect("writing to memory cannot fail");
}

/// Whether the format's 32-bit seconds reach `time`.
#[inline]
pub(crate) fn can_hold(time: Timestamp) -> bool {
    time.0 < (1 << 32) * NANOS_PER_SECOND
}

#[inline(always)]
pub(crate) fn put_record(out: &mut Vec<u8>, time: Timestamp, bytes: &[u8], orig_len: u32) {
    out.extend_from_slice(&record_header(time, bytes, orig_len));
    out.extend_from_slice(bytes);
}

#[inline(always)]
pub(crate) fn record_header(
    time: Timestamp,
    bytes: &[u8],
    orig_len: u32,
) -> [u8; RECORD_HEADER_LEN] {
    let packet = RawPcapPacket {
        ts_sec: (time.0 / NANOS_PER_SECOND) as u32,
        ts_frac: (time.0 % NANOS_PER_SECOND) as u32,
        incl_len: bytes.len() as u32,
        orig_len,
        data: Default::default(),
    };
    // Into an array, the header's four writes need no checks for room.
    let mut header = [0; RECORD_HEADER_LEN];
    packet.write_to::<_, LittleEndian>(&mut &mut header[..]).expect("the header has this length");
    header
}
