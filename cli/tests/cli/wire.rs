//! Captures of tunnels, other ports, DC and bad ICRCs that other tools wrote.

use crate::harness::{Folder, assert_has, repository};

/// A folder with that capture as `in.pcap.zst`.
fn folder_with(name: &str) -> Folder {
    let folder = Folder::new();
    let capture = repository(&format!("tests/captures/wire/{name}.pcap.zst"));
    folder.write("in.pcap.zst", std::fs::read(capture).unwrap());
    folder
}

/// The lines that `decode` prints name `kind`, and give every byte back.
#[track_caller]
fn assert_rebuilt(folder: &Folder, kind: &str, flags: &str) {
    let lines = folder.ok(&format!("decode in.pcap.zst --format frames {flags}"));
    assert!(lines.lines().all(|line| line.starts_with(kind)), "{lines}");
    let hex = folder.feed("send -f - --format hex", &lines).exits(0).text();
    assert_eq!(hex, folder.ok("decode in.pcap.zst --format hex"));
}

/// The PSNs of a WRITE of eight packets that lacks one, from `first` on, each with its ICRC.
fn write_with_a_gap(first: u32, icrc: &str) -> String {
    [0, 1, 3, 4, 5, 6, 7].map(|psn| format!("{}\t1024\t{icrc}\n", first + psn)).concat()
}

const FIELDS: &str = "--fields bth.psn,payload_len,icrc";

#[test]
fn each_tunnel_is_read_rebuilt_edited_and_unwrapped() {
    for name in ["ipinip", "gre-ip", "srv6", "geneve", "mpls", "gre-8949"] {
        let folder = folder_with(name);
        assert_eq!(folder.ok(&format!("decode in.pcap.zst {FIELDS}")), write_with_a_gap(0, "ok"));
        assert_rebuilt(&folder, "rc-write-", "");
        for (flag, is_tunnelled) in [("", true), ("--unwrap", false)] {
            folder.ok(&format!("replay in.pcap.zst --set bth.psn+=9 {flag} -w out.pcap"));
            assert_eq!(folder.ok(&format!("decode out.pcap {FIELDS}")), write_with_a_gap(9, "ok"));
            assert_eq!(folder.ok("decode out.pcap").contains("tunnelled"), is_tunnelled, "{name}");
        }
    }
}

#[test]
fn frames_that_a_mirror_cut_have_an_unknown_icrc() {
    for name in ["mirror-cut", "erspan1-truncated"] {
        let folder = folder_with(name);
        assert_eq!(
            folder.ok(&format!("decode in.pcap.zst {FIELDS}")),
            write_with_a_gap(0, "unknown")
        );
        assert_has(&folder.ok("decode in.pcap.zst"), &["length 1024", "(cut short)"]);
        assert_has(&folder.ok("decode in.pcap.zst --format json"), &["\"cut\":true"]);
        assert_rebuilt(&folder, "rc-write-", "");
    }
}

#[test]
fn another_port_carries_roce_once_it_is_named() {
    let folder = folder_with("port-9741");
    assert_eq!(folder.ok("decode in.pcap.zst --fields kind"), "raw\nraw\n");
    assert_has(
        &folder.ok("decode in.pcap.zst"),
        &["UDP 49152 > 9741", "(its ICRC verifies as RoCE v2)"],
    );
    for flags in
        ["--roce-port 9741", "--roce-port 53,0x260d,4791", "--roce-port 1 --roce-port 9741"]
    {
        assert_eq!(folder.ok(&format!("decode in.pcap.zst --fields icrc {flags}")), "ok\nok\n");
    }
    assert_rebuilt(&folder, "rc-write-", "--roce-port 9741");
    folder.ok("replay in.pcap.zst --roce-port 9741 --set udp.dport=4791 -w out.pcap");
    assert_eq!(folder.ok("decode out.pcap --fields icrc"), "ok\nok\n");

    assert_has(&folder.refused("decode in.pcap.zst --roce-port 0"), &["use 1 to 65535"]);
    assert_has(&folder.refused("decode in.pcap.zst --roce-port 65536"), &["--roce-port"]);
    assert_has(&folder.run("fields --roce-port 1").stderr, &["--roce-port has no effect"]);
    let ports = |count: u16| Vec::from_iter((1..=count).map(|port| port.to_string())).join(",");
    folder.ok(&format!("decode in.pcap.zst --roce-port {}", ports(16)));
    assert_has(
        &folder.refused(&format!("decode in.pcap.zst --roce-port {}", ports(17))),
        &["limit of 16"],
    );
}

#[test]
fn lengths_tell_dc_from_rd_and_a_flag_chooses_where_they_do_not() {
    let folder = folder_with("dc-write");
    let fields = "--fields kind,dceth.dci,reth.va,reth.rkey,reth.len";
    for flag in ["", "--dc", "--rd"] {
        let row = folder.ok(&format!("decode in.pcap.zst {fields} {flag}"));
        assert_eq!(row, "dc-write-only\t0x700001\t0x1000\t0x22\t8\n");
    }
    assert_rebuilt(&folder, "dc-write-only", "");

    let lines = "rd-send-only payload=count:16\ndc-send-only payload=count:16\nrd-ack";
    folder.feed("send -f - -w both.pcap", lines).exits(0);
    let kinds =
        |flag| folder.ok(&format!("decode both.pcap --fields kind {flag}")).replace('\n', " ");
    assert_eq!(kinds(""), "rd-send-only dc-send-only rd-ack ");
    assert_eq!(kinds("--dc"), "dc-send-only dc-send-only rd-ack ");
    assert_eq!(kinds("--rd"), "rd-send-only rd-send-only rd-ack ");
}

#[test]
fn a_bad_icrc_is_explained() {
    for (name, cause) in [
        ("sport-rewritten", "right if udp.sport were 0xc001"),
        ("icrc-bit-reversed", "bit-reversed"),
    ] {
        for flag in ["--format tree", "--explain-icrc"] {
            assert_has(&folder_with(name).ok(&format!("decode in.pcap.zst {flag}")), &[cause]);
        }
    }
    // Byte 29 ends the source address.
    let folder = Folder::new();
    folder.ok("send rc-ack flip=29.3 -w nat.pcap");
    assert_has(
        &folder.ok("decode nat.pcap --explain-icrc"),
        &["ip.src were 192.0.2.1, not 192.0.2.9 (likely)", "(unconfirmed)"],
    );
}
