//! Scripts, and what a simulated link needs to run them on its own clock.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ibraw_engine::{Host, Job, Lines};
use ibraw_packets::language::Environment;
use ibraw_packets::{Link, Mac, Participant, Payload, Route, Timestamp};
use ibraw_peer::NeighbourResponder;
use ibraw_script::limits::MAX_SCRIPT_BYTES;
use ibraw_script::{Received, suite};
use pyo3::prelude::*;

use crate::convert::{Arg, bytes_of, exclusive, lock, route};
use crate::error::OrRaise;
use crate::packet::{Packet, gather, with_record};

/// A script whose statements, kinds and field names are known to be right.
#[pyclass(frozen, module = "ibraw")]
pub(crate) struct Script(pub(crate) ibraw_script::Script);

#[pymethods]
impl Script {
    #[new]
    fn new(text: &str) -> PyResult<Self> {
        ibraw_script::Script::parse(text).map(Self).or_raise()
    }

    /// Reads a script's file, and those that it includes.
    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        // Only here can a missing file keep its errno.
        let mut own = Some(read_text(&path).or_raise()?);
        let mut files = |path: &Path| match own.take() {
            Some(text) => Ok(text),
            None => read_text(path).map_err(|error| error.with_causes()),
        };
        ibraw_script::Script::load(&path, &mut files).map(Self).or_raise()
    }

    /// Why a device with these capabilities, such as `rc,write`, cannot run it; or None.
    fn lacking(&self, supports: &str) -> PyResult<Option<String>> {
        Ok(self.0.lacking(supports.parse().or_raise()?))
    }

    /// How a case of the suite wants its QP and region made, as `ibraw-target`'s settings.
    fn settings(&self) -> Vec<(String, String)> {
        self.0.settings()
    }
}

/// The chosen cases of the conformance suite: each one's name, description and script.
#[pyfunction]
pub(crate) fn suite_cases(
    wanted: Vec<String>,
    skipped: Vec<String>,
) -> PyResult<Vec<(&'static str, String, Script)>> {
    let describe = |case: suite::Case| {
        let description = case.description().collect::<Vec<_>>().join("\n");
        Ok((case.name(), description, Script(case.script().or_raise()?)))
    };
    suite::choose(&wanted, &skipped).or_raise()?.into_iter().map(describe).collect()
}

/// Stops just past the limit, which the parser then names.
fn read_text(path: &Path) -> ibraw_engine::Result<String> {
    Lines::open(path, &Job::new())?.read_past(MAX_SCRIPT_BYTES)
}

pub(crate) fn open_payload(path: &str) -> Result<Payload<'static>, String> {
    Host::new(None, &Job::new()).open(path)
}

/// The lines of `print` statements, which wait for Python's own `print`.
#[derive(Clone, Default)]
pub(crate) struct Printed(Arc<Mutex<Vec<String>>>);

impl Printed {
    pub(crate) fn printer(&self) -> impl FnMut(&str) + Send + use<> {
        let lines = self.0.clone();
        move |line| lock(&lines).push(line.to_owned())
    }

    pub(crate) fn flush(&self, py: Python<'_>) -> PyResult<()> {
        let lines = std::mem::take(&mut *lock(&self.0));
        lines
            .iter()
            .try_for_each(|line| py.import("builtins")?.call_method1("print", (line,)).map(drop))
    }
}

/// Runs scripts with no port and no clock.
#[pyclass(module = "ibraw._native")]
pub(crate) struct Conversation {
    inner: Mutex<ibraw_script::Conversation>,
    next_hop: Arc<Mutex<Option<Mac>>>,
    printed: Printed,
}

impl Conversation {
    fn inner(&mut self) -> &mut ibraw_script::Conversation {
        exclusive(&mut self.inner)
    }
}

