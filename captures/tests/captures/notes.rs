//! Interfaces, directions and comments: read, copied, or reported as lost.

use std::fs;
use std::num::NonZeroU64;

use ibraw_captures::{Format, Interface, Loss, Notes, RotatingWriter, Rotation, Writer};
use ibraw_packets::Direction::{self, Inbound, Outbound};
use ibraw_packets::{Batch, Link, Record, Timestamp};

use crate::containers::{BIG, LITTLE, erf};
use crate::{Disk, encode, read_whole, reader};

fn places(file: &[u8]) -> Vec<(u32, Option<Direction>)> {
    read_whole(file).iter().map(|record| (record.interface, record.direction)).collect()
}

fn notes(file: &[u8]) -> Vec<Notes> {
    let mut reader = reader(file).unwrap();
    std::iter::from_fn(|| Some(reader.next_with_notes().unwrap()?.1.unwrap_or_default())).collect()
}

fn copy(file: &[u8], format: Format) -> (Vec<u8>, Vec<Loss>) {
    let disk = Disk::new(usize::MAX);
    let (mut reader, mut writer) = (reader(file).unwrap(), Writer::new(disk.clone(), format));
    let mut losses = Vec::new();
    while let Some((record, notes)) = reader.next_with_notes().unwrap() {
        notes.into_iter().for_each(|notes| writer.annotate(notes));
        writer.write(record).unwrap();
        losses.extend(writer.take_losses());
    }
    writer.finish().unwrap();
    (disk.contents(), losses)
}

/// Two named interfaces. The first frame left by the second, and has two comments.
fn annotated() -> Vec<u8> {
    let head = [BIG.words(&[0x1a2b_3c4d, 0x1_0000, 0, 0]), BIG.option(1, b"rack 4")].concat();
    let options = [BIG.option(1, b"one"), BIG.option(2, &[0, 0, 1, 2]), BIG.option(1, b"two")];
    [
        BIG.block(0x0a0d_0d0a, &[&head]),
        BIG.interface(1, 0, &BIG.option(2, b"eth0\0")),
        BIG.interface(1, 0, &[BIG.option(2, b"eth1"), BIG.option(3, b"uplink")].concat()),
        BIG.block(6, &[&BIG.words(&[1, 0, 5, 3, 9]), b"abc", &options.concat()]),
        BIG.block(6, &[&BIG.words(&[0, 0, 6, 1, 1]), b"d", &BIG.option(2, &[0, 0, 0, 1])]),
        BIG.packet(1, 7, b"e"),
    ]
    .concat()
}

#[test]
fn pcapng_gives_interfaces_directions_and_comments_and_a_copy_keeps_them() {
    let (copied, losses) = copy(&annotated(), Format::Pcapng);
    assert_eq!(losses, []);
    for file in [annotated(), copied] {
        assert_eq!(places(&file), [(1, Some(Outbound)), (0, Some(Inbound)), (1, None)]);
        let notes = notes(&file);
        assert_eq!(notes[0].comments, ["one", "two"]);
        assert_eq!(notes[0].file_comments, ["rack 4"]);
        let mut second = Interface::new(Link::ETHERNET).named("eth1");
        second.description = Some("uplink".into());
        assert_eq!(
            notes[0].interfaces,
            [(0, Interface::new(Link::ETHERNET).named("eth0")), (1, second)]
        );
        assert_eq!(notes[1..], [Notes::default(), Notes::default()]);
    }
}

#[test]
fn a_later_section_keeps_its_own_interfaces() {
    let other = [LITTLE.section(), LITTLE.interface(1, 0, &LITTLE.option(2, b"ib0"))].concat();
    let (copied, _) =
        copy(&[annotated(), other, LITTLE.packet(0, 0, b"f")].concat(), Format::Pcapng);
    assert_eq!(places(&copied)[3], (0, None));
    assert_eq!(notes(&copied)[3].interfaces[0].1.name.as_deref(), Some("ib0"));
}

