//! A driver's transmit queue, and the memory that its senders share.
//!
//! The kernel lets a queue have one area of memory. Where an interface has fewer queues than we
//! have threads, each thread gets a socket and a part of that area, and they share its completions.

use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use libc::{SOL_XDP, xdp_desc};
use socket2::Socket;

use super::program;
use super::ring::Ring;
use crate::socket::egress::Egress;
use crate::socket::interface::Interface;
use crate::socket::sys::{self, Mapping, Plain};
use crate::{Error, ErrorKind};

/// The kernel pins it and counts it against `ulimit -l`, which is often 8 MiB.
const MEMORY_BYTES: usize = 2 << 20;
const SMALL_CHUNK: usize = 2048;
const LARGE_CHUNK: usize = 4096;
/// A zero-copy driver receives into the chunks too, and needs this much of each for itself.
const CHUNK_OVERHEAD: usize = 512;
/// Each ring has room for every chunk, so only a lack of chunks makes a sender wait.
const RING_ENTRIES: u32 = (MEMORY_BYTES / SMALL_CHUNK) as u32;
/// The most threads that share a queue in copy mode.
const MAX_SHARES: usize = 8;
/// The most chunks in one frame: fewer than the kernel's `MAX_SKB_FRAGS`.
const MAX_CHUNKS_PER_FRAME: usize = 16;
/// The kernel frees a queue and its memory a moment after their last user has gone.
const RELEASE_LIMIT: Duration = Duration::from_secs(3);
/// Some drivers restart the link when a program is attached.
const RESTART_LIMIT: Duration = Duration::from_secs(15);

/// The queues that this process has open.
static QUEUES: Mutex<Vec<Weak<Queue>>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, PartialEq, Eq)]
struct Place {
    namespace: u64,
    interface: u32,
    queue: u32,
}

pub(super) struct Queue {
    place: Place,
    completions: Mutex<Ring<u64>>,
    /// The socket that registered the memory, and that others name to share it.
    socket: Socket,
    pub(super) memory: Mapping,
    pub(super) chunk_bytes: usize,
    pub(super) longest_frame: usize,
    pub(super) zero_copy: bool,
    /// Keeps our program attached while any of the interface's queues needs it.
    program: Option<Arc<OwnedFd>>,
    /// The parts of `memory` that no sender has.
    free_parts: Mutex<Vec<Range<usize>>>,
    posted: AtomicU32,
}

/// One sender's socket on a queue, and its part of the queue's memory.
pub(super) struct Share {
    pub(super) ring: Ring<xdp_desc>,
    pub(super) socket: Socket,
    pub(super) part: Range<usize>,
    pub(super) queue: Arc<Queue>,
}

impl Share {
    /// Joins queue `number`, counting round the queues that the interface has.
    pub(super) fn open(interface: &Interface, number: u32, socket: Socket) -> Result<Self, Error> {
        let queues = sys::transmit_queues(&interface.name).unwrap_or(1);
        let namespace = interface.namespace();
        let place = Place { namespace, interface: interface.index, queue: number % queues };
        let failure = |error| explain(&interface.name, place.queue, &error);

        let mut registry = lock(&QUEUES);
        registry.retain(|queue| queue.strong_count() > 0);
        let neighbours: Vec<_> = (registry.iter().filter_map(Weak::upgrade))
            .filter(|other| Place { queue: place.queue, ..other.place } == place)
            .collect();
        if let Some(queue) = neighbours.iter().find(|other| other.place == place) {
            let part = queue.take_part(interface, queues)?;
            let ring = queue.join(&socket).map_err(failure);
            let ring = ring.inspect_err(|_| lock(&queue.free_parts).push(part.clone()))?;
            return Ok(Self { ring, socket, part, queue: Arc::clone(queue) });
        }

        let (mut queue, mut ring) = Queue::bind(interface, place, socket, 0).map_err(failure)?;
        if queue.zero_copy {
            let ours = neighbours.iter().find_map(|other| other.program.clone());
            match program::attach(interface.index, queue.longest_frame > queue.chunk_bytes) {
                Ok(link) => queue.program = link.map(Arc::new).or(ours),
                Err(_) => {
                    drop((queue, ring));
                    let socket = new_socket(interface)?;
                    (queue, ring) =
                        Queue::bind(interface, place, socket, libc::XDP_COPY).map_err(failure)?;
                }
            }
            interface.restarted(RESTART_LIMIT)?;
        }
        let socket = queue.socket.try_clone().map_err(failure)?;
        let (part, queue) = (queue.take_part(interface, queues)?, Arc::new(queue));
        registry.push(Arc::downgrade(&queue));
        Ok(Self { ring, socket, part, queue })
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        lock(&self.queue.free_parts).push(self.part.clone());
    }
}

