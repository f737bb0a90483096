//! One way in which two captures differ.

use std::fmt;

use ibraw_packets::{Kind, Timestamp};

use super::seen::Seen;
use super::{Side, in_order};
use crate::Endpoint;

/// What happened to a frame between the two points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Change {
    /// Only the first capture has it.
    OnlyFirst,
    /// Only the second has it.
    OnlySecond,
    /// Both have it, and some fields differ.
    Altered,
    /// A later frame to the same QP overtook it.
    Reordered,
}

impl Change {
    /// `only-first`, `only-second`, `altered` or `reordered`.
    pub fn name(self) -> &'static str {
        match self {
            Self::OnlyFirst => "only-first",
            Self::OnlySecond => "only-second",
            Self::Altered => "altered",
            Self::Reordered => "reordered",
        }
    }
}

/// A field that differs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Alteration {
    /// Its name, such as `reth.rkey`; or `payload`, `payload_len` or `icrc`.
    pub field: String,
    /// Its value in the first capture and in the second. The payload has none.
    pub values: Option<[String; 2]>,
}

/// A frame that did not pass between the two points as it was. It prints as a line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// What happened to it.
    pub change: Change,
    /// Its number in the first capture, if that has it.
    pub first: Option<u64>,
    /// Its number in the second.
    pub second: Option<u64>,
    /// When it was seen, by the clock of a capture that has it.
    pub time: Timestamp,
    /// What it is.
    pub kind: Kind,
    /// Its PSN.
    pub psn: u32,
    /// Its sender.
    pub source: Endpoint,
    /// Its receiver.
    pub destination: Endpoint,
    /// Its length on the wire, from the IP header, GRH or LRH through the ICRC.
    pub len: u32,
    /// For [`Change::Altered`], the fields.
    pub alterations: Vec<Alteration>,
}

impl Difference {
    /// A difference about `seen`, a frame of `side`, whose `partner` has this number.
    pub(super) fn new(change: Change, side: Side, seen: &Seen, partner: Option<u64>) -> Self {
        let [first, second] = in_order(side, Some(seen.number), partner);
        Self {
            change,
            first,
            second,
            time: seen.time,
            kind: seen.kind,
            psn: seen.psn(),
            source: Endpoint { address: seen.hosts.source.address(), qp: None },
            destination: Endpoint {
                address: seen.hosts.destination.address(),
                qp: Some(seen.qp()),
            },
            len: seen.len,
            alterations: Vec::new(),
        }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { change, kind, psn, source, destination, len, .. } = self;
        let frames = [("first", self.first), ("second", self.second)];
        let frames =
            frames.iter().filter_map(|(side, number)| Some(format!("{side} {}", (*number)?)));
        let frames = frames.collect::<Vec<_>>().join(", ");
        let change = change.name();
        write!(out, "{frames}: {change}: {kind} {source} > {destination}, PSN {psn}, {len} bytes")?;
        for (index, Alteration { field, values }) in self.alterations.iter().enumerate() {
            write!(out, "{} {field}", if index == 0 { ":" } else { "," })?;
            values.iter().try_for_each(|[first, second]| write!(out, " {first} -> {second}"))?;
        }
        Ok(())
    }
}
