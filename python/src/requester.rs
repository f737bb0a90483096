//! The requester, on the caller's clock.

use std::net::IpAddr;
use std::sync::Mutex;
use std::time::Duration;

use ibraw_packets::{Link, Mac, Timestamp, Wire};
use ibraw_peer::{
    Completion, Event, Offer, Path, QpSettings, RequesterConfig, Status, WorkRequest, cm,
};
use pyo3::exceptions::PyConnectionError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::convert::{Arg, bytes_of, exclusive, given, result, route};
use crate::error::{OrRaise, invalid};
use crate::packet::{Packet, gather, with_record};
use crate::qp::{self, Role};
use crate::responder::contents;

/// One QP that carries out work requests. Send what `advance` and `receive` return, and call
/// `advance` at `deadline`.
#[pyclass(module = "ibraw")]
pub(crate) struct Requester {
    inner: Mutex<ibraw_peer::Requester>,
    settings: QpSettings,
    path: Path,
    /// The REQ that the first `advance` sends.
    request: Option<cm::Settings>,
    state: State,
    posted: u64,
}

enum State {
    Connecting,
    /// With the private data of the REP, if there was one.
    Ready(Vec<u8>),
    Ended(String),
}

impl Requester {
    fn inner(&mut self) -> &mut ibraw_peer::Requester {
        exclusive(&mut self.inner)
    }

    fn post(&mut self, request: WorkRequest, imm: Option<Arg<u32>>) -> PyResult<u64> {
        self.connected()?;
        let request = given(imm).into_iter().fold(request, WorkRequest::immediate);
        let (qpn, id) = (self.settings.qpn, self.posted + 1);
        self.inner().post(qpn, request.id(id)).or_raise()?;
        self.posted = id;
        Ok(id)
    }

    fn follow_events(&mut self) -> &State {
        while let Some(event) = self.inner().next_event() {
            match event {
                Event::Connected(connection) => self.state = State::Ready(connection.private_data),
                Event::Ended { ending, .. } => self.state = State::Ended(ending.to_string()),
                _ => {}
            }
        }
        &self.state
    }
}

