//! The report for programs: one object a line.

use std::io::{self, Write};
use std::time::Duration;

use ibraw_check::{Address, Connection, Endpoint, Finding};
use serde_json::{Value, json};

use super::text::transport_name;

pub(super) fn finding(out: &mut impl Write, finding: &Finding) -> io::Result<()> {
    let object = json!({
        "frame": finding.frame,
        "rule": finding.rule.name(),
        "severity": finding.severity.name(),
        "message": finding.message,
        "time": finding.time.to_string(),
        "source": finding.source.map(endpoint),
        "destination": finding.destination.map(endpoint),
    });
    line(out, &object)
}

pub(super) fn connection(out: &mut impl Write, connection: &Connection) -> io::Result<()> {
    let nanos = |duration: Duration| duration.as_nanos() as u64;
    let latency = connection.ack_latency.map(|latency| {
        json!({"samples": latency.samples, "mean_ns": nanos(latency.mean), "max_ns": nanos(latency.max)})
    });
    let object = json!({
        "connection": connection.id,
        "transport": transport_name(connection.transport).to_ascii_lowercase(),
        "requester": endpoint(connection.requester),
        "responder": endpoint(connection.responder),
        "pairing": connection.pairing.name(),
        "start": connection.start.to_string(),
        "end": connection.end.to_string(),
        "packets": connection.packets,
        "resent": connection.resent,
        "messages": connection.messages,
        "bytes": connection.bytes,
        "goodput_bps": connection.goodput().map(|rate| rate.round() as u64),
        "gaps": connection.gaps,
        "naks": connection.naks,
        "mtu": connection.mtu,
        "ack_latency": latency,
        "outcome": connection.outcome.name(),
    });
    line(out, &object)
}

pub(crate) fn endpoint(endpoint: Endpoint) -> Value {
    match endpoint.address {
        Address::Lid(lid) => json!({"lid": lid, "qp": endpoint.qp}),
        address => json!({"address": address.to_string(), "qp": endpoint.qp}),
    }
}

fn line(out: &mut impl Write, object: &Value) -> io::Result<()> {
    serde_json::to_writer(&mut *out, object)?;
    out.write_all(b"\n")
}
