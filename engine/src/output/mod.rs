//! Where composed and replayed frames go: through a rate and faults to a port, a file and text.

mod connected;
#[cfg(target_os = "linux")]
mod exchange;
mod outlets;
mod pace;
mod sender;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod tally;
mod threads;

use std::time::{Duration, SystemTime};

use ibraw_packets::language::Rate;
use ibraw_packets::mad::{Mad, Rmpp};
use ibraw_packets::{Batch, Faults, Packet};
use ibraw_rawqp::{Options, Port, PortName};

pub(crate) use self::outlets::Outlets;
use self::pace::{BRIEF_SPIN, EVEN_SPIN, Pacer, Schedule};
use self::sender::Sender;
pub use self::tally::Requests;
use crate::files::Notebook;
use crate::print::Printer;
use crate::{BATCH_FRAMES, Event, Job, Recorder, Result, Written};

/// Takes batches of frames through a rate and faults, to any of a port, a file and a printer.
///
/// The file and the printer get what the port has sent. A `mad:` or `rc:` port is different: the frames are
/// requests, the printer gets their replies, and the file gets both.
pub struct Output {
    job: Job,
    rate: Option<Rate>,
    schedule: Option<Schedule>,
    faults: Faults,
    after_faults: Batch,
    sinks: Sinks,
}

struct Sinks {
    port: Option<PacedPort>,
    outlets: Outlets,
    frames: u64,
    bytes: u64,
}

struct PacedPort {
    sender: Box<dyn Sender>,
    pacer: Pacer,
    /// The part of a batch that is due.
    due: Batch,
    notes_emitted: usize,
}

/// What an [`Output`] has put out.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sent {
    /// The frames, after faults.
    pub frames: u64,
    /// Their lengths, added up.
    pub bytes: u64,
    /// The name of the port that sent them.
    pub port: Option<String>,
    /// From the first frame until the port had sent the last.
    pub elapsed: Duration,
    /// Whether the job was stopped, so that there may have been more to put out.
    pub stopped: bool,
    /// The file.
    pub written: Option<Written>,
    /// What became of the requests, on a `mad:` or `rc:` port.
    pub requests: Option<Requests>,
}

impl Output {
    /// An output that leads nowhere yet.
    pub fn new(job: &Job) -> Self {
        Self {
            job: job.clone(),
            rate: None,
            schedule: None,
            faults: Faults::default(),
            after_faults: Batch::new(),
            sinks: Sinks { port: None, outlets: Outlets::default(), frames: 0, bytes: 0 },
        }
    }

    /// Writes the frames to a file.
    #[must_use]
    pub fn with_recorder(mut self, recorder: impl Into<Option<Recorder>>) -> Self {
        self.sinks.outlets.recorder = recorder.into();
        self
    }

    /// Prints the frames.
    #[must_use]
    pub fn with_printer(mut self, printer: impl Into<Option<Printer>>) -> Self {
        self.sinks.outlets.printer = printer.into();
        self
    }

    /// Replaces the frames' times with evenly spaced ones.
    #[must_use]
    pub fn with_rate(mut self, rate: impl Into<Option<Rate>>) -> Self {
        self.rate = rate.into();
        self.schedule = self.rate.map(Schedule::new);
        self
    }

    /// Harms chosen frames. Refuses an edit that the port would not put on the wire.
    pub fn with_faults(mut self, faults: Faults) -> Result<Self> {
        self.faults = faults;
        self.admit_faults()
    }

    /// Sends the frames on a port that is already open.
    pub fn with_port(self, port: Box<dyn Port>) -> Result<Self> {
        self.with_sender(Box::new(port))
    }

    /// Opens a port, and sends the frames on it from so many `threads`. Each QP's frames stay on
    /// one thread, and so in order. A `mad:`, `rc:` or `uc:` port always has one.
    pub fn open_port(self, name: &PortName, options: &Options, threads: u32) -> Result<Self> {
        let mut options = options.clone();
        #[cfg(target_os = "linux")]
        if let PortName::Mad { device, port } = name {
            options.receive = true;
            let port = ibraw_rawqp::mad::MadPort::open(device, *port, &options)?;
            let exchange = exchange::Exchange::new(port, &options.mad, &self.job);
            return self.with_sender(Box::new(exchange));
        }
        let mut open = |queue| {
            options.queue = queue;
            ibraw_rawqp::open(name, &options)
        };
        if let PortName::Rc { .. } = name {
            let exchange = connected::RcExchange::new(open(0)?, &self.job);
            return self.with_sender(Box::new(exchange));
        }
        if threads <= 1 || matches!(name, PortName::Uc { .. }) {
            return self.with_port(open(0)?);
        }
        let ports = (0..threads).map(open).collect::<Result<_, _>>()?;
        self.with_sender(Box::new(threads::Threads::new(ports)?))
    }

    fn with_sender(mut self, sender: Box<dyn Sender>) -> Result<Self> {
        let spin = if sender.is_exchange() { BRIEF_SPIN } else { EVEN_SPIN };
        let pacer = Pacer::new(self.job.stop().clone(), spin);
        let port = PacedPort { sender, pacer, due: Batch::new(), notes_emitted: 0 };
        let port = self.sinks.port.insert(port);
        self.job.emit_notes(port.sender.port(), &mut port.notes_emitted);
        self.admit_faults()
    }

    fn admit_faults(mut self) -> Result<Self> {
        if let Some(port) = &mut self.sinks.port {
            port.sender.port().info().admit(self.faults.names())?;
        }
        Ok(self)
    }

