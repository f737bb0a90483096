//! The vendor's sniffer command, sent through mstflint's library.
//!
//! The library holds the locks that keep programs from talking to a card at the same time, and knows
//! each chip's way in. The addresses and the command are those that NVIDIA's ibdump uses.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::{env, io};

use crate::sniff::LIBRARY_VARIABLE;
use crate::{Error, ErrorKind};

const HARDWARE_ID_ADDRESS: c_uint = 0xf0014;
const UNLOCK_WORD: u32 = 0xbadc_0ffe;
const SET_PORT_SNIFFER: c_int = 0xc002;
/// What the library returns for a word that was read or written.
const WORD_BYTES: c_int = 4;

/// A chip that is known to have the command.
#[derive(Clone, Copy, Debug)]
pub(super) struct Chip {
    id: u16,
    pub(super) name: &'static str,
    /// Where [`UNLOCK_WORD`] lifts the write protection.
    unlock_address: c_uint,
}

const CHIPS: [Chip; 12] = {
    const fn chip(id: u16, name: &'static str, unlock_address: c_uint) -> Chip {
        Chip { id, name, unlock_address }
    }
    [
        chip(0x1ff, "Connect-IB", 0x23f0),
        chip(0x209, "ConnectX-4", 0x23f0),
        chip(0x20b, "ConnectX-4 Lx", 0x23f0),
        chip(0x20d, "ConnectX-5", 0x23f0),
        chip(0x20f, "ConnectX-6", 0x23f0),
        chip(0x212, "ConnectX-6 Dx", 0x23f0),
        chip(0x218, "ConnectX-7", 0x23f0),
        chip(0x21e, "ConnectX-8", 0x1a0_23f0),
        chip(0x224, "ConnectX-9", 0x1a0_23f0),
        chip(0x214, "BlueField-2", 0x23f0),
        chip(0x21c, "BlueField-3", 0x23f0),
        chip(0x220, "BlueField-4", 0x23f0),
    ]
};

impl Chip {
    pub(super) fn with_id(id: u16) -> Option<Self> {
        CHIPS.into_iter().find(|chip| chip.id == id)
    }
}

/// mstflint's `cmtcr.so`.
pub(super) struct Mstflint {
    mopen: unsafe extern "C" fn(*const c_char) -> *mut c_void,
    mclose: unsafe extern "C" fn(*mut c_void) -> c_int,
    mread4: unsafe extern "C" fn(*mut c_void, c_uint, *mut u32) -> c_int,
    mwrite4: unsafe extern "C" fn(*mut c_void, c_uint, u32) -> c_int,
    icmd_send_command: unsafe extern "C" fn(*mut c_void, c_int, *mut c_void, c_int, c_int) -> c_int,
    m_err2str: Option<unsafe extern "C" fn(c_int) -> *const c_char>,
    _loaded: libloading::Library,
}

impl Mstflint {
    /// The library, loaded on first use and kept for good.
    pub(super) fn get() -> Result<&'static Self, Error> {
        static LIBRARY: OnceLock<Result<Mstflint, libloading::Error>> = OnceLock::new();
        LIBRARY.get_or_init(Self::load).as_ref().map_err(|error| {
            Error::new(ErrorKind::NotFound, format!("mstflint's library cannot be loaded: {error}"))
                .with_source(error)
                .with_fix(format!("install mstflint, or set {LIBRARY_VARIABLE} to its cmtcr.so"))
        })
    }

    /// It is private to mstflint, so the loader does not find it by itself.
    fn path() -> PathBuf {
        let debian = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH);
        let usual = [&debian, "/usr/lib64", "/usr/lib", "/usr/local/lib"]
            .map(|folder| PathBuf::from(folder).join("mstflint/python_tools/cmtcr.so"));
        let found = || usual.iter().find(|path| path.exists()).unwrap_or(&usual[0]).clone();
        env::var_os(LIBRARY_VARIABLE).map_or_else(found, PathBuf::from)
    }

    fn load() -> Result<Self, libloading::Error> {
        // SAFETY: loading it touches no card, and the signatures are those of mtcr.h. The functions
        // live as long as `_loaded`, which is never dropped.
        unsafe {
            let loaded = libloading::Library::new(Self::path())?;
            Ok(Self {
                mopen: *loaded.get(b"mopen\0")?,
                mclose: *loaded.get(b"mclose\0")?,
                mread4: *loaded.get(b"mread4\0")?,
                mwrite4: *loaded.get(b"mwrite4\0")?,
                icmd_send_command: *loaded.get(b"icmd_send_command\0")?,
                m_err2str: loaded.get(b"m_err2str\0").ok().map(|function| *function),
                _loaded: loaded,
            })
        }
    }

    /// The library's words for the status of a failed command.
    pub(super) fn describe(&self, status: c_int) -> String {
        // SAFETY: it returns a static string for any status.
        let words = self.m_err2str.map(|words| unsafe { CStr::from_ptr(words(status)) });
        format!("status {status:#x} {}", words.unwrap_or_default().to_string_lossy())
            .trim()
            .to_owned()
    }
}

