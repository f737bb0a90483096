//! The routes that are QPs, through a libibverbs that is loaded at run time.

mod abi;
mod clock;
pub(crate) mod connected;
pub(crate) mod datagram;
mod device;
mod library;
pub(crate) mod probe;
mod qp;
mod raw;
mod receive;
mod ring;
mod send;
pub(crate) mod sniff;
mod ud;

pub(crate) use {raw::open as open_raw, ud::open as open_ud};
