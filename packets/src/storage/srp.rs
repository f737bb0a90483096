//! The SCSI RDMA Protocol. Fields have the names of Linux's `include/scsi/srp.h`.

use super::ScsiStatus;
use crate::layout::{Bytes, Hex, layout, open_enum};

open_enum! {
    /// A type of SRP information unit.
    SrpOpcode(u8) {
        LOGIN_REQ = 0x00,
        TSK_MGMT = 0x01,
        CMD = 0x02,
        I_LOGOUT = 0x03,
        CRED_RSP = 0x41,
        AER_RSP = 0x42,
        T_LOGOUT = 0x80,
        CRED_REQ = 0x81,
        AER_REQ = 0x82,
        LOGIN_RSP = 0xc0,
        RSP = 0xc1,
        LOGIN_REJ = 0xc2,
    }

    /// How an SRP command describes a buffer.
    SrpFormat(u8) {
        NONE = 0,
        DIRECT = 1,
        INDIRECT = 2,
        IMMEDIATE = 3,
    }

    /// An SRP task management function.
    SrpTaskFunction(u8) {
        ABORT_TASK = 0x01,
        ABORT_TASK_SET = 0x02,
        CLEAR_TASK_SET = 0x04,
        LUN_RESET = 0x08,
        CLEAR_ACA = 0x40,
    }

    /// Why a target rejects an SRP login.
    SrpRejectReason(u32) {
        UNABLE_TO_ESTABLISH_CHANNEL = 0x0001_0000,
        INSUFFICIENT_RESOURCES = 0x0001_0001,
        IU_LENGTH_TOO_LARGE = 0x0001_0002,
        UNABLE_TO_ASSOCIATE_CHANNEL = 0x0001_0003,
        UNSUPPORTED_DESCRIPTOR_FORMAT = 0x0001_0004,
        MULTI_CHANNEL_UNSUPPORTED = 0x0001_0005,
        CHANNEL_LIMIT_REACHED = 0x0001_0006,
    }
}

