//! A network interface as the kernel describes it, and why one cannot be used.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ibraw_packets::Mac;
use netlink_packet_route::link::{
    InfoData, InfoVlan, LinkAttribute, LinkFlags, LinkInfo, LinkLayerType, LinkMessage,
};

use super::netlink::Netlink;
use crate::{Error, ErrorKind};

/// The kernel starts a link's queue up to a second after the carrier appears.
const CARRIER_SETTLES: Duration = Duration::from_secs(3);
const NAMES_LISTED: usize = 12;

type Prefix = (IpAddr, u8);

/// A snapshot of one interface.
#[derive(Clone, Debug)]
pub(crate) struct Interface {
    pub(crate) name: String,
    pub(crate) index: u32,
    pub(crate) mtu: usize,
    pub(crate) mac: Mac,
    pub(crate) flags: LinkFlags,
    /// The bridge or bond that it is part of.
    pub(crate) controller: Option<u32>,
    /// The other end of a veth, or the interface below it, if that is in this namespace.
    pub(crate) linked: Option<u32>,
    /// For a VLAN device, the interface below it and its VLAN.
    pub(super) vlan: Option<(u32, u16)>,
    /// Frames that the card had no room to receive.
    pub(super) missed: u64,
    /// Frames that the driver took and did not send.
    pub(super) discarded: u64,
    link_layer: LinkLayerType,
    pub(super) kernel: Arc<Netlink>,
}

impl Interface {
    /// The Ethernet interface of this name.
    pub(crate) fn named(name: &str) -> Result<Self, Error> {
        let kernel = Netlink::open().map_err(|error| Error::io("cannot use netlink", &error));
        let kernel = Arc::new(kernel?);
        let possible = (1..libc::IFNAMSIZ).contains(&name.len()) && !name.contains('\0');
        let interface = match possible.then(|| kernel.link(0, name)) {
            Some(Ok(link)) => Self::new(link, &kernel),
            Some(Err(error)) if error.raw_os_error() != Some(libc::ENODEV) => {
                return Err(Error::io(format_args!("cannot look up {name}"), &error));
            }
            _ => return Err(no_such_interface(name, &kernel)),
        };
        let (carries, fix) = match interface.link_layer {
            _ if interface.is_ethernet() => return Ok(interface),
            LinkLayerType::Infiniband => (
                "is IP over InfiniBand, which hides the InfiniBand headers",
                "use the HCA's `sniff:`, `rc:`, `ud:` or `mad:` route, which `ibraw devices` lists",
            ),
            _ => ("does not carry Ethernet frames", "use an Ethernet interface, a veth or a tap"),
        };
        Err(Error::new(ErrorKind::Unsupported, format!("{name} {carries}")).with_fix(fix))
    }

    pub(super) fn all(kernel: &Arc<Netlink>) -> Result<Vec<Self>, Error> {
        let links = kernel.links().map_err(|error| Error::io("cannot list interfaces", &error));
        Ok(links?.into_iter().map(|link| Self::new(link, kernel)).collect())
    }

    /// Every interface, with its addresses and their prefixes' lengths.
    pub(crate) fn with_addresses() -> io::Result<Vec<(Self, Vec<Prefix>)>> {
        let kernel = Arc::new(Netlink::open()?);
        let addresses = kernel.addresses()?;
        let all = kernel.links()?.into_iter().map(|link| {
            let own = addresses.iter().filter(|address| address.interface == link.header.index);
            let own = own.map(|address| (address.ip, address.prefix_len)).collect();
            (Self::new(link, &kernel), own)
        });
        Ok(all.collect())
    }

    pub(crate) fn is_ethernet(&self) -> bool {
        matches!(self.link_layer, LinkLayerType::Ether | LinkLayerType::Loopback)
    }

    /// The same interface as it is now.
    pub(super) fn refreshed(&self) -> Result<Self, Error> {
        let link = self.kernel.link(self.index, "");
        link.map(|link| Self::new(link, &self.kernel)).map_err(|error| match error.raw_os_error() {
            Some(libc::ENODEV) => {
                Error::new(ErrorKind::NotFound, format!("{} was removed", self.name))
                    .caused_by(&error)
            }
            _ => Error::io(format_args!("cannot look up {}", self.name), &error),
        })
    }

    pub(super) fn require_up(&self) -> Result<(), Error> {
        if self.flags.contains(LinkFlags::Up) { Ok(()) } else { Err(self.down("is down")) }
    }

