//! What leaves a port is what was given to it, or else there is an error.

use ibraw_rawqp::{ErrorKind, Options};
use ibraw_tests::{Netns, Place, Run, wait_until};

use crate::support::{
    SENDERS, assert_mentions, assert_same_frames, batch, collect, counter, frame, numbered, open,
    send_all, try_open,
};

#[test]
fn frames_of_every_size_arrive_unchanged_and_in_order() {
    let edges = [14, 15, 59, 60, 2048, 2049, 4095, 4096, 4097, 8192, 8193, 9014];
    let sizes = edges.into_iter().chain((0..1500).map(|step| 14 + step * 611 % 9001));
    let frames: Vec<_> = (0..).zip(sizes).map(|(number, len)| frame(number, len)).collect();
    for port in SENDERS {
        let lab = Netns::veth();
        let far = lab.tcpdump("veth1", "far.pcap", "");
        lab.enter(|| send_all(port, &frames)).unwrap();
        assert_same_frames(&collect(&lab, far, "far.pcap", frames.len()), &frames, port);
    }
}

#[test]
fn a_capture_on_the_same_interface_sees_the_packet_socket_but_not_xdp() {
    let lab = Netns::veth();
    let near = lab.tcpdump("veth0", "near.pcap", "");
    lab.enter(|| send_all("xdp:veth0", &numbered(0..10, 100))).unwrap();
    lab.enter(|| send_all("veth0", &numbered(10..20, 100))).unwrap();
    assert_eq!(collect(&lab, near, "near.pcap", 10), numbered(10..20, 100));
    assert_eq!(counter(&lab, "veth1", "rx_packets"), 20);
}

#[test]
fn a_full_queue_is_waited_for() {
    // The short queue refuses frames; the long one fills the socket's buffer instead.
    for limit in ["4k", "4m"] {
        let lab = Netns::veth();
        let shape = format!("tc qdisc add dev veth0 root tbf rate 20mbit burst 4k limit {limit}");
        lab.shell(&shape).run();
        let near = lab.tcpdump("veth0", "near.pcap", "");
        let far = lab.tcpdump("veth1", "far.pcap", "");
        let frames = numbered(0..1500, 500);
        lab.enter(|| send_all("veth0", &frames)).unwrap();
        let queue = lab.shell("tc -s qdisc show dev veth0").run();
        assert_mentions(&queue, &["1500 pkt", "backlog 0b 0p"]);
        assert!(!queue.contains("overlimits 0 "), "{queue}");
        assert_same_frames(&collect(&lab, near, "near.pcap", frames.len()), &frames, limit);
        // The shaper releases frames on any CPU and veth delivers from a queue per CPU, so order
        // holds only as far as the near end.
        let mut arrived = collect(&lab, far, "far.pcap", frames.len());
        arrived.sort();
        assert_same_frames(&arrived, &frames, limit);
    }
}

#[test]
fn frames_that_a_queue_drops_behind_our_back_are_counted() {
    let lab = Netns::veth();
    lab.shell(
        "tc qdisc add dev veth0 root handle 1: tbf rate 1mbit burst 2k limit 4k
         tc qdisc add dev veth0 parent 1:1 pfifo_head_drop limit 4",
    )
    .run();
    let error = lab.enter(|| send_all("veth0", &numbered(0..1000, 500))).unwrap_err();
    let lost = 1000 - counter(&lab, "veth0", "tx_packets");
    assert_mentions(error, &[&format!("dropped {lost} outgoing frames"), "lower rate"]);
}

#[test]
fn a_frame_that_the_far_end_cannot_take_is_an_error() {
    for port in SENDERS {
        let lab = Netns::veth();
        lab.shell("ip link set veth1 mtu 1000").run();
        assert_mentions(lab.enter(|| send_all(port, &[frame(0, 2000)])).unwrap_err(), &["MTU"]);
    }
}

#[test]
fn a_batch_with_a_frame_above_the_mtu_is_refused_whole() {
    for port in SENDERS {
        let lab = Netns::veth();
        lab.shell("ip link set veth0 mtu 1500").run();
        let error = lab.enter(|| send_all(port, &[frame(0, 1514), frame(1, 1515)])).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Refused);
        let opened = try_open(&lab, port, &Options::sender()).unwrap();
        assert_eq!(
            [1514, 1515].map(|len| opened.admit(&batch(&[frame(0, len)])).is_ok()),
            [true, false]
        );
        assert_mentions(error, &["1515 bytes", "has 1500", "`ip link set veth0 mtu 1501`"]);
        assert_eq!(counter(&lab, "veth0", "tx_packets"), 0);
    }
}

