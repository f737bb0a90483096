//! The crate from outside. Inputs are laid out here by hand, from the formats' specifications.

mod containers;
mod hex;
mod notes;
mod parts;
mod pasted;
#[path = "../../../tests/properties.rs"]
mod properties;
mod simulation;
mod streams;
mod writing;

use std::io::{self, Cursor, Write};
use std::sync::{Arc, Mutex};

use ibraw_captures::{Format, ReadError, Reader, Writer};
use ibraw_packets::{Batch, Link, Record, Timestamp};

fn reader(bytes: &[u8]) -> Result<Reader, ReadError> {
    Reader::new(Cursor::new(bytes.to_vec()))
}

/// Every frame of `bytes`, and the error after them if there is one.
fn read(bytes: &[u8]) -> (Batch, Option<ReadError>) {
    let mut frames = Batch::new();
    let mut drain = || {
        let mut reader = reader(bytes)?;
        while let Some(record) = reader.next_record()? {
            frames.push(record);
        }
        Ok(())
    };
    let error = drain().err();
    (frames, error)
}

fn read_whole(bytes: &[u8]) -> Batch {
    let (frames, error) = read(bytes);
    assert!(error.is_none(), "{error:?}");
    frames
}

fn read_error(bytes: &[u8]) -> String {
    read(bytes).1.expect("the input is faulty").to_string()
}

fn records(batch: &Batch) -> Vec<Record<'_>> {
    batch.iter().collect()
}

/// `count` Ethernet frames of differing lengths and contents, a millisecond apart.
fn sample(count: usize) -> Batch {
    let mut batch = Batch::new();
    for index in 0..count {
        let bytes: Vec<u8> = (0..60 + index % 7).map(|at| (at * (index + 1) / 3) as u8).collect();
        let time = Timestamp(1_700_000_000_000_000_001 + index as u64 * 1_000_000);
        batch.push(Record::new(Link::ETHERNET, &bytes).at(time));
    }
    batch
}

/// A stream in memory that takes `room` bytes and is then full.
#[derive(Clone)]
struct Disk {
    bytes: Arc<Mutex<Vec<u8>>>,
    room: usize,
}

impl Disk {
    fn new(room: usize) -> Self {
        Self { bytes: Arc::default(), room }
    }

    fn contents(&self) -> Vec<u8> {
        self.bytes.lock().unwrap().clone()
    }
}

impl Write for Disk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut stored = self.bytes.lock().unwrap();
        match bytes.len().min(self.room - stored.len()) {
            0 => Err(io::ErrorKind::StorageFull.into()),
            count => stored.write(&bytes[..count]),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn encode(frames: &Batch, format: Format) -> Vec<u8> {
    let disk = Disk::new(usize::MAX);
    let mut writer = Writer::new(disk.clone(), format);
    writer.write_batch(frames).unwrap();
    writer.finish().unwrap();
    disk.contents()
}
