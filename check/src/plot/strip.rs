//! Draws the strip under each panel: throughput in both directions, CNPs and pauses.

use std::fmt::{self, Formatter};

use super::axis::{Axis, Timeline};
use super::svg::{INK, LEFT, RIGHT, draw_frame, draw_level, width_of};
use super::{Shown, Signal, Signals};

/// The room for its legend, and its frame's height.
const HEAD: f64 = 28.0;
const HEIGHT: f64 = 96.0;
/// The height of a row of CNPs or of pauses, at the top of the frame.
const ROW: f64 = 11.0;
/// The fewest and the most parts into which the time is divided.
const PARTS: (u64, u64) = (40, 160);
/// Fewer frames in a part would show single frames, and no rate.
const FRAMES_IN_A_PART: u64 = 16;

/// The name and the colour of each direction.
const DIRECTIONS: [(&str, &str); 2] = [("requests", "#0072b2"), ("responses", "#009e73")];
const CNP: (&str, &str) = ("CNP", "#d55e00");
const PAUSE: (&str, &str) = ("pause", "#8250df");

pub(super) struct Strip<'a> {
    /// Bits a second in each part of the time, for each direction that was seen.
    rates: [Option<Vec<f64>>; 2],
    rows: Vec<((&'static str, &'static str), Vec<&'a Signal>)>,
}

impl<'a> Strip<'a> {
    /// Without times there is no throughput.
    pub(super) fn new(
        shown: &'a Shown,
        signals: &'a Signals,
        time: &Timeline,
        parts: usize,
    ) -> Self {
        let span = time.axis.span() as u64;
        let rates = shown
            .throughput
            .each_ref()
            .map(|it| Some(it.as_ref()?.rates(time.start?, span, parts)));
        let mut rows = vec![
            (CNP, signals.cnps_for(shown).collect::<Vec<_>>()),
            (PAUSE, signals.pauses.items().collect()),
        ];
        rows.retain(|(_, signals)| !signals.is_empty());
        Self { rates, rows }
    }

    /// Into how many parts the time of these panels is divided.
    pub(super) fn parts(panels: &[Shown]) -> usize {
        let histograms = panels.iter().flat_map(|panel| panel.throughput.iter().flatten());
        let frames = histograms.map(|histogram| histogram.frames).max().unwrap_or(0);
        (frames / FRAMES_IN_A_PART).clamp(PARTS.0, PARTS.1) as usize
    }

    pub(super) fn peak(&self) -> f64 {
        self.rates.iter().flatten().flatten().copied().fold(0.0, f64::max)
    }

    /// With its legend; zero if it has nothing to show.
    pub(super) fn height(&self) -> f64 {
        let plot = if self.rates.iter().any(Option::is_some) { HEIGHT } else { 0.0 };
        let frame = plot + ROW * self.rows.len() as f64;
        if frame > 0.0 { HEAD + frame } else { 0.0 }
    }

    /// `peak` is the highest rate of all strips, so that they share a scale.
    pub(super) fn draw(
        &self,
        top: f64,
        time: &Timeline,
        peak: f64,
        out: &mut Formatter<'_>,
    ) -> fmt::Result {
        if self.height() == 0.0 {
            return Ok(());
        }
        let (top, bottom) = (top + HEAD, top + self.height());
        draw_frame(time, top, bottom, out)?;
        self.legend(top - 8.0, out)?;
        for (((name, colour), signals), row) in self.rows.iter().zip(0..) {
            let y = top + 2.0 + ROW * f64::from(row);
            for Signal { frame, time: at, .. } in signals {
                let x = time.pixel(*frame, *at);
                writeln!(
                    out,
                    r#"<path d="M{x:.1} {y}v8" stroke="{colour}" stroke-width="1.5"><title>frame {frame}: {name}</title></path>"#
                )?;
            }
        }
        match self.rates.iter().any(Option::is_some) {
            true => self.lines([bottom, bottom - HEIGHT], top - 8.0, time, peak, out),
            false => Ok(()),
        }
    }

    fn legend(&self, y: f64, out: &mut Formatter<'_>) -> fmt::Result {
        let lines = DIRECTIONS.iter().zip(&self.rates).filter(|(_, rates)| rates.is_some());
        let lines = lines.map(|(look, _)| (look, "m-18 4h14"));
        let rows = self.rows.iter().map(|(look, _)| (look, "m-8 0v8"));
        let mut x = RIGHT;
        for ((name, colour), shape) in lines.chain(rows).rev() {
            x -= width_of(name);
            writeln!(
                out,
                r#"<path d="M{x:.1} {}{shape}" stroke="{colour}" stroke-width="2"/><text x="{x:.1}" y="{y}" fill="{INK}">{name}</text>"#,
                y - 8.0
            )?;
            x -= 28.0;
        }
        Ok(())
    }

    fn lines(
        &self,
        ends: [f64; 2],
        title_y: f64,
        time: &Timeline,
        peak: f64,
        out: &mut Formatter<'_>,
    ) -> fmt::Result {
        let up = Axis::over([0, peak.clamp(1.0, 1e18) as i64].into_iter(), ends);
        let units = [(1e9, "Gb/s"), (1e6, "Mb/s"), (1e3, "kb/s")];
        let (unit, name) =
            units.into_iter().find(|(unit, _)| peak >= *unit).unwrap_or((1.0, "b/s"));
        writeln!(
            out,
            r#"<text x="{}" y="{title_y}" text-anchor="end" fill="{INK}">{name}</text>"#,
            LEFT - 24.0
        )?;
        up.ticks(4).try_for_each(|tick| draw_level(up.pixel(tick), tick as f64 / unit, out))?;
        let (left, right) = (time.axis.pixel(0), time.axis.pixel(time.axis.span()));
        for ((name, colour), rates) in DIRECTIONS.iter().zip(&self.rates).rev() {
            let Some(rates) = rates else { continue };
            let floor = up.pixel(0);
            write!(
                out,
                r#"<path stroke="{colour}" stroke-width="1.5" fill="{colour}" fill-opacity="0.12" d="M{left:.1} {floor:.1}"#
            )?;
            for (rate, part) in rates.iter().zip(1..) {
                let x = left + (right - left) * f64::from(part) / rates.len() as f64;
                write!(out, "V{:.1}H{x:.1}", up.pixel(rate.min(1e18) as i64))?;
            }
            let highest = rates.iter().copied().fold(0.0, f64::max);
            writeln!(out, r#"V{floor:.1}"><title>{name}: up to {highest:.0} b/s</title></path>"#)?;
        }
        Ok(())
    }
}
