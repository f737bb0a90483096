//! SMB Direct (MS-SMBD), and the SMB2 header, CREATE, READ and WRITE (MS-SMB2).

use crate::layout::{Bytes, Hex, Le, layout, open_enum};

open_enum! {
    /// An SMB2 command.
    Smb2Command(u16) {
        NEGOTIATE = 0,
        SESSION_SETUP = 1,
        LOGOFF = 2,
        TREE_CONNECT = 3,
        TREE_DISCONNECT = 4,
        CREATE = 5,
        CLOSE = 6,
        FLUSH = 7,
        READ = 8,
        WRITE = 9,
        LOCK = 10,
        IOCTL = 11,
        CANCEL = 12,
        ECHO = 13,
        QUERY_DIRECTORY = 14,
        CHANGE_NOTIFY = 15,
        QUERY_INFO = 16,
        SET_INFO = 17,
        OPLOCK_BREAK = 18,
    }

    /// An SMB status. Those from 0xc0000000 on are errors.
    NtStatus(u32) {
        SUCCESS = 0x00,
        PENDING = 0x103,
        NOTIFY_CLEANUP = 0x10b,
        NOTIFY_ENUM_DIR = 0x10c,
        BUFFER_OVERFLOW = 0x8000_0005,
        NO_MORE_FILES = 0x8000_0006,
        STOPPED_ON_SYMLINK = 0x8000_002d,
        UNSUCCESSFUL = 0xc000_0001,
        NOT_IMPLEMENTED = 0xc000_0002,
        INVALID_INFO_CLASS = 0xc000_0003,
        INFO_LENGTH_MISMATCH = 0xc000_0004,
        INVALID_HANDLE = 0xc000_0008,
        INVALID_PARAMETER = 0xc000_000d,
        NO_SUCH_FILE = 0xc000_000f,
        INVALID_DEVICE_REQUEST = 0xc000_0010,
        END_OF_FILE = 0xc000_0011,
        MORE_PROCESSING_REQUIRED = 0xc000_0016,
        ACCESS_DENIED = 0xc000_0022,
        BUFFER_TOO_SMALL = 0xc000_0023,
        OBJECT_NAME_INVALID = 0xc000_0033,
        OBJECT_NAME_NOT_FOUND = 0xc000_0034,
        OBJECT_NAME_COLLISION = 0xc000_0035,
        OBJECT_PATH_NOT_FOUND = 0xc000_003a,
        DATA_ERROR = 0xc000_003e,
        SHARING_VIOLATION = 0xc000_0043,
        FILE_LOCK_CONFLICT = 0xc000_0054,
        LOCK_NOT_GRANTED = 0xc000_0055,
        DELETE_PENDING = 0xc000_0056,
        LOGON_FAILURE = 0xc000_006d,
        DISK_FULL = 0xc000_007f,
        INSUFFICIENT_RESOURCES = 0xc000_009a,
        MEDIA_WRITE_PROTECTED = 0xc000_00a2,
        IO_TIMEOUT = 0xc000_00b5,
        FILE_IS_A_DIRECTORY = 0xc000_00ba,
        NOT_SUPPORTED = 0xc000_00bb,
        NETWORK_NAME_DELETED = 0xc000_00c9,
        BAD_NETWORK_NAME = 0xc000_00cc,
        INTERNAL_ERROR = 0xc000_00e5,
        UNEXPECTED_IO_ERROR = 0xc000_00e9,
        DIRECTORY_NOT_EMPTY = 0xc000_0101,
        NOT_A_DIRECTORY = 0xc000_0103,
        CANCELLED = 0xc000_0120,
        FILE_CLOSED = 0xc000_0128,
        FS_DRIVER_REQUIRED = 0xc000_019c,
        USER_SESSION_DELETED = 0xc000_0203,
        NOT_FOUND = 0xc000_0225,
        NETWORK_SESSION_EXPIRED = 0xc000_035c,
    }
}

