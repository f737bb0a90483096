//! Commands from recordings and from composed conversations.

mod composed;
mod headers;
mod imperfect;
mod keys;
mod limits;
mod recordings;
mod rules;

use ibraw_packets::storage::Protocol;
use ibraw_packets::{Batch, Timestamp, language};
use ibraw_storage::{Io, Place, Report, Tracker};

/// The six recordings of ordinary traffic, each with its protocol and the tag of its data.
const RECORDINGS: [(&str, Protocol, &str); 6] = [
    ("nvme-rdma", Protocol::Nvme, "NVMA"),
    ("srp", Protocol::Srp, "SRPA"),
    ("iser", Protocol::Iser, "ISRA"),
    ("nfs3-rdma", Protocol::Nfs, "NFSA"),
    ("nfs4-rdma", Protocol::Nfs, "NFSA"),
    ("smb-direct", Protocol::Smb, "SMBA"),
];

fn recording(name: &str) -> Batch {
    let path = format!("{}/../tests/captures/storage/{name}.pcap.zst", env!("CARGO_MANIFEST_DIR"));
    ibraw_captures::Reader::open(path).unwrap().read_all().unwrap()
}

/// The data that the recordings have at `offset`; see their README.
fn pattern(tag: &str, offset: u64, len: u64) -> Vec<u8> {
    let records =
        (offset / 16..).flat_map(|record| format!("{tag}@{:010x}\n", record * 16).into_bytes());
    records.skip(offset as usize % 16).take(len as usize).collect()
}

fn byte_offset(io: &Io) -> Option<u64> {
    match io.place? {
        Place::Lba(lba) => Some(lba * 512),
        Place::Offset(offset) => Some(offset),
        _ => None,
    }
}

/// Frames a microsecond apart. A line is `>` from the initiator or `<` from the target, a PSN, and
/// a frame.
fn conversation(lines: &[&str]) -> Batch {
    let mut frames = Batch::new();
    for line in lines {
        let [side, psn, frame] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let (from, to) = if side == ">" { (1, 2) } else { (2, 1) };
        let qp = if frame.starts_with("cm-") { 1 } else { 0x10 + to };
        let line = format!(
            "{frame} ip.src=10.0.0.{from} ip.dst=10.0.0.{to} bth.dest_qp={qp} bth.psn={psn}"
        );
        for frame in language::build(&line).unwrap_or_else(|error| panic!("{line}: {error}")).iter()
        {
            let time = Timestamp(1000 * frames.len() as u64);
            frames.push(frame.at(time));
        }
    }
    frames
}

fn follow(protocol: Protocol, lines: &[&str]) -> Report {
    Report::with(Tracker::new().assuming(protocol).keeping_data(), conversation(lines).iter())
}
