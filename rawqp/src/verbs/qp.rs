//! A queue pair, and everything that must be freed around it.

use std::collections::HashMap;
use std::ffi::{c_int, c_uint, c_void};
use std::net::Ipv6Addr;
use std::time::Duration;
use std::{io, ptr};

use ibraw_packets::headers::Transport;

use super::abi;
use super::clock::Clock;
use super::datagram::Path;
use super::device::{Device, extended, state_name};
use super::library::{AlignedGid, Owned, offered, status};
use super::receive::{Buffers, Deliver, ReceiveQueue};
use super::ring::Ring;
use super::send::SendQueue;
use crate::hca::HcaPort;
use crate::{Error, ErrorKind, PollHandle};

/// Inline sizes to ask for, in turn. No call tells what a card allows.
const INLINE_WISHES: [u32; 4] = [256, 128, 64, 0];
/// Address handles kept. With more destinations, the queue is flushed and they are made anew.
const MAX_ADDRESS_HANDLES: usize = 1024;

/// The fields drop in order, and that order is the teardown: what steers frames to the QP, the QP,
/// what its work requests named, and last the device.
pub(super) struct QueuePair {
    groups: Vec<(AlignedGid, u16)>,
    sniffer: Option<Owned>,
    qp: Owned<abi::Qp>,
    handles: HashMap<Path, Owned>,
    sends: SendQueue,
    receives: Option<ReceiveQueue>,
    /// Other memory that requests name, ours or the remote end's.
    pub(super) regions: Vec<Ring>,
    pub(super) device: Device,
}

