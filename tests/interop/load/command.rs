//! The command on a veth pair, with `ibraw respond` as its peer.

use std::process::Command;
use std::time::{Duration, SystemTime};

use ibraw_packets::headers::{Bth, Opcode};
use ibraw_packets::{Packet, Timestamp};
use ibraw_tests::{Job, Netns, Place, Run};

use crate::Results;

fn respond(netns: &Netns, flags: &str) -> Job {
    let job = netns.ibraw(&format!("respond -i veth1 --address 192.0.2.2 {flags}")).start();
    job.wait_for("responding on");
    job
}

fn load(netns: &Netns, words: &str) -> Command {
    netns.ibraw(&format!("load {words} -i veth0 --address 192.0.2.1 --peer 192.0.2.2"))
}

#[test]
fn many_qps_verify_a_total_and_leave_their_files() {
    let netns = Netns::veth();
    let responder = respond(&netns, "--cm-port 7175 --count 200");
    let files = "-w load.pcapng --junit load.xml --plot load.svg";
    let results = Results::of(
        load(&netns, &format!("write --qps 200 --size 8K --total 3200K --verify {files}")),
        0,
    );
    results.assert_verified(3200 << 10);
    results.assert_says("room to verify only 128 messages");
    assert_eq!(results.objects.len(), 201);
    assert!(results.objects[..200].iter().all(|qp| qp["share"] == 0.005));
    let latency =
        ["p50", "p99", "max"].map(|key| results.objects[200]["latency_ns"][key].as_u64().unwrap());
    assert!(latency[0] > 0 && latency.is_sorted(), "{latency:?}");
    responder.wait().exits(0);

    netns.assert_check_finds_no_error("load.pcapng");
    let read = |name| std::fs::read_to_string(netns.path(name)).unwrap();
    assert!(read("load.xml").contains(r#"tests="2" failures="0""#));
    assert!(read("load.svg").contains("200 connections"));
}

#[test]
fn a_wrong_byte_a_nak_and_a_dead_peer_are_status_1_with_their_place() {
    let netns = Netns::veth();
    let work =
        "--qp 0x22 --peer-qp 0x11 --psn 100 --va 0x10000000 --rkey 0x1234 --size 4K --verify";
    for (fault, psn, offset, said) in [
        ("payload=zero:1024@4", 102, 2048..2056, "wrong byte: 0x00 in place of"),
        ("nak:remote-operational@2", 101, 1024..1025, "refused with nak-remote-operational"),
        ("ignore@1..1000", 100, 0..1, "not acknowledged within the retries"),
    ] {
        let _responder =
            respond(&netns, &format!("--qp 0x11 --peer-qp 0x22 --psn 100 --fault {fault}"));
        let results = Results::of(load(&netns, &format!("write {work} --junit load.xml")), 1);
        let failure = results.failure();
        assert_eq!([&failure["qp"], &failure["peer_qp"], &failure["psn"]], [0x22, 0x11, psn]);
        assert!(offset.contains(&failure["offset"].as_u64().unwrap()), "{failure}");
        results.assert_says(&format!("QP 0x22 to QP 0x11, PSN {psn}, offset "));
        results.assert_says(said);
        assert!(
            std::fs::read_to_string(netns.path("load.xml")).unwrap().contains(r#"failures="1""#)
        );
    }
    Results::of(load(&netns, "write"), 1).assert_says("nothing on veth0 answers ARP");
}

#[test]
fn it_starts_at_its_time_and_a_signal_ends_it_in_order() {
    let netns = Netns::veth();
    let responder = respond(&netns, "--cm-port 7175 --count 2");
    let start = Timestamp::from(SystemTime::now()).after(Duration::from_secs(2));
    let flags =
        format!("fetch-add --qps 2 --duration 60s --rate 1kpps --verify --start-at {start}");
    let job = load(&netns, &format!("{flags} -w load.pcap --format json")).start();
    job.wait_for("% done");
    let results = Results::read(job.interrupt().exits(0));
    results.assert_verified(8 * results.total("messages"));
    assert_eq!(results.objects.last().unwrap()["stopped"], true);
    responder.wait().exits(0);

    let frames = ibraw_captures::Reader::open(netns.path("load.pcap")).unwrap().read_all().unwrap();
    let is_atomic = |it: &Packet<'_>| it.get(Bth::OPCODE) == Some(Opcode::RC_FETCH_ADD);
    // The first atomic only reads the word.
    let first = frames.iter().map(Packet::new).filter(is_atomic).nth(1).unwrap();
    assert!(first.record().time >= start);
}

#[test]
fn cnps_slow_dcqcn_down_and_a_pause_stops_it() {
    let netns = Netns::veth();
    let _responder = respond(&netns, "--cm-port 7175");
    // At the full rate, these take 0.11 s.
    let work = "write --size 1K --mtu 1024 --count 100 --rate 8mbps --depth 2";
    let marked = Results::of(load(&netns, &format!("{work} --cc dcqcn --fault ip.ecn=3@1..4")), 0);
    assert!(marked.total("cnps") >= 1 && marked.total("elapsed_ns") > 190_000_000);

    // At this speed, each pause lasts for 3.4 s.
    let flags = "write --size 64 --duration 1h --dscp 26 --pfc --link-speed 10mbps --format json";
    let _pauses =
        netns.ibraw("send pfc pfc.quanta.3=0xffff -c forever --rate 100pps -i veth1").start();
    let paused = load(&netns, flags).start();
    paused.wait_for(" s: 0.00 b/s");
    let results = Results::read(paused.interrupt().exits(0));
    assert!(results.total("pauses") > 0);
}
