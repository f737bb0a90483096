//! Frames, interfaces and comments into pcapng blocks.

use std::collections::{BTreeMap, HashMap};

use byteorder::LittleEndian;
use ibraw_packets::{Direction, Link, Record};
use pcap_file::Endianness;
use pcap_file::pcapng::blocks::ENHANCED_PACKET_BLOCK;
use pcap_file::pcapng::blocks::interface_description::{
    InterfaceDescriptionBlock, InterfaceDescriptionOption, InterfaceTsResolution,
};
use pcap_file::pcapng::blocks::opt_common::{COMMENT, CommonOption};
use pcap_file::pcapng::blocks::section_header::{SectionHeaderBlock, SectionHeaderOption};
use pcap_file::pcapng::{Block, PcapNgState};

use super::{
    END_OF_OPTIONS, FLAGS, FRAMING_LEN, INBOUND, OUTBOUND, PACKET_FIELDS_LEN, RECONSTRUCTED,
};
use crate::encoder::stated_link;
use crate::notes::Losses;
use crate::{Interface, Loss, MAX_BLOCK_BYTES, MAX_COMMENT_BYTES, MAX_FRAME_BYTES, MAX_INTERFACES};

/// An undescribed interface below this number keeps it: the gap before it is filled with blanks.
const KEPT_NUMBERS: u32 = 256;

/// What a pcapng file has been told so far, and what it has still to be told.
#[derive(Clone, Default)]
pub(crate) struct Blocks {
    file_comments: Vec<String>,
    /// The caller's descriptions, by the number that its records carry.
    described: BTreeMap<u32, Interface>,
    /// The section's interface blocks, by a record's interface and the link type as stated.
    ids: HashMap<(u32, Link), u32>,
    /// Every interface below this number has a block, if it is to have one.
    next_number: u32,
    /// False until a section's header is written, and again once it is out of date.
    in_section: bool,
    /// The interface block of the next frame.
    id: u32,
    /// The next frame's comments, as options.
    comments: Vec<u8>,
}

impl Blocks {
    /// The state for the next file of a series, which repeats every description.
    pub(crate) fn for_next_file(&self) -> Self {
        Self { in_section: false, ..self.clone() }
    }

    pub(crate) fn describe(&mut self, number: u32, mut interface: Interface, lost: &mut Losses) {
        let texts = interface.name.iter_mut().chain(&mut interface.description);
        texts.for_each(|text| shorten(text, lost));
        fit_in_block(&mut interface.comments, lost);
        let known = self.described.get(&number).cloned();
        if known.unwrap_or(Interface::new(interface.link)) != interface {
            // A block cannot be taken back, so a new section must replace it.
            self.in_section &= number >= self.next_number;
        }
        self.described.insert(number, interface);
    }

    pub(crate) fn comment_file(&mut self, mut comments: Vec<String>, lost: &mut Losses) {
        fit_in_block(&mut comments, lost);
        self.in_section &= comments == self.file_comments;
        self.file_comments = comments;
    }

    pub(crate) fn comment(&mut self, mut text: String, lost: &mut Losses) {
        shorten(&mut text, lost);
        let fits = self.comments.len() + option_len(text.len()) <= COMMENT_ROOM;
        lost.add_if(!fits, Loss::LongComments);
        if fits {
            put_option(&mut self.comments, COMMENT, text.as_bytes());
        }
    }

    pub(crate) fn drop_comments(&mut self) {
        self.comments.clear();
    }

    /// Appends the blocks that must come before a frame of this interface and link type.
    pub(crate) fn select(&mut self, number: u32, link: Link, out: &mut Vec<u8>) {
        let key = (self.number_in_file(number, link), stated_link(link));
        if !self.in_section || !self.ids.contains_key(&key) {
            self.announce(key, out);
        }
        self.id = self.ids[&key];
    }

    /// The bytes that [`Self::select`] would append.
    pub(crate) fn selection_len(&self, number: u32, link: Link) -> usize {
        let key = (self.number_in_file(number, link), stated_link(link));
        let mut blocks = Vec::new();
        if !self.in_section || !self.ids.contains_key(&key) {
            self.clone().announce(key, &mut blocks);
        }
        blocks.len()
    }

    /// An SLL2 header holds the kernel's index itself, so all indexes share the block of `any`.
    fn number_in_file(&self, number: u32, link: Link) -> u32 {
        if link != Link::SLL2 || self.described.get(&number).is_some_and(|it| it.link == link) {
            return number;
        }
        self.described.iter().find(|(_, it)| it.link == link).map_or(0, |(&number, _)| number)
    }

    /// Writes the block for `key`, among those of all other described interfaces, in their order.
    #[cold]
    fn announce(&mut self, key: (u32, Link), out: &mut Vec<u8>) {
        let (number, link) = key;
        if !self.in_section || self.ids.len() >= MAX_INTERFACES {
            self.put_section(out);
        }
        let last = if number < KEPT_NUMBERS { number + 1 } else { 0 };
        let mut due: BTreeMap<u32, Link> = (self.next_number..last).map(|it| (it, link)).collect();
        let described = self.described.range(self.next_number..);
        due.extend(described.map(|(&number, it)| (number, stated_link(it.link))));
        due.insert(number, link);
        for other in due {
            let has_room = self.ids.len() + usize::from(other.0 < number) < MAX_INTERFACES;
            if has_room && !self.ids.contains_key(&other) {
                self.put_interface(other, out);
            }
        }
    }

