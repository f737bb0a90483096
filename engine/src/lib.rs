//! The loops that own ports, files and the clock: all that the `ibraw` command does, as a library.
//!
//! | To | Use |
//! |---|---|
//! | Stop a loop, and hear what happens in it | [`Job`], [`Stop`], [`Event`] |
//! | Send, write or print frames, at a rate and with faults | [`Output`] |
//! | Fill an output from lines of the frame language | [`Composer`] |
//! | Fill an output from a capture, with edits | [`replay`] |
//! | Print a capture | [`Input`], [`Decoder`], [`print`](mod@print) |
//! | Use the headers and kinds of a header file | [`declare_headers`] |
//! | Record a port | [`capture`] |
//! | Check a capture or a port | [`check`] |
//! | List a capture's storage commands | [`io`] |
//! | Compare two captures | [`compare::Comparison`] |
//! | Answer a requester | [`respond`] |
//! | Load a responder, and verify the data | [`load`] |
//! | Run scripts, with a reset before each | [`run`] |
//! | Stand between two stacks | [`bridge`] |
//! | Run any [`Participant`](ibraw_packets::Participant) on a port | [`Driver`], [`FaultStage`], [`Faulty`] |
//! | Find out what a port does to frames | [`selftest`] |
//! | Write a report without destroying another file | [`OutputFile`], [`junit`] |
//!
//! The crate prints nothing of its own accord, catches no signal and keeps no global state.

pub mod bridge;
pub mod capture;
pub mod check;
pub mod compare;
mod decode;
#[cfg(target_os = "linux")]
pub mod devices;
mod driver;
mod error;
mod event;
#[cfg(target_os = "linux")]
pub mod extcap;
mod fault_stage;
mod files;
mod header_files;
mod host;
mod input;
pub mod io;
mod job;
pub mod junit;
mod listen;
pub mod load;
mod output;
pub mod print;
mod recording_port;
pub mod replay;
pub mod respond;
pub mod run;
pub mod selftest;
mod send;

pub use decode::Decoder;
pub use driver::{Driver, Ending, Traffic};
pub use error::{Error, Result};
pub use event::Event;
pub use fault_stage::{FaultStage, Faulty, MAX_DELAYED_FRAMES};
pub use files::{
    FileKind, Lines, MAX_LINE_BYTES, MAX_WAITING_COMMENT_BYTES, OutputFile, Recorder, Written,
};
pub use header_files::declare_headers;
pub use host::{Host, MAX_HELD_PAYLOAD_BYTES};
pub use input::Input;
pub use job::{Job, Stop};
pub use output::{Output, Requests, Sent};
pub use recording_port::RecordingPort;
pub use send::Composer;

/// How many frames the loops gather before they hand them to a port or a file.
pub const BATCH_FRAMES: usize = 256;