impl QueuePair {
    /// A QP in RESET, which sends up to `send_bytes` at a time and receives into `buffers`.
    pub(super) fn new(
        device: Device,
        kind: c_uint,
        send_bytes: Option<usize>,
        buffers: Option<Buffers>,
    ) -> Result<Self, Error> {
        let mut sends = SendQueue::new(&device, send_bytes)?;
        let receives = buffers.map(|buffers| ReceiveQueue::new(&device, buffers)).transpose()?;
        let mut attempt = Err(io::ErrorKind::InvalidInput.into());
        for inline in INLINE_WISHES {
            attempt = create(&device, kind, &sends, receives.as_ref(), inline);
            if !attempt.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::InvalidInput) {
                break;
            }
        }
        let (qp, max_inline) = attempt.map_err(device.during("ibv_create_qp"))?;
        sends.max_inline = max_inline as usize;
        let (groups, handles) = (Vec::new(), HashMap::new());
        Ok(Self {
            groups,
            sniffer: None,
            qp,
            handles,
            sends,
            receives,
            regions: Vec::new(),
            device,
        })
    }

    /// A QP that captures, and whether the card stamps its frames. A card may have a clock, yet
    /// refuse to stamp with it: mlx5 does in its real-time mode.
    pub(super) fn for_capture(
        port: &HcaPort,
        kind: c_uint,
        send_bytes: Option<usize>,
        frame_bytes: usize,
        ring_bytes: usize,
    ) -> Result<(Self, bool), Error> {
        let attempt = |try_clock: bool| {
            let device = Device::open(port)?;
            let clock = try_clock.then(|| Clock::of(&device)).flatten();
            let stamped = clock.is_some();
            let buffers = Buffers { frame_bytes, ring_bytes, clock };
            Ok::<_, Error>((Self::new(device, kind, send_bytes, Some(buffers))?, stamped))
        };
        match attempt(true) {
            Err(error) if error.kind() == ErrorKind::Unsupported => attempt(false),
            outcome => outcome,
        }
    }

    pub(super) fn number(&self) -> u32 {
        // SAFETY: the QP is live.
        unsafe { (*self.qp.as_ptr()).qp_num }
    }

    /// Moves the QP to `state`, and sets the other attributes that `mask` names.
    pub(super) fn enter(&self, state: c_uint, attr: abi::QpAttr, mask: c_int) -> Result<(), Error> {
        let mut attr = abi::QpAttr { qp_state: state, port_num: self.device.port.number, ..attr };
        let modify = self.device.verbs.ibv_modify_qp;
        // SAFETY: the QP is live.
        status(unsafe { modify(self.qp.as_ptr(), &mut attr, mask | abi::QP_STATE) }).map_err(
            |error| {
                let port = self.device.port.label();
                Error::io(format_args!("{port}: ibv_modify_qp to {}", state_name(state)), &error)
            },
        )
    }

    /// How many frames can wait to be received.
    pub(super) fn receive_depth(&self) -> usize {
        self.receives.as_ref().map_or(0, ReceiveQueue::depth)
    }

    /// Posts the receive buffers, if there are any.
    pub(super) fn fill(&mut self) -> Result<(), Error> {
        self.receives.iter_mut().try_for_each(|queue| queue.fill(&self.device, self.qp.as_ptr()))
    }

    /// Has the card copy every frame of the port, in both directions, to this QP.
    pub(super) fn sniff(&mut self) -> io::Result<()> {
        let create = offered(extended!(self.device, ibv_create_flow))?;
        let destroy = offered(extended!(self.device, ibv_destroy_flow))?;
        let mut attr = abi::FlowAttr {
            kind: abi::FLOW_ATTR_SNIFFER,
            size: size_of::<abi::FlowAttr>() as u16,
            port: self.device.port.number,
            ..Default::default()
        };
        // SAFETY: the QP is live, and outlives the flow.
        self.sniffer = Some(unsafe { Owned::new(create(self.qp.as_ptr(), &mut attr), destroy) }?);
        Ok(())
    }

    pub(super) fn attach(&mut self, group: Ipv6Addr, lid: u16) -> io::Result<()> {
        let gid = AlignedGid(group.octets());
        // SAFETY: the QP is live.
        status(unsafe { (self.device.verbs.ibv_attach_mcast)(self.qp.as_ptr(), &gid, lid) })?;
        self.groups.push((gid, lid));
        Ok(())
    }

    /// Removes the sniffer flow and the multicast attachments.
    pub(super) fn stop_steering(&mut self) {
        self.sniffer = None;
        for (gid, lid) in self.groups.drain(..) {
            // SAFETY: the QP is live, and attached to this group.
            unsafe { (self.device.verbs.ibv_detach_mcast)(self.qp.as_ptr(), &gid, lid) };
        }
    }

    /// The address handle for `path`. It stays valid until the next call and while it is in use.
    pub(super) fn address_handle(&mut self, path: &Path) -> Result<*mut c_void, Error> {
        if let Some(handle) = self.handles.get(path) {
            return Ok(handle.as_ptr());
        }
        if self.handles.len() == MAX_ADDRESS_HANDLES {
            self.flush()?;
            self.handles.clear();
        }
        let handle = create_handle(&self.device, path)?;
        Ok(self.handles.entry(*path).or_insert(handle).as_ptr())
    }

    #[inline]
    pub(super) fn stage(&mut self, bytes: &[u8], request: abi::SendWr) -> Result<(), Error> {
        self.sends.stage(&self.device, self.qp.as_ptr(), bytes, request)
    }

    /// Posts one signalled request, and waits up to `limit` for its completion.
    ///
    /// # Safety
    /// `request` must be a whole `ibv_send_wr` that names only memory of [`Self::regions`].
    pub(super) unsafe fn execute(
        &mut self,
        request: *mut abi::SendWr,
        limit: Duration,
    ) -> Result<Option<abi::Wc>, Error> {
        let mut rejected = ptr::null_mut();
        // SAFETY: the QP is live, and is destroyed before the regions.
        unsafe {
            offered((*self.device.context()).post_send)
                .and_then(|post| status(post(self.qp.as_ptr(), request, &mut rejected)))
        }
        .map_err(self.device.during("ibv_post_send"))?;
        self.sends.await_one(&self.device, limit)
    }

    pub(super) fn failed_completion(&self, work: &str, completion: &abi::Wc) -> Error {
        self.device.failed_completion(self.qp.as_ptr(), work, completion)
    }

    pub(super) fn post(&mut self) -> Result<(), Error> {
        self.sends.post(&self.device, self.qp.as_ptr())
    }

    pub(super) fn flush(&mut self) -> Result<(), Error> {
        self.sends.flush(&self.device, self.qp.as_ptr())
    }

    /// Has arrivals wake [`Self::receive`] and the poll handle from now on.
    pub(super) fn watch_arrivals(&self) -> Result<(), Error> {
        self.receives.iter().try_for_each(|queue| queue.arm(&self.device))
    }

    pub(super) fn poll_handle(&self) -> Option<PollHandle<'_>> {
        self.receives.as_ref().map(|queue| queue.channel().into())
    }

    pub(super) fn receive(
        &mut self,
        wait: Duration,
        deliver: &mut Deliver<'_>,
    ) -> Result<usize, Error> {
        let queue = self.receives.as_mut().ok_or_else(|| not_opened_for("receiving"))?;
        queue.receive(&self.device, self.qp.as_ptr(), wait, deliver)
    }
}

