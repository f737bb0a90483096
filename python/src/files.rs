//! Capture files.

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use ibraw_captures::AxisBus;
use ibraw_engine::Recorder;
use ibraw_packets::{Filter, Link};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::convert::{Arg, bytes_of, exclusive, job, lock};
use crate::error::{OrRaise, invalid};
use crate::packet::{Packet, for_each_record};

/// The files that readers have open, so that no writer destroys one.
static INPUTS: Mutex<Vec<Weak<PathBuf>>> = Mutex::new(Vec::new());

/// Reads through Python, which releases the GIL and raises on Ctrl-C while a pipe is silent.
struct Stream {
    read: Py<PyAny>,
    /// The file, if it was opened here and is to be closed here.
    opened: Option<(Py<PyAny>, Arc<PathBuf>)>,
}

impl Stream {
    fn open(source: &Bound<'_, PyAny>) -> PyResult<Self> {
        // `read1` does not wait for a full buffer.
        if let Some(read) = source.getattr_opt("read1")?.or(source.getattr_opt("read")?) {
            return Ok(Self { read: read.unbind(), opened: None });
        }
        let path = Arc::new(std::path::absolute(source.extract::<PathBuf>()?)?);
        let file = source.py().import("io")?.call_method1("FileIO", (source,))?;
        let mut inputs = lock(&INPUTS);
        inputs.retain(|input| input.strong_count() > 0);
        inputs.push(Arc::downgrade(&path));
        drop(inputs);
        Ok(Self { read: file.getattr("read")?.unbind(), opened: Some((file.unbind(), path)) })
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = |py: Python<'_>| -> PyResult<usize> {
            py.check_signals()?;
            let chunk = self.read.bind(py).call1((buffer.len(),))?;
            let chunk = bytes_of(&chunk)?;
            let place = buffer.get_mut(..chunk.len());
            place
                .ok_or_else(|| invalid("read() gave more than was asked for"))?
                .copy_from_slice(&chunk);
            Ok(chunk.len())
        };
        Python::attach(read).map_err(io::Error::other)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if let Some((file, _)) = &self.opened {
            // Closing a file that was only read loses nothing, even if it fails.
            Python::try_attach(|py| _ = file.call_method0(py, "close"));
        }
    }
}

/// Reads a pcap, pcapng, ERF or hex capture, plain or compressed, from a path or a binary file.
#[pyfunction]
#[pyo3(signature = (source, /, *, link = None, filter = None))]
pub(crate) fn read(
    source: &Bound<'_, PyAny>,
    link: Option<&Bound<'_, PyAny>>,
    filter: Option<&str>,
) -> PyResult<Reader> {
    let filter = filter.map(Filter::parse).transpose().or_raise()?;
    let name = source.to_string();
    let mut reader = in_file(&name, ibraw_captures::Reader::new(Stream::open(source)?))?;
    if let Some(link) = link {
        let text = link.to_string();
        reader = match text.starts_with("axis:") {
            true => in_file(&name, reader.with_axis(text.parse::<AxisBus>().or_raise()?))?,
            false => reader.with_link(link.extract::<Arg<Link>>()?.0),
        };
    }
    Ok(Reader { reader: Mutex::new(Some(reader)), name, filter })
}

/// Puts the file's name before a fault in its contents.
fn in_file<T>(name: &str, result: Result<T, ibraw_captures::ReadError>) -> PyResult<T> {
    result.or_raise().map_err(|error| {
        Python::attach(|py| match error.is_instance_of::<pyo3::exceptions::PyValueError>(py) {
            true => invalid(format!("{name}: {}", error.value(py))),
            false => error,
        })
    })
}

/// The packets of a capture. Damage raises ValueError after the last whole packet.
#[pyclass(module = "ibraw")]
pub(crate) struct Reader {
    reader: Mutex<Option<ibraw_captures::Reader>>,
    name: String,
    filter: Option<Filter>,
}

#[pymethods]
impl Reader {
    fn __iter__(slf: PyRef<'_, Self>) -> PyRef<'_, Self> {
        slf
    }

    fn __next__(&mut self) -> PyResult<Option<Packet>> {
        while let Some(reader) = exclusive(&mut self.reader) {
            let number = reader.frames_read() + 1;
            let passes = |record| {
                let packet = || ibraw_packets::Packet::new(record);
                self.filter.as_ref().is_none_or(|filter| filter.matches(number, &packet()))
            };
            match reader.next_record() {
                Ok(Some(record)) if passes(record) => return Ok(Some(record.into())),
                Ok(Some(_)) => {}
                ending => {
                    let ending = in_file(&self.name, ending.map(|_| None));
                    self.close();
                    return ending;
                }
            }
        }
        Ok(None)
    }

    /// Closes the file. Its end does so too.
    fn close(&mut self) {
        *exclusive(&mut self.reader) = None;
    }

    fn __enter__(slf: PyRef<'_, Self>) -> PyRef<'_, Self> {
        slf
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&mut self, _exception: &Bound<'_, PyTuple>) {
        self.close();
    }
}

/// A capture file in the format of its name: `.pcapng`, `.hex`, and otherwise pcap.
#[pyclass(module = "ibraw")]
pub(crate) struct Writer {
    recorder: Mutex<Option<Recorder>>,
}

impl Writer {
    fn recorder(&mut self) -> PyResult<&mut Recorder> {
        exclusive(&mut self.recorder).as_mut().ok_or_else(|| invalid("the file is closed"))
    }
}

#[pymethods]
impl Writer {
    #[new]
    fn new(path: PathBuf) -> PyResult<Self> {
        let job = job();
        let inputs: Vec<_> = lock(&INPUTS).iter().filter_map(Weak::upgrade).collect();
        inputs.iter().try_for_each(|input| job.reads(&**input)).or_raise()?;
        Ok(Self { recorder: Mutex::new(Some(Recorder::new(path, &job).or_raise()?)) })
    }

    /// Appends a packet, or each of an iterable, and returns how many.
    fn write(&mut self, packets: &Bound<'_, PyAny>) -> PyResult<u64> {
        let (recorder, mut count) = (self.recorder()?, 0);
        for_each_record(packets, Link::ETHERNET, |record| {
            count += 1;
            recorder.write(record).or_raise()
        })?;
        Ok(count)
    }

    /// Lets a reader see every packet so far.
    fn flush(&mut self, py: Python<'_>) -> PyResult<()> {
        let recorder = self.recorder()?;
        py.detach(|| recorder.flush()).or_raise()
    }

    /// Closes the file. With no packets it is a valid, empty capture.
    fn close(&mut self, py: Python<'_>) -> PyResult<()> {
        let recorder = exclusive(&mut self.recorder).take();
        py.detach(|| recorder.map(Recorder::finish).transpose()).map(drop).or_raise()
    }

    fn __enter__(slf: PyRef<'_, Self>) -> PyRef<'_, Self> {
        slf
    }

    #[pyo3(signature = (*exception))]
    fn __exit__(&mut self, exception: &Bound<'_, PyTuple>) -> PyResult<()> {
        // A failure before the first packet leaves an old file whole.
        if exception.iter().any(|part| !part.is_none()) {
            *exclusive(&mut self.recorder) = None;
        }
        self.close(exception.py())
    }
}
