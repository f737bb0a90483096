//! The blocking form of a conversation.
//!
//! `ibraw_script::Session` cannot move between threads, and Python's objects can. So it lives on a
//! thread of its own, and the caller waits for it without the GIL.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ibraw_packets::{Batch, Record, Route, RouteQuery};
use ibraw_rawqp::{Error, ErrorKind, PortInfo};
use pyo3::prelude::*;

use crate::conversation::{Printed, Script, open_payload};
use crate::convert::{Arg, given, lock};
use crate::error::{OrRaise, invalid};
use crate::packet::Packet;
use crate::port::{Open, Port, SLICE, Shared};

type Inner = ibraw_script::Session<'static>;
type Call = Box<dyn FnOnce(&mut Option<Inner>) + Send>;

/// A session's share of a port, which fails once the caller has seen Ctrl-C.
struct Interruptible {
    port: Arc<Shared>,
    interrupted: Arc<AtomicBool>,
}

impl Interruptible {
    fn with<T>(&self, visit: impl FnOnce(&mut Open) -> Result<T, Error>) -> Result<T, Error> {
        if self.interrupted.load(Ordering::Relaxed) {
            return Err(Error::new(ErrorKind::Device, "interrupted"));
        }
        self.port
            .with(visit)
            .unwrap_or_else(|| Err(Error::new(ErrorKind::Refused, "the port is closed")))
    }
}

impl ibraw_rawqp::Port for Interruptible {
    fn info(&self) -> &PortInfo {
        &self.port.info
    }

    fn send(&mut self, frames: &Batch) -> Result<(), Error> {
        self.with(|open| open.port.send(frames))
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.with(|open| open.port.flush())
    }

    fn receive(
        &mut self,
        wait: Duration,
        deliver: &mut dyn FnMut(Record<'_>),
    ) -> Result<usize, Error> {
        self.with(|open| match open.waiting.drain(..).map(|it| deliver(it.record())).count() {
            0 => open.port.receive(wait.min(SLICE), deliver),
            count => Ok(count),
        })
    }

    fn dropped(&mut self) -> Result<Option<u64>, Error> {
        self.with(|open| open.port.dropped())
    }

    fn route(&mut self, query: &RouteQuery) -> Result<Route, Error> {
        self.with(|open| open.port.route(query))
    }
}

/// Runs scripts on a port. `ibraw.Session` adds a method for each statement.
#[pyclass(module = "ibraw._native")]
pub(crate) struct Session {
    calls: mpsc::Sender<Call>,
    interrupted: Arc<AtomicBool>,
    printed: Printed,
}

impl Session {
    /// Runs `call` on the session's thread. It gives `None` if the session is closed.
    fn call<T: Send + 'static>(
        &mut self,
        py: Python<'_>,
        call: impl FnOnce(&mut Option<Inner>) -> Option<Result<T, ibraw_script::Error>> + Send + 'static,
    ) -> PyResult<T> {
        let ended = || invalid("the session is closed");
        let (sender, answer) = mpsc::channel();
        let answer = Mutex::new(answer);
        self.interrupted.store(false, Ordering::Relaxed);
        self.calls
            .send(Box::new(move |session| _ = sender.send(call(session))))
            .map_err(|_| ended())?;
        loop {
            match py.detach(|| lock(&answer).recv_timeout(SLICE)) {
                Err(RecvTimeoutError::Timeout) => {}
                outcome => {
                    self.printed.flush(py)?;
                    return outcome.ok().flatten().ok_or_else(ended)?.or_raise();
                }
            }
            if let Err(error) = self.printed.flush(py).and_then(|()| py.check_signals()) {
                self.interrupted.store(true, Ordering::Relaxed);
                py.detach(|| _ = lock(&answer).recv());
                return Err(error);
            }
        }
    }
}

#[pymethods]
impl Session {
    #[new]
    fn new(
        port: &Port,
        within: Arg<Duration>,
        silence: Arg<Duration>,
        seed: Option<Arg<u64>>,
    ) -> PyResult<Self> {
        let (calls, queue) = mpsc::channel::<Call>();
        let session = Self { calls, interrupted: Arc::default(), printed: Printed::default() };
        let port = Interruptible { port: port.0.clone(), interrupted: session.interrupted.clone() };
        let printer = session.printed.printer();
        std::thread::Builder::new().name("ibraw-session".to_owned()).spawn(move || {
            let inner = Inner::from_port(Box::new(port))
                .with_times(within.0, silence.0)
                .with_payload_files(open_payload)
                .with_printer(printer);
            let mut inner = Some(given(seed).into_iter().fold(inner, Inner::with_seed));
            queue.into_iter().for_each(|call| call(&mut inner));
        })?;
        Ok(session)
    }

    fn set(&mut self, py: Python<'_>, name: String, value: String) -> PyResult<()> {
        self.call(py, move |session| Some(session.as_mut()?.set(&name, value)))
    }

    fn number(&mut self, py: Python<'_>, expression: String) -> PyResult<u64> {
        self.call(py, move |session| Some(session.as_mut()?.number(&expression)))
    }

    /// Returns what the latest expectation took.
    fn run(&mut self, py: Python<'_>, script: &Script) -> PyResult<Vec<Packet>> {
        let script = script.0.clone();
        self.call(py, move |session| {
            let session = session.as_mut()?;
            Some(
                session
                    .run(&script)
                    .map(|()| session.received().iter().map(Packet::from).collect()),
            )
        })
    }

    fn close(&mut self, py: Python<'_>) -> PyResult<()> {
        self.call(py, |session| Some(session.take().map_or(Ok(()), Inner::close)))
    }
}
