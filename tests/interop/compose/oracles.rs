//! tshark reads each field as we set it, and scapy computes the same ICRCs.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::Path;

use ibraw_captures::Writer;
use ibraw_packets::Record;
use ibraw_packets::headers::{Bth, Lrh};
use ibraw_tests::{Run, command, ibraw, repository};

use crate::catalogue::{self, Case, Shape, WIRES};
use crate::{compose, hex, read};

type Row = BTreeMap<String, String>;

/// The first value of each of `fields`, for each frame.
pub(crate) fn tshark(file: &Path, fields: &BTreeSet<&str>) -> Vec<Row> {
    let mut tshark = command("tshark");
    tshark
        .words("-n -T fields -E occurrence=f -o ip.check_checksum:TRUE -o udp.check_checksum:TRUE");
    // Left on, these would guess at the payloads.
    for protocol in ["rpcordma", "infiniband_sdp", "infiniband.eoib", "smcr", "nvme-rdma", "fcoib"]
    {
        tshark.args(["--disable-protocol", protocol]);
    }
    let table = tshark.args(fields.iter().flat_map(|it| ["-e", it])).arg("-r").arg(file).run();
    let names = || fields.iter().map(|&name| name.to_owned());
    table.lines().map(|row| names().zip(row.split('\t').map(str::to_owned)).collect()).collect()
}

pub(crate) fn value(text: &str, shape: Shape) -> Option<u128> {
    match shape {
        Shape::Bits(_) => match text.strip_prefix("0x") {
            Some(digits) => u128::from_str_radix(digits, 16).ok(),
            None => text.parse().ok(),
        },
        Shape::Bytes(_) | Shape::Mac => u128::from_str_radix(&text.replace(':', ""), 16).ok(),
        Shape::Ipv4 => text.parse().ok().map(|it: Ipv4Addr| it.to_bits().into()),
        Shape::Ipv6 => text.parse().ok().map(Ipv6Addr::to_bits),
    }
}

/// tshark 4.0 reads only the BTH of XRC, FLUSH, ATOMIC WRITE and the RoCE CNP.
fn is_known(case: &Case) -> bool {
    case.opcode < 0x80 && case.opcode & 0x1f < 0x1c
}

/// After the BTH of an RD opcode it skips eight bytes, so RD's own headers have a test of their own.
fn is_decoded(case: &Case) -> bool {
    is_known(case) && !case.has("rdeth")
}

/// What tshark should find that the line does not state.
fn derived(case: &Case) -> Vec<(&'static str, usize)> {
    let vcrc = if case.has("lrh") { 2 } else { 0 };
    let mut all = vec![
        ("frame.len", case.len_from(case.headers[0]) + vcrc),
        ("infiniband.bth.opcode", case.opcode.into()),
        ("infiniband.bth.padcnt", case.pad()),
    ];
    for &header in &case.headers {
        let len = case.len_from(header);
        all.extend(match header {
            "lrh" => vec![
                ("infiniband.lrh.pktlen", len / 4),
                ("infiniband.lrh.lnh", if case.has("grh") { 3 } else { 2 }),
            ],
            "grh" => vec![
                ("infiniband.grh.ipver", 6),
                ("infiniband.grh.paylen", len - 40),
                ("infiniband.grh.nxthdr", 0x1b),
            ],
            "ipv4" => vec![("ip.len", len), ("ip.checksum.status", 1)],
            "ipv6" => vec![("ipv6.plen", len - 40)],
            "udp" => vec![("udp.length", len), ("udp.dstport", 4791), ("udp.checksum.status", 1)],
            _ => vec![],
        });
    }
    all
}

fn expected(case: &Case) -> Vec<(&'static str, Shape, u128)> {
    let is_read = |ours: &str| {
        let outer = ["eth.", "vlan.", "ip.", "udp.", "lrh.", "grh.", "bth."];
        is_decoded(case) || outer.iter().any(|header| ours.starts_with(header))
    };
    let set = case.fields.iter().filter(|(ours, theirs, ..)| !theirs.is_empty() && is_read(ours));
    let derived = derived(case).into_iter().map(|(name, it)| (name, Shape::Bits(16), it as u128));
    set.map(|&(_, theirs, shape, value)| (theirs, shape, value)).chain(derived).collect()
}

#[test]
fn tshark_reads_every_field_of_every_opcode_on_every_wire() {
    let folder = tempfile::tempdir().unwrap();
    let (file, cases) = (folder.path().join("all.pcapng"), catalogue::cases(&WIRES));
    compose(&catalogue::lines(&cases), &file);
    let names = cases.iter().flat_map(expected).map(|(name, ..)| name);
    let rows = tshark(&file, &names.chain(["data.data", "_ws.malformed"]).collect());
    assert_eq!(rows.len(), cases.len());

    let mut faults = Vec::new();
    let mut compared = 0;
    for (case, row) in cases.iter().zip(&rows) {
        for (name, shape, set) in expected(case) {
            compared += 1;
            if value(&row[name], shape) != Some(set) {
                faults.push(format!("{name} is {:?}, not {set}: {}", row[name], case.line));
            }
        }
        let padded = hex(&case.payload) + &"00".repeat(case.pad());
        if is_decoded(case) && (row["data.data"] != padded || !row["_ws.malformed"].is_empty()) {
            faults.push(format!("the payload is {:?}: {}", row["data.data"], case.line));
        }
    }
    println!("{} frames, {compared} values", cases.len());
    assert!(faults.is_empty(), "{} faults, first: {}", faults.len(), faults[0]);
}

