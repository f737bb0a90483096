//! A software RDMA responder and requester, and the RDMA CM handshake, with no socket or clock.
//!
//! Frames and times go in; frames and deadlines come out. [`Peer`] serves RC, UC and UD requests,
//! [`Requester`] makes them, [`load::Load`] gives it a workload, and [`cm::Handshake`] makes one connection from either side.
//! [`bridge::Bridge`] is a link with faults and a queue, to stand between two other stacks.
//!
//! ```
//! use ibraw_packets::headers::{Aeth, Syndrome};
//! use ibraw_packets::{Batch, Packet, Timestamp, language};
//! use ibraw_peer::{Config, Peer, QpSettings};
//!
//! let mut config = Config::default();
//! config.qp = Some(QpSettings::default());
//! let mut peer = Peer::new(config)?;
//!
//! let write = language::build("rc-write reth.va=0x10000000 reth.rkey=0x1234 payload=text:hi")?;
//! let mut answers = Batch::new();
//! peer.receive(Timestamp(0), write.get(0).unwrap(), &mut answers);
//!
//! assert_eq!(Packet::new(answers.get(0).unwrap()).get(Aeth::SYNDROME), Some(Syndrome::ACK));
//! assert_eq!(&peer.region().bytes[..2], b"hi");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arrival;
pub mod bridge;
mod budget;
pub mod cm;
mod config;
mod congestion;
mod error;
mod host;
pub mod limits;
pub mod load;
mod neighbours;
mod outcome;
mod pacer;
mod path;
mod peer;
mod qp;
mod region;
mod requester;
mod rping;
mod target;
mod units;
mod work;

pub use config::Config;
pub use congestion::{CongestionControl, Dcqcn, DcqcnSettings};
pub use error::{Error, ErrorKind};
pub use neighbours::NeighbourResponder;
pub use outcome::{Cause, Ending, Event, Failure, Outcome, Treatment};
pub use path::Path;
pub use peer::Peer;
pub use qp::{QpSettings, ResumedRead};
pub use region::{Access, Offer, Region};
pub use requester::{Requester, RequesterConfig};
pub use rping::RPING_PORT;
pub use work::{Buffer, Completion, Counters, Status, WorkRequest};
