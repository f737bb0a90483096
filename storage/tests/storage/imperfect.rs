//! The recordings as a worse recorder would have made them.

use std::borrow::Cow;

use ibraw_packets::headers::{Operation, Position};
use ibraw_packets::{Batch, Kind, Packet, Record, edit};
use ibraw_storage::{Dissector, Io, ProblemKind, Report, Tracker};

use crate::{RECORDINGS, recording};

/// What must not depend on the frames' numbers and order.
fn essence(report: &Report) -> Vec<(String, Option<bool>, Cow<'_, [u8]>)> {
    let mut all: Vec<_> =
        report.ios.iter().map(|io| (io.to_string(), io.ok, io.data.head())).collect();
    all.sort();
    all
}

fn is_mad(frame: &Record<'_>) -> bool {
    matches!(Packet::new(*frame).kind(), Kind::Mad(_))
}

#[test]
fn without_the_set_up_the_protocol_can_be_given() {
    for (name, protocol, _) in RECORDINGS {
        let frames = recording(name);
        let late = || frames.iter().filter(|frame| !is_mad(frame));
        let report = Report::with(Tracker::new().assuming(protocol).keeping_data(), late());
        assert!(essence(&report) == essence(&Report::of(frames.iter())), "{name}");
        assert!(
            Report::of(late()).ios.iter().all(|io| io.protocol.is_none() && io.ok == Some(true))
        );
    }
}

#[test]
fn repeated_and_reordered_frames_change_nothing() {
    for (name, ..) in RECORDINGS {
        let frames = recording(name);
        let whole = Report::of(frames.iter());
        for seed in 0..10 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut mixed: Vec<_> =
                frames.iter().flat_map(|frame| vec![frame; 1 + random.usize(..5) / 4]).collect();
            for pair in mixed.chunks_exact_mut(2).filter(|pair| !pair.iter().any(is_mad)) {
                if random.bool() {
                    pair.swap(0, 1);
                }
            }
            let report = Report::of(mixed);
            assert!(essence(&report) == essence(&whole), "{name}, seed {seed}");
            assert_eq!(report.problems, [], "{name}, seed {seed}");
        }
    }
}

/// Whatever one frame is missing, each byte is right or else in a hole.
#[test]
fn a_missing_frame_leaves_a_hole_and_never_wrong_bytes() {
    for (name, ..) in RECORDINGS {
        let frames = recording(name);
        let whole = Report::of(frames.iter());
        for (missing, dropped) in frames.iter().map(Packet::new).enumerate() {
            if dropped.payload().len() < 512 {
                continue;
            }
            let blank = Record::new(dropped.record().link, &[]);
            let report = Report::of(
                frames
                    .iter()
                    .enumerate()
                    .map(|(at, frame)| if at == missing { blank } else { frame }),
            );
            let has_data = |io: &&Io| io.protocol.is_some() && io.bytes > 0 && io.ok == Some(true);
            for io in report.ios.iter().filter(has_data) {
                let right =
                    whole.ios.iter().find(|other| other.frame == io.frame).unwrap().data.head();
                assert!(
                    io.data.kept().all(|(at, bytes)| right[at as usize..].starts_with(bytes)),
                    "{name}: {io}"
                );
                assert_eq!(
                    (io.bytes, &io.holes),
                    (right.len() as u64, &io.data.unkept(io.bytes)),
                    "{name}: {io}"
                );
            }
            let holes: Vec<_> = report.ios.iter().flat_map(|io| &io.holes).collect();
            if dropped.position() == Some(Position::Middle)
                && dropped.operation() != Some(Operation::Send)
            {
                assert_eq!(
                    holes.iter().map(|hole| hole.end - hole.start).collect::<Vec<_>>(),
                    [4096],
                    "{name}"
                );
            }
            assert!(
                report.problems.iter().all(|problem| problem.kind == ProblemKind::Unreadable),
                "{name}"
            );
        }
    }
}

#[test]
fn snapped_frames_give_the_commands_with_holes() {
    for (name, ..) in RECORDINGS {
        let frames = recording(name);
        let snapped = frames.iter().map(|mut frame| {
            frame.bytes = &frame.bytes[..frame.bytes.len().min(512)];
            frame
        });
        let (report, whole) = (Report::of(snapped), Report::of(frames.iter()));
        assert_eq!(report.ios.len(), whole.ios.len(), "{name}");
        for (index, (io, full)) in report.ios.iter().zip(&whole.ios).enumerate() {
            // The last response of an SMB compound can lie wholly past the cut.
            let is_third = index >= 2 && whole.ios[index - 2].frame == full.frame;
            assert_eq!(io.to_string(), full.to_string(), "{name}");
            assert!(io.ok == full.ok || (is_third && io.ok.is_none()), "{name}: {io:?}");
        }
        assert!(
            report
                .ios
                .iter()
                .all(|io| io.bytes <= 512 || io.ok != Some(true) || !io.holes.is_empty())
        );
        assert_eq!(report.problems, [], "{name}");
    }
}

#[test]
fn one_direction_shows_no_failure_and_no_problem() {
    for (name, protocol, _) in RECORDINGS {
        let frames = recording(name);
        for source in ["10.77.0.2", "10.77.0.3"].map(|ip| ip.parse::<std::net::IpAddr>().unwrap()) {
            let own =
                frames.iter().filter(|frame| Packet::new(*frame).addresses().unwrap().0 == source);
            let report = Report::with(Tracker::new().assuming(protocol), own);
            assert!(report.ios.iter().all(|io| io.ok.is_none()), "{name}");
            assert_eq!(report.problems, [], "{name}");
        }
    }
}

#[test]
fn a_packet_with_a_wrong_icrc_is_not_believed() {
    let frames = recording("nvme-rdma");
    let mut damaged = Batch::new();
    for frame in frames.iter() {
        if frame.bytes.len() > 4096 {
            damaged.push(frame)[2000] ^= 1;
        }
        damaged.push(frame);
    }
    assert!(essence(&Report::of(damaged.iter())) == essence(&Report::of(frames.iter())));
}

#[test]
fn damaged_headers_give_problems_and_no_panic() {
    for (name, protocol, _) in RECORDINGS {
        let (frames, mut malformed) = (recording(name), 0);
        for seed in 0..20 {
            let (mut random, mut hostile) = (fastrand::Rng::with_seed(seed), Batch::new());
            for frame in frames.iter() {
                let bytes = hostile.push(frame);
                if !is_mad(&frame) && bytes.len() > 66 && random.u8(..4) == 0 {
                    let at = random.usize(54..bytes.len().min(200) - 8);
                    bytes[at..at + random.usize(1..=4)].fill([0, 0x7f, 0xff][random.usize(..3)]);
                    edit::reseal(frame.link, bytes);
                }
            }
            let report = Report::of(hostile.iter());
            malformed += report
                .problems
                .iter()
                .filter(|problem| problem.kind == ProblemKind::Malformed)
                .count();
            assert!(
                report
                    .ios
                    .iter()
                    .all(|io| io.to_string().bytes().all(|byte| (b' '..=b'~').contains(&byte)))
            );
            let mut dissector = Dissector::new().assuming(protocol);
            hostile.iter().for_each(|frame| dissector.read(&mut Packet::new(frame)));
        }
        assert!(malformed > 0, "{name}");
    }
}
