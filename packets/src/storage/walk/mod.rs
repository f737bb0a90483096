//! Finds the headers in a message. Dissecting a frame and following commands both use this walk.

mod block;
mod file;
mod nfs4;

use core::fmt;

pub use file::RpcContext;

use super::{Protocol, Service};
use crate::Layer;
use crate::layout::{Header, Layout};

/// A message ends before something that it announces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Overrun {
    /// The header, or the header whose length reaches too far.
    pub part: &'static str,
    /// Where the missing part would start.
    pub offset: usize,
}

impl fmt::Display for Overrun {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} at byte {} reaches past the message's end", self.part, self.offset)
    }
}

impl core::error::Error for Overrun {}

impl Service {
    /// Visits the headers of a SEND, or of its start, in wire order. Offsets count from the start
    /// of `message`. What a protocol does not define is passed over without an error.
    pub fn walk<'a>(
        self,
        message: &'a [u8],
        visit: &mut dyn FnMut(Layer<'a>),
    ) -> Result<(), Overrun> {
        let mut walk = Walk::new(message, visit);
        match self.protocol {
            Protocol::Nvme => walk.nvme(self.nvme_queue),
            Protocol::Srp => walk.srp(),
            Protocol::Iser => walk.iser(),
            Protocol::Nfs => walk.rpc_over_rdma(self.nfs_version),
            Protocol::Smb => walk.smb_direct(),
            Protocol::Sdp => walk.sdp(),
        }
    }

    /// The same for SMB2 messages that were put together from SMB Direct's fragments.
    pub fn walk_smb2<'a>(
        message: &'a [u8],
        visit: &mut dyn FnMut(Layer<'a>),
    ) -> Result<(), Overrun> {
        Walk::new(message, visit).smb2()
    }

    /// The same for an RPC message by itself, such as one that came in a chunk.
    pub fn walk_rpc<'a>(
        message: &'a [u8],
        context: RpcContext,
        visit: &mut dyn FnMut(Layer<'a>),
    ) -> Result<(), Overrun> {
        Walk::new(message, visit).rpc(context)
    }
}

type Step<T = ()> = Result<T, Overrun>;

struct Walk<'a, 'v> {
    bytes: &'a [u8],
    at: usize,
    /// The last header taken.
    last: &'static str,
    visit: &'v mut dyn FnMut(Layer<'a>),
}

impl<'a, 'v> Walk<'a, 'v> {
    fn new(bytes: &'a [u8], visit: &'v mut dyn FnMut(Layer<'a>)) -> Self {
        Self { bytes, at: 0, last: "message", visit }
    }

    fn rest(&self) -> &'a [u8] {
        &self.bytes[self.at..]
    }

    fn peek<H: Header>(&self) -> Step<&'a H> {
        H::view(self.rest()).ok_or(Overrun { part: H::LAYOUT.name, offset: self.at })
    }

    fn take<H: Header>(&mut self) -> Step<&'a H> {
        let header = self.peek()?;
        self.pass(H::LAYOUT).map(|()| header)
    }

    /// Takes a header whose fields do not decide what follows.
    fn pass(&mut self, layout: &'static Layout) -> Step {
        self.last = layout.name;
        let offset = self.at;
        self.skip(layout.size())?;
        (self.visit)(Layer { layout, index: 0, offset, bytes: &self.bytes[offset..self.at] });
        Ok(())
    }

    fn pass_many(&mut self, layout: &'static Layout, count: usize) -> Step {
        (0..count).try_for_each(|_| self.pass(layout))
    }

    /// Takes a header that may be absent, or in a later packet.
    fn pass_if_there(&mut self, layout: &'static Layout) -> Step {
        self.pass_many(layout, (self.rest().len() >= layout.size()).into())
    }

    fn skip(&mut self, len: usize) -> Step {
        if len > self.rest().len() {
            return Err(Overrun { part: self.last, offset: self.at });
        }
        self.at += len;
        Ok(())
    }

    /// Moves on to `offset`. One that points back into a header is ignored.
    fn skip_to(&mut self, offset: usize) -> Step {
        self.skip(offset.saturating_sub(self.at))
    }
}
