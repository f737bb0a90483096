//! What a bad ICRC tells: the field that was rewritten, or the wrong CRC that was used.

use ibraw_packets::crc::{Mistake, Rewrite};
use ibraw_packets::headers::{Bth, Ipv4, Ipv6, Reth, Udp};
use ibraw_packets::layout::FieldPath;
use ibraw_packets::{Link, Packet};
use proptest::prelude::*;
use proptest::sample::select;

use crate::properties::seeded;
use crate::support::{WIRES, bytes, first, frames};

/// The frame with some bits of a field inverted and nothing resealed, and the field's old value.
fn rewritten(text: &str, field: FieldPath, change: u128) -> Option<(Link, Vec<u8>, u128)> {
    let batch = frames(text);
    let (record, layer) = (batch.get(0)?, first(&batch).layer(field.layout(), 0)?);
    let (mut frame, original) = (record.bytes.to_vec(), field.get(layer.bytes)?);
    field.set(&mut frame[layer.offset..], original ^ change)?;
    Some((record.link, frame, original))
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_rewritten_field_is_among_the_answers_with_its_original_value(
        wire in select([&WIRES[..], &["geneve.vni=1", "ip_options=hex:01010101"]].concat()),
        field in select(vec![
            Udp::SPORT.path(), Ipv4::ID.path(), Ipv4::DF.path(), Bth::PKEY.path(), Bth::MIG_REQ.path(),
            Bth::ACK_REQ.path(), Bth::PSN.path(), Bth::DEST_QP.path(), Ipv4::SRC.path(), Ipv6::DST.path(),
            Reth::VA.path(), Reth::RKEY.path(),
        ]),
        change in 1..=u32::MAX,
        len in 0..4096,
    ) {
        let change = (u128::from(change) & field.max()).max(1);
        let text = format!("rc-write-only {wire} payload=random:{len}");
        if let Some((link, frame, original)) = rewritten(&text, field, change) {
            let packet = Packet::from_bytes(link, &frame);
            let answers = match field.width() {
                ..=16 => Vec::from_iter(Rewrite::find(&packet)),
                _ => Rewrite::candidates(&packet),
            };
            let is_it = |answer: &Rewrite| (answer.field, answer.original) == (field, original);
            prop_assert!(answers.iter().any(is_it), "{:?}", answers);
        }
    }
}

#[test]
fn a_mistake_names_the_field_and_both_values() {
    let (link, frame, _) = rewritten("rc-ack udp.sport=0xc001", Udp::SPORT.path(), 2).unwrap();
    assert_eq!(
        Mistake::find(&Packet::from_bytes(link, &frame)).unwrap().to_string(),
        "it would be right if udp.sport were 0xc001, not 0xc003"
    );
}

#[test]
fn an_address_is_only_a_candidate_and_the_narrowest_change_comes_first() {
    for (text, field, change, shown) in [
        ("rc-ack", Ipv4::SRC.path(), 8, "ip.src were 192.0.2.1, not 192.0.2.9"),
        ("rc-ack ip.flow=1", Ipv6::DST.path(), 1 << 96, "ip.dst were 2001:db8::2, not 2001:db9::2"),
    ] {
        let (link, frame, _) = rewritten(text, field, change).unwrap();
        let packet = Packet::from_bytes(link, &frame);
        let best = Rewrite::candidates(&packet)[0];
        assert!(best.is_narrow() && best.to_string().ends_with(shown), "{best}");
        assert_eq!(Mistake::find(&packet), None);
    }
    assert_eq!(Rewrite::candidates(&first(&frames("rc-ack"))), []);
}

#[test]
fn damage_to_the_payload_is_seldom_blamed_on_a_field() {
    let mut frame = bytes("rc-send-only payload=random:1024");
    let mut blamed = 0;
    for bit in 54 * 8..(54 + 1024) * 8 {
        frame[bit / 8] ^= 1 << (bit % 8);
        blamed += usize::from(Rewrite::find(&Packet::from_bytes(Link::ETHERNET, &frame)).is_some());
        frame[bit / 8] ^= 1 << (bit % 8);
    }
    // Six fields of 16 bits give 8192 * 6 / 2^16 chance hits: fewer than one.
    assert!(blamed <= 4, "{blamed}");
}

#[test]
fn other_crcs_of_the_same_polynomial_are_named() {
    const ZERO_START: crc::Algorithm<u32> = crc::Algorithm { init: 0, ..crc::CRC_32_ISO_HDLC };
    for text in ["rc-ack", "rc-send-only wire=ib payload=count:301"] {
        let batch = frames(text);
        let input = first(&batch).icrc_coverage().unwrap().masked_input();
        let of = |algorithm| crc::Crc::<u32>::new(algorithm).checksum(&input);
        let right = of(&crc::CRC_32_ISO_HDLC);
        for (value, mistake) in [
            (right.reverse_bits(), Mistake::BitReversed),
            (right.reverse_bits().swap_bytes(), Mistake::BitReversed),
            (of(&crc::CRC_32_BZIP2), Mistake::Unreflected),
            (of(&crc::CRC_32_BZIP2).swap_bytes(), Mistake::Unreflected),
            (of(&ZERO_START), Mistake::ZeroStart),
        ] {
            let wrong = frames(&format!("{text} icrc={:#010x}", value.swap_bytes()));
            assert_eq!(Mistake::find(&first(&wrong)), Some(mistake), "{text}");
        }
    }
}
