//! Waiting on several ports at once.

#[cfg(unix)]
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use crate::{Error, Port};

/// How often a port without a handle is asked for frames.
const ASKING_INTERVAL: Duration = Duration::from_millis(1);

/// What a port offers to `poll` or to an event loop. On Unix it is a file descriptor.
#[derive(Clone, Copy, Debug)]
pub struct PollHandle<'a> {
    #[cfg(unix)]
    descriptor: BorrowedFd<'a>,
    #[cfg(not(unix))]
    _port: std::marker::PhantomData<&'a ()>,
}

#[cfg(unix)]
impl<'a> From<BorrowedFd<'a>> for PollHandle<'a> {
    fn from(descriptor: BorrowedFd<'a>) -> Self {
        Self { descriptor }
    }
}

#[cfg(unix)]
impl AsFd for PollHandle<'_> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor
    }
}

/// Waits up to `wait` until one of `ports` may have frames. Then call [`Port::receive`] on each,
/// with no wait.
///
/// It may return early with nothing ready: on a signal, and after a millisecond if one of the ports
/// has no [`Port::poll_handle`].
pub fn wait_for_any(ports: &[&dyn Port], wait: Duration) -> Result<(), Error> {
    let handles: Vec<_> = ports.iter().filter_map(|port| port.poll_handle()).collect();
    let wait = if handles.len() < ports.len() { wait.min(ASKING_INTERVAL) } else { wait };
    wait_on(&handles, wait)
}

#[cfg(target_os = "linux")]
fn wait_on(handles: &[PollHandle<'_>], wait: Duration) -> Result<(), Error> {
    use std::os::fd::AsRawFd;

    let readable = |handle: &PollHandle<'_>| libc::pollfd {
        fd: handle.descriptor.as_raw_fd(),
        events: libc::POLLIN,
        revents: 0,
    };
    crate::socket::sys::poll_all(&mut handles.iter().map(readable).collect::<Vec<_>>(), wait)
        .map_err(|error| Error::io("cannot wait for frames", &error))
}

#[cfg(not(target_os = "linux"))]
fn wait_on(_handles: &[PollHandle<'_>], wait: Duration) -> Result<(), Error> {
    std::thread::sleep(wait.min(ASKING_INTERVAL));
    Ok(())
}
