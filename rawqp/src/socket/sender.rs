//! Sending through a packet socket's transmit ring.
//!
//! Each frame follows a virtio header that declares all of it to be headers. The kernel then copies
//! it into a linear buffer, which is faster than `sendmmsg` and than lending it the ring's pages.

use std::io;
use std::mem::offset_of;
use std::sync::atomic::{AtomicU32, Ordering};

use ibraw_packets::Batch;
use libc::{SOL_PACKET, tpacket2_hdr};
use socket2::Socket;

use super::egress::{Egress, SilentLoss, Stall};
use super::interface::Interface;
use super::order::Order;
use super::sys::{self, LARGEST_PAGE, Mapping, VirtioHeader};
use crate::{Error, Options};

const RING_BYTES: usize = 1 << 20;
const VIRTIO_AT: usize = libc::TPACKET2_HDRLEN - size_of::<libc::sockaddr_ll>();
const FRAME_AT: usize = VIRTIO_AT + size_of::<VirtioHeader>();

pub(super) struct Sender {
    ring: Mapping,
    socket: Socket,
    slot_bytes: usize,
    pub(super) egress: Egress,
    loss: Option<SilentLoss>,
    /// `None` on an interface with one queue.
    order: Option<Order>,
    /// Frames put in the ring so far.
    posted: u64,
    /// How many of those the kernel has taken.
    taken: u64,
    /// How many are known to have left.
    left: u64,
}

impl Sender {
    pub(super) fn open(interface: &Interface, options: &Options) -> Result<Self, Error> {
        let socket = sys::raw_socket(libc::AF_PACKET, &interface.name)?;
        let capacity = Egress::longest_frame(interface).min(u16::MAX.into());
        let egress = Egress::open(interface, capacity)?;
        let slot_bytes = (FRAME_AT + capacity).next_power_of_two();
        let ring = map_ring(&socket, interface.index, slot_bytes).map_err(|error| {
            Error::io(format_args!("cannot set up sending on {}", interface.name), &error)
        })?;
        // An endpoint flushes after each reply, too often to ask the kernel for its counters.
        let loss = if options.receive { None } else { SilentLoss::watch(interface) };
        let order = Order::of(interface, options.queue);
        Ok(Self { ring, socket, slot_bytes, egress, loss, order, posted: 0, taken: 0, left: 0 })
    }

    pub(super) fn send(&mut self, frames: &Batch) -> Result<(), Error> {
        self.egress.admit(frames)?;
        let _pinned = self.order.as_mut().and_then(Order::pin);
        let outcome = frames.iter().try_for_each(|frame| {
            if self.order.as_mut().is_some_and(|order| order.may_change_queue(frame.bytes)) {
                self.submit()?;
                self.await_all()?;
            }
            self.post(frame.bytes)
        });
        outcome.and_then(|()| self.submit()).inspect_err(|_| self.withdraw())?;
        self.egress.after_send();
        Ok(())
    }

    pub(super) fn flush(&mut self) -> Result<(), Error> {
        self.await_all()?;
        self.egress.check_link()?;
        self.loss.as_mut().map_or(Ok(()), |loss| loss.check(self.egress.interface()))
    }

    #[inline]
    fn post(&mut self, frame: &[u8]) -> Result<(), Error> {
        if !self.is_free(self.posted) {
            self.submit()?;
            self.await_slot(self.posted)?;
        }
        let slot = self.slot(self.posted);
        let virtio = VirtioHeader { header_len: frame.len() as u16, ..VirtioHeader::default() };
        let len = (size_of::<VirtioHeader>() + frame.len()) as u32;
        // SAFETY: the slot is free, and `Egress::admit` has checked that the frame fits in it.
        unsafe {
            self.ring.write(slot + offset_of!(tpacket2_hdr, tp_len), len);
            self.ring.write(slot + VIRTIO_AT, virtio);
            self.ring.bytes(slot + FRAME_AT, frame.len()).copy_from_slice(frame);
        }
        self.status(self.posted).store(libc::TP_STATUS_SEND_REQUEST, Ordering::Release);
        self.posted += 1;
        Ok(())
    }

    /// Has the kernel take every posted frame. It stops at one that the queue refuses.
    fn submit(&mut self) -> Result<(), Error> {
        let mut stall = Stall::default();
        while self.taken < self.posted {
            let outcome = self.socket.send_with_flags(&[], libc::MSG_DONTWAIT);
            let waiting = libc::TP_STATUS_SEND_REQUEST | libc::TP_STATUS_WRONG_FORMAT;
            while self.taken < self.posted && !self.has_status(self.taken, waiting) {
                self.taken += 1;
            }
            match outcome {
                Ok(_) if self.taken == self.posted => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    let pause = stall.pause(self.taken, &mut self.egress)?;
                    sys::poll(&self.socket, libc::POLLOUT, pause)
                        .map_err(|error| self.egress.failure(&error))?;
                }
                Err(error) if error.raw_os_error() != Some(libc::ENOBUFS) => {
                    return Err(self.egress.failure(&error));
                }
                _ => stall.wait(self.taken, &mut self.egress)?,
            }
        }
        Ok(())
    }

    /// Takes back what a failed send left behind, so that a later one does not send it.
    fn withdraw(&mut self) {
        for frame in self.taken..self.posted {
            self.status(frame).store(libc::TP_STATUS_AVAILABLE, Ordering::Release);
        }
        self.posted = self.taken;
    }

    /// Waits until the interface is done with every frame that the kernel took.
    fn await_all(&mut self) -> Result<(), Error> {
        let slots = (RING_BYTES / self.slot_bytes) as u64;
        for frame in self.left.max(self.posted.saturating_sub(slots))..self.posted {
            self.await_slot(frame)?;
        }
        self.left = self.posted;
        Ok(())
    }

    fn await_slot(&mut self, frame: u64) -> Result<(), Error> {
        let mut stall = Stall::default();
        while !self.is_free(frame) {
            stall.wait(frame, &mut self.egress)?;
        }
        Ok(())
    }

    fn is_free(&self, frame: u64) -> bool {
        !self.has_status(frame, libc::TP_STATUS_SEND_REQUEST | libc::TP_STATUS_SENDING)
    }

    fn has_status(&self, frame: u64, bits: u32) -> bool {
        self.status(frame).load(Ordering::Acquire) & bits != 0
    }

    fn status(&self, frame: u64) -> &AtomicU32 {
        self.ring.word(self.slot(frame) + offset_of!(tpacket2_hdr, tp_status))
    }

    fn slot(&self, frame: u64) -> usize {
        (frame as usize).wrapping_mul(self.slot_bytes) % RING_BYTES
    }
}

fn map_ring(socket: &Socket, interface: u32, slot_bytes: usize) -> io::Result<Mapping> {
    let block_bytes = slot_bytes.max(LARGEST_PAGE);
    let shape = libc::tpacket_req {
        tp_block_size: block_bytes as u32,
        tp_block_nr: (RING_BYTES / block_bytes) as u32,
        tp_frame_size: slot_bytes as u32,
        tp_frame_nr: (RING_BYTES / slot_bytes) as u32,
    };
    let version = libc::tpacket_versions::TPACKET_V2 as i32;
    sys::set_option(socket, SOL_PACKET, libc::PACKET_VERSION, &version)?;
    sys::set_option(socket, SOL_PACKET, libc::PACKET_VNET_HDR, &1)?;
    sys::set_option(socket, SOL_PACKET, libc::PACKET_TX_RING, &shape)?;
    sys::bind_packet(socket, interface, 0)?;
    Mapping::of_socket(socket, 0, RING_BYTES)
}
