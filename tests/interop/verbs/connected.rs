//! `rc:` and `uc:` on the real libibverbs over soft-RoCE; native addresses through the stand-in.

use std::fs;

use ibraw_tests::{
    Finished, HOST, Job, Netns, Place, Qp, Run, RxeLab, Target, ibraw, tshark_fields,
};

use crate::card::Card;

/// Runs `lines` in the guest with nobody to answer, and returns tshark's view of `count` frames.
fn seen_on_tap(
    lab: &RxeLab,
    flags: &str,
    lines: &[&str],
    count: usize,
    fields: &str,
) -> (Vec<String>, Finished) {
    fs::write(lab.path("requests.ibr"), lines.join("\n")).unwrap();
    lab.guest().shell("ping -c 1 10.77.0.1; ping -c 1 fd77::1").finish();
    let tcpdump = format!("-Z root -i {} -c {count} -w tap.pcap udp port 4791", HOST.tap);
    let tcpdump = lab.command("tcpdump").words(&tcpdump).start();
    tcpdump.wait_for("listening on");
    let sent = lab.guest().ibraw(&format!("send -f requests.ibr {flags}")).finish();
    assert!(sent.stderr.contains(&format!("sent {count} frame")), "{}", sent.stderr);
    tcpdump.wait().success();
    let fields: Vec<_> =
        fields.split_whitespace().map(|field| field.replace("ib.", "infiniband.")).collect();
    let rows = tshark_fields(
        lab.path("tap.pcap"),
        "",
        &fields.iter().map(String::as_str).collect::<Vec<_>>(),
    );
    (
        rows.iter()
            .map(|row| row.join(" ").split_whitespace().collect::<Vec<_>>().join(" "))
            .collect(),
        sent,
    )
}

#[test]
fn tshark_finds_each_chosen_field_of_rc_requests() {
    let lab = RxeLab::single();
    let lines = [
        "rc-write-only-imm ip.dst=10.77.0.1 ip.dscp=26 ip.ecn=2 bth.dest_qp=0x123456 bth.psn=0xabcdef bth.se=1 \
         reth.va=0x1122334455667788 reth.rkey=0xa1a2a3a4 imm.data=0x01020304 payload=hex:cafef00d",
        "rc-cmp-swap ip.dst=10.77.0.1 bth.dest_qp=0x43 bth.psn=8 atomic.va=0x2000 atomic.rkey=0x33 atomic.compare=5 atomic.swap_add=6",
        "rc-fetch-add ip.dst=10.77.0.1 bth.dest_qp=0x43 bth.psn=99 atomic.va=0x2008 atomic.rkey=0x34 atomic.swap_add=7",
        "rc-send-only-inv ip.dst=10.77.0.1 bth.dest_qp=0x44 bth.psn=1 ieth.rkey=0x0a0b0c0d payload=hex:cafef00d",
    ];
    let fields = "ip.dst ipv6.dst ip.dsfield ib.bth.opcode ib.bth.se ib.bth.p_key ib.bth.destqp ib.bth.psn \
        ib.reth.va ib.reth.r_key ib.reth.dmalen ib.atomiceth.swapdt ib.atomiceth.cmpdt ib.immdt ib.ieth data.data";
    let (seen, sent) = seen_on_tap(&lab, "-i rc:rxe0/1 --timeout 200ms", &lines, 4, fields);
    assert_eq!(
        seen,
        [
            "10.77.0.1 0x6a 11 1 65535 0x123456 11259375 0x1122334455667788 0xa1a2a3a4 4 01020304,01020304 cafef00d",
            "10.77.0.1 0x00 19 0 65535 0x000043 8 0x0000000000002000 0x00000033 6 5",
            "10.77.0.1 0x00 20 0 65535 0x000043 99 0x0000000000002008 0x00000034 7 0",
            "10.77.0.1 0x00 23 0 65535 0x000044 1 0a0b0c0d,0a0b0c0d cafef00d",
        ]
    );
    assert!(sent.exits(1).stderr.contains("4 drew no reply"));

    let read = "rc-read-request ip.dst=fd77::1 bth.dest_qp=0x42 bth.psn=7 bth.pkey=0xffff reth.va=0x1000 reth.rkey=0x22 reth.len=5000";
    let (seen, sent) = seen_on_tap(&lab, "-i rc:rxe0/1 --timeout 200ms", &[read], 1, fields);
    assert_eq!(seen, ["fd77::1 12 0 65535 0x000042 7 0x0000000000001000 0x00000022 5000"]);
    let stderr = sent.exits(1).stderr;
    assert!(stderr.contains("READ to QP 0x42 at PSN 7: timeout"), "{stderr}");

    fs::write(lab.path("both.ibr"), [lines[0], read].join("\n")).unwrap();
    let both = lab.guest().ibraw("send -f both.ibr -i rc:rxe0/1 --timeout 200ms").finish().exits(2);
    assert!(both.stderr.contains("keeps the IP version"), "{}", both.stderr);
}