#[test]
fn each_loss_is_told_once() {
    use Loss::*;
    assert_eq!(
        copy(&annotated(), Format::Pcap).1,
        [Comments, InterfaceNames, Directions, Interfaces]
    );
    assert_eq!(
        copy(&annotated(), Format::Hex).1,
        [Comments, InterfaceNames, Directions, OriginalLengths, Times, Interfaces]
    );
}

#[test]
fn cooked_and_erf_headers_give_their_own_and_lose_nothing_in_pcap() {
    let sll2 =
        |index: u8, kind: u8| [&[8, 0, 0, 0, 0, 0, 1, index, 0, 1, kind, 6][..], &[0; 8]].concat();
    let sll = |kind: u8| [&[0, kind][..], &[0; 14]].concat();
    let native = |interface: u8| {
        let mut record = erf(21, 1, b"a");
        record[9] |= interface;
        record
    };
    for (link, frames, expected) in [
        (276, [sll2(2, 0), sll2(9, 4)], [(258, Some(Inbound)), (265, Some(Outbound))]),
        (113, [sll(4), sll(3)], [(0, Some(Outbound)), (0, Some(Inbound))]),
        (197, [native(3), native(1)], [(3, None), (1, None)]),
    ] {
        let records =
            frames.map(|it| [LITTLE.words(&[0, 0, it.len() as u32, it.len() as u32]), it].concat());
        let file = [LITTLE.pcap(0xa1b2_c3d4, link), records.concat()].concat();
        assert_eq!(places(&file), expected);
        for format in [Format::Pcap, Format::Pcapng] {
            let (copied, losses) = copy(&file, format);
            assert_eq!((places(&copied), losses), (expected.to_vec(), vec![]), "{link} {format:?}");
        }
    }
}

#[test]
fn interfaces_that_nobody_described_stay_apart() {
    let on = |interface| {
        let mut record = Record::new(Link::ETHERNET, b"a");
        record.interface = interface;
        record
    };
    let file = encode(&Batch::from_iter([2, 0, u32::MAX, 2, 9000, 7].map(on)), Format::Pcapng);
    assert_eq!(places(&file).iter().map(|it| it.0).collect::<Vec<_>>(), [2, 0, 3, 2, 4, 5]);
    let crowd: Batch = (0..70_000).map(on).collect();
    assert_eq!(read_whole(&encode(&crowd, Format::Pcapng)).len(), crowd.len());
}

#[test]
fn a_long_comment_is_cut_between_letters_and_a_refused_frame_takes_its_comment_along() {
    let disk = Disk::new(usize::MAX);
    let mut writer = Writer::new(disk.clone(), Format::Pcapng);
    writer.comment("refused");
    assert!(writer.write(Record::new(Link::ETHERNET, &vec![0; 1 << 20])).is_err());
    writer.comment("é".repeat(40_000));
    writer.write(Record::new(Link::ETHERNET, b"a")).unwrap();
    assert_eq!(writer.take_losses(), [Loss::LongComments]);
    writer.finish().unwrap();
    assert_eq!(notes(&disk.contents())[0].comments, ["é".repeat(32_767)]);
}

#[test]
fn every_rotated_file_names_its_interfaces_and_comments_follow_their_frames() {
    let directory = tempfile::tempdir().unwrap();
    let mut rotation = Rotation::default();
    rotation.frames = NonZeroU64::new(1);
    let mut writer = RotatingWriter::create(directory.path().join("a.pcapng"), rotation).unwrap();
    let interface = Interface::new(Link::ETHERNET).named("eth0");
    writer.describe_interface(0, interface.clone());
    for number in 1..=2 {
        writer.comment(number.to_string());
        writer.write(Record::new(Link::ETHERNET, b"a").at(Timestamp(number))).unwrap();
        writer.flush().unwrap();
        let notes = notes(&fs::read(writer.path()).unwrap());
        assert_eq!(notes[0].comments, [number.to_string()]);
        assert_eq!(notes[0].interfaces, [(0, interface.clone())]);
    }
}
