//! CM messages as frames.

use std::net::IpAddr;

use ibraw_packets::headers::{Deth, Transport};
use ibraw_packets::mad::{
    Class, CmAnswered, CmDrep, CmDreq, CmIpv4, CmIpv6, CmMra, CmPath, CmRej, CmRep, CmReq, CmRtu,
    CmService, CmSidrRep, CmSidrReq, CmTransport, GSI_QKEY, GSI_QP, MAD_SIZE, Mad, MadKind, Method,
    RejectReason, SidrStatus,
};
use ibraw_packets::{Batch, Frame, Kind, Mac, Packet, Timestamp};

use super::request::Request;
use super::{Connection, Settings};
use crate::units::{mtu_code, timeout_code};
use crate::{Cause, Error, Offer, Path, arrival};

const CLASS_VERSION: u8 = 2;
const BASE_VERSION: u8 = 1;
/// The time that an ACK may take, about half a second: this is software.
const ACK_DELAY: u8 = 17;
const FIRST_CLIENT_PORT: u16 = 0xc000;

/// A message that has arrived.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Message<'a> {
    pub(crate) body: Body<'a>,
    pub(crate) tid: u64,
    pub(crate) back: Path,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Body<'a> {
    Req(&'a CmReq),
    Mra(&'a CmMra),
    Rej(&'a CmRej),
    Rep(&'a CmRep),
    Rtu(&'a CmRtu),
    Dreq(&'a CmDreq),
    Drep(&'a CmDrep),
    SidrReq(&'a CmSidrReq),
}

impl<'a> Message<'a> {
    pub(crate) fn read(packet: &Packet<'a>) -> Result<Self, Cause> {
        let Kind::Mad(kind) = packet.kind() else { return Err(Cause::Unsupported) };
        if arrival::intact(packet)?.dest_qp() != GSI_QP {
            return Err(Cause::UnknownQp);
        }
        if packet.get(Deth::QKEY) != Some(GSI_QKEY) {
            return Err(Cause::QKey);
        }
        if packet.payload().len() != MAD_SIZE {
            return Err(Cause::Length);
        }
        let mad = packet.header::<Mad>().filter(|mad| {
            (mad.base_version(), mad.class(), mad.class_version(), mad.method())
                == (BASE_VERSION, Class::CM, CLASS_VERSION, Method::SEND)
        });
        let body = match kind {
            MadKind::CmReq => packet.header().map(Body::Req),
            MadKind::CmMra => packet.header().map(Body::Mra),
            MadKind::CmRej => packet.header().map(Body::Rej),
            MadKind::CmRep => packet.header().map(Body::Rep),
            MadKind::CmRtu => packet.header().map(Body::Rtu),
            MadKind::CmDreq => packet.header().map(Body::Dreq),
            MadKind::CmDrep => packet.header().map(Body::Drep),
            MadKind::CmSidrReq => packet.header().map(Body::SidrReq),
            _ => None,
        };
        let message =
            || Some(Self { body: body?, tid: mad?.tid(), back: Path::reverse_of(packet)? });
        message().ok_or(Cause::Unsupported)
    }

    /// The sender's name for the connection, and the receiver's; 0 where it knows none.
    pub(crate) fn comm_ids(&self) -> (u32, u32) {
        match self.body {
            Body::Req(req) => (req.local_comm_id(), 0),
            Body::Mra(mra) => (mra.local_comm_id(), mra.remote_comm_id()),
            Body::Rej(rej) => (rej.local_comm_id(), rej.remote_comm_id()),
            Body::Rep(rep) => (rep.local_comm_id(), rep.remote_comm_id()),
            Body::Rtu(rtu) => (rtu.local_comm_id(), rtu.remote_comm_id()),
            Body::Dreq(dreq) => (dreq.local_comm_id(), dreq.remote_comm_id()),
            Body::Drep(drep) => (drep.local_comm_id(), drep.remote_comm_id()),
            Body::SidrReq(_) => (0, 0),
        }
    }

    fn answer(&self, kind: MadKind) -> Frame<'static> {
        self.back.frame(kind).set(Mad::TID, self.tid)
    }

    /// Rejects a REQ.
    pub(crate) fn rej(&self, reason: RejectReason) -> Frame<'static> {
        (self.answer(MadKind::CmRej).set(CmRej::REMOTE_COMM_ID, self.comm_ids().0))
            .set(CmRej::MESSAGE_REJECTED, CmAnswered::REQ)
            .set(CmRej::REASON, reason)
    }

    /// Answers a DREQ.
    pub(crate) fn drep(&self) -> Frame<'static> {
        let (remote, local) = self.comm_ids();
        (self.answer(MadKind::CmDrep).set(CmDrep::LOCAL_COMM_ID, local))
            .set(CmDrep::REMOTE_COMM_ID, remote)
    }

    /// Answers a SIDR_REQ with the QP of `offer`, or else with a refusal.
    pub(crate) fn sidr_rep(&self, request: &CmSidrReq, offer: Option<Offer>) -> Frame<'static> {
        let frame = (self.answer(MadKind::CmSidrRep))
            .set(CmSidrRep::REQUEST_ID, request.request_id())
            .set(CmSidrRep::SERVICE_ID, request.service_id());
        match offer {
            Some(offer) => frame.set(CmSidrRep::QPN, offer.qpn).set(CmSidrRep::QKEY, offer.qkey),
            None => frame.set(CmSidrRep::STATUS, SidrStatus::UNSUPPORTED),
        }
    }
}

pub(super) fn req<'a>(path: &Path, settings: &'a Settings) -> Result<Frame<'a>, Error> {
    let transport = match settings.transport {
        Transport::Uc => CmTransport::UC,
        _ => CmTransport::RC,
    };
    let ack_timeout = settings.ack_timeout.map_or(0, |time| timeout_code(time).max(1));
    let frame = (path.frame(MadKind::CmReq).set(Mad::TID, tid(settings.comm_id, 0)))
        .set(CmService::PORT, settings.port)
        .set(CmReq::LOCAL_COMM_ID, settings.comm_id)
        .set(CmReq::LOCAL_CA_GUID, guid(path))
        .set(CmReq::LOCAL_QPN, settings.qpn)
        .set(CmReq::STARTING_PSN, settings.psn)
        .set(CmReq::TRANSPORT_SERVICE_TYPE, transport)
        .set(CmReq::RESPONDER_RESOURCES, settings.outstanding_reads)
        .set(CmReq::INITIATOR_DEPTH, settings.outstanding_reads)
        .set(CmReq::REMOTE_CM_RESPONSE_TIMEOUT, timeout_code(settings.timeout))
        .set(CmReq::MAX_CM_RETRIES, settings.retries)
        .set(CmReq::RETRY_COUNT, settings.request_retries)
        .set(CmReq::RNR_RETRY_COUNT, settings.rnr_retries)
        .set(CmReq::PRIMARY.field(CmPath::LOCAL_ACK_TIMEOUT), ack_timeout)
        .set(CmReq::PARTITION_KEY, path.pkey)
        .set(CmReq::PATH_MTU, mtu_code(settings.mtu)?)
        .set(CmReq::PRIMARY.field(CmPath::TRAFFIC_CLASS), path.traffic_class)
        .set(CmReq::PRIMARY.field(CmPath::SL), path.sl)
        .payload(&settings.private_data);
    let client_port = FIRST_CLIENT_PORT | settings.comm_id as u16;
    Ok(match path.remote_ip.map(|address| address.to_canonical()) {
        Some(IpAddr::V6(_)) => frame.set(CmIpv6::SPORT, client_port),
        _ => frame.set(CmIpv4::SPORT, client_port),
    })
}

pub(super) fn rep<'a>(request: &Request<'_>, settings: &'a Settings) -> Frame<'a> {
    let most = settings.outstanding_reads;
    (request.message.answer(MadKind::CmRep))
        .set(CmRep::LOCAL_COMM_ID, settings.comm_id)
        .set(CmRep::REMOTE_COMM_ID, request.req.local_comm_id())
        .set(CmRep::LOCAL_CA_GUID, guid(&request.message.back))
        .set(CmRep::LOCAL_QPN, settings.qpn)
        .set(CmRep::STARTING_PSN, settings.psn)
        .set(CmRep::RESPONDER_RESOURCES, request.req.initiator_depth().min(most))
        .set(CmRep::INITIATOR_DEPTH, request.req.responder_resources().min(most))
        .set(CmRep::RNR_RETRY_COUNT, settings.rnr_retries)
        .set(CmRep::TARGET_ACK_DELAY, ACK_DELAY)
        .payload(&settings.private_data)
}

pub(super) fn rtu(connection: &Connection) -> Frame<'static> {
    (connection.path.frame(MadKind::CmRtu).set(Mad::TID, tid(connection.local_comm_id, 0)))
        .set(CmRtu::LOCAL_COMM_ID, connection.local_comm_id)
        .set(CmRtu::REMOTE_COMM_ID, connection.remote_comm_id)
}

