//! Bytes with no offset: bare digits, or literals of C, Python, Go, Rust, Verilog and VHDL.

use super::words::{Words, is_hex, not_hex, strip_0x};

const SEPARATORS: &str = ",:;-|\\";
const OPENING: &str = "([{";
const CLOSING: &str = ")]}";
/// A quoted string this long is a whole frame if a comma follows it, as in a list of frames.
const LISTED_FRAME_LEN: usize = 14;

/// What a line's punctuation says about the frame.
#[derive(Clone, Copy, Default)]
pub(super) struct Marks {
    /// A bracket is left open, so the frame goes on whatever the lengths of its lines.
    pub(super) opens: bool,
    /// The frame ends with this line.
    pub(super) closes: bool,
}

/// Appends the bytes of `line`, or says why it is not hex.
pub(super) fn push_line(line: &str, out: &mut Words) -> Result<Marks, String> {
    let mut scanner = Scanner { rest: line, out, marks: Marks::default(), prefixed: 0, bare: None };
    scanner.skip_assignment();
    while let Some(letter) = scanner.rest.chars().next() {
        scanner.take_token(letter)?;
    }
    match scanner.bare {
        Some(word) if scanner.prefixed > 1 && line.contains(',') => Err(format!(
            "{word} has no 0x though its neighbours do, so it may be decimal; write it with 0x"
        )),
        _ => Ok(scanner.marks),
    }
}

struct Scanner<'a> {
    rest: &'a str,
    out: &'a mut Words,
    marks: Marks,
    /// How many words had `0x`, and the last that had none.
    prefixed: usize,
    bare: Option<&'a str>,
}

impl<'a> Scanner<'a> {
    /// Moves past `uint8_t frame[] =` or `mem[3] <=`, and past all of `int frame_len = 98;`.
    fn skip_assignment(&mut self) {
        let Some((target, value)) = self.rest.split_once('=') else { return };
        let is_name = |letter: char| letter.is_alphabetic() || letter == '_';
        if !target.trim_start().starts_with(is_name)
            || target.contains(['"', '\'', '#', '/', '{', '('])
        {
            return;
        }
        let value = value.trim();
        if value.strip_suffix(';').is_some_and(|number| number.parse::<u64>().is_ok()) {
            self.rest = "";
        } else if value.is_empty() || value.contains(['(', '[', '{', '"', '\'', ';']) {
            self.rest = value;
        }
    }

    fn take_token(&mut self, letter: char) -> Result<(), String> {
        let after = &self.rest[letter.len_utf8()..];
        if letter == '#' || self.rest.starts_with("//") {
            self.rest = "";
        } else if self.rest.starts_with("/*") {
            self.rest = self.rest.split_once("*/").map_or("", |(_, rest)| rest);
        } else if let Some(rest) =
            ["[]byte", "(byte)", "&"].iter().find_map(|it| self.rest.strip_prefix(it))
        {
            self.rest = rest;
        } else if self.rest.starts_with("\\x") {
            self.rest = push_string(self.rest, ' ', self.out)?;
        } else if self.rest.starts_with("'{")
            || letter.is_whitespace()
            || SEPARATORS.contains(letter)
        {
            self.rest = after;
            if letter == ';' {
                self.skip_assignment();
            }
        } else if OPENING.contains(letter) || CLOSING.contains(letter) {
            self.marks.opens = OPENING.contains(letter);
            self.marks.closes |= CLOSING.contains(letter);
            self.rest = after;
        } else if letter == '"' || letter == '\'' && !is_verilog(self.rest) {
            self.take_string(letter, after)?;
        } else {
            self.take_word()?;
        }
        Ok(())
    }

    fn take_string(&mut self, quote: char, body: &'a str) -> Result<(), String> {
        let start = self.out.bytes.len();
        let (text, rest) = body.split_once(quote).unwrap_or((body, ""));
        self.rest = if text.contains('\\') {
            push_string(body, quote, self.out)?
        } else {
            // Without an escape it holds hex, as for `bytes.fromhex`.
            let mut words = text.split(|it: char| it.is_whitespace() || SEPARATORS.contains(it));
            words.try_for_each(|word| push_number(word, self.out))?;
            rest
        };
        let is_listed = self.rest.trim_start().starts_with(',');
        self.marks.closes |= is_listed && self.out.bytes.len() - start >= LISTED_FRAME_LEN;
        Ok(())
    }

