//! Takes the checker's results as they come, and prints or keeps them in bounded memory.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};

use ibraw_check::{Connection, Finding, Folding, Observer, Plot, Point, Rule, Summary};
use ibraw_packets::Record;

use super::{Gate, Results, json, text};

/// Findings that are held back so that one which a later frame settles is printed in its place.
const MAX_HELD: usize = 1024;
/// The rows of the table, unless all are asked for.
const TOP_ROWS: usize = 20;
/// The rows of one table when all are.
const PAGE_ROWS: usize = 4096;

/// What a [`Printer`] prints, and how.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Style {
    /// One JSON object a line, in place of text.
    pub is_json: bool,
    /// Whether text has colour codes.
    pub has_colour: bool,
    /// Every connection. Otherwise text has the 20 that matter most, and JSON none.
    pub lists_connections: bool,
    /// Every finding in text too, where like ones are otherwise folded.
    pub lists_findings: bool,
}

/// Prints a check's report: findings, a table of connections, and the verdict.
pub struct Printer<W: Write> {
    out: BufWriter<W>,
    style: Style,
    gate: Gate,
    failure: Option<io::Error>,
    /// By frame, and then by arrival.
    held: BTreeMap<(u64, u64), Finding>,
    findings: u64,
    folding: Folding,
    rows: Vec<Connection>,
    rows_shown: u64,
    plot: Option<Plot>,
}

impl<W: Write> Printer<W> {
    /// A printer whose verdict agrees with `gate`.
    pub fn new(out: W, style: Style, gate: Gate) -> Self {
        Self {
            out: BufWriter::with_capacity(1 << 16, out),
            style,
            gate,
            failure: None,
            held: BTreeMap::new(),
            findings: 0,
            folding: Folding::default(),
            rows: Vec::new(),
            rows_shown: 0,
            plot: None,
        }
    }

    /// Also gathers a plot, from a checker [with points](ibraw_check::Checker::with_points).
    #[must_use]
    pub fn with_plot(self) -> Self {
        Self { plot: Some(Plot::new()), ..self }
    }

    /// The plot so far, if one is gathered.
    pub fn plot(&self) -> Option<&Plot> {
        self.plot.as_ref()
    }

    /// The gate, which has seen every finding so far.
    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    /// Prints the rest. `advice` is what the user can do about the summary's
    /// [obstacle](Summary::obstacle). It gives the notes that were not printed, as JSON has no
    /// place for them.
    pub fn finish(mut self, summary: &Summary, advice: Option<&str>) -> io::Result<Vec<String>> {
        let advice = advice.map(|advice| format!("; {advice}")).unwrap_or_default();
        let mut notes = summary.notes();
        match self.held.values_mut().find(|finding| finding.rule == Rule::NothingChecked) {
            Some(finding) => finding.message += &advice,
            None => notes.extend(summary.obstacle().map(|obstacle| format!("{obstacle}{advice}."))),
        }
        self.print_findings(0);
        let folds = std::mem::take(&mut self.folding).finish();
        self.write(|out| folds.iter().try_for_each(|fold| writeln!(out, "{fold}")));
        self.print_rows();
        if !self.style.is_json {
            let closing = text::Closing {
                summary,
                notes: &std::mem::take(&mut notes),
                rows_left_out: summary.connections - self.rows_shown,
                tripped: &self.gate.tripped(summary).collect::<Vec<_>>(),
                is_first: self.findings + self.rows_shown == 0,
            };
            self.write(|out| closing.write(out));
        }
        self.write(Write::flush);
        self.failure.map_or(Ok(notes), Err)
    }

    fn write(&mut self, write: impl FnOnce(&mut BufWriter<W>) -> io::Result<()>) {
        if self.failure.is_none() {
            self.failure = write(&mut self.out).err();
        }
    }

    fn print_findings(&mut self, keep: usize) {
        let Style { is_json, has_colour, lists_findings, .. } = self.style;
        while self.held.len() > keep
            && let Some((_, finding)) = self.held.pop_first()
        {
            if is_json {
                self.write(|out| json::finding(out, &finding));
            } else if lists_findings || self.folding.shows(&finding) {
                self.write(|out| text::finding(out, &finding, has_colour));
            }
        }
    }

    fn keep_top_rows(&mut self) {
        self.rows.sort_by_key(|connection| Reverse(connection.prominence()));
        self.rows.truncate(TOP_ROWS);
    }

    fn print_rows(&mut self) {
        if !self.style.lists_connections {
            self.keep_top_rows();
        }
        let mut rows = std::mem::take(&mut self.rows);
        rows.sort_by_key(|connection| connection.id);
        let (is_json, is_first) = (self.style.is_json, self.findings + self.rows_shown == 0);
        self.rows_shown += rows.len() as u64;
        self.print_findings(0);
        self.write(|out| match is_json {
            true => rows.iter().try_for_each(|row| json::connection(out, row)),
            false => text::table(out, &rows, is_first),
        });
    }
}

impl<W: Write> Results for Printer<W> {
    fn flush(&mut self) {
        self.print_findings(0);
        self.write(Write::flush);
    }

    #[inline]
    fn has_failed(&self) -> bool {
        self.failure.is_some()
    }
}

impl<W: Write> Observer for Printer<W> {
    fn finding(&mut self, finding: Finding) {
        self.gate.note(&finding);
        self.plot.iter_mut().for_each(|plot| plot.note(&finding));
        self.findings += 1;
        self.held.insert((finding.frame, self.findings), finding);
        self.print_findings(MAX_HELD);
    }

    fn connection(&mut self, connection: Connection) {
        if let Some(plot) = &mut self.plot {
            plot.close(&connection);
        }
        if self.style.lists_connections || !self.style.is_json {
            self.rows.push(connection);
        }
        match self.rows.len() {
            PAGE_ROWS.. if self.style.lists_connections => self.print_rows(),
            PAGE_ROWS.. => self.keep_top_rows(),
            _ => {}
        }
    }

    fn point(&mut self, point: Point) {
        if let Some(plot) = &mut self.plot {
            plot.add(point);
        }
    }

    fn frame(&mut self, number: u64, record: &Record<'_>) {
        self.plot.iter_mut().for_each(|plot| plot.frame(number, record));
    }
}
