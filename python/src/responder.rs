//! The responder, on the caller's clock.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};

use ibraw_engine::Job;
use ibraw_engine::respond::{self, ResponderFaults};
use ibraw_packets::{Link, MAX_MESSAGE_BYTES, Mac, Participant, Timestamp};
use ibraw_peer::{Config, Peer, Region};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{Arg, bytes_of, exclusive, given, lock, strings};
use crate::error::{OrRaise, invalid};
use crate::memory::Memory;
use crate::packet::{Packet, gather, with_record};
use crate::qp::{self, Role};

/// The most events that wait to be read. The oldest makes room.
const MAX_EVENTS: usize = 1024;

/// Serves RC, UC or UD requests. Send what `receive` and `advance` return, and call `advance` at
/// `deadline`.
#[pyclass(module = "ibraw")]
pub(crate) struct Responder {
    inner: Mutex<respond::Responder>,
    events: Arc<Mutex<VecDeque<String>>>,
}

impl Responder {
    pub(crate) fn inner(&mut self) -> &mut respond::Responder {
        exclusive(&mut self.inner)
    }
}

#[pymethods]
impl Responder {
    #[new]
    #[pyo3(signature = (
        *, va = None, rkey = None, memory = None, access = None, ip = None, mac = None,
        cm_port = None, target = false, faults = None, seed = None, **qp
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        va: Option<Arg<u64>>,
        rkey: Option<Arg<u32>>,
        memory: Option<&Bound<'_, PyAny>>,
        access: Option<&str>,
        ip: Option<Arg<IpAddr>>,
        mac: Option<Arg<Mac>>,
        cm_port: Option<Arg<u16>>,
        target: bool,
        faults: Option<&Bound<'_, PyAny>>,
        seed: Option<Arg<u64>>,
        qp: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let mut config = Config::default();
        if let Some(memory) = memory {
            config.region = Region::new(contents(memory)?);
        }
        let region = &mut config.region;
        region.va = given(va).unwrap_or(region.va);
        region.rkey = given(rkey).unwrap_or(region.rkey);
        region.access = access.map_or(Ok(region.access), str::parse).or_raise()?;
        (config.addresses, config.mac) = (Vec::from_iter(given(ip)), given(mac));
        (config.cm_port, config.as_target) = (given(cm_port), target);
        if target && config.cm_port.is_none() {
            return Err(invalid("a target needs cm_port; the suite connects to 7175"));
        }
        config.seed = given(seed).unwrap_or(0);
        let settings = qp::settings(Role::Responder, qp)?;
        let names_a_qp = qp.map_or(Ok(false), |keywords| keywords.contains("qp"))?;
        config.qp = (names_a_qp || config.cm_port.is_none()).then_some(settings);
        config.cm_qp = settings;

        let mut planned = ResponderFaults::new(config.seed, settings.rnr_timer);
        for fault in faults.map(strings).transpose()?.unwrap_or_default() {
            planned.add(&fault).or_raise()?;
        }
        let events = Arc::new(Mutex::new(VecDeque::new()));
        let sink = events.clone();
        let job = Job::new().with_events(move |event| {
            let mut events = lock(&sink);
            if events.len() == MAX_EVENTS {
                events.pop_front();
            }
            events.push_back(event.to_string());
        });
        let inner = respond::Responder::new(Peer::new(config).or_raise()?, planned, &job);
        Ok(Self { inner: Mutex::new(inner), events })
    }

    /// Takes in a packet that arrived at `now_ns`, and returns the packets to send.
    fn receive(&mut self, now_ns: Arg<u64>, packet: &Bound<'_, PyAny>) -> PyResult<Vec<Packet>> {
        with_record(packet, Link::ETHERNET, |record| {
            gather(|out| {
                self.inner().receive(Timestamp(now_ns.0), record, out);
                self.inner().advance(Timestamp(now_ns.0), out);
            })
        })
    }

    /// Runs the timers, and returns the packets to send.
    fn advance(&mut self, now_ns: Arg<u64>) -> Vec<Packet> {
        gather(|out| self.inner().advance(Timestamp(now_ns.0), out))
    }

    /// When `advance` next has something to do, or None. A time in the past means at once.
    #[getter]
    fn deadline(&mut self) -> Option<u64> {
        self.inner().deadline().map(|time| time.0)
    }

    /// Returns a DREQ for every connection.
    fn disconnect(&mut self, now_ns: Arg<u64>) -> Vec<Packet> {
        gather(|out| self.inner().disconnect_all(Timestamp(now_ns.0), out))
    }

    /// The region's bytes, to read and to change.
    #[getter]
    fn memory(slf: Py<Self>) -> Memory {
        Memory(slf)
    }

    /// The region's address.
    #[getter]
    fn va(&mut self) -> u64 {
        self.inner().peer().region().va
    }

    /// The region's key.
    #[getter]
    fn rkey(&mut self) -> u32 {
        self.inner().peer().region().rkey
    }

    /// What has happened since the last call, in words: connections, failed QPs, and the first
    /// packet that was dropped or refused for each cause.
    fn events(&self) -> Vec<String> {
        lock(&self.events).drain(..).collect()
    }

    fn __repr__(&mut self) -> String {
        let &respond::Served { received, sent, .. } = self.inner().totals();
        let Region { va, rkey, bytes, .. } = self.inner().peer().region();
        let size = bytes.len();
        format!("<Responder va={va:#x} rkey={rkey:#x} size={size} received={received} sent={sent}>")
    }
}

/// So many zeros, or a copy of these bytes.
pub(crate) fn contents(memory: &Bound<'_, PyAny>) -> PyResult<Vec<u8>> {
    if !memory.is_instance_of::<pyo3::types::PyInt>() {
        return Ok(bytes_of(memory)?.into_owned());
    }
    match memory.extract::<Arg<u64>>()?.0 {
        size @ ..=MAX_MESSAGE_BYTES => Ok(vec![0; size as usize]),
        size => Err(invalid(format!("{size} bytes are past the limit of {MAX_MESSAGE_BYTES}"))),
    }
}
