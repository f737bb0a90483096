//! `rc:` and `uc:`: an ordinary QP, connected anew whenever a request needs that.
//!
//! ```text
//! frames -> Request -> same destination, MTU and next PSN? -- no --> RESET, INIT, RTR, RTS
//!                                   | yes                                     |
//!                                   +--> post, await the completion <---------+
//! ```
//!
//! One request is in flight at a time, so that a failure, which ends the QP's connection, belongs to
//! that request alone.

mod replies;
mod request;
mod target;

use std::ffi::c_int;
use std::time::Duration;

use ibraw_packets::headers::{Syndrome, Transport};
use ibraw_packets::{Batch, Packet, Psn, Record, Route, RouteQuery};

use self::request::{Destination, MTUS, Request};
pub use self::target::MemoryTarget;
use super::abi;
use super::datagram::{self, refusal};
use super::device::{Device, mtu_bytes};
use super::qp::{self, QueuePair};
use super::ring::Ring;
use crate::connected::{Completion, ConnectedOptions, MAX_MESSAGE_BYTES, MAX_RETRIES, Outcome};
use crate::hca::{self, HcaPort};
use crate::{Controls, Error, ErrorKind, Options, Port, PortInfo, PortName};

/// The unit of a QP's timeout, which is this times a power of two.
const TIMEOUT_UNIT: Duration = Duration::from_nanos(4096);
/// What a completion may take beyond its timeouts, for the slowest device and the longest message.
const COMPLETION_MARGIN: Duration = Duration::from_secs(120);
/// The most bytes of replies kept for [`Port::receive`].
const MAX_BACKLOG: usize = 2 * MAX_MESSAGE_BYTES;
const SMALLEST_BUFFER: usize = 64 << 10;

/// An RC or UC QP. [`Port::send`] returns when each request has completed, and
/// [`Port::completions`] then tells how. A port that receives also delivers the rebuilt replies.
///
/// ```no_run
/// use ibraw_packets::language;
/// use ibraw_rawqp::{Options, Port, connected::ConnectedPort};
///
/// let mut port = ConnectedPort::open(&"rc:mlx5_0/1".parse()?, &Options::sender())?;
/// println!("the other end must answer to QP {:?}", port.info().qp);
/// port.send(&language::build("rc-read-request wire=ib lrh.slid=1 lrh.dlid=2 bth.dest_qp=0x48 reth.len=8")?)?;
/// println!("{}", port.completions()[0].outcome);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct ConnectedPort {
    info: PortInfo,
    qp: QueuePair,
    transport: Transport,
    options: ConnectedOptions,
    /// What the QP is connected to, unless it is new or a request has failed.
    connection: Option<Connection>,
    /// Whether the first request went over IPv4.
    began_on_ipv4: Option<bool>,
    /// A message whose Last has not come yet.
    open: Option<Request>,
    completions: Vec<Completion>,
    /// Replies that wait to be received, if the port receives.
    backlog: Option<Batch>,
    dropped: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Connection {
    destination: Destination,
    mtu: u16,
    next_psn: Psn,
}

impl std::fmt::Debug for ConnectedPort {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("ConnectedPort").field("info", &self.info).finish_non_exhaustive()
    }
}

