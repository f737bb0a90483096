//! What a recorder does to a capture, and what today's fabrics do that is no fault.

use ibraw_check::Rule::*;
use ibraw_check::{Checker, Obstacle, Outcome, Report};
use ibraw_packets::{Batch, Link, Record};

use crate::{assert_findings, assert_says, compose, expect, listing, recording};

/// The frames as a mirror gives them that cuts to `len` and leaves no mark.
fn cut(frames: &Batch, len: usize) -> Batch {
    frames
        .iter()
        .map(|it| Record::new(it.link, &it.bytes[..len.min(it.bytes.len())]).at(it.time))
        .collect()
}

const WRITE: &str = "> rc-write payload=zero:8K\n< rc-ack bth.psn=7";

#[test]
fn frames_that_all_end_at_one_length_were_cut_by_a_mirror() {
    for len in [64, 80, 128, 1000] {
        let report = Report::of(cut(&compose(WRITE), len).iter());
        assert_findings(&report, &[]);
        assert_eq!((report.summary.unverified, report.connections[0].bytes), (8, 8192), "{len}");
        assert!(
            report.summary.notes()[0].starts_with(&format!("8 frames were cut to {len} bytes"))
        );
        assert!(report.summary.verdict().ends_with("Not judged: the CRCs of 8 frames."));
    }
    let native = compose("rc-write wire=ib payload=zero:8K\nrc-write wire=roce1 payload=zero:8K");
    assert_findings(&Report::of(cut(&native, 128).iter()), &[]);
}

#[test]
fn a_short_frame_is_the_senders_fault_if_a_mirror_cannot_explain_it() {
    let short = "> rc-send-only bth.psn=0,1 payload=zero:512 truncate=128";
    expect(
        &format!("{short}\n> rc-send-only bth.psn=2 payload=zero:512"),
        &[(1, BadLength), (2, BadLength)],
    );
    expect("> rc-send-only payload=zero:512 truncate=128\n< rc-ack", &[(1, BadLength)]);
    // A sender that leaves off the ICRC ends all frames of one size at one length too.
    expect(
        "> rc-send-only bth.psn=0,1 payload=zero:512 truncate=566",
        &[(1, BadLength), (2, BadLength)],
    );
    let strict = Report::with(Checker::new().strict(), compose(short).iter());
    assert_findings(&strict, &[(1, BadLength), (2, BadLength)]);
    let stated = compose("> rc-send-only payload=zero:512 truncate=128");
    assert_findings(&Report::with(Checker::new().truncated_to(128), stated.iter()), &[]);
    assert_findings(
        &Report::with(Checker::new().truncated_to(256), stated.iter()),
        &[(1, BadLength)],
    );
}

#[test]
fn a_span_port_that_copies_ingress_and_egress_changes_no_verdict() {
    for name in ["rping4.pcap", "write4.pcap", "lossy-write-after.pcap", "ud4.pcap"] {
        let frames = recording(name);
        let once = Report::of(frames.iter());
        // The second copy waits in the switch's queue behind this many others.
        for lag in [0, 1, 3] {
            let mut doubled =
                Vec::from_iter(frames.iter().enumerate().map(|(at, it)| (2 * at, it)));
            doubled.extend(frames.iter().enumerate().map(|(at, it)| (2 * (at + lag) + 1, it)));
            doubled.sort_by_key(|(place, _)| *place);
            let twice = Report::of(doubled.into_iter().map(|(_, record)| record));
            assert_eq!(twice.summary.to_string(), once.summary.to_string(), "{name}, {lag}");
            assert_eq!(twice.connections, once.connections, "{name}, {lag}");
            assert_eq!(twice.summary.notes().len(), 1);
        }
    }
}

#[test]
fn a_resend_on_another_interface_is_no_copy() {
    let frames = compose("> rc-send-only bth.psn=0..9\n> rc-send-only bth.psn=9");
    let failed_over = frames.iter().enumerate().map(|(index, mut record)| {
        record.interface = u32::from(index == 10);
        record
    });
    assert_findings(&Report::of(failed_over), &[(11, Retransmit)]);
}

