//! Writing, refusing to write, and rotating.

use std::fs;
use std::num::NonZeroU64;
use std::path::Path;
use std::time::Duration;

use ibraw_captures::{Format, MAX_FRAME_BYTES, RotatingWriter, Rotation, WriteError, Writer};
use ibraw_packets::{Batch, Link, Record, Timestamp};
use proptest::prelude::*;

use crate::{Disk, encode, read, read_whole, records, sample};

const FORMATS: [Format; 3] = [Format::Pcap, Format::Pcapng, Format::Hex];

#[test]
fn a_native_frame_is_erf_type_21_in_nanosecond_pcap() {
    let frame = Record::new(Link::INFINIBAND, b"abc").at(Timestamp(2_500_000_000));
    let expected: [&[u8]; 4] = [
        b"\x4d\x3c\xb2\xa1\x02\0\x04\0\0\0\0\0\0\0\0\0\0\0\x04\0\xc5\0\0\0",
        b"\x02\0\0\0\x00\x65\xcd\x1d\x13\0\0\0\x13\0\0\0",
        b"\0\0\0\x80\x02\0\0\0\x15\x04\0\x13\0\0\0\x03",
        b"abc",
    ];
    assert_eq!(encode(&Batch::from_iter([frame]), Format::Pcap), expected.concat());
}

#[test]
fn a_native_frame_that_is_longer_than_its_stated_length_keeps_its_bytes() {
    let mut frame = Record::new(Link::INFINIBAND, b"abc");
    frame.orig_len = 0;
    for format in FORMATS {
        let back = read_whole(&encode(&Batch::from_iter([frame]), format));
        assert_eq!(records(&back), [Record::new(Link::INFINIBAND, b"abc")], "{format:?}");
    }
}

proptest! {
    #![proptest_config(crate::properties::seeded(256))]

    #[test]
    fn frames_come_back_as_they_were_written(
        frames in prop::collection::vec(
            (prop::collection::vec(any::<u8>(), 0..70), 0..4usize, 0..u64::from(u32::MAX) * 1_000_000_000, 0..3u32, any::<bool>()),
            0..8,
        ),
    ) {
        let links = [Link::ETHERNET, Link::INFINIBAND, Link::SLL2, Link(242)];
        for format in FORMATS {
            let batch: Batch = frames.iter().map(|(bytes, link, time, snapped, reconstructed)| {
                let link = if format == Format::Pcap { frames[0].1 } else { *link };
                let mut record = Record::new(links[link], bytes);
                if format != Format::Hex {
                    record.time = Timestamp(*time);
                    record.orig_len += snapped;
                }
                record.reconstructed = *reconstructed && format == Format::Pcapng;
                record
            }).collect();
            let back = read_whole(&encode(&batch, format));
            // Each link type gets an interface, and a cooked header brings its own.
            let unplaced = back.iter().map(|mut record| {
                (record.interface, record.direction) = (0, None);
                record
            });
            prop_assert_eq!(unplaced.collect::<Vec<_>>(), records(&batch));
        }
    }
}

#[test]
fn the_longest_frames_cross_every_buffer() {
    let bytes: Vec<u8> = (0..MAX_FRAME_BYTES).map(|at| (at % 251) as u8).collect();
    let batch: Batch = [1, MAX_FRAME_BYTES, 70_000]
        .map(|len| Record::new(Link::ETHERNET, &bytes[..len]))
        .into_iter()
        .collect();
    for format in FORMATS {
        assert!(read_whole(&encode(&batch, format)).iter().eq(batch.iter()), "{format:?}");
    }
}

