//! `raw:`, a raw-Ethernet QP.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};
use std::{io, thread};

use ibraw_packets::headers::{Eth, EtherType, Vlan};
use ibraw_packets::mad::{CmRej, MAD_SIZE, Mad};
use ibraw_packets::{Batch, Direction, Link, Mac, Packet, Record, Route, RouteQuery};

use super::abi;
use super::device::Device;
use super::qp::{QueuePair, not_opened_for};
use crate::hca::{self, HcaPort, LinkLayer};
use crate::socket::interface::Interface;
use crate::socket::{Resolver, statistics};
use crate::{Error, ErrorKind, Options, PollHandle, Port, PortInfo, PortName, ipath};

/// mlx5 copies this much of each frame into the work request, and rejects a shorter one.
const MIN_FRAME: usize = Eth::SIZE + Vlan::SIZE;
/// Above any card's jumbo frame. A frame that overflows its buffer would end the QP.
const MAX_FRAME_BYTES: usize = 10_240;
const DEFAULT_RING_BYTES: usize = 16 << 20;
/// Pairs of MACs whose echoes are awaited. Past this, the count starts over.
const MAX_ECHO_KEYS: usize = 4096;
/// mlx5's count of frames that found no receive buffer.
const DROP_COUNTER: &str = "out_of_buffer";
/// A little over the time for which the kernel repeats a counter's last reading.
const COUNTER_LIFESPAN: Duration = Duration::from_millis(15);

const KERNEL_REJECTS: &str = "this host's kernel sent a CM REJ: it sees each REQ to the card's own \
    address too, and refuses those that it has no listener for; use an address that the host does not have";

struct RawPort {
    info: PortInfo,
    qp: QueuePair,
    /// The longest untagged frame; `None` if the port does not send.
    max_frame: Option<usize>,
    resolver: Option<Resolver>,
    sieve: Sieve,
    drops_before: Option<u64>,
    discards_before: u64,
}

/// Picks the frames that the caller asked for from all that the sniffer flow copies.
struct Sieve {
    all_traffic: bool,
    snaplen: usize,
    /// Set if only incoming frames are wanted.
    outgoing: Option<Outgoing>,
}

/// A completion does not tell a frame's direction, so its addresses must.
struct Outgoing {
    own_mac: Option<Mac>,
    /// How many frames were sent with another source and have not come back, by their MACs.
    echoes: HashMap<(Mac, Mac), u64>,
    /// The TIDs of the REJs that we sent from the card's own MAC.
    own_rejects: HashSet<u64>,
    /// Whether the host's kernel has sent a REJ.
    kernel_rejected: bool,
}

pub(crate) fn open(device: &str, number: u8, options: &Options) -> Result<Box<dyn Port>, Error> {
    let port = hca::hca_port(device, number)?;
    if let Some(obstacle) = known_obstacle(&port) {
        return Err(obstacle);
    }
    let interface = port.interfaces.first().and_then(|name| Interface::named(name).ok());
    let max_frame = interface.as_ref().map(|interface| interface.mtu);
    let max_frame = max_frame.map_or(MAX_FRAME_BYTES, |mtu| mtu + Eth::SIZE);
    let max_frame = options.send.then_some(max_frame);

    let mut info = PortInfo::new(
        PortName::Raw { device: device.to_owned(), port: number }.to_string(),
        Link::ETHERNET,
    );
    let (kind, send_bytes) = (abi::QPT_RAW_PACKET, max_frame.map(|untagged| untagged + Vlan::SIZE));
    let (mut qp, stamped) = if options.receive {
        let ring_bytes = options.ring_bytes.unwrap_or(DEFAULT_RING_BYTES);
        QueuePair::for_capture(&port, kind, send_bytes, MAX_FRAME_BYTES, ring_bytes)
    } else {
        QueuePair::new(Device::open(&port)?, kind, send_bytes, None).map(|qp| (qp, false))
    }
    .map_err(|error| explain(&port, error))?;
    qp.device.require_active()?;
    qp.enter(abi::QPS_INIT, abi::QpAttr::default(), abi::QP_PORT)?;
    qp.fill()?;
    qp.enter(abi::QPS_RTR, abi::QpAttr::default(), 0)?;
    if options.send {
        qp.enter(abi::QPS_RTS, abi::QpAttr::default(), 0)?;
    }
    let drops_before = port.counter(DROP_COUNTER).filter(|_| options.receive);
    let discards_before = drops_before.map_or(0, |_| port_discards(&port));
    if options.receive {
        qp.sniff().map_err(|error| no_sniffer(&port, &error))?;
        qp.watch_arrivals()?;
        info.notes.push(capture_note(qp.receive_depth(), stamped, drops_before.is_some()));
    }
    let own_mac = interface.map(|interface| interface.mac);
    let sieve = Sieve {
        all_traffic: options.all_traffic,
        snaplen: options.snaplen.map_or(usize::MAX, |bytes| bytes as usize),
        outgoing: (options.receive && !options.monitor).then(|| Outgoing {
            own_mac,
            echoes: HashMap::new(),
            own_rejects: HashSet::new(),
            kernel_rejected: false,
        }),
    };
    Ok(Box::new(RawPort {
        info,
        qp,
        max_frame,
        resolver: None,
        sieve,
        drops_before,
        discards_before,
    }))
}