#[test]
fn an_overrun_sniffer_is_blamed_and_the_link_is_not() {
    let bursts = (0..300).map(|at| 10 * at).map(|psn| {
        format!("> rc-send-only bth.psn={psn}..{}\n< rc-ack bth.psn={}\n", psn + 2, psn + 2)
    });
    let report =
        Report::of(compose(&(bursts.collect::<String>() + "> rc-send-only bth.psn=3000")).iter());
    assert_says(&report, &["the recorder seems to have missed 2093 PSNs; 7 PSNs are missing"]);
    assert!(!report.summary.verdict().contains("lost"), "{}", report.summary);
    assert_eq!(report.connections[0].outcome, Outcome::Unconfirmed);
}

#[test]
fn thousands_of_packets_out_of_order_are_neither_lost_nor_resent() {
    const PACKETS: usize = 12_000;
    let size = PACKETS * 256;
    let write = format!("> rc-write bth.psn=0xfff000 mtu=256 payload=zero:{size}");
    let read = format!("< rc-read-response bth.psn=0xfff000 mtu=256 payload=zero:{size}");
    let ack = format!("< rc-ack bth.psn={}", (0xfff000 + PACKETS - 1) & 0xff_ffff);
    let request = format!("> rc-read-request bth.psn=0xfff000 reth.len={size}");
    for (before, sprayed, after) in [("", &write, &*ack), (&*request, &read, "")] {
        let (sprayed, mut random) = (compose(sprayed), fastrand::Rng::with_seed(1));
        let mut shuffled =
            Vec::from_iter((0..).zip(sprayed.iter()).map(|(at, it)| (at + random.u32(..5000), it)));
        shuffled.sort_by_key(|(arrival, _)| *arrival);
        let (before, after) = (compose(before), compose(after));
        let all = before.iter().chain(shuffled.into_iter().map(|(_, it)| it)).chain(after.iter());
        let report =
            Report::of((0..).zip(all).map(|(at, it)| it.at(ibraw_packets::Timestamp(at * 80))));
        let row = &report.connections[0];
        assert_eq!(
            (row.messages, row.bytes, row.resent),
            (1, size as u64, 0),
            "{}",
            report.summary
        );
        assert_eq!(row.outcome, Outcome::Clean);
        assert!(
            report.summary.verdict().ends_with("packets came out of order."),
            "{}",
            report.summary
        );
    }
}

#[test]
fn selective_repeat_skips_what_arrived() {
    let report = expect(
        "> rc-send-only bth.psn=0..9\n< rc-ack bth.psn=2 aeth.syndrome=nak-psn-sequence
         > rc-send-only bth.psn=2,3,10\n< rc-ack bth.psn=6 aeth.syndrome=nak-psn-sequence
         > rc-send-only bth.psn=6\n< rc-ack bth.psn=8 aeth.syndrome=nak-psn-sequence
         > rc-send-only bth.psn=8,11\n< rc-ack bth.psn=11",
        &[(11, Nak), (12, Retransmit), (15, Nak), (16, Retransmit), (17, Nak), (18, Retransmit)],
    );
    assert_eq!(
        (report.connections[0].resent, report.connections[0].outcome),
        (4, Outcome::Recovered)
    );
}

#[test]
fn timeouts_take_their_scale_from_the_traffic_or_the_cm() {
    let again = "> rc-send-only bth.psn=1\nwait 12\n> rc-send-only bth.psn=1";
    expect(&format!("> rc-send-only\n< rc-ack\n{again}"), &[(4, Timeout), (4, Retransmit)]);
    let slow = expect(&format!("> rc-send-only\nwait 900\n< rc-ack\n{again}"), &[(4, Retransmit)]);
    assert_says(&slow, &["a duplicate"]);
    let cm = "> cm-req bth.dest_qp=1 cm_req.local_comm_id=7 cm_req.local_qpn=0x11 cm_req.primary.local_ack_timeout=1
              < cm-rep bth.dest_qp=1 cm_rep.remote_comm_id=7 cm_rep.local_qpn=0x22 cm_rep.starting_psn=1";
    expect(&format!("{cm}\n{again}"), &[(4, Timeout), (4, Retransmit)]);
}

