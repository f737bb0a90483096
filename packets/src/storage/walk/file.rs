//! RPC-over-RDMA with NFS v3, and SMB Direct with SMB2.

use super::{Step, Walk};
use crate::storage::*;

const WORD: usize = 4;
/// Bytes in NFS v3's `fattr3` and `wcc_attr`.
const ATTRIBUTES: usize = 84;
const OLD_ATTRIBUTES: usize = 24;
/// Where an RPCSEC_GSS credential names its service, and the one that only authenticates.
const GSS_SERVICE_AT: usize = 12;
const GSS_PLAIN: u32 = 1;
/// Where SMB Direct's data usually starts.
const DATA_AT: usize = Smbd::SIZE + SmbdPadding::SIZE;

/// What an RPC message does not say of itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RpcContext {
    /// For a reply, the NFS version of its call.
    pub nfs_version: Option<u32>,
    /// For a reply of NFS v3, the procedure of its call.
    pub procedure: Option<Nfs3Procedure>,
    /// Whether a READ's or WRITE's data is in a chunk, and so not in the message.
    pub data_in_chunk: bool,
}

impl Walk<'_, '_> {
    pub(super) fn word(&mut self) -> Step<u32> {
        self.skip(WORD)?;
        Ok(Xdr::view(&self.bytes[self.at - WORD..]).map_or(0, Xdr::word))
    }

    /// Steps over XDR bytes and their padding.
    pub(super) fn padded(&mut self, len: u32) -> Step {
        self.skip((len as usize).checked_next_multiple_of(WORD).unwrap_or(usize::MAX))
    }

