//! Draws the panels. All text is ours, numbers or addresses, so none needs escaping.

use std::fmt::{self, Display, Formatter};

use super::axis::{Axis, Timeline};
use super::series::Series;
use super::strip::Strip;
use super::{Mark, Point, Shown, Signals};
use crate::words::{counted, on_wire};
use crate::{Connection, Outcome};

const WIDTH: f64 = 920.0;
pub(super) const LEFT: f64 = 84.0;
pub(super) const RIGHT: f64 = WIDTH - 24.0;
/// A panel's heading, and the room under it for the labels of the time axis.
const HEAD: f64 = 66.0;
const FOOT: f64 = 50.0;
/// The frame's height when it is the only one, and when it is one of several.
const HEIGHTS: [f64; 2] = [320.0, 190.0];
const FOOTNOTE: f64 = 24.0;
const TIME_TICKS: i64 = 12;
/// The most marks of trouble in a panel that are labelled with their frame.
const MAX_LABELS: usize = 8;
/// At the size of labels, in the widest font that a viewer is likely to choose.
const LETTER_WIDTH: f64 = 7.0;

pub(super) const INK: &str = "#1f2328";
const FAINT: &str = "#59636e";
const GRID: &str = "#e6e9ed";
const FRAME: &str = "#b6bec7";