#[pymethods]
impl Conversation {
    #[new]
    fn new(
        ip: Arg<IpAddr>,
        mac: Arg<Mac>,
        within: Arg<Duration>,
        silence: Arg<Duration>,
        seed: Arg<u64>,
    ) -> Self {
        let (next_hop, printed) = (Arc::new(Mutex::new(None)), Printed::default());
        let known = next_hop.clone();
        let inner = ibraw_script::Conversation::new(Link::ETHERNET, Route::default())
            .with_router(move |_| Ok(route(Some(ip.0), Some(mac.0), *lock(&known))))
            .with_seed(seed.0)
            .with_times(within.0, silence.0)
            .with_payload_files(open_payload)
            .with_printer(printed.printer());
        Self { inner: Mutex::new(inner), next_hop, printed }
    }

    fn set_next_hop(&self, mac: Arg<Mac>) {
        *lock(&self.next_hop) = Some(mac.0);
    }

    fn set_capabilities(&mut self, supports: &str) -> PyResult<()> {
        let capabilities = supports.parse().or_raise()?;
        let spare = ibraw_script::Conversation::new(Link::ETHERNET, Route::default());
        *self.inner() = std::mem::replace(self.inner(), spare).with_capabilities(capabilities);
        Ok(())
    }

    /// The address and length that a `peek` waits for.
    fn wanted_memory(&mut self) -> Option<(u64, usize)> {
        self.inner().wanted_memory()
    }

    fn give_memory(&mut self, data: &Bound<'_, PyAny>) -> PyResult<()> {
        bytes_of(data).map(|bytes| self.inner().give_memory(&bytes))
    }

    fn set(&mut self, name: &str, value: &str) -> PyResult<()> {
        self.inner().set(name, value).or_raise()
    }

    fn number(&mut self, expression: &str) -> PyResult<u64> {
        self.inner().number(expression).or_raise()
    }

    /// Makes `script` run from the next `advance`; with None, ends every connection.
    fn start(&mut self, script: Option<&Script>) {
        match script {
            Some(script) => self.inner().start(&script.0),
            None => self.inner().close(),
        }
    }

    #[getter]
    fn running(&mut self) -> bool {
        self.inner().is_running()
    }

    /// Raises the last script's failure, or returns what its latest expectation took.
    fn outcome(&mut self) -> PyResult<Vec<Packet>> {
        self.inner().outcome().transpose().or_raise()?;
        let frames = self.inner().received().map(Received::frames);
        Ok(frames.iter().flat_map(|frames| frames.iter()).map(Packet::from).collect())
    }

    fn receive(&mut self, now_ns: Arg<u64>, packet: &Bound<'_, PyAny>) -> PyResult<Vec<Packet>> {
        let answers = with_record(packet, Link::ETHERNET, |record| {
            gather(|out| self.inner().receive(Timestamp(now_ns.0), record, out))
        });
        self.printed.flush(packet.py()).and(answers)
    }

    fn advance(&mut self, py: Python<'_>, now_ns: Arg<u64>) -> PyResult<Vec<Packet>> {
        let packets = gather(|out| self.inner().advance(Timestamp(now_ns.0), out));
        self.printed.flush(py).map(|()| packets)
    }

    #[getter]
    fn deadline(&mut self) -> Option<u64> {
        self.inner().deadline().map(|time| time.0)
    }
}

/// Answers ARP and IPv6 neighbour discovery for one address.
#[pyclass(frozen, module = "ibraw._native")]
pub(crate) struct Neighbours(NeighbourResponder);

#[pymethods]
impl Neighbours {
    #[new]
    fn new(ip: Arg<IpAddr>, mac: Arg<Mac>) -> Self {
        Self(NeighbourResponder::new(mac.0, &[ip.0]))
    }

    fn answer(&self, packet: &Bound<'_, PyAny>) -> PyResult<Vec<Packet>> {
        with_record(packet, Link::ETHERNET, |record| {
            gather(|out| _ = self.0.answer(record.time, record, out))
        })
    }
}
