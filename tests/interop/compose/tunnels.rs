//! tshark finds RoCE where we put it in each encapsulation, and we find it where scapy does.

use std::collections::BTreeSet;
use std::path::Path;

use ibraw_tests::{Run, command, ibraw, repository};

use crate::{compose, read};

type Fields = &'static [(&'static str, &'static str)];

/// Our words, the protocols that tshark finds before UDP and InfiniBand, and fields of tshark's
/// with all their values.
const TUNNELS: &[(&str, &str, Fields)] = &[
    ("inner=ip", "eth:ip:ip", &[("ip.proto", "4,17")]),
    ("inner=ip ip.dst=fd00::2", "eth:ip:ipv6", &[("ip.proto", "41")]),
    ("inner=ip outer_ip.dst=fd00::1", "eth:ipv6:ip", &[("ipv6.nxt", "4")]),
    ("inner=ip outer_ip.flow=1 ip.flow=2", "eth:ipv6:ipv6", &[("ipv6.nxt", "41,17")]),
    ("inner=ip outer_ip_options=hex:01010100", "eth:ip:ip", &[("ip.hdr_len", "24,20")]),
    (
        "inner=ip outer_ip.flow=1 outer_ip.proto=hop-by-hop \
         outer_ip_options=hex:2c000104000000003c000000000000070400010400000000",
        "eth:ipv6:ipv6.hopopts:ipv6.fraghdr:ipv6.dstopts:ip",
        &[],
    ),
    (
        "inner=ip gre_checksum.reserved=0 gre_key.key=7 gre_sequence.number=9",
        "eth:ip:gre:ip",
        &[("gre.key", "0x00000007"), ("gre.sequence_number", "9"), ("gre.checksum.status", "1")],
    ),
    ("inner=ip gre.version=0 ip.flow=1", "eth:ip:gre:ipv6", &[("gre.proto", "0x86dd")]),
    (
        "outer_ip.dst=fd00::4 srh.segments_left=1 srh.tag=0x1234 srh.flags=0x20 \
         srh_segment.address=fd00::3 srh_segment.1.address=fd00::4 tunnel_options=hex:0406000000000000",
        "eth:ipv6:ipv6.routing:ip",
        &[
            ("ipv6.routing.srh.addr", "fd00::3,fd00::4"),
            ("ipv6.routing.segleft", "1"),
            ("ipv6.routing.srh.last_entry", "1"),
            ("ipv6.routing.srh.flags", "0x20"),
            ("ipv6.routing.srh.tag", "1234"),
        ],
    ),
    (
        "outer_ip.dst=fd00::4 srh.tag=1 inner=ethernet",
        "eth:ipv6:ipv6.routing:eth:ip",
        &[("ipv6.routing.srh.addr", "fd00::4")],
    ),
    (
        "geneve.vni=0x123456 geneve.critical=1 tunnel_options=hex:ffff800100000009",
        "eth:ip:udp:geneve:eth:ip",
        &[
            ("geneve.vni", "0x123456"),
            ("geneve.flags.critical", "1"),
            ("geneve.flags.oam", "0"),
            ("geneve.option.class", "0xffff"),
        ],
    ),
    ("geneve.oam=1 inner=ip ip.flow=1", "eth:ip:udp:geneve:ipv6", &[("geneve.flags.oam", "1")]),
    (
        "mpls.label=100 mpls.tc=5 mpls.ttl=9 mpls.1.label=0xfffff",
        "eth:mpls:ip",
        &[
            ("mpls.label", "100,1048575"),
            ("mpls.exp", "5,0"),
            ("mpls.bottom", "0,1"),
            ("mpls.ttl", "9,64"),
        ],
    ),
    (
        "mpls.label=77 mpls_control.sequence=9",
        "eth:mpls:eth:ip",
        &[("pweth.cw.sequence_number", "9")],
    ),
    ("mpls.label=100 gre.version=0", "eth:ip:gre:mpls:ip", &[]),
    ("mpls.label=100 outer_udp.sport=50000", "eth:ip:udp:mpls:ip", &[]),
    ("vxlan.vni=5 outer_udp.dport=8472", "eth:ip:udp:vxlan:eth:ip", &[("vxlan.vni", "5")]),
    ("udp.dport=9741", "eth:ip", &[]),
];

