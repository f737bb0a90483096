//! Traffic that is well formed, and breaks the protocol.

use ibraw_check::Rule::*;
use ibraw_check::{Checker, Outcome, Report, Rule, Severity};

use crate::{assert_findings, assert_says, compose, expect};

#[track_caller]
fn strictly(script: &str, expected: &[(u64, Rule)]) -> Report {
    let report = Report::with(Checker::new().strict(), compose(script).iter());
    assert_findings(&report, expected);
    report
}

fn handshake(req: &str, rep: &str) -> String {
    format!(
        "> cm-req bth.dest_qp=1 cm_req.local_comm_id=7 cm_req.local_qpn=0x11 cm_req.starting_psn=500 {req}
         < cm-rep bth.dest_qp=1 cm_rep.remote_comm_id=7 cm_rep.local_qpn=0x22 cm_rep.starting_psn=100 {rep}\n"
    )
}

#[test]
fn a_response_to_a_psn_that_was_never_sent() {
    let sent = "> rc-send-only bth.psn=100\n";
    for psn in [101, 5000, 0x70_0000] {
        // Before the two directions are paired, before a right ACK pairs them, and after.
        for (script, frame) in [
            (format!("{sent}< rc-ack bth.psn={psn}\n< rc-ack bth.psn=100"), 2),
            (format!("{sent}< rc-ack bth.psn=100\n< rc-ack bth.psn={psn}"), 3),
        ] {
            expect(&script, &[(frame, AckUnseen)]);
            strictly(&script, &[(frame, AckUnsent)]);
        }
        let alone = format!("{sent}< rc-ack bth.psn={psn}");
        expect(&alone, &[(2, AckUnseen)]);
        strictly(&alone, &[(1, Unanswered), (2, AckUnsent)]);
    }
    strictly("> rc-send-only bth.psn=0,2\n< rc-ack bth.psn=2", &[(2, PsnGap), (3, AckUnsent)]);
    let cm = handshake("", "");
    expect(&format!("{cm}< rc-ack bth.psn=100"), &[(3, AckUnseen)]);
    // An ACK of the PSN before the first only gives credits.
    strictly(&format!("{cm}< rc-ack bth.psn=99\n{sent}< rc-ack bth.psn=100"), &[]);
}

#[test]
fn only_a_later_request_draws_a_sequence_nak() {
    let script = "> rc-send-only bth.psn=0,1\n< rc-ack bth.psn=1 aeth.syndrome=nak-psn-sequence";
    assert!(!expect(script, &[(3, Nak)]).summary.to_string().contains("lost"));
    strictly(script, &[(3, AckUnsent), (3, Nak)]);
}

#[test]
fn a_request_that_asks_for_a_response_must_get_one_if_strict() {
    let script = "> rc-send-only bth.psn=0..2\n< rc-ack bth.psn=0";
    expect(script, &[]);
    let report = strictly(script, &[(2, Unanswered)]);
    assert_says(&report, &["PSN 1 asks for a response and got none, nor did 1 later request"]);
    assert_eq!(report.connections[0].outcome, Outcome::Unrecovered);
    strictly("> rc-send-only bth.ack_req=0\n> uc-send-only", &[]);
    // No ACK can stand for a READ's response, and a NAK ends the wait of all behind it.
    strictly(
        "> rc-read-request reth.len=8\n> rc-send-only bth.psn=1\n< rc-ack bth.psn=1",
        &[(1, Unanswered), (3, PsnGap)],
    );
    strictly("> rc-send-only bth.psn=0..2\n< rc-ack aeth.syndrome=nak-remote-access", &[(4, Nak)]);
}

#[test]
fn a_retry_must_wait_out_the_rnr_nak() {
    let retry = |wait: u32| {
        format!(
            "> rc-send-only bth.psn=100\n< rc-ack bth.psn=100 aeth.syndrome=0x2e\nwait {wait}\n> rc-send-only bth.psn=100"
        )
    };
    expect(&retry(1280), &[(2, RnrNak), (3, Retransmit)]);
    assert_says(
        &expect(&retry(640), &[(2, RnrNak), (3, Retransmit), (3, RnrTooSoon)]),
        &["asks for 1.28ms"],
    );
    // A pass that skips ahead to the refused PSN was under way before the NAK came.
    let pass = "> rc-send-only bth.psn=0..5\n> rc-send-only bth.psn=0,1\n\
                < rc-ack bth.psn=4 aeth.syndrome=0x2e\n> rc-send-only bth.psn=4";
    assert!(Report::of(compose(pass).iter()).frames_with(RnrTooSoon).is_empty());
    let two_naks = "> rc-send-only bth.psn=0..5\n< rc-ack bth.psn=4 aeth.syndrome=0x60,0x2e\n\
                    > rc-send-only bth.psn=4";
    assert!(Report::of(compose(two_naks).iter()).frames_with(RnrTooSoon).is_empty());
    let (refusal, send) = ("< rc-ack aeth.syndrome=0x2e", "> rc-send-only");
    let two_copies = [send, send, refusal, refusal, "wait 2000", send, refusal, send].join("\n");
    assert!(Report::of(compose(&two_copies).iter()).frames_with(RnrTooSoon).is_empty());
    // With an ACK timeout of 262 µs, the requester may never have had the NAK.
    let cm = handshake("cm_req.primary.local_ack_timeout=6", "");
    expect(&(cm + &retry(640)), &[(4, RnrNak), (5, Retransmit)]);
}

