//! Which protocol a connection carries, and its headers in the CM's private data.

use core::fmt;

use super::*;
use crate::layout::Layout;
use crate::mad::{CmIpv4, CmRej, CmReq, CmService, RejectReason};
use crate::without_trailing_zeros;

/// A protocol above the transport.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Protocol {
    /// NVMe over Fabrics.
    Nvme,
    /// The SCSI RDMA Protocol.
    Srp,
    /// iSCSI Extensions for RDMA.
    Iser,
    /// NFS, over RPC-over-RDMA.
    Nfs,
    /// SMB 3, over SMB Direct.
    Smb,
    /// The Sockets Direct Protocol.
    Sdp,
}

impl Protocol {
    /// Every protocol.
    pub const ALL: &[Self] = &[Self::Nvme, Self::Srp, Self::Iser, Self::Nfs, Self::Smb, Self::Sdp];

    /// Its name in lower case: `nvme`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Nvme => "nvme",
            Self::Srp => "srp",
            Self::Iser => "iser",
            Self::Nfs => "nfs",
            Self::Smb => "smb",
            Self::Sdp => "sdp",
        }
    }

    /// The protocol with this name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|protocol| protocol.name().eq_ignore_ascii_case(name))
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

const NVME_PORTS: [u16; 2] = [4420, 8009];
const ISER_PORT: u16 = 3260;
const NFS_PORT: u16 = 20049;
const SMB_PORTS: [u16; 2] = [445, 5445];
/// An SDP service ID is this number, followed by a 16-bit port.
const SDP_PORT_SPACE: u64 = 1;
/// The high byte of the RDMA CM's port spaces, whose private data starts with its own header.
const IP_PORT_SPACES: u64 = 1;
/// The lengths of SRP information unit that a real login asks for.
const SRP_IU_LENGTHS: core::ops::RangeInclusive<u32> = 48..=1 << 20;
/// SRP's direct and indirect descriptors.
const SRP_FORMATS: u16 = 0b110;

/// A connection's protocol, with what else it takes to read its messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Service {
    /// The protocol.
    pub protocol: Protocol,
    /// NVMe's queue, if it is known. Opcodes have other meanings on queue 0.
    pub nvme_queue: Option<u16>,
    /// The NFS version of the latest call, which replies do not repeat.
    pub nfs_version: Option<u32>,
}

impl Service {
    /// A connection of which only the protocol is known.
    pub const fn new(protocol: Protocol) -> Self {
        Self { protocol, nvme_queue: None, nfs_version: None }
    }

    /// What a CM REQ asks for, by its private data where that is distinctive and else by its port.
    pub fn of_request(request: &CmReq) -> Option<Self> {
        let port = ip_port(request);
        let private = &request.private_data()[own_data_at(request)..];
        let used = without_trailing_zeros(private).len();
        let is_at = |ports: &[u16]| port.is_some_and(|port| ports.contains(&port));
        let is_srp = |opcode, formats: u16, len| {
            opcode == SrpOpcode::LOGIN_REQ
                && formats != 0
                && formats & !SRP_FORMATS == 0
                && SRP_IU_LENGTHS.contains(&len)
        };
        let nvme = NvmeCmReq::view(private).filter(|queue| {
            let sizes_agree = queue.hrqsize() > 1 && queue.hrqsize().abs_diff(queue.hsqsize()) <= 1;
            let is_clean = queue.recfmt() == 0 && used * 8 <= NvmeCmReq::RESERVED.path().offset();
            (is_at(&NVME_PORTS) && used > 0) || (port.is_some() && sizes_agree && is_clean)
        });
        let protocol = if request.service_id() >> 16 == SDP_PORT_SPACE {
            let hello = Sdp::view(private).filter(|sdp| sdp.mid() == SdpMessage::HELLO);
            let hello = hello.and(SdpHello::view(&private[Sdp::SIZE..]))?;
            (hello.major_version() > 0).then_some(Protocol::Sdp)?
        } else if port.is_none() {
            let login = SrpLoginReq::view(private)?;
            is_srp(login.opcode(), login.req_buf_fmt(), login.req_it_iu_len())
                .then_some(Protocol::Srp)?
        } else if SrpLoginRdma::view(private)
            .is_some_and(|login| is_srp(login.opcode(), login.req_buf_fmt(), login.req_it_iu_len()))
        {
            Protocol::Srp
        } else if is_at(&[NFS_PORT]) || has_rpc_magic(private) {
            Protocol::Nfs
        } else if is_at(&SMB_PORTS) {
            Protocol::Smb
        } else if is_at(&[ISER_PORT]) || (used == 1 && IserCm::view(private)?.reserved() == 0) {
            Protocol::Iser
        } else {
            return Some(Self { nvme_queue: Some(nvme?.qid()), ..Self::new(Protocol::Nvme) });
        };
        Some(Self::new(protocol))
    }

