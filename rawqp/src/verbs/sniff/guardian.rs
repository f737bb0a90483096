//! The process that attaches the card's sniffer, and detaches it however we end.
//!
//! A card whose sniffer QP vanishes can need a reboot. The kernel keeps a QP for as long as any
//! process has its verbs descriptor, so the guardian holds a copy until it has detached. It gives
//! all commands itself, so that killing us cannot leave one half done with the card's lock held.
//!
//! ```text
//! port                                guardian
//!  fork ----------------------------> opens the card
//!       <------------ hardware ID --- reads it
//!  QP number, verbs descriptor -----> attaches
//!       <----------------- status ---
//!  end of file: we close, or die ---> detaches
//!       <----------------- status --- exits, and only now can the QP go
//! ```

use std::ffi::c_int;
use std::io::{self, Read, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixStream};
use std::{fs, panic, ptr};

use sendfd::{RecvWithFd, SendWithFd};

use super::firmware::{Card, Chip, Mstflint};
use crate::hca::HcaPort;
use crate::socket::sys;
use crate::{Error, ErrorKind};

const STILL_ATTACHED: &str =
    "the card may still be attached: reset it with mstfwreset, or reboot, before it is used again";

pub(super) struct Guardian {
    process: libc::pid_t,
    line: UnixStream,
    library: &'static Mstflint,
    pci_address: String,
    port: u8,
    chip: Option<Chip>,
    /// The QP that the card may be attached to.
    attached: Option<u32>,
    /// Keeps a second sniffer off the port, whose commands would undo ours. The guardian shares it.
    _claim: UnixDatagram,
}

impl Guardian {
    /// Starts the process, and refuses a card that is not known. Nothing is written yet.
    pub(super) fn start(
        library: &'static Mstflint,
        pci_address: &str,
        port: &HcaPort,
    ) -> Result<Self, Error> {
        let label = port.label();
        let cannot_start = |error| Error::io("cannot start the sniffer's guardian", &error);
        let claim =
            SocketAddr::from_abstract_name(format!("ibraw-sniff/{pci_address}/{}", port.number))
                .and_then(|name| UnixDatagram::bind_addr(&name))
                .map_err(|error| match error.kind() {
                    io::ErrorKind::AddrInUse => {
                        Error::new(ErrorKind::Device, format!("another ibraw is sniffing {label}"))
                            .with_source(error)
                            .with_fix("a port has one sniffer: stop the other")
                    }
                    _ => cannot_start(error),
                })?;
        let (line, far_end) = UnixStream::pair().map_err(cannot_start)?;
        // SAFETY: the child takes no lock but the allocator's, which the C library resets across a
        // fork, and it leaves through `_exit` without returning to our caller.
        let process = sys::checked(unsafe { libc::fork() }).map_err(cannot_start)?;
        if process == 0 {
            let _ = panic::catch_unwind(panic::AssertUnwindSafe(|| {
                stand_apart(&[libc::STDERR_FILENO, far_end.as_raw_fd(), claim.as_raw_fd()]);
                guard(library, pci_address, port.number, &far_end);
            }));
            // SAFETY: it ends the child, and runs none of the parent's exit handlers.
            unsafe { libc::_exit(0) };
        }
        drop(far_end);
        let pci_address = pci_address.to_owned();
        let mut guardian = Self {
            process,
            line,
            library,
            pci_address,
            port: port.number,
            chip: None,
            attached: None,
            _claim: claim,
        };
        guardian.chip = Some(guardian.identify(port)?);
        Ok(guardian)
    }

    fn identify(&mut self, port: &HcaPort) -> Result<Chip, Error> {
        let (label, others) = (port.label(), super::partial_routes(port));
        let id = self.answer().and_then(|answer| match u16::try_from(answer) {
            Ok(id) => Ok(id),
            Err(_) => Err(io::Error::from_raw_os_error(-answer)),
        });
        let id = id.map_err(|error| {
            Error::io(format_args!("mstflint cannot open {label} at {}", self.pci_address), &error)
                .with_fix(format!("kernel lockdown, as under Secure Boot, forbids it; {others}"))
        })?;
        Chip::with_id(id).ok_or_else(|| {
            let cause =
                format!("{label} has the unknown hardware ID {id:#x}, so nothing was written");
            Error::new(ErrorKind::Unsupported, cause).with_fix(others)
        })
    }

    /// Has the card copy its frames to `qp`, which lives as long as `verbs` is open.
    pub(super) fn attach(&mut self, qp: u32, verbs: BorrowedFd<'_>) -> Result<(), Error> {
        self.attached = Some(qp);
        let status = self
            .line
            .send_with_fd(&qp.to_ne_bytes(), &[verbs.as_raw_fd()])
            .and_then(|_| self.answer());
        match status.map_err(|error| Error::io("the sniffer's guardian failed", &error))? {
            0 => Ok(()),
            status => {
                self.attached = None;
                Err(self.refused("attach", status).with_fix(
                    "secured firmware may lack the command, and an old mstflint may not know the card",
                ))
            }
        }
    }

