//! `rc:` and `uc:`, which send composed requests through an ordinary QP, with no handshake.
//!
//! The card writes the frames, so it needs no raw access and works on either link layer. Each
//! request's completion tells what the other end answered.

use std::fmt;
use std::time::Duration;

use ibraw_packets::Batch;
use ibraw_packets::headers::{Operation, Syndrome};

#[cfg(target_os = "linux")]
pub use crate::verbs::connected::{ConnectedPort, MemoryTarget};

/// The longest message, in either direction.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;
/// The most retries. To a QP, seven RNR retries mean no limit.
pub const MAX_RETRIES: u8 = 6;

/// Settings of the `rc:` and `uc:` routes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ConnectedOptions {
    /// How long each try waits for its answer. It is rounded up to 4.096 µs times a power of two.
    pub timeout: Duration,
    /// How often the card sends a request again after a timeout or an RNR NAK, up to
    /// [`MAX_RETRIES`].
    pub retries: u8,
    /// The path MTU where the frames do not show it, as in a READ. By default the port's.
    pub mtu: Option<u16>,
}

impl Default for ConnectedOptions {
    /// One try of a second.
    fn default() -> Self {
        Self { timeout: Duration::from_secs(1), retries: 0, mtu: None }
    }
}

/// What became of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It left. UC has no acknowledgements.
    Sent,
    /// It was acknowledged, or its data came.
    Acknowledged,
    /// It drew this NAK. The wait that an RNR NAK asked for is unknown.
    Nak(Syndrome),
    /// Nothing came that the QP accepts. A wrong PSN looks the same, since the NAK that it draws
    /// names a PSN that the QP did not send.
    Timeout,
    /// The answer had the wrong opcode or length.
    BadResponse,
}

impl Outcome {
    /// Whether the request did not fail.
    pub fn is_success(self) -> bool {
        matches!(self, Self::Sent | Self::Acknowledged)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sent => out.write_str("sent"),
            Self::Acknowledged => out.write_str("acknowledged"),
            Self::Nak(syndrome) => write!(out, "{syndrome}"),
            Self::Timeout => out.write_str("timeout"),
            Self::BadResponse => out.write_str("bad-response"),
        }
    }
}

/// A request that the card is done with.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Completion {
    /// What was asked for.
    pub operation: Operation,
    /// The QP that it went to.
    pub dest_qp: u32,
    /// The PSN of its first packet.
    pub psn: u32,
    /// What became of it.
    pub outcome: Outcome,
    /// The answer, rebuilt as frames: an ACK, a NAK, or the data of a READ or an atomic. The card
    /// does not tell the MSN, the credits, or which packet of a message a NAK named.
    pub replies: Batch,
}
