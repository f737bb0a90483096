//! IPv4, IPv6 and UDP. Both IP versions answer to `ip`, and name like fields alike.

use core::net::{Ipv4Addr, Ipv6Addr};

use super::EtherType;
use crate::layout::{Hex, layout, open_enum};

/// The UDP destination port of RoCE v2.
pub const ROCE_PORT: u16 = 4791;

open_enum! {
    /// What follows an IP header or a GRH.
    IpProtocol(u8) {
        HOP_BY_HOP = 0,
        ICMP = 1,
        IGMP = 2,
        IPV4 = 4,
        TCP = 6,
        UDP = 17,
        /// The InfiniBand transport headers.
        BTH = 0x1b,
        IPV6 = 41,
        ROUTING = 43,
        FRAGMENT = 44,
        GRE = 47,
        AUTHENTICATION = 51,
        ICMPV6 = 58,
        NONE = 59,
        DESTINATION_OPTIONS = 60,
        ETHERNET = 143,
    }
}

impl IpProtocol {
    /// What follows, if that is a whole IP packet or Ethernet frame.
    pub(crate) fn carried(self) -> Option<EtherType> {
        match self {
            Self::IPV4 => Some(EtherType::IPV4),
            Self::IPV6 => Some(EtherType::IPV6),
            Self::ETHERNET => Some(EtherType::BRIDGED),
            _ => None,
        }
    }
}

layout! {
    /// IPv4.
    Ipv4[20] as "ip" {
        /// IP version.
        version: u8 [0; 4] = 4,
        /// Header length in 32-bit words.
        ihl: u8 [4; 4] => derived,
        /// Differentiated services code point.
        dscp: u8 [8; 6],
        /// Congestion notification: 1 and 2 capable, 3 congestion met.
        ecn: u8 [14; 2],
        /// Total length.
        len | total_length: u16 [16; 16] => derived,
        /// Identification. The ICRC covers it.
        id | identification: Hex<u16> [32; 16],
        reserved: bool [48; 1],
        /// Don't fragment.
        df: bool [49; 1] = 1,
        /// More fragments.
        mf: bool [50; 1],
        /// Fragment offset in units of 8 bytes.
        frag_offset | fragment_offset: u16 [51; 13],
        /// Time to live.
        ttl: u8 [64; 8] = 64,
        /// What follows.
        proto | protocol: IpProtocol [72; 8] => derived,
        /// Header checksum.
        checksum: Hex<u16> [80; 16] => derived,
        /// Source address. A port implies it.
        src: Ipv4Addr [96; 32] = 0xc000_0201,
        /// Destination address.
        dst: Ipv4Addr [128; 32] = 0xc000_0202,
    }

    /// IPv6, chosen by an IPv6 address or by `ip.flow`.
    Ipv6[40] as "ip" {
        /// IP version.
        version: u8 [0; 4] = 6,
        /// Differentiated services code point.
        dscp: u8 [4; 6],
        /// Congestion notification: 1 and 2 capable, 3 congestion met.
        ecn: u8 [10; 2],
        /// Flow label.
        flow | flow_label: Hex<u32> [12; 20],
        /// Payload length.
        len | payload_length: u16 [32; 16] => derived,
        /// What follows.
        proto | next_header: IpProtocol [48; 8] => derived,
        /// Hop limit.
        ttl | hop_limit: u8 [56; 8] = 64,
        /// Source address. A port implies it.
        src: Ipv6Addr [64; 128] = 0x2001_0db8 << 96 | 1,
        /// Destination address.
        dst: Ipv6Addr [192; 128] = 0x2001_0db8 << 96 | 2,
    }

    /// UDP.
    Udp[8] as "udp" {
        /// Source port, which switches hash to choose a path.
        sport: u16 [0; 16] = 0xc000,
        /// Destination port.
        dport: u16 [16; 16] = ROCE_PORT as u128,
        /// Length with this header.
        len | length: u16 [32; 16] => derived,
        /// Checksum; 0 means none, which is what most cards send.
        checksum: Hex<u16> [48; 16] => derived,
    }
}
