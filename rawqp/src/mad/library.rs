//! Loading libibumad.
//!
//! The kernel's interface is small enough to call directly, but fabric simulators stand in for it
//! by wrapping the calls that this library makes.

use std::ffi::{c_char, c_int, c_void};
use std::sync::OnceLock;

use super::abi;
use crate::{Error, ErrorKind};

const FILE: &str = "libibumad.so.3";

macro_rules! functions {
    ($($name:ident($($argument:ty),*) -> $result:ty;)*) => {
        pub(super) struct Library {
            $(pub(super) $name: unsafe extern "C" fn($($argument),*) -> $result,)*
            _loaded: libloading::Library,
        }

        impl Library {
            fn load() -> Result<Self, libloading::Error> {
                // SAFETY: libibumad may be loaded at any time, and the signatures are those of
                // umad.h. The functions live as long as `_loaded`, which is never dropped.
                unsafe {
                    let loaded = libloading::Library::new(FILE)?;
                    let library = Self {
                        $($name: *loaded.get(concat!(stringify!($name), "\0").as_bytes())?,)*
                        _loaded: loaded,
                    };
                    // Old versions fail here without a kernel module, which opening a port names.
                    (library.umad_init)();
                    Ok(library)
                }
            }
        }
    };
}

functions! {
    umad_init() -> c_int;
    umad_get_cas_names(*mut [u8; abi::NAME_LEN], c_int) -> c_int;
    umad_get_port(*const c_char, c_int, *mut abi::Port) -> c_int;
    umad_release_port(*mut abi::Port) -> c_int;
    umad_get_issm_path(*const c_char, c_int, *mut c_char, c_int) -> c_int;
    umad_open_port(*const c_char, c_int) -> c_int;
    umad_close_port(c_int) -> c_int;
    umad_size() -> usize;
    umad_register2(c_int, *mut abi::RegAttr, *mut u32) -> c_int;
    umad_unregister(c_int, c_int) -> c_int;
    umad_send(c_int, c_int, *mut c_void, c_int, c_int, c_int) -> c_int;
    umad_recv(c_int, *mut c_void, *mut c_int, c_int) -> c_int;
    umad_poll(c_int, c_int) -> c_int;
}

impl Library {
    /// The library, loaded on first use and kept for good.
    pub(super) fn get() -> Result<&'static Self, Error> {
        static LIBRARY: OnceLock<Result<Library, libloading::Error>> = OnceLock::new();
        LIBRARY.get_or_init(Self::load).as_ref().map_err(|error| {
            Error::new(ErrorKind::NotFound, format!("libibumad cannot be loaded: {error}"))
                .with_source(error)
                .with_fix("install rdma-core (on Debian: libibumad3)")
        })
    }
}
