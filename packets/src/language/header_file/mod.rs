//! Header files: a user's own headers and kinds, declared with no rebuild.

mod declare;
mod field;
mod syntax;

use super::{Diagnostic, Word};
use crate::layout::Shape;

/// The longest header file.
pub const MAX_HEADER_FILE_BYTES: usize = 1 << 20;

/// The longest declared header, and the most that the headers of one `payload` line add up to. That
/// is the smallest MTU, so they fit the first packet of any message.
pub const MAX_DECLARED_HEADER_BYTES: usize = 256;

/// The most headers in one `kind` or `payload` line.
pub const MAX_DECLARED_RUN: usize = 4;

/// The text of a header file, parsed.
///
/// ```
/// use ibraw_packets::language::{self, HeaderFile};
/// use ibraw_packets::{Filter, Packet};
///
/// let text = "
///     header sack
///       base_psn  24
///       reserved   8
///       bitmap    64  hex
///     kind my-sack opcode=0xdc headers=sack,aeth";
/// HeaderFile::parse(text)?.declare()?;
///
/// let frames = language::build("my-sack sack.base_psn=7 sack.bitmap=0b101")?;
/// let packet = Packet::new(frames.get(0).unwrap());
/// assert!(Filter::parse("my-sack && sack.bitmap & 4")?.matches(1, &packet));
/// # Ok::<(), ibraw_packets::Diagnostic>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct HeaderFile<'a> {
    headers: Vec<(Word<'a>, HeaderLine)>,
    kinds: Vec<KindLine<'a>>,
    payloads: Vec<PayloadLine<'a>>,
}

/// A `header` line and its fields.
#[derive(Clone, Debug)]
struct HeaderLine {
    name: String,
    doc: String,
    fields: Vec<FieldLine>,
}

#[derive(Clone, Debug)]
struct FieldLine {
    name: String,
    doc: String,
    width: usize,
    /// How it is shown, unless it has `names`.
    shape: Shape,
    little_endian: bool,
    names: Vec<(String, u64)>,
    default: u128,
}

#[derive(Clone, Debug)]
struct KindLine<'a> {
    word: Word<'a>,
    name: String,
    opcode: (Word<'a>, u8),
    headers: Vec<Word<'a>>,
}

#[derive(Clone, Debug)]
struct PayloadLine<'a> {
    keyword: Word<'a>,
    headers: Vec<Word<'a>>,
    filter: Option<Word<'a>>,
}

impl<'a> HeaderFile<'a> {
    /// Reads the text, and declares nothing yet. An error's span counts from the text's start.
    pub fn parse(text: &'a str) -> Result<Self, Diagnostic> {
        syntax::parse(text)
    }

    /// Whether it has only comments and blank lines.
    pub fn is_empty(&self) -> bool {
        self.headers.is_empty() && self.kinds.is_empty() && self.payloads.is_empty()
    }

    /// Makes the headers and kinds known to the whole process, for as long as it runs.
    ///
    /// After an error, nothing is declared. A declaration that repeats an earlier one is skipped, so
    /// a file may be declared twice; one that contradicts an earlier one is an error.
    pub fn declare(&self) -> Result<(), Diagnostic> {
        declare::declare(self)
    }
}

impl HeaderLine {
    fn bits(&self) -> usize {
        self.fields.iter().map(|field| field.width).sum()
    }
}
