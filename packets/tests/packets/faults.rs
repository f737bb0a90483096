//! Faults that aim, bursts, holds and outages.

use ibraw_packets::edit::{FaultAction, MAX_HELD_FRAMES};
use ibraw_packets::{Batch, Direction, Faults, Filter, Packet, Timestamp};
use proptest::prelude::*;

use crate::support::{column, first, frames, seeded};

const BACK: &str = "ip.src=192.0.2.2 ip.dst=192.0.2.1";

fn stage(faults: &[&str]) -> Faults {
    let mut stage = Faults::new(0);
    faults.iter().for_each(|fault| stage.add(fault).unwrap_or_else(|it| panic!("{fault}: {it}")));
    stage
}

/// The frames of `text`, a millisecond apart and numbered from 1 in `ip.id`.
fn stream(text: &str) -> Batch {
    let mut batch = Batch::new();
    for (number, record) in (1..).zip(frames(text).iter()) {
        let bytes = batch.push(record.at(Timestamp(u64::from(number) * 1_000_000)));
        bytes[18..20].copy_from_slice(&u16::to_be_bytes(number));
    }
    batch
}

fn pass(stage: &mut Faults, stream: &Batch) -> Batch {
    let mut out = Batch::new();
    stream.iter().for_each(|record| stage.apply(record, &mut out).unwrap());
    stage.finish(&mut out);
    out
}

fn numbers(batch: &Batch) -> Vec<u16> {
    batch.iter().map(|record| u16::from_be_bytes([record.bytes[18], record.bytes[19]])).collect()
}

/// The numbers of the frames of `text` that `fault` drops.
fn dropped(text: &str, fault: &str) -> Vec<u16> {
    let stream = stream(text);
    let left = numbers(&pass(&mut stage(&[fault]), &stream));
    numbers(&stream).into_iter().filter(|number| !left.contains(number)).collect()
}

#[test]
fn which_counts_only_the_frames_that_pass_the_filter() {
    let two_qps = "rc-send-only bth.dest_qp=5,6 bth.psn=0..7";
    for (fault, lost) in [
        ("drop@2 if bth.dest_qp == 6", &[4][..]),
        ("drop@every:2 IF(bth.dest_qp == 5)", &[3, 7]),
        ("drop if bth.psn > 5", &[7, 8]),
        (" drop @ all  if frame == 2", &[2]),
        ("burst:3@2", &[2, 3, 4]),
        ("burst:2@1,2", &[1, 2, 3]),
        ("burst:3@2 if bth.dest_qp == 5", &[3, 5, 7]),
        ("down:2500us@2 if bth.dest_qp == 5", &[3, 4, 5]),
        ("down:2ms if bth.psn == 0..1", &[1, 2]),
    ] {
        assert_eq!(dropped(two_qps, fault), lost, "{fault}");
    }
}

#[test]
fn a_psn_counts_from_its_connections_first_and_so_do_its_transmissions() {
    let text = format!(
        "rc-send-only bth.dest_qp=5 bth.psn=0xfffffe,0xffffff,0,1
         rc-send-only bth.dest_qp=6 bth.psn=100..103
         rc-ack {BACK} bth.dest_qp=9 bth.psn=0 aeth.syndrome=nak-psn-sequence
         rc-send-only bth.dest_qp=5 bth.psn=0,1,0,1
         rc-ack {BACK} bth.dest_qp=9 bth.psn=0,1,1
         rc-ack {BACK} bth.dest_qp=10 bth.psn=103
         cnp bth.dest_qp=5
         ud-send bth.dest_qp=5"
    );
    for (fault, lost) in [
        ("drop if rel_psn == 0", &[1, 5][..]),
        ("drop if rel_psn == 2 && direction == request", &[3, 7, 10, 12]),
        ("drop if bth.dest_qp == 5 && rel_psn == 2 && transmission == 2", &[10]),
        ("drop if transmission >= 3", &[12, 13]),
        ("drop if rel_psn == 3 && direction == response", &[15, 16, 17]),
        ("drop if rc-ack && transmission == 2", &[16]),
        ("drop if !(transmission >= 1)", &[18, 19]),
    ] {
        assert_eq!(dropped(&text, fault), lost, "{fault}");
    }
}

