//! What slows the requester down: its rate, its window, DCQCN and PFC.

use std::time::Duration;

use ibraw_packets::headers::Bth;
use ibraw_packets::language::Rate;
use ibraw_packets::{Packet, Timestamp};
use ibraw_peer::{CongestionControl, Dcqcn, DcqcnSettings, QpSettings, RequesterConfig};

use crate::link::path;
use crate::requester::{Bench, write};

const GBPS: u64 = 1_000_000_000;
/// Of a WRITE Middle at an MTU of 256.
const FRAME_BITS: u64 = 8 * (58 + 256);

fn configured(change: impl FnOnce(&mut RequesterConfig)) -> Bench {
    let mut config = RequesterConfig::default();
    change(&mut config);
    Bench::with(config, |qp| qp.window = 10_000)
}

/// The frames that leave in so many microseconds.
fn frames_in(bench: &mut Bench, micros: u64) -> usize {
    let count = |_| {
        bench.wait(Duration::from_micros(1));
        bench.sent.len()
    };
    (0..micros).map(count).sum()
}

#[test]
fn the_rate_counts_frames_or_their_bits() {
    for rate in [Rate::Frames(100e3), Rate::Bits(100e3 * FRAME_BITS as f64)] {
        let mut bench = configured(|config| config.rate = Some(rate));
        assert_eq!(bench.post([write(100_000)]), "rc-write-first 100!");
        assert_eq!(frames_in(&mut bench, 1005), 100);
    }
}

#[test]
fn qps_share_the_hosts_window_in_turns() {
    let mut bench = configured(|config| config.window = Some(40));
    for qpn in 2..10 {
        let mut qp = QpSettings::default();
        (qp.qpn, qp.remote_qpn, qp.mtu) = (qpn, qpn, 256);
        if qpn > 2 {
            bench.requester.add_qp(path(), qp).unwrap();
        }
        bench.requester.post(qpn, write(100_000)).unwrap();
    }
    let senders = |bench: &Bench| {
        let qps: Vec<_> =
            bench.sent.iter().filter_map(|it| Packet::new(it).get(Bth::DEST_QP)).collect();
        qps.chunk_by(|left, right| left == right).map(|run| (run[0], run.len())).collect::<Vec<_>>()
    };
    bench.wait(Duration::ZERO);
    assert_eq!(senders(&bench), [(2, 16), (3, 16), (4, 8)]);
    bench.feed("rc-ack bth.psn=115 ip.src=192.0.2.2 ip.dst=192.0.2.1");
    assert_eq!(senders(&bench), [(5, 16)]);
}

#[test]
fn dcqcn_follows_its_equations() {
    let mut dcqcn = Dcqcn::new(DcqcnSettings::new(40 * GBPS)).unwrap();
    let at = |micros: u64| Timestamp(micros * 1000);
    dcqcn.on_cnp(at(0));
    dcqcn.on_cnp(at(50));
    assert_eq!(dcqcn.rate(at(104)), 10 * GBPS);
    // Five steps of fast recovery approach 20 Gb/s, and the sixth raises that by 40 Mb/s.
    assert_eq!(dcqcn.rate(at(105)), 15 * GBPS);
    assert_eq!(dcqcn.rate(at(50 + 5 * 55)), 19_687_500_000);
    assert_eq!(dcqcn.rate(at(50 + 6 * 55)), 19_863_750_000);
    // After 1,000 quiet periods, alpha is (255/256)^1000 = 0.02, so a CNP costs 1%.
    assert_eq!(dcqcn.rate(at(50 + 1000 * 55)), 40 * GBPS);
    dcqcn.on_cnp(at(50 + 1000 * 55));
    assert_eq!(dcqcn.rate(at(50 + 1000 * 55)) / 10_000_000, 3960);
    assert!(Dcqcn::new(DcqcnSettings::new(0)).is_err());
}

#[test]
fn a_cnp_halves_the_rate_of_its_qp() {
    let mut bench = configured(|_| {});
    let dcqcn = Dcqcn::new(DcqcnSettings::new(FRAME_BITS * 100_000)).unwrap();
    bench.requester.set_congestion_control(2, Box::new(dcqcn)).unwrap();
    bench.post([write(100_000)]);
    assert_eq!(frames_in(&mut bench, 1005), 100);
    bench.feed("cnp ip.src=192.0.2.2 ip.dst=192.0.2.1");
    assert_eq!(frames_in(&mut bench, 1000), 50);
    assert_eq!(bench.requester.counters(2).unwrap().cnps, 1);
}

#[test]
fn a_controlled_qp_that_wakes_late_makes_up_for_a_few_packets() {
    for (late, frames) in [(5, 5), (20, 1)] {
        let mut bench = configured(|_| {});
        let dcqcn = Dcqcn::new(DcqcnSettings::new(FRAME_BITS * 1000)).unwrap();
        bench.requester.set_congestion_control(2, Box::new(dcqcn)).unwrap();
        bench.post([write(100_000)]);
        bench.wait(Duration::from_micros(late * 1000 + 500));
        assert_eq!(bench.sent.len(), frames);
    }
}

#[test]
fn pauses_are_obeyed_on_request_and_by_priority() {
    let mut deaf = configured(|_| {});
    deaf.feed("pfc pfc.quanta.0=1000");
    assert_eq!((&deaf.post([write(1)])[..], deaf.requester.pauses()), ("rc-write-only 100!", 1));

    let mut bench = configured(|config| config.obey_pauses = Some(GBPS));
    bench.feed("pfc pfc.quanta.3=1000");
    assert_eq!(bench.post([write(1)]), "rc-write-only 100!");
    bench.feed("pfc pfc.quanta.0=1000");
    assert_eq!(bench.post([write(1)]), "");
    assert_eq!(bench.wait(Duration::from_micros(511)), "");
    assert_eq!(bench.wait(Duration::from_micros(1)), "rc-write-only 101!");
    bench.feed("pause pause.quanta=65535");
    assert_eq!(bench.post([write(1)]), "");
    assert_eq!(bench.feed("pfc pfc.enable=1"), "rc-write-only 102!");
}

#[test]
fn a_slow_peer_gets_no_more_than_it_lately_answered() {
    let period = Duration::from_millis(100);
    let mut bench =
        configured(|config| (config.window, config.backlog) = (Some(200), Some(period)));
    bench.post([write(1 << 20)]);
    let (mut sent, mut windows) = (bench.sent.len(), vec![bench.sent.len()]);
    for pause in [0, 0, 0, 0, 1, 1].map(|periods| periods * period) {
        // The first four answer all that is in flight; the last two, 70 packets in a period.
        let in_flight = *windows.last().unwrap();
        let answered = if pause.is_zero() { in_flight } else { 70 };
        bench.wait(pause);
        let psn = 99 + sent - in_flight + answered;
        bench.feed(&format!("rc-ack bth.psn={psn} ip.src=192.0.2.2 ip.dst=192.0.2.1"));
        sent += bench.sent.len();
        windows.push(in_flight - answered + bench.sent.len());
    }
    assert_eq!(windows, [64, 64, 128, 200, 200, 200, 130]);
}
