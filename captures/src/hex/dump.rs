//! Dumps whose rows start with an offset or an address.

use super::words::{Words, is_hex, not_hex, split_word, strip_0x};

/// A dump whose first row is below this has lost its start. From here up, it shows memory.
const LOWEST_ADDRESS: u64 = 0x1_0000;

/// The number before a row.
#[derive(Clone, Copy)]
pub(super) struct Offset {
    /// Its value in each radix that its tool may use, the likeliest first.
    values: [Option<u64>; 3],
    is_address: bool,
    /// The row's words are numbers in the host's byte order, as in `hexdump`, `od -x` and gdb.
    pub(super) has_host_words: bool,
}

impl Offset {
    pub(super) fn is_zero(&self) -> bool {
        self.values.contains(&Some(0))
    }
}

/// Where a dump has come to.
#[derive(Clone, Copy)]
pub(super) struct Position {
    /// The number of the dump's first byte, in each radix that its rows so far allow.
    bases: [Option<u64>; 3],
}

impl Position {
    pub(super) fn starting_at(first: Offset) -> Self {
        Self { bases: if first.is_address { first.values } else { [Some(0); 3] } }
    }

    pub(super) fn shows_memory(&self) -> bool {
        self.bases[0] >= Some(LOWEST_ADDRESS)
    }

    /// How far into the frame `offset` lies, in the first radix in which `fits` accepts that.
    /// Radixes in which it does not are ruled out for the rest of the dump.
    pub(super) fn locate(&mut self, offset: Offset, fits: impl Fn(u64) -> bool) -> Option<u64> {
        let places = [0, 1, 2].map(|radix| {
            offset.values[radix]?.checked_sub(self.bases[radix]?).filter(|&place| fits(place))
        });
        let place = places.into_iter().flatten().next()?;
        self.bases =
            [0, 1, 2].map(|radix| self.bases[radix].filter(|_| places[radix] == Some(place)));
        Some(place)
    }

    /// Says that `offset` came where byte `due` of the frame should have.
    pub(super) fn mismatch(&self, offset: Offset, due: usize) -> String {
        let pairs = offset.values.into_iter().zip(self.bases);
        let (found, base) =
            pairs.filter_map(|(value, base)| value.zip(base)).next().unwrap_or_default();
        let due = base.saturating_add(due as u64);
        format!("the offset is {found:#x} where {due:#x} is due; part of the dump is missing")
    }
}

/// The offset that starts `line`, and the row after it. `in_dump` says that a row came before.
///
/// An offset is marked by a colon, or by differing in length from the words after it.
pub(super) fn split_offset(line: &str, in_dump: bool) -> Option<(Offset, &str)> {
    let (word, mut rest) = split_word(line);
    let mut is_marked = word.ends_with(':');
    // gdb names the symbol: `0x4040 <frame+8>:`.
    if rest.starts_with(" <")
        && let Some((_, row)) = rest.split_once(">:")
    {
        (rest, is_marked) = (row, true);
    }
    let number = word.strip_suffix(':').unwrap_or(word);
    // WinDbg parts an address with a backtick.
    let digits = strip_0x(number).unwrap_or(number).replace('`', "");
    let hex = u64::from_str_radix(&digits, 16).ok().filter(|_| is_hex(&digits))?;
    let next = split_word(rest.trim_start()).0;
    let next_digits = strip_0x(next).unwrap_or(next);
    let is_od = !is_marked && matches!(digits.len(), 6 | 7);
    let is_offset = if is_marked {
        is_hex(next_digits) || in_dump
    } else if next.is_empty() {
        in_dump && (3..=8).contains(&digits.len())
    } else if next.len() == 2 && is_hex(next) {
        (matches!(digits.len(), 3..=8) || word.contains('`'))
            && (in_dump || hex == 0 || rest.starts_with("  "))
    } else {
        let is_even =
            || rest.split_whitespace().take_while(|it| is_hex(it)).all(|it| it.len() == next.len());
        is_od
            && matches!(next.len(), 4 | 8 | 16)
            && is_hex(next)
            && is_even()
            && (in_dump || hex == 0)
    };
    let is_address = !in_dump && (hex >= LOWEST_ADDRESS || (is_marked && !word.ends_with(':')));
    let radix = |radix| u64::from_str_radix(&digits, radix).ok();
    let values =
        if is_address { [Some(hex), None, None] } else { [Some(hex), radix(8), radix(10)] };
    let has_host_words = is_od || next != next_digits;
    is_offset.then_some((Offset { values, is_address, has_host_words }, rest))
}

/// A row after a log's prefix, as the kernel prints it: `[ 1.5] rxe: 00000010: 00 5e ...`.
pub(super) fn find_offset(line: &str, in_dump: bool) -> Option<(Offset, &str)> {
    const DIGITS: usize = 8;
    line.match_indices(": ").find_map(|(colon, _)| {
        let (offset, row) = split_offset(line.get(colon.checked_sub(DIGITS)?..)?, in_dump)?;
        let starts_with_byte = split_word(row.trim_start()).0.len() == 2;
        let is_logged = is_hex(&line[colon - DIGITS..colon]) && starts_with_byte;
        (is_logged && (in_dump || offset.is_zero())).then_some((offset, row))
    })
}

/// Appends a row's bytes, and stops before its column of text, which can look like hex itself.
pub(super) fn push_row(mut rest: &str, out: &mut Words) -> Result<(), String> {
    let first_gap = rest.len() - rest.trim_start().len();
    loop {
        let text = rest.trim_start();
        let gap = rest[..rest.len() - text.len()].chars().count();
        let (word, tail) = split_word(text);
        let digits = strip_0x(word).unwrap_or(word);
        let (count, last_digits) = (out.bytes.len(), 2 * out.last_len());
        // The column has a letter for each byte, perhaps with a gap in its middle.
        let fits_column = count > 0 && text.trim_matches('|').chars().nth(count + 1).is_none();
        let is_group_gap = gap == 2
            && (last_digits, word.len()) == (2, 2)
            && count.is_multiple_of(4)
            && (!count.is_multiple_of(16) || !fits_column);
        // `xxd -e` sets a short last word flush right.
        let is_flush_right = last_digits > 2 && gap + word.len() == last_digits + 1 && is_hex(word);
        // `hexdump -x` parts all its words as widely as the first from the offset.
        let is_wide = gap > 2 && gap == first_gap && last_digits > 2 && word.len() == last_digits;
        let ends_bytes = (gap > 1 && !is_group_gap && !is_wide && !is_flush_right)
            || digits.len() > last_digits && fits_column;
        if word.is_empty() || (count > 0 && ends_bytes) {
            return Ok(());
        }
        // WinDbg puts a dash in the middle of a row.
        let dashed = word
            .split_once('-')
            .filter(|(a, b)| [a, b].iter().all(|it| it.len() == 2 && is_hex(it)));
        let pushed = match dashed {
            Some((left, right)) => out.push(left.as_bytes()) && out.push(right.as_bytes()),
            None => out.push(digits.as_bytes()),
        };
        if !pushed {
            // Where a paste has squeezed the spaces, the column is known by its width alone.
            let is_half_byte = is_hex(word) && tail.is_empty() && word.len() < last_digits;
            let is_column = (fits_column && !is_half_byte) || (count > 0 && word == "|");
            return if is_column { Ok(()) } else { Err(not_hex(digits)) };
        }
        rest = tail;
    }
}
