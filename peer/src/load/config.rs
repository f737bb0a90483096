//! What a load is to do, and what follows from that.

use std::fmt;
use std::time::Duration;

use ibraw_packets::Timestamp;
use ibraw_packets::headers::Transport;
use ibraw_packets::language::Rate;

use crate::limits::{
    MAX_CONNECTIONS, MAX_ECHO_BYTES, MAX_LOAD_DEPTH, MAX_LOAD_MESSAGES, MAX_REGION_BYTES,
    MAX_RPING_BYTES, MAX_WINDOW,
};
use crate::units::{ATOMIC_SIZE, MAX_QPN, packet_count};
use crate::{Dcqcn, DcqcnSettings, Error, Path, QpSettings};

/// Where `ibraw-target listen` listens unless it is told otherwise.
const TARGET_PORT: u16 = 7175;
/// The memory that all connections together ask of a target, unless one message each needs more.
const TARGET_MEMORY: usize = 128 << 20;
/// The most receives that `ibraw-target` posts on a QP.
const TARGET_RECEIVES: usize = 256;

/// What each message of a load is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Workload {
    /// An RDMA WRITE. It is verified by reading it back.
    Write,
    /// An RDMA READ. It is verified against a pattern that the load first writes.
    Read,
    /// A SEND. It is verified by its echo.
    Send,
    /// Adds one to the region's first word. It is verified by the values found, and the final sum.
    FetchAdd,
    /// Raises the QP's own word by one. It is verified likewise.
    CmpSwap,
    /// A ping as the client of rdma-core's `rping`. It is always verified.
    Rping,
}

impl Workload {
    /// Its name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Write => "write",
            Self::Read => "read",
            Self::Send => "send",
            Self::FetchAdd => "fetch-add",
            Self::CmpSwap => "cmp-swap",
            Self::Rping => "rping",
        }
    }

    pub(super) fn is_atomic(self) -> bool {
        matches!(self, Self::FetchAdd | Self::CmpSwap)
    }

    /// Whether its messages name the peer's memory.
    pub(super) fn needs_region(self) -> bool {
        !matches!(self, Self::Send | Self::Rping)
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// What a [`Load`](super::Load) is to do.
///
/// The first of `count`, `total` and `duration` to be reached ends it. With none, only
/// [`Load::stop`](super::Load::stop) does.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LoadConfig {
    /// What each message is.
    pub workload: Workload,
    /// The way to the peer. Each QP gets a UDP source port of its own, unless this has one.
    pub path: Path,
    /// The peer's RDMA CM port; `None` if the QPs were set up out of band.
    pub cm_port: Option<u16>,
    /// The settings of each QP. Out of band, both QP numbers are counted up from these. With CM,
    /// the numbers and PSNs are not used.
    pub qp: QpSettings,
    /// How many QPs.
    pub qps: u32,
    /// Bytes in each message.
    pub size: u32,
    /// Messages that each QP has under way; if unset, enough to fill the window, from 2 to 16.
    pub depth: Option<u32>,
    /// Packets that all QPs together have in flight.
    pub window: u32,
    /// Whether a slow peer gets a smaller window: what it answers in a quarter of the ACK timeout.
    pub spares_slow_peer: bool,
    /// Messages on each QP.
    pub count: Option<u64>,
    /// Bytes on all QPs together.
    pub total: Option<u64>,
    /// How long new messages are begun.
    pub duration: Option<Duration>,
    /// Whether the data is proved, as each [`Workload`] says.
    pub verify: bool,
    /// The address of the peer's memory, in place of the one in its REP.
    pub va: Option<u64>,
    /// Its key, likewise.
    pub rkey: Option<u32>,
    /// Its size, likewise. If nobody tells, the load uses as little as it can.
    pub region_size: Option<u64>,
    /// The highest rate of all QPs together.
    pub rate: Option<Rate>,
    /// Gives each QP DCQCN.
    pub dcqcn: Option<DcqcnSettings>,
    /// The link's speed in bits a second, if PFC and PAUSE frames are to be obeyed.
    pub obey_pauses: Option<u64>,
    /// The QPs are made ready at once, but the first message waits for this time.
    pub start_at: Option<Timestamp>,
    /// How long the peer may owe an echo or answer only with RNR NAKs. It is given at least the
    /// time that all retries take.
    pub stall_timeout: Duration,
    /// Decides the data, and with CM the QP numbers and PSNs. Give each run on one peer its own,
    /// so that no leftover passes for this run's data, and no connection for a stale one.
    pub seed: u64,
}

impl LoadConfig {
    /// One QP, connected through the CM port that the workload's usual server has, with no end.
    pub fn new(workload: Workload, path: Path) -> Self {
        let (port, size) = match workload {
            Workload::Rping => (crate::RPING_PORT, 64),
            Workload::FetchAdd | Workload::CmpSwap => (TARGET_PORT, ATOMIC_SIZE),
            _ => (TARGET_PORT, 64 << 10),
        };
        // The time that the code 16 stands for.
        let ack_timeout = Some(Duration::from_nanos(4096 << 16));
        Self {
            workload,
            path,
            cm_port: Some(port),
            qp: QpSettings { ack_timeout, window: 256, ..Default::default() },
            qps: 1,
            size,
            depth: None,
            window: 512,
            spares_slow_peer: true,
            count: None,
            total: None,
            duration: None,
            verify: false,
            va: None,
            rkey: None,
            region_size: None,
            rate: None,
            dcqcn: None,
            obey_pauses: None,
            start_at: None,
            stall_timeout: Duration::from_secs(5),
            seed: 0,
        }
    }

