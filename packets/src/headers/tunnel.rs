//! What overlay networks and mirroring switches wrap around a packet.
//!
//! The headers outside a tunnel are called `outer_eth`, `outer_ip` and so on, so that `ip.src`
//! always means the RDMA packet's own address.

use core::net::Ipv6Addr;

use super::{Eth, EtherType, IpProtocol, Ipv4, Ipv6, Udp, Vlan};
use crate::layout::{Bytes, Hex, Layout, layout};

/// The UDP destination port of VXLAN.
pub const VXLAN_PORT: u16 = 4789;
/// The port that Linux chose for VXLAN before IANA assigned one.
pub const LINUX_VXLAN_PORT: u16 = 8472;
/// The UDP destination port of Geneve.
pub const GENEVE_PORT: u16 = 6081;
/// The UDP destination port of MPLS in UDP (RFC 7510).
pub const MPLS_PORT: u16 = 6635;

pub(crate) static OUTER_ETH: Layout =
    Eth::LAYOUT.renamed("outer_eth", "Ethernet outside a tunnel.");
pub(crate) static OUTER_VLAN: Layout =
    Vlan::LAYOUT.renamed("outer_vlan", "A tag outside a tunnel.");
pub(crate) static OUTER_IPV4: Layout = Ipv4::LAYOUT.renamed("outer_ip", "IPv4 outside a tunnel.");
pub(crate) static OUTER_IPV6: Layout = Ipv6::LAYOUT.renamed("outer_ip", "IPv6 outside a tunnel.");
pub(crate) static OUTER_UDP: Layout = Udp::LAYOUT.renamed("outer_udp", "UDP outside a tunnel.");

/// The headers that are part of a tunnel or outside one.
pub(crate) static LAYOUTS: &[&Layout] = &[
    &OUTER_ETH,
    &OUTER_VLAN,
    &OUTER_IPV4,
    &OUTER_IPV6,
    &OUTER_UDP,
    Vxlan::LAYOUT,
    Geneve::LAYOUT,
    Mpls::LAYOUT,
    MplsControlWord::LAYOUT,
    Srh::LAYOUT,
    SrhSegment::LAYOUT,
    Gre::LAYOUT,
    GreChecksum::LAYOUT,
    GreKey::LAYOUT,
    GreSequence::LAYOUT,
    Erspan2::LAYOUT,
    Erspan3::LAYOUT,
    ErspanPlatform::LAYOUT,
    MellanoxMirror::LAYOUT,
];

static OUTSIDE: [(&Layout, &Layout); 5] = [
    (Eth::LAYOUT, &OUTER_ETH),
    (Vlan::LAYOUT, &OUTER_VLAN),
    (Ipv4::LAYOUT, &OUTER_IPV4),
    (Ipv6::LAYOUT, &OUTER_IPV6),
    (Udp::LAYOUT, &OUTER_UDP),
];

