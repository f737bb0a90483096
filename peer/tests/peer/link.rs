//! Two participants on a simulated link that loses, repeats and reorders frames.

use std::collections::BTreeMap;
use std::time::Duration;

use ibraw_packets::{Batch, Link, Participant, Record, Route, Timestamp, Wire};
use ibraw_peer::Path;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

/// Each way.
pub(crate) const DELAY: Duration = Duration::from_micros(5);

/// From 192.0.2.1 to 192.0.2.2, as the frame language's default.
pub(crate) fn path() -> Path {
    let mut path = Path::new(Wire::Roce2, &Route::default());
    (path.local_ip, path.remote_ip) = ("192.0.2.1".parse().ok(), "192.0.2.2".parse().ok());
    path
}

/// Shares of the frames in each direction, in percent.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Trouble {
    pub(crate) lost: u32,
    pub(crate) repeated: u32,
    pub(crate) late: u32,
}

/// May change a frame on its way to the far end (true) or from it.
type Tamper = Box<dyn FnMut(bool, &mut Vec<u8>)>;

pub(crate) struct Simulation<Near, Far> {
    pub(crate) near: Near,
    pub(crate) far: Far,
    pub(crate) now: Timestamp,
    pub(crate) trouble: Trouble,
    pub(crate) tamper: Tamper,
    /// What the near end has sent and received.
    pub(crate) recording: Batch,
    /// By arrival, then by the order of sending; true if it goes to the far end.
    on_the_wire: BTreeMap<(Timestamp, u64), (bool, Link, Vec<u8>)>,
    sent: u64,
    random: TestRng,
}

impl<Near: Participant, Far: Participant> Simulation<Near, Far> {
    pub(crate) fn new(near: Near, far: Far, seed: u64) -> Self {
        Self {
            near,
            far,
            now: Timestamp(1_000_000_000),
            trouble: Trouble::default(),
            tamper: Box::new(|_, _| {}),
            recording: Batch::new(),
            on_the_wire: BTreeMap::new(),
            sent: 0,
            random: TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)),
        }
    }

    pub(crate) fn send(&mut self, to_far: bool, frames: &Batch) {
        let Trouble { lost, repeated, late } = self.trouble;
        for frame in frames.iter() {
            if to_far {
                self.recording.push(frame.at(self.now));
            }
            let mut happens = |percent| self.random.next_u32() % 100 < percent;
            let copies = if happens(lost) { 0 } else { 1 + u32::from(happens(repeated)) };
            let arrival = self.now.after(DELAY * if happens(late) { 2 } else { 1 });
            let mut bytes = frame.bytes.to_vec();
            (self.tamper)(to_far, &mut bytes);
            for _ in 0..copies {
                self.sent += 1;
                self.on_the_wire.insert((arrival, self.sent), (to_far, frame.link, bytes.clone()));
            }
        }
    }

    /// Does the next thing that is due; false if there is none.
    pub(crate) fn step(&mut self) -> bool {
        let arrival = self.on_the_wire.first_key_value().map(|((time, _), _)| *time);
        let (near, far) = (self.near.deadline(), self.far.deadline());
        let Some(next) = [arrival, near, far].into_iter().flatten().min() else { return false };
        self.now = self.now.max(next);
        let mut out = Batch::new();
        let from_near = if near == Some(next) {
            self.near.advance(self.now, &mut out);
            true
        } else if far == Some(next) {
            self.far.advance(self.now, &mut out);
            false
        } else {
            let (_, (to_far, link, bytes)) = self.on_the_wire.pop_first().unwrap();
            let frame = Record::new(link, &bytes).at(self.now);
            if to_far {
                self.far.receive(self.now, frame, &mut out);
            } else {
                self.recording.push(frame);
                self.near.receive(self.now, frame, &mut out);
            }
            !to_far
        };
        self.send(from_near, &out);
        true
    }

    /// Runs until neither end has anything left to do.
    pub(crate) fn run(&mut self) {
        assert!((0..5_000_000).any(|_| !self.step()), "it never ends");
    }
}
