//! The RC responder.

use std::time::Duration;

use ibraw_packets::headers::{Aeth, AtomicAckEth, Bth, Syndrome};
use ibraw_packets::{Batch, Mac, language};
use ibraw_peer::limits::{MAX_BURST, MAX_QUEUED_REPLIES};
use ibraw_peer::{Access, Cause, Event, Failure, Outcome, QpSettings, Treatment};

use crate::{AT, ATOMIC_AT, Bench, SIZE, counting};

#[test]
fn writes_of_any_length_and_alignment_are_read_back() {
    for (offset, len) in
        [(0, 1), (1, 2), (3, 255), (5, 256), (7, 257), (0, 1000), (SIZE - 513, 513)]
    {
        let mut bench = Bench::rc();
        let at = format!("reth.va={} reth.rkey=7", 0x1000 + offset);
        let packets = usize::div_ceil(len, 256);
        let acked = bench.send(&format!("rc-write {at} mtu=256 payload=count:{len}"));
        assert_eq!(acked, format!("rc-ack {}", packets - 1));
        let mut expected = vec![0; SIZE];
        expected[offset..][..len].copy_from_slice(&counting(len));
        assert!(bench.memory() == expected);

        bench.send(&format!("rc-read-request {at} reth.len={len} bth.psn={packets}"));
        assert_eq!((bench.answers.len(), bench.payloads()), (packets, counting(len)));
        assert_eq!(bench.answer(packets - 1).get(Aeth::MSN), Some(2));
        let next = 2 * packets;
        assert_eq!(bench.send(&format!("rc-send bth.psn={next}")), format!("rc-ack {next}"));
    }
}

#[test]
fn answers_are_the_frames_that_the_builder_makes_on_every_wire() {
    let macs = |a, b| format!("eth.src=02:00:00:00:00:0{a} eth.dst=02:00:00:00:00:0{b}");
    let ways: [&dyn Fn(u8, u8) -> String; 5] = [
        &|a, b| format!("{} ip.src=10.0.0.{a} ip.dst=10.0.0.{b} ip.dscp=26 ip.ecn=2", macs(a, b)),
        &|a, b| format!("{} ip.src=fd00::{a} ip.dst=fd00::{b} vlan.id=5 vlan.pcp=3", macs(a, b)),
        &|a, b| format!("{} grh.sgid=fe80::{a} grh.dgid=fe80::{b} grh.tclass=32", macs(a, b)),
        &|a, b| format!("lrh.slid={a} lrh.dlid={b} lrh.sl=4"),
        &|a, b| format!("lrh.slid={a} lrh.dlid={b} grh.sgid=fe80::{a} grh.dgid=fe80::{b}"),
    ];
    for way in ways {
        let mut bench = Bench::rc();
        bench.peer.memory_mut()[..601].copy_from_slice(&counting(601));
        bench.send(&format!("rc-read-request {} {AT} reth.len=601", way(1, 2)));
        let line = "rc-read-response bth.dest_qp=0x22 bth.m=1 aeth.msn=1 mtu=256 payload=count:601";
        let unsummed = if way(2, 1).contains("ip.") { "udp.checksum=0" } else { "" };
        let expected = language::build(&format!("{line} {} {unsummed}", way(2, 1))).unwrap();
        let bytes = |frames: &Batch| frames.iter().map(|it| it.bytes.to_vec()).collect::<Vec<_>>();
        assert!(bytes(&bench.answers) == bytes(&expected), "{}", way(1, 2));
    }
}

#[test]
fn empty_requests_need_no_key() {
    let mut bench = Bench::rc();
    assert_eq!(bench.send("rc-write-only reth.rkey=99"), "rc-ack 0");
    assert_eq!(bench.send("rc-read-request reth.len=0 bth.psn=1"), "rc-read-response-only 1");
    assert_eq!(bench.send("rc-send-only bth.psn=2 bth.ack_req=0"), "");
    assert_eq!(bench.send("rc-send-only bth.psn=3"), "rc-ack 3");
    assert_eq!(bench.answer(0).get(Aeth::MSN), Some(4));
}

