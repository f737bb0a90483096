//! The frames that have arrived and that no statement has taken yet.

use std::collections::VecDeque;

use crate::limits::MAX_WAITING_BYTES;
use crate::{Error, ErrorKind, Received};

/// What keeping a frame costs besides its bytes.
const FRAME_OVERHEAD: usize = 256;

#[derive(Debug)]
pub(crate) struct Arrival {
    pub(crate) frame: Received,
    /// A CM handshake has dealt with it.
    pub(crate) handled: bool,
}

impl Arrival {
    /// Flow control, and CM messages that are answered already, fail no expectation.
    pub(crate) fn is_background(&self) -> bool {
        self.handled || self.frame.first().wire().is_none()
    }

    fn cost(&self) -> usize {
        self.frame.frames().byte_len() + FRAME_OVERHEAD
    }
}

/// A queue that the running statement walks through, taking or leaving each frame.
#[derive(Debug, Default)]
pub(crate) struct Inbox {
    waiting: VecDeque<Arrival>,
    bytes: usize,
    /// How many frames at the front the running statement has left for later ones.
    left: usize,
}

impl Inbox {
    pub(crate) fn push(&mut self, arrival: Arrival) {
        self.bytes += arrival.cost();
        self.waiting.push_back(arrival);
    }

    /// Starts again from the oldest frame.
    pub(crate) fn rewind(&mut self) {
        self.left = 0;
    }

    /// The oldest frame that the running statement has not decided about.
    pub(crate) fn peek(&self) -> Option<&Arrival> {
        self.waiting.get(self.left)
    }

    /// Leaves that frame for a later statement.
    pub(crate) fn leave(&mut self) {
        self.left += 1;
    }

    /// Removes that frame.
    pub(crate) fn take(&mut self) -> Option<Received> {
        let arrival = self.waiting.remove(self.left)?;
        self.bytes -= arrival.cost();
        Some(arrival.frame)
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Arrival> {
        self.waiting.iter_mut()
    }

    /// Removes the frames that `keep` refuses, and rewinds.
    pub(crate) fn retain(&mut self, keep: impl FnMut(&Arrival) -> bool) {
        self.waiting.retain(keep);
        self.bytes = self.waiting.iter().map(Arrival::cost).sum();
        self.rewind();
    }

    pub(crate) fn is_overfull(&self) -> bool {
        self.bytes > MAX_WAITING_BYTES
    }
}

pub(crate) fn overflow() -> Error {
    let message = format!(
        "the frames received and not yet expected are past the limit of {MAX_WAITING_BYTES} bytes"
    );
    Error::new(ErrorKind::Invalid, message)
}
