//! NVMe over Fabrics. A 64-byte command is three headers: its start, an SGL, and dwords 10 to 15.

use crate::layout::{Bytes, Hex, Le, Text, layout, open_enum};

open_enum! {
    /// A command of an I/O queue.
    NvmeOpcode(u8) {
        FLUSH = 0x00,
        WRITE = 0x01,
        READ = 0x02,
        WRITE_UNCORRECTABLE = 0x04,
        COMPARE = 0x05,
        WRITE_ZEROES = 0x08,
        DATASET_MANAGEMENT = 0x09,
        VERIFY = 0x0c,
        RESERVATION_REGISTER = 0x0d,
        RESERVATION_REPORT = 0x0e,
        RESERVATION_ACQUIRE = 0x11,
        RESERVATION_RELEASE = 0x15,
        COPY = 0x19,
        ZONE_MANAGEMENT_SEND = 0x79,
        ZONE_MANAGEMENT_RECEIVE = 0x7a,
        ZONE_APPEND = 0x7d,
    }

    /// A command of the admin queue.
    NvmeAdminOpcode(u8) {
        GET_LOG_PAGE = 0x02,
        IDENTIFY = 0x06,
        ABORT = 0x08,
        SET_FEATURES = 0x09,
        GET_FEATURES = 0x0a,
        ASYNC_EVENT_REQUEST = 0x0c,
        NAMESPACE_MANAGEMENT = 0x0d,
        FIRMWARE_COMMIT = 0x10,
        FIRMWARE_DOWNLOAD = 0x11,
        DEVICE_SELF_TEST = 0x14,
        NAMESPACE_ATTACHMENT = 0x15,
        KEEP_ALIVE = 0x18,
        DIRECTIVE_SEND = 0x19,
        DIRECTIVE_RECEIVE = 0x1a,
        DISCOVERY_INFORMATION = 0x21,
        FORMAT_NVM = 0x80,
        SECURITY_SEND = 0x81,
        SECURITY_RECEIVE = 0x82,
        SANITIZE = 0x84,
        GET_LBA_STATUS = 0x86,
    }

    /// A fabrics command.
    NvmeFabricsType(u8) {
        PROPERTY_SET = 0,
        CONNECT = 1,
        PROPERTY_GET = 4,
        AUTHENTICATION_SEND = 5,
        AUTHENTICATION_RECEIVE = 6,
        DISCONNECT = 8,
    }

    /// An SGL descriptor's type and subtype.
    NvmeSglType(u8) {
        DATA_BLOCK = 0x00,
        IN_CAPSULE = 0x01,
        LAST_SEGMENT_IN_CAPSULE = 0x31,
        KEYED = 0x40,
        KEYED_INVALIDATE = 0x4f,
    }

    /// A completion's status code type (the top three bits) and status code.
    NvmeStatus(u16) {
        SUCCESS = 0x00,
        INVALID_OPCODE = 0x01,
        INVALID_FIELD = 0x02,
        COMMAND_ID_CONFLICT = 0x03,
        DATA_TRANSFER_ERROR = 0x04,
        POWER_LOSS = 0x05,
        INTERNAL_ERROR = 0x06,
        ABORT_REQUESTED = 0x07,
        QUEUE_DELETED = 0x08,
        FUSED_FAILED = 0x09,
        FUSED_MISSING = 0x0a,
        INVALID_NAMESPACE = 0x0b,
        COMMAND_SEQUENCE_ERROR = 0x0c,
        INVALID_SGL_SEGMENT = 0x0d,
        INVALID_SGL_COUNT = 0x0e,
        INVALID_DATA_SGL_LENGTH = 0x0f,
        INVALID_METADATA_SGL_LENGTH = 0x10,
        INVALID_SGL_TYPE = 0x11,
        OPERATION_DENIED = 0x15,
        INVALID_SGL_OFFSET = 0x16,
        HOST_ID_INCONSISTENT = 0x18,
        KEEP_ALIVE_EXPIRED = 0x19,
        INVALID_KEEP_ALIVE = 0x1a,
        NAMESPACE_WRITE_PROTECTED = 0x20,
        COMMAND_INTERRUPTED = 0x21,
        TRANSIENT_TRANSPORT_ERROR = 0x22,
        LBA_OUT_OF_RANGE = 0x80,
        CAPACITY_EXCEEDED = 0x81,
        NAMESPACE_NOT_READY = 0x82,
        RESERVATION_CONFLICT = 0x83,
        FORMAT_IN_PROGRESS = 0x84,
        ASYNC_EVENT_LIMIT = 0x105,
        INVALID_LOG_PAGE = 0x109,
        FEATURE_NOT_CHANGEABLE = 0x10e,
        CONNECT_INCOMPATIBLE_FORMAT = 0x180,
        CONNECT_CONTROLLER_BUSY = 0x181,
        CONNECT_INVALID_PARAMETERS = 0x182,
        CONNECT_RESTART_DISCOVERY = 0x183,
        CONNECT_INVALID_HOST = 0x184,
        AUTHENTICATION_REQUIRED = 0x191,
        WRITE_FAULT = 0x280,
        UNRECOVERED_READ_ERROR = 0x281,
        GUARD_CHECK_ERROR = 0x282,
        APPLICATION_TAG_ERROR = 0x283,
        REFERENCE_TAG_ERROR = 0x284,
        COMPARE_FAILURE = 0x285,
        ACCESS_DENIED = 0x286,
        UNWRITTEN_BLOCK = 0x287,
        INTERNAL_PATH_ERROR = 0x300,
        ANA_PERSISTENT_LOSS = 0x301,
        ANA_INACCESSIBLE = 0x302,
        ANA_TRANSITION = 0x303,
        CONTROLLER_PATH_ERROR = 0x360,
        HOST_PATH_ERROR = 0x370,
        ABORTED_BY_HOST = 0x371,
    }

    /// Why a target rejects a queue.
    NvmeRejectReason(u16) {
        INVALID_PRIVATE_DATA_LENGTH = 1,
        INVALID_RECORD_FORMAT = 2,
        INVALID_QUEUE_ID = 3,
        INVALID_HSQSIZE = 4,
        INVALID_HRQSIZE = 5,
        NO_RESOURCES = 6,
        INVALID_IRD = 7,
        INVALID_ORD = 8,
        INVALID_CONTROLLER_ID = 9,
    }
}

