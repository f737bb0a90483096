//! An open umad device, with safe calls around libibumad's.

use std::ffi::{CStr, CString, c_int};
use std::time::Duration;
use std::{io, slice};

use ibraw_packets::mad::MAD_SIZE;

use super::abi::{MadAddr, RegAttr, UserMad};
use super::library::Library;
use crate::hca::HcaPort;
use crate::{Error, ErrorKind};

const HEADER_SIZE: usize = size_of::<UserMad>();
/// Simulators count a wait in 32-bit microseconds, and let no signal end it.
const LONGEST_POLL: Duration = Duration::from_millis(250);

/// How the kernel treats a message after sending it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Patience {
    /// How long a reply is let in. With zero, none is.
    pub(super) timeout: Duration,
    pub(super) retries: u32,
}

/// What a read gave.
pub(super) enum Read<'a> {
    /// A MAD, or a whole RMPP message.
    Message(MadAddr, &'a [u8]),
    /// The start of a message of ours that drew no reply or no acknowledgement.
    Expired(&'a [u8]),
}

/// The kernel's side of a port, which tests replace.
pub(super) trait Umad: Send {
    /// Registers an agent, and returns its number.
    fn register(&mut self, attributes: RegAttr) -> io::Result<u32>;

    fn unregister(&mut self, agent: u32);

    fn send(
        &mut self,
        agent: u32,
        addr: MadAddr,
        message: &[u8],
        patience: Patience,
    ) -> io::Result<()>;

    /// Waits up to `wait` for something to read. It may come back early with nothing.
    fn read(&mut self, wait: Duration) -> io::Result<Option<Read<'_>>>;
}

/// Descriptors stay plain integers, since a simulator's are not the kernel's.
pub(super) struct Device {
    library: &'static Library,
    name: CString,
    number: c_int,
    descriptor: c_int,
    issm: Option<c_int>,
    /// A header and the message after it. The element type only gives the alignment.
    buffer: Vec<UserMad>,
}

impl Device {
    pub(super) fn open(library: &'static Library, port: &HcaPort) -> Result<Self, Error> {
        let (name, number) = (CString::new(&*port.device).unwrap_or_default(), port.number.into());
        // SAFETY: the name ends with a zero byte.
        let descriptor = unsafe { (library.umad_open_port)(name.as_ptr(), number) };
        if descriptor < 0 {
            return Err(cannot_open("umad", port, descriptor));
        }
        let device = Self { library, name, number, descriptor, issm: None, buffer: Vec::new() };
        // SAFETY: it takes no arguments. Its answer holds once a port is open.
        if unsafe { (library.umad_size)() } != HEADER_SIZE {
            let cause = "this kernel's umad interface predates P_Key indexes";
            return Err(Error::new(ErrorKind::Unsupported, cause).with_fix("use a newer kernel"));
        }
        Ok(device)
    }

    /// Sets the port's IsSM capability until the device is closed.
    pub(super) fn announce_sm(&mut self, port: &HcaPort) -> Result<(), Error> {
        let mut path = [0_u8; 256];
        let (name, room) = (self.name.as_ptr(), path.len() as c_int);
        // SAFETY: the name ends with a zero byte, and `room` is the path's size.
        let found = unsafe {
            (self.library.umad_get_issm_path)(name, self.number, path.as_mut_ptr().cast(), room)
        };
        let Some(path) = CStr::from_bytes_until_nul(&path).ok().filter(|_| found >= 0) else {
            return Err(cannot_open("issm", port, found));
        };
        // SAFETY: the path ends with a zero byte. Simulators wrap `open`, which `File` does not call.
        let issm = unsafe { libc::open(path.as_ptr(), libc::O_RDWR | libc::O_NONBLOCK) };
        if issm < 0 {
            return Err(cannot_open("issm", port, -libc::EIO));
        }
        self.issm = Some(issm);
        Ok(())
    }

    /// The first `length` bytes after the header, for which the buffer grows if it must.
    fn message_mut(&mut self, length: usize) -> &mut [u8] {
        let needed = 1 + length.div_ceil(HEADER_SIZE);
        if self.buffer.len() < needed {
            self.buffer.resize(needed, UserMad::default());
        }
        // SAFETY: the elements after the first span `length` bytes, and are integers with no padding.
        unsafe { slice::from_raw_parts_mut(self.buffer[1..].as_mut_ptr().cast(), length) }
    }
}

impl Umad for Device {
    fn register(&mut self, mut attributes: RegAttr) -> io::Result<u32> {
        let mut agent = 0;
        // SAFETY: both pointers are valid for the call.
        match unsafe { (self.library.umad_register2)(self.descriptor, &mut attributes, &mut agent) }
        {
            0 => Ok(agent),
            number => Err(io::Error::from_raw_os_error(number)),
        }
    }

    fn unregister(&mut self, agent: u32) {
        // SAFETY: it takes no pointers. An agent that stays goes with the descriptor.
        unsafe { (self.library.umad_unregister)(self.descriptor, agent as c_int) };
    }

    fn send(
        &mut self,
        agent: u32,
        addr: MadAddr,
        message: &[u8],
        patience: Patience,
    ) -> io::Result<()> {
        let length = c_int::try_from(message.len()).map_err(io::Error::other)?;
        self.message_mut(message.len()).copy_from_slice(message);
        self.buffer[0] = UserMad { addr, ..UserMad::default() };
        let retries = c_int::try_from(patience.retries).unwrap_or(c_int::MAX);
        let (buffer, timeout) = (self.buffer.as_mut_ptr().cast(), milliseconds(patience.timeout));
        // SAFETY: the buffer holds a header and `length` bytes.
        let result = unsafe {
            (self.library.umad_send)(
                self.descriptor,
                agent as c_int,
                buffer,
                length,
                timeout,
                retries,
            )
        };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    fn read(&mut self, wait: Duration) -> io::Result<Option<Read<'_>>> {
        let wait = milliseconds(wait.min(LONGEST_POLL));
        // SAFETY: it takes no pointers. A device that is gone polls as readable, and then fails.
        if unsafe { (self.library.umad_poll)(self.descriptor, wait) } < 0 {
            return Ok(None);
        }
        let mut room = MAD_SIZE;
        let length = loop {
            self.message_mut(room);
            let (buffer, mut length) = (self.buffer.as_mut_ptr().cast(), room as c_int);
            // SAFETY: the buffer has room for a header and `length` bytes.
            let result =
                unsafe { (self.library.umad_recv)(self.descriptor, buffer, &mut length, 0) };
            let length = usize::try_from(length).unwrap_or(0);
            match -result {
                ..=0 => break length.min(room),
                // The kernel keeps a message that does not fit, and tells its length.
                libc::ENOSPC if length > room => room = length,
                libc::EAGAIN | libc::EINTR => return Ok(None),
                number => return Err(io::Error::from_raw_os_error(number)),
            }
        };
        let header = self.buffer[0];
        let message = &*self.message_mut(length);
        Ok(Some(match header.status {
            0 => Read::Message(header.addr, message),
            _ => Read::Expired(message),
        }))
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: both descriptors are ours, and are not used again.
        unsafe {
            if let Some(issm) = self.issm {
                libc::close(issm);
            }
            (self.library.umad_close_port)(self.descriptor);
        }
    }
}

/// Rounded up, since zero means "do not wait".
fn milliseconds(time: Duration) -> c_int {
    c_int::try_from(time.as_nanos().div_ceil(1_000_000)).unwrap_or(c_int::MAX)
}

/// `result` is libibumad's: EIO when `open` failed, which leaves the cause in `errno`.
fn cannot_open(node: &str, port: &HcaPort, result: c_int) -> Error {
    let error = io::Error::last_os_error();
    let attempt = format!("cannot open the {node} device of {}", port.label());
    match (-result, error.kind()) {
        (libc::EIO, io::ErrorKind::PermissionDenied) => Error::io(attempt, &error)
            .with_fix(format!("run as root, or get write access to /dev/infiniband/{node}*")),
        (libc::EIO, io::ErrorKind::WouldBlock) => {
            Error::new(ErrorKind::Device, format!("{attempt}: a subnet manager holds it"))
                .caused_by(&error)
                .with_fix("leave out `MadOptions::as_sm`")
        }
        (libc::EIO, kind) if kind != io::ErrorKind::NotFound => Error::io(attempt, &error),
        _ => Error::new(ErrorKind::NotFound, format!("{attempt}: there is none")).with_fix(
            "run `modprobe ib_umad`, and pass /dev/infiniband into a container; iWARP and EFA \
             devices have no special QPs",
        ),
    }
}