#[test]
fn an_interface_that_cannot_send_says_why() {
    for (change, phrases) in [
        ("ip link set veth0 down", ["veth0 is down", "`ip link set veth0 up`"]),
        ("ip link set veth1 down", ["veth0 has no carrier", "other end"]),
        ("ip link delete veth0", ["no interface `veth0`", "has lo"]),
        ("ip link delete veth0; ip tuntap add veth0 mode tun", ["not carry Ethernet", "a tap"]),
    ] {
        let lab = Netns::veth();
        lab.shell(change).run();
        for port in SENDERS {
            assert_mentions(try_open(&lab, port, &Options::sender()).err().unwrap(), &phrases);
        }
    }
}

#[test]
fn a_link_that_fails_during_a_run_ends_it() {
    for (change, phrase) in [
        ("ip link set veth0 down", "veth0 went down"),
        ("ip link set veth1 down", "veth0 has no carrier"),
        ("ip link delete veth0", "veth0 was removed"),
        ("ip link set veth0 mtu 100", "has 100"),
    ] {
        for name in SENDERS {
            let lab = Netns::veth();
            let frames = batch(&numbered(0..10, 200));
            lab.enter(|| {
                let mut port = open(name, &Options::sender());
                port.send(&frames).unwrap();
                lab.shell(change).run();
                let mut outcome = Ok(());
                wait_until("sending to fail", || {
                    outcome = port.send(&frames);
                    outcome.is_err()
                });
                assert_mentions(outcome.unwrap_err(), &[phrase]);
            });
        }
    }
}

#[test]
fn frames_of_a_failed_send_do_not_leave_later() {
    let lab = Netns::veth();
    lab.enter(|| {
        let mut port = open("veth0", &Options::sender());
        lab.shell("tc qdisc add dev veth0 root pfifo limit 0").run();
        assert_mentions(port.send(&batch(&numbered(0..5, 60))).unwrap_err(), &["taken no frame"]);
        lab.shell("tc qdisc replace dev veth0 root pfifo limit 100").run();
        let far = lab.tcpdump("veth1", "far.pcap", "");
        port.send(&batch(&numbered(5..7, 60))).unwrap();
        assert_eq!(collect(&lab, far, "far.pcap", 2), numbered(5..7, 60));
    });
}

#[test]
fn xdp_threads_keep_their_order_on_shared_queues_and_on_their_own() {
    const EACH: u32 = 1500;
    for queues in [1, 2] {
        let lab = Netns::veth();
        let queues = format!("numtxqueues {queues} numrxqueues {queues}");
        lab.shell(&format!(
            "ip link add near {queues} type veth peer name far {queues}
             ip link set near up; ip link set far up"
        ))
        .run();
        let far = lab.tcpdump("far", "far.pcap", "ether proto 0x8915");
        let work = |thread: u32| numbered(thread * EACH..(thread + 1) * EACH, 100);
        lab.enter(|| {
            let ports = [0, 1, 2].map(|thread| {
                let mut options = Options::sender();
                options.queue = thread;
                (open("xdp:near", &options), batch(&work(thread)))
            });
            std::thread::scope(|scope| {
                for (mut port, frames) in ports {
                    scope.spawn(move || port.send(&frames).and_then(|()| port.flush()).unwrap());
                }
            });
        });
        let arrived = collect(&lab, far, "far.pcap", 3 * EACH as usize);
        for frames in [0, 1, 2].map(work) {
            let own = &frames[0]..=frames.last().unwrap();
            assert!(arrived.iter().filter(|frame| own.contains(frame)).eq(&frames));
        }
    }
}

#[test]
fn xdp_opens_again_at_once_and_names_its_limits() {
    let lab = Netns::veth();
    for _ in 0..5 {
        lab.enter(|| send_all("xdp:veth0", &numbered(0..3, 60))).unwrap();
    }
    assert_eq!(counter(&lab, "veth1", "rx_packets"), 15);

    let error = try_open(&lab, "xdp:veth0", &Options::monitor()).err().unwrap();
    assert_mentions(error, &["only sends", "the route `veth0`"]);
    let ports: Vec<_> = (0..9).map(|_| try_open(&lab, "xdp:veth0", &Options::sender())).collect();
    assert!(ports[..8].iter().all(Result::is_ok));
    assert_mentions(ports[8].as_ref().err().unwrap(), &["at most 8 threads", "ethtool -L veth0"]);
}
