//! Ethernet, its tags and flow control, and the headers that Linux records in its place.

use crate::Mac;
use crate::layout::{Bytes, Hex, layout, open_enum};

open_enum! {
    /// What follows an Ethernet header, a VLAN tag or a GRE header.
    EtherType(u16) {
        IPV4 = 0x0800,
        ARP = 0x0806,
        ERSPAN3 = 0x22eb,
        /// An Ethernet frame inside GRE.
        BRIDGED = 0x6558,
        VLAN = 0x8100,
        IPV6 = 0x86dd,
        /// PAUSE and PFC.
        MAC_CONTROL = 0x8808,
        MPLS = 0x8847,
        MPLS_MULTICAST = 0x8848,
        /// The outer tag of 802.1ad.
        SERVICE_VLAN = 0x88a8,
        /// ERSPAN type I or II.
        ERSPAN = 0x88be,
        LLDP = 0x88cc,
        /// RoCE v1.
        ROCE = 0x8915,
        /// An Ethernet frame that a Mellanox switch mirrors inside GRE.
        MELLANOX_MIRROR = 0x8949,
        /// The outer tag that switches used before 802.1ad.
        OLD_SERVICE_VLAN = 0x9100,
    }
}

impl EtherType {
    /// The types that the dissector follows after an Ethernet header.
    pub const FOLLOWED: &[Self] = &[
        Self::IPV4,
        Self::IPV6,
        Self::ROCE,
        Self::MAC_CONTROL,
        Self::VLAN,
        Self::SERVICE_VLAN,
        Self::OLD_SERVICE_VLAN,
        Self::MPLS,
        Self::MPLS_MULTICAST,
    ];

    /// Whether GRE of this type holds a switch's copy of a frame.
    pub(crate) fn is_mirror(self) -> bool {
        matches!(self, Self::ERSPAN | Self::ERSPAN3 | Self::MELLANOX_MIRROR)
    }

    /// Whether a VLAN tag follows.
    #[inline]
    pub fn is_vlan(self) -> bool {
        matches!(self, Self::VLAN | Self::SERVICE_VLAN | Self::OLD_SERVICE_VLAN)
    }
}

layout! {
    /// Ethernet.
    Eth[14] as "eth" {
        /// Destination address. A multicast destination or a port implies it.
        dst: Mac [0; 48] = 0x0000_5e00_5302,
        /// Source address. A port implies it.
        src: Mac [48; 48] = 0x0000_5e00_5301,
        /// What follows.
        r#type | ethertype: EtherType [96; 16] => derived,
    }

    /// An 802.1Q tag; the outermost is number 0.
    Vlan[4] as "vlan" repeats {
        /// Priority.
        pcp: u8 [0; 3],
        /// Drop eligible.
        dei: bool [3; 1],
        /// VLAN identifier.
        id | vid: u16 [4; 12],
        /// What follows.
        r#type | ethertype: EtherType [16; 16] => derived,
    }

    /// Priority flow control (802.1Qbb).
    Pfc[20] as "pfc" {
        /// MAC control opcode.
        opcode: Hex<u16> [0; 16] = 0x0101,
        reserved: Hex<u8> [16; 8],
        /// One bit for each priority whose time counts; derived from the times that are set.
        enable | class_enable | priority_enable_vector: Hex<u8> [24; 8] => derived,
        /// How long each priority pauses, in units of 512 bit times; 0 resumes it.
        quanta | time: [u16; 8] [32; 16],
    }

    /// Link-wide flow control (802.3x).
    Pause[4] as "pause" {
        /// MAC control opcode.
        opcode: Hex<u16> [0; 16] = 0x0001,
        /// How long the link pauses, in units of 512 bit times; 0 resumes it.
        quanta | time | pause_time: u16 [16; 16],
    }

    /// Linux cooked capture (`link=sll`).
    Sll[16] as "sll" {
        /// 0 to us, 1 broadcast, 2 multicast, 3 to another host, 4 sent by us.
        packet_type: u16 [0; 16],
        /// The interface's ARPHRD type.
        hardware_type: u16 [16; 16] = 1,
        /// Bytes of `address` in use.
        address_len: u16 [32; 16] = 6,
        /// The sender's link address.
        address: Bytes [48; 64],
        /// What follows.
        r#type | protocol: EtherType [112; 16] => derived,
    }

    /// Linux cooked capture, version 2 (`link=sll2`).
    Sll2[20] as "sll2" {
        /// What follows.
        r#type | protocol: EtherType [0; 16] => derived,
        reserved: Hex<u16> [16; 16],
        /// The interface's index.
        interface: u32 [32; 32],
        /// The interface's ARPHRD type.
        hardware_type: u16 [64; 16] = 1,
        /// 0 to us, 1 broadcast, 2 multicast, 3 to another host, 4 sent by us.
        packet_type: u8 [80; 8],
        /// Bytes of `address` in use.
        address_len: u8 [88; 8] = 6,
        /// The sender's link address.
        address: Bytes [96; 64],
    }
}

impl Eth {
    /// The shortest frame on the wire, without its FCS.
    pub const MIN_FRAME: usize = 60;
}
