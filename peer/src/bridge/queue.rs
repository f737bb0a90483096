//! A switch's egress queue: a rate, a tail that drops, and ECN marks.

use std::collections::VecDeque;
use std::time::Duration;

use ibraw_packets::headers::{Ipv4, Ipv6};
use ibraw_packets::language::Rate;
use ibraw_packets::{Edits, Packet, Record, Timestamp};

/// The ECN code point of a sender that would not understand a mark.
const NOT_CAPABLE: u8 = 0;

/// It keeps only lengths and times. A frame takes room until its last bit has left.
#[derive(Debug)]
pub(super) struct Queue {
    rate: Rate,
    capacity: u64,
    /// When each frame will have left, and its length.
    frames: VecDeque<(Timestamp, u32)>,
    bytes: u64,
    /// The part of a nanosecond that the frames so far have taken beyond their whole ones. At
    /// 400 Gb/s a short frame takes less than two.
    remainder: f64,
}

/// A frame's place in a [`Queue`].
pub(super) struct Place {
    pub(super) bytes_ahead: u64,
    /// When its last bit leaves.
    pub(super) end: Timestamp,
}

impl Queue {
    pub(super) fn new(rate: Rate, capacity: u64) -> Self {
        Self { rate, capacity, frames: VecDeque::new(), bytes: 0, remainder: 0.0 }
    }

    /// `None` if there is no room.
    pub(super) fn join(&mut self, now: Timestamp, len: usize) -> Option<Place> {
        while let Some((_, len)) = self.frames.pop_front_if(|(end, _)| *end <= now) {
            self.bytes -= u64::from(len);
        }
        let bytes_ahead = self.bytes;
        if !self.frames.is_empty() && bytes_ahead + len as u64 > self.capacity {
            return None;
        }
        let nanos = self.remainder
            + match self.rate {
                Rate::Bits(rate) => len as f64 * 8e9 / rate,
                Rate::Frames(rate) => 1e9 / rate,
                _ => 0.0,
            };
        self.remainder = nanos.fract();
        let start = self.frames.back().map_or(now, |(end, _)| *end);
        let end = start.after(Duration::from_nanos(nanos as u64));
        self.frames.push_back((end, len as u32));
        self.bytes += len as u64;
        Some(Place { bytes_ahead, end })
    }
}

/// Sets "congestion experienced", in the header that a switch would see.
#[derive(Debug)]
pub(super) struct Marker {
    threshold: Option<u64>,
    plain: Edits,
    tunnelled: Edits,
}

impl Marker {
    pub(super) fn new(threshold: Option<u64>) -> Self {
        let [plain, tunnelled] = ["ip.ecn=3", "outer_ip.ecn=3"].map(|text| {
            let mut edits = Edits::new();
            edits.set(text).expect("the field is built in");
            edits
        });
        Self { threshold, plain, tunnelled }
    }

    pub(super) fn is_due(&self, bytes_ahead: u64) -> bool {
        self.threshold.is_some_and(|threshold| bytes_ahead > threshold)
    }

    /// The frame with a mark; `None` if it is not ECN-capable, or has no IP header.
    pub(super) fn marked(&mut self, frame: Record<'_>) -> Option<Box<[u8]>> {
        let packet = Packet::new(frame);
        let (ecn, edits) = match packet.outer_ecn() {
            Some(ecn) => (ecn, &mut self.tunnelled),
            None => (packet.get(Ipv4::ECN).or_else(|| packet.get(Ipv6::ECN))?, &mut self.plain),
        };
        let mut bytes = Vec::with_capacity(frame.bytes.len());
        let is_marked = ecn != NOT_CAPABLE && edits.apply(&packet, &mut bytes).is_ok();
        is_marked.then(|| bytes.into())
    }
}
