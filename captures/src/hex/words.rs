//! Hex digits into bytes, with a note of how they were grouped.

/// The bytes of one line.
#[derive(Default)]
pub(super) struct Words {
    pub(super) bytes: Vec<u8>,
    first_len: usize,
    last_len: usize,
    is_mixed: bool,
}

impl Words {
    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        (self.first_len, self.last_len, self.is_mixed) = (0, 0, false);
    }

    /// The bytes in each word, of which only the last may be shorter; 1 if they differ.
    pub(super) fn word_len(&self) -> usize {
        if self.is_mixed { 1 } else { self.first_len.max(1) }
    }

    /// The bytes in the last word.
    pub(super) fn last_len(&self) -> usize {
        self.last_len
    }

    /// Whether nothing parts the digits.
    pub(super) fn is_solid(&self) -> bool {
        self.first_len == self.bytes.len()
    }

    pub(super) fn push_byte(&mut self, byte: u8) {
        self.bytes.push(byte);
        self.count_word(1);
    }

    /// Appends the bytes that `digits` spell, or nothing if they are not pairs of hex digits.
    pub(super) fn push(&mut self, digits: &[u8]) -> bool {
        let (pairs, odd) = digits.as_chunks::<2>();
        let valid = odd.is_empty() && digits.iter().all(u8::is_ascii_hexdigit);
        if valid {
            let value = |digit: u8| (digit & 0xf) + 9 * (digit >> 6);
            self.bytes.extend(pairs.iter().map(|&[high, low]| value(high) << 4 | value(low)));
            self.count_word(pairs.len());
        }
        valid
    }

    fn count_word(&mut self, len: usize) {
        if self.first_len == 0 {
            self.first_len = len;
        } else {
            self.is_mixed |= len > self.first_len || self.last_len < self.first_len;
        }
        self.last_len = len;
    }
}

pub(super) fn is_hex(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(super) fn strip_0x(word: &str) -> Option<&str> {
    word.strip_prefix("0x").or_else(|| word.strip_prefix("0X"))
}

/// The first word of `text`, and all that follows it.
pub(super) fn split_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()))
}

/// Why `word` spells no bytes.
pub(super) fn not_hex(word: &str) -> String {
    match word.chars().find(|letter| !letter.is_ascii_hexdigit()) {
        Some(letter) => format!("{letter:?} is not a hex digit"),
        None => format!("an odd number of hex digits ({}) leaves half a byte", word.len()),
    }
}
