//! Shows each frame's storage headers, by remembering which connection carries what.

use std::collections::HashMap;

use foldhash::fast::RandomState;
use ibraw_check::messages::{Hosts, MAX_CHANNELS};
use ibraw_packets::headers::{Operation, Position, Transport};
use ibraw_packets::mad::{CmRej, CmRep, CmReq};
use ibraw_packets::storage::{Protocol, Service};
use ibraw_packets::{Kind, Packet};

/// Two ports, from and to, and a number that the sender or the receiver chose.
type Id = (Hosts, u32);

/// Adds the headers of its connection's protocol to each packet.
///
/// ```
/// use ibraw_packets::storage::{NvmeCqe, Protocol};
/// use ibraw_packets::{Packet, language};
///
/// let frames = language::build("rc-send nvme_cqe.cid=7")?;
/// let mut packet = Packet::new(frames.get(0).unwrap());
/// ibraw_storage::Dissector::new().assuming(Protocol::Nvme).read(&mut packet);
/// assert_eq!(packet.get(NvmeCqe::CID), Some(7));
/// # Ok::<(), ibraw_packets::Diagnostic>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Dissector {
    assumed: Option<Service>,
    /// By communication ID, each REQ's service and QP.
    requests: HashMap<Id, (Option<Service>, u32), RandomState>,
    /// By destination QP, each direction's service and the QP of the other direction.
    flows: HashMap<Id, (Service, u32), RandomState>,
}

impl Dissector {
    /// A dissector that goes by the CM alone.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads RC connections as `protocol`, unless their CM REQ names another.
    #[must_use]
    pub fn assuming(self, protocol: Protocol) -> Self {
        Self { assumed: Some(Service::new(protocol)), ..self }
    }

    /// Takes the next frame, and adds its storage headers to it.
    #[inline]
    pub fn read(&mut self, packet: &mut Packet<'_>) {
        let service = match packet.kind() {
            Kind::Mad(_) => self.manage(packet),
            _ if self.flows.is_empty() && self.assumed.is_none() => None,
            _ => self.follow(packet),
        };
        if let Some(service) = service {
            packet.read_as(service);
        }
    }

    fn manage(&mut self, packet: &Packet<'_>) -> Option<Service> {
        let hosts = Hosts::of(packet)?;
        if let Some(request) = packet.header::<CmReq>() {
            if self.requests.len() >= MAX_CHANNELS {
                self.requests.clear();
            }
            let service = Service::of_request(request);
            self.requests.insert((hosts, request.local_comm_id()), (service, request.local_qpn()));
            return service;
        }
        let id = packet.get(CmRep::REMOTE_COMM_ID).or(packet.get(CmRej::REMOTE_COMM_ID))?;
        let (service, client) = *self.requests.get(&(hosts.reversed(), id))?;
        if let Some(server) = packet.get(CmRep::LOCAL_QPN) {
            if self.flows.len() >= 2 * MAX_CHANNELS {
                self.flows.clear();
            }
            for (flow, other) in [((hosts.reversed(), server), client), ((hosts, client), server)] {
                match service {
                    Some(service) => self.flows.insert(flow, (service, other)),
                    None => self.flows.remove(&flow),
                };
            }
        }
        service
    }

    fn follow(&mut self, packet: &Packet<'_>) -> Option<Service> {
        let starts_send = packet.operation()? == Operation::Send
            && packet.position().is_some_and(Position::starts);
        let hosts = Hosts::of(packet)
            .filter(|_| starts_send && packet.transport() == Some(Transport::Rc))?;
        let Some(&(mut service, other)) = self.flows.get(&(hosts, packet.bth()?.dest_qp())) else {
            // Connections that are not told apart may be any of NVMe's queues.
            let assumed = self.assumed.as_mut()?;
            assumed.learn(packet.payload());
            assumed.nvme_queue = None;
            return Some(*assumed);
        };
        // What a call teaches is needed for the replies, which go the other way.
        service.learn(packet.payload());
        if let Some((reverse, _)) = self.flows.get_mut(&(hosts.reversed(), other)) {
            *reverse = service;
        }
        Some(service)
    }
}
