//! What the frame language needs from outside: payload files, and a port's addresses.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex, PoisonError};

use ibraw_packets::language::Environment;
use ibraw_packets::{Link, Payload, PayloadSource, Route, RouteQuery, SourceError};
use ibraw_rawqp::Port;

use crate::Job;

/// A payload file above this size is read a packet at a time. A pipe must fit.
pub const MAX_HELD_PAYLOAD_BYTES: u64 = 16 << 20;

/// The frame language's [`Environment`] on this machine: its files, and the port that the frames
/// are for, if any.
pub struct Host<'a> {
    port: Option<&'a mut dyn Port>,
    job: &'a Job,
}

impl<'a> Host<'a> {
    /// Each payload file becomes one of the inputs of `job`.
    pub fn new(port: Option<&'a mut dyn Port>, job: &'a Job) -> Self {
        Self { port, job }
    }
}

impl Environment for Host<'_> {
    fn open(&mut self, path: &str) -> Result<Payload<'static>, String> {
        self.try_open(path).map_err(|error| error.to_string())
    }

    fn try_open(&mut self, path: &str) -> Result<Payload<'static>, SourceError> {
        self.job.reads(path)?;
        Ok(open_payload(path).map_err(|source| Unreadable { path: path.to_owned(), source })?)
    }

    fn link(&self) -> Option<Link> {
        self.port.as_ref().map(|port| port.info().link)
    }

    fn route(&mut self, query: &RouteQuery) -> Result<Route, String> {
        self.try_route(query).map_err(|error| error.to_string())
    }

    fn try_route(&mut self, query: &RouteQuery) -> Result<Route, SourceError> {
        Ok(self.port.as_mut().map_or(Ok(Route::default()), |port| port.route(query))?)
    }
}

/// A diagnostic quotes only the message, so that includes the reason.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {source}", path.escape_debug())]
struct Unreadable {
    path: String,
    source: io::Error,
}

fn open_payload(path: &str) -> io::Result<Payload<'static>> {
    let source: Box<dyn Read> = if path == "-" {
        Box::new(io::stdin())
    } else {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        if size > MAX_HELD_PAYLOAD_BYTES {
            let file = Mutex::new(file);
            return Ok(Payload::Source(Arc::new(LargeFile { path: path.to_owned(), file, size })));
        }
        Box::new(file)
    };
    let mut bytes = Vec::new();
    if source.take(MAX_HELD_PAYLOAD_BYTES + 1).read_to_end(&mut bytes)? as u64
        > MAX_HELD_PAYLOAD_BYTES
    {
        let message = format!(
            "a stream is limited to {MAX_HELD_PAYLOAD_BYTES} bytes; save it to a file first"
        );
        return Err(io::Error::other(message));
    }
    Ok(bytes.into())
}

#[derive(Debug)]
struct LargeFile {
    path: String,
    file: Mutex<File>,
    size: u64,
}

impl PayloadSource for LargeFile {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<(), String> {
        self.try_read_at(offset, buffer).map_err(|error| error.to_string())
    }

    fn try_read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<(), SourceError> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(offset))
            .and_then(|_| file.read_exact(buffer))
            .map_err(|source| Unreadable { path: self.path.clone(), source }.into())
    }
}