#[test]
fn tshark_reads_the_headers_of_rd_once_it_has_the_eight_bytes_that_it_skips() {
    let folder = tempfile::tempdir().unwrap();
    let (file, mut cases) = (folder.path().join("rd.pcap"), catalogue::cases(&WIRES[..1]));
    // It knows no RESYNC, and gives an ACK no RDETH, which Linux's `rxe_opcode.c` does.
    let (ack, resync) = (0x51, 0x55);
    cases.retain(|case| {
        case.has("rdeth") && is_known(case) && ![ack, resync].contains(&case.opcode)
    });
    compose(&catalogue::lines(&cases), &file);
    let frames = read(&file);
    let mut writer = Writer::create(&file, &[]).unwrap();
    for frame in frames.iter() {
        let (head, tail) = frame.bytes.split_at(Lrh::SIZE + Bth::SIZE);
        let mut spaced = [head, &[0; 8], tail].concat();
        let lrh = Lrh::view_mut(&mut spaced).unwrap();
        lrh.set_pkt_len(lrh.pkt_len() + 2);
        writer.write(Record::new(frame.link, &spaced)).unwrap();
    }
    writer.finish().unwrap();

    let named = |case: &Case| case.fields.clone().into_iter().filter(|field| !field.1.is_empty());
    let rows = tshark(&file, &cases.iter().flat_map(named).map(|field| field.1).collect());
    assert_eq!((rows.len(), cases.len()), (20, 20));
    for (case, row) in cases.iter().zip(&rows) {
        for (_, name, shape, set) in named(case) {
            assert_eq!(value(&row[name], shape), Some(set), "{name}: {}", case.line);
        }
    }
}

/// With the tests above, this ties `decode` to tshark too, and covers what tshark cannot read.
#[test]
fn decode_reads_the_same_values_and_gives_the_frames_back() {
    let folder = tempfile::tempdir().unwrap();
    let (file, cases) = (folder.path().join("all.pcapng"), catalogue::cases(&WIRES));
    compose(&catalogue::lines(&cases), &file);
    let names: BTreeSet<_> = cases.iter().flat_map(|case| &case.fields).map(|it| it.0).collect();
    let list = names.iter().copied().collect::<Vec<_>>().join(",");
    let table = command(ibraw()).arg("decode").arg(&file).args(["--fields", &list]).run();
    assert_eq!(table.lines().count(), cases.len());
    for (case, row) in cases.iter().zip(table.lines()) {
        let row: BTreeMap<_, _> = names.iter().copied().zip(row.split('\t')).collect();
        for &(name, _, shape, set) in &case.fields {
            let shape = if let Shape::Bytes(bits) = shape { Shape::Bits(bits) } else { shape };
            assert_eq!(value(row[name], shape), Some(set), "{name}: {}", case.line);
        }
    }
    crate::recordings::assert_rebuilt(&file);
}

#[test]
fn scapy_agrees_on_every_roce_v2_icrc() {
    let wires: Vec<_> = WIRES.into_iter().filter(|wire| wire.0 == "wire=roce2").collect();
    let cases = catalogue::cases(&wires);
    let mut lines = catalogue::lines(&cases);
    let mut expected = String::new();
    for case in &cases {
        let bit = |name| case.fields.iter().find(|field| field.0 == name).unwrap().3;
        expected += &format!("ok {} {}\n", bit("bth.fecn"), bit("bth.becn"));
    }
    for address in ["192.0.2.9", "2001:db8::9"] {
        for len in (0..8).chain([4096]) {
            for (setting, verdict) in [("", "ok"), ("icrc=bad", "bad")] {
                lines += &format!("rc-send-only ip.dst={address} payload=random:{len} {setting}\n");
                expected += &format!("{verdict} 0 0\n");
            }
        }
        // A sweep corrects the ICRC by a path of its own.
        lines += &format!(
            "rc-write-only ip.dst={address} bth.psn=0..49 reth.va=random payload=count:65\n"
        );
        expected += &"ok 0 0\n".repeat(50);
    }
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("all.pcap");
    compose(&lines, &file);
    let script = repository().join("tests/interop/compose/scapy_icrc.py");
    println!("{} frames", expected.lines().count());
    assert_eq!(command("python3").arg(script).arg(&file).run(), expected);
}
