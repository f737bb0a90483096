//! A whole check in one call.

use ibraw_packets::{Packet, Record};

use crate::{Checker, Connection, Finding, Observer, Rule, Summary};

/// All the results of a check, for captures whose findings fit in memory.
///
/// ```
/// use ibraw_check::{Report, Rule};
///
/// let frames = ibraw_packets::language::build("rc-write payload=zero:4K icrc=bad")?;
/// let report = Report::of(frames.iter());
/// assert_eq!(report.frames_with(Rule::BadIcrc), [1, 2, 3, 4]);
/// assert_eq!(report.summary.to_string(), "4 frames have a bad ICRC (first at frame 1).");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The findings, in frame order.
    pub findings: Vec<Finding>,
    /// The connections, in order of appearance.
    pub connections: Vec<Connection>,
    /// The totals.
    pub summary: Summary,
}

impl Report {
    /// Checks `records` with every rule, numbering them from 1.
    pub fn of<'a>(records: impl IntoIterator<Item = Record<'a>>) -> Self {
        Self::with(Checker::new(), records)
    }

    /// The same, with a checker that was set up otherwise.
    pub fn with<'a>(mut checker: Checker, records: impl IntoIterator<Item = Record<'a>>) -> Self {
        let mut report = Self::default();
        for (number, record) in (1..).zip(records) {
            checker.check(number, &Packet::new(record), &mut report);
        }
        report.summary = checker.finish(&mut report);
        report.findings.sort_by_key(|finding| finding.frame);
        report.connections.sort_by_key(|connection| connection.id);
        report
    }

    /// The frames that have a finding of this rule.
    pub fn frames_with(&self, rule: Rule) -> Vec<u64> {
        self.findings.iter().filter(|found| found.rule == rule).map(|found| found.frame).collect()
    }
}

impl Observer for Report {
    fn finding(&mut self, finding: Finding) {
        self.findings.push(finding);
    }

    fn connection(&mut self, connection: Connection) {
        self.connections.push(connection);
    }
}