/// A card's configuration space, open.
pub(super) struct Card {
    library: &'static Mstflint,
    handle: *mut c_void,
}

impl Card {
    pub(super) fn open(library: &'static Mstflint, pci_address: &str) -> io::Result<Self> {
        let name = CString::new(pci_address)?;
        // SAFETY: the name ends with a zero byte.
        let handle = unsafe { (library.mopen)(name.as_ptr()) };
        if handle.is_null() {
            Err(io::Error::last_os_error())
        } else {
            Ok(Self { library, handle })
        }
    }

    pub(super) fn hardware_id(&self) -> io::Result<u16> {
        let mut word = 0;
        // SAFETY: the handle is open.
        match unsafe { (self.library.mread4)(self.handle, HARDWARE_ID_ADDRESS, &raw mut word) } {
            WORD_BYTES => Ok(word as u16),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Has the port copy both directions to the QP. If the second fails, the first is undone.
    pub(super) fn attach(&self, chip: Chip, port: u8, qp: u32) -> Result<(), c_int> {
        self.unlock(chip);
        self.command(mailbox(true, false, port, qp))?;
        self.command(mailbox(true, true, port, qp)).inspect_err(|_| {
            // The first failure is the one to tell.
            let _ = self.detach(chip, port, qp);
        })
    }

    /// Tries both directions, whatever becomes of the first.
    pub(super) fn detach(&self, chip: Chip, port: u8, qp: u32) -> Result<(), c_int> {
        self.unlock(chip);
        let [first, second] =
            [false, true].map(|transmit| self.command(mailbox(false, transmit, port, qp)));
        first.and(second)
    }

    /// If this fails and matters, the command fails as write-protected.
    fn unlock(&self, chip: Chip) {
        // SAFETY: the handle is open.
        unsafe { (self.library.mwrite4)(self.handle, chip.unlock_address, UNLOCK_WORD) };
    }

    fn command(&self, mut mailbox: [u32; 4]) -> Result<(), c_int> {
        let (data, len) = (mailbox.as_mut_ptr().cast(), size_of_val(&mailbox) as c_int);
        // SAFETY: the handle is open, and the library reads and writes `len` bytes.
        match unsafe {
            (self.library.icmd_send_command)(self.handle, SET_PORT_SNIFFER, data, len, 0)
        } {
            0 => Ok(()),
            status => Err(status),
        }
    }
}

impl Drop for Card {
    fn drop(&mut self) {
        // SAFETY: the handle is open, and is not used again.
        unsafe { (self.library.mclose)(self.handle) };
    }
}

/// The command's four big-endian words. The first names the function, and 0 is our own.
fn mailbox(attach: bool, transmit: bool, port: u8, qp: u32) -> [u32; 4] {
    [0, u32::from(attach) << 16 | u32::from(transmit), u32::from(port) << 24, qp].map(u32::to_be)
}
