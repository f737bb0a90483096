//! The facts of opcodes and operations, against the specification's lists.

use ibraw_packets::headers::{Bth, Opcode, Operation, Transport};
use ibraw_packets::{Filter, Packet, crc::Verdict, language};

fn rc_codes(wanted: impl Fn(Opcode, Operation) -> bool) -> Vec<u8> {
    let rc = Opcode::all().filter(|opcode| opcode.transport() == Some(Transport::Rc));
    rc.filter(|opcode| wanted(*opcode, opcode.operation().unwrap())).map(|it| it.0).collect()
}

#[test]
fn each_fact_holds_for_its_opcodes_and_no_other() {
    assert_eq!(rc_codes(|_, it| it.fetches()), [0x0c, 0x13, 0x14, 0x1c, 0x1d]);
    assert_eq!(rc_codes(|_, it| it.is_atomic()), [0x13, 0x14]);
    assert_eq!(rc_codes(|_, it| it.needs_alignment()), [0x13, 0x14, 0x1d]);
    assert_eq!(rc_codes(|_, it| it.is_response()), [0x0d, 0x0e, 0x0f, 0x10, 0x11, 0x12]);
    assert_eq!(rc_codes(|it, _| it.takes_receive()), [0x00, 0x04, 0x05, 0x09, 0x0b, 0x17]);
    assert_eq!(rc_codes(|it, _| it.has_immediate()), [0x03, 0x05, 0x09, 0x0b]);
    assert_eq!(rc_codes(|it, _| it.invalidates()), [0x16, 0x17]);
    assert!(Opcode(0xc0).is_manufacturer_specific() && !Opcode(0xbf).is_manufacturer_specific());
}

#[test]
fn a_message_takes_a_psn_for_each_packet_of_its_data() {
    let counts = |operation: Operation| [0, 1024, 1025].map(|len| operation.psn_count(len, 1024));
    assert_eq!(counts(Operation::Write), [1, 1, 2]);
    assert_eq!(counts(Operation::ReadRequest), [1, 1, 2]);
    assert_eq!(counts(Operation::Flush), [1, 1, 1]);
}

#[test]
fn the_adaptive_routing_bit_is_the_top_bit_of_reserved2() {
    let frames = language::build("rc-ack bth.ar=1,0,1 bth.reserved2=0x01,0x02,0x44").unwrap();
    assert!(frames.iter().all(|frame| Packet::new(frame).icrc() == Some(Verdict::Ok)));

    let frames = language::build("rc-ack bth.ar=1").unwrap();
    let packet = Packet::new(frames.get(0).unwrap());
    assert_eq!(packet.bth().unwrap().as_bytes()[8], 0x40);
    assert_eq!((packet.get(Bth::AR), packet.get(Bth::RESERVED2)), (Some(true), Some(0x40)));
    assert_eq!(Bth::AR.path().to_string(), "bth.ar");
    assert!(Filter::parse("bth.ar == 1 and bth.reserved2 == 0x40").unwrap().matches(1, &packet));
}
