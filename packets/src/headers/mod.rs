//! Link, network and transport headers. Management datagrams are in [`mad`](crate::mad).

mod dc;
mod ethernet;
mod infiniband;
mod ip;
mod opcode;
mod operation;
mod syndrome;
mod transport;
pub(crate) mod tunnel;

pub use dc::{DcOpcode, DcRequest, DcResponse, Dcceth, Dceth, RdOrDc};
pub use ethernet::{Eth, EtherType, Pause, Pfc, Sll, Sll2, Vlan};
pub use infiniband::{Grh, Ipoib, Lrh, NextHeader, Rwh};
pub use ip::{IpProtocol, Ipv4, Ipv6, ROCE_PORT, Udp};
pub use opcode::{Opcode, Position, Transport};
pub use operation::{MemoryAccess, Operation};
pub use syndrome::Syndrome;
pub(crate) use transport::is_mtu;
pub use transport::{
    Aeth, AtomicAckEth, AtomicEth, Bth, Cnp, Deth, Feth, Ieth, ImmDt, MULTICAST_QP, PSN_MASK,
    Rdeth, Reth, Xrceth,
};
pub use tunnel::{
    Erspan2, Erspan3, ErspanPlatform, GENEVE_PORT, Geneve, Gre, GreChecksum, GreKey, GreSequence,
    LINUX_VXLAN_PORT, MPLS_PORT, MellanoxMirror, Mpls, MplsControlWord, Srh, SrhSegment,
    VXLAN_PORT, Vxlan,
};

use crate::layout::Layout;

/// Every header of this module. A new one goes into the list below, or into the tunnels' own.
pub(crate) static LAYOUTS: &[&Layout] = &{
    let mut all = [Eth::LAYOUT; PACKET_LAYOUTS.len() + tunnel::LAYOUTS.len()];
    let (own, tunnels) = all.split_at_mut(PACKET_LAYOUTS.len());
    own.copy_from_slice(PACKET_LAYOUTS);
    tunnels.copy_from_slice(tunnel::LAYOUTS);
    all
};

static PACKET_LAYOUTS: &[&Layout] = &[
    Eth::LAYOUT,
    Vlan::LAYOUT,
    Ipv4::LAYOUT,
    Ipv6::LAYOUT,
    Udp::LAYOUT,
    Pfc::LAYOUT,
    Pause::LAYOUT,
    Lrh::LAYOUT,
    Grh::LAYOUT,
    Rwh::LAYOUT,
    Bth::LAYOUT,
    Rdeth::LAYOUT,
    Deth::LAYOUT,
    Xrceth::LAYOUT,
    Dceth::LAYOUT,
    Dcceth::LAYOUT,
    DcRequest::LAYOUT,
    DcResponse::LAYOUT,
    Feth::LAYOUT,
    Reth::LAYOUT,
    AtomicEth::LAYOUT,
    Aeth::LAYOUT,
    AtomicAckEth::LAYOUT,
    ImmDt::LAYOUT,
    Ieth::LAYOUT,
    Cnp::LAYOUT,
    Ipoib::LAYOUT,
    Sll::LAYOUT,
    Sll2::LAYOUT,
];