#[test]
fn a_gap_is_refused_once_and_again_after_recovery() {
    let mut bench = Bench::rc();
    assert_eq!(
        bench.send(&format!("rc-write {AT} bth.psn=1..3 payload=text:x")),
        "nak-psn-sequence 0"
    );
    assert!(bench.is_untouched());
    assert_eq!(bench.send("rc-send bth.psn=0,5,6"), "rc-ack 0, nak-psn-sequence 1");
}

#[test]
fn psns_wrap_and_half_the_space_is_the_past() {
    let mut bench = Bench::with_qp(|qp| qp.expected_psn = 0xff_ffff);
    assert_eq!(bench.send("rc-send bth.psn=0xffffff mtu=256 payload=zero:600"), "rc-ack 1");
    assert_eq!(bench.send("rc-send bth.psn=0x800002"), "rc-ack 1");
    assert_eq!(bench.send("rc-send bth.psn=0x800001"), "nak-psn-sequence 2");
}

#[test]
fn duplicates_are_answered_but_not_executed() {
    let mut bench = Bench::rc();
    bench.send(&format!("rc-write {AT} payload=hex:05"));
    let add = format!("rc-fetch-add {ATOMIC_AT} atomic.swap_add=0x100 bth.psn=1");
    for _ in 0..2 {
        assert_eq!(bench.send(&add), "rc-atomic-ack 1");
        assert_eq!(bench.answer(0).get(AtomicAckEth::ORIGINAL), Some(5));
    }
    assert_eq!(bench.send(&format!("rc-write {AT} payload=hex:ffff")), "rc-ack 1");
    assert_eq!((bench.outcome, &bench.memory()[..3]), (Outcome::Duplicate, &[5, 1, 0][..]));
    assert_eq!(bench.send(&format!("rc-fetch-add {ATOMIC_AT} atomic.swap_add=1")), "");
    assert_eq!(bench.outcome, Outcome::Dropped(Cause::UnknownDuplicate));
}

#[test]
fn a_repeated_read_sees_new_data_and_may_resume() {
    let mut bench = Bench::rc();
    bench.send(&format!("rc-read-request {AT} reth.len=700"));
    bench.peer.memory_mut()[..700].copy_from_slice(&counting(700));
    let resumed = "rc-read-request reth.va=0x1100 reth.rkey=7 bth.psn=1";
    let answers = bench.send(&format!("{resumed} reth.len=444"));
    assert_eq!(answers, "rc-read-response-first 1, rc-read-response-last 2");
    assert_eq!(bench.payloads(), counting(700)[256..]);
    assert_eq!(bench.send(&format!("{resumed} reth.len=445")), "");
    assert_eq!(bench.send(&format!("rc-read-request {AT} reth.len=700 bth.psn=1")), "");
    assert_eq!(bench.send("rc-send bth.psn=3"), "rc-ack 3");
}

#[test]
fn a_long_read_comes_in_bursts_and_keeps_its_place() {
    let mut bench = Bench::rc();
    bench.send(&format!("rc-read-request {AT} reth.len={SIZE}"));
    assert_eq!(bench.answers.len(), MAX_BURST);
    assert!(!bench.send("rc-send bth.psn=256").contains("rc-ack"));
    assert!(bench.wait(Duration::ZERO).ends_with("rc-read-response-last 255, rc-ack 256"));

    bench.send(&format!("rc-read-request {AT} reth.len={SIZE} bth.psn=257"));
    let resumed = bench.send("rc-read-request reth.va=0x1100 reth.rkey=7 reth.len=4 bth.psn=258");
    assert_eq!((&resumed[..], bench.peer.deadline()), ("rc-read-response-only 258", None));
}

#[test]
fn requests_past_the_queued_replies_are_dropped() {
    let mut bench = Bench::rc();
    let overloaded = (0..2 * MAX_QUEUED_REPLIES).find(|index| {
        let read = format!("rc-read-request {AT} reth.len={SIZE} bth.psn={}", index * 256);
        bench.answers.clear();
        let frames = language::build(&read).unwrap();
        let outcome = bench.peer.receive(bench.now, frames.get(0).unwrap(), &mut bench.answers);
        outcome == Outcome::Dropped(Cause::Overload)
    });
    assert!(overloaded.is_some_and(|index| index >= MAX_QUEUED_REPLIES));
}

