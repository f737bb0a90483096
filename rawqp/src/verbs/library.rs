//! Loading libibverbs, and owning what it creates.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::io;
use std::ptr::NonNull;
use std::sync::OnceLock;

use super::abi;
use crate::{Error, ErrorKind};

const FILE: &str = "libibverbs.so.1";

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        /// The exported functions. Posting, polling and flows go through the context instead.
        pub(super) struct Library {
            $(pub(super) $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            _loaded: libloading::Library,
        }

        impl Library {
            fn load() -> Result<Self, libloading::Error> {
                // SAFETY: libibverbs may be loaded at any time, and the signatures are those of
                // verbs.h. The functions live as long as `_loaded`, which is never dropped.
                unsafe {
                    let loaded = libloading::Library::new(FILE)?;
                    Ok(Self {
                        $($name: *loaded.get(concat!(stringify!($name), "\0").as_bytes())?,)*
                        _loaded: loaded,
                    })
                }
            }
        }
    };
}

functions! {
    ibv_get_device_list(*mut c_int) -> *mut *mut c_void;
    ibv_free_device_list(*mut *mut c_void);
    ibv_get_device_name(*mut c_void) -> *const c_char;
    ibv_open_device(*mut c_void) -> *mut abi::Context;
    ibv_close_device(*mut abi::Context) -> c_int;
    ibv_query_device(*mut abi::Context, *mut abi::DeviceAttr) -> c_int;
    ibv_query_port(*mut abi::Context, u8, *mut abi::PortAttr) -> c_int;
    ibv_get_async_event(*mut abi::Context, *mut abi::AsyncEvent) -> c_int;
    ibv_ack_async_event(*mut abi::AsyncEvent);
    ibv_alloc_pd(*mut abi::Context) -> *mut c_void;
    ibv_dealloc_pd(*mut c_void) -> c_int;
    ibv_reg_mr(*mut c_void, *mut c_void, usize, c_int) -> *mut abi::Mr;
    ibv_dereg_mr(*mut abi::Mr) -> c_int;
    ibv_create_comp_channel(*mut abi::Context) -> *mut abi::CompChannel;
    ibv_destroy_comp_channel(*mut abi::CompChannel) -> c_int;
    ibv_create_cq(*mut abi::Context, c_int, *mut c_void, *mut abi::CompChannel, c_int) -> *mut c_void;
    ibv_destroy_cq(*mut c_void) -> c_int;
    ibv_get_cq_event(*mut abi::CompChannel, *mut *mut c_void, *mut *mut c_void) -> c_int;
    ibv_ack_cq_events(*mut c_void, c_uint);
    ibv_create_qp(*mut c_void, *mut abi::QpInitAttr) -> *mut abi::Qp;
    ibv_modify_qp(*mut abi::Qp, *mut abi::QpAttr, c_int) -> c_int;
    ibv_query_qp(*mut abi::Qp, *mut abi::QpAttr, c_int, *mut abi::QpInitAttr) -> c_int;
    ibv_destroy_qp(*mut abi::Qp) -> c_int;
    ibv_create_ah(*mut c_void, *mut abi::AhAttr) -> *mut c_void;
    ibv_destroy_ah(*mut c_void) -> c_int;
    ibv_attach_mcast(*mut abi::Qp, *const AlignedGid, u16) -> c_int;
    ibv_detach_mcast(*mut abi::Qp, *const AlignedGid, u16) -> c_int;
    ibv_wc_status_str(c_uint) -> *const c_char;
}

/// `union ibv_gid`.
#[repr(C, align(8))]
pub(super) struct AlignedGid(pub(super) [u8; 16]);

impl Library {
    /// The library, loaded on first use and kept for good.
    pub(super) fn get() -> Result<&'static Self, Error> {
        static LIBRARY: OnceLock<Result<Library, libloading::Error>> = OnceLock::new();
        LIBRARY.get_or_init(Self::load).as_ref().map_err(|error| {
            Error::new(ErrorKind::NotFound, format!("libibverbs cannot be loaded: {error}"))
                .with_source(error)
                .with_fix("install rdma-core (on Debian: libibverbs1 and ibverbs-providers)")
        })
    }
}

/// An object of the library, destroyed when dropped. Whoever holds several declares each before
/// those that it depends on, since fields drop in order.
pub(super) struct Owned<T = c_void> {
    object: NonNull<T>,
    destroy: unsafe extern "C" fn(*mut T) -> c_int,
}

// SAFETY: libibverbs objects may be used from any thread.
unsafe impl<T> Send for Owned<T> {}

impl<T> Owned<T> {
    /// Takes what a creating call has just returned, which is null with `errno` set on failure.
    ///
    /// # Safety
    /// `destroy` must be the function that frees `object`, and nothing else may free it.
    pub(super) unsafe fn new(
        object: *mut T,
        destroy: unsafe extern "C" fn(*mut T) -> c_int,
    ) -> io::Result<Self> {
        let object = NonNull::new(object).ok_or_else(io::Error::last_os_error)?;
        Ok(Self { object, destroy })
    }

    pub(super) fn as_ptr(&self) -> *mut T {
        self.object.as_ptr()
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: `new`'s contract. What fails to go here goes when the device is closed.
        unsafe { (self.destroy)(self.as_ptr()) };
    }
}

/// Reads a call's result: zero, an error number, or -1 with `errno` set.
pub(super) fn status(result: c_int) -> io::Result<()> {
    match result {
        0 => Ok(()),
        -1 => Err(io::Error::last_os_error()),
        number => Err(io::Error::from_raw_os_error(number.saturating_abs())),
    }
}

/// An operation of the provider, which may lack it.
pub(super) fn offered<F>(operation: Option<F>) -> io::Result<F> {
    operation.ok_or_else(|| io::Error::from_raw_os_error(libc::EOPNOTSUPP))
}
