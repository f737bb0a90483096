//! Reflected CRCs by carry-less multiplication, sixteen bytes a step.
//!
//! Unlike a general CRC crate, it sets the ICRC's masked bits as it loads them, which spares short
//! frames a copy, and it serves the VCRC's polynomial too.

/// The shortest input.
const BLOCK: usize = 16;
/// How far into the input bits can be masked.
pub(super) const MASKED: usize = 64;

/// Bits that count as ones in the input's first bytes, then a block of zeros for all that follow.
pub(super) type Ones = [u8; MASKED + BLOCK];

/// What the kernel needs to know of a polynomial.
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub(super) struct Polynomial {
    /// These move a block's two halves one block ahead, four, and sixteen.
    one_block: [u64; 2],
    four_blocks: [u64; 2],
    sixteen_blocks: [u64; 2],
    half_block: u64,
    /// The polynomial, and the quotient of x^64 and it.
    barrett: [u64; 2],
}

impl Polynomial {
    /// A 16-bit polynomial works as it is: in this form it stands for its product with x^16.
    pub(super) const fn new(reflected: u32) -> Self {
        let mut quotient = 0;
        let mut bit = 0;
        while bit <= 32 {
            quotient |= (power_of_x(reflected, 31 + bit) >> 1 & 1) << bit;
            bit += 1;
        }
        Self {
            one_block: [power_of_x(reflected, 128 + 32), power_of_x(reflected, 128 - 32)],
            four_blocks: [power_of_x(reflected, 512 + 32), power_of_x(reflected, 512 - 32)],
            sixteen_blocks: [power_of_x(reflected, 2048 + 32), power_of_x(reflected, 2048 - 32)],
            half_block: power_of_x(reflected, 64),
            barrett: [(reflected as u64) << 1 | 1, quotient],
        }
    }

    /// The shift register after `bytes`; `None` if they are too few or the processor cannot.
    #[inline]
    pub(super) fn advance(&self, register: u32, bytes: &[u8], ones: &Ones) -> Option<u32> {
        #[cfg(target_arch = "x86_64")]
        if bytes.len() >= BLOCK && x86::is_available() {
            #[allow(unsafe_code, reason = "a measured kernel")]
            // SAFETY: the processor has the one feature that the function asks for.
            return Some(unsafe { x86::advance(self, register, bytes, ones) });
        }
        let _ = (register, bytes, ones);
        None
    }
}

