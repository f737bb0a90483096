//! Values, sweeps and errors of the frame language.

use ibraw_packets::language::{self, Offline, Rate, Spec, Word};
use ibraw_packets::{Batch, Frame, Packet};
use proptest::prelude::*;
use proptest::sample::select;

use crate::support::{WIRES, bytes, column, frames, seeded};

fn generate(line: &str, count: Option<u64>, seed: u64) -> Batch {
    let mut generator =
        Spec::parse(line).unwrap().unwrap().generator(count, seed, &mut Offline).unwrap();
    let mut batch = Batch::new();
    let total = generator.remaining();
    let mut wanted = 7;
    while generator.fill(&mut batch, wanted, &mut Offline).unwrap() {
        wanted += 7;
    }
    assert_eq!(batch.len() as u64, total);
    batch
}

#[test]
fn spellings_of_one_frame_agree() {
    let expected = bytes("rc-ack eth.dst=02:0a:00:00:00:01 bth.psn=1024 aeth.syndrome=0x60");
    for text in [
        "\u{feff}RC-ACK\tETH.DST=02-0A-00-00-00-01  Bth.Psn=1K aeth.syndrome=NAK-PSN-SEQUENCE\r\n",
        "\n# comment\nrc_ack eth.dst=2:a:0:0:0:1 bth.psn=0X400 aeth.syndrome=0b110_0000 #bth.psn=1",
        "rc-ack bth.psn=1..9 eth.dst=0x020a00000001 bth.psn=1_024 aeth.syndrome=96 icrc=ok",
    ] {
        assert_eq!(bytes(text), expected, "{text:?}");
    }
}

#[test]
fn payloads_keep_their_case_and_never_sweep() {
    assert_eq!(bytes("raw payload=TEXT:Hi,1..2#%20%e9"), b"Hi,1..2# \xe9");
    assert_eq!(bytes("raw payload=hex:00:Ff"), [0, 0xff]);
    assert_eq!(bytes("raw payload=count:258")[255..], [255, 0, 1]);
}

#[test]
fn sweeps_advance_together_and_start_over() {
    let batch = frames(
        "rc-write-only bth.psn=1..5 reth.va=0..200+64 bth.dest_qp=7,9 ip.dst=10.0.0.255..10.0.1.0",
    );
    assert_eq!(column(&batch, "bth.psn"), ["1", "2", "3", "4", "5"]);
    assert_eq!(column(&batch, "reth.va"), ["0x0", "0x40", "0x80", "0xc0", "0x0"]);
    assert_eq!(column(&batch, "bth.dest_qp"), ["0x7", "0x9", "0x7", "0x9", "0x7"]);
    assert_eq!(column(&batch, "ip.dst")[..3], ["10.0.0.255", "10.0.1.0", "10.0.0.255"]);
    assert_eq!(
        column(&generate("rc-ack bth.psn=5,1..2", Some(4), 0), "bth.psn"),
        ["5", "1", "2", "5"]
    );
}

#[test]
fn psns_run_on_from_message_to_message() {
    let batch = generate("rc-send bth.psn=0xfffffd payload=zero:1025", Some(3), 0);
    assert_eq!(column(&batch, "bth.psn"), ["16777213", "16777214", "16777215", "0", "1", "2"]);
    assert_eq!(
        column(&generate("rc-send bth.psn=0xffff00", Some(300), 0), "bth.psn")[255..258],
        ["16777215", "0", "1"]
    );
    assert_eq!(
        column(&frames("rc-send bth.psn=10,20 payload=zero:1025"), "bth.psn"),
        ["10", "11", "20", "21"]
    );
    assert_eq!(column(&generate("rc-send-only bth.psn=4", Some(2), 0), "bth.psn"), ["4", "4"]);
}

#[test]
fn a_seed_decides_all_that_is_random() {
    let run = |seed| {
        let batch = generate(
            "rc-write reth.va=random reth.rkey=random mtu=256 payload=random:300",
            Some(3),
            seed,
        );
        ["reth.va", "reth.rkey", "payload"].map(|name| column(&batch, name))
    };
    assert_eq!(run(1), run(1));
    assert!(run(1).iter().zip(run(2)).all(|(one, other)| *one != other));
    assert_ne!(run(1)[0][0], run(1)[0][2]);
}

proptest! {
    #![proptest_config(seeded(60))]

    /// Long sweeps take the fast path; each frame must be what the builder makes of its values.
    #[test]
    fn long_sweeps_give_what_the_builder_gives(
        wire in select(&WIRES[..]),
        extra in select(&["", "icrc=bad", "icrc=0x01020304", "padding=hex:ff", "flip=2.1", "reth.len=1", "trailer=hex:00"][..]),
        sweeps in prop::sample::subsequence(&["bth.psn=0xffff00..0xffffff", "reth.va=random", "bth.se=0,1", "bth.becn=0,1", "imm.data=random", "bth.pkey=0..65535+77", "bth.tver=0..15"][..], 1..5),
        len in 0..40, seed: u64,
    ) {
        let fixed = format!("rc-write-only-imm {wire} payload=count:{len} {extra}");
        let batch = generate(&format!("{fixed} {}", sweeps.join(" ")), Some(260), seed);
        let names: Vec<&str> = sweeps.iter().map(|sweep| sweep.split('=').next().unwrap()).collect();
        let columns: Vec<_> = names.iter().map(|name| column(&batch, name)).collect();
        for (index, record) in batch.iter().enumerate().step_by(13) {
            let words: String = names.iter().zip(&columns).map(|(name, cells)| format!(" {name}={}", cells[index])).collect();
            prop_assert_eq!(record.bytes, bytes(&format!("{fixed}{words}")), "{}", Frame::describe(&Packet::new(record)));
        }
        prop_assert!(columns.iter().all(|cells| cells[0] != cells[1]));
    }
}

