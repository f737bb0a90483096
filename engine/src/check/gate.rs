//! Whether a check passes, as a whole and rule by rule.

use std::collections::BTreeMap;
use std::time::Duration;

use ibraw_check::{Finding, Rule, Severity, Summary};

use crate::junit::{Junit, Verdict};
use crate::print::counted;

/// The findings of one rule that a JUnit case lists.
const MAX_EXAMPLES: usize = 20;

/// Fails a check on any error, and on any finding of the rules that it is given.
#[derive(Clone, Debug, Default)]
pub struct Gate {
    fail_on: Vec<Rule>,
    /// For each rule, how many findings fail the check, and the first of them.
    failures: BTreeMap<Rule, (u64, Vec<String>)>,
}

impl Gate {
    /// A gate that the warnings of these rules fail too.
    pub fn new(fail_on: impl IntoIterator<Item = Rule>) -> Self {
        Self { fail_on: fail_on.into_iter().collect(), failures: BTreeMap::new() }
    }

    /// Keeps what [`Self::junit`] needs of a finding.
    pub fn note(&mut self, finding: &Finding) {
        if finding.severity == Severity::Error || self.fail_on.contains(&finding.rule) {
            let (count, examples) = self.failures.entry(finding.rule).or_default();
            *count += 1;
            if examples.len() < MAX_EXAMPLES {
                examples.push(finding.to_string());
            }
        }
    }

    /// Whether the check fails.
    pub fn fails(&self, summary: &Summary) -> bool {
        summary.errors > 0 || self.tripped(summary).next().is_some()
    }

    /// The rules that it was given, and that applied.
    pub(super) fn tripped(&self, summary: &Summary) -> impl Iterator<Item = Rule> {
        let rules = Rule::ALL.iter().copied();
        rules.filter(|rule| self.fail_on.contains(rule) && summary.count(*rule) > 0)
    }

    /// A case for each rule. One that was ignored, or had nothing to judge, is skipped.
    pub fn junit(&self, summary: &Summary) -> Junit {
        let mut junit = Junit::new();
        for &rule in Rule::ALL {
            let (findings, examples) = self.failures.get(&rule).cloned().unwrap_or_default();
            let is_tripped = self.tripped(summary).any(|tripped| tripped == rule);
            // Congestion signals are all counted, though few become findings.
            let count = if is_tripped { summary.count(rule) } else { findings };
            let message = format!("{}: {}", counted(count, "time"), rule.meaning());
            let details = examples.join("\n");
            let verdict = match count {
                0 if summary.has_applied(rule) => Verdict::Passed,
                0 => Verdict::Skipped(
                    "not judged: it is ignored, needs a strict check, or had no frame",
                ),
                _ => Verdict::Failed { message: &message, details: &details },
            };
            junit.add(rule.name(), Duration::ZERO, verdict);
        }
        junit
    }
}
