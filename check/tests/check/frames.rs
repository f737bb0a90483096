//! Frames that are wrong in themselves, and ones that only look so.

use ibraw_check::Rule::*;
use ibraw_check::{Checker, Report, Severity};
use ibraw_packets::headers::{Opcode, Operation, Position};
use ibraw_packets::{Link, Record};

use crate::{assert_findings, assert_says, compose, expect};

#[test]
fn every_opcode_on_every_wire_is_clean() {
    for wire in [
        "wire=roce2",
        "ip.dst=2001:db8::9",
        "vlan.id=5",
        "wire=roce1",
        "wire=ib",
        "wire=ib grh.flow=1",
    ] {
        for opcode in Opcode::all().filter(|opcode| ![Opcode::IB_CNP, Opcode::CNP].contains(opcode))
        {
            let operation = opcode.operation().unwrap();
            let words = match (operation, opcode.position().unwrap()) {
                (Operation::Write, Position::First) => "payload=zero:256 reth.len=999",
                (Operation::AtomicWrite, _) => "payload=zero:8",
                (_, Position::First | Position::Middle) => "payload=zero:256",
                _ if operation.has_payload() => "payload=zero:5",
                _ => "",
            };
            let line = format!("{opcode} {wire} {words}");
            assert_eq!(Report::of(compose(&line).iter()).findings, [], "{line}");
        }
    }
}

#[test]
fn payloads_of_every_remainder_are_clean_whatever_they_hold() {
    for len in 0..8 {
        expect(&format!("rc-send-only udp.sport=69 payload=count:{len}"), &[]);
        expect(&format!("rc-send-only wire=ib payload=count:{len}"), &[]);
    }
    expect("rc-send-only wire=ib payload=hex:08000000ff", &[]);
    expect("rc-ack trailer=hex:00000000deadbeef", &[]);
}

#[test]
fn each_fault_has_its_rule() {
    for (line, rule, words) in [
        ("rc-ack wire=ib vcrc=bad", BadVcrc, "VCRC 0x"),
        ("rc-ack wire=roce1 icrc=bad", BadIcrc, "ICRC 0x"),
        ("rc-ack udp.len=99", BadLength, "udp.len is 99, but the frame makes it 28"),
        ("rc-ack ip.len=44", BadLength, "ip.len is 44, but the frame makes it 48"),
        ("rc-ack ip.dst=::2 ip.len=40", BadLength, "ip.len is 40"),
        ("rc-ack wire=ib lrh.pkt_len=9", BadLength, "lrh.pkt_len is 9, but the frame makes it 7"),
        ("rc-ack wire=roce1 grh.pay_len=64", BadLength, "grh.pay_len is 64"),
        ("rc-write-only truncate=60", BadLength, "too short"),
        ("rc-ack payload=zero:4", BadLength, "rc-ack carries 4 bytes, not 0"),
        ("rc-atomic-write payload=zero:4 reth.len=8", BadLength, "not 8"),
        (
            "ud-send-only bth.dest_qp=1 payload=hex:010902010000000000000000000000000000000000000000",
            BadLength,
            "the MAD has 24 bytes",
        ),
        ("rc-send-only payload=zero:5 padding=hex:", BadPad, "5 bytes, not a multiple of 4"),
        ("rc-ack bth.tver=1", BadVersion, "bth.tver is 1, not 0"),
        ("rc-ack wire=ib lrh.lver=2", BadVersion, "lrh.lver"),
        ("rc-ack wire=roce1 grh.ip_ver=4", BadVersion, "grh.ip_ver"),
        ("rc-ack wire=roce1 grh.next_header=17", BadVersion, "grh.next_header"),
        ("rc-ack ip.checksum=1", BadChecksum, "ip.checksum is 0x0001"),
        ("rc-ack udp.checksum=1", BadChecksum, "udp.checksum is 0x0001"),
        ("rc-ack bth.reserved2=1", ReservedBits, "bth.reserved2 is 0x1"),
        ("ud-send-only deth.reserved=9", ReservedBits, "deth.reserved"),
        ("rc-ack wire=ib lrh.reserved2=1", ReservedBits, "lrh.reserved2"),
        ("rc-send-only bth.opcode=0x1f", UnknownOpcode, "0x1f is reserved"),
        ("rc-ack aeth.syndrome=0x45", BadSyndrome, "0x45 is reserved"),
        ("rc-read-response-only aeth.syndrome=0x60", BadSyndrome, "carries the NAK"),
        ("rc-fetch-add atomic.va=0x1004", UnalignedAtomic, "0x1004"),
        ("rc-read-request reth.len=0x80000001", RethLength, "2 GiB"),
        ("rc-write-only payload=zero:8 reth.len=9", RethLength, "at 8 bytes, but reth.len is 9"),
        ("rc-send-first payload=zero:1000", PayloadSize, "no MTU"),
        ("rc-send-last payload=zero:0", PayloadSize, "at least one"),
        ("ud-send-only payload=zero:4100", PayloadSize, "more than the MTU of 4096"),
    ] {
        let report = Report::of(compose(line).iter());
        assert_eq!(
            report.findings.iter().map(|found| found.rule).collect::<Vec<_>>(),
            [rule],
            "{line}"
        );
        assert_says(&report, &[words]);
        assert_eq!(report.summary.errors, u64::from(rule != BadChecksum), "{line}");
    }
}

#[test]
fn a_bad_icrc_gives_both_values_in_wire_order_and_the_mistake() {
    let line = "rc-send-only payload=text:hello";
    let right = *compose(line).get(0).unwrap().bytes.last_chunk::<4>().unwrap();
    let (wire, swapped) = (u32::from_be_bytes(right), u32::from_le_bytes(right));
    let report = expect(&format!("{line} icrc={swapped:#010x}"), &[(1, BadIcrc)]);
    assert_says(
        &report,
        &[&format!("ICRC {swapped:#010x}, expected {wire:#010x}: it is byte-swapped")],
    );
    assert_says(&expect(&format!("{line} icrc=0x00000000"), &[(1, BadIcrc)]), &["it is zero"]);
}

