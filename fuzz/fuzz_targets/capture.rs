//! Every file format: pcap, pcapng, ERF and hex, plain or compressed. The content chooses.
#![no_main]

use std::io::{self, Cursor, Read, Write};
use std::sync::{Arc, Mutex};

use ibraw_captures::{AxisBus, Format, MAX_FRAME_BYTES, ReadError, Reader, Writer};
use ibraw_fuzz::{catalogue, invariants};
use ibraw_packets::{Batch, Link, Record};
use libfuzzer_sys::fuzz_target;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

fuzz_target!(init: ibraw_fuzz::sow(seeds), |data: &[u8]| check(data));

const FORMATS: [Format; 3] = [Format::Pcap, Format::Pcapng, Format::Hex];
/// A small input can unpack to any size.
const ENOUGH_FRAMES: usize = 64;

fn check(data: &[u8]) {
    let (frames, error) = read(Reader::new(Cursor::new(data.to_vec())));
    let (trickled, trickled_error) = read(Reader::new(Trickle(Cursor::new(data.to_vec()))));
    // How far a decompressor gets before its error depends on how it is fed. Bare ERF has no
    // magic number, and is recognised by as much as has arrived.
    let depends = |error: &_| matches!(error, Some(ReadError::Io(_) | ReadError::UnknownFormat));
    if !depends(&error) && !depends(&trickled_error) {
        assert_eq!(invariants::records(&trickled), invariants::records(&frames), "from a pipe");
        assert_eq!(format!("{trickled_error:?}"), format!("{error:?}"), "from a pipe");
    }
    error.iter().for_each(|error| invariants::assert_plain(&error.to_string()));
    for frame in frames.iter() {
        assert!(frame.bytes.len() <= MAX_FRAME_BYTES);
    }
    if let Ok(text) = str::from_utf8(data) {
        read(Ok(Reader::from_hex(text).with_link(Link::INFINIBAND)));
        read(Reader::from_hex(text).with_axis(AxisBus::new(64).unwrap()));
    }
    if !frames.is_empty() {
        check_rewritten(&frames, FORMATS[data.len() % FORMATS.len()]);
    }
}

/// What was read can be written and read again, as far as the format holds it.
fn check_rewritten(frames: &Batch, format: Format) {
    let (file, written) = write(frames, format);
    let (again, error) = read(Reader::new(Cursor::new(file)));
    assert!(error.is_none(), "our own {format:?} does not read: {error:?}");
    assert_eq!(again.len(), written.len(), "{format:?}");
    for (mut again, mut written) in again.iter().zip(written.iter()) {
        // A whole ERF record has a time of its own, and in hex it may be read as what it wraps.
        if written.link == Link::ERF {
            continue;
        }
        if format == Format::Hex {
            written = Record::new(written.link, written.bytes);
        }
        // In ERF, the length on the wire says where a frame ends.
        if written.link == Link::INFINIBAND {
            written.orig_len = written.orig_len.max(written.bytes.len() as u32);
        }
        written.reconstructed &= format == Format::Pcapng;
        // Interfaces may be numbered anew, and only pcapng has a field for the direction.
        again.interface = written.interface;
        if format != Format::Pcapng {
            again.direction = written.direction;
        }
        assert_eq!(again, written, "{format:?}");
    }
}

fn read(reader: Result<Reader, ReadError>) -> (Batch, Option<ReadError>) {
    let mut frames = Batch::new();
    let error = reader.and_then(|mut reader| {
        while frames.len() < ENOUGH_FRAMES {
            reader.may_block();
            let Some(record) = reader.next_record()? else { break };
            frames.push(record);
        }
        Ok(())
    });
    (frames, error.err())
}

/// The file, and the frames that the format took.
fn write(frames: &Batch, format: Format) -> (Vec<u8>, Batch) {
    let file = Shared::default();
    let mut writer = Writer::new(file.clone(), format);
    let written = frames.iter().filter(|frame| writer.write(*frame).is_ok()).collect();
    writer.finish().unwrap();
    (std::mem::take(&mut file.0.lock().unwrap()), written)
}

/// A pipe that gives a few bytes at a time.
struct Trickle(Cursor<Vec<u8>>);

impl Read for Trickle {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = out.len().min(1 + self.0.position() as usize % 23);
        self.0.read(&mut out[..len])
    }
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Vec<u8>>>);

