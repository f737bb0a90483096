//! Errors keep their kind and their source.

use std::error::Error;
use std::io;
use std::sync::Arc;

use ibraw_packets::language::{Environment, Spec};
use ibraw_packets::{
    Batch, Diagnostic, ErrorKind, Link, Payload, PayloadSource, Route, RouteQuery, SourceError,
};

#[derive(Debug)]
struct Failing;

fn errno(code: i32) -> SourceError {
    io::Error::from_raw_os_error(code).into()
}

impl Environment for Failing {
    fn try_open(&mut self, path: &str) -> Result<Payload<'static>, SourceError> {
        if path == "opens" { Ok(Payload::Source(Arc::new(Self))) } else { Err(errno(2)) }
    }

    fn link(&self) -> Option<Link> {
        Some(Link::ETHERNET)
    }

    fn try_route(&mut self, query: &RouteQuery) -> Result<Route, SourceError> {
        if query.needs_next_hop { Err(errno(113)) } else { Ok(Route::default()) }
    }
}

impl PayloadSource for Failing {
    fn size(&self) -> u64 {
        4
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<(), String> {
        self.try_read_at(offset, buffer).map_err(|error| error.to_string())
    }

    fn try_read_at(&self, _offset: u64, _buffer: &mut [u8]) -> Result<(), SourceError> {
        Err(errno(5))
    }
}

fn generate(line: &str) -> Result<bool, Diagnostic> {
    let mut generator = Spec::parse(line)?.unwrap().generator(None, 0, &mut Failing)?;
    generator.fill(&mut Batch::new(), 1, &mut Failing)
}

#[test]
fn an_errno_stays_an_errno() {
    for (line, kind, code) in [
        ("rc-send bth.psn=x", ErrorKind::Invalid, None),
        ("rc-send payload=file:absent", ErrorKind::Payload, Some(2)),
        ("rc-send eth.dst=2:0:0:0:0:2 payload=file:opens", ErrorKind::Payload, Some(5)),
        ("rc-send ip.dst=10.0.0.2", ErrorKind::Route, Some(113)),
    ] {
        let error = generate(line).unwrap_err();
        let source = error.source().and_then(|source| source.downcast_ref::<io::Error>());
        assert_eq!(
            (error.kind(), source.and_then(io::Error::raw_os_error)),
            (kind, code),
            "{line}"
        );
    }
}
