//! NVMe, SRP, iSER and SDP, whose headers have fixed sizes.

use super::{Step, Walk};
use crate::storage::*;

const SMALLEST_BLOCK: u32 = 512;

impl NvmeOpcode {
    /// Whether the command's last dwords are an [`NvmeRw`].
    fn has_range(self) -> bool {
        let ranged = [Self::READ, Self::WRITE, Self::COMPARE, Self::VERIFY, Self::WRITE_ZEROES];
        ranged.contains(&self) || [Self::WRITE_UNCORRECTABLE, Self::ZONE_APPEND].contains(&self)
    }
}

impl NvmeSglType {
    fn is_keyed(self) -> bool {
        self.0 >> 4 == Self::KEYED.0 >> 4
    }
}

/// Guesses the queue of a command, while no REQ or completion has named it.
fn looks_like_admin(command: &[u8]) -> Option<bool> {
    let (start, sgl) = (Nvme::view(command)?, NvmeKeyedSgl::view(command.get(Nvme::SIZE..)?)?);
    let log = NvmeLog::view(command.get(Nvme::SIZE + NvmeKeyedSgl::SIZE..)?)?;
    let names_namespace = !matches!(start.nsid(), 0 | u32::MAX);
    let is_whole_log = log.numd().checked_add(1) == Some(sgl.len() / 4);
    Some(match start.opcode() {
        NvmeOpcode::READ => !names_namespace || is_whole_log || sgl.len() < SMALLEST_BLOCK,
        NvmeOpcode::FLUSH => false,
        opcode => opcode.name().is_none() || !names_namespace,
    })
}

impl Walk<'_, '_> {
    pub(super) fn nvme(&mut self, queue: Option<u16>) -> Step {
        if self.bytes.len() == NvmeCqe::SIZE {
            return self.pass(NvmeCqe::LAYOUT);
        }
        let is_admin = queue.map(|queue| queue == 0).or_else(|| looks_like_admin(self.bytes));
        let dwords = if self.peek::<NvmeFabrics>()?.opcode() == NvmeFabrics::default().opcode() {
            match self.take::<NvmeFabrics>()?.fctype() {
                NvmeFabricsType::CONNECT => NvmeConnect::LAYOUT,
                NvmeFabricsType::PROPERTY_GET | NvmeFabricsType::PROPERTY_SET => {
                    NvmeProperty::LAYOUT
                }
                _ => NvmeCdw::LAYOUT,
            }
        } else if is_admin == Some(true) {
            match self.take::<NvmeAdmin>()?.opcode() {
                NvmeAdminOpcode::IDENTIFY => NvmeIdentify::LAYOUT,
                NvmeAdminOpcode::GET_LOG_PAGE => NvmeLog::LAYOUT,
                NvmeAdminOpcode::GET_FEATURES | NvmeAdminOpcode::SET_FEATURES => {
                    NvmeFeatures::LAYOUT
                }
                _ => NvmeCdw::LAYOUT,
            }
        } else if self.take::<Nvme>()?.opcode().has_range() {
            NvmeRw::LAYOUT
        } else {
            NvmeCdw::LAYOUT
        };
        let sgl = self.peek::<NvmeSgl>()?;
        self.pass(if sgl.r#type().is_keyed() { NvmeKeyedSgl::LAYOUT } else { NvmeSgl::LAYOUT })?;
        self.pass(dwords)?;
        match sgl.r#type() {
            NvmeSglType::LAST_SEGMENT_IN_CAPSULE => {
                self.skip(usize::try_from(sgl.offset()).unwrap_or(usize::MAX))?;
                self.pass_many(NvmeKeyedSgl::LAYOUT, sgl.len() as usize / NvmeKeyedSgl::SIZE)
            }
            NvmeSglType::IN_CAPSULE if dwords == NvmeConnect::LAYOUT && sgl.offset() == 0 => {
                self.pass_if_there(NvmeConnectData::LAYOUT)
            }
            _ => Ok(()),
        }
    }

    fn cdb(&mut self) -> Step {
        type Op = ScsiOpcode;
        let layout = match self.peek::<ScsiCdb>()?.opcode() {
            Op::READ6 | Op::WRITE6 => ScsiRw6::LAYOUT,
            Op::READ10 | Op::WRITE10 | Op::VERIFY10 | Op::WRITE_AND_VERIFY10 => ScsiRw10::LAYOUT,
            Op::WRITE_SAME10 | Op::SYNCHRONIZE_CACHE10 => ScsiRw10::LAYOUT,
            Op::READ12 | Op::WRITE12 => ScsiRw12::LAYOUT,
            Op::READ16 | Op::WRITE16 | Op::VERIFY16 | Op::WRITE_AND_VERIFY16 => ScsiRw16::LAYOUT,
            Op::WRITE_SAME16 | Op::SYNCHRONIZE_CACHE16 | Op::COMPARE_AND_WRITE => ScsiRw16::LAYOUT,
            Op::INQUIRY => ScsiInquiry::LAYOUT,
            _ => ScsiCdb::LAYOUT,
        };
        self.pass(layout)
    }