impl Write for Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for text in ["rc-ack time=1.5\ncnp link=sll", "rc-ack wire=ib\ncnp wire=ib orig_len=99"] {
        let frames = catalogue::build(text);
        seeds.extend(FORMATS.map(|format| write(&frames, format).0));
    }
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&seeds[1]).unwrap();
    seeds.push(gzip.finish().unwrap().repeat(2));
    for level in [CompressionLevel::Uncompressed, CompressionLevel::Fastest] {
        seeds.push(compress_to_vec(&seeds[1][..], level).repeat(2));
    }
    // Bare ERF is the record that a pcap file of native frames holds.
    const PCAP_HEADERS: usize = 24 + 16;
    let native = write(&catalogue::build("rc-ack wire=ib time=1700000000"), Format::Pcap).0;
    seeds.push(native[PCAP_HEADERS..].repeat(3));

    let frames = catalogue::build("rc-send payload=zero:60");
    let frame = frames.get(0).unwrap().bytes;
    seeds.extend(foreign_containers(frame));
    seeds.extend(dumps(frame).map(String::into_bytes));
    seeds
}

/// What our writer never makes: big-endian files, time options, and the other packet blocks.
fn foreign_containers(frame: &[u8]) -> [Vec<u8>; 3] {
    let words = |words: &[u32]| words.iter().flat_map(|it| it.to_be_bytes()).collect::<Vec<_>>();
    let len = frame.len() as u32;
    let pcap = |magic, extra: &[u8]| {
        [&words(&[magic, 0x2_0004, 0, 0, 65535, 1, 5, 6, len, len]), extra, frame].concat()
    };
    let block = |kind, fields: &[u32], data: &[u8]| {
        let mut body = [&words(fields), data].concat();
        body.resize(body.len().next_multiple_of(4), 0);
        let len = body.len() as u32 + 12;
        [words(&[kind, len]), body, words(&[len])].concat()
    };
    let pcapng = [
        block(0x0a0d_0d0a, &[0x1a2b_3c4d, 0x1_0000, u32::MAX, u32::MAX], &[]),
        block(1, &[0x1_0000, 0, 0x9_0001, 0x8a00_0000, 0xe_0008, 0, 7, 0], &[]),
        block(6, &[0, 1, 2, len, len], frame),
        block(2, &[0, 1, 2, len, len], frame),
        block(3, &[len], frame),
        block(5, &[0, 1, 2], &[]),
    ];
    [pcap(0xa1b2_c3d4, &[]), pcap(0xa1b2_cd34, &[0; 8]), pcapng.concat()]
}

/// The frame as `xxd`, `hexdump -C`, `tcpdump -xx`, Wireshark and C show it.
fn dumps(frame: &[u8]) -> [String; 13] {
    let rows = |row: &dyn Fn(usize, &[u8]) -> String| -> String {
        frame.chunks(16).enumerate().map(|(index, bytes)| row(index * 16, bytes) + "\n").collect()
    };
    let hex = |bytes: &[u8], group: usize, before: &str| -> String {
        let digits = |bytes: &[u8]| bytes.iter().map(|it| format!("{it:02x}")).collect::<String>();
        bytes.chunks(group).map(|bytes| format!("{before}{}", digits(bytes))).collect()
    };
    let text = "..E.";
    [
        rows(&|at, row| format!("{at:08x}:{}  {text}", hex(row, 2, " "))),
        rows(&|at, row| format!("{at:08x} {}  |{text}|", hex(row, 1, " "))) + "*\n00000100\n",
        "01:02:03.4 IP\n".to_owned()
            + &rows(&|at, row| format!("\t{at:#06x}: {}", hex(row, 2, " "))),
        "Frame (9 bytes):\n".to_owned()
            + &rows(&|at, row| format!("{at:04x} {}", hex(row, 1, " "))),
        rows(&|_, row| hex(row, 16, "")),
        rows(&|at, row| format!("{:#x} <p+{at}>:{}", 0x40_0000 + at, hex(row, 4, "\t0x"))),
        rows(&|at, row| format!("{at:07o}{}", hex(row, 2, " "))),
        rows(&|at, row| format!("mem[{at}] = '{{{}}};", hex(row, 1, " 8'h"))),
        rows(&|_, row| format!("{} ff 0", hex(&row[..2], 2, ""))) + "0 1 1\n",
        format!("p = b'{}'", frame.escape_ascii()),
        rows(&|_, row| hex(row, 1, ", 0x")[2..].to_owned() + ", /* .. */"),
        rows(&|_, row| format!("\"{}\" \\", hex(row, 1, "\\x"))),
        format!("\u{feff}# linktype: 1\r\n{}\r\n", &hex(frame, 1, ":")[1..]),
    ]
}
