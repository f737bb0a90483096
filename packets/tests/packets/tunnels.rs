//! RoCE inside every encapsulation, and what a MAC puts around a frame.

use ibraw_packets::crc::Verdict;
use ibraw_packets::edit::to_ethernet;
use ibraw_packets::headers::{Bth, Eth};
use ibraw_packets::{Edits, Link, Mac, Packet, Route, Stop, language};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::properties::seeded;
use crate::support::{bytes, column, first, frames};

/// The shortest words for each tunnel, and the headers before its inner IP header.
const TUNNELS: &[(&str, &str)] = &[
    ("inner=ip", "outer_eth outer_ip"),
    ("outer_ip.dst=fd00::1 inner=ip", "outer_eth outer_ip"),
    ("inner=ip outer_ip_options=hex:01010101", "outer_eth outer_ip"),
    (
        "outer_ip.proto=hop-by-hop outer_ip.dst=fd00::1 inner=ip outer_ip_options=hex:2c000000000000000400000000000007",
        "outer_eth outer_ip",
    ),
    ("gre.type=ipv4 inner=ip", "outer_eth outer_ip gre"),
    (
        "gre_checksum.reserved=0x1 gre_key.key=0x7 inner=ip",
        "outer_eth outer_ip gre gre_checksum gre_key",
    ),
    ("erspan3.session=1 erspan3.frame_type=2 inner=ip", "outer_eth outer_ip gre erspan3"),
    ("mellanox_mirror.data=hex:01", "outer_eth outer_ip gre mellanox_mirror eth"),
    ("gre.type=mellanox-mirror", "outer_eth outer_ip gre eth"),
    ("outer_udp.dport=8472 vxlan.vni=5", "outer_eth outer_ip outer_udp vxlan eth"),
    ("geneve.vni=5", "outer_eth outer_ip outer_udp geneve eth"),
    (
        "geneve.vni=5 inner=ip tunnel_options=hex:0102030100000009",
        "outer_eth outer_ip outer_udp geneve",
    ),
    ("srh_segment.address=fd00::3", "outer_eth outer_ip srh srh_segment"),
    (
        "srh.segments_left=1 srh_segment.1.address=fd00::4 inner=ethernet",
        "outer_eth outer_ip srh srh_segment srh_segment eth",
    ),
    (
        "srh_segment.address=fd00::3 tunnel_options=hex:0406000000000000",
        "outer_eth outer_ip srh srh_segment",
    ),
    ("mpls.label=100", "outer_eth mpls"),
    ("outer_vlan.id=3 mpls.label=100 mpls.2.label=300", "outer_eth outer_vlan mpls mpls mpls"),
    ("mpls.label=100 inner=ethernet", "outer_eth mpls eth"),
    ("mpls_control.sequence=1", "outer_eth mpls mpls_control eth"),
    ("outer_ip.ttl=9 mpls.label=100", "outer_eth outer_ip gre mpls"),
    ("outer_udp.dport=6635 mpls.label=100", "outer_eth outer_ip outer_udp mpls"),
];

#[test]
fn each_tunnel_has_its_headers_and_prints_as_it_was_written() {
    for (words, outside) in TUNNELS {
        let batch = frames(&format!("rc-ack {words}"));
        let packet = first(&batch);
        let names: Vec<_> = packet.layers().map(|layer| layer.layout.name).collect();
        assert_eq!(names.join(" "), format!("{outside} ip udp bth aeth"));
        assert_eq!((packet.is_tunnelled(), packet.icrc()), (true, Some(Verdict::Ok)), "{words}");
        assert_eq!(language::describe(&packet), format!("rc-ack {words}"));
    }
}

#[test]
fn an_edit_reseals_the_tunnel_too() {
    for (words, _) in TUNNELS {
        for more in ["", "fcs=ok"] {
            let line = |psn| format!("rc-write-only {words} bth.psn={psn} payload=count:9 {more}");
            let (mut edits, mut buffer) = (Edits::new(), Vec::new());
            edits.set("bth.psn+=70000").unwrap();
            let edited = edits.apply(&first(&frames(&line(1))), &mut buffer).unwrap();
            assert_eq!(edited.bytes, bytes(&line(70001)), "{words} {more}");
        }
    }
}

#[test]
fn unwrapping_leaves_the_inner_packet_on_ethernet() {
    for (words, _) in TUNNELS {
        let mut buffer = Vec::new();
        let plain = to_ethernet(&first(&frames(&format!("rc-ack {words}"))), &mut buffer).unwrap();
        assert_eq!(plain.record.bytes, bytes("rc-ack"), "{words}");
        assert_eq!(plain.has_destination, !words.contains("erspan3"), "{words}");
    }
}

#[test]
fn bytes_that_look_like_an_ethertype_do_not_hide_a_mellanox_mirror() {
    // With vendor bytes, one of their words stands where the EtherType would without them.
    // Without, the source port stands where it would with them.
    for words in [
        "mellanox_mirror.data=hex:0000000000000000000000000800",
        "gre.type=mellanox-mirror udp.sport=0x8915",
    ] {
        assert_eq!(column(&frames(&format!("rc-ack bth.psn=7 {words}")), "bth.psn"), ["7"]);
    }
}

