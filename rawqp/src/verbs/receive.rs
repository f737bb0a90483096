//! The receive queue: a ring of posted buffers, and the wait for them to fill.

use std::ffi::c_void;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::{Duration, Instant, SystemTime};
use std::{io, ptr};

use ibraw_packets::Timestamp;

use super::abi;
use super::clock::Clock;
use super::device::{Device, extended};
use super::library::{Owned, offered, status};
use super::ring::Ring;
use crate::Error;
use crate::hca::HcaPort;

/// Completions taken, and buffers posted again, with one call.
const BURST: usize = 64;

/// What takes each filled buffer.
pub(super) type Deliver<'a> = dyn FnMut(&HcaPort, &abi::Wc, &[u8], Timestamp) + 'a;

/// What a receive queue is to hold.
pub(super) struct Buffers {
    pub(super) frame_bytes: usize,
    pub(super) ring_bytes: usize,
    /// With a clock, completions carry a timestamp and a length, and nothing else.
    pub(super) clock: Option<Clock>,
}

pub(super) struct ReceiveQueue {
    clock: Option<Clock>,
    frame_bytes: usize,
    cq: Owned,
    channel: Owned<abi::CompChannel>,
    ring: Ring,
}

impl ReceiveQueue {
    pub(super) fn new(device: &Device, buffers: Buffers) -> Result<Self, Error> {
        let Buffers { frame_bytes, ring_bytes, clock } = buffers;
        let allowed = device.limits.max_qp_wr.min(device.limits.max_cqe).max(1) as usize;
        let depth = (ring_bytes / frame_bytes).clamp(1, allowed);
        let ring = Ring::new(device, depth, frame_bytes, abi::ACCESS_LOCAL_WRITE)?;
        let (verbs, depth) = (device.verbs, ring.slots());
        // SAFETY: the context is open.
        let channel = unsafe {
            let channel = (verbs.ibv_create_comp_channel)(device.context());
            Owned::new(channel, verbs.ibv_destroy_comp_channel)
                .map_err(device.during("ibv_create_comp_channel"))?
        };
        let cq = match clock {
            Some(_) => {
                stamping_cq(device, &channel, depth).map_err(device.during("ibv_create_cq_ex"))
            }
            None => plain_cq(device, &channel, depth).map_err(device.during("ibv_create_cq")),
        }?;
        Ok(Self { clock, frame_bytes, cq, channel, ring })
    }

    pub(super) fn depth(&self) -> usize {
        self.ring.slots()
    }

    pub(super) fn cq(&self) -> *mut c_void {
        self.cq.as_ptr()
    }

    /// Readable when a buffer may have filled.
    pub(super) fn channel(&self) -> BorrowedFd<'_> {
        // SAFETY: the channel is live, and keeps its descriptor open for as long as we do.
        unsafe { BorrowedFd::borrow_raw((*self.channel.as_ptr()).fd) }
    }

    /// Posts every buffer. The QP must be in INIT or later.
    pub(super) fn fill(&mut self, device: &Device, qp: *mut abi::Qp) -> Result<(), Error> {
        let depth = self.depth() as u64;
        (0..depth)
            .step_by(BURST)
            .try_for_each(|first| self.post(device, qp, first..depth.min(first + BURST as u64)))
    }

    /// Waits up to `wait` for buffers to fill, and delivers at most a ring's worth.
    pub(super) fn receive(
        &mut self,
        device: &Device,
        qp: *mut abi::Qp,
        wait: Duration,
        deliver: &mut Deliver<'_>,
    ) -> Result<usize, Error> {
        let start = Instant::now();
        loop {
            let count = self.take_ready(device, qp, deliver)?;
            if count > 0 {
                return Ok(count);
            }
            let channel = self.channel().as_raw_fd();
            if !device.wait(Some(channel), wait.saturating_sub(start.elapsed()))? {
                return Ok(0);
            }
            self.take_event(device).map_err(device.during("ibv_get_cq_event"))?;
            // Armed before it is polled, so that no frame slips in unannounced.
            self.arm(device)?;
        }
    }

    fn take_ready(
        &mut self,
        device: &Device,
        qp: *mut abi::Qp,
        deliver: &mut Deliver<'_>,
    ) -> Result<usize, Error> {
        let mut total = 0;
        loop {
            let count = self.take_burst(device, qp, deliver)?;
            total += count;
            if count < BURST || total >= self.depth() {
                return Ok(total);
            }
        }
    }

    fn take_burst(
        &mut self,
        device: &Device,
        qp: *mut abi::Qp,
        deliver: &mut Deliver<'_>,
    ) -> Result<usize, Error> {
        let (mut room, mut ticks) = ([abi::Wc::default(); BURST], [0; BURST]);
        let completions = match self.clock {
            Some(_) => poll_stamped(&self.cq, &mut room, &mut ticks)
                .map_err(device.during("ibv_start_poll"))?,
            None => device.poll(&self.cq, &mut room)?,
        };
        let now = SystemTime::now().into();
        for (completion, ticks) in completions.iter().zip(ticks) {
            if completion.status != abi::WC_SUCCESS {
                return Err(device.failed_completion(qp, "receiving", completion));
            }
            let time = self.clock.as_mut().map_or(now, |clock| clock.time(ticks));
            // SAFETY: the completion has handed the slot back.
            let buffer = unsafe { self.ring.slot(completion.wr_id as usize) };
            let length = buffer.len().min(completion.byte_len as usize);
            deliver(&device.port, completion, &buffer[..length], time);
        }
        if !completions.is_empty() {
            self.post(device, qp, completions.iter().map(|completion| completion.wr_id))?;
        }
        Ok(completions.len())
    }

    /// Posts from one to [`BURST`] slots as a chain.
    fn post(
        &self,
        device: &Device,
        qp: *mut abi::Qp,
        slots: impl DoubleEndedIterator<Item = u64>,
    ) -> Result<(), Error> {
        let mut chain = [(abi::RecvWr::default(), abi::Sge::default()); BURST];
        let (mut first, mut rejected) = (ptr::null_mut(), ptr::null_mut());
        for ((request, entry), slot) in chain.iter_mut().zip(slots.rev()) {
            *entry = self.ring.entry(slot as usize, self.frame_bytes);
            *request = abi::RecvWr { wr_id: slot, next: first, sg_list: entry, num_sge: 1 };
            first = request;
        }
        // SAFETY: the QP is live, and it is destroyed before the ring that the chain names.
        let outcome = unsafe {
            offered((*device.context()).post_recv)
                .and_then(|post| status(post(qp, first, &mut rejected)))
        };
        outcome.map_err(device.during("ibv_post_recv"))
    }

    /// Has the next completion wake the channel.
    pub(super) fn arm(&self, device: &Device) -> Result<(), Error> {
        // SAFETY: the context is open and the CQ is live.
        unsafe {
            offered((*device.context()).req_notify_cq).and_then(|arm| status(arm(self.cq(), 0)))
        }
        .map_err(device.during("ibv_req_notify_cq"))
    }

    fn take_event(&mut self, device: &Device) -> io::Result<()> {
        let (mut cq, mut cookie) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the channel is live. Destroying a CQ waits for its events to be acknowledged.
        unsafe {
            status((device.verbs.ibv_get_cq_event)(self.channel.as_ptr(), &mut cq, &mut cookie))?;
            (device.verbs.ibv_ack_cq_events)(cq, 1);
        }
        Ok(())
    }
}

