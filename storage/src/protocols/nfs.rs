//! NFS over RPC-over-RDMA: a call is tied to its reply by `xid`.
//!
//! A call or reply is inline, or else in a chunk. A READ's or WRITE's data is inside it, or else in
//! a chunk of its own.

use ibraw_check::messages::{Extents, Message};
use ibraw_packets::storage::*;

use super::{Dialect, Fault, Headers, name_or, quoted};
use crate::queue::{Buffer, Command, Queue, Region, Tag};
use crate::{Io, Place};

/// The operations that only prepare or accompany the one that a COMPOUND is about.
const ROUTINE: [Nfs4Opcode; 9] = {
    type Op = Nfs4Opcode;
    [
        Op::SEQUENCE,
        Op::PUTFH,
        Op::PUTROOTFH,
        Op::PUTPUBFH,
        Op::SAVEFH,
        Op::RESTOREFH,
        Op::GETFH,
        Op::GETATTR,
        Op::ACCESS,
    ]
};
const MAX_LISTED_OPERATIONS: usize = 16;

#[derive(Debug)]
pub(super) struct Nfs;

fn region(segment: &RpcRdmaSegment) -> Region {
    Region { rkey: segment.rkey(), va: segment.va(), len: segment.len() }
}

impl Dialect for Nfs {
    fn send(&mut self, queue: &mut Queue, message: &Message, bytes: &[u8]) -> Result<(), Fault> {
        let (headers, end) =
            Headers::as_far_as(|visit| Service::new(Protocol::Nfs).walk(bytes, visit));
        let rpc_at = (headers.all_at::<RpcCall>().map(|(_, end)| end - RpcCall::SIZE))
            .chain(headers.all_at::<RpcReply>().map(|(_, end)| end - RpcReply::SIZE))
            .next();
        // Within the RPC message the walk may run into data that is not recorded, or not kept.
        if rpc_at.is_none() || bytes.len() as u64 == message.len {
            end?;
        }
        let Some(transport) = headers.get::<RpcRdma>() else { return Ok(()) };
        let is_long = transport.r#type() == RpcRdmaType::NOMSG && transport.version() == 1;
        let mut inline = Extents::default();
        inline.insert_from(0, &message.data, rpc_at.map_or(0..0, |at| at as u64..message.len));
        if headers.get::<RpcCall>().is_some() || (is_long && headers.get::<RpcRdmaRead>().is_some())
        {
            call(queue, message, &headers, transport.xid(), inline);
        } else if rpc_at.is_some() || is_long || headers.get::<RpcRdmaError>().is_some() {
            let Some(mut command) = queue.take(transport.xid().into(), message) else {
                return Ok(());
            };
            if !is_long {
                command.reply = inline;
            }
            let data_in_chunk = headers.all().any(|segment: &RpcRdmaSegment| segment.len() > 0);
            match headers.get::<RpcRdmaError>().map(RpcRdmaError::code) {
                Some(code) => command.io.set_status(false, code.name(), code.0),
                None => complete(&mut command, data_in_chunk),
            }
            queue.finish(command, message);
        } else {
            let (kind, version) = (transport.r#type(), transport.version());
            return Err(Fault::Malformed(format!("it has type {kind} of version {version}")));
        }
        Ok(())
    }

    fn request_fetched(&mut self, queue: &mut Queue, tag: Tag) {
        queue.get(tag).into_iter().for_each(describe);
    }
}

fn call(queue: &mut Queue, message: &Message, headers: &Headers<'_>, xid: u32, inline: Extents) {
    let mut command = Command::new(Io::new(message, "call"));
    command.request = inline;
    let tag = queue.begin(xid.into(), message, command);
    for read in headers.all::<RpcRdmaRead>() {
        let buffer = if read.position() == 0 { Buffer::Request } else { Buffer::Data };
        queue.advertise(tag, buffer, region(read.segment()));
    }
    headers.all().for_each(|segment| queue.advertise(tag, Buffer::Data, region(segment)));
    for reply in headers.all::<RpcRdmaReplySegment>() {
        queue.advertise(tag, Buffer::Reply, region(reply.segment()));
    }
    queue.get(tag).into_iter().for_each(describe);
}

fn walk(bytes: &[u8], context: RpcContext) -> Headers<'_> {
    Headers::as_far_as(|visit| Service::walk_rpc(bytes, context, visit)).0
}

fn context_of(command: &Command) -> RpcContext {
    let mut context = RpcContext::default();
    context.data_in_chunk = command.advertised[Buffer::Data as usize] > 0;
    context
}

