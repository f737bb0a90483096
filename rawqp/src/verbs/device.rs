//! An open HCA port: its context and protection domain, its limits and its events.

use std::ffi::{CStr, c_int, c_uint, c_void};
use std::mem::offset_of;
use std::time::Duration;
use std::{io, slice};

use super::abi;
use super::library::{Library, Owned, offered, status};
use crate::hca::{HcaPort, PortState};
use crate::socket::sys;
use crate::{Error, ErrorKind};

pub(super) struct Device {
    pub(super) verbs: &'static Library,
    pub(super) port: HcaPort,
    pub(super) limits: abi::DeviceAttr,
    pub(super) link: abi::PortAttr,
    domain: Owned,
    context: Owned<abi::Context>,
}

/// One operation of the `verbs_context` around a [`Device`]'s context, if the provider has it.
macro_rules! extended {
    ($device:expr, $operation:ident) => {
        $device
            .extension(std::mem::offset_of!(abi::VerbsContext, $operation))
            // SAFETY: `extension` has checked that the structure reaches back to this field.
            .and_then(|extension| unsafe { (*extension).$operation })
    };
}
pub(super) use extended;

impl Device {
    pub(super) fn open(port: &HcaPort) -> Result<Self, Error> {
        let verbs = Library::get()?;
        let context = open_context(verbs, &port.device)?;
        let failed = |call, error| failure(port, call, &error);
        let (mut limits, mut link) = Default::default();
        // SAFETY: the context is open, and each call fills a structure of its own type.
        let domain = unsafe {
            status((verbs.ibv_query_device)(context.as_ptr(), &mut limits))
                .map_err(|error| failed("ibv_query_device", error))?;
            status((verbs.ibv_query_port)(context.as_ptr(), port.number, &mut link))
                .map_err(|error| failed("ibv_query_port", error))?;
            Owned::new((verbs.ibv_alloc_pd)(context.as_ptr()), verbs.ibv_dealloc_pd)
                .map_err(|error| failed("ibv_alloc_pd", error))?
        };
        Ok(Self { verbs, port: port.clone(), limits, link, domain, context })
    }

    pub(super) fn context(&self) -> *mut abi::Context {
        self.context.as_ptr()
    }

    pub(super) fn domain(&self) -> *mut c_void {
        self.domain.as_ptr()
    }

    /// The extended operations, if they include the one at offset `field`. The structure grows at
    /// its front, so an older library's starts later.
    pub(super) fn extension(&self, field: usize) -> Option<*const abi::VerbsContext> {
        let context = self.context();
        let extension: *const abi::VerbsContext =
            context.wrapping_byte_sub(offset_of!(abi::VerbsContext, context)).cast();
        // SAFETY: the context is open, and the marker promises that a size precedes it.
        let present = unsafe {
            (*context).abi_compat == abi::ABI_IS_EXTENDED
                && (*extension).sz >= size_of::<abi::VerbsContext>() - field
        };
        present.then_some(extension)
    }

