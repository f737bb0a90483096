//! SA table responses that are not plain lists of records, and PortInfo's newest fields.

use ibraw_packets::layout::Layout;
use ibraw_packets::mad::{InformInfo, PortInfo};
use ibraw_packets::{language, render};

use crate::support::{bytes, column, first, frames};

const TABLE: &str = "sa wire=ib mad.method=get-table-resp";

#[test]
fn an_attribute_that_cannot_repeat_stands_once_and_loses_no_byte() {
    for (attribute, offset, len) in [
        ("multi-path-record", 3, 48),
        ("class-port-info", 9, 144),
        ("inform-info", 5, 120),
        ("notice", 10, 160),
    ] {
        let text =
            format!("{TABLE} mad.attr={attribute} sa.attr_offset={offset} payload=count:{len}");
        let batch = frames(&text);
        let packet = first(&batch);
        let layout = Layout::named(attribute).next().unwrap();
        assert_eq!(packet.layers().filter(|layer| layer.layout == layout).count(), 1, "{text}");
        assert!(packet.layers().all(|layer| layer.index == 0 || layer.layout.repeats), "{text}");

        let line = language::describe(&packet);
        assert!(line.starts_with("sa "), "{line}");
        assert_eq!(bytes(&line), packet.record().bytes, "{line}");
        let mut summary = String::new();
        render::push_summary(&mut summary, &packet, false);
        assert!(summary.contains("1 record"), "{summary}");
    }
}

#[test]
fn a_table_of_an_attribute_that_is_no_whole_number_of_units_holds_it() {
    let batch = frames(&format!("{TABLE} inform_info.trap_number=64"));
    assert_eq!(first(&batch).get(InformInfo::TRAP_NUMBER).map(|trap| trap.0), Some(64));
    assert_eq!(column(&batch, "sa.attr_offset"), ["5"]);
    assert_eq!(column(&batch, "rmpp.payload_length"), ["60"]);
}

/// libibmad has these fields at bits 449, 451 and 453, with 2, 2 and 3 bits.
#[test]
fn the_xdr_fields_lie_within_reserved3_also_in_a_record() {
    let speeds = "link_speed_ext_active2=xdr link_speed_ext_supported2=1 link_speed_ext_enabled2=5";
    for (kind, header) in [("smp", "port_info"), ("sa", "port_info_record.port_info")] {
        let words: String = speeds.split(' ').map(|word| format!(" {header}.{word}")).collect();
        let batch = frames(&format!("{kind}{words}"));
        assert_eq!(column(&batch, &format!("{header}.reserved3")), ["0x2d"]);
    }
    let batch = frames("smp port_info.reserved3=0xa0");
    assert_eq!(first(&batch).get(PortInfo::LINK_SPEED_EXT_ACTIVE2).unwrap().to_string(), "xdr");
}

#[test]
fn bytes_between_the_records_of_a_table_are_kept() {
    // Trace records have 48 bytes, and these lie 56 apart.
    for gap_at in [48, 55, 104, 110] {
        let mut data = vec![0; 168];
        (data[0], data[gap_at], data[112]) = (1, 2, 3);
        let mut text = format!("{TABLE} mad.attr=trace-record sa.attr_offset=7 payload=hex:");
        render::push_hex_bytes(&mut text, &data);
        let batch = frames(&text);
        assert_eq!(column(&batch, "trace_record.2.gid_prefix"), ["0x0300000000000000"]);
        let line = language::describe(&first(&batch));
        assert!(line.starts_with("sa ") && line.contains("trace_record.gid_prefix="), "{line}");
        assert_eq!(bytes(&line), batch.get(0).unwrap().bytes, "{line}");
    }
}
