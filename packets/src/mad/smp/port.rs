//! Subnet management attributes of one port.

use crate::layout::{Bytes, Guid, Hex, layout, open_enum};
use crate::mad::Mtu;

open_enum! {
    /// A port's logical state.
    PortState(u8) {
        /// In a Set, leaves the state alone.
        NO_CHANGE = 0,
        DOWN = 1,
        INIT = 2,
        ARMED = 3,
        ACTIVE = 4,
    }

    /// A port's physical state.
    PhysicalState(u8) {
        /// In a Set, leaves the state alone.
        NO_CHANGE = 0,
        SLEEP = 1,
        POLLING = 2,
        DISABLED = 3,
        TRAINING = 4,
        LINK_UP = 5,
        ERROR_RECOVERY = 6,
        PHY_TEST = 7,
    }

    /// A link's lanes: one bit of the masks of widths.
    LinkWidth(u8) {
        X1 = 1,
        X4 = 2,
        X8 = 4,
        X12 = 8,
        X2 = 16,
    }

    /// A lane's speed: one bit of the masks of speeds.
    LinkSpeed(u8) {
        SDR = 1,
        DDR = 2,
        QDR = 4,
    }

    /// A lane's speed above QDR: one bit of the masks of extended speeds.
    LinkSpeedExt(u8) {
        FDR = 1,
        EDR = 2,
        HDR = 4,
        NDR = 8,
    }

    /// A lane's speed above NDR: one bit of the second masks of extended speeds.
    LinkSpeedExt2(u8) {
        XDR = 1,
    }
}

