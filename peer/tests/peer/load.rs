//! Loads against the peer, on simulated time.

use std::time::Duration;

use ibraw_check::{Report, Severity};
use ibraw_packets::edit::reseal;
use ibraw_packets::headers::{AtomicAckEth, AtomicEth, Bth, Opcode, Syndrome, Transport};
use ibraw_packets::language::Rate;
use ibraw_packets::mad::RejectReason;
use ibraw_packets::{Batch, Link, Packet, Psn, Timestamp};
use ibraw_peer::load::{Load, LoadConfig, Problem, Summary, Workload};
use ibraw_peer::{Access, Config, Ending, Event, Failure, Peer, QpSettings, Region, Status};
use proptest::prelude::*;

use crate::link::{DELAY, Simulation, Trouble, path};
use crate::properties::seeded;

const WORKLOADS: [Workload; 6] = {
    use Workload::*;
    [Write, Read, Send, FetchAdd, CmpSwap, Rping]
};

/// Four verified messages of 1,000 bytes on one QP, from PSN 100, at an MTU of 256.
fn simulation(
    workload: Workload,
    change: impl FnOnce(&mut LoadConfig, &mut Config),
) -> Simulation<Load, Peer> {
    let (mut load, mut peer) = (LoadConfig::new(workload, path()), Config::default());
    (load.count, load.verify, load.qp.mtu) = (Some(4), true, 256);
    load.size = load.size.min(1000);
    (peer.cm_port, peer.cm_psn) = (load.cm_port, Some(100));
    (peer.cm_qp.echo, peer.rping) = (workload == Workload::Send, workload == Workload::Rping);
    peer.region = Region::new(vec![0x5a; 4096]);
    change(&mut load, &mut peer);
    let seed = load.seed;
    Simulation::new(Load::new(load).unwrap(), Peer::new(peer).unwrap(), seed)
}

fn finish(link: &mut Simulation<Load, Peer>) -> Summary {
    link.run();
    assert!(link.near.is_done());
    link.near.summary()
}

/// The PSN and offset of the load's failure, and its problem.
#[track_caller]
fn failure(link: &mut Simulation<Load, Peer>) -> (Option<(u32, usize)>, Problem) {
    let failure = finish(link).failure.expect("it succeeded");
    (failure.place.map(|(psn, offset)| (psn.get(), offset)), failure.problem)
}

