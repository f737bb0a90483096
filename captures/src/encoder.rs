//! Records into the bytes of an output format.

use ibraw_packets::{Link, Record};

use crate::notes::Losses;
use crate::{Format, Interface, Loss, MAX_FRAME_BYTES, WriteError, cooked, erf, hex, pcap, pcapng};

pub(crate) struct Encoder {
    format: Format,
    /// The interface and link type that need no further announcement.
    current: Option<(u32, Link)>,
    /// The link type that the file's header, or its last link comment, states.
    announced: Option<Link>,
    /// The interface of the frames so far, in a format that cannot tell several apart.
    only_interface: Option<u32>,
    /// The link type of frames that are a pcap record and no more: the commonest case.
    plain: Option<Link>,
    blocks: pcapng::Blocks,
    /// A native frame inside its ERF record.
    wrapped: Vec<u8>,
    pub(crate) lost: Losses,
}

impl Encoder {
    pub(crate) fn new(format: Format) -> Self {
        Self {
            format,
            current: None,
            announced: None,
            only_interface: None,
            plain: None,
            blocks: pcapng::Blocks::default(),
            wrapped: Vec::new(),
            lost: Losses::default(),
        }
    }

    /// The encoder for the next file of a series. It keeps descriptions, comments and losses.
    pub(crate) fn for_next_file(&self) -> Self {
        let Self { only_interface, lost, .. } = *self;
        Self { only_interface, lost, blocks: self.blocks.for_next_file(), ..Self::new(self.format) }
    }

    pub(crate) fn has_header(&self) -> bool {
        self.announced.is_some()
    }

    #[inline]
    pub(crate) fn is_ready_for(&self, record: &Record<'_>) -> bool {
        self.current == Some((record.interface, record.link))
    }

    /// Whether [`pcap::put_record`] is all that `record` needs.
    #[inline]
    pub(crate) fn is_plain(&self, record: &Record<'_>) -> bool {
        self.plain == Some(record.link)
            && self.only_interface == Some(record.interface)
            && (record.direction.is_none() || self.lost.has(Loss::Directions))
            && !record.reconstructed
            && record.bytes.len() <= MAX_FRAME_BYTES
            && pcap::can_hold(record.time)
    }

    pub(crate) fn describe_interface(&mut self, number: u32, interface: Interface) {
        if self.format == Format::Pcapng {
            self.blocks.describe(number, interface, &mut self.lost);
            self.current = None;
        } else {
            self.lost.add_if(interface.texts().next().is_some(), Loss::InterfaceNames);
        }
    }

    pub(crate) fn comment_file(&mut self, comments: Vec<String>) {
        if self.format == Format::Pcapng {
            self.blocks.comment_file(comments, &mut self.lost);
            self.current = None;
        } else {
            self.lost.add_if(true, Loss::Comments);
        }
    }

    pub(crate) fn comment(&mut self, text: String) {
        if self.format == Format::Pcapng {
            self.blocks.comment(text, &mut self.lost);
        } else {
            self.lost.add_if(true, Loss::Comments);
        }
    }

    /// Forgets the comments on a frame that was refused.
    pub(crate) fn drop_comments(&mut self) {
        self.blocks.drop_comments();
    }

    /// Appends what must come before a frame of this interface and link type, the file's header
    /// included.
    pub(crate) fn announce(
        &mut self,
        interface: u32,
        link: Link,
        out: &mut Vec<u8>,
    ) -> Result<(), WriteError> {
        match (self.format, self.announced) {
            (Format::Pcap, None) => pcap::put_file_header(out, stated_link(link)),
            (Format::Pcap, Some(first)) if stated_link(first) != stated_link(link) => {
                return Err(WriteError::MixedLinks { first, next: link });
            }
            (Format::Pcapng, _) => self.blocks.select(interface, link, out),
            (Format::Hex, last) if last != Some(link) => {
                out.extend_from_slice(hex::link_comment(link).as_bytes());
            }
            _ => {}
        }
        (self.announced, self.current) = (Some(link), None);
        Ok(())
    }

