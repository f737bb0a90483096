//! The requester: QPs that carry out work requests.

use std::time::Duration;

use ibraw_packets::headers::{Opcode, Pause, Pfc};
use ibraw_packets::language::Rate;
use ibraw_packets::mad::GSI_QP;
use ibraw_packets::{Batch, Packet, Participant, Record, Timestamp};

use crate::cm::message::Message;
use crate::cm::{self, Handshake};
use crate::config::DEFAULT_CNP_INTERVAL;
use crate::host::{Host, Name, PRIORITIES, Session, Throttle};
use crate::limits::MAX_CONNECTIONS;
use crate::qp::Qp;
use crate::{
    Access, Cause, Completion, CongestionControl, Counters, Error, ErrorKind, Event, Outcome, Path,
    QpSettings, Region, Treatment, WorkRequest, arrival,
};

/// A pause counts in units of so many bit times.
const PAUSE_QUANTUM_BITS: u64 = 512;

/// What all QPs of a [`Requester`] share.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RequesterConfig {
    /// The memory that work requests name by offset. By default it is empty, and closed to peers.
    pub region: Region,
    /// The highest rate of all QPs together. A READ counts with the frames of its response.
    pub rate: Option<Rate>,
    /// The packets that all QPs together may have in flight. A READ may take them past it.
    pub window: Option<u32>,
    /// Also holds the packets in flight to what the peers have lately answered within this time,
    /// or to 64. A slow peer then gets no backlog that outlasts the ACK timeout.
    pub backlog: Option<Duration>,
    /// The link's speed in bits a second, if PFC and PAUSE frames are to be obeyed. A QP's priority
    /// is that of its VLAN tag, or else the upper three bits of its DSCP.
    pub obey_pauses: Option<u64>,
    /// The shortest time between two CNPs of one QP; `None` for no CNPs.
    pub cnp_interval: Option<Duration>,
}

impl Default for RequesterConfig {
    fn default() -> Self {
        Self {
            region: Region { access: Access::NONE, ..Region::new(Vec::new()) },
            rate: None,
            window: None,
            backlog: None,
            obey_pauses: None,
            cnp_interval: Some(DEFAULT_CNP_INTERVAL),
        }
    }
}

/// The requester at one port: RC, UC and UD QPs that carry out [`WorkRequest`]s.
///
/// Give it each incoming frame with [`Self::receive`], call [`Self::advance`] at
/// [`Self::deadline`], and send what each call appends to `out`. Its QPs also answer their peers'
/// requests, as those of a [`Peer`](crate::Peer) do, and report each SEND as a completion.
///
/// ```
/// use ibraw_packets::{Batch, Route, Timestamp, Wire};
/// use ibraw_peer::{Config, Path, Peer, QpSettings, Region, Requester, Status, WorkRequest};
///
/// let qp = QpSettings::default();
/// let mut config = Config::default();
/// config.qp = Some(qp);
/// let mut peer = Peer::new(config)?;
/// let mut requester = Requester::new(Default::default())?;
/// requester.add_qp(Path::new(Wire::Roce2, &Route::default()), qp)?;
///
/// let write = WorkRequest::write(vec![7; 3000], Region::DEFAULT_VA, Region::DEFAULT_RKEY);
/// requester.post(qp.qpn, write)?;
/// let (now, mut requests, mut answers) = (Timestamp(0), Batch::new(), Batch::new());
/// requester.advance(now, &mut requests);
/// requests.iter().for_each(|frame| _ = peer.receive(now, frame, &mut answers));
/// answers.iter().for_each(|frame| _ = requester.receive(now, frame, &mut requests));
///
/// assert_eq!(requester.next_completion().unwrap().status, Status::Success);
/// assert_eq!(peer.region().bytes[..3000], [7; 3000]);
/// # Ok::<(), ibraw_peer::Error>(())
/// ```
#[derive(Debug)]
pub struct Requester {
    host: Host,
    link_speed: Option<u64>,
    pauses: u64,
}

