//! Header files. Declarations last as long as the process, so once the registry is full only the
//! parser and the refusals are reached.
#![no_main]

use fastrand::Rng;
use ibraw_fuzz::vocabulary::{self, pick};
use ibraw_fuzz::{invariants, mutate::mutate};
use ibraw_packets::headers::Opcode;
use ibraw_packets::language::HeaderFile;
use ibraw_packets::layout::Layout;
use ibraw_packets::{Frame, Kind, Link, Packet, Value};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(init: ibraw_fuzz::sow(seeds), |data: &[u8]| check(data));
fuzz_mutator!(|data: &mut [u8], len: usize, room: usize, seed: u32| {
    mutate(data, len, room, seed, Some(word))
});

fn seeds() -> Vec<Vec<u8>> {
    const FIELDS: [&str; 4] = [
        " psn 24 # first\n reserved 8\n bitmap 64 hex",
        " a 1\n b 3 idle=0 busy=5 default=5\n reserved 4\n c 117\n reserved 3",
        " m 48 mac\n t 16 text\n i 32 ipv4\n g 128 gid\n n 64 guid",
        " kind 8\n blob 152",
    ];
    let seed = |(n, fields): (u8, &str)| {
        let kind = format!("kind k{n} opcode={} headers=h{n},aeth", 0xc0 + n);
        format!("header h{n}\n{fields}\n{kind}\npayload h{n} if payload[0] == {n} && h{n}\n")
    };
    (0..).zip(FIELDS).map(seed).map(String::into_bytes).collect()
}

fn word(rng: &mut Rng, _: &str) -> String {
    let (name, width) = (rng.u8(..), pick(rng, &[1, 7, 8, 24, 32, 48, 64, 65, 128, 136, 2048]));
    let format = pick(rng, &["", "dec", "hex", "mac", "ipv4", "gid", "guid", "bytes", "text"]);
    match rng.u8(..6) {
        0 => format!("\nheader h{name}\n"),
        1 => format!("\nkind k{name} opcode={name} headers=h{}\n", rng.u8(..)),
        2 => format!("\npayload h{name} if {} == 1\n", vocabulary::field(rng, "")),
        3 => format!("{}={}", pick(rng, &["default", "on"]), vocabulary::odd_value(rng)),
        _ => format!("\nf{name} {width} {format}\n"),
    }
}

fn check(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let file = match HeaderFile::parse(&text) {
        Ok(file) => file,
        Err(error) => return invariants::assert_points_into(&error, &text),
    };
    let known = || (Layout::all().count(), Kind::all().count());
    let before = known();
    if let Err(error) = file.declare() {
        assert_eq!(known(), before, "a file that was refused has declared something");
        return invariants::assert_points_into(&error, &text);
    }
    let after = known();
    file.declare().expect("a file can be declared twice");
    assert_eq!(known(), after);

    let new_headers = Layout::all().skip(before.0);
    for layout in new_headers.clone().filter(|layout| layout.starts_payloads()) {
        check_frame(Opcode::RC_SEND_ONLY, &[layout], data);
    }
    let is_new = |layout: &&Layout| new_headers.clone().any(|new| new == *layout);
    for opcode in (0..=u8::MAX).map(Opcode).filter(|opcode| opcode.headers().iter().any(is_new)) {
        check_frame(opcode, opcode.headers(), data);
    }
}

/// A frame whose `headers` are filled from `noise` is sealed, prints, and is described exactly.
fn check_frame(opcode: Opcode, headers: &[&'static Layout], noise: &[u8]) {
    let mut frame = Frame::new(opcode);
    for layout in headers {
        invariants::assert_plain(layout.doc);
        let bytes: Vec<u8> = noise.iter().copied().cycle().take(layout.size()).collect();
        for field in vocabulary::fields(layout) {
            frame = frame.set_value(field, Value::read(field, &bytes).expect("it lies within"));
        }
    }
    let bytes = frame.to_vec().unwrap_or_else(|error| panic!("{frame}: {error}"));
    let packet = Packet::from_bytes(Link::ETHERNET, &bytes);
    invariants::assert_sealed(&packet);
    invariants::assert_prints(&packet);
    invariants::assert_rebuilds(&packet);
}
