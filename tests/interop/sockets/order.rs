//! Frames keep their order on an interface with several queues.

use ibraw_rawqp::Options;
use ibraw_tests::{Netns, Place, Run};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

use crate::support::{assert_same_frames, batch, collect, numbered, open, recorded};

/// `near` has two shaped queues, so that a frame in one can overtake those in the other.
fn two_queues() -> Netns {
    let lab = Netns::veth();
    lab.shell(
        "ip link add near numtxqueues 2 numrxqueues 2 type veth peer name far
         ip link set near up; ip link set far up
         tc qdisc add dev near root handle 1: mq
         tc qdisc add dev near parent 1:1 tbf rate 2mbit burst 2k limit 1m
         tc qdisc add dev near parent 1:2 tbf rate 20mbit burst 2k limit 1m",
    )
    .run();
    lab
}

#[test]
fn frames_keep_their_order_when_the_sender_changes_cpu() {
    let this_thread = Pid::from_raw(0);
    let allowed = sched_getaffinity(this_thread).unwrap();
    let cpus: Vec<_> = (0..32).filter(|&cpu| allowed.is_set(cpu).unwrap()).take(2).collect();
    let lab = two_queues();
    for (queue, cpu) in cpus.iter().enumerate() {
        let mask = 1_u32 << cpu;
        lab.shell(&format!("echo {mask:x} > /sys/class/net/near/queues/tx-{queue}/xps_cpus")).run();
    }
    let near = lab.tcpdump("near", "near.pcap", "ether proto 0x8915");
    let frames = numbered(0..200, 500);
    lab.enter(|| {
        let mut port = open("near", &Options::sender());
        for (some, &cpu) in frames.chunks(25).zip(cpus.iter().cycle()) {
            let mut only = CpuSet::new();
            only.set(cpu).unwrap();
            sched_setaffinity(this_thread, &only).unwrap();
            port.send(&batch(some)).unwrap();
        }
        sched_setaffinity(this_thread, &allowed).unwrap();
        port.send(&batch(&frames[..1])).and_then(|()| port.flush()).unwrap();
        assert_eq!(sched_getaffinity(this_thread).unwrap(), allowed);
    });
    assert_same_frames(&collect(&lab, near, "near.pcap", 201)[..200], &frames, "two CPUs");
}

#[test]
fn frames_of_different_flows_keep_their_order() {
    let lab = two_queues();
    let near = lab.tcpdump("near", "near.pcap", "udp");
    lab.ibraw("send rc-send ip.src=192.0.2.1 ip.dst=192.0.2.2 eth.dst=02:00:00:00:00:02")
        .words("udp.sport=50000..50099 payload=zero:500 -i near -w sent.pcap")
        .run();
    let left = collect(&lab, near, "near.pcap", 100);
    assert_same_frames(&left, &recorded(&lab, "sent.pcap"), "many flows");
}