/// For each frame, every value of each of `fields`. tshark is told what no packet can tell it.
fn tshark(file: &Path, fields: &[&str]) -> Vec<Vec<String>> {
    let table = command("tshark")
        .words("-n -T fields -o ip.check_checksum:TRUE -o udp.check_checksum:TRUE")
        .words("-d udp.port==8472,vxlan -d udp.port==9741,infiniband -d mpls.label==77,pwethcw")
        .args(fields.iter().flat_map(|field| ["-e", field]))
        .arg("-r")
        .arg(file)
        .run();
    table.lines().map(|row| row.split('\t').map(str::to_owned).collect()).collect()
}

fn lines(psn: u32) -> String {
    let line = |(words, ..): &(&str, _, _)| {
        format!("rc-write-only {words} bth.psn={psn} reth.rkey=0x22 payload=text:hello\n")
    };
    TUNNELS.iter().map(line).collect()
}

fn assert_tshark_agrees(file: &Path, psn: u32) {
    let common = ["frame.protocols", "infiniband.bth.psn", "infiniband.reth.r_key"];
    let checksums = ["ip.checksum.status", "udp.checksum.status", "_ws.malformed"];
    let own: BTreeSet<_> = TUNNELS.iter().flat_map(|row| row.2).map(|(name, _)| *name).collect();
    let names: Vec<_> = common.into_iter().chain(checksums).chain(own).collect();
    let rows = tshark(file, &names);
    assert_eq!(rows.len(), TUNNELS.len());
    for ((words, protocols, fields), row) in TUNNELS.iter().zip(rows) {
        let cell = |name: &str| &row[names.iter().position(|known| *known == name).unwrap()];
        let found = row[0].replace(":ethertype", "");
        assert!(found.starts_with(&format!("{protocols}:udp:infiniband")), "{words}: {found}");
        assert_eq!([&row[1], &row[2]], [&psn.to_string(), "0x00000022"], "{words}");
        for status in checksums.map(cell) {
            assert!(status.chars().all(|mark| "1,".contains(mark)), "{words}: {status}");
        }
        for (name, value) in *fields {
            assert_eq!(cell(name), value, "{words}: {name}");
        }
    }
}

#[test]
fn tshark_finds_roce_in_each_tunnel_as_composed_and_as_edited() {
    let folder = tempfile::tempdir().unwrap();
    let [composed, edited] = ["composed.pcap", "edited.pcap"].map(|name| folder.path().join(name));
    compose(&lines(5), &composed);
    assert_tshark_agrees(&composed, 5);

    let mut replay = command(ibraw());
    replay
        .words("replay --roce-port 9741 --set bth.psn+=70000")
        .arg(&composed)
        .arg("-w")
        .arg(&edited)
        .run();
    assert_tshark_agrees(&edited, 70005);
    let mut decode = command(ibraw());
    let verdicts = decode.words("decode --roce-port 9741 --fields icrc").arg(&edited).run();
    assert_eq!(verdicts, "ok\n".repeat(TUNNELS.len()));
}

#[test]
fn roce_is_found_in_the_tunnels_that_scapy_builds() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("scapy.pcap");
    let script = repository().join("tests/interop/compose/scapy_tunnels.py");
    let count: usize = command("python3").arg(script).arg(&file).run().trim().parse().unwrap();
    let decode = |flags| command(ibraw()).arg("decode").arg(&file).words(flags).run();
    let expected: String = (0..count).map(|psn| format!("rc-ack\t{psn}\tok\n")).collect();
    assert_eq!(decode("--fields kind,bth.psn,icrc"), expected);
    assert!(decode("--format frames").lines().all(|line| line.starts_with("rc-ack ")));
    crate::recordings::assert_rebuilt(&file);
}

#[test]
fn tshark_verifies_the_fcs_and_reads_the_preamble() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("framed.pcap");
    compose("rc-send-only fcs=ok\nrc-ack fcs=bad\nrc-ack vlan.id=1 fcs=ok", &file);
    let mut tshark = command("tshark");
    tshark.words("-o eth.fcs:Always -o eth.check_fcs:TRUE -T fields -e eth.fcs.status -r");
    assert_eq!(tshark.arg(&file).run(), "1\n0\n1\n");

    // Link type 274 is Ethernet as on the line: 802.3br's mPackets.
    compose("rc-ack bth.psn=7 fcs=ok preamble=1", &file);
    let line = crate::hex(read(&file).get(0).unwrap().bytes);
    compose(&format!("raw link=274 payload=hex:{line}"), &file);
    let fields = ["fpp.preamble.smd", "fpp.checksum.status", "infiniband.bth.psn"];
    assert_eq!(self::tshark(&file, &fields), [["0xd5", "1", "7"]]);
}
