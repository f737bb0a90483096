//! `raw:` through the stand-in for libibverbs. tcpdump, tshark and soft-RoCE judge what it sends.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use ibraw_captures::Reader;
use ibraw_packets::Batch;
use ibraw_tests::{HOST, Job, Netns, Place, Run, RxeLab, Target, ibraw, tshark_fields, wait_until};

use crate::card::Card;

const PORT: &str = "-i raw:standin0/1";
const ADDRESSES: &str =
    "eth.src=02:78:00:00:00:01 eth.dst=02:78:00:00:00:02 ip.src=192.0.2.1 ip.dst=192.0.2.2";

fn frames(lab: &Netns, file: &str) -> Batch {
    Reader::open(lab.path(file)).unwrap().read_all().unwrap()
}

fn bytes(frames: &Batch) -> Vec<&[u8]> {
    frames.iter().map(|record| record.bytes).collect()
}

fn capture(card: &Card<'_>, flags: &str, settings: &[(&str, &str)]) -> Job {
    let job = card.ibraw(&format!("capture {PORT} {flags}")).envs(settings.iter().copied()).start();
    job.wait_for("sniffer flow");
    job
}

/// Holds a job still, so that frames queue up for it.
fn pause(job: &Job) {
    job.signal(libc::SIGSTOP);
    let stat = format!("/proc/{}/stat", job.id());
    wait_until("the job to stop", || fs::read_to_string(&stat).unwrap().contains(") T "));
}

#[test]
fn a_write_lands_in_the_guests_memory_and_its_ack_is_sniffed() {
    let lab = RxeLab::single();
    let mut target = Target::start(lab.guest());
    let qp = target.qp(&format!("type=rc peer={} peer-qpn=0x77 psn=100", HOST.ipv4));
    let (sender, sniffer) = (Card::ethernet(&lab, HOST.tap), Card::ethernet(&lab, HOST.tap));
    let sniffing = capture(&sniffer, "-c 4 -w sniffed.pcap", &[]);

    let write = format!(
        "send rc-write ip.dst={} bth.dest_qp={} bth.psn=100 reth.va={} reth.rkey={} payload=count:3000",
        lab.guest().ipv4,
        qp.qpn,
        qp.va,
        qp.rkey
    );
    sender.ibraw(&format!("{write} {PORT}")).run();
    sniffing.wait().success();

    assert_eq!(target.dump(qp, 0, 3000), (0..3000).map(|at| at as u8).collect::<Vec<_>>());
    let fields = ["infiniband.bth.opcode", "infiniband.bth.psn", "infiniband.aeth.syndrome"];
    assert_eq!(
        tshark_fields(lab.path("sniffed.pcap"), "", &fields),
        [["6", "100", ""], ["7", "101", ""], ["8", "102", ""], ["17", "102", "31"]]
    );
    assert_eq!(sender.account().count("frames"), 3);
    sniffer.account();
}

#[test]
fn frames_are_posted_in_chains_and_arrive_as_they_were_composed() {
    let lab = Netns::veth();
    let card = Card::ethernet(&lab, "veth0");
    let tcpdump = lab.tcpdump("veth1", "far.pcap", "");
    let sweep =
        format!("send rc-write-only {ADDRESSES} bth.psn=0..4999 ip.id=0..4999 payload=count:200");
    lab.ibraw(&format!("{sweep} -w composed.pcap")).run();
    let totals = card.ibraw(&format!("{sweep} {PORT}")).finish().exits(0).stderr;
    let size = |file| fs::metadata(lab.path(file)).unwrap().len();
    wait_until("tcpdump to catch up", || size("far.pcap") >= size("composed.pcap"));
    tcpdump.interrupt();

    assert!(bytes(&frames(&lab, "far.pcap")) == bytes(&frames(&lab, "composed.pcap")));
    assert!(totals.replace(',', "").contains("5000 frames"), "{totals}");
    let account = card.account();
    assert!(account.count("posts") <= 5000 / 32, "{account:?}");
    assert_eq!((account.count("signalled"), account.count("inlined")), (account.count("posts"), 0));
}

#[test]
fn a_replay_waits_for_a_shallow_queue_and_inlines_what_the_qp_allows() {
    let lab = Netns::veth();
    let card = Card::ethernet(&lab, "veth0");
    // The stand-in grants 100 bytes: these frames have 98, 102, 98 with a tag, and the whole MTU.
    let lines = [
        "payload=count:40",
        "payload=count:44 icrc=bad",
        "payload=count:36 vlan.id=7",
        "payload=count:8956",
    ];
    let lines = lines.map(|fields| format!("rc-send-only {ADDRESSES} bth.psn=1..20 {fields}\n"));
    fs::write(lab.path("frames.ibr"), lines.concat()).unwrap();
    lab.ibraw("send -f frames.ibr -w composed.pcap").run();

    let receiver =
        lab.command("tcpdump").words("-Z root -B 65536 -i veth1 -c 80 -w far.pcap").start();
    receiver.wait_for("listening on");
    card.ibraw(&format!("replay composed.pcap --speed max {PORT}")).env("STANDIN_DEPTH", "3").run();
    receiver.wait().success();
    assert!(bytes(&frames(&lab, "far.pcap")) == bytes(&frames(&lab, "composed.pcap")));
    assert_eq!(card.account().count("inlined"), 40);
}