    pub(super) fn rpc_over_rdma(&mut self, nfs_version: Option<u32>) -> Step {
        let header = self.take::<RpcRdma>()?;
        match header.r#type() {
            RpcRdmaType::ERROR => return self.pass(RpcRdmaError::LAYOUT),
            RpcRdmaType::MSG | RpcRdmaType::NOMSG if header.version() == 1 => {}
            _ => return Ok(()),
        }
        let (mut has_read_data, mut has_write_chunk) = (false, false);
        while self.peek::<RpcRdmaReadEnd>()?.present() != 0 {
            has_read_data |= self.take::<RpcRdmaRead>()?.position() != 0;
        }
        self.pass(RpcRdmaReadEnd::LAYOUT)?;
        while self.peek::<RpcRdmaWriteEnd>()?.present() != 0 {
            let segments = self.take::<RpcRdmaWrite>()?.segments();
            self.pass_many(RpcRdmaSegment::LAYOUT, segments as usize)?;
            has_write_chunk |= segments > 0;
        }
        self.pass(RpcRdmaWriteEnd::LAYOUT)?;
        if self.peek::<RpcRdmaNoReply>()?.present() == 0 {
            self.pass(RpcRdmaNoReply::LAYOUT)?;
        } else {
            let segments = self.take::<RpcRdmaReply>()?.segments();
            self.pass_many(RpcRdmaReplySegment::LAYOUT, segments as usize)?;
        }
        if header.r#type() == RpcRdmaType::NOMSG {
            return Ok(());
        }
        let data_in_chunk = if self.is_reply()? { has_write_chunk } else { has_read_data };
        self.rpc(RpcContext { nfs_version, procedure: None, data_in_chunk })
    }

    fn is_reply(&self) -> Step<bool> {
        Ok(self.peek::<RpcReply>()?.r#type() == RpcReply::default().r#type())
    }

    pub(super) fn rpc(&mut self, context: RpcContext) -> Step {
        if self.is_reply()? { self.rpc_reply(context) } else { self.rpc_call(context) }
    }

    fn verifier(&mut self) -> Step {
        let len = self.take::<RpcVerf>()?.len();
        self.padded(len)
    }

    fn rpc_call(&mut self, context: RpcContext) -> Step {
        let version = self.take::<RpcCall>()?.nfs_version();
        let procedure = match version {
            Some(3) => self.take::<Nfs3>()?.procedure(),
            _ => Nfs3Procedure(self.take::<RpcProcedure>()?.number()),
        };
        let credential = self.take::<RpcCred>()?;
        // GSS's integrity and privacy services wrap the arguments.
        let service = self.rest().get(GSS_SERVICE_AT..).and_then(Xdr::view).map(Xdr::word);
        let is_wrapped = credential.flavor() == RpcAuthFlavor::GSS && service != Some(GSS_PLAIN);
        if (credential.flavor(), credential.len() as usize)
            == (RpcAuthFlavor::SYS, RpcAuthSys::SIZE)
        {
            self.pass(RpcAuthSys::LAYOUT)?;
        } else {
            self.padded(credential.len())?;
        }
        self.verifier()?;
        match version {
            _ if procedure == Nfs3Procedure::NULL || is_wrapped => Ok(()),
            Some(3) => self.nfs3_call(procedure, context.data_in_chunk),
            Some(4) => self.nfs4_call(context.data_in_chunk),
            _ => Ok(()),
        }
    }

    pub(super) fn file_handle(&mut self) -> Step {
        let len = self.take::<NfsFh>()?.len();
        self.padded(len)
    }

    pub(super) fn file_name(&mut self) -> Step {
        let len = self.take::<NfsName>()?.len();
        self.padded(len)
    }

    fn nfs3_call(&mut self, procedure: Nfs3Procedure, data_in_chunk: bool) -> Step {
        type Op = Nfs3Procedure;
        self.file_handle()?;
        match procedure {
            Op::READ | Op::COMMIT => self.pass(Nfs3Range::LAYOUT),
            Op::WRITE => {
                self.pass(Nfs3Range::LAYOUT)?;
                let len = self.take::<Nfs3Write>()?.len();
                self.padded(if data_in_chunk { 0 } else { len })
            }
            Op::LOOKUP | Op::CREATE | Op::MKDIR | Op::SYMLINK | Op::MKNOD => self.file_name(),
            Op::REMOVE | Op::RMDIR | Op::RENAME => self.file_name(),
            _ => Ok(()),
        }
    }

    fn rpc_reply(&mut self, context: RpcContext) -> Step {
        if self.take::<RpcReply>()?.denied() != 0 {
            return Ok(());
        }
        self.verifier()?;
        if self.take::<RpcAccept>()?.status() != RpcAcceptStatus::SUCCESS || self.rest().is_empty()
        {
            return Ok(());
        }
        let status = self.take::<NfsReply>()?.status();
        match context.procedure.filter(|_| status == NfsStatus::OK) {
            _ if context.nfs_version == Some(4) => self.nfs4_reply(context.data_in_chunk),
            Some(Nfs3Procedure::READ) => {
                self.optional(ATTRIBUTES)?;
                // The count repeats the data's length.
                self.word()?;
                self.pass(NfsReadResult::LAYOUT)
            }
            Some(Nfs3Procedure::WRITE) => {
                self.optional(OLD_ATTRIBUTES)?;
                self.optional(ATTRIBUTES)?;
                self.pass(NfsWriteResult::LAYOUT)
            }
            _ => Ok(()),
        }
    }

    fn optional(&mut self, len: usize) -> Step {
        let is_present = self.word()? != 0;
        self.skip(if is_present { len } else { 0 })
    }

    pub(super) fn smb_direct(&mut self) -> Step {
        // Nothing marks the negotiation, but no Data Transfer has these lengths with these values.
        let request = self.peek::<SmbdNegotiateReq>()?;
        if request.min_version() == SmbdNegotiateReq::default().min_version() {
            let has_data = self.peek::<Smbd>()?.data_offset() as usize == DATA_AT;
            match self.bytes.len() {
                SmbdNegotiateReq::SIZE if request.credits_requested() > 0 => {
                    return self.pass(SmbdNegotiateReq::LAYOUT);
                }
                SmbdNegotiateRsp::SIZE if !has_data => return self.pass(SmbdNegotiateRsp::LAYOUT),
                _ => {}
            }
        }
        let header = self.take::<Smbd>()?;
        if header.data_len() == 0 {
            return Ok(());
        }
        if header.data_offset() as usize == DATA_AT {
            self.pass(SmbdPadding::LAYOUT)?;
        }
        self.skip_to(header.data_offset() as usize)?;
        self.smb2()
    }

    pub(super) fn smb2(&mut self) -> Step {
        let magic = Smb2::default().protocol_id().to_be_bytes();
        while self.rest().starts_with(&magic) {
            let start = self.at;
            let header = self.take::<Smb2>()?;
            let succeeded = header.status() == NtStatus::SUCCESS;
            let (channel, offset, len) = match (header.command(), header.response()) {
                (Smb2Command::READ, false) => self.take::<Smb2Read>().map(|read| {
                    (read.channel(), read.channel_info_offset(), read.channel_info_len())
                })?,
                (Smb2Command::WRITE, false) => self.take::<Smb2Write>().map(|write| {
                    (write.channel(), write.channel_info_offset(), write.channel_info_len())
                })?,
                (command, is_response) => {
                    match command {
                        Smb2Command::CREATE if !is_response => self.pass(Smb2Create::LAYOUT)?,
                        Smb2Command::READ if succeeded => self.pass(Smb2ReadRsp::LAYOUT)?,
                        Smb2Command::WRITE if succeeded => self.pass(Smb2WriteRsp::LAYOUT)?,
                        _ => {}
                    }
                    (0, 0, 0)
                }
            };
            if channel != 0 {
                self.skip_to(start + usize::from(offset))?;
                self.pass_many(SmbdBuffer::LAYOUT, usize::from(len) / SmbdBuffer::SIZE)?;
            }
            if header.next_command() == 0 {
                break;
            }
            self.skip_to(start.saturating_add(header.next_command() as usize))?;
        }
        Ok(())
    }
}
