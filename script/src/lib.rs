//! Scripted conversations with an RDMA device, and the conformance suite.
//!
//! | To | Use |
//! |---|---|
//! | Talk on a port, one blocking call for each statement | [`Session`] |
//! | Run a script with no port and no clock, as in a simulation | [`Conversation`] |
//! | Read and check a script, or several | [`Script`], [`TestPlan`] |
//! | Choose, read and export the built-in cases | [`suite`] |
//! | Skip the cases that a device cannot run | [`Capabilities`] |
//!
//! ```
//! use ibraw_script::prelude::*;
//!
//! let (near, far) = memory::pair(Link::ETHERNET);
//! let mut requester = Session::from_port(Box::new(near));
//! let mut responder = Session::from_port(Box::new(far));
//!
//! requester.send("rc-write ip.dst=192.0.2.2 bth.psn=7 payload=text:hi")?;
//! responder.expect("rc-write payload=text:hi")?;
//! responder.send("rc-ack ip.dst=$ip.src aeth.syndrome=nak-remote-access")?;
//!
//! let nak = requester.expect_message("rc-ack aeth.syndrome=nak-remote-access")?;
//! assert_eq!(nak.get(Bth::PSN), Some(7));
//! # Ok::<(), ibraw_script::Error>(())
//! ```

mod capability;
mod connection;
mod conversation;
mod error;
mod expand;
mod expect;
mod expression;
mod handshake;
mod host;
mod inbox;
mod inputs;
mod interpreter;
pub mod limits;
mod pattern;
mod peek;
mod plan;
mod received;
mod scope;
mod script;
mod send;
mod session;
mod statement;
pub mod suite;
mod value;

pub use capability::Capabilities;
pub use connection::{CONNECTION_VARIABLES, Connection};
pub use conversation::Conversation;
pub use error::{Error, ErrorKind, Line};
pub use plan::{TestCase, TestPlan};
pub use received::Received;
pub use scope::{DEFAULT_SILENCE, DEFAULT_WITHIN};
pub use script::{Files, Script};
pub use session::Session;

/// What a test harness needs, in one line: `use ibraw_script::prelude::*;`.
pub mod prelude {
    pub use std::time::Duration;

    pub use ibraw_packets::headers::{
        Aeth, AtomicAckEth, AtomicEth, Bth, Deth, Ieth, ImmDt, Opcode, Reth, Syndrome,
    };
    pub use ibraw_packets::{
        Batch, Crc, Frame, Kind, Link, Packet, Participant, Payload, Psn, Route, Timestamp,
    };
    pub use ibraw_rawqp::{Options, Port, memory, open};

    pub use crate::{Conversation, Received, Script, Session};
}
