//! Several interfaces at once: waiting on two, `any`, directions, and names that are not text.

use std::time::{Duration, Instant};

use ibraw_packets::Direction::{Inbound, Outbound};
use ibraw_rawqp::{Options, wait_for_any};
use ibraw_tests::{Netns, PATIENCE, Place, Run};

use crate::support::{assert_mentions, numbered, open, receive, send_all, try_open};

#[test]
fn one_wait_wakes_for_either_port_and_sleeps_otherwise() {
    let lab = Netns::veth();
    lab.enter(|| {
        let mut ports = ["veth0", "veth1"].map(|name| open(name, &Options::endpoint()));
        for (sender, expected) in [("veth1", [1, 0]), ("veth0", [0, 1])] {
            let (start, nap) = (Instant::now(), Duration::from_millis(50));
            wait_for_any(&[&*ports[0], &*ports[1]], nap).unwrap();
            assert!(start.elapsed() >= nap);
            send_all(sender, &numbered(0..1, 60)).unwrap();
            wait_for_any(&[&*ports[0], &*ports[1]], PATIENCE).unwrap();
            assert!(start.elapsed() < PATIENCE);
            let counts = ports.each_mut().map(|port| port.receive(Duration::ZERO, &mut |_| {}));
            assert_eq!(counts.map(Result::unwrap), expected);
        }
    });
}

#[test]
fn any_tells_each_frames_interface_and_direction() {
    let lab = Netns::veth();
    lab.shell("ip link set lo up").run();
    let [lo, veth0, veth1] = ["lo", "veth0", "veth1"].map(|name| {
        lab.shell(&format!("cat /sys/class/net/{name}/ifindex")).run().trim().parse().unwrap()
    });
    lab.enter(|| {
        let [mut any, mut one] = ["any", "veth0"].map(|name| open(name, &Options::monitor()));
        for sender in ["lo", "veth0", "veth1"] {
            send_all(sender, &numbered(0..1, 60)).unwrap();
        }
        let seen = |port, count| -> Vec<(u32, _)> {
            let frames = receive(port, count);
            frames.iter().map(|frame| (frame.interface, frame.direction.unwrap())).collect()
        };
        assert_eq!(
            seen(&mut *any, 5),
            [
                (lo, Inbound),
                (veth0, Outbound),
                (veth1, Inbound),
                (veth1, Outbound),
                (veth0, Inbound)
            ]
        );
        assert_eq!(seen(&mut *one, 2), [(0, Outbound), (0, Inbound)]);
    });
    assert_mentions(try_open(&lab, "any", &Options::sender()).err().unwrap(), &["only receives"]);
}

#[test]
fn devices_lists_an_interface_whose_name_is_not_utf8() {
    let lab = Netns::veth();
    lab.shell(r"ip link add $'caf\xe9' type veth; ip address add 192.0.2.9/24 dev $'caf\xe9'")
        .run();
    for format in ["", "--format json"] {
        let listed = lab.ibraw(&format!("devices {format}")).run();
        assert_mentions(listed, &["caf\u{fffd}", "192.0.2.9", "is not UTF-8", "veth1"]);
    }
}
