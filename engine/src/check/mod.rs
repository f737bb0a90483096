//! Feeds a [`Checker`] from a capture or from a port, and prints its report.

mod gate;
pub(crate) mod json;
mod printer;
mod text;

use std::time::{Duration, Instant};

use ibraw_check::{Checker, Finding, Observer, Passage, Screening, Summary};
use ibraw_packets::{Filter, Packet, Record, Timestamp};
use ibraw_rawqp::Port;
use ibraw_storage::StorageRules;

pub use self::gate::Gate;
pub use self::printer::{Printer, Style};
pub use self::text::{rules, totals};
use crate::bridge::comments;
use crate::input::Chunk;
use crate::listen::{Listener, listen};
use crate::{Input, Job, Result};

/// An [`Observer`] that may be writing to a live reader.
pub trait Results: Observer {
    /// Lets the reader see all so far. It is called before each wait for frames.
    fn flush(&mut self) {}

    /// Whether the results can no longer be delivered, so that the check should end.
    fn has_failed(&self) -> bool {
        false
    }
}

impl Results for Vec<Finding> {}

/// A check in progress.
pub struct Check<R> {
    checker: Checker,
    results: R,
    job: Job,
    filter: Option<Filter>,
    /// How many more frames may pass the filter.
    allowance: u64,
    frames: u64,
    /// The latest frame's time.
    latest: Timestamp,
}

impl<R: Results> Check<R> {
    /// A check whose findings go to `results`. It adds the [`StorageRules`] to `checker`.
    pub fn new(checker: Checker, results: R, job: &Job) -> Self {
        let (job, latest) = (job.clone(), Timestamp(0));
        let checker = checker.with_upper_layer(StorageRules::new());
        Self { checker, results, job, filter: None, allowance: u64::MAX, frames: 0, latest }
    }

    /// Reports only on the frames that pass. The others are still followed.
    #[must_use]
    pub fn with_filter(self, filter: Option<Filter>) -> Self {
        Self { filter, ..self }
    }

    /// Ends once this many frames have passed the filter.
    #[must_use]
    pub fn with_count(self, count: Option<u64>) -> Self {
        Self { allowance: count.unwrap_or(u64::MAX), ..self }
    }

    /// Checks a capture, with other threads screening ahead where that pays. If it is cut short or
    /// damaged, every frame before that point is checked first.
    pub fn read(&mut self, mut input: Input) -> Result<()> {
        // Reading ahead could find damage beyond the count.
        let is_whole = self.filter.is_none() && self.allowance == u64::MAX;
        self.read_if_bridged(&mut input);
        if is_whole && !self.job.is_stopped() {
            let screen =
                |chunk: &Chunk, screening: &mut Screening| screening.screen(chunk.frames());
            input.work_ahead(Screening::default, screen, |chunk, screening| {
                let frames = chunk.frames();
                self.checker.check_screened(chunk.first, frames, screening, &mut self.results);
                self.frames += frames.len() as u64;
                !self.results.has_failed() && !self.job.is_stopped()
            });
        }
        while !self.is_complete()
            && !self.job.is_stopped()
            && let Some((_, record)) = input.next_frame()
        {
            self.take(record);
            if input.may_block() {
                self.results.flush();
            }
        }
        let ending = input.finish();
        if ending.is_err() || self.job.is_stopped() || self.results.has_failed() {
            self.checker.note_broken_input();
        }
        ending
    }

    /// Checks a port's traffic until a stop or the end of `duration`. Returns how many frames the
    /// port dropped, if it can tell.
    pub fn listen(
        &mut self,
        port: &mut dyn Port,
        duration: Option<Duration>,
    ) -> Result<Option<u64>> {
        let (job, last_heard) = (self.job.clone(), Instant::now());
        let deadline = duration.and_then(|duration| last_heard.checked_add(duration));
        listen(port, &mut Live { check: self, deadline, last_heard }, &job)
            .inspect_err(|_| self.checker.note_broken_input())?;
        let dropped = port.dropped()?;
        self.checker.note_drops(dropped.unwrap_or(0));
        Ok(dropped)
    }

    /// Judges what is still open, and gives the totals and the results.
    pub fn finish(mut self) -> (Summary, R) {
        (self.checker.finish(&mut self.results), self.results)
    }

    /// Checks the first frame, and if it is from a bridge's recording, all the others too, each
    /// with its comments.
    fn read_if_bridged(&mut self, input: &mut Input) {
        let mut is_bridged = None;
        while is_bridged != Some(false)
            && !self.is_complete()
            && !self.job.is_stopped()
            && let Some((record, notes)) = input.next_with_notes()
        {
            let notes = notes.unwrap_or_default();
            match *is_bridged.get_or_insert_with(|| comments::are_a_bridges(&notes)) {
                true => self.take_bridged(record, comments::passage(&notes.comments)),
                false => self.take(record),
            }
            if input.may_block() {
                self.results.flush();
            }
        }
    }

    pub(crate) fn take_bridged(&mut self, record: Record<'_>, passage: Passage) {
        self.frames += 1;
        Packet::with(record, |packet| {
            let passes = self.filter.as_ref().is_none_or(|it| it.matches(self.frames, packet));
            self.allowance = self.allowance.saturating_sub(passes.into());
            self.checker.check_bridged(self.frames, packet, passage, passes, &mut self.results);
        });
    }

    /// Gives out the findings that have waited until `now`.
    pub(crate) fn advance_to(&mut self, now: Timestamp) {
        self.checker.advance_to(now, &mut self.results);
        self.results.flush();
    }

    pub(crate) fn note_drops(&mut self, frames: u64) {
        self.checker.note_drops(frames);
    }

    #[inline]
    fn is_complete(&self) -> bool {
        self.allowance == 0 || self.results.has_failed()
    }

    #[inline]
    fn take(&mut self, record: Record<'_>) {
        if self.is_complete() {
            return;
        }
        (self.frames, self.latest) = (self.frames + 1, record.time);
        let Some(filter) = &self.filter else {
            self.allowance -= 1;
            return self.checker.check_record(self.frames, record, &mut self.results);
        };
        Packet::with(record, |packet| {
            if filter.matches(self.frames, packet) {
                self.allowance -= 1;
                self.checker.check(self.frames, packet, &mut self.results);
            } else {
                self.checker.skip(self.frames, packet, &mut self.results);
            }
        });
    }
}

struct Live<'a, R> {
    check: &'a mut Check<R>,
    deadline: Option<Instant>,
    last_heard: Instant,
}

impl<R: Results> Listener for Live<'_, R> {
    #[inline]
    fn take(&mut self, frame: Record<'_>) {
        self.check.take(frame);
    }

    fn after_wait(&mut self, frames: usize) {
        let Check { checker, results, latest, .. } = self.check;
        if frames > 0 {
            self.last_heard = Instant::now();
        } else {
            // The port's clock need not be ours, so only the time that has passed is used.
            checker.advance_to(latest.after(self.last_heard.elapsed()), results);
        }
        results.flush();
    }

    fn is_complete(&self) -> bool {
        self.check.is_complete()
    }

    fn deadline(&self) -> Option<Instant> {
        self.deadline
    }
}
