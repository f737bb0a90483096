//! pcap, pcapng and ERF as other programs write them.

use ibraw_captures::{Format, MAX_INTERFACES};
use ibraw_packets::Link;
use proptest::prelude::*;

use crate::{encode, read, read_error, read_whole, sample};

/// Lays out integers in one byte order.
#[derive(Clone, Copy)]
pub(crate) struct Order {
    big: bool,
}

pub(crate) const LITTLE: Order = Order { big: false };
pub(crate) const BIG: Order = Order { big: true };

impl Order {
    pub(crate) fn int(self, value: u64, len: usize) -> Vec<u8> {
        if self.big {
            value.to_be_bytes()[8 - len..].into()
        } else {
            value.to_le_bytes()[..len].into()
        }
    }

    pub(crate) fn words(self, words: &[u32]) -> Vec<u8> {
        words.iter().flat_map(|&word| self.int(word.into(), 4)).collect()
    }

    pub(crate) fn pcap(self, magic: u32, link: u32) -> Vec<u8> {
        let version = [self.int(2, 2), self.int(4, 2)].concat();
        [self.words(&[magic]), version, self.words(&[0, 0, 65535, link])].concat()
    }

    pub(crate) fn block(self, kind: u32, parts: &[&[u8]]) -> Vec<u8> {
        let body: Vec<u8> = parts.iter().flat_map(|part| padded(part)).collect();
        let len = body.len() as u32 + 12;
        [self.words(&[kind, len]), body, self.words(&[len])].concat()
    }

    pub(crate) fn section(self) -> Vec<u8> {
        self.block(0x0a0d_0d0a, &[&self.words(&[0x1a2b_3c4d]), &self.int(1, 2), &[0xff; 8]])
    }

    pub(crate) fn option(self, code: u64, value: &[u8]) -> Vec<u8> {
        [self.int(code, 2), self.int(value.len() as u64, 2), padded(value)].concat()
    }

    pub(crate) fn interface(self, link: u64, snaplen: u32, options: &[u8]) -> Vec<u8> {
        self.block(1, &[&self.int(link, 2), &self.words(&[snaplen]), options])
    }

    pub(crate) fn packet(self, interface: u32, ticks: u64, frame: &[u8]) -> Vec<u8> {
        let len = frame.len() as u32;
        let fields = self.words(&[interface, (ticks >> 32) as u32, ticks as u32, len, len]);
        self.block(6, &[&fields, frame])
    }
}

fn padded(bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}

/// An ERF record at 5.5 seconds.
pub(crate) fn erf(kind: u8, wire_len: u16, body: &[u8]) -> Vec<u8> {
    let lengths = [16 + body.len() as u16, 0, wire_len].map(u16::to_be_bytes).concat();
    [&[0, 0, 0, 0x80, 5, 0, 0, 0, kind, 4][..], &lengths, body].concat()
}

/// Each frame's link type, time, original length and bytes.
fn seen(file: &[u8]) -> Vec<(u16, u64, u32, Vec<u8>)> {
    let frames = read_whole(file);
    frames.iter().map(|it| (it.link.0, it.time.0, it.orig_len, it.bytes.to_vec())).collect()
}

#[test]
fn pcap_in_every_order_and_resolution() {
    let variants = [(0xa1b2_c3d4, 7000, 0), (0xa1b2_3c4d, 7, 0), (0xa1b2_cd34, 7000, 8)];
    for order in [LITTLE, BIG] {
        for (magic, nanos, extra) in variants {
            let header = [order.words(&[0xf000_0000, 7, 3, 90]), vec![0; extra]].concat();
            let with_fcs_bits = 0x2400_0000 | 113;
            let file = [order.pcap(magic, with_fcs_bits), header, b"abc".into()].concat();
            assert_eq!(
                seen(&file),
                [(113, 0xf000_0000 * 1_000_000_000 + nanos, 90, b"abc".into())]
            );
        }
    }
}

#[test]
fn pcapng_sections_have_their_own_order_and_interfaces() {
    let obsolete = [BIG.int(0, 2), BIG.int(99, 2), BIG.words(&[0, 3, 1, 1])].concat();
    let file = [
        LITTLE.section(),
        LITTLE.interface(1, 2, &[]),
        LITTLE.interface(247, 0, &[]),
        LITTLE.block(0xbad, &[b"a custom block"]),
        LITTLE.packet(1, 1, b"a"),
        LITTLE.block(3, &[&LITTLE.words(&[9]), b"bc"]),
        BIG.section(),
        BIG.interface(101, 0, &[]),
        BIG.packet(0, 2, b"defgh"),
        BIG.block(2, &[&obsolete, b"i"]),
    ];
    let expected = [
        (247, 1000, 1, b"a".to_vec()),
        (1, 0, 9, b"bc".into()),
        (101, 2000, 5, b"defgh".into()),
        (101, 3000, 1, b"i".into()),
    ];
    assert_eq!(seen(&file.concat()), expected);
}

