//! Network interfaces.

use std::net::IpAddr;

use ibraw_packets::Mac;
use netlink_packet_route::link::LinkFlags;

use crate::socket;

/// A network interface of this network namespace.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Interface {
    /// Its name, such as `eth0`. Bytes that are not UTF-8 are replaced by U+FFFD.
    pub name: String,
    /// The kernel's number for it.
    pub index: u32,
    /// Its address, if it carries Ethernet frames.
    pub mac: Option<Mac>,
    /// Its MTU, if it carries Ethernet frames.
    pub mtu: Option<u32>,
    /// Whether it has been brought up.
    pub up: bool,
    /// Whether it has a link.
    pub carrier: bool,
    /// Its IP addresses, each with its prefix's length.
    pub addresses: Vec<(IpAddr, u8)>,
}

/// Every network interface, in the kernel's order.
pub fn interfaces() -> Vec<Interface> {
    let all = socket::interface::Interface::with_addresses().unwrap_or_default();
    let described = all.into_iter().map(|(found, addresses)| Interface {
        index: found.index,
        mac: found.is_ethernet().then_some(found.mac),
        mtu: found.is_ethernet().then_some(found.mtu as u32),
        up: found.flags.contains(LinkFlags::Up),
        carrier: found.flags.contains(LinkFlags::Running),
        addresses,
        name: found.name,
    });
    described.collect()
}