    fn sense(&mut self, len: usize) -> Step {
        let end = self.at.saturating_add(len);
        let layout = match self.rest().first().map(|code| code & 0x7e) {
            Some(0x70) => Some(ScsiSense::LAYOUT),
            Some(0x72) => Some(ScsiDescriptorSense::LAYOUT),
            _ => None,
        };
        layout.filter(|layout| layout.size() <= len).map_or(Ok(()), |layout| self.pass(layout))?;
        self.skip_to(end)
    }

    pub(super) fn srp(&mut self) -> Step {
        match self.peek::<SrpControl>()?.opcode() {
            SrpOpcode::CMD => {
                let command = self.take::<SrpCmd>()?;
                self.cdb()?;
                self.skip(usize::from(command.add_cdb_len() & !3))?;
                self.srp_buffer(command.data_out_fmt(), command.data_out_desc_cnt())?;
                self.srp_buffer(command.data_in_fmt(), command.data_in_desc_cnt())
            }
            SrpOpcode::RSP => {
                let response = self.take::<SrpRsp>()?;
                if response.response_valid() {
                    let end = self.at.saturating_add(response.resp_data_len() as usize);
                    self.pass(SrpResponseData::LAYOUT)?;
                    self.skip_to(end)?;
                }
                self.sense(if response.sense_valid() {
                    response.sense_data_len() as usize
                } else {
                    0
                })
            }
            SrpOpcode::TSK_MGMT => self.pass(SrpTskMgmt::LAYOUT),
            opcode if opcode.name().is_some() => self.pass(SrpControl::LAYOUT),
            _ => Ok(()),
        }
    }

    fn srp_buffer(&mut self, format: SrpFormat, copies: u8) -> Step {
        match format {
            SrpFormat::DIRECT => self.pass(SrpDirect::LAYOUT),
            SrpFormat::INDIRECT => {
                self.pass(SrpIndirect::LAYOUT)?;
                self.pass_many(SrpDirect::LAYOUT, copies.into())
            }
            SrpFormat::IMMEDIATE => self.pass(SrpImmediate::LAYOUT),
            _ => Ok(()),
        }
    }

    pub(super) fn iser(&mut self) -> Step {
        match self.peek::<IserHello>()?.opcode() {
            IserOpcode::CONTROL => self.pass(Iser::LAYOUT)?,
            IserOpcode::HELLO | IserOpcode::HELLO_REPLY => return self.pass(IserHello::LAYOUT),
            _ => return Ok(()),
        }
        match self.peek::<Iscsi>()?.opcode() {
            IscsiOpcode::SCSI_COMMAND => self.pass(IscsiCmd::LAYOUT).and_then(|()| self.cdb()),
            IscsiOpcode::SCSI_RESPONSE => {
                if self.take::<IscsiRsp>()?.data_len() == 0 {
                    return Ok(());
                }
                let len = self.take::<IscsiSense>()?.len();
                self.sense(len.into())
            }
            IscsiOpcode::LOGIN | IscsiOpcode::LOGIN_RESPONSE => self.pass(IscsiLogin::LAYOUT),
            _ => self.pass(Iscsi::LAYOUT),
        }
    }

    pub(super) fn sdp(&mut self) -> Step {
        match self.take::<Sdp>()?.mid() {
            SdpMessage::HELLO => self.pass(SdpHello::LAYOUT),
            SdpMessage::HELLO_ACK => self.pass(SdpHelloAck::LAYOUT),
            SdpMessage::SRC_AVAIL => self.pass(SdpSrcAvail::LAYOUT),
            SdpMessage::SINK_AVAIL => self.pass(SdpSinkAvail::LAYOUT),
            SdpMessage::RDMA_RD_COMPL | SdpMessage::RDMA_WR_COMPL => self.pass(SdpSize::LAYOUT),
            SdpMessage::CH_RCV_BUF | SdpMessage::CH_RCV_BUF_ACK => self.pass(SdpSize::LAYOUT),
            _ => Ok(()),
        }
    }
}
