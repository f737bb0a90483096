//! Sends requests on an `rc:` port, prints their replies, and records both.

use std::time::SystemTime;

use ibraw_packets::Batch;
use ibraw_rawqp::Port;
use ibraw_rawqp::connected::{Completion, Outcome};

use super::sender::Sender;
use super::tally::MAX_NAMED;
use super::{Outlets, Requests};
use crate::{Event, Job, Result};

pub(super) struct RcExchange {
    port: Box<dyn Port>,
    job: Job,
    totals: Requests,
    replies: u64,
}

impl RcExchange {
    pub(super) fn new(port: Box<dyn Port>, job: &Job) -> Self {
        Self { port, job: job.clone(), totals: Requests::default(), replies: 0 }
    }
}

impl Sender for RcExchange {
    fn port(&mut self) -> &mut dyn Port {
        self.port.as_mut()
    }

    fn is_exchange(&self) -> bool {
        true
    }

    /// A frame at a time, since each request may wait for its timeout.
    fn send(&mut self, frames: &Batch, outlets: &mut Outlets) -> Result<()> {
        for mut frame in frames.iter().take_while(|_| !self.job.is_stopped()) {
            let now = SystemTime::now().into();
            self.port.as_mut().send(&Batch::from_iter([frame]))?;
            frame.reconstructed = true;
            outlets.record(frame.at(now))?;
            for completion in self.port.completions() {
                outlets.put_batch(self.replies + 1, &completion.replies)?;
                self.replies += completion.replies.len() as u64;
                outlets.flush()?;
                if let Some(complaint) = judge(completion, &mut self.totals) {
                    self.job.emit(Event::RequestFailed(&complaint));
                }
            }
        }
        Ok(())
    }

    fn finish(&mut self, _: &mut Outlets) -> Result<Option<Requests>> {
        match self.port.flush() {
            // The stop came between the packets of a message, none of which has left.
            Err(_) if self.job.is_stopped() => self.totals.abandoned += 1,
            flushed => flushed?,
        }
        Ok(Some(self.totals))
    }
}

/// Counts a completion, and gives the complaint about it, if one is due.
fn judge(completion: &Completion, totals: &mut Requests) -> Option<String> {
    let Completion { operation, dest_qp, psn, outcome, .. } = completion;
    let (count, hint) = match outcome {
        _ if outcome.is_success() => {
            totals.succeeded += 1;
            return None;
        }
        Outcome::Timeout => (
            &mut totals.unanswered,
            "; the other QP must exist, expect this PSN, and answer to our QP",
        ),
        _ => (&mut totals.refused, ""),
    };
    *count += 1;
    let more = if *count == MAX_NAMED { " (any more of these are only counted)" } else { "" };
    let operation = operation.label();
    (*count <= MAX_NAMED)
        .then(|| format!("{operation} to QP {dest_qp:#x} at PSN {psn}: {outcome}{hint}{more}"))
}
