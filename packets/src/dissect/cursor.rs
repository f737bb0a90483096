//! The dissector's place in a frame.

use super::{Packet, Stop};
use crate::Kind;
use crate::layout::{Header, Layout};

/// Walks a frame from front to back, and notes each header in the packet.
///
/// The steps of the usual RoCE v2 frame are always inlined, so that they become one straight run.
pub(crate) struct Cursor<'p, 'a> {
    pub(super) packet: &'p mut Packet<'a>,
    /// The next unread byte.
    pub(super) at: usize,
    /// Where headers must end, as on the wire.
    pub(super) limit: usize,
}

impl<'p, 'a> Cursor<'p, 'a> {
    pub(super) fn run(packet: &'p mut Packet<'a>) {
        let mut cursor = Self { limit: packet.end, packet, at: 0 };
        if let Err(stop) = cursor.link() {
            cursor.packet.stop = Some(stop);
        }
        let Self { packet, at, .. } = cursor;
        if packet.region.is_none() {
            packet.payload = at..packet.vcrc.unwrap_or(packet.end).max(at);
        }
        packet.data = at;
    }

    /// Takes the next header.
    #[inline(always)]
    pub(crate) fn take<H: Header>(&mut self) -> Result<&'a H, Stop> {
        let bytes = self.take_run(H::LAYOUT, 1, H::LAYOUT.size())?;
        H::view(bytes).ok_or(Stop::Snapped(H::LAYOUT.name))
    }

    /// Takes `count` headers (at least one), each `stride` bytes after the last, and returns their
    /// bytes. The cursor ends after the last header itself.
    #[inline(always)]
    pub(crate) fn take_run(
        &mut self,
        layout: &'static Layout,
        count: usize,
        stride: usize,
    ) -> Result<&'a [u8], Stop> {
        let start = self.at;
        let bytes = self.peek(layout.name, (count - 1) * stride + layout.size())?;
        self.packet.layers.push(layout, start, count, stride).ok_or(Stop::TooDeep)?;
        self.at += bytes.len();
        Ok(bytes)
    }

    /// Notes a header that lies within bytes already taken, `back` bytes before the cursor.
    pub(crate) fn overlay(&mut self, layout: &'static Layout, back: usize) -> Result<(), Stop> {
        debug_assert!(layout.size() <= back && back <= self.at);
        self.packet.layers.push(layout, self.at - back, 1, layout.size()).ok_or(Stop::TooDeep)
    }

    /// Steps over bytes that belong to `part` and have no fields.
    #[inline(always)]
    pub(crate) fn skip(&mut self, part: &'static str, len: usize) -> Result<(), Stop> {
        self.at += self.peek(part, len)?.len();
        Ok(())
    }

    /// The recorded bytes from the cursor to where headers must end.
    #[inline]
    pub(crate) fn rest(&self) -> &'a [u8] {
        self.packet.recorded(self.at..self.limit)
    }

    /// Says what the frame is.
    #[inline]
    pub(crate) fn set_kind(&mut self, kind: Kind) {
        self.packet.kind = kind;
    }

    #[inline(always)]
    pub(super) fn peek(&self, part: &'static str, len: usize) -> Result<&'a [u8], Stop> {
        let end = self.at + len;
        if end > self.limit {
            return Err(Stop::Short { part, offset: self.at, missing: end - self.limit });
        }
        self.packet.record.bytes.get(self.at..end).ok_or(Stop::Snapped(part))
    }
}
