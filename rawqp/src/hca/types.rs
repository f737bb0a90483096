//! What is known about an HCA and its ports, and look-ups in their tables.

use std::net::{IpAddr, Ipv6Addr};

use ibraw_packets::{Link, Wire};

use super::sysfs::Sysfs;
use crate::{Error, ErrorKind};

/// An RDMA device.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Hca {
    /// The kernel's name for it, such as `mlx5_0`.
    pub name: String,
    /// `mlx5`, `mlx4`, `qib`, `rxe` and so on; empty if unknown.
    pub driver: String,
    /// `CA`, `switch`, `RNIC` and so on.
    pub node_type: String,
    /// The node's GUID.
    pub node_guid: u64,
    /// The firmware's version.
    pub firmware: Option<String>,
    /// The board's identifier.
    pub board: Option<String>,
    /// The PCI device number, such as 0x1017 for a ConnectX-5.
    pub part: Option<u16>,
    /// Whether it is an SR-IOV virtual function.
    pub virtual_function: bool,
    /// Its ports, in order.
    pub ports: Vec<HcaPort>,
}

/// One port of an HCA.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct HcaPort {
    /// The HCA's name.
    pub device: String,
    /// The HCA's driver.
    pub driver: String,
    /// From 1, or 0 on a switch.
    pub number: u8,
    /// What the cable carries.
    pub link_layer: LinkLayer,
    /// The logical state.
    pub state: PortState,
    /// `LinkUp`, `Polling`, `Disabled` and so on.
    pub physical_state: String,
    /// As the kernel words it: `100 Gb/sec (4X EDR)`.
    pub rate: Option<String>,
    /// The base LID.
    pub lid: u16,
    /// How many low bits of the LID are path bits.
    pub lmc: u8,
    /// The subnet manager's LID.
    pub sm_lid: u16,
    /// The service level towards the subnet manager.
    pub sm_sl: u8,
    /// PortInfo's capability mask.
    pub capability_mask: u32,
    /// The GID table's entries that are in use.
    pub gids: Vec<Gid>,
    /// The P_Key table by index; an unused entry is zero.
    pub pkeys: Vec<u16>,
    /// The network interfaces on this port: its own first, then VLANs and the like.
    pub interfaces: Vec<String>,
}

/// What libibverbs reports of a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The largest payload on the link as it is now.
    pub mtu: u16,
    /// The largest payload that the port could carry.
    pub max_mtu: u16,
    /// The most bytes inside a UD work request.
    pub inline_bytes: u32,
    /// The most work requests in a queue.
    pub queue_depth: u32,
    /// The most entries in a completion queue.
    pub completion_queue_depth: u32,
    /// The most multicast groups.
    pub multicast_groups: u32,
}

/// An entry of a port's GID table.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gid {
    /// Its place in the table.
    pub index: u8,
    /// The GID. An IPv4 address is held in its IPv4-mapped form.
    pub gid: Ipv6Addr,
    /// The wire that frames from this entry go out on.
    pub wire: Wire,
    /// The network interface whose address it is.
    pub interface: Option<String>,
}

/// What a port's cable carries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinkLayer {
    /// Native InfiniBand.
    #[default]
    InfiniBand,
    /// Ethernet.
    Ethernet,
    /// Something else, as on Amazon's EFA.
    Unknown,
}

/// A port's logical state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum PortState {
    /// No link.
    #[default]
    Down,
    /// Linked, but not configured: only SMPs pass.
    Init,
    /// Configured, and receiving data.
    Armed,
    /// Sending and receiving.
    Active,
}

impl LinkLayer {
    /// `InfiniBand`, `Ethernet` or `unknown`.
    pub fn name(self) -> &'static str {
        match self {
            Self::InfiniBand => "InfiniBand",
            Self::Ethernet => "Ethernet",
            Self::Unknown => "unknown",
        }
    }

    /// The link type of frames on such a port.
    pub fn link(self) -> Link {
        if self == Self::Ethernet { Link::ETHERNET } else { Link::INFINIBAND }
    }
}

impl PortState {
    /// The state that PortInfo numbers so.
    pub(crate) fn from_number(number: u32) -> Self {
        match number {
            2 => Self::Init,
            3 => Self::Armed,
            4 | 5 => Self::Active,
            _ => Self::Down,
        }
    }

    /// `down`, `init`, `armed` or `active`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Down => "down",
            Self::Init => "init",
            Self::Armed => "armed",
            Self::Active => "active",
        }
    }
}

impl Gid {
    /// The address as frames on this entry's wire show it.
    pub fn address(&self) -> IpAddr {
        if self.wire == Wire::Roce2 { self.gid.to_canonical() } else { self.gid.into() }
    }
}

impl HcaPort {
    /// Whether the kernel's network stack does the work, so that packet sockets see the traffic.
    pub fn is_software(&self) -> bool {
        matches!(self.driver.as_str(), "rxe" | "siw")
    }

    /// The entries for `wire` that hold `source`, or all for `wire` if there is no source.
    pub(crate) fn gids_for(
        &self,
        wire: Wire,
        source: Option<Ipv6Addr>,
    ) -> impl Iterator<Item = &Gid> {
        let fits = move |entry: &&Gid| entry.wire == wire && source.is_none_or(|s| s == entry.gid);
        self.gids.iter().filter(fits)
    }

    /// Where the table holds `pkey`. The membership bit counts, since it goes on the wire.
    pub(crate) fn pkey_index(&self, pkey: u16) -> Result<u16, Error> {
        let in_use = (0..).zip(&self.pkeys).filter(|(_, key)| **key & 0x7fff != 0);
        if let Some((index, _)) = in_use.clone().find(|(_, key)| **key == pkey) {
            return Ok(index);
        }
        let held: Vec<_> = in_use.map(|(_, key)| format!("{key:#06x}")).collect();
        let cause = format!("bth.pkey={pkey:#06x} is not in the P_Key table of {}", self.label());
        Err(Error::new(ErrorKind::Refused, cause).with_fix(format!(
            "the table holds {}; {}",
            held.join(", "),
            self.whole_frame_route()
        )))
    }

    /// One of the driver's counters as it is now, if it keeps that one.
    pub(crate) fn counter(&self, name: &str) -> Option<u64> {
        Sysfs::system().counter(self, name)
    }

    /// `mlx5_0/1`.
    pub(crate) fn label(&self) -> String {
        format!("{}/{}", self.device, self.number)
    }

    /// Words that name the route on which this port sends any frame as it is.
    pub(crate) fn whole_frame_route(&self) -> String {
        match (self.link_layer, self.interfaces.first()) {
            (LinkLayer::Ethernet, Some(interface)) => {
                format!("the route `{interface}` sends any frame")
            }
            (LinkLayer::Ethernet, None) => {
                format!("the route `raw:{}` sends any frame", self.label())
            }
            _ => "only ipath:, on a QLogic card, sends any native frame".to_owned(),
        }
    }
}
