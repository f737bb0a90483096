//! The part of a comparison that needs no other frame, so that another thread can do it ahead.

use std::collections::VecDeque;

use ibraw_packets::{Packet, Stop, Timestamp};

use super::seen::Seen;

/// Frames of one capture, cut down to what a [`Comparer`](super::Comparer) keeps of them. One that
/// was emptied can be filled again, and keeps its memory.
#[derive(Debug, Default)]
pub struct Digest {
    pub(super) frames: VecDeque<Digested>,
    /// The memory of frames that were let go.
    pub(super) spare: Vec<Vec<u8>>,
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly every frame is of the large one")]
pub(super) enum Digested {
    Rdma(Seen),
    /// Snapped before the end of its BTH.
    Headless(Timestamp),
    Foreign(Timestamp),
    Filtered(Timestamp),
}

impl Digest {
    /// Adds the next frame. Differences refer to it by `number`.
    #[inline]
    pub fn push(&mut self, number: u64, packet: &Packet<'_>) {
        let mut spare = self.spare.pop().unwrap_or_default();
        self.frames.push_back(Digested::of(number, packet, &mut spare));
    }

    /// Adds a frame that a filter leaves out.
    #[inline]
    pub fn skip(&mut self, time: Timestamp) {
        self.frames.push_back(Digested::Filtered(time));
    }
}

impl Digested {
    #[inline]
    pub(super) fn of(number: u64, packet: &Packet<'_>, spare: &mut Vec<u8>) -> Self {
        let time = packet.record().time;
        match Seen::of(number, packet, spare) {
            Some(seen) => Self::Rdma(seen),
            None if matches!(packet.stop(), Some(Stop::Snapped(_))) => Self::Headless(time),
            None => Self::Foreign(time),
        }
    }
}
