//! A queue pair: a responder for the peer's requests, and a send queue for its own.

mod execute;
mod framer;
mod replies;
mod responder;
mod send_queue;
mod settings;

use std::time::Duration;

use ibraw_packets::headers::{Bth, Deth, Opcode, Operation, Syndrome, Transport};
use ibraw_packets::{Batch, Packet, Psn, Timestamp};

pub use settings::{QpSettings, ResumedRead};

use self::execute::Received;
use self::framer::{Framer, Outgoing};
use self::responder::Responder;
use self::send_queue::SendQueue;
use crate::budget::Budget;
use crate::host::{Completions, Throttle};
use crate::limits::{MAX_POSTED, MAX_QUEUED_SENDS};
use crate::{
    Cause, Completion, CongestionControl, Counters, Error, ErrorKind, Failure, Outcome, Path,
    Region, Status, WorkRequest, arrival,
};

/// What a QP needs from its host while it works.
pub(crate) struct Context<'a> {
    pub(crate) now: Timestamp,
    pub(crate) region: &'a mut Region,
    pub(crate) throttle: &'a mut Throttle,
    pub(crate) completions: &'a mut Completions,
    pub(crate) out: &'a mut Batch,
}

#[derive(Debug)]
pub(crate) struct Qp {
    settings: QpSettings,
    /// A QP that was set up with no path learns it from the first frame.
    framer: Option<Framer>,
    responder: Responder,
    requests: SendQueue,
    failure: Option<Failure>,
    failure_reported: bool,
    last_cnp: Option<Timestamp>,
}

impl Qp {
    /// Incoming messages that it keeps count against `messages`.
    pub(crate) fn new(settings: QpSettings, path: Option<Path>, messages: &Budget) -> Self {
        Self {
            framer: path.map(Framer::new),
            responder: Responder::new(settings, messages),
            requests: SendQueue::new(settings),
            settings,
            failure: None,
            failure_reported: false,
            last_cnp: None,
        }
    }

    pub(crate) fn settings(&self) -> &QpSettings {
        &self.settings
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        self.framer.as_ref().map(Framer::path)
    }

    pub(crate) fn counters(&self) -> Counters {
        self.requests.counters
    }

    pub(crate) fn packets_in_flight(&self) -> u64 {
        self.requests.packets_in_flight()
    }

    pub(crate) fn packets_answered(&self) -> u64 {
        self.requests.packets_answered()
    }

    pub(crate) fn awaits_retry(&self) -> bool {
        self.requests.awaits_retry()
    }

    pub(crate) fn set_congestion_control(&mut self, control: Box<dyn CongestionControl>) {
        self.requests.set_congestion_control(control);
    }

    pub(crate) fn post(&mut self, request: WorkRequest, memory_size: usize) -> Result<(), Error> {
        let qpn = self.settings.qpn;
        if let Some(failure) = self.failure {
            let message = format!("QP {qpn:#x} is in the error state: {failure}");
            return Err(Error::of_kind(ErrorKind::QpNotReady, message));
        }
        if self.requests.len() >= MAX_POSTED {
            let message = format!("QP {qpn:#x} has {MAX_POSTED} work requests, which is the limit");
            return Err(Error::of_kind(ErrorKind::Full, message));
        }
        request.validate(&self.settings, memory_size)?;
        self.requests.post(request, None);
        Ok(())
    }

    /// Checks that the packet is one for this QP to act on.
    pub(crate) fn admit(&mut self, packet: &Packet<'_>, bth: &Bth) -> Result<(), Cause> {
        let opcode = bth.opcode();
        let is_cnp = opcode.operation() == Some(Operation::Cnp);
        if !is_cnp && arrival::transport(opcode) != Some(self.settings.transport) {
            return Err(Cause::WrongTransport);
        }
        if !arrival::pkeys_match(bth.pkey(), self.settings.pkey) {
            return Err(Cause::PKey);
        }
        let is_datagram = self.settings.transport == Transport::Ud;
        if is_datagram && packet.get(Deth::QKEY).is_some_and(|qkey| qkey != self.settings.qkey) {
            return Err(Cause::QKey);
        }
        let sender = || packet.addresses().map(|(source, _)| source.to_canonical());
        if self.settings.remote_ip.is_some_and(|wanted| Some(wanted.to_canonical()) != sender()) {
            return Err(Cause::WrongSender);
        }
        if !self.path().is_some_and(|path| path.is_reverse_of(packet)) {
            // Only a UD QP that has no sends of its own can turn to each sender.
            if self.framer.is_some() && (!is_datagram || self.settings.reports_messages) {
                return Err(Cause::WrongSender);
            }
            let back = Path::reverse_of(packet).ok_or(Cause::Malformed)?;
            self.framer = Some(Framer::new(Path { pkey: self.settings.pkey, ..back }));
        }
        self.failure.map_or(Ok(()), |_| Err(Cause::QpError))
    }

    /// Acts on a packet that was admitted. With a `forced` NAK, a request gets that instead.
    pub(crate) fn receive(
        &mut self,
        packet: &Packet<'_>,
        bth: &Bth,
        forced: Option<Syndrome>,
        context: &mut Context<'_>,
    ) -> Outcome {
        let outcome = match (bth.opcode().operation(), forced) {
            (Some(Operation::Cnp), _) => {
                self.requests.receive_cnp(context.now);
                Outcome::Served
            }
            (Some(operation), _) if operation.is_response() => {
                if bth.becn() {
                    self.requests.receive_cnp(context.now);
                }
                self.requests.receive_response(packet, bth, context)
            }
            (_, Some(syndrome)) => self.responder.force(Psn::new(bth.psn()), syndrome),
            _ => self.receive_request(packet, bth, context),
        };
        self.note_failure(context);
        outcome
    }

