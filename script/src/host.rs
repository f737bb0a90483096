//! What statements need from outside: addresses, payload files, and somewhere to print.

use ibraw_packets::language::Environment;
use ibraw_packets::{Link, Payload, Route, RouteQuery, SourceError};
use ibraw_rawqp::{Controls, Port};

/// Lent to the interpreter for one call.
pub(crate) struct Host<'a> {
    pub(crate) network: Network<'a>,
    pub(crate) open: &'a mut dyn FnMut(&str) -> Result<Payload<'static>, String>,
    pub(crate) print: &'a mut dyn FnMut(&str),
}

/// Where the frames will go. The interpreter only asks about it, and never sends or receives.
pub(crate) enum Network<'a> {
    Port(&'a mut dyn Port),
    Routed(Link, &'a mut dyn FnMut(&RouteQuery) -> Result<Route, String>),
}

impl Host<'_> {
    /// Refuses a field that the port cannot put on the wire.
    pub(crate) fn admit(&self, field: &str) -> Result<(), ibraw_rawqp::Error> {
        match &self.network {
            Network::Port(port) => port.info().admit([field]),
            Network::Routed(..) => Ok(()),
        }
    }

    pub(crate) fn takes_whole_frames(&self) -> bool {
        match &self.network {
            Network::Port(port) => matches!(port.info().controls, Controls::WholeFrame),
            Network::Routed(..) => true,
        }
    }

    /// How many frames the port knows that it has lost.
    pub(crate) fn dropped(&mut self) -> u64 {
        match &mut self.network {
            Network::Port(port) => port.dropped().ok().flatten().unwrap_or(0),
            Network::Routed(..) => 0,
        }
    }
}

impl Environment for Host<'_> {
    fn open(&mut self, path: &str) -> Result<Payload<'static>, String> {
        (self.open)(path)
    }

    fn link(&self) -> Option<Link> {
        Some(match &self.network {
            Network::Port(port) => port.info().link,
            Network::Routed(link, _) => *link,
        })
    }

    fn route(&mut self, query: &RouteQuery) -> Result<Route, String> {
        self.try_route(query).map_err(|error| error.to_string())
    }

    fn try_route(&mut self, query: &RouteQuery) -> Result<Route, SourceError> {
        Ok(match &mut self.network {
            Network::Port(port) => port.route(query)?,
            Network::Routed(_, route) => route(query)?,
        })
    }
}
