//! Ports. Every wait releases the GIL, and looks for Ctrl-C.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ibraw_engine::{BATCH_FRAMES, Host, Job};
use ibraw_packets::language::link_name;
use ibraw_packets::{Batch, Link};
use ibraw_rawqp::{Options, PortInfo, PortName};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};

use crate::build::Recipe;
use crate::convert::{Arg, given, lock};
use crate::error::{OrRaise, invalid};
use crate::packet::{Packet, for_each_record};

/// The longest that a wait keeps the port from other threads, or leaves a signal unseen.
pub(crate) const SLICE: Duration = Duration::from_millis(10);

/// An open port, which threads and sessions take turns on.
pub(crate) struct Shared {
    /// Whoever waits for the port holds this, so that a thread which receives in a loop cannot
    /// take the port straight back.
    next_turn: Mutex<()>,
    open: Mutex<Option<Open>>,
    pub(crate) info: PortInfo,
}

pub(crate) struct Open {
    pub(crate) port: Box<dyn ibraw_rawqp::Port>,
    /// Frames that came in one batch with one that was asked for.
    pub(crate) waiting: VecDeque<Packet>,
    /// Keeps the host from answering RoCE with ICMP errors.
    _guard: Option<Box<dyn Send>>,
}

impl Shared {
    /// `None` if the port is closed. Call it without the GIL.
    pub(crate) fn with<T>(&self, visit: impl FnOnce(&mut Open) -> T) -> Option<T> {
        self.take_turn().as_mut().map(visit)
    }

    fn take_turn(&self) -> std::sync::MutexGuard<'_, Option<Open>> {
        let _next = lock(&self.next_turn);
        lock(&self.open)
    }
}

/// A way to the wire. Iterating over it waits for packets until it is closed.
#[pyclass(frozen, module = "ibraw")]
pub(crate) struct Port(pub(crate) Arc<Shared>);

/// Opens a port such as `eth0`, `xdp:eth0` or `mad:mlx5_0/1`.
#[pyfunction]
#[pyo3(signature = (
    name, /, *, receive = true, monitor = false, all_traffic = false, snaplen = None, **route
))]
pub(crate) fn open(
    py: Python<'_>,
    name: &str,
    receive: bool,
    monitor: bool,
    all_traffic: bool,
    snaplen: Option<Arg<u32>>,
    route: Option<&Bound<'_, PyDict>>,
) -> PyResult<Port> {
    let name: PortName = name.parse().or_raise()?;
    let mut options = match (receive, monitor) {
        (true, false) => Options::endpoint(),
        (true, true) => Options::monitor(),
        (false, false) if !all_traffic && snaplen.is_none() => Options::sender(),
        (false, _) => return Err(invalid("monitor, all_traffic and snaplen need receive=True")),
    };
    (options.all_traffic, options.snaplen) = (all_traffic, given(snaplen));
    for (keyword, value) in route.into_iter().flatten() {
        set_route_option(&mut options, &name, &keyword.to_string(), &value)?;
    }
    let port = py.detach(|| ibraw_rawqp::open(&name, &options)).or_raise()?;
    let is_endpoint = matches!(name, PortName::Interface(_)) && receive && !monitor;
    Ok(Port::new(port, if is_endpoint { icmp_guard()? } else { None }))
}

fn set_route_option(
    options: &mut Options,
    port: &PortName,
    keyword: &str,
    value: &Bound<'_, PyAny>,
) -> PyResult<()> {
    use PortName::{Mad, Rc, Sniff, Ud};
    let (time, count) = (|| value.extract::<Arg<Duration>>(), || value.extract::<Arg<u8>>());
    match (port, keyword) {
        (Mad { .. }, "allow_set") => options.mad.allow_set = value.extract()?,
        (Mad { .. }, "timeout") => options.mad.timeout = time()?.0,
        (Mad { .. }, "retries") => options.mad.retries = count()?.0.into(),
        (Rc { .. }, "timeout") => options.connected.timeout = time()?.0,
        (Rc { .. }, "retries") => options.connected.retries = count()?.0,
        (Ud { .. }, "qkey") => options.ud.qkey = value.extract::<Arg<u32>>()?.0,
        (Ud { .. }, "pkey") => options.ud.pkey = Some(value.extract::<Arg<u16>>()?.0),
        (Sniff { .. }, "allow_firmware_command") => {
            options.sniff.allow_firmware_command = value.extract()?;
        }
        _ => {
            return Err(PyTypeError::new_err(format!("the port {port} has no option `{keyword}`")));
        }
    }
    Ok(())
}

fn icmp_guard() -> PyResult<Option<Box<dyn Send>>> {
    #[cfg(target_os = "linux")]
    return Ok(Some(Box::new(ibraw_rawqp::IcmpGuard::hold().or_raise()?)));
    #[cfg(not(target_os = "linux"))]
    Ok(None)
}

/// Two ports in memory, at 192.0.2.1 and 192.0.2.2. Each receives what the other sends.
#[pyfunction]
#[pyo3(signature = (link = None))]
pub(crate) fn pair(link: Option<Arg<Link>>) -> (Port, Port) {
    let (near, far) = ibraw_rawqp::memory::pair(given(link).unwrap_or(Link::ETHERNET));
    (Port::new(Box::new(near), None), Port::new(Box::new(far), None))
}

