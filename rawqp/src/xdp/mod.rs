//! AF_XDP sockets: the fastest way to send on an ordinary interface.
//!
//! Frames go straight to one of the driver's queues, past the queueing discipline and past any
//! capture on this host.

mod program;
mod queue;
mod ring;
mod sender;

use std::time::Duration;

use ibraw_packets::{Batch, Link, Record, Route, RouteQuery};

use self::sender::Sender;
use crate::socket::Resolver;
use crate::socket::interface::Interface;
use crate::{Error, ErrorKind, Options, Port, PortInfo};

pub(crate) fn open(name: &str, options: &Options) -> Result<Box<dyn Port>, Error> {
    if options.receive {
        return Err(only_sends(name));
    }
    let interface = Interface::named(name)?;
    let sender = Sender::open(&interface, options.queue)?;
    let mut info = PortInfo::new(format!("xdp:{name}"), Link::ETHERNET);
    info.notes.push(format!("xdp:{name} sends in {}", sender.mode()));
    Ok(Box::new(XdpPort { info, sender, resolver: Resolver::on(interface) }))
}

struct XdpPort {
    info: PortInfo,
    sender: Sender,
    resolver: Resolver,
}

impl Port for XdpPort {
    fn info(&self) -> &PortInfo {
        &self.info
    }

    fn admit(&self, frames: &Batch) -> Result<(), Error> {
        self.sender.egress.admit_frames(frames)
    }

    fn send(&mut self, frames: &Batch) -> Result<(), Error> {
        self.sender.send(frames)
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.sender.flush()
    }

    fn receive(&mut self, _: Duration, _: &mut dyn FnMut(Record<'_>)) -> Result<usize, Error> {
        Err(only_sends(self.sender.interface_name()))
    }

    fn route(&mut self, query: &RouteQuery) -> Result<Route, Error> {
        self.resolver.route(query)
    }
}

fn only_sends(name: &str) -> Error {
    let name = name.escape_debug();
    Error::new(ErrorKind::Unsupported, format!("xdp:{name} only sends"))
        .with_fix(format!("to receive, use the plain interface: the route `{name}`"))
}