/// Inverts the lowest bit of a byte in the `nth` frame with this opcode, under a right ICRC. `at`
/// finds the byte in the frame.
fn flip(link: &mut Simulation<Load, Peer>, opcode: Opcode, nth: u32, at: fn(&Packet<'_>) -> usize) {
    let mut seen = 0;
    link.tamper = Box::new(move |_, bytes| {
        let packet = Packet::from_bytes(Link::ETHERNET, bytes);
        seen += u32::from(packet.get(Bth::OPCODE) == Some(opcode));
        if packet.get(Bth::OPCODE) == Some(opcode) && seen == nth {
            let at = at(&packet);
            bytes[at] ^= 1;
            reseal(Link::ETHERNET, bytes);
        }
    });
}

fn tenth_of_payload(packet: &Packet<'_>) -> usize {
    packet.end() - 4 - packet.padding().len() - packet.payload().len() + 10
}

proptest! {
    #![proptest_config(seeded(72))]

    #[test]
    fn every_workload_is_verified_over_a_lossy_link(
        workload in prop::sample::select(&WORKLOADS),
        (qps, depth, size, window) in (1..7u32, 1..6u32, 1..1400u32, 1..100u32),
        (lost, repeated, late) in (0..5u32, 0..3u32, 0..3u32),
        as_target: bool,
        seed: u64,
    ) {
        let mut link = simulation(workload, |load, peer| {
            (load.qps, load.window, load.seed, load.count) = (qps, window, seed, Some(8));
            load.size = if load.size == 8 { 8 } else { size };
            load.depth = Some(depth).filter(|_| !peer.rping);
            peer.as_target = as_target && !peer.rping;
            peer.cm_psn = Some(0xff_fff0);
        });
        link.trouble = Trouble { lost, repeated, late };
        let summary = finish(&mut link);
        let bytes = 8 * u64::from(qps * link.near.config().size);
        prop_assert_eq!(summary.failure, None);
        prop_assert_eq!((summary.bytes, summary.verified_bytes), (bytes, bytes));
        prop_assert!(summary.qps.iter().all(|qp| qp.messages == 8));
        let report = Report::of(link.recording.iter());
        let errors = report.findings.iter().filter(|it| it.severity == Severity::Error);
        prop_assert_eq!(errors.map(ToString::to_string).collect::<Vec<_>>(), [""; 0]);
    }
}

#[test]
fn the_figures_follow_from_the_links_delay() {
    let mut link = simulation(Workload::Write, |load, _| {
        (load.depth, load.verify, load.count, load.total) = (Some(1), false, None, Some(3500));
    });
    let summary = finish(&mut link);
    assert_eq!((summary.messages, summary.bytes, summary.verified_bytes), (4, 3500, 0));
    assert_eq!((summary.elapsed, summary.goodput()), (8 * DELAY, 700_000_000));
    let latency = summary.latency.unwrap();
    assert_eq!([latency.min, latency.p50, latency.max].map(|it| it.as_micros()), [10; 3]);
    assert_eq!((summary.counters.packets, link.far.connection_count()), (14, 0));
}

#[test]
fn a_wrong_byte_is_named_by_its_psn_and_offset() {
    use Opcode as Op;
    // A verified WRITE takes four PSNs, and its READ four more. READs follow four WRITEs of the pattern.
    for (workload, opcode, nth, place, returned) in [
        (Workload::Write, Op::RC_WRITE_MIDDLE, 4, (110, 522), Some(114)),
        (Workload::Read, Op::RC_READ_RESPONSE_LAST, 2, (123, 778), None),
        (Workload::Send, Op::RC_SEND_FIRST, 2, (104, 10), None),
    ] {
        let mut link = simulation(workload, |_, _| {});
        flip(&mut link, opcode, nth, tenth_of_payload);
        let (found_at, Problem::WrongByte { expected, found, returned_in }) = failure(&mut link)
        else {
            panic!("{workload}");
        };
        assert_eq!((found_at, expected ^ found), (Some(place), 1), "{workload}");
        assert!(returned.is_none_or(|psn| returned_in == Some(Psn::new(psn))));
        assert_eq!(link.far.connection_count(), 0);
    }
    let mut link = simulation(Workload::Rping, |_, _| {});
    flip(&mut link, Op::RC_WRITE_ONLY, 3, tenth_of_payload);
    assert!(matches!(failure(&mut link), (Some((_, 10)), Problem::WrongByte { .. })));
}

#[test]
fn wrong_atomics_are_found() {
    let original = |it: &Packet<'_>| it.layer(AtomicAckEth::LAYOUT, 0).unwrap().offset + 7;
    let addend = |it: &Packet<'_>| it.layer(AtomicEth::LAYOUT, 0).unwrap().offset + 19;
    let first = u64::from_le_bytes([0x5a; 8]);

    let mut link = simulation(Workload::CmpSwap, |_, _| {});
    flip(&mut link, Opcode::RC_ATOMIC_ACK, 2, original);
    let wrong = Problem::WrongValue { lowest: first, highest: first, found: first ^ 1 };
    assert_eq!(failure(&mut link), (Some((101, 0)), wrong));

    // The last addition adds nothing.
    let mut link = simulation(Workload::FetchAdd, |_, _| {});
    flip(&mut link, Opcode::RC_FETCH_ADD, 5, addend);
    assert_eq!(failure(&mut link).1, Problem::WrongSum { expected: first + 4, found: first + 3 });

    // Each of two QPs is told that it came second.
    let mut link = simulation(Workload::FetchAdd, |load, _| (load.qps, load.count) = (2, Some(1)));
    flip(&mut link, Opcode::RC_ATOMIC_ACK, 2, original);
    assert_eq!(failure(&mut link).1, Problem::RepeatedValue);
}

#[test]
fn a_peer_that_fails_the_load_is_named() {
    let fails = |workload, change: fn(&mut LoadConfig, &mut Config)| {
        failure(&mut simulation(workload, change))
    };
    assert_eq!(
        fails(Workload::Write, |_, peer| peer.cm_port = Some(1)),
        (None, Problem::Rejected(RejectReason::INVALID_SERVICE_ID))
    );
    assert_eq!(
        fails(Workload::Write, |_, peer| peer.region.access = Access::READ),
        (Some((100, 0)), Problem::Request(Status::Refused(Syndrome::NAK_REMOTE_ACCESS)))
    );
    assert_eq!(
        fails(Workload::Read, |load, _| load.size = 5000),
        (None, Problem::RegionTooSmall { has: 4096, needed: 5000 })
    );
    assert_eq!(
        fails(Workload::Send, |_, peer| peer.cm_qp.echo = false),
        (Some((100, 0)), Problem::NoReply)
    );
    assert_eq!(
        fails(Workload::Send, |_, peer| (peer.cm_qp.receives, peer.cm_qp.rnr_timer) = (Some(1), 0)),
        (Some((104, 0)), Problem::NeverReady)
    );

    let mut link = simulation(Workload::Write, |_, _| {});
    link.trouble.lost = 100;
    assert_eq!(failure(&mut link), (None, Problem::NoAnswer));

    for is_polite in [false, true] {
        let mut link = simulation(Workload::Write, |load, _| load.count = None);
        while link.near.summary().messages < 3 && link.step() {}
        let mut farewell = Batch::new();
        link.far.disconnect_all(link.now, &mut farewell);
        if is_polite {
            link.send(false, &farewell);
        } else {
            link.trouble.lost = 100;
        }
        let (place, problem) = failure(&mut link);
        let expected = match is_polite {
            true => Problem::Ended(Ending::Disconnected),
            false => Problem::Request(Status::RetriesExceeded),
        };
        assert_eq!((place.is_some(), problem), (true, expected));
    }
}

#[test]
fn rping_ends_a_connection_that_speaks_something_else() {
    let mut link =
        simulation(Workload::Send, |_, peer| (peer.cm_qp.echo, peer.rping) = (false, true));
    assert_eq!(failure(&mut link).1, Problem::Ended(Ending::Disconnected));
    let mut events = std::iter::from_fn(|| link.far.next_event());
    assert!(events.any(|it| matches!(it, Event::Failed { failure: Failure::NotRping, .. })));
}

#[test]
fn the_first_message_waits_for_the_start_and_the_last_for_the_duration() {
    let start = Timestamp(3_000_000_000);
    let mut link = simulation(Workload::Write, |load, _| {
        (load.start_at, load.count, load.verify) = (Some(start), None, false);
        (load.duration, load.depth) = (Some(Duration::from_millis(100)), Some(1));
        load.rate = Some(Rate::Frames(4000.0));
    });
    let summary = finish(&mut link);
    let is_write = |it: &Packet<'_>| it.get(Bth::OPCODE) == Some(Opcode::RC_WRITE_FIRST);
    let first = link.recording.iter().map(Packet::new).find(is_write).unwrap();
    assert_eq!((first.record().time, summary.late_by, summary.messages), (start, None, 101));

    let mut link = simulation(Workload::Write, |load, _| load.start_at = Some(Timestamp(0)));
    assert_eq!(finish(&mut link).late_by, Some(Duration::from_secs(1) + 2 * DELAY));
}

#[test]
fn a_thousand_qps_share_a_small_region_and_a_total_evenly() {
    let mut link = simulation(Workload::Write, |load, _| {
        (load.qps, load.size, load.count, load.total) = (1000, 64, None, Some(64 * 3000));
    });
    let summary = finish(&mut link);
    assert_eq!((summary.failure, summary.verified_bytes), (None, 64 * 3000));
    assert_eq!((summary.qps.len(), summary.region_slots), (1000, Some(64)));
    assert!(summary.qps.iter().all(|qp| qp.messages == 3));
    assert_eq!(link.far.connection_count(), 0);
}

#[test]
fn qps_that_were_made_out_of_band_need_no_cm() {
    for (transport, workload) in [
        (Transport::Rc, Workload::Write),
        (Transport::Uc, Workload::Write),
        (Transport::Ud, Workload::Send),
    ] {
        let mut link = simulation(workload, |load, peer| {
            let mut qp = QpSettings::default();
            (qp.transport, qp.mtu, qp.echo) = (transport, 256, transport == Transport::Ud);
            (peer.cm_port, peer.qp, load.cm_port, load.qp) = (None, Some(qp), None, qp);
            (load.verify, load.size) = (transport == Transport::Rc, 200);
            if workload == Workload::Write {
                (load.va, load.rkey) = (Some(Region::DEFAULT_VA + 8), Some(Region::DEFAULT_RKEY));
            }
        });
        let summary = finish(&mut link);
        assert_eq!((summary.failure, summary.messages), (None, 4));
        let changed = link.far.region().bytes.iter().rposition(|byte| *byte != 0x5a);
        assert_eq!(changed, (workload == Workload::Write).then_some(207));
    }
}
