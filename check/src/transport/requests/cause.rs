//! Why a requester goes back.

use std::fmt;
use std::time::Duration;

use ibraw_packets::headers::Operation;

use super::Requests;
use super::recovery::Nak;
use crate::Rule;
use crate::address::Hosts;
use crate::reporter::Reporter;
use crate::transport::IsCertain;
use crate::transport::holes::Origin;
use crate::transport::segment::Segment;
use crate::words::{Psns, lasting, on_wire};

/// A go-back as it looked at its first frame.
#[derive(Clone, Copy, Debug)]
pub(super) struct GoBack {
    pub(super) psn: i64,
    /// The highest PSN sent before it.
    top: i64,
    is_read: bool,
    /// Whether a pass may just have reached it, with no NAK heard.
    pub(super) may_be_in_flight: bool,
    pub(super) cause: Cause,
    pub(super) silence: Duration,
    /// The time since the last request, whatever responses came in it.
    pub(super) since_request: Duration,
    pub(super) is_timeout: bool,
    /// The NAK that asks for this very PSN.
    pub(super) named_by: Option<Nak>,
    /// Whether it fills a hole.
    pub(super) is_first_sighting: bool,
    /// Its own payload, and that of the highest request.
    pub(super) payload: u32,
    pub(super) top_payload: u32,
    /// The frame that had this PSN and was damaged.
    pub(super) damaged: Option<u64>,
    /// Where it should have started, if that is earlier.
    pub(super) due: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    Nak(u64),
    RnrNak(u64),
    /// A READ or atomic response is missing, which the capture shows too.
    ResponseGap,
    /// The capture has the response, and the requester evidently does not.
    ResponseLost,
    /// The capture has the ACK, and the requester evidently does not.
    AckLost,
    Unacknowledged,
    /// The capture has no responses that surely belong here.
    Unseen,
}

impl Requests {
    pub(super) fn explain(
        &self,
        segment: &Segment,
        psn: i64,
        origin: Option<Origin>,
        is_certain: IsCertain<'_>,
        out: &Reporter<'_>,
    ) -> GoBack {
        let recovery = self.recovery.as_deref();
        let is_certain = is_certain();
        let nak = recovery.and_then(|recovery| recovery.nak);
        let nak = nak.filter(|nak| psn <= nak.psn || self.acked_to <= nak.psn);
        let cause = match nak {
            _ if !is_certain => Cause::Unseen,
            Some(nak) if nak.rnr_wait.is_some() => Cause::RnrNak(nak.frame),
            Some(nak) => Cause::Nak(nak.frame),
            None if recovery.is_some_and(|recovery| recovery.has_response_gap) => {
                Cause::ResponseGap
            }
            None if psn < self.fetched_to => Cause::ResponseLost,
            None if psn < self.acked_to => Cause::AckLost,
            None => Cause::Unacknowledged,
        };
        let silence = self.silence(out.at.time);
        // With no response at all where the capture would show one, no NAK can have been missed.
        let shows_replies = |hosts: Hosts| out.coverage.has_direction(hosts.reversed());
        let is_ignored = self.heard.is_none()
            && segment.transport.is_reliable()
            && (out.options().strict || out.at.hosts.is_some_and(shows_replies));
        let least_silence = match cause {
            Cause::RnrNak(_) => Duration::MAX,
            // The requester has the NAK, so it is slow, unless it is far too slow.
            Cause::Nak(_) if nak.is_some_and(|nak| nak.is_news && nak.psn == psn) => {
                self.slowest_reaction()
            }
            Cause::AckLost | Cause::Unacknowledged => self.short_silence(),
            Cause::Unseen if is_ignored => self.short_silence(),
            Cause::Unseen if nak.is_some() => Duration::MAX,
            _ => self.long_silence(),
        };
        let hole_before = recovery.and_then(|recovery| recovery.holes.find(psn - 1));
        let due = match (nak.filter(|_| is_certain), hole_before) {
            (Some(nak), _) => Some(nak.psn).filter(|due| *due < psn),
            (None, Some(hole)) if hole.origin != Origin::Unnoticed => Some(hole.psns.0),
            _ => None,
        };
        let damaged = if let Some(Origin::Damaged(frame)) = origin { Some(frame) } else { None };
        GoBack {
            psn,
            top: self.top.psn,
            is_read: segment.operation == Operation::ReadRequest,
            may_be_in_flight: psn > self.last.psn
                || self.traffic.resent > 0 && recovery.is_some_and(|it| it.has_reordered),
            cause,
            silence,
            since_request: out.since(self.traffic.end),
            is_timeout: silence >= least_silence,
            named_by: nak.filter(|nak| is_certain && nak.psn == psn),
            is_first_sighting: origin.is_some(),
            payload: segment.payload,
            top_payload: self.top_payload.into(),
            damaged,
            due,
        }
    }
}

impl GoBack {
    pub(super) fn obeys_sequence_nak(&self) -> bool {
        matches!(self.cause, Cause::Nak(_))
    }

    /// The silence before it, if nothing but the ACK timeout can have ended that.
    pub(super) fn measured_timeout(&self) -> Option<Duration> {
        let is_plain = matches!(self.cause, Cause::AckLost | Cause::Unacknowledged | Cause::Unseen);
        (self.is_timeout && is_plain).then_some(self.since_request)
    }

    pub(super) fn report(&self, out: &mut Reporter<'_>) {
        if self.is_timeout {
            let (silence, psn) = (lasting(self.silence), Psns::one(self.psn));
            let reason = match self.cause {
                Cause::Nak(frame) | Cause::RnrNak(frame) => {
                    format!("the NAK in frame {frame} was lost or ignored")
                }
                Cause::ResponseGap | Cause::ResponseLost => {
                    format!("the response with {psn} was lost")
                }
                Cause::AckLost => format!("the ACK of {psn} was lost after the capture point"),
                Cause::Unacknowledged => format!("{psn} was never acknowledged"),
                Cause::Unseen => format!("the capture shows no response to {psn}"),
            };
            out.report(Rule::Timeout, format_args!("the requester waited {silence}: {reason}"));
        }
        if self.cause == Cause::ResponseLost {
            out.tally(Rule::Retransmit, |tally| {
                tally.lost_downstream += 1;
                tally.first_lost.get_or_insert(on_wire(self.psn));
            });
        }
        out.report(Rule::Retransmit, self);
    }
}

impl fmt::Display for GoBack {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (psn, top) = (on_wire(self.psn), on_wire(self.top));
        match (self.is_read, self.psn < self.top) {
            (true, _) => write!(out, "a READ is reissued from PSN {psn}")?,
            (false, true) => write!(out, "go-back-N from PSN {top} to {psn}")?,
            (false, false) => write!(out, "PSN {psn} is sent again")?,
        }
        match self.cause {
            _ if self.is_timeout => out.write_str(", after a timeout")?,
            Cause::Nak(frame) => write!(out, ", for the NAK in frame {frame}")?,
            Cause::RnrNak(frame) => write!(out, ", for the RNR NAK in frame {frame}")?,
            Cause::ResponseGap => out.write_str(", for the missing responses")?,
            Cause::ResponseLost => {
                out.write_str(": a response was lost after the capture point")?
            }
            Cause::AckLost => out.write_str(", though it was acknowledged")?,
            Cause::Unacknowledged => out.write_str(", with no NAK to ask for it")?,
            Cause::Unseen => {}
        }
        self.damaged.map_or(Ok(()), |frame| write!(out, "; frame {frame} was damaged"))
    }
}
