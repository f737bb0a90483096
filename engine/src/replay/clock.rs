//! The time that each replayed frame is given.

use ibraw_packets::Timestamp;

/// The pace of a replay.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Speed {
    /// This multiple of the recorded pace.
    Times(f64),
    /// No gaps between frames.
    Max,
}

/// Reads `0.5`, `10x` or `max`.
impl std::str::FromStr for Speed {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("max") {
            return Ok(Self::Max);
        }
        match text.strip_suffix(['x', 'X']).unwrap_or(text).parse::<f64>() {
            Ok(factor) if factor > 0.0 && factor.is_finite() => Ok(Self::Times(factor)),
            _ => Err("give a factor above 0, such as 0.5 or 10, or `max`".to_owned()),
        }
    }
}

/// Scales times around the first frame's, and lays the passes end to end.
pub(super) struct Clock {
    speed: Speed,
    first: Option<Timestamp>,
    /// Recorded nanoseconds from the first pass's start to this one's.
    shift: i128,
    /// This pass's latest recorded time, and its number of frames.
    latest: Timestamp,
    frames: u64,
}

impl Clock {
    pub(super) fn new(speed: Speed) -> Self {
        Self { speed, first: None, shift: 0, latest: Timestamp(0), frames: 0 }
    }

    /// A time that runs backwards in the recording does so here too; a port sends it at once.
    #[inline]
    pub(super) fn next(&mut self, recorded: Timestamp) -> Timestamp {
        let first = i128::from(self.first.get_or_insert(recorded).0);
        self.latest = self.latest.max(recorded);
        self.frames += 1;
        let elapsed = i128::from(recorded.0) - first + self.shift;
        let scaled = match self.speed {
            // A float would lose nanoseconds in a long recording.
            Speed::Times(1.0) => elapsed,
            Speed::Times(factor) => (elapsed as f64 / factor).round() as i128,
            Speed::Max => 0,
        };
        Timestamp(first.saturating_add(scaled).clamp(0, u64::MAX.into()) as u64)
    }

    /// The next pass follows after the mean gap, so that looping keeps the recorded rate.
    pub(super) fn end_pass(&mut self) {
        let span = self.first.map_or(0, |first| self.latest.0.saturating_sub(first.0));
        let gap = span.checked_div(self.frames.saturating_sub(1)).unwrap_or(0);
        self.shift += i128::from(span) + i128::from(gap);
        (self.latest, self.frames) = (Timestamp(0), 0);
    }
}
