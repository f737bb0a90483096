//! `ibraw check` on the captures in `tests/captures/verdicts`, whose right verdicts are known.

use serde_json::Value;

use crate::harness::{Folder, assert_has, repository};

struct Verdict {
    text: String,
    findings: Vec<Value>,
    rows: Vec<Value>,
}

impl Verdict {
    /// Checks a capture or a frame file, which must give `status` in both formats.
    #[track_caller]
    fn of(name: &str, flags: &str, status: i32) -> Self {
        let (folder, path) = (Folder::new(), repository("tests/captures/verdicts").join(name));
        if name.ends_with(".ibr") {
            folder.write("frames.ibr", std::fs::read(path).unwrap());
            folder.ok("send -f frames.ibr -w case.pcap");
        } else {
            folder.write("case.pcap", std::fs::read(path.with_added_extension("zst")).unwrap());
        }
        let run =
            |format| folder.run(&format!("check case.pcap {flags} {format}")).exits(status).text();
        let objects = run("--format json --connections");
        let objects = objects.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let (findings, rows) = objects.partition(|object| object["rule"].is_string());
        Self { text: run(""), findings, rows }
    }

    /// The findings must be exactly these, each as `FRAME RULE`.
    #[track_caller]
    fn finds(self, expected: &str) -> Self {
        let brief =
            |found: &Value| format!("{} {}", found["frame"], found["rule"].as_str().unwrap());
        assert_eq!(
            Vec::from_iter(self.findings.iter().map(brief)).join(", "),
            expected,
            "{}",
            self.text
        );
        self
    }

    #[track_caller]
    fn says(self, parts: &[&str]) -> Self {
        assert_has(&self.text, parts);
        self
    }

    #[track_caller]
    fn never_says(self, words: &str) -> Self {
        assert!(!self.text.contains(words), "{}", self.text);
        self
    }

    /// The first row has these messages, resent packets and outcome.
    #[track_caller]
    fn has_row(self, messages: u64, resent: u64, outcome: &str) -> Self {
        let row = &self.rows[0];
        assert_eq!([&row["messages"], &row["resent"]], [messages, resent], "{}", self.text);
        assert_eq!(row["outcome"], outcome, "{}", self.text);
        self
    }
}

const ALL_CLEAR: &str = "Nothing is wrong";

#[test]
fn frames_with_a_bad_icrc_are_followed_if_all_have_one() {
    Verdict::of("loss-bad-icrc.ibr", "--ignore bad-icrc", 1)
        .finds("3 psn-gap, 4 nak, 5 retransmit, 6 nak")
        .has_row(4, 1, "failed")
        .says(&["Not judged: what is ignored (bad-icrc)."]);
    Verdict::of("loss-bad-icrc.ibr", "", 1).has_row(4, 1, "failed");
}

#[test]
fn nothing_checked_gives_the_cause_and_what_helps() {
    let snapped = Verdict::of("snapped-early.pcap", "", 0).finds("1 nothing-checked");
    snapped.says(&["snapped to", "-s 128"]).never_says(ALL_CLEAR);
    Verdict::of("snapped-early.pcap", "--strict", 1).finds("1 nothing-checked");
    Verdict::of("ar-bit.pcap", "--filter 'bth.psn == 77'", 0)
        .says(&["the filter matches no frame", "--filter"]);
    Verdict::of("../wire/port-9741.pcap", "", 0)
        .finds("1 nothing-checked")
        .says(&["give --roce-port 9741"]);

    let folder = Folder::new();
    folder.ok("send rc-ack --count 0 -w empty.pcap");
    assert_has(&folder.ok("check empty.pcap"), &["nothing-checked", "the capture is empty"]);
    let hex = folder.ok("send rc-ack --format hex");
    let frame = hex.lines().last().unwrap();
    for (text, words) in [
        (format!("55555555555555d5{frame}"), "8 bytes of Ethernet's preamble"),
        (frame[28..].to_owned(), "give --link raw-ip"),
    ] {
        assert_has(
            &folder.feed("check - --link ethernet", text).exits(0).text(),
            &["nothing-checked", words],
        );
    }
}

#[test]
fn rdma_on_another_port_is_hinted_at_beside_other_rdma() {
    let folder = Folder::new();
    folder.ok("send rc-send-only udp.dport=4791,9741 -w both.pcap");
    let text = folder.ok("check both.pcap");
    assert_has(
        &text,
        &["Note: frames to UDP port 9741", "--roce-port 9741", "1 frame that is not RDMA"],
    );
    assert!(!text.contains(ALL_CLEAR), "{text}");
}

