//! What a check gives out as it goes.

use std::fmt;

use ibraw_packets::{Record, Timestamp};

use crate::{Connection, Endpoint, Point, Rule, Severity};

/// Something wrong, at one frame.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The frame's number.
    pub frame: u64,
    /// The frame's time.
    pub time: Timestamp,
    /// The rule that it falls under.
    pub rule: Rule,
    /// How much it weighs.
    pub severity: Severity,
    /// What is wrong, in words. It never holds text from a packet.
    pub message: String,
    /// The frame's sender, if the frame has RDMA addresses.
    pub source: Option<Endpoint>,
    /// The frame's receiver, likewise.
    pub destination: Option<Endpoint>,
}

impl Finding {
    /// A finding of its rule's severity, for an [`UpperLayer`](crate::UpperLayer). `ends` are the
    /// frame's sender and receiver.
    pub fn new(
        rule: Rule,
        frame: u64,
        time: Timestamp,
        ends: Option<[Endpoint; 2]>,
        message: String,
    ) -> Self {
        let (source, destination) = ends.map(<(_, _)>::from).unzip();
        Self { frame, time, rule, severity: rule.severity(), message, source, destination }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "frame {}: {} {}: {}", self.frame, self.severity, self.rule, self.message)
    }
}

/// Receives a [`Checker`](crate::Checker)'s results, so that none of them pile up in it.
pub trait Observer {
    /// A finding. Those that only a later frame can settle come out of frame order.
    fn finding(&mut self, finding: Finding);

    /// A connection that is followed no further: at the end, on the reuse of its QP, or on eviction.
    fn connection(&mut self, _connection: Connection) {}

    /// A packet's place in a plot, after [`Checker::with_points`](crate::Checker::with_points).
    fn point(&mut self, _point: Point) {}

    /// Each RDMA or flow control frame that passes the filter and is no second recording, after
    /// [`Checker::with_points`](crate::Checker::with_points).
    fn frame(&mut self, _number: u64, _record: &Record<'_>) {}
}

impl Observer for Vec<Finding> {
    fn finding(&mut self, finding: Finding) {
        self.push(finding);
    }
}
