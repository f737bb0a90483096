//! A connection's figures.

use std::time::Duration;

use ibraw_packets::Timestamp;
use ibraw_packets::headers::Transport;

use crate::Endpoint;

/// One requester's traffic and the responses to it. Where both ends of a connection send
/// requests, each has its own. For UD it is all that one port sends to one QP.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Connection {
    /// Its number in [`Point`](crate::Point)s. Numbers rise in order of appearance.
    pub id: u64,
    /// The transport service.
    pub transport: Transport,
    /// Who sends the requests.
    pub requester: Endpoint,
    /// Who answers them.
    pub responder: Endpoint,
    /// How the two directions were matched.
    pub pairing: Pairing,
    /// Its first packet's time.
    pub start: Timestamp,
    /// Its last packet's time.
    pub end: Timestamp,
    /// Requests and READ responses, resent ones included.
    pub packets: u64,
    /// Those of `packets` that were retransmissions.
    pub resent: u64,
    /// Messages whose last packet is in the capture, each counted once.
    pub messages: u64,
    /// Payload bytes of requests and READ responses, each counted once.
    pub bytes: u64,
    /// PSN gaps.
    pub gaps: u64,
    /// NAKs and RNR NAKs.
    pub naks: u64,
    /// The path MTU, if the traffic shows it.
    pub mtu: Option<u32>,
    /// From a request that asks for a response to that response.
    pub ack_latency: Option<Latency>,
    /// How it ended.
    pub outcome: Outcome,
}

impl Connection {
    /// `bytes` as bits a second, unless all its packets have the same time.
    pub fn goodput(&self) -> Option<f64> {
        let elapsed = self.end.since(self.start);
        (!elapsed.is_zero()).then(|| self.bytes as f64 * 8.0 / elapsed.as_secs_f64())
    }

    /// The share of `packets` that was resent, from 0 to 1.
    pub fn resent_share(&self) -> f64 {
        self.resent as f64 / self.packets.max(1) as f64
    }

    /// A key that sorts connections by their claim to attention: trouble first, then traffic.
    pub fn prominence(&self) -> impl Ord + Copy + use<> {
        let is_stuck = matches!(self.outcome, Outcome::Failed | Outcome::Unrecovered);
        (is_stuck, self.resent + self.gaps + self.naks, self.bytes, std::cmp::Reverse(self.id))
    }
}

/// How a connection's two directions were matched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Pairing {
    /// Only one direction was found.
    OneWay,
    /// By addresses and PSNs, among several QPs that fit. No finding rests on such a match.
    Guessed,
    /// By addresses and PSNs, with no other QP that fits.
    Psn,
    /// By the CM's REQ and REP.
    Cm,
}

impl Pairing {
    /// `one-way`, `guessed`, `psn` or `cm`.
    pub fn name(self) -> &'static str {
        match self {
            Self::OneWay => "one-way",
            Self::Guessed => "guessed",
            Self::Psn => "psn",
            Self::Cm => "cm",
        }
    }
}

/// How a connection stood when it was last seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// Nothing was lost, refused or resent, though packets may have come out of order.
    Clean,
    /// Everything that was lost or refused was acknowledged later.
    Recovered,
    /// Something is missing or was resent, and the capture cannot show what became of it.
    Unconfirmed,
    /// Something that was lost or refused was still unacknowledged.
    Unrecovered,
    /// A NAK ended the connection.
    Failed,
}

impl Outcome {
    /// The variant's name in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Clean => "clean",
            Self::Recovered => "recovered",
            Self::Unconfirmed => "unconfirmed",
            Self::Unrecovered => "unrecovered",
            Self::Failed => "failed",
        }
    }
}

/// Round trips as seen from the capture point. One request is timed at a time, and never a resent
/// one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Latency {
    /// How many were timed.
    pub samples: u64,
    /// Their mean.
    pub mean: Duration,
    /// The longest.
    pub max: Duration,
}