    fn take_word(&mut self) -> Result<(), String> {
        let ends_word = |letter: char| {
            letter.is_whitespace()
                || [SEPARATORS, OPENING, CLOSING, "\"#/"].iter().any(|it| it.contains(letter))
        };
        let end = self.rest.char_indices().skip(1).find(|&(_, letter)| ends_word(letter));
        let (word, rest) = self.rest.split_at(end.map_or(self.rest.len(), |(at, _)| at));
        if let Some(body) = self.rest.strip_prefix("b'") {
            return self.take_string('\'', body);
        }
        self.rest = rest;
        let is_name = word.starts_with(char::is_alphabetic) && (!is_hex(word) || word == "b");
        if is_name && rest.starts_with(['(', '[', '{', '"']) {
            // A function, a type or a string's prefix: `bytes.fromhex(`, `vec![`, `b"`, `x"`.
            return Ok(());
        }
        if strip_0x(word).is_some() {
            self.prefixed += 1;
        } else if word == "0" && self.prefixed > 0 {
            self.out.push_byte(0);
            return Ok(());
        } else {
            self.bare = Some(word);
        }
        push_number(word, self.out)
    }
}

/// Whether `text` starts with `'h`, as an unsized Verilog number does.
fn is_verilog(text: &str) -> bool {
    text.starts_with("'h") || text.starts_with("'H")
}

/// Appends `0a1b`, `0x1f`, `0x1u` or `16'h80_0`.
fn push_number(word: &str, out: &mut Words) -> Result<(), String> {
    let word = word.replace('_', "");
    let (digits, width) = if let Some((bits, number)) = word.split_once('\'') {
        let Some(digits) = number.strip_prefix(['h', 'H']) else {
            return Err("only Verilog numbers in hex are read, such as 8'h1f".into());
        };
        match bits.parse::<u16>() {
            Ok(bits @ 8..=4096)
                if bits.is_multiple_of(8) && digits.len() <= usize::from(bits / 4) =>
            {
                (digits, usize::from(bits / 4))
            }
            _ if bits.is_empty() => (digits, 2),
            _ => return Err("a Verilog number must be whole bytes wide, and fit its width".into()),
        }
    } else if let Some(digits) = strip_0x(&word) {
        let digits = digits.trim_end_matches("u8").trim_end_matches(['u', 'U']);
        (digits, if digits.is_empty() { 0 } else { 2 })
    } else {
        (&*word, 0)
    };
    let padded = format!("{digits:0>width$}");
    if padded.is_empty() || out.push(padded.as_bytes()) { Ok(()) } else { Err(not_hex(&padded)) }
}

/// Appends a string with escapes, as C and Python write it, and returns what follows its `quote`.
fn push_string<'a>(mut rest: &'a str, quote: char, out: &mut Words) -> Result<&'a str, String> {
    while let Some(letter) = rest.chars().next() {
        rest = &rest[letter.len_utf8()..];
        let byte = match letter {
            _ if letter == quote => break,
            '\\' if rest.is_empty() => break,
            '\\' => take_escape(&mut rest)?,
            ' '..='~' => letter as u8,
            _ => {
                return Err(format!("{letter:?} in a string is no single byte; write it as \\xNN"));
            }
        };
        out.push_byte(byte);
    }
    Ok(rest)
}

/// The byte of the escape that `rest` starts with, after its backslash.
fn take_escape(rest: &mut &str) -> Result<u8, String> {
    const NAMED: [(char, u8); 11] = [
        ('a', 7),
        ('b', 8),
        ('t', 9),
        ('n', 10),
        ('v', 11),
        ('f', 12),
        ('r', 13),
        ('\\', b'\\'),
        ('\'', b'\''),
        ('"', b'"'),
        ('?', b'?'),
    ];
    let octal_len = rest.bytes().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
    let (byte, len) = if rest.starts_with('x') {
        let digits = rest.get(1..3).filter(|digits| is_hex(digits));
        (digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()), 3)
    } else if octal_len > 0 {
        (u8::from_str_radix(&rest[..octal_len], 8).ok(), octal_len)
    } else {
        (NAMED.iter().find(|(name, _)| rest.starts_with(*name)).map(|&(_, byte)| byte), 1)
    };
    let byte = byte.ok_or("a backslash starts no byte; write \\x and two hex digits")?;
    *rest = &rest[len..];
    Ok(byte)
}