#[test]
fn batches_of_long_frames_give_the_same_file_as_single_frames() {
    // More frames than one system call gathers.
    let line = "rc-send-only bth.psn=0..699 payload=count:4096 time=1.5";
    let (long, short) = (ibraw_packets::language::build(line).unwrap(), sample(3));
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("long.pcap");
    let (mut writer, mut all) = (Writer::create(&path, &[]).unwrap(), Batch::new());
    for batch in [&long, &long, &short, &long, &short] {
        writer.write_batch(batch).unwrap();
        all.extend(batch.iter());
    }
    let expected = encode(&all, Format::Pcap);
    assert_eq!(writer.frames_written(), all.len() as u64);
    assert_eq!(writer.bytes_written(), expected.len() as u64);
    writer.finish().unwrap();
    assert!(fs::read(&path).unwrap() == expected);
}

#[test]
fn a_refused_frame_leaves_the_file_valid() {
    let disk = Disk::new(usize::MAX);
    let mut writer = Writer::new(disk.clone(), Format::Pcap);
    writer.write_batch(&sample(1)).unwrap();
    let huge = vec![0; MAX_FRAME_BYTES + 1];
    for (record, reason) in [
        (Record::new(Link::INFINIBAND, b"native"), "write a .pcapng file"),
        (Record::new(Link::ETHERNET, &huge), "the limit of 262144"),
        (Record::new(Link::INFINIBAND, &huge[..65_520]), "the limit of 65519"),
        (Record::new(Link::ETHERNET, b"late").at(Timestamp(u64::MAX)), "2106"),
    ] {
        let error = writer.write(record).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
    drop(writer);
    assert_eq!(records(&read_whole(&disk.contents())), records(&sample(1)));
}

#[test]
fn a_declared_link_reaches_a_live_reader_before_any_frame() {
    let disk = Disk::new(usize::MAX);
    let mut writer = Writer::new(disk.clone(), Format::Pcap);
    writer.declare_link(Link::SLL).unwrap();
    writer.flush().unwrap();
    assert_eq!(disk.contents()[20..], [113, 0, 0, 0]);
}

#[test]
fn after_a_full_disk_the_count_is_of_whole_frames_and_nothing_more_is_taken() {
    for room in [10, 24, 5000, 200_000] {
        let disk = Disk::new(room);
        let mut writer = Writer::new(disk.clone(), Format::Pcap);
        let error = writer.write_batch(&sample(5000)).unwrap_err();
        assert!(matches!(error, WriteError::Io { .. }) && !error.is_broken_pipe());
        assert!(writer.write_batch(&sample(1)).is_err());
        assert_eq!(writer.frames_written(), read(&disk.contents()).0.len() as u64);
    }
}

#[test]
fn the_name_chooses_the_format() {
    for (name, format) in [
        ("a.pcap", Format::Pcap),
        ("a.PcapNG", Format::Pcapng),
        ("a.hex", Format::Hex),
        ("-", Format::Pcap),
        ("fifo", Format::Pcap),
    ] {
        assert_eq!(Format::for_path(name).unwrap(), format);
    }
    assert!(matches!(Format::for_path("a.pcap.gz"), Err(WriteError::ReadOnlyFormat { .. })));
}

#[test]
fn an_input_is_never_overwritten() {
    let directory = tempfile::tempdir().unwrap();
    let at = |name: &str| directory.path().join(name);
    let input = at("in.pcap");
    fs::write(&input, "precious").unwrap();
    fs::hard_link(&input, at("hard.pcap")).unwrap();
    let mut names = vec!["in.pcap", "./in.pcap", "hard.pcap"];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&input, at("soft.pcap")).unwrap();
        names.push("soft.pcap");
    }
    for name in names {
        let refusal = Writer::create(at(name), &[Path::new("absent"), &input]);
        assert!(matches!(refusal, Err(WriteError::SameFile { .. })), "{name}");
    }
    assert_eq!(fs::read(&input).unwrap(), b"precious");
    fs::copy(&input, at("copy.pcap")).unwrap();
    Writer::create(at("copy.pcap"), &[&input]).unwrap();
}

