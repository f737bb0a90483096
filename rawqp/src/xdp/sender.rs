//! Posting frames on an AF_XDP socket.

use std::io;
use std::time::{Duration, Instant};

use ibraw_packets::Batch;

use super::queue::{self, Share};
use crate::socket::egress::{Egress, Stall};
use crate::socket::interface::Interface;
use crate::socket::sys;
use crate::{Error, ErrorKind};

/// A busy driver frees chunks sooner than a sleeping thread could wake.
const SPIN_LIMIT: Duration = Duration::from_micros(200);

/// Uses its chunks in a circle, one for each entry of the ring. All counts wrap.
pub(super) struct Sender {
    share: Share,
    pub(super) egress: Egress,
    chunks: u32,
    /// Chunks filled so far.
    filled: u32,
    /// How many of those the kernel has been shown.
    posted: u32,
    /// How many of those may be filled again.
    released: u32,
    checkpoint: Checkpoint,
}

/// A queue completes chunks in order. So once it has completed `queue_posted`, it is done with the
/// `taken` chunks that it had from this sender when it had been given that many in all.
#[derive(Default)]
struct Checkpoint {
    taken: u32,
    queue_posted: u32,
}

impl Sender {
    pub(super) fn open(interface: &Interface, queue: u32) -> Result<Self, Error> {
        let socket = queue::new_socket(interface)?;
        let share = Share::open(&interface.settled()?, queue, socket)?;
        Ok(Self {
            egress: Egress::open(interface, share.queue.longest_frame)?,
            chunks: (share.part.len() / share.queue.chunk_bytes) as u32,
            filled: 0,
            posted: 0,
            released: 0,
            checkpoint: Checkpoint { taken: 0, queue_posted: share.queue.posted() },
            share,
        })
    }

    pub(super) fn interface_name(&self) -> &str {
        &self.egress.interface().name
    }

    /// How frames reach the driver, and what may have kept it from zero-copy.
    pub(super) fn mode(&self) -> &'static str {
        let queue = &self.share.queue;
        match (queue.zero_copy, queue.longest_frame > queue.chunk_bytes) {
            (true, _) => "zero-copy mode",
            (false, false) => "copy mode",
            (false, true) => {
                "copy mode; mlx5 and most other drivers have zero-copy only at an MTU of about 3,000 or less"
            }
        }
    }

    pub(super) fn send(&mut self, frames: &Batch) -> Result<(), Error> {
        self.egress.admit(frames)?;
        let chunk_bytes = self.share.queue.chunk_bytes;
        for frame in frames.iter() {
            let pieces = frame.bytes.chunks(chunk_bytes);
            let count = pieces.len();
            self.make_room(count as u32)?;
            for (index, piece) in pieces.enumerate() {
                self.fill(piece, index + 1 < count);
            }
        }
        self.drive(|sender, busy| !busy || sender.share.ring.consumed() == sender.posted)?;
        self.egress.after_send();
        Ok(())
    }

    pub(super) fn flush(&mut self) -> Result<(), Error> {
        self.make_room(self.chunks)?;
        self.egress.check_link()?;
        let counts: libc::xdp_statistics =
            sys::option(&self.share.socket, libc::SOL_XDP, libc::XDP_STATISTICS)
                .map_err(|error| self.egress.failure(&error))?;
        match counts.tx_invalid_descs {
            0 => Ok(()),
            count => Err(self.lost(&format!("rejected {count} buffers"))),
        }
    }

    #[inline]
    fn room(&self) -> u32 {
        self.chunks - self.filled.wrapping_sub(self.released)
    }

    #[inline]
    fn make_room(&mut self, chunks: u32) -> Result<(), Error> {
        if self.room() >= chunks {
            return Ok(());
        }
        self.drive(|sender, _| sender.room() >= chunks)
    }

    #[inline]
    fn fill(&mut self, piece: &[u8], continued: bool) {
        let Share { ring, part, queue, .. } = &mut self.share;
        // The number of chunks is a power of two, so the circle survives the count's wrapping.
        let address = part.start + (self.filled & (self.chunks - 1)) as usize * queue.chunk_bytes;
        let options = if continued { libc::XDP_PKT_CONTD } else { 0 };
        let entry = libc::xdp_desc { addr: address as u64, len: piece.len() as u32, options };
        // SAFETY: the chunk is in this sender's own part, and `make_room` saw the kernel finish
        // with it. The ring has at least as many entries as there are chunks.
        unsafe {
            queue.memory.bytes(address, piece.len()).copy_from_slice(piece);
            ring.set(self.filled, entry);
        }
        self.filled = self.filled.wrapping_add(1);
    }

    /// Posts what is filled and keeps the kernel working until `done`, which is told whether the
    /// kernel asked to be called again.
    fn drive(&mut self, done: impl Fn(&Self, bool) -> bool) -> Result<(), Error> {
        self.share.queue.count_posted(self.filled.wrapping_sub(self.posted));
        self.share.ring.produce_to(self.filled);
        self.posted = self.filled;
        let (mut stall, start) = (Stall::default(), Instant::now());
        loop {
            let busy = match self.share.socket.send_with_flags(&[], libc::MSG_DONTWAIT) {
                Ok(_) => false,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => true,
                Err(error) => return Err(self.explain(&error)),
            };
            let completed = self.release();
            if done(self, busy) {
                return Ok(());
            }
            if start.elapsed() > SPIN_LIMIT {
                stall.wait(completed.into(), &mut self.egress)?;
            }
        }
    }

    /// Frees the chunks that the driver has finished with, and returns the queue's completions.
    fn release(&mut self) -> u32 {
        let Share { ring, queue, .. } = &self.share;
        let now = Checkpoint { taken: ring.consumed(), queue_posted: queue.posted() };
        let completed = queue.completed();
        let reached =
            |point: &Checkpoint| completed.wrapping_sub(point.queue_posted).cast_signed() >= 0;
        if reached(&self.checkpoint) {
            self.released = if reached(&now) { now.taken } else { self.checkpoint.taken };
            self.checkpoint = now;
        }
        completed
    }

    fn explain(&mut self, error: &io::Error) -> Error {
        // The kernel's way to say that the driver threw a frame away.
        if error.raw_os_error() == Some(libc::EBUSY) && self.egress.examine_link().is_ok() {
            return self.lost("dropped a frame");
        }
        self.egress.failure(error)
    }

    fn lost(&self, what: &str) -> Error {
        let name = self.interface_name();
        Error::new(ErrorKind::Device, format!("the driver of xdp:{name} {what}")).with_fix(format!(
            "send at a lower rate, check the MTU of the other end, or use the plain interface, \
             which waits for room: the route `{name}`"
        ))
    }
}
