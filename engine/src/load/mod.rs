//! Loads a responder: a [`Load`] on a port, with faults, a recording and a plot.

mod fit;
mod report;

use std::time::Duration;

use ibraw_check::{Checker, Plot};
use ibraw_packets::language::{Word, parse_duration};
use ibraw_packets::{Batch, Packet, Participant, Record, Timestamp};
use ibraw_peer::load::{Load, LoadConfig, Phase, Summary};
use ibraw_peer::{Cause, Outcome};

pub use self::fit::LinkFit;
pub use self::report::{Progress, Report};
use crate::print::counted;
use crate::respond::{Endpoint, Interface, ResponderFaults, Station};
use crate::{Driver, Ending, Error, Event, Job, Recorder, Result};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// After a stop, how long the messages under way may take.
const DRAIN_TIME: Duration = Duration::from_secs(2);

/// Reads a point in time: Unix seconds, or RFC 3339.
pub fn parse_start_time(text: &str) -> Result<Timestamp> {
    let since_epoch = match text.parse::<jiff::Timestamp>() {
        Ok(time) => Duration::try_from(time.as_duration()).ok(),
        Err(_) => parse_duration(Word::new(&format!("{}s", text.trim_start_matches('@')))).ok(),
    };
    let advice = "give Unix seconds, as `date +%s` prints them, or a time with its zone: \
                  2030-01-31T12:00:00Z";
    since_epoch.map(|time| Timestamp(0).after(time)).ok_or_else(|| Error::Invalid(advice.into()))
}

/// A [`Load`] with all that sees its frames.
struct Client {
    endpoint: Endpoint<Load>,
    plotter: Option<Box<Plotter>>,
    /// Whether the latest frame was its own, and no fault made it count as lost.
    took_latest: bool,
}

#[derive(Default)]
struct Plotter {
    checker: Checker,
    plot: Plot,
    frames: u64,
}

impl Client {
    fn load(&self) -> &Load {
        &self.endpoint.qps.inner
    }

    fn is_over(&self) -> bool {
        self.load().is_done() || self.endpoint.qps.stage.has_failed()
    }

    fn plot<'a>(&mut self, now: Timestamp, frames: impl Iterator<Item = Record<'a>>) {
        let Some(Plotter { checker, plot, frames: count }) = self.plotter.as_deref_mut() else {
            return;
        };
        for frame in frames {
            *count += 1;
            checker.check(*count, &Packet::new(frame.at(now)), plot);
        }
    }

    fn act(
        &mut self,
        now: Timestamp,
        out: &mut Batch,
        action: fn(&mut Load, Timestamp, &mut Batch),
    ) {
        let before = out.len();
        self.endpoint.qps.act(now, out, |load, out| action(load, now, out));
        self.plot(now, out.iter().skip(before));
    }
}

impl Participant for Client {
    fn receive(&mut self, now: Timestamp, frame: Record<'_>, out: &mut Batch) {
        let before = out.len();
        let outcome = self.endpoint.receive(now, frame, out);
        self.took_latest = !matches!(outcome, Outcome::Foreign | Outcome::Dropped(Cause::Fault));
        let taken = self.took_latest.then_some(frame);
        self.plot(now, taken.into_iter().chain(out.iter().skip(before)));
    }

    fn advance(&mut self, now: Timestamp, out: &mut Batch) {
        let before = out.len();
        self.endpoint.advance(now, out);
        self.plot(now, out.iter().skip(before));
    }

    fn deadline(&self) -> Option<Timestamp> {
        self.endpoint.qps.deadline()
    }
}

/// A [`Load`] on a port.
pub struct Loader {
    driver: Driver<Client>,
    job: Job,
    was_stopped: bool,
    /// Held for its guard against the host's own answers.
    _host: Interface,
}

impl Loader {
    /// [`Station::address`] completes the path in the load's settings. The faults act as on a responder.
    pub fn new(station: Station, load: Load, faults: ResponderFaults, job: &Job) -> Self {
        let mut endpoint = Endpoint::new(load, faults);
        endpoint.neighbours = station.neighbours;
        let client = Client { endpoint, plotter: None, took_latest: false };
        let mut driver = Driver::new(station.port, client, job);
        driver.record_only_if(|client| client.took_latest);
        Self { driver, job: job.clone(), was_stopped: false, _host: station.host }
    }

