//! What each protocol's SENDs mean: which start a command, which end one, and where the data is.

mod iser;
mod nfs;
mod nvme;
mod scsi;
mod sdp;
mod smb;
mod srp;

use std::borrow::Cow;
use std::fmt::{self, Debug};

use ibraw_check::messages::Message;
use ibraw_packets::Layer;
use ibraw_packets::headers::Operation;
use ibraw_packets::layout::Header;
use ibraw_packets::storage::{Overrun, Protocol, Service};

use crate::ProblemKind;
use crate::queue::{Buffer, Queue, Tag};

/// One protocol's view of one connection.
pub(crate) trait Dialect: Debug + Send + Sync {
    /// Follows a SEND, whose kept start is `bytes`.
    fn send(&mut self, queue: &mut Queue, message: &Message, bytes: &[u8]) -> Result<(), Fault>;

    /// Sees an RDMA transfer before it is tied to a command.
    fn before_transfer(&mut self, _queue: &mut Queue, _message: &Message) {}

    /// The target has fetched a part of a command's request.
    fn request_fetched(&mut self, _queue: &mut Queue, _tag: Tag) {}

    /// The bytes of memory that it holds outside the queue.
    fn footprint(&self) -> usize {
        0
    }

    /// Frees that memory.
    fn shed(&mut self) {}
}

pub(crate) fn dialect(service: Service) -> Box<dyn Dialect> {
    match service.protocol {
        Protocol::Srp => Box::new(srp::Srp),
        Protocol::Iser => Box::new(iser::IscsiOverRdma::default()),
        Protocol::Nfs => Box::new(nfs::Nfs),
        Protocol::Smb => Box::new(smb::Smb::default()),
        Protocol::Sdp => Box::new(sdp::Sockets::default()),
        _ => Box::new(nvme::NvmeOf(service)),
    }
}

/// How much of a message may be headers or descriptors, and not only data.
pub(crate) fn header_bytes(protocol: Protocol, operation: Operation) -> u64 {
    match (protocol, operation) {
        (Protocol::Nvme | Protocol::Iser | Protocol::Sdp, Operation::Send) => 1024,
        (Protocol::Srp | Protocol::Smb, Operation::Send) => 8 << 10,
        (Protocol::Srp, Operation::ReadRequest) | (Protocol::Nfs, _) => 64 << 10,
        _ => 0,
    }
}

/// Why a SEND cannot be followed.
#[derive(Debug)]
pub(crate) enum Fault {
    /// It ends too soon, or the capture has too little of it.
    Overrun(Overrun),
    Malformed(String),
    Encrypted,
    /// It continues a message whose start the capture lacks.
    Unplaced,
}

impl From<Overrun> for Fault {
    fn from(overrun: Overrun) -> Self {
        Self::Overrun(overrun)
    }
}

pub(crate) fn follow(dialect: &mut dyn Dialect, queue: &mut Queue, message: Message) {
    if message.operation != Operation::Send {
        dialect.before_transfer(queue, &message);
        return match queue.transfer(&message) {
            Some((tag, Buffer::Request)) => dialect.request_fetched(queue, tag),
            Some(_) => {}
            None => queue.plain(message),
        };
    }
    let bytes = message.data.head();
    let Err(fault) = dialect.send(queue, &message, &bytes) else { return };
    let name = queue.summary.service.map_or("", |service| service.protocol.name());
    let is_whole = !message.is_partial && bytes.len() as u64 == message.len;
    let (kind, text) = match fault {
        Fault::Encrypted => (ProblemKind::Unreadable, "is encrypted or compressed".to_owned()),
        Fault::Unplaced => (ProblemKind::Unreadable, "does not start with a header".to_owned()),
        Fault::Overrun(overrun) if is_whole => {
            (ProblemKind::Malformed, format!("is malformed: {overrun}"))
        }
        Fault::Malformed(what) if !message.is_partial => {
            (ProblemKind::Malformed, format!("is malformed: {what}"))
        }
        _ => (
            ProblemKind::Unreadable,
            format!("cannot be read from its first {} bytes", bytes.len()),
        ),
    };
    queue.report(kind, &message, format!("this {name} message {text}"));
    drop(bytes);
    queue.plain(message);
}

/// The headers of one message, in wire order.
struct Headers<'a>(Vec<Layer<'a>>);

impl<'a> Headers<'a> {
    fn of(service: Service, bytes: &'a [u8]) -> Result<Self, Overrun> {
        let (headers, end) = Self::as_far_as(|visit| service.walk(bytes, visit));
        end.map(|()| headers)
    }

    /// The headers that a walk finds, and how it ends.
    fn as_far_as<T>(walk: impl FnOnce(&mut dyn FnMut(Layer<'a>)) -> T) -> (Self, T) {
        let mut layers = Vec::with_capacity(8);
        let end = walk(&mut |layer| layers.push(layer));
        (Self(layers), end)
    }

    /// Each header of a type, and the offset after it.
    fn all_at<H: Header>(&self) -> impl Iterator<Item = (&'a H, usize)> {
        let layers = self.0.iter().filter(|layer| layer.layout == H::LAYOUT);
        layers.filter_map(|layer| Some((H::view(layer.bytes)?, layer.offset + layer.bytes.len())))
    }

    fn all<H: Header>(&self) -> impl Iterator<Item = &'a H> {
        self.all_at().map(|(header, _)| header)
    }

    fn get<H: Header>(&self) -> Option<&'a H> {
        self.all().next()
    }

    /// The offset after the last header.
    fn end(&self) -> u64 {
        self.0.last().map_or(0, |layer| (layer.offset + layer.bytes.len()) as u64)
    }
}

/// A value's name, or else what it is and its number.
fn name_or(
    name: Option<&'static str>,
    what: &str,
    number: impl fmt::LowerHex,
) -> Cow<'static, str> {
    name.map_or_else(|| format!("{what}-{number:#x}").into(), Cow::Borrowed)
}

/// Refuses inline data that would reach past its message.
fn check_inline(message: &Message, what: &str, start: u64, len: u64) -> Result<(), Fault> {
    if message.is_partial || start.saturating_add(len) <= message.len {
        return Ok(());
    }
    Err(Fault::Malformed(format!(
        "{what} puts {len} bytes at byte {start}, and the message has {}",
        message.len
    )))
}

/// A file's name from a packet, quoted, with all but printable ASCII escaped.
fn quoted(name: &[u8]) -> String {
    const LONGEST: usize = 255;
    format!("\"{}\"", name[..name.len().min(LONGEST)].escape_ascii())
}
