//! The responder: its addresses, its listener, and the server of `rping`.

mod listener;

use ibraw_packets::headers::Eth;
use ibraw_packets::mad::GSI_QP;
use ibraw_packets::{Batch, Packet, Participant, Record, Timestamp};

use self::listener::Listener;
use crate::host::{Host, Session, Throttle};
use crate::qp::Qp;
use crate::{Config, Error, Event, Failure, Outcome, Region, Treatment, arrival};

/// The responder at one port.
///
/// Give it each incoming frame with [`Self::receive`], call [`Self::advance`] at
/// [`Self::deadline`], and send what each call appends to `out`. No frame can make it panic, write
/// outside its region, or pass its [limits](crate::limits).
#[derive(Debug)]
pub struct Peer {
    /// Its region has moved to the host.
    config: Config,
    host: Host,
    listener: Listener,
}

impl Peer {
    /// A peer that has seen nothing yet.
    pub fn new(mut config: Config) -> Result<Self, Error> {
        config.validate()?;
        let region = std::mem::replace(&mut config.region, Region::new(Vec::new()));
        let mut host = Host::new(region, Throttle::default(), config.cnp_interval);
        if let Some(settings) = config.qp {
            let qp = Qp::new(settings, None, &host.shared.messages);
            host.insert(settings.qpn, Session::alone(qp), &[]);
        }
        Ok(Self { listener: Listener::new(config.seed), config, host })
    }

    /// The memory that the QPs share.
    pub fn region(&self) -> &Region {
        &self.host.shared.region
    }

    /// The same memory's bytes, to change between two frames.
    pub fn memory_mut(&mut self) -> &mut [u8] {
        &mut self.host.shared.region.bytes
    }

    /// The oldest event that has not been read.
    pub fn next_event(&mut self) -> Option<Event> {
        self.host.shared.events.pop()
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
            GSI_QP => self.receive_cm(now, &packet, bth, out, treat),
            _ => self.host.receive(now, &packet, bth, out, treat),
        });
        self.serve_rping(now, out);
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

    /// Gives each completion to its connection's rping server. Nothing else has completions.
    fn serve_rping(&mut self, now: Timestamp, out: &mut Batch) {
        while let Some(completion) = self.host.shared.completions.pop() {
            let qpn = completion.qpn;
            let is_served = self.host.update(qpn, |session, _| {
                let (Some(server), [qp]) = (&mut session.rping, &mut session.qps[..]) else {
                    return true;
                };
                let request = server.react(completion);
                request.is_ok_and(|request| request.is_none_or(|it| qp.post(it, 0).is_ok()))
            });
            if is_served == Some(false) {
                self.host.shared.events.push(Event::Failed { qpn, failure: Failure::NotRping });
                self.host.disconnect(now, qpn, out);
            }
        }
    }

    /// When [`Self::advance`] has something to do. A time in the past means at once.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.host.deadline()
    }

    /// Runs the timers, and sends more of what waits its turn.
    pub fn advance(&mut self, now: Timestamp, out: &mut Batch) {
        self.host.advance(now, out);
        self.serve_rping(now, out);
    }

    /// Sends a DREQ on every connection, as a peer that is about to stop should.
    pub fn disconnect_all(&mut self, now: Timestamp, out: &mut Batch) {
        let connections = self.host.sessions().iter().filter(|(_, it)| it.handshake.is_some());
        for key in connections.map(|(key, _)| *key).collect::<Vec<_>>() {
            self.host.disconnect(now, key, out);
        }
    }

    /// The CM connections that have not ended.
    pub fn connection_count(&self) -> usize {
        self.host.sessions().values().filter(|session| session.live().is_some()).count()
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
