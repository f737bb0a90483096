//! A bridge between ports in memory, and what `check` makes of its recording.

use std::time::Duration;

use ibraw_check::{Checker, Finding, Rule};
use ibraw_engine::bridge::Forwarder;
use ibraw_engine::check::Check;
use ibraw_engine::{Input, Job, Recorder};
use ibraw_packets::{Batch, Faults, Link, language};
use ibraw_peer::bridge::{Bridge, Shape};
use ibraw_rawqp::{Port, memory};

use crate::psns;

#[test]
fn the_live_check_and_that_of_the_recording_know_what_the_receiver_never_had() {
    let (folder, job) = (tempfile::tempdir().unwrap(), Job::new());
    let path = folder.path().join("both.pcapng");
    let ((a, mut requester), (b, mut responder)) =
        (memory::pair(Link::ETHERNET), memory::pair(Link::ETHERNET));
    let mut faults = Faults::new(0);
    for fault in ["drop@2 if direction == request", "drop@1 if direction == b-to-a", "hold:9@8"] {
        faults.add(fault).unwrap();
    }
    let bridge = Bridge::new(Shape::default(), faults).unwrap();
    let mut forwarder = Forwarder::new([Box::new(a), Box::new(b)], bridge, &job);
    forwarder.record(Recorder::new(&path, &job).unwrap()).unwrap();
    forwarder.check(Check::new(Checker::new(), Vec::<Finding>::new(), &job));

    // The RNR NAK asks for 655 ms, which a requester that never had it need not wait.
    for line in [
        "rc-send-only bth.psn=1..3",
        "rc-ack bth.psn=1 aeth.syndrome=0x20",
        "rc-send-only bth.psn=1..3",
        "rc-ack bth.psn=3",
    ] {
        let (port, hosts) = match line.starts_with("rc-ack") {
            true => (&mut responder, "ip.src=10.0.0.2 ip.dst=10.0.0.1"),
            false => (&mut requester, "ip.src=10.0.0.1 ip.dst=10.0.0.2"),
        };
        port.send(&language::build(&format!("{line} {hosts}")).unwrap()).unwrap();
    }
    forwarder.run(Some(Duration::ZERO)).unwrap();
    let (report, live, closed) = forwarder.finish();
    closed.unwrap();
    let arrived = [&mut responder, &mut requester].map(|port| {
        let mut frames = Batch::new();
        port.drain(&mut |frame| _ = frames.push(frame)).unwrap();
        psns(&frames)
    });
    assert_eq!(arrived, [vec![1, 3, 1, 2, 3], vec![3]]);
    assert!(report.totals().starts_with("8 frames received: 6 forwarded, 2 dropped by faults"));

    let mut check = Check::new(Checker::new(), Vec::new(), &Job::new());
    check.read(Input::open(&path, None, &Job::new()).unwrap()).unwrap();
    let (summary, findings) = check.finish();
    assert_eq!(live, Some((summary.clone(), findings.clone())));
    let touched = findings.iter().filter(|it| it.rule == Rule::BridgeFault).map(|it| it.frame);
    assert_eq!(touched.collect::<Vec<_>>(), [2, 4, 8]);
    assert_eq!((summary.frames, summary.errors), (8, 0), "{findings:?}");
    assert!(summary.to_string().starts_with("The bridge dropped 2 frames"), "{summary}");
}