impl Requester {
    /// A requester with no QP yet.
    pub fn new(config: RequesterConfig) -> Result<Self, Error> {
        let RequesterConfig { region, rate, window, backlog, obey_pauses, cnp_interval } = config;
        let is_bad_rate = matches!(rate, Some(Rate::Bits(rate) | Rate::Frames(rate))
            if rate <= 0.0 || rate.is_nan());
        if is_bad_rate || window == Some(0) || obey_pauses == Some(0) {
            return Err(Error::new("the rate, the window and the link's speed must be above zero"));
        }
        let throttle = Throttle::new(rate, window.map(u64::from), backlog);
        let host = Host::new(region, throttle, cnp_interval);
        Ok(Self { host, link_speed: obey_pauses, pauses: 0 })
    }

    /// Adds a QP that was set up out of band. It sends along `path`, in the partition of `settings`.
    pub fn add_qp(&mut self, path: Path, settings: QpSettings) -> Result<(), Error> {
        let (path, settings) = self.check_new_qp(path, settings)?;
        let qp = Qp::new(settings, Some(path), &self.host.shared.messages);
        self.host.insert(settings.qpn, Session::alone(qp), &[]);
        Ok(())
    }

    /// Connects a new QP through the RDMA CM. [`Event::Connected`] or [`Event::Ended`] follows.
    ///
    /// `request` gives the QP's number, transport, MTU and expected PSN, and the REP gives its
    /// peer and its send PSN. The rest comes from `settings`, whose timeout, retry counts and
    /// outstanding READs the REQ announces.
    pub fn connect(
        &mut self,
        now: Timestamp,
        path: Path,
        request: &cm::Settings,
        settings: QpSettings,
        out: &mut Batch,
    ) -> Result<(), Error> {
        let &cm::Settings { qpn, transport, mtu, psn, comm_id, .. } = request;
        let settings = QpSettings { qpn, transport, mtu, expected_psn: psn, ..settings };
        let (path, settings) = self.check_new_qp(path, settings)?;
        let request = cm::Settings {
            outstanding_reads: settings.outstanding_reads,
            ack_timeout: settings.ack_timeout,
            request_retries: settings.retries,
            rnr_retries: settings.rnr_retries,
            ..request.clone()
        };
        let handshake = Some(Handshake::connect(now, path, &request, out)?);
        let session = Session { handshake, planned_qp: Some(settings), ..Session::default() };
        self.host.insert(qpn, session, &[Name::LocalId(comm_id)]);
        Ok(())
    }

    fn check_new_qp(&self, path: Path, qp: QpSettings) -> Result<(Path, QpSettings), Error> {
        qp.validate()?;
        let path = Path { pkey: qp.pkey, ..path };
        path.frame(Opcode::RC_SEND_ONLY).to_vec()?;
        let sessions = self.host.sessions();
        match sessions.get(&qp.qpn) {
            Some(session) if session.forget_at.is_none() => {
                Err(Error::new(format!("QP {:#x} exists already", qp.qpn)))
            }
            None if sessions.len() >= MAX_CONNECTIONS => {
                let message = format!("there are {MAX_CONNECTIONS} QPs, which is the limit");
                Err(Error::of_kind(ErrorKind::Full, message))
            }
            _ => Ok((path, QpSettings { reports_messages: true, ..qp })),
        }
    }

    /// Frees a QP, and ends its connection with a DREQ. Its work requests complete as flushed.
    pub fn disconnect(&mut self, now: Timestamp, qpn: u32, out: &mut Batch) {
        self.host.disconnect(now, qpn, out);
    }

    /// Lets `control` set the rate of a QP that is ready.
    pub fn set_congestion_control(
        &mut self,
        qpn: u32,
        control: Box<dyn CongestionControl>,
    ) -> Result<(), Error> {
        self.host.update_qp(qpn, |qp, _| {
            qp.set_congestion_control(control);
            Ok(())
        })
    }

    /// Queues a work request, for [`Self::advance`] to send. Each QP's complete in order.
    pub fn post(&mut self, qpn: u32, request: WorkRequest) -> Result<(), Error> {
        self.host.update_qp(qpn, |qp, memory_size| qp.post(request, memory_size))
    }

