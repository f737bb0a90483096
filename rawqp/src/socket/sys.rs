//! The system calls that `socket2` lacks.

use std::ffi::{c_int, c_short, c_void};
use std::io;
use std::os::fd::AsRawFd;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use socket2::{Domain, Socket, Type};

use crate::{Error, ErrorKind};

/// A multiple of every page size that Linux commonly runs with.
pub(crate) const LARGEST_PAGE: usize = 64 << 10;

/// A C type that is valid with any bits in it.
///
/// # Safety
/// The type must hold nothing but integers.
pub(crate) unsafe trait Plain: Copy {
    fn zeroed() -> Self {
        // SAFETY: the trait's contract makes zero a valid value.
        unsafe { std::mem::zeroed() }
    }
}

macro_rules! plain {
    ($($name:ty),*) => {$(
        // SAFETY: each is an integer, or a kernel structure made of integers.
        unsafe impl Plain for $name {}
    )*};
}
plain!(
    u32,
    u64,
    libc::tpacket_stats_v3,
    libc::tpacket2_hdr,
    libc::tpacket3_hdr,
    libc::tpacket_hdr_v1,
    libc::sockaddr_ll,
    libc::cpu_set_t
);
plain!(libc::xdp_mmap_offsets, libc::xdp_statistics, libc::xdp_umem_reg, libc::xdp_desc);

/// `struct virtio_net_hdr`: the work on a frame that is left to a card. Zeros leave none.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct VirtioHeader {
    pub(super) flags: u8,
    pub(super) segmentation: u8,
    pub(super) header_len: u16,
    pub(super) segment_len: u16,
    pub(super) checksum_start: u16,
    pub(super) checksum_offset: u16,
}

// SAFETY: it holds only integers.
unsafe impl Plain for VirtioHeader {}

pub(crate) fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// A raw socket that receives nothing until it is bound to a protocol.
pub(crate) fn raw_socket(family: c_int, port: &str) -> Result<Socket, Error> {
    Socket::new(Domain::from(family), Type::RAW, None).map_err(|error| {
        if error.kind() == io::ErrorKind::PermissionDenied {
            let program = std::env::current_exe().unwrap_or_else(|_| "PROGRAM".into());
            Error::new(ErrorKind::Permission, format!("{port} needs the CAP_NET_RAW privilege"))
                .caused_by(&error)
                .with_fix(format!(
                    "run as root, or grant it once with `sudo setcap cap_net_raw+ep {}`",
                    program.display()
                ))
        } else if error.raw_os_error() == Some(libc::EAFNOSUPPORT) {
            let option = if family == libc::AF_XDP { "XDP_SOCKETS" } else { "PACKET" };
            Error::new(ErrorKind::Unsupported, format!("this kernel has no sockets for {port}"))
                .caused_by(&error)
                .with_fix(format!("use another route, or a kernel with CONFIG_{option}"))
        } else {
            Error::io(format_args!("cannot open a socket for {port}"), &error)
        }
    })
}

pub(crate) fn bind<A>(socket: &Socket, address: &A) -> io::Result<()> {
    let (address, len) = (ptr::from_ref(address).cast(), size_of::<A>() as libc::socklen_t);
    // SAFETY: the kernel reads `len` bytes of a live value.
    checked(unsafe { libc::bind(socket.as_raw_fd(), address, len) }).map(drop)
}

/// Ties a packet socket to an interface. With protocol 0 it only sends.
pub(super) fn bind_packet(socket: &Socket, index: u32, protocol: u16) -> io::Result<()> {
    let address = libc::sockaddr_ll {
        sll_family: libc::AF_PACKET as u16,
        sll_protocol: protocol.to_be(),
        sll_ifindex: index.cast_signed(),
        sll_hatype: 0,
        sll_pkttype: 0,
        sll_halen: 0,
        sll_addr: [0; 8],
    };
    bind(socket, &address)
}

pub(crate) fn set_option<T>(
    socket: &Socket,
    level: c_int,
    name: c_int,
    value: &T,
) -> io::Result<()> {
    let (value, len) = (ptr::from_ref(value).cast(), size_of::<T>() as libc::socklen_t);
    // SAFETY: the kernel reads `len` bytes of a live value.
    checked(unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, value, len) }).map(drop)
}

pub(crate) fn option<T: Plain>(socket: &Socket, level: c_int, name: c_int) -> io::Result<T> {
    let (mut value, mut len) = (T::zeroed(), size_of::<T>() as libc::socklen_t);
    let target = (&raw mut value).cast();
    // SAFETY: the kernel writes at most `len` bytes, and any bytes make a valid `T`.
    checked(unsafe { libc::getsockopt(socket.as_raw_fd(), level, name, target, &raw mut len) })?;
    Ok(value)
}

/// The events that came within `wait`; none if a signal came first.
pub(super) fn poll(socket: &Socket, events: c_short, wait: Duration) -> io::Result<c_short> {
    let mut watched = [libc::pollfd { fd: socket.as_raw_fd(), events, revents: 0 }];
    poll_all(&mut watched, wait).map(|()| watched[0].revents)
}

/// Waits until one of `watched` has an event, `wait` is over, or a signal comes.
pub(crate) fn poll_all(watched: &mut [libc::pollfd], wait: Duration) -> io::Result<()> {
    let (count, watched) = (watched.len() as libc::nfds_t, watched.as_mut_ptr());
    let timeout = libc::timespec {
        tv_sec: i32::try_from(wait.as_secs()).unwrap_or(i32::MAX).into(),
        tv_nsec: wait.subsec_nanos().cast_signed().into(),
    };
    // SAFETY: both structures outlive the call, and the signal mask may be null.
    match checked(unsafe { libc::ppoll(watched, count, &raw const timeout, ptr::null()) }) {
        Err(error) if error.kind() != io::ErrorKind::Interrupted => Err(error),
        _ => Ok(()),
    }
}

