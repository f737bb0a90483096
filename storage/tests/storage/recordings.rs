//! The ground truth in the recordings' README.

use std::time::Duration;

use ibraw_storage::{Io, ProblemKind, Report, Tracker};

use crate::{RECORDINGS, byte_offset, pattern, recording};

/// For each recording: its two writes as offset and length, the frames that end its failed commands,
/// the last failure, and other operations that it must list.
type Truth = ([(u64, u64); 2], &'static [u64], &'static str, &'static [&'static str]);
const TRUTHS: [Truth; 6] = [
    (
        [(8 * 512, 4096), (256 * 512, 32768)],
        &[182],
        "nvme read of 4096 bytes at LBA 32768: internal-error (0x6006), more, do not retry",
        &["connect", "identify", "flush", "property-set"],
    ),
    (
        [(16 * 512, 4096), (512 * 512, 24576)],
        &[60, 116, 195],
        "srp read of 512 bytes at LBA 32768: check-condition: illegal-request, lba-out-of-range (key 5, ASC 0x21, ASCQ 0x00)",
        &["inquiry", "report-luns"],
    ),
    (
        [(24 * 512, 4096), (1024 * 512, 40960)],
        &[62, 118, 205],
        "iser read of 512 bytes at LBA 32768: check-condition: illegal-request, lba-out-of-range (key 5, ASC 0x21, ASCQ 0x00)",
        &["login", "inquiry", "logout"],
    ),
    (
        [(0, 600), (8192, 49152)],
        &[114],
        "nfs lookup \"missing\": NFS3ERR_NOENT (2)",
        &["create", "readdirplus"],
    ),
    (
        [(0, 600), (8192, 49152)],
        &[169],
        "nfs open \"missing\" [sequence putfh open getfh access getattr]: NFS4ERR_NOENT (2) in open",
        &["open", "readdir", "destroy-session"],
    ),
    (
        [(0, 800), (4096, 36864)],
        &[30, 174, 174, 174],
        "smb create \"missing\": STATUS_OBJECT_NAME_NOT_FOUND (0xc0000034)",
        &["negotiate", "tree-connect", "logoff"],
    ),
];

#[test]
fn every_operation_error_and_byte_is_found() {
    for ((name, protocol, tag), (writes, failures, error, others)) in
        RECORDINGS.into_iter().zip(TRUTHS)
    {
        let report = Report::of(recording(name).iter());
        assert_eq!(report.problems, [], "{name}");
        let first_write =
            report.ios.iter().position(|io| io.op == "write" && io.bytes > 0).unwrap();
        let moved =
            report.ios[first_write..].iter().filter(|io| io.place.is_some() && io.ok == Some(true));
        let found: Vec<_> =
            moved.map(|io| (&*io.op, byte_offset(io).unwrap(), io.data.head().to_vec())).collect();
        let expected =
            ["write", "read"].map(|op| writes.map(|(at, len)| (op, at, pattern(tag, at, len))));
        assert!(found == expected.concat(), "{name}");

        let failed: Vec<_> = report.ios.iter().filter(|io| io.ok == Some(false)).collect();
        assert_eq!(
            failed.iter().map(|io| io.completion.unwrap()).collect::<Vec<_>>(),
            failures,
            "{name}"
        );
        assert!(failed.iter().any(|io| format!("{io}: {}", io.status) == error), "{failed:#?}");
        assert!(others.iter().all(|op| report.ios.iter().any(|io| io.op == *op)), "{name}");
        for io in report.ios.iter().filter(|io| io.bytes > 0) {
            assert_eq!((io.protocol, &io.holes[..]), (Some(protocol), &[][..]), "{name}: {io}");
        }
    }
}

#[test]
fn leaving_the_data_out_changes_nothing_else() {
    for (name, ..) in RECORDINGS {
        let frames = recording(name);
        let mut expected = Report::of(frames.iter()).ios;
        expected.iter_mut().for_each(|io| io.data = Default::default());
        assert_eq!(Report::with(Tracker::new(), frames.iter()).ios, expected, "{name}");
    }
}

#[test]
fn the_slow_disk_is_slow_in_the_target() {
    let report = Report::of(recording("nvme-slow-disk").iter());
    let queue = |qp| report.summaries.iter().find(|queue| queue.ends[1].qp == Some(qp)).unwrap();
    let (fast, slow) = (queue(0x3d), queue(0x3f));
    assert!((150..155).contains(&slow.target_percentile(50.0).unwrap().as_millis()));
    assert!(fast.percentile(100.0).unwrap() < Duration::from_millis(10));
    assert!(fast.throughput().unwrap() > 20.0 * slow.throughput().unwrap());
    assert_eq!((slow.max_depth, slow.mean_depth()), (1, Some(1.0)));
}

#[test]
fn a_stall_is_recovery_at_both_ends_of_the_loss() {
    for name in ["nvme-mtu-initiator", "nvme-mtu-target"] {
        let report = Report::of(recording(name).iter());
        let is_stalled = |io: &&Io| io.timing.is_some_and(|timing| !timing.recovery.is_zero());
        let [read] = report.ios.iter().filter(is_stalled).collect::<Vec<_>>()[..] else {
            panic!("{name}")
        };
        let timing = read.timing.unwrap();
        assert_eq!((read.frame, timing.recovery.as_secs()), (139, 8), "{name}");
        assert!(timing.target + timing.transfer < Duration::from_millis(5), "{name}");
        assert_eq!((*read.data.head()).to_vec(), pattern("LOSS", 0, 8192));
        assert_eq!(report.problems, []);
    }
}

#[test]
fn the_stale_key_is_found_with_both_frames() {
    let report = Report::of(recording("nvme-stale-rkey").iter());
    let [problem] = &report.problems[..] else { panic!("{:?}", report.problems) };
    assert_eq!((problem.kind, problem.frame), (ProblemKind::StaleKey, 139));
    assert!(problem.message.starts_with("R_Key 0x6149c is used after frame 136 invalidated it"));
    let write = report.ios.iter().find(|io| io.frame == 139).unwrap();
    assert_eq!((write.protocol, &*write.status), (None, "refused with nak-remote-access"));
}