/// What `layout` is called outside a tunnel.
pub(crate) fn outer(layout: &'static Layout) -> &'static Layout {
    OUTSIDE.iter().find(|(inner, _)| *inner == layout).map_or(layout, |(_, outer)| outer)
}

/// The header that `layout` is, wherever it stands.
#[cfg(feature = "std")]
#[inline]
pub(crate) fn plain(layout: &'static Layout) -> &'static Layout {
    if layout.slot != crate::layout::Slot::SHARED {
        return layout;
    }
    OUTSIDE.iter().find(|(_, outer)| *outer == layout).map_or(layout, |(inner, _)| inner)
}

/// Whether `layout` is part of a tunnel or outside one.
#[cfg(feature = "std")]
pub(crate) fn is_outside(layout: &'static Layout) -> bool {
    layout.slot == crate::layout::Slot::SHARED && LAYOUTS.contains(&layout)
}

layout! {
    /// VXLAN (RFC 7348).
    Vxlan[8] as "vxlan" {
        /// 0x08 says that `vni` is valid.
        flags: Hex<u8> [0; 8] = 0x08,
        reserved1: Hex<u32> [8; 24],
        /// Network identifier.
        vni: u32 [32; 24],
        reserved2: Hex<u8> [56; 8],
    }

    /// Geneve (RFC 8926). The setting `tunnel_options` gives its options.
    Geneve[8] as "geneve" {
        /// Geneve version.
        version: u8 [0; 2],
        /// Length of the options in 32-bit words.
        options_len: u8 [2; 6] => derived,
        /// A control message.
        oam: bool [8; 1],
        /// An option is critical.
        critical: bool [9; 1],
        reserved1: Hex<u8> [10; 6],
        /// What follows the options.
        r#type | protocol: EtherType [16; 16] => derived,
        /// Network identifier.
        vni: u32 [32; 24],
        reserved2: Hex<u8> [56; 8],
    }

    /// An MPLS label (RFC 3032); the top one is number 0.
    Mpls[4] as "mpls" repeats {
        /// The label.
        label: u32 [0; 20] = 16,
        /// Traffic class.
        tc | exp: u8 [20; 3],
        /// The last label of the stack.
        bottom: bool [23; 1] => derived,
        /// Time to live.
        ttl: u8 [24; 8] = 64,
    }

    /// The control word before an Ethernet frame in MPLS (RFC 4448).
    MplsControlWord[4] as "mpls_control" {
        reserved: Hex<u16> [0; 16],
        /// Counts the frames; 0 means that they are not counted.
        sequence: u16 [16; 16],
    }

    /// The Segment Routing Header of SRv6 (RFC 8754). The setting `tunnel_options` gives its TLVs.
    Srh[8] as "srh" {
        /// What follows.
        proto | next_header: IpProtocol [0; 8] => derived,
        /// Length in units of 8 bytes, without the first 8.
        len: u8 [8; 8] => derived,
        /// Routing type.
        r#type: u8 [16; 8] = 4,
        /// The number of the segment that the packet is on its way to.
        segments_left: u8 [24; 8],
        /// The number of the last segment in the list.
        last_entry: u8 [32; 8] => derived,
        /// Flags.
        flags: Hex<u8> [40; 8],
        /// Marks a class of packets.
        tag: Hex<u16> [48; 16],
    }

    /// One segment of an SRH; the end of the path is number 0.
    SrhSegment[16] as "srh_segment" repeats {
        /// The segment identifier. `outer_ip.dst` implies number 0.
        address: Ipv6Addr [0; 128] = 0x2001_0db8 << 96 | 2,
    }

    /// GRE (RFC 2890).
    Gre[4] as "gre" {
        /// A checksum follows.
        has_checksum: bool [0; 1] => derived,
        /// Source routing follows (RFC 1701).
        has_routing: bool [1; 1],
        /// A key follows.
        has_key: bool [2; 1] => derived,
        /// A sequence number follows.
        has_sequence: bool [3; 1] => derived,
        reserved: Hex<u16> [4; 9],
        /// GRE version.
        version: u8 [13; 3],
        /// What follows.
        r#type | protocol: EtherType [16; 16] => derived,
    }

    /// GRE's optional checksum.
    GreChecksum[4] as "gre_checksum" {
        /// Checksum of the GRE header and all after it.
        checksum: Hex<u16> [0; 16] => derived,
        reserved: Hex<u16> [16; 16],
    }

    /// GRE's optional key.
    GreKey[4] as "gre_key" {
        /// Names a flow within the tunnel.
        key: Hex<u32> [0; 32],
    }

    /// GRE's optional sequence number.
    GreSequence[4] as "gre_sequence" {
        /// Counts the tunnel's packets.
        number: u32 [0; 32],
    }

    /// ERSPAN type II.
    Erspan2[8] as "erspan2" {
        /// ERSPAN version.
        version: u8 [0; 4] = 1,
        /// The mirrored frame's VLAN.
        vlan: u16 [4; 12],
        /// The mirrored frame's priority.
        cos: u8 [16; 3],
        /// How the mirrored frame was tagged.
        encapsulation: u8 [19; 2],
        /// The mirrored frame was cut.
        truncated: bool [21; 1],
        /// The mirror session.
        session: u16 [22; 10],
        reserved: Hex<u16> [32; 12],
        /// The source port and direction.
        index: u32 [44; 20],
    }

    /// ERSPAN type III.
    Erspan3[12] as "erspan3" {
        /// ERSPAN version.
        version: u8 [0; 4] = 2,
        /// The mirrored frame's VLAN.
        vlan: u16 [4; 12],
        /// The mirrored frame's priority.
        cos: u8 [16; 3],
        /// The mirrored frame was bad, short or oversized.
        bso: u8 [19; 2],
        /// The mirrored frame was cut.
        truncated: bool [21; 1],
        /// The mirror session.
        session: u16 [22; 10],
        /// The switch's clock.
        timestamp: u32 [32; 32],
        /// Security group tag.
        sgt: u16 [64; 16],
        /// The mirrored frame is an Ethernet protocol frame.
        pdu: bool [80; 1],
        /// 0 Ethernet, 2 IP.
        frame_type: u8 [81; 5],
        /// The mirroring engine.
        hardware_id: u8 [86; 6],
        /// 0 ingress, 1 egress.
        direction: u8 [92; 1],
        /// The unit of `timestamp`.
        granularity: u8 [93; 2],
        /// A platform header follows.
        has_platform: bool [95; 1] => derived,
    }

    /// ERSPAN type III's optional platform header.
    ErspanPlatform[8] as "erspan_platform" {
        /// A platform number and what that platform adds.
        data: Bytes [0; 64],
    }

    /// What a Mellanox switch puts before a frame that it mirrors in GRE of type 0x8949.
    MellanoxMirror[22] as "mellanox_mirror" {
        /// Bytes whose meaning is not public.
        data: Bytes [0; 176],
    }
}

impl Geneve {
    /// The bytes in a unit of `options_len`.
    pub const LEN_UNIT: usize = 4;
}

impl Srh {
    /// The bytes in a unit of `len`.
    pub const LEN_UNIT: usize = 8;
}
