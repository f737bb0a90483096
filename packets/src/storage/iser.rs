//! iSER (RFC 7145), and the iSCSI PDUs (RFC 7143) that follow its header.

use super::ScsiStatus;
use crate::layout::{Bytes, Hex, layout, open_enum};

open_enum! {
    /// A type of iSER message.
    IserOpcode(u8) {
        CONTROL = 1,
        HELLO = 2,
        HELLO_REPLY = 3,
    }

    /// A type of iSCSI PDU. A target's have bit 0x20 set.
    IscsiOpcode(u8) {
        NOP_OUT = 0x00,
        SCSI_COMMAND = 0x01,
        TASK_MANAGEMENT = 0x02,
        LOGIN = 0x03,
        TEXT = 0x04,
        DATA_OUT = 0x05,
        LOGOUT = 0x06,
        SNACK = 0x10,
        NOP_IN = 0x20,
        SCSI_RESPONSE = 0x21,
        TASK_MANAGEMENT_RESPONSE = 0x22,
        LOGIN_RESPONSE = 0x23,
        TEXT_RESPONSE = 0x24,
        DATA_IN = 0x25,
        LOGOUT_RESPONSE = 0x26,
        R2T = 0x31,
        ASYNC_MESSAGE = 0x32,
        REJECT = 0x3f,
    }

    /// The class and detail of a login's status.
    IscsiLoginStatus(u16) {
        SUCCESS = 0x00,
        MOVED_TEMPORARILY = 0x101,
        MOVED_PERMANENTLY = 0x102,
        INITIATOR_ERROR = 0x200,
        AUTHENTICATION_FAILED = 0x201,
        AUTHORIZATION_FAILED = 0x202,
        TARGET_NOT_FOUND = 0x203,
        TARGET_REMOVED = 0x204,
        UNSUPPORTED_VERSION = 0x205,
        TOO_MANY_CONNECTIONS = 0x206,
        MISSING_PARAMETER = 0x207,
        CANNOT_INCLUDE_IN_SESSION = 0x208,
        SESSION_TYPE_UNSUPPORTED = 0x209,
        NO_SUCH_SESSION = 0x20a,
        INVALID_DURING_LOGIN = 0x20b,
        TARGET_ERROR = 0x300,
        SERVICE_UNAVAILABLE = 0x301,
        OUT_OF_RESOURCES = 0x302,
    }
}

