//! Messages from packets that are lost, resent and reordered.

use ibraw_check::messages::{Channel, MAX_CHANNELS, MAX_EARLY_PACKETS, Message, Reassembler};
use ibraw_packets::headers::Operation;
use ibraw_packets::{Batch, Packet, Timestamp, language};

const REQUESTER: &str = "ip.src=10.0.0.1 ip.dst=10.0.0.2 bth.dest_qp=0x22";
const RESPONDER: &str = "ip.src=10.0.0.2 ip.dst=10.0.0.1 bth.dest_qp=0x11";

fn build(lines: &[String]) -> Batch {
    language::build(&lines.join("\n")).unwrap()
}

/// The messages of the frames with these indices, which come a microsecond apart.
fn messages(frames: &Batch, order: impl IntoIterator<Item = usize>) -> Vec<(Channel, Message)> {
    let (mut reassembler, mut messages) = (Reassembler::new(), Vec::new());
    for (number, index) in (1..).zip(order) {
        let frame = frames.get(index).unwrap().at(Timestamp(1000 * number));
        reassembler.push(number, &Packet::new(frame), &mut messages);
    }
    reassembler.finish(&mut messages);
    messages
}

fn count(len: usize) -> Vec<u8> {
    (0..len).map(|at| at as u8).collect()
}

#[test]
fn going_back_after_loss_gives_each_message_once_across_the_psn_wrap() {
    let frames = build(&[
        format!("rc-write {REQUESTER} bth.psn=0xfffffe reth.va=0x40 imm.data=9 payload=count:3500"),
        format!("rc-send {REQUESTER} bth.psn=2 payload=count:10"),
        format!("rc-ack {RESPONDER} bth.psn=0xffffff aeth.syndrome=nak-psn-sequence"),
        format!("rc-ack {RESPONDER} bth.psn=2"),
    ]);
    let [(channel, write), (_, send)] = &messages(&frames, [0, 2, 3, 4, 5, 1, 2, 3, 4, 6, 4])[..]
    else {
        panic!()
    };
    assert_eq!(channel.ends.map(|end| end.qp), [Some(0x11), Some(0x22)]);
    assert_eq!((write.data.head().to_vec(), write.immediate), (count(3500), Some(9)));
    assert_eq!(write.recovery, Some(Timestamp(2000)..Timestamp(8000)));
    assert_eq!(
        (send.operation, send.len, send.answered),
        (Operation::Send, 10, Some(Timestamp(10_000)))
    );
}

#[test]
fn a_read_comes_with_its_response_though_the_mtu_is_unknown_and_it_is_resumed() {
    let frames = build(&[
        format!("rc-read-request {REQUESTER} bth.psn=10 reth.len=1000"),
        format!("rc-send {REQUESTER} bth.psn=14 payload=count:4"),
        format!("rc-read-response {RESPONDER} bth.psn=10 mtu=256 payload=count:1000"),
        format!("rc-read-request {REQUESTER} bth.psn=11 reth.va=256 reth.len=744"),
        format!("rc-read-response {RESPONDER} bth.psn=11 mtu=256 payload=count:744"),
        format!("rc-ack {RESPONDER} bth.psn=14"),
    ]);
    for order in
        [&[0, 1, 2, 3, 4, 5, 10][..], &[0, 2, 3, 4, 5, 1, 10], &[0, 1, 2, 4, 5, 6, 1, 7, 8, 9, 10]]
    {
        let [(_, read), (_, send)] = &messages(&frames, order.iter().copied())[..] else {
            panic!("{order:?}")
        };
        assert_eq!(
            (read.data.head().to_vec(), read.recovery.is_some()),
            (count(1000), order.len() > 7)
        );
        assert_eq!((send.missed_before, send.answered.is_some()), (0, true));
    }
    assert_eq!(messages(&frames, [0, 1, 2, 4, 5, 10])[0].1.holes(), vec![256..512]);
}

#[test]
fn what_the_capture_lacks_is_a_hole() {
    let frames = build(&[
        format!("uc-write {REQUESTER} bth.psn=0 payload=count:3000"),
        format!("uc-send {REQUESTER} bth.psn=3 payload=count:3000"),
    ]);
    let outline = |order: &[usize]| {
        let all = messages(&frames, order.iter().copied());
        let holes = |own: &Message| {
            own.holes().iter().map(|hole| (hole.start, hole.end)).collect::<Vec<_>>()
        };
        all.iter().map(|(_, own)| (own.is_partial, holes(own))).collect::<Vec<_>>()
    };
    assert_eq!(outline(&[0, 2, 3, 5]), [(false, vec![(1024, 2048)]), (false, vec![(1024, 2048)])]);
    assert_eq!(outline(&[0, 1, 3, 4]), [(false, vec![(2048, 3000)]), (true, vec![])]);
    assert_eq!(outline(&[0, 1, 2, 4, 5]), [(false, vec![]), (true, vec![(0, 1024)])]);
}

#[test]
fn each_datagram_is_a_message_whatever_its_psn() {
    let frames = build(&[format!("ud-send {REQUESTER} bth.psn=5 payload=count:8")]);
    assert_eq!(messages(&frames, [0, 0, 0]).len(), 3);
}

#[test]
fn waiting_is_limited() {
    let last = MAX_EARLY_PACKETS + 2;
    let gap = format!("rc-send-only {REQUESTER} bth.psn=0,2..{last}");
    let many = format!("rc-send-only bth.dest_qp=2..{}", MAX_CHANNELS + 2);
    for line in [gap, many] {
        let (frames, mut reassembler, mut messages) =
            (build(&[line]), Reassembler::new(), Vec::new());
        for (number, frame) in (1..).zip(frames.iter()) {
            assert!(messages.is_empty(), "frame {number}");
            reassembler.push(number, &Packet::new(frame), &mut messages);
        }
        assert!(!messages.is_empty());
        reassembler.finish(&mut messages);
        assert_eq!(messages.len(), frames.len());
    }
}
