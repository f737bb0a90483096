//! A file that is read in parts gives what it gives as a stream.

use ibraw_captures::{Format, Part, ReadError, Reader};
use ibraw_packets::{Batch, Link, Record};

use crate::{encode, read, records, sample};

/// As [`read`], with `skipped` frames read before the parts. Also gives how many the parts held.
fn read_in_parts(bytes: &[u8], skipped: usize) -> (Batch, Option<ReadError>, usize) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let (mut reader, mut frames, mut in_parts) = (Reader::open(&file).unwrap(), Batch::new(), 0);
    let mut drain = || {
        for _ in 0..skipped {
            frames.extend(reader.next_record()?);
        }
        let parts = reader.parts().unwrap();
        let mut pair = [Part::default(), Part::default()];
        parts.read(0, &mut pair[0]);
        for number in 1.. {
            parts.read(number, &mut pair[1]);
            let has_more = reader.split(&mut pair[0], |_, _| true);
            let found = &pair[0].frames;
            assert_eq!(found.byte_len(), found.iter().map(|frame| frame.bytes.len()).sum());
            frames.extend(found.iter());
            in_parts += found.len();
            pair.swap(0, 1);
            if !has_more? {
                break;
            }
        }
        while let Some(record) = reader.next_record()? {
            frames.push(record);
        }
        Ok(())
    };
    let error = drain().err();
    (frames, error, in_parts)
}

/// Returns how many frames the parts held.
#[track_caller]
fn assert_reads_alike(bytes: &[u8], skipped: usize) -> usize {
    let ((whole, error), (parted, its_error, count)) = (read(bytes), read_in_parts(bytes, skipped));
    assert!(records(&parted) == records(&whole), "{} frames of {}", parted.len(), whole.len());
    assert_eq!(its_error.map(|it| it.to_string()), error.map(|it| it.to_string()));
    count
}

fn of_lengths(link: Link, lengths: impl Iterator<Item = usize>) -> Batch {
    let mut batch = Batch::new();
    for (index, len) in lengths.enumerate() {
        batch
            .push(Record::new(link, &vec![index as u8; len]))
            .iter_mut()
            .step_by(97)
            .for_each(|it| *it ^= 1);
    }
    batch
}

#[test]
fn parts_hold_every_frame_of_a_sound_file() {
    let mixed = |link| of_lengths(link, (0..300).map(|index| index * 977 % 9000));
    for frames in [sample(9000), mixed(Link::ETHERNET), mixed(Link::INFINIBAND)] {
        for (format, skipped) in [(Format::Pcap, 0), (Format::Pcapng, 0), (Format::Pcap, 150)] {
            let count = assert_reads_alike(&encode(&frames, format), skipped);
            assert_eq!(count, frames.len() - skipped);
        }
    }
}

#[test]
fn the_reader_goes_on_alone_after_a_very_long_frame() {
    let frames =
        of_lengths(Link::ETHERNET, [100, 200_000, 200_000, 100, 100].into_iter().cycle().take(15));
    let count = assert_reads_alike(&encode(&frames, Format::Pcapng), 0);
    assert!((1..frames.len()).contains(&count), "{count}");
}

#[test]
fn a_cut_or_damage_is_reported_at_the_same_place() {
    for format in [Format::Pcap, Format::Pcapng] {
        let bytes = encode(&of_lengths(Link::ETHERNET, (0..150).map(|_| 4000)), format);
        // Around the end of the first part, wherever the file's header has put that.
        for end in (262_144..262_300).step_by(4).chain([500_001]) {
            assert_reads_alike(&bytes[..end], 0);
        }
        let mut damaged = bytes;
        damaged[400_000..410_000].fill(0xff);
        assert!(read(&damaged).1.is_some());
        assert_reads_alike(&damaged, 0);
    }
}
