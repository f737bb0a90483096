//! Python's values as arguments, and the plain results that go back.

use std::borrow::Cow;
use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ibraw_engine::{Event, Job};
use ibraw_packets::language::{Word, parse_duration, parse_link};
use ibraw_packets::{Link, Mac, Route};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyMemoryView, PyString};

use crate::error::{OrRaise, invalid};

/// Makes one of the data classes of `ibraw._results`, from keyword arguments.
macro_rules! result {
    ($py:expr, $class:literal, { $($name:ident: $value:expr),* $(,)? }) => {{
        let fields = pyo3::types::PyDict::new($py);
        $(fields.set_item(stringify!($name), $value)?;)*
        $py.import("ibraw._results")?.getattr($class)?.call((), Some(&fields))
    }};
}
pub(crate) use result;

/// An argument, converted so that a bad value is a `ValueError` that quotes it.
pub(crate) struct Arg<T>(pub(crate) T);

macro_rules! argument {
    ($($target:ty),* => |$value:ident| $convert:expr) => {$(
        impl FromPyObject<'_, '_> for Arg<$target> {
            type Error = PyErr;

            fn extract($value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
                $convert.map(Arg)
            }
        }
    )*};
}

argument!(u8, u16, u32, u64, usize => |value| unsigned(&value));
argument!(Duration => |value| duration(&value));
argument!(Link => |value| parse_link(Word::new(&value.str()?.to_cow()?)).or_raise());
argument!(IpAddr => |value| address(&value, "an IP address", |text| text.parse().ok()));
argument!(Mac => |value| address(&value, "a MAC address such as 02:00:00:00:00:01", Mac::parse));

/// The value of an optional argument.
pub(crate) fn given<T>(argument: Option<Arg<T>>) -> Option<T> {
    argument.map(|argument| argument.0)
}

fn unsigned<T: for<'a, 'py> FromPyObject<'a, 'py, Error = PyErr>>(
    value: &Bound<'_, PyAny>,
) -> PyResult<T> {
    value.extract().map_err(|error: PyErr| {
        if error.is_instance_of::<PyTypeError>(value.py()) {
            return error;
        }
        invalid(format!("{value} is not an unsigned number of {} bits", 8 * size_of::<T>()))
    })
}

fn duration(value: &Bound<'_, PyAny>) -> PyResult<Duration> {
    if let Ok(text) = value.cast::<PyString>() {
        return parse_duration(Word::new(&text.to_cow()?)).or_raise();
    }
    let seconds = match value.getattr_opt("total_seconds")? {
        Some(total_seconds) => total_seconds.call0()?.extract()?,
        None => value.extract()?,
    };
    Duration::try_from_secs_f64(seconds).map_err(|_| {
        invalid(format!("{value} is not a time; give seconds, or text such as '20us'"))
    })
}

fn address<T>(value: &Bound<'_, PyAny>, what: &str, parse: fn(&str) -> Option<T>) -> PyResult<T> {
    parse(&value.str()?.to_cow()?).ok_or_else(|| invalid(format!("{value:?} is not {what}")))
}

/// A time, given as seconds, a `timedelta` or text such as `'20us'`, in nanoseconds.
#[pyfunction]
pub(crate) fn nanoseconds(time: Arg<Duration>) -> u128 {
    time.0.as_nanos()
}

/// The bytes of a buffer, or of anything with `__bytes__`, such as scapy's packets.
pub(crate) fn bytes_of<'a>(value: &'a Bound<'_, PyAny>) -> PyResult<Cow<'a, [u8]>> {
    if let Ok(bytes) = value.cast::<PyBytes>() {
        return Ok(bytes.as_bytes().into());
    } else if let Ok(bytes) = value.cast::<PyByteArray>() {
        return Ok(bytes.to_vec().into());
    } else if !is_bytes(value) {
        return Err(PyTypeError::new_err(format!(
            "expected bytes, and got {}",
            value.get_type().name()?
        )));
    }
    let copy = value.py().get_type::<PyBytes>().call1((value,))?;
    Ok(copy.cast::<PyBytes>()?.as_bytes().to_vec().into())
}

/// Whether [`bytes_of`] takes it. `bytes()` alone would take a number as a length.
pub(crate) fn is_bytes(value: &Bound<'_, PyAny>) -> bool {
    value.is_instance_of::<PyBytes>()
        || value.get_type().hasattr("__bytes__").unwrap_or(false)
        || PyMemoryView::from(value).is_ok()
}

/// The own addresses, and the next hop's.
pub(crate) fn route(ip: Option<IpAddr>, mac: Option<Mac>, next_hop: Option<Mac>) -> Route {
    let mut route = Route::default();
    (route.source_ip, route.source_mac, route.next_hop) = (ip, mac, next_hop);
    route
}

/// A job whose warnings become Python's.
pub(crate) fn job() -> Job {
    Job::new().with_events(|event| {
        if let Event::Warning(text) = event {
            Python::attach(|py| {
                let warned = py.import("warnings").and_then(|it| it.call_method1("warn", (text,)));
                warned.err().into_iter().for_each(|error| error.write_unraisable(py, None));
            });
        }
    })
}

/// Python has already seen any panic, as an exception.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Lets a class hold a value that is `Send` but not `Sync`. Python's borrow check is the real lock.
pub(crate) fn exclusive<T>(mutex: &mut Mutex<T>) -> &mut T {
    mutex.get_mut().unwrap_or_else(PoisonError::into_inner)
}

/// One string, or each of an iterable.
pub(crate) fn strings(value: &Bound<'_, PyAny>) -> PyResult<Vec<String>> {
    if value.is_instance_of::<PyString>() {
        return Ok(vec![value.extract()?]);
    }
    value.try_iter()?.map(|each| each?.extract()).collect()
}
