//! Serves a requester: a [`Peer`] on a port, with faults and a recording.

mod endpoint;
mod faults;
mod file;
mod region;
mod station;
mod words;

use std::collections::BTreeMap;
use std::time::Duration;

use ibraw_packets::{Batch, Packet, Participant, Record, Timestamp};
use ibraw_peer::{Cause, Outcome, Peer};

pub(crate) use self::endpoint::Endpoint;
pub use self::faults::ResponderFaults;
pub use self::region::region_bytes;
pub(crate) use self::station::Interface;
pub use self::station::Station;
pub(crate) use self::words::describe;
pub use self::words::greeting;
use crate::print::counted;
use crate::{Driver, Event, Job, Recorder, Result};

/// How long the DREQs at the end wait for their DREPs.
const DISCONNECT_WAIT: Duration = Duration::from_millis(500);

/// What a [`Responder`] has done. It prints as the closing report.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Served {
    /// RDMA frames that were addressed to it, and questions for its MAC that it answered.
    pub received: u64,
    /// Those of them that repeated a request.
    pub duplicates: u64,
    /// Those of them that it dropped, by cause.
    pub dropped: BTreeMap<Cause, u64>,
    /// Those of them that it answered with a NAK, by cause.
    pub refused: BTreeMap<Cause, u64>,
    /// Frames that were not RDMA, or for another address.
    pub foreign: u64,
    /// Frames that it sent.
    pub sent: u64,
    /// Connections that have ended.
    pub ended_connections: u64,
    /// Frames that the port had no room for on arrival, if it can tell.
    pub lost: Option<u64>,
}

/// A [`Peer`] with faults, which keeps totals and tells its job what happens. It has no port: a
/// [`Server`] gives it one.
#[derive(Debug)]
pub struct Responder {
    endpoint: Endpoint<Peer>,
    job: Job,
    totals: Served,
    /// Whether the latest frame was addressed to it.
    took_latest: bool,
    /// The latest frame's number, if it came from a file.
    input_number: Option<u64>,
}

impl Responder {
    /// A responder that has seen nothing yet.
    pub fn new(peer: Peer, faults: ResponderFaults, job: &Job) -> Self {
        let (endpoint, totals) = (Endpoint::new(peer, faults), Served::default());
        Self { endpoint, job: job.clone(), totals, took_latest: false, input_number: None }
    }

    /// The peer, with its memory.
    pub fn peer(&self) -> &Peer {
        &self.endpoint.qps.inner
    }

    /// The peer's memory, to change between two frames.
    pub fn memory_mut(&mut self) -> &mut [u8] {
        self.endpoint.qps.inner.memory_mut()
    }

    /// The totals so far.
    pub fn totals(&self) -> &Served {
        &self.totals
    }

    /// Sends a DREQ on every connection.
    pub fn disconnect_all(&mut self, now: Timestamp, out: &mut Batch) {
        let before = out.len();
        self.endpoint.qps.act(now, out, |peer, out| peer.disconnect_all(now, out));
        self.totals.sent += (out.len() - before) as u64;
    }

    /// `unsent` is how many of the frames counted as sent still wait for the port.
    fn count(&mut self, frame: Record<'_>, outcome: Outcome, unsent: usize) {
        let totals = &mut self.totals;
        self.took_latest = outcome != Outcome::Foreign;
        *if self.took_latest { &mut totals.received } else { &mut totals.foreign } += 1;
        let (refused, counts, cause) = match outcome {
            Outcome::Dropped(cause) => (false, &mut totals.dropped, cause),
            Outcome::Refused(cause, _) => (true, &mut totals.refused, cause),
            _ => return totals.duplicates += u64::from(outcome == Outcome::Duplicate),
        };
        let count = counts.entry(cause).or_default();
        *count += 1;
        if *count == 1 {
            let number = totals.sent.saturating_sub(unsent as u64) + totals.received;
            let (number, packet) = (self.input_number.unwrap_or(number), &Packet::new(frame));
            self.job.emit(Event::FrameRejected { number, packet, refused, cause });
        }
    }
}

impl Participant for Responder {
    fn receive(&mut self, now: Timestamp, frame: Record<'_>, out: &mut Batch) {
        let before = out.len();
        let outcome = self.endpoint.receive(now, frame, out);
        self.totals.sent += (out.len() - before) as u64;
        self.count(frame, outcome, out.len());
    }

    fn advance(&mut self, now: Timestamp, out: &mut Batch) {
        let before = out.len();
        self.endpoint.advance(now, out);
        self.totals.sent += (out.len() - before) as u64;
        while let Some(event) = self.endpoint.qps.inner.next_event() {
            let has_ended = matches!(event, ibraw_peer::Event::Ended { .. });
            self.totals.ended_connections += u64::from(has_ended);
            self.job.emit(Event::Responder(&event));
        }
    }

    fn deadline(&self) -> Option<Timestamp> {
        self.endpoint.qps.deadline()
    }
}

/// A [`Responder`] on a port.
pub struct Server {
    driver: Driver<Responder>,
    /// Held for its guard against the host's own answers.
    _host: Interface,
}

impl Server {
    /// Frames that arrive from now on are served once [`Self::serve`] is called.
    pub fn new(station: Station, mut responder: Responder) -> Self {
        responder.endpoint.neighbours = station.neighbours;
        let job = responder.job.clone();
        let mut driver = Driver::new(station.port, responder, &job);
        driver.record_only_if(|responder| responder.took_latest);
        Self { driver, _host: station.host }
    }

    /// Records both directions, and creates the file now.
    pub fn record(&mut self, recorder: Recorder) -> Result<()> {
        self.driver.record(recorder)
    }

    /// Serves until a stop, the end of `duration` or that of so many `connections`, and then ends
    /// the connections that are left.
    pub fn serve(&mut self, duration: Option<Duration>, connections: Option<u64>) -> Result<()> {
        let connections = connections.unwrap_or(u64::MAX);
        self.driver.run(duration, |responder, _| {
            responder.totals.ended_connections >= connections
                || responder.endpoint.qps.stage.has_failed()
        })?;
        self.driver.act(Responder::disconnect_all)?;
        self.driver.wind_down(DISCONNECT_WAIT, |it, _| it.peer().connection_count() == 0).map(drop)
    }

    /// Closes the recording. The responder, with its memory and totals, comes back even if that
    /// fails.
    pub fn finish(self) -> (Responder, Result<()>) {
        let (mut responder, traffic, closed) = self.driver.finish();
        let Responder { endpoint, job, totals, .. } = &mut responder;
        (totals.sent, totals.lost) = (traffic.sent, traffic.dropped);
        if let Some(lost @ 1..) = traffic.dropped {
            job.emit(Event::Warning(&format!(
                "the port lost {} on arrival",
                counted(lost, "frame")
            )));
        }
        let applied = endpoint.report(job);
        (responder, applied.and(closed))
    }
}