    /// Without a carrier, the kernel would take frames and throw them away.
    pub(super) fn require_carrier(&self) -> Result<(), Error> {
        self.require_up()?;
        if self.flags.contains(LinkFlags::Running | LinkFlags::LowerUp) {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Unreachable, format!("{} has no carrier", self.name))
            .with_fix("check the cable, and that the other end of the link is up"))
    }

    /// Waits for a link that has only just come up.
    pub(crate) fn settled(&self) -> Result<Self, Error> {
        self.wait_while(CARRIER_SETTLES, |flags| {
            flags.contains(LinkFlags::LowerUp) && !flags.contains(LinkFlags::Running)
        })
    }

    /// Waits for a link that its driver has just reset.
    pub(crate) fn restarted(&self, patience: Duration) -> Result<Self, Error> {
        self.wait_while(patience, |flags| !flags.contains(LinkFlags::Running))
    }

    fn wait_while(&self, limit: Duration, unready: fn(LinkFlags) -> bool) -> Result<Self, Error> {
        let start = Instant::now();
        loop {
            let now = self.refreshed()?;
            if !unready(now.flags) || start.elapsed() > limit {
                return now.require_carrier().map(|()| now);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// The error for an interface that stopped during a run.
    pub(super) fn went_down(&self) -> Error {
        self.refreshed().err().unwrap_or_else(|| self.down("went down"))
    }

    fn down(&self, state: &str) -> Error {
        Error::new(ErrorKind::Unreachable, format!("{} {state}", self.name))
            .with_source(io::Error::from_raw_os_error(libc::ENETDOWN))
            .with_fix(format!("bring it up with `ip link set {} up`", self.name))
    }

    pub(crate) fn namespace(&self) -> u64 {
        self.kernel.namespace
    }

    fn new(link: LinkMessage, kernel: &Arc<Netlink>) -> Self {
        let mut interface = Self {
            index: link.header.index,
            flags: link.header.flags,
            link_layer: link.header.link_layer_type,
            kernel: Arc::clone(kernel),
            name: String::new(),
            mtu: 0,
            mac: Mac::default(),
            controller: None,
            linked: None,
            vlan: None,
            missed: 0,
            discarded: 0,
        };
        let (mut lower, mut vlan, mut is_elsewhere) = (None, None, false);
        for attribute in link.attributes {
            match attribute {
                LinkAttribute::IfName(name) => interface.name = name,
                LinkAttribute::Mtu(mtu) => interface.mtu = mtu as usize,
                LinkAttribute::Address(mac) => {
                    interface.mac = mac.try_into().map(Mac).unwrap_or_default();
                }
                LinkAttribute::Controller(index) => interface.controller = Some(index),
                LinkAttribute::Link(index) => lower = Some(index),
                LinkAttribute::LinkNetNsId(_) => is_elsewhere = true,
                LinkAttribute::LinkInfo(details) => vlan = details.iter().find_map(vlan_id),
                LinkAttribute::Stats64(counts) => {
                    interface.missed = counts.rx_missed_errors + counts.rx_fifo_errors;
                    interface.discarded = counts.tx_dropped;
                }
                _ => {}
            }
        }
        interface.linked = lower.filter(|_| !is_elsewhere);
        interface.vlan = lower.zip(vlan);
        interface
    }
}

fn vlan_id(detail: &LinkInfo) -> Option<u16> {
    let LinkInfo::Data(InfoData::Vlan(settings)) = detail else {
        return None;
    };
    settings.iter().find_map(|setting| match *setting {
        InfoVlan::Id(id) => Some(id),
        _ => None,
    })
}

fn no_such_interface(name: &str, kernel: &Arc<Netlink>) -> Error {
    let all = Interface::all(kernel).unwrap_or_default();
    let mut names: Vec<_> = all.iter().take(NAMES_LISTED).map(|it| it.name.as_str()).collect();
    names.extend((all.len() > NAMES_LISTED).then_some("..."));
    Error::new(ErrorKind::NotFound, format!("there is no interface `{}`", name.escape_debug()))
        .with_source(io::Error::from_raw_os_error(libc::ENODEV))
        .with_fix(format!(
            "this machine has {}, and `ibraw devices` lists every port",
            names.join(", ")
        ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_name_gets_the_names_that_exist() {
        for name in ["no-such-if", "longer-than-the-kernel-allows", "lo\0", ""] {
            let error = Interface::named(name).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::NotFound);
            assert_eq!(error.raw_os_error(), Some(libc::ENODEV));
            assert!(error.fix().unwrap().contains("has lo"), "{error}");
        }
    }
}
