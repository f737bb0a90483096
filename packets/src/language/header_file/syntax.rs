//! The lines of a header file, and all that can be checked without knowing the other headers.

use super::{
    HeaderFile, HeaderLine, KindLine, MAX_DECLARED_HEADER_BYTES, MAX_DECLARED_RUN,
    MAX_HEADER_FILE_BYTES, PayloadLine, field,
};
use crate::language::{Diagnostic, Word, parse_number, words};
use crate::layout::same_name;
use crate::registry::{MAX_DECLARED_HEADERS, MAX_PAYLOAD_RULES};

const MAX_NAME_BYTES: usize = 64;
/// A longer comment is cut where it describes a header or a field.
const DOC_LETTERS: usize = 200;

const KIND_HELP: &str = "write kind NAME opcode=0xdc headers=NAME,NAME";
const PAYLOAD_HELP: &str = "write payload NAME if FILTER";

pub(super) fn parse(text: &str) -> Result<HeaderFile<'_>, Diagnostic> {
    if text.len() > MAX_HEADER_FILE_BYTES {
        let message = format!("the header file is past the limit of {MAX_HEADER_FILE_BYTES} bytes");
        return Err(Diagnostic::new(0..0, message));
    }
    let mut parser = Parser { file: HeaderFile::default(), open: None };
    let whole = Word::new(text);
    for line in text.split(['\n', '\r']) {
        parser.line(whole.part(line))?;
    }
    parser.close_header()?;
    Ok(parser.file)
}

struct Parser<'a> {
    file: HeaderFile<'a>,
    /// The header that fields are being added to.
    open: Option<(Word<'a>, HeaderLine)>,
}

impl<'a> Parser<'a> {
    fn line(&mut self, line: Word<'a>) -> Result<(), Diagnostic> {
        let words: Vec<_> = words(line.text()).map(|word| line.part(word.text())).collect();
        let (Some((first, rest)), Some(last)) = (words.split_first(), words.last()) else {
            return Ok(());
        };
        let doc = comment(&line.text()[last.span().end - line.span().start..]);
        // The width tells a field, so indentation does not matter and a field may be called `kind`.
        let has_width = rest.first().is_some_and(|word| word.text().starts_with(char::is_numeric));
        let is_keyword = ["header", "kind", "payload"].iter().any(|keyword| first.is(keyword));
        match &mut self.open {
            Some((_, header)) if has_width || !is_keyword => {
                return add_field(header, *first, rest, doc);
            }
            None if !is_keyword => return Err(not_a_statement(*first, has_width)),
            _ => self.close_header()?,
        }
        if first.is("header") {
            self.header(*first, rest, doc)
        } else if first.is("kind") {
            self.kind(*first, rest)
        } else {
            self.payload(line, *first, rest)
        }
    }

    fn header(
        &mut self,
        keyword: Word<'a>,
        rest: &[Word<'a>],
        doc: String,
    ) -> Result<(), Diagnostic> {
        let help = "write header NAME, and each field on a line of its own";
        let word = match rest {
            [] => return Err(keyword.error("the header lacks its name").with_help(help)),
            [word] => *word,
            [_, extra, ..] => return Err(stray(*extra).with_help(help)),
        };
        let name = name(word, '_')?;
        if self.file.headers.iter().any(|(_, earlier)| same_name(&earlier.name, &name)) {
            return Err(twice(word));
        }
        within_limit(keyword, self.file.headers.len(), MAX_DECLARED_HEADERS, "headers")?;
        self.open = Some((word, HeaderLine { name, doc, fields: Vec::new() }));
        Ok(())
    }

    fn close_header(&mut self) -> Result<(), Diagnostic> {
        let Some((word, mut header)) = self.open.take() else { return Ok(()) };
        let bits = header.bits();
        if bits == 0 {
            return Err(word
                .error(format!("the header {word} has no fields"))
                .with_help("list them on the lines after it, each with its width in bits"));
        }
        if !bits.is_multiple_of(8) {
            return Err(word
                .error(format!(
                    "the fields of {word} add up to {bits} bits, which is not whole bytes"
                ))
                .with_help(format!("check the widths, or add `reserved {}`", 8 - bits % 8)));
        }
        number_reserved_fields(&mut header);
        self.file.headers.push((word, header));
        Ok(())
    }

    fn kind(&mut self, keyword: Word<'a>, rest: &[Word<'a>]) -> Result<(), Diagnostic> {
        let Some((word, mut rest)) =
            rest.split_first().filter(|(word, _)| !word.text().contains('='))
        else {
            return Err(keyword.error("the kind lacks its name").with_help(KIND_HELP));
        };
        let name = name(*word, '-')?;
        let (mut opcode, mut headers) = (None, None);
        while let Some((setting, after)) = rest.split_first() {
            rest = after;
            match setting.split_once("=") {
                Some((key, value)) if key.is("opcode") && opcode.is_none() => {
                    opcode = Some((value, parse_number(value)?));
                }
                Some((key, value)) if key.is("headers") && headers.is_none() => {
                    headers = Some(header_list(value, &mut rest)?);
                }
                _ => return Err(stray(*setting).with_help(KIND_HELP)),
            }
        }
        let opcode = opcode
            .ok_or_else(|| word.error(format!("{word} lacks its opcode")).with_help(KIND_HELP))?;
        for earlier in &self.file.kinds {
            if same_name(&earlier.name, &name) {
                return Err(twice(*word));
            } else if earlier.opcode.1 == opcode.1 {
                return Err(opcode.0.error(format!("this opcode is already {}", earlier.word)));
            }
        }
        let headers = headers.unwrap_or_default();
        self.file.kinds.push(KindLine { word: *word, name, opcode, headers });
        Ok(())
    }

