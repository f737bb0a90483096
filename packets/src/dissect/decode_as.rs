//! What a frame cannot say of itself: which UDP ports carry RoCE, and whether it is RD or DC.
//!
//! Like Wireshark's "Decode As", these choices hold for the whole process. So the dissector, edits
//! and kernel filters all agree. Make them before reading frames or opening a port.
//!
//! ```
//! use ibraw_packets::{Packet, Wire, decode_as, language};
//!
//! let frames = language::build("rc-ack udp.dport=9741")?;
//! assert_eq!(Packet::new(frames.get(0).unwrap()).unlisted_roce_port(), Some(9741));
//! decode_as::add_roce_port(9741)?;
//! assert_eq!(Packet::new(frames.get(0).unwrap()).wire(), Some(Wire::Roce2));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use core::fmt;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicU16};

use crate::headers::{ROCE_PORT, RdOrDc};

/// The most UDP ports that can be added to 4791.
pub const MAX_ROCE_PORTS: usize = 16;

/// Filled from the front; 0 is a free place.
static ADDED_PORTS: [AtomicU16; MAX_ROCE_PORTS] = [const { AtomicU16::new(0) }; _];

const PREFERENCES: [Option<RdOrDc>; 3] = [None, Some(RdOrDc::Rd), Some(RdOrDc::Dc)];
/// An index into [`PREFERENCES`].
static PREFERENCE: AtomicU8 = AtomicU8::new(0);

/// Why a port cannot be added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PortError {
    /// Port 0 is reserved.
    Zero,
    /// There are [`MAX_ROCE_PORTS`] already.
    TooMany,
}

impl fmt::Display for PortError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Zero => out.write_str("0 is not a UDP port; use 1 to 65535"),
            Self::TooMany => write!(out, "this is past the limit of {MAX_ROCE_PORTS} RoCE ports"),
        }
    }
}

impl core::error::Error for PortError {}

/// Reads UDP to this destination port as RoCE v2 from now on, even if it is a tunnel's port.
pub fn add_roce_port(port: u16) -> Result<(), PortError> {
    let holds_it = |place: &AtomicU16| {
        place.compare_exchange(0, port, Relaxed, Relaxed).err().is_none_or(|held| held == port)
    };
    match port {
        0 => Err(PortError::Zero),
        _ if port == ROCE_PORT || ADDED_PORTS.iter().any(holds_it) => Ok(()),
        _ => Err(PortError::TooMany),
    }
}

/// The UDP destination ports of RoCE v2: 4791, and then those that were added.
pub fn roce_ports() -> impl Iterator<Item = u16> {
    let added = ADDED_PORTS.iter().map(|place| place.load(Relaxed)).take_while(|port| *port != 0);
    [ROCE_PORT].into_iter().chain(added)
}

/// Chooses how to read a packet whose lengths fit both RD and DC, or neither. With `None`, as at
/// the start, it is RD unless it has bytes that RD cannot have.
pub fn prefer(transport: Option<RdOrDc>) {
    let index = PREFERENCES.iter().position(|known| *known == transport);
    PREFERENCE.store(index.unwrap_or(0) as u8, Relaxed);
}

pub(super) fn preference() -> Option<RdOrDc> {
    PREFERENCES[usize::from(PREFERENCE.load(Relaxed))]
}
