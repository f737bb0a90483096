//! SMB2 over SMB Direct: a request is tied to its response by `message_id`.
//!
//! SMB Direct cuts a message into fragments, and one message can be a compound of several commands.

use ibraw_check::messages::{Extents, Message};
use ibraw_packets::storage::*;

use super::{Dialect, Fault, Headers, check_inline, name_or, quoted};
use crate::queue::{Buffer, Command, Queue, Region};
use crate::{Io, Place};

/// The `message_id` of a server's notification, and here also the tag of SMB Direct's negotiation.
const NO_MESSAGE_ID: u64 = u64::MAX;
/// The longest message that fragments are joined to, well above SMB's largest READ or WRITE.
const MAX_JOINED: u64 = 16 << 20;

#[derive(Debug, Default)]
pub(super) struct Smb {
    /// For each end, the message whose fragments are coming, and how many bytes it still lacks.
    joining: [Option<(Message, u64)>; 2],
}

impl Dialect for Smb {
    fn send(&mut self, queue: &mut Queue, message: &Message, bytes: &[u8]) -> Result<(), Fault> {
        let (headers, end) =
            Headers::as_far_as(|visit| Service::new(Protocol::Smb).walk(bytes, visit));
        if headers.get::<SmbdNegotiateReq>().is_some() {
            queue.begin(NO_MESSAGE_ID, message, Command::new(Io::new(message, "smbd-negotiate")));
        } else if let Some(response) = headers.get::<SmbdNegotiateRsp>() {
            let Some(mut command) = queue.take(NO_MESSAGE_ID, message) else { return Ok(()) };
            set_status(&mut command.io, response.status());
            queue.finish(command, message);
        } else if let Some(fragment) = headers.get::<Smbd>() {
            return self
                .join(queue, message, fragment)?
                .map_or(Ok(()), |whole| compound(queue, &whole));
        }
        Ok(end?)
    }

    fn footprint(&self) -> usize {
        self.joining.iter().flatten().map(|(whole, _)| whole.data.footprint()).sum()
    }

    fn shed(&mut self) {
        self.joining = Default::default();
    }
}

impl Smb {
    /// Adds a fragment, and returns the message if that was its last.
    fn join(
        &mut self,
        queue: &mut Queue,
        message: &Message,
        fragment: &Smbd,
    ) -> Result<Option<Message>, Fault> {
        let [at, len, remaining] =
            [fragment.data_offset(), fragment.data_len(), fragment.remaining_len()].map(u64::from);
        if len == 0 {
            return Ok(None);
        }
        check_inline(message, "smbd", at, len)?;
        if len + remaining > MAX_JOINED {
            return Err(Fault::Malformed(format!(
                "its {} bytes are past the limit of {MAX_JOINED}",
                len + remaining
            )));
        }
        // Each fragment says how much is still to come, which places it even after a missing one.
        let starts = message.data.head().get(at as usize..).is_some_and(is_smb2);
        let joining = &mut self.joining[message.sender];
        let is_other = |(_, lacking): &mut (Message, u64)| {
            len + remaining > *lacking || (starts && message.missed_before > 0)
        };
        if let Some((unended, _)) = joining.take_if(is_other) {
            // Its last fragments are missing, which leaves holes in its data.
            let _ = compound(queue, &unended);
        }
        let (whole, lacking) = joining.get_or_insert_with(|| {
            let mut whole = message.clone();
            (whole.len, whole.data) = (len + remaining, Extents::default());
            (whole, 0)
        });
        whole.data.insert_from(whole.len - len - remaining, &message.data, at..at + len);
        (whole.last_frame, whole.end, *lacking) = (message.last_frame, message.end, remaining);
        if let Some(later) = &message.recovery {
            whole.recovery =
                Some(whole.recovery.as_ref().map_or(later.start, |own| own.start)..later.end);
        }
        Ok(joining.take_if(|_| remaining == 0).map(|(whole, _)| whole))
    }
}

fn is_smb2(bytes: &[u8]) -> bool {
    bytes.starts_with(&Smb2::default().protocol_id().to_be_bytes())
}