impl ConnectedPort {
    /// Opens an `rc:` or `uc:` port. Its QP keeps its number until the port is dropped.
    pub fn open(name: &PortName, options: &Options) -> Result<Self, Error> {
        let (port, transport) = find(name)?;
        if options.monitor {
            let cause = format!("{name} gets only the answers to its own requests");
            let route = if port.link_layer.link() == ibraw_packets::Link::ETHERNET {
                "raw"
            } else {
                "sniff"
            };
            let route = match port.interfaces.first() {
                Some(interface) if port.is_software() => interface.clone(),
                _ => format!("{route}:{}", port.label()),
            };
            return Err(Error::new(ErrorKind::Unsupported, cause)
                .with_fix(format!("the route `{route}` captures")));
        }
        let settings = options.connected.clone();
        if settings.retries > MAX_RETRIES || settings.mtu.is_some_and(|mtu| !MTUS.contains(&mtu)) {
            let cause = format!("a QP has at most {MAX_RETRIES} retries, and an MTU of {MTUS:?}");
            return Err(Error::new(ErrorKind::Refused, cause));
        }
        let device = Device::open(&port)?;
        device.require_active()?;
        let qp = QueuePair::new(device, qp::kind_of(transport), None, None)?;
        let mut info = PortInfo::new(name.to_string(), port.link_layer.link());
        info.controls = Controls::Partial(request::why_not);
        info.qp = Some(qp.number());
        info.notes.push(format!(
            "sending from QP {:#x}; the card writes its own link header, bth.ack_req, bth.mig_req and \
             CRCs{}",
            qp.number(),
            if transport == Transport::Rc { ", and replies are rebuilt from completions" } else { "" }
        ));
        Ok(Self {
            info,
            qp,
            transport,
            options: settings,
            connection: None,
            began_on_ipv4: None,
            open: None,
            completions: Vec::new(),
            backlog: options.receive.then(Batch::new),
            dropped: 0,
        })
    }

    fn execute(&mut self, request: &Request) -> Result<Completion, Error> {
        let wanted = Connection {
            destination: request.destination,
            mtu: self.mtu_for(request)?,
            next_psn: request.psn,
        };
        self.began_on_ipv4 = self.ip_version_after(self.began_on_ipv4, request)?;
        // A device that failed to complete a request may still hold its buffer until the reset.
        if self.connection.take() != Some(wanted) {
            connect(&self.qp, self.transport, &wanted, &self.options, 0)?;
        }
        let len = request.len();
        // SAFETY: no request is in flight.
        let buffer = unsafe { self.buffer(len)?.slot(0) };
        buffer[..request.payload.len()].copy_from_slice(&request.payload);
        let outcome = self.post(request)?;
        let psns = request.operation.psn_count(len as u32, wanted.mtu.into());
        if outcome.is_success() {
            self.connection = Some(Connection { next_psn: request.psn + psns, ..wanted });
        }
        let (port, own_qp) = (self.qp.device.port.clone(), self.qp.number());
        // SAFETY: the request has completed.
        let data = unsafe { &self.buffer(len)?.slot(0)[..len] };
        let answered = replies::Answered { request, psns, mtu: wanted.mtu, own_qp, port: &port };
        Ok(Completion {
            operation: request.operation,
            dest_qp: request.destination.qp,
            psn: request.psn.get(),
            outcome,
            replies: answered.rebuild(outcome, data),
        })
    }

    /// Soft-RoCE keeps an RC QP's first route even through a reset (`rxe_find_route`), so a packet of
    /// the other IP version would vanish.
    fn ip_version_after(
        &self,
        was_ipv4: Option<bool>,
        request: &Request,
    ) -> Result<Option<bool>, Error> {
        let port = &self.qp.device.port;
        let is_ipv4 = request.destination.path.global.map(|it| it.gid.to_ipv4_mapped().is_some());
        let has_changed = was_ipv4.is_some() && was_ipv4 != is_ipv4;
        if has_changed && self.transport == Transport::Rc && port.is_software() {
            let cause =
                format!("an RC QP of {} keeps the IP version of its first ip.dst", port.label());
            return Err(Error::new(ErrorKind::Refused, cause)
                .with_fix("send IPv4 and IPv6 requests in separate runs"));
        }
        Ok(is_ipv4)
    }

    fn mtu_for(&self, request: &Request) -> Result<u16, Error> {
        let (port, largest) = (&self.qp.device.port, mtu_bytes(self.qp.device.link.active_mtu));
        let usual = self.options.mtu.unwrap_or(largest);
        // A single packet looks the same at any MTU that holds it.
        let holds = |mtu: &u16| *mtu >= usual && usize::from(*mtu) >= request.payload.len();
        let mtu = request.mtu.or_else(|| MTUS.into_iter().find(holds));
        mtu.filter(|&mtu| mtu <= largest).ok_or_else(|| {
            let size = mtu.map_or(request.payload.len(), usize::from);
            refusal(port, format!("packets of {size} bytes are over its MTU of {largest}"))
        })
    }

