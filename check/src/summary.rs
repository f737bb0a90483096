//! The totals of a check.

use ibraw_packets::headers::Transport;

use crate::reporter::Options;
use crate::scope::Scope;
use crate::{Connection, Finding, Outcome, Pairing, Rule, Severity};

/// The totals of a check. It prints as the sentences that say what went wrong;
/// [`Self::verdict`] adds what could not be judged.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// Frames checked.
    pub frames: u64,
    /// Those that are InfiniBand or RoCE.
    pub rdma_frames: u64,
    /// RDMA frames whose ICRC is unknown, because they are snapped, cut or reconstructed.
    pub unverified: u64,
    /// Findings that are errors.
    pub errors: u64,
    /// Findings that are warnings.
    pub warnings: u64,
    /// [`Connection`]s reported.
    pub connections: u64,
    /// QPs dropped to stay within the limit. One that comes back is followed as if from mid-stream.
    pub evicted_qps: u64,
    /// Management exchanges and multicast groups that were not followed, to stay within the limit.
    pub evicted_mads: u64,
    /// Packets marked with ECN or FECN.
    pub ecn_marks: u64,
    /// CNPs, and packets with BECN.
    pub cnps: u64,
    /// PFC and PAUSE frames that stop a link.
    pub pauses: u64,
    /// Management requests that may have been answered out of the capture's sight.
    pub open_requests: u64,
    rules: RuleTotals,
    pub(crate) tally: Tally,
    pub(crate) scope: Scope,
    pub(crate) options: Options,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct RuleTotals([RuleTotal; Rule::ALL.len()]);

impl Default for RuleTotals {
    fn default() -> Self {
        Self([RuleTotal::default(); _])
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RuleTotal {
    pub(crate) findings: u64,
    /// One frame may have several findings of a rule.
    pub(crate) frames: u64,
    pub(crate) first_frame: u64,
    latest_frame: u64,
}

/// A packet that was lost again and again while smaller ones got through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LargeLoss {
    pub(crate) psn: u32,
    /// Its payload, if any copy is in the capture.
    pub(crate) bytes: Option<u32>,
}

/// The figures behind the closing sentence.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tally {
    /// Packets missing at gaps that their receiver lacked too.
    pub(crate) lost_upstream: u64,
    /// PSNs missing at gaps that were acknowledged all the same.
    pub(crate) unrecorded: u64,
    /// PSNs missing at gaps of which the capture shows no more.
    pub(crate) unexplained: u64,
    pub(crate) late: u64,
    pub(crate) large_loss: Option<LargeLoss>,
    /// Gaps too wide to be loss.
    pub(crate) leaps: u64,
    /// Packets that are in the capture, and that their receiver asked for again.
    pub(crate) lost_downstream: u64,
    /// Frames that the recording bridge dropped.
    pub(crate) lost_in_bridge: u64,
    /// Reissued READs and atomics whose responses never came.
    pub(crate) unanswered_reissues: u64,
    /// The PSN of the first gap or loss.
    pub(crate) first_lost: Option<u32>,
    pub(crate) duplicates: u64,
    pub(crate) sequence_naks: u64,
    pub(crate) fatal_naks: u64,
    /// The name and frame of the first NAK that ended a connection.
    pub(crate) first_fatal: Option<(&'static str, u64)>,
    pub(crate) resent: u64,
    pub(crate) recovered: u64,
    pub(crate) unconfirmed: u64,
    pub(crate) unrecovered: u64,
    pub(crate) failed: u64,
}

/// Which of a connection's packets the capture has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sides {
    pub(crate) has_requests: bool,
    pub(crate) has_responses: bool,
}

impl Summary {
    /// How often a rule applied. For `ecn`, `cnp` and `pfc-pause` that is every such frame, though
    /// only some become findings.
    pub fn count(&self, rule: Rule) -> u64 {
        match rule {
            Rule::Ecn => self.ecn_marks,
            Rule::Cnp => self.cnps,
            Rule::PfcPause => self.pauses,
            _ => self.total(rule).findings,
        }
    }

    /// Whether the check applied this rule: it is not ignored, it needs no strictness or upper layer
    /// that the check lacked, and there were frames to judge.
    pub fn has_applied(&self, rule: Rule) -> bool {
        let needs_strict = matches!(rule, Rule::AckUnsent | Rule::Unanswered);
        !self.options.ignores(rule)
            && (self.options.strict || !needs_strict)
            && (self.options.has_upper_layer || !crate::upper::RULES.contains(&rule))
            && (self.scope.judged > 0 || rule == Rule::NothingChecked)
    }

    pub(crate) fn total(&self, rule: Rule) -> RuleTotal {
        self.rules.0[rule as usize]
    }

    pub(crate) fn note(&mut self, finding: &Finding) {
        match finding.severity {
            Severity::Error => self.errors += 1,
            Severity::Warning => self.warnings += 1,
        }
        let total = &mut self.rules.0[finding.rule as usize];
        if total.findings == 0 || finding.frame < total.first_frame {
            total.first_frame = finding.frame;
        }
        total.frames += u64::from(total.findings == 0 || total.latest_frame != finding.frame);
        total.latest_frame = finding.frame;
        total.findings += 1;
    }

    pub(crate) fn note_connection(&mut self, connection: &Connection, sides: Sides) {
        self.connections += 1;
        self.tally.resent += connection.resent;
        match connection.outcome {
            Outcome::Recovered => self.tally.recovered += 1,
            Outcome::Unconfirmed => self.tally.unconfirmed += 1,
            Outcome::Unrecovered => self.tally.unrecovered += 1,
            Outcome::Failed => self.tally.failed += 1,
            Outcome::Clean => {}
        }
        let scope = &mut self.scope;
        match connection.pairing {
            _ if connection.transport == Transport::Dc => scope.dc_flows += 1,
            _ if !connection.transport.is_reliable() => {}
            Pairing::Guessed => scope.guessed += 1,
            _ if !sides.has_responses => scope.unanswered += 1,
            _ if !sides.has_requests => scope.unasked += 1,
            _ => {}
        }
    }
}