#[test]
fn a_gap_after_a_read_of_unknown_mtu_is_no_break_in_a_message() {
    let read = "> rc-read-request reth.len=512";
    expect(&format!("{read}\n> rc-write-last bth.psn=2 payload=zero:4"), &[(2, PsnGap)]);
    expect(&format!("{read}\n> rc-write-last bth.psn=1 payload=zero:4"), &[(2, OpcodeSequence)]);
}

#[test]
fn an_excerpt_and_a_cards_loopback_raise_no_alarm() {
    let ack = |msn: u32| format!("> rc-send-only bth.psn=100\n< rc-ack bth.psn=104 aeth.msn={msn}");
    expect(&ack(5), &[]);
    expect(&ack(1), &[(2, AckUnseen)]);
    let looped = |mac: &str| format!("> rc-send-only eth.src={mac} eth.dst={mac}");
    expect(&looped("24:8a:07:00:00:01"), &[]);
    expect(&looped("00:11:22:00:00:01"), &[(1, Undeliverable)]);
}

#[test]
fn a_strict_check_accepts_a_right_refusal_and_the_silence_after_it() {
    let first = "> rc-write-first reth.len=260 payload=zero:256";
    let last = "> rc-write-last bth.psn=1 payload=zero:4";
    strictly(&format!("{first}\n< rc-ack aeth.syndrome=0x62\n{last}"), &[(2, Nak)]);
    let refused = "> rc-send-only bth.opcode=0x1f bth.psn=1\n< rc-ack bth.psn=1 aeth.syndrome=0x61";
    strictly(refused, &[(1, UnknownOpcode), (2, Nak)]);
    strictly(&format!("> rc-send-only\n< rc-ack\n{refused}"), &[(3, UnknownOpcode), (4, Nak)]);
}

#[test]
fn the_cm_limits_the_retries_of_one_packet() {
    let timeout = "> rc-send-only bth.psn=100\nwait 100000\n";
    let rnr = "> rc-send-only bth.psn=100\n< rc-ack bth.psn=100 aeth.syndrome=0x21\nwait 10\n";
    for (cm, attempt, attempts, frames) in [
        (handshake("cm_req.retry_count=2", ""), timeout, 3, &[][..]),
        (handshake("cm_req.retry_count=2", ""), timeout, 6, &[6]),
        (handshake("cm_req.retry_count=0", "cm_rep.rnr_retry_count=1"), rnr, 3, &[7]),
        (handshake("cm_req.rnr_retry_count=1", "cm_rep.rnr_retry_count=7"), rnr, 12, &[]),
        (String::new(), timeout, 12, &[]),
    ] {
        let report = Report::of(compose(&(cm + &attempt.repeat(attempts))).iter());
        assert_eq!(report.frames_with(RetryExceeded), frames, "{attempts} of {attempt}");
    }
}

