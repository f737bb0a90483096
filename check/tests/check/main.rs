//! The rules against composed, simulated and recorded traffic.

mod compare;
mod frames;
mod lossy_link;
mod management;
mod pairing;
mod plot;
mod reads;
mod recorded;
mod recorder;
mod sequences;
mod simulation;
mod verdict_properties;
mod violations;

#[path = "../../../tests/properties.rs"]
mod properties;

use std::path::{Path, PathBuf};
use std::time::Duration;

use ibraw_check::{Finding, Report, Rule};
use ibraw_packets::{Batch, Timestamp, language};

/// Frames from lines of the frame language, a microsecond apart.
///
/// A line that starts with `>` goes from 10.0.0.1 to QP 0x22 of 10.0.0.2, and one with `<` back to
/// QP 0x11. `wait N` lets N microseconds pass.
#[track_caller]
fn compose(script: &str) -> Batch {
    let (mut frames, mut now) = (Batch::new(), Timestamp(1_000_000_000));
    for line in script.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
        let (kind, words) = rest.split_once(' ').unwrap_or((rest, ""));
        let qp = |qp| if words.contains("bth.dest_qp") { "" } else { qp };
        let line = match first {
            "wait" => {
                now = now.after(Duration::from_micros(rest.parse().unwrap()));
                continue;
            }
            ">" => {
                format!("{kind} ip.src=10.0.0.1 ip.dst=10.0.0.2 {} {words}", qp("bth.dest_qp=0x22"))
            }
            "<" => {
                format!("{kind} ip.src=10.0.0.2 ip.dst=10.0.0.1 {} {words}", qp("bth.dest_qp=0x11"))
            }
            _ => line.to_owned(),
        };
        let built = language::build(&line).unwrap_or_else(|error| panic!("{line}: {error}"));
        for record in built.iter() {
            now = now.after(Duration::from_micros(1));
            frames.push(record.at(now));
        }
    }
    frames
}

/// Checks a script whose findings must be exactly `expected`.
#[track_caller]
fn expect(script: &str, expected: &[(u64, Rule)]) -> Report {
    let report = Report::of(compose(script).iter());
    assert_findings(&report, expected);
    report
}

#[track_caller]
fn assert_findings(report: &Report, expected: &[(u64, Rule)]) {
    let found: Vec<_> = report.findings.iter().map(|found| (found.frame, found.rule)).collect();
    assert_eq!(found, expected, "\n{}", listing(report));
}

fn listing(report: &Report) -> String {
    report.findings.iter().map(|finding: &Finding| format!("{finding}\n")).collect()
}

/// The findings or the closing sentence must hold each of `parts`.
#[track_caller]
fn assert_says(report: &Report, parts: &[&str]) {
    let text = format!("{}{}", listing(report), report.summary);
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn recording(name: &str) -> Batch {
    let path = repository("tests/captures").join(name);
    ibraw_captures::Reader::open(&path).unwrap().read_all().unwrap()
}

#[test]
fn the_manual_lists_every_rule() {
    let manual = std::fs::read_to_string(repository("docs/check.md")).unwrap();
    let rows = Rule::ALL
        .iter()
        .map(|rule| format!("| `{rule}` | {} | {} |\n", rule.severity(), rule.meaning()));
    let table = format!("|---|---|---|\n{}\n", rows.collect::<String>());
    assert!(manual.contains(&table), "the table of rules in docs/check.md should be:\n{table}");
}