#[test]
fn atomics_swap_only_on_a_match() {
    let mut bench = Bench::rc();
    let swap = format!("rc-cmp-swap {ATOMIC_AT} atomic.swap_add=0x0102");
    bench.send(&format!("{swap} atomic.compare=1"));
    assert!(bench.is_untouched());
    bench.send(&format!("{swap} atomic.compare=0 bth.psn=1"));
    bench.send(&format!("rc-fetch-add {ATOMIC_AT} atomic.swap_add=0xffffffffffffffff bth.psn=2"));
    assert_eq!(bench.answer(0).get(AtomicAckEth::ORIGINAL), Some(0x0102));
    assert_eq!(bench.memory()[..8], 0x0101_u64.to_le_bytes());
}

#[test]
fn atomic_write_and_flush_get_empty_read_responses() {
    let mut bench = Bench::rc();
    let write = format!("rc-atomic-write {AT} reth.len=8");
    assert_eq!(bench.send(&format!("{write} payload=text:original")), "rc-read-response-only 0");
    assert_eq!(bench.send(&format!("{write} payload=text:repeated")), "rc-read-response-only 0");
    assert_eq!(&bench.memory()[..8], b"original");
    assert_eq!(
        bench.send(&format!("rc-flush {AT} reth.len=8 bth.psn=1")),
        "rc-read-response-only 1"
    );
    let whole = "rc-flush feth.sel=1 reth.rkey=7 bth.psn=2,2";
    assert_eq!(bench.send(whole), "rc-read-response-only 2, rc-read-response-only 2");
}

#[test]
fn a_bad_request_is_refused_changes_nothing_and_ends_the_qp() {
    use Cause::*;
    let cases = [
        ("rc-write reth.va=0x1000 reth.rkey=8 payload=text:x", RKey),
        ("rc-write reth.va=0xfff reth.rkey=7 payload=text:xx", Bounds),
        ("rc-write reth.va=0x10fff reth.rkey=7 payload=text:xx", Bounds),
        ("rc-write reth.va=0xffffffffffffffff reth.rkey=7 payload=text:xx", Bounds),
        ("rc-write-first reth.va=0x10f00 reth.rkey=7 reth.len=257 payload=count:256", Bounds),
        ("rc-read-request @ reth.len=65537", Bounds),
        ("rc-flush @ reth.len=65537", Bounds),
        ("rc-fetch-add atomic.va=0x11000 atomic.rkey=7", Bounds),
        ("rc-send-only-inv ieth.rkey=8", RKey),
        ("rc-fetch-add atomic.va=0x1004 atomic.rkey=7 atomic.swap_add=1", Misaligned),
        ("rc-atomic-write reth.va=0x1004 reth.rkey=7 payload=count:8", Misaligned),
        ("rc-atomic-write @ reth.len=8 payload=count:4", Length),
        ("rc-write-only @ reth.len=3 payload=text:four", Length),
        ("rc-write-only @ reth.len=5 payload=text:four", Length),
        ("rc-write-only @ reth.len=0 payload=text:four", Length),
        ("rc-write-only @ payload=count:260", Length),
        ("rc-write-first @ reth.len=600 payload=count:252", Length),
        ("rc-write-first @ reth.len=256 payload=count:256", Length),
        ("rc-read-request @ reth.len=0x80000001", Length),
        ("rc-read-request @ reth.len=4 payload=text:four", Length),
        ("rc-send-only bth.pad=2", Length),
        ("rc-send-middle payload=count:256", OpcodeSequence),
        ("rc-write-last payload=count:4", OpcodeSequence),
        ("rc-send-only bth.opcode=0x1f", Unsupported),
        ("rc-flush @ feth.plt=0", Unsupported),
    ];
    for (line, cause) in cases {
        let mut bench = Bench::rc();
        let nak = match cause {
            RKey | Bounds => Syndrome::NAK_REMOTE_ACCESS,
            _ => Syndrome::NAK_INVALID_REQUEST,
        };
        assert_eq!(bench.send(&line.replace('@', AT)), format!("{nak} 0"), "{line}");
        assert_eq!(
            bench.events(),
            [Event::Failed { qpn: 2, failure: Failure::Refused(cause, nak) }],
            "{line}"
        );
        assert_eq!(bench.send(&format!("rc-write {AT} payload=text:x")), "", "{line}");
        assert!(bench.is_untouched(), "{line}");
    }
}

