//! The rules that hold only if the capture is whole: each request is answered, and each response
//! has its request.

use std::collections::BTreeMap;

use ibraw_packets::headers::Syndrome;

use super::Requests;
use crate::Rule;
use crate::reporter::{Reporter, Stamp};
use crate::transport::FAR;
use crate::transport::segment::Segment;
use crate::words::{counted, on_wire};

/// The requests that wait for a response, by PSN.
#[derive(Debug, Default)]
pub(super) struct Awaited {
    /// Those that a later response answers too.
    acks: BTreeMap<i64, Stamp>,
    /// Those that need a response of their own.
    fetches: BTreeMap<i64, Stamp>,
    /// After a fatal NAK the responder's QP is in the error state, and owes nothing.
    has_failed: bool,
}

impl Requests {
    #[cold]
    pub(super) fn await_response(&mut self, segment: &Segment, psn: i64, out: &Reporter<'_>) {
        let is_answered = psn < if segment.fetches() { self.fetched_to } else { self.acked_to };
        let awaited = self.awaited.get_or_insert_default();
        if awaited.has_failed {
            return;
        }
        let list = if segment.fetches() { &mut awaited.fetches } else { &mut awaited.acks };
        if !is_answered && (segment.ack_req || segment.fetches()) && (list.len() as i64) < FAR {
            list.entry(psn).or_insert(out.at);
        }
    }

    #[cold]
    pub(super) fn note_response(&mut self, response: &Segment, psn: i64) {
        let Some(awaited) = &mut self.awaited else { return };
        if !response.syndrome.is_ack() {
            // The responder discards all behind the PSN that it refuses.
            awaited.has_failed |=
                response.syndrome != Syndrome::NAK_PSN_SEQUENCE && !response.syndrome.is_rnr_nak();
            awaited.acks.clear();
            awaited.fetches.split_off(&psn);
        } else if response.is_fetched() {
            awaited.fetches.remove(&psn);
        }
        while let Some(oldest) = awaited.acks.first_entry().filter(|oldest| *oldest.key() <= psn) {
            oldest.remove();
        }
    }

    /// Reports, at the first of them, the requests that are still waiting.
    pub(in crate::transport) fn report_unanswered(&mut self, out: &mut Reporter<'_>) {
        let Some(awaited) = self.awaited.take() else { return };
        let all = || awaited.acks.iter().chain(&awaited.fetches).filter(|(_, at)| at.selected);
        let Some((&psn, &stamp)) = all().min_by_key(|(psn, _)| **psn) else { return };
        let more = match all().count() as u64 - 1 {
            0 => String::new(),
            count => format!(", nor did {}", counted(count, "later request")),
        };
        let message = format_args!("PSN {} asks for a response and got none{more}", on_wire(psn));
        out.back_at(stamp).report(Rule::Unanswered, message);
        self.recovery().has_unanswered = true;
    }

    /// Why the response cannot name `psn`, if it cannot.
    pub(super) fn misnaming(&self, response: &Segment, psn: i64) -> Option<String> {
        let recovery = self.recovery.as_deref();
        if recovery.is_some_and(|recovery| recovery.has_leapt) {
            return None;
        }
        let (named, highest) = (response.psn, on_wire(self.sent_to() - 1));
        let skipped =
            recovery.and_then(|recovery| recovery.first_skipped(response.acknowledges_to(psn)));
        // Some responders follow an RNR NAK with a sequence NAK for the same PSN.
        let is_refused =
            recovery.and_then(|recovery| recovery.nak).is_some_and(|nak| nak.psn == psn);
        let what = response.label();
        match skipped.map(on_wire) {
            Some(skipped) if response.syndrome == Syndrome::NAK_PSN_SEQUENCE => Some(format!(
                "the NAK names PSN {named}, but the responder must expect PSN {skipped}, which it was never sent"
            )),
            Some(skipped) => Some(format!(
                "the {what} of PSN {named} covers PSN {skipped}, which was never sent"
            )),
            None if psn >= self.sent_to() => {
                Some(format!("the {what} names PSN {named}, but the highest sent is {highest}"))
            }
            // An ACK of the PSN before the first only gives credits.
            None if psn < self.first - 1 && response.syndrome != Syndrome::NAK_PSN_SEQUENCE
                || self.is_far(psn) =>
            {
                Some(format!(
                    "the {what} names PSN {named}, but the first sent is {}",
                    on_wire(self.first)
                ))
            }
            None if response.syndrome == Syndrome::NAK_PSN_SEQUENCE
                && psn >= self.top.psn
                && !is_refused =>
            {
                Some(format!(
                    "the NAK asks for PSN {named}, but no later request was sent to draw it"
                ))
            }
            None => None,
        }
    }
}