#[test]
fn the_verdict_agrees_with_the_table_and_the_status() {
    Verdict::of("../storage/nvme-stale-rkey.pcap", "--filter 'reth.rkey == 0x6149c'", 0)
        .says(&[" failed\n", "1 connection failed with a NAK"])
        .never_says(ALL_CLEAR);
    let folder = Folder::new();
    folder.ok("send cnp -w cnp.pcap");
    let text = folder.run("check cnp.pcap --fail-on cnp").exits(1).text();
    assert_eq!(text, "Signs of congestion: 1 CNP. The check fails on cnp, as asked.\n");
    folder.ok("send rc-send-only bth.psn=0..3 -w whole.pcap");
    let whole = folder.read("whole.pcap");
    let text = folder.feed("check -", &whole[..whole.len() - 9]).exits(2).text();
    assert!(text.contains("where the input breaks off") && !text.contains(ALL_CLEAR), "{text}");
}

#[test]
fn responses_that_name_the_wrong_psn() {
    let garbage = "10 bad-length, 10 bad-length, 11 bad-length, 11 bad-length";
    Verdict::of("ack-unsent.pcap", "", 1)
        .finds(&format!("9 ack-unseen, {garbage}"))
        .says(&["2 frames have a wrong length"]);
    Verdict::of("ack-unsent.pcap", "--strict", 1)
        .finds(&format!("8 unanswered, 9 ack-unsent, {garbage}"));
    Verdict::of("nak-wrong-psn.pcap", "", 0).never_says("lost");
    Verdict::of("nak-wrong-psn.pcap", "--strict", 1)
        .says(&["frame 9: error ack-unsent", "must expect PSN 16703469"]);
    Verdict::of("nak-stale.pcap", "", 0)
        .finds("13 nak, 14 retransmit")
        .says(&["the NAK is late, or the responder is at fault"])
        .never_says("lost");
}

#[test]
fn retries_and_resends_that_break_the_rules() {
    Verdict::of("rnr-too-soon.ibr", "", 1).finds("2 rnr-nak, 3 retransmit, 3 rnr-too-soon");
    Verdict::of("retry-exceeded.pcap", "", 0)
        .says(&["frame 12: warning retry-exceeded", "soft-RoCE takes to mean no limit"])
        .has_row(1, 8, "unrecovered");
    Verdict::of("resend-differs.ibr", "", 1)
        .finds("2 timeout, 2 retransmit, 2 retransmit-differs, 5 msn-order");
}

#[test]
fn undeliverable_frames_and_outer_marks() {
    Verdict::of("undeliverable.ibr", "", 1)
        .finds(&Vec::from_iter((1..=5).map(|frame| format!("{frame} undeliverable"))).join(", "))
        .says(&["P_Key", "eth.dst", "QP 1 take only", "Q_Key", "multicast"]);
    Verdict::of("vl15-data.pcap", "", 1).finds("1 undeliverable").says(&["VL15"]);
    Verdict::of("vxlan-outer-ce.pcap", "", 0).finds("1 ecn, 2 ecn").says(&["2 ECN marks"]);
}

#[test]
fn it_looks_inside_tunnels_and_on_other_ports() {
    for name in ["ipinip", "gre-ip", "srv6", "geneve", "mpls", "gre-8949"] {
        Verdict::of(&format!("../wire/{name}.pcap"), "", 0)
            .finds("3 psn-gap")
            .says(&["PSN 2 is missing"]);
    }
    Verdict::of("../wire/port-9741.pcap", "--roce-port 9741", 0).finds("").says(&[ALL_CLEAR]);
}

#[test]
fn a_mirrors_cuts_are_no_errors_unless_strict() {
    for name in ["../wire/mirror-cut.pcap", "../wire/erspan1-truncated.pcap"] {
        let verdict = Verdict::of(name, "", 0).finds("3 psn-gap").has_row(1, 0, "unconfirmed");
        verdict.says(&["PSN 2 is missing", "7 frames were cut", "the CRCs of 7 frames"]);
        Verdict::of(name, "--strict", 1).says(&["7 frames have a wrong length"]);
        Verdict::of(name, "--truncated 128 -c 1", 0).finds("");
    }
}