/// A mark's name, colour and shape. The colours stay apart for colour-blind readers, and no two
/// shapes are alike.
fn look(mark: Mark) -> (&'static str, &'static str, &'static str) {
    match mark {
        Mark::Request => ("request", "#0072b2", r#"<circle r="3.2" fill="currentColor"/>"#),
        Mark::Response => {
            ("response", "#56b4e9", r#"<path d="M-3-3h6v6h-6z" fill="currentColor"/>"#)
        }
        Mark::Ack => ("ACK", "#009e73", r#"<path d="M0-4.6l4.4 7.6h-8.8z" fill="currentColor"/>"#),
        Mark::Resent => (
            "resent",
            "#e08a00",
            r#"<path d="M0-4.4l4.4 4.4-4.4 4.4-4.4-4.4z" fill="currentColor"/>"#,
        ),
        Mark::Late => {
            ("late", "#8250df", r#"<path d="M4.6 0l-7.6 4.4v-8.8z" fill="currentColor"/>"#)
        }
        Mark::Missing => (
            "missing",
            "#cf222e",
            r#"<circle r="4.4" fill="none" stroke="currentColor" stroke-width="1.8"/>"#,
        ),
        Mark::RnrNak => (
            "RNR NAK",
            "#bf3989",
            r#"<path d="M0-6v12M-6 0h12" stroke="currentColor" stroke-width="2.4"/>"#,
        ),
        Mark::Nak => (
            "NAK",
            "#cf222e",
            r#"<path d="M-4.5-4.5l9 9m0-9l-9 9" stroke="currentColor" stroke-width="2.4"/>"#,
        ),
        Mark::Fault => (
            "fault",
            INK,
            r#"<path d="M-6-6h12v12h-12z" fill="none" stroke="currentColor" stroke-width="1.5"/>"#,
        ),
    }
}

pub(super) struct Picture<'a> {
    pub(super) panels: &'a [Shown],
    pub(super) signals: &'a Signals,
    pub(super) connections: u64,
}

impl Display for Picture<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let frame = HEIGHTS[usize::from(self.panels.len() > 1)];
        let (time, parts) = (self.timeline(), Strip::parts(self.panels));
        let strips: Vec<_> =
            self.panels.iter().map(|shown| Strip::new(shown, self.signals, &time, parts)).collect();
        let peak = strips.iter().map(Strip::peak).fold(0.0, f64::max);
        let footnote = self.footnote();
        let height = strips.iter().map(|strip| HEAD + frame + strip.height() + FOOT).sum::<f64>()
            + footnote.as_ref().map_or(0.0, |_| FOOTNOTE);
        writeln!(
            out,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="{FAINT}">"#
        )?;
        writeln!(out, "<title>PSN and throughput against time</title>\n<defs>")?;
        for mark in Mark::ALL {
            let (_, colour, shape) = look(mark);
            writeln!(out, r#"<g id="m{}" color="{colour}">{shape}</g>"#, mark as u8)?;
        }
        writeln!(out, "</defs>\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>")?;
        let mut top = HEAD;
        for (shown, strip) in self.panels.iter().zip(&strips) {
            Panel::new(shown, &time, top, frame).fmt(out)?;
            strip.draw(top + frame, &time, peak, out)?;
            let bottom = top + frame + strip.height();
            draw_times(&time, bottom, out)?;
            top = bottom + FOOT + HEAD;
        }
        if let Some(footnote) = footnote {
            writeln!(out, r#"<text x="{LEFT}" y="{}">{footnote}</text>"#, height - 9.0)?;
        }
        writeln!(out, "</svg>")
    }
}

impl Picture<'_> {
    /// It spans all that any panel shows.
    fn timeline(&self) -> Timeline {
        let points = self.panels.iter().flat_map(|shown| shown.series.all_points());
        let cnps = self.panels.iter().flat_map(|shown| self.signals.cnps_for(shown));
        let signals = cnps.chain(self.signals.pauses.items()).map(|it| (it.frame, it.time));
        let moments: Vec<_> = points.map(|it| (it.frame, it.time)).chain(signals).collect();
        Timeline::over(&moments, [LEFT, RIGHT])
    }

    fn footnote(&self) -> Option<String> {
        let (shown, all) = (self.panels.len() as u64, self.connections);
        let choice = (shown < all)
            .then(|| format!("{shown} of {all} connections; troubled ones come first."));
        let is_thinned = self.panels.iter().any(|shown| shown.series.is_thinned())
            || shown > 0 && (self.signals.cnps.is_thinned() || self.signals.pauses.is_thinned());
        let thinning = is_thinned.then(|| "Long runs of one mark are thinned.".to_owned());
        let emptiness = (all == 0).then(|| "The capture has no connections.".to_owned());
        [emptiness, choice, thinning]
            .into_iter()
            .flatten()
            .reduce(|text, more| format!("{text} {more}"))
    }
}

struct Panel<'a> {
    connection: &'a Connection,
    series: &'a Series,
    top: f64,
    bottom: f64,
    time: &'a Timeline,
    up: Axis,
}

impl<'a> Panel<'a> {
    fn new(shown: &'a Shown, time: &'a Timeline, top: f64, height: f64) -> Self {
        let (Shown { connection, series, .. }, bottom) = (shown, top + height);
        let up = Axis::over(series.all_points().map(|point| point.psn), [bottom, top]);
        Self { connection, series, top, bottom, time, up }
    }

    fn place(&self, point: &Point) -> (f64, f64) {
        (self.time.pixel(point.frame, point.time), self.up.pixel(point.psn))
    }

    fn heading(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Connection { requester, responder, messages, packets, resent, outcome, .. } =
            *self.connection;
        let y = self.top - 36.0;
        writeln!(
            out,
            r#"<text x="{LEFT}" y="{y}" font-size="15" font-weight="bold" fill="{INK}">{requester} → {responder}</text>"#
        )?;
        let mut facts = format!("{}, {}", counted(messages, "message"), counted(packets, "packet"));
        if resent > 0 {
            facts += &format!(", {:.1}% resent", 100.0 * self.connection.resent_share());
        }
        if outcome != Outcome::Clean {
            facts += &format!(", {}", outcome.name());
        }
        let y = self.top - 12.0;
        writeln!(out, r#"<text x="{LEFT}" y="{y}">{facts}</text>"#)?;
        let mut x = RIGHT;
        for mark in Mark::ALL.into_iter().rev().filter(|mark| self.series.seen(*mark) > 0) {
            let (name, ..) = look(mark);
            x -= width_of(name);
            writeln!(
                out,
                r##"<use href="#m{}" x="{:.1}" y="{}"/>"##,
                mark as u8,
                x - 10.0,
                y - 4.0
            )?;
            writeln!(out, r#"<text x="{x:.1}" y="{y}" fill="{INK}">{name}</text>"#)?;
            x -= 28.0;
        }
        Ok(())
    }

    fn axes(&self, out: &mut Formatter<'_>) -> fmt::Result {
        draw_frame(self.time, self.top, self.bottom, out)?;
        for tick in self.up.ticks(((self.bottom - self.top) / 30.0) as i64) {
            draw_level(self.up.pixel(tick), on_wire(tick), out)?;
        }
        let (x, y) = (LEFT - 24.0, self.top - 12.0);
        writeln!(out, r#"<text x="{x}" y="{y}" text-anchor="end" fill="{INK}">PSN</text>"#)
    }

    /// The highest PSN acknowledged so far, as a staircase. Its distance below the requests is
    /// what is in flight.
    fn staircase(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let mut steps = self.steps();
        let Some((x, y)) = steps.next() else { return Ok(()) };
        write!(
            out,
            r#"<path fill="none" stroke="{}" stroke-opacity="0.5" d="M{x:.1} {y:.1}"#,
            look(Mark::Ack).1
        )?;
        steps.try_for_each(|(x, y)| write!(out, "H{x:.1}V{y:.1}"))?;
        writeln!(out, r#""/>"#)
    }

    /// The corners of the staircase.
    fn steps(&self) -> impl Iterator<Item = (f64, f64)> {
        self.series.points(Mark::Ack).scan(i64::MIN, |highest, ack| {
            *highest = ack.psn.max(*highest);
            Some((self.place(ack).0, self.up.pixel(*highest)))
        })
    }

    fn marks(&self, mark: Mark, out: &mut Formatter<'_>) -> fmt::Result {
        let scale = match self.series.seen(mark) {
            ..150 => 1.0,
            150..600 => 0.7,
            _ => 0.45,
        };
        for point in self.series.points(mark) {
            let (x, y) = self.place(point);
            let (name, frame, psn) = (look(mark).0, point.frame, on_wire(point.psn));
            writeln!(
                out,
                r##"<use href="#m{}" transform="translate({x:.1} {y:.1})scale({scale})"><title>frame {frame}: {name}, PSN {psn}</title></use>"##,
                mark as u8
            )?;
        }
        Ok(())
    }

    /// Names the first marks of trouble, wherever a label finds room.
    fn labels(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let troubles = Mark::ALL.into_iter().filter(|mark| mark.is_trouble());
        let mut events: Vec<&Point> = troubles.flat_map(|mark| self.events(mark)).collect();
        events.sort_by_key(|point| point.frame);
        let mut taken: Vec<Area> =
            self.series.all_points().map(|point| Area::around(self.place(point))).collect();
        let steps: Vec<_> = self.steps().collect();
        taken.extend(steps.windows(2).flat_map(|pair| Area::along_step(pair[0], pair[1])));
        for point in events.into_iter().take(MAX_LABELS) {
            let (name, colour, _) = look(point.mark);
            let text = match point.mark {
                Mark::Missing => format!("PSN {} missing", on_wire(point.psn)),
                Mark::Resent => format!("resent from frame {}", point.frame),
                _ => format!("{name}, frame {}", point.frame),
            };
            let frame = Area { left: LEFT, right: RIGHT, top: self.top, bottom: self.bottom };
            let is_free =
                |area: &Area| frame.holds(area) && !taken.iter().any(|other| other.meets(area));
            if let Some(area) =
                Area::beside(self.place(point), width_of(&text)).into_iter().find(is_free)
            {
                // The end beside the mark is the fixed one, whatever the font.
                let is_left = area.right < self.place(point).0;
                let (x, anchor) = if is_left { (area.right, "end") } else { (area.left, "start") };
                let y = area.bottom - 2.0;
                writeln!(
                    out,
                    r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}" fill="{colour}">{text}</text>"#
                )?;
                taken.push(area);
            }
        }
        Ok(())
    }

    /// The points of a mark that begin something: of resent packets, the first of each pass.
    fn events(&self, mark: Mark) -> impl Iterator<Item = &'a Point> {
        let mut before = i64::MAX;
        let is_exact = !self.series.is_thinned();
        self.series.points(mark).filter(move |point| {
            let has_gone_back = point.psn <= std::mem::replace(&mut before, point.psn);
            mark != Mark::Resent || has_gone_back && is_exact
        })
    }
}

impl Display for Panel<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        self.heading(out)?;
        self.axes(out)?;
        self.staircase(out)?;
        Mark::ALL.into_iter().try_for_each(|mark| self.marks(mark, out))?;
        self.labels(out)
    }
}

/// A frame, with a line at each tick of the time.
pub(super) fn draw_frame(
    time: &Timeline,
    top: f64,
    bottom: f64,
    out: &mut Formatter<'_>,
) -> fmt::Result {
    for x in time.axis.ticks(TIME_TICKS).map(|tick| time.axis.pixel(tick)) {
        writeln!(out, r#"<path d="M{x:.1} {top}V{bottom}" stroke="{GRID}"/>"#)?;
    }
    writeln!(
        out,
        r#"<path d="M{LEFT} {top}H{RIGHT}V{bottom}H{LEFT}z" fill="none" stroke="{FRAME}"/>"#
    )
}

/// A line across a frame, with its value.
pub(super) fn draw_level(y: f64, value: impl Display, out: &mut Formatter<'_>) -> fmt::Result {
    writeln!(out, r#"<path d="M{LEFT} {y:.1}H{RIGHT}" stroke="{GRID}"/>"#)?;
    let (x, y) = (LEFT - 8.0, y + 4.0);
    writeln!(out, r#"<text x="{x}" y="{y:.1}" text-anchor="end">{value}</text>"#)
}

/// The labels of the time axis, under a frame.
fn draw_times(time: &Timeline, bottom: f64, out: &mut Formatter<'_>) -> fmt::Result {
    let (unit, title) = match (time.start, time.axis.span()) {
        (None, _) => (1.0, "frame"),
        (_, ..1_000) => (1.0, "time (ns)"),
        (_, ..1_000_000) => (1e3, "time (µs)"),
        (_, ..1_000_000_000) => (1e6, "time (ms)"),
        _ => (1e9, "time (s)"),
    };
    for tick in time.axis.ticks(TIME_TICKS) {
        let (x, y, value) = (time.axis.pixel(tick), bottom + 17.0, tick as f64 / unit);
        writeln!(out, r#"<text x="{x:.1}" y="{y}" text-anchor="middle">{value}</text>"#)?;
    }
    let (x, y) = ((LEFT + RIGHT) / 2.0, bottom + 37.0);
    writeln!(out, r#"<text x="{x}" y="{y}" text-anchor="middle" fill="{INK}">{title}</text>"#)
}

pub(super) fn width_of(text: &str) -> f64 {
    let width = |letter: char| if letter.is_ascii_uppercase() { 1.3 } else { 0.95 };
    LETTER_WIDTH * text.chars().map(width).sum::<f64>()
}

/// Pixels that something takes.
struct Area {
    left: f64,
    right: f64,
    top: f64,
    bottom: f64,
}

impl Area {
    fn around((x, y): (f64, f64)) -> Self {
        Self { left: x - 4.0, right: x + 4.0, top: y - 4.0, bottom: y + 4.0 }
    }

    /// The tread and the riser between two corners of a staircase.
    fn along_step((from_x, from_y): (f64, f64), (x, y): (f64, f64)) -> [Self; 2] {
        [
            Self { left: from_x, right: x, top: from_y, bottom: from_y },
            Self { left: x, right: x, top: y, bottom: from_y },
        ]
    }

    /// The places for a label, best first: right, left, then below and above on each side.
    fn beside((x, y): (f64, f64), width: f64) -> [Self; 6] {
        let (right, left) = (x + 10.0, x - 10.0 - width);
        [
            (right, y),
            (left, y),
            (right - 4.0, y + 15.0),
            (left + 4.0, y - 15.0),
            (right - 4.0, y - 15.0),
            (left + 4.0, y + 15.0),
        ]
        .map(|(left, y)| Self { left, right: left + width, top: y - 6.0, bottom: y + 6.0 })
    }

    fn meets(&self, other: &Self) -> bool {
        self.left < other.right
            && other.left < self.right
            && self.top < other.bottom
            && other.top < self.bottom
    }

    fn holds(&self, other: &Self) -> bool {
        self.left <= other.left
            && other.right <= self.right
            && self.top <= other.top
            && other.bottom <= self.bottom
    }
}
