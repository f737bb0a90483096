//! The bridge on a made-up clock.

use std::time::Duration;

use ibraw_packets::headers::{Bth, Ipv4};
use ibraw_packets::language::Rate;
use ibraw_packets::{Batch, Faults, Link, Packet, Participant, Record, Timestamp, language};
use ibraw_peer::bridge::{
    Bridge, MAX_FOLLOWED_HITS, MAX_QUEUE_BYTES, MAX_WAITING_BYTES, Queued, Shape, Times,
};
use ibraw_peer::load::{Load, LoadConfig, Workload};
use ibraw_peer::{Config, DcqcnSettings, Peer};
use proptest::prelude::*;

use crate::link::{Simulation, path};

struct Rig {
    bridge: Bridge,
    out: Batch,
}

impl Rig {
    fn new(faults: &[&str], change: impl FnOnce(&mut Shape)) -> Self {
        let (mut shape, mut stage) = (Shape::default(), Faults::new(1));
        change(&mut shape);
        faults.iter().for_each(|fault| stage.add(fault).unwrap());
        Self { bridge: Bridge::new(shape, stage).unwrap(), out: Batch::new() }
    }

    /// A line that starts with `>` comes in at A, and one with `<` at B.
    fn feed(&mut self, micros: u64, line: &str) {
        let (side, line) = (u32::from(line.starts_with('<')), &line[2..]);
        let hosts = ["ip.src=10.0.0.1 ip.dst=10.0.0.2", "ip.src=10.0.0.2 ip.dst=10.0.0.1"];
        let hosts = if line.starts_with("pfc") { "" } else { hosts[side as usize] };
        self.run_to(micros * 1000);
        for mut frame in language::build(&format!("{line} {hosts}")).unwrap().iter() {
            frame.interface = side;
            self.bridge.receive(Timestamp(micros * 1000), frame, &mut self.out);
        }
    }

    fn run_to(&mut self, nanos: u64) {
        while let Some(due) = self.bridge.deadline().filter(|due| due.0 <= nanos) {
            self.bridge.advance(due, &mut self.out);
        }
    }

    /// Each frame's PSN and its time of departure in microseconds, once all have left.
    fn departures(&mut self) -> Vec<(Option<u32>, u64)> {
        self.run_to(u64::MAX);
        self.out.iter().map(|it| (Packet::new(it).get(Bth::PSN), it.time.0 / 1000)).collect()
    }
}

fn micros(times: Times) -> (u64, u128) {
    (times.count, times.mean().as_micros())
}

#[test]
fn other_traffic_keeps_its_place_and_no_fault_counts_it() {
    let mut rig =
        Rig::new(&["delay:50us@1", "down:1s@2"], |it| it.delay = Duration::from_micros(7));
    for line in ["> pfc", "> rc-send-only bth.psn=1", "< pfc", "> rc-send-only bth.psn=2", "> pfc"]
    {
        rig.feed(0, line);
    }
    assert_eq!(rig.bridge.hits().count(), 0);
    assert_eq!(rig.departures(), [(None, 7), (None, 7), (Some(1), 57), (None, 57)]);
}

#[test]
fn the_queue_paces_marks_and_drops_each_direction_apart() {
    let len = language::build("rc-send-only").unwrap().byte_len() as u64;
    let mut rig = Rig::new(&[], |it| {
        (it.rate, it.queue_bytes) = (Some(Rate::Bits(len as f64 * 8e5)), 4 * len);
        it.ecn_above = Some(len);
    });
    rig.feed(0, "> rc-send-only bth.psn=1..5 ip.ecn=2");
    assert_eq!(rig.bridge.queued(), Queued::Dropped);
    rig.feed(5, "< rc-send-only bth.psn=9 ip.ecn=2");
    rig.feed(10, "> rc-send-only bth.psn=6 ip.ecn=0");
    let expected = [(1, 10), (9, 15), (2, 20), (3, 30), (4, 40), (6, 50)];
    assert_eq!(rig.departures(), expected.map(|(psn, time)| (Some(psn), time)));
    let marks: Vec<_> = rig.out.iter().filter_map(|it| Packet::new(it).get(Ipv4::ECN)).collect();
    assert_eq!(marks, [2, 2, 2, 3, 3, 0]);
    let counts = rig.bridge.counts()[0];
    assert_eq!([counts.marked, counts.unmarkable, counts.peak_queue_bytes], [2, 1, 4 * len]);
}

