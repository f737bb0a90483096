//! Where rules for the protocols above the transport join a check.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};

use ibraw_packets::headers::Opcode;
use ibraw_packets::{Packet, Record};

use crate::reporter::Reporter;
use crate::{Finding, Rule};

/// The most separate runs of frames outside the filter that are remembered, for the findings that
/// an [`UpperLayer`] makes later.
pub const MAX_SKIPPED_RUNS: usize = 65_536;

/// The rules that only an [`UpperLayer`] applies.
pub(crate) const RULES: [Rule; 2] = [Rule::IoError, Rule::StaleRkey];

/// Rules for the protocols above the transport, for
/// [`Checker::with_upper_layer`](crate::Checker::with_upper_layer). `ibraw_storage::StorageRules`
/// is one.
pub trait UpperLayer: Debug + Send + Sync {
    /// Takes the next frame that its receiver would take, once however often it was recorded.
    /// Its CRCs need no second look.
    fn follow(&mut self, number: u64, packet: &Packet<'_>, findings: &mut Vec<Finding>);

    /// While this holds, it is given only MADs and SENDs with Invalidate, and costs other traffic
    /// nothing.
    fn is_idle(&self) -> bool;

    /// The check is over.
    fn finish(self: Box<Self>, findings: &mut Vec<Finding>);
}

#[derive(Debug, Default)]
pub(crate) struct Upper {
    layer: Option<Box<dyn UpperLayer>>,
    is_awake: bool,
    findings: Vec<Finding>,
    /// Frames that the layer was given and the filter left out, in order.
    skipped: VecDeque<Range<u64>>,
    was_skipping: bool,
}

// `Checker` has always had these two traits, which a boxed layer would take from it.
impl UnwindSafe for Upper {}
impl RefUnwindSafe for Upper {}

impl Upper {
    pub(crate) fn new(layer: Box<dyn UpperLayer>) -> Self {
        Self { is_awake: !layer.is_idle(), layer: Some(layer), ..Self::default() }
    }

    /// Whether a packet that is no MAD has to be followed.
    #[inline(always)]
    pub(crate) fn wants(&self, opcode: Opcode) -> bool {
        self.is_awake || opcode.invalidates()
    }

    #[inline(never)]
    pub(crate) fn follow_record(&mut self, record: &Record<'_>, out: &mut Reporter<'_>) {
        Packet::with(*record, |packet| self.follow(packet, out));
    }

    pub(crate) fn follow(&mut self, packet: &Packet<'_>, out: &mut Reporter<'_>) {
        let is_ignored = RULES.iter().all(|rule| out.options().ignores(*rule));
        let Some(layer) = self.layer.as_mut().filter(|_| !is_ignored) else { return };
        let (frame, is_skipped) = (out.at.frame, !out.at.selected);
        layer.follow(frame, packet, &mut self.findings);
        self.is_awake = !layer.is_idle();
        if is_skipped {
            self.skip(frame);
        }
        self.was_skipping = is_skipped;
        if !self.findings.is_empty() {
            self.report(out);
        }
    }

    pub(crate) fn finish(&mut self, out: &mut Reporter<'_>) {
        self.layer.take().into_iter().for_each(|layer| layer.finish(&mut self.findings));
        self.report(out);
    }

    fn skip(&mut self, frame: u64) {
        let end = frame.saturating_add(1);
        if let Some(run) = self.skipped.back_mut().filter(|_| self.was_skipping) {
            run.end = end;
            return;
        }
        if self.skipped.len() >= MAX_SKIPPED_RUNS {
            self.skipped.pop_front();
        }
        self.skipped.push_back(frame..end);
    }

    #[cold]
    fn report(&mut self, out: &mut Reporter<'_>) {
        for finding in self.findings.drain(..) {
            let run = self.skipped.partition_point(|run| run.end <= finding.frame);
            let is_skipped = self.skipped.get(run).is_some_and(|run| run.start <= finding.frame);
            if !is_skipped && !out.options().ignores(finding.rule) {
                out.summary.note(&finding);
                out.observer.finding(finding);
            }
        }
    }
}
