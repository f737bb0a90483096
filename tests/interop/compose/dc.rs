//! tshark reads DC's standard headers and payload where we put them. It skips the DCETH.

use crate::catalogue::{self, Shape};
use crate::compose;
use crate::oracles::{tshark, value};

#[test]
fn tshark_reads_every_dc_packet_on_every_wire() {
    // DC's packets are RD's with other headers first. It is not known to have the later opcodes.
    let mut cases = catalogue::cases(&catalogue::WIRES);
    cases.retain(|case| (0x40..=0x54).contains(&case.opcode));
    let is_rds = |name: &str| name.starts_with("rdeth.") || name.starts_with("deth.");
    for case in &mut cases {
        let words: Vec<_> = case.line.split(' ').filter(|word| !is_rds(word)).collect();
        let has_deth = case.has("deth");
        case.line = words.join(" ").replacen("rd-", "dc-", 1) + " dceth.dci=0x700001";
        // tshark takes a request's unknown bytes for a DETH, and a source QP of 0 for a MAD's.
        case.line += if has_deth { " dc_request.data=hex:000000000000000000000009" } else { "" };
        case.fields.retain(|(ours, theirs, ..)| !is_rds(ours) && !theirs.is_empty());
    }
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("dc.pcapng");
    compose(&catalogue::lines(&cases), &file);

    let names = cases.iter().flat_map(|case| &case.fields).map(|field| field.1);
    let others = ["infiniband.bth.opcode", "data.data", "_ws.malformed"];
    let rows = tshark(&file, &names.chain(others).collect());
    assert_eq!((rows.len(), cases.len()), (21 * 7, 21 * 7));
    for (case, row) in cases.iter().zip(&rows) {
        let opcode = ("", others[0], Shape::Bits(8), case.opcode.into());
        for &(_, name, shape, set) in case.fields.iter().chain([&opcode]) {
            assert_eq!(value(&row[name], shape), Some(set), "{name}: {}", case.line);
        }
        let padded = crate::hex(&case.payload) + &"00".repeat(case.pad());
        assert_eq!(row["data.data"], padded, "{}", case.line);
        assert_eq!(row["_ws.malformed"], "", "{}", case.line);
    }
    crate::recordings::assert_rebuilt(&file);
}

#[test]
fn tshark_tells_a_connect_from_a_disconnect() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("dc.pcap");
    compose(
        "dc-connect dcceth.key=1 payload=hex:81828384\ndc-disconnect payload=hex:81828384",
        &file,
    );
    let rows = tshark(&file, &["infiniband.bth.opcode", "data.data"].into());
    let cells: Vec<_> =
        rows.iter().map(|row| [&row["infiniband.bth.opcode"], &row["data.data"]]).collect();
    assert_eq!(cells, [["85", "81828384"]; 2]);
}
