//! Beats of a bus, and bytes for `$readmemh`.

use ibraw_captures::{AxisBus, Format, Reader, push_mem};
use ibraw_packets::{Batch, Link};

use crate::pasted::{roce, roce_frames};
use crate::{encode, reader, sample};

fn beats(text: &str, bits: usize) -> Result<Batch, String> {
    let reader = Reader::from_hex(text).with_axis(AxisBus::new(bits).unwrap());
    reader.and_then(|mut reader| reader.read_all()).map_err(|error| error.to_string())
}

#[test]
fn byte_0_is_in_the_lowest_lane() {
    let mut text = String::new();
    AxisBus::new(64).unwrap().push_beats(&mut text, b"0123456789abc");
    assert_eq!(text, "3736353433323130 ff 0\n0000006362613938 1f 1\n");
}

#[test]
fn beats_of_any_width_read_back() {
    for bits in [8, 24, 64, 512, 4096] {
        let frames = [vec![], roce(2), vec![7; bits / 8], roce(900)];
        let mut text = String::new();
        frames.iter().for_each(|frame| AxisBus::new(bits).unwrap().push_beats(&mut text, frame));
        let back = beats(&text, bits).unwrap();
        assert!(back.iter().map(|it| it.bytes).eq(&frames), "{bits}");
    }
}

#[test]
fn beats_as_a_simulator_logs_them() {
    let text = "// log\r\n# linktype: 247\r\n32'h0403_0201, 0xf, 0\r\n\r\n5 3 0\r\nxx07xx06 5 1 // last\r\n";
    let frames = beats(text, 32).unwrap();
    let frame = frames.get(0).unwrap();
    assert_eq!((frame.link, frame.bytes), (Link::INFINIBAND, &[1, 2, 3, 4, 5, 0, 6, 7][..]));
}

#[test]
fn mistakes_in_beats_are_named() {
    for (text, expected) in [
        ("01 1 1\n0102\n", "line 2: a beat is TDATA TKEEP TLAST"),
        ("0807060504030201 ff 1\n", "line 1: TDATA is wider than on a bus of 32 bits"),
        ("04030201 1111 1\n", "line 1: TKEEP is wider"),
        ("0403xx01 f 1\n", "line 1: lane 1 is kept, but is not hex"),
        ("04030201 f 0\n", "line 2: the input ends 4 bytes into a frame"),
        (&"0 f 0\n".repeat(65_537), "line 65537: a frame passes the limit"),
    ] {
        let error = beats(text, 32).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
    let pcap = reader(&encode(&sample(1), Format::Pcap)).unwrap();
    assert!(pcap.with_axis(AxisBus::new(8).unwrap()).is_err());
    assert!(
        ["axis", "axis:0", "axis:12", "axis:4104"].iter().all(|it| it.parse::<AxisBus>().is_err())
    );
}

#[test]
fn a_memory_file_is_a_byte_a_line_and_is_parted_by_the_frames_lengths() {
    let mut text = String::new();
    roce_frames().iter().for_each(|frame| push_mem(&mut text, frame));
    assert!(text.starts_with("00\n00\n5e\n"));
    assert!(crate::read_whole(text.as_bytes()).iter().map(|it| it.bytes).eq(&roce_frames()));
}
