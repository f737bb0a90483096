//! NFS v3 (RFC 1813) and v4 (RFC 7530, 8881, 7862): operations, statuses, and the ranges of I/O.

use crate::layout::{Bytes, layout, open_enum};

open_enum! {
    /// An NFS v3 procedure.
    Nfs3Procedure(u32) {
        NULL = 0,
        GETATTR = 1,
        SETATTR = 2,
        LOOKUP = 3,
        ACCESS = 4,
        READLINK = 5,
        READ = 6,
        WRITE = 7,
        CREATE = 8,
        MKDIR = 9,
        SYMLINK = 10,
        MKNOD = 11,
        REMOVE = 12,
        RMDIR = 13,
        RENAME = 14,
        LINK = 15,
        READDIR = 16,
        READDIRPLUS = 17,
        FSSTAT = 18,
        FSINFO = 19,
        PATHCONF = 20,
        COMMIT = 21,
    }

    /// An NFS v4 operation.
    Nfs4Opcode(u32) {
        ACCESS = 3,
        CLOSE = 4,
        COMMIT = 5,
        CREATE = 6,
        DELEGPURGE = 7,
        DELEGRETURN = 8,
        GETATTR = 9,
        GETFH = 10,
        LINK = 11,
        LOCK = 12,
        LOCKT = 13,
        LOCKU = 14,
        LOOKUP = 15,
        LOOKUPP = 16,
        NVERIFY = 17,
        OPEN = 18,
        OPENATTR = 19,
        OPEN_CONFIRM = 20,
        OPEN_DOWNGRADE = 21,
        PUTFH = 22,
        PUTPUBFH = 23,
        PUTROOTFH = 24,
        READ = 25,
        READDIR = 26,
        READLINK = 27,
        REMOVE = 28,
        RENAME = 29,
        RENEW = 30,
        RESTOREFH = 31,
        SAVEFH = 32,
        SECINFO = 33,
        SETATTR = 34,
        SETCLIENTID = 35,
        SETCLIENTID_CONFIRM = 36,
        VERIFY = 37,
        WRITE = 38,
        RELEASE_LOCKOWNER = 39,
        BACKCHANNEL_CTL = 40,
        BIND_CONN_TO_SESSION = 41,
        EXCHANGE_ID = 42,
        CREATE_SESSION = 43,
        DESTROY_SESSION = 44,
        FREE_STATEID = 45,
        GET_DIR_DELEGATION = 46,
        GETDEVICEINFO = 47,
        GETDEVICELIST = 48,
        LAYOUTCOMMIT = 49,
        LAYOUTGET = 50,
        LAYOUTRETURN = 51,
        SECINFO_NO_NAME = 52,
        SEQUENCE = 53,
        SET_SSV = 54,
        TEST_STATEID = 55,
        WANT_DELEGATION = 56,
        DESTROY_CLIENTID = 57,
        RECLAIM_COMPLETE = 58,
        ALLOCATE = 59,
        COPY = 60,
        COPY_NOTIFY = 61,
        DEALLOCATE = 62,
        IO_ADVISE = 63,
        LAYOUTERROR = 64,
        LAYOUTSTATS = 65,
        OFFLOAD_CANCEL = 66,
        OFFLOAD_STATUS = 67,
        READ_PLUS = 68,
        SEEK = 69,
        WRITE_SAME = 70,
        CLONE = 71,
        GETXATTR = 72,
        SETXATTR = 73,
        LISTXATTRS = 74,
        REMOVEXATTR = 75,
        ILLEGAL = 10044,
    }

    /// The status of an NFS procedure or operation. The versions agree where both have a number.
    NfsStatus(u32) {
        OK = 0,
        PERM = 1,
        NOENT = 2,
        IO = 5,
        NXIO = 6,
        ACCESS = 13,
        EXIST = 17,
        XDEV = 18,
        NODEV = 19,
        NOTDIR = 20,
        ISDIR = 21,
        INVAL = 22,
        FBIG = 27,
        NOSPC = 28,
        ROFS = 30,
        MLINK = 31,
        NAMETOOLONG = 63,
        NOTEMPTY = 66,
        DQUOT = 69,
        STALE = 70,
        REMOTE = 71,
        BADHANDLE = 10001,
        NOT_SYNC = 10002,
        BAD_COOKIE = 10003,
        NOTSUPP = 10004,
        TOOSMALL = 10005,
        SERVERFAULT = 10006,
        BADTYPE = 10007,
        DELAY = 10008,
        SAME = 10009,
        DENIED = 10010,
        EXPIRED = 10011,
        LOCKED = 10012,
        GRACE = 10013,
        FHEXPIRED = 10014,
        SHARE_DENIED = 10015,
        WRONGSEC = 10016,
        CLID_INUSE = 10017,
        RESOURCE = 10018,
        MOVED = 10019,
        NOFILEHANDLE = 10020,
        MINOR_VERS_MISMATCH = 10021,
        STALE_CLIENTID = 10022,
        STALE_STATEID = 10023,
        OLD_STATEID = 10024,
        BAD_STATEID = 10025,
        BAD_SEQID = 10026,
        NOT_SAME = 10027,
        LOCK_RANGE = 10028,
        SYMLINK = 10029,
        RESTOREFH = 10030,
        LEASE_MOVED = 10031,
        ATTRNOTSUPP = 10032,
        NO_GRACE = 10033,
        RECLAIM_BAD = 10034,
        RECLAIM_CONFLICT = 10035,
        BADXDR = 10036,
        LOCKS_HELD = 10037,
        OPENMODE = 10038,
        BADOWNER = 10039,
        BADCHAR = 10040,
        BADNAME = 10041,
        BAD_RANGE = 10042,
        LOCK_NOTSUPP = 10043,
        OP_ILLEGAL = 10044,
        DEADLOCK = 10045,
        FILE_OPEN = 10046,
        ADMIN_REVOKED = 10047,
        CB_PATH_DOWN = 10048,
        BADIOMODE = 10049,
        BADLAYOUT = 10050,
        BAD_SESSION_DIGEST = 10051,
        BADSESSION = 10052,
        BADSLOT = 10053,
        COMPLETE_ALREADY = 10054,
        CONN_NOT_BOUND_TO_SESSION = 10055,
        DELEG_ALREADY_WANTED = 10056,
        BACK_CHAN_BUSY = 10057,
        LAYOUTTRYLATER = 10058,
        LAYOUTUNAVAILABLE = 10059,
        NOMATCHING_LAYOUT = 10060,
        RECALLCONFLICT = 10061,
        UNKNOWN_LAYOUTTYPE = 10062,
        SEQ_MISORDERED = 10063,
        SEQUENCE_POS = 10064,
        REQ_TOO_BIG = 10065,
        REP_TOO_BIG = 10066,
        REP_TOO_BIG_TO_CACHE = 10067,
        RETRY_UNCACHED_REP = 10068,
        UNSAFE_COMPOUND = 10069,
        TOO_MANY_OPS = 10070,
        OP_NOT_IN_SESSION = 10071,
        CLIENTID_BUSY = 10074,
        SEQ_FALSE_RETRY = 10076,
        BAD_HIGH_SLOT = 10077,
        DEADSESSION = 10078,
        DELEG_REVOKED = 10087,
        NOXATTR = 10095,
        XATTR2BIG = 10096,
    }
}

