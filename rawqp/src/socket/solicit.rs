//! Asking a neighbour for its MAC address, with ARP or IPv6 neighbour discovery.
//!
//! The kernel would ask only on an interface that has an address, and only on a VLAN that has a
//! device. Test ports often have neither.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::{Duration, Instant};

use etherparse::{
    ArpEthIpv4Packet, ArpOperation, EtherType, Ethernet2Header, Icmpv6Type, LinkSlice, NetSlice,
    PacketBuilder, SingleVlanHeader, SlicedPacket, TransportSlice, VlanId,
};
use ibraw_packets::{Batch, Link, Mac, Record};

use super::interface::Interface;
use super::receiver::Receiver;
use super::sender::Sender;
use super::{filter, netlink};
use crate::{Error, ErrorKind, Options};

const TRIES: usize = 3;
const PATIENCE: Duration = Duration::from_secs(1);
const RING_BYTES: usize = 1 << 20;
/// RFC 4861: a solicitation has this hop limit, which proves that no router passed it on.
const ON_LINK_HOP_LIMIT: u8 = 255;
/// RFC 4861: the type and the length, in units of eight bytes, of the option with our address.
const SOURCE_MAC_OPTION: [u8; 2] = [1, 1];
const TARGET_MAC_OPTION: [u8; 2] = [2, 1];

/// Who asks for whom.
pub(super) struct Question {
    pub(super) mac: Mac,
    pub(super) vlan: Option<u16>,
    pub(super) source: IpAddr,
    pub(super) target: IpAddr,
}

impl Question {
    /// The target's MAC address, or `None` if it stays silent.
    pub(super) fn ask(&self, interface: &Interface) -> Result<Option<Mac>, Error> {
        if netlink::current_namespace() != interface.namespace() {
            let cause = format!("cannot ask for {} from another network namespace", self.target);
            return Err(Error::new(ErrorKind::Unsupported, cause)
                .with_fix(format!("look the route up where {} was opened", interface.name)));
        }
        let options = Options { ring_bytes: Some(RING_BYTES), ..Options::endpoint() };
        let mut sender = Sender::open(interface, &options)?;
        let mut receiver =
            Receiver::open(Some(interface), &options, filter::neighbour_discovery())?;
        let request = Batch::from_iter([Record::new(Link::ETHERNET, &self.frame())]);
        let mut answer = None;
        for _ in 0..TRIES {
            sender.send(&request)?;
            let sent = Instant::now();
            while let Some(wait) = PATIENCE.checked_sub(sent.elapsed()) {
                receiver
                    .receive(wait, &mut |frame| answer = answer.or(self.answer(frame.bytes)))?;
                if answer.is_some() {
                    return Ok(answer);
                }
            }
        }
        Ok(None)
    }

    fn frame(&self) -> Vec<u8> {
        let (destination, ether_type, packet) = match (self.source, self.target) {
            (IpAddr::V4(source), IpAddr::V4(target)) => self.arp(source, target),
            (_, IpAddr::V4(target)) => self.arp(Ipv4Addr::UNSPECIFIED, target),
            (IpAddr::V6(source), IpAddr::V6(target)) => self.solicitation(source, target),
            (_, IpAddr::V6(target)) => self.solicitation(link_local(self.mac), target),
        };
        let tag = self.vlan.and_then(|id| VlanId::try_new(id).ok()).map(|vlan_id| {
            SingleVlanHeader { vlan_id, ether_type, ..SingleVlanHeader::default() }.to_bytes()
        });
        let ether_type = tag.map_or(ether_type, |_| EtherType::VLAN_TAGGED_FRAME);
        let ethernet =
            Ethernet2Header { source: self.mac.0, destination: destination.0, ether_type };
        ethernet.to_bytes().into_iter().chain(tag.into_iter().flatten()).chain(packet).collect()
    }

    fn arp(&self, source: Ipv4Addr, target: Ipv4Addr) -> (Mac, EtherType, Vec<u8>) {
        let request = ArpEthIpv4Packet {
            operation: ArpOperation::REQUEST,
            sender_mac: self.mac.0,
            sender_ipv4: source.octets(),
            target_mac: Mac::default().0,
            target_ipv4: target.octets(),
        };
        (Mac::BROADCAST, EtherType::ARP, request.to_bytes().to_vec())
    }

    fn solicitation(&self, source: Ipv6Addr, target: Ipv6Addr) -> (Mac, EtherType, Vec<u8>) {
        let solicited_nodes = Ipv6Addr::new(0xff02, 0, 0, 0, 0, 1, 0xff00, 0);
        let group = solicited_nodes | (target & Ipv6Addr::from_bits(0xff_ffff));
        let body = [&target.octets()[..], &SOURCE_MAC_OPTION, &self.mac.0].concat();
        let mut packet = Vec::new();
        PacketBuilder::ipv6(source.octets(), group.octets(), ON_LINK_HOP_LIMIT)
            .icmpv6(Icmpv6Type::NeighborSolicitation)
            .write(&mut packet, &body)
            .expect("a short packet fits in a vector");
        (Mac::for_multicast(group.into()).unwrap_or(Mac::BROADCAST), EtherType::IPV6, packet)
    }

    /// The address in `frame`, if that is the target's answer.
    fn answer(&self, frame: &[u8]) -> Option<Mac> {
        let packet = SlicedPacket::from_ethernet(frame).ok()?;
        if packet.vlan_ids().first().map_or(0, |id| id.value()) != self.vlan.unwrap_or(0) {
            return None;
        }
        match (self.target, packet.link?, packet.net?, packet.transport) {
            (IpAddr::V4(target), _, NetSlice::Arp(arp), _) => {
                let reply = arp.to_packet().try_eth_ipv4().ok()?;
                (reply.operation == ArpOperation::REPLY && reply.sender_ipv4_addr() == target)
                    .then_some(Mac(reply.sender_mac))
            }
            (
                IpAddr::V6(target),
                LinkSlice::Ethernet2(link),
                _,
                Some(TransportSlice::Icmpv6(icmp)),
            ) if matches!(icmp.icmp_type(), Icmpv6Type::NeighborAdvertisement(_)) => {
                let options = icmp.payload().strip_prefix(&target.octets())?;
                let stated = options.strip_prefix(&TARGET_MAC_OPTION).and_then(<[u8]>::first_chunk);
                Some(Mac(stated.copied().unwrap_or(link.source())))
            }
            _ => None,
        }
    }
}

/// The address that a MAC gives itself (RFC 4291, appendix A), which is also a port's default GID.
pub(super) fn link_local(Mac([a, b, c, d, e, f]): Mac) -> Ipv6Addr {
    Ipv6Addr::from([0xfe, 0x80, 0, 0, 0, 0, 0, 0, a ^ 2, b, c, 0xff, 0xfe, d, e, f])
}

/// The MAC that `address` was made from, if it is such an address.
pub(super) fn embedded_mac(address: Ipv6Addr) -> Option<Mac> {
    let [.., a, b, c, _, _, d, e, f] = address.octets();
    Some(Mac([a ^ 2, b, c, d, e, f])).filter(|&mac| link_local(mac) == address)
}