/// Whether long inputs are folded with AVX-512.
#[inline]
pub(super) fn is_wide() -> bool {
    #[cfg(target_arch = "x86_64")]
    return x86::wide::is_available();
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// The remainder of x^`exponent`, in 33 reflected bits.
const fn power_of_x(reflected: u32, mut exponent: u32) -> u64 {
    let mut remainder = 1 << 31;
    while exponent > 0 {
        remainder = remainder >> 1 ^ ((remainder & 1) * reflected);
        exponent -= 1;
    }
    (remainder as u64) << 1
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use core::arch::x86_64::{
        __m128i, _mm_and_si128, _mm_clmulepi64_si128, _mm_cvtsi32_si128, _mm_cvtsi128_si64,
        _mm_or_si128, _mm_setzero_si128, _mm_srli_si128, _mm_xor_si128,
    };

    use bytemuck::{cast, pod_read_unaligned};

    use super::{BLOCK, MASKED, Ones, Polynomial};

    /// With fewer blocks than this, setting up four lanes costs more than it saves.
    const LANES_FROM: usize = 12;

    #[inline]
    pub(super) fn is_available() -> bool {
        #[cfg(feature = "std")]
        return std::is_x86_feature_detected!("pclmulqdq");
        #[cfg(not(feature = "std"))]
        cfg!(target_feature = "pclmulqdq")
    }

    #[target_feature(enable = "pclmulqdq")]
    pub(super) fn advance(keys: &Polynomial, register: u32, bytes: &[u8], ones: &Ones) -> u32 {
        let one_block = cast(keys.one_block);

        // Zeros in front change no CRC, so the odd bytes go first, at the end of a block of them.
        let odd = bytes.len() % BLOCK;
        let first = cast::<_, u128>(_mm_or_si128(load(bytes), load(ones))) ^ u128::from(register);
        let mut sum = cast(first << 8 << (8 * (BLOCK - 1 - odd)));
        let mut spill = _mm_cvtsi32_si128((u64::from(register) >> (8 * odd.min(4))) as i32);

        let blocks = bytes[odd..].as_chunks::<BLOCK>().0;
        let masks = ones[odd..odd + MASKED].as_chunks::<BLOCK>().0;
        for (block, mask) in blocks.iter().zip(masks) {
            let masked = _mm_or_si128(load(block), load(mask));
            sum = fold(sum, one_block, _mm_xor_si128(masked, spill));
            spill = _mm_setzero_si128();
        }
        let rest = blocks.get(masks.len()..).unwrap_or_default();
        sum = if rest.len() < LANES_FROM {
            rest.iter().fold(sum, |sum, block| fold(sum, one_block, load(block)))
        } else if rest.len() >= wide::FROM && wide::is_available() {
            #[allow(unsafe_code, reason = "a measured kernel")]
            // SAFETY: the processor has the features that the function asks for.
            unsafe {
                wide::fold_blocks(keys, sum, rest)
            }
        } else {
            fold_in_lanes(keys, sum, rest)
        };
        reduce(keys, sum)
    }

    /// Four sums side by side hide the multiplier's latency. There are three blocks or more.
    #[target_feature(enable = "pclmulqdq")]
    fn fold_in_lanes(keys: &Polynomial, sum: __m128i, blocks: &[[u8; BLOCK]]) -> __m128i {
        let (one_block, four_blocks) = (cast(keys.one_block), cast(keys.four_blocks));
        let (start, blocks) = blocks.split_at(3);
        let mut lanes = [sum, load(&start[0]), load(&start[1]), load(&start[2])];
        let (rows, rest) = blocks.as_chunks::<4>();
        for row in rows {
            for (lane, block) in lanes.iter_mut().zip(row) {
                *lane = fold(*lane, four_blocks, load(block));
            }
        }
        let [first, others @ ..] = lanes;
        let blocks = others.into_iter().chain(rest.iter().map(|block| load(block)));
        blocks.fold(first, |sum, block| fold(sum, one_block, block))
    }

    #[inline]
    #[target_feature(enable = "pclmulqdq")]
    fn fold(sum: __m128i, distance: __m128i, next: __m128i) -> __m128i {
        let low = _mm_clmulepi64_si128::<0x00>(sum, distance);
        let high = _mm_clmulepi64_si128::<0x11>(sum, distance);
        _mm_xor_si128(_mm_xor_si128(low, next), high)
    }

    /// From 128 bits to 96, to 64, and by Barrett's method to 32.
    #[inline]
    #[target_feature(enable = "pclmulqdq")]
    fn reduce(keys: &Polynomial, sum: __m128i) -> u32 {
        let low_word = |value| _mm_and_si128(value, _mm_cvtsi32_si128(-1));
        let barrett = cast(keys.barrett);
        let moved = _mm_clmulepi64_si128::<0x10>(sum, cast(keys.one_block));
        let sum = _mm_xor_si128(moved, _mm_srli_si128::<8>(sum));
        let moved = _mm_clmulepi64_si128::<0x00>(low_word(sum), cast([keys.half_block, 0]));
        let sum = _mm_xor_si128(moved, _mm_srli_si128::<4>(sum));
        let quotient = _mm_clmulepi64_si128::<0x10>(low_word(sum), barrett);
        let multiple = _mm_clmulepi64_si128::<0x00>(low_word(quotient), barrett);
        (_mm_cvtsi128_si64(_mm_xor_si128(sum, multiple)) >> 32) as u32
    }

    #[inline]
    fn load(bytes: &[u8]) -> __m128i {
        pod_read_unaligned(&bytes[..BLOCK])
    }

    /// The same with AVX-512, four blocks to a register.
    pub(super) mod wide {
        use core::arch::x86_64::{
            __m128i, __m512i, _mm_setzero_si128, _mm512_broadcast_i32x4, _mm512_clmulepi64_epi128,
            _mm512_extracti32x4_epi32, _mm512_setr_epi64, _mm512_xor_si512, _mm512_zextsi128_si512,
        };

        use bytemuck::cast;

        use super::{BLOCK, Polynomial};

        /// The fewest blocks that it is quicker for.
        pub(super) const FROM: usize = 32;

        #[inline]
        pub(in crate::crc) fn is_available() -> bool {
            #[cfg(feature = "std")]
            return std::is_x86_feature_detected!("avx512f")
                && std::is_x86_feature_detected!("vpclmulqdq");
            #[cfg(not(feature = "std"))]
            cfg!(all(target_feature = "avx512f", target_feature = "vpclmulqdq"))
        }

        #[target_feature(enable = "pclmulqdq,avx512f,vpclmulqdq")]
        pub(super) fn fold_blocks(
            keys: &Polynomial,
            sum: __m128i,
            blocks: &[[u8; BLOCK]],
        ) -> __m128i {
            let one_block = cast(keys.one_block);
            let (groups, last_blocks) = blocks.as_chunks::<4>();
            let (rows, last_groups) = groups.as_chunks::<4>();
            let mut lanes =
                [load(&rows[0][0]), load(&rows[0][1]), load(&rows[0][2]), load(&rows[0][3])];
            let carried = super::fold(sum, one_block, _mm_setzero_si128());
            lanes[0] = _mm512_xor_si512(lanes[0], _mm512_zextsi128_si512(carried));
            for row in &rows[1..] {
                for (lane, group) in lanes.iter_mut().zip(row) {
                    *lane = fold(*lane, keys.sixteen_blocks, load(group));
                }
            }
            let mut group = lanes[0];
            for lane in &lanes[1..] {
                group = fold(group, keys.four_blocks, *lane);
            }
            for next in last_groups {
                group = fold(group, keys.four_blocks, load(next));
            }
            let mut sum = _mm512_extracti32x4_epi32::<0>(group);
            sum = super::fold(sum, one_block, _mm512_extracti32x4_epi32::<1>(group));
            sum = super::fold(sum, one_block, _mm512_extracti32x4_epi32::<2>(group));
            sum = super::fold(sum, one_block, _mm512_extracti32x4_epi32::<3>(group));
            for block in last_blocks {
                sum = super::fold(sum, one_block, super::load(block));
            }
            sum
        }

        #[inline]
        #[target_feature(enable = "avx512f,vpclmulqdq")]
        fn fold(sum: __m512i, distance: [u64; 2], next: __m512i) -> __m512i {
            let distance = _mm512_broadcast_i32x4(cast(distance));
            let low = _mm512_clmulepi64_epi128::<0x00>(sum, distance);
            let high = _mm512_clmulepi64_epi128::<0x11>(sum, distance);
            _mm512_xor_si512(_mm512_xor_si512(low, next), high)
        }

        #[inline]
        #[target_feature(enable = "avx512f")]
        fn load(group: &[[u8; BLOCK]; 4]) -> __m512i {
            let [a, b, c, d, e, f, g, h]: [i64; 8] = cast(*group);
            _mm512_setr_epi64(a, b, c, d, e, f, g, h)
        }
    }
}
