//! Closed pipes and full disks, for the commands that need no port.
#![cfg(target_os = "linux")]

use std::fs::File;
use std::process::Stdio;

use crate::harness::{Folder, assert_has};

/// Every way to print, with the status that it ends with when all is well.
const PRINTING: [(&str, i32); 19] = [
    ("send rc-ack", 0),
    ("send rc-ack -w -", 0),
    ("send rc-ack --format hex", 0),
    ("decode good.pcap", 0),
    ("decode good.pcap --format tree --explain-icrc", 0),
    ("decode good.pcap --format json", 0),
    ("decode good.pcap --format frames", 0),
    ("decode good.pcap --format hex", 0),
    ("decode good.pcap --fields len", 0),
    ("replay good.pcap", 0),
    ("replay good.pcap -w -", 0),
    ("check good.pcap", 0),
    ("check bad.pcap", 1),
    ("check bad.pcap --format json", 1),
    ("check --list-rules", 0),
    ("fields", 0),
    ("fields bth", 0),
    ("devices", 0),
    ("run --list", 0),
];

fn captures() -> Folder {
    let folder = Folder::new();
    folder.ok("send rc-send -w good.pcap");
    folder.ok("send rc-send icrc=bad -w bad.pcap");
    folder
}

fn closed_pipe() -> Stdio {
    std::io::pipe().unwrap().1.into()
}

fn full_disk() -> Stdio {
    File::options().write(true).open("/dev/full").unwrap().into()
}

#[test]
fn a_closed_pipe_is_no_error_and_changes_no_verdict() {
    let folder = captures();
    for (line, status) in PRINTING.into_iter().chain([("--help", 0)]) {
        let output = folder.command(line).stdout(closed_pipe()).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!((output.status.code(), &stderr[..]), (Some(status), ""), "{line}");
    }
}

#[test]
fn results_that_a_full_disk_loses_are_an_error() {
    let folder = captures();
    for (line, _) in PRINTING {
        let output = folder.command(line).stdout(full_disk()).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{line}");
        assert_has(&String::from_utf8_lossy(&output.stderr), &["cannot write", "No space left"]);
    }
}

#[test]
fn the_loss_of_standard_error_changes_no_status() {
    let folder = captures();
    for (line, status) in PRINTING.into_iter().chain([("decode absent.pcap", 2), ("slip", 2)]) {
        for stderr in [closed_pipe(), full_disk()] {
            let output = folder.command(line).stderr(stderr).output().unwrap();
            assert_eq!(output.status.code(), Some(status), "{line}");
        }
    }
}

#[test]
fn long_frames_at_the_size_limit_end_on_a_whole_one_too() {
    let line = "send rc-send-only bth.psn=0..999 payload=count:4096 -w out.pcap";
    let folder = Folder::new().with_ulimit("-f 4000");
    assert_has(&folder.refused(line), &["out.pcap", "File too large"]);
    let psns = folder.ok("decode out.pcap --fields bth.psn,icrc");
    let whole = (4000 * 512 - 24) / (16 + 58 + 4096);
    assert!(psns.lines().eq((0..whole).map(|psn| format!("{psn}\tok"))), "{psns}");
}

#[test]
fn a_file_at_its_size_limit_ends_on_a_whole_frame() {
    for name in ["out.pcap", "out.pcapng", "out.hex"] {
        let folder = Folder::new().with_ulimit("-f 20");
        let refusal = folder.refused(&format!("send rc-ack bth.psn=0..999 -w {name}"));
        assert_has(&refusal, &[name, "File too large"]);
        let rows = folder.ok(&format!("decode {name} --fields icrc"));
        assert!(rows.len() > 200 && rows.lines().all(|row| row == "ok"), "{rows}");
    }
}