    /// The oldest completion that has not been read.
    pub fn next_completion(&mut self) -> Option<Completion> {
        self.host.shared.completions.pop()
    }

    /// The oldest event that has not been read.
    pub fn next_event(&mut self) -> Option<Event> {
        self.host.shared.events.pop()
    }

    /// What a QP has met. A connection's counters last for a second after its end.
    pub fn counters(&self, qpn: u32) -> Option<Counters> {
        let session = self.host.sessions().get(&qpn)?;
        Some(session.qps.first().map_or(session.final_counters, Qp::counters))
    }

    /// The PFC and PAUSE frames that have arrived, obeyed or not.
    pub fn pauses(&self) -> u64 {
        self.pauses
    }

    /// The memory that work requests name.
    pub fn memory(&self) -> &[u8] {
        &self.host.shared.region.bytes
    }

    /// The same memory, to change between two calls.
    pub fn memory_mut(&mut self) -> &mut [u8] {
        &mut self.host.shared.region.bytes
    }

    /// Takes in a frame. One for another QP or connection is [`Outcome::Foreign`].
    pub fn receive(&mut self, now: Timestamp, record: Record<'_>, out: &mut Batch) -> Outcome {
        self.receive_with(now, record, out, |_| Treatment::Serve)
    }

    /// The same, but asks `treat` about a frame that is about to reach a QP or CM.
    pub fn receive_with(
        &mut self,
        now: Timestamp,
        record: Record<'_>,
        out: &mut Batch,
        treat: impl FnOnce(&Packet<'_>) -> Treatment,
    ) -> Outcome {
        let packet = Packet::new(record);
        if !arrival::is_direct(&packet) {
            return self.receive_pause(now, &packet);
        }
        let outcome = arrival::intact(&packet).and_then(|bth| {
            if bth.dest_qp() != GSI_QP {
                return self.host.receive(now, &packet, bth, out, treat);
            }
            let Ok(message) = Message::read(&packet) else { return Ok(Outcome::Foreign) };
            match self.host.owner_of(&message, &packet) {
                Some(_) if treat(&packet) == Treatment::Ignore => Err(Cause::Fault),
                Some(key) => self.host.receive_cm(now, key, &message, out),
                None => Ok(Outcome::Foreign),
            }
        });
        outcome.unwrap_or_else(|cause| {
            let was_own = packet.bth().is_some_and(|bth| self.counters(bth.dest_qp()).is_some());
            match cause {
                Cause::UnknownQp if !was_own => Outcome::Foreign,
                cause => Outcome::Dropped(cause),
            }
        })
    }

    fn receive_pause(&mut self, now: Timestamp, packet: &Packet<'_>) -> Outcome {
        let (enabled, quanta) = match (packet.header::<Pfc>(), packet.header::<Pause>()) {
            (Some(pfc), _) => (pfc.enable(), pfc.quanta()),
            (_, Some(pause)) => (u8::MAX, [pause.quanta(); PRIORITIES]),
            _ => return Outcome::Foreign,
        };
        self.pauses += 1;
        if let Some(speed) = self.link_speed {
            for priority in (0..PRIORITIES).filter(|priority| enabled >> priority & 1 == 1) {
                let bits = u64::from(quanta[priority]) * PAUSE_QUANTUM_BITS;
                let time = Duration::from_nanos((bits * 1_000_000_000).div_ceil(speed));
                self.host.pause(priority, now.after(time));
            }
        }
        Outcome::Served
    }

    /// When [`Self::advance`] has something to do. A time in the past means at once.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.host.deadline()
    }

    /// Runs the timers, and sends more of what waits its turn.
    pub fn advance(&mut self, now: Timestamp, out: &mut Batch) {
        self.host.advance(now, out);
    }
}

impl Participant for Requester {
    fn receive(&mut self, now: Timestamp, frame: Record<'_>, out: &mut Batch) {
        Requester::receive(self, now, frame, out);
    }

    fn advance(&mut self, now: Timestamp, out: &mut Batch) {
        Requester::advance(self, now, out);
    }

    fn deadline(&self) -> Option<Timestamp> {
        Requester::deadline(self)
    }
}
