//! The one loop that gives a [`Participant`] a port and a clock.

use std::time::{Duration, Instant, SystemTime};

use ibraw_packets::{Batch, Participant, Record, Timestamp};
use ibraw_rawqp::Port;

use crate::{BATCH_FRAMES, Job, Recorder, Result, Stop, Written};

/// For so long after a frame has come, the port is polled without sleeping. A sender on this host
/// would otherwise spend a fifth of its time waking us.
const BUSY_POLL: Duration = Duration::from_micros(50);

/// Runs a [`Participant`] on a port: hands it each frame that arrives, wakes it at its deadlines,
/// and sends what it gives.
///
/// Frames are lent straight from the port's ring, and answers leave in batches.
pub struct Driver<P> {
    port: Box<dyn Port>,
    seat: Seat<P>,
    job: Job,
    /// Frames that arrived while a full batch of answers waited to be sent.
    backlog: Batch,
    notes_emitted: usize,
    busy_until: Timestamp,
}

/// All that a frame needs when it arrives, apart from the port that is lending it.
struct Seat<P> {
    participant: P,
    clock: Clock,
    leaving: Batch,
    recorder: Option<Recorder>,
    wants_recorded: fn(&P) -> bool,
    traffic: Traffic,
}

/// The wall clock is read once, so that a step in it cannot upset the timers.
pub(crate) struct Clock(Instant, Timestamp);

/// Why [`Driver::run`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// The participant had finished.
    Done,
    /// The time was up.
    TimeUp,
    /// The job was stopped.
    Stopped,
}

/// What crossed a [`Driver`]'s port.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Traffic {
    /// Frames that arrived.
    pub received: u64,
    /// Frames that were sent.
    pub sent: u64,
    /// Frames that the port had no room for on arrival, if it can tell. Known at the end.
    pub dropped: Option<u64>,
    /// The recording. Known at the end.
    pub written: Option<Written>,
}

impl<P: Participant> Driver<P> {
    /// The port must have been opened to send and to receive.
    pub fn new(port: Box<dyn Port>, participant: P, job: &Job) -> Self {
        let seat = Seat {
            participant,
            clock: Clock::start(),
            leaving: Batch::new(),
            recorder: None,
            wants_recorded: |_| true,
            traffic: Traffic::default(),
        };
        Self {
            port,
            seat,
            job: job.clone(),
            backlog: Batch::new(),
            notes_emitted: 0,
            busy_until: Timestamp(0),
        }
    }

    /// Records both directions, and creates the file now.
    pub fn record(&mut self, mut recorder: Recorder) -> Result<()> {
        recorder.start(self.port.info().link)?;
        self.seat.recorder = Some(recorder);
        Ok(())
    }

    /// Records an arrival only if `is_own` holds just after the participant has received it, which
    /// keeps other hosts' traffic out of the file.
    pub fn record_only_if(&mut self, is_own: fn(&P) -> bool) {
        self.seat.wants_recorded = is_own;
    }

    /// The participant.
    pub fn participant(&self) -> &P {
        &self.seat.participant
    }

    /// The participant, to change between two turns.
    pub fn participant_mut(&mut self) -> &mut P {
        &mut self.seat.participant
    }

    /// The port.
    pub fn port(&mut self) -> &mut dyn Port {
        self.port.as_mut()
    }

    /// The time that the participant is given. It never goes back.
    pub fn now(&self) -> Timestamp {
        self.seat.clock.now()
    }

    /// The frames so far.
    pub fn traffic(&self) -> &Traffic {
        &self.seat.traffic
    }

    /// Lets `action` call the participant with the present time, and sends what it appends.
    pub fn act<T>(&mut self, action: impl FnOnce(&mut P, Timestamp, &mut Batch) -> T) -> Result<T> {
        let Seat { participant, clock, leaving, .. } = &mut self.seat;
        let result = action(participant, clock.now(), leaving);
        self.send().map(|()| result)
    }

    /// Takes turns until `is_done`, which is asked before each, the end of `limit`, or a stop.
    pub fn run(
        &mut self,
        limit: Option<Duration>,
        is_done: impl FnMut(&mut P, Timestamp) -> bool,
    ) -> Result<Ending> {
        self.run_until(self.job.stop().clone(), limit.unwrap_or(Duration::MAX), is_done)
    }

    /// As [`Self::run`], but goes on after a stop, for a short exchange that ends a conversation.
    pub fn wind_down(
        &mut self,
        limit: Duration,
        is_done: impl FnMut(&mut P, Timestamp) -> bool,
    ) -> Result<Ending> {
        self.run_until(Stop::new(), limit, is_done)
    }

