//! The commands on a port when a link, a disk, a pipe or a privilege is missing, and at the limits
//! that take a port or a while to reach.

use std::fs;

use ibraw_tests::{Job, Netns, Place, Run, command, ibraw, repository, wait_until};

use crate::support::{assert_mentions, counter};

const FRAME: &str =
    "rc-send ip.src=192.0.2.1 ip.dst=192.0.2.2 eth.dst=02:78:00:00:00:01 bth.dest_qp=5";
const RESPOND: &str = "respond -i veth0 --qp 5 --peer-qp 6 --address 192.0.2.2";
const CAP: &str = "ulimit -v 976562";

/// A namespace whose folder has a capture and some scripts.
fn lab() -> Netns {
    let lab = Netns::veth();
    lab.ibraw(&format!("send {FRAME} --count 99 --rate 1kpps -w in.pcap")).run();
    for (name, text) in [
        ("pass.ibs", format!("send {FRAME}")),
        ("fail.ibs", "expect rc-ack within=1ms".to_owned()),
        ("talk.ibs", format!("repeat 999999\nsend {FRAME} payload=zero:1K\nwait 1ms\nend")),
        ("wait.ibs", format!("send {FRAME}\nexpect cnp within=999s")),
    ] {
        fs::write(lab.path(name), text).unwrap();
    }
    lab
}

/// Starts ibraw from a shell, between `before` and `after`.
fn start(lab: &Netns, before: &str, line: &str, after: &str) -> Job {
    lab.shell(&format!("{before}\nexec {} {line} {after}", ibraw().display())).start()
}

/// Requires tcpdump to read the file to its end, and gives its number of frames.
fn whole_frames(lab: &Netns, file: &str) -> usize {
    lab.command("tcpdump").words("-q -n -r").arg(file).run().lines().count()
}

fn assert_stated(what: &str, value: &str) {
    let page = fs::read_to_string(repository().join("docs/limits.md")).unwrap();
    assert_mentions(page, &[&format!("| {what} | {value} |")]);
}

#[test]
fn a_sender_ends_with_the_cause_and_a_whole_file_when_its_link_goes() {
    for (change, cause) in [("set veth0 down", "veth0 went down"), ("delete veth0", "veth0 ")] {
        for line in [
            &format!("send {FRAME} --count forever --rate 1kpps -i veth0"),
            &format!("send {FRAME} --count forever --rate 1kpps -i xdp:veth0"),
            &format!(
                "send {FRAME} bth.dest_qp=1,2 --count forever --rate 1kpps -i veth0 --threads 2"
            ),
            "replay in.pcap --loop forever -i veth0",
            "run talk.ibs -i veth0 --junit out.xml",
            "run wait.ibs -i veth0 --junit out.xml",
        ] {
            let lab = lab();
            let job = lab.ibraw(line).words("-w out.pcap").start();
            let least = if line.contains("wait.ibs") { 1 } else { 20 };
            wait_until("frames", || counter(&lab, "veth1", "rx_packets") >= least);
            lab.command("ip").arg("link").words(change).run();
            assert_mentions(job.wait().exits(2).stderr, &[cause]);
            assert!(whole_frames(&lab, "out.pcap") > 0, "{line}");
            if line.starts_with("run") {
                let report = fs::read_to_string(lab.path("out.xml")).unwrap();
                assert_mentions(report, &["errors=\"1\"", cause]);
            }
        }
    }
}

#[test]
fn a_listener_reports_what_it_heard_when_its_link_goes() {
    for (change, cause) in [("set veth0 down", "veth0 went down"), ("delete veth0", "veth0 ")] {
        let lab = lab();
        let check = lab.ibraw("check -i veth0 --plot out.svg").start();
        let respond = lab.ibraw(RESPOND).words("-w out.pcap").start();
        check.wait_for("listening on");
        respond.wait_for("responding on");
        lab.ibraw(&format!("send {FRAME} icrc=bad -i veth1")).run();
        respond.wait_for("bad CRC");
        lab.command("ip").arg("link").words(change).run();

        let checked = check.wait().exits(2);
        assert_mentions(
            checked.stdout + &checked.stderr,
            &["bad-icrc", &format!("error: {cause}")],
        );
        assert_mentions(fs::read_to_string(lab.path("out.svg")).unwrap(), &["</svg>"]);
        assert_mentions(respond.wait().exits(2).stderr, &["received 1 frame", cause]);
        assert_eq!(whole_frames(&lab, "out.pcap"), 1);
    }
}

#[test]
fn a_disk_that_fills_under_a_recording_leaves_whole_frames() {
    let lab = lab();
    let flow = format!("send {FRAME} payload=zero:1K --count forever --rate 500pps");
    let _traffic = lab.ibraw(&flow).words("-i veth1").start();
    lab.shell("mkdir small; mount -t tmpfs -o size=64k tmpfs small").run();
    for (line, file) in [
        (&format!("{flow} -i veth0")[..], "small/out.pcap"),
        ("replay in.pcap --loop forever --speed max -i veth0", "small/out.pcap"),
        ("capture -i veth0 --rotate-frames 40", "small/out-00001.pcap"),
        ("run talk.ibs -i veth0", "small/out.pcap"),
        (RESPOND, "small/out.pcap"),
    ] {
        let stderr = lab.ibraw(line).words("-w small/out.pcap").finish().exits(2).stderr;
        assert_mentions(stderr, &["cannot write small/out", "No space left"]);
        assert!(whole_frames(&lab, file) >= 40, "{line}");
        lab.shell("rm small/*").run();
    }
    lab.shell("umount small").run();
}