#[test]
fn what_the_card_cannot_send_is_named() {
    let lab = Netns::veth();
    let card = Card::ethernet(&lab, "veth0");
    for (fields, setting, words) in [
        ("payload=count:8960", "UNUSED", &["9018 bytes", "MTU allows 9014"][..]),
        ("truncate=17", "UNUSED", &["17 bytes", "-i veth0"]),
        (
            "--count 900",
            "STANDIN_FAIL_FRAME",
            &["frame 600", "local QP operation error", "0x68", "state ERR"],
        ),
        ("--count 900", "STANDIN_DOWN_FRAME", &["link went down"]),
    ] {
        let mut send = card.ibraw(&format!("send rc-send-only {ADDRESSES} {fields} {PORT}"));
        let complaint = send.env(setting, "600").finish().exits(2).stderr;
        assert!(words.iter().all(|word| complaint.contains(word)), "{complaint}");
        card.account();
    }
    let native = Card::native(&lab);
    let complaint = native.ibraw(&format!("capture {PORT}")).finish().exits(2).stderr;
    assert!(complaint.contains("-i ud:standin0/1"), "{complaint}");
}

#[test]
fn a_failure_of_any_call_is_named_and_leaks_nothing() {
    let lab = Netns::veth();
    let (card, native) = (Card::ethernet(&lab, "veth0"), Card::native(&lab));
    let mut failed = std::collections::BTreeSet::new();
    for (card, line, setting) in [
        (&card, format!("send rc-ack {ADDRESSES} --count 600 {PORT}"), "UNUSED"),
        (&card, format!("capture -c 1 {PORT}"), "UNUSED"),
        (&card, format!("capture -c 1 {PORT}"), "STANDIN_NO_CLOCK"),
        (
            &native,
            "send ud-send-only lrh.dlid=1,2 bth.pkey=0xffff,0x8012 -i ud:standin0".to_owned(),
            "UNUSED",
        ),
        (
            &native,
            "capture --duration 1ms -i ud:standin0 --ud-join ff12::1,0xc001".to_owned(),
            "UNUSED",
        ),
    ] {
        for call in 1.. {
            let mut command = card.ibraw(&line);
            command.env(setting, "1").env("STANDIN_DEPTH", "100");
            let mut job = command.env("STANDIN_FAIL_CALL", call.to_string()).start();
            wait_until("the command to end", || {
                lab.ibraw(&format!("send rc-ack {ADDRESSES} -i veth1")).run();
                !job.is_running()
            });
            let (finished, account) = (job.wait(), card.account());
            let Some(&name) = account.lines("failed").first() else {
                finished.success();
                break;
            };
            // Without these two, a capture does without the card's clock.
            if !["ibv_query_device_ex", "ibv_query_rt_values_ex"].contains(&name) {
                let complaint = finished.exits(2).stderr;
                assert!(complaint.contains(name), "{line}: {name}: {complaint}");
            }
            failed.insert(name.to_owned());
        }
    }
    // Two more, the calls that wait, are reached only if the first frame comes late enough.
    assert!(failed.len() >= 20, "{failed:?}");
    println!("failed in turn: {failed:?}");
}

#[test]
fn timestamps_are_the_cards_where_it_has_a_clock() {
    let lab = Netns::veth();
    let card = Card::ethernet(&lab, "veth0");
    let tcpdump = lab.tcpdump("veth0", "kernel.pcap", "");
    let sniffing = capture(&card, "-c 2 -w card.pcap", &[]);
    pause(&sniffing);
    for _ in 0..2 {
        lab.ibraw(&format!("send rc-ack {ADDRESSES} -i veth1")).run();
        sleep(Duration::from_millis(100));
    }
    sniffing.signal(libc::SIGCONT);
    assert!(sniffing.wait().exits(0).stderr.contains("timestamps are the card's"));
    wait_until("tcpdump", || fs::metadata(lab.path("kernel.pcap")).unwrap().len() >= 24 + 2 * 78);
    tcpdump.interrupt();

    // Both frames were taken in one poll, so only the card can know the gap between them.
    let [card_gap, kernel_gap] = ["card.pcap", "kernel.pcap"].map(|file| {
        let frames = frames(&lab, file);
        frames.get(1).unwrap().time.since(frames.get(0).unwrap().time)
    });
    assert!(
        card_gap.abs_diff(kernel_gap) < Duration::from_millis(1),
        "{card_gap:?} {kernel_gap:?}"
    );
    let without = capture(&card, "", &[("STANDIN_NO_CLOCK", "1")]).interrupt();
    assert!(without.stderr.contains("timestamps are the host's"), "{without:?}");
}

