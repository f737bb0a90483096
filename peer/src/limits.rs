//! What bounds the memory and the work that frames from outside can cause.

use std::time::Duration;

/// CM connections at one time, and the QPs of a requester. A further REQ takes the place of one that has ended, or else of
/// one that has been silent for [`IDLE_TIME`]; otherwise it is rejected.
pub const MAX_CONNECTIONS: usize = 4096;

/// How long a connection is safe from eviction after its last frame.
pub const IDLE_TIME: Duration = Duration::from_secs(60);

/// Bytes in the region.
pub const MAX_REGION_BYTES: usize = 1 << 30;

/// Bytes in all the regions that connections get of their own. A further REQ is rejected.
pub const MAX_ALL_REGIONS_BYTES: usize = 256 << 20;

/// Bytes in any message, as the specification has it.
pub(crate) const MAX_MESSAGE_BYTES: u32 = ibraw_packets::MAX_MESSAGE_BYTES as u32;

/// Bytes in a SEND that is to be echoed. A longer one is an invalid request.
pub const MAX_ECHO_BYTES: u32 = 16 << 20;

/// Echoes that a QP holds until they are acknowledged. A further SEND gets an RNR NAK.
pub const MAX_QUEUED_SENDS: usize = 256;

/// Bytes held for echoes, or for unread completions, by all QPs together. From half of it on, a new
/// SEND gets an RNR NAK.
pub const MAX_ALL_ECHOES_BYTES: usize = 128 << 20;

/// READs, atomics and FLUSHes that a QP can answer again, and that CM lets a requester have
/// outstanding.
pub const MAX_OUTSTANDING_READS: u8 = 255;

/// Answers that wait behind a long READ response. A further request is dropped.
pub const MAX_QUEUED_REPLIES: usize = 1024;

/// Replies that one call makes, and likewise request packets. The QPs take turns.
pub const MAX_BURST: usize = 64;

/// Work requests that one QP holds until they complete.
pub const MAX_POSTED: usize = 1 << 16;

/// PSNs that one QP has in flight: half of all, since the other half means duplicates.
pub const MAX_WINDOW: u32 = 1 << 23;

/// Unread completions from which on a SEND of the peer gets an RNR NAK.
pub const MAX_UNREAD_MESSAGES: usize = 1 << 16;

/// Bytes in one ping of `rping`, as in that program. A longer one ends its connection.
pub const MAX_RPING_BYTES: u32 = 65535;

/// Messages that one QP of a load has under way.
pub const MAX_LOAD_DEPTH: u32 = 4096;

/// The same for all its QPs together.
pub const MAX_LOAD_MESSAGES: u32 = 1 << 20;

/// Events that wait to be read. Past that, the oldest is forgotten.
pub const MAX_EVENTS: usize = 4 * MAX_CONNECTIONS;