#[test]
fn a_full_disk_under_any_other_output_is_named() {
    let lab = lab();
    lab.shell("mkdir small; mount -t tmpfs -o size=1m tmpfs small; fallocate -l 1m small/rest")
        .run();
    for line in [
        "check in.pcap --plot small/out.svg",
        "run pass.ibs -i veth0 --junit small/out.xml",
        "run --export small",
        &format!("{RESPOND} --duration 1ms --save small/region"),
    ] {
        let end = lab.ibraw(line).finish().exits(2);
        assert_mentions(end.stderr, &["small/", "No space left"]);
        assert!(!line.starts_with("check") || end.stdout.contains("192.0.2.1"), "no report");
    }
    lab.shell("rm small/rest").run();
    lab.ibraw("run --export small").run();
    lab.shell("umount small").run();
}

#[test]
fn a_lost_standard_output_keeps_the_verdict_or_is_an_error() {
    let lab = lab();
    let flow = format!("send {FRAME} icrc=bad --count forever --rate 100pps -i veth1");
    for (line, status, hears) in [
        ("run pass.ibs -i veth0", 0, false),
        ("run fail.ibs -i veth0", 1, false),
        ("run fail.ibs -i veth0 --junit -", 1, false),
        ("run talk.ibs -i veth0 -w -", 2, false),
        ("selftest -i veth0 --peer veth1 --wait 60s", 0, false),
        (&format!("send {FRAME} --count forever --rate 10kpps -i veth0 -w -"), 0, false),
        (&format!("{RESPOND} --duration 1ms --save -"), 0, false),
        (&format!("{RESPOND} -w -"), 0, true),
        ("capture -i veth0", 0, true),
        ("check -i veth0", 1, true),
    ] {
        let _traffic = hears.then(|| lab.ibraw(&flow).start());
        // bash's wait gives 255 now and then for a reader that has ended already.
        start(&lab, "exec 3> >(:); wait $! || true", line, ">&3").wait().exits(status);
        assert_mentions(
            start(&lab, "", line, ">/dev/full").wait().exits(2).stderr,
            &["No space left"],
        );
    }
}

#[test]
fn without_privileges_files_work_and_each_port_names_what_it_needs() {
    let lab = lab();
    let run = |line: &str| {
        let mut user = lab.command("setpriv");
        user.words("--bounding-set -all --inh-caps -all").arg(ibraw()).words(line).finish()
    };
    for line in [
        "replay in.pcap -i veth0",
        "check -i veth0",
        "run pass.ibs -i veth0",
        "selftest -i veth0 --peer veth1",
        RESPOND,
    ] {
        assert_mentions(run(line).exits(2).stderr, &["CAP_NET_RAW", "setcap cap_net_raw+ep"]);
    }
    assert_mentions(run("devices").success(), &["veth0", "CAP_NET_RAW"]);
    for line in ["replay in.pcap -w out.pcap", "check out.pcap", "run --dry-run pass.ibs"] {
        run(line).success();
    }
}

#[test]
fn what_memory_cannot_hold_is_refused_with_what_to_lower() {
    let lab = lab();
    assert_stated("The ring of a packet socket", "2 GiB");
    for (before, line, advice) in [
        (CAP, "capture -i veth0 --ring-size 2049M", "and 2G"),
        (CAP, "capture -i veth0 --ring-size 2G", "a smaller one"),
        (CAP, &format!("{RESPOND} --region-size 1G"), "lower --region-size"),
        (
            &format!("{CAP}; export RUST_MIN_STACK=2000000000"),
            &format!("send {FRAME} -i veth0 --threads 2"),
            "lower --threads",
        ),
    ] {
        assert_mentions(start(&lab, before, line, "").wait().exits(2).stderr, &[advice]);
    }
}

#[test]
fn the_flight_recorder_says_when_its_memory_is_the_limit() {
    let lab = lab();
    assert_stated("The frames of `capture --last`", "256 MiB");
    let capture = start(&lab, CAP, "capture -i veth0 --last 1M -c 40000 -w /dev/null", "");
    capture.wait_for("listening on");
    let jumbos = FRAME.replace("rc-send", "rc-send-only payload=zero:8K");
    let _traffic = lab.ibraw(&format!("send {jumbos} --count forever -i veth1")).start();
    assert_mentions(capture.wait().exits(0).stderr, &["at most 256 MiB", "older than --last"]);
}

#[test]
fn answers_that_do_not_fit_behind_a_delay_are_counted() {
    let lab = lab();
    assert_stated("Frames that wait behind a `delay`", "4,096");
    // At an MTU of 9,000 the ring holds less than a half.
    lab.shell("ip link set veth0 mtu 1500").run();
    let respond = lab.ibraw(RESPOND).words("--fault delay:999s@1").start();
    respond.wait_for("responding on");
    // In two halves, each of which fits the port's ring. The bad frame shows that it has been read.
    for (half, fault) in [(1, "icrc=bad"), (2, "bth.tver=1")] {
        lab.ibraw(&format!("send {FRAME} --count 2050 -i veth1")).run();
        lab.ibraw(&format!("send {FRAME} {fault} -i veth1")).run();
        respond.wait_for(&format!("frame {}: dropped", half * 2051));
    }
    assert_mentions(respond.interrupt().stderr, &["dropped 4 frames past the limit of 4096"]);
}

#[test]
fn more_than_a_million_qps_are_checked_under_the_cap_and_evictions_are_counted() {
    let ibraw = ibraw().display().to_string();
    let line =
        format!("{CAP}; {ibraw} send rc-send-only bth.dest_qp=2..1100001 -w - | {ibraw} check -");
    let report = command("bash").args(["-o", "pipefail", "-c", &line]).run();
    assert_mentions(report, &["idle QPs evicted at the limit of 1048576"]);
}
