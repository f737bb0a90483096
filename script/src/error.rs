//! Why a script stopped, and where.

use std::fmt;
use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ibraw_packets::Diagnostic;

/// Whose fault it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The device did not do what was expected.
    Failed,
    /// The script is wrong, or past a limit.
    Invalid,
    /// The port cannot go on.
    Port,
    /// A file cannot be written.
    File,
    /// Nobody's: the script does not apply to this device. The message says why.
    Skipped,
}

/// A line of a script, or the text given to a method of [`Session`](crate::Session).
#[derive(Clone, Debug)]
pub struct Line {
    pub(crate) origin: Option<(Arc<PathBuf>, usize)>,
    pub(crate) text: Arc<str>,
}

impl Line {
    /// The script's path and the line's number in it, from 1.
    pub fn origin(&self) -> Option<(&Path, usize)> {
        self.origin.as_ref().map(|(path, number)| (path.as_path(), *number))
    }

    /// The line as it was written.
    pub fn text(&self) -> &str {
        &self.text
    }
}

/// A failed expectation, a mistake in a script, or a port's failure.
///
/// It prints as the whole report, with `{:?}` too, so that `?` and `unwrap` in a test show it.
#[derive(Clone)]
pub struct Error(Box<Parts>);

#[derive(Clone)]
struct Parts {
    kind: ErrorKind,
    diagnostic: Diagnostic,
    lines: Vec<Line>,
    details: String,
    missing_variable: Option<String>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

// The source is only ever read, so a panic cannot leave it half changed.
impl UnwindSafe for Error {}
impl RefUnwindSafe for Error {}

impl Error {
    /// An error about the whole statement.
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self::of(kind, Diagnostic::new(0..usize::MAX, message))
    }

    pub(crate) fn of(kind: ErrorKind, diagnostic: Diagnostic) -> Self {
        Self(Box::new(Parts {
            kind,
            diagnostic,
            lines: Vec::new(),
            details: String::new(),
            missing_variable: None,
            source: None,
        }))
    }

    pub(crate) fn with_source(
        mut self,
        source: impl std::error::Error + Send + Sync + 'static,
    ) -> Self {
        self.0.source = Some(Arc::new(source));
        self
    }

    pub(crate) fn for_lack_of(mut self, variable: &str) -> Self {
        self.0.missing_variable = Some(variable.to_owned());
        self
    }

    pub(crate) fn with_details(mut self, details: &str) -> Self {
        self.0.details.push_str(details);
        self
    }

    pub(crate) fn map_span(mut self, map: impl FnOnce(Range<usize>) -> Range<usize>) -> Self {
        let span = map(self.0.diagnostic.span());
        self.0.diagnostic = self.0.diagnostic.with_span(span);
        self
    }

    /// Names the line at fault or, if that is known, an `include` that led to it.
    pub(crate) fn within(mut self, line: &Line) -> Self {
        self.0.lines.push(line.clone());
        self
    }

    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What went wrong. Its span lies in the first of [`Error::lines`].
    pub fn diagnostic(&self) -> &Diagnostic {
        &self.0.diagnostic
    }

    /// The line at fault, then each `include` that led to it.
    pub fn lines(&self) -> &[Line] {
        &self.0.lines
    }

    /// Whole lines of text: the expected and received fields side by side, and notes.
    pub fn details(&self) -> &str {
        &self.0.details
    }

    /// The variable that the caller would have to set for the script to get further.
    pub fn missing_variable(&self) -> Option<&str> {
        self.0.missing_variable.as_deref()
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::of(ErrorKind::Invalid, diagnostic)
    }
}

impl From<ibraw_rawqp::Error> for Error {
    fn from(error: ibraw_rawqp::Error) -> Self {
        Self::new(ErrorKind::Port, error.to_string()).with_source(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 300;
        write!(out, "{}", self.diagnostic())?;
        for line in self.lines() {
            out.write_str("\n  at ")?;
            if let Some((path, number)) = line.origin() {
                write!(out, "{}:{number}: ", path.display())?;
            }
            let text = line.text().trim().chars().take(SHOWN);
            write!(
                out,
                "{}",
                text.map(|it| if it.is_control() { ' ' } else { it }).collect::<String>()
            )?;
        }
        self.details().lines().try_for_each(|line| write!(out, "\n{line}"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        let own = self.0.source.as_deref().map(|source| source as _);
        own.or_else(|| self.0.diagnostic.source())
    }
}
