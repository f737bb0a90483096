//! Answers a capture, with no port: the golden answers for a testbench.

use ibraw_packets::{Batch, Packet, Participant, Timestamp};

use super::Responder;
use crate::{Event, Input, Recorder, Result};

impl Responder {
    /// Serves the frames of `input` on the capture's own clock, and writes the answers to
    /// `recorder`; with `with_requests`, each after the frame that drew it. A frame with a wrong FCS
    /// is dropped, as a MAC would. No timer runs past the last frame.
    pub fn answer_file(
        &mut self,
        mut input: Input,
        mut recorder: Recorder,
        with_requests: bool,
    ) -> Result<()> {
        let (mut now, mut answers) = (Timestamp(0), Batch::new());
        while !self.job.is_stopped()
            && let Some((number, frame)) = input.next_frame()
        {
            self.run_timers(now, now.max(frame.time), &mut recorder)?;
            now = now.max(frame.time);
            if with_requests {
                recorder.write(frame.at(now))?;
            }
            if Packet::new(frame).fcs_values().is_some_and(|fcs| fcs.found != fcs.expected) {
                self.job.emit(Event::Warning(&format!("frame {number}: dropped for a wrong FCS")));
                continue;
            }
            self.input_number = Some(number);
            self.receive(now, frame.at(now), &mut answers);
            write(&mut answers, now, &mut recorder)?;
            if input.may_block() {
                self.run_timers(now, now, &mut recorder)?;
                recorder.flush()?;
            }
        }
        self.run_timers(now, now, &mut recorder)?;
        self.endpoint.qps.stage.release(now, &mut answers);
        self.totals.sent += answers.len() as u64;
        write(&mut answers, now, &mut recorder)?;
        recorder.finish()?;
        self.endpoint.report(&self.job).and(input.finish())
    }

    /// Does all that falls due from `now` to `end`, such as the rest of a long READ response.
    fn run_timers(
        &mut self,
        mut now: Timestamp,
        end: Timestamp,
        file: &mut Recorder,
    ) -> Result<()> {
        let mut answers = Batch::new();
        loop {
            self.advance(now, &mut answers);
            write(&mut answers, now, file)?;
            match self.deadline() {
                Some(due) if due <= end && !self.job.is_stopped() => now = now.max(due),
                _ => return Ok(()),
            }
        }
    }
}

fn write(answers: &mut Batch, now: Timestamp, recorder: &mut Recorder) -> Result<()> {
    answers.iter().try_for_each(|frame| recorder.write(frame.at(now)))?;
    answers.clear();
    Ok(())
}
