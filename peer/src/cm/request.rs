//! Reads what a REQ asks for.

use ibraw_packets::headers::Transport;
use ibraw_packets::mad::{CmIpv4, CmReq, CmTransport, PortSpace, RejectReason};

use super::message::Message;
use super::{Connection, Settings};
use crate::Path;

/// A REQ that a listener on its port could accept.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Request<'a> {
    pub(crate) message: Message<'a>,
    pub(crate) req: &'a CmReq,
    pub(crate) transport: Transport,
    pub(crate) mtu: u16,
}

impl<'a> Request<'a> {
    pub(crate) fn read(
        message: Message<'a>,
        req: &'a CmReq,
        port: Option<u16>,
    ) -> Result<Self, RejectReason> {
        let is_for =
            |space: PortSpace| port.map(|port| space.service_id(port)) == Some(req.service_id());
        if !is_for(PortSpace::TCP) && !is_for(PortSpace::IB) {
            return Err(RejectReason::INVALID_SERVICE_ID);
        }
        let transport = match (req.transport_service_type(), req.extended_transport_type()) {
            (CmTransport::RC, 0) => Transport::Rc,
            (CmTransport::UC, _) => Transport::Uc,
            _ => return Err(RejectReason::INVALID_TRANSPORT_TYPE),
        };
        let mtu = req.path_mtu().bytes().ok_or(RejectReason::INVALID_MTU)? as u16;
        let has_ip_header = CmIpv4::view(req.private_data())
            .is_some_and(|header| header.version() == 0 && matches!(header.ip_version(), 4 | 6));
        if !has_ip_header {
            return Err(RejectReason::CONSUMER_REJECT);
        }
        Ok(Self { message, req, transport, mtu })
    }

    /// What follows the RDMA CM's own header.
    pub(crate) fn private_data(&self) -> &'a [u8] {
        &self.req.private_data()[CmIpv4::SIZE..]
    }

    /// The way back, in the class that the REQ gives the connection.
    pub(crate) fn path(&self) -> Path {
        match self.req.primary().traffic_class() {
            0 => self.message.back,
            class => self.message.back.answering_class(class),
        }
    }

    pub(super) fn connection(&self, settings: &Settings) -> Connection {
        Connection {
            path: self.path(),
            transport: self.transport,
            local_qpn: settings.qpn,
            remote_qpn: self.req.local_qpn(),
            send_psn: self.req.starting_psn(),
            expected_psn: settings.psn,
            mtu: self.mtu,
            local_comm_id: settings.comm_id,
            remote_comm_id: self.req.local_comm_id(),
            remote_guid: self.req.local_ca_guid(),
            outstanding_reads: self.req.responder_resources(),
            rnr_retries: self.req.rnr_retry_count(),
            private_data: self.private_data().to_vec(),
        }
    }
}
