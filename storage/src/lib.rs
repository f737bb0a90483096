//! Follow storage commands through InfiniBand and RoCE traffic: NVMe over Fabrics, SRP, iSER, NFS,
//! SMB Direct and SDP.
//!
//! ```text
//! frames -> ibraw_check::messages -> Tracker -> an Io for each command, a Summary for each queue
//! ```
//!
//! | To | Use |
//! |---|---|
//! | List a few frames' commands in one call | [`Report`] |
//! | Follow a capture of any length | [`Tracker`] |
//! | See the protocols' headers in single frames | [`Dissector`] |
//! | Find R_Keys that are used after their invalidation | [`StaleKeys`] |
//! | Have a check report those, and failed commands | [`StorageRules`] |
//!
//! The headers themselves are in [`ibraw_packets::storage`]. The crate does no I/O and reads no clock.

mod dissector;
mod io;
mod keys;
mod protocols;
mod queue;
mod render;
mod rules;
mod summary;
mod timeline;
mod tracker;

pub use dissector::Dissector;
pub use io::{Io, Place, Problem, ProblemKind};
pub use keys::{MAX_INVALID_KEYS, StaleKeys};
pub use queue::{MAX_COMMANDS, MAX_REGIONS};
pub use rules::StorageRules;
pub use summary::Summary;
pub use timeline::Timing;
pub use tracker::{MAX_COMMAND_BYTES, Observer, Report, Tracker};
