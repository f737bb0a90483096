//! Takes the checker's results as they come, and prints or keeps them in bounded memory.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};

use anstream::AutoStream;
use anyhow::{Context, Result};
use ibraw_check::{Connection, Finding, Observer, Plot, Point, Summary};

use super::{Format, json, text};
use crate::report;

/// Findings that are held back so that one which a later frame settles is printed in its place.
const MAX_HELD: usize = 1024;
/// The rows of the table, unless all are asked for.
const TOP_ROWS: usize = 20;
/// The rows of one table when all are.
const PAGE_ROWS: usize = 4096;

pub(super) struct Results {
    out: BufWriter<Box<dyn Write>>,
    failure: Option<io::Error>,
    format: Format,
    has_colour: bool,
    lists_all: bool,
    /// By frame, and then by arrival.
    held: BTreeMap<(u64, u64), Finding>,
    findings: u64,
    rows: Vec<Connection>,
    rows_shown: u64,
    plot: Option<Plot>,
    /// What a live port lost, if it can tell.
    drops: Option<Option<u64>>,
}

impl Results {
    pub(super) fn new(format: Format, lists_all: bool, has_plot: bool) -> Self {
        let has_colour = AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
        let out: Box<dyn Write> = if has_colour {
            Box::new(anstream::stdout().lock())
        } else {
            Box::new(io::stdout().lock())
        };
        Self {
            out: BufWriter::with_capacity(1 << 16, out),
            failure: None,
            format,
            has_colour,
            lists_all,
            held: BTreeMap::new(),
            findings: 0,
            rows: Vec::new(),
            rows_shown: 0,
            plot: has_plot.then(Plot::new),
            drops: None,
        }
    }

    pub(super) fn note_drops(&mut self, drops: Option<u64>) {
        self.drops = Some(drops);
    }

    pub(super) fn svg(&self) -> Option<String> {
        self.plot.as_ref().map(Plot::to_svg)
    }

    pub(super) fn finish(mut self, summary: &Summary) -> Result<()> {
        self.print_findings(0);
        self.print_rows();
        let (totals, drops) = (text::totals(summary), self.drops);
        let left_out = summary.connections - self.rows_shown;
        if self.format == Format::Text {
            let is_first = self.findings + self.rows_shown == 0;
            self.write(|out| text::closing(out, summary, left_out, is_first));
        }
        self.write(Write::flush);
        if let Some(failure) = self.failure {
            return Err(failure).context("cannot write to standard output");
        }
        match drops {
            None => report::status(totals),
            Some(None) => report::status(format_args!("{totals}; drops unknown")),
            Some(Some(count)) => report::status(format_args!("{totals}; {count} dropped")),
        }
        if drops.flatten().is_some_and(|count| count > 0) {
            report::warning(
                "this check dropped frames, so some gaps are its own; a larger --ring-size helps it keep up",
            );
        }
        if let Some(evictions) = text::evictions(summary).filter(|_| self.format == Format::Json) {
            report::warning(evictions);
        }
        Ok(())
    }

    fn write(&mut self, write: impl FnOnce(&mut BufWriter<Box<dyn Write>>) -> io::Result<()>) {
        if self.failure.is_none() {
            self.failure = write(&mut self.out).err();
        }
    }

    fn print_findings(&mut self, keep: usize) {
        let (format, has_colour) = (self.format, self.has_colour);
        while self.held.len() > keep
            && let Some((_, finding)) = self.held.pop_first()
        {
            self.write(|out| match format {
                Format::Text => text::finding(out, &finding, has_colour),
                Format::Json => json::finding(out, &finding),
            });
        }
    }

    fn keep_top_rows(&mut self) {
        self.rows.sort_by_key(|connection| Reverse(connection.prominence()));
        self.rows.truncate(TOP_ROWS);
    }

    fn print_rows(&mut self) {
        if !self.lists_all {
            self.keep_top_rows();
        }
        let mut rows = std::mem::take(&mut self.rows);
        rows.sort_by_key(|connection| connection.id);
        let (format, is_first) = (self.format, self.findings + self.rows_shown == 0);
        self.rows_shown += rows.len() as u64;
        self.print_findings(0);
        self.write(|out| match format {
            Format::Text => text::table(out, &rows, is_first),
            Format::Json => rows.iter().try_for_each(|row| json::connection(out, row)),
        });
    }
}

impl ibraw_engine::check::Results for Results {
    fn flush(&mut self) {
        self.print_findings(0);
        self.write(Write::flush);
    }

    #[inline]
    fn has_failed(&self) -> bool {
        self.failure.is_some()
    }
}

impl Observer for Results {
    fn finding(&mut self, finding: Finding) {
        self.findings += 1;
        self.held.insert((finding.frame, self.findings), finding);
        self.print_findings(MAX_HELD);
    }

    fn connection(&mut self, connection: Connection) {
        if let Some(plot) = &mut self.plot {
            plot.close(&connection);
        }
        if self.lists_all || self.format == Format::Text {
            self.rows.push(connection);
        }
        match self.rows.len() {
            PAGE_ROWS.. if self.lists_all => self.print_rows(),
            PAGE_ROWS.. => self.keep_top_rows(),
            _ => {}
        }
    }

    fn point(&mut self, point: Point) {
        if let Some(plot) = &mut self.plot {
            plot.add(point);
        }
    }
}
