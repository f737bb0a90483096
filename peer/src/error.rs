//! Why settings or a work request cannot be used.

use std::fmt;

use ibraw_packets::BuildError;

/// Why settings or a work request cannot be used, and what to change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    source: Option<Box<BuildError>>,
}

/// The sort of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A value is wrong, or does not fit the others.
    Invalid,
    /// A queue or a table is at its limit.
    Full,
    /// The QP does not exist, is not connected, or is in the error state.
    QpNotReady,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self::of_kind(ErrorKind::Invalid, message)
    }

    pub(crate) fn of_kind(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), source: None }
    }

    /// Refuses a `value` above `max`.
    pub(crate) fn at_most(name: &str, value: impl Into<u64>, max: u32) -> Result<(), Self> {
        let value = value.into();
        if value <= max.into() {
            return Ok(());
        }
        Err(Self::new(format!("{name} is {value}, and the largest is {max} ({max:#x})")))
    }

    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl From<BuildError> for Error {
    fn from(error: BuildError) -> Self {
        Self { kind: ErrorKind::Invalid, message: error.to_string(), source: Some(error.into()) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}
