//! The port: posts MADs, keeps a window of them in flight, and tells what became of each.

use std::io;
use std::mem::take;
use std::time::{Duration, Instant};

use ibraw_packets::headers::Ipv4;
use ibraw_packets::mad::{Class, MAX_TRANSFER_BYTES, Mad};
use ibraw_packets::{Batch, Packet, Record, Route, RouteQuery};

use super::admission;
use super::agents::Agents;
use super::device::{Device, Read, Umad};
use super::flight::{Awaits, Flight, Message};
use super::library::Library;
use super::translate::{self, Rebuilder, broken_transfer, rmpp_of};
use super::{MAX_WINDOW, MadOptions, adopt, discovery};
use crate::hca::{HcaPort, PortState};
use crate::verbs::datagram;
use crate::{Controls, Error, ErrorKind, Options, Port, PortInfo, PortName};

/// The most bytes of frames kept for [`Port::receive`] while [`Port::send`] waits for room.
const MAX_BACKLOG: usize = 2 * MAX_TRANSFER_BYTES;
const IPV4_NOTE: &str = "over RoCE v2 IPv4, Linux drops every reply and RMPP ACK before umad sees \
    it, because it compares the GID with the IPv4 header; use IPv6 addresses, or watch the \
    replies on the network interface";
const ECT_NOTE: &str = "mlx5 marks every MAD as ECN-capable: ip.ecn=0 leaves as 2";