    fn receive_request(
        &mut self,
        packet: &Packet<'_>,
        bth: &Bth,
        context: &mut Context<'_>,
    ) -> Outcome {
        let has_room = match self.settings.echo {
            true => self.requests.len() < MAX_QUEUED_SENDS,
            false => context.completions.has_room(),
        };
        let outcome = self.responder.request(packet, bth, context.region, has_room);
        match self.responder.take_message() {
            Some(message) if self.settings.echo => self.echo(message, packet, bth, context),
            Some(message) => self.report(message, bth, context),
            None => {}
        }
        outcome
    }

    fn echo(&mut self, message: Received, last: &Packet<'_>, bth: &Bth, context: &mut Context<'_>) {
        let Received { bytes, immediate, charge, .. } = message;
        match (last.get(Deth::SRC_QP), &mut self.framer) {
            // A datagram's answer cannot wait: the next one may come from elsewhere.
            (Some(source), Some(framer)) => {
                let datagram = Outgoing {
                    qkey: self.settings.qkey,
                    source_qp: self.settings.qpn,
                    immediate_or_key: immediate.unwrap_or(0),
                    payload: &bytes,
                    ..Outgoing::new(bth.opcode(), source, self.requests.take_psn())
                };
                framer.push(context.now, &datagram, context.out);
            }
            _ => {
                let request = WorkRequest { immediate, ..WorkRequest::send(bytes) };
                self.requests.post(request, Some(charge));
            }
        }
    }

    fn report(&self, message: Received, bth: &Bth, context: &mut Context<'_>) {
        let completion = Completion {
            id: 0,
            qpn: self.settings.qpn,
            operation: bth.opcode().operation().unwrap_or(Operation::Send),
            incoming: true,
            status: Status::Success,
            psn: message.psn,
            offset: 0,
            buffer: message.bytes.into(),
            original: None,
            immediate: message.immediate,
            started: context.now,
            finished: context.now,
        };
        context.completions.push(completion, Some(message.charge));
    }

    /// Answers a congestion mark with a CNP, unless the last one is younger than `interval`.
    pub(crate) fn notify_congestion(
        &mut self,
        packet: &Packet<'_>,
        interval: Duration,
        context: &mut Context<'_>,
    ) {
        let due = self.last_cnp.is_none_or(|last| context.now.since(last) >= interval);
        if let Some(framer) = self.framer.as_mut().filter(|_| due) {
            let source = packet.get(Deth::SRC_QP).unwrap_or(self.settings.remote_qpn);
            let cnp = Outgoing::new(Opcode::CNP, source, Psn::default());
            framer.push(context.now, &cnp, context.out);
            self.last_cnp = Some(context.now);
        }
    }

    pub(crate) fn has_replies(&self) -> bool {
        !self.responder.replies.is_empty()
    }

    /// Sends up to `quota` replies, and returns how many.
    pub(crate) fn send_replies(&mut self, quota: usize, context: &mut Context<'_>) -> usize {
        let Some(framer) = &mut self.framer else { return 0 };
        let send = |packet: &Outgoing<'_>| framer.push(context.now, packet, context.out);
        self.responder.replies.send(quota, &context.region.bytes, send)
    }

    pub(crate) fn has_requests(&self, now: Timestamp) -> bool {
        self.requests.can_send(now)
    }

    /// Sends up to `quota` request packets, and returns how many.
    pub(crate) fn send_requests(&mut self, quota: usize, context: &mut Context<'_>) -> usize {
        self.framer.as_mut().map_or(0, |framer| self.requests.send(quota, framer, context))
    }

    pub(crate) fn deadline(&self, now: Timestamp) -> Option<Timestamp> {
        self.requests.deadline(now)
    }

    pub(crate) fn run_timer(&mut self, context: &mut Context<'_>) {
        self.requests.run_timer(context.now);
        self.note_failure(context);
    }

    /// Completes all work requests as flushed.
    pub(crate) fn flush(&mut self, now: Timestamp, completions: &mut Completions) {
        self.requests.flush(now, completions);
    }

    /// The failure, the first time that this is asked after it.
    pub(crate) fn take_failure(&mut self) -> Option<Failure> {
        self.failure.filter(|_| !std::mem::replace(&mut self.failure_reported, true))
    }

    /// Replies that are already queued still go out, since the NAK is among them.
    fn note_failure(&mut self, context: &mut Context<'_>) {
        let as_requester = self.requests.failure().map(|status| match status {
            Status::Refused(syndrome) if self.settings.echo => Failure::EchoRefused(syndrome),
            Status::RetriesExceeded if self.settings.echo => Failure::Retries,
            Status::RnrRetriesExceeded if self.settings.echo => Failure::RnrRetries,
            status => Failure::Request(status),
        });
        if self.failure.is_none()
            && let Some(failure) = self.responder.failure().or(as_requester)
        {
            self.failure = Some(failure);
            self.responder.abandon_message();
            self.flush(context.now, context.completions);
        }
    }
}