fn compound(queue: &mut Queue, message: &Message) -> Result<(), Fault> {
    let bytes = message.data.head();
    if !is_smb2(&bytes) {
        return Err(match bytes.get(..4) {
            Some([0xfc | 0xfd, b'S', b'M', b'B']) => Fault::Encrypted,
            _ => Fault::Unplaced,
        });
    }
    let (headers, end) = Headers::as_far_as(|visit| Service::walk_smb2(&bytes, visit));
    for layers in headers.0.chunk_by(|_, next| next.layout != Smb2::LAYOUT) {
        let (own, start) = (Headers(layers.to_vec()), layers[0].offset as u64);
        let Some(header) = own.get::<Smb2>() else { continue };
        let name = name_or(header.command().name(), "command", header.command().0);
        if header.message_id() == NO_MESSAGE_ID || header.command() == Smb2Command::CANCEL {
            queue.one_way(message, Io::new(message, name));
        } else if !header.response() {
            request(queue, message, &bytes, &own, start, Io::new(message, name))?;
        } else if header.status() != NtStatus::PENDING || !header.is_async() {
            response(queue, message, &own, start, header)?;
        }
    }
    Ok(end
        .or_else(|overrun| if bytes.len() as u64 == message.len { Err(overrun) } else { Ok(()) })?)
}

/// `start` is where the command's SMB2 header is, from which its offsets count.
fn request(
    queue: &mut Queue,
    message: &Message,
    bytes: &[u8],
    headers: &Headers<'_>,
    start: u64,
    mut io: Io,
) -> Result<(), Fault> {
    let Some(header) = headers.get::<Smb2>() else { return Ok(()) };
    if let Some(read) = headers.get::<Smb2Read>() {
        (io.place, io.bytes) = (Some(Place::Offset(read.offset())), read.len().into());
    } else if let Some(write) = headers.get::<Smb2Write>() {
        let (at, len) = (start + u64::from(write.data_offset()), write.len().into());
        (io.place, io.bytes) =
            (Some(Place::Offset(write.offset())), u64::from(write.remaining_bytes()).max(len));
        if write.channel() == 0 {
            check_inline(message, "smb2_write", at, len)?;
            io.data.insert_from(0, &message.data, at..at + len);
            io.bytes = len;
        }
    } else if let Some(create) = headers.get::<Smb2Create>() {
        let (at, len) = (start + u64::from(create.name_offset()), create.name_len());
        check_inline(message, "smb2_create", if len > 0 { at } else { 0 }, len.into())?;
        let name =
            bytes.get(at as usize..).and_then(|rest| rest.get(..len.into())).unwrap_or_default();
        let units: Vec<u16> = name.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
        io.detail = quoted(String::from_utf16_lossy(&units).as_bytes());
    }
    let mut command = Command::new(io);
    command.waits_for_event = header.command() == Smb2Command::CHANGE_NOTIFY;
    let tag = queue.begin(header.message_id(), message, command);
    for buffer in headers.all::<SmbdBuffer>() {
        queue.advertise(
            tag,
            Buffer::Data,
            Region { rkey: buffer.rkey(), va: buffer.va(), len: buffer.len() },
        );
    }
    Ok(())
}

fn response(
    queue: &mut Queue,
    message: &Message,
    headers: &Headers<'_>,
    start: u64,
    header: &Smb2,
) -> Result<(), Fault> {
    let read = headers.get::<Smb2ReadRsp>();
    let (at, len) =
        read.map_or((0, 0), |read| (start + u64::from(read.data_offset()), read.len().into()));
    check_inline(message, "smb2_read_rsp", at, len)?;
    let Some(mut command) = queue.take(header.message_id(), message) else { return Ok(()) };
    let io = &mut command.io;
    set_status(io, header.status());
    io.data.insert_from(0, &message.data, at..at + len);
    let moved = read.map(|read| len + u64::from(read.remaining_bytes()));
    io.bytes = moved
        .or(headers.get().map(|write: &Smb2WriteRsp| write.count().into()))
        .unwrap_or(io.bytes);
    queue.finish(command, message);
    Ok(())
}

fn set_status(io: &mut Io, status: NtStatus) {
    // This one only asks for the next step of a login.
    let ok = status < NtStatus::UNSUCCESSFUL || status == NtStatus::MORE_PROCESSING_REQUIRED;
    io.set_status(ok, status.name(), status.0);
    if let Some(name) = status.name().filter(|_| status != NtStatus::SUCCESS) {
        io.status =
            format!("STATUS_{} ({:#x})", name.to_uppercase().replace('-', "_"), status.0).into();
    }
}
