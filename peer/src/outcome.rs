//! What became of a frame, and of a connection.

use std::fmt;

use ibraw_packets::headers::Syndrome;
use ibraw_packets::mad::RejectReason;

use crate::cm::Connection;
use crate::{Path, Status};

/// What a [`Peer`](crate::Peer) or a [`Requester`](crate::Requester) did with a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// It is not RDMA, or is for another station.
    Foreign,
    /// It was acted on.
    Served,
    /// It had been acted on before. A request is answered again.
    Duplicate,
    /// It was dropped with no answer.
    Dropped(Cause),
    /// It was answered with a NAK or an RNR NAK.
    Refused(Cause, Syndrome),
}

/// What [`Peer::receive_with`](crate::Peer::receive_with) is to do with a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Treatment {
    /// Act on it as usual.
    Serve,
    /// Act as if it had been lost.
    Ignore,
    /// Answer an RC request with this NAK or RNR NAK, and do not execute it. As with one that was
    /// earned, a NAK other than a sequence error puts the QP in the error state.
    Refuse(Syndrome),
}

macro_rules! causes {
    ($($cause:ident $text:literal,)*) => {
        /// What was wrong with a frame.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum Cause {$(
            #[doc = concat!("Shown as \"", $text, "\".")]
            $cause,
        )*}

        impl fmt::Display for Cause {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str(match self {$(Self::$cause => $text,)*})
            }
        }
    };
}

causes! {
    Malformed "cut short, or a wrong outer length or checksum",
    Crc "bad CRC",
    Version "bth.tver is not 0",
    PKey "wrong P_Key",
    QKey "wrong Q_Key",
    UnknownQp "no such QP",
    WrongTransport "opcode of another transport than the QP's",
    WrongSender "not from the QP's peer",
    QpError "the QP is in the error state",
    PsnGap "PSN is not the expected one",
    OpcodeSequence "opcode out of order in its message",
    Unsupported "operation not supported or not enabled",
    Length "wrong payload length or pad",
    TooLong "message longer than the receive buffer",
    Misaligned "address not a multiple of 8",
    RKey "wrong R_Key",
    Access "the region does not allow the operation",
    Bounds "outside the region",
    NoReceive "no receive buffer",
    Overload "past the limit of queued replies or of echo memory",
    UnknownDuplicate "duplicate that matches no earlier request",
    Unexpected "answers nothing that was sent",
    Fault "chosen by a fault",
}

impl Cause {
    /// The NAK that ends a reliable connection for this cause.
    pub(crate) fn fatal_nak(self) -> Syndrome {
        match self {
            Self::RKey | Self::Access | Self::Bounds => Syndrome::NAK_REMOTE_ACCESS,
            Self::Overload => Syndrome::NAK_REMOTE_OPERATIONAL,
            _ => Syndrome::NAK_INVALID_REQUEST,
        }
    }
}

/// Why a QP entered the error state, in which it answers nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Failure {
    /// It answered a request with this NAK.
    Refused(Cause, Syndrome),
    /// Its own SEND got this NAK.
    EchoRefused(Syndrome),
    /// Its own SEND was not acknowledged within the retries.
    Retries,
    /// Its own SEND got more RNR NAKs than are allowed.
    RnrRetries,
    /// One of its work requests failed.
    Request(Status),
    /// Its peer does not speak the protocol of `rping`, so the connection is ended.
    NotRping,
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(cause, syndrome) => write!(out, "sent {syndrome}: {cause}"),
            Self::EchoRefused(syndrome) => write!(out, "its echo got {syndrome}"),
            Self::Retries => out.write_str("its echo was never acknowledged"),
            Self::RnrRetries => out.write_str("its echo got too many RNR NAKs"),
            Self::Request(status) => write!(out, "its request failed: {status}"),
            Self::NotRping => out.write_str("it got a SEND that rping would not send"),
        }
    }
}

/// Something that happened to a connection or a QP.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// A REQ was answered with a REP.
    Accepted(Connection),
    /// A REQ was answered with a REJ.
    Rejected {
        /// The way back to its sender.
        path: Path,
        /// What the REJ said.
        reason: RejectReason,
    },
    /// A connection is over.
    Ended {
        /// Its QP on this side.
        qpn: u32,
        /// How it ended.
        ending: Ending,
    },
    /// A QP entered the error state.
    Failed {
        /// Its number.
        qpn: u32,
        /// Why.
        failure: Failure,
    },
    /// The own REQ was answered with a REP, and its QP is ready.
    Connected(Connection),
}

/// How a connection ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// With a DREQ, from either side.
    Disconnected,
    /// The other side sent a REJ.
    Rejected(RejectReason),
    /// A CM message was never answered.
    TimedOut,
    /// It was idle, and its place was needed.
    Evicted,
}

impl fmt::Display for Ending {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Disconnected => out.write_str("disconnected"),
            Self::Rejected(reason) => write!(out, "rejected by the requester: {reason}"),
            Self::TimedOut => out.write_str("no answer to a CM message"),
            Self::Evicted => write!(
                out,
                "evicted while idle, at the limit of {} connections",
                crate::limits::MAX_CONNECTIONS
            ),
        }
    }
}
