//! Checks a header file against all that is known already, and registers it.

use std::mem::discriminant;
use std::sync::{Mutex, PoisonError};

use super::syntax::within_limit;
use super::{FieldLine, HeaderFile, HeaderLine, KindLine, MAX_DECLARED_HEADER_BYTES, PayloadLine};
use crate::dissect::payload::{self, PayloadRule};
use crate::headers::Opcode;
use crate::language::{Diagnostic, SETTINGS, Selector, Word};
use crate::layout::{Field, Layout, Shape, Slot, same_name};
use crate::registry::{self, DeclaredKind, MAX_DECLARED_HEADERS, MAX_PAYLOAD_RULES, Pending};
use crate::{Filter, Kind};

/// Besides the settings and the facts of a frame, the words that filters and JSON use.
const TAKEN_WORDS: [&str; 10] = [
    "and",
    "or",
    "not",
    "if",
    "unknown",
    "captured_len",
    "reconstructed",
    "stop",
    "rel_psn",
    "transmission",
];

/// Bounds what a process leaks by trying one faulty file after another.
const MAX_LEAKED: usize = 4096;

/// All that was leaked. A file's filters need its layouts, so a file that is then refused has
/// leaked them too; they are used again when it is mended.
struct Leaked {
    layouts: Vec<&'static Layout>,
    kinds: Vec<&'static DeclaredKind>,
}

/// Its holder is also the registry's one writer.
static LEAKED: Mutex<Leaked> = Mutex::new(Leaked { layouts: Vec::new(), kinds: Vec::new() });

pub(super) fn declare(file: &HeaderFile<'_>) -> Result<(), Diagnostic> {
    let mut leaked = LEAKED.lock().unwrap_or_else(PoisonError::into_inner);
    let mut pending = Pending::default();
    for (word, header) in &file.headers {
        if is_new_header(*word, header)? {
            let earlier = registry::layouts().count() + pending.layouts.len();
            within_limit(*word, earlier, MAX_DECLARED_HEADERS, "headers")?;
            pending.layouts.push(leaked.layout(*word, header)?);
        }
    }
    for kind in &file.kinds {
        let headers = pending.visible_to(|| extension_headers(kind))?;
        if is_new_kind(kind, &headers)? {
            pending.kinds.push(leaked.kind(kind, headers)?);
        }
    }
    let mut rules: Vec<PayloadRule> = Vec::new();
    for line in &file.payloads {
        let rule = pending.visible_to(|| payload_rule(line))?;
        if !payload::RULES.iter().chain(&rules).any(|earlier| earlier.repeats(&rule)) {
            let earlier = payload::RULES.iter().count() + rules.len();
            within_limit(line.keyword, earlier, MAX_PAYLOAD_RULES, "payload lines")?;
            rules.push(rule);
        }
    }
    pending.register();
    rules.into_iter().for_each(PayloadRule::register);
    Ok(())
}

fn refuse_taken(word: Word<'_>) -> Result<(), Diagnostic> {
    let settings = SETTINGS.iter().map(|(name, _)| *name);
    if settings.chain(Selector::facts()).chain(TAKEN_WORDS).any(|taken| word.is(taken)) {
        return Err(rename(word, "is a word of the frame language"));
    }
    Ok(())
}

fn rename(word: Word<'_>, problem: &str) -> Diagnostic {
    word.error(format!("{word} {problem}")).with_help("choose another name")
}

fn is_new_header(word: Word<'_>, header: &HeaderLine) -> Result<bool, Diagnostic> {
    refuse_taken(word)?;
    match Layout::named(&header.name).next() {
        // In a filter, a name on its own means the header, which would hide the kind.
        None if Kind::named(&header.name).is_some_and(|kind| !is_declared(kind)) => {
            Err(rename(word, "is a built-in kind"))
        }
        None => Ok(true),
        Some(earlier) if !earlier.is_declared() => Err(rename(word, "is a built-in header")),
        Some(earlier) if header.describes(earlier) => Ok(false),
        Some(_) => Err(rename(word, "was declared earlier, with other fields")),
    }
}

fn is_declared(kind: Kind) -> bool {
    matches!(kind, Kind::Packet(opcode) if opcode.is_declared())
}

fn is_new_kind(kind: &KindLine<'_>, headers: &[&'static Layout]) -> Result<bool, Diagnostic> {
    refuse_taken(kind.word)?;
    let (opcode_word, opcode) = kind.opcode;
    if let Some(name) = Opcode(opcode).name() {
        return Err(opcode_word
            .error(format!("the specification defines this opcode: it is {name}"))
            .with_help("for a header of your own in such packets, write payload NAME if FILTER"));
    }
    match (registry::kind(opcode), Kind::named(&kind.name)) {
        (None, None) => Ok(true),
        (None, Some(_)) => Err(rename(kind.word, "is already a kind")),
        (Some(earlier), _) if same_name(earlier.name, &kind.name) && earlier.headers == headers => {
            Ok(false)
        }
        (Some(earlier), _) => {
            let headers: Vec<_> = earlier.headers.iter().map(|layout| layout.name).collect();
            Err(opcode_word.error(format!(
                "this opcode was declared earlier, as {} with headers={}",
                earlier.name,
                headers.join(",")
            )))
        }
    }
}

/// The header that `word` names, among `allowed`.
fn header_among(
    word: Word<'_>,
    allowed: impl Iterator<Item = &'static Layout> + Clone,
    which: &str,
) -> Result<&'static Layout, Diagnostic> {
    allowed.clone().find(|layout| word.is(layout.name)).ok_or_else(|| {
        if Layout::named(word.text()).next().is_some() {
            return word
                .error(format!("{word} cannot stand here"))
                .with_help(format!("use {which}"));
        }
        let names = allowed.map(|layout| layout.name);
        let error = word.error(format!("there is no header {word}"));
        error.with_nearest(word.text(), names, "declare it with header NAME")
    })
}