#[pymethods]
impl Requester {
    #[new]
    #[pyo3(signature = (
        *, ip = None, peer_ip = None, mac = None, peer_mac = None, vlan = None, cm_port = None,
        cm_timeout = None, private = None, **qp
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        ip: Option<Arg<IpAddr>>,
        peer_ip: Option<Arg<IpAddr>>,
        mac: Option<Arg<Mac>>,
        peer_mac: Option<Arg<Mac>>,
        vlan: Option<Arg<u16>>,
        cm_port: Option<Arg<u16>>,
        cm_timeout: Option<Arg<Duration>>,
        private: Option<&Bound<'_, PyAny>>,
        qp: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let settings = qp::settings(Role::Requester, qp)?;
        let mut path = Path::new(Wire::Roce2, &route(given(ip), given(mac), given(peer_mac)));
        (path.remote_ip, path.vlan) = (given(peer_ip), given(vlan));
        let mut inner = ibraw_peer::Requester::new(RequesterConfig::default()).or_raise()?;
        let (request, state) = match given(cm_port) {
            Some(port) => {
                if path.local_ip.is_none() || path.remote_ip.is_none() {
                    return Err(invalid("connecting through the CM needs ip and peer_ip"));
                }
                let mut request = cm::Settings::default();
                (request.port, request.qpn, request.comm_id) = (port, settings.qpn, settings.qpn);
                (request.psn, request.mtu) = (settings.expected_psn, settings.mtu);
                request.transport = settings.transport;
                request.timeout = given(cm_timeout).unwrap_or(request.timeout);
                request.private_data =
                    private.map(bytes_of).transpose()?.unwrap_or_default().into();
                (Some(request), State::Connecting)
            }
            None if private.is_some() || cm_timeout.is_some() => {
                return Err(invalid("private and cm_timeout need cm_port"));
            }
            None => {
                inner.add_qp(path, settings).or_raise()?;
                (None, State::Ready(Vec::new()))
            }
        };
        Ok(Self { inner: Mutex::new(inner), settings, path, request, state, posted: 0 })
    }

    /// Posts a SEND, and returns the number that its completion repeats.
    #[pyo3(signature = (data, *, imm = None))]
    fn send(&mut self, data: &Bound<'_, PyAny>, imm: Option<Arg<u32>>) -> PyResult<u64> {
        self.post(WorkRequest::send(bytes_of(data)?.into_owned()), imm)
    }

    /// Posts an RDMA WRITE.
    #[pyo3(signature = (data, va, rkey, *, imm = None))]
    fn write(
        &mut self,
        data: &Bound<'_, PyAny>,
        va: Arg<u64>,
        rkey: Arg<u32>,
        imm: Option<Arg<u32>>,
    ) -> PyResult<u64> {
        self.post(WorkRequest::write(bytes_of(data)?.into_owned(), va.0, rkey.0), imm)
    }

    /// Posts an RDMA READ. Its completion has the data.
    fn read(
        &mut self,
        length: &Bound<'_, pyo3::types::PyInt>,
        va: Arg<u64>,
        rkey: Arg<u32>,
    ) -> PyResult<u64> {
        self.post(WorkRequest::read(contents(length)?, va.0, rkey.0), None)
    }

    /// Posts a fetch-and-add. Its completion has the original value.
    fn fetch_add(&mut self, va: Arg<u64>, rkey: Arg<u32>, add: Arg<u64>) -> PyResult<u64> {
        self.post(WorkRequest::fetch_add(va.0, rkey.0, add.0), None)
    }

    /// Posts a compare-and-swap.
    fn cmp_swap(
        &mut self,
        va: Arg<u64>,
        rkey: Arg<u32>,
        compare: Arg<u64>,
        swap: Arg<u64>,
    ) -> PyResult<u64> {
        self.post(WorkRequest::cmp_swap(va.0, rkey.0, compare.0, swap.0), None)
    }

    /// Takes in a packet that arrived at `now_ns`, and returns the packets to send.
    fn receive(&mut self, now_ns: Arg<u64>, packet: &Bound<'_, PyAny>) -> PyResult<Vec<Packet>> {
        with_record(packet, Link::ETHERNET, |record| {
            gather(|out| _ = self.inner().receive(Timestamp(now_ns.0), record, out))
        })
    }

    /// Sends what was posted and runs the timers; returns the packets to send.
    fn advance(&mut self, now_ns: Arg<u64>) -> PyResult<Vec<Packet>> {
        let (now, mut connecting) = (Timestamp(now_ns.0), Ok(()));
        let packets = gather(|out| {
            let inner = exclusive(&mut self.inner);
            if let Some(request) = self.request.take() {
                connecting = inner.connect(now, self.path, &request, self.settings, out);
            }
            inner.advance(now, out);
        });
        connecting.inspect_err(|error| self.state = State::Ended(error.to_string())).or_raise()?;
        Ok(packets)
    }

    /// When `advance` next has something to do, or None. A time in the past means at once.
    #[getter]
    fn deadline(&mut self) -> Option<u64> {
        self.request.as_ref().map(|_| 0).or_else(|| self.inner().deadline().map(|time| time.0))
    }

    /// Whether the QP is ready: False while it connects. It raises ConnectionError once the
    /// connection has been rejected, timed out or ended.
    fn connected(&mut self) -> PyResult<bool> {
        match self.follow_events() {
            State::Ended(how) => Err(PyConnectionError::new_err(format!("no connection: {how}"))),
            state => Ok(matches!(state, State::Ready(_))),
        }
    }

    /// The private data of the peer's REP.
    #[getter]
    fn private(&mut self) -> &[u8] {
        match self.follow_events() {
            State::Ready(private) => private,
            _ => &[],
        }
    }

    /// The address, key and size of the region that the REP of `ibraw respond` or `ibraw-target`
    /// offers, or None.
    #[getter]
    fn offer(&mut self) -> Option<(u64, u32, u32)> {
        let offer = Offer::from_bytes(self.private()).filter(|offer| offer.size > 0)?;
        Some((offer.va, offer.rkey, offer.size))
    }

    /// Frees the QP, and returns the DREQ of its connection, if it has one.
    fn disconnect(&mut self, now_ns: Arg<u64>) -> Vec<Packet> {
        let qpn = self.settings.qpn;
        (self.request, self.state) = (None, State::Ended("disconnected".to_owned()));
        gather(|out| self.inner().disconnect(Timestamp(now_ns.0), qpn, out))
    }

    /// The completions since the last call, oldest first. The peer's SENDs are among them.
    fn completions<'py>(&mut self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        std::iter::from_fn(|| self.inner().next_completion()).map(|it| completion(py, it)).collect()
    }

    /// What the QP has met: packets, resent, naks, rnr_naks, implied_naks, timeouts and cnps.
    #[getter]
    fn counters<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let qpn = self.settings.qpn;
        let counters = self.inner().counters(qpn).unwrap_or_default();
        result!(py, "Counters", {
            packets: counters.packets,
            resent: counters.resent,
            naks: counters.naks,
            rnr_naks: counters.rnr_naks,
            implied_naks: counters.implied_naks,
            timeouts: counters.timeouts,
            cnps: counters.cnps,
        })
    }

    fn __repr__(&self) -> String {
        format!("<Requester qp={:#x} posted={}>", self.settings.qpn, self.posted)
    }
}

fn completion(py: Python<'_>, completion: Completion) -> PyResult<Bound<'_, PyAny>> {
    result!(py, "Completion", {
        id: completion.id,
        ok: completion.status == Status::Success,
        status: completion.status.to_string(),
        incoming: completion.incoming,
        psn: completion.psn.get(),
        // Every request here owns its bytes, so no memory is needed.
        data: PyBytes::new(py, completion.buffer.bytes(&[])),
        original: completion.original,
        imm: completion.immediate,
        started_ns: completion.started.0,
        finished_ns: completion.finished.0,
    })
}