fn plain_cq(device: &Device, channel: &Owned<abi::CompChannel>, depth: usize) -> io::Result<Owned> {
    let (verbs, context) = (device.verbs, device.context());
    // SAFETY: the context is open and the channel is live.
    unsafe {
        let cq = (verbs.ibv_create_cq)(context, depth as i32, ptr::null_mut(), channel.as_ptr(), 0);
        Owned::new(cq, verbs.ibv_destroy_cq)
    }
}

fn stamping_cq(
    device: &Device,
    channel: &Owned<abi::CompChannel>,
    depth: usize,
) -> io::Result<Owned> {
    let create = offered(extended!(device, create_cq_ex))?;
    let mut attr = abi::CqInitAttrEx {
        cqe: depth as u32,
        channel: channel.as_ptr(),
        wc_flags: abi::WC_EX_WITH_BYTE_LEN | abi::WC_EX_WITH_COMPLETION_TIMESTAMP,
        ..Default::default()
    };
    // SAFETY: the context is open and the channel is live. An extended CQ starts with a plain one.
    unsafe { Owned::new(create(device.context(), &mut attr), device.verbs.ibv_destroy_cq) }
}

/// Polls a CQ from [`stamping_cq`]. Results are copied out, as the provider holds a lock meanwhile.
fn poll_stamped<'a>(
    cq: &Owned,
    room: &'a mut [abi::Wc; BURST],
    ticks: &mut [u64; BURST],
) -> io::Result<&'a [abi::Wc]> {
    let cq: *mut abi::CqEx = cq.as_ptr().cast();
    let mut count = 0;
    // SAFETY: the CQ is an extended one. Its fields and readers are used only between a poll that
    // succeeded and `end_poll`, and those of a frame only if its completion is good.
    let result = unsafe {
        let (next, end) = (offered((*cq).next_poll)?, offered((*cq).end_poll)?);
        let (length, time) = (offered((*cq).read_byte_len)?, offered((*cq).read_completion_ts)?);
        let vendor_code = offered((*cq).read_vendor_err)?;
        let mut result = offered((*cq).start_poll)?(cq, &mut abi::PollCqAttr::default());
        while result == 0 {
            let completion = &mut room[count];
            (completion.wr_id, completion.status) = ((*cq).wr_id, (*cq).status);
            if completion.status == abi::WC_SUCCESS {
                (completion.byte_len, ticks[count]) = (length(cq), time(cq));
            } else {
                completion.vendor_err = vendor_code(cq);
            }
            count += 1;
            result = if count < BURST { next(cq) } else { libc::ENOENT };
        }
        if count > 0 {
            end(cq);
        }
        result
    };
    if result != libc::ENOENT {
        status(result)?;
    }
    Ok(&room[..count])
}