    /// Makes the checks of [`Load::new`](super::Load::new), for a caller that has a port to open first.
    pub fn validate(&self) -> Result<(), Error> {
        let (workload, transport) = (self.workload, self.qp.transport);
        let is_out_of_band = self.cm_port.is_none();
        let is_rping = workload == Workload::Rping;
        let amounts = [self.count, self.total, self.depth.map(u64::from), Some(self.qps.into())];
        let names_region = self.va.is_some() || self.rkey.is_some() || self.region_size.is_some();
        let fits_transport = match transport {
            Transport::Rc => true,
            Transport::Uc => matches!(workload, Workload::Write | Workload::Send),
            _ => workload == Workload::Send && is_out_of_band && self.size <= self.qp.mtu.into(),
        };
        let mistakes = [
            (amounts.contains(&Some(0)), "the QPs, the depth, the count and the total start at 1"),
            (self.window == 0, "the window must be at least one packet"),
            (self.qp.ack_timeout == Some(Duration::ZERO), "the ACK timeout must be above zero"),
            (self.duration == Some(Duration::ZERO), "the duration must be above zero"),
            (self.size == 0 && self.total.is_some(), "messages of no bytes never reach a total"),
            (
                self.size == 0 && (self.verify || is_rping),
                "messages of no bytes cannot be verified",
            ),
            (workload.is_atomic() && self.size != ATOMIC_SIZE, "an atomic always has 8 bytes"),
            (
                workload.is_atomic() && self.va.is_some_and(|va| va % u64::from(ATOMIC_SIZE) != 0),
                "an atomic's address must be a multiple of 8",
            ),
            (is_rping && self.depth.is_some_and(|it| it > 1), "rping has one ping at a time"),
            (names_region && !workload.needs_region(), "send and rping name no memory of the peer"),
            (
                is_out_of_band && workload.needs_region() && self.va.zip(self.rkey).is_none(),
                "without CM, the address and the key of the peer's memory must be given",
            ),
            (
                !fits_transport,
                "UC has only write and send; UD only send, within the MTU, without CM",
            ),
            (self.verify && transport != Transport::Rc, "only RC's data can be verified"),
        ];
        if let Some((_, mistake)) = mistakes.into_iter().find(|(is_made, _)| *is_made) {
            return Err(Error::new(mistake));
        }
        self.qp.validate()?;
        self.dcqcn.map(Dcqcn::new).transpose()?;
        Error::at_most("the number of QPs", self.qps, MAX_CONNECTIONS as u32)?;
        Error::at_most("the window", self.window, MAX_WINDOW)?;
        Error::at_most("the depth", self.depth(), MAX_LOAD_DEPTH)?;
        Error::at_most("the depth times the QPs", self.depth() * self.qps, MAX_LOAD_MESSAGES)?;
        let last_qpn = self.qp.qpn.max(self.qp.remote_qpn) + self.qps - 1;
        Error::at_most("the last QP's number", last_qpn, MAX_QPN)?;
        match workload {
            Workload::Rping => Error::at_most("the size of a ping", self.size, MAX_RPING_BYTES),
            Workload::Send if self.verify => {
                Error::at_most("the size of an echoed message", self.size, MAX_ECHO_BYTES)
            }
            _ => Error::at_most("the size of a message", self.size, MAX_REGION_BYTES as u32),
        }
    }

    /// The depth that is used.
    pub fn depth(&self) -> u32 {
        if self.workload == Workload::Rping {
            return 1;
        }
        let packets = u64::from(packet_count(self.size as usize, self.qp.mtu.max(1)));
        let filling = 2 * u64::from(self.window) / (packets * u64::from(self.qps.max(1)));
        self.depth.unwrap_or(filling.clamp(2, 16) as u32)
    }

    /// What a REQ asks of `ibraw-target listen`. Other servers pass over it.
    pub(super) fn private_data(&self) -> Vec<u8> {
        let size = (self.size as usize).max(ATOMIC_SIZE as usize);
        let affordable = (TARGET_MEMORY / self.qps as usize / size).max(1);
        let depth = self.depth() as usize;
        let text = match self.workload {
            Workload::Rping => String::new(),
            Workload::Send => {
                // The target posts a receive anew some time after the ACK, so it needs spare ones.
                let receives = (16 * depth).min(affordable).min(TARGET_RECEIVES);
                format!("size=8,recv={receives},recv-size={size},echo={}", u8::from(self.verify))
            }
            _ => {
                let slots = if self.verify { depth.min(affordable) } else { 1 };
                format!("size={},recv=1,recv-size=8", slots * size)
            }
        };
        text.into_bytes()
    }
}
