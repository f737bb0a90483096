//! The libraries' errors as Python's exceptions.

use std::error::Error;
use std::io;

use pyo3::exceptions::{PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

pyo3::import_exception!(ibraw._results, ExpectationFailed);
pyo3::import_exception!(ibraw._results, Skipped);

/// Turns a library's error into the exception that fits its cause.
pub(crate) trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T, E: Error + 'static> OrRaise<T> for Result<T, E> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| Python::attach(|py| exception(py, &error)))
    }
}

pub(crate) fn invalid(message: impl Into<String>) -> PyErr {
    PyValueError::new_err(message.into())
}

fn exception(py: Python<'_>, error: &(dyn Error + 'static)) -> PyErr {
    let message = match error.downcast_ref::<ibraw_engine::Error>() {
        Some(error) => error.with_causes(),
        None if error.is::<ibraw_captures::WriteError>() => {
            error.source().map_or_else(|| error.to_string(), |source| format!("{error}: {source}"))
        }
        None => error.to_string(),
    };
    for cause in std::iter::successors(Some(error), |error| hidden_cause(*error)) {
        if let Some(cause) = cause.downcast_ref::<ibraw_rawqp::Error>() {
            return port_exception(py, cause, message);
        } else if let Some(cause) = cause.downcast_ref::<io::Error>() {
            if let Some(raised) = cause.get_ref().and_then(|inner| inner.downcast_ref::<PyErr>()) {
                return raised.clone_ref(py);
            } else if let Some(errno) = cause.raw_os_error() {
                return PyOSError::new_err((errno, message));
            }
        } else if let Some(cause) = cause.downcast_ref::<ibraw_script::Error>() {
            match cause.kind() {
                ibraw_script::ErrorKind::Failed => return ExpectationFailed::new_err(message),
                ibraw_script::ErrorKind::Skipped => {
                    return Skipped::new_err(cause.diagnostic().message().to_owned());
                }
                _ => {}
            }
        } else if let Some(cause) = cause.downcast_ref::<ibraw_peer::Error>()
            && cause.kind() != ibraw_peer::ErrorKind::Invalid
        {
            return PyRuntimeError::new_err(message);
        }
    }
    invalid(message)
}

/// An error's source, or the error that it wraps transparently, which `source` passes over.
fn hidden_cause<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match (error.downcast_ref(), error.downcast_ref()) {
        (Some(ibraw_engine::Error::Port(inner)), _) => Some(inner),
        (Some(ibraw_engine::Error::Line { diagnostic, .. }), _) => Some(diagnostic),
        (_, Some(ibraw_captures::ReadError::Io(inner))) => Some(inner),
        _ => error.source(),
    }
}

/// Where no system call failed, the errno is the nearest in meaning.
fn port_exception(py: Python<'_>, error: &ibraw_rawqp::Error, message: String) -> PyErr {
    use ibraw_rawqp::ErrorKind;
    let nearest = match error.kind() {
        ErrorKind::BadName | ErrorKind::Refused if error.raw_os_error().is_none() => {
            return invalid(message);
        }
        ErrorKind::NotFound => "ENODEV",
        ErrorKind::Permission => "EPERM",
        ErrorKind::Unsupported => "EOPNOTSUPP",
        ErrorKind::Unreachable => "EHOSTUNREACH",
        _ => "EIO",
    };
    let named = || py.import("errno").ok()?.getattr(nearest).ok()?.extract().ok();
    PyOSError::new_err((error.raw_os_error().or_else(named), message))
}