#[test]
fn tshark_finds_uc_messages_cut_as_they_were_composed() {
    let lab = RxeLab::single();
    let lines = [
        "uc-write ip.dst=10.77.0.1 bth.dest_qp=0x50 bth.psn=0xfffffe reth.va=0x10 reth.rkey=9 mtu=512 payload=zero:1100",
        "uc-send-only ip.dst=10.77.0.1 bth.dest_qp=0x50 bth.psn=1 payload=zero:2000",
        "uc-send-only ip.dst=10.77.0.1 bth.dest_qp=0x50 bth.psn=2,900",
    ];
    let fields = "ib.bth.opcode ib.bth.destqp ib.bth.psn ib.reth.dmalen udp.length";
    let (seen, sent) = seen_on_tap(&lab, "-i uc:rxe0/1", &lines, 6, fields);
    sent.exits(0);
    let expected =
        ["38 0x000050 16777214 1100 552", "39 0x000050 16777215 536", "40 0x000050 0 100"];
    assert_eq!(seen[..3], expected);
    assert_eq!(seen[3..], ["36 0x000050 1 2024", "36 0x000050 2 24", "36 0x000050 900 24"]);
}

/// `send` on `rc:`, waiting for lines, and its QP's number.
fn requester(lab: &RxeLab) -> (Job, String) {
    let flags = "-f - -i rc:rxe0/1 --timeout 20s -w both.pcapng --format frames";
    let mut job =
        lab.guest().shell(&format!("exec {} send {flags} 2>&1", ibraw().display())).start();
    let line = job.read_line();
    let qp =
        line.split_once("sending from QP ").expect(&line).1.split(';').next().unwrap().to_owned();
    (job, qp)
}

#[test]
fn completions_tell_what_linux_answered() {
    let lab = RxeLab::single();
    let mut target = Target::start(lab.guest());
    let (mut send, own) = requester(&lab);
    let mut fresh =
        |more: &str| target.qp(&format!("peer=10.77.0.2 peer-qpn={own} psn=100 {more}"));
    let [good, no_receive, bad_key, bad_operation] =
        ["recv=1", "recv=0", "", "qp-access=w"].map(&mut fresh);
    let mut ask = |qp: Qp, line: &str, answers: &[&str]| {
        let line = line.replace("VA", &qp.va.to_string()).replace("RKEY", &qp.rkey.to_string());
        send.write(format!("{line} ip.dst=10.77.0.2 bth.dest_qp={}\n", qp.qpn));
        for answer in answers {
            let got = send.read_line();
            assert!(answer.split(' ').all(|word| got.contains(word)), "{line}: {got}");
        }
    };
    ask(
        good,
        "rc-write bth.psn=100 reth.va=VA reth.rkey=RKEY payload=hex:0900000000000000",
        &["rc-ack psn=100"],
    );
    ask(
        good,
        "rc-fetch-add bth.psn=101 atomic.va=VA atomic.rkey=RKEY atomic.swap_add=3",
        &["rc-atomic-ack original=0x9"],
    );
    ask(
        good,
        "rc-read-request bth.psn=102 reth.va=VA reth.rkey=RKEY reth.len=3",
        &["rc-read-response-only psn=102 0c0000"],
    );
    ask(good, "rc-send bth.psn=103 payload=text:hello", &["rc-ack psn=103"]);
    ask(no_receive, "rc-send bth.psn=100", &["rnr-nak", "SEND PSN 100: rnr-nak"]);
    ask(
        bad_key,
        "rc-write bth.psn=100 reth.va=VA reth.rkey=1 payload=zero:4",
        &["nak-remote-access"; 2],
    );
    ask(
        bad_operation,
        "rc-read-request bth.psn=100 reth.va=VA reth.rkey=RKEY reth.len=4",
        &["nak-invalid-request"; 2],
    );
    ask(
        good,
        "rc-cmp-swap bth.psn=104 atomic.va=VA atomic.rkey=RKEY atomic.compare=12 atomic.swap_add=1",
        &["original=0xc"],
    );
    assert!(send.wait().exits(1).stdout.contains("8 requests: 5 succeeded, 3 drew"));
    assert_eq!(target.event("received", good).bytes("data"), b"hello");
    assert_eq!(target.dump(good, 0, 8), 1_u64.to_le_bytes());
    let syndromes =
        tshark_fields(lab.path("both.pcapng"), "infiniband.aeth", &["infiniband.aeth.syndrome"]);
    assert_eq!(syndromes.concat(), ["31", "31", "31", "31", "32", "98", "97", "31"]);
}

