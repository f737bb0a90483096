//! SCSI commands and sense data, as SRP and iSER carry them.

use crate::layout::{Bytes, Hex, layout, open_enum};

open_enum! {
    /// A SCSI command.
    ScsiOpcode(u8) {
        TEST_UNIT_READY = 0x00,
        REQUEST_SENSE = 0x03,
        FORMAT_UNIT = 0x04,
        READ6 = 0x08,
        WRITE6 = 0x0a,
        INQUIRY = 0x12,
        MODE_SELECT6 = 0x15,
        RESERVE = 0x16,
        RELEASE = 0x17,
        MODE_SENSE6 = 0x1a,
        START_STOP_UNIT = 0x1b,
        PREVENT_ALLOW_REMOVAL = 0x1e,
        READ_CAPACITY = 0x25,
        READ10 = 0x28,
        WRITE10 = 0x2a,
        WRITE_AND_VERIFY10 = 0x2e,
        VERIFY10 = 0x2f,
        SYNCHRONIZE_CACHE10 = 0x35,
        WRITE_BUFFER = 0x3b,
        READ_BUFFER = 0x3c,
        WRITE_SAME10 = 0x41,
        UNMAP = 0x42,
        LOG_SENSE = 0x4d,
        MODE_SELECT10 = 0x55,
        MODE_SENSE10 = 0x5a,
        PERSISTENT_RESERVE_IN = 0x5e,
        PERSISTENT_RESERVE_OUT = 0x5f,
        EXTENDED_COPY = 0x83,
        RECEIVE_COPY_RESULTS = 0x84,
        ATA_PASS_THROUGH16 = 0x85,
        READ16 = 0x88,
        COMPARE_AND_WRITE = 0x89,
        WRITE16 = 0x8a,
        WRITE_AND_VERIFY16 = 0x8e,
        VERIFY16 = 0x8f,
        SYNCHRONIZE_CACHE16 = 0x91,
        WRITE_SAME16 = 0x93,
        SERVICE_ACTION_IN = 0x9e,
        REPORT_LUNS = 0xa0,
        ATA_PASS_THROUGH12 = 0xa1,
        SECURITY_PROTOCOL_IN = 0xa2,
        MAINTENANCE_IN = 0xa3,
        MAINTENANCE_OUT = 0xa4,
        READ12 = 0xa8,
        WRITE12 = 0xaa,
    }

    /// How a SCSI command ended.
    ScsiStatus(u8) {
        GOOD = 0x00,
        CHECK_CONDITION = 0x02,
        CONDITION_MET = 0x04,
        BUSY = 0x08,
        RESERVATION_CONFLICT = 0x18,
        TASK_SET_FULL = 0x28,
        ACA_ACTIVE = 0x30,
        TASK_ABORTED = 0x40,
    }

    /// The class of a SCSI error.
    SenseKey(u8) {
        NO_SENSE = 0,
        RECOVERED_ERROR = 1,
        NOT_READY = 2,
        MEDIUM_ERROR = 3,
        HARDWARE_ERROR = 4,
        ILLEGAL_REQUEST = 5,
        UNIT_ATTENTION = 6,
        DATA_PROTECT = 7,
        BLANK_CHECK = 8,
        VENDOR_SPECIFIC = 9,
        COPY_ABORTED = 10,
        ABORTED_COMMAND = 11,
        VOLUME_OVERFLOW = 13,
        MISCOMPARE = 14,
        COMPLETED = 15,
    }

    /// A SCSI error's additional sense code (ASC).
    SenseCode(u8) {
        NONE = 0x00,
        LUN_NOT_READY = 0x04,
        LUN_COMMUNICATION_FAILURE = 0x08,
        WRITE_ERROR = 0x0c,
        PROTECTION_ERROR = 0x10,
        UNRECOVERED_READ_ERROR = 0x11,
        PARAMETER_LIST_LENGTH_ERROR = 0x1a,
        MISCOMPARE = 0x1d,
        INVALID_OPCODE = 0x20,
        LBA_OUT_OF_RANGE = 0x21,
        INVALID_FIELD_IN_CDB = 0x24,
        LUN_NOT_SUPPORTED = 0x25,
        INVALID_FIELD_IN_PARAMETERS = 0x26,
        WRITE_PROTECTED = 0x27,
        MEDIUM_CHANGED = 0x28,
        POWER_ON_OR_RESET = 0x29,
        PARAMETERS_CHANGED = 0x2a,
        COMMANDS_CLEARED = 0x2f,
        MEDIUM_NOT_PRESENT = 0x3a,
        OPERATING_CONDITIONS_CHANGED = 0x3f,
        INTERNAL_TARGET_FAILURE = 0x44,
        INSUFFICIENT_RESOURCES = 0x55,
    }
}

