//! The bridge between veths: other traffic, the queue, the ports' own losses, and loops.

use ibraw_captures::Reader;
use ibraw_tests::{Netns, Place, Run, tshark_fields, wait_until};
use serde_json::Value;

use crate::Bridging;

const NO_FAULTS: &[&str] = &[];
const WRITE: &str = "rc-write-only eth.dst=02:00:00:00:00:09 ip.dst=192.0.2.2";

/// `veth0` is cabled to side `veth1`, and side `veth2` to `veth3`.
fn two_cables() -> Netns {
    let netns = Netns::veth();
    netns
        .shell(
            "ip link add veth2 mtu 9000 type veth peer name veth3 mtu 9000
             for end in veth2 veth3; do
                 echo 1 > /proc/sys/net/ipv6/conf/$end/disable_ipv6; ip link set $end up
             done",
        )
        .run();
    netns
}

fn wait_for_frames(netns: &Netns, file: &str, count: usize) {
    wait_until("the frames", || {
        Reader::open(netns.path(file))
            .and_then(|mut it| it.read_all())
            .is_ok_and(|it| it.len() >= count)
    });
}

#[test]
fn dcqcn_settles_near_the_rate_of_a_marking_bridge() {
    const RATE: f64 = 4e6;
    let netns = two_cables();
    let responder = netns.ibraw("respond -i veth3 --address 192.0.2.2 --cm-port 7175").start();
    responder.wait_for("responding on");
    let witness = netns.tcpdump("veth3", "far.pcap", "udp port 4791 and src 192.0.2.1");
    let switch = "--rate 4mbps --queue 1M --ecn-above 32K --plot cc.svg";
    let bridge = Bridging::start(&netns, &format!("veth1 veth2 {switch}"), NO_FAULTS);
    // It overshoots by half the queue before the first mark returns. Its window is twice the queue,
    // so only the marks keep it from loss.
    let work = "write -i veth0 --address 192.0.2.1 --peer 192.0.2.2 --mtu 4096 --window 512 --depth 32 \
                --cc dcqcn --link-speed 40mbps --ack-timeout 4s --duration 20s --format json";
    let load = netns.ibraw(&format!("load {work}")).run();
    let load: Value = serde_json::from_str(load.lines().last().unwrap()).unwrap();
    let results = bridge.stop();
    witness.interrupt();
    assert!(load["cnps"].as_u64() > Some(0) && load["resent"] == 0, "{load}");
    assert_eq!(results.total("dropped_by_queue"), 0);

    let fields = ["frame.time_relative", "frame.len", "ip.dsfield.ecn"];
    let rows = tshark_fields(netns.path("far.pcap"), "", &fields);
    let settled = rows.iter().filter(|row| (10.0..20.0).contains(&row[0].parse::<f64>().unwrap()));
    let rate = settled.clone().map(|row| row[1].parse::<f64>().unwrap()).sum::<f64>() * 8.0 / 10.0;
    let marked = settled.clone().filter(|row| row[2] == "3").count();
    println!("{rate} b/s; {marked} of {} marked", settled.clone().count());
    assert!((0.7 * RATE..1.05 * RATE).contains(&rate), "{rate}");
    assert!(marked < settled.count() / 2, "the queue stays above its threshold");
    assert!(std::fs::read_to_string(netns.path("cc.svg")).unwrap().contains(": CNP<"));
}

#[test]
fn marks_are_those_that_tshark_reads_and_the_end_sends_what_waits() {
    let netns = two_cables();
    let witness = netns.tcpdump("veth3", "far.pcap", "");
    // At this rate nothing leaves before the end.
    let flags = "veth1 veth2 --rate 0.001pps --queue 4500 --ecn-above 0 -w both.pcapng";
    let bridge = Bridging::start(&netns, flags, NO_FAULTS);
    let ipv6 = "rc-write-only eth.dst=02:00:00:00:00:09 ip.src=2001:db8::1 ip.dst=2001:db8::2";
    let lines = [
        format!("{WRITE} ip.ecn=2,2,0"),
        format!("{ipv6} ip.ecn=1"),
        format!("{WRITE} ip.ecn=2 vxlan.vni=5 outer_ip.ecn=2"),
        format!("{WRITE} payload=zero:4096"),
        "pfc".to_owned(),
    ];
    lines.iter().for_each(|line| _ = netns.ibraw(&format!("send {line} -i veth0")).run());
    wait_for_frames(&netns, "both.pcapng", 7);
    let results = bridge.stop();
    let keys = ["received", "forwarded", "dropped_by_queue", "marked", "unmarkable", "not_rdma"];
    assert_eq!(keys.map(|key| results.total(key)), [7, 6, 1, 3, 1, 1]);
    assert!(results.stderr.contains("1 frame from veth1 got no ECN mark"));

    wait_for_frames(&netns, "far.pcap", 6);
    witness.interrupt();
    let fields = ["ip.dsfield.ecn", "ipv6.tclass.ecn"];
    let marks: Vec<_> =
        tshark_fields(netns.path("far.pcap"), "", &fields).iter().map(|it| it.concat()).collect();
    assert_eq!(marks, ["2", "3", "0", "3", "3,2", ""]);
    let findings = netns.ibraw("check far.pcap --format json").finish().stdout;
    assert!(!findings.contains("bad-"), "{findings}");
}

