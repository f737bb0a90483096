//! The checker, a packet at a time.

use std::sync::Mutex;

use ibraw_check::{Connection, Finding, Observer, Rule};
use ibraw_packets::language::nearest;
use ibraw_packets::{Link, Packet, Timestamp};
use ibraw_storage::StorageRules;
use pyo3::prelude::*;

use crate::convert::{Arg, exclusive, result};
use crate::error::invalid;
use crate::packet::for_each_record;

/// Checks packets as they come. Findings number them from 1.
#[pyclass(module = "ibraw")]
pub(crate) struct Checker {
    checker: Mutex<Option<ibraw_check::Checker>>,
    results: Results,
    frames: u64,
}

#[derive(Default)]
struct Results {
    findings: Vec<Finding>,
    connections: Vec<Connection>,
}

impl Observer for Results {
    fn finding(&mut self, finding: Finding) {
        self.findings.push(finding);
    }

    fn connection(&mut self, connection: Connection) {
        self.connections.push(connection);
    }
}

type Objects<'py> = Vec<Bound<'py, PyAny>>;

#[pymethods]
impl Checker {
    #[new]
    #[pyo3(signature = (*, strict = false, ignore = None, truncated = None))]
    fn new(
        strict: bool,
        ignore: Option<&Bound<'_, PyAny>>,
        truncated: Option<Arg<u32>>,
    ) -> PyResult<Self> {
        let ignored = ignore.map(crate::convert::strings).transpose()?.unwrap_or_default();
        let ignored = ignored.iter().map(|name| rule_named(name)).collect::<PyResult<Vec<_>>>()?;
        let checker =
            ibraw_check::Checker::new().with_upper_layer(StorageRules::new()).ignoring(ignored);
        let checker = match (strict, truncated) {
            (true, Some(_)) => {
                return Err(invalid("a strict check takes frames to be whole, not truncated"));
            }
            (true, None) => checker.strict(),
            (false, Some(Arg(bytes))) => checker.truncated_to(bytes),
            (false, None) => checker,
        };
        Ok(Self { checker: Mutex::new(Some(checker)), results: Results::default(), frames: 0 })
    }

    /// Checks a packet, or each of an iterable, and returns the new findings.
    fn feed<'py>(&mut self, packets: &Bound<'py, PyAny>) -> PyResult<Objects<'py>> {
        let known = self.results.findings.len();
        let checker = exclusive(&mut self.checker).as_mut().ok_or_else(finished)?;
        for_each_record(packets, Link::ETHERNET, |record| {
            self.frames += 1;
            Packet::with(record, |packet| checker.check(self.frames, packet, &mut self.results));
            Ok(())
        })?;
        findings(packets.py(), &self.results.findings[known..])
    }

    /// Tells the time while no packets come, and returns the findings that were waiting for it.
    fn advance<'py>(&mut self, py: Python<'py>, now_ns: Arg<u64>) -> PyResult<Objects<'py>> {
        let known = self.results.findings.len();
        let checker = exclusive(&mut self.checker).as_mut().ok_or_else(finished)?;
        checker.advance_to(Timestamp(now_ns.0), &mut self.results);
        findings(py, &self.results.findings[known..])
    }

    /// Judges what is still open, and returns the report, with every finding.
    fn finish<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let checker = exclusive(&mut self.checker).take().ok_or_else(finished)?;
        let mut results = std::mem::take(&mut self.results);
        let summary = checker.finish(&mut results);
        results.findings.sort_by_key(|finding| finding.frame);
        results.connections.sort_by_key(|connection| connection.id);
        let connections = results.connections.iter().map(|each| connection(py, each));
        result!(py, "Report", {
            findings: findings(py, &results.findings)?,
            connections: connections.collect::<PyResult<Vec<_>>>()?,
            frames: summary.frames,
            rdma_frames: summary.rdma_frames,
            unverified: summary.unverified,
            errors: summary.errors,
            warnings: summary.warnings,
            verdict: summary.verdict(),
        })
    }
}

fn finished() -> PyErr {
    invalid("the check has finished; make a new Checker")
}

fn rule_named(name: &str) -> PyResult<Rule> {
    Rule::named(name).ok_or_else(|| {
        let help = match nearest(name, Rule::ALL.iter().map(|rule| rule.name())) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "`ibraw check --list-rules` lists them".to_owned(),
        };
        invalid(format!("there is no rule `{}`; {help}", name.escape_debug()))
    })
}

fn findings<'py>(py: Python<'py>, findings: &[Finding]) -> PyResult<Objects<'py>> {
    let convert = |finding: &Finding| {
        result!(py, "Finding", {
            frame: finding.frame,
            rule: finding.rule.name(),
            severity: finding.severity.name(),
            message: &finding.message,
            time_ns: finding.time.0,
            source: finding.source.map(|end| end.to_string()),
            destination: finding.destination.map(|end| end.to_string()),
        })
    };
    findings.iter().map(convert).collect()
}

fn connection<'py>(py: Python<'py>, connection: &Connection) -> PyResult<Bound<'py, PyAny>> {
    result!(py, "Connection", {
        transport: format!("{:?}", connection.transport).to_lowercase(),
        requester: connection.requester.to_string(),
        responder: connection.responder.to_string(),
        packets: connection.packets,
        resent: connection.resent,
        messages: connection.messages,
        bytes: connection.bytes,
        gaps: connection.gaps,
        naks: connection.naks,
        mtu: connection.mtu,
        goodput_bps: connection.goodput(),
        outcome: connection.outcome.name(),
    })
}
