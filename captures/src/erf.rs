//! Endace's Extensible Record Format: a file of its own, or the frames of link type 197.

use ibraw_packets::{Link, Record, Timestamp};

use crate::buffer::{Buffer, Slot};
use crate::error::Fault;
use crate::order::Order;
use crate::pcap::NANOS_PER_SECOND;

pub(crate) const HEADER_LEN: usize = 16;
/// The record's length, header included, is 16 bits wide.
pub(crate) const MAX_FRAME_BYTES: usize = u16::MAX as usize - HEADER_LEN;

const EXTENSION_LEN: usize = 8;
const MORE_EXTENSIONS: u8 = 0x80;
const VARYING_LENGTH: u8 = 0x04;
/// The flags' two lowest bits are the capture interface.
const INTERFACE_MASK: u8 = 0x03;
const FLAGS_AT: usize = 9;

/// Plain Ethernet and its three coloured variants. Two bytes come before the frame.
const ETHERNET: [u8; 4] = [2, 11, 16, 20];
const INFINIBAND: u8 = 21;
const LAST_DATA_TYPE: u8 = 32;
const PAD: u8 = 48;

struct Header {
    /// Seconds in 32.32 fixed point.
    clock: u64,
    kind: u8,
    extended: bool,
    record_len: usize,
    wire_len: u16,
}

impl Header {
    #[inline]
    fn parse(bytes: &[u8]) -> Option<Self> {
        let bytes = bytes.first_chunk::<HEADER_LEN>()?;
        Some(Self {
            clock: Order::Little.u64(bytes, 0),
            kind: bytes[8] & !MORE_EXTENSIONS,
            extended: bytes[8] & MORE_EXTENSIONS != 0,
            record_len: Order::Big.u16(bytes, 10).into(),
            wire_len: Order::Big.u16(bytes, 14),
        })
    }

    #[inline]
    fn time(&self) -> Timestamp {
        let nanos = ((self.clock & 0xffff_ffff) * NANOS_PER_SECOND + (1 << 31)) >> 32;
        Timestamp((self.clock >> 32) * NANOS_PER_SECOND + nanos)
    }

    fn is_plausible(&self) -> bool {
        matches!(self.kind, 1..=LAST_DATA_TYPE | PAD) && self.record_len >= HEADER_LEN
    }

    /// Where the extension headers of `record` end.
    #[inline]
    fn end(&self, record: &[u8]) -> Option<usize> {
        let (mut end, mut more) = (HEADER_LEN, self.extended);
        while more {
            more = record.get(end)? & MORE_EXTENSIONS != 0;
            end += EXTENSION_LEN;
        }
        Some(end)
    }
}

/// The format has no magic number. So the first record must be whole, and the first few headers
/// plausible and close in time.
pub(crate) fn recognise(buffer: &mut Buffer) -> Result<bool, Fault> {
    const HEADERS_TRIED: usize = 3;
    const YEAR: u64 = (365 * 86_400) << 32;
    let Some(first) = Header::parse(buffer.pending()).filter(Header::is_plausible) else {
        return Ok(false);
    };
    if !buffer.fill(first.record_len)? {
        return Ok(false);
    }
    let mut rest = buffer.pending();
    let headers = std::iter::from_fn(|| {
        let header = Header::parse(rest)?;
        rest = rest.get(header.record_len..).unwrap_or_default();
        Some(header)
    });
    Ok(headers.take(HEADERS_TRIED).all(|header| {
        let is_padded = header.kind == PAD || first.kind == PAD;
        header.is_plausible() && (is_padded || header.clock.abs_diff(first.clock) < YEAR)
    }))
}

/// The next whole record of a bare file, for [`unwrap`].
pub(crate) fn next(buffer: &mut Buffer) -> Result<Option<Slot>, Fault> {
    while buffer.begin_record(HEADER_LEN)? {
        let header = Header::parse(buffer.pending()).ok_or(Fault::Cut)?;
        let len = header.record_len;
        if len < HEADER_LEN {
            return Err(Fault::Damaged(format!("no ERF record can be {len} bytes long")));
        }
        buffer.require(len)?;
        let start = buffer.consume(len);
        if header.kind != PAD {
            let mut record = Record::new(Link::ERF, &[]).at(header.time());
            record.orig_len = len as u32;
            return Ok(Some(Slot { range: start..start + len, record }));
        }
    }
    Ok(None)
}

pub(crate) fn holds_frame(pending: &[u8]) -> bool {
    Header::parse(pending)
        .is_some_and(|header| header.kind != PAD && header.record_len <= pending.len())
}

/// The time in a record's own header, unless its writer left that out.
#[inline]
pub(crate) fn time(record: &[u8]) -> Option<Timestamp> {
    Header::parse(record).filter(|header| header.clock != 0).map(|header| header.time())
}

/// The capture interface in a record's header.
#[inline]
pub(crate) fn interface(record: &[u8]) -> u32 {
    record.get(FLAGS_AT).map_or(0, |flags| (flags & INTERFACE_MASK).into())
}

/// Whether a record's header has room for this interface number.
#[inline]
pub(crate) fn can_hold_interface(number: u32) -> bool {
    number <= INTERFACE_MASK.into()
}

/// Narrows an Ethernet or InfiniBand record to its frame. Any other stays whole.
#[inline]
pub(crate) fn unwrap(record: &mut Record<'_>) -> Option<()> {
    let header = Header::parse(record.bytes)?;
    let (link, gap) = match header.kind {
        INFINIBAND => (Link::INFINIBAND, 0),
        kind if ETHERNET.contains(&kind) => (Link::ETHERNET, 2),
        _ => return None,
    };
    // ibdump rounds `record_len` up past the bytes it stores, so only `wire_len` is trusted.
    let frame = record.bytes.get(header.end(record.bytes)? + gap..)?;
    record.bytes = &frame[..frame.len().min(header.wire_len.into())];
    record.orig_len = header.wire_len.into();
    record.link = link;
    Some(())
}

/// Appends the header of a native frame, whose lengths are at most [`MAX_FRAME_BYTES`].
#[inline]
pub(crate) fn put_infiniband_header(
    out: &mut Vec<u8>,
    record: &Record<'_>,
    interface: u32,
    orig_len: u32,
) {
    let (time, len) = (record.time, record.bytes.len());
    let (seconds, nanos) = (time.0 / NANOS_PER_SECOND, time.0 % NANOS_PER_SECOND);
    let clock = seconds << 32 | (nanos << 32).div_ceil(NANOS_PER_SECOND);
    let mut header = [0; HEADER_LEN];
    header[..8].copy_from_slice(&clock.to_le_bytes());
    header[8..10].copy_from_slice(&[INFINIBAND, VARYING_LENGTH | interface as u8 & INTERFACE_MASK]);
    header[10..12].copy_from_slice(&(HEADER_LEN as u16 + len as u16).to_be_bytes());
    header[14..].copy_from_slice(&(orig_len as u16).to_be_bytes());
    out.extend_from_slice(&header);
}
