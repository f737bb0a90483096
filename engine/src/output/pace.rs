//! When frames go: the times that a rate gives them, and the wait for those times.

use std::time::{Duration, Instant};

use ibraw_packets::language::Rate;
use ibraw_packets::{Record, Timestamp};

use crate::{BATCH_FRAMES, Result, Stop};

/// The end of each wait is spun. A sleep can overshoot by most of this, and the frame after one
/// meets cold caches.
pub(super) const EVEN_SPIN: Duration = Duration::from_millis(2);
/// For a port that must hear replies while it waits: only a sleep's usual overshoot.
pub(super) const BRIEF_SPIN: Duration = Duration::from_micros(150);
/// A paced batch lasts about this long, so that making the next fits in the gap between two frames.
const BATCH_SECONDS: f64 = 50e-6;
const MIN_BATCH_FRAMES: usize = 8;
/// After a frame that was late, each gap is shortened by one part in this many of what is left.
const EASING: u32 = 16;

/// Spaces frames evenly, from the first one's time. It counts from the start, so errors do not add up.
pub(super) struct Schedule {
    rate: Rate,
    start: Option<Timestamp>,
    frames: u64,
    bytes: u64,
}

impl Schedule {
    pub(super) fn new(rate: Rate) -> Self {
        Self { rate, start: None, frames: 0, bytes: 0 }
    }

    /// How many frames a batch should have, if they are like those so far.
    pub(super) fn batch_frames(&self) -> usize {
        let frames_per_second = match self.rate {
            Rate::Frames(rate) => rate,
            Rate::Bits(rate) => rate / 8.0 * self.frames as f64 / self.bytes.max(1) as f64,
            _ => f64::INFINITY,
        };
        ((frames_per_second * BATCH_SECONDS) as usize).clamp(MIN_BATCH_FRAMES, BATCH_FRAMES)
    }

    #[inline]
    pub(super) fn next(&mut self, record: Record<'_>) -> Timestamp {
        let nanos = match self.rate {
            Rate::Frames(rate) => self.frames as f64 * 1e9 / rate,
            Rate::Bits(rate) => self.bytes as f64 * 8e9 / rate,
            _ => 0.0,
        };
        self.frames += 1;
        self.bytes += u64::from(record.orig_len);
        Timestamp(self.start.get_or_insert(record.time).0.saturating_add(nanos.round() as u64))
    }
}

/// Ties frames' times to the clock.
pub(super) struct Pacer {
    stop: Stop,
    spin: Duration,
    origin: Option<(Timestamp, Instant)>,
    /// The time of the last frame that went, and by how much it was missed.
    latest: (Timestamp, Duration),
}

impl Pacer {
    pub(super) fn new(stop: Stop, spin: Duration) -> Self {
        Self { stop, spin, origin: None, latest: Default::default() }
    }

    /// The first call makes `time` the present.
    pub(super) fn start_at(&mut self, time: Timestamp) {
        self.origin.get_or_insert_with(|| (time, Instant::now()));
    }

    pub(super) fn elapsed(&self) -> Duration {
        self.origin.map_or(Duration::ZERO, |(_, instant)| instant.elapsed())
    }

    /// The present, in the frames' time.
    fn now(&self) -> Timestamp {
        self.origin.map_or(Timestamp(0), |(time, instant)| time.after(instant.elapsed()))
    }

    /// Returns whether `time` has come, and not a stop first. `idle` passes at most the time given.
    pub(super) fn wait_for(
        &mut self,
        time: Timestamp,
        mut idle: impl FnMut(Duration) -> Result<()>,
    ) -> Result<bool> {
        self.start_at(time);
        let (previous, lateness) = self.latest;
        let due = time.after(lag(lateness, time.since(previous)));
        while !self.stop.is_requested() {
            match due.since(self.now()) {
                Duration::ZERO => return Ok(true),
                left if left > self.spin => idle((left - self.spin).min(Stop::POLL))?,
                _ => std::hint::spin_loop(),
            }
        }
        Ok(false)
    }

    /// How many frames go now, of those with these times. The first has been waited for.
    pub(super) fn take_due(&mut self, times: impl Iterator<Item = Timestamp>) -> usize {
        let now = self.now();
        let due = times.take_while(|&time| time <= now);
        let (count, last) = (1..).zip(due).last().unwrap_or((1, now));
        self.latest = (last, now.since(last));
        count
    }
}

/// How far behind its time a frame goes, if the one a `gap` before it was late. Making up for that
/// at once would spoil a second gap. A whole gap or more is made up for at once, to keep the rate.
fn lag(lateness: Duration, gap: Duration) -> Duration {
    if lateness < gap { lateness - lateness / EASING } else { Duration::ZERO }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_frame_is_made_up_for_gently_and_a_stall_at_once() {
        let (gap, late) = (Duration::from_millis(1), Duration::from_micros(80));
        assert_eq!(lag(late, gap), Duration::from_micros(75));
        assert!((0..100).fold(late, |left, _| lag(left, gap)) < Duration::from_micros(1));
        assert_eq!(lag(gap, gap), Duration::ZERO);
    }

    #[test]
    fn the_burst_after_a_stall_leaves_less_than_a_gap_to_make_up_for() {
        let gap = Duration::from_millis(1);
        let mut pacer = Pacer::new(Stop::new(), EVEN_SPIN);
        pacer.start_at(Timestamp(0));
        std::thread::sleep(5 * gap);
        assert!(pacer.take_due((0..).map(|frame| Timestamp(0).after(frame * gap))) > 5);
        assert!(pacer.latest.1 < gap);
    }
}