layout! {
    /// The procedure of an NFS v3 call.
    Nfs3[4] as "nfs3" {
        /// The procedure.
        procedure: Nfs3Procedure [0; 32],
    }

    /// The start of an NFS file handle.
    NfsFh[4] as "nfs_fh" repeats {
        /// Bytes in the handle, which follow.
        len: u32 [0; 32],
    }

    /// The start of a file's name in an NFS call.
    NfsName[4] as "nfs_name" repeats {
        /// Bytes in the name, which follow.
        len: u32 [0; 32],
    }

    /// The range of an NFS v3 READ, WRITE or COMMIT.
    Nfs3Range[12] as "nfs3_range" {
        /// Where in the file.
        offset: u64 [0; 64],
        /// How many bytes.
        count: u32 [64; 32],
    }

    /// What follows the range in an NFS v3 WRITE.
    Nfs3Write[8] as "nfs3_write" {
        /// 0 unstable, 1 data synced, 2 file synced.
        stable: u32 [0; 32],
        /// Bytes of data, which follow or are in a chunk.
        len: u32 [32; 32],
    }

    /// The start of an NFS reply.
    NfsReply[4] as "nfs_reply" {
        /// The procedure's status; in v4, that of the last operation.
        status: NfsStatus [0; 32],
    }

    /// The end of an NFS READ's result.
    NfsReadResult[8] as "nfs_read_result" repeats {
        /// 1 if the file ends here.
        eof: u32 [0; 32],
        /// Bytes of data, which follow or are in a chunk.
        len: u32 [32; 32],
    }

    /// The counts in an NFS WRITE's result.
    NfsWriteResult[8] as "nfs_write_result" repeats {
        /// Bytes written.
        count: u32 [0; 32],
        /// 0 unstable, 1 data synced, 2 file synced.
        committed: u32 [32; 32],
    }

    /// The start of the tag of an NFS v4 COMPOUND or its reply.
    Nfs4Tag[4] as "nfs4_tag" {
        /// Bytes in the tag, which follow.
        len: u32 [0; 32],
    }

    /// An NFS v4 COMPOUND, after its tag.
    Nfs4Compound[8] as "nfs4_compound" {
        /// Minor version.
        minor_version: u32 [0; 32],
        /// How many operations follow.
        operations: u32 [32; 32] = 1,
    }

    /// The start of an NFS v4 operation.
    Nfs4Op[4] as "nfs4_op" repeats {
        /// The operation.
        opcode: Nfs4Opcode [0; 32] = 24,
    }

    /// The arguments of an NFS v4 READ or READ_PLUS.
    Nfs4Read[28] as "nfs4_read" repeats {
        /// The open or lock state.
        stateid: Bytes [0; 128],
        /// Where in the file.
        offset: u64 [128; 64],
        /// The most bytes to read.
        count: u32 [192; 32],
    }

    /// The arguments of an NFS v4 WRITE.
    Nfs4Write[32] as "nfs4_write" repeats {
        /// The open or lock state.
        stateid: Bytes [0; 128],
        /// Where in the file.
        offset: u64 [128; 64],
        /// 0 unstable, 1 data synced, 2 file synced.
        stable: u32 [192; 32],
        /// Bytes of data, which follow or are in a chunk.
        len: u32 [224; 32],
    }

    /// The reply to an NFS v4 COMPOUND, after its tag.
    Nfs4Results[4] as "nfs4_results" {
        /// How many results follow.
        count: u32 [0; 32] = 1,
    }

    /// The start of an NFS v4 operation's result.
    Nfs4Result[8] as "nfs4_result" repeats {
        /// The operation.
        opcode: Nfs4Opcode [0; 32] = 24,
        /// How it ended.
        status: NfsStatus [32; 32],
    }
}
