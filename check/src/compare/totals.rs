//! The figures of a comparison, and the report that tells them.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use ibraw_packets::Timestamp;

use super::Side;
use crate::Address;
use crate::words::{counted, lasting};

/// The most routes that the report describes. Those with differences come first.
const MAX_TOLD: usize = 20;

/// What became of one capture's frames.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capture {
    /// Its RDMA frames.
    pub compared: u64,
    /// Those of them that came before the other capture began, and so were not judged.
    pub before_other: u64,
    /// Those that came after it ended.
    pub after_other: u64,
    /// Frames that are not RDMA, which are passed over.
    pub foreign: u64,
    /// Frames that were snapped before the end of their BTH, which are passed over too.
    pub headless: u64,
    /// The times of its earliest and latest frames.
    pub span: Option<(Timestamp, Timestamp)>,
}

/// The nanoseconds that frames took from one point to the other.
///
/// If [`Route::upstream`] is unknown, they are the second capture's time less the first's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Delay {
    /// The shortest.
    pub least: i64,
    /// The mean.
    pub mean: i64,
    /// The longest.
    pub most: i64,
    /// How far the second clock is ahead of the first, where frames would otherwise arrive before
    /// they left. It was taken off the delays, by assuming the shortest to be equal both ways.
    pub clock_offset: Option<i64>,
}

/// Only large frames vanished, as they do where an MTU is too small.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SizeLimit {
    /// The capture that has them.
    pub side: Side,
    /// The least [length](super::Difference::len) among them.
    pub smallest_missing: u32,
    /// The greatest among the frames that got through meanwhile.
    pub largest_passed: u32,
}

/// One direction between two hosts. It prints as a few lines.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Route {
    /// The source and the destination; `None` for all routes past the limits.
    pub hosts: Option<[Address; 2]>,
    /// The point that its frames pass first, if TTLs or the delays both ways tell.
    pub upstream: Option<Side>,
    /// Frames that both captures have, altered and reordered ones included.
    pub matched: u64,
    /// Frames that only the first capture has, and that only the second has.
    pub only: [u64; 2],
    /// Frames that were altered.
    pub altered: u64,
    /// Frames that were overtaken.
    pub reordered: u64,
    /// The delay of the matched frames.
    pub delay: Option<Delay>,
    /// The fields, such as `ip.ttl`, that the path changed in every frame.
    pub always_changed: Vec<String>,
    /// Set if only large frames vanished.
    pub size_limit: Option<SizeLimit>,
}

impl Route {
    /// How many differences were reported on it.
    pub fn differences(&self) -> u64 {
        self.only[0] + self.only[1] + self.altered + self.reordered
    }
}

/// The result of a comparison. It prints as a report.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// The first capture, and the second.
    pub captures: [Capture; 2],
    /// Each route that had a match or a difference, in order of appearance.
    pub routes: Vec<Route>,
    /// How many frames of each capture were held at once.
    pub window: usize,
}

impl Totals {
    /// How many differences were reported.
    pub fn differences(&self) -> u64 {
        self.routes.iter().map(Route::differences).sum()
    }

    /// How many frames both captures have.
    pub fn matched(&self) -> u64 {
        self.routes.iter().map(|route| route.matched).sum()
    }

    fn verdict(&self) -> String {
        let sum = |count: fn(&Route) -> u64| self.routes.iter().map(count).sum::<u64>();
        let counts = [
            (sum(|it| it.only[0]), "only in the first"),
            (sum(|it| it.only[1]), "only in the second"),
            (sum(|it| it.altered), "altered"),
            (sum(|it| it.reordered), "reordered"),
        ];
        let kinds = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{count} {what}"));
        let (kinds, matched) =
            (kinds.collect::<Vec<_>>().join(", "), counted(self.matched(), "frame"));
        let is_partial = self.captures.iter().any(|it| it.before_other + it.after_other > 0);
        match (self.differences(), self.matched()) {
            (0, 0) => {
                "Nothing was compared: neither capture has an RDMA frame to match.".to_owned()
            }
            (_, 0) => format!(
                "The captures have no frame in common within a window of {}: {kinds}.",
                counted(self.window as u64, "frame")
            ),
            (0, _) if is_partial => {
                format!("No differences while both were recording: {matched} in both.")
            }
            (0, _) => format!("No differences: {matched} in both."),
            (count, _) => format!("{}: {kinds}; {matched} in both.", counted(count, "difference")),
        }
    }
}