#[test]
fn the_cm_says_where_a_connection_starts_also_when_a_qp_is_used_again() {
    let rep = |id, psn| {
        format!(
            "cm-rep {BACK} cm_rep.local_comm_id={id} cm_rep.local_qpn=5 cm_rep.starting_psn={psn}"
        )
    };
    let send = |psns| format!("rc-send-only bth.dest_qp=5 bth.psn={psns}");
    let text = [rep(1, 100), send("102"), rep(1, 100), send("102"), rep(2, 100), send("99,102")]
        .join("\n");
    assert_eq!(dropped(&text, "drop if rel_psn == 2 && transmission == 1"), [2, 7]);
    assert_eq!(dropped(&text, "drop if rel_psn >= 0"), [2, 4, 7]);

    let mut stage = stage(&["drop if rel_psn == 2"]);
    stage.observe(&first(&frames(&rep(1, 100))));
    assert_eq!(numbers(&pass(&mut stage, &stream(&send("101..103")))), [1, 3]);
}

#[test]
fn held_frames_are_overtaken_and_the_times_stay_in_order() {
    let six = stream("rc-ack bth.psn=1..6");
    for (faults, order, unused) in [
        (&["swap@2", "swap@3"][..], &[1, 4, 3, 2, 5, 6][..], &[][..]),
        (&["swap@2,3"], &[1, 4, 3, 2, 5, 6], &[]),
        (&["swap@5", "swap@6"], &[1, 2, 3, 4, 6, 5], &["swap@6"]),
        (&["swap@2", "drop@2", "dup@2"], &[1, 3, 4, 5, 6], &["swap@2", "dup@2"]),
        (&["hold:3@1"], &[2, 3, 4, 1, 5, 6], &[]),
        (&["hold:2@1..2", "dup@1"], &[3, 4, 1, 1, 2, 5, 6], &[]),
        (&["hold:9@4", "hold:1@6"], &[1, 2, 3, 5, 4, 6], &["hold:1@6"]),
        (&["hold:2500us@2"], &[1, 3, 4, 2, 5, 6], &[]),
        (&["hold:1s@2", "swap@2"], &[1, 3, 4, 5, 6, 2], &["swap@2"]),
    ] {
        let mut stage = stage(faults);
        let out = pass(&mut stage, &six);
        assert_eq!(numbers(&out), order, "{faults:?}");
        assert!(out.iter().map(|record| record.time).is_sorted(), "{faults:?}");
        assert_eq!(stage.unused().collect::<Vec<_>>(), unused, "{faults:?}");
    }
}

#[test]
fn a_frame_that_is_held_for_a_time_leaves_though_none_follows() {
    let (mut stage, mut out) = (stage(&["hold:5ms@1"]), Batch::new());
    stage.apply(stream("rc-ack").get(0).unwrap(), &mut out).unwrap();
    stage.advance(Timestamp(5_999_999), &mut out);
    assert_eq!((out.len(), stage.held(), stage.deadline()), (0, 1, Some(Timestamp(6_000_000))));
    stage.advance(Timestamp(7_000_000), &mut out);
    assert_eq!((column(&out, "time"), stage.deadline()), (vec!["0.006000000".into()], None));
}

#[test]
fn the_sides_of_a_bridge_do_not_free_each_others_frames() {
    let both_ways = stream("rc-ack bth.psn=1..6");
    let sided = (0..).zip(both_ways.iter()).map(|(place, mut record)| {
        record.interface = place % 2;
        record
    });
    let mut stage =
        stage(&["swap@1 if direction == a-to-b", "drop@3 if interface == 1"]).per_interface();
    let out = pass(&mut stage, &sided.collect());
    assert_eq!(numbers(&out), [2, 3, 1, 4, 5]);
    assert_eq!(column(&out, "interface").concat(), "10010");
}

#[test]
fn each_frame_tells_which_faults_hit_it() {
    let mut stage = stage(&["burst:2@1", "bth.psn=4@2..4", "dup@3", "reth.va=1@5"]);
    let mut hits_of = |record| {
        stage.apply(record, &mut Batch::new()).unwrap();
        stage.hits().map(|hit| (hit.index, hit.action)).collect::<Vec<_>>()
    };
    let five = stream("rc-ack bth.psn=1..5");
    let hits: Vec<_> = five.iter().map(&mut hits_of).collect();
    let (drop, edit, dup) =
        ((0, FaultAction::Drop), (1, FaultAction::Edit), (2, FaultAction::Duplicate));
    assert_eq!(hits, [vec![drop], vec![drop], vec![edit, dup], vec![], vec![]]);
    assert_eq!(stage.tallies().map(|(_, count)| count).collect::<Vec<_>>(), [2, 1, 1, 0]);
}