#[test]
fn a_rate_of_400_gbps_loses_nothing_to_rounding() {
    let mut rig = Rig::new(&[], |it| it.rate = Some(Rate::Bits(400e9)));
    rig.feed(0, "> rc-send-only bth.psn=1..10000");
    rig.run_to(u64::MAX);
    let end = rig.out.iter().last().unwrap().time.0;
    assert!(end.abs_diff(rig.out.byte_len() as u64 * 8 / 400) <= 1, "{end}");
}

#[test]
fn answers_are_timed_without_the_bridges_own_delay() {
    let faults =
        ["burst:2@2 if direction == request", "ip.ecn=3@5", "drop@6 if direction == request"];
    let mut rig = Rig::new(&faults, |it| it.delay = Duration::from_micros(100));
    rig.feed(0, "> rc-send-only bth.psn=1..3");
    rig.feed(10, "> rc-send-only bth.psn=4..5");
    rig.feed(113, "< rc-ack bth.psn=2 aeth.syndrome=nak-psn-sequence");
    rig.feed(220, "> rc-send-only bth.psn=2..5");
    rig.feed(900, "> rc-send-only bth.psn=2..5");
    let [burst, mark, again] = rig.bridge.reactions() else { panic!() };
    assert_eq!([burst.nak, burst.resend].map(micros), [(1, 3), (1, 7)]);
    assert_eq!((burst.resent_behind, burst.first_frame), (1, Some(2)));
    assert_eq!([mark.nak.count, mark.resend.count, mark.resend_without_nak.count], [0; 3]);
    assert_eq!([again.nak, again.resend_without_nak].map(micros), [(0, 0), (1, 680)]);
}

#[test]
fn a_lost_nak_and_a_lost_response_end_in_resends_without_a_nak() {
    let mut rig = Rig::new(&["drop@1", "drop@3", "drop if kind == rc-read-response-only"], |_| {});
    rig.feed(0, "> rc-send-only bth.psn=1..2");
    rig.feed(4, "< rc-ack bth.psn=1 aeth.syndrome=nak-psn-sequence");
    rig.feed(500, "> rc-send-only bth.psn=1..2");
    rig.feed(600, "> rc-read-request bth.psn=3");
    rig.feed(610, "< rc-read-response-only bth.psn=3");
    rig.feed(910, "> rc-read-request bth.psn=3");
    let times = rig.bridge.reactions().iter().map(|it| [it.nak, it.resend, it.resend_without_nak]);
    let none = (0, 0);
    let expected = [[(1, 4), none, (1, 500)], [none, none, (1, 496)], [none, none, (1, 300)]];
    assert_eq!(times.map(|it| it.map(micros)).collect::<Vec<_>>(), expected);
}

#[test]
fn each_limit_is_kept_and_counted() {
    let mut rig = Rig::new(&["drop@all"], |_| {});
    rig.feed(0, &format!("> rc-send-only bth.psn=1..{}", MAX_FOLLOWED_HITS + 5));
    assert_eq!(rig.bridge.reactions()[0].given_up, 5);

    let (mut rig, bytes) = (Rig::new(&[], |it| it.delay = Duration::MAX), vec![0; 1 << 20]);
    for _ in 0..MAX_WAITING_BYTES >> 20 {
        rig.bridge.receive(Timestamp(0), Record::new(Link::ETHERNET, &bytes), &mut rig.out);
    }
    assert_eq!((rig.bridge.counts()[0].past_limit, rig.bridge.queued()), (1, Queued::Dropped));

    let mut shape = Shape::default();
    shape.queue_bytes = MAX_QUEUE_BYTES + 1;
    assert!(Bridge::new(shape, Faults::new(0)).is_err());
}

/// A responder behind side B.
struct Behind(Bridge, Peer);

impl Behind {
    fn deliver(&mut self, now: Timestamp, mut leaving: Batch, out: &mut Batch) {
        while !leaving.is_empty() {
            let mut answers = Batch::new();
            for frame in std::mem::take(&mut leaving).iter() {
                match frame.interface {
                    0 => _ = self.1.receive(now, frame, &mut answers),
                    _ => _ = out.push(frame),
                }
            }
            for mut answer in answers.iter() {
                answer.interface = 1;
                self.0.receive(now, answer, &mut leaving);
            }
        }
    }
}

impl Participant for Behind {
    fn receive(&mut self, now: Timestamp, frame: Record<'_>, out: &mut Batch) {
        let mut leaving = Batch::new();
        self.0.receive(now, frame, &mut leaving);
        self.deliver(now, leaving, out);
    }

    fn advance(&mut self, now: Timestamp, out: &mut Batch) {
        let mut leaving = Batch::new();
        self.0.advance(now, &mut leaving);
        self.deliver(now, leaving, out);
    }

    fn deadline(&self) -> Option<Timestamp> {
        self.0.deadline()
    }
}