#[test]
fn an_open_message_takes_only_its_own_continuation() {
    let wrong = ["rc-send-only", "rc-send-last payload=text:x", "rc-read-request", "rc-write-last"];
    let overrun = ["rc-write-last payload=count:48", "rc-write-middle payload=count:256"];
    for line in wrong.iter().chain(&overrun) {
        let mut bench = Bench::rc();
        bench.send(&format!("rc-write-first {AT} reth.len=300 payload=zero:256"));
        assert_eq!(bench.send(&format!("{line} bth.psn=1")), "nak-invalid-request 1", "{line}");
        assert!(bench.is_untouched(), "{line}");
    }
}

#[test]
fn damaged_and_misdirected_frames_get_no_answer() {
    use Cause::*;
    let cases = [
        ("icrc=bad", Crc),
        ("bth.tver=1", Version),
        ("bth.pkey=0x8001", PKey),
        ("bth.pkey=0x8000", PKey),
        ("bth.dest_qp=3", UnknownQp),
        ("bth.opcode=0x2a", WrongTransport),
        ("ip.src=192.0.2.9", WrongSender),
        ("truncate=60", Malformed),
        ("udp.len=100", Malformed),
        ("ip.len=100", Malformed),
        ("ip.checksum=1", Malformed),
    ];
    let mut bench = Bench::rc();
    assert_eq!(bench.send("rc-send bth.pkey=0x7fff"), "rc-ack 0");
    for (words, cause) in cases {
        assert_eq!(bench.send(&format!("rc-write {AT} bth.psn=1 payload=text:x {words}")), "");
        assert_eq!(bench.outcome, Outcome::Dropped(cause), "{words}");
    }
    assert!(bench.is_untouched());
    assert_eq!(bench.send("rc-send bth.psn=1"), "rc-ack 1");
}

#[test]
fn frames_for_other_stations_are_foreign() {
    let mut bench = Bench::new(|config| {
        config.qp = Some(QpSettings::default());
        config.addresses = vec!["192.0.2.2".parse().unwrap()];
        config.mac = Mac::parse("02:00:00:00:00:02");
    });
    for line in ["rc-send", "rc-send eth.dst=02:00:00:00:00:02 ip.dst=192.0.2.3", "pfc"] {
        assert_eq!((&bench.send(line)[..], bench.outcome), ("", Outcome::Foreign), "{line}");
    }
    assert_eq!(bench.send("rc-send eth.dst=02:00:00:00:00:02"), "rc-ack 0");
}

#[test]
fn rights_are_checked_on_the_region_and_on_the_qp() {
    let requests = [
        ("r", format!("rc-read-request {AT} reth.len=4")),
        ("w", format!("rc-write {AT} payload=text:x")),
        ("a", format!("rc-fetch-add {ATOMIC_AT}")),
        ("f", format!("rc-flush {AT} reth.len=4")),
    ];
    for (letter, line) in requests {
        let others: Access = "rwaf".replace(letter, "").parse().unwrap();
        let mut bench = Bench::new(|config| {
            (config.qp, config.region.access) = (Some(QpSettings::default()), others);
        });
        assert_eq!(bench.send(&line), "nak-remote-access 0");
        assert_eq!(Bench::with_qp(|qp| qp.access = others).send(&line), "nak-invalid-request 0");
        assert!(
            Bench::with_qp(|qp| qp.access = letter.parse().unwrap()).send(&line).starts_with("rc-")
        );
    }
}

#[test]
fn an_invalidated_key_stops_working() {
    let mut bench = Bench::rc();
    assert_eq!(bench.send("rc-send-only-inv ieth.rkey=7"), "rc-ack 0");
    assert_eq!(
        bench.send(&format!("rc-write {AT} payload=text:x bth.psn=1")),
        "nak-remote-access 1"
    );
}

