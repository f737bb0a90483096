//! The peer: hands each frame to its QP or to CM, and runs their timers.

mod listener;
mod session;

use std::collections::{BTreeMap, VecDeque};

use ibraw_packets::headers::{Bth, Eth, Operation, Transport};
use ibraw_packets::mad::GSI_QP;
use ibraw_packets::{Batch, Packet, Participant, Record, Timestamp};

use self::listener::Listener;
use self::session::Session;
use crate::limits::{MAX_BURST, MAX_EVENTS};
use crate::qp::{Context, EchoMemory, Qp};
use crate::{Cause, Config, Error, Event, Outcome, Region, Treatment, arrival};

/// The responder at one port.
///
/// Give it each incoming frame with [`Self::receive`], call [`Self::advance`] at
/// [`Self::deadline`], and send what each call appends to `out`. No frame can make it panic, write
/// outside its region, or pass its [limits](crate::limits).
#[derive(Debug)]
pub struct Peer {
    config: Config,
    /// By the number of their first QP. A second one has the next number.
    sessions: BTreeMap<u32, Session>,
    listener: Listener,
    echo_memory: EchoMemory,
    events: Events,
}

#[derive(Debug, Default)]
struct Events(VecDeque<Event>);

impl Events {
    fn push(&mut self, event: Event) {
        if self.0.len() == MAX_EVENTS {
            self.0.pop_front();
        }
        self.0.push_back(event);
    }
}

impl Peer {
    /// A peer that has seen nothing yet.
    pub fn new(config: Config) -> Result<Self, Error> {
        config.validate()?;
        let echo_memory = EchoMemory::default();
        let alone = |settings| Session::alone(Qp::new(settings, None, &echo_memory));
        let sessions = config.qp.iter().map(|settings| (settings.qpn, alone(*settings))).collect();
        let listener = Listener::new(config.seed);
        Ok(Self { config, sessions, listener, echo_memory, events: Events::default() })
    }

    /// The memory that the QPs share.
    pub fn region(&self) -> &Region {
        &self.config.region
    }

    /// The same memory's bytes, to change between two frames.
    pub fn memory_mut(&mut self) -> &mut [u8] {
        &mut self.config.region.bytes
    }

    /// The oldest event that has not been read.
    pub fn next_event(&mut self) -> Option<Event> {
        self.events.0.pop_front()
    }

    /// Takes in a frame.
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
        if !arrival::is_direct(&packet) || !self.is_addressed(&packet) {
            return Outcome::Foreign;
        }
        let outcome = arrival::intact(&packet).and_then(|bth| match bth.dest_qp() {
            GSI_QP => self.manage(now, &packet, bth, out, treat),
            _ => self.serve(now, &packet, bth, out, treat),
        });
        outcome.unwrap_or_else(Outcome::Dropped)
    }

    fn is_addressed(&self, packet: &Packet<'_>) -> bool {
        let is_group = |mac: ibraw_packets::Mac| mac.0[0] & 1 == 1;
        let own_mac = |mac| self.config.mac.map_or(!is_group(mac), |own| own == mac);
        let own_address = |address: std::net::IpAddr| match &self.config.addresses[..] {
            [] => !address.is_multicast(),
            own => own.iter().any(|own| own.to_canonical() == address),
        };
        packet.get(Eth::DST).is_none_or(own_mac)
            && packet.addresses().is_none_or(|(_, to)| own_address(to.to_canonical()))
    }

    fn serve(
        &mut self,
        now: Timestamp,
        packet: &Packet<'_>,
        bth: &Bth,
        out: &mut Batch,
        treat: impl FnOnce(&Packet<'_>) -> Treatment,
    ) -> Result<Outcome, Cause> {
        let (qpn, opcode) = (bth.dest_qp(), bth.opcode());
        let (first, session) =
            self.sessions.range_mut(..=qpn).next_back().ok_or(Cause::UnknownQp)?;
        let qp = session.qps.get_mut((qpn - first) as usize).ok_or(Cause::UnknownQp)?;
        qp.admit(packet, bth)?;
        let forced = match treat(packet) {
            Treatment::Ignore => return Err(Cause::Fault),
            Treatment::Refuse(syndrome) if qp.settings().transport == Transport::Rc => {
                Some(syndrome)
            }
            _ => None,
        };
        let region = session.region.as_mut().unwrap_or(&mut self.config.region);
        let context = &mut Context { now, region, out };
        if let Some(interval) = self.config.cnp_interval
            && arrival::met_congestion(packet, bth)
            && opcode.operation() != Some(Operation::Cnp)
        {
            qp.notify_congestion(packet, interval, context);
        }
        let outcome = qp.receive(packet, bth, forced, context);
        qp.advance(MAX_BURST, context);
        session.heard(now);
        session.report(now, &mut self.events);
        Ok(outcome)
    }

    /// When [`Self::advance`] has something to do. A time in the past means at once.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.sessions.values().filter_map(Session::deadline).min()
    }

    /// Runs the timers, and sends more of what waits its turn.
    pub fn advance(&mut self, now: Timestamp, out: &mut Batch) {
        let is_due = |session: &Session| session.deadline().is_some_and(|due| due <= now);
        let busy = self.sessions.values().filter(|session| is_due(session)).count();
        let Some(quota) = MAX_BURST.checked_div(busy) else { return };
        self.sessions.retain(|_, session| {
            if is_due(session) {
                session.advance(now, quota.max(1), &mut self.config.region, out);
                session.report(now, &mut self.events);
            }
            !session.is_forgotten(now)
        });
    }

    /// Sends a DREQ on every connection, as a peer that is about to stop should.
    pub fn disconnect_all(&mut self, now: Timestamp, out: &mut Batch) {
        self.sessions.values_mut().for_each(|session| session.disconnect(now, out));
    }

    /// The CM connections that have not ended.
    pub fn connection_count(&self) -> usize {
        self.sessions.values().filter(|session| session.live().is_some()).count()
    }
}

impl Participant for Peer {
    fn receive(&mut self, now: Timestamp, frame: Record<'_>, out: &mut Batch) {
        Peer::receive(self, now, frame, out);
    }

    fn advance(&mut self, now: Timestamp, out: &mut Batch) {
        Peer::advance(self, now, out);
    }

    fn deadline(&self) -> Option<Timestamp> {
        Peer::deadline(self)
    }
}
