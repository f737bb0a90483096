//! The suite's cases for requesters, against soft-RoCE.

use ibraw_tests::{Place, Run, RxeLab};

use crate::PATIENT;
use crate::suite::{documented_differences, start_exported_target};

#[test]
fn linux_passes_all_but_the_documented_cases() {
    let lab = RxeLab::single();
    let _target = start_exported_target(&lab);
    let differences = documented_differences(true);
    let skips = differences.iter().flat_map(|name| ["--skip", name]);
    let listing = lab.ibraw("run --list requester-").run();
    let count = listing.lines().filter(|line| !line.starts_with(' ')).count();
    for address in [lab.guest().ipv4, lab.guest().ipv6] {
        let mut run =
            lab.ibraw(&format!("run --suite requester- -i tap0 {PATIENT} --var peer={address}"));
        assert_eq!(run.args(skips.clone()).run().lines().count(), count - differences.len());
    }
}

#[test]
fn linux_fails_the_documented_cases_as_the_manual_says() {
    let lab = RxeLab::single();
    let _target = start_exported_target(&lab);
    // One of them ends in silence, which takes all of this time.
    let mut run = lab.ibraw("run --suite -i tap0 --within 10s --var peer=10.77.0.2");
    let run = run.args(documented_differences(true)).finish().exits(1);
    let failed: Vec<_> =
        run.stdout.lines().filter_map(|line| line.strip_prefix("FAILED ")).collect();
    assert_eq!(failed, documented_differences(true), "{}", run.stderr);
    for symptom in ["unread-events=1", "expect rc-read-request", "assert slowed > 3 * plain"] {
        assert!(run.stderr.contains(symptom), "{}", run.stderr);
    }
}

#[test]
fn check_finds_no_error_in_the_fault_free_cases() {
    let lab = RxeLab::single();
    let _target = start_exported_target(&lab);
    let names = ["send", "write", "uc", "fetch", "cmp", "read-uses", "fence", "cm-connect"];
    lab.ibraw(&format!("run --suite -i tap0 {PATIENT} --var peer=10.77.0.2 -w requester.pcap"))
        .args(names.map(|name| format!("requester-{name}")))
        .run();
    lab.assert_check_finds_no_error("requester.pcap");
}

#[test]
fn the_target_refuses_a_bad_command_and_takes_the_next() {
    let lab = RxeLab::single();
    let _target = start_exported_target(&lab);
    let script = "include suite/setup/requester.ibs
        repeat 4 as n
            if n == 0
                let command=dump
            else if n == 1
                let command=post,len=9999999
            else if n == 2
                let command=post,colour=red
            else
                let command=disconnect
            end
            on control send rc-send payload=text:$command
            on control expect rc-send bth.psn=$peer_psn
            on control send rc-ack
            on control ignore rc-send bth.dest_qp=$qpn bth.psn=$bth.psn
            assert payload[0..6] == text:error,
        end
        include suite/setup/pending.ibs";
    std::fs::write(lab.path("refused.ibs"), script).unwrap();
    lab.ibraw(&format!("run refused.ibs -i tap0 {PATIENT} --var peer=10.77.0.2")).run();

    let line = format!("run --suite requester-fence -i tap0 {PATIENT} --var peer=10.77.0.2");
    let datagrams = lab.ibraw(&line).args(["--var", "type=ud"]).finish().exits(1);
    assert!(datagrams.stderr.contains("consumer-reject"), "{}", datagrams.stderr);
}
