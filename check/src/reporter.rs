//! The one way from a rule to the observer and the totals.

use std::time::Duration;

use ibraw_packets::{Record, Timestamp};

use crate::address::{Host, Hosts};
use crate::recorder::{Coverage, Recall};
use crate::summary::{Sides, Tally};
use crate::{Connection, Endpoint, Finding, Mark, Observer, Point, Rule, Severity, Summary};

/// A frame that a finding can be pinned on, now or later.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stamp {
    pub(crate) frame: u64,
    pub(crate) time: Timestamp,
    /// Whether the user's filter lets it through.
    pub(crate) selected: bool,
    pub(crate) hosts: Option<Hosts>,
    pub(crate) dest_qp: Option<u32>,
}

impl Stamp {
    /// For work that belongs to no frame.
    pub(crate) fn idle(time: Timestamp) -> Self {
        Self { frame: 0, time, selected: false, hosts: None, dest_qp: None }
    }
}

/// How the user set the checker up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Options {
    /// One bit for each rule.
    pub(crate) ignored: u64,
    pub(crate) points: bool,
    /// The capture is whole and exact.
    pub(crate) strict: bool,
    pub(crate) has_upper_layer: bool,
}

impl Options {
    #[inline]
    pub(crate) fn ignores(self, rule: Rule) -> bool {
        self.ignored >> rule as u32 & 1 == 1
    }
}

/// Reports about the frame in hand.
pub(crate) struct Reporter<'a> {
    pub(crate) observer: &'a mut dyn Observer,
    pub(crate) summary: &'a mut Summary,
    pub(crate) coverage: &'a mut Coverage,
    pub(crate) at: Stamp,
    /// The frame and what came before it with its PSN, unless it is simply the next in order.
    pub(crate) recall: Option<(&'a Record<'a>, &'a Recall)>,
}

impl Reporter<'_> {
    /// Reports about an earlier frame.
    pub(crate) fn back_at(&mut self, at: Stamp) -> Reporter<'_> {
        let Self { observer, summary, coverage, .. } = self;
        Reporter { observer: *observer, summary, coverage, at, recall: None }
    }

    #[inline]
    pub(crate) fn since(&self, earlier: Timestamp) -> Duration {
        self.at.time.since(earlier)
    }

    #[inline]
    pub(crate) fn options(&self) -> Options {
        self.summary.options
    }

    #[inline]
    pub(crate) fn wants(&self, rule: Rule) -> bool {
        self.at.selected && !self.options().ignores(rule)
    }

    #[cold]
    pub(crate) fn report(&mut self, rule: Rule, message: impl ToString) {
        self.report_as(rule.severity(), rule, message);
    }

    #[cold]
    pub(crate) fn report_as(&mut self, severity: Severity, rule: Rule, message: impl ToString) {
        if !self.wants(rule) {
            return;
        }
        let Stamp { frame, time, hosts, dest_qp, .. } = self.at;
        let endpoint = |host: Host, qp| Endpoint { address: host.address(), qp };
        let finding = Finding {
            frame,
            time,
            rule,
            severity,
            message: message.to_string(),
            source: hosts.map(|hosts| endpoint(hosts.source, None)),
            destination: hosts.map(|hosts| endpoint(hosts.destination, dest_qp)),
        };
        self.summary.note(&finding);
        self.observer.finding(finding);
    }

    /// Adds to the figures that the closing sentence gives for `rule`.
    pub(crate) fn tally(&mut self, rule: Rule, add: impl FnOnce(&mut Tally)) {
        if self.wants(rule) {
            add(&mut self.summary.tally);
        }
    }

    #[inline]
    pub(crate) fn plot(&mut self, connection: u64, mark: Mark, psn: i64) {
        if self.options().points && self.at.selected {
            let Stamp { frame, time, .. } = self.at;
            self.observer.point(Point { connection, mark, psn, frame, time });
        }
    }

    #[inline]
    pub(crate) fn plot_frame(&mut self, record: &Record<'_>) {
        if self.options().points && self.at.selected {
            self.observer.frame(self.at.frame, record);
        }
    }

    pub(crate) fn close(&mut self, connection: Connection, sides: Sides) {
        self.summary.note_connection(&connection, sides);
        self.observer.connection(connection);
    }
}