#[test]
fn a_later_fragment_is_not_read() {
    let words =
        "outer_ip.dst=fd00::1 outer_ip.proto=fragment outer_ip_options=hex:0400000800000007";
    assert_eq!(first(&frames(&format!("rc-ack inner=ip {words}"))).stop(), Some(Stop::Foreign));
}

#[test]
fn the_outer_ecn_is_a_tunnels_and_never_a_mirrors() {
    let ecn = |words: &str| first(&frames(&format!("rc-ack ip.ecn=1 {words}"))).outer_ecn();
    assert_eq!(ecn("outer_ip.ecn=3 vxlan.vni=1"), Some(3));
    assert_eq!(ecn("outer_ip.ecn=2 srh.tag=1"), Some(2));
    assert_eq!([ecn(""), ecn("mpls.label=1"), ecn("outer_ip.ecn=3 erspan2.session=1")], [None; 3]);

    let overlay = bytes("rc-ack outer_ip.ecn=3 geneve.vni=1");
    let mirror = bytes("rc-ack gre.type=erspan outer_ip.len=0");
    let mirrored = [&mirror[..38], &overlay].concat();
    assert_eq!(Packet::from_bytes(Link::ETHERNET, &mirrored).outer_ecn(), Some(3));
}

#[test]
fn a_port_addresses_the_outside_of_an_ip_tunnel() {
    let spec = language::Spec::parse("rc-ack inner=ip outer_ip.dst=10.0.0.2 ip.dst=10.9.9.9");
    let frame = spec.unwrap().unwrap().frame().clone();
    let query = frame.route_query().unwrap();
    assert_eq!((query.destination_ip, query.needs_next_hop), (Some([10, 0, 0, 2].into()), true));
    let mut route = Route::default();
    (route.source_ip, route.next_hop) = (Some([10, 0, 0, 1].into()), Some(Mac([2; 6])));
    let expected = "outer_eth.dst=02:02:02:02:02:02 outer_ip.src=10.0.0.1 outer_ip.dst=10.0.0.2";
    assert_eq!(
        frame.route(route).to_vec().unwrap(),
        bytes(&format!("rc-ack inner=ip {expected} ip.dst=10.9.9.9"))
    );
}

#[test]
fn what_cannot_be_built_is_named() {
    for (words, message) in [
        ("vxlan.vni=1 inner=ip", "vxlan carries only Ethernet"),
        ("wire=roce1 inner=ip", "only wire=roce2"),
        ("wire=ib inner=ip", "not put in a tunnel"),
        ("inner=ip eth.dst=02:00:00:00:00:01", "set outer_eth"),
        ("vxlan.vni=1 geneve.vni=1", "one tunnel"),
        ("erspan2.session=1 mpls.label=1", "one tunnel"),
        ("tunnel_options=hex:01", "units of 4 bytes"),
        ("mpls.16.label=1", "limit of 16"),
        ("mpls.label=1 link=raw-ip", "cannot carry"),
        ("srh.tag=1 outer_ip.dst=10.0.0.1", "IPv6"),
        ("wire=ib fcs=ok", "only Ethernet"),
        ("link=raw-ip preamble=1", "only Ethernet"),
    ] {
        let error = language::build(&format!("rc-ack {words}")).unwrap_err();
        let text = format!("{error} {:?}", error.help());
        assert!(text.contains(message), "{words}: {text}");
    }
}

#[test]
fn a_mac_pads_a_frame_and_adds_its_fcs_and_preamble() {
    /// The CRC-32 of any frame that ends in its right FCS.
    const RESIDUE: u32 = 0x2144_df1c;
    let framed = bytes("rc-send-only fcs=ok");
    assert_eq!(framed[..Eth::MIN_FRAME], [bytes("rc-send-only"), vec![0; 2]].concat());
    assert_eq!((framed.len(), crc32fast::hash(&framed)), (64, RESIDUE));
    assert_eq!(Packet::from_bytes(Link::ETHERNET, &framed).icrc(), Some(Verdict::Ok));
    assert_ne!(crc32fast::hash(&bytes("rc-send-only fcs=bad")), RESIDUE);
    assert_eq!(
        bytes("rc-send-only fcs=ok preamble=1"),
        [&[0x55; 7][..], &[0xd5], &framed].concat()
    );

    let runt = bytes("rc-ack flip=3.0 truncate=40 fcs=ok");
    assert_eq!((runt.len(), crc32fast::hash(&runt)), (44, RESIDUE));
    let swept = frames("rc-ack bth.psn=0..99 fcs=ok");
    assert!(swept.iter().all(|frame| crc32fast::hash(frame.bytes) == RESIDUE));
    assert_eq!(Packet::new(swept.get(99).unwrap()).get(Bth::PSN), Some(99));
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn damaged_and_cut_tunnels_come_back(
        (words, _) in select(TUNNELS),
        changes in prop::collection::vec(any::<(Index, u8)>(), 0..3),
        cut in any::<Option<Index>>(),
    ) {
        let mut frame = bytes(&format!("rc-send-only {words} payload=count:9"));
        changes.iter().for_each(|(at, byte)| *at.get_mut(&mut frame) = *byte);
        frame.truncate(cut.map_or(usize::MAX, |len| len.index(frame.len())));
        let line = language::describe(&Packet::from_bytes(Link::ETHERNET, &frame));
        prop_assert_eq!(bytes(&line), frame, "{}", line);
    }
}
