//! The message sequence number, which counts the messages that a responder has completed.

use ibraw_packets::Psn;
use ibraw_packets::headers::{Operation, Transport};

use super::{Case, Responses};
use crate::Rule;
use crate::reporter::Reporter;
use crate::transport::PATIENCE;
use crate::words::on_wire;

/// The MSN of the response with the highest PSN. It is 24 bits wide and wraps, as a PSN does.
#[derive(Clone, Copy, Debug)]
pub(super) struct Msn {
    psn: i64,
    value: Psn,
    operation: Operation,
}

impl Responses {
    #[inline]
    pub(super) fn judge_msn(&mut self, case: &Case<'_>, is_paired: bool, out: &mut Reporter<'_>) {
        let Case { segment, psn, answered, .. } = *case;
        let Some(value) = segment.msn.filter(|_| segment.syndrome.is_ack()).map(Psn::new) else {
            return;
        };
        // A READ or atomic that is answered again may have its old MSN or the present one. So such
        // a response counts only while nothing has been asked for again.
        let is_first_answer = is_paired
            && !answered.is_reissued
            && !answered.has_resent
            && self.traffic.gaps + self.traffic.resent == 0;
        if segment.is_fetched() && !is_first_answer
            || self.order.msn.is_some_and(|top| psn <= top.psn)
        {
            return;
        }
        // Nor can a capture that began later know what was. It compares only like with like.
        let (operation, earlier) = (segment.operation, self.order.msn);
        let is_comparable =
            answered.has_start || earlier.is_none_or(|it| it.operation == operation);
        if is_comparable || !segment.is_fetched() {
            self.order.msn = Some(Msn { psn, value, operation });
        }
        let Some(earlier) = earlier.filter(|it| is_comparable && value.is_before(it.value)) else {
            return;
        };
        // With no requests to go by, the QP may have been connected anew.
        let is_same_connection = (case.is_certain)() || out.since(self.traffic.end) < PATIENCE;
        if is_same_connection && matches!(segment.transport, Transport::Rc | Transport::Xrc) {
            let (psn, before, higher) = (segment.psn, on_wire(earlier.psn), earlier.value);
            let message =
                format_args!("PSN {psn} has the MSN {value}, but PSN {before} had {higher}");
            out.report(Rule::MsnOrder, message);
        }
    }
}
