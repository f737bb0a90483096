//! The suite from the command line, on devices that are not `ibraw-target listen`.

use ibraw_tests::{HOST, Netns, Place, Run, RxeLab, Target};

use crate::PATIENT;

/// The first word of each result, and its case.
fn results(printed: &str) -> Vec<String> {
    let start = |line: &str| {
        line.split([' ', ':']).filter(|it| !it.is_empty()).take(2).collect::<Vec<_>>().join(" ")
    };
    printed.lines().map(start).collect()
}

#[test]
fn linux_passes_on_qps_that_a_reset_command_hands_out() {
    let lab = RxeLab::single();
    let mut target = Target::start(lab.guest());
    for case in ["rc-psn-gap-again", "rc-read-segmented", "rc-bounds-read"] {
        let qp = target.qp(&format!("peer={} peer-qpn=0x11 psn=5", HOST.ipv4));
        let told = format!("a QP is made\npeer_qpn={} va={} rkey={}\n", qp.qpn, qp.va, qp.rkey);
        std::fs::write(lab.path(case), told).unwrap();
    }
    let printed = lab
        .ibraw(&format!("run --suite -i tap0 {PATIENT} --supports rc,write,read"))
        .words("rc-read-segmented rc-psn-gap-again rc-bounds-read rc-atomic --junit results.xml")
        .words("--var peer=10.77.0.2 --var qpn=0x11 --var psn=5 --var size=65536")
        .args(["--reset", "cat $IBRAW_CASE"])
        .run();
    assert_eq!(
        results(&printed),
        [
            "ok rc-read-segmented",
            "ok rc-psn-gap-again",
            "ok rc-bounds-read",
            "skip rc-atomic-unaligned"
        ]
    );
    let report = std::fs::read_to_string(lab.path("results.xml")).unwrap();
    assert!(report.contains("<skipped message=\"needs atomic"), "{report}");
}

#[test]
fn a_mistake_does_not_end_the_run_but_a_failed_reset_does() {
    let netns = Netns::veth();
    for (name, text) in [
        ("broken.ibs", "send rc-write reth.va=$va-1"),
        (
            "peek.ibs",
            "let target=fill=count\npeek $va+16 2\nassert memory == hex:1002 && fill == 1",
        ),
        ("atomic.ibs", "need atomic"),
    ] {
        std::fs::write(netns.path(name), text).unwrap();
    }
    let run = |scripts: &str, reset: &str| {
        let mut run = netns.ibraw(&format!("run {scripts} -i veth0 --var va=0 --lacks atomic"));
        run.args(["--reset", reset, "--peek", "printf '%02x %02x' $IBRAW_VA $IBRAW_LENGTH"])
            .finish()
    };
    // What a reset leaves running must not hold up the run.
    let reset = "sleep 3600 2>&- & echo $IBRAW_SETTINGS | sed s/count/1/";
    let all = run("broken.ibs peek.ibs atomic.ibs", reset).exits(2);
    assert_eq!(results(&all.stdout), ["ERROR broken.ibs", "ok peek.ibs", "skip atomic.ibs"]);
    assert!(all.stderr.contains("1 passed, 0 failed, 1 skipped"), "{}", all.stderr);

    for (scripts, reset, cause) in [
        ("atomic.ibs", "true", "nothing was tested"),
        ("peek.ibs peek.ibs", "exit 3", "the reset command failed before peek.ibs"),
        ("peek.ibs", "head -c 1048577 /dev/zero", "limit of 1048576 bytes"),
    ] {
        let refusal = run(scripts, reset).exits(2).stderr;
        assert!(refusal.contains(cause), "{refusal}");
    }
}
