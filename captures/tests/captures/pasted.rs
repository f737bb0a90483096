//! RoCE frames in each notation that people paste: read right, or refused with the cause.

use ibraw_captures::Reader;
use ibraw_packets::Link;

use crate::read_error;

/// A SEND over IPv4 with `len` bytes of payload. Its checksums are not filled in.
pub(crate) fn roce(len: usize) -> Vec<u8> {
    let (ip_len, udp_len) = ((len as u16 + 44).to_be_bytes(), (len as u16 + 24).to_be_bytes());
    let payload: Vec<u8> = (0..len).map(|at| (at + 30) as u8).collect();
    let parts: [&[u8]; 7] = [
        b"\0\0\x5e\0\x53\x02\0\0\x5e\0\x53\x01\x08\0\x45\0",
        &ip_len,
        b"\0\0\x40\0\x40\x11\0\0\xc0\0\x02\x01\xc0\0\x02\x02\xc0\0\x12\xb7",
        &udp_len,
        b"\0\0\x04\0\xff\xff\0\0\0\x02\x80\0\0\0",
        &payload,
        b"\x47\x33\xbb\xf8",
    ];
    parts.concat()
}

/// Frames that fill their last row, that leave it one byte, and others.
pub(crate) fn roce_frames() -> [Vec<u8>; 5] {
    [70, 71, 40, 6, 200].map(roce)
}

fn frames(text: &str) -> Vec<(Link, Vec<u8>)> {
    let batch =
        Reader::from_hex(text).read_all().unwrap_or_else(|error| panic!("{error}:\n{text}"));
    batch.iter().map(|record| (record.link, record.bytes.to_vec())).collect()
}

fn each(bytes: &[u8], between: &str, byte: impl Fn(u8) -> String) -> String {
    bytes.iter().map(|&it| byte(it)).collect::<Vec<_>>().join(between)
}

fn solid(bytes: &[u8]) -> String {
    each(bytes, "", |it| format!("{it:02x}"))
}

fn spaced(bytes: &[u8]) -> String {
    each(bytes, " ", |it| format!("{it:02x}"))
}

fn list(bytes: &[u8]) -> String {
    each(bytes, ", ", |it| format!("{it:#x}"))
}

/// Little-endian words of `len` bytes, the last filled up with zeros.
fn words(bytes: &[u8], len: usize, before: &str) -> String {
    let word = |word: &[u8]| {
        let reversed: Vec<u8> = word.iter().rev().copied().collect();
        format!("{before}{:0>1$}", solid(&reversed), 2 * len)
    };
    bytes.chunks(len).map(word).collect()
}

fn rows(bytes: &[u8], width: usize, row: impl Fn(usize, &[u8]) -> String) -> String {
    bytes.chunks(width).enumerate().map(|(index, it)| row(index * width, it) + "\n").collect()
}

/// As Python's `repr` writes bytes.
fn repr(bytes: &[u8]) -> String {
    format!("b'{}'", bytes.escape_ascii())
}

