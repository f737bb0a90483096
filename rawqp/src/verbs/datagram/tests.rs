use ibraw_packets::{Batch, Link, RouteQuery, language};

use super::*;
use crate::hca::{Gid, LinkLayer};

fn port(link_layer: LinkLayer, gids: &[(Wire, &str)]) -> HcaPort {
    let entry = |(index, (wire, address)): (u8, &(Wire, &str))| Gid {
        index,
        gid: as_gid(address.parse().unwrap()),
        wire: *wire,
        interface: None,
    };
    HcaPort {
        link_layer,
        lid: 0x14,
        lmc: 2,
        gids: (0..).zip(gids).map(entry).collect(),
        pkeys: vec![0xffff, 0x8012],
        interfaces: vec!["eth7".to_owned()],
        ..HcaPort::default()
    }
}

fn native() -> HcaPort {
    port(LinkLayer::InfiniBand, &[(Wire::Ib, "fe80::1")])
}

fn roce() -> HcaPort {
    let addresses = ["fe80::1", "192.0.2.1", "10.0.0.1", "2001:db8::1"];
    let both = addresses.map(|address| [(Wire::Roce1, address), (Wire::Roce2, address)]);
    port(LinkLayer::Ethernet, both.as_flattened())
}

fn build(fields: &str) -> Batch {
    language::build(&format!("ud-send-only {fields}")).unwrap()
}

fn datagram<'a>(frames: &'a Batch, port: &HcaPort) -> Result<Datagram<'a>, Error> {
    Datagram::of(&Packet::new(frames.get(0).unwrap()), port)
}

#[test]
fn the_gid_entry_follows_the_wire_and_the_source() {
    for (fields, index) in [
        ("ip.src=10.0.0.1 ip.dst=10.0.0.2", 5),
        ("ip.src=fe80::1 ip.dst=fe80::2", 1),
        ("grh.sgid=fe80::1 grh.dgid=fe80::2", 0),
        ("grh.sgid=::ffff:10.0.0.1 grh.dgid=::ffff:10.0.0.2", 4),
    ] {
        let global = datagram(&build(fields), &roce()).unwrap().path.global.unwrap();
        assert_eq!(global.gid_index, index, "{fields}");
    }
}

#[test]
fn an_unset_source_is_the_nearest_of_its_family_and_scope() {
    for (destination, source) in [
        ("10.9.9.9", "10.0.0.1"),
        ("192.0.2.9", "192.0.2.1"),
        ("fd00::9", "2001:db8::1"),
        ("fe80::9", "fe80::1"),
        ("ff02::9", "fe80::1"),
        ("ff0e::9", "2001:db8::1"),
    ] {
        let mut query = RouteQuery::default();
        (query.wire, query.destination_ip) = (Some(Wire::Roce2), destination.parse().ok());
        assert_eq!(route(&roce(), &query).unwrap().source_ip, source.parse().ok());
    }
}

#[test]
fn what_a_card_would_change_is_refused_by_name() {
    for (port, fields, named) in [
        (roce(), "ip.src=10.0.0.9 ip.dst=10.0.0.2", "ip.src=10.0.0.9 is not in the GID table"),
        (roce(), "bth.pkey=0x12", "bth.pkey=0x0012"),
        (roce(), "bth.opcode=4", "bth.opcode=rc-send-only"),
        (roce(), "icrc=bad", "icrc is wrong"),
        (roce(), "vlan.id=5", "vlan"),
        (roce(), "wire=ib", "wire=ib"),
        (native(), "lrh.slid=0x18", "lrh.slid=24"),
        (native(), "lrh.slid=0x14 vcrc=bad", "vcrc is wrong"),
    ] {
        let refusal = datagram(&build(fields), &port).unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::Refused);
        assert!(refusal.to_string().contains(named), "{refusal}");
    }
}

/// The builder, which shares no code with `rebuild`, says what the frame must be.
#[test]
fn a_rebuilt_frame_is_the_one_that_the_builder_makes() {
    let zero_macs = "eth.src=0:0:0:0:0:0 eth.dst=0:0:0:0:0:0 udp.checksum=0";
    let v1_macs = "eth.src=0:0:0:0:0:0 eth.dst=0:0:0:0:0:0";
    for (port, addresses) in [
        (native(), "lrh.slid=0x16 lrh.dlid=0x16 lrh.sl=3".to_owned()),
        (
            native(),
            "lrh.slid=0x14 lrh.dlid=0x14 grh.sgid=fe80::1 grh.dgid=fe80::1 grh.flow=7".to_owned(),
        ),
        (roce(), format!("{zero_macs} ip.src=10.0.0.1 ip.dst=10.0.0.1 ip.dscp=26 ip.ttl=9")),
        (roce(), format!("{zero_macs} ip.src=fe80::1 ip.dst=fe80::1 ip.ecn=1 ip.flow=7")),
        (roce(), format!("{v1_macs} grh.sgid=fe80::1 grh.dgid=fe80::1 grh.tclass=5")),
    ] {
        let transport = "bth.pkey=0x8012 bth.dest_qp=9 deth.src_qp=9 deth.qkey=5 payload=count:5";
        let frames = build(&format!("{addresses} {transport}"));
        let (arrival, mut room) = (Arrival { qpn: 9, ..Arrival::default() }, Vec::new());
        let rebuilt = datagram(&frames, &port).unwrap().rebuild(&port, arrival, &mut room);
        assert!(rebuilt.reconstructed);
        assert_eq!(rebuilt.bytes, frames.get(0).unwrap().bytes, "{addresses}");
    }
}

#[test]
fn the_grh_area_is_read_in_each_of_its_forms() {
    let header = |fields: &str| {
        let frames = build(fields);
        Network::of(&Packet::from_bytes(Link::ETHERNET, frames.get(0).unwrap().bytes)).unwrap()
    };
    let read = |area: &[u8]| Network::from_grh_area(area, LinkLayer::Ethernet).unwrap();
    let Network::Ipv4(ipv4) = header("ip.dst=10.0.0.2") else { panic!() };
    // What lies before an IPv4 header may be left from an IPv6 one.
    for stale in [0, 0x60] {
        assert_eq!(read(&[&[stale; 20], &ipv4.as_bytes()[..]].concat()), Network::Ipv4(ipv4));
    }
    // This source address puts 0x45 where an IPv4 header would start.
    let Network::Ipv6(ipv6) = header("ip.src=fd00::4500:1 ip.dst=fd00::2") else { panic!() };
    assert_eq!(read(ipv6.as_bytes()), Network::Ipv6(ipv6));
    let Network::Grh(grh) = header("grh.dgid=fe80::2") else { panic!() };
    assert_eq!(read(grh.as_bytes()), Network::Grh(grh));
    assert_eq!(Network::from_grh_area(&[0x60; 39], LinkLayer::Ethernet), None);
}