#[test]
fn a_resent_packet_must_equal_its_first_copy() {
    let differs = |first: &str, again: &str| {
        let frames = compose(&format!("> {first}\n> rc-send-only bth.psn=1\n> {again}"));
        let found =
            Report::of(frames.iter()).findings.into_iter().find(|it| it.rule == RetransmitDiffers);
        found.map(|finding| (finding.severity, finding.message))
    };
    let write = "rc-write-only payload=text:abcd";
    for (first, again, words) in [
        (write, "rc-send-only payload=text:abcd", "the opcode rc-send-only for rc-write-only"),
        (write, "rc-write-only payload=text:abcd reth.va=8", "the address 0x8 for 0x0"),
        (write, "rc-write-only payload=text:abcd reth.rkey=8", "the key 0x8 for 0x0"),
        ("rc-send-only", "rc-send-only payload=text:a", "1 bytes of payload for 0"),
        ("rc-fetch-add", "rc-fetch-add atomic.va=8", "the address"),
        ("rc-read-request reth.len=8", "rc-read-request reth.len=16", "reth.len 16 for 8"),
    ] {
        let (severity, message) = differs(first, again).expect(again);
        assert!(severity == Severity::Error && message.contains(words), "{message}");
    }
    for (first, again) in [
        (write, "rc-write-only payload=text:abce ip.id=9"),
        ("rc-fetch-add", "rc-fetch-add atomic.swap_add=1"),
        (
            "rc-send-only payload=text:a icrc=0x00000000",
            "rc-send-only payload=text:b icrc=0x00000000",
        ),
    ] {
        let checker = Checker::new().ignoring([BadIcrc]);
        let report =
            Report::with(checker, compose(&format!("> {first}\nwait 900\n> {again}")).iter());
        assert_says(&report, &["warning retransmit-differs: PSN 0 is resent with other data"]);
    }
    assert_eq!(
        differs(write, &format!("{write} ip.id=7 udp.sport=9 bth.ack_req=0 bth.ar=1 ip.ecn=2")),
        None
    );
    assert_eq!(differs("rc-read-request reth.len=16", "rc-read-request reth.len=8"), None);
}

#[test]
fn the_msn_never_goes_back_but_wraps() {
    let acks =
        |msns: &str| format!("> rc-send-only bth.psn=0..2\n< rc-ack bth.psn=0..2 aeth.msn={msns}");
    expect(&acks("0xffffff,0,0"), &[]);
    expect(&acks("5,4,5"), &[(5, MsnOrder)]);
    expect("> rc-send-only bth.psn=0,1\n< rc-ack bth.psn=1,0 aeth.msn=2,1", &[]);
    expect(
        "> rc-fetch-add bth.psn=0,1\n< rc-atomic-ack bth.psn=0,1 aeth.msn=2,1",
        &[(4, MsnOrder)],
    );
}

#[test]
fn frames_that_no_receiver_takes() {
    for (line, reason) in [
        ("rc-send-only bth.pkey=0x8000", "P_Key"),
        ("rc-send-only eth.src=03:00:00:00:00:01", "group address"),
        ("rc-send-only ip.mf=1", "fragment"),
        ("uc-send-only bth.dest_qp=0", "only UD"),
        ("smp wire=roce2", "RoCE has no QP 0"),
        ("smp lrh.vl=0", "only on VL15"),
        ("cm-req wire=ib lrh.vl=15", "VL15 carries only"),
        ("rc-ack lrh.dlid=0", "reserved"),
        ("rc-ack lrh.dlid=0xc001", "multicast"),
        ("rc-send-only ip.dst=ff02::1", "multicast"),
        ("ud-send-only ip.dst=239.1.1.1 bth.dest_qp=5", "QP 0xffffff"),
    ] {
        let report = expect(line, &[(1, Undeliverable)]);
        assert_says(&report, &[reason]);
        assert_eq!((report.summary.errors, report.connections.len()), (1, 0), "{line}");
    }
    let report = expect("rc-send-only ip.df=0", &[(1, Undeliverable)]);
    assert_eq!((report.summary.errors, report.connections.len()), (0, 1));
    let zeros = "eth.src=00:00:00:00:00:00 eth.dst=00:00:00:00:00:00";
    expect(&format!("rc-send-only {zeros}\nsmp bth.pkey=0\nud-send-only ip.dst=239.1.1.1"), &[]);
}

#[test]
fn a_frame_whose_rule_is_ignored_is_followed() {
    for (fault, rule) in
        [("icrc=bad", BadIcrc), ("bth.tver=1", BadVersion), ("bth.pkey=0", Undeliverable)]
    {
        let frames = compose(&format!("> rc-send-only\n> rc-send-only bth.psn=1,3 {fault}"));
        assert_findings(
            &Report::with(Checker::new().ignoring([rule]), frames.iter()),
            &[(3, PsnGap)],
        );
    }
}

#[test]
fn a_sender_with_no_right_icrc_has_a_row_if_it_is_answered() {
    let sends = "> rc-send-only bth.psn=0,1 icrc=0x00000000";
    assert_eq!(expect(sends, &[(1, BadIcrc), (2, BadIcrc)]).connections, []);
    let answered = expect(&format!("{sends}\n< rc-ack bth.psn=1"), &[(1, BadIcrc), (2, BadIcrc)]);
    assert_eq!(answered.connections[0].messages, 2);
    // A right one shows that those before were damaged.
    expect(&format!("{sends}\n> rc-send-only bth.psn=0"), &[(1, BadIcrc), (2, BadIcrc)]);
}
