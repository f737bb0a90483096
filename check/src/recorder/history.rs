//! The latest packets of the capture, found by their QP and PSN.

use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::fast::FixedState;
use ibraw_packets::Timestamp;

use super::Sighting;

/// How many of the latest packets are remembered, to tell second recordings and to compare resends.
pub const MAX_HISTORY: usize = 1 << 14;
/// The most entries that one search looks at, since some senders never change their PSN.
const MAX_SEARCH: usize = 32;
/// The longest that a frame takes from one recording interface to another.
const TRANSIT_TIME: Duration = Duration::from_millis(50);
/// The longest that a frame waits in a switch between its two mirrored copies.
const QUEUE_TIME: Duration = Duration::from_millis(1);

/// A packet's count among all that were remembered, from 1. Zero is none.
pub(super) type Serial = u64;

/// What the history knows of a new packet.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Recall {
    pub(crate) sighting: Sighting,
    /// The latest packet before it with this PSN.
    pub(crate) earlier: Option<Sighting>,
    /// Packets before this time are forgotten, if any are.
    pub(crate) horizon: Option<Timestamp>,
    /// The packet that it may be a second recording of.
    pub(super) twin: Option<Twin>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Twin {
    pub(super) serial: Serial,
    pub(super) is_from_same_tap: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Remembered {
    pub(super) sighting: Sighting,
    /// The places that have recorded it.
    taps: u32,
    /// How many packets were remembered between it and its second recording on the same tap.
    pub(super) doubled_after: Option<u16>,
    /// How far back the entry before it in its bucket is; 0 for none.
    previous: u16,
    /// An equal packet came before it, so a twin proves nothing.
    pub(super) is_repeat: bool,
    /// A NAK came before its twin, and may have asked for that.
    pub(super) was_refused: bool,
}

impl Remembered {
    pub(super) fn was_seen_elsewhere(&self) -> bool {
        self.taps.count_ones() > 1
    }
}

/// A ring of packets, with a chained hash index. A stream in order needs no search, so the index
/// is brought up to date only when one is made.
#[derive(Debug, Default)]
pub(crate) struct History {
    ring: Vec<Remembered>,
    newest: Serial,
    indexed: Serial,
    /// The newest entry of each bucket.
    buckets: Vec<Serial>,
    latest_nak: Serial,
}

impl History {
    /// Remembers a packet that is known to be the first with its PSN.
    #[inline(always)]
    pub(crate) fn push(&mut self, sighting: &Sighting) {
        self.push_as(sighting, false);
    }

    #[inline(always)]
    fn push_as(&mut self, sighting: &Sighting, is_repeat: bool) {
        let (sighting, taps) = (*sighting, sighting.tap);
        let entry = Remembered {
            sighting,
            taps,
            doubled_after: None,
            previous: 0,
            is_repeat,
            was_refused: false,
        };
        self.newest += 1;
        match self.ring.get_mut(slot(self.newest)) {
            Some(oldest) => *oldest = entry,
            None => self.ring.push(entry),
        }
    }

    /// Finds what came before a packet, and remembers it unless it has a twin.
    pub(crate) fn recall(&mut self, sighting: &Sighting) -> Recall {
        self.index();
        let horizon = (self.oldest() > 1).then(|| self.ring[slot(self.oldest())].sighting.time);
        let mut recall = Recall { sighting: *sighting, earlier: None, horizon, twin: None };
        let mut is_repeat = false;
        for serial in self.same_place(sighting) {
            let entry = &self.ring[slot(serial)];
            recall.earlier.get_or_insert(entry.sighting);
            if entry.sighting.content != sighting.content {
                continue;
            }
            let delay = Duration::from_nanos(sighting.time.0.abs_diff(entry.sighting.time.0));
            if entry.taps & sighting.tap == 0 && delay < TRANSIT_TIME {
                recall.twin = Some(Twin { serial, is_from_same_tap: false });
                break;
            }
            // A packet that already has its second recording can only be resent.
            let has_twin = entry.doubled_after.is_some() || entry.was_seen_elsewhere();
            if !is_repeat && !has_twin && delay < QUEUE_TIME {
                recall.twin = Some(Twin { serial, is_from_same_tap: true });
            }
            is_repeat = true;
        }
        match recall.twin {
            Some(twin) => self.note_twin(twin, sighting),
            None => self.push_as(sighting, is_repeat),
        }
        if sighting.is_nak() {
            self.latest_nak = self.newest;
        }
        recall
    }

    fn note_twin(&mut self, Twin { serial, is_from_same_tap }: Twin, sighting: &Sighting) {
        let entry = &mut self.ring[slot(serial)];
        entry.taps |= sighting.tap;
        if is_from_same_tap {
            entry.doubled_after = Some((self.newest - serial) as u16);
            entry.was_refused = self.latest_nak >= serial && !sighting.is_nak();
        }
    }

    /// The entries from `first` on.
    pub(super) fn since(&self, first: Serial) -> impl Iterator<Item = (Serial, &Remembered)> {
        (first.max(self.oldest())..=self.newest).map(|serial| (serial, &self.ring[slot(serial)]))
    }

    fn oldest(&self) -> Serial {
        self.newest + 1 - self.ring.len() as Serial
    }

    /// The entries with the QP and PSN of `sighting`, newest first.
    fn same_place(&self, sighting: &Sighting) -> impl Iterator<Item = Serial> {
        let (place, is_kept) = (sighting.place(), |serial: &Serial| *serial >= self.oldest());
        let newest = Some(self.buckets[self.bucket(place)]).filter(is_kept);
        std::iter::successors(newest, move |serial| match self.ring[slot(*serial)].previous {
            0 => None,
            back => Some(serial - Serial::from(back)).filter(is_kept),
        })
        .take(MAX_SEARCH)
        .filter(move |serial| self.ring[slot(*serial)].sighting.place() == place)
    }

    fn index(&mut self) {
        let wanted = 2 * self.ring.len().next_power_of_two();
        if self.buckets.len() < wanted {
            (self.buckets, self.indexed) = (vec![0; wanted], 0);
        }
        let oldest = self.oldest();
        for serial in oldest.max(self.indexed + 1)..=self.newest {
            let bucket = self.bucket(self.ring[slot(serial)].sighting.place());
            let before = std::mem::replace(&mut self.buckets[bucket], serial);
            self.ring[slot(serial)].previous =
                if before >= oldest { (serial - before) as u16 } else { 0 };
        }
        self.indexed = self.newest;
    }

    fn bucket(&self, place: u128) -> usize {
        FixedState::default().hash_one(place) as usize & (self.buckets.len() - 1)
    }
}

#[inline(always)]
fn slot(serial: Serial) -> usize {
    (serial - 1) as usize % MAX_HISTORY
}
