//! Loads a responder from many QPs, verifies the data, and keeps the statistics.
//!
//! ```text
//!   Connecting -> Preparing -> Waiting -> Running -> Summing -> Closing -> Done
//!   REQs, a few   the pattern  for the    the        atomics'   DREQs, a
//!   at a time     for READs    start      messages   last value few at a time
//!        |             |          |          |          |          ^
//!        +-------------+----------+----------+----------+----------+  a failure
//! ```
//!
//! ```
//! use ibraw_packets::{Batch, Participant, Route, Timestamp, Wire};
//! use ibraw_peer::load::{Load, LoadConfig, Workload};
//! use ibraw_peer::{Config, Path, Peer};
//!
//! let mut config = LoadConfig::new(Workload::Write, Path::new(Wire::Roce2, &Route::default()));
//! (config.qps, config.count, config.verify) = (4, Some(2), true);
//! let mut served = Config::default();
//! served.cm_port = config.cm_port;
//! let (mut load, mut peer) = (Load::new(config)?, Peer::new(served)?);
//!
//! let (mut now, mut requests, mut answers) = (Timestamp(0), Batch::new(), Batch::new());
//! while !load.is_done() {
//!     now.0 += 1000;
//!     load.advance(now, &mut requests);
//!     std::mem::take(&mut requests).iter().for_each(|it| _ = peer.receive(now, it, &mut answers));
//!     peer.advance(now, &mut answers);
//!     std::mem::take(&mut answers).iter().for_each(|it| load.receive(now, it, &mut requests));
//! }
//! assert_eq!((load.summary().verified_bytes, load.summary().failure), (8 * 65536, None));
//! # Ok::<(), ibraw_peer::Error>(())
//! ```

mod config;
mod connections;
mod summary;
mod traffic;

use std::time::Duration;

use ibraw_packets::headers::{Aeth, Bth, Opcode};
use ibraw_packets::{Batch, Packet, Participant, Psn, Record, Timestamp};

pub use self::config::{LoadConfig, Workload};
pub use self::summary::{Latency, LoadFailure, Problem, QpSummary, Summary};
use self::traffic::Traffic;
use crate::{Error, Outcome, Treatment};

/// How long the DREQs wait for the next DREP.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(500);
/// With CM, the own QP numbers start in this range, above those of a card in the same host.
const FIRST_QPNS: std::ops::Range<u32> = 0x80_0000..0xff_0000;

/// How far a [`Load`] has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Phase {
    /// It makes its QPs.
    Connecting,
    /// It writes the pattern for READs, or reads the atomics' first values.
    Preparing,
    /// It waits for its start time.
    Waiting,
    /// It sends its messages.
    Running,
    /// It reads the atomics' final values.
    Summing,
    /// It ends its connections.
    Closing,
    /// It has nothing more to do.
    Done,
}

/// A [`Requester`](crate::Requester) with a workload. It starts at the first call of `advance`.
#[derive(Debug)]
pub struct Load {
    traffic: Traffic,
    phase: Phase,
    random: fastrand::Rng,
    /// The streams that have been asked to connect, and that are connected.
    dialled: usize,
    connected: usize,
    /// The streams that have been asked to disconnect, and those of them that await their DREP.
    hung_up: usize,
    closing: usize,
    started: Timestamp,
    last_completion: Timestamp,
    /// When the peer was last heard, or a wait for it began.
    last_heard: Timestamp,
    late_by: Option<Duration>,
    failure: Option<LoadFailure>,
}

impl Load {
    /// A load that has sent nothing yet.
    pub fn new(config: LoadConfig) -> Result<Self, Error> {
        config.validate()?;
        config.path.frame(Opcode::RC_SEND_ONLY).to_vec()?;
        let mut random = fastrand::Rng::with_seed(config.seed);
        let first_qpn = config.cm_port.map_or(config.qp.qpn, |_| random.u32(FIRST_QPNS));
        Ok(Self {
            traffic: Traffic::new(config, first_qpn)?,
            phase: Phase::Connecting,
            random,
            dialled: 0,
            connected: 0,
            hung_up: 0,
            closing: 0,
            started: Timestamp(0),
            last_completion: Timestamp(0),
            last_heard: Timestamp(0),
            late_by: None,
            failure: None,
        })
    }

