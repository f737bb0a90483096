//! The exchange on a `mad:` port: posts requests, prints their replies, and records both.

use std::time::{Duration, Instant, SystemTime};

use ibraw_packets::mad::{Mad, Reassembler, Rmpp};
use ibraw_packets::{Batch, Packet, Record};
use ibraw_rawqp::Port;
use ibraw_rawqp::mad::{Event as PortEvent, MadOptions, MadPort};

use super::tally::Tally;
use super::{Outlets, Requests, Sender, is_request};
use crate::print::Printer;
use crate::{Error, Event, Job, Result, Stop};

/// After an error or a stop, how long replies that are on their way get to arrive.
const LATE_REPLY_WAIT: Duration = Duration::from_millis(100);

pub(super) struct Exchange {
    port: MadPort,
    raw_rmpp: bool,
    /// Joins the transfers of a capture that is resent.
    recorded: Option<Reassembler>,
    last_tid: u32,
    outgoing: Batch,
    results: Results,
}

/// Reports what comes back.
struct Results {
    job: Job,
    tally: Tally,
    replies: u64,
}

impl Exchange {
    pub(super) fn new(port: MadPort, options: &MadOptions, job: &Job) -> Self {
        Self {
            port,
            raw_rmpp: options.raw_rmpp,
            recorded: None,
            last_tid: 0,
            outgoing: Batch::new(),
            results: Results { job: job.clone(), tally: Tally::new(options), replies: 0 },
        }
    }

    /// Puts in `outgoing` the frames that stand for `frame`.
    fn prepare(&mut self, frame: Record<'_>, outgoing: &mut Batch) -> Result<()> {
        let packet = Packet::new(frame);
        let in_transfer = packet.header::<Rmpp>().is_some_and(Rmpp::is_segment) && !self.raw_rmpp;
        match &mut self.recorded {
            None => self.assign_tid(&packet, outgoing),
            Some(_) if !is_request(&packet) => {}
            Some(transfers) if in_transfer => match transfers.push(&packet, 0) {
                Ok(Some(whole)) => self.port.adopt(&whole.packet(), outgoing)?,
                Ok(None) => {}
                Err(broken) => {
                    self.results.job.emit(Event::Warning(&format!("not resent: {broken}")))
                }
            },
            Some(_) => self.port.adopt(&packet, outgoing)?,
        }
        Ok(())
    }

    /// Gives a request whose TID is 0 one of its own, so that many can be in flight.
    fn assign_tid(&mut self, packet: &Packet<'_>, outgoing: &mut Batch) {
        let rmpp = packet.header::<Rmpp>().filter(|rmpp| rmpp.active());
        let is_raw = rmpp.is_some() && self.raw_rmpp;
        let bytes = outgoing.push(packet.record());
        let place =
            packet.layer(Mad::LAYOUT, 0).and_then(|at| Mad::view_mut(&mut bytes[at.offset..]));
        let Some(mad) = place.filter(|mad| mad.tid() == 0 && !mad.is_response() && !is_raw) else {
            return;
        };
        if rmpp.is_none_or(Rmpp::first) {
            self.last_tid = self.last_tid.wrapping_add(1);
        }
        mad.set_tid(self.last_tid.into());
        ibraw_packets::edit::reseal(packet.record().link, bytes);
    }

    fn post(&mut self, mut frame: Record<'_>, outlets: &mut Outlets) -> Result<()> {
        while !self.results.job.is_stopped() {
            let now = SystemTime::now().into();
            if self.port.try_post(frame)? {
                frame.reconstructed = true;
                return outlets.record(frame.at(now));
            }
            self.listen(Stop::POLL, outlets)?;
        }
        Ok(())
    }

    /// Handles what has happened, or else waits up to `time` for the next thing.
    fn listen(&mut self, time: Duration, outlets: &mut Outlets) -> Result<()> {
        if let Some(event) = self.port.next_event(Duration::ZERO)? {
            return self.results.take(event, outlets);
        }
        if time.is_zero() {
            return Ok(());
        }
        outlets.flush()?;
        self.port.next_event(time)?.map_or(Ok(()), |event| self.results.take(event, outlets))
    }

    fn await_replies(&mut self, outlets: &mut Outlets) -> Result<()> {
        while self.port.in_flight() > 0 && !self.results.job.is_stopped() {
            self.listen(Stop::POLL, outlets)?;
        }
        outlets.flush()
    }

