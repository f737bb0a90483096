//! The Sockets Direct Protocol (InfiniBand's annex A4).

use core::net::Ipv6Addr;

use crate::layout::{Hex, layout, open_enum};

open_enum! {
    /// A type of SDP message.
    SdpMessage(u8) {
        HELLO = 0x00,
        HELLO_ACK = 0x01,
        DISCONN = 0x02,
        ABORT_CONN = 0x03,
        SEND_SM = 0x04,
        RDMA_WR_COMPL = 0x05,
        RDMA_RD_COMPL = 0x06,
        MODE_CHANGE = 0x07,
        SRC_AVAIL_CANCEL = 0x08,
        SINK_AVAIL_CANCEL = 0x09,
        SINK_CANCEL_ACK = 0x0a,
        CH_RCV_BUF = 0x0b,
        CH_RCV_BUF_ACK = 0x0c,
        SUSP_COMM = 0x0d,
        SUSP_COMM_ACK = 0x0e,
        SINK_AVAIL = 0xfd,
        SRC_AVAIL = 0xfe,
        DATA = 0xff,
    }
}

layout! {
    /// SDP's Base Sockets Direct Header.
    Sdp[16] as "sdp" {
        /// The type of message.
        mid: SdpMessage [0; 8] = 0xff,
        /// 1 urgent data is here, 2 it is pending, 4 asks for pipelined mode.
        flags: Hex<u8> [8; 8],
        /// Receive buffers that the sender has posted.
        bufs: u16 [16; 16],
        /// Bytes in the message, this header included.
        len: u32 [32; 32] => derived,
        /// Message sequence number.
        mseq: u32 [64; 32],
        /// The last `mseq` received.
        mseq_ack: u32 [96; 32],
    }

    /// SDP's Hello, in a CM REQ.
    SdpHello[48] as "sdp_hello" {
        /// Major version.
        major_version: u8 [0; 4] = 2,
        /// Minor version.
        minor_version: u8 [4; 4] = 2,
        /// IP version.
        ip_version: u8 [8; 4] = 4,
        /// 1 invalidation, 2 extended `max_adverts`.
        capabilities: Hex<u8> [12; 4],
        reserved1: Hex<u8> [16; 8],
        /// How many buffers may be advertised at once.
        max_adverts: u8 [24; 8] = 1,
        /// The size wished for the peer's receive buffers.
        desired_remote_receive_size: u32 [32; 32],
        /// The size of the sender's.
        local_receive_size: u32 [64; 32],
        /// The client's port.
        port: u16 [96; 16],
        reserved2: Hex<u16> [112; 16],
        /// The client's address; an IPv4 one is its last four bytes.
        src: Ipv6Addr [128; 128],
        /// The server's address, likewise.
        dst: Ipv6Addr [256; 128],
    }

    /// SDP's HelloAck, in a CM REP.
    SdpHelloAck[8] as "sdp_hello_ack" {
        /// Major version.
        major_version: u8 [0; 4] = 2,
        /// Minor version.
        minor_version: u8 [4; 4] = 2,
        reserved1: Hex<u8> [8; 4],
        /// 1 invalidation, 2 extended `max_adverts`.
        capabilities: Hex<u8> [12; 4],
        reserved2: Hex<u8> [16; 8],
        /// How many buffers may be advertised at once.
        max_adverts: u8 [24; 8] = 1,
        /// The size of the sender's receive buffers.
        receive_size: u32 [32; 32],
    }

    /// SDP's offer of data for the peer to fetch. A copy of its start may follow.
    SdpSrcAvail[16] as "sdp_src_avail" {
        /// Bytes in the buffer.
        len: u32 [0; 32],
        /// Remote key.
        rkey: Hex<u32> [32; 32],
        /// Virtual address.
        va: Hex<u64> [64; 64],
    }

    /// SDP's offer of a buffer for the peer to write to.
    SdpSinkAvail[20] as "sdp_sink_avail" {
        /// Bytes in the buffer.
        len: u32 [0; 32],
        /// Remote key.
        rkey: Hex<u32> [32; 32],
        /// Virtual address.
        va: Hex<u64> [64; 64],
        /// Data messages received that made no earlier offer void.
        non_discards: u32 [128; 32],
    }

    /// The body of SDP's RDMA completions and of its changes of buffer size.
    SdpSize[4] as "sdp_size" {
        /// Bytes moved, or the size of the receive buffers.
        bytes: u32 [0; 32],
    }
}
