//! The port, and the addresses that the host has on it.

use std::any::Any;
use std::net::IpAddr;

use ibraw_packets::crc::ICRC_SIZE;
use ibraw_packets::headers::{Bth, ImmDt, Ipv6, Reth, Udp};
use ibraw_packets::{Mac, RouteQuery};
use ibraw_peer::{Config, NeighbourResponder, Path};
use ibraw_rawqp::{ErrorKind, Options, Port, PortName};

use crate::{Error, Result};

/// The most that a packet adds to its payload, within the interface's MTU.
const OVERHEAD: usize = Ipv6::SIZE + Udp::SIZE + Bth::SIZE + Reth::SIZE + ImmDt::SIZE + ICRC_SIZE;
const PATH_MTUS: [u16; 5] = [4096, 2048, 1024, 512, 256];

/// A port that sends and receives whole frames, and the addresses to use on it.
pub struct Station {
    pub(crate) port: Box<dyn Port>,
    pub(crate) host: Interface,
    /// For addresses that were given, which the host's own stack knows nothing of.
    pub(crate) neighbours: Option<NeighbourResponder>,
}

/// What the host has on the port.
#[derive(Default)]
pub(crate) struct Interface {
    pub(crate) addresses: Vec<IpAddr>,
    pub(crate) mac: Option<Mac>,
    pub(crate) mtu: Option<u32>,
    speed: Option<u64>,
    has_given_addresses: bool,
    /// Keeps the host's own stack from answering UDP port 4791.
    _icmp_guard: Option<Box<dyn Any + Send>>,
}

impl Station {
    /// Opens a port. `addresses`, if there are any, replace the interface's own, and ARP and
    /// neighbour discovery are answered for them.
    pub fn open(name: &PortName, addresses: &[IpAddr]) -> Result<Self> {
        if !matches!(name, PortName::Interface(_) | PortName::Raw { .. }) {
            return Err(Error::Invalid(format!(
                "{name} cannot both send and receive whole frames; use an Ethernet interface, or raw:DEVICE/PORT"
            )));
        }
        let mut options = Options::endpoint();
        options.all_traffic = !addresses.is_empty();
        let port = ibraw_rawqp::open(name, &options)?;
        let mut host = Interface::of(name)?;
        if !addresses.is_empty() {
            (host.addresses, host.has_given_addresses) = (addresses.to_vec(), true);
        } else if host.addresses.is_empty() {
            return Err(Error::NoIpAddress(name.to_string()));
        }
        let mac = host.mac.filter(|_| host.has_given_addresses);
        Ok(Self { port, host, neighbours: mac.map(|mac| NeighbourResponder::new(mac, addresses)) })
    }

    /// Takes a port that is already open. With no `addresses`, frames to any unicast one are taken.
    pub fn new(port: Box<dyn Port>, addresses: &[IpAddr]) -> Self {
        let (addresses, has_given_addresses) = (addresses.to_vec(), true);
        let host = Interface { addresses, has_given_addresses, ..Interface::default() };
        Self { port, host, neighbours: None }
    }

    /// Gives `config` the addresses, and the largest path MTU that the interface carries.
    pub fn fit(&self, config: &mut Config) -> Result<()> {
        (config.addresses, config.mac) = (self.host.addresses.clone(), self.host.mac);
        config.max_mtu = config.max_mtu.min(self.largest_mtu().unwrap_or(u16::MAX));
        self.check_mtu(config.qp.map_or(PATH_MTUS[4], |qp| qp.mtu))
    }

    /// The largest path MTU that the interface carries, if it tells its own and carries one.
    pub fn largest_mtu(&self) -> Option<u16> {
        PATH_MTUS.into_iter().find(|mtu| self.host.mtu.is_some() && self.check_mtu(*mtu).is_ok())
    }

    /// Fails if packets of this path MTU do not fit the interface.
    pub fn check_mtu(&self, path_mtu: u16) -> Result<()> {
        let needed = usize::from(path_mtu) + OVERHEAD;
        self.host.mtu.filter(|has| needed > *has as usize).map_or(Ok(()), |has| {
            Err(Error::MtuTooLarge { path_mtu, needed, port: self.port.info().name.clone(), has })
        })
    }

    /// The link's speed in bits a second, if the interface tells it.
    pub fn speed(&self) -> Option<u64> {
        self.host.speed
    }

    /// Completes a path that has its peer's IP address: the own addresses, and the next hop.
    pub fn address(&mut self, path: &mut Path) -> Result<()> {
        let is_ipv4 = |ip: IpAddr| ip.to_canonical().is_ipv4();
        let mut own = self.host.addresses.iter().copied();
        let own = own.find(|own| path.remote_ip.is_none_or(|peer| is_ipv4(peer) == is_ipv4(*own)));
        let port = self.port.info().name.clone();
        // The address of a VLAN is on another interface, which only the port's route finds.
        if own.is_none() && (path.vlan.is_none() || self.host.has_given_addresses) {
            return Err(Error::NoAddressOfFamily(port));
        }
        let mut query = RouteQuery::default();
        (query.wire, query.vlan) = (Some(path.wire), path.vlan);
        query.source_ip = path.local_ip.or(own.filter(|_| self.host.has_given_addresses));
        (query.destination_ip, query.needs_next_hop) = (path.remote_ip, path.remote_mac.is_none());
        let route =
            self.port.route(&query).map_err(|error| match (error.kind(), path.remote_ip) {
                (ErrorKind::Unreachable, Some(peer)) => {
                    Error::NoNeighbour { peer, port, source: error }
                }
                _ => error.into(),
            })?;
        path.local_ip = query.source_ip.or(route.source_ip).or(own);
        path.local_mac = path.local_mac.or(route.source_mac).or(self.host.mac);
        path.remote_mac = path.remote_mac.or(route.next_hop);
        Ok(())
    }
}

#[cfg(target_os = "linux")]
fn speed_of(interface: &str) -> Option<u64> {
    let text = std::fs::read_to_string(format!("/sys/class/net/{interface}/speed")).ok()?;
    let megabits = text.trim().parse::<u32>().ok().filter(|speed| *speed > 0)?;
    Some(u64::from(megabits) * 1_000_000)
}

impl Interface {
    #[cfg(target_os = "linux")]
    fn of(port: &PortName) -> Result<Self> {
        use ibraw_rawqp::devices;

        let names = match port {
            PortName::Interface(name) => vec![name.clone()],
            PortName::Raw { device, port } => devices::hca_port(device, *port)?.interfaces,
            _ => Vec::new(),
        };
        let mut interfaces = devices::interfaces();
        interfaces.retain(|interface| names.contains(&interface.name));
        Ok(Self {
            addresses: interfaces.iter().flat_map(|it| &it.addresses).map(|(ip, _)| *ip).collect(),
            mac: interfaces.first().and_then(|interface| interface.mac),
            mtu: interfaces.first().and_then(|interface| interface.mtu),
            speed: interfaces.first().and_then(|interface| speed_of(&interface.name)),
            has_given_addresses: false,
            _icmp_guard: Some(Box::new(ibraw_rawqp::IcmpGuard::hold()?)),
        })
    }

    #[cfg(not(target_os = "linux"))]
    fn of(_port: &PortName) -> Result<Self> {
        Ok(Self::default())
    }
}
