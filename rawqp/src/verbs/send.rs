//! The send queue: frames are copied into a ring and posted in chains.

use std::ffi::c_void;
use std::time::{Duration, Instant};
use std::{hint, ptr};

use super::abi;
use super::device::Device;
use super::library::{Owned, offered, status};
use super::ring::Ring;
use crate::{Error, ErrorKind};

/// Work requests in flight, if the card allows as many.
const DEPTH: usize = 512;
/// Work requests a post. Only the last of them asks for a completion.
const CHAIN: usize = 64;
/// How long to poll without sleeping. A card at line rate finishes a chain sooner.
const SPIN: Duration = Duration::from_micros(200);
const NAP: Duration = Duration::from_micros(100);
const LONGEST_NAP: Duration = Duration::from_millis(5);
/// A queue that completes nothing for this long is given up.
const STALL_LIMIT: Duration = Duration::from_secs(10);

pub(super) struct SendQueue {
    /// The longest frame that the QP takes inside the work request.
    pub(super) max_inline: usize,
    chain: Vec<(abi::SendWr, abi::Sge)>,
    /// Frames posted and frames completed. A frame's number, from 0, picks its slot.
    posted: u64,
    completed: u64,
    /// After a failure it is unknown which slots the card holds, so none is written again.
    failed: bool,
    cq: Owned,
    ring: Ring,
}

// SAFETY: the chain's pointers lead to the queue's own memory and to address handles, which any
// thread may use.
unsafe impl Send for SendQueue {}

impl SendQueue {
    /// A queue for frames of up to `frame_bytes`; with `None`, the least that a QP can have.
    pub(super) fn new(device: &Device, frame_bytes: Option<usize>) -> Result<Self, Error> {
        let allowed = device.limits.max_qp_wr.min(device.limits.max_cqe).max(1) as usize;
        let depth = frame_bytes.map_or(1, |_| DEPTH.min(allowed));
        let ring = Ring::new(device, depth, frame_bytes.unwrap_or(1), 0)?;
        let verbs = device.verbs;
        // SAFETY: the context is open. A failing QP completes every request, hence the size.
        let cq = unsafe {
            let (context, entries) = (device.context(), ring.slots() as i32);
            let cq = (verbs.ibv_create_cq)(context, entries, ptr::null_mut(), ptr::null_mut(), 0);
            Owned::new(cq, verbs.ibv_destroy_cq).map_err(device.during("ibv_create_cq"))?
        };
        let chain = Vec::with_capacity(CHAIN);
        Ok(Self { max_inline: 0, chain, posted: 0, completed: 0, failed: false, cq, ring })
    }

    pub(super) fn depth(&self) -> usize {
        self.ring.slots()
    }

    pub(super) fn cq(&self) -> *mut c_void {
        self.cq.as_ptr()
    }

    /// The completion of a request that was posted past the ring, if it comes within `limit`.
    pub(super) fn await_one(
        &self,
        device: &Device,
        limit: Duration,
    ) -> Result<Option<abi::Wc>, Error> {
        let start = Instant::now();
        loop {
            let waited = start.elapsed();
            if let [completion] = device.poll(&self.cq, &mut [abi::Wc::default()])? {
                return Ok(Some(*completion));
            }
            match waited {
                _ if waited < SPIN => hint::spin_loop(),
                _ if waited < limit => drop(device.wait(None, (waited / 8).min(LONGEST_NAP))?),
                _ => return Ok(None),
            }
        }
    }

    /// Adds a frame to the chain. `request` holds its opcode, flags and destination.
    #[inline]
    pub(super) fn stage(
        &mut self,
        device: &Device,
        qp: *mut abi::Qp,
        bytes: &[u8],
        mut request: abi::SendWr,
    ) -> Result<(), Error> {
        let depth = self.depth() as u64;
        let number = self.posted + self.chain.len() as u64;
        if self.failed || number - self.completed == depth {
            self.complete(device, qp, number.saturating_sub(depth - 1))?;
        }
        let slot = (number % depth) as usize;
        // SAFETY: the frame that last used this slot has completed.
        let room = unsafe { self.ring.slot(slot) };
        room[..bytes.len()].copy_from_slice(bytes);
        request.wr_id = number;
        // Some cards read an entry of length zero as 2 GiB.
        request.num_sge = (!bytes.is_empty()).into();
        if (1..=self.max_inline).contains(&bytes.len()) {
            request.send_flags |= abi::SEND_INLINE;
        }
        self.chain.push((request, self.ring.entry(slot, bytes.len())));
        if self.chain.len() == CHAIN.min(self.depth()) { self.post(device, qp) } else { Ok(()) }
    }

