//! Frames that a mirror cut, and left no mark on.

use ibraw_packets::crc::Verdict;
use ibraw_packets::headers::Bth;
use ibraw_packets::{Link, Packet, language};

use crate::support::{bytes, first, frames};

#[test]
fn a_cut_frame_is_read_as_far_as_its_bytes_go() {
    for wire in ["wire=roce2", "ip.dst=fd00::2", "wire=roce1", "gre.type=erspan", "vxlan.vni=1"] {
        let whole = bytes(&format!("rc-write-only {wire} bth.psn=9 payload=count:101"));
        let payload = whole.len() - 108;
        for len in payload - 16..whole.len() {
            let packet = Packet::from_bytes(Link::ETHERNET, &whole[..len]);
            assert_eq!(
                (packet.is_cut(), packet.icrc(), packet.get(Bth::PSN), packet.payload_len()),
                (true, Some(Verdict::Unknown), Some(9), 101),
                "{wire} at {len}"
            );
            assert_eq!(packet.payload(), &whole[payload..len.clamp(payload, payload + 101)]);
            assert_eq!((packet.end(), packet.udp_checksum()), (len, None));
            assert!(packet.wrong_length().is_some());
            assert_eq!(bytes(&language::describe(&packet)), &whole[..len]);
        }
    }
}

#[test]
fn a_wrong_length_is_no_cut() {
    for text in ["ip.len=99 udp.len=79", "ip.len=99 icrc=bad", "wire=roce1 grh.pay_len=99", ""] {
        assert!(!first(&frames(&format!("rc-ack {text}"))).is_cut(), "{text}");
    }
}
