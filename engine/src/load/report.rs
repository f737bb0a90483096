//! A load's results, for people, for programs and for CI servers.

use std::fmt;
use std::io::{self, Write};
use std::time::Duration;

use ibraw_peer::Counters;
use ibraw_peer::load::{LoadConfig, QpSummary, Summary, Workload};
use serde_json::{Value, json};

use crate::junit::{Junit, Verdict};
use crate::print::counted;

/// With more QPs than this, the text lists only the slowest and the fastest.
const LISTED_QPS: usize = 64;

/// How a load ended. It prints as text for people.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// What was asked for.
    pub config: LoadConfig,
    /// What was achieved.
    pub summary: Summary,
    /// Why it failed, if it did.
    pub failure: Option<String>,
    /// Whether it was stopped before its end.
    pub was_stopped: bool,
    /// The picture of PSNs against time, if one was asked for.
    pub svg: Option<String>,
}

/// How far a load has come, told every second.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// Since its first message.
    pub elapsed: Duration,
    /// Of the messages that have completed.
    pub bytes: u64,
    /// In bits a second, since the last time that it was told.
    pub goodput: u64,
    /// How much of the work is done, from 0 to 1; `None` if it has no end.
    pub done: Option<f64>,
}

impl fmt::Display for Progress {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (seconds, bytes) = (self.elapsed.as_secs(), counted(self.bytes, "byte"));
        write!(out, "{seconds} s: {}, {bytes}", BitRate(self.goodput))?;
        self.done.iter().try_for_each(|done| write!(out, ", {:.0}% done", (done * 100.0).floor()))
    }
}

struct BitRate(u64);

impl fmt::Display for BitRate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rate = self.0 as f64;
        let (scale, unit) = [(1e9, "Gb/s"), (1e6, "Mb/s"), (1e3, "kb/s")]
            .into_iter()
            .find(|(scale, _)| rate >= *scale)
            .unwrap_or((1.0, "b/s"));
        out.pad(&format!("{:.2} {unit}", rate / scale))
    }
}

impl Report {
    fn verifies(&self) -> bool {
        self.config.verify || self.config.workload == Workload::Rping
    }

