//! One port of a bridge, with a count of what it lost.

use std::time::Duration;

use ibraw_packets::{Batch, Direction, Record};
use ibraw_rawqp::{ErrorKind, Port};

use crate::{Event, Job, Result};

pub(super) struct Side {
    pub(super) port: Box<dyn Port>,
    /// What the last read gave.
    pub(super) arrived: Batch,
    /// Frames that it refused to send, or that were in its hands when it failed.
    pub(super) unsent: u64,
    /// Frames that it had no room to receive, if it can tell. Known once it is closed.
    pub(super) missed: Option<u64>,
    outgoing: Batch,
    /// A port that failed may take seconds to fail again, so it is not asked.
    has_failed: bool,
    notes_emitted: usize,
}

impl Side {
    pub(super) fn new(port: Box<dyn Port>) -> Self {
        let (arrived, outgoing) = Default::default();
        Self {
            port,
            arrived,
            unsent: 0,
            missed: None,
            outgoing,
            has_failed: false,
            notes_emitted: 0,
        }
    }

    pub(super) fn receive(&mut self) -> Result<()> {
        self.arrived.clear();
        self.port.receive(Duration::ZERO, &mut |frame| keep(frame, &mut self.arrived))?;
        Ok(())
    }

    pub(super) fn drain(&mut self) -> Result<()> {
        self.arrived.clear();
        self.port.drain(&mut |frame| keep(frame, &mut self.arrived))?;
        Ok(())
    }

    /// Sends those of `frames` that came in at side `from`. One that the port refuses, as for its
    /// size, is lost, and the others go on.
    pub(super) fn send(&mut self, frames: &Batch, from: usize, job: &Job) -> Result<()> {
        let own = frames.iter().filter(|frame| frame.interface as usize == from);
        match own.clone().count() {
            0 => return Ok(()),
            count if count == frames.len() && self.port.admit(frames).is_ok() => {
                return self.post(frames, job);
            }
            _ => {}
        }
        let mut outgoing = std::mem::take(&mut self.outgoing);
        outgoing.clear();
        outgoing.extend(own);
        if self.port.admit(&outgoing).is_err() {
            outgoing = outgoing.iter().filter(|frame| self.admits(*frame, job)).collect();
        }
        let posted = self.post(&outgoing, job);
        self.outgoing = outgoing;
        posted
    }

    pub(super) fn emit_notes(&mut self, job: &Job) {
        job.emit_notes(self.port.as_ref(), &mut self.notes_emitted);
    }

    /// Waits until every frame has left.
    pub(super) fn close(&mut self) -> Result<()> {
        self.missed = self.port.dropped().ok().flatten();
        if self.has_failed { Ok(()) } else { Ok(self.port.flush()?) }
    }

    fn admits(&mut self, frame: Record<'_>, job: &Job) -> bool {
        let verdict = self.port.admit(&Batch::from_iter([frame]));
        verdict.map_err(|refusal| self.lose(&refusal, job)).is_ok()
    }

    fn post(&mut self, frames: &Batch, job: &Job) -> Result<()> {
        if self.has_failed {
            self.unsent += frames.len() as u64;
            return Ok(());
        }
        match self.port.send(frames) {
            Ok(()) => {}
            // Its MTU has just changed, or it tells what it refuses only when it sends.
            Err(refusal) if refusal.kind() == ErrorKind::Refused && frames.len() == 1 => {
                self.lose(&refusal, job)
            }
            Err(refusal) if refusal.kind() == ErrorKind::Refused => {
                let mut outcome = Ok(());
                for frame in frames.iter() {
                    outcome = outcome.and(self.post(&Batch::from_iter([frame]), job));
                }
                return outcome;
            }
            Err(failure) => {
                (self.unsent, self.has_failed) = (self.unsent + frames.len() as u64, true);
                return Err(failure.into());
            }
        }
        Ok(())
    }

    fn lose(&mut self, refusal: &ibraw_rawqp::Error, job: &Job) {
        if self.unsent == 0 {
            job.emit(Event::Warning(&format!("frames are lost: {refusal}")));
        }
        self.unsent += 1;
    }
}

/// What the host itself sends on a port is not the other side's business.
#[inline]
fn keep(frame: Record<'_>, arrived: &mut Batch) {
    if frame.direction != Some(Direction::Outbound) {
        arrived.push(frame);
    }
}