fn port_discards(port: &HcaPort) -> u64 {
    port.interfaces.first().map_or(0, |name| statistics::sum(name, &[statistics::PORT_DISCARDS]))
}

/// Why the port has no raw QP, where that is known without asking libibverbs.
pub(super) fn known_obstacle(port: &HcaPort) -> Option<Error> {
    let label = port.label();
    if port.link_layer != LinkLayer::Ethernet {
        let cause = format!("{label} is no Ethernet port, and raw QPs carry only Ethernet");
        let fix = match ipath::unit_of(&port.device) {
            Some(unit) => {
                format!("the route `ipath:{unit}/{}` sends any native frame", port.number)
            }
            _ => format!(
                "the route `sniff:{label}` captures, the route `rc:{label}` sends requests, the route \
                 `ud:{label}` datagrams, and the route `mad:{label}` management datagrams"
            ),
        };
        return Some(Error::new(ErrorKind::Unsupported, cause).with_fix(fix));
    }
    port.is_software().then(|| {
        let cause = format!("{label} is a software device ({}), which has no raw QPs", port.driver);
        Error::new(ErrorKind::Unsupported, cause).with_fix(socket_route(port))
    })
}

/// Adds the remedy to a failure to create a raw QP.
pub(super) fn explain(port: &HcaPort, error: Error) -> Error {
    match error.kind() {
        _ if error.fix().is_some() => error,
        ErrorKind::Permission => error.with_fix(
            "raw QPs need CAP_NET_RAW: run as root, or `setcap cap_net_raw+ep` the program",
        ),
        ErrorKind::Unsupported => {
            error.with_fix(format!("the driver has no raw QPs; {}", socket_route(port)))
        }
        _ => error,
    }
}

fn socket_route(port: &HcaPort) -> String {
    match port.interfaces.first() {
        Some(interface) => format!("use its interface: the route `{interface}`"),
        None => "use its network interface, which `ibraw devices` names".to_owned(),
    }
}

pub(super) fn no_sniffer(port: &HcaPort, error: &io::Error) -> Error {
    let fix = match port.driver.as_str() {
        "mlx4" => "load mlx4_core with log_num_mgm_entry_size=-1",
        _ => "a sniffer flow needs CAP_NET_RAW, a physical function and firmware that allows it",
    };
    Error::io(format_args!("{}: ibv_create_flow", port.label()), error).with_fix(fix)
}

pub(super) fn capture_note(depth: usize, stamped: bool, counts_drops: bool) -> String {
    let times = if stamped { "the card's" } else { "the host's, as the card offers none" };
    let drops =
        if counts_drops { "counted for the whole port, other QPs' included" } else { "unknown" };
    format!("sniffer flow into a ring of {depth} frames: timestamps are {times}; drops are {drops}")
}

impl RawPort {
    #[inline]
    fn check(&self, record: Record<'_>) -> Result<(), Error> {
        let max_frame = self.max_frame.ok_or_else(|| not_opened_for("sending"))?;
        let eth = Eth::view(record.bytes);
        let tag = eth.filter(|eth| eth.r#type().is_vlan()).map_or(0, |_| Vlan::SIZE);
        if record.link != Link::ETHERNET
            || record.is_snapped()
            || !(MIN_FRAME..=max_frame + tag).contains(&record.bytes.len())
        {
            return Err(self.refusal(record, max_frame + tag));
        }
        Ok(())
    }

    fn stage(&mut self, record: Record<'_>) -> Result<(), Error> {
        self.check(record)?;
        if let (Some(outgoing), Some(eth)) = (&mut self.sieve.outgoing, Eth::view(record.bytes)) {
            outgoing.expect(eth, record);
        }
        self.qp.stage(record.bytes, abi::SendWr { opcode: abi::WR_SEND, ..Default::default() })
    }

    #[cold]
    fn refusal(&self, record: Record<'_>, max_frame: usize) -> Error {
        let (name, length) = (&self.info.name, record.bytes.len());
        let (cause, fix) = if record.link != Link::ETHERNET {
            (
                format!("{name} sends only Ethernet frames"),
                "use wire=roce2 or wire=roce1; native frames need ipath:".to_owned(),
            )
        } else if record.is_snapped() {
            (
                format!("only {length} of a frame's {} bytes were recorded", record.orig_len),
                "capture it again without a snap length".to_owned(),
            )
        } else if length < MIN_FRAME {
            (
                format!("{name} cannot send {length} bytes: the least is {MIN_FRAME}"),
                socket_route(&self.qp.device.port),
            )
        } else {
            (
                format!("{name} cannot send {length} bytes: its MTU allows {max_frame}"),
                "raise the interface's MTU, or lower mtu=".to_owned(),
            )
        };
        Error::new(ErrorKind::Refused, cause).with_fix(fix)
    }
}

impl Port for RawPort {
    fn info(&self) -> &PortInfo {
        &self.info
    }