/// Makes an interface request, and returns the kernel's answer.
///
/// # Safety
/// If `request` takes a pointer, `data` must point to what it expects.
pub(super) unsafe fn ask_interface(
    socket: &Socket,
    name: &str,
    request: libc::c_ulong,
    data: *mut c_void,
) -> io::Result<libc::__c_anonymous_ifr_ifru> {
    // SAFETY: integers and a null pointer are valid as zeros.
    let mut question: libc::ifreq = unsafe { std::mem::zeroed() };
    for (slot, byte) in question.ifr_name[..libc::IFNAMSIZ - 1].iter_mut().zip(name.bytes()) {
        *slot = byte as libc::c_char;
    }
    question.ifr_ifru.ifru_data = data.cast();
    // SAFETY: `question` is a whole `ifreq`, and the caller vouches for `data`.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), request as _, &raw mut question) })?;
    Ok(question.ifr_ifru)
}

/// An interface's flags and MTU. Unlike netlink, this never waits for the kernel's network lock.
pub(super) fn flags_and_mtu(socket: &Socket, name: &str) -> io::Result<(c_int, usize)> {
    // SAFETY: neither request takes a pointer, and each fills the member that is read.
    unsafe {
        let flags = ask_interface(socket, name, libc::SIOCGIFFLAGS, ptr::null_mut())?.ifru_flags;
        let mtu = ask_interface(socket, name, libc::SIOCGIFMTU, ptr::null_mut())?.ifru_mtu;
        Ok((flags.into(), mtu.cast_unsigned() as usize))
    }
}

/// How many transmit queues are in use, as `ethtool -l` shows them, if the driver says.
pub(crate) fn transmit_queues(name: &str) -> Option<u32> {
    #[derive(Default)]
    #[repr(C)]
    struct Channels {
        command: u32,
        maxima: [u32; 4],
        receive: u32,
        transmit: u32,
        other: u32,
        combined: u32,
    }
    const ETHTOOL_GCHANNELS: u32 = 0x3c;
    let mut channels = Channels { command: ETHTOOL_GCHANNELS, ..Channels::default() };
    let asked = Socket::new(Domain::UNIX, Type::DGRAM, None).and_then(|socket| {
        // SAFETY: `Channels` is `struct ethtool_channels`, which this command fills.
        unsafe { ask_interface(&socket, name, libc::SIOCETHTOOL, (&raw mut channels).cast()) }
    });
    asked.ok().map(|_| (channels.transmit + channels.combined).max(1))
}

/// Memory shared with the kernel. Status words and ring indices say who owns which part.
pub(crate) struct Mapping {
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: the mapping belongs to no thread.
unsafe impl Send for Mapping {}
// SAFETY: a shared reference gives only atomics, unless the caller vouches for ownership.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub(crate) fn of_socket(socket: &Socket, offset: u64, len: usize) -> io::Result<Self> {
        Self::new(libc::MAP_SHARED, socket.as_raw_fd(), offset.cast_signed(), len)
    }

    pub(crate) fn anonymous(len: usize) -> io::Result<Self> {
        Self::new(libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0, len)
    }

    fn new(flags: c_int, file: c_int, offset: i64, len: usize) -> io::Result<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the kernel picks a fresh address, so no existing memory is touched.
        let start = unsafe { libc::mmap64(ptr::null_mut(), len, access, flags, file, offset) };
        let start = NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED);
        Ok(Self { start: start.ok_or_else(io::Error::last_os_error)?, len })
    }

    pub(crate) fn address(&self) -> u64 {
        self.start.as_ptr() as u64
    }

    #[inline]
    fn pointer<T>(&self, offset: usize, len: usize) -> *mut T {
        assert!(offset <= self.len && len <= self.len - offset, "access outside a ring");
        self.start.as_ptr().wrapping_add(offset).cast()
    }

    /// A status word or ring index.
    #[inline]
    pub(crate) fn word(&self, offset: usize) -> &AtomicU32 {
        let word = self.pointer::<u32>(offset, size_of::<u32>());
        assert!(word.is_aligned());
        // SAFETY: the word is in bounds and aligned, and the kernel treats it as atomic too.
        unsafe { AtomicU32::from_ptr(word) }
    }

    /// # Safety
    /// The kernel must have handed these bytes over, and no other thread may write them.
    #[inline]
    pub(crate) unsafe fn read<T: Plain>(&self, offset: usize) -> T {
        // SAFETY: in bounds, valid with any bits, and ours by the caller's word.
        unsafe { self.pointer::<T>(offset, size_of::<T>()).read_unaligned() }
    }

    /// # Safety
    /// Neither the kernel nor another thread may be using these bytes.
    #[inline]
    pub(crate) unsafe fn write<T: Plain>(&self, offset: usize, value: T) {
        // SAFETY: in bounds, and ours by the caller's word.
        unsafe { self.pointer::<T>(offset, size_of::<T>()).write_unaligned(value) }
    }

    /// # Safety
    /// Neither the kernel nor another reference may use these bytes while the slice lives.
    #[inline]
    #[allow(clippy::mut_from_ref, reason = "ownership follows the ring's protocol")]
    pub(crate) unsafe fn bytes(&self, offset: usize, len: usize) -> &mut [u8] {
        // SAFETY: in bounds, and ours by the caller's word.
        unsafe { std::slice::from_raw_parts_mut(self.pointer(offset, len), len) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the range that `mmap` gave, and every borrow of it has ended.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.len) };
    }
}