    /// What it was told to do.
    pub fn config(&self) -> &LoadConfig {
        &self.traffic.config
    }

    /// How far it has come.
    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// Whether it has nothing more to do.
    pub fn is_done(&self) -> bool {
        self.phase == Phase::Done
    }

    /// The bytes of the messages that have completed.
    pub fn bytes(&self) -> u64 {
        self.traffic.bytes
    }

    /// How much of its work is done, from 0 to 1; `None` if it has no end.
    pub fn progress(&self, now: Timestamp) -> Option<f64> {
        let Traffic { config, messages, bytes, .. } = &self.traffic;
        let elapsed =
            if self.phase < Phase::Running { Duration::ZERO } else { now.since(self.started) };
        let parts = [
            config.count.map(|count| *messages as f64 / count as f64 / f64::from(config.qps)),
            config.total.map(|total| *bytes as f64 / total as f64),
            config.duration.map(|duration| elapsed.div_duration_f64(duration)),
        ];
        parts.into_iter().flatten().reduce(f64::max).map(|part| part.min(1.0))
    }

    /// The results so far.
    pub fn summary(&self) -> Summary {
        let traffic = &self.traffic;
        let open = traffic.streams.iter().filter(|stream| stream.is_open);
        let mut qps: Vec<_> = open.map(|stream| stream.summary).collect();
        for qp in qps.iter_mut().filter(|_| self.phase < Phase::Closing) {
            qp.counters = traffic.requester.counters(qp.qpn).unwrap_or_default();
        }
        Summary {
            elapsed: if traffic.messages == 0 {
                Duration::ZERO
            } else {
                self.last_completion.since(self.started)
            },
            messages: traffic.messages,
            bytes: traffic.bytes,
            verified_bytes: traffic.verified_bytes,
            counters: qps.iter().map(|qp| qp.counters).sum(),
            pauses: traffic.requester.pauses(),
            latency: Latency::of(&traffic.latency),
            qps,
            failure: self.failure.clone(),
            region_slots: traffic.scarce_slots(),
            late_by: self.late_by,
        }
    }

    /// Begins no more messages. Those under way are completed and verified.
    pub fn stop(&mut self, now: Timestamp, out: &mut Batch) {
        self.traffic.is_stopping = true;
        if self.phase < Phase::Running { self.abort(now, out) } else { self.react(now, out) }
    }

    /// Gives up the messages under way, and ends the connections.
    pub fn abort(&mut self, now: Timestamp, out: &mut Batch) {
        self.begin_closing(now);
        self.react(now, out);
    }