layout! {
    /// The addresses and state of a port. `mad.attr_mod` is the port.
    PortInfo[64] as "port_info" {
        /// The key that SMPs must bring; 0 for none.
        m_key: Hex<u64> [0; 64] @ 0,
        /// The upper half of the port's GIDs.
        gid_prefix | subnet_prefix: Guid [64; 64] @ 1,
        /// The port's first LID.
        lid | base_lid: u16 [128; 16] @ 2,
        /// The master subnet manager's LID.
        master_sm_lid | sm_lid: u16 [144; 16] @ 3,
        /// What the port supports; 0x2 marks a subnet manager.
        capability_mask | cap_mask: Hex<u32> [160; 32] @ 4,
        /// 0 if the port works.
        diag_code: Hex<u16> [192; 16] @ 5,
        /// Seconds after a wrong M_Key until the protection lapses; 0 for never.
        m_key_lease_period: u16 [208; 16] @ 6,
        /// The port that the SMP came in by. Setting it implies `mad.attr_mod`.
        local_port_num | local_port: u8 [224; 8] @ 7,
        /// The widths allowed. In a Set, 0 changes nothing and 255 allows all.
        link_width_enabled: Hex<u8> [232; 8] @ 8,
        /// The widths supported.
        link_width_supported: Hex<u8> [240; 8] @ 9,
        /// The width in use.
        link_width_active: LinkWidth [248; 8] @ 10,
        /// The speeds supported.
        link_speed_supported: Hex<u8> [256; 4] @ 11,
        /// The logical state.
        port_state | link_state | state: PortState [260; 4] @ 12,
        /// The physical state.
        port_physical_state | phys_link_state | phys_state: PhysicalState [264; 4] @ 13,
        /// The physical state that a lost link falls to.
        link_down_default_state | link_down_def_state: PhysicalState [268; 4] @ 14,
        /// 1 hides the M_Key from a Get without it; 2 and 3 refuse that Get.
        m_key_protect_bits | protect_bits: u8 [272; 2] @ 15,
        reserved1: Hex<u8> [274; 3] @ 16,
        /// The port has 2^n LIDs.
        lmc: u8 [277; 3] @ 17,
        /// The speed in use, unless an extended one is.
        link_speed_active: LinkSpeed [280; 4] @ 18,
        /// The speeds allowed. In a Set, 0 changes nothing and 15 allows all.
        link_speed_enabled: Hex<u8> [284; 4] @ 19,
        /// The link's MTU.
        neighbor_mtu: Mtu [288; 4] @ 20,
        /// The service level that reaches the master subnet manager.
        master_sm_sl | sm_sl: u8 [292; 4] @ 21,
        /// Data VLs supported: 1, 2, 4, 8 or 15 for the values 1 to 5.
        vl_cap: u8 [296; 4] @ 22,
        /// What the port asks the manager to keep when it starts.
        init_type: Hex<u8> [300; 4] @ 23,
        /// High-priority data that may pass before a low-priority packet, in 4 KiB.
        vl_high_limit: u8 [304; 8] @ 24,
        /// Entries in the high-priority arbitration table.
        vl_arbitration_high_cap | vl_arb_high_cap: u8 [312; 8] @ 25,
        /// Entries in the low-priority arbitration table.
        vl_arbitration_low_cap | vl_arb_low_cap: u8 [320; 8] @ 26,
        /// The manager's answer to `init_type`.
        init_type_reply | init_reply: Hex<u8> [328; 4] @ 27,
        /// The largest MTU supported.
        mtu_cap: Mtu [332; 4] @ 28,
        /// Packets dropped in a row before a VL counts as stalled.
        vl_stall_count: u8 [336; 3] @ 29,
        /// The time that a packet may head a queue, 4.096 µs × 2^n; above 19, for ever.
        hoq_life: u8 [339; 5] @ 30,
        /// Data VLs in use, coded like `vl_cap`. In a Set, 0 changes nothing.
        operational_vls | oper_vls: u8 [344; 4] @ 31,
        /// Check the P_Keys of packets that come in.
        partition_enforcement_inbound | part_enforce_inb: bool [348; 1] @ 32,
        /// Check the P_Keys of packets that go out.
        partition_enforcement_outbound | part_enforce_outb: bool [349; 1] @ 33,
        /// Drop raw packets that come in.
        filter_raw_inbound | filter_raw_inb: bool [350; 1] @ 34,
        /// Drop raw packets that go out.
        filter_raw_outbound | filter_raw_outb: bool [351; 1] @ 35,
        /// SMPs with a wrong M_Key.
        m_key_violations: u16 [352; 16] @ 36,
        /// Packets with a wrong P_Key.
        p_key_violations: u16 [368; 16] @ 37,
        /// Packets with a wrong Q_Key.
        q_key_violations: u16 [384; 16] @ 38,
        /// Entries in the GUID table.
        guid_cap: u8 [400; 8] @ 39,
        /// Asks the port's clients to join and subscribe again.
        client_reregister: bool [408; 1] @ 40,
        /// Multicast packets with a wrong P_Key raise no trap.
        multicast_pkey_trap_suppression_enabled | mcast_pkey_trap_suppression_enabled: u8 [409; 2] @ 41,
        /// The longest delay across the subnet, 4.096 µs × 2^n.
        subnet_timeout: u8 [411; 5] @ 42,
        reserved2: Hex<u8> [416; 3] @ 43,
        /// The time that the agent takes to answer, 4.096 µs × 2^n.
        resp_time_value | resp_time_val: u8 [419; 5] @ 44,
        /// The threshold of physical errors.
        local_phy_errors | local_phys_err: u8 [424; 4] @ 45,
        /// The threshold of buffer overruns.
        overrun_errors | overrun_err: u8 [428; 4] @ 46,
        /// The most credits that the port gives.
        max_credit_hint: u16 [432; 16] @ 47,
        reserved3: Hex<u8> [448; 8] @ 48,
        /// The link's round trip, in units of 4 ns.
        link_round_trip_latency | round_trip: u32 [456; 24] @ 49,
        /// More of what the port supports.
        capability_mask2 | cap_mask2: Hex<u16> [480; 16] @ 50,
        /// The extended speed in use; 0 for none.
        link_speed_ext_active: LinkSpeedExt [496; 4] @ 51,
        /// The extended speeds supported.
        link_speed_ext_supported: Hex<u8> [500; 4] @ 52,
        reserved4: Hex<u8> [504; 3] @ 53,
        /// The extended speeds allowed. In a Set, 30 allows none and 31 all.
        link_speed_ext_enabled: Hex<u8> [507; 5] @ 54,
        /// The speed above NDR in use; 0 for none. It lies within `reserved3`.
        link_speed_ext_active2: LinkSpeedExt2 [449; 2] => subfield,
        /// The speeds above NDR supported. It lies within `reserved3`.
        link_speed_ext_supported2: Hex<u8> [451; 2] => subfield,
        /// The speeds above NDR allowed. It lies within `reserved3`.
        link_speed_ext_enabled2: Hex<u8> [453; 3] => subfield,
    }

    /// A port's forward error correction (FEC). `mad.attr_mod` is the port.
    PortInfoExtended[64] as "port_info_extended" {
        /// Which of these fields the port supports.
        capability_mask | cap_mask: Hex<u32> [0; 32] @ 0,
        /// The FEC in use; 0 for none.
        fec_mode_active: u16 [32; 16] @ 1,
        /// The modes supported at FDR.
        fdr_fec_mode_supported: Hex<u16> [48; 16] @ 2,
        /// The modes allowed at FDR.
        fdr_fec_mode_enabled: Hex<u16> [64; 16] @ 3,
        /// The modes supported at EDR.
        edr_fec_mode_supported: Hex<u16> [80; 16] @ 4,
        /// The modes allowed at EDR.
        edr_fec_mode_enabled: Hex<u16> [96; 16] @ 5,
        /// The modes supported at HDR.
        hdr_fec_mode_supported: Hex<u16> [112; 16] @ 6,
        /// The modes allowed at HDR.
        hdr_fec_mode_enabled: Hex<u16> [128; 16] @ 7,
        /// The modes supported at NDR.
        ndr_fec_mode_supported: Hex<u16> [144; 16] @ 8,
        /// The modes allowed at NDR.
        ndr_fec_mode_enabled: Hex<u16> [160; 16] @ 9,
        reserved: Bytes [176; 336],
    }

    /// Mellanox's attribute for the speed FDR10. `mad.attr_mod` is the port.
    MlnxExtPortInfo[64] as "mlnx_ext_port_info" {
        reserved1: Hex<u32> [0; 24],
        /// The state changes allowed.
        state_change_enable: Hex<u8> [24; 8],
        reserved2: Hex<u32> [32; 24],
        /// 1 if FDR10 is supported.
        link_speed_supported: Hex<u8> [56; 8],
        reserved3: Hex<u32> [64; 24],
        /// 1 if FDR10 is allowed.
        link_speed_enabled: Hex<u8> [88; 8],
        reserved4: Hex<u32> [96; 24],
        /// 1 if FDR10 is in use.
        link_speed_active: Hex<u8> [120; 8],
        reserved5: Bytes [128; 384],
    }

    /// The pairs of speed and width that a set of ports supports, as Wireshark reads them.
    LinkSpeedWidthPairsTable[64] as "link_speed_width_pairs_table" {
        /// The tables that the node has.
        num_tables: u8 [0; 8],
        /// The ports, a bit each.
        port_mask: Bytes [8; 256],
        /// The ports support the width at SDR.
        speed_2_5 | speed_two_five: bool [264; 1],
        reserved1: Hex<u8> [265; 7],
        /// The ports support it at DDR.
        speed_5 | speed_five: bool [272; 1],
        reserved2: Hex<u8> [273; 7],
        /// The ports support it at QDR.
        speed_10 | speed_ten: bool [280; 1],
        reserved3: Hex<u8> [281; 7],
        reserved4: Bytes [288; 224],
    }
}