#[test]
fn snapping_at_any_length_is_no_finding() {
    let frames = compose(
        "> rc-write bth.psn=0 payload=zero:3000
         < rc-ack bth.psn=2
         > rc-read-request bth.psn=3 reth.len=2048
         < rc-read-response bth.psn=3 payload=zero:2048
         > rc-send-only bth.psn=5
         rc-write wire=ib payload=zero:3000
         rc-write wire=roce1 payload=zero:3000
         sa mad.method=get-table-resp path_record.5.dlid=1",
    );
    for len in 0..200 {
        let snapped = frames.iter().map(|mut record| {
            record.bytes = &record.bytes[..len.min(record.bytes.len())];
            record
        });
        let report = Report::of(snapped);
        // The native frames' BTH ends first, after 20 bytes.
        let blind: &[_] = if len < 20 { &[NothingChecked] } else { &[] };
        assert_eq!(Vec::from_iter(report.findings.iter().map(|it| it.rule)), blind, "at {len}");
        if len >= 70 {
            assert_eq!(report.connections[0].bytes, 5048);
            assert!(report.summary.unverified >= 10);
        }
    }
}

#[test]
fn rebuilt_headers_are_not_judged() {
    let frames = compose("ud-send-only wire=ib icrc=bad vcrc=bad lrh.pkt_len=1");
    let mut record = frames.get(0).unwrap();
    record.reconstructed = true;
    let report = Report::of([record]);
    assert_eq!((report.findings.len(), report.summary.unverified), (0, 1));
}

#[test]
fn foreign_traffic_and_runts_are_no_error_and_no_all_clear() {
    let frames = compose("rc-ack udp.dport=53 icrc=bad");
    let junk = [Record::new(Link::ETHERNET, &[1, 2, 3]), Record::new(Link(242), &[0; 64])];
    let report = Report::of(frames.iter().chain(junk));
    assert_findings(&report, &[(1, NothingChecked)]);
    assert_eq!(report.summary.errors, 0);
    assert_eq!((report.summary.frames, report.summary.rdma_frames), (3, 0));
    assert_says(&report, &["no InfiniBand or RoCE traffic"]);
}

#[test]
fn congestion_is_counted_in_full_and_reported_sparingly() {
    let report = expect(
        "> rc-send-only bth.psn=0..11 ip.ecn=3
         < cnp
         pfc pfc.quanta=0,0,0,500
         pfc pfc.enable=8
         pause pause.quanta=9",
        &[(1, Ecn), (10, Ecn), (13, Cnp), (14, PfcPause)],
    );
    assert_says(&report, &["priority 3 for 500 quanta", "12 ECN marks, 1 CNP, 2 pause frames"]);
    assert!(report.findings.iter().all(|found| found.severity == Severity::Warning));
    expect("rc-send-only wire=ib bth.fecn=1\nrc-ack wire=ib bth.becn=1", &[(1, Ecn), (2, Cnp)]);
    expect("rc-send-only ip.ecn=2", &[]);
    assert_eq!(expect("cnp", &[]).summary.count(Cnp), 1);
}

#[test]
fn an_ignored_rule_leaves_no_trace() {
    let frames = compose("> rc-send-only bth.psn=1,3 bth.reserved2=1");
    let report = Report::with(Checker::new().ignoring([ReservedBits, PsnGap]), frames.iter());
    assert_eq!(report.summary.to_string(), "Nothing is wrong.");
}

#[test]
fn no_damage_makes_it_panic() {
    let frames = compose(
        "cm-req\n> rc-write bth.psn=0 payload=zero:600 mtu=256\n< rc-ack bth.psn=2
         > rc-read-request bth.psn=3 reth.len=600\n< rc-read-response bth.psn=3 payload=zero:600 mtu=256
         rd-send wire=ib payload=zero:300 mtu=256\nsa mad.method=get-table-resp mc_member_record.5.mgid=ff12::1",
    );
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let mut damaged = ibraw_packets::Batch::new();
        for _ in 0..100 {
            let record = frames.get(random.usize(..frames.len())).unwrap();
            let time = ibraw_packets::Timestamp(random.u64(..) >> random.u32(..64));
            let bytes = damaged.push(record.at(time));
            for _ in 0..random.usize(..3) {
                bytes[random.usize(..bytes.len().min(90))] = random.u8(..);
            }
            if random.u8(..4) > 0 {
                ibraw_packets::edit::reseal(record.link, bytes);
            }
        }
        let report = Report::with(
            Checker::new().with_points().with_max_qps(random.usize(..12)),
            damaged.iter(),
        );
        assert_eq!(report.summary.errors + report.summary.warnings, report.findings.len() as u64);
        assert!(!report.summary.to_string().is_empty());
    }
}

#[test]
fn frames_that_agree_confirm_a_rewritten_field() {
    // Bytes 35 and 29 end the source port and the source address.
    for (flip, first, second) in [
        ("35.1", "udp.sport were 0xc000", "as for an earlier frame"),
        ("29.1", "", "ip.src were 10.0.0.1"),
    ] {
        let frames = format!("> rc-send-only bth.psn=0,1 flip={flip}");
        let report = expect(&frames, &[(1, BadIcrc), (2, BadIcrc)]);
        let [one, two] = [0, 1].map(|index| &report.findings[index].message);
        assert!(one.contains(first) && !one.contains("earlier frame"), "{one}");
        assert!(two.contains(second), "{two}");
    }
}