layout! {
    /// A SCSI CDB that has no header of its own, filled up to 16 bytes.
    ScsiCdb[16] as "scsi" {
        /// The command.
        opcode: ScsiOpcode [0; 8],
        /// The rest of the CDB.
        parameters: Bytes [8; 120],
    }

    /// A SCSI CDB of 6 bytes on a range of blocks, filled up to 16.
    ScsiRw6[16] as "scsi_rw6" {
        /// The command.
        opcode: ScsiOpcode [0; 8] = 0x08,
        reserved1: Hex<u8> [8; 3],
        /// The first block.
        lba: u32 [11; 21],
        /// The number of blocks; 0 means 256.
        blocks: u8 [32; 8] = 1,
        /// Control byte.
        control: Hex<u8> [40; 8],
        reserved2: Bytes [48; 80],
    }

    /// A SCSI CDB of 10 bytes on a range of blocks, filled up to 16.
    ScsiRw10[16] as "scsi_rw10" {
        /// The command.
        opcode: ScsiOpcode [0; 8] = 0x28,
        /// Protection, DPO (0x10) and FUA (0x08).
        flags: Hex<u8> [8; 8],
        /// The first block.
        lba: u32 [16; 32],
        /// Group number.
        group: u8 [48; 8],
        /// The number of blocks.
        blocks: u16 [56; 16] = 1,
        /// Control byte.
        control: Hex<u8> [72; 8],
        reserved: Bytes [80; 48],
    }

    /// A SCSI CDB of 12 bytes on a range of blocks, filled up to 16.
    ScsiRw12[16] as "scsi_rw12" {
        /// The command.
        opcode: ScsiOpcode [0; 8] = 0xa8,
        /// Protection, DPO (0x10) and FUA (0x08).
        flags: Hex<u8> [8; 8],
        /// The first block.
        lba: u32 [16; 32],
        /// The number of blocks.
        blocks: u32 [48; 32] = 1,
        /// Group number.
        group: u8 [80; 8],
        /// Control byte.
        control: Hex<u8> [88; 8],
        reserved: Hex<u32> [96; 32],
    }

    /// A SCSI CDB of 16 bytes on a range of blocks, filled up to 16.
    ScsiRw16[16] as "scsi_rw16" {
        /// The command.
        opcode: ScsiOpcode [0; 8] = 0x88,
        /// Protection, DPO (0x10) and FUA (0x08).
        flags: Hex<u8> [8; 8],
        /// The first block.
        lba: u64 [16; 64],
        /// The number of blocks.
        blocks: u32 [80; 32] = 1,
        /// Group number.
        group: u8 [112; 8],
        /// Control byte.
        control: Hex<u8> [120; 8],
    }

    /// The CDB of SCSI's INQUIRY, filled up to 16 bytes.
    ScsiInquiry[16] as "scsi_inquiry" {
        /// The command.
        opcode: ScsiOpcode [0; 8] = 0x12,
        reserved1: Hex<u8> [8; 7],
        /// Asks for a page of vital product data.
        evpd: bool [15; 1],
        /// That page.
        page: Hex<u8> [16; 8],
        /// The most bytes to return.
        allocation_len: u16 [24; 16] = 36,
        /// Control byte.
        control: Hex<u8> [40; 8],
        reserved2: Bytes [48; 80],
    }

    /// SCSI sense data in the fixed format.
    ScsiSense[18] as "scsi_sense" {
        /// Whether `information` is valid.
        valid: bool [0; 1],
        /// 0x70 for a current error, 0x71 for a deferred one.
        response_code: Hex<u8> [1; 7] = 0x70,
        reserved: Hex<u8> [8; 8],
        /// Filemark, end of medium, incorrect length and overflow.
        flags: Hex<u8> [16; 4],
        /// The error's class.
        key: SenseKey [20; 4],
        /// Often the block that failed.
        information: Hex<u32> [24; 32],
        /// Bytes after this field.
        additional_len: u8 [56; 8] = 10,
        /// Depends on the command.
        command_specific: Hex<u32> [64; 32],
        /// Additional sense code.
        asc: SenseCode [96; 8],
        /// Its qualifier.
        ascq: Hex<u8> [104; 8],
        /// The unit that failed.
        fru: Hex<u8> [112; 8],
        /// Depends on the key.
        key_specific: Hex<u32> [120; 24],
    }

    /// The start of SCSI sense data in the descriptor format.
    ScsiDescriptorSense[8] as "scsi_descriptor_sense" {
        reserved1: Hex<u8> [0; 1],
        /// 0x72 for a current error, 0x73 for a deferred one.
        response_code: Hex<u8> [1; 7] = 0x72,
        reserved2: Hex<u8> [8; 4],
        /// The error's class.
        key: SenseKey [12; 4],
        /// Additional sense code.
        asc: SenseCode [16; 8],
        /// Its qualifier.
        ascq: Hex<u8> [24; 8],
        reserved3: Hex<u32> [32; 24],
        /// Bytes of descriptors after this field.
        additional_len: u8 [56; 8],
    }
}
