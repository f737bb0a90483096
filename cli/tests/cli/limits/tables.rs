//! The tables of `check`, `compare` and `io`, filled past their limits under a cap on memory.

use std::net::Ipv4Addr;

use super::stated;
use crate::harness::{Folder, assert_has};

const CAP: usize = 1_000_000_000;

/// A sweep of so many source addresses.
fn sources(count: usize) -> String {
    format!("ip.src=10.0.0.1..{}", Ipv4Addr::from_bits(0x0a00_0000 + count as u32))
}

/// What `check` prints of these lines, sent 10 ms apart.
fn checked(lines: &str, flags: &str) -> String {
    let folder = Folder::new().with_memory_cap(CAP);
    folder.write("lines.ibr", lines);
    folder.ok("send -f lines.ibr --rate 100pps -w lines.pcap");
    String::from_utf8(folder.run(&format!("check lines.pcap {flags}")).stdout).unwrap()
}

/// Compares `sweep` up to two past the limit with the same less its last frame.
#[track_caller]
fn a_loss_past_the_limit_is_found(what: &str, sweep: impl Fn(usize) -> String) {
    let (folder, count) = (Folder::new().with_memory_cap(CAP), stated(what) + 2);
    folder.ok(&format!("send rc-send-only {} -w first.pcap", sweep(count)));
    folder.ok(&format!("send rc-send-only {} -w second.pcap", sweep(count - 1)));
    let report = folder.run("compare first.pcap second.pcap --strict").exits(1).stdout;
    assert_has(
        &String::from_utf8(report).unwrap(),
        &[
            &format!("first {count}: only-first"),
            "past the limit: 1 frame in both\n  1 only in the first",
        ],
    );
}

#[test]
fn compare_matches_the_frames_of_further_hosts() {
    a_loss_past_the_limit_is_found("Directions between hosts that `compare` counts apart", sources);
}

#[test]
fn compare_matches_the_frames_of_further_qps() {
    a_loss_past_the_limit_is_found("QPs whose order `compare` follows", |count| {
        format!("bth.dest_qp=2..{}", count + 1)
    });
}

#[test]
fn compare_matches_any_number_of_copies() {
    let (folder, count) =
        (Folder::new(), 9 * stated("Like copies of a frame that are weighed for a match"));
    let copies = format!("send rc-ack --count {count} --rate 1kpps");
    folder.ok(&format!("{copies} -w first.pcap"));
    folder.ok(&format!("{copies} --fault drop@{} -w second.pcap", count / 2));
    let report = folder.run("compare first.pcap second.pcap --format json").exits(1).stdout;
    let report: serde_json::Value = serde_json::from_slice(&report).unwrap();
    assert_eq!(report["first"], count / 2);
}

#[test]
fn a_strict_check_counts_unanswered_requests_up_to_its_limit() {
    let limit = stated("Unanswered requests of one QP in a strict check");
    let report = checked(&format!("rc-send-only bth.psn=0..{limit}"), "--strict");
    assert_has(&report, &[&format!("got none, nor did {} later requests", limit - 1)]);
}

#[test]
fn no_timeout_is_claimed_between_hosts_past_the_limit() {
    let claims_timeout = |others| {
        let reply = "ud-send-only ip.src=192.0.2.2 ip.dst=192.0.2.1";
        let resent = "rc-send-only bth.psn=1,2,1,2 ip.id=1..4";
        let report = checked(&format!("ud-send-only {}\n{reply}\n{resent}", sources(others)), "");
        assert_has(&report, &["warning retransmit"]);
        report.contains("warning timeout")
    };
    let limit = stated("Pairs of hosts that are known to be recorded");
    assert!(claims_timeout(limit - 1) && !claims_timeout(limit));
}

#[test]
fn a_cut_at_a_length_past_the_limit_is_a_wrong_length() {
    let finds_cut = |others: usize| {
        let cut_to = |bytes| format!("rc-send-only payload=zero:1024 truncate={bytes}\n");
        let lines: String = (100..100 + others).chain([900; 8]).map(cut_to).collect();
        checked(&lines, "").contains("8 frames were cut to 900 bytes")
    };
    let limit = stated("Lengths at which a recorder cut frames");
    assert!(finds_cut(limit - 1) && !finds_cut(limit));
}

#[test]
fn an_smb_message_past_the_limit_is_malformed() {
    let limit = stated("A message that SMB Direct's fragments are joined to");
    let folder = Folder::new().with_memory_cap(CAP);
    folder.ok(&format!("send rc-send smb2.command=echo smbd.remaining_len={limit} -w smb.pcap"));
    let report = folder.run("io smb.pcap --as smb").exits(0).stderr;
    assert_has(&report, &["malformed", &format!("past the limit of {limit}")]);
}
