//! The engine as a library: its loops on ports in memory, with no command and no privilege.

mod bridge;
mod driver;
mod fault_stage;
mod jobs;

use ibraw_packets::headers::Bth;
use ibraw_packets::{Batch, Packet, language};

fn acks(psns: &str) -> Batch {
    language::build(&format!("rc-ack bth.psn={psns}")).unwrap()
}

fn psns(frames: &Batch) -> Vec<u32> {
    frames.iter().filter_map(|frame| Packet::new(frame).get(Bth::PSN)).collect()
}
