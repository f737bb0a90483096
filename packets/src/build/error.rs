//! Why a frame cannot be built.

use core::fmt;

use crate::cause::Cause;
use crate::layout::FieldPath;
use crate::{ErrorKind, SourceError};

/// Why a frame cannot be built, and what to change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildError {
    pub(crate) message: String,
    pub(crate) help: Option<String>,
    subject: Option<String>,
    pub(crate) cause: Cause,
}

impl BuildError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None, subject: None, cause: Cause::default() }
    }

    /// The error of a file or a port, in its own words.
    pub(crate) fn caused(kind: ErrorKind, source: SourceError) -> Self {
        let message = source.to_string();
        Self { cause: Cause::new(kind, source), ..Self::new(message) }
    }

    /// Whether the frame is at fault, or a file or a port that it needs.
    pub fn kind(&self) -> ErrorKind {
        self.cause.kind
    }

    pub(crate) fn too_wide(field: FieldPath, value: u128) -> Self {
        let (width, max) = (field.width(), field.max());
        let bits = if width == 1 { "bit" } else { "bits" };
        Self::new(format!("{value} does not fit {field}, which has {width} {bits}"))
            .help(format!("the largest value is {max} ({max:#x})"))
            .about(field)
    }

    /// Names the field or setting at fault, so that the frame language can point at its word.
    pub(crate) fn about(mut self, subject: impl fmt::Display) -> Self {
        self.subject = Some(subject.to_string());
        self
    }

    pub(crate) fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// The field or setting at fault, if it is one.
    pub fn subject(&self) -> Option<&str> {
        self.subject.as_deref()
    }
}

impl fmt::Display for BuildError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(out, "; {help}"))
    }
}

impl std::error::Error for BuildError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.source()
    }
}
