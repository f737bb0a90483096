//! The manual's scripts, against Linux's NVMe and SRP targets.

use std::sync::Once;

use ibraw_tests::manual::Page;
use ibraw_tests::{Place, Run, RxeLab, repository};

/// The emulated guest may take long to set a queue up.
const OPTIONS: &str = "-i tap0 --var peer=10.77.0.2 --within 60s";

fn lab() -> RxeLab {
    static TARGETS: Once = Once::new();
    let lab = RxeLab::single();
    TARGETS.call_once(|| {
        let image = std::env::var("LAB_IMAGE").expect("run the suite with tests/interop.sh");
        let script = repository().join("tests/interop/storage/targets.sh");
        lab.guest().command("sh").arg(script).arg(image).run();
        Page::read("docs/io.md").save_files(lab.folder());
    });
    lab
}

/// The disk itself shows that the block arrived, and `io` must find the same bytes in the recording.
fn writes_and_reads_back(protocol: &str, disk: &str) {
    let lab = lab();
    lab.ibraw(&format!("run {protocol}.ibs {OPTIONS} -w {protocol}.pcap")).run();
    let copy = lab.path(&format!("{protocol}.block"));
    let words = format!("if={disk} of={} iflag=direct skip=8 count=1", copy.display());
    lab.guest().command("dd").words(&words).run();
    let block = std::fs::read(copy).unwrap();
    assert!(block.len() == 512 && block.iter().any(|byte| *byte != 0));

    let lines = lab.ibraw(&format!("io {protocol}.pcap --format json --extract {protocol}")).run();
    let commands =
        lines.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let commands: Vec<_> = commands.filter(|command| command["lba"] == 8).collect();
    assert_eq!(
        commands.iter().map(|command| &command["op"]).collect::<Vec<_>>(),
        ["write", "read"]
    );
    for command in commands {
        assert_eq!((&command["protocol"], &command["ok"]), (&protocol.into(), &true.into()));
        assert_eq!(std::fs::read(lab.path(command["file"].as_str().unwrap())).unwrap(), block);
    }
    lab.assert_check_finds_no_error(&format!("{protocol}.pcap"));
}

#[test]
fn a_script_writes_a_block_over_nvme() {
    writes_and_reads_back("nvme", "/dev/ram0");
}

#[test]
fn a_script_writes_a_block_over_srp() {
    writes_and_reads_back("srp", "/dev/ram1");
}

#[test]
fn check_names_the_reason_of_an_illegal_nvme_login() {
    let lab = lab();
    std::fs::write(lab.path("deep.ibs"), "connect ip.dst=$peer port=4420 nvme_cm_req.recfmt=9")
        .unwrap();
    lab.ibraw(&format!("run deep.ibs {OPTIONS} -w deep.pcap")).finish();
    let report = lab.ibraw("check deep.pcap").finish().stdout;
    assert!(report.contains("NVMe reason 0x2, invalid-record-format"), "{report}");
}
