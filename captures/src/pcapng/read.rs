//! Frames, interfaces and comments out of pcapng blocks.
//!
//! `pcap-file` cuts the blocks. Their fields are read here, because its typed blocks refuse a whole
//! file for what Wireshark opens: picosecond clocks, text that is not UTF-8, a malformed option,
//! or a frame longer than its original length.

use byteorder::{BigEndian, LittleEndian};
use ibraw_packets::{Direction, Link, Record, Timestamp};
use pcap_file::pcapng::blocks::opt_common::COMMENT;
use pcap_file::pcapng::blocks::{
    ENHANCED_PACKET_BLOCK, INTERFACE_DESCRIPTION_BLOCK, PACKET_BLOCK, SECTION_HEADER_BLOCK,
    SIMPLE_PACKET_BLOCK,
};
use pcap_file::pcapng::{PcapNgFormatError, RawBlock, RawBlockParseError};

use super::{
    END_OF_OPTIONS, FLAGS, FRAMING_LEN, HEAD_LEN, INBOUND, OUTBOUND, PACKET_FIELDS_LEN,
    RECONSTRUCTED,
};
use crate::buffer::{Buffer, Slot};
use crate::error::Fault;
use crate::order::Order;
use crate::pcap::{NANOS_PER_SECOND, checked_frame_len};
use crate::{MAX_BLOCK_BYTES, MAX_INTERFACES, Notes};

const BYTE_ORDER_MAGIC: u32 = 0x1a2b_3c4d;

// Options of an interface block.
const NAME: u16 = 2;
const DESCRIPTION: u16 = 3;
const TIME_RESOLUTION: u16 = 9;
const TIME_OFFSET: u16 = 14;

struct Interface {
    link: Link,
    snaplen: u32,
    resolution: Resolution,
    offset_seconds: i64,
}

enum Resolution {
    NanosPerTick(u64),
    TicksPerSecond(u128),
}

impl Resolution {
    fn from_option(code: u8) -> Self {
        match code {
            0..=9 => Self::NanosPerTick(10u64.pow(9 - u32::from(code))),
            10..0x80 => Self::TicksPerSecond(10u128.saturating_pow(code.into())),
            0x80.. => Self::TicksPerSecond(1 << (code & 0x7f)),
        }
    }
}

impl Interface {
    #[inline]
    fn time(&self, ticks: u64) -> Timestamp {
        let nanos = match self.resolution {
            Resolution::NanosPerTick(nanos) => i128::from(ticks) * i128::from(nanos),
            Resolution::TicksPerSecond(rate) => {
                (u128::from(ticks) * u128::from(NANOS_PER_SECOND) / rate) as i128
            }
        };
        let offset = i128::from(self.offset_seconds) * i128::from(NANOS_PER_SECOND);
        Timestamp((nanos + offset).clamp(0, u64::MAX.into()) as u64)
    }
}

pub(crate) struct Parser {
    order: Order,
    interfaces: Vec<Interface>,
    /// The bytes of names and comments on this section's interfaces.
    text_len: usize,
    /// How many of them are of link type SLL2.
    pub(crate) sll2_interfaces: usize,
}

impl Parser {
    /// Blank lines can spell the block type, so the byte-order magic must agree where it is there.
    pub(crate) fn recognise(buffer: &mut Buffer) -> Result<Option<Self>, Fault> {
        if !buffer.pending().starts_with(&SECTION_HEADER_BLOCK.to_le_bytes()) {
            return Ok(None);
        }
        buffer.require(FRAMING_LEN)?;
        let order = Order::of_magic(buffer.pending(), HEAD_LEN, BYTE_ORDER_MAGIC);
        Ok(order.map(|order| Self {
            order,
            interfaces: Vec::new(),
            text_len: 0,
            sll2_interfaces: 0,
        }))
    }