    /// Writes an object for each QP, one for a failure, and last the totals, one a line.
    pub fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        let (summary, nanos) = (&self.summary, |time: Duration| time.as_nanos() as u64);
        for qp in &summary.qps {
            let object = json!({
                "qp": qp.qpn,
                "peer_qp": qp.remote_qpn,
                "messages": qp.messages,
                "bytes": qp.bytes,
                "goodput_bps": summary.rate_of(qp.bytes),
                "share": summary.share_of(qp),
            });
            writeln!(out, "{}", with_counters(object, qp.counters))?;
        }
        if let Some(message) = &self.failure {
            let failure = summary.failure.as_ref();
            let place = failure.and_then(|failure| failure.place);
            let object = json!({
                "error": message,
                "qp": failure.map(|failure| failure.qpn),
                "peer_qp": failure.and_then(|failure| failure.remote_qpn),
                "psn": place.map(|(psn, _)| psn.get()),
                "offset": place.map(|(_, offset)| offset),
            });
            writeln!(out, "{object}")?;
        }
        let latency = summary.latency;
        let totals = json!({
            "operation": self.config.workload.name(),
            "qps": summary.qps.len(),
            "size": self.config.size,
            "depth": self.config.depth(),
            "mtu": self.config.qp.mtu,
            "elapsed_ns": nanos(summary.elapsed),
            "messages": summary.messages,
            "bytes": summary.bytes,
            "goodput_bps": summary.goodput(),
            "verified_bytes": summary.verified_bytes,
            "errors": u8::from(self.failure.is_some()),
            "stopped": self.was_stopped,
            "pauses": summary.pauses,
            "latency_ns": {
                "min": latency.map(|it| nanos(it.min)),
                "p50": latency.map(|it| nanos(it.p50)),
                "p99": latency.map(|it| nanos(it.p99)),
                "p999": latency.map(|it| nanos(it.p999)),
                "max": latency.map(|it| nanos(it.max)),
            },
        });
        writeln!(out, "{}", with_counters(totals, summary.counters))
    }

    /// A case for the transfer and, if the data was to be verified, one for that.
    pub fn junit(&self) -> Junit {
        let details = &self.to_string();
        let failed = self.failure.as_deref().map(|message| Verdict::Failed { message, details });
        let is_wrong_data = self.summary.failure.iter().any(|it| it.problem.is_wrong_data());
        let unfinished = Verdict::Skipped("the load did not reach its end");
        let sound = if self.was_stopped { unfinished } else { Verdict::Passed };
        let (transfer, data) = match failed {
            Some(failed) if is_wrong_data => (unfinished, failed),
            Some(failed) => (failed, unfinished),
            None => (sound, sound),
        };
        let (mut junit, workload) = (Junit::new(), self.config.workload);
        junit.add(&format!("load {workload}"), self.summary.elapsed, transfer);
        if self.verifies() {
            junit.add(&format!("load {workload}: data"), Duration::ZERO, data);
        }
        junit
    }

    fn write_qps(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut qps: Vec<&QpSummary> = self.summary.qps.iter().collect();
        let omitted = if qps.len() > LISTED_QPS { qps.len() - LISTED_QPS / 4 } else { 0 };
        if omitted > 0 {
            qps.sort_by_key(|qp| qp.bytes);
            qps.drain(LISTED_QPS / 8..LISTED_QPS / 8 + omitted);
        }
        let heading = "QP        Peer QP     Messages    Share      Goodput   Resent     NAKs Timeouts     CNPs";
        writeln!(out, "\n{heading}")?;
        for (row, qp) in qps.iter().enumerate() {
            if omitted > 0 && row == LISTED_QPS / 8 {
                writeln!(
                    out,
                    "... {} between the slowest and the fastest",
                    counted(omitted as u64, "QP")
                )?;
            }
            let QpSummary { qpn, remote_qpn, messages, counters, .. } = qp;
            let Counters { resent, naks, timeouts, cnps, .. } = counters;
            let (share, goodput) =
                (100.0 * self.summary.share_of(qp), BitRate(self.summary.rate_of(qp.bytes)));
            writeln!(
                out,
                "{qpn:<#9x} {remote_qpn:<#9x} {messages:>10} {share:>7.2}% {goodput:>12} \
                 {resent:>8} {naks:>8} {timeouts:>8} {cnps:>8}"
            )?;
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Summary { elapsed, messages, bytes, verified_bytes, counters, pauses, .. } =
            self.summary;
        let qps = counted(self.summary.qps.len() as u64, "QP");
        let (count, amount) = (counted(messages, "message"), counted(bytes, "byte"));
        writeln!(out, "{}: {count}, {amount} on {qps} in {elapsed:.3?}", self.config.workload)?;
        let message_rate =
            if elapsed.is_zero() { 0.0 } else { messages as f64 / elapsed.as_secs_f64() };
        writeln!(
            out,
            "goodput   {}, {message_rate:.0} messages/s",
            BitRate(self.summary.goodput())
        )?;
        if let Some(it) = self.summary.latency {
            let (min, p50, p99, p999, max) = (it.min, it.p50, it.p99, it.p999, it.max);
            writeln!(
                out,
                "latency   min {min:.1?}, p50 {p50:.1?}, p99 {p99:.1?}, p99.9 {p999:.1?}, max {max:.1?}"
            )?;
        }
        let met = [
            (counters.naks, "NAK"),
            (counters.rnr_naks, "RNR NAK"),
            (counters.implied_naks, "implied NAK"),
            (counters.timeouts, "timeout"),
            (counters.cnps, "CNP"),
            (pauses, "pause"),
        ];
        let met = met.map(|(count, noun)| counted(count, noun)).join(", ");
        writeln!(
            out,
            "packets   {} sent, {} of them resent; {met}",
            counters.packets, counters.resent
        )?;
        if self.verifies() {
            writeln!(out, "verified  {}", counted(verified_bytes, "byte"))?;
        }
        if self.summary.qps.len() > 1 { self.write_qps(out) } else { Ok(()) }
    }
}

fn with_counters(mut object: Value, counters: Counters) -> Value {
    for (key, count) in [
        ("packets", counters.packets),
        ("resent", counters.resent),
        ("naks", counters.naks),
        ("rnr_naks", counters.rnr_naks),
        ("implied_naks", counters.implied_naks),
        ("timeouts", counters.timeouts),
        ("cnps", counters.cnps),
    ] {
        object[key] = count.into();
    }
    object
}
