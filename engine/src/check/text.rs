//! The report for people.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use ibraw_check::{Connection, Finding, Pairing, Rule, Severity, Summary};
use ibraw_packets::headers::Transport;

use crate::print::counted;

const HEADINGS: [&str; 9] = [
    "requester",
    "responder",
    "type",
    "messages",
    "bytes",
    "goodput",
    "resent",
    "ACK latency",
    "outcome",
];
/// The columns that hold figures, and so stand to the right.
const FIGURES: std::ops::Range<usize> = 3..8;
const LINE_WIDTH: usize = 100;

pub(super) fn finding(out: &mut impl Write, finding: &Finding, has_colour: bool) -> io::Result<()> {
    let Finding { frame, severity, rule, message, .. } = finding;
    let style = match severity {
        _ if !has_colour => Style::new(),
        Severity::Error => AnsiColor::BrightRed.on_default().bold(),
        _ => AnsiColor::Yellow.on_default().bold(),
    };
    write!(out, "frame {frame}: {style}{severity} {rule}{style:#}: {message}")?;
    match finding.source.zip(finding.destination) {
        Some((source, destination)) => writeln!(out, " [{source} > {destination}]"),
        None => writeln!(out),
    }
}

/// `is_first` says that nothing has been printed above it.
pub(super) fn table(
    out: &mut impl Write,
    connections: &[Connection],
    is_first: bool,
) -> io::Result<()> {
    if connections.is_empty() {
        return Ok(());
    }
    let rows: Vec<_> =
        [HEADINGS.map(str::to_owned)].into_iter().chain(connections.iter().map(row)).collect();
    let widths: [usize; HEADINGS.len()] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    out.write_all(if is_first { b"" } else { b"\n" })?;
    for row in &rows {
        let cells = row.iter().zip(widths).enumerate().map(|(column, (cell, width))| {
            if FIGURES.contains(&column) {
                format!("{cell:>width$}")
            } else {
                format!("{cell:width$}")
            }
        });
        writeln!(out, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}

fn row(connection: &Connection) -> [String; HEADINGS.len()] {
    let doubt = if connection.pairing == Pairing::Guessed { "?" } else { "" };
    let latency = connection.ack_latency.filter(|latency| !latency.max.is_zero());
    let none = || "-".to_owned();
    [
        format!("{}{doubt}", connection.requester),
        connection.responder.to_string(),
        transport_name(connection.transport).to_owned(),
        connection.messages.to_string(),
        connection.bytes.to_string(),
        connection
            .goodput()
            .filter(|_| connection.bytes > 0)
            .map_or_else(none, |rate| scaled(rate, &["b/s", "kb/s", "Mb/s", "Gb/s", "Tb/s"])),
        format!("{:.1}%", 100.0 * connection.resent_share()),
        latency.map_or_else(none, |latency| {
            scaled(latency.mean.as_nanos() as f64, &["ns", "µs", "ms", "s"])
        }),
        connection.outcome.name().to_owned(),
    ]
}

pub(super) fn transport_name(transport: Transport) -> String {
    format!("{transport:?}").to_ascii_uppercase()
}

/// Three digits, in the one of `units` that suits. Each is a thousand of the one before.
fn scaled(value: f64, units: &[&str]) -> String {
    let step = ((value.max(1.0).log10() / 3.0) as usize).min(units.len() - 1);
    let value = value / 1000f64.powi(step as i32);
    let decimals = 2usize.saturating_sub(value.max(1.0).log10() as usize);
    format!("{value:.decimals$} {}", units[step])
}

/// All that follows the table.
pub(super) struct Closing<'a> {
    pub(super) summary: &'a Summary,
    pub(super) notes: &'a [String],
    pub(super) rows_left_out: u64,
    /// The rules whose warnings the user wants to fail the check, and that applied.
    pub(super) tripped: &'a [Rule],
    /// Whether nothing has been printed above it.
    pub(super) is_first: bool,
}

impl Closing<'_> {
    pub(super) fn write(&self, out: &mut impl Write) -> io::Result<()> {
        if let left_out @ 1.. = self.rows_left_out {
            writeln!(
                out,
                "and {left_out} more, with less trouble or traffic; --connections lists all"
            )?;
        }
        out.write_all(if self.is_first { b"" } else { b"\n" })?;
        self.notes.iter().try_for_each(|note| writeln!(out, "Note: {note}"))?;
        write!(out, "{}", self.summary.verdict())?;
        if !self.tripped.is_empty() {
            let names: Vec<_> = self.tripped.iter().map(|rule| rule.name()).collect();
            write!(out, " The check fails on {}, as asked.", names.join(", "))?;
        }
        writeln!(out)
    }
}

/// The line that counts the frames and the findings.
pub fn totals(summary: &Summary) -> String {
    let mut totals = format!("{} checked", counted(summary.frames, "frame"));
    let (errors, warnings) =
        (counted(summary.errors, "error"), counted(summary.warnings, "warning"));
    for (count, remark) in [
        (summary.frames - summary.rdma_frames, "not RDMA"),
        (summary.unverified, "with an unknown CRC"),
        (summary.open_requests, "awaiting a management response"),
    ] {
        if count > 0 {
            totals += &format!(", {count} {remark}");
        }
    }
    format!("{totals}: {errors}, {warnings}")
}

/// A table of the rules, with what each one finds.
pub fn rules() -> String {
    let mut text = String::new();
    for rule in Rule::ALL {
        let mut line = format!("{rule:18} {:8}", rule.severity());
        let indent = line.len();
        for word in rule.meaning().split(' ') {
            if line.len() + 1 + word.len() > LINE_WIDTH {
                text += &std::mem::replace(&mut line, " ".repeat(indent));
                text.push('\n');
            }
            line = format!("{line} {word}");
        }
        text += &(line + "\n");
    }
    text
}