    /// The port, if it has one.
    pub fn port(&mut self) -> Option<&mut dyn Port> {
        Some(self.sinks.port.as_mut()?.sender.port())
    }

    pub(crate) fn job(&self) -> &Job {
        &self.job
    }

    pub(crate) fn rate(&self) -> Option<Rate> {
        self.rate
    }

    /// The most frames that the next batch should have. A rate on a port wants few at a time.
    pub(crate) fn batch_frames(&self) -> usize {
        let schedule = self.schedule.as_ref().filter(|_| self.sinks.port.is_some());
        schedule.map_or(BATCH_FRAMES, Schedule::batch_frames)
    }

    /// Whether the port takes management requests and nothing else.
    pub(crate) fn takes_only_requests(&self) -> bool {
        self.sinks.port.as_ref().is_some_and(|port| port.sender.takes_only_mads())
    }

    /// Says that the frames come from a capture, and so were first sent from another port.
    /// Returns the place for its comments, if there is a file to copy them to.
    pub(crate) fn expect_recorded(&mut self) -> Option<Notebook> {
        self.sinks.port.iter_mut().for_each(|port| port.sender.expect_recorded());
        let notebook = Notebook::default();
        self.sinks.outlets.recorder.as_mut()?.copy_notes_from(notebook.clone());
        Some(notebook)
    }

    /// Refuses frames that the port would refuse, without sending any.
    pub(crate) fn admit(&mut self, frames: &Batch) -> Result<()> {
        let may_shrink = self.faults.names().any(|name| ["truncate", "payload"].contains(&name));
        Ok(self.port().filter(|_| !may_shrink).map_or(Ok(()), |port| port.admit(frames))?)
    }

    /// Passes frames on. A port sends each when its time has come, counted from the first frame's.
    pub fn send(&mut self, batch: &mut Batch) -> Result<()> {
        if let Some(schedule) = &mut self.schedule {
            batch.retime(|record| schedule.next(record));
        }
        if self.faults.is_empty() {
            return self.sinks.take(batch);
        }
        if let (Some(port), Some(first)) = (&mut self.sinks.port, batch.get(0)) {
            port.pacer.start_at(first.time);
        }
        self.after_faults.clear();
        batch.iter().try_for_each(|record| self.faults.apply(record, &mut self.after_faults))?;
        self.sinks.take(&self.after_faults)
    }

    /// Lets readers see all so far, before a wait for more input.
    pub fn flush(&mut self) -> Result<()> {
        self.sinks.outlets.flush()
    }

    /// Waits for the port, and closes the file.
    pub fn finish(mut self) -> Result<Sent> {
        self.after_faults.clear();
        self.faults.finish(&mut self.after_faults);
        self.sinks.take(&self.after_faults)?;
        let Sinks { port, outlets, frames, bytes } = &mut self.sinks;
        let (frames, bytes, elapsed) = (*frames, *bytes, Duration::ZERO);
        let mut sent = Sent {
            frames,
            bytes,
            port: None,
            elapsed,
            stopped: self.job.is_stopped(),
            written: None,
            requests: None,
        };
        if let Some(port) = port {
            sent.requests = port.sender.finish(outlets)?;
            sent.elapsed = port.pacer.elapsed();
            self.job.emit_notes(port.sender.port(), &mut port.notes_emitted);
            sent.port = Some(port.sender.port().info().name.clone());
        }
        *port = None;
        sent.written = outlets.finish(&self.job)?;
        self.faults.warnings().for_each(|warning| self.job.emit(Event::Warning(&warning)));
        self.faults.unused().for_each(|fault| self.job.emit(Event::UnusedFault(fault)));
        Ok(sent)
    }
}

impl Sinks {
    fn take(&mut self, batch: &Batch) -> Result<()> {
        let Self { port, outlets, frames, bytes } = self;
        let mut count = |batch: &Batch| {
            *bytes += batch.byte_len() as u64;
            std::mem::replace(frames, *frames + batch.len() as u64) + 1
        };
        let Some(port) = port else { return outlets.put_batch(count(batch), batch) };
        let mut sent = 0;
        while let Some(next) = batch.get(sent) {
            if !port.pacer.wait_for(next.time, |time| port.sender.idle(time, outlets))? {
                break;
            }
            let unsent = (sent..).map_while(|index| batch.get(index));
            let due = port.pacer.take_due(unsent.clone().map(|record| record.time));
            let part = if due == batch.len() && outlets.is_empty() {
                batch
            } else {
                let clock = SystemTime::now().into();
                port.due.clear();
                port.due.extend(unsent.take(due).map(|record| record.at(clock)));
                &port.due
            };
            port.sender.send(part, outlets)?;
            let first = count(part);
            if !port.sender.is_exchange() {
                outlets.put_batch(first, part)?;
            }
            sent += due;
        }
        Ok(())
    }
}

impl Drop for Sinks {
    fn drop(&mut self) {
        self.port.iter_mut().for_each(|port| port.sender.abandon(&mut self.outlets));
    }
}

/// Whether a `mad:` port resends this frame: a MAD that neither answers another nor steers a
/// transfer.
pub(crate) fn is_request(packet: &Packet<'_>) -> bool {
    packet.header::<Mad>().is_some_and(|mad| !mad.is_response())
        && !packet.header::<Rmpp>().is_some_and(Rmpp::is_control)
}
