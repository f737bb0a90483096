//! `--headers` in each command, and the fields `interface` and `payload[N]`.

use serde_json::{Value, json};

use crate::harness::{Folder, assert_has, repository};

const LINES: &str = "\
my-sack sack.base_psn=7 sack.bitmap=0xff00000000000001 aeth.msn=3
rc-write-only bth.dest_qp=0x11 app.magic=0xcafe app.seq=1 payload=text:hello
";

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write(
        "v.ibh",
        std::fs::read(repository("packets/tests/header_files/vendor.ibh")).unwrap(),
    );
    folder.write("two.ibr", LINES);
    folder.ok("send --headers v.ibh -f two.ibr -w two.pcap");
    folder
}

#[test]
fn a_header_from_a_file_survives_compose_decode_and_replay() {
    let folder = folder();
    // With no file, the same bytes are plain payload.
    assert_eq!(
        folder.ok("decode two.pcap --fields kind,payload,icrc"),
        "unknown\t00000700ff000000000000011f000003\tok\nrc-write-only\t0000cafe0000000168656c6c6f\tok\n"
    );
    assert_eq!(folder.ok("--headers v.ibh decode two.pcap --format frames"), LINES);

    folder.ok("replay two.pcap --headers v.ibh -w copy.pcap");
    assert_eq!(folder.read("copy.pcap"), folder.read("two.pcap"));
    folder.ok(
        "replay two.pcap --headers v.ibh --set sack.base_psn+=1 --map app.seq:1=9 -w moved.pcap",
    );
    assert_eq!(
        folder.ok("decode moved.pcap --headers v.ibh --format frames"),
        LINES.replace("base_psn=7", "base_psn=8").replace("seq=1", "seq=9")
    );
    let faulted =
        "replay two.pcap --headers v.ibh --fault 'drop if sack.bitmap & 1' --fields app.seq";
    assert_eq!(folder.ok(faulted), "1\n");
}

#[test]
fn every_format_shows_it() {
    let folder = folder();
    let decode = |flags: &str| folder.ok(&format!("decode two.pcap --headers v.ibh {flags}"));
    assert_has(
        &decode(""),
        &["my-sack qp 0x2", "sack base_psn 7", "app magic 0xcafe seq 1, length 13"],
    );
    assert_has(
        &decode("--format tree"),
        &["sack  Selective acknowledgement", "0xdc (my-sack)", "0xcafe"],
    );
    let object: Value = serde_json::from_str(&decode("--format json --filter app")).unwrap();
    assert_eq!(
        (&object["app"], &object["interface"]),
        (&json!({"magic": 0xcafe, "seq": 1}), &json!(0))
    );
    assert_eq!(
        decode("--filter 'payload[2..4] == 0xcafe' --fields frame,payload[7],interface"),
        "2\t0x1\t0\n"
    );
}

#[test]
fn scripts_the_reference_and_completions_know_it() {
    let folder = folder();
    folder.write("s.ibs", "send my-sack sack.base_psn=5\nexpect rc-send app.seq=1\n");
    folder.ok("run s.ibs --dry-run --headers v.ibh");
    assert_has(&folder.refused("run s.ibs --dry-run"), &["no kind `my-sack`"]);

    assert_has(&folder.ok("fields --headers v.ibh"), &["my-sack", "Selective acknowledgement"]);
    assert_has(
        &folder.ok("fields my-sack --headers v.ibh"),
        &["my-sack: bth sack aeth\n", "The first PSN of the bitmap"],
    );
    for (line, word) in [
        ("send --headers v.ibh my-s", "my-sack"),
        ("send --headers=v.ibh my-sack sack.bi", "sack.bitmap="),
        ("send --headers v.ibh rc-send ap", "app."),
        ("--headers v.ibh send my-sack sac", "sack."),
    ] {
        assert_eq!(
            folder.ok(&format!("completions bash --line 'ibraw {line}'")),
            format!("{word}\n")
        );
    }
}

#[test]
fn the_variable_names_files_unless_a_flag_does() {
    let folder = folder();
    folder.write("more.ibh", "kind my-other opcode=0xdd headers=sack");
    let run = |line: &str, files: &[&str]| {
        let output = folder
            .command(line)
            .env("IBRAW_HEADERS", std::env::join_paths(files).unwrap())
            .output();
        let output = output.unwrap();
        (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    assert_eq!(
        run("send my-other --fields kind", &["v.ibh", "more.ibh"]),
        (Some(0), "my-other\n".into())
    );
    assert_eq!(run("send my-sack --headers v.ibh", &["absent.ibh"]).0, Some(0));
    assert_eq!(run("send rc-ack", &[""]).0, Some(0));
    assert_eq!(run("completions bash", &["absent.ibh"]).0, Some(0));
    assert_has(&run("man pages --headers v.ibh", &[]).1, &["--headers has no effect"]);
    let (code, text) = run("send rc-ack", &["absent.ibh"]);
    assert_eq!(code, Some(2));
    assert_has(&text, &["$IBRAW_HEADERS names absent.ibh", "cannot read absent.ibh"]);
}

#[test]
fn a_mistake_gets_a_caret_in_its_line_however_the_file_was_saved() {
    let folder = Folder::new();
    let text = "# Größe\r\nheader a\r\n  x 32\r\nkind k opcode=0xe0 headers=a,aeht\r\n";
    let utf16 = "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes);
    for bytes in [text.as_bytes().to_vec(), utf16.collect()] {
        folder.write("bad.ibh", bytes);
        assert_has(
            &folder.refused("fields --headers bad.ibh"),
            &["bad.ibh:4:30", " ^^^^\n", "`aeth`"],
        );
    }
    folder.write("empty.ibh", "# later\n");
    assert_has(&folder.run("fields --headers empty.ibh").stderr, &["empty.ibh declares no header"]);
}

#[test]
fn no_output_replaces_the_header_file() {
    let folder = folder();
    folder.write("v.hex", folder.read("v.ibh"));
    folder.refused("send --headers v.hex my-sack -w v.hex");
    assert_eq!(folder.read("v.hex"), folder.read("v.ibh"));
}
