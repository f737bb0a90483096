//! The storage rules, inside a checker.

use ibraw_check::{Checker, Finding, MAX_SKIPPED_RUNS, Report, Rule, Screening};
use ibraw_packets::{Batch, Packet};
use ibraw_storage::StorageRules;

use crate::{RECORDINGS, conversation, recording};

const SET_UP: [&str; 2] = [
    "> 0 cm-req cm_service.port=4420 cm_req.local_qpn=0x11 nvme_cm_req.qid=1",
    "< 0 cm-rep cm_rep.remote_comm_id=1 cm_rep.local_qpn=0x12",
];

fn checker() -> Checker {
    Checker::new().with_upper_layer(StorageRules::new())
}

fn nvme(lines: &[&str]) -> Batch {
    conversation(&[&SET_UP, lines].concat())
}

#[test]
fn each_failed_command_is_a_finding_at_its_completion_screened_or_not() {
    for (name, ..) in RECORDINGS {
        let frames = recording(name);
        let ios = ibraw_storage::Report::of(frames.iter()).ios;
        let failed = ios.iter().filter(|io| io.ok == Some(false));
        let mut expected: Vec<_> = failed.map(|io| io.completion.unwrap()).collect();
        expected.dedup();
        let report = Report::with(checker(), frames.iter());
        assert!(!expected.is_empty());
        assert_eq!(report.frames_with(Rule::IoError), expected, "{name}");
        assert_eq!(report.frames_with(Rule::StaleRkey), [0; 0], "{name}");
        assert!(report.findings.iter().all(|it| !it.message.contains("missing")), "a file's name");

        let (mut screening, mut screened) = (Screening::default(), checker());
        screening.screen(&frames);
        screened.check_screened(1, &frames, &screening, &mut Vec::new());
        assert_eq!(screened.finish(&mut Vec::new()), report.summary, "{name}");
    }
}

#[test]
fn without_the_layer_the_rules_count_as_not_applied() {
    let frames = recording("srp");
    assert!(!Report::of(frames.iter()).summary.has_applied(Rule::IoError));
    assert!(Report::with(checker(), frames.iter()).summary.has_applied(Rule::IoError));
    let ignoring = Report::with(checker().ignoring([Rule::IoError]), frames.iter());
    assert_eq!(ignoring.summary.warnings, 0);
}

#[test]
fn a_malformed_message_counts_only_once_a_command_has_confirmed_the_protocol() {
    let junk = ["> 0 rc-send payload=zero:4", "< 0 rc-ack"];
    let command = ["> 1 rc-send nvme.cid=1", "< 1 rc-ack", "< 0 rc-send nvme_cqe.cid=1"];
    let found = |lines: &[&str]| Report::with(checker(), nvme(lines).iter());
    assert_eq!(found(&junk).frames_with(Rule::IoError), [0; 0]);
    assert_eq!(found(&[&junk[..], &command].concat()).frames_with(Rule::IoError), [3]);
}

#[test]
fn a_completion_that_its_receiver_drops_fails_no_command() {
    for (icrc, expected) in [("ok", &[5][..]), ("bad", &[])] {
        let completion = format!("< 0 rc-send nvme_cqe.status=internal-error icrc={icrc}");
        let frames = nvme(&["> 0 rc-send nvme.cid=0", "< 0 rc-ack", &completion]);
        assert_eq!(Report::with(checker(), frames.iter()).frames_with(Rule::IoError), expected);
    }
}

#[test]
fn a_late_finding_obeys_the_filter_up_to_the_limit() {
    // No ACK settles the completion, so its finding waits for the end.
    let frames = nvme(&[
        "> 0 rc-send nvme.cid=0",
        "< 0 rc-ack",
        "< 0 rc-send nvme_cqe.status=internal-error",
        "< 0 rc-ack",
    ]);
    let filler = Packet::new(frames.get(5).unwrap());
    for (runs, expected) in [(MAX_SKIPPED_RUNS, 0), (MAX_SKIPPED_RUNS + 1, 1)] {
        let (mut checker, mut findings) = (checker().strict(), Vec::<Finding>::new());
        for (number, frame) in (1..=5).zip(frames.iter()) {
            checker.skip(number, &Packet::new(frame), &mut findings);
        }
        for number in (6..).step_by(2).take(runs - 1) {
            checker.check(number, &filler, &mut findings);
            checker.skip(number + 1, &filler, &mut findings);
        }
        assert_eq!(checker.finish(&mut findings).count(Rule::IoError), expected);
    }
}
