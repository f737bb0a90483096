//! The list of the storage headers, with what the builder must know to put them in a message.

use super::*;
use crate::layout::{FieldPath, Layout, Slot};

/// A header, and what naming it brings along.
#[cfg_attr(not(feature = "std"), allow(dead_code, reason = "only the builder reads it all"))]
pub(crate) struct Part {
    pub(crate) layout: &'static Layout,
    /// The headers that it needs. Each is added unless another of its rank is there.
    pub(crate) needs: &'static [&'static Layout],
    /// What it says about fields of other headers.
    pub(crate) implies: &'static [(FieldPath, u128)],
}

macro_rules! ranks {
    ($([$($header:ident $(+ $needed:ident)* $({$($owner:ident::$field:ident = $value:expr),+})?),+],)+) => {
        &[$(&[$(Part {
            layout: $header::LAYOUT,
            needs: &[$($needed::LAYOUT),*],
            implies: &[$($(($owner::$field.path(), $value as u128)),+)?],
        }),+]),+]
    };
}

/// Each protocol's headers in wire order. Those of one rank are alternatives, or can come in any
/// order, and keep the order in which they are named.
#[rustfmt::skip]
static RANKS: &[(Option<Protocol>, &[&[Part]])] = &[
    (Some(Protocol::Nvme), ranks![
        [NvmeCmReq, NvmeCmRep, NvmeCmRej, NvmeCqe],
        [Nvme + NvmeKeyedSgl + NvmeCdw, NvmeAdmin + NvmeKeyedSgl + NvmeCdw, NvmeFabrics + NvmeKeyedSgl + NvmeCdw],
        [NvmeSgl + Nvme, NvmeKeyedSgl + Nvme],
        [
            NvmeRw + Nvme,
            NvmeConnect + NvmeFabrics { NvmeFabrics::FCTYPE = NvmeFabricsType::CONNECT.0 },
            NvmeProperty + NvmeFabrics,
            NvmeIdentify + NvmeAdmin { NvmeAdmin::OPCODE = NvmeAdminOpcode::IDENTIFY.0 },
            NvmeLog + NvmeAdmin { NvmeAdmin::OPCODE = NvmeAdminOpcode::GET_LOG_PAGE.0 },
            NvmeFeatures + NvmeAdmin { NvmeAdmin::OPCODE = NvmeAdminOpcode::GET_FEATURES.0 },
            NvmeCdw + Nvme
        ],
        [NvmeConnectData],
    ]),
    (Some(Protocol::Srp), ranks![
        [SrpLoginReq, SrpLoginRdma, SrpLoginRsp, SrpLoginRej, SrpCmd + ScsiCdb, SrpRsp, SrpTskMgmt, SrpControl],
        [SrpResponseData + SrpRsp { SrpRsp::RESPONSE_VALID = 1, SrpRsp::RESP_DATA_LEN = SrpResponseData::SIZE }],
    ]),
    (Some(Protocol::Iser), ranks![
        [IserCm, IserHello, Iser + Iscsi],
        [IscsiCmd + Iser + ScsiCdb, IscsiRsp + Iser, IscsiLogin + Iser, Iscsi + Iser],
        [IscsiSense + IscsiRsp],
    ]),
    // SRP and iSER share these.
    (None, ranks![
        [ScsiCdb, ScsiRw6, ScsiRw10, ScsiRw12, ScsiRw16, ScsiInquiry],
        [
            ScsiSense { SrpRsp::SENSE_VALID = 1, SrpRsp::SENSE_DATA_LEN = ScsiSense::SIZE },
            ScsiDescriptorSense { SrpRsp::SENSE_VALID = 1, SrpRsp::SENSE_DATA_LEN = ScsiDescriptorSense::SIZE }
        ],
    ]),
    (Some(Protocol::Srp), ranks![
        [SrpIndirect + SrpCmd, SrpDirect + SrpCmd, SrpImmediate + SrpCmd { SrpCmd::DATA_OUT_FMT = SrpFormat::IMMEDIATE.0 }],
    ]),
    (Some(Protocol::Nfs), ranks![
        [RpcRdmaCm, RpcRdma],
        [RpcRdmaError + RpcRdma { RpcRdma::TYPE = RpcRdmaType::ERROR.0 }, RpcRdmaRead + RpcRdmaReadEnd],
        [RpcRdmaReadEnd + RpcRdma + RpcRdmaWriteEnd],
        [RpcRdmaWrite + RpcRdmaWriteEnd, RpcRdmaSegment + RpcRdmaWrite],
        [RpcRdmaWriteEnd + RpcRdmaReadEnd + RpcRdmaNoReply],
        [RpcRdmaReply + RpcRdmaWriteEnd, RpcRdmaNoReply + RpcRdmaWriteEnd],
        [RpcRdmaReplySegment + RpcRdmaReply],
        [RpcCall + RpcRdmaNoReply + Nfs3 + RpcCred + RpcVerf, RpcReply + RpcRdmaNoReply + RpcVerf + RpcAccept],
        [Nfs3 + RpcCall, RpcProcedure + RpcCall],
        [RpcCred + RpcCall],
        [RpcAuthSys + RpcCred { RpcCred::FLAVOR = RpcAuthFlavor::SYS.0, RpcCred::LEN = RpcAuthSys::SIZE }],
        [RpcVerf + RpcCall],
        [RpcAccept + RpcReply],
        [NfsReply + RpcAccept],
        [Nfs4Tag + RpcCall],
        [
            Nfs4Compound + Nfs4Tag + RpcProcedure { RpcCall::VERSION = 4, RpcProcedure::NUMBER = 1 },
            Nfs4Results + NfsReply + Nfs4Tag
        ],
        [
            NfsFh + RpcCall, NfsName + RpcCall, Nfs3Range + RpcCall, Nfs3Write + RpcCall,
            Nfs4Op + Nfs4Compound, Nfs4Read + Nfs4Compound, Nfs4Write + Nfs4Compound,
            Nfs4Result + Nfs4Results, NfsReadResult + NfsReply, NfsWriteResult + NfsReply, Xdr
        ],
    ]),
    (Some(Protocol::Smb), ranks![
        [SmbdNegotiateReq, SmbdNegotiateRsp, Smbd],
        [SmbdPadding + Smbd { Smbd::DATA_OFFSET = Smbd::SIZE + SmbdPadding::SIZE }],
        [Smb2 + SmbdPadding],
        [
            Smb2Create + Smb2 { Smb2::COMMAND = Smb2Command::CREATE.0 },
            Smb2Read + Smb2 { Smb2::COMMAND = Smb2Command::READ.0 },
            Smb2Write + Smb2 { Smb2::COMMAND = Smb2Command::WRITE.0 },
            Smb2ReadRsp + Smb2 { Smb2::COMMAND = Smb2Command::READ.0, Smb2::RESPONSE = 1 },
            Smb2WriteRsp + Smb2 { Smb2::COMMAND = Smb2Command::WRITE.0, Smb2::RESPONSE = 1 }
        ],
        [SmbdBuffer + Smb2Read],
    ]),
    (Some(Protocol::Sdp), ranks![
        [Sdp],
        [
            SdpHello + Sdp { Sdp::MID = SdpMessage::HELLO.0 },
            SdpHelloAck + Sdp { Sdp::MID = SdpMessage::HELLO_ACK.0 },
            SdpSrcAvail + Sdp { Sdp::MID = SdpMessage::SRC_AVAIL.0 },
            SdpSinkAvail + Sdp { Sdp::MID = SdpMessage::SINK_AVAIL.0 },
            SdpSize + Sdp { Sdp::MID = SdpMessage::RDMA_RD_COMPL.0 }
        ],
    ]),
];