    /// Registered memory for `len` bytes. Smaller buffers stay, and add up to less than the last.
    fn buffer(&mut self, len: usize) -> Result<&mut Ring, Error> {
        let QueuePair { regions, device, .. } = &mut self.qp;
        if regions.last().is_none_or(|buffer| buffer.slot_bytes() < len) {
            let bytes = len.next_power_of_two().max(SMALLEST_BUFFER);
            regions.push(Ring::new(device, 1, bytes, abi::ACCESS_LOCAL_WRITE)?);
        }
        let last = regions.len() - 1;
        Ok(&mut regions[last])
    }

    fn post(&mut self, request: &Request) -> Result<Outcome, Error> {
        let entry = self.buffer(request.len())?.entry(0, request.len());
        // A card may wait four times its timeout, which rounding has up to doubled.
        let tries = u32::from(self.options.retries) + 1;
        let limit =
            self.options.timeout.saturating_mul(8 * tries).saturating_add(COMPLETION_MARGIN);
        // SAFETY: the work request is whole, and its entry lies in our buffer.
        let posted =
            request.with_work_request(entry, |work| unsafe { self.qp.execute(work, limit) });
        let work = format!("the {} at PSN {}", request.operation.label(), request.psn);
        let completion = match posted {
            Ok(Some(completion)) => completion,
            Ok(None) => {
                let cause =
                    format!("{}: {work} did not complete in {} s", self.info.name, limit.as_secs());
                return Err(Error::new(ErrorKind::Device, cause));
            }
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => {
                let cause = format!("the driver refuses {work}, as some do an unaligned atomic.va");
                return Err(refusal(&self.qp.device.port, cause).with_source(error));
            }
            Err(error) => return Err(error),
        };
        Ok(match completion.status {
            abi::WC_SUCCESS if self.transport == Transport::Uc => Outcome::Sent,
            abi::WC_SUCCESS => Outcome::Acknowledged,
            abi::WC_REM_INV_REQ_ERR => Outcome::Nak(Syndrome::NAK_INVALID_REQUEST),
            abi::WC_REM_ACCESS_ERR => Outcome::Nak(Syndrome::NAK_REMOTE_ACCESS),
            abi::WC_REM_OP_ERR => Outcome::Nak(Syndrome::NAK_REMOTE_OPERATIONAL),
            abi::WC_RNR_RETRY_EXC_ERR => Outcome::Nak(Syndrome::RNR_NAK),
            abi::WC_RETRY_EXC_ERR => Outcome::Timeout,
            abi::WC_BAD_RESP_ERR => Outcome::BadResponse,
            _ => return Err(self.qp.failed_completion(&work, &completion)),
        })
    }
}

/// The HCA port and the transport of an `rc:` or `uc:` name.
fn find(name: &PortName) -> Result<(HcaPort, Transport), Error> {
    let (device, number, transport) = match name {
        PortName::Rc { device, port } => (device, port, Transport::Rc),
        PortName::Uc { device, port } => (device, port, Transport::Uc),
        _ => return Err(Error::new(ErrorKind::BadName, format!("{name} is no rc: or uc: port"))),
    };
    Ok((hca::hca_port(device, *number)?, transport))
}

