//! The frame language, and the short texts that flags take.
#![no_main]

use ibraw_fuzz::{catalogue, invariants, mutate::mutate, vocabulary};
use ibraw_packets::language::{self, Offline, Spec, Word};
use ibraw_packets::{Batch, Diagnostic, Packet};
use ibraw_rawqp::PortName;
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(init: ibraw_fuzz::sow(seeds), |data: &[u8]| check(&String::from_utf8_lossy(data)));
fuzz_mutator!(|data: &mut [u8], len: usize, room: usize, seed: u32| {
    mutate(data, len, room, seed, Some(vocabulary::assignment))
});

/// So few that the generator builds each one in full, unless they are long messages.
const FRAMES: usize = 4;
/// So many that it takes its fast path if it can.
const MANY: u64 = 1 << 30;

fn seeds() -> Vec<Vec<u8>> {
    let sweeps = catalogue::CARRIERS.iter().flat_map(|carrier| {
        [
            format!("rc-write-only bth.psn=random reth.va=0..4096+64 payload=count:33 {carrier}"),
            format!("rc-write mtu=256 bth.se=0,1 payload=count:600 {carrier}"),
            format!("rc-send ip.src=random ip.ttl=1..9 eth.src=random {carrier}"),
            format!("rc-send bth.dest_qp=1,5,9..12 payload=random:70 {carrier}"),
        ]
    });
    let flags = ["1.5gbps", "10kpps", "2.5ms", "ud:mlx5_0/1", "ipath:0/1"].map(str::to_owned);
    let lines = catalogue::lines().into_iter().chain(catalogue::management_lines());
    lines.chain(sweeps).chain(flags).map(String::into_bytes).collect()
}

fn check(text: &str) {
    check_flags(text.rsplit(['=', ' ']).next().unwrap_or_default());
    let spec = match Spec::parse(text) {
        Ok(Some(spec)) => spec,
        Ok(None) => return,
        Err(error) => return invariants::assert_points_into(&error, text),
    };
    let (built, stamped) = (first_frames(&spec, FRAMES as u64), first_frames(&spec, MANY));
    let built = match built {
        Ok(built) => built,
        Err(error) => {
            assert!(stamped.is_err(), "only the full build fails: {error}");
            return invariants::assert_points_into(&error, text);
        }
    };
    let stamped = stamped.unwrap_or_else(|error| panic!("only the fast path fails: {error}"));
    assert_eq!(invariants::records(&stamped), invariants::records(&built), "the fast path differs");

    let packet = Packet::new(built.iter().next_back().expect("a line makes frames"));
    invariants::assert_rebuilds(&packet);
}

fn first_frames(spec: &Spec, count: u64) -> Result<Batch, Diagnostic> {
    let mut generator = spec.generator(Some(count), 1, &mut Offline)?;
    let (mut frames, mut batch) = (Batch::new(), Batch::new());
    // From the second on, the fast path patches a frame that it has patched before.
    for _ in 0..FRAMES {
        generator.refill(&mut batch, 1, &mut Offline)?;
        frames.extend(batch.iter());
    }
    Ok(frames)
}

fn check_flags(text: &str) {
    let word = Word::new(text);
    let errors = [language::parse_rate(word).err(), language::parse_duration(word).err()];
    errors.iter().flatten().for_each(|error| invariants::assert_points_into(error, text));
    match text.parse::<PortName>() {
        Ok(name) => assert_eq!(name.to_string().parse::<PortName>().ok(), Some(name)),
        Err(error) => invariants::assert_plain_lines(&error.to_string()),
    }
}
