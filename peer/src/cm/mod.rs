//! The RDMA CM's handshake, for the side that connects and the side that listens.
//!
//! ```
//! use ibraw_packets::{Batch, Packet, Route, Timestamp, Wire};
//! use ibraw_peer::Path;
//! use ibraw_peer::cm::{Handshake, Settings, State};
//!
//! let mut path = Path::new(Wire::Roce2, &Route::default());
//! path.local_ip = Some("192.0.2.1".parse()?);
//! path.remote_ip = Some("192.0.2.2".parse()?);
//! let mut settings = Settings::default();
//! settings.port = 7174;
//!
//! let (now, mut wire) = (Timestamp(0), Batch::new());
//! let mut server = Handshake::listen(&settings)?;
//! let mut client = Handshake::connect(now, path, &settings, &mut wire)?;
//! for turn in 0..3 {
//!     let side = if turn == 1 { &mut client } else { &mut server };
//!     for frame in std::mem::take(&mut wire).iter() {
//!         side.receive(now, &Packet::new(frame), &mut wire);
//!     }
//! }
//! assert_eq!([client.state(), server.state()], [State::Established; 2]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod handshake;
pub(crate) mod message;
pub(crate) mod request;

use std::time::Duration;

use ibraw_packets::headers::{PSN_MASK, Transport};
use ibraw_packets::mad::RejectReason;

pub use handshake::Handshake;

use crate::units::{self, MAX_QPN, MAX_RETRIES};
use crate::{Error, Path};

/// Bytes of the user's private data in a REQ, after the RDMA CM's own header.
pub const MAX_REQ_PRIVATE_DATA: usize = 56;
/// Bytes of private data in a REP.
pub const MAX_REP_PRIVATE_DATA: usize = 196;
/// The most repeats that a REQ can announce.
const MAX_REPEATS: u8 = 15;
/// About a second.
const DEFAULT_ACK_TIMEOUT_CODE: u8 = 18;

/// One side's part in a connection.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// The listener's RDMA CM port.
    pub port: u16,
    /// The own QP. Linux rejects a number that one of its live connections has from this side.
    pub qpn: u32,
    /// The starting PSN in the own REQ or REP: the first that the peer is to send.
    pub psn: u32,
    /// The own name for the connection. Linux takes a REQ that reuses one for a repeat.
    pub comm_id: u32,
    /// The path MTU to ask for. A listener takes the one in the REQ.
    pub mtu: u16,
    /// RC or UC.
    pub transport: Transport,
    /// For the peer's application.
    pub private_data: Vec<u8>,
    /// READs and atomics that may be outstanding in each direction.
    pub outstanding_reads: u8,
    /// How long a message waits for its answer before it is sent again.
    pub timeout: Duration,
    /// How often a message is sent again, up to 15.
    pub retries: u8,
    /// The ACK timeout that a REQ gives the connection; `None` for no timeout.
    pub ack_timeout: Option<Duration>,
    /// The retry count that a REQ gives the connection, up to 7.
    pub request_retries: u8,
    /// How often the peer is to retry after RNR NAKs; 7 means no limit.
    pub rnr_retries: u8,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            port: 0,
            qpn: 2,
            psn: 0,
            comm_id: 1,
            mtu: 1024,
            transport: Transport::Rc,
            private_data: Vec::new(),
            outstanding_reads: 8,
            timeout: Duration::from_secs(1),
            retries: 7,
            ack_timeout: Some(units::timeout_of(DEFAULT_ACK_TIMEOUT_CODE)),
            request_retries: MAX_RETRIES,
            rnr_retries: MAX_RETRIES,
        }
    }
}

impl Settings {
    fn validate(&self, private_room: usize) -> Result<(), Error> {
        if !matches!(self.transport, Transport::Rc | Transport::Uc) {
            return Err(Error::new("a connection's transport is RC or UC"));
        }
        let given = self.private_data.len();
        if given > private_room {
            let limit = format!("the private data has {given} bytes, and {private_room} fit");
            return Err(Error::new(limit));
        }
        Error::at_most("the QP number", self.qpn, MAX_QPN)?;
        Error::at_most("the starting PSN", self.psn, PSN_MASK)?;
        Error::at_most("the number of CM retries", self.retries, MAX_REPEATS.into())?;
        Error::at_most("the retry count", self.request_retries, MAX_RETRIES.into())?;
        Error::at_most("the RNR retry count", self.rnr_retries, MAX_RETRIES.into())?;
        units::mtu_code(self.mtu).map(drop)
    }
}

/// How far a [`Handshake`] has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// It waits for a REQ.
    Listening,
    /// It has sent a REQ, and waits for the REP.
    Requested,
    /// It has sent a REP, and waits for the RTU.
    Replied,
    /// The connection is ready.
    Established,
    /// It has sent a DREQ, and waits for the DREP.
    Disconnecting,
    /// One side has ended the connection.
    Disconnected,
    /// The peer sent a REJ.
    Rejected(RejectReason),
    /// A message got no answer within its retries.
    TimedOut,
}

impl State {
    /// Whether it has ended, in order or with a failure.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Disconnected | Self::Rejected(_) | Self::TimedOut)
    }
}

/// What the two sides have agreed on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Connection {
    /// The way to the peer.
    pub path: Path,
    /// RC or UC.
    pub transport: Transport,
    /// The own QP.
    pub local_qpn: u32,
    /// The peer's QP.
    pub remote_qpn: u32,
    /// The PSN of the first own request.
    pub send_psn: u32,
    /// The PSN of the peer's first request.
    pub expected_psn: u32,
    /// The path MTU, in bytes of payload.
    pub mtu: u16,
    /// The own name for the connection.
    pub local_comm_id: u32,
    /// The peer's name for it.
    pub remote_comm_id: u32,
    /// The peer's channel adapter.
    pub remote_guid: u64,
    /// The READs and atomics that the peer serves at once.
    pub outstanding_reads: u8,
    /// How often the peer wants a retry after its RNR NAKs; 7 means no limit.
    pub rnr_retries: u8,
    /// What the peer's application sent, filled up with zeros.
    pub private_data: Vec<u8>,
}