#[test]
fn captured_plus_dropped_equals_sent_or_drops_are_unknown() {
    let lab = Netns::veth();
    let card = Card::ethernet(&lab, "veth0");
    let sniffing = capture(&card, "-w kept.pcap", &[("STANDIN_DEPTH", "100")]);
    pause(&sniffing);
    lab.ibraw(&format!("send rc-ack {ADDRESSES} --count 777 -i veth1")).run();
    sniffing.signal(libc::SIGINT);
    sniffing.signal(libc::SIGCONT);
    let totals = sniffing.wait().stderr;
    assert_eq!(frames(&lab, "kept.pcap").len(), 100);
    assert!(totals.contains("677"), "{totals}");
    card.account();

    fs::remove_file(card.sysfs("ports/1/hw_counters/out_of_buffer")).unwrap();
    assert!(capture(&card, "", &[]).interrupt().stderr.contains("drops are unknown"));
}

#[test]
fn the_ring_shrinks_to_the_memory_that_may_be_locked() {
    let lab = Netns::veth();
    let card = Card::ethernet(&lab, "veth0");
    let notes = capture(&card, "", &[("STANDIN_MEMLOCK", "8388608")]).interrupt().exits(0).stderr;
    assert!(notes.contains("a ring of 819 frames"), "{notes}");
    let refused = card.ibraw(&format!("capture {PORT}")).env("STANDIN_MEMLOCK", "65536").finish();
    assert!(refused.exits(2).stderr.contains("ulimit -l"));
    card.account();
}

#[test]
fn a_script_hears_the_peer_and_not_its_own_frames() {
    let lab = RxeLab::single();
    let mut target = Target::start(lab.guest());
    let qp = target.qp(&format!("type=rc peer={} peer-qpn=0x77", HOST.ipv4));
    let card = Card::ethernet(&lab, HOST.tap);
    let send = format!("send rc-send-only ip.dst={} bth.dest_qp={}", lab.guest().ipv4, qp.qpn);
    let script = format!(
        "{send} icrc=bad\n{send} icrc=bad eth.src=02:00:00:00:00:09\nexpect nothing for=300ms\n\
         {send}\nexpect rc-ack within=60s\n"
    );
    fs::write(lab.path("ack.ibr"), script).unwrap();
    card.ibraw(&format!("run ack.ibr {PORT}")).run();
    card.account();
}

#[test]
fn ctrl_c_under_load_frees_the_flow_then_the_qp_then_the_memory_and_leaves_a_whole_file() {
    let lab = Netns::veth();
    let card = Card::ethernet(&lab, "veth0");
    let sniffing = capture(&card, "-w load.pcap", &[]);
    let flood = format!(
        "send rc-send-only {ADDRESSES} payload=count:999 --count 9999999 --rate 5kpps -i veth1"
    );
    let _flood = lab.ibraw(&flood).start();
    wait_until("frames", || {
        fs::metadata(lab.path("load.pcap")).is_ok_and(|file| file.len() > 1 << 20)
    });
    sniffing.interrupt().success();
    card.account();
    // tshark fails on a file that ends inside a frame.
    assert!(tshark_fields(lab.path("load.pcap"), "", &["frame.len"]).len() > 900);
}

#[test]
fn check_works_on_the_sniffer_flow() {
    let lab = Netns::veth();
    let card = Card::ethernet(&lab, "veth0");
    let checking = card.ibraw(&format!("check {PORT}")).start();
    checking.wait_for("sniffer flow");
    lab.ibraw(&format!("send rc-ack {ADDRESSES} icrc=bad -i veth1")).run();
    checking.wait_for("bad-icrc");
    checking.interrupt().exits(1);
    card.account();
}

#[test]
fn a_load_is_verified_through_a_raw_qp() {
    let lab = RxeLab::single();
    let mut target = Target::start(lab.guest());
    target.ask("listen");
    let card = Card::ethernet(&lab, HOST.tap);
    let work = "--qps 2 --size 5001 --count 10 --verify --ack-timeout 1s";
    let report = card.ibraw(&format!("load write {PORT} --peer {} {work}", lab.guest().ipv4)).run();
    assert!(report.contains("verified  100020 bytes"), "{report}");
    card.account();
}

#[test]
fn soft_roce_refuses_and_points_to_its_interface() {
    let lab = RxeLab::single();
    for line in ["send rc-ack ip.dst=10.77.0.1 -i raw:rxe0/1", "capture -i raw:rxe0/1"] {
        let complaint = lab.guest().ibraw(line).finish().exits(2).stderr;
        assert!(complaint.contains("-i eth0"), "{complaint}");
    }
}

#[test]
fn the_binary_holds_neither_the_stand_in_nor_a_link_to_libibverbs() {
    let binary = fs::read(ibraw()).unwrap();
    assert!(!binary.windows(8).any(|window| window == b"STANDIN_"));
    assert!(!ibraw_tests::command("ldd").arg(ibraw()).run().contains("libib"));
}
