//! Declares the headers and kinds of a file.

use std::path::Path;

use ibraw_packets::Diagnostic;
use ibraw_packets::language::{HeaderFile, MAX_HEADER_FILE_BYTES};

use crate::{Error, Event, Job, Lines, Result};

/// Reads a header file, and makes its headers and kinds known to the whole process. Call it before
/// parsing any frame, filter or script that names them.
///
/// [`HeaderFile`] does the same for text that is already in memory.
pub fn declare_headers(path: impl AsRef<Path>, job: &Job) -> Result<()> {
    let mut lines = Lines::open(path, job)?;
    let text = lines.read_past(MAX_HEADER_FILE_BYTES)?;
    if text.len() > MAX_HEADER_FILE_BYTES {
        return Err(Error::Invalid(format!(
            "{} is past the limit of {MAX_HEADER_FILE_BYTES} bytes in a header file",
            lines.name()
        )));
    }
    let located = |mistake| in_its_line(mistake, &text, lines.name());
    let file = HeaderFile::parse(&text).map_err(located)?;
    if file.is_empty() {
        job.emit(Event::Warning(&format!("{} declares no header and no kind", lines.name())));
    }
    file.declare().map_err(located)
}

fn in_its_line(mistake: Diagnostic, text: &str, name: &str) -> Error {
    let span = mistake.span();
    let start = text[..span.start].rfind('\n').map_or(0, |end| end + 1);
    let number = text[..start].matches('\n').count() + 1;
    let line = text[start..].lines().next().unwrap_or_default();
    Error::in_line(
        mistake.with_span(span.start - start..span.end - start),
        line,
        Some((name, number)),
    )
}