pub(super) fn dreq(connection: &Connection) -> Frame<'static> {
    (connection.path.frame(MadKind::CmDreq).set(Mad::TID, tid(connection.local_comm_id, 1)))
        .set(CmDreq::LOCAL_COMM_ID, connection.local_comm_id)
        .set(CmDreq::REMOTE_COMM_ID, connection.remote_comm_id)
        .set(CmDreq::REMOTE_QPN, connection.remote_qpn)
}

/// Gives up a REQ that has no answer yet. The peer finds it by the GUID, having given no ID.
pub(super) fn withdrawal(path: &Path, comm_id: u32) -> Frame<'static> {
    let guid = guid(path).to_be_bytes();
    (path.frame(MadKind::CmRej).set(Mad::TID, tid(comm_id, 0)))
        .set(CmRej::LOCAL_COMM_ID, comm_id)
        .set(CmRej::MESSAGE_REJECTED, CmAnswered::OTHER)
        .set(CmRej::REASON, RejectReason::TIMEOUT)
        .set(CmRej::REJECT_INFO_LENGTH, guid.len() as u8)
        .set(CmRej::ARI, &guid[..])
}

/// Appends a message whose every value has been checked or was read from a frame.
pub(crate) fn send(now: Timestamp, message: Frame<'_>, out: &mut Batch) {
    let built = message.time(now).build(out);
    debug_assert_eq!(built, Ok(1));
}

pub(super) fn resend(now: Timestamp, frames: &Batch, out: &mut Batch) {
    for frame in frames.iter() {
        out.push(frame.at(now));
    }
}

fn tid(comm_id: u32, exchange: u32) -> u64 {
    u64::from(exchange) << 32 | u64::from(comm_id)
}

/// The EUI-64 of the own MAC, as RoCE cards form their GUID; without one, of the LID.
fn guid(path: &Path) -> u64 {
    let [high, low] = path.local_lid.unwrap_or(1).to_be_bytes();
    let Mac([a, b, c, d, e, f]) = path.local_mac.unwrap_or(Mac([0, 0, 0, 0, high, low]));
    u64::from_be_bytes([a ^ 2, b, c, 0xff, 0xfe, d, e, f])
}