    fn payload(
        &mut self,
        line: Word<'a>,
        keyword: Word<'a>,
        rest: &[Word<'a>],
    ) -> Result<(), Diagnostic> {
        let Some((first, mut rest)) = rest.split_first().filter(|(first, _)| !first.is("if"))
        else {
            return Err(keyword.error("this names no header").with_help(PAYLOAD_HELP));
        };
        let headers = header_list(*first, &mut rest)?;
        let filter = match rest {
            [] => None,
            [word, ..] if !word.is("if") => return Err(stray(*word).with_help(PAYLOAD_HELP)),
            [word] => return Err(word.error("the filter is missing").with_help(PAYLOAD_HELP)),
            [word, .., last] => {
                let [start, end] = [word, last].map(|word| word.span().end - line.span().start);
                Some(line.part(line.text()[start..end].trim_start()))
            }
        };
        within_limit(keyword, self.file.payloads.len(), MAX_PAYLOAD_RULES, "payload lines")?;
        self.file.payloads.push(PayloadLine { keyword, headers, filter });
        Ok(())
    }
}

fn add_field(
    header: &mut HeaderLine,
    word: Word<'_>,
    rest: &[Word<'_>],
    doc: String,
) -> Result<(), Diagnostic> {
    let offset = header.bits();
    let field = field::parse(word, rest, offset, doc)?;
    if field.name != "reserved" && header.fields.iter().any(|it| same_name(&it.name, &field.name)) {
        return Err(twice(word));
    }
    if offset + field.width > MAX_DECLARED_HEADER_BYTES * 8 {
        return Err(word.error(format!(
            "this is past the limit of {MAX_DECLARED_HEADER_BYTES} bytes in a header"
        )));
    }
    header.fields.push(field);
    Ok(())
}

/// Several fields called `reserved` become `reserved1`, `reserved2`, as in the built-in headers.
fn number_reserved_fields(header: &mut HeaderLine) {
    let names: Vec<String> = header.fields.iter().map(|field| field.name.clone()).collect();
    if names.iter().filter(|name| *name == "reserved").count() < 2 {
        return;
    }
    let numbered = (1..).map(|number| format!("reserved{number}"));
    let free = numbered.filter(|new| !names.iter().any(|name| same_name(name, new)));
    let plain = header.fields.iter_mut().filter(|field| field.name == "reserved");
    plain.zip(free).for_each(|(field, name)| field.name = name);
}

/// Names parted by commas. After a comma, the list goes on in the next word, taken from `rest`.
fn header_list<'a>(
    mut word: Word<'a>,
    rest: &mut &[Word<'a>],
) -> Result<Vec<Word<'a>>, Diagnostic> {
    let mut names = Vec::new();
    while let (Some(listed), Some((next, after))) =
        (word.text().strip_suffix(','), rest.split_first())
    {
        names.extend(word.part(listed).split(','));
        (word, *rest) = (*next, after);
    }
    names.extend(word.split(','));
    for (place, name) in names.iter().enumerate() {
        within_limit(*name, place, MAX_DECLARED_RUN, "headers in a line")?;
        if name.text().is_empty() {
            return Err(name.error("a header's name is missing here"));
        } else if names[..place].iter().any(|earlier| name.is(earlier.text())) {
            return Err(name.error(format!("{name} is in the list twice")));
        }
    }
    Ok(names)
}

/// A name in its one spelling: in lower case, with `joiner` between its parts.
pub(super) fn name(word: Word<'_>, joiner: char) -> Result<String, Diagnostic> {
    let text = word.text();
    if text.len() > MAX_NAME_BYTES {
        return Err(
            word.error(format!("this is past the limit of {MAX_NAME_BYTES} bytes in a name"))
        );
    }
    let is_name = text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.ends_with(|last: char| last.is_ascii_alphanumeric())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
    if !is_name {
        return Err(word.error(format!("{word} is not a name")).with_help(
            "start with a letter, and go on with letters and digits, with `_` or `-` between them",
        ));
    }
    Ok(text.to_ascii_lowercase().replace(['_', '-'], joiner.encode_utf8(&mut [0; 4])))
}

/// The comment that ends a line, as text that is safe to print.
fn comment(end_of_line: &str) -> String {
    let text = end_of_line.split_once('#').map_or("", |(_, text)| text.trim_start_matches('#'));
    let words: Vec<_> = text.split_whitespace().collect();
    words.join(" ").chars().filter(|letter| !letter.is_control()).take(DOC_LETTERS).collect()
}

pub(super) fn within_limit(
    word: Word<'_>,
    earlier: usize,
    limit: usize,
    what: &str,
) -> Result<(), Diagnostic> {
    if earlier < limit {
        return Ok(());
    }
    Err(word.error(format!("this is past the limit of {limit} {what}")))
}

fn not_a_statement(word: Word<'_>, has_width: bool) -> Diagnostic {
    if has_width {
        return word
            .error(format!("the field {word} belongs to no header"))
            .with_help("a header's fields come right after its `header NAME` line");
    }
    word.error(format!("a line cannot start with {word}")).with_nearest(
        word.text(),
        ["header", "kind", "payload"],
        "start it with header, kind or payload, or with # for a comment",
    )
}

pub(super) fn stray(word: Word<'_>) -> Diagnostic {
    word.error(format!("{word} does not belong here"))
}

pub(super) fn twice(word: Word<'_>) -> Diagnostic {
    word.error(format!("{word} is declared twice"))
        .with_help("names ignore letter case, dashes and underscores")
}
