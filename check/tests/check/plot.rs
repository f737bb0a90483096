//! The picture of PSNs and throughput against time.

use ibraw_check::{Checker, Plot};
use ibraw_packets::{Batch, Packet};

use crate::{compose, recording, repository};

fn svg(frames: &Batch) -> String {
    let (mut checker, mut plot) = (Checker::new().with_points(), Plot::new());
    for (number, record) in (1..).zip(frames.iter()) {
        checker.check(number, &Packet::new(record), &mut plot);
    }
    checker.finish(&mut plot);
    plot.to_svg()
}

#[test]
fn the_picture_in_the_manual_is_current() {
    let picture = svg(&recording("lossy-write-after.pcap"));
    let counts = [": request,", ": resent,", ": ACK,", ": NAK,", ": missing,"]
        .map(|mark| picture.matches(mark).count());
    assert_eq!(counts, [19, 14, 5, 1, 1]);
    let manual = std::fs::read_to_string(repository("docs/lossy-write.svg")).unwrap();
    assert!(
        picture == manual,
        "run: ibraw check tests/captures/lossy-write-after.pcap --plot docs/lossy-write.svg"
    );
}

#[test]
fn a_long_run_is_thinned_but_keeps_its_end_and_its_nak() {
    let picture = svg(&compose(
        "> rc-send-only bth.psn=0..9998\n< rc-ack bth.psn=9000 aeth.syndrome=nak-psn-sequence",
    ));
    assert!((1024..=2049).contains(&picture.matches(": request,").count()));
    for part in ["request, PSN 9998<", "frame 10000: NAK, PSN 9000", "thinned"] {
        assert!(picture.contains(part), "{part}");
    }
}

#[test]
fn a_troubled_connection_is_drawn_however_late_it_comes() {
    let picture = svg(&compose(
        "> rc-send-only bth.dest_qp=2..5000\n> rc-send-only bth.dest_qp=0xbad00 bth.psn=1,3",
    ));
    assert_eq!(picture.matches(" → ").count(), 4);
    assert!(picture.contains("QP 0xbad00") && picture.contains("4 of 5000 connections"));
}

#[test]
fn nothing_and_one_point_are_pictures_too() {
    assert!(svg(&Batch::new()).contains("no connections"));
    let picture = svg(&compose("rc-send-only"));
    assert!(picture.contains("frame 1: request") && !picture.contains("NaN"));
}

/// The text between `before` and the next `after`, on each line that has `label`.
fn values(picture: &str, label: &str, before: &str, after: char) -> Vec<f64> {
    let lines = picture.lines().filter(|line| line.contains(label));
    let value = |line: &str| line.split_once(before)?.1.split(after).next()?.parse().ok();
    lines.map(|line| value(line).unwrap()).collect()
}

#[test]
fn panels_share_their_time_and_each_has_its_own_cnps() {
    let picture = svg(&compose(
        "> rc-send-only bth.psn=1..10
         < cnp
         < rc-ack bth.psn=10
         wait 1000
         pfc pfc.quanta.3=100
         pfc pfc.quanta.3=0
         rc-send-only ip.src=10.0.0.7 ip.dst=10.0.0.2 bth.psn=501..510",
    ));
    let across = |label| values(&picture, label, "translate(", ' ')[0];
    let (cnps, pauses) =
        (values(&picture, ": CNP<", "d=\"M", ' '), values(&picture, ": pause<", "d=\"M", ' '));
    assert_eq!((cnps.len(), pauses.len()), (1, 2));
    let order = [across("request, PSN 10<"), cnps[0], pauses[0], pauses[1], across("PSN 501<")];
    assert!(
        order.is_sorted() && pauses[0] == pauses[1] && pauses[0] - cnps[0] > 700.0,
        "{order:?}"
    );
}

#[test]
fn throughput_is_that_of_the_frames_however_many_there_are() {
    for count in [1000, 50_000] {
        let frames = compose(&format!("> rc-send-only bth.psn=1..{count} payload=zero:256"));
        let expected = frames.byte_len() as f64 * 8e6 / f64::from(count);
        let picture = svg(&frames);
        let [highest] = values(&picture, "requests: up to", "up to ", ' ')[..] else { panic!() };
        assert!((1.0..1.07).contains(&(highest / expected)), "{highest} for {expected}");
        assert!(picture.contains(">Gb/s<") && !picture.contains("responses"));
    }
}