    /// Names the call behind an error.
    pub(super) fn during(&self, call: &'static str) -> impl FnOnce(io::Error) -> Error + '_ {
        move |error| failure(&self.port, call, &error)
    }

    /// A card completes sends on a dead link as if they had left, so the link is checked first.
    pub(super) fn require_active(&self) -> Result<(), Error> {
        let fix = match PortState::from_number(self.link.state) {
            PortState::Active => return Ok(()),
            PortState::Down => "check the cable, and that its interface is up",
            _ => "no subnet manager has configured it: start one, such as opensm",
        };
        let cause = format!("{} is not active", self.port.label());
        Err(Error::new(ErrorKind::Unreachable, cause).with_fix(fix))
    }

    /// Waits until `channel` is readable, and fails on an event that ends the port's use.
    pub(super) fn wait(&self, channel: Option<c_int>, wait: Duration) -> Result<bool, Error> {
        // SAFETY: the context is open.
        let events = unsafe { (*self.context()).async_fd };
        let mut watched = [events, channel.unwrap_or(-1)].map(|fd| libc::pollfd {
            fd,
            events: libc::POLLIN,
            revents: 0,
        });
        sys::poll_all(&mut watched, wait).map_err(self.during("ppoll"))?;
        if watched[0].revents != 0 {
            self.take_event()?;
        }
        Ok(watched[1].revents != 0)
    }

    fn take_event(&self) -> Result<(), Error> {
        let mut event = abi::AsyncEvent::default();
        // SAFETY: the context is open, and the event is acknowledged once.
        unsafe {
            status((self.verbs.ibv_get_async_event)(self.context(), &mut event))
                .map_err(self.during("ibv_get_async_event"))?;
            (self.verbs.ibv_ack_async_event)(&mut event);
        }
        let (kind, what) = match event.event_type {
            abi::EVENT_PORT_ERR if event.port_num == self.port.number.into() => {
                (ErrorKind::Unreachable, "the link went down")
            }
            abi::EVENT_DEVICE_FATAL => (ErrorKind::Device, "the card failed or was removed"),
            abi::EVENT_QP_FATAL => (ErrorKind::Device, "the card put the QP in state ERR"),
            abi::EVENT_CQ_ERR => (ErrorKind::Device, "a completion queue overran"),
            _ => return Ok(()),
        };
        Err(Error::new(kind, format!("{}: {what}", self.port.label())))
    }

    /// Takes the completions that are ready, as many as fit in `room`.
    pub(super) fn poll<'a>(
        &self,
        cq: &Owned,
        room: &'a mut [abi::Wc],
    ) -> Result<&'a [abi::Wc], Error> {
        // SAFETY: the CQ is live, and the call fills no more entries than it is told of.
        let count = unsafe {
            offered((*self.context()).poll_cq)
                .map(|poll| poll(cq.as_ptr(), room.len() as c_int, room.as_mut_ptr()))
        };
        let count = count.and_then(|count| {
            usize::try_from(count).map_err(|_| io::Error::other("the provider reports an error"))
        });
        Ok(&room[..count.map_err(self.during("ibv_poll_cq"))?])
    }

    /// A completion with an error, in the library's words, and the state that it left the QP in.
    pub(super) fn failed_completion(&self, qp: *mut abi::Qp, work: &str, wc: &abi::Wc) -> Error {
        // SAFETY: the library returns a static string for any status.
        let name = unsafe { CStr::from_ptr((self.verbs.ibv_wc_status_str)(wc.status)) };
        let cause = format!(
            "{}: {work} failed with \"{}\" (status {}, vendor code {:#x}); the QP is in state {}",
            self.port.label(),
            name.to_string_lossy(),
            wc.status,
            wc.vendor_err,
            self.qp_state(qp),
        );
        Error::new(ErrorKind::Device, cause)
    }

    pub(super) fn qp_state(&self, qp: *mut abi::Qp) -> &'static str {
        let (mut attr, mut init) = (abi::QpAttr::default(), abi::QpInitAttr::default());
        // SAFETY: callers pass a live QP of this device.
        let result = unsafe { (self.verbs.ibv_query_qp)(qp, &mut attr, abi::QP_STATE, &mut init) };
        status(result).map_or("unknown", |()| state_name(attr.qp_state))
    }
}

pub(super) fn state_name(state: c_uint) -> &'static str {
    match state {
        abi::QPS_RESET => "RESET",
        abi::QPS_INIT => "INIT",
        abi::QPS_RTR => "RTR",
        abi::QPS_RTS => "RTS",
        abi::QPS_SQD => "SQD",
        abi::QPS_SQE => "SQE",
        abi::QPS_ERR => "ERR",
        _ => "unknown",
    }
}

/// The bytes that an `enum ibv_mtu` stands for.
pub(super) fn mtu_bytes(code: c_uint) -> u16 {
    128 << code.clamp(1, 5)
}

fn failure(port: &HcaPort, call: &str, error: &io::Error) -> Error {
    Error::io(format_args!("{}: {call}", port.label()), error)
}

fn open_context(verbs: &Library, name: &str) -> Result<Owned<abi::Context>, Error> {
    let mut count = 0;
    // SAFETY: the list holds `count` devices until it is freed. An opened device outlives it.
    let opened = unsafe {
        let list = (verbs.ibv_get_device_list)(&mut count);
        if list.is_null() {
            return Err(Error::io("ibv_get_device_list", &io::Error::last_os_error())
                .with_fix("load the kernel module ib_uverbs"));
        }
        let named = |device| CStr::from_ptr((verbs.ibv_get_device_name)(device)).to_bytes();
        let opened = slice::from_raw_parts(list, usize::try_from(count).unwrap_or(0))
            .iter()
            .find(|&&device| named(device) == name.as_bytes())
            .map(|&device| Owned::new((verbs.ibv_open_device)(device), verbs.ibv_close_device));
        (verbs.ibv_free_device_list)(list);
        opened
    };
    let unknown = || {
        Error::new(ErrorKind::NotFound, format!("libibverbs does not see {name}")).with_fix(
            "install its provider (on Debian: ibverbs-providers), load ib_uverbs, and in a \
             container pass /dev/infiniband in",
        )
    };
    opened.ok_or_else(unknown)?.map_err(|error| {
        Error::io(format_args!("{name}: ibv_open_device"), &error)
            .with_fix("check that you may read and write its node in /dev/infiniband")
    })
}
