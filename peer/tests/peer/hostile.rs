//! Frames that are damaged at random, but sealed again, so that they get past the CRC.

use std::time::Duration;

use ibraw_packets::edit::reseal;
use ibraw_packets::headers::{Aeth, Bth, Transport};
use ibraw_packets::{Batch, Packet, Record, language};
use ibraw_peer::{Access, QpSettings};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::Bench;

const LINES: &[&str] = &[
    "rc-write-only reth.va=0x1ff0 reth.rkey=7 payload=count:16",
    "rc-write-first reth.va=0x1000 reth.rkey=7 reth.len=1100 payload=count:1024",
    "rc-write-last-imm payload=count:76",
    "rc-send-first payload=count:1024",
    "rc-send-last payload=count:3",
    "rc-send-only-imm payload=count:5",
    "rc-read-request reth.va=0x1000 reth.rkey=7 reth.len=4000",
    "rc-fetch-add atomic.va=0x1008 atomic.rkey=7 atomic.swap_add=1",
    "rc-atomic-write reth.va=0x1008 reth.rkey=7 payload=count:8",
    "rc-flush reth.va=0x1000 reth.rkey=7 reth.len=8",
    "rc-ack",
    "rc-ack aeth.syndrome=0x21",
    "rc-ack aeth.syndrome=nak-psn-sequence",
    "rc-send-only bth.dest_qp=0x100 ip.ecn=3",
    "uc-write-only reth.va=0x1000 reth.rkey=7 payload=count:9",
    "uc-send-first payload=count:1024",
    "ud-send-only deth.qkey=0x11111111 payload=count:9 vlan.id=1",
    "ud-send-only deth.qkey=0x11111111 ip.src=::1 ip.dst=::2 ip.ecn=3",
    "ud-send-only deth.qkey=0x11111111 wire=roce1",
    "ud-send-only deth.qkey=0x11111111 wire=ib",
    "cm-req cm_service.port=1 payload=text:type=ud,echo=1",
    "cm-req cm_service.port=1 wire=ib",
    "cm-dreq cm_dreq.local_comm_id=1 cm_dreq.remote_qpn=0x100",
    "cm-rej cm_rej.local_comm_id=1",
    "cm-sidr-req cm_service.port=1",
];

fn damaged(line: &str, psn: u32, changes: &[(Index, u8)]) -> Batch {
    let built = language::build(&format!("{line} bth.psn={psn}")).unwrap();
    let Record { link, bytes, .. } = built.get(0).unwrap();
    let mut frames = Batch::new();
    let bytes = frames.push(Record::new(link, bytes));
    for (place, value) in changes {
        bytes[place.index(bytes.len().min(160))] = *value;
    }
    reseal(link, bytes);
    frames
}

proptest! {
    #![proptest_config(crate::properties::seeded(256))]

    #[test]
    fn no_frame_panics_or_changes_memory_without_the_right(
        transport in select(&[Transport::Rc, Transport::Rc, Transport::Uc, Transport::Ud][..]),
        writable: bool,
        as_target: bool,
        steps in vec((select(LINES), 0..4_u32, vec(any::<(Index, u8)>(), 0..3)), 1..30),
    ) {
        let mut qp = QpSettings::default();
        (qp.transport, qp.echo) = (transport, true);
        let mut bench = Bench::new(|config| {
            (config.qp, config.cm_port, config.as_target) = (Some(qp), Some(1), as_target);
            config.region.bytes.truncate(0x1000);
            config.region.access = if writable { Access::ALL } else { Access::READ | Access::FLUSH };
        });
        let mut acknowledged = 0;
        for (line, step, changes) in steps {
            bench.feed(&damaged(line, (acknowledged + step).saturating_sub(1) & 0xff_ffff, &changes));
            let last = bench.answers.iter().map(Packet::new).rfind(|it| it.header::<Aeth>().is_some());
            acknowledged = last.and_then(|answer| answer.get(Bth::PSN)).unwrap_or(acknowledged);
            bench.wait(Duration::from_millis(200));
        }
        prop_assert!(writable || bench.is_untouched());
    }
}
