//! Two captures of one run, set against each other.

use std::time::Duration;

use ibraw_check::compare::Change::{self, Altered, OnlyFirst, OnlySecond, Reordered};
use ibraw_check::compare::{Comparer, Difference, Side, Totals};
use ibraw_packets::{Batch, Record, Timestamp, language};

use crate::{compose, recording};

type Found = (Change, Option<u64>, Option<u64>);

fn found(differences: &[Difference]) -> Vec<Found> {
    let mut found: Vec<Found> =
        differences.iter().map(|it| (it.change, it.first, it.second)).collect();
    found.sort_by_key(|&(_, first, second)| (first, second));
    found
}

#[track_caller]
fn expect(first: &Batch, second: &Batch, expected: &[Found]) -> Totals {
    let (differences, totals) = Comparer::new().compare(first, second);
    assert_eq!(found(&differences), expected, "{totals}");
    assert_eq!(totals.differences(), expected.len() as u64);
    totals
}

/// The frames whose numbers `keep` accepts.
fn only(frames: &Batch, keep: impl Fn(u64) -> bool) -> Batch {
    (1..).zip(frames.iter()).filter(|(number, _)| keep(*number)).map(|(_, it)| it).collect()
}

fn mapped(frames: &Batch, change: impl Fn(&mut Record<'_>)) -> Batch {
    let changed = frames.iter().map(|mut record| {
        change(&mut record);
        record
    });
    changed.collect()
}

fn built(text: &str) -> Batch {
    language::build(text).unwrap()
}

#[test]
fn a_real_drop_is_found_among_its_retransmissions_in_either_order() {
    let [before, after] =
        ["before", "after"].map(|it| recording(&format!("lossy-write-{it}.pcap")));
    let totals = expect(&before, &after, &[(OnlyFirst, Some(7), None)]);
    assert_eq!(totals.routes[0].size_limit, None);
    expect(&after, &before, &[(OnlySecond, None, Some(7))]);
}

#[test]
fn an_mtu_black_hole_is_told_by_the_sizes_that_vanish() {
    let [initiator, target] =
        ["initiator", "target"].map(|it| recording(&format!("storage/nvme-mtu-{it}.pcap.zst")));
    let (differences, totals) = Comparer::new().compare(&initiator, &target);
    assert_eq!(differences.len(), 34);
    assert!(differences.iter().all(|it| it.change == OnlySecond && it.len > 1500));
    let lossy = totals.routes.iter().find(|route| route.only == [0, 34]).unwrap();
    assert_eq!(lossy.upstream, Some(Side::Second));
    assert_eq!(lossy.size_limit.unwrap().smallest_missing, 4140);
    assert!(totals.to_string().contains("only large frames vanish"), "{totals}");
}

#[test]
fn routers_clocks_snapping_and_mirrors_make_no_difference() {
    let write = |words: &str| compose(&format!("> rc-write payload=count:9000 {words}"));
    let lacking_3 = |frames: &Batch| only(frames, |number| number != 3);
    let (first, lost) = (write(""), [(OnlyFirst, Some(3), None)]);
    let routed = write("eth.src=02:00:00:00:00:09 ip.ttl=62 ip.dscp=26 ip.ecn=3 vlan.id=5");
    let totals = expect(&first, &lacking_3(&routed), &lost);
    assert_eq!(totals.routes[0].always_changed, ["eth.src", "ip.dscp", "ip.ecn", "ip.ttl"]);
    assert_eq!(totals.routes[0].upstream, Some(Side::First));
    assert_eq!(Comparer::new().strict().compare(&first, &routed).0.len(), first.len());

    let late = mapped(&first, |it| it.time = it.time.after(Duration::from_secs(3600)));
    let snapped = |len: usize| mapped(&first, |it| it.bytes = &it.bytes[..len]);
    let cut = mapped(&first, |it| (it.bytes, it.orig_len) = (&it.bytes[..128], 128));
    for second in [
        late,
        snapped(54),
        snapped(60),
        snapped(500),
        cut,
        write("link=sll2"),
        write("vxlan.vni=7"),
    ] {
        expect(&first, &lacking_3(&second), &lost);
    }
    let totals = Comparer::new().compare(&first, &snapped(50)).1;
    assert_eq!(totals.captures[1].headless, first.len() as u64);
}

#[test]
fn an_alteration_names_its_fields() {
    let frame = "rc-write-only ip.id=9";
    for (words, fields) in [
        ("reth.rkey=7 bth.se=1", &["bth.se", "reth.rkey"][..]),
        ("ip.ecn=3", &["ip.ecn"]),
        ("udp.sport=5", &["udp.sport"]),
        ("ip.src=10.9.9.9", &["ip.src"]),
        ("icrc=bad", &["icrc"]),
        ("flip=1000.0", &["payload"]),
        ("flip=80.0", &["payload"]),
        ("bth.dest_qp=9", &["bth.dest_qp"]),
    ] {
        let run = |words: &str| {
            let line = |psn, words| format!("{frame} payload=count:1024 bth.psn={psn} {words}\n");
            built(&[line(1, words), line(2, ""), line(3, words), line(4, "")].concat())
        };
        let (differences, _) = Comparer::new().compare(&run(""), &run(words));
        assert_eq!(
            found(&differences),
            [(Altered, Some(1), Some(1)), (Altered, Some(3), Some(3))],
            "{words}"
        );
        let named: Vec<_> = differences[0].alterations.iter().map(|it| it.field.as_str()).collect();
        assert_eq!(named, fields);
        let ignoring = Comparer::new().ignoring(fields.iter().map(ToString::to_string));
        assert_eq!(ignoring.compare(&run(""), &run(words)).0, []);
    }
    let node = |guid| built(&format!("smp mad.method=get-resp node_info.node_guid={guid}"));
    let (differences, _) = Comparer::new().compare(&node(1), &node(2));
    assert!(
        differences[0]
            .to_string()
            .ends_with("node_info.node_guid 0x0000000000000001 -> 0x0000000000000002"),
        "{}",
        differences[0]
    );
}

#[test]
fn neighbours_that_each_recorder_missed_are_not_one_altered_frame() {
    let all = built("rc-send-only bth.psn=1..6");
    let expected = [(OnlySecond, None, Some(3)), (OnlyFirst, Some(3), None)];
    expect(&only(&all, |it| it != 3), &only(&all, |it| it != 4), &expected);
    expect(&all, &built("rc-send-only bth.psn=1,2,90000,4,5,6"), &[(Altered, Some(3), Some(3))]);
}

#[test]
fn only_the_frame_that_was_overtaken_is_reordered() {
    let sent = compose("> rc-send-only bth.psn=1..6");
    let arrived = compose("> rc-send-only bth.psn=1,3,4,5,2,6 ip.ttl=63");
    expect(&sent, &arrived, &[(Reordered, Some(2), Some(5))]);
    expect(&arrived, &sent, &[(Reordered, Some(5), Some(2))]);

    let [sent, arrived] =
        ["2,3", "3,2"].map(|qps| built(&format!("rc-send-only bth.dest_qp={qps}")));
    expect(&sent, &arrived, &[]);
    assert_eq!(Comparer::new().strict().compare(&sent, &arrived).0.len(), 1);
}

#[test]
fn identical_copies_are_told_apart_by_order_without_times_and_by_time_with_them() {
    let sends = |psns: &str| built(&format!("rc-send-only bth.psn={psns}"));
    expect(&sends("1,2,3,4,5,3,4,5"), &sends("1,2,4,5,3,4,5"), &[(OnlyFirst, Some(3), None)]);
    expect(&sends("1,2,3"), &sends("1,2,2,3"), &[(OnlySecond, None, Some(3))]);
    let retried = compose("> rc-send-only bth.psn=1,2\nwait 500\n> rc-send-only bth.psn=2,2,2,3");
    let cnps = compose(&"< cnp\n".repeat(300));
    for (frames, lost) in [(&retried, 2), (&retried, 4), (&cnps, 100)] {
        expect(frames, &only(frames, |it| it != lost), &[(OnlyFirst, Some(lost), None)]);
    }
}

#[test]
fn what_came_before_or_after_the_other_capture_is_not_called_lost() {
    let all = recording("write4.pcap");
    let (first, second) = (only(&all, |it| it <= 40), only(&all, |it| it > 10 && it != 20));
    let totals = expect(&first, &second, &[(OnlyFirst, Some(20), None)]);
    assert_eq!(
        (totals.captures[0].before_other, totals.captures[1].after_other),
        (10, all.len() as u64 - 40)
    );
    assert_eq!(Comparer::new().strict().compare(&first, &second).0.len(), all.len() - 29);
}

#[test]
fn delays_are_found_though_the_clocks_differ() {
    let there = compose("> rc-send-only bth.psn=1..5\nwait 100\n< rc-ack bth.psn=1..5");
    let mut here = there.clone();
    // 3 µs each way, and a clock that is 7 s ahead.
    here.retime(|it| {
        Timestamp(it.time.0 + 7_000_000_000 - 3000 + if it.bytes[29] == 1 { 6000 } else { 0 })
    });
    let totals = expect(&there, &here, &[]);
    for (route, upstream) in totals.routes.iter().zip(Side::BOTH) {
        let delay = route.delay.unwrap();
        assert_eq!(
            (route.upstream, delay.mean, delay.clock_offset),
            (Some(upstream), 3000, Some(7_000_000_000))
        );
    }
}

#[test]
fn captures_with_nothing_in_common_are_said_to_be_so() {
    let (differences, totals) =
        Comparer::new().compare(&recording("ud4.pcap"), &recording("atomic4.pcap"));
    assert!(differences.iter().all(|it| matches!(it.change, OnlyFirst | OnlySecond)));
    assert!(totals.to_string().contains("no frame in common"), "{totals}");
    let nothing = Comparer::new().compare(&Batch::new(), &built("pause")).1;
    assert!(nothing.to_string().contains("Nothing was compared"), "{nothing}");
}

/// Go-back-N on several QPs, with identical retransmissions, over a link that loses frames both ways.
#[test]
fn exactly_the_dropped_frames_are_found_in_a_long_run_through_a_small_window() {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut script = String::new();
        let mut psns = [0u32; 3];
        for _ in 0..300 {
            let qp = random.usize(..psns.len());
            let start =
                psns[qp].saturating_sub(if random.u8(..4) == 0 { random.u32(1..6) } else { 0 });
            psns[qp] = start + random.u32(1..6);
            let (last, qp) = (psns[qp] - 1, qp + 2);
            script += &format!("> rc-send-only bth.dest_qp={qp} bth.psn={start}..{last}\n");
            script +=
                &format!("< rc-ack bth.dest_qp={qp} bth.psn={last}\nwait {}\n", random.u8(..20));
        }
        let (mut first, mut second, mut expected) = (Batch::new(), Batch::new(), Vec::new());
        let all = compose(&script);
        for (index, record) in all.iter().enumerate() {
            let is_lost = (20..all.len() - 20).contains(&index) && random.u8(..20) == 0;
            let is_request = record.bytes[29] == 1;
            if is_request || !is_lost {
                first.push(record);
            }
            if !is_request || !is_lost {
                second
                    .push(record.at(Timestamp(record.time.0 + 5_000_000_000 + random.u64(..300))));
            }
            match (is_lost, is_request) {
                (true, true) => expected.push((OnlyFirst, Some(first.len() as u64), None)),
                (true, false) => expected.push((OnlySecond, None, Some(second.len() as u64))),
                _ => {}
            }
        }
        expected.sort_by_key(|&(_, first, second)| (first, second));
        for window in [200, 5000] {
            let (differences, _) = Comparer::new().with_window(window).compare(&first, &second);
            assert_eq!(found(&differences), expected, "seed {seed}, window {window}");
        }
    }
}

