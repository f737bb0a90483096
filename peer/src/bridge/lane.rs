//! One direction of a bridge, behind the faults. Frames leave it in the order in which they came.

use std::collections::VecDeque;
use std::time::Duration;

use ibraw_packets::{Batch, Record, Timestamp};

use super::queue::{Marker, Queue};
use super::{Counts, Queued, Shape};

/// The most memory for the frames that wait in one direction. Further ones are dropped.
pub const MAX_WAITING_BYTES: usize = 256 << 20;

#[derive(Debug)]
pub(super) struct Lane {
    pub(super) counts: Counts,
    delay: Duration,
    queue: Option<Queue>,
    marker: Marker,
    /// A `delay` fault lets no frame into the queue before this.
    stalled_until: Timestamp,
    /// Each with its time of departure, and its bytes apart.
    waiting: VecDeque<(Record<'static>, Box<[u8]>)>,
    waiting_bytes: usize,
}

/// What becomes of a frame. The rate is fixed, so all is known as soon as it comes.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) queued: Queued,
    pub(super) departure: Timestamp,
}

impl Lane {
    pub(super) fn new(shape: &Shape) -> Self {
        Self {
            counts: Counts::default(),
            delay: shape.delay,
            queue: shape.rate.map(|rate| Queue::new(rate, shape.queue_bytes)),
            marker: Marker::new(shape.ecn_above),
            stalled_until: Timestamp(0),
            waiting: VecDeque::new(),
            waiting_bytes: 0,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.waiting.len()
    }

    /// Takes an RDMA frame. If its time is still to come, it holds up all behind it.
    pub(super) fn enter(&mut self, now: Timestamp, frame: Record<'_>, out: &mut Batch) -> Entry {
        self.stalled_until = self.stalled_until.max(frame.time).max(now);
        let has_room = self.has_room_for(frame);
        let Some(queue) = self.queue.as_mut().filter(|_| has_room) else {
            return self.bypass_queue(now, frame, out);
        };
        let Some(place) = queue.join(self.stalled_until, frame.bytes.len()) else {
            self.counts.dropped_by_queue += 1;
            return Entry { queued: Queued::Dropped, departure: now };
        };
        let filled = place.bytes_ahead + frame.bytes.len() as u64;
        self.counts.peak_queue_bytes = self.counts.peak_queue_bytes.max(filled);

        let is_congested = self.marker.is_due(place.bytes_ahead);
        let marked = if is_congested { self.marker.marked(frame) } else { None };
        self.counts.marked += u64::from(marked.is_some());
        self.counts.unmarkable += u64::from(is_congested && marked.is_none());
        let queued = if marked.is_some() { Queued::Marked } else { Queued::Untouched };
        let departure = place.end.after(self.delay);
        self.keep(frame.at(departure), marked.unwrap_or_else(|| frame.bytes.into()));
        Entry { queued, departure }
    }

    /// Takes a frame that uses none of the rate.
    #[inline]
    pub(super) fn bypass_queue(
        &mut self,
        now: Timestamp,
        frame: Record<'_>,
        out: &mut Batch,
    ) -> Entry {
        let earliest = self.stalled_until.max(now).after(self.delay);
        let departure = self.waiting.back().map_or(earliest, |(last, _)| earliest.max(last.time));
        if departure <= now && self.waiting.is_empty() {
            self.give_out(now, frame, out);
        } else if self.has_room_for(frame) {
            self.keep(frame.at(departure), frame.bytes.into());
        } else {
            self.counts.dropped_by_queue += 1;
            self.counts.past_limit += 1;
            return Entry { queued: Queued::Dropped, departure };
        }
        Entry { queued: Queued::Untouched, departure }
    }

    #[inline]
    pub(super) fn advance(&mut self, now: Timestamp, out: &mut Batch) {
        while self.deadline().is_some_and(|due| due <= now) {
            self.give_out_first(now, out);
        }
    }

    pub(super) fn release(&mut self, now: Timestamp, out: &mut Batch) {
        while !self.waiting.is_empty() {
            self.give_out_first(now, out);
        }
    }

    #[inline]
    pub(super) fn deadline(&self) -> Option<Timestamp> {
        self.waiting.front().map(|(frame, _)| frame.time)
    }

    #[inline]
    pub(super) fn give_out(&mut self, now: Timestamp, mut frame: Record<'_>, out: &mut Batch) {
        (frame.time, frame.tag) = (now, 0);
        out.push(frame);
        self.counts.forwarded += 1;
    }

    fn give_out_first(&mut self, now: Timestamp, out: &mut Batch) {
        if let Some((frame, bytes)) = self.waiting.pop_front() {
            self.waiting_bytes -= footprint(&bytes);
            self.give_out(now, frame.with_bytes(&bytes), out);
        }
    }

    fn has_room_for(&self, frame: Record<'_>) -> bool {
        self.waiting_bytes + footprint(frame.bytes) <= MAX_WAITING_BYTES
    }

    fn keep(&mut self, frame: Record<'_>, bytes: Box<[u8]>) {
        self.waiting_bytes += footprint(&bytes);
        self.waiting.push_back((frame.with_bytes(&[]), bytes));
    }
}

fn footprint(frame: &[u8]) -> usize {
    frame.len() + size_of::<(Record<'_>, Box<[u8]>)>()
}
