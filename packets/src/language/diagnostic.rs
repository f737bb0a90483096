//! Errors that point at the words at fault.

use core::fmt;
use core::ops::Range;

use crate::ErrorKind;
use crate::cause::Cause;

/// What is wrong in a line of text, where, and what to write instead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    message: String,
    help: Option<String>,
    span: Range<usize>,
    cause: Cause,
}

impl Diagnostic {
    /// An error about the bytes `span` of the text.
    pub fn new(span: Range<usize>, message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None, span, cause: Cause::default() }
    }

    /// Adds what to write instead.
    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Suggests the candidate nearest to `typed`, or else gives `fallback` as the help.
    #[must_use]
    pub fn with_nearest<S: AsRef<str>>(
        self,
        typed: &str,
        candidates: impl IntoIterator<Item = S>,
        fallback: impl Into<String>,
    ) -> Self {
        match nearest(typed, candidates) {
            Some(name) => self.with_help(format!("did you mean `{}`?", name.as_ref())),
            None => self.with_help(fallback),
        }
    }

    /// The same error about other bytes, for text that was put together from another.
    #[must_use]
    pub fn with_span(self, span: Range<usize>) -> Self {
        Self { span, ..self }
    }

    /// Whether the text is at fault, or a file or a port that it names.
    pub fn kind(&self) -> ErrorKind {
        self.cause.kind
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What to write instead, if that is known.
    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }

    /// The bytes at fault.
    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    pub(crate) fn from_build(span: Range<usize>, error: crate::BuildError) -> Self {
        Self { message: error.message, help: error.help, span, cause: error.cause }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(out, "; {help}"))
    }
}

impl std::error::Error for Diagnostic {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.source()
    }
}

/// The candidate that `typed` is most likely a slip for, if any is close.
pub fn nearest<S: AsRef<str>>(typed: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    const LONGEST_NAME: usize = 100;
    if typed.is_empty() || typed.len() > LONGEST_NAME {
        return None;
    }
    let typed = typed.to_lowercase();
    let (letters, allowed) = (typed.chars().count(), typed.len().div_ceil(3));
    let distance = |name: &str| {
        let is_part = typed.len() >= 2 && (name.contains(&typed) || typed.starts_with(name));
        // Most of the thousands of field names are out by their length or their letters alone.
        let lacking = typed.chars().filter(|letter| !name.contains(*letter)).count();
        if !is_part && lacking.max(letters.abs_diff(name.chars().count())) > allowed {
            return None;
        }
        let slips = strsim::damerau_levenshtein(&typed, name);
        (slips <= allowed || is_part).then_some(slips)
    };
    let scored = candidates.into_iter().filter_map(|name| Some((distance(name.as_ref())?, name)));
    scored.min_by_key(|(slips, _)| *slips).map(|(_, name)| name)
}
