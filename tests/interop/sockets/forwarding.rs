//! Ports opened for a bridge, judged by two Linux stacks that talk through them.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ibraw_packets::Batch;
use ibraw_rawqp::{Options, wait_for_any};
use ibraw_tests::{Netns, PATIENCE, Place, Run, wait_until};

use crate::support::{ADDRESSES, batch, bytes_of, frame, open, receive};

/// A namespace whose `host` is cabled to `side` in `middle`. Its offloads are on, as by default.
fn host(middle: &Netns, side: &str, number: u8) -> Netns {
    let host = Netns::veth();
    host.enter(|| {
        let thread = nix::unistd::gettid();
        let cable = format!("ip link add {side} type veth peer name host netns {thread}");
        middle.shell(&format!("{cable}; ip link set {side} up")).run();
    });
    host.shell(&format!(
        "echo 0 > /proc/sys/net/ipv6/conf/host/disable_ipv6; ip link set host up
         ip address add 192.0.2.{number}/24 dev host
         ip address add 2001:db8::{number}/64 dev host nodad"
    ))
    .run();
    let address = format!("[2001:db8::{number}]:0");
    wait_until("the IPv6 address", || host.enter(|| UdpSocket::bind(&address)).is_ok());
    host
}

struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn tcp_and_udp_cross_with_their_offloads_on() {
    let middle = Netns::veth();
    let (left, right) = (host(&middle, "left", 1), host(&middle, "right", 2));
    let mut ports = middle.enter(|| ["left", "right"].map(|name| open(name, &Options::bridge())));
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let _stop = SetOnDrop(&done);
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                wait_for_any(&[&*ports[0], &*ports[1]], Duration::from_millis(20)).unwrap();
                for side in 0..2 {
                    let mut frames = Batch::new();
                    ports[side].receive(Duration::ZERO, &mut |it| _ = frames.push(it)).unwrap();
                    ports[1 - side].send(&frames).unwrap();
                }
            }
        });
        let data: Vec<u8> = (0..250_000_u32).flat_map(u32::to_be_bytes).collect();
        for address in ["192.0.2.2:7000", "[2001:db8::2]:7000"] {
            let listener = right.enter(|| TcpListener::bind(address)).unwrap();
            let client =
                left.enter(|| TcpStream::connect_timeout(&address.parse().unwrap(), PATIENCE));
            let (mut client, copy) = (client.unwrap(), data.clone());
            scope.spawn(move || client.write_all(&copy));
            let (mut server, mut arrived) = (listener.accept().unwrap().0, Vec::new());
            server.set_read_timeout(Some(PATIENCE)).unwrap();
            server.read_to_end(&mut arrived).unwrap();
            assert!(arrived == data, "{address}");

            let server = right.enter(|| UdpSocket::bind(address)).unwrap();
            let anywhere = if address.starts_with('[') { "[::]:0" } else { "0.0.0.0:0" };
            let client = left.enter(|| UdpSocket::bind(anywhere)).unwrap();
            split_datagrams(&client, 1001);
            client.send_to(&data[..9500], address).unwrap();
            server.set_read_timeout(Some(PATIENCE)).unwrap();
            for sent in data[..9500].chunks(1001) {
                let mut datagram = [0; 2000];
                let len = server.recv(&mut datagram).unwrap();
                assert_eq!(&datagram[..len], sent);
            }
        }
    });
    // TCP would mend a loss, and hide it.
    assert_eq!(ports.each_mut().map(|port| port.dropped().unwrap()), [Some(0); 2]);
}

#[allow(unsafe_code, reason = "std has no UDP_SEGMENT")]
fn split_datagrams(socket: &UdpSocket, size: libc::c_int) {
    let (value, len) = ((&raw const size).cast(), size_of_val(&size) as libc::socklen_t);
    // SAFETY: the kernel reads `len` bytes of a live value.
    let result = unsafe {
        libc::setsockopt(socket.as_raw_fd(), libc::SOL_UDP, libc::UDP_SEGMENT, value, len)
    };
    assert_eq!(result, 0);
}

#[test]
fn a_bridge_side_keeps_tags_and_does_not_see_what_it_sends() {
    let lab = Netns::veth();
    let tagged = [&ADDRESSES[..], &[0x81, 0, 0x70, 5, 0x12, 0x34], &[7; 80]].concat();
    lab.enter(|| {
        let [mut near, mut far] = ["veth0", "veth1"].map(|name| open(name, &Options::bridge()));
        far.send(&batch(&[frame(1, 60)])).unwrap();
        near.send(&batch(std::slice::from_ref(&tagged))).unwrap();
        assert_eq!(bytes_of(&receive(&mut *far, 1)), std::slice::from_ref(&tagged));
    });
}