    pub(crate) fn next(
        &mut self,
        buffer: &mut Buffer,
        notes: &mut Notes,
    ) -> Result<Option<Slot>, Fault> {
        notes.comments.clear();
        while buffer.begin_record(FRAMING_LEN)? {
            let Some((kind, len)) = self.find_block(buffer.pending())? else {
                buffer.require_more()?;
                continue;
            };
            let body = &buffer.pending()[HEAD_LEN..len - 4];
            let slot = match kind {
                ENHANCED_PACKET_BLOCK | PACKET_BLOCK => Some(self.packet(kind, body, notes)?),
                SIMPLE_PACKET_BLOCK => Some(self.simple_packet(body)?),
                SECTION_HEADER_BLOCK => self.start_section(body, notes).map(|()| None)?,
                INTERFACE_DESCRIPTION_BLOCK => self.add_interface(body, notes).map(|()| None)?,
                _ => None,
            };
            let body_start = buffer.consume(len) + HEAD_LEN;
            if let Some(Slot { range, record }) = slot {
                let range = body_start + range.start..body_start + range.end;
                return Ok(Some(Slot { range, record }));
            }
        }
        Ok(None)
    }

    #[inline]
    pub(crate) fn holds_frame(&self, pending: &[u8]) -> bool {
        let block = self.find_block(pending);
        matches!(block, Ok(Some((ENHANCED_PACKET_BLOCK | SIMPLE_PACKET_BLOCK | PACKET_BLOCK, _))))
    }

    /// The type and length of the first block, unless part of it has yet to be read.
    #[inline]
    fn find_block(&self, pending: &[u8]) -> Result<Option<(u32, usize)>, Fault> {
        let parsed = match self.order {
            Order::Little => RawBlock::from_slice::<LittleEndian>(pending),
            Order::Big => RawBlock::from_slice::<BigEndian>(pending),
        };
        match parsed {
            Ok((_, block)) if block.initial_len as usize <= MAX_BLOCK_BYTES => {
                Ok(Some((block.type_, block.initial_len as usize)))
            }
            Err(RawBlockParseError::IncompleteBuffer(len, _)) if len <= MAX_BLOCK_BYTES => Ok(None),
            Err(RawBlockParseError::InvalidFormat(error)) => Err(misshapen(&error)),
            _ => Err(Fault::Damaged(format!(
                "a block is above the limit of {MAX_BLOCK_BYTES} bytes"
            ))),
        }
    }

    fn start_section(&mut self, body: &[u8], notes: &mut Notes) -> Result<(), Fault> {
        self.order = Order::of_magic(body, 0, BYTE_ORDER_MAGIC).unwrap_or(self.order);
        self.interfaces.clear();
        (self.text_len, self.sll2_interfaces) = (0, 0);
        let options = options(self.order, body.get(16..).unwrap_or_default());
        let comments = options.filter(|(code, _)| *code == COMMENT).map(|(_, value)| text(value));
        *notes = Notes { file_comments: comments.collect(), ..Notes::default() };
        match self.order.u16(fields(body, 16)?, 4) {
            1 => Ok(()),
            major => Err(Fault::Damaged(format!("pcapng version {major} is unknown"))),
        }
    }

    fn add_interface(&mut self, body: &[u8], notes: &mut Notes) -> Result<(), Fault> {
        if self.interfaces.len() == MAX_INTERFACES {
            let problem = format!("a section is above the limit of {MAX_INTERFACES} interfaces");
            return Err(Fault::Damaged(problem));
        }
        let fields = fields(body, 8)?;
        let mut interface = Interface {
            link: Link(self.order.u16(fields, 0)),
            snaplen: self.order.u32(fields, 4),
            resolution: Resolution::NanosPerTick(1000),
            offset_seconds: 0,
        };
        let mut described = crate::Interface::new(interface.link);
        for (code, value) in options(self.order, &body[fields.len()..]) {
            match (code, value.len()) {
                (TIME_RESOLUTION, 1) => interface.resolution = Resolution::from_option(value[0]),
                (TIME_OFFSET, 8) => interface.offset_seconds = self.order.u64(value, 0) as i64,
                (NAME, _) => described.name = Some(text(value)),
                (DESCRIPTION, _) => described.description = Some(text(value)),
                (COMMENT, _) => described.comments.push(text(value)),
                _ => {}
            }
        }
        self.text_len +=
            described.texts().map(|text| size_of::<String>() + text.len()).sum::<usize>();
        if self.text_len > MAX_BLOCK_BYTES {
            return Err(Fault::Damaged(format!(
                "the text about a section's interfaces is above the limit of {MAX_BLOCK_BYTES} bytes"
            )));
        }
        notes.interfaces.push((self.interfaces.len() as u32, described));
        self.sll2_interfaces += usize::from(interface.link == Link::SLL2);
        self.interfaces.push(interface);
        Ok(())
    }

