//! The `psns` setting, and sweeps of fields that share bits.

use ibraw_packets::language;

use crate::support::{column, frames};

#[test]
fn psns_run_on_for_the_line_or_for_each_qp() {
    let two_qps = "bth.dest_qp=0x100,0x101,0x100,0x101";
    for (line, psns) in [
        (format!("rc-write {two_qps} payload=zero:2K"), "0 1 2 3 4 5 6 7"),
        (format!("rc-write {two_qps} payload=zero:2K psns=shared"), "0 1 2 3 4 5 6 7"),
        (format!("rc-write {two_qps} payload=zero:2K psns=per-qp"), "0 1 0 1 2 3 2 3"),
        (format!("rc-send {two_qps} psns=per-qp bth.psn=0xffffff"), "16777215 16777215 0 0"),
        (format!("rc-send {two_qps} psns=per-qp bth.psn=10,50"), "10 50 11 51"),
        (format!("rc-fetch-add {two_qps} psns=per-qp"), "0 0 1 1"),
        ("rc-read-request reth.len=3000,0,1 psns=shared".into(), "0 3 4"),
        ("rc-send ip.dst=10.0.0.1,10.0.0.2,10.0.0.1 psns=per-qp".into(), "0 0 1"),
    ] {
        assert_eq!(column(&frames(&line), "bth.psn").join(" "), psns, "{line}");
    }
    let long = frames("rc-send bth.dest_qp=2,3 udp.sport=1..1000 psns=per-qp");
    assert_eq!(column(&long, "bth.psn")[998..], ["499", "499"]);
}

#[test]
fn psns_that_cannot_take_effect_are_refused() {
    for (text, words) in [
        ("pfc psns=per-qp", "with a BTH"),
        ("rc-send bth.psn=1,2 psns=shared", "bth.psn is swept"),
        ("rc-send psns=each", "per-qp"),
    ] {
        let error = language::build(text).unwrap_err();
        assert!(error.to_string().contains(words), "{text}: {error}");
    }
}

#[test]
fn a_long_sweep_of_a_subfield_gives_what_a_short_one_does() {
    let cells = |last| {
        let batch = frames(&format!("rc-ack bth.ar=1,0 bth.reserved2=0x01,0x42 bth.psn=0..{last}"));
        column(&batch, "bth.reserved2")[..2].to_vec()
    };
    assert_eq!(cells(999), cells(1));
}
