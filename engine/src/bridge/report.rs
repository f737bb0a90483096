//! A bridge's results, for people and for programs.

use std::fmt;
use std::io::{self, Write};
use std::time::Duration;

use ibraw_peer::bridge::{Bridge, Counts, MAX_FOLLOWED_HITS, Reaction, Times};
use serde_json::{Value, json};

use super::side::Side;
use crate::Written;
use crate::print::counted;

/// What became of every frame, and how the faults were answered. It prints as text for people.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// From A to B, and from B to A.
    pub ways: [WayReport; 2],
    /// The faults, in their order.
    pub faults: Vec<FaultReport>,
    /// How long it ran.
    pub elapsed: Duration,
    /// The recording.
    pub written: Option<Written>,
}

/// One direction.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WayReport {
    /// The port at which its frames come in.
    pub from: String,
    /// The port at which they leave.
    pub to: String,
    /// What the bridge did. The frames that it forwarded include those lost on departure.
    pub counts: Counts,
    /// Frames that the first port had no room for, if it can tell. They were never received.
    pub lost_on_arrival: Option<u64>,
    /// Frames that the second port refused, or had in hand when it failed.
    pub lost_on_departure: u64,
}

/// One fault.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FaultReport {
    /// As it was written.
    pub text: String,
    /// How many frames it hit.
    pub hits: u64,
    /// How the two ends answered.
    pub reaction: Reaction,
}

type Figure = fn(&WayReport) -> u64;

/// The figures of a direction that add up, by their keys in JSON.
const SUMS: [(&str, Figure); 9] = [
    ("received", |way| way.counts.received),
    ("not_rdma", |way| way.counts.not_rdma),
    ("duplicated", |way| way.counts.duplicated),
    ("forwarded", WayReport::forwarded),
    ("dropped_by_fault", |way| way.counts.dropped_by_fault),
    ("dropped_by_queue", |way| way.counts.dropped_by_queue),
    ("lost_by_port", WayReport::lost_by_port),
    ("marked", |way| way.counts.marked),
    ("unmarkable", |way| way.counts.unmarkable),
];

impl WayReport {
    /// Frames that left the second port.
    pub fn forwarded(&self) -> u64 {
        self.counts.forwarded - self.lost_on_departure
    }

    /// Frames that either port is known to have lost.
    pub fn lost_by_port(&self) -> u64 {
        self.lost_on_arrival.unwrap_or(0) + self.lost_on_departure
    }
}

impl Report {
    pub(super) fn of(bridge: &Bridge, sides: &[Side; 2], elapsed: Duration) -> Self {
        let ways = [0, 1].map(|from| WayReport {
            from: sides[from].port.info().name.clone(),
            to: sides[1 - from].port.info().name.clone(),
            counts: bridge.counts()[from],
            lost_on_arrival: sides[from].missed,
            lost_on_departure: sides[1 - from].unsent,
        });
        let faults = bridge.faults().tallies().zip(bridge.reactions());
        let faults = faults.map(|((text, hits), &reaction)| FaultReport {
            text: text.into(),
            hits,
            reaction,
        });
        Self { ways, faults: faults.collect(), elapsed, written: None }
    }

    /// Both directions together, in a line.
    pub fn totals(&self) -> String {
        let sum = |figure: Figure| self.ways.iter().map(figure).sum::<u64>();
        let written = self.written.iter().map(|file| format!("; wrote {}", file.name));
        format!(
            "{} received: {} forwarded, {} dropped by faults, {} dropped by the queue, {} lost by \
             ports{}",
            counted(sum(|way| way.counts.received), "frame"),
            sum(WayReport::forwarded),
            sum(|way| way.counts.dropped_by_fault),
            sum(|way| way.counts.dropped_by_queue),
            sum(WayReport::lost_by_port),
            written.collect::<String>()
        )
    }