#[test]
fn every_frame_of_two_jumbles_is_matched_or_named() {
    let pool = compose(
        "> rc-send-only bth.psn=1,2,2,3,1,2 ip.ttl=9,9,9,8,8,8
         > rc-send-only bth.psn=2,5000 payload=text:other ip.id=7
         < rc-ack bth.psn=1,2,2 ip.id=1,2,3
         < cnp
         smp
         pfc",
    );
    let mut random = fastrand::Rng::with_seed(0);
    for _ in 0..2000 {
        let [first, second] = [(); 2].map(|()| -> Batch {
            let frames = 0..random.usize(..12);
            frames.filter_map(|_| pool.get(random.usize(..pool.len()))).collect()
        });
        let comparer = Comparer::new().with_window(random.usize(1..16));
        let (differences, totals) = comparer.compare(&first, &second);
        for (capture, change) in totals.captures.iter().zip([OnlyFirst, OnlySecond]) {
            let alone = differences.iter().filter(|it| it.change == change).count() as u64;
            let outside = capture.before_other + capture.after_other;
            assert_eq!(totals.matched() + alone + outside, capture.compared, "{totals}");
        }
        assert_eq!(totals.differences(), differences.len() as u64, "{totals}");
        let comparer = Comparer::new().with_window(random.usize(1..16)).strict();
        assert_eq!(comparer.compare(&first, &first).0, []);
    }
}