#[test]
fn pcapng_time_in_any_resolution_and_offset() {
    for (resolution, offset, ticks, nanos) in [
        (0, 0, 3, 3_000_000_000),
        (9, 0, u64::MAX, u64::MAX),
        (12, 0, 1_234_567, 1234),
        (0x80 | 10, 0, 1536, 1_500_000_000),
        (3, 10, 1, 10_001_000_000),
        (3, -1, 1001, 1_000_000),
        (0, i64::MAX, u64::MAX, u64::MAX),
        (0x7f, i64::MIN, u64::MAX, 0),
    ] {
        let options = [BIG.option(9, &[resolution]), BIG.option(14, &i64::to_be_bytes(offset))];
        let file =
            [BIG.section(), BIG.interface(1, 0, &options.concat()), BIG.packet(0, ticks, b"")];
        assert_eq!(seen(&file.concat())[0].1, nanos, "resolution {resolution}, offset {offset}");
    }
}

#[test]
fn what_wireshark_opens_is_not_refused() {
    let longer_than_stated = [LITTLE.words(&[0, 2_000_000, 70_000, 3]), vec![7; 70_000]].concat();
    let pcap = [LITTLE.pcap(0xa1b2_c3d4, 1), longer_than_stated].concat();
    assert_eq!(seen(&pcap), [(1, 2_000_000_000, 3, vec![7; 70_000])]);

    let options =
        [LITTLE.option(1, b"caf\xe9"), LITTLE.option(2, b"?"), LITTLE.words(&[0x40_0001])];
    let pcapng = [
        LITTLE.section(),
        LITTLE.interface(1, 0, &LITTLE.option(2, b"\xff")),
        LITTLE.block(6, &[&LITTLE.words(&[0, 0, 0, 2, 1]), b"ab", &options.concat()]),
    ];
    assert_eq!(seen(&pcapng.concat()), [(1, 0, 1, b"ab".to_vec())]);
}

#[test]
fn bare_erf_is_unwrapped_by_type() {
    let extensions = [[0x80; 8], [0; 8]].concat();
    let other = erf(1, 4, b"hdlc");
    let file = [
        erf(21, 3, b"abc-----"),
        erf(48, 0, &[0; 8]),
        erf(2, 60, b"..ether"),
        erf(0x80 | 21, 2, &[&extensions[..], b"ib"].concat()),
        other.clone(),
    ];
    let time = 5_500_000_000;
    let expected = [
        (247, time, 3, b"abc".to_vec()),
        (1, time, 60, b"ether".into()),
        (247, time, 2, b"ib".into()),
        (197, time, 20, other),
    ];
    assert_eq!(seen(&file.concat()), expected);
}

#[test]
fn erf_in_pcap_may_overstate_its_length_as_ibdump_does() {
    let mut record = erf(21, 3, b"abc");
    record[11] = 24;
    let file = [LITTLE.pcap(0xa1b2_c3d4, 197), LITTLE.words(&[5, 0, 19, 19]), record].concat();
    assert_eq!(seen(&file), [(247, 5_500_000_000, 3, b"abc".to_vec())]);
}

#[test]
fn the_caller_overrides_the_link_type() {
    let file = encode(&sample(1), Format::Pcap);
    let frames = crate::reader(&file).unwrap().with_link(Link::INFINIBAND).read_all().unwrap();
    assert_eq!(frames.get(0).unwrap().link, Link::INFINIBAND);
}

#[test]
fn damage_is_named_with_its_place() {
    let pcapng =
        [LITTLE.section(), LITTLE.interface(1, 0, &[]), LITTLE.packet(0, 0, b"ok")].concat();
    for (block, problem) in [
        (LITTLE.packet(1, 0, b""), "interface 1, which was never described"),
        (LITTLE.words(&[6, 8, 8]), "no block can be 8 bytes long"),
        (LITTLE.words(&[9, 12, 16]), "two lengths differ"),
        (LITTLE.words(&[6, 12, 12]), "too short for its type"),
        (LITTLE.words(&[6, 32, 0, 0, 0, 5, 5, 32]), "longer than its block"),
        (LITTLE.words(&[6, 0xffff_fff0, 0]), "above the limit of 16777216"),
    ] {
        let error = read_error(&[pcapng.clone(), block].concat());
        assert!(error.starts_with("damaged at byte 84, after 1 whole frame: "), "{error}");
        assert!(error.contains(problem), "{error}");
    }
    let pcap = [LITTLE.pcap(0xa1b2_c3d4, 1), LITTLE.words(&[0, 0, u32::MAX, 0])].concat();
    assert!(read_error(&pcap).ends_with("above the limit of 262144"));
    let crowd = [LITTLE.section(), LITTLE.interface(1, 0, &[]).repeat(MAX_INTERFACES + 1)].concat();
    assert!(read_error(&crowd).ends_with("the limit of 65536 interfaces"));
}

#[test]
fn other_content_is_refused_by_name() {
    assert_eq!(read_error(b""), "the input is empty");
    assert!(
        read_error(b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x03\0").starts_with("not a capture")
    );
    assert!(read_error(b"\xfd7zXZ\0\0\x04").contains("`xz -dc`"));
}

proptest! {
    #![proptest_config(crate::properties::seeded(256))]

    #[test]
    fn damaged_files_never_panic(
        which in 0..4usize,
        damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..6),
    ) {
        let mut file = match [Format::Pcap, Format::Pcapng, Format::Hex].get(which) {
            Some(&format) => encode(&sample(2), format),
            None => [erf(0x80 | 21, 3, &[0; 16]), erf(2, 3, b"..abc")].concat(),
        };
        for (index, byte) in damage {
            *index.get_mut(&mut file) = byte;
        }
        let (frames, _) = read(&file);
        prop_assert!(frames.byte_len() <= file.len());
    }
}