    /// Writes an object for each fault, one for each direction, and last the totals, one a line.
    pub fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        let nanos = |time: Duration| time.as_nanos() as u64;
        let times = |it: Times| {
            let [min, mean, max] = [it.min, it.mean(), it.max].map(nanos);
            (it.count > 0).then(|| json!({"count": it.count, "min": min, "mean": mean, "max": max}))
        };
        for FaultReport { text, hits, reaction } in &self.faults {
            let object = json!({
                "fault": text,
                "hits": hits,
                "first_frame": reaction.first_frame,
                "nak_ns": times(reaction.nak),
                "resend_ns": times(reaction.resend),
                "resend_without_nak_ns": times(reaction.resend_without_nak),
                "resent_behind": reaction.resent_behind,
                "not_followed": reaction.given_up,
            });
            writeln!(out, "{object}")?;
        }
        for (direction, way) in ["a-to-b", "b-to-a"].into_iter().zip(&self.ways) {
            let object = json!({
                "direction": direction,
                "from": way.from,
                "to": way.to,
                "lost_on_arrival": way.lost_on_arrival,
                "lost_on_departure": way.lost_on_departure,
                "peak_queue_bytes": way.counts.peak_queue_bytes,
            });
            writeln!(out, "{}", with_sums(object, std::slice::from_ref(way)))?;
        }
        writeln!(out, "{}", with_sums(json!({"elapsed_ns": nanos(self.elapsed)}), &self.ways))
    }
}

fn with_sums(mut object: Value, ways: &[WayReport]) -> Value {
    for (key, figure) in SUMS {
        object[key] = ways.iter().map(figure).sum::<u64>().into();
    }
    object
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.ways.iter().try_for_each(|way| write!(out, "{way}"))?;
        self.faults.iter().try_for_each(|fault| write!(out, "\n{fault}"))
    }
}

impl fmt::Display for WayReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { from, to, counts, .. } = self;
        write!(out, "{from} -> {to}: {} received", counted(counts.received, "frame"))?;
        if counts.not_rdma > 0 {
            write!(out, " ({} not RDMA)", counts.not_rdma)?;
        }
        write!(out, ", {} forwarded", self.forwarded())?;
        for (count, what) in [
            (counts.duplicated, "of them copies".to_owned()),
            (counts.dropped_by_fault, "dropped by faults".to_owned()),
            (counts.dropped_by_queue, "dropped by the queue".to_owned()),
            (self.lost_on_departure, format!("not sent by {to}")),
            (self.lost_on_arrival.unwrap_or(0), format!("more lost by {from} on arrival")),
            (counts.marked, "marked with ECN".to_owned()),
        ] {
            if count > 0 {
                write!(out, ", {count} {what}")?;
            }
        }
        if counts.peak_queue_bytes > 0 {
            write!(out, "; the queue held up to {} bytes", counts.peak_queue_bytes)?;
        }
        if self.lost_on_arrival.is_none() {
            write!(out, "; {from} cannot tell what it lost")?;
        }
        writeln!(out)
    }
}

impl fmt::Display for FaultReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { text, hits, reaction } = self;
        let Some(first) = reaction.first_frame else {
            return writeln!(out, "{text}: hit no frame");
        };
        match hits {
            1 => writeln!(out, "{text}: hit frame {first}")?,
            _ => writeln!(out, "{text}: hit {hits} frames, from frame {first} on")?,
        }
        let answers = [
            (reaction.nak, "the receiver sent a NAK after"),
            (reaction.resend, "on the NAK, the sender resent after"),
            (reaction.resend_without_nak, "with no NAK, the sender resent after"),
        ];
        for (times, what) in answers.into_iter().filter(|(times, _)| times.count > 0) {
            let Times { count, min, max, .. } = times;
            write!(out, "  {what} {:.1?}", times.mean())?;
            match count {
                1 => writeln!(out)?,
                _ => writeln!(out, " (the mean of {count}, from {min:.1?} to {max:.1?})")?,
            }
        }
        if reaction.resent_behind > 0 {
            writeln!(out, "  {} resent for an earlier packet's NAK", reaction.resent_behind)?;
        } else if answers.iter().all(|(times, _)| times.count == 0) {
            writeln!(out, "  no NAK and no resend was seen for it")?;
        }
        if reaction.given_up > 0 {
            let count = reaction.given_up;
            writeln!(out, "  {count} not followed, past the limit of {MAX_FOLLOWED_HITS} hits")?;
        }
        Ok(())
    }
}
