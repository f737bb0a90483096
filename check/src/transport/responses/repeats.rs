//! READ and atomic responses at or below the highest so far: late ones, and ones sent again.

use std::time::Duration;

use ibraw_packets::headers::Operation;

use super::{Case, Responses};
use crate::reporter::{Reporter, Stamp};
use crate::transport::holes::{self, Fates, Holes, Origin};
use crate::transport::{FAR, LONG_SILENCE, SHORT_SILENCE};
use crate::words::{Psns, on_wire};
use crate::{Mark, Rule};

/// How many skipped runs of PSNs are remembered until a response comes late. Between two READs
/// such a run is normal, since the PSNs of SENDs and WRITEs need no response.
const UNNOTICED_HOLES: usize = 4;

/// The state of a stream that has skipped PSNs.
#[derive(Debug, Default)]
pub(super) struct Losses {
    pub(super) holes: Holes,
    /// Skipped PSNs that were not known to need a response.
    unnoticed: Holes,
    pub(super) fates: Fates,
    /// Responses that gaps have missed, and that have not come since.
    pub(super) missing: u64,
    /// Those that a run of repeated responses has skipped.
    pub(super) missing_again: u64,
    late: Option<Box<Late>>,
    /// Whether the responses are being sent again.
    is_resending: bool,
    has_reordered: bool,
}

/// Responses with consecutive PSNs that fill holes, and that no request is known to have asked for
/// again. They were resent if the next one is a repeat.
#[derive(Debug)]
struct Late {
    first: Stamp,
    psns: Psns,
    origin: Origin,
    /// How many of them a gap had missed.
    missed: u64,
    /// How many are READ responses.
    counted: u64,
    /// Kept only for a plot, with the plot's number.
    points: Vec<(Stamp, u64, i64)>,
}

impl Responses {
    pub(super) fn losses(&mut self) -> &mut Losses {
        self.losses.get_or_insert_default()
    }

    pub(super) fn add_hole(&mut self, psns: Psns, origin: Origin, out: &mut Reporter<'_>) {
        self.losses().holes.add(psns, origin);
        self.trim_holes(out);
    }

    pub(super) fn note_unnoticed(&mut self, psns: Psns) {
        if psns.0 < psns.1 {
            self.losses().unnoticed.add(psns, Origin::Unnoticed);
            self.trim_unnoticed();
        }
    }

    fn trim_holes(&mut self, out: &mut Reporter<'_>) {
        let (floor, id) = (self.order.top - FAR, self.id);
        self.losses().holes.trim(floor, id, out);
    }

    fn trim_unnoticed(&mut self) {
        let (id, losses) = (self.id, self.losses());
        let limit = if losses.has_reordered { holes::limit(id) } else { UNNOTICED_HOLES };
        while losses.unnoticed.take_excess(limit).is_some() {}
    }

    pub(super) fn forget_holes(&mut self, out: &mut Reporter<'_>) {
        self.end_repeats(out);
        if let Some(losses) = &mut self.losses {
            losses.holes.clear();
            losses.unnoticed.clear();
        }
    }

    /// A new response follows.
    pub(super) fn end_repeats(&mut self, out: &mut Reporter<'_>) {
        self.settle_late(false, out);
        self.losses.iter_mut().for_each(|losses| losses.is_resending = false);
    }

    /// Responders differ in how they start a READ that is reissued from its middle, so no order of
    /// opcodes is wrong here.
    #[cold]
    pub(super) fn repeated(&mut self, case: &Case<'_>, out: &mut Reporter<'_>) {
        let (&Case { segment, psn, answered, .. }, last) = (case, self.order.last);
        let is_prompt = out.since(self.traffic.end) < LONG_SILENCE;
        let losses = self.losses();
        let hole = [&mut losses.holes, &mut losses.unnoticed]
            .into_iter()
            .find_map(|holes| holes.take(Psns::one(psn)));
        let origin = hole.map(|hole| hole.origin);
        let missed = hole.map_or(0, |hole| hole.missed()).min(losses.missing);
        losses.missing -= missed;
        losses.is_resending &= psn > last;
        let may_be_late = !answered.is_reissued
            && !losses.is_resending
            && !matches!(origin, None | Some(Origin::Damaged(_)))
            && (is_prompt || (case.is_certain)());
        if psn != last + 1 {
            self.settle_late(false, out);
        }
        let is_counted = segment.operation == Operation::ReadResponse;
        match origin.filter(|_| may_be_late) {
            Some(origin) => self.note_late(case, origin, missed, is_counted, out),
            None => {
                self.settle_late(true, out);
                self.note_resent(case, origin.is_some(), out);
                self.losses().fates.lost += missed;
                self.traffic.resent += u64::from(is_counted);
                case.plot(Mark::Resent, psn, out);
            }
        }
        if hole.is_some() {
            self.traffic.carry(segment);
            self.trim_holes(out);
            self.trim_unnoticed();
        }
        if psn < last {
            self.order.resume = last;
        }
        self.pass(case);
    }

