//! Lines of the frame language that seeds are made from.

use ibraw_packets::{Batch, Kind, language};

/// Everything that can carry a packet.
pub const CARRIERS: &[&str] = &[
    "wire=roce2",
    "wire=roce1",
    "wire=ib",
    "wire=ib grh.dgid=fe80::2",
    "ip.dst=fd00::2",
    "ip.dst=239.1.1.1 udp.checksum=0",
    "vlan.id=7 vlan.1.id=8",
    "ip_options=hex:01010101",
    "ip.dst=fd00::2 ip.proto=0 ip_options=hex:1100010400000000",
    "link=sll",
    "link=sll2 wire=roce1",
    "link=raw-ip",
    "link=ipv4",
    "link=ipv6 ip.dst=fd00::2",
    "trailer=hex:01020304",
    "vxlan.vni=5",
    "outer_ip.dst=fd00::1 gre_sequence.number=4 erspan2.session=3 vlan.id=2",
    "gre_checksum.reserved=1 gre_key.key=7 erspan3.session=1",
    "inner=ip outer_ip_options=hex:01010101",
    "inner=ip outer_ip.dst=fd00::1 outer_ip.proto=fragment outer_ip_options=hex:0400000000000007",
    "gre.type=ipv6 inner=ip ip.dst=fd00::2",
    "srh.segments_left=1 srh_segment.1.address=fd00::4 tunnel_options=hex:0406000000000000",
    "geneve.vni=5 tunnel_options=hex:0102030100000009",
    "mpls.label=100 mpls.1.label=200",
    "outer_udp.sport=50000 mpls_control.sequence=1",
    "mellanox_mirror.data=hex:01",
    "gre.type=mellanox-mirror fcs=ok",
];

const OTHERS: &[&str] = &[
    "rc-write reth.va=0x1000 mtu=256 payload=count:600",
    "rc-send-only payload=count:5 padding=hex:ffffff icrc=bad",
    "rc-send-only bth.opcode=0xe0 payload=text:a%20b",
    "rc-ack time=5.000000001 aeth.syndrome=nak-psn-sequence flip=54.0",
    "rc-ack wire=ib vcrc=0x0102 truncate=28 orig_len=30",
    "ud-send-only lrh.dlid=3 ipoib.type=arp payload=hex:ff",
    "rc-write-only gre.type=erspan outer_ip.len=114 payload=count:200 truncate=128",
    "rc-ack udp.sport=0xc001 flip=35.1",
    "dc-write dceth.dci=7 mtu=256 payload=count:600",
    "pfc pfc.quanta=0,0,5",
    "raw-ethertype rwh.type=arp payload=random:8",
    "raw link=erf payload=hex:ff00",
    "dr-smp dr.path=0,1,3",
    "smp node_description.node_string=text:a%1b[2J",
    "cm-req cm_service.port=7174 payload=text:hello",
    "sa path_record.dlid=1 path_record.9.dlid=2",
];

/// Every kind, every carrier, and the settings.
pub fn lines() -> Vec<String> {
    let kinds = Kind::all().map(|kind| kind.to_string());
    let carried = ["rc-write-only payload=count:9", "cm-rep"]
        .into_iter()
        .flat_map(|kind| CARRIERS.iter().map(move |carrier| format!("{kind} {carrier}")));
    kinds.chain(carried).chain(OTHERS.iter().map(|line| line.to_string())).collect()
}

/// A line for each header that a management kind can hold.
pub fn management_lines() -> Vec<String> {
    let lines = Kind::all().flat_map(|kind| {
        kind.management_layouts().into_iter().filter_map(move |layout| {
            let field = crate::vocabulary::fields(layout).into_iter().find(|it| it.is_number())?;
            Some(format!("{kind} {field}=1"))
        })
    });
    lines.filter(|line| language::build(line).is_ok()).collect()
}

pub fn build(text: &str) -> Batch {
    language::build(text).unwrap_or_else(|error| panic!("the seed `{text}` is wrong: {error}"))
}