#[test]
fn a_fault_that_does_less_or_more_than_was_meant_says_so() {
    let mut swaps = stage(&["swap@all"]);
    let out = pass(&mut swaps, &stream(&format!("rc-ack bth.psn=0..{MAX_HELD_FRAMES}")));
    assert!(numbers(&out).into_iter().rev().eq(1..=MAX_HELD_FRAMES as u16 + 1));
    assert!(swaps.warnings().any(|warning| warning.contains("limit of 4096")));

    let mut timeless = stage(&["down:1ms@2"]);
    assert_eq!(pass(&mut timeless, &frames("rc-ack bth.psn=1..5")).len(), 1);
    assert!(timeless.warnings().any(|warning| warning.contains("give them a rate")));
    let mut timed = stage(&["down:1s@2"]);
    pass(&mut timed, &stream("rc-ack bth.psn=1..5"));
    assert_eq!(timed.warnings().count(), 0);
}

#[test]
fn a_wrong_aim_is_pointed_at() {
    for (text, at, words) in [
        ("drop@1 if", "", "is missing"),
        ("drop@1 bth.psn == 1", "1 bth.psn == 1", "`if` before a filter"),
        ("drop@1 if bth.pns == 1", "bth.pns", "`bth.psn`"),
        ("drop if transmision == 2", "transmision", "`transmission`"),
        ("drop if transmission == 0", "0", "from 1"),
        ("drop if rel_psn", "rel_psn", "needs a comparison"),
        ("drop if direction == up", "up", "a-to-b"),
        ("burst@1", "burst", "`burst:5`"),
        ("burst:0@1", "0", "from 1"),
        ("drop:3@1", "drop:3", "burst:FRAMES"),
        ("hold:soon@1", "soon", "5ms"),
        ("down:0ms@1", "0ms", "no effect"),
    ] {
        let error = Faults::new(0).add(text).unwrap_err();
        assert_eq!(&text[error.span()], at, "{error}");
        assert!(error.to_string().contains(words), "{text}: {error}");
    }
    assert!(Filter::parse("rel_psn == 1").unwrap_err().to_string().contains("a fault's filter"));
}

#[test]
fn filters_read_payload_bytes_and_where_a_frame_was_seen() {
    let batch = frames("rc-send-only payload=hex:0102030405060708ff");
    let mut record = batch.get(0).unwrap();
    (record.interface, record.direction) = (2, Some(Direction::Outbound));
    for (text, passes) in [
        ("payload[4] == 5", true),
        ("payload[0..4] == 0x01020304", true),
        ("payload[1..9] == 0x02030405060708ff", true),
        ("payload[8] & 0x80 && payload[0..2] < 0x103 && payload[0] == 0..3", true),
        ("payload[9] == 0 || payload[9] != 0 || payload[6..10] >= 0", false),
        ("interface == 2 && direction == out && direction != in && direction == request", true),
        ("direction == in,response,a-to-b,b-to-a", false),
    ] {
        assert_eq!(Filter::parse(text).unwrap().matches(1, &Packet::new(record)), passes, "{text}");
    }
    assert!(!Filter::parse("direction != in").unwrap().matches(1, &first(&batch)));
    assert_eq!(column(&batch, "payload[1..3]"), ["0x203"]);
    for (text, words) in [
        ("payload[0..9] == 1", "limit of 8"),
        ("payload[4..4] == 1", "no bytes"),
        ("payload[4 == 1", "`]`"),
        ("payload[0..3] == 0x01020304", "leaves its end out"),
        ("payload[0xffffffffffffffff] == 1", "limit of 262144"),
    ] {
        let error = Filter::parse(text).unwrap_err().to_string();
        assert!(error.contains(words), "{text}: {error}");
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn every_frame_is_dropped_or_comes_out_once_for_each_copy(faults in prop::collection::vec(
        (
            prop::sample::select(vec!["drop", "dup", "swap", "delay:1ms", "burst:3", "hold:2", "hold:3500us", "down:2ms"]),
            prop::sample::select(vec!["3", "4..6", "20", "every:4", "30%", "2 if bth.dest_qp == 5"]),
        ),
        0..5,
    )) {
        let faults: Vec<_> = faults.iter().map(|(what, which)| format!("{what}@{which}")).collect();
        let mut stage = stage(&faults.iter().map(String::as_str).collect::<Vec<_>>());
        let (mut out, mut expected) = (Batch::new(), Vec::new());
        for (number, record) in (1..).zip(stream("rc-send-only bth.dest_qp=5,6 bth.psn=1..20").iter()) {
            stage.apply(record, &mut out).unwrap();
            let count = |action| stage.hits().filter(|hit| hit.action == action).count();
            if count(FaultAction::Drop) == 0 {
                expected.extend(std::iter::repeat_n(number, 1 + count(FaultAction::Duplicate)));
            }
        }
        stage.finish(&mut out);
        let mut found = numbers(&out);
        found.sort();
        prop_assert_eq!((found, stage.held()), (expected, 0));
    }
}
