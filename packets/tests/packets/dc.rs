//! DC beside RD, whose opcodes it shares.

use ibraw_packets::crc::Verdict;
use ibraw_packets::headers::{DcOpcode, Dceth, Operation, Position, Transport};
use ibraw_packets::{Kind, Link, Packet, language};

use crate::support::{bytes, column, first, frames};

/// The kinds that a file of these frames is read as: a file keeps only their bytes.
fn kinds_in_a_file(text: &str) -> Vec<&'static str> {
    let batch = frames(text);
    batch.iter().map(|frame| Packet::from_bytes(frame.link, frame.bytes).kind().name()).collect()
}

#[test]
fn every_plain_dc_and_rd_packet_is_recognised_from_its_bytes() {
    let shares = |kind: &Kind| matches!(kind.transport(), Some(Transport::Rd | Transport::Dc));
    for kind in Kind::all().filter(shares).filter(|kind| !matches!(kind, Kind::Message(_))) {
        for wire in ["roce2", "roce1", "ib"] {
            let text = format!("{kind} wire={wire}");
            assert_eq!(kinds_in_a_file(&text), [kind.name()], "{text}");
            let line = language::describe(&first(&frames(&text)));
            assert_eq!(line.split(' ').next(), Some(kind.name()));
        }
    }
}

#[test]
fn each_packet_of_a_message_is_read_as_its_transport() {
    for transport in ["dc", "rd"] {
        for operation in ["send", "write", "read-response"] {
            for last in 1..=20 {
                let name = format!("{transport}-{operation}");
                assert_eq!(
                    kinds_in_a_file(&format!("{name} payload=random:{}", 2048 + last)),
                    ["first", "middle", "last"].map(|place| format!("{name}-{place}"))
                );
            }
        }
    }
}

#[test]
fn a_packet_tells_its_transport_operation_and_initiator() {
    let frame = bytes("dc-write-only dceth.dci=0x700001 reth.va=0x1000 payload=count:8");
    let packet = Packet::from_bytes(Link::ETHERNET, &frame);
    assert_eq!(packet.kind(), Kind::Dc(DcOpcode::DC_WRITE_ONLY));
    assert_eq!(
        (packet.transport(), packet.operation(), packet.position()),
        (Some(Transport::Dc), Some(Operation::Write), Some(Position::Only))
    );
    assert_eq!((packet.get(Dceth::DCI_DCT), packet.icrc()), (Some(0x70_0001), Some(Verdict::Ok)));
    assert!(Kind::DC_WRITE.covers(packet.kind()) && !Kind::RD_WRITE.covers(packet.kind()));
    assert_eq!(first(&frames("dc-disconnect")).operation(), Some(Operation::Disconnect));
}

#[test]
fn lengths_outweigh_reserved_bytes() {
    assert_eq!(kinds_in_a_file("rd-read-request rdeth.reserved=1"), ["rd-read-request"]);
    assert_eq!(
        kinds_in_a_file("dc-read-request dc_request.data=hex:00000009"),
        ["dc-read-request"]
    );
    assert_eq!(kinds_in_a_file("rd-send-only rdeth.reserved=1 payload=zero:8"), ["dc-send-only"]);
}

#[test]
fn a_built_frame_keeps_its_transport_whatever_its_lengths() {
    let batch = frames("rd-read-request reth.va=1,2 payload=zero:8");
    assert_eq!(column(&batch, "kind"), ["rd-read-request"; 2]);
    assert_eq!(column(&batch, "reth.va"), ["0x1", "0x2"]);
}