fn notations(frame: &[u8]) -> Vec<String> {
    let len = frame.len();
    let (link, ip) = frame.split_at(14);
    let c_rows = rows(frame, 12, |_, it| format!("  {},", list(it)));
    vec![
        rows(frame, 64, |_, it| solid(it)),
        rows(frame, 40, |_, it| spaced(it)),
        rows(frame, 16, |_, it| solid(it)),
        rows(frame, 1, |at, it| {
            if at % 16 == 0 { format!("// {at:#010x}\n{}", solid(it)) } else { solid(it) }
        }),
        format!(
            "{} # dst\n{}\n{}\n{}\n",
            spaced(&link[..6]),
            spaced(&link[6..]),
            spaced(&ip[..20]),
            spaced(&ip[20..])
        ),
        format!("```text\n{}\n```\n", solid(frame)),
        // od, hexdump and xxd -d
        rows(frame, 16, |at, it| format!("{at:07o} {}", spaced(it))) + &format!("{len:07o}\n"),
        rows(frame, 16, |at, it| format!("{at:08}: {}", spaced(it))),
        rows(frame, 16, |at, it| format!("{at:07x}{}", words(it, 2, " ")))
            + &format!("{len:07x}\n"),
        rows(frame, 16, |at, it| format!("{at:07o}{}", words(it, 4, " ")))
            + &format!("{len:07o}\n"),
        // gdb, with a symbol and with a prompt between rows; lldb; WinDbg
        rows(frame, 8, |at, it| {
            format!("{:#x}:\t{}", 0x7fff_ffff_e590 + at, each(it, "\t", |it| format!("{it:#04x}")))
        }),
        rows(frame, 8, |at, it| {
            format!(
                "(gdb)\n{:#x} <pkt+{at}>:\t{}",
                0x55_4040 + at,
                each(it, "\t", |it| format!("{it:#04x}"))
            )
        }),
        rows(frame, 16, |at, it| {
            format!("{:#x}: {:47}  {}", 0x1_6fdf_f2a0 + at, spaced(it), ".".repeat(it.len()))
        }),
        rows(frame, 16, |at, it| {
            let (left, right) = it.split_at(it.len().min(8));
            let row = format!("{}-{}", spaced(left), spaced(right));
            format!("00000000`{:08x}  {:47}  ....", 0x12_fe00 + at, row.trim_end_matches('-'))
        }),
        // The kernel's print_hex_dump, and DPDK's rte_hexdump
        rows(frame, 16, |at, it| format!("[   12.345678] rxe: skb data: {at:08x}: {}", spaced(it))),
        rows(frame, 16, |at, it| format!("{at:08X}: {:47} | {}", spaced(it), ".".repeat(it.len()))),
        // C, Go, Rust and Python
        format!("unsigned char w_bin[] = {{\n{c_rows}}};\nunsigned int w_bin_len = {len};\n"),
        format!("uint8_t p[] = {{ /* eth */ {},\n\n  // ip\n  {} }};\n", list(link), list(ip)),
        format!("[]byte{{\n{c_rows}}}\n"),
        format!("let frame: Vec<u8> = vec![{}];\n", list(frame)),
        format!("frame = bytes([{}])\n", list(frame)),
        format!("bytes.fromhex(\"{}\")\n", spaced(frame)),
        format!("{}\n", repr(frame)),
        format!("p = (bytearray({}\n     {}))\n", repr(link), repr(ip)),
        format!(
            "char p[] =\n{};\n",
            rows(frame, 16, |_, it| format!("\"{}\"", each(it, "", |it| format!("\\{it:03o}"))))
        ),
        format!("{}\n", each(frame, "", |it| format!("\\x{it:02x}"))),
        format!("[\n  \"{}\",\n]\n", solid(frame)),
        // Verilog and VHDL
        format!("byte pkt[] = '{{{}}};\n", each(frame, ", ", |it| format!("8'h{it:x}"))),
        rows(frame, 1, |at, it| format!("mem[{at}] <= 8'h{};", solid(it))),
        format!("assign pkt = {}'h{}_{};\n", 8 * len, solid(link), solid(ip)),
        format!("({})\n", each(frame, ", ", |it| format!("x\"{it:02X}\""))),
    ]
}

#[test]
fn every_notation_gives_its_frames_alone_and_one_after_another() {
    let all = roce_frames();
    let texts = all.each_ref().map(|frame| notations(frame));
    let expected = all.map(|frame| (Link::ETHERNET, frame));
    for form in 0..texts[0].len() {
        for (texts, frame) in texts.iter().zip(&expected) {
            assert_eq!(frames(&texts[form]), std::slice::from_ref(frame), "{}", texts[form]);
        }
        for between in ["", "\n"] {
            let joined = texts.each_ref().map(|texts| texts[form].as_str()).join(between);
            assert_eq!(frames(&joined), expected, "{joined}");
        }
    }
}

