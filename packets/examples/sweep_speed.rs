//! Times a PSN sweep of 4 KiB WRITEs against copying as many frames, and prints both in seconds.

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use ibraw_packets::crc::Verdict;
use ibraw_packets::headers::Bth;
use ibraw_packets::language::{self, Offline, Spec};
use ibraw_packets::{Batch, Packet};

const LINE: &str = "rc-write-only bth.psn=0..0xffffff payload=count:4096";
const FIRST: &str = "rc-write-only payload=count:4096";
const FRAMES: usize = 1 << 22;
/// Few enough to stay in the cache, where a copy is fastest.
const BATCH_FRAMES: usize = 64;
const TURN_BATCHES: usize = 1024;

fn main() -> Result<(), Box<dyn Error>> {
    let spec = Spec::parse(LINE)?.ok_or("the line is empty")?;
    let mut generator = spec.generator(Some(FRAMES as u64), 0, &mut Offline)?;
    let (mut batch, frame) = (Batch::new(), language::build(FIRST)?);
    let frame = frame.get(0).ok_or("no frame was built")?.bytes;
    let mut copies = vec![0; frame.len() * BATCH_FRAMES];

    // They take turns, so that noise hits both alike.
    let (mut sweeping, mut copying) = (Duration::ZERO, Duration::ZERO);
    for _ in 0..FRAMES / BATCH_FRAMES / TURN_BATCHES {
        let start = Instant::now();
        for _ in 0..TURN_BATCHES {
            generator.refill(&mut batch, BATCH_FRAMES, &mut Offline)?;
            black_box(&batch);
        }
        let middle = Instant::now();
        for _ in 0..TURN_BATCHES {
            copies.chunks_exact_mut(frame.len()).for_each(|copy| copy.copy_from_slice(frame));
            black_box(&mut copies);
        }
        (sweeping, copying) = (sweeping + (middle - start), copying + middle.elapsed());
    }

    for (psn, record) in (FRAMES - BATCH_FRAMES..).zip(batch.iter()) {
        let packet = Packet::new(record);
        assert_eq!((packet.get(Bth::PSN), packet.icrc()), (Some(psn as u32), Some(Verdict::Ok)));
    }
    println!("{FRAMES} {} {}", sweeping.as_secs_f64(), copying.as_secs_f64());
    Ok(())
}
