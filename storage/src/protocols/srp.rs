//! SRP: a request is tied to its response by `tag`.

use ibraw_check::messages::Message;
use ibraw_packets::storage::*;

use super::{Dialect, Fault, Headers, check_inline, name_or, scsi};
use crate::Io;
use crate::queue::{Buffer, Command, Queue, Region, Tag};

#[derive(Debug)]
pub(super) struct Srp;

fn region(descriptor: &SrpDirect) -> Region {
    Region { rkey: descriptor.rkey(), va: descriptor.va(), len: descriptor.len() }
}

impl Dialect for Srp {
    fn send(&mut self, queue: &mut Queue, message: &Message, bytes: &[u8]) -> Result<(), Fault> {
        let headers = Headers::of(Service::new(Protocol::Srp), bytes)?;
        if let Some(request) = headers.get::<SrpCmd>() {
            return begin(queue, message, &headers, request);
        } else if let Some(response) = headers.get::<SrpRsp>() {
            let Some(mut command) = queue.take(response.tag(), message) else { return Ok(()) };
            let unmoved = match (response.data_in_under(), response.data_out_under()) {
                (true, _) => response.data_in_res_cnt(),
                (_, true) => response.data_out_res_cnt(),
                _ => 0,
            };
            scsi::complete(&mut command.io, &headers, response.status(), unmoved);
            if let Some(code) = headers.get().map(SrpResponseData::code).filter(|code| *code != 0) {
                command.io.set_status(false, Some("response code"), code.into());
            }
            queue.finish(command, message);
        } else if let Some(request) = headers.get::<SrpTskMgmt>() {
            let function = request.tsk_mgmt_func();
            let io = Io::new(message, name_or(function.name(), "task-management", function.0));
            queue.begin(request.tag(), message, Command::new(io));
        } else if let Some(name) = headers.get().and_then(|own: &SrpControl| own.opcode().name()) {
            queue.one_way(message, Io::new(message, name));
        } else {
            return Err(Fault::Malformed(format!("there is no SRP opcode {:#04x}", bytes[0])));
        }
        Ok(())
    }

    /// The descriptors that the command had no room for come from its table.
    fn request_fetched(&mut self, queue: &mut Queue, tag: Tag) {
        let Some(command) = queue.get(tag) else { return };
        let (table, known) =
            (command.request.head().into_owned(), command.advertised[Buffer::Data as usize]);
        let mut offset = 0;
        for descriptor in table.chunks(SrpDirect::SIZE).filter_map(SrpDirect::view) {
            if offset >= known {
                queue.advertise(tag, Buffer::Data, region(descriptor));
            }
            offset += u64::from(descriptor.len());
        }
    }
}

fn begin(
    queue: &mut Queue,
    message: &Message,
    headers: &Headers<'_>,
    request: &SrpCmd,
) -> Result<(), Fault> {
    let mut command = scsi::command(message, headers, 1, request.lun());
    let table = headers.get::<SrpIndirect>();
    let direct = headers.all().map(|own: &SrpDirect| u64::from(own.len())).sum();
    command.io.bytes = table.map_or(direct, |table| table.total_len().into());
    if let Some(len) = headers.get().map(|own: &SrpImmediate| u64::from(own.len())) {
        check_inline(message, "srp_immediate", headers.end(), len)?;
        // It ends the message, so the login's offset is needed only if that end is missing.
        if !message.is_partial {
            command.io.data.insert_from(0, &message.data, message.len - len..message.len);
        }
        command.io.bytes = len;
    }
    let tag = queue.begin(request.tag(), message, command);
    headers.all().for_each(|own| queue.advertise(tag, Buffer::Data, region(own)));
    table.into_iter().for_each(|own| queue.advertise(tag, Buffer::Request, region(own.table())));
    Ok(())
}
