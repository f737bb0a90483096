//! The port, and the addresses that the host has on it.

use std::any::Any;
use std::net::IpAddr;

use ibraw_packets::Mac;
use ibraw_packets::crc::ICRC_SIZE;
use ibraw_packets::headers::{Bth, ImmDt, Ipv6, Reth, Udp};
use ibraw_peer::Config;
use ibraw_rawqp::{Options, Port, PortName};

use crate::{Error, Result};

/// The most that a packet adds to its payload, within the interface's MTU.
const OVERHEAD: usize = Ipv6::SIZE + Udp::SIZE + Bth::SIZE + Reth::SIZE + ImmDt::SIZE + ICRC_SIZE;
const SMALLEST_MTU: u16 = 256;

/// A port that sends and receives whole frames, and the addresses to use on it.
pub struct Station {
    pub(crate) port: Box<dyn Port>,
    pub(crate) host: Interface,
}

/// What the host has on the port.
#[derive(Default)]
pub(crate) struct Interface {
    pub(crate) addresses: Vec<IpAddr>,
    pub(crate) mac: Option<Mac>,
    pub(crate) mtu: Option<u32>,
    /// Keeps the host's own stack from answering UDP port 4791.
    _icmp_guard: Option<Box<dyn Any + Send>>,
}

impl Station {
    /// Opens a port. `addresses`, if there are any, replace the interface's own.
    pub fn open(name: &PortName, addresses: &[IpAddr]) -> Result<Self> {
        if matches!(name, PortName::Ud { .. } | PortName::Mad { .. } | PortName::Ipath { .. }) {
            return Err(Error::Invalid(format!(
                "{name} cannot both send and receive whole frames; use an Ethernet interface, or raw:DEVICE/PORT"
            )));
        }
        let port = ibraw_rawqp::open(name, &Options::endpoint())?;
        let mut host = Interface::of(name)?;
        if !addresses.is_empty() {
            host.addresses = addresses.to_vec();
        } else if host.addresses.is_empty() {
            return Err(Error::NoIpAddress(name.to_string()));
        }
        Ok(Self { port, host })
    }

    /// Takes a port that is already open. With no `addresses`, frames to any unicast one are taken.
    pub fn new(port: Box<dyn Port>, addresses: &[IpAddr]) -> Self {
        Self { port, host: Interface { addresses: addresses.to_vec(), ..Interface::default() } }
    }

    /// Gives `config` the addresses, and the largest path MTU that the interface carries.
    pub fn fit(&self, config: &mut Config) -> Result<()> {
        (config.addresses, config.mac) = (self.host.addresses.clone(), self.host.mac);
        let Some(room) = self.host.mtu else { return Ok(()) };
        let needs = |mtu: u16| usize::from(mtu) + OVERHEAD;
        while config.max_mtu > SMALLEST_MTU && needs(config.max_mtu) > room as usize {
            config.max_mtu /= 2;
        }
        let mtu = config.qp.map_or(SMALLEST_MTU, |qp| qp.mtu);
        if needs(mtu) > room as usize {
            let port = self.port.info().name.clone();
            return Err(Error::MtuTooLarge { path_mtu: mtu, needed: needs(mtu), port, has: room });
        }
        Ok(())
    }
}

impl Interface {
    #[cfg(target_os = "linux")]
    fn of(port: &PortName) -> Result<Self> {
        use ibraw_rawqp::devices;

        let names = match port {
            PortName::Interface(name) | PortName::Xdp(name) => vec![name.clone()],
            PortName::Raw { device, port } => devices::hca_port(device, *port)?.interfaces,
            _ => Vec::new(),
        };
        let mut interfaces = devices::interfaces();
        interfaces.retain(|interface| names.contains(&interface.name));
        Ok(Self {
            addresses: interfaces.iter().flat_map(|it| &it.addresses).map(|(ip, _)| *ip).collect(),
            mac: interfaces.first().and_then(|interface| interface.mac),
            mtu: interfaces.first().and_then(|interface| interface.mtu),
            _icmp_guard: Some(Box::new(ibraw_rawqp::IcmpGuard::hold()?)),
        })
    }

    #[cfg(not(target_os = "linux"))]
    fn of(_port: &PortName) -> Result<Self> {
        Ok(Self::default())
    }
}