#[test]
fn a_manufacturers_opcode_gets_one_note_and_may_take_a_psn() {
    for psns in ["1,2", "0,0"] {
        let next = if psns == "1,2" { 3 } else { 1 };
        let report = expect(
            &format!(
                "> rc-send-only\n> rc-send-only bth.opcode=0xc5,0xff bth.reserved2=9 bth.psn={psns}\n> rc-send-only bth.psn={next}"
            ),
            &[],
        );
        let note = "2 frames have an opcode that belongs to a manufacturer (0xc5 in frame 2).";
        assert_eq!(report.summary.notes(), [note]);
    }
}

#[test]
fn dc_is_counted_and_its_order_is_said_to_be_unjudged() {
    let report = expect(
        "> dc-write bth.psn=5 payload=zero:3000\n> dc-write-only bth.psn=0 payload=zero:8",
        &[],
    );
    assert_eq!((report.connections[0].messages, report.connections[0].bytes), (2, 3008));
    assert!(report.summary.verdict().ends_with("the order of packets in 1 DC flow."));
}

#[test]
fn frames_that_cannot_be_read_get_the_likely_cause() {
    let frames = compose("> rc-send-only payload=zero:70\nrc-ack wire=ib");
    let [frame, native] = [0, 1].map(|index| frames.get(index).unwrap().bytes);
    let reversed =
        |width| Vec::from_iter(frame.chunks(width).flat_map(|word| word.iter().rev().copied()));
    for (bytes, obstacle) in [
        ([&[0x55; 7][..], &[0xd5], frame].concat(), Obstacle::Preamble(8)),
        (reversed(8), Obstacle::ReversedLanes(8)),
        (reversed(64), Obstacle::ReversedLanes(64)),
        (frame[14..].to_vec(), Obstacle::OtherLink(Link::RAW_IP)),
        (native.to_vec(), Obstacle::OtherLink(Link::INFINIBAND)),
        (vec![0x42; 100], Obstacle::OtherTraffic),
    ] {
        let report = Report::of([Record::new(Link::ETHERNET, &bytes)]);
        assert_findings(&report, &[(1, NothingChecked)]);
        assert_eq!((report.summary.obstacle(), report.summary.errors), (Some(obstacle), 0));
    }
    assert_eq!(Report::with(Checker::new().strict(), []).summary.errors, 1);
}

#[test]
fn each_limit_on_state_is_noted_when_it_is_reached() {
    let last = 2 * (ibraw_check::MAX_HOLES + 1);
    let reads = ibraw_check::MAX_FETCHES + 1;
    let remembered = ibraw_check::MAX_HISTORY;
    for (script, note) in [
        (format!("> rc-send-only bth.psn=0..{last}+2"), "1 gap was forgotten"),
        (
            format!("> rc-send-only\n< rc-ack\n> rc-fetch-add bth.psn=1..{reads}"),
            "1 READ or atomic request was past",
        ),
        (
            format!("> rc-send-only bth.psn=0..{remembered}\n> rc-send-only"),
            "1 resent packet was not compared",
        ),
    ] {
        let report = Report::of(compose(&script).iter());
        let notes = report.summary.notes();
        assert!(
            notes.len() == 1 && notes[0].starts_with(note),
            "{notes:?}\n{}",
            listing(&report).len()
        );
    }
}

#[test]
fn a_quick_resend_is_recorded_twice_like_its_first_copy() {
    let once = compose(
        "> rc-send-only bth.psn=0..7\n< rc-ack bth.psn=2 aeth.syndrome=0x60\n\
         > rc-send-only bth.psn=2..7\n< rc-ack bth.psn=7",
    );
    let twice: Batch = once
        .iter()
        .flat_map(|record| {
            let mut copy = record;
            copy.interface = 1;
            [record, copy]
        })
        .collect();
    let report = Report::of(twice.iter());
    assert_findings(&report, &[(17, Nak), (19, Retransmit)]);
    assert_eq!(report.connections[0].resent, 6);
}