#[test]
fn dcqcn_keeps_a_marking_queue_busy_and_short_on_slow_links_and_fast_ones() {
    const FRAMES: u64 = 6000;
    // Only the ratio of the two rates matters. The runs are short, and include the first overshoot.
    for (line, rate) in [(20e6, 10e6), (10e9, 1e9), (10e9, 100e6)] {
        let (mut load, mut peer) = (LoadConfig::new(Workload::Write, path()), Config::default());
        (load.count, load.size, load.qp.mtu) = (Some(FRAMES / 16), 16 << 10, 1024);
        (load.dcqcn, load.path.traffic_class) = (Some(DcqcnSettings::new(line as u64)), 2);
        (load.qp.ack_timeout, peer.cm_port) = (Some(Duration::from_secs(4)), load.cm_port);
        let rig =
            Rig::new(&[], |it| (it.rate, it.ecn_above) = (Some(Rate::Bits(rate)), Some(32 << 10)));
        let behind = Behind(rig.bridge, Peer::new(peer).unwrap());
        let mut link = Simulation::new(Load::new(load).unwrap(), behind, 0);
        link.run();
        let share = link.near.summary().goodput() as f64 / rate;
        let counts = link.far.0.counts()[0];
        assert!(share > 0.7, "{line} through {rate}: {share}");
        assert!(counts.dropped_by_queue == 0 && counts.peak_queue_bytes < 160 << 10, "{counts:?}");
    }
}

const HARMS: [&str; 10] = [
    "drop",
    "burst:3",
    "down:20us",
    "dup",
    "delay:15us",
    "icrc=bad",
    "flip=9000.0",
    "swap",
    "hold:2",
    "hold:30us",
];
/// Those before it change no order.
const FIRST_REORDERING: usize = 7;

proptest! {
    #![proptest_config(crate::properties::seeded(256))]

    #[test]
    fn every_frame_is_accounted_for(
        harms in prop::collection::vec((0..HARMS.len(), 1..60u32), 0..4),
        delay in 0..20u64,
        rate in prop::option::of(1e4..1e6),
        queue in 1..600u64,
        arrivals in prop::collection::vec((0..8u64, any::<bool>(), 0..5u8), 0..80),
    ) {
        let faults: Vec<_> = harms.iter().map(|(harm, share)| format!("{}@{share}%", HARMS[*harm])).collect();
        let mut rig = Rig::new(&faults.iter().map(String::as_str).collect::<Vec<_>>(), |it| {
            (it.delay, it.rate) = (Duration::from_micros(delay), rate.map(Rate::Frames));
            (it.queue_bytes, it.ecn_above) = (queue, Some(queue / 2));
        });
        let (mut now, mut others) = (0, 0);
        for (psn, (gap, is_back, sort)) in arrivals.iter().enumerate() {
            let kind = if *sort == 0 { "pfc".to_owned() } else { format!("rc-send-only ip.ecn=2 bth.psn={psn}") };
            (now, others) = (now + gap, others + usize::from(*sort == 0));
            rig.feed(now, &format!("{} {kind}", if *is_back { '<' } else { '>' }));
            let unsettled = rig.bridge.counts().map(|it| {
                it.received + it.duplicated - it.forwarded - it.dropped_by_fault - it.dropped_by_queue
            });
            // A held frame may stand for several copies.
            prop_assert!(unsettled.iter().sum::<u64>() >= rig.bridge.waiting() as u64);
        }
        rig.bridge.release(Timestamp(now * 1000), &mut rig.out);
        prop_assert_eq!((rig.bridge.waiting(), rig.bridge.deadline()), (0, None));
        prop_assert_eq!(rig.out.iter().filter(|it| Packet::new(*it).bth().is_none()).count(), others);

        for (side, counts) in (0..).zip(rig.bridge.counts()) {
            let left: Vec<_> = rig.out.iter().filter(|frame| frame.interface == side).collect();
            let came = arrivals.iter().filter(|(_, is_back, _)| u32::from(*is_back) == side).count();
            prop_assert_eq!((counts.received, counts.forwarded), (came as u64, left.len() as u64));
            let gone = counts.forwarded + counts.dropped_by_fault + counts.dropped_by_queue;
            prop_assert_eq!(counts.received + counts.duplicated, gone);
            let psns: Vec<_> = left.iter().filter_map(|it| Packet::new(*it).get(Bth::PSN)).collect();
            prop_assert!(psns.iter().all(|psn| u32::from(arrivals[*psn as usize].1) == side));
            prop_assert!(psns.is_sorted() || harms.iter().any(|(harm, _)| *harm >= FIRST_REORDERING));
        }
    }
}