    /// Hands the chain to the card with one call.
    pub(super) fn post(&mut self, device: &Device, qp: *mut abi::Qp) -> Result<(), Error> {
        let Some((last, _)) = self.chain.last_mut() else { return Ok(()) };
        last.send_flags |= abi::SEND_SIGNALED;
        let mut first = ptr::null_mut();
        for (request, entry) in self.chain.iter_mut().rev() {
            request.sg_list = entry;
            request.next = first;
            first = request;
        }
        let mut rejected = ptr::null_mut();
        // SAFETY: the QP is live, and the chain does not move during the call.
        let outcome = unsafe {
            offered((*device.context()).post_send)
                .and_then(|post| status(post(qp, first, &mut rejected)))
        };
        let before = self.posted;
        self.posted += self.chain.len() as u64;
        self.chain.clear();
        if let Err(error) = outcome {
            self.failed = true;
            let (port, state) = (device.port.label(), device.qp_state(qp));
            let attempt = format_args!("{port}: ibv_post_send with the QP in state {state}");
            return Err(Error::io(attempt, &error));
        }
        // Once a lap, so that a long run notices a link that has gone down.
        if before / DEPTH as u64 != self.posted / DEPTH as u64 {
            device.wait(None, Duration::ZERO)?;
        }
        Ok(())
    }

    /// Posts the chain and waits until the card is done with every frame.
    pub(super) fn flush(&mut self, device: &Device, qp: *mut abi::Qp) -> Result<(), Error> {
        self.post(device, qp)?;
        self.complete(device, qp, self.posted)?;
        device.wait(None, Duration::ZERO).map(drop)
    }

    fn complete(&mut self, device: &Device, qp: *mut abi::Qp, frames: u64) -> Result<(), Error> {
        if self.failed {
            let cause = format!("{}: the send queue failed earlier", device.port.label());
            return Err(Error::new(ErrorKind::Device, cause).with_fix("open the port again"));
        }
        self.poll_until(device, qp, frames).inspect_err(|_| {
            self.failed = true;
            self.chain.clear();
        })
    }

    fn poll_until(&mut self, device: &Device, qp: *mut abi::Qp, frames: u64) -> Result<(), Error> {
        let mut progress = Instant::now();
        while self.completed < frames {
            if self.poll(device, qp)? {
                progress = Instant::now();
                continue;
            }
            match progress.elapsed() {
                idle if idle < SPIN => hint::spin_loop(),
                idle if idle < STALL_LIMIT => drop(device.wait(None, NAP)?),
                _ => return Err(self.stalled(device, qp)),
            }
        }
        Ok(())
    }

    fn poll(&mut self, device: &Device, qp: *mut abi::Qp) -> Result<bool, Error> {
        let mut completions = [abi::Wc::default(); DEPTH / CHAIN];
        let completions = device.poll(&self.cq, &mut completions)?;
        for completion in completions {
            if completion.status != abi::WC_SUCCESS {
                let work = format!("sending frame {}", completion.wr_id + 1);
                return Err(device.failed_completion(qp, &work, completion));
            }
            self.completed = completion.wr_id + 1;
        }
        Ok(!completions.is_empty())
    }

    fn stalled(&self, device: &Device, qp: *mut abi::Qp) -> Error {
        let cause = format!(
            "{}: {} frames have not left in {} s; the QP is in state {}",
            device.port.label(),
            self.posted - self.completed,
            STALL_LIMIT.as_secs(),
            device.qp_state(qp),
        );
        Error::new(ErrorKind::Unreachable, cause)
            .with_fix("check whether the link partner is pausing this port or withholding credits")
    }
}