impl Port {
    fn new(port: Box<dyn ibraw_rawqp::Port>, guard: Option<Box<dyn Send>>) -> Self {
        let info = port.info().clone();
        let open = Open { port, waiting: VecDeque::new(), _guard: guard };
        Self(Arc::new(Shared { next_turn: Mutex::new(()), open: Mutex::new(Some(open)), info }))
    }

    fn with<T: Send, E: std::error::Error + Send + 'static>(
        &self,
        py: Python<'_>,
        visit: impl FnOnce(&mut dyn ibraw_rawqp::Port) -> Result<T, E> + Send,
    ) -> PyResult<T> {
        py.check_signals()?;
        py.detach(|| self.0.with(|open| visit(&mut *open.port))).ok_or_else(closed)?.or_raise()
    }

    fn send_text(&self, py: Python<'_>, recipe: &Recipe) -> PyResult<usize> {
        let job = Job::new();
        recipe.lines.iter().try_for_each(|line| self.0.info.admit(line.names())).or_raise()?;
        let mut lines = self.with(py, |port| recipe.start(&mut Host::new(Some(port), &job)))?;
        let mut sent = 0;
        while !lines.is_done() {
            let batch = self.with(py, |port| lines.next_batch(&mut Host::new(Some(port), &job)))?;
            self.with(py, |port| port.send(&batch))?;
            sent += batch.len();
        }
        Ok(sent)
    }

    fn send_packets(&self, packets: &Bound<'_, PyAny>) -> PyResult<usize> {
        let (py, mut batch, mut sent) = (packets.py(), Batch::new(), 0);
        // A generator may pause between its packets, so only a list's are gathered.
        let size = if packets.hasattr("__len__")? { BATCH_FRAMES } else { 1 };
        for_each_record(packets, self.0.info.link, |record| {
            batch.push(record);
            sent += 1;
            if batch.len() == size {
                self.with(py, |port| port.send(&batch))?;
                batch.clear();
            }
            Ok(())
        })?;
        self.with(py, |port| if batch.is_empty() { Ok(()) } else { port.send(&batch) })?;
        Ok(sent)
    }

    /// The outer `None` is a closed port, and the inner one a timeout.
    fn wait(&self, py: Python<'_>, timeout: Option<Duration>) -> PyResult<Option<Option<Packet>>> {
        let start = Instant::now();
        loop {
            let left = timeout.map_or(Duration::MAX, |all| all.saturating_sub(start.elapsed()));
            let next = |Open { port, waiting, .. }: &mut Open| {
                if waiting.is_empty() {
                    port.receive(left.min(SLICE), &mut |record| waiting.push_back(record.into()))?;
                }
                Ok::<_, ibraw_rawqp::Error>(waiting.pop_front())
            };
            py.check_signals()?;
            match py.detach(|| self.0.with(next)).transpose().or_raise()? {
                Some(None) if !left.is_zero() => {}
                ending => return Ok(ending),
            }
        }
    }
}

pub(crate) fn closed() -> PyErr {
    invalid("the port is closed")
}

#[pymethods]
impl Port {
    /// Sends packets as they are, or lines of the frame language, which take the addresses that
    /// they leave out from the port. Returns the number of packets, once they have left.
    #[pyo3(signature = (frames, /, **fields))]
    fn send(
        &self,
        frames: &Bound<'_, PyAny>,
        fields: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<usize> {
        let sent = match frames.cast::<PyString>() {
            Ok(text) => self.send_text(frames.py(), &Recipe::new(&text.to_cow()?, fields)?),
            Err(_) if fields.is_none() => self.send_packets(frames),
            Err(_) => {
                Err(PyTypeError::new_err("fields go with text; change a packet with replace"))
            }
        }?;
        self.with(frames.py(), |port| port.flush())?;
        Ok(sent)
    }

    /// The next packet, or None if none comes within `timeout`.
    #[pyo3(signature = (timeout = None))]
    fn receive(&self, py: Python<'_>, timeout: Option<Arg<Duration>>) -> PyResult<Option<Packet>> {
        self.wait(py, given(timeout))?.ok_or_else(closed)
    }

    fn __iter__(slf: PyRef<'_, Self>) -> PyRef<'_, Self> {
        slf
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<Packet>> {
        Ok(self.wait(py, None)?.flatten())
    }

    /// The name that opens it.
    #[getter]
    fn name(&self) -> &str {
        &self.0.info.name
    }

    /// The link type of its frames.
    #[getter]
    fn link(&self) -> String {
        link_name(self.0.info.link)
    }

    /// What its user should know, such as a setting of the card that changes frames.
    #[getter]
    fn notes(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        py.detach(|| self.0.with(|open| open.port.info().notes.clone())).ok_or_else(closed)
    }

    /// The frames lost since it was opened, or None if it cannot know.
    #[getter]
    fn dropped(&self, py: Python<'_>) -> PyResult<Option<u64>> {
        self.with(py, |port| port.dropped())
    }

    /// Closes it. That ends another thread's loop over it.
    fn close(&self, py: Python<'_>) {
        py.detach(|| *self.0.take_turn() = None);
    }

    fn __enter__(slf: PyRef<'_, Self>) -> PyRef<'_, Self> {
        slf
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python<'_>, _exception: &Bound<'_, PyTuple>) {
        self.close(py);
    }

    fn __repr__(&self) -> String {
        format!("<Port {}>", self.name())
    }
}