    fn put_section(&mut self, out: &mut Vec<u8>) {
        const IBRAW: &str = concat!("ibraw ", env!("CARGO_PKG_VERSION"));
        let comments = self.file_comments.iter().map(|it| SectionHeaderOption::Common(comment(it)));
        let options =
            comments.chain([SectionHeaderOption::UserApplication(IBRAW.into())]).collect();
        let header =
            SectionHeaderBlock { endianness: Endianness::Little, options, ..Default::default() };
        put_block(&Block::SectionHeader(header), out);
        self.ids.clear();
        (self.next_number, self.in_section) = (0, true);
    }

    fn put_interface(&mut self, (number, link): (u32, Link), out: &mut Vec<u8>) {
        use InterfaceDescriptionOption::{Common, IfDescription, IfName, IfTsResol};
        let mut block =
            InterfaceDescriptionBlock::new(u32::from(link.0).into(), MAX_FRAME_BYTES as u32);
        if let Some(Interface { name, description, comments, .. }) = self.described.get(&number) {
            block.options.extend(name.iter().map(|text| IfName(text.into())));
            block.options.extend(description.iter().map(|text| IfDescription(text.into())));
            block.options.extend(comments.iter().map(|text| Common(comment(text))));
        }
        block.options.push(IfTsResol(InterfaceTsResolution::NANO));
        put_block(&Block::InterfaceDescription(block), out);
        self.ids.insert((number, link), self.ids.len() as u32);
        self.next_number = self.next_number.max(number.saturating_add(1));
    }

    /// The length of the block that holds `len` bytes of `record`.
    #[inline]
    pub(crate) fn packet_len(&self, record: &Record<'_>, len: usize) -> usize {
        FRAMING_LEN + PACKET_FIELDS_LEN + len.next_multiple_of(4) + self.options_len(record)
    }

    #[inline]
    fn options_len(&self, record: &Record<'_>) -> usize {
        let len = self.comments.len()
            + if record.direction.is_some() { option_len(4) } else { 0 }
            + if record.reconstructed { option_len(RECONSTRUCTED.len()) } else { 0 };
        if len == 0 { 0 } else { len + option_len(0) }
    }

    /// Appends the block of `record`, whose frame is stored as `bytes` of `orig_len`.
    ///
    /// This block alone is laid out by hand: `pcap-file` encodes each block twice, which triples the
    /// cost of a copy. docs/files.md has the figures.
    #[inline]
    pub(crate) fn put_packet(
        &mut self,
        out: &mut Vec<u8>,
        record: &Record<'_>,
        bytes: &[u8],
        orig_len: u32,
    ) {
        let block_len = self.packet_len(record, bytes.len()) as u32;
        let (high, low) = ((record.time.0 >> 32) as u32, record.time.0 as u32);
        let len = bytes.len() as u32;
        put_words(out, [ENHANCED_PACKET_BLOCK, block_len, self.id, high, low, len, orig_len]);
        put_padded(out, bytes);
        if self.options_len(record) > 0 {
            self.put_packet_options(out, record);
        }
        put_words(out, [block_len]);
    }

    fn put_packet_options(&mut self, out: &mut Vec<u8>, record: &Record<'_>) {
        out.append(&mut self.comments);
        if record.reconstructed {
            put_option(out, COMMENT, RECONSTRUCTED.as_bytes());
        }
        if let Some(direction) = record.direction {
            let flags = if direction == Direction::Inbound { INBOUND } else { OUTBOUND };
            put_option(out, FLAGS, &flags.to_le_bytes());
        }
        put_words(out, [END_OF_OPTIONS.into()]);
    }
}

/// What a block has left for comments, beside the longest frame and its other options.
const COMMENT_ROOM: usize = MAX_BLOCK_BYTES - 2 * MAX_FRAME_BYTES;

fn shorten(text: &mut String, lost: &mut Losses) {
    lost.add_if(text.len() > MAX_COMMENT_BYTES, Loss::LongComments);
    text.truncate(text.floor_char_boundary(MAX_COMMENT_BYTES));
}

fn fit_in_block(comments: &mut Vec<String>, lost: &mut Losses) {
    let mut len = 0;
    comments.retain_mut(|text| {
        shorten(text, lost);
        len += option_len(text.len());
        len <= COMMENT_ROOM
    });
    lost.add_if(len > COMMENT_ROOM, Loss::LongComments);
}

fn comment(text: &str) -> CommonOption<'_> {
    CommonOption::Comment(text.into())
}

/// Appends a section or interface block. Neither depends on the blocks before it.
fn put_block(block: &Block<'_>, out: &mut Vec<u8>) {
    let written = block.write_to::<LittleEndian, _>(&PcapNgState::default(), out);
    written.expect("every text has been cut to fit");
}

#[inline]
fn option_len(value_len: usize) -> usize {
    4 + value_len.next_multiple_of(4)
}

#[inline]
fn put_option(out: &mut Vec<u8>, code: u16, value: &[u8]) {
    put_words(out, [(value.len() as u32) << 16 | u32::from(code)]);
    put_padded(out, value);
}

#[inline]
fn put_padded(out: &mut Vec<u8>, bytes: &[u8]) {
    let end = out.len() + bytes.len().next_multiple_of(4);
    out.extend_from_slice(bytes);
    // A fixed-size store and a step back are cheaper than a variable-size fill.
    put_words(out, [0]);
    out.truncate(end);
}

/// Appends little-endian words, with one check of the capacity.
#[inline]
fn put_words<const N: usize>(out: &mut Vec<u8>, words: [u32; N]) {
    out.extend_from_slice(words.map(u32::to_le_bytes).as_flattened());
}
