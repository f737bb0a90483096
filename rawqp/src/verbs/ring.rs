//! Registered memory, divided into equal slots.

use std::ffi::c_int;
use std::{io, ptr, slice};

use super::abi;
use super::device::Device;
use super::library::Owned;
use crate::Error;

const CACHE_LINE: usize = 64;
/// A ring is not shrunk below this.
const MIN_SLOTS: usize = 32;

pub(super) struct Ring {
    key: u32,
    pub(super) remote_key: u32,
    slots: usize,
    slot_bytes: usize,
    _region: Owned<abi::Mr>,
    pages: Pages,
}

/// Pages of their own, not the heap's: registering pins whole pages, and should a card outlive
/// its region, it cannot write into anything that the program reuses.
struct Pages {
    start: *mut u8,
    bytes: usize,
}

// SAFETY: the mapping belongs to this value alone.
unsafe impl Send for Pages {}

impl Pages {
    fn map(bytes: usize) -> io::Result<Self> {
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new anonymous mapping overlaps nothing.
        match unsafe { libc::mmap(ptr::null_mut(), bytes, protection, flags, -1, 0) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Self { start: start.cast(), bytes }),
        }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `map` made, and no slice of it outlives its ring.
        unsafe { libc::munmap(self.start.cast(), self.bytes) };
    }
}

impl Ring {
    /// A ring of `slots`, or of fewer if the process may not lock that much memory.
    pub(super) fn new(
        device: &Device,
        mut slots: usize,
        frame_bytes: usize,
        access: c_int,
    ) -> Result<Self, Error> {
        let slot_bytes = frame_bytes.next_multiple_of(CACHE_LINE);
        loop {
            match Self::register(device, slots, slot_bytes, access) {
                Ok(ring) => return Ok(ring),
                Err(error) if error.kind() != io::ErrorKind::OutOfMemory => {
                    return Err(device.during("ibv_reg_mr")(error));
                }
                Err(_) if slots > MIN_SLOTS => slots /= 2,
                Err(error) => {
                    let fix = "its rings are locked in memory: raise `ulimit -l`";
                    return Err(device.during("ibv_reg_mr")(error).with_fix(fix));
                }
            }
        }
    }

    fn register(
        device: &Device,
        slots: usize,
        slot_bytes: usize,
        access: c_int,
    ) -> io::Result<Self> {
        let (verbs, pages) = (device.verbs, Pages::map(slots * slot_bytes)?);
        // SAFETY: the pages are mapped, and stay so until the region has been dropped.
        let region = unsafe {
            let mr = (verbs.ibv_reg_mr)(device.domain(), pages.start.cast(), pages.bytes, access);
            Owned::new(mr, verbs.ibv_dereg_mr)?
        };
        // SAFETY: the region is live.
        let (key, remote_key) = unsafe { ((*region.as_ptr()).lkey, (*region.as_ptr()).rkey) };
        Ok(Self { key, remote_key, slots, slot_bytes, _region: region, pages })
    }

    pub(super) fn slots(&self) -> usize {
        self.slots
    }

    pub(super) fn slot_bytes(&self) -> usize {
        self.slot_bytes
    }

    /// Describes the first `bytes` of a slot to the card.
    pub(super) fn entry(&self, slot: usize, bytes: usize) -> abi::Sge {
        let addr = self.start_of(slot).expose_provenance() as u64;
        abi::Sge { addr, length: bytes.min(self.slot_bytes) as u32, lkey: self.key }
    }

    /// A slot's bytes.
    ///
    /// # Safety
    /// No work request that the card still holds may name the slot.
    pub(super) unsafe fn slot(&mut self, slot: usize) -> &mut [u8] {
        // SAFETY: the slot lies inside the mapping, and the caller keeps the card out of it.
        unsafe { slice::from_raw_parts_mut(self.start_of(slot), self.slot_bytes) }
    }

    fn start_of(&self, slot: usize) -> *mut u8 {
        self.pages.start.wrapping_add(slot % self.slots * self.slot_bytes)
    }
}
