//! Ports that put pre-built InfiniBand and RoCE frames on the wire and receive them.
//!
//! [`open`] turns a [`PortName`] such as `eth0` or `mad:mlx4_0/1` into a [`Port`].
//! [`memory`] has a connected pair for unit tests.
#![allow(unsafe_code, reason = "this crate is the project's one home for system calls and FFI")]

pub mod connected;
#[cfg(target_os = "linux")]
pub mod devices;
mod error;
#[cfg(target_os = "linux")]
mod hca;
#[cfg(target_os = "linux")]
mod ipath;
pub mod mad;
pub mod memory;
mod name;
mod options;
mod poll;
mod port;
pub mod sniff;
#[cfg(target_os = "linux")]
mod socket;
pub mod ud;
#[cfg(target_os = "linux")]
mod verbs;
mod wiring;
#[cfg(target_os = "linux")]
mod xdp;

pub use error::{Error, ErrorKind};
pub use name::PortName;
pub use options::Options;
pub use poll::{PollHandle, wait_for_any};
pub use port::{Controls, Port, PortInfo};
#[cfg(target_os = "linux")]
pub use socket::IcmpGuard;
pub use wiring::admit_as_bridge;

/// Opens a port.
#[cfg(target_os = "linux")]
pub fn open(name: &PortName, options: &Options) -> Result<Box<dyn Port>, Error> {
    match name {
        PortName::Interface(interface) => socket::open(interface, options),
        PortName::Xdp(interface) => xdp::open(interface, options),
        PortName::Raw { device, port } => verbs::open_raw(device, *port, options),
        PortName::Ud { device, port } => verbs::open_ud(device, *port, options),
        PortName::Rc { .. } | PortName::Uc { .. } => {
            Ok(Box::new(connected::ConnectedPort::open(name, options)?))
        }
        PortName::Sniff { device, port } => verbs::sniff::open(device, *port, options),
        PortName::Mad { device, port } => mad::open(device, *port, options),
        PortName::Ipath { unit, port } => ipath::open(*unit, *port, options),
    }
}

/// Opens a port.
#[cfg(not(target_os = "linux"))]
pub fn open(name: &PortName, _options: &Options) -> Result<Box<dyn Port>, Error> {
    Err(Error::new(ErrorKind::Unsupported, format!("{name}: ports need Linux"))
        .with_fix("write the frames to a file, and replay that on a Linux machine"))
}
