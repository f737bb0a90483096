//! Headers from a file. Declarations last as long as the process, so these tests have their own.

mod mistakes;
#[path = "../../../tests/properties.rs"]
mod properties;

use ibraw_packets::crc::Verdict;
use ibraw_packets::headers::Opcode;
use ibraw_packets::language::{self, HeaderFile, Selector};
use ibraw_packets::layout::Layout;
use ibraw_packets::{Batch, Diagnostic, Edits, Filter, Frame, Kind, Packet, Value, render};
use proptest::prelude::*;

const VENDOR: &str = include_str!("vendor.ibh");
const EVERY_FORM: &str = "
header forms
  flag      1
  kind      3  idle=0 busy=5 default=5
  reserved  4
  odd      61  hex
  reserved  3
  station  48  mac
  host     32  ipv4
  gid     128  gid
  node     64  guid
  wide    128
  label    32  text
  blob    168
kind my-forms opcode=0x1f headers=reth,forms,imm
kind my-bare opcode=0xc1

header tag
  type 8
header detail
  code 16 le default=0x102
payload tag, detail if bth.dest_qp == 0x22 && tag.type == 2
payload tag if bth.dest_qp == 0x22 || my-bare
";

fn declare(text: &str) -> Result<(), Diagnostic> {
    HeaderFile::parse(text)?.declare()
}

#[track_caller]
fn frames(text: &str) -> Batch {
    [VENDOR, EVERY_FORM].into_iter().for_each(|file| declare(file).unwrap());
    language::build(text).unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn first(batch: &Batch) -> Packet<'_> {
    Packet::new(batch.get(0).unwrap())
}

