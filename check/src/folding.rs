//! Keeps a report for people short, by counting like findings in place of listing them.

use std::collections::HashMap;
use std::fmt;

use crate::words::counted;
use crate::{Finding, Rule, Severity};

/// How many like findings are listed.
const WARNINGS_SHOWN: u64 = 3;
const ERRORS_SHOWN: u64 = 10;
/// The most kinds of finding that are told apart. Those of any other are all listed.
const MAX_KINDS: usize = 4096;

/// Chooses the findings to list. Two are alike if they differ only in their numbers and hosts.
///
/// ```
/// use ibraw_check::{Folding, Report};
///
/// let frames = ibraw_packets::language::build("rc-send-only bth.psn=0..20+2")?;
/// let mut folding = Folding::default();
/// let report = Report::of(frames.iter());
/// assert_eq!(report.findings.iter().filter(|finding| folding.shows(finding)).count(), 3);
/// assert_eq!(
///     folding.finish()[0].to_string(),
///     "frames 5 to 11: 7 more psn-gap warnings like the one at frame 2"
/// );
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Default)]
pub struct Folding {
    /// By rule, severity, and the message without its numbers; with how many were seen.
    kinds: HashMap<(Rule, Severity, String), (u64, Fold)>,
}

/// Like findings that were not listed. It prints as a line of the report.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fold {
    /// Their rule.
    pub rule: Rule,
    /// Their severity.
    pub severity: Severity,
    /// How many they are.
    pub count: u64,
    /// The frame of the first that was listed.
    pub example: u64,
    /// The lowest and the highest of their frames.
    pub frames: (u64, u64),
}

impl Folding {
    /// Whether to list this finding. If not, it is counted for [`Self::finish`].
    pub fn shows(&mut self, finding: &Finding) -> bool {
        let &Finding { rule, severity, frame, .. } = finding;
        let kind = (rule, severity, wording(&finding.message));
        if self.kinds.len() >= MAX_KINDS && !self.kinds.contains_key(&kind) {
            return true;
        }
        let fold = Fold { rule, severity, count: 0, example: frame, frames: (u64::MAX, 0) };
        let (seen, fold) = self.kinds.entry(kind).or_insert((0, fold));
        *seen += 1;
        let shows =
            *seen <= if severity == Severity::Error { ERRORS_SHOWN } else { WARNINGS_SHOWN };
        if !shows {
            fold.count += 1;
            fold.frames = (fold.frames.0.min(frame), fold.frames.1.max(frame));
        }
        shows
    }

    /// What was not listed, in the order of the examples.
    pub fn finish(self) -> Vec<Fold> {
        let folds = self.kinds.into_values().map(|(_, fold)| fold).filter(|fold| fold.count > 0);
        let mut folds: Vec<_> = folds.collect();
        folds.sort_by_key(|fold| (fold.example, fold.rule, fold.frames, fold.count));
        folds
    }
}

/// The words of a message, without those that hold a number or only agree with one.
fn wording(message: &str) -> String {
    let words = message.split(' ').filter(|word| {
        let word = word.trim_start_matches('(');
        !word.starts_with(|first: char| first.is_ascii_digit())
            && !["is", "are", "to"].contains(&word)
    });
    words.map(|word| word.trim_end_matches([':', ',', 's'])).collect()
}

impl fmt::Display for Fold {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rule, severity, count, example, frames: (first, last) } = *self;
        match first == last {
            true => write!(out, "frame {first}")?,
            false => write!(out, "frames {first} to {last}")?,
        }
        let more = counted(count, &format!("more {rule} {severity}"));
        write!(out, ": {more} like the one at frame {example}")
    }
}