#[test]
fn receives_run_out() {
    let mut bench = Bench::with_qp(|qp| (qp.receives, qp.rnr_timer) = (Some(2), 5));
    assert_eq!(bench.send("rc-send mtu=256 payload=zero:300"), "rc-ack 1");
    assert_eq!(bench.send("rc-write-only-imm bth.psn=2"), "rc-ack 2");
    assert_eq!(bench.send("rc-send bth.psn=3..5"), "rnr-nak 3");
    assert_eq!(bench.answer(0).get(Aeth::SYNDROME), Some(Syndrome::rnr_nak(5)));
    assert_eq!(
        bench.send(&format!("rc-write-only-imm {AT} payload=text:x bth.psn=3")),
        "rnr-nak 3"
    );
    assert!(bench.is_untouched());
    assert_eq!(bench.send(&format!("rc-write {AT} payload=text:x bth.psn=3")), "rc-ack 3");

    let mut bench = Bench::with_qp(|qp| qp.receive_size = 299);
    assert_eq!(bench.send("rc-send mtu=256 payload=zero:300"), "nak-invalid-request 1");
}

#[test]
fn a_treatment_replaces_the_service() {
    let treated = |bench: &mut Bench, psn: u32, treatment| {
        let frames =
            language::build(&format!("rc-write {AT} payload=text:x bth.psn={psn}")).unwrap();
        bench.answers.clear();
        bench
            .peer
            .receive_with(bench.now, frames.get(0).unwrap(), &mut bench.answers, |_| treatment);
        bench.describe()
    };
    let mut bench = Bench::rc();
    assert_eq!(treated(&mut bench, 0, Treatment::Ignore), "");
    assert_eq!(treated(&mut bench, 4, Treatment::Refuse(Syndrome::RNR_NAK)), "rnr-nak 0");
    assert_eq!(treated(&mut bench, 1, Treatment::Serve), "");
    assert!(bench.is_untouched());
    assert_eq!(treated(&mut bench, 0, Treatment::Serve), "rc-ack 0");
    let fatal = Treatment::Refuse(Syndrome::NAK_REMOTE_OPERATIONAL);
    assert_eq!(treated(&mut bench, 1, fatal), "nak-remote-operational 1");
    assert_eq!(treated(&mut bench, 1, Treatment::Serve), "");
}

#[test]
fn congestion_marks_get_one_cnp_an_interval() {
    for mark in ["ip.ecn=3", "ip.ecn=3 ip.src=fd00::1 ip.dst=fd00::2", "wire=ib bth.fecn=1"] {
        let mut bench = Bench::rc();
        assert_eq!(bench.send(&format!("rc-send bth.psn=0,1 {mark}")), "cnp 0, rc-ack 0, rc-ack 1");
        assert_eq!(bench.answer(0).get(Bth::DEST_QP), Some(0x22));
        assert_eq!(bench.answer(0).get(Bth::BECN), Some(true));
        bench.wait(Duration::from_micros(50));
        assert_eq!(bench.send(&format!("cnp {mark}")), "");
        assert_eq!(bench.send(&format!("rc-send bth.psn=2 {mark}")), "cnp 0, rc-ack 2");
    }
    assert_eq!(Bench::rc().send("rc-send ip.ecn=2"), "rc-ack 0");
}

#[test]
fn the_rest_of_a_read_starts_as_the_settings_say() {
    use ibraw_peer::ResumedRead::{First, Middle};
    for (style, start, end) in [(First, "first", "only"), (Middle, "middle", "last")] {
        let mut bench = Bench::with_qp(|qp| qp.resumed_read = style);
        let whole = format!("rc-read-request {AT} reth.len=768");
        bench.send(&whole);
        assert_eq!(bench.answer(0).get(Bth::MIG_REQ), Some(true));
        assert_eq!(
            bench.send("rc-read-request bth.psn=1 reth.va=0x1100 reth.rkey=7 reth.len=512"),
            format!("rc-read-response-{start} 1, rc-read-response-last 2")
        );
        assert_eq!(
            bench.send("rc-read-request bth.psn=2 reth.va=0x1200 reth.rkey=7 reth.len=256"),
            format!("rc-read-response-{end} 2")
        );
        assert!(bench.send(&whole).starts_with("rc-read-response-first 0"));
    }
}