#[test]
fn words_of_a_bus_or_a_debugger_are_put_in_the_order_that_makes_a_frame() {
    let frame = roce(70);
    for text in [
        rows(&frame, 8, |_, it| words(it, 8, "64'h") + ","),
        rows(&frame, 64, |_, it| words(it, 64, "")),
        rows(&frame, 16, |at, it| format!("{:#x}:{}", 0x7fff_e590 + at, words(it, 4, "\t0x"))),
        rows(&frame, 4, |_, it| solid(it)),
    ] {
        assert_eq!(frames(&text.repeat(2)), vec![(Link::ETHERNET, frame.clone()); 2], "{text}");
    }
}

#[test]
fn a_frame_that_starts_after_ethernet_gets_its_own_link_type() {
    let ip = &roce(40)[14..];
    let ipv6 = [b"\x60\0\0\0\0\x40\x11\x40", &[1; 32][..], &ip[20..]].concat();
    let sll = [b"\0\x04\0\x01\0\x06abcdef\0\0\x08\0", ip].concat();
    let sll2 = [b"\x08\0\0\0\0\0\0\x02\0\x01\x04\x06abcdef\0\0", ip].concat();
    for (link, frame) in [(101, ip), (101, &ipv6), (113, &sll), (276, &sll2)] {
        let text = rows(frame, 16, |at, it| format!("\t{at:#06x}:  {}", spaced(it)));
        assert_eq!(frames(&text), [(Link(link), frame.to_vec())]);
    }
    assert_eq!(frames(&format!("# linktype: 1\n{}", solid(ip)))[0].0, Link::ETHERNET);
    assert!(read_error(solid(&ip[20..]).as_bytes()).contains("starts at its UDP header"));
}

#[test]
fn snapped_frames_a_line_each_are_not_joined() {
    let snapped = roce(200)[..64].to_vec();
    let text = format!("{0}\n{0}\n{1}\n", solid(&snapped), "ab".repeat(40));
    let lengths: Vec<usize> = frames(&text).iter().map(|(_, bytes)| bytes.len()).collect();
    assert_eq!(lengths, [64, 64, 40]);
}

#[test]
fn a_star_with_no_offsets_is_counted_by_the_frames_length_or_refused() {
    let mut frame = roce(200);
    frame[64..240].fill(0);
    let part = |bytes| rows(bytes, 16, |_, it| spaced(it));
    let (head, tail) = (part(&frame[..80]), part(&frame[240..]));
    assert_eq!(frames(&format!("{head}*\n{tail}")), [(Link::ETHERNET, frame.clone())]);
    let twice = format!("{head}*\n{}*\n{tail}", part(&[1; 16]));
    assert!(read_error(twice.as_bytes()).contains("`od -v`"));
}

#[test]
fn what_is_not_hex_is_refused_with_its_cause() {
    for (text, cause) in [
        ("[0, 0, 94, 0, 83, 2, 0, 0, 94, 0]", "decimal"),
        ("{0x00, 0x5e, 10, 0x53}", "may be decimal"),
        (" 000000 000136 001123 000000 000136 000523\n", "octal"),
        ("0000000 000000 000136 001123 000000 000136 000523 000010 000105\n", "octal"),
        ("AABeAFMCAABeAFMBCABFAABUAABAAEARtpXAAAIBwAACAsAAErcAQJbj", "base64"),
        ("12'h123, 8'h00", "whole bytes"),
        ("8'd10", "Verilog numbers in hex"),
        ("8'hxx", "'x' is not a hex digit"),
        ("b'\\x00\\xz0'", "backslash"),
        ("{ 0x01, 0x02,\n  ETH_TYPE,\n  0x03 }", "line 2: 'T' is not a hex digit"),
        ("000000 01 02\n*\n", "the end of the dump is missing"),
        ("0x7fffe590:\t0x01\t0x02\n0x7fffe5a0:\t0x03\n", "0x7fffe5a0 where 0x7fffe592 is due"),
        ("len=98", "'l' is not a hex digit"),
    ] {
        let error = read_error(text.as_bytes());
        assert!(error.contains(cause), "{text:?} gave {error}");
    }
}
