//! The commonest frame, taken apart without the dissector.

use super::seal::{complement, sum};
use crate::crc::{Coverage, Framing, ICRC_SIZE};
use crate::dissect::payload;
use crate::headers::{Bth, Eth, EtherType, IpProtocol, Ipv4, ROCE_PORT, Transport, Udp, Vlan};
use crate::layout::{Header, Layout};
use crate::{Link, Record};

const BTH_AT: usize = Ipv4::SIZE + Udp::SIZE;
/// Where the headers after the BTH start, from the IP header.
const EXTENSIONS_AT: usize = BTH_AT + Bth::SIZE;

/// A whole RC packet in RoCE v2, over Ethernet with at most one VLAN tag and IPv4 with no options,
/// whose lengths are right. It gives what a [`Packet`](crate::Packet) would, several times sooner.
///
/// ```
/// use ibraw_packets::{PlainRoce, language};
///
/// let frames = language::build("rc-ack bth.psn=7")?;
/// let plain = PlainRoce::of(frames.get(0).unwrap()).unwrap();
/// assert_eq!(plain.bth().psn(), 7);
/// assert!(plain.icrc_if_sealed().is_some());
/// # Ok::<(), ibraw_packets::Diagnostic>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct PlainRoce<'a> {
    record: Record<'a>,
    eth: &'a Eth,
    ip: &'a Ipv4,
    udp: &'a Udp,
    bth: &'a Bth,
    /// From the IP header through the ICRC.
    datagram: &'a [u8],
    extensions: &'static [&'static Layout],
    payload_len: usize,
}

impl<'a> PlainRoce<'a> {
    /// `None` for any other frame, and once a header file has declared headers in payloads.
    #[inline(always)]
    pub fn of(record: Record<'a>) -> Option<Self> {
        let eth = Eth::view(record.bytes).filter(|_| record.link == Link::ETHERNET)?;
        let datagram = match (eth.r#type(), &record.bytes[Eth::SIZE..]) {
            (EtherType::IPV4, rest) => rest,
            (EtherType::VLAN, rest) if Vlan::view(rest)?.r#type() == EtherType::IPV4 => {
                &rest[Vlan::SIZE..]
            }
            _ => return None,
        };
        let headers = datagram.first_chunk::<EXTENSIONS_AT>()?;
        let (ip, udp) = (Ipv4::view(headers)?, Udp::view(&headers[Ipv4::SIZE..])?);
        let bth = Bth::view(&headers[BTH_AT..])?;
        let is_plain = usize::from(ip.ihl()) * 4 == Ipv4::SIZE
            && (ip.frag_offset(), ip.proto(), udp.dport()) == (0, IpProtocol::UDP, ROCE_PORT)
            && usize::from(ip.len()) == datagram.len()
            && usize::from(udp.len()) == datagram.len() - Ipv4::SIZE
            && !record.is_snapped()
            && bth.opcode().transport() == Some(Transport::Rc)
            && payload::RULES.is_empty();
        if !is_plain {
            return None;
        }
        let extensions = bth.opcode().headers();
        let overhead = EXTENSIONS_AT + usize::from(bth.pad()) + ICRC_SIZE;
        let overhead = extensions.iter().fold(overhead, |bytes, layout| bytes + layout.size());
        let payload_len = datagram.len().checked_sub(overhead)?;
        Some(Self { record, eth, ip, udp, bth, datagram, extensions, payload_len })
    }

    /// The frame.
    #[inline(always)]
    pub fn record(&self) -> Record<'a> {
        self.record
    }

    /// The BTH.
    #[inline(always)]
    pub fn bth(&self) -> &'a Bth {
        self.bth
    }

    /// The header of a type, if that is Ethernet, IPv4, UDP or one after the BTH.
    #[inline(always)]
    pub fn header<H: Header>(&self) -> Option<&'a H> {
        let slot = const { H::LAYOUT.slot };
        if slot == const { Eth::LAYOUT.slot } {
            return H::view(self.eth.as_bytes());
        } else if slot == const { Ipv4::LAYOUT.slot } {
            return H::view(self.ip.as_bytes());
        } else if slot == const { Udp::LAYOUT.slot } {
            return H::view(self.udp.as_bytes());
        }
        let mut at = EXTENSIONS_AT;
        for layout in self.extensions {
            if *layout == H::LAYOUT {
                return H::view(self.datagram.get(at..)?);
            }
            at += layout.size();
        }
        None
    }

    /// The payload's length, without the pad.
    #[inline(always)]
    pub fn payload_len(&self) -> usize {
        self.payload_len
    }

    /// The ICRC, if it and the IP checksum are right, and the UDP checksum is right or left out.
    #[inline(always)]
    pub fn icrc_if_sealed(&self) -> Option<u32> {
        let (found, icrc) = (self.datagram.last_chunk()?, self.right_icrc());
        let udp_sum = || {
            // The addresses, which UDP's checksum covers, come just before its header.
            let from_addresses = &self.datagram[Ipv4::SRC.path().offset() / 8..];
            let others = [IpProtocol::UDP.0.into(), self.udp.len()].map(u16::swap_bytes);
            sum(from_addresses) + u64::from(others[0]) + u64::from(others[1])
        };
        let is_sealed = icrc == u32::from_le_bytes(*found)
            && self.has_right_ip_checksum()
            && (self.udp.checksum() == 0 || adds_up(udp_sum()));
        is_sealed.then_some(icrc)
    }

    /// The ICRC that belongs at the frame's end, if no checksum needs mending with it.
    #[inline(always)]
    pub(super) fn icrc_if_only_seal(&self) -> Option<u32> {
        (self.udp.checksum() == 0 && self.has_right_ip_checksum()).then(|| self.right_icrc())
    }

    #[inline(always)]
    fn right_icrc(&self) -> u32 {
        let covered = &self.datagram[..self.datagram.len() - ICRC_SIZE];
        Coverage::new(Framing::Ipv4, covered, BTH_AT).icrc()
    }

    #[inline(always)]
    fn has_right_ip_checksum(&self) -> bool {
        // All ones add up as zero does, but IPv4 writes zero.
        adds_up(sum(self.ip.as_bytes())) && self.ip.checksum() != 0xffff
    }
}

#[inline(always)]
fn adds_up(total: u64) -> bool {
    complement(total) == 0xffff
}
