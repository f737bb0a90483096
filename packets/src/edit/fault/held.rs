//! The frames that `swap` and `hold` have taken out of the stream.

use std::collections::BTreeMap;

use super::action::Wait;
use crate::{Batch, Record, Timestamp};

/// The most frames that wait for a `swap` or a `hold`. A further one passes.
pub const MAX_HELD_FRAMES: usize = 4096;

/// A frame, and the copies that `dup` asked for.
#[derive(Clone, Copy)]
pub(super) struct Copies<'a> {
    pub(super) record: Record<'a>,
    pub(super) count: usize,
}

impl Copies<'_> {
    fn send(self, time: Timestamp, out: &mut Batch) {
        out.extend(core::iter::repeat_n(self.record.at(time), self.count));
    }
}

#[derive(Clone, Debug)]
struct Waiting {
    bytes: Vec<u8>,
    /// All but its bytes.
    record: Record<'static>,
    copies: usize,
    fault: usize,
    /// How many frames had passed in its lane when it came.
    passed_before: u64,
}

impl Waiting {
    fn send(&self, time: Timestamp, out: &mut Batch) {
        Copies { record: Record { bytes: &self.bytes, ..self.record }, count: self.copies }
            .send(time, out);
    }
}

/// Frames that can overtake one another: those of one direction of a link.
#[derive(Clone, Debug, Default)]
struct Lane {
    passed: u64,
    /// When the last frame left.
    time: Timestamp,
    /// Each waits for the frame after it, so a run of them leaves in reverse.
    swapped: Vec<Waiting>,
    /// By the value of `passed` that frees them, and then in order of arrival.
    counting: BTreeMap<(u64, u64), Waiting>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Held {
    lanes: BTreeMap<u32, Lane>,
    /// By the time that frees them, and then in order of arrival.
    timed: BTreeMap<(Timestamp, u64), Waiting>,
    arrivals: u64,
    len: usize,
}

/// Told the index of each fault whose frame has changed its place or its time.
pub(super) type Moved<'a> = &'a mut dyn FnMut(usize);

impl Held {
    pub(super) fn is_full(&self) -> bool {
        self.len == MAX_HELD_FRAMES
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn hold(&mut self, lane: u32, frame: Copies<'_>, wait: Wait, fault: usize) {
        let lane = self.lanes.entry(lane).or_default();
        let waiting = Waiting {
            bytes: frame.record.bytes.to_vec(),
            record: Record { bytes: &[], ..frame.record },
            copies: frame.count,
            fault,
            passed_before: lane.passed,
        };
        (self.arrivals, self.len) = (self.arrivals + 1, self.len + 1);
        match wait {
            Wait::Swap => lane.swapped.push(waiting),
            Wait::Frames(count) => {
                lane.counting.insert((lane.passed.saturating_add(count), self.arrivals), waiting);
            }
            Wait::Time(time) => {
                self.timed.insert((frame.record.time.after(time), self.arrivals), waiting);
            }
        }
    }

    /// Sends a frame, and then those that waited for it.
    pub(super) fn pass(&mut self, lane: u32, frame: Copies<'_>, moved: Moved<'_>, out: &mut Batch) {
        let time = frame.record.time;
        let Some(lane) = self.lanes.get_mut(&lane) else { return frame.send(time, out) };
        (lane.passed, lane.time) = (lane.passed + 1, time);
        // Swapped frames trade places, and leave the times in order.
        let mut times = lane.swapped.iter().map(|waiting| waiting.record.time);
        frame.send(times.next().unwrap_or(time), out);
        for waiting in lane.swapped.iter().rev() {
            waiting.send(times.next().unwrap_or(time), out);
            moved(waiting.fault);
        }
        self.len -= lane.swapped.len();
        lane.swapped.clear();
        while let Some(due) = lane.counting.first_entry().filter(|it| it.key().0 <= lane.passed) {
            let waiting = due.remove();
            waiting.send(time, out);
            moved(waiting.fault);
            self.len -= 1;
        }
    }

    pub(super) fn deadline(&self) -> Option<Timestamp> {
        self.timed.first_key_value().map(|((due, _), _)| *due)
    }

    /// Sends the frames whose time has come, each with that time.
    pub(super) fn advance(&mut self, now: Timestamp, moved: Moved<'_>, out: &mut Batch) {
        while let Some(first) = self.timed.first_entry().filter(|it| it.key().0 <= now) {
            let ((due, _), waiting) = first.remove_entry();
            waiting.send(due, out);
            moved(waiting.fault);
            self.len -= 1;
        }
    }

    /// Sends every frame.
    pub(super) fn finish(&mut self, moved: Moved<'_>, out: &mut Batch) {
        for lane in core::mem::take(&mut self.lanes).into_values() {
            let mut time = lane.time;
            for (waiting, place) in lane.swapped.iter().rev().zip(&lane.swapped) {
                time = time.max(place.record.time);
                waiting.send(time, out);
            }
            lane.swapped.iter().rev().skip(1).for_each(|overtaken| moved(overtaken.fault));
            let mut counting: Vec<_> = lane.counting.iter().collect();
            counting.sort_by_key(|((_, arrival), _)| *arrival);
            for (_, waiting) in counting {
                time = time.max(waiting.record.time);
                waiting.send(time, out);
                if lane.passed > waiting.passed_before {
                    moved(waiting.fault);
                }
            }
        }
        self.advance(Timestamp(u64::MAX), moved, out);
        self.len = 0;
    }
}
