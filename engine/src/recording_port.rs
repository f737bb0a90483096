//! A port that records what passes through it, for callers that drive it themselves.

use std::time::{Duration, SystemTime};

use ibraw_packets::{Batch, Record, Route, RouteQuery, Timestamp};
use ibraw_rawqp::{Error, ErrorKind, Port, PortInfo};

use crate::{Job, Recorder, Result, Stop};

/// Wraps a port for a caller that drives it itself, as a script's session does. It records both
/// directions, emits the port's notes, and fails to receive once the job is stopped.
pub struct RecordingPort {
    port: Box<dyn Port>,
    recorder: Option<Recorder>,
    job: Job,
    notes_emitted: usize,
    /// Of the frame that was recorded last.
    time: Timestamp,
}

impl RecordingPort {
    /// The file is created with the first frame.
    pub fn new(port: Box<dyn Port>, recorder: Option<Recorder>, job: &Job) -> Self {
        // A script may work out the name of a payload file as it runs.
        job.files().has_late_inputs = true;
        let mut notes_emitted = 0;
        job.emit_notes(&*port, &mut notes_emitted);
        Self { port, recorder, job: job.clone(), notes_emitted, time: Timestamp(0) }
    }

    /// Closes the recording, which is an empty capture if no frame passed. Dropping the port
    /// instead leaves an old file whole in that case.
    pub fn finish(self) -> Result<()> {
        let Some(mut recorder) = self.recorder else { return Ok(()) };
        recorder.start(self.port.info().link)?;
        recorder.finish().map(drop)
    }

    /// Frames are recorded in the order that the caller met them, so their times must not go back.
    fn record<'a>(&mut self, frames: impl Iterator<Item = Record<'a>>) -> Result<(), Error> {
        self.job.emit_notes(&*self.port, &mut self.notes_emitted);
        let Some(recorder) = &mut self.recorder else { return Ok(()) };
        let in_order = |frame: Record<'a>| {
            self.time = self.time.max(frame.time);
            frame.at(self.time)
        };
        let written =
            recorder.write_batch(&frames.map(in_order).collect()).and_then(|()| recorder.flush());
        written.map_err(|error| Error::new(ErrorKind::Device, error.with_causes()))
    }
}

impl Port for RecordingPort {
    fn info(&self) -> &PortInfo {
        self.port.info()
    }

    fn send(&mut self, frames: &Batch) -> Result<(), Error> {
        let now = Timestamp::from(SystemTime::now());
        self.port.send(frames)?;
        self.record(frames.iter().map(|frame| frame.at(now)))
    }

    fn admit(&self, frames: &Batch) -> Result<(), Error> {
        self.port.admit(frames)
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.port.flush()
    }

    fn completions(&self) -> &[ibraw_rawqp::connected::Completion] {
        self.port.completions()
    }

    fn receive(
        &mut self,
        wait: Duration,
        deliver: &mut dyn FnMut(Record<'_>),
    ) -> Result<usize, Error> {
        if self.job.is_stopped() {
            return Err(Error::new(ErrorKind::Device, "interrupted"));
        }
        let mut frames = Batch::new();
        self.port.receive(wait.min(Stop::POLL), &mut |frame| _ = frames.push(frame))?;
        self.record(frames.iter())?;
        frames.iter().for_each(deliver);
        Ok(frames.len())
    }

    fn dropped(&mut self) -> Result<Option<u64>, Error> {
        self.port.dropped()
    }

    fn route(&mut self, query: &RouteQuery) -> Result<Route, Error> {
        self.port.route(query)
    }
}