impl Queue {
    /// Counts chunks that are about to be shown to the kernel.
    pub(super) fn count_posted(&self, chunks: u32) {
        self.posted.fetch_add(chunks, Ordering::SeqCst);
    }

    /// How many chunks all senders have posted. It wraps.
    pub(super) fn posted(&self) -> u32 {
        self.posted.load(Ordering::SeqCst)
    }

    /// How many chunks the driver has finished with. It wraps.
    ///
    /// Only the count is used: before Linux 6.17 the addresses of shared sockets get mixed up.
    pub(super) fn completed(&self) -> u32 {
        lock(&self.completions).consume_all()
    }

    fn bind(
        interface: &Interface,
        place: Place,
        socket: Socket,
        mode: u16,
    ) -> io::Result<(Self, Ring<xdp_desc>)> {
        let wanted = Egress::longest_frame(interface);
        let chunk_bytes =
            if wanted + CHUNK_OVERHEAD <= SMALL_CHUNK { SMALL_CHUNK } else { LARGE_CHUNK };
        let memory = register_memory(&socket, chunk_bytes)?;
        let ring = transmit_ring(&socket)?;
        let offsets: libc::xdp_mmap_offsets =
            sys::option(&socket, SOL_XDP, libc::XDP_MMAP_OFFSETS)?;
        let completions =
            Ring::map(&socket, libc::XDP_UMEM_PGOFF_COMPLETION_RING, offsets.cr, RING_ENTRIES)?;
        let fill = Ring::map(&socket, libc::XDP_UMEM_PGOFF_FILL_RING, offsets.fr, RING_ENTRIES)?;

        let attach = |flags| {
            let address = place.address(mode | flags | libc::XDP_USE_NEED_WAKEUP, 0);
            retry_while(libc::EBUSY, || sys::bind(&socket, &address))
        };
        // Frames of several chunks need Linux 6.6.
        let longest_frame = match (wanted > chunk_bytes).then(|| attach(libc::XDP_USE_SG)) {
            Some(Ok(())) => chunk_bytes * MAX_CHUNKS_PER_FRAME,
            Some(Err(error)) if error.raw_os_error() != Some(libc::EINVAL) => return Err(error),
            _ => attach(0).map(|()| chunk_bytes)?,
        };
        let options: u32 = sys::option(&socket, SOL_XDP, libc::XDP_OPTIONS)?;
        let zero_copy = options & libc::XDP_OPTIONS_ZEROCOPY != 0;
        let queue = Self {
            place,
            completions: Mutex::new(completions),
            socket,
            memory,
            chunk_bytes,
            longest_frame,
            zero_copy,
            program: None,
            free_parts: Mutex::new(divide_memory(zero_copy.then_some(fill), chunk_bytes)),
            posted: AtomicU32::new(0),
        };
        Ok((queue, ring))
    }

    fn join(&self, socket: &Socket) -> io::Result<Ring<xdp_desc>> {
        let ring = transmit_ring(socket)?;
        let owner = self.socket.as_raw_fd().cast_unsigned();
        sys::bind(socket, &self.place.address(libc::XDP_SHARED_UMEM, owner))?;
        Ok(ring)
    }

    fn take_part(&self, interface: &Interface, queues: u32) -> Result<Range<usize>, Error> {
        lock(&self.free_parts).pop().ok_or_else(|| {
            let name = &interface.name;
            let limit = queues as usize * if self.zero_copy { 1 } else { MAX_SHARES };
            let cause = format!("xdp:{name} takes at most {limit} threads on its {queues} queues");
            Error::new(ErrorKind::Unsupported, cause)
                .with_fix(format!("use fewer, or add queues with `ethtool -L {name}`"))
        })
    }
}