layout! {
    /// SMB Direct's first message.
    SmbdNegotiateReq[20] as "smbd_negotiate_req" {
        /// The lowest version supported.
        min_version: Le<Hex<u16>> [0; 16] = 0x100,
        /// The highest.
        max_version: Le<Hex<u16>> [16; 16] = 0x100,
        reserved: Hex<u16> [32; 16],
        /// Send credits asked for.
        credits_requested: Le<u16> [48; 16] = 255,
        /// The longest message to send.
        preferred_send_size: Le<u32> [64; 32] = 1364,
        /// The longest to receive.
        max_receive_size: Le<u32> [96; 32] = 1364,
        /// The longest upper-layer message to receive in fragments.
        max_fragmented_size: Le<u32> [128; 32] = 0x2_0000,
    }

    /// The answer to SMB Direct's first message.
    SmbdNegotiateRsp[32] as "smbd_negotiate_rsp" {
        /// The lowest version supported.
        min_version: Le<Hex<u16>> [0; 16] = 0x100,
        /// The highest.
        max_version: Le<Hex<u16>> [16; 16] = 0x100,
        /// The version chosen.
        negotiated_version: Le<Hex<u16>> [32; 16] = 0x100,
        reserved: Hex<u16> [48; 16],
        /// Send credits asked for.
        credits_requested: Le<u16> [64; 16] = 255,
        /// Send credits granted.
        credits_granted: Le<u16> [80; 16],
        /// Whether the connection is accepted.
        status: Le<NtStatus> [96; 32],
        /// The longest RDMA transfer.
        max_read_write_size: Le<u32> [128; 32] = 0x10_0000,
        /// The longest message to send.
        preferred_send_size: Le<u32> [160; 32] = 1364,
        /// The longest to receive.
        max_receive_size: Le<u32> [192; 32] = 1364,
        /// The longest upper-layer message to receive in fragments.
        max_fragmented_size: Le<u32> [224; 32] = 0x2_0000,
    }

    /// SMB Direct's Data Transfer header.
    Smbd[20] as "smbd" {
        /// Send credits asked for.
        credits_requested: Le<u16> [0; 16] = 255,
        /// Send credits granted.
        credits_granted: Le<u16> [16; 16],
        /// 1 asks for a prompt message in return.
        flags: Le<Hex<u16>> [32; 16],
        reserved: Hex<u16> [48; 16],
        /// Bytes of the upper-layer message that come in later fragments.
        remaining_len: Le<u32> [64; 32],
        /// Where the data starts, from this header. An SMB2 header implies 24.
        data_offset: Le<u32> [96; 32],
        /// Bytes of data; derived from what follows the padding.
        data_len: Le<u32> [128; 32] => derived,
    }

    /// Aligns SMB Direct's data to eight bytes.
    SmbdPadding[4] as "smbd_padding" {
        /// Zero.
        fill: Hex<u32> [0; 32],
    }

    /// The SMB2 header.
    Smb2[64] as "smb2" repeats {
        /// 0xfe and `SMB`.
        protocol_id: Hex<u32> [0; 32] = 0xfe53_4d42,
        /// Identifies the structure.
        structure_size: Le<u16> [32; 16] = 64,
        /// Credits that the request uses.
        credit_charge: Le<u16> [48; 16] = 1,
        /// In a response, how the command ended.
        status: Le<NtStatus> [64; 32],
        /// The command.
        command: Le<Smb2Command> [96; 16],
        /// Credits asked for or granted.
        credits: Le<u16> [112; 16] = 1,
        /// It comes from the server.
        response: Le<bool> [128; 1],
        /// `process_id` and `tree_id` hold an asynchronous identifier.
        is_async: Le<bool> [129; 1],
        /// It works on the file of the command before it in a compound.
        related: Le<bool> [130; 1],
        /// `signature` is valid.
        signed: Le<bool> [131; 1],
        /// The other flags, from bit 4 on: priority, DFS and replay.
        flags: Le<Hex<u32>> [132; 28],
        /// Bytes from this header to the next of a compound; 0 for the last.
        next_command: Le<u32> [160; 32],
        /// Ties a response to its request.
        message_id: Le<u64> [192; 64],
        /// Unused by SMB 3.
        process_id: Le<Hex<u32>> [256; 32],
        /// The share.
        tree_id: Le<Hex<u32>> [288; 32],
        /// The session.
        session_id: Le<Hex<u64>> [320; 64],
        /// Signature.
        signature: Bytes [384; 128],
    }

    /// An SMB2 CREATE request.
    Smb2Create[56] as "smb2_create" repeats {
        /// Identifies the structure.
        structure_size: Le<u16> [0; 16] = 57,
        /// Unused.
        security_flags: Hex<u8> [16; 8],
        /// The oplock asked for.
        oplock_level: Hex<u8> [24; 8],
        /// Impersonation level.
        impersonation_level: Le<u32> [32; 32] = 2,
        reserved: Bytes [64; 128],
        /// The rights asked for.
        desired_access: Le<Hex<u32>> [192; 32],
        /// The attributes of a new file.
        file_attributes: Le<Hex<u32>> [224; 32],
        /// What others may do meanwhile.
        share_access: Le<Hex<u32>> [256; 32],
        /// 1 opens, 2 creates, 3 does either.
        disposition: Le<u32> [288; 32] = 1,
        /// Create options.
        options: Le<Hex<u32>> [320; 32],
        /// Where the UTF-16 name starts, from the SMB2 header.
        name_offset: Le<u16> [352; 16] = 120,
        /// Its bytes.
        name_len: Le<u16> [368; 16],
        /// Where the create contexts start, from the SMB2 header.
        contexts_offset: Le<u32> [384; 32],
        /// Their bytes.
        contexts_len: Le<u32> [416; 32],
    }

    /// An SMB2 READ request.
    Smb2Read[48] as "smb2_read" repeats {
        /// Identifies the structure.
        structure_size: Le<u16> [0; 16] = 49,
        /// Where the client would like the response's data.
        padding: u8 [16; 8],
        /// Unbuffered, compressed.
        flags: Hex<u8> [24; 8],
        /// The most bytes to read.
        len: Le<u32> [32; 32],
        /// Where in the file.
        offset: Le<u64> [64; 64],
        /// The open file.
        file_id: Bytes [128; 128],
        /// The fewest bytes that count as success.
        minimum_count: Le<u32> [256; 32],
        /// 0 inline, 1 by RDMA, 2 by RDMA with invalidation.
        channel: Le<u32> [288; 32],
        /// With an RDMA channel, the bytes to move by it.
        remaining_bytes: Le<u32> [320; 32],
        /// Where the buffer descriptors start, from the SMB2 header.
        channel_info_offset: Le<u16> [352; 16],
        /// Their bytes.
        channel_info_len: Le<u16> [368; 16],
    }

    /// An SMB2 WRITE request.
    Smb2Write[48] as "smb2_write" repeats {
        /// Identifies the structure.
        structure_size: Le<u16> [0; 16] = 49,
        /// Where inline data starts, from the SMB2 header.
        data_offset: Le<u16> [16; 16] = 112,
        /// Bytes of inline data.
        len: Le<u32> [32; 32],
        /// Where in the file.
        offset: Le<u64> [64; 64],
        /// The open file.
        file_id: Bytes [128; 128],
        /// 0 inline, 1 by RDMA, 2 by RDMA with invalidation.
        channel: Le<u32> [256; 32],
        /// With an RDMA channel, the bytes to move by it.
        remaining_bytes: Le<u32> [288; 32],
        /// Where the buffer descriptors start, from the SMB2 header.
        channel_info_offset: Le<u16> [320; 16],
        /// Their bytes.
        channel_info_len: Le<u16> [336; 16],
        /// Write through, unbuffered.
        flags: Le<Hex<u32>> [352; 32],
    }

    /// An SMB2 READ response.
    Smb2ReadRsp[16] as "smb2_read_rsp" repeats {
        /// Identifies the structure.
        structure_size: Le<u16> [0; 16] = 17,
        /// Where inline data starts, from the SMB2 header.
        data_offset: u8 [16; 8] = 80,
        reserved: Hex<u8> [24; 8],
        /// Bytes of inline data.
        len: Le<u32> [32; 32],
        /// Bytes that were moved by RDMA.
        remaining_bytes: Le<u32> [64; 32],
        /// 1 if the data is transformed.
        flags: Le<Hex<u32>> [96; 32],
    }

    /// An SMB2 WRITE response.
    Smb2WriteRsp[16] as "smb2_write_rsp" repeats {
        /// Identifies the structure.
        structure_size: Le<u16> [0; 16] = 17,
        reserved1: Hex<u16> [16; 16],
        /// Bytes written.
        count: Le<u32> [32; 32],
        reserved2: Bytes [64; 64],
    }

    /// SMB Direct's descriptor of a piece of memory.
    SmbdBuffer[16] as "smbd_buffer" repeats {
        /// Virtual address.
        va | offset: Le<Hex<u64>> [0; 64],
        /// Remote key.
        rkey | token: Le<Hex<u32>> [64; 32],
        /// Bytes of memory.
        len: Le<u32> [96; 32],
    }
}
