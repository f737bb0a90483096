//! A model of a device on a simulated clock, behind a link that can make it misbehave.

use ibraw_packets::{Edits, Faults, Filter, Record};
use ibraw_script::prelude::*;
use ibraw_script::{Error, suite};

use crate::conversation::{conversation, converse};

/// A change in the peer's behaviour. Frames count from 1 among those that pass the filter.
#[derive(Clone, Copy, Debug)]
pub(super) enum Twist {
    /// It acts as if the frames that pass the filter had come with this fault.
    Hears(&'static str, &'static str),
    /// Its frames that pass the filter leave with this fault.
    Says(&'static str, &'static str),
    /// It acts as if the REQ or a command had asked for the second setting in place of the first.
    Sets(&'static str, &'static str),
}

struct Stage {
    filter: Filter,
    faults: Faults,
}

impl Stage {
    fn new(filter: &str, fault: &str) -> Self {
        let mut faults = Faults::new(0);
        faults
            .add(&if fault.contains('@') { fault.to_owned() } else { format!("{fault}@every:1") })
            .unwrap();
        Self { filter: Filter::parse(filter).unwrap(), faults }
    }

    fn pass(&mut self, frames: Batch) -> Batch {
        let mut out = Batch::new();
        for frame in frames.iter() {
            match self.filter.matches(1, &Packet::new(frame)) {
                true => self.faults.apply(frame, &mut out).unwrap(),
                false => _ = out.push(frame),
            }
        }
        out
    }
}

pub(super) struct TwistedLink<Device> {
    pub(super) device: Device,
    now: Timestamp,
    inward: Vec<Stage>,
    outward: Vec<Stage>,
    settings: Vec<(&'static str, &'static str)>,
}

impl<Device: Participant> TwistedLink<Device> {
    pub(super) fn new(device: Device, twists: &[Twist]) -> Self {
        let (mut inward, mut outward, mut settings) = (Vec::new(), Vec::new(), Vec::new());
        for twist in twists {
            match *twist {
                Twist::Hears(filter, fault) => inward.push(Stage::new(filter, fault)),
                Twist::Says(filter, fault) => outward.push(Stage::new(filter, fault)),
                Twist::Sets(asked, used) => settings.push((asked, used)),
            }
        }
        Self { device, now: Timestamp(0), inward, outward, settings }
    }

    pub(super) fn run(&mut self, case: suite::Case, peer: &str, seed: u64) -> Result<(), Error> {
        self.run_as(conversation(peer).with_seed(seed), case)
    }

    pub(super) fn run_as(
        &mut self,
        mut tester: Conversation,
        case: suite::Case,
    ) -> Result<(), Error> {
        let mut now = self.now;
        tester.start(&case.script()?);
        let outcome = converse(&mut tester, self, &mut now);
        tester.close();
        converse(&mut tester, self, &mut now).unwrap();
        self.now = now;
        outcome
    }

    fn with_other_settings(&self, frame: Record<'_>) -> Vec<u8> {
        let mut bytes = frame.bytes.to_vec();
        for (asked, used) in &self.settings {
            if let Some(at) =
                bytes.windows(asked.len()).position(|window| window == asked.as_bytes())
            {
                bytes[at..at + asked.len()].copy_from_slice(used.as_bytes());
                let mut seal = Edits::new();
                seal.set("icrc=ok").unwrap();
                seal.apply(&Packet::from_bytes(frame.link, &bytes.clone()), &mut bytes).unwrap();
            }
        }
        bytes
    }

    /// Calls the device, and passes what it sends through the link.
    pub(super) fn act(&mut self, out: &mut Batch, call: impl FnOnce(&mut Device, &mut Batch)) {
        let mut frames = Batch::new();
        call(&mut self.device, &mut frames);
        out.extend(self.outward.iter_mut().fold(frames, |frames, stage| stage.pass(frames)).iter());
    }
}

impl<Device: Participant> Participant for TwistedLink<Device> {
    fn receive(&mut self, now: Timestamp, frame: Record<'_>, out: &mut Batch) {
        let sent = Batch::from_iter([frame]);
        for frame in self.inward.iter_mut().fold(sent, |frames, stage| stage.pass(frames)).iter() {
            let bytes = self.with_other_settings(frame);
            self.act(out, |device, out| device.receive(now, Record::new(frame.link, &bytes), out));
        }
    }

    fn advance(&mut self, now: Timestamp, out: &mut Batch) {
        self.act(out, |device, out| device.advance(now, out));
    }

    fn deadline(&self) -> Option<Timestamp> {
        self.device.deadline()
    }
}
