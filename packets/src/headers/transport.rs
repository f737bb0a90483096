//! The Base Transport Header and its extensions.

use super::{Opcode, Syndrome};
use crate::layout::{Bytes, Hex, layout};

/// PSNs are 24 bits wide, and wrap.
pub const PSN_MASK: u32 = 0xff_ffff;

/// The destination QP of every multicast packet.
pub const MULTICAST_QP: u32 = 0xff_ffff;

/// Whether messages are split at this many payload bytes: a power of two from 256 to 4096.
pub(crate) fn is_mtu(payload: usize) -> bool {
    payload.is_power_of_two() && (256..=4096).contains(&payload)
}

layout! {
    /// Base Transport Header.
    Bth[12] as "bth" {
        /// Transport and operation. The kind implies it; setting it changes no other header.
        opcode: Opcode [0; 8] => derived,
        /// Solicited event. In a message it goes on the last packet.
        se | solicited_event: bool [8; 1],
        /// Migration state.
        mig_req | m: bool [9; 1],
        /// Bytes of padding after the payload.
        pad | pad_count | pad_cnt: u8 [10; 2] => derived,
        /// Transport header version.
        tver: u8 [12; 4],
        /// Partition key.
        pkey: Hex<u16> [16; 16] = 0xffff,
        /// Forward congestion notification.
        fecn: bool [32; 1],
        /// Backward congestion notification. A CNP implies it.
        becn: bool [33; 1],
        reserved1: Hex<u8> [34; 6],
        /// Destination QP. A multicast destination implies 0xffffff.
        dest_qp | destination_qp | dqpn: Hex<u32> [40; 24] = 2,
        /// Acknowledge request. The last packet of a reliable request implies it.
        ack_req | a: bool [64; 1],
        reserved2: Hex<u8> [65; 7],
        /// Packet sequence number; in a message, the first packet's.
        psn: u32 [72; 24],
        /// Adaptive routing: the top bit of `reserved2`, which ConnectX cards set.
        ar | adaptive_routing: bool [65; 1] => subfield,
    }

    /// Reliable Datagram Extended Transport Header.
    Rdeth[4] as "rdeth" {
        reserved: Hex<u8> [0; 8],
        /// End-to-end context.
        ee_context | ee_cnxt | eec: Hex<u32> [8; 24],
    }

    /// Datagram Extended Transport Header.
    Deth[8] as "deth" {
        /// Queue key.
        qkey: Hex<u32> [0; 32],
        reserved: Hex<u8> [32; 8],
        /// Source QP.
        src_qp | source_qp | sqpn: Hex<u32> [40; 24] = 2,
    }

    /// XRC Extended Transport Header.
    Xrceth[4] as "xrceth" {
        reserved: Hex<u8> [0; 8],
        /// The shared receive queue.
        xrc_srq | srq | srqn: Hex<u32> [8; 24],
    }

    /// Flush Extended Transport Header.
    Feth[4] as "feth" {
        reserved: Hex<u32> [0; 26],
        /// What is flushed: 0 the RETH's range, 1 the whole region.
        sel | selectivity_level: u8 [26; 2],
        /// Placement type: bit 0 global visibility, bit 1 persistence.
        plt | placement_type: Hex<u8> [28; 4] = 1,
    }

    /// RDMA Extended Transport Header.
    Reth[16] as "reth" {
        /// Virtual address.
        va | virtual_address: Hex<u64> [0; 64],
        /// Remote key.
        rkey: Hex<u32> [64; 32],
        /// Bytes in the whole operation; for a WRITE, derived from the payload.
        len | dma_length | dma_len: u32 [96; 32] => derived,
    }

    /// Atomic Extended Transport Header.
    AtomicEth[28] as "atomic" {
        /// Virtual address.
        va | virtual_address: Hex<u64> [0; 64],
        /// Remote key.
        rkey: Hex<u32> [64; 32],
        /// The value to swap in, or to add.
        swap_add: Hex<u64> [96; 64],
        /// The value to compare with.
        compare: Hex<u64> [160; 64],
    }

    /// ACK Extended Transport Header.
    Aeth[4] as "aeth" {
        /// An ACK with its credits, an RNR NAK with its wait, or a NAK with its cause.
        syndrome: Syndrome [0; 8] = 0x1f,
        /// Message sequence number.
        msn: u32 [8; 24],
    }

    /// Atomic Acknowledge Extended Transport Header.
    AtomicAckEth[8] as "atomic_ack" {
        /// What the memory held before the operation.
        original | original_remote_data: Hex<u64> [0; 64],
    }

    /// Immediate data.
    ImmDt[4] as "imm" {
        /// The value for the receiver's completion.
        data: Hex<u32> [0; 32],
    }

    /// Invalidate Extended Transport Header.
    Ieth[4] as "ieth" {
        /// The remote key to invalidate.
        rkey: Hex<u32> [0; 32],
    }

    /// The body of a congestion notification packet.
    Cnp[16] as "cnp" {
        reserved: Bytes [0; 128],
    }
}