fn size(headers: &[&Layout]) -> usize {
    headers.iter().map(|layout| layout.size()).sum()
}

fn extension_headers(kind: &KindLine<'_>) -> Result<Vec<&'static Layout>, Diagnostic> {
    let allowed = registry::layouts().chain(Opcode::all().flat_map(Opcode::headers).copied());
    let which = "your own headers, and those that follow a BTH, such as reth and aeth";
    let headers = kind.headers.iter().map(|word| header_among(*word, allowed.clone(), which));
    let headers = headers.collect::<Result<Vec<_>, _>>()?;
    let size = size(&headers);
    if !size.is_multiple_of(4) {
        let message = format!("the headers of {} add up to {size} bytes", kind.word);
        return Err(kind.word.error(message).with_help(format!(
            "packets are made of words of 4 bytes: add `reserved {}` to a header",
            (size.next_multiple_of(4) - size) * 8
        )));
    }
    Ok(headers)
}

fn payload_rule(line: &PayloadLine<'_>) -> Result<PayloadRule, Diagnostic> {
    let own = |word: &Word<'_>| header_among(*word, registry::layouts(), "a header of your own");
    let headers = line.headers.iter().map(own).collect::<Result<Vec<_>, _>>()?;
    if size(&headers) > MAX_DECLARED_HEADER_BYTES {
        return Err(line.keyword.error(format!(
            "these headers are past the limit of {MAX_DECLARED_HEADER_BYTES} bytes in a payload line"
        )));
    }
    let Some(text) = line.filter else {
        return Ok(PayloadRule { headers, condition: String::new(), applies: Box::new(|_| true) });
    };
    let filter = Filter::parse_word(text)?;
    if filter.selectors().contains(&Selector::Frame) {
        return Err(text
            .error("a frame's number cannot decide its headers")
            .with_help("test its fields, such as bth.dest_qp == 0x11"));
    }
    let applies = Box::new(move |packet: &crate::Packet<'_>| filter.matches(0, packet));
    Ok(PayloadRule { headers, condition: text.text().to_owned(), applies })
}

impl Leaked {
    fn has_room(&self, word: Word<'_>) -> Result<(), Diagnostic> {
        let count = self.layouts.len() + self.kinds.len();
        within_limit(word, count, MAX_LEAKED, "different declarations that one process has tried")
    }

    fn layout(
        &mut self,
        word: Word<'_>,
        header: &HeaderLine,
    ) -> Result<&'static Layout, Diagnostic> {
        if let Some(layout) = self.layouts.iter().find(|layout| header.describes(layout)) {
            return Ok(layout);
        }
        self.has_room(word)?;
        let layout = header.leak();
        self.layouts.push(layout);
        Ok(layout)
    }

    fn kind(
        &mut self,
        line: &KindLine<'_>,
        headers: Vec<&'static Layout>,
    ) -> Result<&'static DeclaredKind, Diagnostic> {
        let wanted = (line.name.as_str(), line.opcode.1, &headers[..]);
        if let Some(kind) = self.kinds.iter().find(|it| (it.name, it.opcode, it.headers) == wanted)
        {
            return Ok(kind);
        }
        self.has_room(line.word)?;
        let kind = Box::leak(Box::new(DeclaredKind {
            name: line.name.clone().leak(),
            opcode: line.opcode.1,
            headers: headers.leak(),
        }));
        self.kinds.push(kind);
        Ok(kind)
    }
}

impl HeaderLine {
    /// Whether `layout` is this header in all but its comments.
    fn describes(&self, layout: &Layout) -> bool {
        self.name == layout.name
            && self.fields.len() == layout.fields.len()
            && self.fields.iter().zip(layout.fields).all(|(line, field)| line.describes(field))
    }

    fn leak(&self) -> &'static Layout {
        let (mut fields, mut defaults, mut offset) = (Vec::new(), vec![0; self.bits() / 8], 0);
        for line in &self.fields {
            let field = line.leak(offset);
            if !line.shape.is_string() {
                field.write(&mut defaults, offset, line.default);
            }
            fields.push(field);
            offset += line.width;
        }
        Box::leak(Box::new(Layout {
            name: self.name.clone().leak(),
            doc: if self.doc.is_empty() { "From a header file." } else { self.doc.clone().leak() },
            fields: fields.leak(),
            subfields: &[],
            defaults: defaults.leak(),
            repeats: false,
            slot: Slot::SHARED,
        }))
    }
}

impl FieldLine {
    fn describes(&self, field: &Field) -> bool {
        let same_shape = match field.shape {
            Shape::Named(names) => self
                .names
                .iter()
                .map(|(name, value)| (name.as_str(), *value))
                .eq(names.iter().copied()),
            shape => self.names.is_empty() && discriminant(&shape) == discriminant(&self.shape),
        };
        same_shape
            && self.little_endian == field.little_endian
            && (&*self.name, self.width, self.default) == (field.name, field.width, field.default)
    }

    fn leak(&self, offset: usize) -> Field {
        let names = self.names.iter().map(|(name, value)| (&*name.clone().leak(), *value));
        let names: Vec<_> = names.collect();
        Field {
            name: self.name.clone().leak(),
            aliases: &[],
            doc: self.doc.clone().leak(),
            offset,
            width: self.width,
            elements: None,
            shape: if names.is_empty() { self.shape } else { Shape::Named(names.leak()) },
            little_endian: self.little_endian,
            derived: false,
            default: self.default,
            components: 0,
        }
    }
}
