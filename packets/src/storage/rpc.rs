//! RPC-over-RDMA version 1 (RFC 8166), and the RPC message (RFC 5531) after its chunk lists.

use crate::layout::{Hex, layout, open_enum};

open_enum! {
    /// A type of RPC-over-RDMA message.
    RpcRdmaType(u32) {
        MSG = 0,
        NOMSG = 1,
        MSGP = 2,
        DONE = 3,
        ERROR = 4,
    }

    /// Why an RPC-over-RDMA header is refused.
    RpcRdmaErrorCode(u32) {
        ERR_VERS = 1,
        ERR_CHUNK = 2,
    }

    /// Whether an accepted call was carried out.
    RpcAcceptStatus(u32) {
        SUCCESS = 0,
        PROG_UNAVAIL = 1,
        PROG_MISMATCH = 2,
        PROC_UNAVAIL = 3,
        GARBAGE_ARGS = 4,
        SYSTEM_ERR = 5,
    }

    /// A kind of RPC credential.
    RpcAuthFlavor(u32) {
        NONE = 0,
        SYS = 1,
        SHORT = 2,
        GSS = 6,
        TLS = 7,
    }
}

layout! {
    /// RPC-over-RDMA's private data in a CM REQ or REP (RFC 8797).
    RpcRdmaCm[8] as "rpcrdma_cm" {
        /// Marks the format.
        magic: Hex<u32> [0; 32] = 0xf6ab_0e18,
        /// The format's version.
        version: u8 [32; 8] = 1,
        reserved: Hex<u8> [40; 7],
        /// SEND with Invalidate is supported.
        remote_invalidate: bool [47; 1],
        /// The longest inline message to send, in KiB less one.
        send_size: u8 [48; 8],
        /// The longest to receive, likewise.
        receive_size: u8 [56; 8],
    }

    /// The fixed start of an RPC-over-RDMA header.
    RpcRdma[16] as "rpcrdma" {
        /// Transaction identifier, which ties a reply to its call.
        xid: Hex<u32> [0; 32],
        /// Protocol version.
        version: u32 [32; 32] = 1,
        /// Credits asked for or granted.
        credits: u32 [64; 32] = 1,
        /// `msg` has the RPC message inline, `nomsg` in a chunk.
        r#type: RpcRdmaType [96; 32],
    }

    /// A piece of memory in an RPC-over-RDMA write chunk.
    RpcRdmaSegment[16] as "rpcrdma_segment" repeats {
        /// Remote key.
        rkey | handle: Hex<u32> [0; 32],
        /// Bytes of memory; in a reply, bytes written.
        len | length: u32 [32; 32],
        /// Virtual address.
        va | offset: Hex<u64> [64; 64],
    }

    /// An entry of RPC-over-RDMA's read list.
    RpcRdmaRead[24] as "rpcrdma_read" repeats {
        /// 1 if an entry follows, 0 if none does.
        present: u32 [0; 32] = 1,
        /// Where its bytes belong in the RPC message; 0 if they are the message.
        position: u32 [32; 32],
        /// The memory.
        segment: RpcRdmaSegment [64; 128],
    }

    /// The end of RPC-over-RDMA's read list.
    RpcRdmaReadEnd[4] as "rpcrdma_read_end" {
        /// 1 if an entry follows, 0 if none does.
        present: u32 [0; 32] = 0,
    }

    /// A chunk of RPC-over-RDMA's write list. Its segments follow.
    RpcRdmaWrite[8] as "rpcrdma_write" repeats {
        /// 1 if an entry follows, 0 if none does.
        present: u32 [0; 32] = 1,
        /// How many segments it has.
        segments: u32 [32; 32] = 1,
    }

    /// The end of RPC-over-RDMA's write list.
    RpcRdmaWriteEnd[4] as "rpcrdma_write_end" {
        /// 1 if an entry follows, 0 if none does.
        present: u32 [0; 32] = 0,
    }

    /// RPC-over-RDMA's reply chunk. Its segments follow.
    RpcRdmaReply[8] as "rpcrdma_reply" {
        /// 1 if an entry follows, 0 if none does.
        present: u32 [0; 32] = 1,
        /// How many segments it has.
        segments: u32 [32; 32] = 1,
    }

    /// A piece of memory in RPC-over-RDMA's reply chunk.
    RpcRdmaReplySegment[16] as "rpcrdma_reply_segment" repeats {
        /// The memory.
        segment: RpcRdmaSegment [0; 128],
    }

    /// Stands in an RPC-over-RDMA header that has no reply chunk.
    RpcRdmaNoReply[4] as "rpcrdma_no_reply" {
        /// 1 if an entry follows, 0 if none does.
        present: u32 [0; 32] = 0,
    }

    /// The body of an RPC-over-RDMA error.
    RpcRdmaError[4] as "rpcrdma_error" {
        /// What was wrong.
        code: RpcRdmaErrorCode [0; 32] = 2,
    }

    /// An RPC call, up to its procedure.
    RpcCall[20] as "rpc_call" {
        /// Transaction identifier, which ties a reply to its call.
        xid: Hex<u32> [0; 32],
        /// 0 marks a call.
        r#type: u32 [32; 32],
        /// RPC's own version.
        rpc_version: u32 [64; 32] = 2,
        /// The program: 100003 is NFS.
        program: u32 [96; 32] = 100_003,
        /// The program's version.
        version: u32 [128; 32] = 3,
    }

    /// The procedure of an RPC call that is not NFS v3's.
    RpcProcedure[4] as "rpc_procedure" {
        /// The procedure. NFS v4 has 0 for NULL and 1 for COMPOUND.
        number: u32 [0; 32],
    }

    /// The start of an RPC call's credential.
    RpcCred[8] as "rpc_cred" {
        /// Its kind.
        flavor: RpcAuthFlavor [0; 32],
        /// Bytes in its body.
        len: u32 [32; 32],
    }

    /// The body of an AUTH_SYS credential with no machine name and no further groups.
    RpcAuthSys[20] as "rpc_auth_sys" {
        /// Any number.
        stamp: Hex<u32> [0; 32],
        /// Bytes in the machine's name.
        name_len: u32 [32; 32],
        /// User.
        uid: u32 [64; 32],
        /// Group.
        gid: u32 [96; 32],
        /// How many further groups follow.
        groups: u32 [128; 32],
    }

    /// The start of an RPC message's verifier.
    RpcVerf[8] as "rpc_verf" {
        /// Its kind.
        flavor: RpcAuthFlavor [0; 32],
        /// Bytes in its body.
        len: u32 [32; 32],
    }

    /// An RPC reply, up to its verifier.
    RpcReply[12] as "rpc_reply" {
        /// Transaction identifier, which ties a reply to its call.
        xid: Hex<u32> [0; 32],
        /// 1 marks a reply.
        r#type: u32 [32; 32] = 1,
        /// 1 if the RPC version or the credential is refused.
        denied: u32 [64; 32],
    }

    /// The status of an RPC reply that is not denied.
    RpcAccept[4] as "rpc_accept" {
        /// Whether the call was carried out.
        status: RpcAcceptStatus [0; 32],
    }

    /// Any word of XDR, for composing arguments that have no header.
    Xdr[4] as "xdr" repeats {
        /// The word.
        word: Hex<u32> [0; 32],
    }
}