#[test]
fn a_frame_too_long_for_the_other_side_is_counted_and_the_rest_go_on() {
    let netns = two_cables();
    netns.shell("ip link set veth2 mtu 1500").run();
    let bridge = Bridging::start(&netns, "veth1 veth2 -w both.pcapng", &["hold:9@3"]);
    for size in [64, 4096, 64] {
        netns.ibraw(&format!("send {WRITE} payload=zero:{size} -i veth0")).run();
    }
    wait_for_frames(&netns, "both.pcapng", 3);
    let results = bridge.stop();
    assert_eq!(["received", "forwarded", "lost_by_port"].map(|key| results.total(key)), [3, 2, 1]);
    assert!(results.stderr.contains("needs an MTU of"));
    assert_eq!(netns.shell("cat /sys/class/net/veth3/statistics/rx_packets").run().trim(), "2");
}

#[test]
fn what_a_full_ring_loses_is_counted() {
    let netns = two_cables();
    let bridge = Bridging::start(&netns, "veth1 veth2 --ring-size 128K", NO_FAULTS);
    bridge.0.signal(libc::SIGSTOP);
    netns.ibraw(&format!("send {WRITE} -c 1000 -i veth0")).run();
    bridge.0.signal(libc::SIGCONT);
    let results = bridge.stop();
    assert!(results.total("lost_by_port") > 0);
    assert_eq!(results.total("forwarded") + results.total("lost_by_port"), 1000);
    let arrived = netns.shell("cat /sys/class/net/veth3/statistics/rx_packets").run();
    assert_eq!(arrived.trim(), results.total("forwarded").to_string());
}

#[test]
fn a_side_that_goes_down_ends_it_with_its_figures() {
    let netns = two_cables();
    let bridge = Bridging::start(&netns, "veth1 veth2", NO_FAULTS);
    netns.shell("ip link set veth2 down").run();
    let run = bridge.0.wait().exits(2);
    assert!(run.stderr.contains("veth2 went down") && run.stdout.contains("forwarded"));
}

#[test]
fn ports_between_which_frames_would_loop_are_refused() {
    let netns = two_cables();
    for (ports, cause) in [
        ("veth0 veth1", "the two ends of one cable"),
        ("veth1 veth1", "both sides are veth1"),
        ("veth1 lo", "lo receives all that it sends"),
        ("veth1 xdp:veth2", "does not both send and receive"),
    ] {
        let error = netns.ibraw(&format!("bridge {ports}")).finish().exits(2).stderr;
        assert!(error.contains(cause), "{error}");
    }
    netns.shell("ip link add br0 type bridge; ip link set veth1 master br0; ip link set veth2 master br0").run();
    let warned = netns.ibraw("bridge veth1 veth2 --duration 1ms").finish().exits(0).stderr;
    assert!(warned.contains("ip link set veth2 nomaster"), "{warned}");
}

#[test]
fn load_and_respond_aim_their_faults_as_the_bridge_does() {
    let netns = Netns::veth();
    let witness = netns.tcpdump("veth1", "seen.pcap", "udp port 4791");
    let mut respond = netns.ibraw("respond -i veth1 --address 192.0.2.2 --cm-port 7175 --count 1");
    let responder = respond.args(["--fault", "burst:2@1 if rel_psn >= 3"]).start();
    responder.wait_for("responding on");
    let work = "write -i veth0 --address 192.0.2.1 --peer 192.0.2.2 --size 64 --count 8 --depth 8 \
                --ack-timeout 30s --fault";
    let faults =
        ["hold:100ms if rel_psn == 7", "--fault", "dup if rel_psn == 0 && transmission == 1"];
    netns.ibraw(&format!("load {work}")).args(faults).run();
    responder.wait().exits(0);
    // The DREQ and its reply come last.
    wait_for_frames(&netns, "seen.pcap", 3 + 9 + 7 + 2);
    witness.interrupt();

    let psns = |opcode: u8| -> Vec<u32> {
        let filter = format!("infiniband.bth.opcode == {opcode}");
        let psns =
            tshark_fields(netns.path("seen.pcap"), &filter, &["infiniband.bth.psn"]).concat();
        let psns: Vec<u32> = psns.iter().map(|psn| psn.parse().unwrap()).collect();
        psns.iter().map(|psn| psn.wrapping_sub(psns[0]) & 0xff_ffff).collect()
    };
    assert_eq!([psns(10), psns(17)], [vec![0, 0, 1, 2, 3, 4, 5, 6, 7], vec![0, 0, 1, 2, 5, 6, 7]]);
}
