//! What we read and write, judged by Wireshark's tools, tcpdump and the usual dump programs.

use std::fs;
use std::path::{Path, PathBuf};

use ibraw_captures::{ReadError, Reader, Writer};
use ibraw_packets::crc::Verdict;
use ibraw_packets::{Batch, Link, Packet, Record, Timestamp};
use ibraw_tests::{Run, command, shared_captures, tshark_fields};

fn binary_captures(folder: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(shared_captures(folder)).unwrap().map(|entry| entry.unwrap().path());
    let is_capture = |path: &PathBuf| {
        path.extension().is_some_and(|it| it == "pcap" || it == "pcapng" || it == "erf")
    };
    paths.filter(is_capture).collect()
}

fn read(path: &Path) -> Batch {
    let frames = Reader::open(path).and_then(|mut reader| reader.read_all());
    frames.unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn write(path: &Path, frames: &Batch) {
    let mut writer = Writer::create(path, &[]).unwrap();
    writer.write_batch(frames).unwrap();
    writer.finish().unwrap();
}

fn bytes(frames: &Batch) -> Vec<&[u8]> {
    frames.iter().map(|record| record.bytes).collect()
}

/// Requires capinfos to count `frames` in the file, and tshark to find their times and lengths.
fn assert_wireshark_finds(path: &Path, frames: &Batch) {
    let count = command("capinfos").words("-T -r -c").arg(path).run();
    let count = count.split_whitespace().last().unwrap();
    assert_eq!(count, frames.len().to_string(), "{}", path.display());

    // tshark numbers custom blocks too, but gives them no link type.
    let fields = ["frame.time_epoch", "frame.cap_len", "frame.len"];
    let mut theirs = tshark_fields(path, "frame.encap_type", &fields);
    for row in theirs.iter_mut().filter(|row| row[0].is_empty()) {
        row[0] = Timestamp(0).to_string();
    }
    let row =
        |it: Record| [it.time.to_string(), it.bytes.len().to_string(), it.orig_len.to_string()];
    assert_eq!(theirs, frames.iter().map(row).collect::<Vec<_>>(), "{}", path.display());
}

#[test]
fn counts_times_and_lengths_agree_with_wireshark_on_every_format() {
    let mut paths = binary_captures("formats");
    assert!(paths.len() >= 20, "only {} format samples", paths.len());
    paths.push(shared_captures("public/ib_wireshark_infiniband.pcap"));
    for path in paths {
        assert_wireshark_finds(&path, &read(&path));
    }
}

#[test]
fn wireshark_opens_all_that_we_write() {
    let folder = tempfile::tempdir().unwrap();
    let mut everything = Batch::new();
    let mut by_link: Vec<Batch> = vec![Batch::new()];
    for path in [binary_captures("formats"), binary_captures("public")].concat() {
        for record in read(&path).iter() {
            everything.push(record);
            let holds = |batch: &&mut Batch| batch.get(0).is_some_and(|it| it.link == record.link);
            match by_link.iter_mut().find(holds) {
                Some(batch) => _ = batch.push(record),
                None => by_link.push(Batch::from_iter([record])),
            }
        }
    }
    let pcaps = by_link.into_iter().map(|frames| ("out.pcap", frames));
    for (name, frames) in pcaps.chain([("out.pcapng", everything), ("out.pcapng", Batch::new())]) {
        let path = folder.path().join(name);
        write(&path, &frames);
        assert_wireshark_finds(&path, &frames);
    }
}

#[test]
fn native_frames_dissect_as_the_original_does_and_keep_their_comment() {
    let original = shared_captures("public/ib_wireshark_infiniband.pcap");
    let mut marked = Batch::new();
    for (index, mut record) in read(&original).iter().enumerate() {
        assert_eq!(record.link, Link::INFINIBAND);
        record.reconstructed = index == 1;
        marked.push(record);
    }

    let folder = tempfile::tempdir().unwrap();
    let fields = ["infiniband.lrh.dlid", "infiniband.bth.psn", "infiniband.variant.crc"];
    let expected = tshark_fields(&original, "infiniband.bth", &fields);
    assert_eq!(expected.len(), 43);
    for name in ["out.pcap", "out.pcapng"] {
        write(&folder.path().join(name), &marked);
        assert_eq!(tshark_fields(folder.path().join(name), "", &fields), expected);
    }
    let comment = "frame.comment contains \"reconstructed\"";
    assert_eq!(
        tshark_fields(folder.path().join("out.pcapng"), comment, &["frame.number"]),
        [["2"]]
    );
}

#[test]
fn every_container_that_editcap_and_the_compressors_make_holds_the_same_frames() {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("converted");
    for (name, conversion) in [
        ("rxe/write4.pcap", "editcap -F nsecpcap $0 $1"),
        ("rxe/write4.pcap", "editcap -F modpcap $0 $1"),
        ("rxe/write4.pcap", "editcap -F pcapng -a 1:remark $0 - | gzip >$1"),
        ("rxe/write4.pcap", "zstd -19 <$0 >$1"),
        ("rxe/write4.pcap", "(head -c 999 $0 | zstd --no-check; tail -c +1000 $0 | pzstd -c) >$1"),
        ("public/ib_wireshark_infiniband.pcap", "editcap -F pcapng $0 $1"),
        ("formats/bare_erf_ethernet.erf", "editcap -F pcapng $0 $1"),
        ("formats/bare_erf_ethernet.erf", "gzip <$0 >$1"),
    ] {
        let original = shared_captures(name);
        command("sh").args(["-ec", conversion]).arg(&original).arg(&output).run();
        // editcap numbers ERF's interfaces anew.
        let frame = |it: Record| (it.bytes.to_vec(), it.link, it.time, it.orig_len, it.direction);
        assert!(
            read(&output).iter().map(frame).eq(read(&original).iter().map(frame)),
            "{conversion}"
        );
    }
}

#[test]
fn a_cut_compressed_file_yields_no_fewer_frames_than_its_own_tool_recovers() {
    let folder = tempfile::tempdir().unwrap();
    let once = read(&shared_captures("rxe/write4.pcap"));
    write(&folder.path().join("long.pcap"), &(0..40).flat_map(|_| once.iter()).collect());
    let count = |name: &str| {
        let mut reader = Reader::open(folder.path().join(name)).unwrap();
        assert!(matches!(reader.read_all(), Err(ReadError::Cut { .. })), "{name}");
        reader.frames_read()
    };
    for tool in ["gzip", "zstd"] {
        let script = format!("{tool} <long.pcap | head -c -40 >cut; ! {tool} -d <cut >recovered");
        command("sh").args(["-ec", &script]).current_dir(&folder).run();
        assert!(count("recovered") > 1000 && count("cut") >= count("recovered"), "{tool}");
    }
}

#[test]
fn dumps_of_whole_captures_read_back() {
    for name in ["rxe/rping4.pcap", "public/v2_rxe_rping.pcap"] {
        let path = shared_captures(name);
        let frames = read(&path);
        for dump in
            ["tcpdump -n -xx -r", "tcpdump -nvv -XX -r", "tshark -n -x -r", "tshark -nVx -r"]
        {
            let text = command("env").words(dump).arg(&path).run();
            let back = Reader::from_hex(&text).read_all().unwrap();
            assert_eq!(bytes(&back), bytes(&frames), "{dump} {name}");
        }
    }
}

#[test]
fn a_dump_with_no_link_header_is_read_as_raw_ip() {
    for name in ["rxe/rping4.pcap", "rxe/write4.pcap"] {
        let path = shared_captures(name);
        let text = command("tcpdump").words("-n -x udp -r").arg(&path).run();
        let back = Reader::from_hex(&text).read_all().unwrap();
        assert!(back.len() > 10, "{name}");
        for record in back.iter() {
            assert_eq!(
                (record.link, Packet::new(record).icrc()),
                (Link::RAW_IP, Some(Verdict::Ok))
            );
        }
    }
}

#[test]
fn tshark_finds_the_same_interfaces_directions_and_comments_in_a_copy() {
    let folder = tempfile::tempdir().unwrap();
    let (merged, copy) = (folder.path().join("merged.pcapng"), folder.path().join("copy.pcapng"));
    let script = "printf 'I\n0 %s\nO\n0 %s\n' \"$0\" \"$0\" >text
        for name in east west; do text2pcap -q -D -N $name text $name.pcapng; done
        mergecap -I none -a -w - west.pcapng east.pcapng | editcap -a 2:late -a 3:lost - merged.pcapng";
    command("sh").args(["-ec", script, &"02 ".repeat(20)]).current_dir(&folder).run();

    let (mut reader, mut writer) =
        (Reader::open(&merged).unwrap(), Writer::create(&copy, &[]).unwrap());
    while let Some((record, notes)) = reader.next_with_notes().unwrap() {
        notes.into_iter().for_each(|notes| writer.annotate(notes));
        writer.write(record).unwrap();
    }
    writer.finish().unwrap();
    let fields = [
        "frame.interface_id",
        "frame.interface_name",
        "frame.packet_flags_direction",
        "frame.comment",
    ];
    let theirs = tshark_fields(&merged, "", &fields);
    assert_eq!(theirs[2], ["1", "east", "0x00000001", "lost"]);
    assert_eq!(tshark_fields(&copy, "", &fields), theirs);
}

#[test]
fn dumps_of_single_frames_read_back() {
    let frames = read(&shared_captures("rxe/rping4.pcap"));
    for dump in [
        "xxd",
        "xxd -a",
        "xxd -u -g1",
        "xxd -g4 -c32",
        "xxd -p",
        "xxd -i",
        "hexdump -C",
        "od -Ax -tx1",
        "od -Ax -tx1z",
        "od -An -v -tx1",
        "od -An -v -tx1 -w64",
        "od -tx1",
        "od -Ad -tx1",
        "od -x",
        "od -Ax -tx4",
        "od -tx8",
        "hexdump",
        "hexdump -x",
        "xxd -e",
        "xxd -e -g8",
        "xxd -d",
        "xxd -p -c64",
        "xxd -p -c1",
        "xxd -i -n frame",
    ] {
        for frame in bytes(&frames).into_iter().take(8) {
            let mut job = command("env").words(dump).start();
            job.write(frame);
            let text = job.wait().success();
            let back =
                Reader::from_hex(&text).read_all().unwrap_or_else(|it| panic!("{dump}: {it}"));
            assert_eq!(bytes(&back), [frame], "{dump}:\n{text}");
        }
    }
}
