//! NVMe over Fabrics: a command is tied to its completion by `cid`.

use ibraw_check::messages::Message;
use ibraw_packets::storage::*;

use super::{Dialect, Fault, Headers, check_inline, name_or};
use crate::queue::{Buffer, Command, Queue, Region};
use crate::{Io, Place};

const COMMAND_SIZE: u64 = (Nvme::SIZE + NvmeSgl::SIZE + NvmeCdw::SIZE) as u64;

#[derive(Debug)]
pub(super) struct NvmeOf(pub(super) Service);

impl Dialect for NvmeOf {
    fn send(&mut self, queue: &mut Queue, message: &Message, bytes: &[u8]) -> Result<(), Fault> {
        if message.len == NvmeCqe::SIZE as u64
            && let Some(completion) = NvmeCqe::view(bytes)
        {
            self.complete(queue, message, completion);
            return Ok(());
        }
        let headers = Headers::of(self.0, bytes)?;
        // The three kinds of command agree on where `cid` is.
        let Some(start) = Nvme::view(bytes) else {
            return Err(Fault::Unplaced);
        };
        let mut command = Command::new(Io::new(message, ""));
        describe(&mut command, &headers);
        if self.0.nvme_queue.is_none() {
            command.request.insert_from(0, &message.data, 0..COMMAND_SIZE);
        }
        command.io.bytes = headers.all().map(|sgl: &NvmeKeyedSgl| u64::from(sgl.len())).sum();
        if let Some(sgl) =
            headers.get::<NvmeSgl>().filter(|sgl| sgl.r#type() == NvmeSglType::IN_CAPSULE)
        {
            let (at, len) = (sgl.offset().saturating_add(COMMAND_SIZE), sgl.len().into());
            check_inline(message, "nvme_sgl", at, len)?;
            command.io.data.insert_from(0, &message.data, at..at.saturating_add(len));
            command.io.bytes = len;
        }
        let tag = queue.begin(start.cid().into(), message, command);
        for sgl in headers.all::<NvmeKeyedSgl>() {
            queue.advertise(
                tag,
                Buffer::Data,
                Region { rkey: sgl.rkey(), va: sgl.va(), len: sgl.len() },
            );
        }
        Ok(())
    }
}

impl NvmeOf {
    fn complete(&mut self, queue: &mut Queue, message: &Message, completion: &NvmeCqe) {
        self.0.learn(completion.as_bytes());
        queue.summary.service = Some(self.0);
        let Some(mut command) = queue.take(completion.cid().into(), message) else { return };
        // Its opcode was read before the queue was known.
        let request = std::mem::take(&mut command.request);
        if request.end() > 0
            && let Ok(headers) = Headers::of(self.0, &request.head())
        {
            describe(&mut command, &headers);
        }
        let status = completion.status();
        // As the specification's 15 bits have it, and Linux prints it.
        let flags = u32::from(completion.dnr()) << 3 | u32::from(completion.more()) << 2;
        let code = (flags | u32::from(completion.crd())) << 11 | u32::from(status.0);
        command.io.set_status(status == NvmeStatus::SUCCESS, status.name(), code);
        for (is_set, words) in [(completion.more(), ", more"), (completion.dnr(), ", do not retry")]
        {
            if is_set {
                command.io.status += words;
            }
        }
        queue.finish(command, message);
    }
}

fn describe(command: &mut Command, headers: &Headers<'_>) {
    let io = &mut command.io;
    if let Some(fctype) = headers.get().map(NvmeFabrics::fctype) {
        io.op = name_or(fctype.name(), "fabrics", fctype.0);
    } else if let Some(opcode) = headers.get().map(NvmeAdmin::opcode) {
        io.op = name_or(opcode.name(), "admin", opcode.0);
        command.waits_for_event = opcode == NvmeAdminOpcode::ASYNC_EVENT_REQUEST;
    } else if let Some(opcode) = headers.get().map(Nvme::opcode) {
        io.op = name_or(opcode.name(), "opcode", opcode.0);
    }
    let range = headers.get::<NvmeRw>();
    io.place = range.map(|range| Place::Lba(range.slba()));
    io.blocks = range.map(|range| u64::from(range.nlb()) + 1);
    let namespace = headers.get().map(Nvme::nsid).filter(|nsid| *nsid != 1);
    io.detail = (namespace.map(|nsid| format!("nsid={nsid}")))
        .or_else(|| headers.get().map(|own: &NvmeConnect| format!("qid={}", own.qid())))
        .or_else(|| headers.get().map(|own: &NvmeProperty| format!("property={:#x}", own.offset())))
        .or_else(|| headers.get().map(|own: &NvmeIdentify| format!("cns={:#x}", own.cns())))
        .or_else(|| headers.get().map(|own: &NvmeLog| format!("lid={:#x}", own.lid())))
        .or_else(|| headers.get().map(|own: &NvmeFeatures| format!("fid={:#x}", own.fid())))
        .unwrap_or_default();
}
