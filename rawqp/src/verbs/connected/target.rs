//! An ordinary QP with memory, for `rc:` and `uc:` to be tried against.

use ibraw_packets::headers::Transport;
use ibraw_packets::{Packet, Psn, Record};

use super::request::Destination;
use super::{Connection, connect, find};
use crate::connected::ConnectedOptions;
use crate::verbs::abi;
use crate::verbs::device::{Device, mtu_bytes};
use crate::verbs::qp::{QueuePair, kind_of};
use crate::verbs::ring::Ring;
use crate::{Error, PortName};

/// A QP whose peer may write, read and do atomics on its memory. It posts no receives.
pub struct MemoryTarget {
    qp: QueuePair,
    transport: Transport,
    access: i32,
    len: usize,
}

impl std::fmt::Debug for MemoryTarget {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("MemoryTarget").field("qp", &self.qp()).finish_non_exhaustive()
    }
}

impl MemoryTarget {
    /// A QP of the kind and on the port that an `rc:` or `uc:` name gives, with `len` bytes of zeros.
    pub fn open(name: &PortName, len: usize) -> Result<Self, Error> {
        let (port, transport) = find(name)?;
        let device = Device::open(&port)?;
        device.require_active()?;
        let mut qp = QueuePair::new(device, kind_of(transport), None, None)?;
        let fetches = abi::ACCESS_REMOTE_READ | abi::ACCESS_REMOTE_ATOMIC;
        let access =
            abi::ACCESS_REMOTE_WRITE | if transport == Transport::Rc { fetches } else { 0 };
        let region = Ring::new(&qp.device, 1, len, access | abi::ACCESS_LOCAL_WRITE)?;
        qp.regions.push(region);
        Ok(Self { qp, transport, access, len })
    }

    /// The QP's number.
    pub fn qp(&self) -> u32 {
        self.qp.number()
    }

    /// The memory's virtual address and R_Key.
    pub fn region(&self) -> (u64, u32) {
        let region = &self.qp.regions[0];
        (region.entry(0, 0).addr, region.remote_key)
    }

    /// The path MTU that the QP is connected with.
    pub fn mtu(&self) -> u16 {
        mtu_bytes(self.qp.device.link.active_mtu)
    }

    /// Connects the QP anew. `reply` is a frame as it would answer: its addresses
    /// and destination QP are the peer's, and its PSN is the one to expect.
    pub fn connect(&mut self, reply: Record<'_>) -> Result<(), Error> {
        let (destination, bth) = Destination::of(&Packet::new(reply), &self.qp.device.port)?;
        let to = Connection { destination, mtu: self.mtu(), next_psn: Psn::new(bth.psn()) };
        connect(&self.qp, self.transport, &to, &ConnectedOptions::default(), self.access)
    }

    /// A copy of the memory as it is now.
    pub fn memory(&self) -> Vec<u8> {
        let start = std::ptr::with_exposed_provenance::<u8>(self.region().0 as usize);
        // SAFETY: the region has `len` bytes. The card may be writing them, hence a volatile read.
        (0..self.len).map(|offset| unsafe { start.add(offset).read_volatile() }).collect()
    }
}
