//! The kernel runs a filter on a local datagram socket too, which needs no privilege.

use std::io::Read;

use ibraw_packets::{Kind, Link, Packet, Record};
use socket2::{Domain, Socket, Type};

use super::*;

/// How many bytes of `frame` the kernel lets through.
fn kept(filter: &[SockFilter], frame: &[u8]) -> usize {
    let (near, mut far) = Socket::pair(Domain::UNIX, Type::DGRAM, None).unwrap();
    far.attach_filter(filter).unwrap();
    far.set_nonblocking(true).unwrap();
    near.send(frame).unwrap();
    far.read(&mut [0; 2048]).unwrap_or(0)
}

fn eth(types: &[u16], inner: &[u8]) -> Vec<u8> {
    let types: Vec<_> = types.iter().map(|kind| kind.to_be_bytes()).collect();
    [&[2; 12], &types.join(&[0x60, 0x07][..])[..], inner].concat()
}

fn ipv4(option_words: u8, fragment: u8, protocol: u8, inner: &[u8]) -> Vec<u8> {
    let mut header = vec![1; 20 + 4 * usize::from(option_words)];
    let [high, low] = ((header.len() + inner.len()) as u16).to_be_bytes();
    header[..10].copy_from_slice(&[
        0x45 + option_words,
        0,
        high,
        low,
        0,
        0,
        0x40,
        fragment,
        64,
        protocol,
    ]);
    [&header, inner].concat()
}

/// `protocols` are those of the extension headers, and last that of `inner`.
fn ipv6(protocols: &[u8], inner: &[u8]) -> Vec<u8> {
    let [high, low] = ((16 * (protocols.len() - 1) + inner.len()) as u16).to_be_bytes();
    let mut packet = [&[0x60, 0, 0, 0, high, low, protocols[0], 64][..], &[9; 32]].concat();
    for next in &protocols[1..] {
        packet.extend([*next, 1].iter().chain(&[0; 14]));
    }
    [&packet, inner].concat()
}

fn udp(source: u16, destination: u16, inner: &[u8]) -> Vec<u8> {
    let header = [source, destination, 8 + inner.len() as u16, 0].map(u16::to_be_bytes);
    [header.as_flattened(), inner].concat()
}

/// Frames, each with whether it is RDMA traffic.
fn frames() -> Vec<(Vec<u8>, bool)> {
    let roce = udp(69, 4791, &[4; 32]);
    let roce4 = ipv4(0, 0, 17, &roce);
    let grh = [&[0x60, 0, 0, 0, 0, 32, 0x1b, 1][..], &[4; 64]].concat();
    let pfc = [&[1, 1][..], &[0; 44]].concat();
    vec![
        (eth(&[0x0800], &roce4), true),
        (eth(&[0x0800], &ipv4(3, 0, 17, &roce)), true),
        (eth(&[0x86dd], &ipv6(&[17], &roce)), true),
        (eth(&[0x86dd], &ipv6(&[0, 43, 60, 17], &roce)), true),
        (eth(&[0x8915], &grh), true),
        (eth(&[0x8808], &pfc), true),
        (eth(&[0x8100, 0x8915], &grh), true),
        (eth(&[0x88a8, 0x9100, 0x8100, 0x8100, 0x0800], &roce4), true),
        (eth(&[0x0806], &[0; 46]), false),
        (eth(&[0x8100, 0x88cc], &roce4), false),
        (eth(&[0x0800], &ipv4(0, 0, 6, &roce)), false),
        (eth(&[0x0800], &ipv4(0, 1, 17, &roce)), false),
        (eth(&[0x0800], &ipv4(0, 0, 17, &udp(4791, 53, &[4; 32]))), false),
        (eth(&[0x86dd], &ipv6(&[0, 58], &roce)), false),
        (eth(&[0x0800], &roce4[..21]), false),
    ]
}

fn gre(flags: u8, kind: u16, headers: &[u8], inner: &[u8]) -> Vec<u8> {
    let options = vec![7; 4 * flags.count_ones() as usize];
    let packet = [&[flags, 0][..], &kind.to_be_bytes(), &options, headers, inner].concat();
    eth(&[0x0800], &ipv4(0, 0, 47, &packet))
}

/// `frame` inside each kind of tunnel.
fn mirrors(frame: &[u8]) -> Vec<Vec<u8>> {
    let vxlan = |port| udp(5000, port, &[&[8, 0, 0, 0, 0, 0, 1, 0], frame].concat());
    let erspan3 = |last| [0x20, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, last];
    vec![
        eth(&[0x8100, 0x0800], &ipv4(0, 0, 17, &vxlan(4789))),
        eth(&[0x86dd], &ipv6(&[17], &vxlan(8472))),
        gre(0, 0x88be, &[], frame),
        gre(0x10, 0x88be, &[0x10, 0, 0, 0, 0, 0, 0, 0], frame),
        gre(0x10, 0x22eb, &erspan3(0), frame),
        gre(0x30, 0x22eb, &[&erspan3(1)[..], &[5; 8]].concat(), frame),
        gre(0xb0, 0x6558, &[], frame),
        gre(0, 0x8949, &[], frame),
        gre(0, 0x8949, &[0; 22], frame),
        eth(&[0x0800], &ipv4(0, 0, 17, &geneve(0x6558, 3, frame))),
        eth(&[0x86dd], &ipv6(&[43, 143], frame)),
        eth(&[0x8847], &mpls(3, &[&[0x12], &frame[1..]].concat())),
        eth(&[0x8848], &mpls(2, &[&[0; 4], frame].concat())),
    ]
}