fn column(batch: &Batch, name: &str) -> String {
    let selector: Selector = name.parse().unwrap();
    let cell = |record| {
        let mut text = String::new();
        selector.write(1, &Packet::new(record), &mut text);
        text
    };
    batch.iter().map(cell).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_kind_has_the_bytes_that_its_file_spells_out() {
    let declared =
        frames("my-sack sack.base_psn=0x010203 sack.bitmap=0xa1a2a3a4a5a6a7a8 aeth.msn=9");
    let by_hand =
        "rc-send-only bth.opcode=0xdc bth.ack_req=0 payload=hex:01020300a1a2a3a4a5a6a7a81f000009";
    assert_eq!(declared.get(0), frames(by_hand).get(0));

    let packet = first(&declared);
    assert_eq!((packet.kind().name(), packet.stop(), packet.payload_len()), ("my-sack", None, 0));
    assert!(Opcode(0xdc).is_declared() && !Opcode(0xdd).is_declared());
    let line = "my-sack sack.base_psn=66051 sack.bitmap=0xa1a2a3a4a5a6a7a8 aeth.msn=9";
    assert_eq!(language::describe(&packet), line);
    let (mut summary, mut json) = (String::new(), String::new());
    render::push_summary(&mut summary, &packet, false);
    assert!(
        summary.contains("my-sack qp 0x2 psn 0 msn 9 sack base_psn 66051 bitmap 0xa1a2"),
        "{summary}"
    );
    render::push_json(&mut json, 1, &packet);
    assert!(
        json.contains(r#""sack":{"base_psn":66051,"reserved":0,"bitmap":"0xa1a2a3a4a5a6a7a8"}"#)
    );
}

#[test]
fn each_format_is_read_and_shown_as_such() {
    let words = [
        ("flag", "1"),
        ("odd", "0x1fffffffffffffff"),
        ("reserved2", "0x7"),
        ("station", "02:00:00:00:00:09"),
        ("host", "10.0.0.9"),
        ("gid", "fe80::9"),
        ("node", "0x0002c90300001491"),
        ("wide", "0x10000000000000002"),
        ("label", "hi"),
    ];
    let line: String = words.iter().map(|(name, value)| format!(" forms.{name}={value}")).collect();
    let batch = frames(&format!("my-forms{line} forms.blob=hex:ab"));
    for (name, value) in words {
        assert_eq!(column(&batch, &format!("forms.{name}")), value);
    }
    assert_eq!(
        first(&batch).layer(Layout::named("forms").next().unwrap(), 0).unwrap().bytes[..2],
        [0xd0, 0xff]
    );
    assert!(column(&batch, "forms.blob").starts_with("ab00"));
    assert!(
        language::describe(&first(&frames("my-forms forms.kind=0"))).ends_with("forms.kind=idle")
    );
}

#[test]
fn a_payload_header_starts_its_message_and_counts_in_its_length() {
    let batch = frames("rc-write bth.dest_qp=0x11 app.magic=0xcafe app.seq=7 payload=count:2041");
    assert_eq!(column(&batch, "payload_len"), "1024 1024 1");
    assert_eq!(column(&batch, "reth.len"), "2049  ");
    assert_eq!(column(&batch, "app.seq"), "7  ");
    assert_eq!(first(&batch).payload()[..10], [0, 0, 0xca, 0xfe, 0, 0, 0, 7, 0, 1]);
    assert_eq!(first(&batch).data().len(), 1016);
    assert_eq!(column(&frames("rc-send-first bth.dest_qp=0x11 app.seq=1"), "payload_len"), "1024");

    // Not on another QP, in a payload that is too short, or in a MAD.
    for text in
        ["rc-send app.seq=7", "rc-send bth.dest_qp=0x11 payload=zero:7", "rc-ack bth.dest_qp=0x11"]
    {
        assert_eq!(column(&frames(text), "app.seq"), "", "{text}");
    }
    declare("header everywhere\n x 8\npayload everywhere if ud-send && bth.pkey == 7").unwrap();
    assert_eq!(
        column(&frames("cm-req bth.pkey=7\nud-send bth.pkey=7 payload=hex:05"), "everywhere.x"),
        " 5"
    );
}

#[test]
fn the_first_payload_line_that_applies_decides_and_may_test_its_own_headers() {
    let batch = frames(
        "rc-send bth.dest_qp=0x22 payload=hex:020304\nrc-send bth.dest_qp=0x22 payload=hex:010304",
    );
    assert_eq!(
        (column(&batch, "tag.type"), column(&batch, "detail.code")),
        ("2 1".into(), "1027 ".into())
    );
    let composed = frames("rc-send bth.dest_qp=0x22 tag.type=2 detail.code=1027");
    assert_eq!(composed.get(0), batch.get(0));
    assert_eq!(column(&frames("my-bare tag.type=1 payload=text:x"), "payload"), "0178");
    assert_eq!(column(&frames("my-bare tag.type=1 payload=text:x"), "bth.pad"), "2");
    let error = language::build("rc-send app.seq=1 tag.type=1").unwrap_err();
    assert!(error.message().starts_with("no payload has tag together"), "{error}");
}

#[test]
fn sweeps_filters_and_edits_reach_declared_fields() {
    let batch = frames("my-sack sack.base_psn=0..999 aeth.msn=5..1004");
    let filter =
        Filter::parse("kind == my-sack && sack && sack.base_psn >= 990 && bth.opcode == my-sack")
            .unwrap();
    assert_eq!(batch.iter().filter(|frame| filter.matches(1, &Packet::new(*frame))).count(), 10);

    let mut edits = Edits::new();
    ["sack.base_psn-=1", "app.seq+=2", "payload=text:new"]
        .iter()
        .for_each(|edit| edits.set(edit).unwrap());
    for (before, after) in [
        ("my-sack", "my-sack sack.base_psn=0xffffff payload=text:new"),
        (
            "rc-write-only bth.dest_qp=0x11 app.seq=1 payload=text:older",
            "rc-write-only bth.dest_qp=0x11 app.seq=3 payload=text:new",
        ),
    ] {
        let mut buffer = Vec::new();
        let edited = edits.apply(&first(&frames(before)), &mut buffer).unwrap();
        assert_eq!(Some(edited), frames(after).get(0));
    }
}

#[test]
fn a_header_of_zeros_keeps_its_name_when_described() {
    let batch = frames("rc-send-only bth.dest_qp=0x11 payload=zero:64");
    assert_eq!(
        language::describe(&first(&batch)),
        "rc-send-only bth.dest_qp=0x11 app.magic=0x0 payload=zero:56"
    );
}

proptest! {
    #![proptest_config(crate::properties::seeded(200))]

    #[test]
    fn any_values_survive_composing_describing_and_composing_again(
        start in prop::sample::select(vec![
            ("my-sack", "sack"), ("my-forms", "forms"), ("rc-send-only", "app"), ("uc-write-only-imm", "app"),
        ]),
        wire in prop::sample::select(vec!["wire=ib", "wire=roce1", "wire=roce2"]),
        noise in prop::collection::vec(prop_oneof![Just(0), any::<u8>()], 256),
        payload in prop::collection::vec(any::<u8>(), 0..20),
    ) {
        let (kind, header) = start;
        let qp = if header == "app" { 0x11 } else { 0x33 };
        let plain = frames(&format!("{kind} {wire} bth.dest_qp={qp}"));
        let layout = Layout::named(header).next().unwrap();
        let mut frame = Frame::describe(&first(&plain)).payload(&payload);
        let mut fields = Vec::new();
        layout.for_each_field(&mut |field| fields.push(field));
        for field in fields {
            frame = frame.set_value(field, Value::read(field, &noise).unwrap());
        }
        let mut batch = Batch::new();
        frame.build(&mut batch).unwrap();

        let packet = first(&batch);
        prop_assert_eq!((Some(packet.kind()), packet.icrc()), (Kind::named(kind), Some(Verdict::Ok)));
        prop_assert_eq!(packet.layer(layout, 0).unwrap().bytes, &noise[..layout.size()]);
        prop_assert_eq!(packet.data(), &payload[..]);
        let line = language::describe(&packet);
        let rebuilt = frames(&line);
        prop_assert!(line.starts_with(kind), "{}", line);
        prop_assert_eq!(rebuilt.get(0), batch.get(0), "{}", line);
    }
}
