//! Stands between two ports: a [`Bridge`] with a clock, a recording and a check.

pub(crate) mod comments;
mod report;
mod side;
mod witness;

use std::time::Duration;

use ibraw_check::Summary;
use ibraw_packets::{Batch, Participant, Record, Timestamp};
use ibraw_peer::bridge::{Bridge, MAX_WAITING_BYTES};
use ibraw_rawqp::{Options, Port, PortName, admit_as_bridge, wait_for_any};

pub use self::report::{FaultReport, Report, WayReport};
use self::side::Side;
use self::witness::Witness;
use crate::check::{Check, Results};
use crate::driver::Clock;
use crate::print::counted;
use crate::{BATCH_FRAMES, Event, Job, Recorder, Result, Stop};

/// Enough for some tens of milliseconds in which the process does not run.
const RING_BYTES: usize = 64 << 20;
/// A frame's stamp may be so much older than the last look at its port, and still be by our clock.
const STAMP_SLACK: Duration = Duration::from_millis(1);

/// Opens sides A and B. It refuses ports between which frames would loop.
pub fn open_sides(
    names: [&PortName; 2],
    ring_bytes: Option<usize>,
    job: &Job,
) -> Result<[Box<dyn Port>; 2]> {
    admit_as_bridge(names)?.iter().for_each(|warning| job.emit(Event::Warning(warning)));
    let mut options = Options::bridge();
    let [a, b] = names.map(|name| {
        let is_socket = matches!(name, PortName::Interface(_));
        options.ring_bytes = ring_bytes.or(is_socket.then_some(RING_BYTES));
        ibraw_rawqp::open(name, &options)
    });
    Ok([a?, b?])
}

/// A [`Bridge`] between two ports. `R` takes the results of its check, if it has one.
pub struct Forwarder<R = Vec<ibraw_check::Finding>> {
    sides: [Side; 2],
    bridge: Bridge,
    witness: Witness<R>,
    clock: Clock,
    /// The latest time that the bridge was given.
    now: Timestamp,
    started: Timestamp,
    /// When the ports were last read.
    looked: Timestamp,
    /// What the bridge has given out, for either side.
    leaving: Batch,
    job: Job,
}

impl<R: Results> Forwarder<R> {
    /// The ports must be open as by [`Options::bridge`].
    pub fn new(ports: [Box<dyn Port>; 2], bridge: Bridge, job: &Job) -> Self {
        let clock = Clock::start();
        let now = clock.now();
        Self {
            sides: ports.map(Side::new),
            bridge,
            witness: Witness::default(),
            clock,
            now,
            started: now,
            looked: now,
            leaving: Batch::new(),
            job: job.clone(),
        }
    }

    /// Records each frame as it came, with its side as its interface, and a comment if a fault or
    /// the queue touched it. It creates the file now.
    pub fn record(&mut self, recorder: Recorder) -> Result<()> {
        self.witness.record(recorder, self.sides.each_ref().map(|side| side.port.info()))
    }

    /// Checks the same frames.
    pub fn check(&mut self, check: Check<R>) {
        self.witness.check = Some(check);
    }

    /// Forwards until a stop, the end of `limit`, or a failure. Then it sends all that still waits.
    pub fn run(&mut self, limit: Option<Duration>) -> Result<()> {
        let [a, b] = self.sides.each_ref().map(|side| side.port.info().name.as_str());
        self.job.emit(Event::Bridging([a, b]));
        let end = self.clock.now().after(limit.unwrap_or(Duration::MAX));
        let mut outcome = Ok(());
        while outcome.is_ok() && !self.is_over() && self.now < end {
            outcome = self.turn(end);
        }
        let drained = self.take_arrivals(Side::drain);
        self.bridge.release(self.now, &mut self.leaving);
        outcome.and(drained).and(self.send())
    }

    /// Closes the recording, and ends the check. The results come back even if something fails.
    pub fn finish(mut self) -> (Report, Option<(Summary, R)>, Result<()>) {
        let [a, b] = self.sides.each_mut().map(Side::close);
        let elapsed = self.now.since(self.started);
        let mut report = Report::of(&self.bridge, &self.sides, elapsed);
        self.warn(&report);
        let missed = report.ways.iter().filter_map(|way| way.lost_on_arrival).sum();
        let (checked, written) = self.witness.finish(missed);
        let closed = written.map(|written| report.written = written);
        let applied = self.bridge.failure().map_or(Ok(()), |it| Err(it.clone().into()));
        (report, checked, applied.and(a).and(b).and(closed))
    }

