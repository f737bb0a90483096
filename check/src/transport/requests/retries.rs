//! How soon and how often one packet is retried.

use super::cause::{Cause, GoBack};
use super::recovery::Recovery;
use super::{NEVER, Requests};
use crate::Rule;
use crate::reporter::Reporter;
use crate::summary::LargeLoss;
use crate::words::{lasting, on_wire, times};

/// The RNR retry count that means no limit.
const ENDLESS: u8 = 7;
/// So many retries of one packet are no chance loss.
pub(super) const STALL_RETRIES: u32 = 4;
/// The smallest payload that a narrow link has been known to refuse: that of the MTU 1,024 fits
/// Ethernet's usual 1,500 bytes, but not every tunnel.
const LARGE_PAYLOAD: u32 = 1024;

/// The go-backs to one PSN in a row.
#[derive(Clone, Copy, Debug)]
pub(super) struct Retries {
    psn: i64,
    /// Those after a timeout or a sequence NAK, and those after an RNR NAK.
    pub(super) count: u32,
    rnr_count: u32,
    timeouts: u32,
    /// The packet's payload, once a retry of it is in the capture.
    payload: Option<u32>,
    /// The payload of a later packet that got through while this one did not.
    survivor: Option<u32>,
}

impl Default for Retries {
    fn default() -> Self {
        Self { psn: NEVER, count: 0, rnr_count: 0, timeouts: 0, payload: None, survivor: None }
    }
}

impl Requests {
    /// Judges a go-back, at its first frame.
    pub(super) fn note_retry(&mut self, go_back: &GoBack, out: &mut Reporter<'_>) {
        let psn = go_back.due.unwrap_or(go_back.psn);
        let recovery = self.recovery();
        recovery.has_lost_response |=
            matches!(go_back.cause, Cause::ResponseGap | Cause::ResponseLost | Cause::AckLost);
        let retries = &mut recovery.retries;
        if retries.psn != psn {
            *retries = Retries { psn, ..Retries::default() };
        }
        let is_rnr = matches!(go_back.cause, Cause::RnrNak(_));
        let count = if is_rnr { &mut retries.rnr_count } else { &mut retries.count };
        *count = count.saturating_add(1);
        retries.timeouts = retries.timeouts.saturating_add(go_back.is_timeout.into());
        match go_back.due {
            Some(_) => retries.survivor = Some(go_back.payload),
            None => retries.payload = Some(go_back.payload),
        }
        // A sequence NAK shows that a later packet arrived.
        if go_back.obeys_sequence_nak() {
            retries.survivor.get_or_insert(go_back.top_payload);
        }
        let retries = *retries;
        self.judge_rnr_wait(go_back, &retries, out);
        self.judge_count(is_rnr, &retries, out);
        self.look_for_large_loss(&retries, out);
    }

    /// The NAK passed the capture point before the requester had it, and the retry after it was
    /// sent. So the requester waited no longer than the capture shows.
    fn judge_rnr_wait(&self, go_back: &GoBack, retries: &Retries, out: &mut Reporter<'_>) {
        let Some((nak, wait)) = go_back.named_by.and_then(|nak| Some((nak, nak.rnr_wait?))) else {
            return;
        };
        let waited = out.since(nak.time);
        // A frame file with no times gives every frame the same one.
        let has_clock = out.at.time != self.traffic.start;
        // Where packets are lost, resends are under way at any time. Only a retry that is slower
        // than two round trips surely left after the NAK had arrived.
        let shows_loss = |it: &Recovery| it.has_sequence_nak || it.has_lost_response;
        let is_lossy = self.traffic.gaps > 0 || self.recovery.as_deref().is_some_and(shows_loss);
        let may_have_crossed = is_lossy && self.round_trips(2).is_none_or(|time| waited < time);
        // The NAK may have been lost further on, or have crossed a retry with another cause.
        let may_be_unheard = retries.count > 0
            || go_back.is_first_sighting
            || go_back.may_be_in_flight
            || may_have_crossed
            || self.recovery.as_ref().is_some_and(|it| it.refused_in_doubt == go_back.psn)
            || !nak.is_news && self.known_timeout().is_some_and(|it| go_back.since_request >= it);
        // Recorders round their times, and timers tick.
        if has_clock && !may_be_unheard && waited < wait - wait / 8 {
            let (psn, frame) = (on_wire(go_back.psn), nak.frame);
            let (waited, wait) = (lasting(waited), lasting(wait));
            let message = format!(
                "PSN {psn} is retried {waited} after the RNR NAK in frame {frame}, which asks for {wait}"
            );
            out.report(Rule::RnrTooSoon, message);
        }
    }

    fn judge_count(&self, is_rnr: bool, retries: &Retries, out: &mut Reporter<'_>) {
        let Some(rules) = self.retry_rules else { return };
        let (count, limit, what) = match is_rnr {
            true if rules.rnr_count == ENDLESS => return,
            true => (retries.rnr_count, rules.rnr_count, "an RNR retry count"),
            false => (retries.count, rules.count, "a retry count"),
        };
        if count == u32::from(limit) + 1 {
            let (psn, count) = (on_wire(retries.psn), times(count.into()));
            let aside =
                if limit == ENDLESS { ", which soft-RoCE takes to mean no limit" } else { "" };
            let message =
                format!("PSN {psn} is retried {count}, but the CM gave {what} of {limit}{aside}");
            out.report(Rule::RetryExceeded, message);
        }
    }

    /// A link with too small an MTU drops one packet for ever, and lets smaller ones pass.
    fn look_for_large_loss(&self, retries: &Retries, out: &mut Reporter<'_>) {
        if retries.timeouts < STALL_RETRIES {
            return;
        }
        let smaller_got_through = match (retries.payload, retries.survivor) {
            (Some(lost), Some(survivor)) => survivor < lost,
            (None, Some(survivor)) => survivor < LARGE_PAYLOAD,
            // All that was acknowledged came before the first packet of this size.
            (Some(lost), None) => {
                self.acks > 0 && self.largest == (lost as u16, on_wire(retries.psn))
            }
            (None, None) => false,
        };
        if smaller_got_through && retries.payload.is_none_or(|lost| lost >= LARGE_PAYLOAD) {
            let loss = LargeLoss { psn: on_wire(retries.psn), bytes: retries.payload };
            out.tally(Rule::Retransmit, |tally| {
                if tally.large_loss.is_none_or(|known| known.psn == loss.psn) {
                    tally.large_loss = Some(loss);
                }
            });
        }
    }
}