layout! {
    /// SRP's login, as the private data of a native CM REQ.
    SrpLoginReq[64] as "srp_login_req" {
        /// The type of information unit.
        opcode: SrpOpcode [0; 8] = 0,
        reserved1: Bytes [8; 56],
        /// Ties a response to its request.
        tag: Hex<u64> [64; 64],
        /// The longest information unit that the initiator wants to send.
        req_it_iu_len: u32 [128; 32] = 8260,
        reserved2: Hex<u32> [160; 32],
        /// The descriptors that it needs: 2 direct, 4 indirect.
        req_buf_fmt: Hex<u16> [192; 16] = 6,
        /// 1 for a further channel; 0x80 asks for immediate data.
        req_flags: Hex<u8> [208; 8],
        reserved3: Hex<u8> [216; 8],
        /// Where immediate data starts in a command.
        imm_data_offset: u16 [224; 16],
        reserved4: Hex<u16> [240; 16],
        /// The initiator's port.
        initiator_port_id: Bytes [256; 128],
        /// The target's port.
        target_port_id: Bytes [384; 128],
    }

    /// SRP's login, in the shorter form that fits after the RDMA CM's own private data.
    SrpLoginRdma[56] as "srp_login_rdma" {
        /// Ties a response to its request.
        tag: Hex<u64> [0; 64],
        /// The descriptors that it needs: 2 direct, 4 indirect.
        req_buf_fmt: Hex<u16> [64; 16] = 6,
        /// 1 for a further channel; 0x80 asks for immediate data.
        req_flags: Hex<u8> [80; 8],
        /// The type of information unit.
        opcode: SrpOpcode [88; 8] = 0,
        /// The longest information unit that the initiator wants to send.
        req_it_iu_len: u32 [96; 32] = 8260,
        /// The initiator's port.
        initiator_port_id: Bytes [128; 128],
        /// The target's port.
        target_port_id: Bytes [256; 128],
        /// Where immediate data starts in a command.
        imm_data_offset: u16 [384; 16],
        reserved: Bytes [400; 48],
    }

    /// SRP's private data in a CM REP.
    SrpLoginRsp[52] as "srp_login_rsp" {
        /// The type of information unit.
        opcode: SrpOpcode [0; 8] = 0xc0,
        reserved1: Hex<u32> [8; 24],
        /// How many more requests the initiator may send.
        req_lim_delta: u32 [32; 32] = 1,
        /// Ties a response to its request.
        tag: Hex<u64> [64; 64],
        /// The longest information unit from the initiator.
        max_it_iu_len: u32 [128; 32] = 8260,
        /// The longest information unit from the target.
        max_ti_iu_len: u32 [160; 32] = 8260,
        /// The descriptors that the target supports: 2 direct, 4 indirect.
        buf_fmt: Hex<u16> [192; 16] = 6,
        /// What became of other channels; 0x80 grants immediate data.
        rsp_flags: Hex<u8> [208; 8],
        reserved2: Bytes [216; 200],
    }

    /// SRP's private data in a CM REJ.
    SrpLoginRej[32] as "srp_login_rej" {
        /// The type of information unit.
        opcode: SrpOpcode [0; 8] = 0xc2,
        reserved1: Hex<u32> [8; 24],
        /// Why the login is rejected.
        reason: SrpRejectReason [32; 32] = 0x10000,
        /// Ties a response to its request.
        tag: Hex<u64> [64; 64],
        reserved2: Bytes [128; 64],
        /// The descriptors that the target supports: 2 direct, 4 indirect.
        buf_fmt: Hex<u16> [192; 16] = 6,
        reserved3: Bytes [208; 48],
    }

    /// An SRP command, up to its CDB.
    SrpCmd[32] as "srp_cmd" {
        /// The type of information unit.
        opcode: SrpOpcode [0; 8] = 2,
        /// Which responses are to be solicited events.
        sol_not: Hex<u8> [8; 8],
        reserved1: Hex<u32> [16; 24],
        /// How the data to the target is described.
        data_out_fmt: SrpFormat [40; 4],
        /// How the data from the target is described.
        data_in_fmt: SrpFormat [44; 4],
        /// Descriptors of the indirect data-out table that are in the command.
        data_out_desc_cnt: u8 [48; 8],
        /// The same for data-in.
        data_in_desc_cnt: u8 [56; 8],
        /// Ties a response to its request.
        tag: Hex<u64> [64; 64],
        reserved2: Hex<u32> [128; 32],
        /// Logical unit, in SCSI's eight-byte form.
        lun: Hex<u64> [160; 64],
        reserved3: Hex<u8> [224; 8],
        /// Task attribute.
        task_attr: u8 [232; 8],
        reserved4: Hex<u8> [240; 8],
        /// Bytes of CDB beyond 16.
        add_cdb_len: u8 [248; 8],
    }

    /// An SRP descriptor of one piece of memory.
    SrpDirect[16] as "srp_direct" repeats {
        /// Virtual address.
        va: Hex<u64> [0; 64],
        /// Remote key.
        rkey | key: Hex<u32> [64; 32],
        /// Bytes of memory.
        len: u32 [96; 32],
    }

    /// An SRP descriptor of a table of descriptors. Copies of its first entries follow.
    SrpIndirect[20] as "srp_indirect" repeats {
        /// Where the whole table is.
        table: SrpDirect [0; 128],
        /// Bytes of data that the table describes.
        total_len: u32 [128; 32],
    }

    /// An SRP descriptor of data in the command itself.
    SrpImmediate[4] as "srp_immediate" {
        /// Bytes of data, which start at the login's `imm_data_offset`.
        len: u32 [0; 32],
    }

    /// An SRP response. Response data and sense data follow.
    SrpRsp[36] as "srp_rsp" {
        /// The type of information unit.
        opcode: SrpOpcode [0; 8] = 0xc1,
        /// Which responses are to be solicited events.
        sol_not: Hex<u8> [8; 8],
        reserved1: Hex<u16> [16; 16],
        /// How many more requests the initiator may send.
        req_lim_delta: u32 [32; 32] = 1,
        /// Ties a response to its request.
        tag: Hex<u64> [64; 64],
        reserved2: Hex<u32> [128; 18],
        /// Less data came from the target than the buffer holds.
        data_in_under: bool [146; 1],
        /// The target had more data than the buffer holds.
        data_in_over: bool [147; 1],
        /// The target took less data than the buffer holds.
        data_out_under: bool [148; 1],
        /// The target wanted more data than the buffer holds.
        data_out_over: bool [149; 1],
        /// Sense data follows.
        sense_valid: bool [150; 1],
        /// Response data follows.
        response_valid: bool [151; 1],
        /// How the command ended.
        status: ScsiStatus [152; 8],
        /// By how many bytes data-out was under or over.
        data_out_res_cnt: u32 [160; 32],
        /// The same for data-in.
        data_in_res_cnt: u32 [192; 32],
        /// Bytes of sense data.
        sense_data_len: u32 [224; 32],
        /// Bytes of response data.
        resp_data_len: u32 [256; 32],
    }

    /// The response data of an SRP response.
    SrpResponseData[4] as "srp_response_data" {
        reserved: Hex<u32> [0; 24],
        /// 0 done, 2 invalid request, 4 function not supported, 5 function failed.
        code: u8 [24; 8],
    }

    /// An SRP task management request.
    SrpTskMgmt[48] as "srp_tsk_mgmt" {
        /// The type of information unit.
        opcode: SrpOpcode [0; 8] = 1,
        /// Which responses are to be solicited events.
        sol_not: Hex<u8> [8; 8],
        reserved1: Bytes [16; 48],
        /// Ties a response to its request.
        tag: Hex<u64> [64; 64],
        reserved2: Hex<u32> [128; 32],
        /// Logical unit, in SCSI's eight-byte form.
        lun: Hex<u64> [160; 64],
        reserved3: Hex<u16> [224; 16],
        /// What to do.
        tsk_mgmt_func: SrpTaskFunction [240; 8] = 1,
        reserved4: Hex<u8> [248; 8],
        /// The command to abort.
        task_tag: Hex<u64> [256; 64],
        reserved5: Bytes [320; 64],
    }

    /// An SRP logout, credit message, or the start of an asynchronous event.
    SrpControl[16] as "srp_control" {
        /// The type of information unit.
        opcode: SrpOpcode [0; 8] = 3,
        /// Which responses are to be solicited events.
        sol_not: Hex<u8> [8; 8],
        reserved: Hex<u16> [16; 16],
        /// The reason of a target's logout, or the credits that it grants.
        value: Hex<u32> [32; 32],
        /// Ties a response to its request.
        tag: Hex<u64> [64; 64],
    }
}