    fn run_until(
        &mut self,
        stop: Stop,
        limit: Duration,
        mut is_done: impl FnMut(&mut P, Timestamp) -> bool,
    ) -> Result<Ending> {
        let end = self.now().after(limit);
        loop {
            let now = self.now();
            if is_done(&mut self.seat.participant, now) {
                return Ok(Ending::Done);
            } else if stop.is_requested() {
                return Ok(Ending::Stopped);
            } else if now >= end {
                return Ok(Ending::TimeUp);
            }
            self.turn(end.since(now))?;
        }
    }

    /// Waits for frames or the participant's deadline, but no longer than `wait` or
    /// [`Stop::POLL`], and does all that is then due.
    pub fn turn(&mut self, wait: Duration) -> Result<()> {
        let until_due = self.seat.participant.deadline().map(|due| due.since(self.now()));
        let wait = until_due.map_or(wait, |due| due.min(wait)).min(Stop::POLL);
        let is_busy = self.now() < self.busy_until;
        let wait = if is_busy { Duration::ZERO } else { wait };
        let arrivals = self.receive(wait)?;
        if arrivals > 0 {
            self.busy_until = self.now().after(BUSY_POLL);
        }
        self.act(P::advance)?;
        self.job.emit_notes(self.port.as_ref(), &mut self.notes_emitted);
        match &mut self.seat.recorder {
            Some(recorder) if arrivals == 0 && !wait.is_zero() => recorder.flush(),
            _ => Ok(()),
        }
    }

    fn receive(&mut self, wait: Duration) -> Result<usize> {
        let Self { port, seat, backlog, .. } = self;
        let (mut now, mut recorded) = (None, Ok(()));
        backlog.clear();
        let received = port.receive(wait, &mut |frame| {
            if seat.leaving.len() >= BATCH_FRAMES {
                backlog.push(frame);
            } else if recorded.is_ok() {
                // Unless it is recorded, one reading of the clock serves a whole burst.
                let time = now.filter(|_| seat.recorder.is_none());
                recorded = seat.take(*now.insert(time.unwrap_or_else(|| seat.clock.now())), frame);
            }
        })?;
        recorded?;
        let backlog = std::mem::take(&mut self.backlog);
        for frame in backlog.iter() {
            if self.seat.leaving.len() >= BATCH_FRAMES {
                self.send()?;
            }
            self.seat.take(self.now(), frame)?;
        }
        self.backlog = backlog;
        Ok(received)
    }

    fn send(&mut self) -> Result<()> {
        let Seat { leaving, recorder, traffic, clock, .. } = &mut self.seat;
        if leaving.is_empty() {
            return Ok(());
        }
        if recorder.is_some() {
            let now = clock.now();
            leaving.retime(|_| now);
        }
        let result = self.port.send(leaving).map_err(Into::into).and_then(|()| {
            traffic.sent += leaving.len() as u64;
            recorder.iter_mut().try_for_each(|recorder| recorder.write_batch(leaving))
        });
        leaving.clear();
        result
    }

    /// Waits until every frame has left, and closes the recording. The participant and the totals
    /// come back even if that fails.
    pub fn finish(mut self) -> (P, Traffic, Result<()>) {
        let Seat { participant, recorder, mut traffic, .. } = self.seat;
        let flushed = self.port.flush().map_err(Into::into);
        traffic.dropped = self.port.dropped().ok().flatten();
        let closed = recorder.map(Recorder::finish).transpose().map(|it| traffic.written = it);
        (participant, traffic, flushed.and(closed))
    }
}

impl<P: Participant> Seat<P> {
    #[inline]
    fn take(&mut self, now: Timestamp, frame: Record<'_>) -> Result<()> {
        // An endpoint gets an outgoing frame only when the host's kernel has answered in its place.
        if frame.direction == Some(ibraw_packets::Direction::Outbound) {
            return self.recorder.iter_mut().try_for_each(|file| file.write(frame.at(now)));
        }
        self.traffic.received += 1;
        self.participant.receive(now, frame, &mut self.leaving);
        match &mut self.recorder {
            Some(file) if (self.wants_recorded)(&self.participant) => file.write(frame.at(now)),
            _ => Ok(()),
        }
    }
}

impl Clock {
    pub(crate) fn start() -> Self {
        // In this order it is never behind the stamps that the kernel gives to frames.
        Self(Instant::now(), SystemTime::now().into())
    }

    #[inline]
    pub(crate) fn now(&self) -> Timestamp {
        self.1.after(self.0.elapsed())
    }
}