fn geneve(kind: u16, option_words: u8, inner: &[u8]) -> Vec<u8> {
    let options = vec![9; 4 * usize::from(option_words)];
    let header = [&[option_words, 0][..], &kind.to_be_bytes(), &[0, 0, 1, 0], &options].concat();
    udp(5000, 6081, &[&header, inner].concat())
}

fn mpls(labels: usize, inner: &[u8]) -> Vec<u8> {
    [&[0, 1, 0, 64].repeat(labels - 1)[..], &[0, 1, 1, 64], inner].concat()
}

/// An IP packet inside each kind of tunnel that needs no Ethernet header.
fn ip_tunnels(packet: &[u8]) -> Vec<Vec<u8>> {
    let (protocol, kind) = if packet[0] >> 4 == 4 { (4, 0x0800) } else { (41, 0x86dd) };
    let erspan3 = [0x20, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2 << 2, 0];
    let behind = |first: u8, extension: &[u8]| {
        let mut outer = ipv6(&[first], &[extension, packet].concat());
        outer[40] = protocol;
        eth(&[0x86dd], &outer)
    };
    vec![
        gre(0x10, 0x22eb, &erspan3, packet),
        gre(0x20, kind, &[], packet),
        gre(0, 0x8847, &[], &mpls(1, packet)),
        eth(&[0x0800], &ipv4(1, 0, protocol, packet)),
        eth(&[0x86dd], &ipv6(&[protocol], packet)),
        eth(&[0x86dd], &ipv6(&[0, 60, 43, 60, protocol], packet)),
        behind(43, &[&[0, 2, 4, 0, 0, 0, 0, 0][..], &[9; 16]].concat()),
        behind(44, &[0, 0, 0, 1, 0, 0, 0, 7]),
        behind(51, &[&[0, 4][..], &[0; 22]].concat()),
        eth(&[0x0800], &ipv4(0, 0, 17, &geneve(kind, 0, packet))),
        eth(&[0x0800], &ipv4(0, 0, 17, &udp(5000, 6635, &mpls(1, packet)))),
        eth(&[0x8100, 0x8847], &mpls(tunnel::MAX_MPLS_LABELS, packet)),
    ]
}

#[track_caller]
fn assert_verdict(filter: &[SockFilter], frame: &[u8], wanted: bool) {
    assert_eq!(kept(filter, frame), if wanted { frame.len() } else { 0 }, "{frame:02x?}");
    let dissected = Packet::new(Record::new(Link::ETHERNET, frame)).kind() != Kind::Raw;
    assert_eq!(dissected, wanted, "the dissector differs on {frame:02x?}");
}

#[test]
fn rdma_traffic_passes_inside_tags_and_mirrors_and_nothing_else_does() {
    let filter = for_options(&Options::monitor());
    for (frame, wanted) in frames() {
        assert_verdict(&filter, &frame, wanted);
        for mirrored in mirrors(&frame) {
            assert_verdict(&filter, &mirrored, wanted);
            for twice in mirrors(&mirrored) {
                assert_verdict(&filter, &twice, wanted);
                assert_verdict(&filter, &mirrors(&twice)[0], false);
            }
        }
    }
}

#[test]
fn a_tunnel_may_hold_a_bare_ip_packet_on_any_roce_port() {
    decode_as::add_roce_port(9741).unwrap();
    let filter = for_options(&Options::monitor());
    for (port, wanted) in [(4791, true), (9741, true), (4792, false)] {
        let datagram = udp(1, port, &[4; 32]);
        for packet in [ipv4(0, 0, 17, &datagram), ipv6(&[17], &datagram)] {
            for frame in ip_tunnels(&packet) {
                assert_verdict(&filter, &frame, wanted);
                mirrors(&frame).iter().for_each(|twice| assert_verdict(&filter, twice, wanted));
            }
        }
    }
}

#[test]
fn rdma_passes_where_an_unannounced_header_may_or_may_not_be() {
    let filter = for_options(&Options::monitor());
    for (frame, _) in frames().iter().filter(|(_, wanted)| *wanted) {
        assert_verdict(&filter, &eth(&[0x8847], &mpls(1, frame)), true);
    }
    let mut vendor = [0; 22];
    vendor[12] = 0x08;
    assert_verdict(&filter, &gre(0, 0x8949, &vendor, &frames()[0].0), true);
}

#[test]
fn options_lift_the_filter_and_cut_frames() {
    let mut options = Options::monitor();
    options.snaplen = Some(40);
    let (roce, arp) = (&frames()[0].0, eth(&[0x0806], &[0; 46]));
    assert_eq!([roce, &arp].map(|frame| kept(&for_options(&options), frame)), [40, 0]);
    options.all_traffic = true;
    assert_eq!([roce, &arp].map(|frame| kept(&for_options(&options), frame)), [40, 40]);
}
