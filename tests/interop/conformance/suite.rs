//! The suite against soft-RoCE, run as the manual tells a user to.

use ibraw_tests::manual::Page;
use ibraw_tests::{Job, Place, Run, RxeLab, compile_c};

use crate::PATIENT;

/// The cases in which both sides keep to the protocol.
const FAULT_FREE: &str = "rc-send rc-write rc-read rc-fetch-add rc-cmp-swap rc-msn rc-limited-pkey \
    uc-write ud-send cm-connect cm-lost-rtu cm-reject-port cm-reject-consumer";

const PRINT_JUNIT: &str = "
import sys, xml.etree.ElementTree as xml
for case in xml.parse(sys.argv[1]).iter('testcase'):
    print('ok    ' if case.find('failure') is None else 'FAILED', case.get('name'))
";

/// The first column of the manual's table of differences, for requesters or for responders.
pub(crate) fn documented_differences(for_requesters: bool) -> Vec<String> {
    let manual = Page::read("docs/conformance.md").text;
    let section =
        manual.split("\n## ").find(|section| section.starts_with("Where Linux differs")).unwrap();
    section
        .lines()
        .filter_map(|row| row.strip_prefix("| `")?.split('`').next())
        .filter(|name| name.starts_with("requester-") == for_requesters)
        .map(str::to_owned)
        .collect()
}

pub(crate) fn start_exported_target(lab: &RxeLab) -> Job {
    lab.ibraw("run --export suite").run();
    compile_c(
        lab.path("suite/ibraw-target.c"),
        lab.path("suite/ibraw-target"),
        &["-libverbs", "-lrdmacm"],
    );
    let target = lab.guest().command("suite/ibraw-target").arg("listen").start();
    target.wait_for("ok cm-port=7175");
    target
}

#[test]
fn linux_passes_all_but_the_documented_cases() {
    let lab = RxeLab::single();
    let _target = start_exported_target(&lab);
    let differences = documented_differences(false);
    let skips = differences.iter().flat_map(|name| ["--skip", name]);
    let count = lab.ibraw("run --list").run().lines().filter(|line| !line.starts_with(' ')).count();
    for address in [lab.guest().ipv4, lab.guest().ipv6] {
        let mut run = lab.ibraw(&format!("run --suite -i tap0 {PATIENT} --var peer={address}"));
        assert_eq!(run.args(skips.clone()).run().lines().count(), count - differences.len());
    }
}

#[test]
fn linux_fails_the_documented_cases_as_the_manual_says() {
    let lab = RxeLab::single();
    let _target = start_exported_target(&lab);
    // One of them ends in silence, which takes all of this time.
    let mut run =
        lab.ibraw("run --suite -i tap0 --within 20s --var peer=10.77.0.2 --junit results.xml");
    let run = run.args(documented_differences(false)).finish().exits(1);
    let failed: Vec<_> =
        run.stdout.lines().filter_map(|line| line.strip_prefix("FAILED ")).collect();
    assert_eq!(failed, documented_differences(false), "{}", run.stderr);
    for symptom in
        ["nak-remote-operational", "did not come within", "nak-psn-sequence", "after (5 bytes)"]
    {
        assert!(run.stderr.contains(symptom), "{}", run.stderr);
    }
    assert_eq!(lab.command("python3").args(["-c", PRINT_JUNIT, "results.xml"]).run(), run.stdout);
}

#[test]
fn check_finds_no_error_in_the_fault_free_cases() {
    let lab = RxeLab::single();
    let _target = start_exported_target(&lab);
    lab.ibraw(&format!(
        "run --suite {FAULT_FREE} -i tap0 {PATIENT} --var peer=10.77.0.2 -w clean.pcap"
    ))
    .run();
    lab.assert_check_finds_no_error("clean.pcap");

    lab.ibraw(&format!(
        "run --suite rc-bad-icrc -i tap0 {PATIENT} --var peer=10.77.0.2 -w bad.pcap"
    ))
    .run();
    assert!(lab.ibraw("check bad.pcap").finish().exits(1).stdout.contains("bad-icrc"));
}
