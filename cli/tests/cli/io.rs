//! `ibraw io`, and the storage protocols in other commands.

use serde_json::{Value, json};

use crate::harness::{Folder, assert_has, repository};

/// A folder that has the recording as `trace`.
fn with_recording(name: &str) -> Folder {
    let folder = Folder::new();
    folder.write(
        "trace",
        std::fs::read(repository(&format!("tests/captures/storage/{name}.pcap.zst"))).unwrap(),
    );
    folder
}

fn objects(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn at_frame(objects: &[Value], frame: u64) -> &Value {
    objects.iter().find(|object| object["frame"] == frame).unwrap()
}

#[test]
fn json_has_each_command_with_its_file() {
    let folder = with_recording("iser");
    let commands = objects(&folder.ok("io trace --format json --extract data"));
    let pick = |frame| {
        ["protocol", "op", "lba", "bytes", "ok", "file"]
            .map(|key| at_frame(&commands, frame)[key].clone())
    };
    let file =
        std::path::Path::new("data").join("00000167-iser-write-lba1024.bin").display().to_string();
    assert_eq!(json!(pick(167)), json!(["iser", "write", 1024, 40960, true, file]));
    assert_eq!(json!(pick(203)), json!(["iser", "read", 32768, 512, false, null]));
    let pattern: String =
        (0x80000..0x8a000).step_by(16).map(|at| format!("ISRA@{at:010x}\n")).collect();
    assert_eq!(folder.read(&file), pattern.as_bytes());
    let parts = ["target_ns", "transfer_ns", "recovery_ns"]
        .map(|key| at_frame(&commands, 167)[key].as_u64().unwrap());
    assert_eq!(at_frame(&commands, 167)["latency_ns"], parts.iter().sum::<u64>());

    folder.write(&file, "mine");
    folder.ok("io trace --extract data");
    assert_eq!(folder.read(&file), b"mine");
    assert_eq!(folder.read("data/00000167-iser-write-lba1024-2.bin"), pattern.as_bytes());
    assert_has(&folder.refused("io trace --extract trace"), &["cannot write trace"]);
}

#[test]
fn a_hole_shows_in_the_line_and_in_the_file_name() {
    let folder = with_recording("nvme-rdma");
    folder.ok("replay trace --fault drop@161 -w gap.pcap");
    let lines = folder.ok("io gap.pcap --extract data");
    assert_has(&lines, &["hole at bytes 8192 to 12287", "00000157-nvme-read-lba256.partial.bin"]);
    let data = folder.read("data/00000157-nvme-read-lba256.partial.bin");
    assert_eq!(
        (data.len(), &data[8192..12288], &data[12288..12304]),
        (32768, &[0; 4096][..], &b"NVMA@0000023000\n"[..])
    );
}

#[test]
fn a_late_capture_lists_plain_messages_until_its_protocol_is_given() {
    let folder = with_recording("nvme-rdma");
    folder.ok("replay trace --filter frame>=133&&frame<=182 -w late.pcap");
    let plain = folder.run("io late.pcap").exits(0);
    assert_has(&plain.text(), &["1 q1 rdma send from 10.77.0.3 bytes=4160"]);
    assert_has(&plain.stderr, &["--as"]);
    assert_has(
        &folder.ok("io late.pcap --as NVMe"),
        &["1 q1 nvme write lba=8", "identify", "FAILED: internal-error"],
    );
    assert_eq!(folder.ok("decode late.pcap --filter nvme_cqe"), "");
    assert_eq!(
        folder.ok("decode late.pcap --as nvme --filter nvme_cqe.dnr==1 --fields frame"),
        "50\n"
    );
    assert_has(&folder.refused("io late.pcap --as scsi"), &["nvme, srp, iser, nfs, smb, sdp"]);
}

#[test]
fn the_summary_names_the_slow_disk() {
    let folder = with_recording("nvme-slow-disk");
    let report = folder.run("io trace").exits(0).stderr;
    assert_has(
        report.lines().last().unwrap(),
        &["slowest", "10.77.0.2 QP 0x3f", "the target's median time 15"],
    );
    let queues = objects(&folder.ok("io trace --summary --format json"));
    assert_eq!(
        queues.iter().map(|queue| &queue["target_qp"]).collect::<Vec<_>>(),
        [0x3c, 0x3d, 0x3e, 0x3f]
    );
}

#[test]
fn a_cut_file_lists_what_came_before() {
    let folder = with_recording("srp");
    folder.ok("replay trace -w whole.pcap");
    folder.write("cut.pcap", &folder.read("whole.pcap")[..40_000]);
    assert_has(
        &folder.run("io cut.pcap").exits(2).text(),
        &["160 q1 srp write lba=16", "unfinished"],
    );
}

#[test]
fn check_reports_failed_commands_stale_keys_and_reasons() {
    let findings = |name: &str, flags: &str, rule: &str| {
        let all = objects(
            &with_recording(name).run(&format!("check trace --format json {flags}")).text(),
        );
        all.into_iter().filter(|object| object["rule"] == rule).collect::<Vec<_>>()
    };
    let frames = |name, flags, rule| {
        findings(name, flags, rule).iter().map(|it| it["frame"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(frames("srp", "", "io-error"), [60, 116, 195]);
    assert_eq!(frames("srp", "--filter frame>150", "io-error"), [195]);
    assert_eq!(frames("nfs4-rdma", "", "io-error"), [169]);
    assert_eq!(frames("nvme-stale-rkey", "", "stale-rkey"), [139]);
    assert!(frames("nvme-stale-rkey", "", "io-error").is_empty());
    assert!(frames("nvme-mtu-target", "", "stale-rkey").is_empty());
    let reject = findings("srp-login-reject", "", "cm-reject");
    assert_has(reject[0]["message"].as_str().unwrap(), &["SRP reason 0x10006"]);
    with_recording("nvme-rdma").run("check trace --fail-on io-error").exits(1);
}