/// Something that happened on a [`MadPort`]. A MAD is one frame, and an RMPP message its segments.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A message came.
    #[non_exhaustive]
    Received {
        /// Its frames, rebuilt. A reply has the TID that its request was posted with.
        frames: &'a Batch,
        /// The request that it answers.
        request: Option<&'a Batch>,
        /// A fabric without RMPP delivered no more of the table than one MAD holds.
        cut: bool,
    },
    /// This request drew no reply in time, and was sent again.
    Resent(&'a Batch),
    /// The last try of this message drew no reply, or no RMPP ACK.
    Unanswered(&'a Batch),
}

/// An [`Event`] that borrows nothing yet.
enum Outcome {
    Received { answers: bool, cut: bool },
    Resent,
    Unanswered,
}

/// QP0 and QP1 of one port. As a [`Port`] it passes frames; its own calls also tell which request
/// a reply answers, and which drew none.
///
/// ```no_run
/// use ibraw_packets::{Packet, language, mad::NodeInfo};
/// use ibraw_rawqp::mad::{Event, MadPort};
/// use ibraw_rawqp::{Options, Port};
/// use std::time::Duration;
///
/// let mut port = MadPort::open("mlx5_0", 1, &Options::endpoint())?;
/// port.send(&language::build("dr-smp mad.attr=node-info dr.path=0,1")?)?;
/// while port.in_flight() > 0 {
///     if let Some(Event::Received { frames, .. }) = port.next_event(Duration::from_secs(1))? {
///         println!("{:?}", Packet::new(frames.get(0).unwrap()).header::<NodeInfo>());
///     }
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct MadPort {
    info: PortInfo,
    port: HcaPort,
    options: MadOptions,
    receives: bool,
    snaplen: usize,
    umad: Box<dyn Umad>,
    agents: Agents,
    flight: Flight,
    /// The transfer that is being handed to us.
    segments: Batch,
    /// The frames of the message that the last event ended.
    settled: Batch,
    rebuilder: Rebuilder,
    backlog: Batch,
}

impl std::fmt::Debug for MadPort {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("MadPort")
            .field("info", &self.info)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}

impl MadPort {
    /// Opens port `number` of an HCA.
    pub fn open(device: &str, number: u8, options: &Options) -> Result<Self, Error> {
        let port = discovery::find(device, number)?;
        if options.monitor && options.mad.listeners.is_empty() {
            let cause = format!("mad:{} sees only the classes that it asks for", port.label());
            return Err(Error::new(ErrorKind::Refused, cause)
                .with_fix("choose them, such as sa, with `MadOptions::listeners`"));
        }
        let mut device = Device::open(Library::get()?, &port)?;
        let agents = Agents::new(&mut device, &options.mad)?;
        if options.mad.as_sm {
            device.announce_sm(&port)?;
        }
        Ok(Self::new(port, Box::new(device), agents, options))
    }

    pub(super) fn new(
        port: HcaPort,
        umad: Box<dyn Umad>,
        agents: Agents,
        options: &Options,
    ) -> Self {
        let name = PortName::Mad { device: port.device.clone(), port: port.number };
        let mut info = PortInfo::new(name.to_string(), port.link_layer.link());
        info.controls = Controls::Partial(match options.mad.raw_rmpp {
            true => admission::why_not_raw,
            false => admission::why_not,
        });
        if options.monitor {
            let note = "umad delivers only MADs addressed to this port; their headers are rebuilt";
            info.notes.push(note.to_owned());
        }
        let window = options.mad.window.clamp(1, MAX_WINDOW);
        Self {
            info,
            port,
            options: MadOptions { window, ..options.mad.clone() },
            receives: options.receive,
            snaplen: options.snaplen.map_or(usize::MAX, |bytes| bytes as usize),
            umad,
            agents,
            flight: Flight::default(),
            segments: Batch::new(),
            settled: Batch::new(),
            rebuilder: Rebuilder::default(),
            backlog: Batch::new(),
        }
    }

    /// Posts a frame, unless messages in flight must end first: then it returns `false`, and
    /// [`Self::next_event`] makes room. An RMPP message leaves with its last segment.
    pub fn try_post(&mut self, frame: Record<'_>) -> Result<bool, Error> {
        self.post(frame).inspect_err(|_| self.segments.clear())
    }

    /// Waits up to `wait` for something to happen. It may come back early with nothing.
    pub fn next_event(&mut self, wait: Duration) -> Result<Option<Event<'_>>, Error> {
        Ok(self.advance(wait)?.map(|outcome| match outcome {
            Outcome::Received { answers, cut } => {
                let request = answers.then_some(&self.settled);
                Event::Received { frames: &self.rebuilder.frames, request, cut }
            }
            Outcome::Resent => Event::Resent(&self.settled),
            Outcome::Unanswered => Event::Unanswered(&self.settled),
        }))
    }

    /// Appends to `frames` a recorded MAD, or a whole transfer, as this port would post it: to the
    /// same destination, from our own address, and with a directed route back at its start.
    pub fn adopt(&self, recorded: &Packet<'_>, frames: &mut Batch) -> Result<(), Error> {
        adopt::adopt(recorded, &self.port, self.options.raw_rmpp, frames)
    }

    /// How many messages wait for a reply or for RMPP ACKs.
    pub fn in_flight(&self) -> usize {
        self.flight.0.len()
    }

    fn post(&mut self, frame: Record<'_>) -> Result<bool, Error> {
        let packet = Packet::new(frame);
        let (datagram, header) = admission::admit(&packet, &self.port, &self.options)?;
        let class = header.class();
        self.require_link(class)?;
        if !self.flight.has_room(&header, self.options.window) {
            return Ok(false);
        }
        let busy = |class| self.flight.0.iter().any(|sent| sent.header.class() == class);
        let Some(agent) = self.agents.for_class(&mut *self.umad, class, busy)? else {
            return Ok(false);
        };
        let segment = rmpp_of(datagram.payload).filter(|r| r.active() && !self.options.raw_rmpp);
        if segment.is_none_or(|segment| segment.first()) {
            self.require_no_open_transfer()?;
        }
        translate::gather(&mut self.segments, frame, class)?;
        let bytes = match segment {
            Some(segment) if !segment.last() => return Ok(true),
            Some(_) => translate::join(&self.segments, class)?,
            None => datagram.payload.to_vec(),
        };
        let to = (header, agent, translate::address_of(&datagram));
        let message = Message::new(to, bytes, take(&mut self.segments), &self.options);
        if message.awaits != Awaits::Nothing && packet.header::<Ipv4>().is_some() {
            self.note(IPV4_NOTE);
        }
        if admission::driver_sets_ect(&packet, &self.port) {
            self.note(ECT_NOTE);
        }
        self.transmit(&message).map_err(|error| self.not_sent(&message, &error))?;
        self.watch(message);
        Ok(true)
    }

    /// QP1 drops everything without a word until the port is active.
    fn require_link(&mut self, class: Class) -> Result<(), Error> {
        if class.is_smp() || self.port.state == PortState::Active {
            return Ok(());
        }
        self.port = discovery::find(&self.port.device, self.port.number)?;
        if self.port.state == PortState::Active {
            return Ok(());
        }
        let (name, state) = (&self.info.name, self.port.state.name());
        Err(Error::new(ErrorKind::Unreachable, format!("{name} is {state}, so QP1 sends nothing"))
            .with_fix("check the link; on InfiniBand start a subnet manager, or use dr-smp"))
    }

    fn require_no_open_transfer(&mut self) -> Result<(), Error> {
        match take(&mut self.segments).is_empty() {
            true => Ok(()),
            false => Err(broken_transfer("lack their last")),
        }
    }

    fn transmit(&mut self, message: &Message) -> io::Result<()> {
        self.umad.send(message.agent, message.addr, &message.bytes, message.patience)
    }

    fn watch(&mut self, mut message: Message) {
        if message.awaits != Awaits::Nothing {
            message.start_clock();
            self.flight.0.push(message);
        }
    }

    fn not_sent(&self, message: &Message, error: &io::Error) -> Error {
        let attempt = format!("{}: the kernel did not take the MAD", self.info.name);
        match (error.raw_os_error(), message.header.class()) {
            (Some(libc::EINVAL), Class::DR_SMP) => Error::io(attempt, error).with_fix(
                "dr.path must start with 0 and then this port's number, and dr_smp.hop_pointer at 0",
            ),
            (Some(libc::ETIMEDOUT | libc::ENETUNREACH | libc::EHOSTUNREACH | libc::ENODATA), _) => {
                Error::new(ErrorKind::Unreachable, format!("{attempt}: {error}"))
                    .caused_by(error)
                    .with_fix("it needs a route to the destination, and an answer to ARP or NDP")
            }
            _ => Error::io(attempt, error),
        }
    }

    fn note(&mut self, note: &str) {
        if !self.info.notes.iter().any(|given| given == note) {
            self.info.notes.push(note.to_owned());
        }
    }

    fn advance(&mut self, wait: Duration) -> Result<Option<Outcome>, Error> {
        let due =
            self.flight.next_deadline().map(|due| due.saturating_duration_since(Instant::now()));
        let read = self.umad.read(due.map_or(wait, |due| due.min(wait)));
        let read =
            read.map_err(|error| Error::io(format_args!("reading {}", self.info.name), &error));
        let expired = match read? {
            Some(Read::Message(addr, bytes)) => {
                let Some(mut header) = Mad::view(bytes).copied() else { return Ok(None) };
                let raw = self.options.raw_rmpp;
                let request =
                    header.is_response().then(|| self.flight.take(&header, false)).flatten();
                let wanted = match header.is_response() {
                    true => request.is_some() || raw && rmpp_of(bytes).is_some_and(|r| r.active()),
                    false => self.options.listeners.iter().any(|claim| claim.covers(&header)),
                };
                if !wanted {
                    return Ok(None);
                }
                if header.is_response() {
                    header.set_tid(header.tid() & u64::from(u32::MAX));
                }
                let cut = self.rebuilder.rebuild(&self.port, (&addr, &header, bytes), raw);
                let answers = request.map(|request| self.settled = request.frames).is_some();
                return Ok(Some(Outcome::Received { answers, cut }));
            }
            Some(Read::Expired(bytes)) => {
                Mad::view(bytes).and_then(|mad| self.flight.take(mad, mad.is_response()))
            }
            // Only once all has been read, so that a slow reader takes no reply for lost.
            None => self.flight.take_overdue().filter(|message| message.awaits == Awaits::Reply),
        };
        expired.map(|message| self.retry(message)).transpose()
    }

    fn retry(&mut self, mut message: Message) -> Result<Outcome, Error> {
        let Some(retries) = message.retries.checked_sub(1) else {
            self.settled = message.frames;
            return Ok(Outcome::Unanswered);
        };
        message.retries = retries;
        match self.transmit(&message) {
            // EINVAL: the kernel is late with the last try's expiry, so that try goes on.
            Err(error) if error.kind() != io::ErrorKind::InvalidInput => {
                return Err(self.not_sent(&message, &error));
            }
            _ => self.settled.clone_from(&message.frames),
        }
        self.watch(message);
        Ok(Outcome::Resent)
    }

    /// Handles one event, and keeps what arrives for [`Port::receive`].
    fn stash(&mut self, wait: Duration) -> Result<bool, Error> {
        let Some(outcome) = self.advance(wait)? else { return Ok(false) };
        match outcome {
            Outcome::Received { .. } if !self.receives => {}
            Outcome::Received { .. } if self.backlog.byte_len() > MAX_BACKLOG => {
                self.note(&format!("MADs were dropped: over {MAX_BACKLOG} bytes lay unread"));
            }
            Outcome::Received { cut, .. } => {
                self.rebuilder.frames.iter().for_each(|frame| _ = self.backlog.push(frame));
                if cut {
                    self.note("a table was cut after one MAD, since this fabric has no RMPP");
                }
            }
            Outcome::Unanswered if self.settled.len() > 1 => {
                self.note("an RMPP transfer drew no ACK or no reply");
            }
            Outcome::Resent | Outcome::Unanswered => {}
        }
        Ok(true)
    }
}

