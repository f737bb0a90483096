//! `io-error` and `stale-rkey`, as rules of a check.

use std::collections::HashMap;

use foldhash::fast::RandomState;
use ibraw_check::{Finding, Rule, UpperLayer};
use ibraw_packets::Packet;

use crate::{Io, Observer, Problem, ProblemKind, Summary, Tracker};

/// Makes a [`Checker`](ibraw_check::Checker) report failed commands and stale keys. It follows only
/// the connections whose CM REQ names a protocol.
///
/// ```
/// use ibraw_check::{Checker, Report, Rule};
/// use ibraw_storage::StorageRules;
///
/// let mut frames = ibraw_packets::language::build("rc-send ieth.rkey=7")?;
/// let stale = ibraw_packets::language::build("rc-write bth.psn=1 reth.rkey=7 payload=zero:4")?;
/// frames.push(stale.get(0).unwrap());
/// let checker = Checker::new().with_upper_layer(StorageRules::new());
/// assert_eq!(Report::with(checker, frames.iter()).frames_with(Rule::StaleRkey), [2]);
/// # Ok::<(), ibraw_packets::Diagnostic>(())
/// ```
#[derive(Debug)]
pub struct StorageRules {
    tracker: Tracker,
    /// For each open queue that has had a success or a malformed message.
    guesses: HashMap<u64, Guess, RandomState>,
}

/// A port's number may be all that names a protocol, and a guess must not condemn a frame.
#[derive(Debug)]
enum Guess {
    /// No command has succeeded yet, so the first malformed message waits.
    Doubtful(Finding),
    Confirmed,
}

impl StorageRules {
    /// The rules, before any frame.
    pub fn new() -> Self {
        Self { tracker: Tracker::for_checker(), guesses: HashMap::default() }
    }
}

impl Default for StorageRules {
    fn default() -> Self {
        Self::new()
    }
}

impl UpperLayer for StorageRules {
    fn follow(&mut self, number: u64, packet: &Packet<'_>, findings: &mut Vec<Finding>) {
        self.tracker.push(number, packet, &mut Judge { guesses: &mut self.guesses, findings });
    }

    fn is_idle(&self) -> bool {
        self.tracker.is_idle()
    }

    fn finish(self: Box<Self>, findings: &mut Vec<Finding>) {
        let Self { tracker, mut guesses } = *self;
        tracker.finish(&mut Judge { guesses: &mut guesses, findings });
    }
}

struct Judge<'a> {
    guesses: &'a mut HashMap<u64, Guess, RandomState>,
    findings: &'a mut Vec<Finding>,
}

impl Observer for Judge<'_> {
    fn io(&mut self, mut io: Io) {
        // What has no completion failed in the transport, if at all, which other rules report.
        let (Some(ok), Some(completion), Some(timing)) = (io.ok, io.completion, io.timing) else {
            return;
        };
        if ok {
            if let Some(Guess::Doubtful(first)) = self.guesses.insert(io.queue, Guess::Confirmed) {
                self.findings.push(first);
            }
            return;
        }
        // In a compound, the commands after a failed one fail because of it.
        if self.findings.last().is_some_and(|it| (it.rule, it.frame) == (Rule::IoError, completion))
        {
            return;
        }
        // It may be a file's name, and a finding holds no text from a packet.
        io.detail.clear();
        let message = format!("the {io} from frame {} failed: {}", io.frame, io.status);
        let ends = io.ends.map(|[initiator, target]| [target, initiator]);
        let time = io.time.after(timing.latency());
        self.findings.push(Finding::new(Rule::IoError, completion, time, ends, message));
    }

    fn problem(&mut self, problem: Problem) {
        let Problem { kind, frame, time, queue, ends, message } = problem;
        let finding = |rule| Finding::new(rule, frame, time, ends, message);
        match (kind, queue) {
            (ProblemKind::StaleKey, _) => self.findings.push(finding(Rule::StaleRkey)),
            (ProblemKind::Malformed, Some(queue)) => match self.guesses.get(&queue) {
                Some(Guess::Confirmed) => self.findings.push(finding(Rule::IoError)),
                Some(Guess::Doubtful(_)) => {}
                None => _ = self.guesses.insert(queue, Guess::Doubtful(finding(Rule::IoError))),
            },
            _ => {}
        }
    }

    fn summary(&mut self, summary: Summary) {
        self.guesses.remove(&summary.queue);
    }
}