/// Takes the QP from any state to RTS, with the same PSN in both directions. `access` is what the
/// remote end may do to our memory.
fn connect(
    qp: &QueuePair,
    transport: Transport,
    to: &Connection,
    options: &ConnectedOptions,
    access: c_int,
) -> Result<(), Error> {
    // The code 0 would mean no timeout at all.
    let timeout = (1..31).find(|code| TIMEOUT_UNIT * (1 << code) >= options.timeout).unwrap_or(31);
    let attr = abi::QpAttr {
        pkey_index: to.destination.pkey_index,
        qp_access_flags: access.cast_unsigned(),
        ah_attr: qp::address(&qp.device, &to.destination.path),
        path_mtu: (to.mtu / 128).ilog2(),
        dest_qp_num: to.destination.qp,
        rq_psn: to.next_psn.get(),
        sq_psn: to.next_psn.get(),
        max_rd_atomic: 1,
        max_dest_rd_atomic: 1,
        min_rnr_timer: 1,
        timeout,
        retry_cnt: options.retries,
        rnr_retry: options.retries,
        ..Default::default()
    };
    let if_reliable = |mask| if transport == Transport::Rc { mask } else { 0 };
    let to_receive = abi::QP_AV | abi::QP_PATH_MTU | abi::QP_DEST_QPN | abi::QP_RQ_PSN;
    let to_respond = abi::QP_MAX_DEST_RD_ATOMIC | abi::QP_MIN_RNR_TIMER;
    let to_retry =
        abi::QP_TIMEOUT | abi::QP_RETRY_CNT | abi::QP_RNR_RETRY | abi::QP_MAX_QP_RD_ATOMIC;
    qp.enter(abi::QPS_RESET, attr, 0)?;
    qp.enter(abi::QPS_INIT, attr, abi::QP_PORT | abi::QP_PKEY_INDEX | abi::QP_ACCESS_FLAGS)?;
    qp.enter(abi::QPS_RTR, attr, to_receive | if_reliable(to_respond))
        .map_err(|error| qp::explain_path(error, &qp.device.port, &to.destination.path))?;
    qp.enter(abi::QPS_RTS, attr, abi::QP_SQ_PSN | if_reliable(to_retry))
}

impl Port for ConnectedPort {
    fn info(&self) -> &PortInfo {
        &self.info
    }

    fn admit(&self, frames: &Batch) -> Result<(), Error> {
        let (mut open, port) = (None, &self.qp.device.port);
        let mut is_ipv4 = self.began_on_ipv4;
        // Frames that continue a message cannot be judged without its start.
        let continues = |packet: &Packet<'_>| {
            packet.bth().and_then(|bth| bth.opcode().position()).is_some_and(|it| !it.starts())
        };
        for packet in frames.iter().map(Packet::new).skip_while(continues) {
            if let Some(request) = Request::gather(&mut open, &packet, self.transport, port)? {
                self.mtu_for(&request)?;
                is_ipv4 = self.ip_version_after(is_ipv4, &request)?;
            }
        }
        Ok(())
    }

    fn send(&mut self, frames: &Batch) -> Result<(), Error> {
        self.completions.clear();
        for frame in frames.iter() {
            let (packet, port) = (Packet::new(frame), &self.qp.device.port);
            let Some(request) = Request::gather(&mut self.open, &packet, self.transport, port)?
            else {
                continue;
            };
            let completion = self.execute(&request)?;
            match &mut self.backlog {
                Some(backlog) if backlog.byte_len() > MAX_BACKLOG => {
                    self.dropped += completion.replies.len() as u64;
                }
                Some(backlog) => {
                    completion.replies.iter().for_each(|reply| _ = backlog.push(reply))
                }
                None => {}
            }
            self.completions.push(completion);
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.open.take().map_or(Ok(()), |open| Err(open.unfinished(&self.qp.device.port)))
    }

    fn completions(&self) -> &[Completion] {
        &self.completions
    }

    fn receive(
        &mut self,
        wait: Duration,
        deliver: &mut dyn FnMut(Record<'_>),
    ) -> Result<usize, Error> {
        let backlog = self.backlog.as_mut().ok_or_else(|| qp::not_opened_for("receiving"))?;
        let replies = std::mem::take(backlog);
        if replies.is_empty() {
            // Replies come only while sending, but the link may fail meanwhile.
            self.qp.device.wait(None, wait)?;
        }
        replies.iter().for_each(deliver);
        Ok(replies.len())
    }

    fn drain(&mut self, deliver: &mut dyn FnMut(Record<'_>)) -> Result<usize, Error> {
        if self.backlog.is_some() { self.receive(Duration::ZERO, deliver) } else { Ok(0) }
    }

    fn dropped(&mut self) -> Result<Option<u64>, Error> {
        Ok(Some(self.dropped))
    }

    fn route(&mut self, query: &RouteQuery) -> Result<Route, Error> {
        datagram::route(&self.qp.device.port, query)
    }
}