/// A header's row of [`RANKS`].
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "std"), allow(dead_code, reason = "only the builder reads it all"))]
pub(crate) struct Entry {
    pub(crate) protocol: Option<Protocol>,
    pub(crate) rank: usize,
    pub(crate) part: &'static Part,
}

fn entries() -> impl Iterator<Item = Entry> + Clone {
    let ranks =
        RANKS.iter().flat_map(|(protocol, ranks)| ranks.iter().map(|parts| (*protocol, *parts)));
    ranks.enumerate().flat_map(|(rank, (protocol, parts))| {
        parts.iter().map(move |part| Entry { protocol, rank, part })
    })
}

/// Every storage header.
pub(crate) fn layouts() -> impl Iterator<Item = &'static Layout> + Clone {
    entries().map(|entry| entry.part.layout)
}

#[inline]
pub(crate) fn entry_of(layout: &Layout) -> Option<Entry> {
    (layout.slot == Slot::SHARED).then(|| entries().find(|entry| entry.part.layout == layout))?
}

/// Whether some header implies a value for this field.
#[cfg(feature = "std")]
pub(crate) fn is_implied(field: FieldPath) -> bool {
    entries().flat_map(|entry| entry.part.implies).any(|(path, _)| *path == field)
}

impl Layout {
    /// Whether it is a header of a [storage protocol](crate::storage).
    #[inline]
    pub fn is_storage(&self) -> bool {
        entry_of(self).is_some()
    }
}