    fn note_resent(&mut self, case: &Case<'_>, fills_hole: bool, out: &mut Reporter<'_>) {
        let Case { segment, psn, answered, .. } = *case;
        let super::Order { last, is_open, resume, .. } = self.order;
        let losses = self.losses();
        let was_resending = std::mem::replace(&mut losses.is_resending, true);
        if psn <= last {
            losses.fates.lost += std::mem::take(&mut losses.missing_again);
            if !answered.is_reissued {
                self.report_resent(case, out);
            } else if let Some(back @ 1..) = answered.awaited
                && !fills_hole
                && psn < last
                && (case.is_certain)()
            {
                self.unanswered_reissue(case, psn - back, out);
            }
        } else if psn > last + 1
            && was_resending
            && is_open
            && psn != resume + 1
            && answered.awaited != Some(0)
        {
            let count = if segment.position.starts() { 1 } else { (psn - last - 1) as u64 };
            losses.missing_again += count;
            self.gap(case, last + 1, count, out);
        }
    }

    /// The responses go back, but not as far as the requests did. Either the reissued request was
    /// lost after the capture point or its responses were before it, so neither side is blamed.
    fn unanswered_reissue(&mut self, case: &Case<'_>, from: i64, out: &mut Reporter<'_>) {
        self.traffic.gaps += 1;
        let psn = Psns::one(from);
        let message = format_args!("the reissued request with {psn}, or its response, is lost");
        out.report(Rule::PsnGap, message);
        out.tally(Rule::PsnGap, |tally| tally.unanswered_reissues += 1);
        case.plot(Mark::Missing, from, out);
    }

    fn report_resent(&self, case: &Case<'_>, out: &mut Reporter<'_>) {
        let psn = case.segment.psn;
        if case.psn == self.order.last && out.since(self.traffic.end) < SHORT_SILENCE {
            let message =
                format_args!("the response with PSN {psn} is repeated at once: a duplicate");
            out.report(Rule::Retransmit, message);
            out.tally(Rule::Retransmit, |tally| tally.duplicates += 1);
        } else {
            report_sent_again(case.psn, out);
        }
    }

    fn note_late(
        &mut self,
        case: &Case<'_>,
        origin: Origin,
        missed: u64,
        is_counted: bool,
        out: &Reporter<'_>,
    ) {
        let late = self.losses().late.get_or_insert_with(|| {
            let psns = Psns::one(case.psn);
            Box::new(Late {
                first: out.at,
                psns,
                origin,
                missed: 0,
                counted: 0,
                points: Vec::new(),
            })
        });
        late.psns.1 = case.psn + 1;
        late.missed += missed;
        late.counted += u64::from(is_counted);
        if out.options().points {
            late.points.push((out.at, case.plot.0, case.psn + case.plot.1));
        }
    }

    #[inline]
    pub(in crate::transport) fn has_waiting(&self) -> bool {
        self.losses.as_ref().is_some_and(|losses| losses.late.is_some())
    }

    /// After `timeout` with no further response, takes the late ones to have been delayed.
    pub(in crate::transport) fn release(&mut self, timeout: Duration, out: &mut Reporter<'_>) {
        if out.since(self.traffic.end) >= timeout {
            self.settle_late(false, out);
        }
    }

    pub(in crate::transport) fn settle_late(&mut self, is_resent: bool, out: &mut Reporter<'_>) {
        let Some(losses) = &mut self.losses else { return };
        let Some(late) = losses.late.take() else { return };
        let (out, psns) = (&mut out.back_at(late.first), late.psns);
        if is_resent {
            (losses.fates.lost, losses.is_resending) = (losses.fates.lost + late.missed, true);
            self.traffic.resent += late.counted;
            report_sent_again(psns.0, out);
        } else {
            losses.has_reordered = true;
            let plural = if psns.count() == 1 { "" } else { "s" };
            let what = format!("the response{plural} with {psns} {} late", psns.is_or_are());
            match late.origin {
                Origin::Gap(frame) => {
                    let message = format_args!("{what}: the gap at frame {frame} was no loss");
                    out.report(Rule::Reorder, message);
                }
                _ => out.report(Rule::Reorder, what),
            }
            out.tally(Rule::Reorder, |tally| tally.late += psns.count());
        }
        for (stamp, plot, psn) in late.points {
            out.back_at(stamp).plot(plot, if is_resent { Mark::Resent } else { Mark::Late }, psn);
        }
    }
}

fn report_sent_again(from: i64, out: &mut Reporter<'_>) {
    out.report(
        Rule::Retransmit,
        format_args!("responses are sent again from PSN {}", on_wire(from)),
    );
}