#[test]
fn selftest_passes_between_two_qps_on_soft_roce() {
    let lab = RxeLab::single();
    for (route, requests) in [("rc", 14), ("uc", 4)] {
        let report =
            lab.guest().ibraw(&format!("selftest -i {route}:rxe0/1 --wait 20s")).finish().stdout;
        assert!(report.contains(&format!("PASS: {requests} of {requests} requests")), "{report}");
    }
}

#[test]
fn native_addresses_reach_the_qp_which_is_reset_only_when_it_must_be() {
    let lab = Netns::veth();
    let card = Card::native(&lab);
    let line =
        "rc-write lrh.dlid=0x33 lrh.slid=0x16 lrh.sl=5 bth.pkey=0x8012 bth.dest_qp=0x48 mtu=512";
    let sent = card
        .ibraw(&format!("send {line} payload=zero:600 --count 3 --format summary -i rc:standin0/1"))
        .run();
    assert_eq!(sent.lines().filter(|line| line.contains("rc-ack")).count(), 3, "{sent}");
    let account = card.account();
    assert_eq!(
        account.lines("connected"),
        ["dlid=0x33 sl=5 path_bits=2 global=0 pkey_index=1 qp=0x48 mtu=512"]
    );
    assert_eq!(account.lines("request"), ["opcode=0 bytes=600"; 3]);
}

#[test]
fn what_a_qp_cannot_send_is_refused_by_name() {
    let lab = Netns::veth();
    let card = Card::native(&lab);
    for (line, name) in [
        ("rc-ack", "bth.opcode=rc-ack"),
        ("uc-send", "bth.opcode=uc-send-only"),
        ("rc-flush", "bth.opcode=rc-flush"),
        ("rc-send bth.ack_req=0", "bth.ack_req"),
        ("rc-send bth.reserved1=1", "bth.reserved1"),
        ("rc-send icrc=bad", "icrc"),
        ("rc-send lrh.vl=2", "lrh.vl"),
        ("rc-send lrh.slid=9", "lrh.slid=9"),
        ("rc-send bth.pkey=0x8001", "bth.pkey=0x8001"),
        ("rc-write bth.se=1", "bth.se"),
        ("rc-write-only reth.len=9 payload=zero:8", "reth.len=9"),
        ("rc-write-middle payload=zero:1K", "without its First"),
        ("rc-send-first payload=zero:1K", "has no Last"),
        ("rc-send-first payload=zero:1000", "fills no path MTU"),
        ("rc-send-only payload=zero:4K", "MTU of 2048"),
        ("rc-fetch-add atomic.compare=1", "atomic.compare"),
        ("rc-read-request reth.len=1G", "64 MiB"),
        ("rc-send payload=zero:3K --fault drop@2", "bth.psn must be 1"),
    ] {
        let refusal = card
            .ibraw(&format!("send {line} lrh.dlid=3 -i rc:standin0/1"))
            .finish()
            .exits(2)
            .stderr;
        assert!(refusal.contains(name) && refusal.contains("ipath:"), "{line}: {refusal}");
        assert_eq!(card.account().lines("request"), [""; 0], "{line}");
    }
}

#[test]
fn a_script_can_expect_what_a_completion_tells() {
    let lab = Netns::veth();
    let script = "send rc-write lrh.dlid=3 bth.psn=9 payload=zero:3K\nexpect rc-ack bth.psn=11";
    fs::write(lab.path("write.ibs"), script).unwrap();
    Card::native(&lab).ibraw("run write.ibs -i rc:standin0/1").run();
}
