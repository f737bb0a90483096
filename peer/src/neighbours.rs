//! Answers ARP and IPv6 neighbour discovery, for addresses that no host's stack answers for.

use std::net::{IpAddr, Ipv6Addr};

use etherparse::icmpv6::NeighborAdvertisementHeader;
use etherparse::{
    ArpEthIpv4Packet, ArpOperation, EtherType, Ethernet2Header, Icmpv6Slice, Icmpv6Type,
    Ipv6HeaderSlice, LinkSlice, NetSlice, PacketBuilder, SingleVlanHeader, SlicedPacket,
    TransportSlice,
};
use ibraw_packets::headers::Eth;
use ibraw_packets::{Batch, Link, Mac, Participant, Record, Timestamp};

/// RFC 4861: this hop limit proves that no router passed a message on.
const ON_LINK_HOP_LIMIT: u8 = 255;
/// RFC 4861: the type, and the length in units of eight bytes, of the option with the target's MAC.
const TARGET_MAC_OPTION: [u8; 2] = [2, 1];
const ALL_NODES: Ipv6Addr = Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 0, 1);

/// Tells neighbours that some IP addresses are at a MAC. It answers in the VLAN of the question.
#[derive(Clone, Debug)]
pub struct NeighbourResponder {
    mac: Mac,
    addresses: Vec<IpAddr>,
}

/// An answer from its ARP or IP header on.
struct Answer {
    to: Mac,
    ether_type: EtherType,
    packet: Vec<u8>,
}

impl NeighbourResponder {
    /// An IPv4 address may also be given as its GID.
    pub fn new(mac: Mac, addresses: &[IpAddr]) -> Self {
        Self { mac, addresses: addresses.iter().map(IpAddr::to_canonical).collect() }
    }

    /// Answers a frame that asks for one of its addresses, and tells whether it was one.
    pub fn answer(&self, now: Timestamp, frame: Record<'_>, out: &mut Batch) -> bool {
        let Some(mut bytes) = self.answer_to(frame) else { return false };
        bytes.resize(bytes.len().max(Eth::MIN_FRAME), 0);
        out.push(Record::new(Link::ETHERNET, &bytes).at(now));
        true
    }

    fn answer_to(&self, frame: Record<'_>) -> Option<Vec<u8>> {
        let question = SlicedPacket::from_ethernet(frame.bytes).ok()?;
        let (Link::ETHERNET, Some(LinkSlice::Ethernet2(link))) = (frame.link, &question.link)
        else {
            return None;
        };
        let vlans = question.vlan_ids();
        let is_group = link.destination()[0] & 1 == 1;
        if vlans.len() > 1 || !(is_group || link.destination() == self.mac.0) {
            return None;
        }
        let Answer { to, ether_type, packet } = match (question.net?, question.transport) {
            (NetSlice::Arp(arp), _) => self.arp_reply(&arp.to_packet().try_eth_ipv4().ok()?)?,
            (NetSlice::Ipv6(ip), Some(TransportSlice::Icmpv6(icmp))) => {
                self.advertisement(Mac(link.source()), &ip.header(), &icmp)?
            }
            _ => return None,
        };
        let tag = vlans.first().map(|&vlan_id| {
            SingleVlanHeader { vlan_id, ether_type, ..SingleVlanHeader::default() }.to_bytes()
        });
        let ether_type = tag.map_or(ether_type, |_| EtherType::VLAN_TAGGED_FRAME);
        let ethernet = Ethernet2Header { source: self.mac.0, destination: to.0, ether_type };
        Some(
            ethernet
                .to_bytes()
                .into_iter()
                .chain(tag.into_iter().flatten())
                .chain(packet)
                .collect(),
        )
    }

    fn arp_reply(&self, request: &ArpEthIpv4Packet) -> Option<Answer> {
        let reply = ArpEthIpv4Packet {
            operation: ArpOperation::REPLY,
            sender_mac: self.mac.0,
            sender_ipv4: request.target_ipv4,
            target_mac: request.sender_mac,
            target_ipv4: request.sender_ipv4,
        };
        let is_asked = request.operation == ArpOperation::REQUEST
            && self.addresses.contains(&request.target_ipv4.into());
        is_asked.then(|| Answer {
            to: Mac(request.sender_mac),
            ether_type: EtherType::ARP,
            packet: reply.to_bytes().to_vec(),
        })
    }

    fn advertisement(
        &self,
        asker_mac: Mac,
        ip: &Ipv6HeaderSlice<'_>,
        icmp: &Icmpv6Slice<'_>,
    ) -> Option<Answer> {
        let target = Ipv6Addr::from(*icmp.payload().first_chunk::<16>()?);
        let is_asked = icmp.icmp_type() == Icmpv6Type::NeighborSolicitation
            && ip.hop_limit() == ON_LINK_HOP_LIMIT
            && icmp.is_checksum_valid(ip.source(), ip.destination())
            && self.addresses.contains(&target.into());
        if !is_asked {
            return None;
        }
        // A host that tests whether the address is free has none yet, so all are told.
        let solicited = !ip.source_addr().is_unspecified();
        let (asker, to) = match solicited {
            true => (ip.source_addr(), asker_mac),
            false => (ALL_NODES, Mac::for_multicast(ALL_NODES.into())?),
        };
        let flags = NeighborAdvertisementHeader { router: false, solicited, r#override: true };
        let mut packet = Vec::new();
        PacketBuilder::ipv6(target.octets(), asker.octets(), ON_LINK_HOP_LIMIT)
            .icmpv6(Icmpv6Type::NeighborAdvertisement(flags))
            .write(&mut packet, &[&target.octets()[..], &TARGET_MAC_OPTION, &self.mac.0].concat())
            .ok()?;
        Some(Answer { to, ether_type: EtherType::IPV6, packet })
    }
}

impl Participant for NeighbourResponder {
    fn receive(&mut self, now: Timestamp, frame: Record<'_>, out: &mut Batch) {
        self.answer(now, frame, out);
    }

    fn advance(&mut self, _now: Timestamp, _out: &mut Batch) {}

    fn deadline(&self) -> Option<Timestamp> {
        None
    }
}