#[test]
fn errors_point_at_the_fault_and_name_the_fix() {
    for (text, at, words) in [
        ("rc-writ", "rc-writ", "did you mean `rc-write`"),
        ("bth.psn=1", "bth.psn=1", "starts with its kind"),
        ("rc-ack btj.psn=1", "btj", "did you mean `bth.psn`"),
        ("rc-ack bth.destqpn=1", "bth.destqpn", "did you mean `bth.dest_qp`"),
        ("rc-ack psn=1", "psn", "did you mean `bth.psn`"),
        ("rc-ack paylod=zero:1", "paylod", "did you mean `payload`"),
        ("rc-ack bth.psn", "bth.psn", "not name=value"),
        ("rc-ack bth.psn=16777216", "16777216", "24 bits"),
        ("rc-ack bth.psn=0..0x1000000", "0x1000000", "24 bits"),
        ("rc-ack bth.psn=-1", "-1", "not negative"),
        ("rc-ack bth.psn=9..1", "9..1", "backwards"),
        ("rc-ack bth.psn=1..9+0", "1..9+0", "step of 0"),
        ("rc-ack aeth.syndrome=nak-psn-sequense", "nak-psn-sequense", "`nak-psn-sequence`"),
        ("rc-ack reth.va=1", "reth.va=1", "rc-write-only has reth"),
        ("rc-ack wire=ib ip.dst=10.0.0.1", "ip.dst=10.0.0.1", "lrh.dlid and grh.dgid"),
        ("rc-ack wire=roce2 grh.dgid=::1", "grh.dgid=::1", "ip.src and ip.dst"),
        ("rc-ack ip.src=10.0.0.1 ip.dst=::1", "ip.src=10.0.0.1", "the frame is IPv6"),
        ("rc-ack vcrc=bad", "vcrc=bad", "wire=ib"),
        ("rc-ack icrc=0x0102030405", "0x0102030405", "32 bits"),
        ("rc-ack bth.1.psn=1", "bth.1.psn=1", "one bth header"),
        ("rc-ack vlan.16.id=1", "vlan.16.id=1", "limit of 16"),
        ("rc-ack flip=62.0", "flip=62.0", "62 bytes"),
        ("rc-ack truncate=63", "truncate=63", "62 bytes"),
        ("rc-send mtu=1500", "mtu=1500", "256, 512"),
        ("rc-send payload=hello", "hello", "text:hi"),
        ("rc-send payload=hex:0g", "g", "not a hex digit"),
        ("rc-send payload=hex:012", "012", "odd number"),
        ("rc-send payload=text:5%", "%", "%25"),
        ("rc-send payload=zero:3G", "payload=zero:3G", "2147483648"),
        ("rc-send-only payload=zero:64K", "payload=zero:64K", "rc-write or rc-send"),
        ("ud-send payload=zero:1025", "payload=zero:1025", "one packet"),
        ("pfc pfc.quanta=1,2,3,4,5,6,7,8,9", "1,2,3,4,5,6,7,8,9", "8 elements"),
        ("rc-ack\nrc-ack é=1", "é", "not a known name"),
    ] {
        let error = language::build(text).expect_err(text);
        assert_eq!(&text[error.span()], at, "{error}");
        assert!(error.to_string().contains(words), "{text}: {error}");
    }
}

#[test]
fn quantities_take_their_units() {
    let nanos = |text| language::parse_duration(Word::new(text)).map(|time| time.as_nanos()).ok();
    assert_eq!(
        ["1.5ms", "2", "1M", "7ns", "5 ms", "-1s"].map(nanos),
        [Some(1_500_000), Some(2_000_000_000), Some(60_000_000_000), Some(7), None, None]
    );
    let rate = |text| language::parse_rate(Word::new(text)).ok();
    assert_eq!(
        ["10kpps", "2.5Gbps", "100", "0pps", "1kb"].map(rate),
        [Some(Rate::Frames(1e4)), Some(Rate::Bits(2.5e9)), Some(Rate::Frames(100.0)), None, None]
    );
    for (text, bits) in [
        ("1MBps", 8e6),
        ("1MB/s", 8e6),
        ("2KiB/s", 16_384.0),
        ("5Bps", 40.0),
        ("1Mbps", 1e6),
        ("1Mb/s", 1e6),
        ("1MBit", 1e6),
        ("1GBPS", 1e9),
    ] {
        assert_eq!(rate(text), Some(Rate::Bits(bits)), "{text}");
    }
    assert_eq!(["1MB", "1MB/S"].map(rate), [None, None]);
}
