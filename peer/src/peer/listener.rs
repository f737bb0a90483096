//! The peer's side of CM: it accepts or rejects REQs, and passes other messages to their connection.

use std::time::Duration;

use ibraw_packets::headers::{Bth, PSN_MASK, Transport};
use ibraw_packets::mad::{CmReq, CmSidrReq, PortSpace, RejectReason};
use ibraw_packets::{Batch, Packet, Timestamp};

use super::Peer;
use crate::budget::{Budget, Charge};
use crate::cm::message::{self, Body, Message};
use crate::cm::request::Request;
use crate::cm::{Handshake, Settings};
use crate::host::{Name, Session};
use crate::limits::{IDLE_TIME, MAX_ALL_REGIONS_BYTES, MAX_CONNECTIONS, MAX_OUTSTANDING_READS};
use crate::qp::Qp;
use crate::target::TargetOptions;
use crate::units::{MAX_QPN, ack_timeout_of, timeout_of};
use crate::{
    Access, Cause, Ending, Event, Offer, Outcome, Path, QpSettings, Region, Treatment, arrival,
    rping,
};

const FIRST_QPN: u32 = 0x100;
/// The Q_Key that the RDMA CM gives its UD QPs.
const DATAGRAM_QKEY: u32 = 0x0123_4567;
/// A REQ may claim that its sender answers in microseconds, or in hours.
const REP_TIMEOUTS: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(10));

type OwnRegion = (Region, Charge);

#[derive(Debug)]
pub(super) struct Listener {
    seed: u64,
    next_qpn: u32,
    /// The UD QP that SIDR tells of, made when it is first asked for.
    datagram_qpn: Option<u32>,
    /// For the regions that connections get of their own.
    regions: Budget,
}

impl Listener {
    pub(super) fn new(seed: u64) -> Self {
        let regions = Budget::new(MAX_ALL_REGIONS_BYTES);
        Self { seed, next_qpn: FIRST_QPN, datagram_qpn: None, regions }
    }

    /// 32 bits that differ from QP to QP and from seed to seed.
    fn pseudo_random(&self, qpn: u32) -> u32 {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let seed = self.seed.wrapping_mul(GOLDEN_RATIO).rotate_left(32);
        ((seed ^ u64::from(qpn)).wrapping_mul(GOLDEN_RATIO) >> 32) as u32
    }
}

