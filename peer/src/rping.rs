//! The protocol of rdma-core's `rping`. One ping:
//!
//! ```text
//!   client                              server
//!     SEND: where my text is      -->
//!                                 <--   READ of the text
//!                                 <--   SEND: go ahead
//!     SEND: where to put it back  -->
//!                                 <--   WRITE of the text
//!                                 <--   SEND: go ahead
//! ```

use ibraw_packets::headers::Operation;

use crate::limits::MAX_RPING_BYTES;
use crate::region::Span;
use crate::{Buffer, Completion, Status, WorkRequest};

/// The RDMA CM port that `rping` uses unless it is told another.
pub const RPING_PORT: u16 = 7174;

/// Bytes in every SEND: an address, a key and a length, big-endian. The server's mean nothing.
const MESSAGE_BYTES: usize = 16;

pub(crate) fn advertisement(span: Span) -> Vec<u8> {
    [&span.va.to_be_bytes()[..], &span.rkey.to_be_bytes(), &span.len.to_be_bytes()].concat()
}

/// Fills `buffer` with the text of a ping: a C string, which the server may print.
pub(crate) fn write_text(ping: u64, buffer: &mut [u8]) {
    let letters = (b'A'..=b'Z').chain(b'a'..=b'z').cycle().skip((ping % 52) as usize);
    let text = format!("ibraw-ping-{ping}: ").into_bytes().into_iter().chain(letters);
    buffer.iter_mut().zip(text).for_each(|(place, letter)| *place = letter);
    buffer.last_mut().into_iter().for_each(|last| *last = 0);
}

fn read_advertisement(bytes: &[u8]) -> Option<Span> {
    let (va, rest) = <&[u8; MESSAGE_BYTES]>::try_from(bytes).ok()?.split_first_chunk()?;
    let [rkey, len] = rest.as_chunks().0.first_chunk()?.map(u32::from_be_bytes);
    Some(Span { va: u64::from_be_bytes(*va), rkey, len })
}

/// The server's side of one connection.
#[derive(Debug, Default)]
pub(crate) enum Server {
    #[default]
    AwaitsSource,
    Reading,
    AwaitsSink(Vec<u8>),
    Writing,
}

impl Server {
    /// The request that follows from a completion, if any.
    pub(crate) fn react(
        &mut self,
        completion: Completion,
    ) -> Result<Option<WorkRequest>, NotRping> {
        let (Buffer::Owned(mut bytes), Status::Success) = (completion.buffer, completion.status)
        else {
            return Ok(None);
        };
        let go_ahead = || WorkRequest::send(vec![0; MESSAGE_BYTES]);
        let (next, request) = match (completion.incoming, completion.operation) {
            (true, _) => {
                let span = read_advertisement(&bytes).filter(|span| span.len <= MAX_RPING_BYTES);
                match (std::mem::take(self), span) {
                    (Self::AwaitsSource, Some(Span { va, rkey, len })) => {
                        (Self::Reading, WorkRequest::read(vec![0; len as usize], va, rkey))
                    }
                    (Self::AwaitsSink(text), Some(Span { va, rkey, .. })) => {
                        (Self::Writing, WorkRequest::write(text, va, rkey))
                    }
                    _ => return Err(NotRping),
                }
            }
            (false, Operation::ReadRequest) => {
                // The text goes back as a C string, up to its first zero.
                let end = bytes.iter().position(|byte| *byte == 0);
                bytes.truncate(end.map_or(bytes.len(), |end| end + 1));
                (Self::AwaitsSink(bytes), go_ahead())
            }
            (false, Operation::Write) => (Self::AwaitsSource, go_ahead()),
            (false, _) => return Ok(None),
        };
        *self = next;
        Ok(Some(request))
    }
}

/// The client sent something that `rping` would not.
#[derive(Debug)]
pub(crate) struct NotRping;