    /// Records both directions, but for the frames that a fault loses, and creates the file now.
    pub fn record(&mut self, recorder: Recorder) -> Result<()> {
        self.driver.record(recorder)
    }

    /// Draws the same frames, for [`Report::svg`].
    pub fn plot(&mut self) {
        let plotter = Plotter { checker: Checker::new().with_points(), ..Plotter::default() };
        self.driver.participant_mut().plotter = Some(Box::new(plotter));
    }

    /// Runs the load to its end, or until a stop, and ends its connections.
    pub fn run(&mut self) -> Result<()> {
        let mut watch = Watch::default();
        let ending = self.driver.run(None, |client, now| {
            watch.look(client.load(), now, &self.job);
            client.is_over()
        })?;
        if ending == Ending::Stopped {
            self.was_stopped = true;
            self.driver.act(|client, now, out| client.act(now, out, Load::stop))?;
            self.driver.wind_down(DRAIN_TIME, |client, _| client.is_over())?;
        }
        self.driver.act(|client, now, out| client.act(now, out, Load::abort))?;
        self.driver.wind_down(DRAIN_TIME, |client, _| client.load().is_done()).map(drop)
    }

    /// [`Self::run`], then [`Self::finish`]. A port's failure is in the report too.
    pub fn run_and_finish(mut self) -> (Report, Result<()>) {
        let ran = self.run();
        let (mut report, finished) = self.finish();
        report.failure = report.failure.or(ran.as_ref().err().map(Error::with_causes));
        (report, ran.and(finished))
    }

    /// Closes the recording. The report comes back even if that fails.
    pub fn finish(self) -> (Report, Result<()>) {
        let (mut client, traffic, closed) = self.driver.finish();
        let applied = client.endpoint.report(&self.job);
        let (config, summary) = (client.load().config().clone(), client.load().summary());
        let svg = client.plotter.map(|plotter| {
            let Plotter { checker, mut plot, .. } = *plotter;
            checker.finish(&mut plot);
            plot.to_svg()
        });
        let report = Report {
            failure: summary.failure.as_ref().map(ToString::to_string),
            config,
            summary,
            was_stopped: self.was_stopped,
            svg,
        };
        if let Some(lost @ 1..) = traffic.dropped {
            let warning = format!("the own port lost {} on arrival", counted(lost, "frame"));
            self.job.emit(Event::Warning(&warning));
        }
        (report, applied.and(closed))
    }
}

impl Report {
    /// The report of a load that could not begin.
    pub fn failed(config: LoadConfig, failure: String) -> Self {
        let (summary, failure) = (Summary::default(), Some(failure));
        Self { config, summary, failure, was_stopped: false, svg: None }
    }
}

/// Tells the job how the load is doing.
#[derive(Default)]
struct Watch {
    has_told_of_wait: bool,
    started: Option<Timestamp>,
    /// The time and the bytes of the last progress that was told.
    last: (Timestamp, u64),
}

impl Watch {
    fn look(&mut self, load: &Load, now: Timestamp, job: &Job) {
        match (load.phase(), self.started) {
            (Phase::Waiting, _) if !std::mem::replace(&mut self.has_told_of_wait, true) => {
                job.emit(Event::LoadWaits(load.config().start_at.unwrap_or(now).since(now)));
            }
            (phase, None) if phase >= Phase::Running => {
                (self.started, self.last) = (Some(now), (now, 0));
                let Summary { late_by, region_slots, .. } = load.summary();
                if let Some(late) = late_by {
                    job.emit(Event::Warning(&format!("the load starts {late:.3?} after its time")));
                }
                region_slots.into_iter().for_each(|slots| job.emit(Event::RegionLimitsLoad(slots)));
            }
            (Phase::Running, Some(started)) if now.since(self.last.0) >= PROGRESS_INTERVAL => {
                let bytes = load.bytes();
                let (then, before) = std::mem::replace(&mut self.last, (now, bytes));
                let goodput =
                    ((bytes - before) as f64 * 8.0 / now.since(then).as_secs_f64()) as u64;
                let (elapsed, done) = (now.since(started), load.progress(now));
                job.emit(Event::LoadProgress(Progress { elapsed, bytes, goodput, done }));
            }
            _ => {}
        }
    }
}