impl Peer {
    /// Takes in a packet for QP 1.
    pub(super) fn receive_cm(
        &mut self,
        now: Timestamp,
        packet: &Packet<'_>,
        bth: &Bth,
        out: &mut Batch,
        treat: impl FnOnce(&Packet<'_>) -> Treatment,
    ) -> Result<Outcome, Cause> {
        let partitions = [self.config.cm_qp.pkey, Path::DEFAULT_PKEY];
        if !partitions.iter().any(|own| arrival::pkeys_match(*own, bth.pkey())) {
            return Err(Cause::PKey);
        }
        let message = Message::read(packet)?;
        if treat(packet) == Treatment::Ignore {
            return Err(Cause::Fault);
        }
        if let Some(key) = self.host.owner_of(&message, packet) {
            return self.host.receive_cm(now, key, &message, out);
        }
        match message.body {
            Body::Req(req) => {
                if let Err(reason) = self.accept(now, message, req, packet, out) {
                    message::send(now, message.rej(reason), out);
                    self.host.shared.events.push(Event::Rejected { path: message.back, reason });
                }
            }
            Body::SidrReq(request) => {
                let offer = self.resolve(request);
                message::send(now, message.sidr_rep(request, offer), out);
            }
            // The connection may have been forgotten, and its first DREP lost.
            Body::Dreq(_) => message::send(now, message.drep(), out),
            _ => return Err(Cause::Unexpected),
        }
        Ok(Outcome::Served)
    }

    fn accept(
        &mut self,
        now: Timestamp,
        message: Message<'_>,
        req: &CmReq,
        packet: &Packet<'_>,
        out: &mut Batch,
    ) -> Result<(), RejectReason> {
        self.end_stale_connection(now, req, packet, out)?;
        let request = Request::read(message, req, self.config.cm_port)?;
        if request.mtu > self.config.max_mtu {
            return Err(RejectReason::INVALID_MTU);
        }
        let qpn = self.free_qpn();
        let (qps, region) = self.allocate(&request, self.qp_for(&request, qpn))?;
        self.make_room(now)?;

        let reached = region.as_ref().map_or(self.region(), |(own, _)| own);
        let offered = offer(reached, &qps[qps.len() - 1]);
        let settings = Settings {
            qpn,
            psn: qps[0].expected_psn,
            comm_id: self.listener.pseudo_random(0) & !PSN_MASK | qpn,
            private_data: offered.to_bytes(),
            outstanding_reads: MAX_OUTSTANDING_READS,
            timeout: timeout_of(req.local_cm_response_timeout())
                .clamp(REP_TIMEOUTS.0, REP_TIMEOUTS.1),
            retries: req.max_cm_retries(),
            ..Settings::default()
        };
        let handshake = Handshake::accept(now, &request, &settings, out);
        handshake
            .connection()
            .into_iter()
            .for_each(|it| self.host.shared.events.push(Event::Accepted(it.clone())));
        let path = Path { pkey: self.config.cm_qp.pkey, ..request.path() };
        let qps =
            qps.into_iter().map(|qp| Qp::new(qp, Some(path), &self.host.shared.messages)).collect();
        let (handshake, rping) = (Some(handshake), self.config.rping.then(rping::Server::default));
        let session =
            Session { handshake, qps, region, rping, last_heard: now, ..Session::default() };
        let names = [
            Name::LocalId(settings.comm_id),
            Name::RemoteId(req.local_comm_id()),
            Name::RemoteQp(req.local_qpn()),
        ];
        self.host.insert(qpn, session, &names);
        Ok(())
    }

    /// A new REQ from a QP that is still connected shows that its owner has lost its state.
    fn end_stale_connection(
        &mut self,
        now: Timestamp,
        req: &CmReq,
        packet: &Packet<'_>,
        out: &mut Batch,
    ) -> Result<(), RejectReason> {
        let stale = self.host.named(Name::RemoteQp(req.local_qpn())).find(|(_, session)| {
            session.live().is_some_and(|old| {
                old.remote_guid == req.local_ca_guid()
                    && old.path.is_reverse_of(packet)
                    && !session.qps.is_empty()
            })
        });
        stale.map(|(key, _)| key).map_or(Ok(()), |key| {
            self.host.disconnect(now, key, out);
            Err(RejectReason::STALE_CONNECTION)
        })
    }

    fn qp_for(&self, request: &Request<'_>, qpn: u32) -> QpSettings {
        let (req, own) = (request.req, self.config.cm_qp);
        let without_reads = Access::READ | Access::ATOMIC;
        QpSettings {
            transport: request.transport,
            qpn,
            remote_qpn: req.local_qpn(),
            expected_psn: self.config.cm_psn.unwrap_or(self.listener.pseudo_random(qpn) & PSN_MASK),
            send_psn: req.starting_psn(),
            mtu: request.mtu,
            access: if req.initiator_depth() == 0 {
                own.access.without(without_reads)
            } else {
                own.access
            },
            ack_timeout: ack_timeout_of(req.primary().local_ack_timeout()),
            retries: req.retry_count(),
            rnr_retries: req.rnr_retry_count(),
            outstanding_reads: req.responder_resources(),
            reports_messages: self.config.rping,
            ..own
        }
    }

    /// The connection's QPs, and its own region if it gets one.
    fn allocate(
        &self,
        request: &Request<'_>,
        qp: QpSettings,
    ) -> Result<(Vec<QpSettings>, Option<OwnRegion>), RejectReason> {
        if !self.config.as_target {
            return Ok((vec![qp], None));
        }
        let options = TargetOptions::parse(request.private_data(), qp)
            .ok_or(RejectReason::CONSUMER_REJECT)?;
        if options.second.is_some_and(|second| second.mtu > self.config.max_mtu) {
            return Err(RejectReason::INVALID_MTU);
        }
        let mut charge = self.listener.regions.open_charge();
        if !charge.try_add(options.size) {
            return Err(RejectReason::NO_RESOURCES);
        }
        let qps = [options.first].into_iter().chain(options.second).collect();
        Ok((qps, Some((options.region(qp.qpn << 8), charge))))
    }

    /// The first of two free numbers.
    fn free_qpn(&mut self) -> u32 {
        loop {
            let qpn = self.listener.next_qpn;
            self.listener.next_qpn = if qpn + 3 > MAX_QPN { FIRST_QPN } else { qpn + 2 };
            if self.host.sessions().range(qpn..=qpn + 1).next().is_none() {
                return qpn;
            }
        }
    }

    fn make_room(&mut self, now: Timestamp) -> Result<(), RejectReason> {
        let sessions = self.host.sessions();
        let connections = sessions.iter().filter(|(_, session)| session.handshake.is_some());
        if sessions.len() < MAX_CONNECTIONS || connections.clone().count() < MAX_CONNECTIONS {
            return Ok(());
        }
        let (&qpn, session) = connections
            .filter(|(_, session)| {
                session.live().is_none() || now.since(session.last_heard) >= IDLE_TIME
            })
            .min_by_key(|(_, session)| (session.live().is_some(), session.last_heard))
            .ok_or(RejectReason::NO_QP)?;
        if session.live().is_some() {
            self.host.shared.events.push(Event::Ended { qpn, ending: Ending::Evicted });
        }
        self.host.remove(qpn);
        Ok(())
    }

    /// The UD QP that a SIDR_REQ asks for, if it names the port.
    fn resolve(&mut self, request: &CmSidrReq) -> Option<Offer> {
        self.config
            .cm_port
            .filter(|port| PortSpace::UDP.service_id(*port) == request.service_id())?;
        let qpn = self.listener.datagram_qpn.unwrap_or_else(|| self.free_qpn());
        self.listener.datagram_qpn = Some(qpn);
        let qp =
            QpSettings { transport: Transport::Ud, qpn, qkey: DATAGRAM_QKEY, ..self.config.cm_qp };
        if !self.host.sessions().contains_key(&qpn) {
            let session = Session::alone(Qp::new(qp, None, &self.host.shared.messages));
            self.host.insert(qpn, session, &[]);
        }
        Some(offer(self.region(), &qp))
    }
}

fn offer(region: &Region, qp: &QpSettings) -> Offer {
    let size = u32::try_from(region.bytes.len()).unwrap_or(u32::MAX);
    Offer { va: region.va, rkey: region.rkey, size, qpn: qp.qpn, qkey: qp.qkey }
}