    fn is_over(&self) -> bool {
        self.job.is_stopped() || self.bridge.failure().is_some()
    }

    fn turn(&mut self, end: Timestamp) -> Result<()> {
        let due = self.bridge.deadline().map_or(end, |due| due.min(end));
        let wait = due.since(self.clock.now()).min(Stop::POLL);
        let [a, b] = &self.sides;
        if !wait.is_zero() {
            wait_for_any(&[a.port.as_ref(), b.port.as_ref()], wait)?;
        }
        let taken = self.take_arrivals(Side::receive);
        self.send().and(taken)?;
        self.sides.iter_mut().for_each(|side| side.emit_notes(&self.job));
        self.witness.flush_if_due(self.now)
    }

    /// Gives the bridge the frames of both sides, in the order and at the times of their arrival.
    /// So a burst that waited in a port's ring is no burst for the queue.
    ///
    /// Every frame that was read goes through, also after a failure, so that all are counted.
    fn take_arrivals(&mut self, read: fn(&mut Side) -> Result<()>) -> Result<()> {
        let oldest = self.looked.0.saturating_sub(STAMP_SLACK.as_nanos() as u64);
        self.looked = self.clock.now();
        let [a, b] = self.sides.each_mut().map(read);
        let (mut outcome, after) = (a.and(b), self.clock.now());
        // A port's clock need not be ours.
        let arrival = |frame: &Record<'_>| match (oldest..=after.0).contains(&frame.time.0) {
            true => frame.time,
            false => after,
        };

        let arrived = self.sides.each_mut().map(|side| std::mem::take(&mut side.arrived));
        let mut next = [0; 2];
        while let Some((side, mut frame)) = [0, 1]
            .into_iter()
            .filter_map(|side| Some((side, arrived[side].get(next[side])?)))
            .min_by_key(|(_, frame)| arrival(frame))
        {
            next[side] += 1;
            self.now = self.now.max(arrival(&frame));
            (frame.time, frame.interface) = (self.now, side as u32);
            self.bridge.receive(self.now, frame, &mut self.leaving);
            outcome = outcome.and(self.witness.take(frame, &self.bridge));
            if self.leaving.len() >= BATCH_FRAMES {
                outcome = outcome.and(self.send());
            }
        }
        self.sides.iter_mut().zip(arrived).for_each(|(side, batch)| side.arrived = batch);
        // All that came before the ports were read is in, and later frames may not be.
        self.now = self.now.max(self.looked);
        self.bridge.advance(self.now, &mut self.leaving);
        outcome
    }

    fn send(&mut self) -> Result<()> {
        let [a, b] = [0, 1].map(|from| self.sides[1 - from].send(&self.leaving, from, &self.job));
        self.leaving.clear();
        a.and(b)
    }

    fn warn(&self, report: &Report) {
        let (faults, warn) =
            (self.bridge.faults(), |it: String| self.job.emit(Event::Warning(&it)));
        for fault in faults.unused() {
            let has_hit = faults.tallies().any(|(text, hits)| text == fault && hits > 0);
            self.job.emit(if has_hit {
                Event::UnusedFault(fault)
            } else {
                Event::UnmetFault(fault)
            });
        }
        faults.warnings().for_each(warn);
        for WayReport { from, counts, lost_on_arrival, .. } in &report.ways {
            if let Some(lost @ 1..) = *lost_on_arrival {
                warn(format!("{from} lost {} on arrival", counted(lost, "frame")));
            }
            if counts.past_limit > 0 {
                let (lost, limit) = (counted(counts.past_limit, "frame"), MAX_WAITING_BYTES >> 20);
                warn(format!(
                    "dropped {lost} from {from}, past the limit of {limit} MiB that wait"
                ));
            }
            if counts.unmarkable > 0 {
                warn(format!(
                    "{} from {from} got no ECN mark, since only ECN-capable IP packets can; the \
                     fault `ip.ecn=2@all` makes RoCE v2 so",
                    counted(counts.unmarkable, "frame")
                ));
            }
        }
    }
}
