//! Runs the CRC-32 backwards.
//!
//! A CRC is linear: changing some bytes changes it by an amount that depends only on the change and
//! on how many bytes follow. Rewinding that amount over those bytes gives the change itself.
//! Values are polynomials in the register's reflected form, where the top bit is x^0.

const POLYNOMIAL: u32 = crc::CRC_32_ISO_HDLC.poly.reverse_bits();
const ONE: u32 = 1 << 31;

/// Undoes one step of the register over a zero bit, which is to divide by x.
const fn back_one_bit(value: u32) -> u32 {
    if value & ONE == 0 { value << 1 } else { (value ^ POLYNOMIAL) << 1 | 1 }
}

const fn multiply(mut left: u32, mut right: u32) -> u32 {
    let mut product = 0;
    while left != 0 {
        product ^= right * (left >> 31);
        right = (right >> 1) ^ (POLYNOMIAL * (right & 1));
        left <<= 1;
    }
    product
}

/// What each top byte becomes, eight bits back.
static BACK_ONE_BYTE: [u32; 256] = {
    let mut table = [0; _];
    let mut top = 0;
    while top < table.len() {
        let (mut value, mut bits) = ((top as u32) << 24, 0);
        while bits < 8 {
            (value, bits) = (back_one_bit(value), bits + 1);
        }
        table[top] = value;
        top += 1;
    }
    table
};

/// The factor that rewinds over 2^n bytes, for each n.
static BACK_POWERS: [u32; usize::BITS as usize] = {
    let mut powers = [BACK_ONE_BYTE[(ONE >> 24) as usize]; _];
    let mut n = 1;
    while n < powers.len() {
        powers[n] = multiply(powers[n - 1], powers[n - 1]);
        n += 1;
    }
    powers
};

/// The difference between two registers `bytes` earlier, if they have read the same since.
pub(super) fn rewind(mut difference: u32, bytes: usize) -> u32 {
    /// Fewer than 2^4 bytes are quicker one at a time.
    const STEPPED_BITS: usize = 4;
    for _ in 0..bytes % (1 << STEPPED_BITS) {
        difference = difference << 8 ^ BACK_ONE_BYTE[(difference >> 24) as usize];
    }
    let used_bits = (usize::BITS - bytes.leading_zeros()) as usize;
    (STEPPED_BITS..used_bits)
        .filter(|bit| bytes >> bit & 1 == 1)
        .fold(difference, |difference, bit| multiply(difference, BACK_POWERS[bit]))
}
