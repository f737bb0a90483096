//! Faults in a live conversation, where a delay must really be waited for.

use std::collections::VecDeque;

use ibraw_packets::{Batch, BuildError, Direction, Faults, Packet, Participant, Record, Timestamp};

use crate::print::counted;
use crate::{Event, Job, Result};

/// How many frames can wait behind a delay. Further ones are dropped, as by a full queue.
pub const MAX_DELAYED_FRAMES: usize = 4096;

/// A link with [`Faults`]: each frame that it receives comes out again, unless a fault drops it.
/// A delayed frame comes out at its deadline, and holds up the chosen frames behind it.
#[derive(Debug)]
pub struct FaultStage {
    faults: Faults,
    applies_to: Option<fn(&Packet<'_>) -> bool>,
    scratch: Batch,
    /// Each batch holds one frame, whose time is when it is due.
    delayed: VecDeque<Batch>,
    overflowed: u64,
    failure: Option<BuildError>,
}

impl FaultStage {
    /// A stage whose faults count every frame.
    pub fn new(faults: Faults) -> Self {
        let (scratch, delayed) = Default::default();
        Self { faults, applies_to: None, scratch, delayed, overflowed: 0, failure: None }
    }

    /// Makes the faults count only the frames that `chosen` holds for. Others pass at once.
    #[must_use]
    pub fn only(self, chosen: fn(&Packet<'_>) -> bool) -> Self {
        Self { applies_to: Some(chosen), ..self }
    }

    /// Its faults.
    pub fn faults(&self) -> &Faults {
        &self.faults
    }

    /// How many frames were dropped because [`MAX_DELAYED_FRAMES`] were waiting.
    pub fn overflowed(&self) -> u64 {
        self.overflowed
    }

    /// Whether an edit could not be applied. The frame was then dropped.
    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    /// Shows the faults' filters a frame that does not pass here, such as one that goes the other
    /// way. `rel_psn` learns from those where a connection starts.
    #[inline]
    pub fn observe(&mut self, frame: Record<'_>) {
        if self.faults.needs_history() {
            self.faults.observe(&Packet::new(frame));
        }
    }

    /// Appends every frame that is still held back, due or not.
    pub fn release(&mut self, now: Timestamp, out: &mut Batch) {
        self.scratch.clear();
        self.faults.finish(&mut self.scratch);
        let held = self.delayed.iter().chain([&self.scratch]).flat_map(Batch::iter);
        out.extend(held.map(|frame| frame.at(now)));
        self.delayed.clear();
    }

    /// Tells `job` of faults that did less, or more, than was asked. Fails if an edit did.
    pub fn report(&mut self, job: &Job) -> Result<()> {
        self.faults.unused().for_each(|fault| job.emit(Event::UnmetFault(fault)));
        self.faults.warnings().for_each(|warning| job.emit(Event::Warning(&warning)));
        if self.overflowed > 0 {
            let lost = counted(self.overflowed, "frame");
            job.emit(Event::Warning(&format!(
                "dropped {lost} past the limit of {MAX_DELAYED_FRAMES} that wait behind a delay"
            )));
        }
        self.failure.take().map_or(Ok(()), |failure| Err(failure.into()))
    }

    fn end_of_delay(&self) -> Option<Timestamp> {
        Some(self.delayed.front()?.get(0)?.time)
    }
}

impl Participant for FaultStage {
    fn receive(&mut self, now: Timestamp, frame: Record<'_>, out: &mut Batch) {
        let frame = frame.at(now);
        if self.faults.is_empty() || self.applies_to.is_some_and(|it| !it(&Packet::new(frame))) {
            self.observe(frame);
            out.push(frame);
            return;
        }
        self.advance(now, out);
        self.scratch.clear();
        if let Err(failure) = self.faults.apply(frame, &mut self.scratch) {
            self.failure.get_or_insert(failure);
        }
        self.faults.catch_up();
        for frame in self.scratch.iter() {
            if frame.time <= now && self.delayed.is_empty() {
                out.push(frame.at(now));
            } else if self.delayed.len() < MAX_DELAYED_FRAMES {
                self.delayed.push_back(Batch::from_iter([frame]));
            } else {
                self.overflowed += 1;
            }
        }
    }

    fn advance(&mut self, now: Timestamp, out: &mut Batch) {
        while self.end_of_delay().is_some_and(|due| due <= now) {
            out.extend(self.delayed.pop_front().iter().flat_map(Batch::iter).map(|it| it.at(now)));
        }
        self.scratch.clear();
        self.faults.advance(now, &mut self.scratch);
        out.extend(self.scratch.iter().map(|frame| frame.at(now)));
    }

    fn deadline(&self) -> Option<Timestamp> {
        self.end_of_delay().into_iter().chain(self.faults.deadline()).min()
    }
}

/// A participant whose outgoing frames pass a [`FaultStage`]. With no faults it copies nothing.
#[derive(Debug)]
pub struct Faulty<P> {
    /// The participant.
    pub inner: P,
    /// The stage behind it.
    pub stage: FaultStage,
    intact: Batch,
}

impl<P> Faulty<P> {
    /// Puts `stage` behind `inner`.
    pub fn new(inner: P, stage: FaultStage) -> Self {
        Self { inner, stage, intact: Batch::new() }
    }

    /// Lets `action` call the participant, and passes what it appends through the stage to `out`.
    #[inline]
    pub fn act<T>(
        &mut self,
        now: Timestamp,
        out: &mut Batch,
        action: impl FnOnce(&mut P, &mut Batch) -> T,
    ) -> T {
        if self.stage.faults.is_empty() {
            return action(&mut self.inner, out);
        }
        self.intact.clear();
        let result = action(&mut self.inner, &mut self.intact);
        for mut frame in self.intact.iter() {
            frame.direction = Some(Direction::Outbound);
            self.stage.receive(now, frame, out);
        }
        result
    }
}

impl<P: Participant> Participant for Faulty<P> {
    #[inline]
    fn receive(&mut self, now: Timestamp, frame: Record<'_>, out: &mut Batch) {
        self.stage.observe(frame);
        self.act(now, out, |inner, out| inner.receive(now, frame, out));
    }

    fn advance(&mut self, now: Timestamp, out: &mut Batch) {
        self.stage.advance(now, out);
        self.act(now, out, |inner, out| inner.advance(now, out));
    }

    fn deadline(&self) -> Option<Timestamp> {
        self.inner.deadline().into_iter().chain(self.stage.deadline()).min()
    }
}
