//! What a load has achieved, and what went wrong.

use std::fmt;
use std::time::Duration;

use hdrhistogram::Histogram;
use ibraw_packets::Psn;
use ibraw_packets::mad::RejectReason;

use crate::{Counters, Ending, Failure, Status};

/// The results of a load so far.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// From the start of the first message to the latest completion.
    pub elapsed: Duration,
    /// Messages that have completed. What only serves verification is not counted.
    pub messages: u64,
    /// Their bytes.
    pub bytes: u64,
    /// The bytes that were proved right.
    pub verified_bytes: u64,
    /// What the QPs have met, added up.
    pub counters: Counters,
    /// PFC and PAUSE frames that arrived.
    pub pauses: u64,
    /// `None` until a message has been answered, which on UC and UD is never.
    pub latency: Option<Latency>,
    /// Each QP that has been connected.
    pub qps: Vec<QpSummary>,
    /// What ended the load early.
    pub failure: Option<LoadFailure>,
    /// The messages that the peer's region holds, if that kept verified WRITEs below their depth.
    pub region_slots: Option<u64>,
    /// How long after its start time the load was ready, if it was not in time.
    pub late_by: Option<Duration>,
}

impl Summary {
    /// Bits of completed messages a second.
    pub fn goodput(&self) -> u64 {
        self.rate_of(self.bytes)
    }

    /// The same for a part of the bytes, such as one QP's.
    pub fn rate_of(&self, bytes: u64) -> u64 {
        let bits = u128::from(bytes) * 8 * Duration::from_secs(1).as_nanos();
        bits.checked_div(self.elapsed.as_nanos()).unwrap_or(0) as u64
    }

    /// The part of all messages that a QP has carried, from 0 to 1.
    pub fn share_of(&self, qp: &QpSummary) -> f64 {
        qp.messages as f64 / self.messages.max(1) as f64
    }
}

/// One QP's part.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct QpSummary {
    /// Its number.
    pub qpn: u32,
    /// The peer's.
    pub remote_qpn: u32,
    /// Messages that have completed.
    pub messages: u64,
    /// Their bytes.
    pub bytes: u64,
    /// What it has met.
    pub counters: Counters,
}

/// The times from a message's first packet to its completion, to three significant digits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Latency {
    /// The shortest.
    pub min: Duration,
    /// The median.
    pub p50: Duration,
    /// The 99th percentile.
    pub p99: Duration,
    /// The 99.9th.
    pub p999: Duration,
    /// The longest.
    pub max: Duration,
}

impl Latency {
    pub(super) fn of(nanos: &Histogram<u64>) -> Option<Self> {
        let at = |quantile| Duration::from_nanos(nanos.value_at_quantile(quantile));
        let [min, p50, p99, p999, max] = [0.0, 0.5, 0.99, 0.999, 1.0].map(at);
        (!nanos.is_empty()).then_some(Self { min, p50, p99, p999, max })
    }
}

/// What ended a load early, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoadFailure {
    /// The own QP.
    pub qpn: u32,
    /// The peer's, if it is known.
    pub remote_qpn: Option<u32>,
    /// The PSN of the packet at fault, and the offset in its message of that packet or of the wrong
    /// byte; `None` if no message was under way.
    pub place: Option<(Psn, usize)>,
    /// What happened.
    pub problem: Problem,
}

/// What ended a load early.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Problem {
    /// The REQ got no answer.
    NoAnswer,
    /// The REQ was rejected.
    Rejected(RejectReason),
    /// The connection ended before its work did.
    Ended(Ending),
    /// The QP failed as a responder.
    Qp(Failure),
    /// A work request failed.
    Request(Status),
    /// The requester refused a work request.
    Unusable(crate::Error),
    /// The peer's memory has too few bytes; none, if its REP told of no memory.
    RegionTooSmall {
        /// Its size.
        has: u64,
        /// The least that would do.
        needed: u64,
    },
    /// An echo or a message of `rping` did not come.
    NoReply,
    /// The peer has answered only with RNR NAKs for the stall timeout.
    NeverReady,
    /// The peer sent a message that nothing called for.
    UnexpectedMessage,
    /// A byte is wrong.
    WrongByte {
        /// What was sent.
        expected: u8,
        /// What came back.
        found: u8,
        /// The packet that brought it back, if the place names the one that carried it out.
        returned_in: Option<Psn>,
    },
    /// An echo has another length than its message.
    WrongLength {
        /// The message's.
        expected: usize,
        /// The echo's.
        found: usize,
    },
    /// An atomic found a value that it cannot have found.
    WrongValue {
        /// The lowest that was possible.
        lowest: u64,
        /// The highest.
        highest: u64,
        /// The value.
        found: u64,
    },
    /// After the last atomic, the word is not its first value plus their number.
    WrongSum {
        /// That sum.
        expected: u64,
        /// The word.
        found: u64,
    },
    /// The sum is right, but the atomics did not each find another value.
    RepeatedValue,
}

impl Problem {
    /// Whether the data was wrong, and not its transport.
    pub fn is_wrong_data(&self) -> bool {
        matches!(
            self,
            Self::WrongByte { .. }
                | Self::WrongLength { .. }
                | Self::WrongValue { .. }
                | Self::WrongSum { .. }
                | Self::RepeatedValue
        )
    }
}

impl fmt::Display for LoadFailure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "QP {:#x}", self.qpn)?;
        self.remote_qpn.iter().try_for_each(|qpn| write!(out, " to QP {qpn:#x}"))?;
        self.place.iter().try_for_each(|(psn, at)| write!(out, ", PSN {psn}, offset {at}"))?;
        write!(out, ": {}", self.problem)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::NoAnswer => out.write_str("the peer did not answer the CM REQ"),
            Self::Rejected(reason) => write!(out, "the peer rejected the connection: {reason}"),
            Self::Ended(Ending::Disconnected) => out.write_str("the peer disconnected"),
            Self::Ended(ending) => ending.fmt(out),
            Self::Qp(failure) => failure.fmt(out),
            Self::Request(status) => status.fmt(out),
            Self::Unusable(ref error) => error.fmt(out),
            Self::RegionTooSmall { has: 0, .. } => out.write_str("the peer offers no memory"),
            Self::RegionTooSmall { has, needed } => {
                write!(out, "the peer's memory has {has} bytes, and {needed} are needed")
            }
            Self::NoReply => out.write_str("the peer acknowledged the SEND, but sent none back"),
            Self::NeverReady => out.write_str("the peer answers only with RNR NAKs"),
            Self::UnexpectedMessage => out.write_str("the peer sent a message that answers none"),
            Self::WrongByte { expected, found, returned_in } => {
                Status::WrongData { expected, found }.fmt(out)?;
                returned_in.iter().try_for_each(|psn| write!(out, ", as it came back in PSN {psn}"))
            }
            Self::WrongLength { expected, found } => {
                write!(out, "the echo has {found} bytes in place of {expected}")
            }
            Self::WrongValue { lowest, highest, found } if lowest == highest => {
                write!(out, "the atomic found {found:#x} in place of {lowest:#x}")
            }
            Self::WrongValue { lowest, highest, found } => {
                write!(out, "the atomic found {found:#x}, outside {lowest:#x} to {highest:#x}")
            }
            Self::WrongSum { expected, found } => {
                write!(out, "the final sum is {found:#x} in place of {expected:#x}")
            }
            Self::RepeatedValue => out.write_str("two atomics found the same value"),
        }
    }
}