    #[inline]
    fn interface(&self, index: u32) -> Result<&Interface, Fault> {
        self.interfaces.get(index as usize).ok_or_else(|| {
            Fault::Damaged(format!("a frame is on interface {index}, which was never described"))
        })
    }

    /// The slot's range is within `body`.
    #[inline]
    fn packet(&self, kind: u32, body: &[u8], notes: &mut Notes) -> Result<Slot, Fault> {
        let fields = fields(body, PACKET_FIELDS_LEN)?;
        let [index, high, low, len, orig_len] =
            [0, 4, 8, 12, 16].map(|at| self.order.u32(fields, at));
        let index = if kind == PACKET_BLOCK { self.order.u16(fields, 0).into() } else { index };
        let interface = self.interface(index)?;
        let end = PACKET_FIELDS_LEN + checked_frame_len(len)?;
        let rest = body.get(end.next_multiple_of(4)..).ok_or_else(overrun)?;
        let time = interface.time(u64::from(high) << 32 | u64::from(low));
        let mut record = Record::new(interface.link, &[]).at(time);
        record.orig_len = orig_len;
        record.interface = index;
        for (code, value) in options(self.order, rest) {
            match code {
                COMMENT if value == RECONSTRUCTED.as_bytes() => record.reconstructed = true,
                COMMENT => notes.comments.push(text(value)),
                FLAGS if value.len() == 4 => {
                    record.direction = match self.order.u32(value, 0) & (INBOUND | OUTBOUND) {
                        INBOUND => Some(Direction::Inbound),
                        OUTBOUND => Some(Direction::Outbound),
                        _ => None,
                    };
                }
                _ => {}
            }
        }
        Ok(Slot { range: PACKET_FIELDS_LEN..end, record })
    }

    /// The slot's range is within `body`. The block holds no time.
    fn simple_packet(&self, body: &[u8]) -> Result<Slot, Fault> {
        let interface = self.interface(0)?;
        let mut record = Record::new(interface.link, &[]);
        record.orig_len = self.order.u32(fields(body, 4)?, 0);
        let snaplen = if interface.snaplen == 0 { u32::MAX } else { interface.snaplen };
        let range = 4..4 + checked_frame_len(record.orig_len.min(snaplen))?;
        if range.end <= body.len() { Ok(Slot { range, record }) } else { Err(overrun()) }
    }
}

#[inline]
fn fields(body: &[u8], len: usize) -> Result<&[u8], Fault> {
    body.get(..len).ok_or_else(|| damaged("a block is too short for its type"))
}

/// Codes and values, up to the end mark or the first option that does not fit.
#[inline]
fn options(order: Order, mut rest: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let (head, tail) = rest.split_at_checked(4)?;
        let (code, len) = (order.u16(head, 0), usize::from(order.u16(head, 2)));
        rest = tail.get(len.next_multiple_of(4)..)?;
        (code != END_OF_OPTIONS).then(|| (code, &tail[..len]))
    })
}

#[cold]
fn damaged(problem: &str) -> Fault {
    Fault::Damaged(problem.to_owned())
}

#[cold]
fn misshapen(error: &PcapNgFormatError) -> Fault {
    Fault::Damaged(match error {
        PcapNgFormatError::InvalidMagicNumber(_) => "a section has no byte-order mark".into(),
        PcapNgFormatError::BlockLengthMismatch(..) => "a block's two lengths differ".into(),
        PcapNgFormatError::BlockNotAligned(len) | PcapNgFormatError::BlockTooShort(_, len) => {
            format!("no block can be {len} bytes long")
        }
        other => other.to_string(),
    })
}

fn overrun() -> Fault {
    damaged("a frame is longer than its block")
}

/// Some writers end a string with a NUL.
fn text(value: &[u8]) -> String {
    String::from_utf8_lossy(value).trim_end_matches('\0').to_owned()
}
