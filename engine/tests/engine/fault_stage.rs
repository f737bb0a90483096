//! The fault stage on simulated time.

use ibraw_engine::{FaultStage, Faulty};
use ibraw_packets::headers::Bth;
use ibraw_packets::{Batch, Faults, Participant, Timestamp};

use crate::{acks, psns};

fn stage(fault: &str) -> FaultStage {
    let mut faults = Faults::new(0);
    faults.add(fault).unwrap();
    FaultStage::new(faults)
}

fn pass(participant: &mut impl Participant, now: u64, frames: &str) -> Vec<u32> {
    let mut out = Batch::new();
    acks(frames).iter().for_each(|frame| participant.receive(Timestamp(now), frame, &mut out));
    psns(&out)
}

#[test]
fn a_delay_holds_up_the_frames_behind_it_until_its_deadline() {
    let (mut stage, mut out) = (stage("delay:5us@2"), Batch::new());
    assert_eq!(pass(&mut stage, 1000, "1..3"), [1]);
    assert_eq!(stage.deadline(), Some(Timestamp(6000)));
    stage.advance(Timestamp(5999), &mut out);
    assert!(out.is_empty());
    stage.advance(Timestamp(6000), &mut out);
    assert_eq!((psns(&out), stage.deadline()), (vec![2, 3], None));
    assert_eq!(pass(&mut stage, 7000, "4"), [4]);
}

#[test]
fn frames_that_are_not_chosen_are_neither_counted_nor_held() {
    let mut stage = stage("delay:1s@2").only(|packet| packet.get(Bth::PSN).unwrap() % 2 == 0);
    assert_eq!(pass(&mut stage, 0, "1..6"), [1, 2, 3, 5]);
    let mut out = Batch::new();
    stage.release(Timestamp(1), &mut out);
    assert_eq!(psns(&out), [4, 6]);
}

#[test]
fn a_faulty_participant_has_its_output_harmed() {
    let mut both = Faulty::new(stage("dup@1"), stage("drop@3"));
    assert_eq!(pass(&mut both, 0, "1..3"), [1, 1, 3]);
}
