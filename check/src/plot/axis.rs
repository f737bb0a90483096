//! Maps whole numbers to pixels, with ticks at round ones.

use ibraw_packets::Timestamp;

/// The share of an axis that is left free at each end, so that no mark touches the frame.
const MARGIN: f64 = 0.03;

#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    low: i64,
    high: i64,
    /// The pixels of the frame's two ends.
    ends: [f64; 2],
}

impl Axis {
    pub(super) fn over(values: impl Iterator<Item = i64>, ends: [f64; 2]) -> Self {
        let bounds = values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (low, high) = bounds.unwrap_or_default();
        Self { low, high, ends }
    }

    pub(super) fn span(&self) -> i64 {
        self.high - self.low
    }

    pub(super) fn pixel(&self, value: i64) -> f64 {
        let share = match self.span() {
            0 => 0.5,
            span => MARGIN + (1.0 - 2.0 * MARGIN) * (value - self.low) as f64 / span as f64,
        };
        self.ends[0] + share * (self.ends[1] - self.ends[0])
    }

    /// At most about `count` multiples of 1, 2 or 5 times a power of ten.
    pub(super) fn ticks(&self, count: i64) -> impl Iterator<Item = i64> + use<> {
        let least = self.span() / count + 1;
        let power = 10i64.pow(least.ilog10());
        let step = [1, 2, 5].map(|digit| digit * power).into_iter().find(|step| *step >= least);
        let (step, low) = (step.unwrap_or(10 * power), self.low);
        (low.div_euclid(step)..=self.high.div_euclid(step))
            .map(move |tick| tick * step)
            .filter(move |tick| *tick >= low)
    }
}

/// The horizontal axis, which all panels share.
pub(super) struct Timeline {
    /// The time at the origin; `None` if all times are one, so that frame numbers stand in.
    pub(super) start: Option<Timestamp>,
    pub(super) axis: Axis,
}

impl Timeline {
    /// `moments` are frames' numbers and times.
    pub(super) fn over(moments: &[(u64, Timestamp)], ends: [f64; 2]) -> Self {
        let times = || moments.iter().map(|(_, time)| *time);
        let start = times().min().filter(|first| Some(*first) != times().max());
        let values = moments.iter().map(|(frame, time)| abscissa(*frame, *time, start));
        Self { start, axis: Axis::over(values, ends) }
    }

    pub(super) fn pixel(&self, frame: u64, time: Timestamp) -> f64 {
        self.axis.pixel(abscissa(frame, time, self.start))
    }
}

/// Nanoseconds since `start`, or without one the frame's number.
fn abscissa(frame: u64, time: Timestamp, start: Option<Timestamp>) -> i64 {
    let value = start.map_or(frame, |start| time.0 - start.0);
    value.min(i64::MAX as u64 / 2) as i64
}