    /// Takes in a frame, and asks `treat` about one that is about to reach a QP or CM.
    pub fn receive_with(
        &mut self,
        now: Timestamp,
        frame: Record<'_>,
        out: &mut Batch,
        treat: impl FnOnce(&Packet<'_>) -> Treatment,
    ) -> Outcome {
        let (mut is_from_peer, mut rnr_nak) = (false, None);
        let outcome = self.traffic.requester.receive_with(now, frame, out, |packet| {
            is_from_peer = true;
            if packet.header::<Aeth>().is_some_and(|aeth| aeth.syndrome().is_rnr_nak()) {
                rnr_nak = packet.get(Bth::DEST_QP).zip(packet.get(Bth::PSN));
            }
            treat(packet)
        });
        if is_from_peer && outcome == Outcome::Served {
            self.last_heard = now;
            rnr_nak.into_iter().for_each(|(qpn, psn)| self.note_rnr_nak(now, qpn, Psn::new(psn)));
        }
        self.react(now, out);
        outcome
    }

    /// A QP retries RNR NAKs for ever, as most do, but a load must end.
    fn note_rnr_nak(&mut self, now: Timestamp, qpn: u32, psn: Psn) {
        let Some(index) = self.traffic.index_of(qpn) else { return };
        let since = *self.traffic.streams[index].refused_since.get_or_insert(now);
        if now.since(since) >= self.stall_timeout() {
            self.fail(now, self.traffic.failure(index, Some((psn, 0)), Problem::NeverReady));
        }
    }

    fn stall_timeout(&self) -> Duration {
        let LoadConfig { qp, stall_timeout, .. } = self.config();
        // The peer retries as the REQ told it, and its timer may take twice the time.
        let retries =
            qp.ack_timeout.unwrap_or_default().saturating_mul(2 * u32::from(qp.retries + 1));
        retries.max(*stall_timeout)
    }

    fn fail(&mut self, now: Timestamp, failure: LoadFailure) {
        if self.phase < Phase::Closing {
            self.failure = Some(failure);
            self.begin_closing(now);
        }
    }

    fn begin_closing(&mut self, now: Timestamp) {
        if self.phase < Phase::Closing {
            let Traffic { streams, requester, .. } = &mut self.traffic;
            for summary in streams.iter_mut().map(|stream| &mut stream.summary) {
                summary.counters = requester.counters(summary.qpn).unwrap_or_default();
            }
            (self.phase, self.last_heard) = (Phase::Closing, now);
        }
    }

    /// Acts on all that the requester has to tell, and on the time.
    fn react(&mut self, now: Timestamp, out: &mut Batch) {
        if self.phase < Phase::Closing
            && let Err(failure) = self.work(now, out)
        {
            self.fail(now, failure);
        }
        if self.phase == Phase::Closing {
            self.close(now, out);
        }
    }

    fn work(&mut self, now: Timestamp, out: &mut Batch) -> Result<(), LoadFailure> {
        self.traffic.is_stopping |= self.end_time().is_some_and(|end| end <= now);
        while let Some(completion) = self.traffic.requester.next_completion() {
            if self.phase == Phase::Running {
                self.last_completion = now;
            }
            self.traffic.complete(now, &completion)?;
        }
        while let Some(event) = self.traffic.requester.next_event() {
            self.take_event(event)?;
        }
        if self.reply_deadline().is_some_and(|due| due <= now) {
            self.traffic.missing_reply().map_or(Ok(()), Err)?;
        }
        while self.phase < Phase::Closing && self.traffic.posted + self.traffic.owed == 0 {
            match self.phase {
                Phase::Connecting => {
                    self.dial(now, out)?;
                    if self.connected < self.traffic.streams.len() {
                        break;
                    }
                    self.phase = Phase::Preparing;
                    self.traffic.prepare()?;
                }
                Phase::Preparing => {
                    self.late_by =
                        self.config().start_at.filter(|at| *at < now).map(|at| now.since(at));
                    self.phase = Phase::Waiting;
                }
                Phase::Waiting if self.config().start_at.is_some_and(|at| now < at) => break,
                Phase::Waiting => {
                    (self.phase, self.started) = (Phase::Running, now);
                    self.traffic.start(now)?;
                }
                Phase::Running => {
                    self.phase = Phase::Summing;
                    self.traffic.read_final_values()?;
                }
                _ => self.begin_closing(now),
            }
        }
        Ok(())
    }

    fn end_time(&self) -> Option<Timestamp> {
        let is_running = self.phase == Phase::Running && !self.traffic.is_stopping;
        self.config().duration.filter(|_| is_running).map(|duration| self.started.after(duration))
    }

    /// Own requests have their timers. This is for when only the peer has something to send.
    fn reply_deadline(&self) -> Option<Timestamp> {
        let only_waits = self.traffic.posted == 0 && self.traffic.owed > 0;
        only_waits.then(|| self.last_heard.after(self.stall_timeout()))
    }
}

impl Participant for Load {
    fn receive(&mut self, now: Timestamp, frame: Record<'_>, out: &mut Batch) {
        self.receive_with(now, frame, out, |_| Treatment::Serve);
    }

    fn advance(&mut self, now: Timestamp, out: &mut Batch) {
        self.react(now, out);
        if !self.is_done() {
            self.traffic.requester.advance(now, out);
            self.react(now, out);
        }
    }

    fn deadline(&self) -> Option<Timestamp> {
        let own = match self.phase {
            Phase::Connecting => (self.dialled == 0).then_some(Timestamp(0)),
            Phase::Waiting => self.config().start_at,
            Phase::Closing => Some(self.last_heard.after(CLOSE_TIMEOUT)),
            Phase::Done => return None,
            _ => self.end_time().into_iter().chain(self.reply_deadline()).min(),
        };
        own.into_iter().chain(self.traffic.requester.deadline()).min()
    }
}