    /// Gets ready for `record`, and for all like it that follow.
    pub(crate) fn switch_to(
        &mut self,
        record: &Record<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), WriteError> {
        self.announce(record.interface, record.link, out)?;
        self.current = Some((record.interface, record.link));
        let is_plain = self.format == Format::Pcap && !self.needs_erf(record);
        self.plain = is_plain.then_some(record.link);
        let is_in_frame = cooked::interface(record) == Some(record.interface)
            || record.link == Link::ERF && erf::interface(record.bytes) == record.interface
            || self.needs_erf(record) && erf::can_hold_interface(record.interface);
        if self.format != Format::Pcapng {
            let is_another =
                *self.only_interface.get_or_insert(record.interface) != record.interface;
            self.lost.add_if(is_another && !is_in_frame, Loss::Interfaces);
        }
        Ok(())
    }

    /// Refuses a frame that the format would not hold as it is.
    #[inline]
    pub(crate) fn admit(&self, record: &Record<'_>) -> Result<(), WriteError> {
        let (len, limit) = if self.needs_erf(record) {
            (record.bytes.len().max(record.orig_len as usize), erf::MAX_FRAME_BYTES)
        } else {
            (record.bytes.len(), MAX_FRAME_BYTES)
        };
        if len > limit {
            Err(WriteError::TooLong { len, limit })
        } else if self.format == Format::Pcap && !pcap::can_hold(record.time) {
            Err(WriteError::TooLate { time: record.time })
        } else {
            Ok(())
        }
    }

    /// Appends an admitted frame of the current link type.
    #[inline]
    pub(crate) fn put(&mut self, record: &Record<'_>, out: &mut Vec<u8>) {
        let (mut bytes, mut orig_len) = (record.bytes, record.orig_len);
        if self.needs_erf(record) {
            let wire_len = orig_len.max(bytes.len() as u32);
            self.wrapped.clear();
            // pcapng has a place of its own for the interface.
            let interface = if self.format == Format::Pcap { record.interface } else { 0 };
            erf::put_infiniband_header(&mut self.wrapped, record, interface, wire_len);
            self.wrapped.extend_from_slice(bytes);
            (bytes, orig_len) = (&self.wrapped, wire_len + erf::HEADER_LEN as u32);
        }
        match self.format {
            Format::Pcap => {
                pcap::put_record(out, record.time, bytes, orig_len);
                self.note_lost_marks(record);
            }
            Format::Pcapng => self.blocks.put_packet(out, record, bytes, orig_len),
            Format::Hex => {
                hex::put_line(out, record.bytes);
                self.note_lost_marks(record);
                self.lost.add_if(record.is_snapped(), Loss::OriginalLengths);
                self.lost.add_if(record.time.0 != 0, Loss::Times);
            }
        }
    }

    fn note_lost_marks(&mut self, record: &Record<'_>) {
        let is_lost = record.direction.is_some() && record.direction != cooked::direction(record);
        self.lost.add_if(is_lost, Loss::Directions);
        self.lost.add_if(record.reconstructed, Loss::Reconstructed);
    }

    /// The most bytes that `record` adds to a file that has its header.
    #[inline]
    pub(crate) fn cost(&self, record: &Record<'_>) -> usize {
        let len = record.bytes.len() + if self.needs_erf(record) { erf::HEADER_LEN } else { 0 };
        let is_switch = !self.is_ready_for(record);
        match self.format {
            Format::Pcap => pcap::RECORD_HEADER_LEN + len,
            Format::Pcapng if is_switch => {
                self.blocks.selection_len(record.interface, record.link)
                    + self.blocks.packet_len(record, len)
            }
            Format::Pcapng => self.blocks.packet_len(record, len),
            Format::Hex if self.announced != Some(record.link) => {
                hex::link_comment(record.link).len() + hex::line_len(len)
            }
            Format::Hex => hex::line_len(len),
        }
    }

    #[inline]
    fn needs_erf(&self, record: &Record<'_>) -> bool {
        record.link == Link::INFINIBAND && self.format != Format::Hex
    }
}

/// Wireshark opens native frames inside ERF, and not under their own link type.
pub(crate) fn stated_link(link: Link) -> Link {
    if link == Link::INFINIBAND { Link::ERF } else { link }
}
