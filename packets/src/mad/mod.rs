//! Management datagrams (MADs): their headers, attributes and multi-packet transfers.
//!
//! A MAD is the common header [`Mad`], the headers of its class, and an attribute. Each is a header
//! like any other, so [`Frame::set`](crate::Frame::set) and [`Packet::get`](crate::Packet::get)
//! reach every field.

mod attribute;
mod cc;
mod cm;
mod common;
#[cfg(feature = "std")]
mod compose;
mod dissect;
mod format;
mod general;
mod kind;
mod multicast;
#[cfg(feature = "std")]
mod names;
mod notice;
mod pma;
mod rdma_cm;
mod rmpp;
mod sa;
mod smp;
mod status;
#[cfg(feature = "std")]
mod summary;
#[cfg(feature = "std")]
mod transfer;
mod units;

pub use attribute::Attribute;
pub use cc::*;
pub use cm::*;
pub use common::*;
#[cfg(feature = "std")]
pub(crate) use compose::{bytes_without_fields, compose, structural_fields};
pub(crate) use dissect::dissect;
pub use general::*;
pub use kind::MadKind;
pub use multicast::GroupMapping;
#[cfg(feature = "std")]
pub(crate) use names::value_name;
pub use notice::*;
pub use pma::*;
pub use rdma_cm::*;
pub use rmpp::*;
pub use sa::*;
pub use smp::*;
pub use status::Status;
#[cfg(feature = "std")]
pub(crate) use summary::summarize;
#[cfg(feature = "std")]
pub use transfer::*;
pub use units::*;

use crate::layout::Layout;

/// The QP of subnet management.
pub const SMI_QP: u32 = 0;
/// The QP of every other management class.
pub const GSI_QP: u32 = 1;
/// The Q_Key of [`GSI_QP`].
pub const GSI_QKEY: u32 = 0x8001_0000;
/// Bytes in a MAD.
pub const MAD_SIZE: usize = 256;
/// The most bytes of data in one RMPP transfer, composed or reassembled.
pub const MAX_TRANSFER_BYTES: usize = 16 << 20;

pub(crate) static LAYOUTS: &[&Layout] = attribute::LAYOUTS;