/// Rotates ten frames, and returns each file's name, size and frames.
fn rotate(name: &str, set: impl FnOnce(&mut Rotation)) -> Vec<(String, usize, Batch)> {
    let directory = tempfile::tempdir().unwrap();
    let mut rotation = Rotation::default();
    set(&mut rotation);
    let mut writer = RotatingWriter::create(directory.path().join(name), rotation).unwrap();
    writer.write_batch(&sample(10)).unwrap();
    assert_eq!(writer.frames_written(), 10);
    writer.finish().unwrap();
    let describe = |entry: fs::DirEntry| {
        let bytes = fs::read(entry.path()).unwrap();
        (entry.file_name().into_string().unwrap(), bytes.len(), read_whole(&bytes))
    };
    let mut files: Vec<_> = fs::read_dir(&directory).unwrap().flatten().map(describe).collect();
    files.sort_by(|a, b| a.0.cmp(&b.0));
    files
}

fn counts(files: &[(String, usize, Batch)]) -> Vec<(&str, usize)> {
    files.iter().map(|(name, _, frames)| (name.as_str(), frames.len())).collect()
}

#[test]
fn files_rotate_by_count_and_time_and_old_ones_go() {
    assert_eq!(counts(&rotate("a.pcap", |_| {})), [("a.pcap", 10)]);
    let by_time = rotate("a.b.pcapng", |it| it.duration = Some(Duration::from_millis(6)));
    assert_eq!(counts(&by_time), [("a.b-00001.pcapng", 6), ("a.b-00002.pcapng", 4)]);
    let ring = rotate("a", |it| (it.frames, it.keep) = (NonZeroU64::new(3), NonZeroU64::new(2)));
    assert_eq!(counts(&ring), [("a-00003", 3), ("a-00004", 1)]);
}

#[test]
fn files_rotate_just_before_they_pass_a_size() {
    for (name, format) in ["a.pcap", "a.pcapng", "a.hex"].into_iter().zip(FORMATS) {
        let limit = encode(&sample(3), format).len();
        let files = rotate(name, |it| it.bytes = Some(limit as u64));
        assert_eq!(files[0].2.len(), 3);
        assert!(files.iter().all(|(_, size, _)| *size <= limit));
        let joined = files.iter().flat_map(|(_, _, frames)| frames.iter());
        assert!(joined.map(|it| it.bytes).eq(sample(10).iter().map(|it| it.bytes)));
    }
    assert_eq!(rotate("a.pcap", |it| it.bytes = Some(1)).len(), 10);
}

#[test]
fn a_restarted_rotation_continues_the_numbering_and_replaces_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let at = |name: &str| directory.path().join(name);
    let earlier =
        ["a-00002.pcap", "a-00007.pcap.zst", "a-00050.pcapng", "a-99.pcap", "ab-00060.pcap"];
    earlier.iter().for_each(|name| fs::write(at(name), "earlier").unwrap());
    let mut rotation = Rotation::default();
    (rotation.frames, rotation.keep) = (NonZeroU64::new(1), NonZeroU64::new(2));
    let mut writer = RotatingWriter::create(at("a.pcap"), rotation).unwrap();
    fs::write(at("a-00009.pcap"), "earlier").unwrap();
    writer.write_batch(&sample(3)).unwrap();
    assert_eq!((writer.first_path(), writer.path()), (at("a-00008.pcap"), at("a-00011.pcap")));
    assert_eq!(writer.files_written(), 3);
    assert!(!at("a-00008.pcap").exists() && at("a-00010.pcap").exists());
    for name in earlier.into_iter().chain(["a-00009.pcap"]) {
        assert_eq!(fs::read(at(name)).unwrap(), b"earlier");
    }
}

#[test]
fn standard_output_is_not_rotated() {
    let mut rotation = Rotation::default();
    rotation.bytes = Some(1);
    assert!(matches!(RotatingWriter::create("-", rotation), Err(WriteError::RotatedStream)));
}
