//! What an error came from, so that a caller can tell bad input from a file or a port that failed.

use std::error::Error;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

/// An error from outside this crate, such as a file's or a port's.
pub type SourceError = Box<dyn Error + Send + Sync>;

/// What went wrong, in a [`Diagnostic`](crate::Diagnostic) or a [`BuildError`](crate::BuildError).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text or the values are wrong, or past a limit.
    #[default]
    Invalid,
    /// A payload could not be opened or read. The error's source says why.
    Payload,
    /// The port could not supply addresses. The error's source says why.
    Route,
}

/// The kind and the source of an error. Two are equal if their kinds are.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cause {
    pub(crate) kind: ErrorKind,
    /// It is only ever read, so a panic cannot leave it half changed.
    source: Option<Arc<AssertUnwindSafe<SourceError>>>,
}

impl Cause {
    pub(crate) fn new(kind: ErrorKind, source: SourceError) -> Self {
        Self { kind, source: Some(Arc::new(AssertUnwindSafe(source))) }
    }

    pub(crate) fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&*self.source.as_ref()?.0)
    }
}

impl PartialEq for Cause {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind
    }
}

impl Eq for Cause {}
