//! Compose, dissect and edit InfiniBand and RoCE frames, bit by bit.
//!
//! | To | Use |
//! |---|---|
//! | Build a frame or a message, field by field | [`Frame`] |
//! | Build frames from text, with sweeps | [`language`] |
//! | Read a frame and verify its CRCs | [`Packet`] |
//! | Change a frame and keep it sealed | [`Edits`] |
//! | Drop, repeat or damage chosen frames | [`Faults`] |
//! | Choose frames | [`Filter`] |
//! | Work on one header's bytes | [`headers`], [`mad`], [`storage`] |
//!
//! The crate does no I/O and reads no clock. Without the `std` feature it keeps the headers, the
//! CRCs and the dissector, and allocates nothing.
#![cfg_attr(not(feature = "std"), no_std)]

mod address;
mod catalog;
pub mod crc;
mod dissect;
pub mod headers;
mod kind;
pub mod layout;
pub mod mad;
mod psn;
mod record;
mod route;
pub mod storage;

pub use address::Mac;
pub use dissect::{Layer, MAX_HEADERS, MAX_TUNNELS, Packet, Stop, decode_as};
pub use kind::{Kind, Message};
pub use psn::Psn;
pub use record::{Direction, Link, Record, Timestamp};
pub use route::{Route, RouteQuery, Wire};

#[cfg(feature = "std")]
mod batch;
#[cfg(feature = "std")]
mod build;
#[cfg(feature = "std")]
mod cause;
#[cfg(feature = "std")]
pub mod edit;
#[cfg(feature = "std")]
pub mod language;
#[cfg(feature = "std")]
mod participant;
#[cfg(feature = "std")]
mod random;
#[cfg(feature = "std")]
mod registry;
#[cfg(feature = "std")]
pub mod render;

#[cfg(feature = "std")]
pub use {
    batch::Batch,
    build::{
        Assignable, BuildError, Crc, Frame, Inner, MAX_FRAME_BYTES, MAX_MESSAGE_BYTES, MAX_VLANS,
        MTUS, Payload, PayloadSource, PlainRoce, Value,
    },
    cause::{ErrorKind, SourceError},
    edit::{Edits, Faults},
    language::{Diagnostic, Filter},
    participant::Participant,
};

/// `bytes` without the zeros at their end.
fn without_trailing_zeros(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1)]
}