/// Names a command from as much of its call as has come.
fn describe(command: &mut Command) {
    let (context, bytes) = (context_of(command), command.request.head());
    let (headers, io) = (walk(&bytes, context), &mut command.io);
    let Some(call) = headers.get::<RpcCall>() else { return };
    let operations = || headers.all().map(Nfs4Op::opcode);
    let subject = (operations()
        .find(|opcode| matches!(*opcode, Nfs4Opcode::READ | Nfs4Opcode::WRITE)))
    .or_else(|| operations().find(|opcode| !ROUTINE.contains(opcode)))
    .or_else(|| operations().max_by_key(|opcode| ROUTINE.iter().position(|own| own == opcode)));
    io.op = match (
        headers.get().map(Nfs3::procedure),
        subject,
        headers.get().map(RpcProcedure::number),
    ) {
        (Some(procedure), ..) => name_or(procedure.name(), "procedure", procedure.0),
        (_, Some(opcode), _) => name_or(opcode.name(), "operation", opcode.0),
        (.., Some(0)) => "null".into(),
        _ if call.nfs_version() == Some(4) => "compound".into(),
        (.., number) => {
            format!("program-{}-procedure-{}", call.program(), number.unwrap_or(0)).into()
        }
    };
    let name = headers.all_at::<NfsName>().next();
    let name = name.and_then(|(name, at)| bytes.get(at..)?.get(..name.len() as usize)).map(quoted);
    let list: Vec<_> =
        operations().take(MAX_LISTED_OPERATIONS).map(|own| own.to_string()).collect();
    let list = (list.len() > 1).then(|| format!("[{}]", list.join(" ")));
    io.detail = name.into_iter().chain(list).collect::<Vec<_>>().join(" ");

    let range = (headers.get().map(|own: &Nfs3Range| (own.offset(), own.count())))
        .or_else(|| headers.get().map(|own: &Nfs4Read| (own.offset(), own.count())))
        .or_else(|| headers.get().map(|own: &Nfs4Write| (own.offset(), own.len())));
    io.place = range.map(|(offset, _)| Place::Offset(offset));
    io.bytes = range.filter(|_| io.op != "commit").map_or(0, |(_, count)| count.into());
    let data = (headers.all_at::<Nfs3Write>().map(|(_, at)| at as u64))
        .chain(headers.all_at::<Nfs4Write>().map(|(_, at)| at as u64))
        .next();
    if let Some(at) = data.filter(|_| !context.data_in_chunk) {
        io.data.insert_from(0, &command.request, at..at + io.bytes);
    }
}

fn complete(command: &mut Command, data_in_chunk: bool) {
    let request = command.request.head();
    let call = walk(&request, context_of(command));
    let mut context = RpcContext::default();
    context.nfs_version = call.get().and_then(RpcCall::nfs_version);
    context.procedure = call.get().map(Nfs3::procedure);
    context.data_in_chunk = data_in_chunk;
    let bytes = command.reply.head();
    let (reply, io) = (walk(&bytes, context), &mut command.io);
    let accepted = reply.get().map(RpcAccept::status);
    match (context.nfs_version, reply.get().map(NfsReply::status), accepted) {
        _ if reply.get().is_some_and(|own: &RpcReply| own.denied() != 0) => {
            io.fail("RPC call denied")
        }
        (.., None) => io.status = "the reply is not in the capture".into(),
        (Some(version), Some(status), _) if status != NfsStatus::OK => {
            let name = status.to_string().to_uppercase().replace('-', "_");
            let name = match (version, status) {
                (3, NfsStatus::ACCESS) => "ACCES",
                (3, NfsStatus::DELAY) => "JUKEBOX",
                _ => &name,
            };
            // A COMPOUND stops at the operation that fails.
            let last = reply.get().and_then(|results: &Nfs4Results| results.count().checked_sub(1));
            let failed = last.and_then(|last| call.all::<Nfs4Op>().nth(last as usize));
            let place = failed.map(|own| format!(" in {}", own.opcode())).unwrap_or_default();
            io.fail(format!("NFS{version}ERR_{name} ({}){place}", status.0));
            io.status_code = Some(status.0);
        }
        (.., Some(RpcAcceptStatus::SUCCESS)) => io.set_status(true, Some("ok"), 0),
        (.., Some(status)) => io.set_status(false, status.name(), status.0),
    }
    if let Some((result, at)) = reply.all_at::<NfsReadResult>().next() {
        io.bytes = result.len().into();
        if !data_in_chunk {
            io.data.insert_from(0, &command.reply, at as u64..at as u64 + io.bytes);
        }
    } else if let Some(result) = reply.get::<NfsWriteResult>() {
        io.bytes = result.count().into();
    } else if io.op == "read-plus" {
        // Its result is a list of data and holes, which is not taken apart.
        io.bytes = 0;
    }
}