impl Place {
    fn address(self, flags: u16, owner: u32) -> libc::sockaddr_xdp {
        libc::sockaddr_xdp {
            sxdp_family: libc::AF_XDP as u16,
            sxdp_flags: flags,
            sxdp_ifindex: self.interface,
            sxdp_queue_id: self.queue,
            sxdp_shared_umem_fd: owner,
        }
    }
}

pub(super) fn new_socket(interface: &Interface) -> Result<Socket, Error> {
    sys::raw_socket(libc::AF_XDP, &format!("xdp:{}", interface.name))
}

fn register_memory(socket: &Socket, chunk_bytes: usize) -> io::Result<Mapping> {
    let memory = Mapping::anonymous(MEMORY_BYTES)?;
    let area = libc::xdp_umem_reg {
        addr: memory.address(),
        len: MEMORY_BYTES as u64,
        chunk_size: chunk_bytes as u32,
        ..Plain::zeroed()
    };
    retry_while(libc::ENOBUFS, || sys::set_option(socket, SOL_XDP, libc::XDP_UMEM_REG, &area))?;
    sys::set_option(socket, SOL_XDP, libc::XDP_UMEM_FILL_RING, &RING_ENTRIES)?;
    sys::set_option(socket, SOL_XDP, libc::XDP_UMEM_COMPLETION_RING, &RING_ENTRIES)?;
    Ok(memory)
}

fn transmit_ring(socket: &Socket) -> io::Result<Ring<xdp_desc>> {
    sys::set_option(socket, SOL_XDP, libc::XDP_TX_RING, &RING_ENTRIES)?;
    let offsets: libc::xdp_mmap_offsets = sys::option(socket, SOL_XDP, libc::XDP_MMAP_OFFSETS)?;
    Ring::map(socket, libc::XDP_PGOFF_TX_RING.cast_unsigned(), offsets.tx, RING_ENTRIES)
}

/// The senders' parts. A zero-copy driver gets half of the memory through `fill`, or else the
/// host would lose whatever arrives on this queue.
fn divide_memory(fill: Option<Ring<u64>>, chunk_bytes: usize) -> Vec<Range<usize>> {
    let (shares, part_bytes) = if fill.is_some() {
        (1, MEMORY_BYTES / 2)
    } else {
        (MAX_SHARES, MEMORY_BYTES / MAX_SHARES)
    };
    if let Some(mut fill) = fill {
        for (index, address) in (0..).zip((part_bytes..MEMORY_BYTES).step_by(chunk_bytes)) {
            // SAFETY: the ring is new, and has room for every chunk.
            unsafe { fill.set(index, address as u64) };
            fill.produce_to(index + 1);
        }
    }
    (0..shares).map(|share| share * part_bytes..(share + 1) * part_bytes).collect()
}

fn retry_while(code: i32, attempt: impl Fn() -> io::Result<()>) -> io::Result<()> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(error) if error.raw_os_error() == Some(code) && start.elapsed() < RELEASE_LIMIT => {
                std::thread::sleep(Duration::from_millis(2));
            }
            outcome => return outcome,
        }
    }
}

fn explain(name: &str, queue: u32, error: &io::Error) -> Error {
    let plain = format!("use the plain interface: the route `{name}`");
    match error.raw_os_error() {
        Some(libc::EBUSY) => {
            let cause = format!("another program has an AF_XDP socket on queue {queue} of {name}");
            Error::new(ErrorKind::Device, cause)
                .caused_by(error)
                .with_fix(format!("stop it, or {plain}"))
        }
        Some(libc::ENOBUFS) => {
            let cause = format!("xdp:{name} cannot lock {} MiB for a queue", MEMORY_BYTES >> 20);
            Error::new(ErrorKind::Permission, cause)
                .caused_by(error)
                .with_fix(format!("raise `ulimit -l`, or {plain}"))
        }
        _ => Error::io(format_args!("cannot set up queue {queue} of xdp:{name}"), error)
            .with_fix(plain),
    }
}

/// None of these locks guards anything that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