layout! {
    /// iSER's private data in a CM REQ or REP.
    IserCm[4] as "iser_cm" {
        /// Zero-based virtual addresses are not supported.
        no_zero_based_va: bool [0; 1] = 1,
        /// SEND with Invalidate is not supported.
        no_send_invalidate: bool [1; 1],
        reserved: Hex<u32> [2; 30],
    }

    /// The iSER header before an iSCSI PDU.
    Iser[28] as "iser" {
        /// The type of message.
        opcode: IserOpcode [0; 4] = 1,
        /// The write buffer is valid.
        write_valid | wsv: bool [4; 1],
        /// The read buffer is valid.
        read_valid | rsv: bool [5; 1],
        reserved: Hex<u32> [6; 26],
        /// The remote key of the data to the target.
        write_stag: Hex<u32> [32; 32],
        /// Its virtual address.
        write_va: Hex<u64> [64; 64],
        /// The remote key of the data from the target.
        read_stag: Hex<u32> [128; 32],
        /// Its virtual address.
        read_va: Hex<u64> [160; 64],
    }

    /// iSER's Hello or HelloReply.
    IserHello[4] as "iser_hello" {
        /// The type of message.
        opcode: IserOpcode [0; 4] = 2,
        reserved: Hex<u8> [4; 3],
        /// In a reply, the connection is rejected.
        reject: bool [7; 1],
        /// The highest version supported.
        max_version: u8 [8; 4] = 10,
        /// The lowest version supported; in a reply, the one chosen.
        min_version: u8 [12; 4] = 10,
        /// How many RDMA READs may be outstanding.
        read_depth: u16 [16; 16],
    }

    /// An iSCSI SCSI Command, up to its CDB.
    IscsiCmd[32] as "iscsi_cmd" {
        reserved1: Hex<u8> [0; 1],
        /// Delivered at once, out of turn.
        immediate: bool [1; 1],
        /// The type of PDU.
        opcode: IscsiOpcode [2; 6] = 1,
        /// The last PDU of its sequence.
        r#final: bool [8; 1] = 1,
        /// Data comes from the target.
        read: bool [9; 1],
        /// Data goes to the target.
        write: bool [10; 1],
        reserved2: Hex<u8> [11; 2],
        /// Task attribute.
        attr: u8 [13; 3] = 1,
        reserved3: Hex<u16> [16; 16],
        /// Words of additional headers.
        ahs_len: u8 [32; 8],
        /// Bytes in the data segment; derived from what follows the header.
        data_len: u32 [40; 24] => derived,
        /// Logical unit, in SCSI's eight-byte form.
        lun: Hex<u64> [64; 64],
        /// Initiator task tag, which ties a response to its request.
        itt: Hex<u32> [128; 32],
        /// Bytes of data that the initiator expects to move.
        transfer_len: u32 [160; 32],
        /// Command sequence number.
        cmd_sn: u32 [192; 32],
        /// The next StatSN that the initiator expects.
        exp_stat_sn: u32 [224; 32],
    }

    /// An iSCSI SCSI Response.
    IscsiRsp[48] as "iscsi_rsp" {
        reserved1: Hex<u8> [0; 1],
        /// Delivered at once, out of turn.
        immediate: bool [1; 1],
        /// The type of PDU.
        opcode: IscsiOpcode [2; 6] = 0x21,
        /// The last PDU of its sequence.
        r#final: bool [8; 1] = 1,
        reserved2: Hex<u8> [9; 2],
        /// A bidirectional command had more to read than expected.
        read_overflow: bool [11; 1],
        /// It had less.
        read_underflow: bool [12; 1],
        /// There was more data than expected.
        overflow: bool [13; 1],
        /// There was less.
        underflow: bool [14; 1],
        reserved3: Hex<u8> [15; 1],
        /// 0 if the target completed the command, 1 if it failed itself.
        response: u8 [16; 8],
        /// How the command ended.
        status: ScsiStatus [24; 8],
        /// Words of additional headers.
        ahs_len: u8 [32; 8],
        /// Bytes in the data segment; derived from what follows the header.
        data_len: u32 [40; 24] => derived,
        reserved4: Bytes [64; 64],
        /// Initiator task tag, which ties a response to its request.
        itt: Hex<u32> [128; 32],
        /// The SNACK that this answers.
        snack_tag: Hex<u32> [160; 32],
        /// Status sequence number.
        stat_sn: u32 [192; 32],
        /// The next CmdSN that the target expects.
        exp_cmd_sn: u32 [224; 32],
        /// The last CmdSN that it will take.
        max_cmd_sn: u32 [256; 32],
        /// How many Data-In PDUs were sent.
        exp_data_sn: u32 [288; 32],
        /// By how many bytes a bidirectional read was under or over.
        read_residual: u32 [320; 32],
        /// By how many bytes the data was under or over.
        residual: u32 [352; 32],
    }

    /// The start of an iSCSI SCSI Response's data segment.
    IscsiSense[2] as "iscsi_sense" {
        /// Bytes of sense data; derived from what follows.
        len: u16 [0; 16] => derived,
    }

    /// An iSCSI Login Request or Response. Its keys follow as text.
    IscsiLogin[48] as "iscsi_login" {
        reserved1: Hex<u8> [0; 1],
        /// Delivered at once, out of turn.
        immediate: bool [1; 1] = 1,
        /// The type of PDU.
        opcode: IscsiOpcode [2; 6] = 3,
        /// Ready for the next stage.
        transit: bool [8; 1] = 1,
        /// The text goes on in the next PDU.
        continues: bool [9; 1],
        reserved2: Hex<u8> [10; 2],
        /// This stage: 0 security, 1 operational.
        csg: u8 [12; 2] = 1,
        /// The next stage: 3 is full feature.
        nsg: u8 [14; 2] = 3,
        /// The highest version supported.
        version_max: u8 [16; 8],
        /// The lowest; in a response, the one chosen.
        version_min: u8 [24; 8],
        /// Words of additional headers.
        ahs_len: u8 [32; 8],
        /// Bytes in the data segment; derived from what follows the header.
        data_len: u32 [40; 24] => derived,
        /// The initiator's part of the session's identifier.
        isid: Hex<u64> [64; 48],
        /// The target's part.
        tsih: Hex<u16> [112; 16],
        /// Initiator task tag, which ties a response to its request.
        itt: Hex<u32> [128; 32],
        /// Connection identifier.
        cid: u16 [160; 16],
        reserved3: Hex<u16> [176; 16],
        /// CmdSN in a request, StatSN in a response.
        sn: u32 [192; 32],
        /// ExpStatSN in a request, ExpCmdSN in a response.
        exp_sn: u32 [224; 32],
        /// In a response, the last CmdSN that the target will take.
        max_cmd_sn: u32 [256; 32],
        /// In a response, how the login went.
        status: IscsiLoginStatus [288; 16],
        reserved4: Bytes [304; 80],
    }

    /// Any other iSCSI PDU.
    Iscsi[48] as "iscsi" {
        reserved1: Hex<u8> [0; 1],
        /// Delivered at once, out of turn.
        immediate: bool [1; 1],
        /// The type of PDU.
        opcode: IscsiOpcode [2; 6] = 0,
        /// The last PDU of its sequence.
        r#final: bool [8; 1] = 1,
        /// A task management function, a logout's reason, or flags.
        function: Hex<u8> [9; 7],
        /// In a response or reject, its code.
        response: u8 [16; 8],
        reserved2: Hex<u8> [24; 8],
        /// Words of additional headers.
        ahs_len: u8 [32; 8],
        /// Bytes in the data segment; derived from what follows the header.
        data_len: u32 [40; 24] => derived,
        /// Logical unit, in SCSI's eight-byte form.
        lun: Hex<u64> [64; 64],
        /// Initiator task tag, which ties a response to its request.
        itt: Hex<u32> [128; 32],
        /// Target transfer tag, or the task that is referred to.
        ttt: Hex<u32> [160; 32] = 0xffff_ffff,
        /// CmdSN in a request, StatSN in a response.
        sn: u32 [192; 32],
        /// ExpStatSN in a request, ExpCmdSN in a response.
        exp_sn: u32 [224; 32],
        /// In a response, the last CmdSN that the target will take.
        max_cmd_sn: u32 [256; 32],
        /// A data PDU's number.
        data_sn: u32 [288; 32],
        /// Where a data PDU's bytes belong in the command's data.
        buffer_offset: u32 [320; 32],
        /// Depends on the opcode.
        specific: Hex<u32> [352; 32],
    }
}
