//! The totals of one queue.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use hdrhistogram::Histogram;
use ibraw_check::Endpoint;
use ibraw_packets::Timestamp;
use ibraw_packets::storage::Service;

use crate::{Io, Timing};

const SLOWEST: usize = 3;
const FAILURES: usize = 10;
/// Percentiles are exact to this many digits.
const DIGITS: u8 = 2;
/// How many of the latest busy periods a slow command can still join up.
const OPEN_PERIODS: usize = 1024;

/// The totals of one queue, which is one connection.
///
/// Rates and latencies are of the commands that were seen to end, but for those that wait for an
/// event, such as NVMe's Asynchronous Event Request.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// The ID of its channel, as in [`Io::queue`].
    pub queue: u64,
    /// Its protocol, if one is known.
    pub service: Option<Service>,
    /// Its ends: first the one that sent the first command.
    pub ends: [Endpoint; 2],
    /// Its commands and plain messages.
    pub commands: u64,
    /// Those that failed.
    pub failed: u64,
    /// Those whose outcome the capture does not show.
    pub unfinished: u64,
    /// Those whose data has holes.
    pub with_holes: u64,
    /// Completions whose command the capture does not show.
    pub unmatched: u64,
    /// The packets that the capture lacks.
    pub missed_packets: u64,
    /// The bytes that the successful commands moved.
    pub bytes: u64,
    /// The time in which at least one command was in flight.
    pub busy: Duration,
    /// The most commands in flight at once; 0 for plain messages.
    pub max_depth: usize,
    /// The sum of all latencies.
    pub total: Timing,
    /// The three slowest commands, slowest first, without their data.
    pub slowest: Vec<Io>,
    /// The first ten commands that failed, without their data.
    pub failures: Vec<Io>,
    /// Of the latencies, and of the target's times.
    histograms: Option<[Histogram<u64>; 2]>,
    periods: VecDeque<Range<Timestamp>>,
}

impl Summary {
    pub(crate) fn new(queue: u64, service: Option<Service>, ends: [Endpoint; 2]) -> Self {
        Self {
            queue,
            service,
            ends,
            commands: 0,
            failed: 0,
            unfinished: 0,
            with_holes: 0,
            unmatched: 0,
            missed_packets: 0,
            bytes: 0,
            busy: Duration::ZERO,
            max_depth: 0,
            total: Timing::default(),
            slowest: Vec::new(),
            failures: Vec::new(),
            histograms: None,
            periods: VecDeque::new(),
        }
    }

    pub(crate) fn add(&mut self, io: &mut Io, waits_for_event: bool) {
        let outline = |io: &mut Io| {
            let data = std::mem::take(&mut io.data);
            let copy = io.clone();
            io.data = data;
            copy
        };
        self.commands += 1;
        self.with_holes += u64::from(!io.holes.is_empty());
        match io.ok {
            Some(true) => self.bytes = self.bytes.saturating_add(io.bytes),
            Some(false) => self.failed += 1,
            None => self.unfinished += u64::from(!waits_for_event),
        }
        if io.ok == Some(false) && self.failures.len() < FAILURES {
            self.failures.push(outline(io));
        }
        let Some(timing) = io.timing.filter(|_| !waits_for_event) else { return };
        let latency = timing.latency();
        self.total.add(timing);
        self.add_busy(io.time..io.time.after(latency));
        if self.histograms.is_none() {
            self.histograms = Histogram::new(DIGITS).ok().map(|empty| [empty.clone(), empty]);
        }
        for (histogram, time) in self.histograms.iter_mut().flatten().zip([latency, timing.target])
        {
            // It fails only beyond a century, which no real command takes.
            let _ = histogram.record(time.as_nanos() as u64);
        }
        let is_slower = |other: &Io| other.timing.is_some_and(|other| other.latency() >= latency);
        let rank = self.slowest.partition_point(is_slower);
        if rank < SLOWEST {
            self.slowest.truncate(SLOWEST - 1);
            self.slowest.insert(rank, outline(io));
        }
    }

    /// Commands end in about the order of time, so a new span can only join the latest periods.
    fn add_busy(&mut self, mut span: Range<Timestamp>) {
        while let Some(last) = self.periods.pop_back_if(|last| last.end >= span.start) {
            self.busy = self.busy.saturating_sub(last.end.since(last.start));
            if last.start > span.end {
                // The capture's clock went back, so this period is over.
                self.busy = self.busy.saturating_add(last.end.since(last.start));
                continue;
            }
            span = span.start.min(last.start)..span.end.max(last.end);
        }
        self.busy = self.busy.saturating_add(span.end.since(span.start));
        if self.periods.len() >= OPEN_PERIODS {
            self.periods.pop_front();
        }
        self.periods.push_back(span);
    }

    /// How many commands have a latency.
    pub fn timed(&self) -> u64 {
        self.histograms.as_ref().map_or(0, |[latencies, _]| latencies.len())
    }

    /// The latency that this many percent of the commands stay within, to two digits.
    pub fn percentile(&self, percent: f64) -> Option<Duration> {
        self.percentile_of(0, percent)
    }

    /// The same for the target's time.
    pub fn target_percentile(&self, percent: f64) -> Option<Duration> {
        self.percentile_of(1, percent)
    }

    fn percentile_of(&self, histogram: usize, percent: f64) -> Option<Duration> {
        let nanos = self.histograms.as_ref()?[histogram].value_at_percentile(percent);
        Some(Duration::from_nanos(nanos).min(self.slowest.first()?.timing?.latency()))
    }

    /// The mean latency.
    pub fn mean(&self) -> Option<Timing> {
        let share = |sum: Duration| {
            Some(Duration::from_nanos(sum.as_nanos().checked_div(self.timed().into())? as u64))
        };
        let Timing { target, transfer, recovery } = self.total;
        Some(Timing {
            target: share(target)?,
            transfer: share(transfer)?,
            recovery: share(recovery)?,
        })
    }

    /// Commands a second, while busy.
    pub fn iops(&self) -> Option<f64> {
        self.per_busy_second(self.timed() as f64)
    }

    /// Bytes a second, while busy.
    pub fn throughput(&self) -> Option<f64> {
        self.per_busy_second(self.bytes as f64)
    }

    /// The mean number of commands in flight, while busy.
    pub fn mean_depth(&self) -> Option<f64> {
        self.per_busy_second(self.total.latency().as_secs_f64())
    }

    fn per_busy_second(&self, amount: f64) -> Option<f64> {
        (!self.busy.is_zero()).then(|| amount / self.busy.as_secs_f64())
    }
}