    fn admit(&self, frames: &Batch) -> Result<(), Error> {
        frames.iter().try_for_each(|record| self.check(record))
    }

    fn send(&mut self, frames: &Batch) -> Result<(), Error> {
        let staged = frames.iter().try_for_each(|record| self.stage(record));
        staged.and(self.qp.post())
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.qp.flush()
    }

    fn receive(
        &mut self,
        wait: Duration,
        deliver: &mut dyn FnMut(Record<'_>),
    ) -> Result<usize, Error> {
        let (start, mut count) = (Instant::now(), 0);
        loop {
            let seen = self.qp.receive(
                wait.saturating_sub(start.elapsed()),
                &mut |_, _, bytes, time| {
                    let mut record = Record::new(Link::ETHERNET, bytes).at(time);
                    if self.sieve.passes(&mut record) {
                        record.bytes = &bytes[..bytes.len().min(self.sieve.snaplen)];
                        deliver(record);
                        count += 1;
                    }
                },
            )?;
            let rejected = self.sieve.outgoing.as_ref().is_some_and(|sent| sent.kernel_rejected);
            if rejected && !self.info.notes.iter().any(|note| note == KERNEL_REJECTS) {
                self.info.notes.push(KERNEL_REJECTS.to_owned());
            }
            // Frames that were sieved out do not end the wait.
            if count > 0 || seen == 0 || start.elapsed() >= wait {
                return Ok(count);
            }
        }
    }

    fn poll_handle(&self) -> Option<PollHandle<'_>> {
        self.qp.poll_handle()
    }

    fn drain(&mut self, deliver: &mut dyn FnMut(Record<'_>)) -> Result<usize, Error> {
        self.qp.stop_steering();
        thread::sleep(COUNTER_LIFESPAN);
        self.receive(Duration::ZERO, deliver)
    }

    fn dropped(&mut self) -> Result<Option<u64>, Error> {
        let now = self.qp.device.port.counter(DROP_COUNTER);
        // The card's counter is 32 bits wide.
        let overruns =
            now.zip(self.drops_before).map(|(now, before)| now.wrapping_sub(before) as u32);
        let discards = || port_discards(&self.qp.device.port).saturating_sub(self.discards_before);
        Ok(overruns.map(|overruns| u64::from(overruns) + discards()))
    }

    fn route(&mut self, query: &RouteQuery) -> Result<Route, Error> {
        let resolver = match (&mut self.resolver, self.qp.device.port.interfaces.first()) {
            (Some(resolver), _) => resolver,
            (unset, Some(interface)) => unset.insert(Resolver::new(interface)?),
            (None, None) => return Ok(Route::default()),
        };
        resolver.route(query)
    }
}

impl Sieve {
    fn passes(&mut self, record: &mut Record<'_>) -> bool {
        let eth = Eth::view(record.bytes);
        if self.outgoing.as_mut().is_some_and(|outgoing| outgoing.is_kernels_reject(*record)) {
            record.direction = Some(Direction::Outbound);
            return true;
        }
        if self.outgoing.as_mut().zip(eth).is_some_and(|(outgoing, eth)| outgoing.claims(eth)) {
            return false;
        }
        self.all_traffic
            || eth.is_some_and(|eth| eth.r#type() == EtherType::MAC_CONTROL)
            || Packet::new(*record).wire().is_some()
    }
}

impl Outgoing {
    fn expect(&mut self, sent: &Eth, record: Record<'_>) {
        if let Some(tid) = self.reject_from_card(record) {
            if self.own_rejects.len() == MAX_ECHO_KEYS {
                self.own_rejects.clear();
            }
            self.own_rejects.insert(tid);
        }
        if self.own_mac != Some(sent.src()) {
            if self.echoes.len() == MAX_ECHO_KEYS {
                self.echoes.clear();
            }
            *self.echoes.entry((sent.src(), sent.dst())).or_default() += 1;
        }
    }

    /// A sniffer flow only copies, so the kernel sees each REQ to the card's address too. Its REJ is
    /// the one outgoing frame that an endpoint gets, since it explains why no connection comes about.
    fn is_kernels_reject(&mut self, record: Record<'_>) -> bool {
        let found =
            self.reject_from_card(record).is_some_and(|tid| !self.own_rejects.contains(&tid));
        self.kernel_rejected |= found;
        found
    }

    /// The TID of a CM REJ from the card's own MAC.
    fn reject_from_card(&self, record: Record<'_>) -> Option<u64> {
        let from_card = Eth::view(record.bytes).is_some_and(|eth| Some(eth.src()) == self.own_mac);
        let packet = (from_card && record.bytes.len() > MAD_SIZE).then(|| Packet::new(record))?;
        packet.header::<CmRej>().and(packet.get(Mad::TID))
    }

    fn claims(&mut self, seen: &Eth) -> bool {
        let awaited = self.echoes.get_mut(&(seen.src(), seen.dst())).filter(|count| **count > 0);
        awaited.map(|count| *count -= 1).is_some() || self.own_mac == Some(seen.src())
    }
}
