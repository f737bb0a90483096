//! Faults that aim, in a responder on simulated time.

use ibraw_engine::Job;
use ibraw_engine::respond::{Responder, ResponderFaults};
use ibraw_packets::headers::{Aeth, Bth};
use ibraw_packets::{Batch, Packet, Participant, Timestamp, language};
use ibraw_peer::{Config, Peer, QpSettings};

const MILLISECOND: u64 = 1_000_000;

/// QP 2, which expects PSN 100.
fn responder(faults: &[&str]) -> Responder {
    let (mut config, mut qp) = (Config::default(), QpSettings::default());
    (qp.remote_qpn, qp.expected_psn) = (0x22, 100);
    config.qp = Some(qp);
    let mut all = ResponderFaults::new(0, 12);
    faults.iter().for_each(|fault| all.add(fault).unwrap());
    Responder::new(Peer::new(config).unwrap(), all, &Job::new())
}

fn answers(out: &Batch) -> String {
    let answer = |packet: Packet<'_>| {
        let syndrome = packet.get(Aeth::SYNDROME).unwrap();
        let word = if syndrome.is_ack() {
            "ack"
        } else if syndrome.is_nak() {
            "nak"
        } else {
            "rnr"
        };
        format!("{word} {}", packet.get(Bth::PSN).unwrap())
    };
    out.iter().map(Packet::new).map(answer).collect::<Vec<_>>().join(", ")
}

fn send(responder: &mut Responder, words: &str) -> String {
    let mut out = Batch::new();
    for frame in language::build(&format!("rc-send-only {words}")).unwrap().iter() {
        responder.receive(Timestamp(MILLISECOND), frame, &mut out);
    }
    answers(&out)
}

#[test]
fn a_request_is_lost_or_refused_on_a_chosen_transmission() {
    let mut responder = responder(&[
        "ignore if rel_psn == 1 && transmission == 1 && direction == in",
        "rnr@1 if rel_psn == 1 && transmission == 2",
    ]);
    assert_eq!(send(&mut responder, "bth.psn=100..102"), "ack 100, nak 101");
    assert_eq!(send(&mut responder, "bth.psn=101"), "rnr 101");
    assert_eq!(send(&mut responder, "bth.psn=101..102"), "ack 101, ack 102");
}

#[test]
fn an_answer_counts_from_the_first_request_though_that_had_no_answer() {
    let mut responder =
        responder(&["drop if rel_psn == 2 && transmission == 1 && direction == out"]);
    assert_eq!(send(&mut responder, "bth.psn=100..103 bth.ack_req=0,1,1,1"), "ack 101, ack 103");
}

#[test]
fn a_held_answer_is_overtaken_and_leaves_at_its_deadline() {
    let mut responder = responder(&["hold:2ms@1"]);
    assert_eq!(send(&mut responder, "bth.psn=100..101"), "ack 101");
    assert_eq!(responder.deadline(), Some(Timestamp(3 * MILLISECOND)));
    let mut out = Batch::new();
    responder.advance(Timestamp(3 * MILLISECOND), &mut out);
    assert_eq!((answers(&out).as_str(), responder.deadline()), ("ack 100", None));
}
