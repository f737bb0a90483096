//! The CRCs on inputs of any length, and the edits and faults that must keep a frame sealed.
//!
//! The head is a list of edits, maps and faults.
#![no_main]

use fastrand::Rng;
use ibraw_fuzz::vocabulary::{self, pick};
use ibraw_fuzz::{bitwise, catalogue, input, invariants, mutate::mutate};
use ibraw_packets::headers::Opcode;
use ibraw_packets::{Batch, Edits, Faults, Frame, Packet, Wire, crc};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(init: ibraw_fuzz::sow(seeds), |data: &[u8]| check(data));
fuzz_mutator!(|data: &mut [u8], len: usize, room: usize, seed: u32| {
    mutate(data, len, room, seed, Some(word))
});

fn seeds() -> Vec<Vec<u8>> {
    const HEADS: &[&str] = &[
        "bth.psn+=3 reth.va-=8",
        "bth.dest_qp:2=0x25 ip.dst=10.0.0.1 lrh.dlid=7",
        "vlan.id=5 payload=text:hello",
        "icrc=bad vcrc=ok flip=20.1 truncate=40",
        "drop@2 dup@1..3 swap@every:2 delay:5ms@50% bth.psn=9@1,2",
        // Spaces part the faults, so tabs part the words of a filter.
        "burst:2@1 hold:2@3 hold:1ms@every:2 down:1ms@7 drop@1\tif\trel_psn==1&&transmission<3",
    ];
    let lines = catalogue::lines();
    let seed = |(line, head): (&String, &&str)| {
        input::encode(head.as_bytes(), catalogue::build(line).iter())
    };
    lines.iter().zip(HEADS.iter().cycle()).map(seed).collect()
}

fn word(rng: &mut Rng, _: &str) -> String {
    let field = vocabulary::field(rng, "");
    let (old, new) = (vocabulary::number(rng, field, 0), vocabulary::number(rng, field, 0));
    match rng.u8(..8) {
        0 => format!("{field}{}={new}", pick(rng, &['+', '-'])),
        1 => format!("{field}:{old}={new}"),
        2 => format!("@{}", vocabulary::odd_value(rng)),
        3 => {
            format!("{}@all\tif\t{field}!={old}||rel_psn>0", pick(rng, &["swap", "hold:3", "dup"]))
        }
        _ => vocabulary::assignment(rng, ""),
    }
}

fn check(data: &[u8]) {
    let (head, frames) = input::decode(data);
    check_long_crcs(data);
    let (mut edits, mut faults) = (Edits::new(), Faults::new(1));
    for word in String::from_utf8_lossy(head).split(' ').take(16) {
        let added = match word.split_once('=') {
            _ if word.contains('@') => faults.add(word),
            Some((name, _)) if name.contains(':') => edits.map(word),
            _ => edits.set(word),
        };
        if let Err(error) = added {
            invariants::assert_points_into(&error, word);
        }
    }
    let mut out = Batch::new();
    for frame in frames.iter().take(8) {
        check_edit(&mut edits, &Packet::new(frame));
        if let Err(error) = faults.apply(frame, &mut out) {
            invariants::assert_plain(&error.to_string());
        }
    }
    faults.finish(&mut out);
    assert_eq!((faults.held(), faults.deadline()), (0, None));
}

/// Kernels change with the length and the alignment, so the input decides both, and the bytes.
fn check_long_crcs(data: &[u8]) {
    let seed = data.iter().fold(0_u64, |seed, byte| seed.wrapping_mul(257) ^ u64::from(*byte));
    let rng = &mut Rng::with_seed(seed);
    let longest = if rng.u8(..) == 0 { 70_000 } else { pick(rng, &[300, 300, 1100, 9000]) };
    let mut bytes = vec![0; rng.usize(..longest)];
    rng.fill(&mut bytes);
    let bytes = &bytes[rng.usize(..=bytes.len().min(64))..];
    assert_eq!(crc::vcrc(bytes), bitwise::vcrc(bytes), "VCRC of {} bytes", bytes.len());

    let wire = pick(rng, &[Wire::Roce2, Wire::Roce1, Wire::Ib]);
    if let Ok(frame) = Frame::new(Opcode::RC_SEND_ONLY).wire(wire).payload(bytes).to_vec() {
        let packet = Packet::from_bytes(wire.link(), &frame);
        invariants::assert_sealed(&packet);
        invariants::assert_crcs_agree(&packet);
    }
}

fn check_edit(edits: &mut Edits, before: &Packet<'_>) {
    let mut buffer = Vec::new();
    let after = match edits.apply(before, &mut buffer) {
        Ok(record) => Packet::new(record),
        Err(error) => return invariants::assert_plain(&error.to_string()),
    };
    assert!(after.record().orig_len as usize >= after.record().bytes.len());
    if edits.is_empty() {
        assert_eq!(after.record(), before.record());
    }
    invariants::assert_crcs_agree(&after);

    // An edit may ask for damage, or move the headers from under the seals.
    let names = |wanted: &[&str]| edits.names().any(|name| wanted.contains(&name));
    let damages = names(&["icrc", "vcrc", "flip", "truncate", "ip.checksum", "udp.checksum"]);
    let outline = |packet: &Packet<'_>| {
        let layers: Vec<_> = packet.layers().map(|layer| layer.layout.name).collect();
        (layers, packet.wire(), packet.stop(), packet.trailer().len(), packet.wrong_length())
    };
    let (mut old, mut new) = (outline(before), outline(&after));
    [&mut old, &mut new].into_iter().for_each(|it| it.0.retain(|name| *name != "vlan"));
    if damages || old != new || new.2.is_some() || new.4.is_some() {
        return;
    }
    let (old, new) = (invariants::seals(before), invariants::seals(&after));
    let is_broken = old.iter().zip(new).any(|(old, new)| *old == Some(true) && new == Some(false));
    assert!(!is_broken, "the edit turned the seals {old:?} into {new:?}");
}
