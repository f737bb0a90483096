//! Records or prints a port's traffic, and accounts for every frame.

mod history;

use std::num::NonZeroU64;
use std::time::{Duration, Instant};

use ibraw_packets::{Filter, Packet, Record};
use ibraw_rawqp::Port;

use self::history::History;
pub use self::history::MAX_HISTORY_BYTES;
use crate::listen::{Listener, listen};
use crate::output::Outlets;
use crate::print::Printer;
use crate::{Error, Event, Job, Recorder, Result, Written};

/// Which frames to keep, and when to end. The default keeps all until the job is stopped.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Capture {
    /// Only the frames that pass are kept.
    pub filter: Option<Filter>,
    /// Only this many bytes of each frame are kept.
    pub snaplen: Option<u32>,
    /// It ends once this many frames have passed the filter.
    pub count: Option<NonZeroU64>,
    /// It ends after this long.
    pub duration: Option<Duration>,
    /// It ends shortly after a frame matches.
    pub trigger: Option<Trigger>,
    /// A flight recorder: only the latest so many frames are held, and put out at the trigger or
    /// at the end.
    pub last: Option<NonZeroU64>,
}

/// Ends a capture shortly after a frame matches.
#[derive(Clone, Debug)]
pub struct Trigger {
    filter: Filter,
    after: u64,
    linger: Duration,
}

impl Trigger {
    /// After the match, `after` more frames are taken, if they come within `linger`.
    pub fn new(filter: Filter, after: u64, linger: Duration) -> Self {
        Self { filter, after, linger }
    }
}

/// What became of every frame that reached the port.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Captured {
    /// Frames in the output.
    pub frames: u64,
    /// Frames that the port had no room for, if it can tell.
    pub dropped: Option<u64>,
    /// Frames that did not pass the filter.
    pub filtered_out: u64,
    /// Frames that the flight recorder let go.
    pub forgotten: u64,
    /// Frames that a failure kept from the output.
    pub unwritten: u64,
    /// The place in the output of the frame that matched the trigger.
    pub matched: Option<u64>,
    /// The file.
    pub written: Option<Written>,
    /// The failure of the port or the output that ended the capture. The totals hold all the same.
    pub cut_short: Option<Error>,
}

impl Capture {
    /// Listens on `port`, and gives the frames to a file, a printer, or both.
    pub fn run(
        self,
        port: &mut dyn Port,
        mut recorder: Option<Recorder>,
        printer: Option<Printer>,
        job: &Job,
    ) -> Result<Captured> {
        recorder.iter_mut().try_for_each(|recorder| recorder.start_on(port.info()))?;
        let mut session = Session {
            outlets: Outlets { recorder, printer },
            job: job.clone(),
            filter: self.filter,
            snaplen: self.snaplen.map_or(usize::MAX, |len| len as usize),
            trigger: self.trigger,
            history: self.last.map(|frames| History::new(frames, MAX_HISTORY_BYTES)),
            deadline: self.duration.and_then(|time| Instant::now().checked_add(time)),
            allowance: self.count.map_or(u64::MAX, u64::from),
            seen: 0,
            totals: Captured::default(),
        };
        let listened = listen(port, &mut session, job);
        let dropped = port.dropped().map(|dropped| session.totals.dropped = dropped);
        let mut totals = session.finish();
        totals.cut_short = listened.err().or(dropped.err().map(Into::into)).or(totals.cut_short);
        Ok(totals)
    }
}

struct Session {
    outlets: Outlets,
    job: Job,
    filter: Option<Filter>,
    snaplen: usize,
    /// Until a frame matches it.
    trigger: Option<Trigger>,
    /// Until the match or the end.
    history: Option<History>,
    deadline: Option<Instant>,
    /// How many more frames may pass.
    allowance: u64,
    /// Frames that the port has given, which is also the latest frame's number.
    seen: u64,
    totals: Captured,
}

impl Listener for Session {
    #[inline]
    fn take(&mut self, frame: Record<'_>) {
        if !self.is_complete()
            && let Err(failure) = self.consider(frame)
        {
            self.totals.cut_short = Some(failure);
        }
    }

    fn after_wait(&mut self, frames: usize) {
        if frames > 0 && self.totals.cut_short.is_none() {
            self.totals.cut_short = self.outlets.flush().err();
        }
    }

    #[inline]
    fn is_complete(&self) -> bool {
        self.allowance == 0 || self.totals.cut_short.is_some()
    }

    fn deadline(&self) -> Option<Instant> {
        self.deadline
    }
}

impl Session {
    fn finish(mut self) -> Captured {
        let failure = self.totals.cut_short.take();
        let failure = failure.or_else(|| self.release_history().and(self.outlets.flush()).err());
        let mut totals = self.totals;
        totals.written = self.outlets.recorder.as_ref().map(Recorder::written);
        // After a failed write, the file holds fewer frames than it was given.
        totals.frames = totals.written.as_ref().map_or(totals.frames, |file| file.frames);
        totals.unwritten = self.seen - totals.filtered_out - totals.forgotten - totals.frames;
        totals.cut_short = failure.or(self.outlets.finish(&self.job).err());
        totals
    }

    #[inline]
    fn put(&mut self, number: u64, frame: Record<'_>) -> Result<()> {
        self.outlets.put(number, frame).map(|()| self.totals.frames += 1)
    }

    #[inline]
    fn consider(&mut self, mut frame: Record<'_>) -> Result<()> {
        self.seen += 1;
        // Not every route cuts frames itself.
        frame.bytes = &frame.bytes[..frame.bytes.len().min(self.snaplen)];
        let mut fired = None;
        if self.filter.is_some() || self.trigger.is_some() {
            let (number, packet) = (self.seen, Packet::new(frame));
            let passes = |filter: &Filter| filter.matches(number, &packet);
            fired = self.trigger.take_if(|trigger| passes(&trigger.filter));
            if fired.is_none() && !self.filter.as_ref().is_none_or(passes) {
                self.totals.filtered_out += 1;
                return Ok(());
            }
        }
        self.allowance -= 1;
        match &mut self.history {
            Some(history) => history.push(self.seen, frame),
            None => self.put(self.seen, frame)?,
        }
        fired.map_or(Ok(()), |trigger| self.fire(&trigger))
    }

    #[cold]
    fn fire(&mut self, trigger: &Trigger) -> Result<()> {
        self.allowance = self.allowance.min(trigger.after);
        self.release_history()?;
        self.totals.matched = Some(self.totals.frames);
        let end = Instant::now().checked_add(trigger.linger);
        self.deadline = self.deadline.into_iter().chain(end).min();
        Ok(())
    }

    fn release_history(&mut self) -> Result<()> {
        let Some(mut history) = self.history.take() else { return Ok(()) };
        self.totals.forgotten = self.seen - self.totals.filtered_out - history.len();
        if history.is_full {
            self.job.emit(Event::HistoryFull(history.len()));
        }
        history.frames().try_for_each(|(number, frame)| self.put(number, frame))
    }
}
