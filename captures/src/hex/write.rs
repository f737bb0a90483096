//! A frame a line, under a comment that gives the link type.

use ibraw_packets::Link;

pub(crate) fn link_comment(link: Link) -> String {
    format!("# linktype: {}\n", link.0)
}

/// The length of the line that holds `len` bytes.
pub(crate) fn line_len(len: usize) -> usize {
    2 * len.max(1) + 1
}

pub(crate) fn put_line(out: &mut Vec<u8>, frame: &[u8]) {
    if frame.is_empty() {
        // A blank line would be no frame at all.
        out.extend_from_slice(b"0x");
    }
    out.extend(frame.iter().flat_map(|&byte| digits(byte)));
    out.push(b'\n');
}

#[inline]
pub(crate) fn digits(byte: u8) -> [u8; 2] {
    [byte >> 4, byte & 0xf].map(|nibble| nibble + if nibble < 10 { b'0' } else { b'a' - 10 })
}