    fn await_late_replies(&mut self, outlets: &mut Outlets) -> Result<()> {
        let start = Instant::now();
        while self.port.in_flight() > 0
            && let Some(left) = LATE_REPLY_WAIT.checked_sub(start.elapsed())
        {
            self.listen(left, outlets)?;
        }
        Ok(())
    }
}

impl Sender for Exchange {
    fn port(&mut self) -> &mut dyn Port {
        &mut self.port
    }

    fn takes_only_mads(&self) -> bool {
        true
    }

    fn is_exchange(&self) -> bool {
        true
    }

    fn expect_recorded(&mut self) {
        self.recorded = Some(Reassembler::new());
    }

    fn send(&mut self, frames: &Batch, outlets: &mut Outlets) -> Result<()> {
        let mut outgoing = std::mem::take(&mut self.outgoing);
        for frame in frames.iter() {
            outgoing.clear();
            self.prepare(frame, &mut outgoing)?;
            outgoing.iter().try_for_each(|frame| self.post(frame, outlets))?;
            self.listen(Duration::ZERO, outlets)?;
        }
        self.outgoing = outgoing;
        Ok(())
    }

    fn idle(&mut self, time: Duration, outlets: &mut Outlets) -> Result<()> {
        // The port waits in whole milliseconds, which would make a paced request late.
        match Duration::from_millis(time.as_millis() as u64) {
            Duration::ZERO => std::thread::sleep(time),
            whole => self.listen(whole, outlets)?,
        }
        Ok(())
    }

    fn finish(&mut self, outlets: &mut Outlets) -> Result<Option<Requests>> {
        self.await_replies(outlets)?;
        self.await_late_replies(outlets)?;
        if !self.results.job.is_stopped() {
            self.port.flush()?;
        }
        for broken in self.recorded.iter_mut().flat_map(Reassembler::finish) {
            self.results.job.emit(Event::Warning(&format!("not resent: {broken}")));
        }
        Ok(Some(Requests { abandoned: self.port.in_flight() as u64, ..self.results.tally.totals }))
    }

    /// The replies to what was sent before an error are still shown.
    fn abandon(&mut self, outlets: &mut Outlets) {
        let start = Instant::now();
        while self.await_late_replies(outlets).is_err() && start.elapsed() < LATE_REPLY_WAIT {}
        let _ = outlets.flush();
    }
}

impl Results {
    fn take(&mut self, event: PortEvent<'_>, outlets: &mut Outlets) -> Result<()> {
        match event {
            PortEvent::Received { frames, request, cut, .. } => {
                frames.iter().try_for_each(|frame| outlets.record(frame))?;
                self.replies += 1;
                outlets.printer.iter_mut().try_for_each(|printer| self.print(frames, printer))?;
                if let (Some(request), Some(reply)) = (request.and_then(first), first(frames)) {
                    let failure = self.tally.answered(&request, &reply, cut);
                    self.report_failure(failure, outlets)?;
                }
            }
            PortEvent::Resent(frames) => {
                let now = SystemTime::now().into();
                for mut frame in frames.iter() {
                    frame.reconstructed = true;
                    outlets.record(frame.at(now))?;
                }
            }
            PortEvent::Unanswered(frames) => {
                let failure = first(frames).and_then(|request| self.tally.unanswered(&request));
                self.report_failure(failure, outlets)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// A table is printed once, with all its records.
    fn print(&self, frames: &Batch, printer: &mut Printer) -> Result<()> {
        if frames.len() == 1 {
            return first(frames).map_or(Ok(()), |reply| printer.print(self.replies, &reply));
        }
        let mut segments = Reassembler::new();
        for frame in frames.iter() {
            let pushed = segments.push(&Packet::new(frame), self.replies);
            if let Some(whole) = pushed.map_err(|broken| Error::Invalid(broken.to_string()))? {
                printer.print_transfer(self.replies, &whole)?;
            }
        }
        Ok(())
    }

    fn report_failure(&self, failure: Option<String>, outlets: &mut Outlets) -> Result<()> {
        let Some(failure) = failure else { return Ok(()) };
        // The message follows the reply that it is about.
        outlets.flush()?;
        self.job.emit(Event::RequestFailed(&failure));
        Ok(())
    }
}

fn first(frames: &Batch) -> Option<Packet<'_>> {
    frames.get(0).map(Packet::new)
}
