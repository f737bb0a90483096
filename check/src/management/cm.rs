//! The CM: refusals, and the QPs that a REQ and its REP join.

use std::collections::HashMap;

use ibraw_packets::Packet;
use ibraw_packets::headers::Transport;
use ibraw_packets::mad::{CmAnswered, CmRej, CmRep, CmReq, CmSidrRep, CmTransport, SidrStatus};
use ibraw_packets::storage::Service;

use super::MAX_EXCHANGES;
use crate::Rule;
use crate::address::Hosts;
use crate::reporter::Reporter;
use crate::transport::{Handshake, Offer, RetryRules};

/// The transport service type that defers to the extended one, and XRC's number there.
const EXTENDED: CmTransport = CmTransport(3);
const EXTENDED_XRC: u8 = 1;

#[derive(Debug, Default)]
pub(super) struct Cm {
    /// REQs by their hosts and communication ID. Their passive ends are still to be filled in.
    proposed: HashMap<(Hosts, u32), (Handshake, Option<Service>)>,
}

impl Cm {
    pub(super) fn follow(
        &mut self,
        packet: &Packet<'_>,
        hosts: Hosts,
        out: &mut Reporter<'_>,
    ) -> Option<Handshake> {
        if let Some(req) = packet.header::<CmReq>() {
            self.propose(req, hosts, out);
        } else if let Some(rep) = packet.header::<CmRep>() {
            let (handshake, _) = self.proposed.remove(&(hosts.reversed(), rep.remote_comm_id()))?;
            // An XRC target's QP number travels in the EE context's field.
            let is_eec = matches!(handshake.transport, Transport::Rd | Transport::Xrc);
            let qp = if is_eec { rep.local_eecn() } else { rep.local_qpn() };
            let retries =
                RetryRules { rnr_count: rep.rnr_retry_count(), ..handshake.active.retries };
            let passive = Offer { qp, psn: rep.starting_psn(), retries };
            return Some(Handshake { passive, ..handshake });
        } else if let Some(rej) = packet.header::<CmRej>() {
            let request = self.proposed.remove(&(hosts.reversed(), rej.remote_comm_id()));
            let above = request.and_then(|(_, service)| service?.reject_reason(rej));
            let above = above.map(|reason| format!(", with {reason}")).unwrap_or_default();
            let what = match rej.message_rejected() {
                CmAnswered::REQ => "REQ",
                CmAnswered::REP => "REP",
                _ => "connection",
            };
            let reason = rej.reason();
            out.report(
                Rule::CmReject,
                format_args!("the {what} is rejected: {reason} (reason {}){above}", reason.0),
            );
        } else if let Some(status) =
            packet.get(CmSidrRep::STATUS).filter(|status| *status != SidrStatus::VALID)
        {
            out.report(
                Rule::CmReject,
                format_args!("the SIDR_REQ is refused: {status} (status {})", status.0),
            );
        }
        None
    }

    fn propose(&mut self, req: &CmReq, hosts: Hosts, out: &mut Reporter<'_>) {
        let (transport, qp) = match req.transport_service_type() {
            CmTransport::RC => (Transport::Rc, req.local_qpn()),
            CmTransport::UC => (Transport::Uc, req.local_qpn()),
            CmTransport::RD => (Transport::Rd, req.local_eecn()),
            EXTENDED if req.extended_transport_type() == EXTENDED_XRC => {
                (Transport::Xrc, req.local_qpn())
            }
            _ => return,
        };
        if self.proposed.len() >= MAX_EXCHANGES {
            // So many can only be REQs whose REPs the capture will never show.
            out.summary.evicted_mads += self.proposed.drain().len() as u64;
        }
        let retries = RetryRules {
            ack_timeout: req.primary().local_ack_timeout(),
            count: req.retry_count(),
            rnr_count: req.rnr_retry_count(),
        };
        let (comm_id, active) =
            (req.local_comm_id(), Offer { qp, psn: req.starting_psn(), retries });
        let mtu = req.path_mtu().bytes().map(|bytes| bytes as u32);
        let handshake = Handshake { hosts, transport, comm_id, mtu, active, passive: active };
        self.proposed.insert((hosts, comm_id), (handshake, Service::of_request(req)));
    }
}
