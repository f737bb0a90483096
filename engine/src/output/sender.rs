//! A port as [`Output`](super::Output) drives it.

use std::thread;
use std::time::Duration;

use ibraw_packets::Batch;
use ibraw_rawqp::Port;

use super::{Outlets, Requests};
use crate::Result;

pub(super) trait Sender: Send {
    /// For its addresses, notes and refusals.
    fn port(&mut self) -> &mut dyn Port;

    /// Whether it sends requests, and itself puts them and their replies in the outlets.
    fn is_exchange(&self) -> bool {
        false
    }

    fn takes_only_mads(&self) -> bool {
        false
    }

    /// Says that the frames come from a capture.
    fn expect_recorded(&mut self) {}

    fn send(&mut self, frames: &Batch, outlets: &mut Outlets) -> Result<()>;

    /// Passes at most `time` until the next frame is due.
    fn idle(&mut self, time: Duration, _: &mut Outlets) -> Result<()> {
        thread::sleep(time);
        Ok(())
    }

    /// Waits until every frame has left, and every reply has come.
    fn finish(&mut self, outlets: &mut Outlets) -> Result<Option<Requests>>;

    /// Stands in for [`Self::finish`] after an error.
    fn abandon(&mut self, _: &mut Outlets) {}
}

impl Sender for Box<dyn Port> {
    fn port(&mut self) -> &mut dyn Port {
        self.as_mut()
    }

    fn send(&mut self, frames: &Batch, _: &mut Outlets) -> Result<()> {
        Ok(self.as_mut().send(frames)?)
    }

    fn finish(&mut self, _: &mut Outlets) -> Result<Option<Requests>> {
        Ok(self.flush().map(|()| None)?)
    }
}
