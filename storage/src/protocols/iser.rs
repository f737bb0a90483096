//! iSER: an iSCSI request is tied to its response by `itt`.

use std::collections::BTreeMap;

use ibraw_check::messages::Message;
use ibraw_packets::headers::Operation;
use ibraw_packets::storage::*;

use super::{Dialect, Fault, Headers, check_inline, name_or, scsi};
use crate::Io;
use crate::queue::{Buffer, Command, MAX_COMMANDS, Queue, Region, Tag};

/// The tag of a PDU that wants no response.
const NO_TAG: u32 = u32::MAX;
const DATA_AT: u64 = (Iser::SIZE + Iscsi::SIZE) as u64;

#[derive(Debug, Default)]
pub(super) struct IscsiOverRdma {
    /// The writes whose first RDMA READ has not come, by their buffer's key and address.
    unfetched: BTreeMap<(u32, u64), Tag>,
}

impl Dialect for IscsiOverRdma {
    fn send(&mut self, queue: &mut Queue, message: &Message, bytes: &[u8]) -> Result<(), Fault> {
        let headers = Headers::of(Service::new(Protocol::Iser), bytes)?;
        if let Some(hello) = headers.get::<IserHello>() {
            let mut io = Io::new(message, name_or(hello.opcode().name(), "", 0));
            if hello.reject() {
                io.fail("rejected");
            }
            queue.one_way(message, io);
            return Ok(());
        }
        // All PDUs agree on where the opcode, the lengths and the tag are.
        let (Some(iser), Some(pdu)) =
            (headers.get::<Iser>(), bytes.get(Iser::SIZE..).and_then(Iscsi::view))
        else {
            return Err(Fault::Malformed(format!("there is no iSER opcode {}", bytes[0] >> 4)));
        };
        let (at, len) = (DATA_AT + 4 * u64::from(pdu.ahs_len()), u64::from(pdu.data_len()));
        check_inline(message, "the iSCSI header", at, len)?;
        let name = || name_or(pdu.opcode().name(), "pdu", pdu.opcode().0);
        if let Some(request) = headers.get::<IscsiCmd>() {
            let mut command = scsi::command(message, &headers, 2, request.lun());
            command.io.data.insert_from(0, &message.data, at..at + len);
            (command.io.bytes, command.unsolicited) = (request.transfer_len().into(), len);
            let tag = queue.begin(pdu.itt().into(), message, command);
            let len = request.transfer_len();
            if iser.read_valid() {
                queue.advertise(
                    tag,
                    Buffer::Data,
                    Region { rkey: iser.read_stag(), va: iser.read_va(), len },
                );
            } else if iser.write_valid() {
                if self.unfetched.len() >= MAX_COMMANDS {
                    // So many can only be writes whose READs the capture will never show.
                    self.unfetched.clear();
                }
                self.unfetched.insert((iser.write_stag(), iser.write_va()), tag);
            }
        } else if pdu.opcode() == IscsiOpcode::DATA_OUT {
            let Some(command) = queue.get((message.sender, pdu.itt().into())) else {
                return Ok(());
            };
            command.io.data.insert_from(pdu.buffer_offset().into(), &message.data, at..at + len);
            command.unsolicited = command.unsolicited.max(u64::from(pdu.buffer_offset()) + len);
            command.timeline.add(message);
        } else if pdu.itt() == NO_TAG {
            let mut io = Io::new(message, name());
            if pdu.opcode() == IscsiOpcode::REJECT {
                io.set_status(false, Some("reason"), pdu.response().into());
            }
            queue.one_way(message, io);
        } else if pdu.opcode() < IscsiOpcode::NOP_IN {
            queue.begin(pdu.itt().into(), message, Command::new(Io::new(message, name())));
        } else if let Some(mut command) = queue.take(pdu.itt().into(), message) {
            complete(&mut command.io, &headers, pdu);
            queue.finish(command, message);
        }
        Ok(())
    }

    fn footprint(&self) -> usize {
        self.unfetched.len() * 2 * size_of::<((u32, u64), Tag)>()
    }

    fn shed(&mut self) {
        self.unfetched.clear();
    }

    /// In RFC 7145 a write's address is that of its first byte. Linux gives that of the first byte
    /// to be fetched, after the unsolicited ones. Where the first READ points tells which it is.
    fn before_transfer(&mut self, queue: &mut Queue, message: &Message) {
        let Some(remote) = message.remote.filter(|_| message.operation == Operation::ReadRequest)
        else {
            return;
        };
        let below = self.unfetched.range((remote.rkey, 0)..=(remote.rkey, remote.va)).next_back();
        let Some((&(rkey, va), &tag)) = below else { return };
        let Some(command) = queue.get(tag) else { return };
        let skipped = if remote.va - va == command.unsolicited { 0 } else { command.unsolicited };
        let len = command.io.bytes.saturating_sub(skipped);
        if remote.va - va < len && command.io.rkey.is_none() {
            command.advertised[Buffer::Data as usize] = skipped;
            queue.advertise(tag, Buffer::Data, Region { rkey, va, len: len as u32 });
            self.unfetched.remove(&(rkey, va));
        }
    }
}

fn complete(io: &mut Io, headers: &Headers<'_>, pdu: &Iscsi) {
    if let Some(status) = headers.get().map(IscsiLogin::status) {
        // A redirection is no failure.
        io.set_status(status < IscsiLoginStatus::INITIATOR_ERROR, status.name(), status.0.into());
    } else if pdu.response() != 0 {
        io.set_status(false, Some("iSCSI response"), pdu.response().into());
    } else if let Some(response) = headers.get::<IscsiRsp>() {
        let unmoved = if response.underflow() { response.residual() } else { 0 };
        scsi::complete(io, headers, response.status(), unmoved);
    } else {
        io.set_status(true, Some("success"), 0);
    }
}
