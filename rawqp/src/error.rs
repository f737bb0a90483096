//! The one error type of every route.

use std::panic::AssertUnwindSafe;
use std::{fmt, io};

/// The sort of failure, for callers that react to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text does not name a port.
    BadName,
    /// The interface, device, port or library is not there.
    NotFound,
    /// A privilege is missing.
    Permission,
    /// The device or the route cannot do this at all.
    Unsupported,
    /// The route cannot put this field or frame on the wire as it is.
    Refused,
    /// The link is down, or the destination does not answer.
    Unreachable,
    /// The kernel, the driver or the card reported a failure.
    Device,
}

/// What went wrong on a port, and what to do about it.
///
/// The message is complete: it includes the words of its source. It names a setting as
/// `` `MadOptions::allow_set` `` and a port as ``the route `eth0` ``, for a front end to reword.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    cause: String,
    fix: Option<String>,
    /// Only ever read, so a panic cannot leave it half changed.
    source: Option<AssertUnwindSafe<Box<dyn std::error::Error + Send + Sync>>>,
}

impl Error {
    /// An error with its cause.
    pub fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        Self { kind, cause: cause.into(), fix: None, source: None }
    }

    /// A failed system call, after the words that say what was tried.
    pub fn io(attempt: impl fmt::Display, error: &io::Error) -> Self {
        let kind = match error.kind() {
            io::ErrorKind::NotFound => ErrorKind::NotFound,
            io::ErrorKind::PermissionDenied => ErrorKind::Permission,
            io::ErrorKind::Unsupported => ErrorKind::Unsupported,
            _ => ErrorKind::Device,
        };
        Self::new(kind, format!("{attempt}: {error}")).caused_by(error)
    }

    /// Keeps the error behind this one.
    #[must_use]
    pub fn with_source(mut self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.source = Some(AssertUnwindSafe(Box::new(source)));
        self
    }

    /// Keeps a copy of a failed system call's error.
    pub(crate) fn caused_by(self, error: &io::Error) -> Self {
        self.with_source(match error.raw_os_error() {
            Some(number) => io::Error::from_raw_os_error(number),
            None => io::Error::new(error.kind(), error.to_string()),
        })
    }

    /// The errno of the system call that failed, if one did.
    pub fn raw_os_error(&self) -> Option<i32> {
        self.source.as_ref()?.0.downcast_ref::<io::Error>()?.raw_os_error()
    }

    /// Adds what the user can do.
    #[must_use]
    pub fn with_fix(mut self, fix: impl Into<String>) -> Self {
        self.fix = Some(fix.into());
        self
    }

    /// The sort of failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What the user can do, if that is known.
    pub fn fix(&self) -> Option<&str> {
        self.fix.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.cause)?;
        self.fix.iter().try_for_each(|fix| write!(out, "; {fix}"))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&*self.source.as_ref()?.0)
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;

    use super::*;

    #[test]
    fn an_errno_stays_an_errno() {
        let error = Error::io("trying", &io::Error::from_raw_os_error(13)).with_fix("try again");
        assert_eq!(error.raw_os_error(), Some(13));
        let source = error.source().unwrap().downcast_ref::<io::Error>().unwrap();
        assert_eq!(source.raw_os_error(), Some(13));
        assert_eq!(Error::new(ErrorKind::Refused, "no").raw_os_error(), None);
    }
}