    /// What was done to the card, for the user.
    pub(super) fn description(&self) -> String {
        format!(
            "attached the firmware's sniffer of the {} at {}; process {} (sniff-guardian) detaches it \
             however this ends, so do not kill that one",
            self.chip.map_or("card", |chip| chip.name),
            self.pci_address,
            self.process
        )
    }

    pub(super) fn detach(&mut self) -> Result<(), Error> {
        let (Some(qp), Some(chip)) = (self.attached.take(), self.chip) else { return Ok(()) };
        let status = self.line.shutdown(Shutdown::Write).and_then(|()| self.answer());
        // If the guardian was killed, the job is ours.
        let status = status.or_else(|_| {
            let card = Card::open(self.library, &self.pci_address)?;
            Ok(card.detach(chip, self.port, qp).err().unwrap_or(0))
        });
        match status {
            Ok(0) => Ok(()),
            Ok(status) => Err(self.refused("detach", status).with_fix(STILL_ATTACHED)),
            Err(error) => {
                Err(Error::io("cannot detach the sniffer", &error).with_fix(STILL_ATTACHED))
            }
        }
    }

    fn answer(&mut self) -> io::Result<c_int> {
        let mut bytes = [0; size_of::<c_int>()];
        self.line.read_exact(&mut bytes).map(|()| c_int::from_ne_bytes(bytes))
    }

    fn refused(&self, action: &str, status: c_int) -> Error {
        let (card, status) = (&self.pci_address, self.library.describe(status));
        Error::new(
            ErrorKind::Device,
            format!("the card at {card} did not {action} its sniffer: {status}"),
        )
    }
}

impl Drop for Guardian {
    fn drop(&mut self) {
        // Nobody is left to return this to, and it must not pass in silence.
        if let Err(error) = self.detach() {
            let _ = writeln!(io::stderr(), "{error}");
        }
        let _ = self.line.shutdown(Shutdown::Write);
        // SAFETY: the process is our child, and ends at the end of file.
        let wait = || sys::checked(unsafe { libc::waitpid(self.process, ptr::null_mut(), 0) });
        while let Err(error) = wait()
            && error.kind() == io::ErrorKind::Interrupted
        {}
    }
}

/// The guardian's life.
fn guard(library: &'static Mstflint, pci_address: &str, port: u8, mut line: &UnixStream) {
    let requests = line;
    let mut tell = |answer: c_int| line.write_all(&answer.to_ne_bytes()).is_ok();
    let (id, card) =
        match Card::open(library, pci_address).and_then(|card| Ok((card.hardware_id()?, card))) {
            Ok(opened) => opened,
            Err(error) => {
                tell(-error.raw_os_error().filter(|&number| number > 0).unwrap_or(libc::EIO));
                return;
            }
        };
    tell(id.into());
    let (Some(chip), Some(qp)) = (Chip::with_id(id), receive_qp(requests)) else { return };
    if let Err(status) = card.attach(chip, port, qp) {
        tell(status);
        return;
    }
    tell(0);
    let _ = io::copy(&mut { requests }, &mut io::sink());
    let status = card.detach(chip, port, qp).err().unwrap_or(0);
    if !tell(status) && status != 0 {
        let text = format!("sniff-guardian: {}; {STILL_ATTACHED}\n", library.describe(status));
        // SAFETY: it reads the text's bytes. `io::stderr` has a lock that the fork may have caught held.
        unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
    }
}

/// Puts the new process out of reach of what ends its parent: a terminal's signals, a kill of the
/// process group or by name, and the OOM killer. It closes all descriptors but `kept`, since the
/// parent's end of our line must close with the parent.
fn stand_apart(kept: &[RawFd]) {
    let _ = fs::write("/proc/self/oom_score_adj", "-1000");
    let listed = fs::read_dir("/proc/self/fd").map(|entries| {
        entries.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    });
    // SAFETY: the set is filled before it is used, and the name ends with a zero byte. This process
    // never uses or drops what owned the closed descriptors.
    unsafe {
        let mut all = MaybeUninit::uninit();
        libc::sigfillset(all.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, all.as_ptr(), ptr::null_mut());
        libc::setsid();
        libc::prctl(libc::PR_SET_NAME, c"sniff-guardian".as_ptr());
        let open: Vec<RawFd> =
            listed.unwrap_or_else(|_| (0..libc::sysconf(libc::_SC_OPEN_MAX) as RawFd).collect());
        for descriptor in open.into_iter().filter(|descriptor| !kept.contains(descriptor)) {
            libc::close(descriptor);
        }
    }
}

/// The QP's number, or `None` if the parent gave up first. The verbs descriptor that comes with it
/// stays open until this process ends.
fn receive_qp(line: &UnixStream) -> Option<u32> {
    let (mut qp, mut verbs) = ([0; size_of::<u32>()], [0]);
    let received = line.recv_with_fd(&mut qp, &mut verbs).ok()?;
    (received == (qp.len(), verbs.len())).then(|| u32::from_ne_bytes(qp))
}