impl Display for Totals {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let mut routes: Vec<&Route> = self.routes.iter().collect();
        routes.sort_by_key(|route| std::cmp::Reverse(route.differences()));
        routes.iter().take(MAX_TOLD).try_for_each(|route| route.fmt(out))?;
        if routes.len() > MAX_TOLD {
            writeln!(
                out,
                "Left out: {} with no more differences.",
                counted((routes.len() - MAX_TOLD) as u64, "direction")
            )?;
        }
        for (side, capture) in Side::BOTH.into_iter().zip(&self.captures) {
            let other = side.other().name();
            let reasons = [
                (capture.before_other, format!("from before the {other} began")),
                (capture.after_other, format!("from after the last frame of the {other}")),
                (capture.headless, "snapped before the end of the BTH".to_owned()),
                (capture.foreign, "of other protocols".to_owned()),
            ];
            let reasons = reasons.iter().filter(|(count, _)| *count > 0);
            let reasons: Vec<_> =
                reasons.map(|(count, why)| format!("{} {why}", counted(*count, "frame"))).collect();
            if !reasons.is_empty() {
                writeln!(out, "Not judged in the {}: {}.", side.name(), reasons.join("; "))?;
            }
        }
        writeln!(out, "{}", self.verdict())
    }
}

impl Display for Route {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self.hosts {
            Some([source, destination]) => write!(out, "{source} > {destination}")?,
            None => write!(out, "Hosts and QPs past the limit")?,
        }
        if let Some(side) = self.upstream {
            write!(out, ", from the {} point to the {}", side.name(), side.other().name())?;
        }
        writeln!(out, ": {} in both", counted(self.matched, "frame"))?;
        for (side, count) in Side::BOTH.into_iter().zip(self.only).filter(|(_, count)| *count > 0) {
            let (name, other) = (side.name(), side.other().name());
            write!(out, "  {count} only in the {name}")?;
            match self.upstream {
                Some(upstream) if upstream == side => {
                    writeln!(out, ": lost on the way, unless the {other} recorder missed them")
                }
                Some(_) => writeln!(
                    out,
                    ": made or repeated on the way, unless the {other} recorder missed them"
                ),
                None => writeln!(out),
            }?;
        }
        if let Some(SizeLimit { smallest_missing, largest_passed, .. }) = self.size_limit {
            writeln!(
                out,
                "  only large frames vanish: those have {smallest_missing} bytes or more, and the \
                 frames that passed meanwhile at most {largest_passed}; check the MTU along the path"
            )?;
        }
        for (count, what) in [(self.altered, "altered"), (self.reordered, "reordered")] {
            if count > 0 {
                writeln!(out, "  {count} {what}")?;
            }
        }
        if !self.always_changed.is_empty() {
            writeln!(out, "  changed in every frame: {}", self.always_changed.join(", "))?;
        }
        let Some(Delay { least, mean, most, clock_offset }) =
            self.delay.filter(|it| (it.least, it.most) != (0, 0))
        else {
            return Ok(());
        };
        let [least, mean, most] = [least, mean, most].map(signed);
        write!(out, "  delay {least} to {most}, mean {mean}")?;
        match clock_offset {
            Some(offset) => {
                let way = if offset < 0 { "behind" } else { "ahead" };
                writeln!(
                    out,
                    ", with the second clock about {} {way}",
                    signed(offset.saturating_abs())
                )
            }
            None if self.upstream.is_none() => {
                writeln!(out, ", with any offset between the clocks")
            }
            None => writeln!(out),
        }
    }
}

fn signed(nanos: i64) -> String {
    let sign = if nanos < 0 { "-" } else { "" };
    format!("{sign}{}", lasting(Duration::from_nanos(nanos.unsigned_abs())))
}