#[test]
fn what_the_recorder_dropped_or_doubled_is_not_the_networks_doing() {
    Verdict::of("capture-loss.ibr", "", 0).has_row(4, 0, "unconfirmed").never_says("lost");
    Verdict::of("any-twice.pcap", "", 0)
        .finds("")
        .has_row(6, 0, "clean")
        .says(&[ALL_CLEAR, "41 frames were recorded twice"]);
    Verdict::of("two-interfaces.pcapng", "", 0).finds("13 psn-gap, 41 nak, 43 retransmit").has_row(
        5,
        14,
        "recovered",
    );
}

#[test]
fn todays_fabrics_raise_no_alarm() {
    Verdict::of("ar-bit.pcap", "", 0).finds("");
    let dc = Verdict::of("../wire/dc-write.pcap", "", 0).finds("");
    assert_eq!((&dc.rows[0]["transport"], &dc.rows[0]["bytes"]), (&"dc".into(), &8.into()));
    let sprayed = Verdict::of("spray.pcap", "", 0).has_row(2000, 0, "clean").never_says("lost");
    assert!(sprayed.text.lines().count() < 25, "{}", sprayed.text);
    Verdict::of("read-reordered.ibr", "", 0).has_row(1, 0, "clean").never_says("lost");
    Verdict::of("short-timeout.pcap", "", 0)
        .finds("9 timeout, 9 retransmit")
        .says(&["waited 60.0µs"]);
    Verdict::of("crossing-dreq.ibr", "", 0).finds("");
}

#[test]
fn a_bad_icrc_names_the_rewritten_field_or_the_mistake() {
    Verdict::of("../wire/sport-rewritten.pcap", "", 1).says(&["udp.sport", "0xc001"]);
    Verdict::of("../wire/icrc-bit-reversed.pcap", "", 1).says(&["reversed"]);
}

#[test]
fn a_narrow_link_gets_lower_bounds_one_hint_and_a_short_report() {
    for (side, count) in [
        ("initiator", "At least 34 packets were lost before"),
        ("target", "At least 1 packet was lost after"),
    ] {
        let name = format!("../storage/nvme-mtu-{side}.pcap");
        let verdict = Verdict::of(&name, "", 0).says(&[count, "13 more timeout warnings like"]);
        assert_eq!(verdict.text.matches("Only large packets seem to vanish").count(), 1);
        let shown = verdict.text.lines().filter(|it| it.starts_with("frame ")).count();
        assert!(3 * shown < verdict.findings.len(), "{}", verdict.text);
        let listed = Verdict::of(&name, "--findings", 0);
        assert_eq!(
            listed.text.lines().filter(|it| it.starts_with("frame ")).count(),
            listed.findings.len()
        );
    }
}

#[test]
fn storage_traffic_with_no_fault_has_no_finding_of_the_transport() {
    for name in ["nvme-rdma", "nvme-slow-disk", "srp", "iser", "nfs3-rdma", "nfs4-rdma"] {
        for flags in ["--ignore io-error", "--ignore io-error --strict"] {
            let verdict = Verdict::of(&format!("../storage/{name}.pcap"), flags, 0).finds("");
            assert!(verdict.rows.iter().all(|row| row["outcome"] == "clean"), "{}", verdict.text);
        }
    }
    // Its client tries another port first.
    Verdict::of("../storage/smb-direct.pcap", "--ignore io-error,cm-reject", 0).finds("");
}

#[test]
fn junit_has_a_case_for_each_rule() {
    let folder = Folder::new();
    folder.write(
        "case.ibr",
        "rc-send-only bth.psn=0,2\nrc-send-only bth.psn=3 ip.ecn=3 bth.reserved1=1",
    );
    folder.ok("send -f case.ibr -w case.pcap");
    folder.run("check case.pcap --junit rules.xml --fail-on ecn --ignore rmpp").exits(1);
    let xml = String::from_utf8(folder.read("rules.xml")).unwrap();
    assert_eq!(xml.matches("<testcase ").count(), ibraw_check::Rule::ALL.len());
    let case = |rule: &str| {
        xml.split("<testcase ").find(|case| case.contains(&format!("name=\"{rule}\""))).unwrap()
    };
    assert_has(case("reserved-bits"), &["<failure", "frame 3: error reserved-bits"]);
    assert_has(case("ecn"), &["<failure"]);
    assert_has(case("rmpp"), &["<skipped"]);
    assert_has(case("unanswered"), &["<skipped"]);
    assert!(case("psn-gap").trim_end().ends_with("/>"), "{xml}");
    assert_has(&xml, &["failures=\"2\""]);
}