    /// Learns from a message of the connection what its CM REQ could not tell.
    pub fn learn(&mut self, message: &[u8]) {
        match self.protocol {
            Protocol::Nvme if self.nvme_queue.is_none() && message.len() == NvmeCqe::SIZE => {
                self.nvme_queue = NvmeCqe::view(message).map(NvmeCqe::sqid);
            }
            Protocol::Nfs => {
                let mut version = self.nfs_version;
                // A message that is cut short may still have shown its version.
                let _ = self.walk(message, &mut |layer| {
                    let call =
                        RpcCall::view(layer.bytes).filter(|_| layer.layout == RpcCall::LAYOUT);
                    version = call.and_then(RpcCall::nfs_version).or(version);
                });
                self.nfs_version = version;
            }
            _ => {}
        }
    }

    /// The protocol's headers in a CM REQ's private data, and where the first starts in it.
    pub(crate) fn in_request(self, request: &CmReq) -> (usize, &'static [&'static Layout]) {
        let at = own_data_at(request);
        let layouts: &[&Layout] = match self.protocol {
            Protocol::Nvme => &[NvmeCmReq::LAYOUT],
            Protocol::Srp if at == 0 => &[SrpLoginReq::LAYOUT],
            Protocol::Srp => &[SrpLoginRdma::LAYOUT],
            Protocol::Sdp => &[Sdp::LAYOUT, SdpHello::LAYOUT],
            _ => self.in_reply(&request.private_data()[at..]),
        };
        (at, layouts)
    }

    /// The protocol's headers in a CM REP's private data.
    pub(crate) fn in_reply(self, private: &[u8]) -> &'static [&'static Layout] {
        match self.protocol {
            Protocol::Nvme => &[NvmeCmRep::LAYOUT],
            Protocol::Srp => &[SrpLoginRsp::LAYOUT],
            Protocol::Iser => &[IserCm::LAYOUT],
            Protocol::Nfs if has_rpc_magic(private) => &[RpcRdmaCm::LAYOUT],
            Protocol::Sdp => &[Sdp::LAYOUT, SdpHelloAck::LAYOUT],
            _ => &[],
        }
    }

    /// The protocol's header in a CM REJ's private data.
    pub(crate) fn in_reject(self, reject: &CmRej) -> &'static [&'static Layout] {
        let private = reject.private_data();
        match self.protocol {
            _ if reject.reason() != RejectReason::CONSUMER_REJECT => &[],
            Protocol::Nvme if !without_trailing_zeros(private).is_empty() => &[NvmeCmRej::LAYOUT],
            Protocol::Srp if private[0] == SrpOpcode::LOGIN_REJ.0 => &[SrpLoginRej::LAYOUT],
            _ => &[],
        }
    }

    /// The protocol's own reason in a CM REJ, if it gives one.
    pub fn reject_reason(self, reject: &CmRej) -> Option<impl fmt::Display + use<>> {
        let layout = self.in_reject(reject).first()?;
        let field = layout.field("reason")?;
        let code = field.get(reject.private_data())?;
        let name = field.field().shape.name_of(code).unwrap_or("unknown");
        let protocol = if self.protocol == Protocol::Srp { "SRP" } else { "NVMe" };
        Some(fmt::from_fn(move |out| write!(out, "{protocol} reason {code:#x}, {name}")))
    }
}

fn has_rpc_magic(private: &[u8]) -> bool {
    RpcRdmaCm::view(private).is_some_and(|own| own.magic() == RpcRdmaCm::default().magic())
}

/// The port, if the RDMA CM made the request.
fn ip_port(request: &CmReq) -> Option<u16> {
    let id = request.service_id();
    let port = CmService::view(&id.to_be_bytes())?.port();
    (id >> 24 == IP_PORT_SPACES).then_some(port)
}

/// Where the upper layer's part of a REQ's private data starts.
pub(crate) fn own_data_at(request: &CmReq) -> usize {
    ip_port(request).map_or(0, |_| CmIpv4::SIZE)
}

impl RpcCall {
    /// The version, if the program is NFS.
    pub fn nfs_version(&self) -> Option<u32> {
        (self.program() == Self::default().program()).then(|| self.version())
    }
}