impl Drop for QueuePair {
    fn drop(&mut self) {
        self.stop_steering();
        // Destroying a QP discards its queue. A caller that wants the outcome flushes by itself.
        let _ = self.flush();
    }
}

/// The kind of QP for RC, UC or UD.
pub(super) fn kind_of(transport: Transport) -> c_uint {
    match transport {
        Transport::Rc => abi::QPT_RC,
        Transport::Uc => abi::QPT_UC,
        _ => abi::QPT_UD,
    }
}

pub(super) fn not_opened_for(direction: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("the port was not opened for {direction}"))
}

/// A QP on these queues, and the inline size that it was granted.
pub(super) fn create(
    device: &Device,
    kind: c_uint,
    sends: &SendQueue,
    receives: Option<&ReceiveQueue>,
    inline: u32,
) -> io::Result<(Owned<abi::Qp>, u32)> {
    let mut attr = abi::QpInitAttr {
        qp_context: ptr::null_mut(),
        send_cq: sends.cq(),
        recv_cq: receives.map_or(sends.cq(), ReceiveQueue::cq),
        srq: ptr::null_mut(),
        cap: abi::QpCap {
            max_send_wr: sends.depth() as u32,
            max_recv_wr: receives.map_or(1, ReceiveQueue::depth) as u32,
            max_send_sge: 1,
            max_recv_sge: 1,
            max_inline_data: inline,
        },
        qp_type: kind,
        sq_sig_all: 0,
    };
    let verbs = device.verbs;
    // SAFETY: the domain and the CQs are live.
    let qp = unsafe {
        Owned::new((verbs.ibv_create_qp)(device.domain(), &mut attr), verbs.ibv_destroy_qp)
    }?;
    Ok((qp, attr.cap.max_inline_data))
}

fn create_handle(device: &Device, path: &Path) -> Result<Owned, Error> {
    let (verbs, mut attr) = (device.verbs, address(device, path));
    // SAFETY: the domain is live.
    let handle = unsafe {
        Owned::new((verbs.ibv_create_ah)(device.domain(), &mut attr), verbs.ibv_destroy_ah)
    };
    handle.map_err(|error| explain_path(device.during("ibv_create_ah")(error), &device.port, path))
}

/// A path as libibverbs takes it.
pub(super) fn address(device: &Device, path: &Path) -> abi::AhAttr {
    let mut attr = abi::AhAttr {
        dlid: path.lid,
        sl: path.sl,
        src_path_bits: path.path_bits,
        port_num: device.port.number,
        ..Default::default()
    };
    if let Some(global) = path.global {
        attr.is_global = 1;
        attr.grh.dgid = global.gid.octets();
        attr.grh.flow_label = global.flow_label;
        attr.grh.sgid_index = global.gid_index;
        attr.grh.hop_limit = global.hop_limit;
        attr.grh.traffic_class = global.traffic_class;
    }
    attr
}

/// Names the cause if `error` is the kernel's failure to resolve the path's destination.
pub(super) fn explain_path(error: Error, port: &HcaPort, path: &Path) -> Error {
    match (path.global, error.raw_os_error()) {
        (
            Some(global),
            Some(number @ (libc::EHOSTUNREACH | libc::ENETUNREACH | libc::ETIMEDOUT)),
        ) => {
            let (port, address) = (port.label(), global.gid.to_canonical());
            let error = io::Error::from_raw_os_error(number);
            let cause = format!("{port}: the kernel found no next hop for {address}: {error}");
            Error::new(ErrorKind::Unreachable, cause)
                .with_source(error)
                .with_fix("check that the address answers ping from this port's interface")
        }
        _ => error,
    }
}
