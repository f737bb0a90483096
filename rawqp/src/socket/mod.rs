//! Packet sockets: the route behind a plain interface name such as `eth0`.
//!
//! Frames pass through the interface's queueing discipline, so a capture on the same interface
//! sees them.

pub(crate) mod egress;
mod filter;
mod guard;
pub(crate) mod interface;
mod netlink;
mod offload;
mod order;
mod receiver;
mod ring;
mod route;
mod sender;
mod solicit;
pub(crate) mod statistics;
pub(crate) mod sys;

use std::time::Duration;

use ibraw_packets::{Batch, Link, Record, Route, RouteQuery};

pub use self::guard::IcmpGuard;
use self::interface::Interface;
use self::receiver::Receiver;
pub(crate) use self::route::Resolver;
use self::sender::Sender;
use crate::{Error, ErrorKind, Options, PollHandle, Port, PortInfo};

/// The name for all Ethernet interfaces at once, as tcpdump has it.
const ANY: &str = "any";

pub(crate) fn open(name: &str, options: &Options) -> Result<Box<dyn Port>, Error> {
    let interface = match Interface::named(name) {
        Err(_) if name == ANY && options.send => {
            return Err(Error::new(ErrorKind::Unsupported, format!("{ANY} only receives"))
                .with_fix("to send, name one interface"));
        }
        Err(_) if name == ANY => None,
        found => Some(found?),
    };
    // Completing a frame takes all of it, so the kernel must not snap it.
    let snaplen = options.snaplen.filter(|_| !options.complete_offloads);
    let filter = || filter::for_options(&Options { snaplen, ..options.clone() });
    let receiver = || Receiver::open(interface.as_ref(), options, filter());
    let sender = interface.as_ref().filter(|_| options.send);
    let mut info = PortInfo::new(name, Link::ETHERNET);
    info.notes.extend(options.receive.then(|| bypass_note(name)).flatten());
    Ok(Box::new(SocketPort {
        info,
        sender: sender.map(|interface| Sender::open(interface, options)).transpose()?,
        receiver: options.receive.then(receiver).transpose()?,
        resolver: interface.map(Resolver::on),
    }))
}

/// A RoCE card takes its RoCE frames before any socket can see them.
fn bypass_note(name: &str) -> Option<String> {
    let port = crate::hca::hca_of(name).filter(|port| !port.is_software())?;
    Some(format!(
        "{name} belongs to the HCA {}, whose RoCE bypasses the kernel and may never arrive here; \
         the route `raw:{}` receives it",
        port.device,
        port.label()
    ))
}

/// A socket for each direction, since a socket never sees the frames that it sent itself.
struct SocketPort {
    info: PortInfo,
    sender: Option<Sender>,
    receiver: Option<Receiver>,
    resolver: Option<Resolver>,
}

impl Port for SocketPort {
    fn info(&self) -> &PortInfo {
        &self.info
    }

    fn admit(&self, frames: &Batch) -> Result<(), Error> {
        self.sender.iter().try_for_each(|sender| sender.egress.admit_frames(frames))
    }

    fn send(&mut self, frames: &Batch) -> Result<(), Error> {
        self.sender.as_mut().ok_or_else(|| not_opened_to("send", &self.info))?.send(frames)
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.sender.as_mut().map_or(Ok(()), Sender::flush)
    }

    fn receive(
        &mut self,
        wait: Duration,
        deliver: &mut dyn FnMut(Record<'_>),
    ) -> Result<usize, Error> {
        let receiver = self.receiver.as_mut();
        receiver.ok_or_else(|| not_opened_to("receive", &self.info))?.receive(wait, deliver)
    }

    fn poll_handle(&self) -> Option<PollHandle<'_>> {
        self.receiver.as_ref().map(Receiver::poll_handle)
    }

    fn drain(&mut self, deliver: &mut dyn FnMut(Record<'_>)) -> Result<usize, Error> {
        self.receiver.as_mut().map_or(Ok(0), |receiver| receiver.drain(deliver))
    }

    fn dropped(&mut self) -> Result<Option<u64>, Error> {
        self.receiver.as_mut().map(Receiver::dropped).transpose()
    }

    fn route(&mut self, query: &RouteQuery) -> Result<Route, Error> {
        self.resolver.as_mut().map_or(Ok(Route::default()), |resolver| resolver.route(query))
    }
}

fn not_opened_to(action: &str, info: &PortInfo) -> Error {
    Error::new(ErrorKind::Unsupported, format!("{} was not opened to {action}", info.name))
        .with_fix(format!("set `Options::{action}`"))
}