impl Port for MadPort {
    fn info(&self) -> &PortInfo {
        &self.info
    }

    fn send(&mut self, frames: &Batch) -> Result<(), Error> {
        for frame in frames.iter() {
            while !self.try_post(frame)? {
                self.stash(Duration::MAX)?;
            }
        }
        Ok(())
    }

    /// Closing the port would end a transfer, so this waits until the kernel can have given up.
    fn flush(&mut self) -> Result<(), Error> {
        self.require_no_open_transfer()?;
        while self.flight.0.iter().any(|message| message.frames.len() > 1) {
            self.stash(Duration::MAX)?;
        }
        Ok(())
    }

    fn receive(
        &mut self,
        wait: Duration,
        deliver: &mut dyn FnMut(Record<'_>),
    ) -> Result<usize, Error> {
        let start = Instant::now();
        while self.backlog.is_empty()
            && let Some(left) = wait.checked_sub(start.elapsed())
        {
            self.stash(left)?;
        }
        while self.backlog.len() < MAX_WINDOW && self.stash(Duration::ZERO)? {}
        for mut frame in self.backlog.iter() {
            frame.bytes = &frame.bytes[..frame.bytes.len().min(self.snaplen)];
            deliver(frame);
        }
        Ok(take(&mut self.backlog).len())
    }

    fn drain(&mut self, deliver: &mut dyn FnMut(Record<'_>)) -> Result<usize, Error> {
        self.receive(Duration::ZERO, deliver)
    }

    fn route(&mut self, query: &RouteQuery) -> Result<Route, Error> {
        datagram::route(&self.port, query)
    }
}