layout! {
    /// NVMe's private data in a CM REQ.
    NvmeCmReq[32] as "nvme_cm_req" {
        /// Record format.
        recfmt: Le<u16> [0; 16],
        /// The queue: 0 is the admin queue.
        qid: Le<u16> [16; 16],
        /// Entries in the host's receive queue.
        hrqsize: Le<u16> [32; 16] = 32,
        /// Entries in the host's send queue, less one.
        hsqsize: Le<u16> [48; 16] = 31,
        /// The controller that an I/O queue belongs to.
        cntlid: Le<Hex<u16>> [64; 16],
        reserved: Bytes [80; 176],
    }

    /// NVMe's private data in a CM REP.
    NvmeCmRep[32] as "nvme_cm_rep" {
        /// Record format.
        recfmt: Le<u16> [0; 16],
        /// Entries in the controller's receive queue.
        crqsize: Le<u16> [16; 16] = 32,
        reserved: Bytes [32; 224],
    }

    /// NVMe's private data in a CM REJ.
    NvmeCmRej[4] as "nvme_cm_rej" {
        /// Record format.
        recfmt: Le<u16> [0; 16],
        /// Why the queue is rejected.
        reason | sts: Le<NvmeRejectReason> [16; 16],
    }

    /// The start of an NVMe command on an I/O queue.
    Nvme[24] as "nvme" {
        /// The command. Its low two bits give the data's direction.
        opcode: NvmeOpcode [0; 8] = 2,
        /// How data is described: 1 is by an SGL, as fabrics require.
        psdt: u8 [8; 2] = 1,
        reserved: Hex<u8> [10; 4],
        /// 1 and 2 mark the halves of a fused operation.
        fuse: u8 [14; 2],
        /// Command identifier, which the completion repeats.
        cid: Le<Hex<u16>> [16; 16],
        /// Namespace.
        nsid: Le<u32> [32; 32] = 1,
        /// Command dword 2.
        cdw2: Le<Hex<u32>> [64; 32],
        /// Command dword 3.
        cdw3: Le<Hex<u32>> [96; 32],
        /// Metadata pointer.
        mptr: Le<Hex<u64>> [128; 64],
    }

    /// The start of an NVMe admin command.
    NvmeAdmin[24] as "nvme_admin" {
        /// The command. Its low two bits give the data's direction.
        opcode: NvmeAdminOpcode [0; 8] = 0x18,
        /// How data is described: 1 is by an SGL, as fabrics require.
        psdt: u8 [8; 2] = 1,
        reserved: Hex<u8> [10; 4],
        /// 1 and 2 mark the halves of a fused operation.
        fuse: u8 [14; 2],
        /// Command identifier, which the completion repeats.
        cid: Le<Hex<u16>> [16; 16],
        /// Namespace.
        nsid: Le<u32> [32; 32],
        /// Command dword 2.
        cdw2: Le<Hex<u32>> [64; 32],
        /// Command dword 3.
        cdw3: Le<Hex<u32>> [96; 32],
        /// Metadata pointer.
        mptr: Le<Hex<u64>> [128; 64],
    }

    /// The start of an NVMe fabrics command.
    NvmeFabrics[24] as "nvme_fabrics" {
        /// 0x7f marks every fabrics command.
        opcode: Hex<u8> [0; 8] = 0x7f,
        /// How data is described: 1 is by an SGL, as fabrics require.
        psdt: u8 [8; 2] = 1,
        reserved1: Hex<u8> [10; 4],
        /// 1 and 2 mark the halves of a fused operation.
        fuse: u8 [14; 2],
        /// Command identifier, which the completion repeats.
        cid: Le<Hex<u16>> [16; 16],
        /// The command. Its low two bits give the data's direction.
        fctype: NvmeFabricsType [32; 8] = 4,
        reserved2: Bytes [40; 152],
    }

    /// An NVMe SGL descriptor for data, or for further descriptors, in the capsule.
    NvmeSgl[16] as "nvme_sgl" {
        /// Where the data starts, in bytes after the command.
        offset | address: Le<u64> [0; 64],
        /// Bytes of data; derived from what follows the command.
        len: Le<u32> [64; 32] => derived,
        reserved: Hex<u32> [96; 24],
        /// The descriptor's type and subtype.
        r#type: NvmeSglType [120; 8] = 0x01,
    }

    /// An NVMe SGL descriptor for data that the target moves by RDMA.
    NvmeKeyedSgl[16] as "nvme_keyed_sgl" repeats {
        /// Virtual address.
        va | address: Le<Hex<u64>> [0; 64],
        /// Bytes of data.
        len: Le<u32> [64; 24],
        /// Remote key.
        rkey | key: Le<Hex<u32>> [88; 32],
        /// Whether the target is to invalidate the key.
        r#type: NvmeSglType [120; 8] = 0x40,
    }

    /// Dwords 10 to 15 of an NVMe command on a range of blocks.
    NvmeRw[24] as "nvme_rw" {
        /// The first block.
        slba | lba: Le<u64> [0; 64],
        /// The number of blocks, less one.
        nlb: Le<u16> [64; 16],
        /// Limited retry (0x8000), force unit access (0x4000) and protection checks.
        control: Le<Hex<u16>> [80; 16],
        /// Hints on how the blocks are used.
        dsm: Le<Hex<u32>> [96; 32],
        /// The expected reference tag.
        reftag: Le<Hex<u32>> [128; 32],
        /// The expected application tag.
        apptag: Le<Hex<u16>> [160; 16],
        /// The bits of the application tag to check.
        appmask: Le<Hex<u16>> [176; 16],
    }

    /// Dwords 10 to 15 of NVMe's Connect.
    NvmeConnect[24] as "nvme_connect" {
        /// Record format.
        recfmt: Le<u16> [0; 16],
        /// The queue: 0 is the admin queue.
        qid: Le<u16> [16; 16],
        /// Entries in the submission queue, less one.
        sqsize: Le<u16> [32; 16] = 31,
        /// Connect attributes.
        cattr: Hex<u8> [48; 8],
        reserved1: Hex<u8> [56; 8],
        /// Keep-alive timeout in milliseconds; 0 is none.
        kato: Le<u32> [64; 32],
        reserved2: Bytes [96; 96],
    }

    /// Dwords 10 to 15 of NVMe's Property Get and Property Set.
    NvmeProperty[24] as "nvme_property" {
        /// 1 for a property of eight bytes.
        attrib: Hex<u8> [0; 8],
        reserved1: Hex<u32> [8; 24],
        /// The property: 0 CAP, 8 VS, 0x14 CC, 0x1c CSTS.
        offset: Le<Hex<u32>> [32; 32],
        /// The value to set.
        value: Le<Hex<u64>> [64; 64],
        reserved2: Bytes [128; 64],
    }

    /// Dwords 10 to 15 of NVMe's Identify.
    NvmeIdentify[24] as "nvme_identify" {
        /// What to identify: 0 a namespace, 1 the controller, 2 the active namespaces.
        cns: Hex<u8> [0; 8],
        reserved1: Hex<u8> [8; 8],
        /// Controller.
        cntid: Le<Hex<u16>> [16; 16],
        /// An identifier that depends on `cns`.
        cns_specific: Le<Hex<u32>> [32; 24],
        /// Command set.
        csi: u8 [56; 8],
        reserved2: Bytes [64; 128],
    }

    /// Dwords 10 to 15 of NVMe's Get Log Page.
    NvmeLog[24] as "nvme_log" {
        /// The log: 2 health, 0x70 discovery.
        lid: Hex<u8> [0; 8],
        /// Retain the asynchronous event.
        rae: bool [8; 1],
        /// A parameter that depends on the log.
        lsp: Hex<u8> [9; 7],
        /// Dwords to return, less one.
        numd: Le<u32> [16; 32],
        /// An identifier that depends on the log.
        lsi: Le<Hex<u16>> [48; 16],
        /// Where to start in the log.
        offset | lpo: Le<u64> [64; 64],
        /// UUID index, offset type and command set.
        cdw14: Le<Hex<u32>> [128; 32],
        reserved: Hex<u32> [160; 32],
    }

    /// Dwords 10 to 15 of NVMe's Get Features and Set Features.
    NvmeFeatures[24] as "nvme_features" {
        /// The feature: 7 is the number of queues.
        fid: Hex<u8> [0; 8],
        /// Which value to get, or whether to save it.
        select: Le<Hex<u32>> [8; 24],
        /// The value to set.
        value: Le<Hex<u32>> [32; 32],
        /// Dwords 12 to 15.
        specific: Bytes [64; 128],
    }

    /// Dwords 10 to 15 of any other NVMe command.
    NvmeCdw[24] as "nvme_cdw" {
        /// Command dword 10.
        cdw10: Le<Hex<u32>> [0; 32],
        /// Command dword 11.
        cdw11: Le<Hex<u32>> [32; 32],
        /// Command dword 12.
        cdw12: Le<Hex<u32>> [64; 32],
        /// Command dword 13.
        cdw13: Le<Hex<u32>> [96; 32],
        /// Command dword 14.
        cdw14: Le<Hex<u32>> [128; 32],
        /// Command dword 15.
        cdw15: Le<Hex<u32>> [160; 32],
    }

    /// The data of NVMe's Connect.
    NvmeConnectData[1024] as "nvme_connect_data" {
        /// The host's identifier.
        hostid: Bytes [0; 128],
        /// The controller; 0xffff asks for any.
        cntlid: Le<Hex<u16>> [128; 16] = 0xffff,
        reserved1: Bytes [144; 1904],
        /// The subsystem's name.
        subnqn: Text [2048; 2048],
        /// The host's name.
        hostnqn: Text [4096; 2048],
        reserved2: Bytes [6144; 2048],
    }

    /// An NVMe completion.
    NvmeCqe[16] as "nvme_cqe" {
        /// Dwords 0 and 1, which depend on the command.
        result: Le<Hex<u64>> [0; 64],
        /// The submission queue's head.
        sqhd: Le<u16> [64; 16],
        /// The queue: 0 is the admin queue.
        sqid: Le<u16> [80; 16],
        /// The command's identifier.
        cid: Le<Hex<u16>> [96; 16],
        /// Phase tag, unused on fabrics.
        phase: Le<bool> [112; 1],
        /// Status code type and status code.
        status: Le<NvmeStatus> [113; 11],
        /// Which delay to wait before a retry.
        crd: Le<u8> [124; 2],
        /// The error log has more about it.
        more: Le<bool> [126; 1],
        /// Do not retry.
        dnr: Le<bool> [127; 1],
    }
}
