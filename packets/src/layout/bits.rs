//! Bit fields. Bit 0 is the most significant bit of byte 0; in a little-endian field, the least.

/// The largest value of `width` bits.
#[inline]
pub(crate) const fn max(width: usize) -> u128 {
    if width >= 128 { u128::MAX } else { (1 << width) - 1 }
}

/// Reads a field that spans at most 16 bytes.
#[inline(always)]
pub(crate) const fn read(bytes: &[u8], offset: usize, width: usize) -> u128 {
    let end = (offset + width).div_ceil(8);
    let spare = end * 8 - offset - width;
    if let Some(word) = bytes.split_at(end).0.last_chunk()
        && spare + width <= 64
    {
        return (u64::from_be_bytes(*word) >> spare) as u128 & max(width);
    }
    let mut window = 0;
    let mut at = offset / 8;
    while at < end {
        window = window << 8 | bytes[at] as u128;
        at += 1;
    }
    (window >> spare) & max(width)
}

/// Writes the low bits of `value` to a field that spans at most 16 bytes.
#[inline]
pub(crate) const fn write(bytes: &mut [u8], offset: usize, width: usize, value: u128) {
    let mut at = (offset + width).div_ceil(8);
    let shift = at * 8 - offset - width;
    let mut mask = max(width) << shift;
    let mut value = (value << shift) & mask;
    while at > offset / 8 {
        at -= 1;
        bytes[at] = bytes[at] & !(mask as u8) | value as u8;
        mask >>= 8;
        value >>= 8;
    }
}

/// Reads a little-endian field that spans at most 16 bytes.
#[inline]
pub(crate) const fn read_le(bytes: &[u8], offset: usize, width: usize) -> u128 {
    let mut window = 0;
    let mut at = (offset + width).div_ceil(8);
    while at > offset / 8 {
        at -= 1;
        window = window << 8 | bytes[at] as u128;
    }
    (window >> (offset % 8)) & max(width)
}

/// Writes the low bits of `value` to a little-endian field that spans at most 16 bytes.
pub(crate) const fn write_le(bytes: &mut [u8], offset: usize, width: usize, value: u128) {
    let mut mask = max(width) << (offset % 8);
    let mut value = (value << (offset % 8)) & mask;
    let mut at = offset / 8;
    while mask != 0 {
        bytes[at] = bytes[at] & !(mask as u8) | value as u8;
        mask >>= 8;
        value >>= 8;
        at += 1;
    }
}
