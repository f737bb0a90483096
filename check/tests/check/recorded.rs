//! Traffic between two Linux soft-RoCE guests.

use ibraw_check::Rule::*;
use ibraw_check::{Outcome, Pairing, Report};
use ibraw_packets::Packet;

use crate::{assert_findings, recording};

const CLEAN: [&str; 4] = ["atomic4.pcap", "rping4.pcap", "ud4.pcap", "write4.pcap"];

#[test]
fn clean_traffic_is_clean_from_any_frame_to_any_other_and_in_either_direction() {
    for name in CLEAN {
        let frames = recording(name);
        let sender = |record| Packet::new(record).addresses().map(|(source, _)| source);
        let first = sender(frames.get(0).unwrap());
        for cut in 0..frames.len() {
            assert_eq!(Report::of(frames.iter().skip(cut)).findings, [], "{name} from {cut}");
            assert_eq!(Report::of(frames.iter().take(cut + 1)).findings, [], "{name} up to {cut}");
        }
        for is_first in [true, false] {
            let one_way = frames.iter().filter(|record| (sender(*record) == first) == is_first);
            assert_eq!(Report::of(one_way).findings, [], "{name}, one way");
        }
    }
}

#[test]
fn rping_is_paired_by_its_cm() {
    let report = Report::of(recording("rping4.pcap").iter());
    let rows: Vec<_> =
        report.connections.iter().map(|row| (row.pairing, row.messages, row.bytes)).collect();
    assert_eq!(rows, [(Pairing::Cm, 6, 96), (Pairing::Cm, 12, 1296)]);
}

#[test]
fn a_lost_write_as_seen_on_each_side_of_the_link() {
    let before = Report::of(recording("lossy-write-before.pcap").iter());
    let after = Report::of(recording("lossy-write-after.pcap").iter());
    assert_findings(&before, &[(22, Nak), (23, Retransmit)]);
    assert_findings(&after, &[(7, PsnGap), (21, Nak), (22, Retransmit)]);
    for (report, side) in [(before, "after"), (after, "before")] {
        let story = format!(
            "1 packet was lost {side} the capture point (PSN 12907161); the responder sent 1 sequence NAK; \
             the sender went back once and resent 14 packets; all of it was acknowledged in the end."
        );
        assert_eq!(report.summary.to_string(), story);
        let [row] = &report.connections[..] else { panic!("{:?}", report.connections) };
        assert_eq!(
            (row.messages, row.bytes, row.resent, row.outcome),
            (5, 20_000, 14, Outcome::Recovered)
        );
    }
}
