//! Commands and summaries as text and as JSON.

use std::fmt::{self, Display, Write};
use std::time::Duration;

use ibraw_packets::render::push_decimal;
use ibraw_packets::storage::Protocol;

use crate::{Io, Place, Summary, Timing};

/// The most holes that a line of text lists.
const LISTED_HOLES: usize = 8;

/// Appends a duration to three digits. Each line has several, and `fmt` is slow.
fn push_short(out: &mut String, duration: Duration) {
    let nanos = u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX);
    let (unit, decimals) = match nanos.checked_ilog10().unwrap_or(0) {
        0..3 => (0, 0),
        magnitude @ 3..12 => (magnitude / 3, 2 - magnitude % 3),
        _ => (3, 0),
    };
    let step = 10u64.pow(3 * unit - decimals);
    let steps = nanos.saturating_add(step / 2) / step;
    push_decimal(out, steps / 10u64.pow(decimals));
    out.extend((decimals > 0).then_some('.'));
    let digit = |place| char::from(b'0' + (steps / 10u64.pow(place) % 10) as u8);
    out.extend((0..decimals).rev().map(digit));
    out.push_str(["ns", "µs", "ms", "s"][unit as usize]);
}

fn short(duration: Duration) -> String {
    let mut text = String::new();
    push_short(&mut text, duration);
    text
}

/// A rate to three digits, with a decimal prefix.
fn scaled(rate: f64) -> impl Display {
    let steps = (rate.max(1.0).log10() as usize / 3).min(4);
    let value = rate / 1000f64.powi(steps as i32);
    let digits = 2 - (value.max(1.0).log10() as usize).min(2);
    fmt::from_fn(move |out| write!(out, "{value:.digits$} {}", ["", "k", "M", "G", "T"][steps]))
}

impl Timing {
    fn push_text(&self, out: &mut String) {
        push_short(out, self.latency());
        let parts =
            [("target ", self.target), ("transfer ", self.transfer), ("recovery ", self.recovery)];
        let mut separator = " (";
        for (name, time) in parts.into_iter().filter(|(_, time)| !time.is_zero()) {
            out.extend([std::mem::replace(&mut separator, ", "), name]);
            push_short(out, time);
        }
        out.extend((!self.latency().is_zero()).then_some(')'));
    }
}

/// `1.20ms (target 1.00ms, transfer 200µs)`; a part that took no time is left out.
impl Display for Timing {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.push_text(&mut text);
        out.write_str(&text)
    }
}

/// A JSON object that is being written.
struct Object<'a>(&'a mut String);

impl<'a> Object<'a> {
    fn new(out: &'a mut String) -> Self {
        out.push('{');
        Self(out)
    }

    fn key(&mut self, name: &str) -> &mut String {
        self.0.extend([if self.0.ends_with('{') { "\"" } else { ",\"" }, name, "\":"]);
        self.0
    }

    fn number(&mut self, name: &str, value: impl Into<Option<u64>>) {
        match value.into() {
            Some(value) => push_decimal(self.key(name), value),
            None => self.key(name).push_str("null"),
        }
    }

    fn nanos(&mut self, name: &str, value: Option<Duration>) {
        self.number(name, value.map(|time| time.as_nanos().try_into().unwrap_or(u64::MAX)));
    }

    fn value(&mut self, name: &str, value: Option<impl Display>) {
        let out = self.key(name);
        match value {
            Some(value) => _ = write!(out, "{value}"),
            None => out.push_str("null"),
        }
    }

    fn text(&mut self, name: &str, text: &str) {
        ibraw_packets::render::push_json_string(self.key(name), text);
    }

    fn list<T>(&mut self, name: &str, items: &[T], push: impl Fn(&mut String, &T)) {
        let out = self.key(name);
        out.push('[');
        for (index, item) in items.iter().enumerate() {
            out.extend((index > 0).then_some(','));
            push(out, item);
        }
        out.push(']');
    }

    /// `names` are for the whole, the target's time, the transfer and the recovery.
    fn timing(&mut self, names: [&str; 4], timing: Option<Timing>) {
        let parts = timing.map(|own| [own.latency(), own.target, own.transfer, own.recovery]);
        for (index, name) in names.into_iter().enumerate() {
            self.nanos(name, parts.map(|parts| parts[index]));
        }
    }

    fn end(self) {
        self.0.push('}');
    }
}

impl Io {
    /// Appends it as one line of text, without the line's end.
    pub fn push_text(&self, out: &mut String) {
        // Writing to a String cannot fail.
        let _ = self.write_text(out);
    }

    fn write_text(&self, out: &mut String) -> fmt::Result {
        let number = |out: &mut String, label: &str, value: u64| {
            out.push_str(label);
            push_decimal(out, value);
        };
        number(out, "", self.frame);
        number(out, " q", self.queue);
        out.extend([" ", self.protocol_name(), " ", &self.op]);
        if !self.detail.is_empty() {
            out.extend([" ", &self.detail]);
        }
        // Only in these does either end send the same operations.
        if let (None | Some(Protocol::Sdp), Some([source, _])) = (self.protocol, self.ends) {
            write!(out, " from {}", source.address)?;
        }
        match self.place {
            Some(Place::Lba(lba)) => number(out, " lba=", lba),
            Some(Place::Offset(offset)) => number(out, " offset=", offset),
            Some(Place::Address(address)) => write!(out, " va={address:#x}")?,
            None => {}
        }
        self.blocks.into_iter().for_each(|blocks| number(out, " blocks=", blocks));
        if self.bytes > 0 {
            number(out, " bytes=", self.bytes);
        }
        self.rkey.map_or(Ok(()), |rkey| write!(out, " rkey={rkey:#x}"))?;
        for (index, frame) in self.transfers.iter().enumerate() {
            number(out, if index == 0 { " transfers=" } else { "," }, *frame);
        }
        self.completion.into_iter().for_each(|frame| number(out, " completion=", frame));
        if let Some(timing) = self.timing {
            out.push(' ');
            timing.push_text(out);
        }
        match self.ok {
            Some(true) if self.status_code.is_none_or(|code| code == 0) => out.push_str(" ok"),
            Some(true) => out.extend([" ok: ", &self.status]),
            Some(false) => out.extend([" FAILED: ", &self.status]),
            None => out.extend([" unfinished: ", &self.status]),
        }
        for (index, hole) in self.holes.iter().take(LISTED_HOLES).enumerate() {
            out.push_str(if index == 0 { "; the data has a hole at bytes " } else { ", " });
            write!(out, "{} to {}", hole.start, hole.end - 1)?;
        }
        if self.holes.len() > LISTED_HOLES {
            write!(out, " and {} more", self.holes.len() - LISTED_HOLES)?;
        }
        Ok(())
    }

    /// Appends it as one JSON object. `file` is where its data was saved.
    pub fn push_json(&self, out: &mut String, file: Option<&str>) {
        let mut object = Object::new(out);
        object.text("protocol", self.protocol_name());
        object.text("op", &self.op);
        object.number("frame", self.frame);
        _ = write!(object.key("time"), "\"{}\"", self.time);
        object.number("queue", self.queue);
        for (name, end) in ["source", "destination"].into_iter().zip(self.ends.iter().flatten()) {
            _ = write!(object.key(name), "\"{}\"", end.address);
        }
        match self.place {
            Some(Place::Lba(lba)) => object.number("lba", lba),
            Some(Place::Offset(offset)) => object.number("offset", offset),
            Some(Place::Address(address)) => object.text("va", &format!("{address:#x}")),
            None => {}
        }
        self.blocks.into_iter().for_each(|blocks| object.number("blocks", blocks));
        object.number("bytes", self.bytes);
        object.value("ok", self.ok);
        object.text("status", &self.status);
        object.number("status_code", self.status_code.map(u64::from));
        object.timing(["latency_ns", "target_ns", "transfer_ns", "recovery_ns"], self.timing);
        object.number("rkey", self.rkey.map(u64::from));
        object.list("transfers", &self.transfers, |out, frame| push_decimal(out, *frame));
        object.number("completion", self.completion);
        object.list("holes", &self.holes, |out, hole| {
            _ = write!(out, "[{},{}]", hole.start, hole.end)
        });
        if !self.detail.is_empty() {
            object.text("detail", &self.detail);
        }
        file.into_iter().for_each(|file| object.text("file", file));
        object.end();
    }
}

impl Summary {
    fn protocol_name(&self) -> &'static str {
        self.service.map_or("rdma", |service| service.protocol.name())
    }

    /// Which queue it is: `q2, nvme queue 1, 10.0.0.1 QP 0x12 to 10.0.0.2 QP 0x34`.
    pub fn title(&self) -> impl Display {
        fmt::from_fn(|out| {
            write!(out, "q{}, {}", self.queue, self.protocol_name())?;
            match self.service.and_then(|service| service.nvme_queue) {
                Some(0) => out.write_str(" admin queue")?,
                Some(queue) => write!(out, " I/O queue {queue}")?,
                None => {}
            }
            write!(out, ", {} to {}", self.ends[0], self.ends[1])
        })
    }

    /// Its mean latency with the parts, which shows a few stalls, and its usual command: `the median
    /// latency is 152ms, and the target's median time 151ms`.
    pub fn latencies(&self) -> Option<impl Display> {
        let mean = self.mean()?;
        let (latency, target) =
            (short(self.percentile(50.0)?), short(self.target_percentile(50.0)?));
        Some(fmt::from_fn(move |out| {
            write!(
                out,
                "{mean}; the median latency is {latency}, and the target's median time {target}"
            )
        }))
    }

    /// Appends it as one JSON object.
    pub fn push_json(&self, out: &mut String) {
        let mut object = Object::new(out);
        object.number("queue", self.queue);
        object.text("protocol", self.protocol_name());
        for (end, [address, qp]) in
            self.ends.iter().zip([["initiator", "initiator_qp"], ["target", "target_qp"]])
        {
            object.text(address, &end.address.to_string());
            object.number(qp, end.qp.map(u64::from));
        }
        object.number("commands", self.commands);
        object.number("failed", self.failed);
        object.number("unfinished", self.unfinished);
        object.number("with_holes", self.with_holes);
        object.number("unmatched", self.unmatched);
        object.number("missed_packets", self.missed_packets);
        object.number("bytes", self.bytes);
        object.nanos("busy_ns", Some(self.busy));
        object.value("iops", self.iops());
        object.value("bytes_per_second", self.throughput());
        object.value("mean_depth", self.mean_depth());
        object.number("max_depth", Some(self.max_depth as u64).filter(|depth| *depth > 0));
        object.timing(
            ["mean_ns", "mean_target_ns", "mean_transfer_ns", "mean_recovery_ns"],
            self.mean(),
        );
        for (name, percent) in
            [("p50_ns", 50.0), ("p99_ns", 99.0), ("p999_ns", 99.9), ("max_ns", 100.0)]
        {
            object.nanos(name, self.percentile(percent));
        }
        object.nanos("p50_target_ns", self.target_percentile(50.0));
        object.list("slowest", &self.slowest, |out, io| io.push_json(out, None));
        object.list("failures", &self.failures, |out, io| io.push_json(out, None));
        object.end();
    }
}

/// A paragraph, without a line end after its last line.
impl Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = if self.service.is_some() { "command" } else { "message" };
        let plural = if self.commands == 1 { "" } else { "s" };
        write!(out, "{}\n  {} {noun}{plural}, {} bytes", self.title(), self.commands, self.bytes)?;
        let counts = [
            (self.failed, "failed"),
            (self.unfinished, "unfinished"),
            (self.with_holes, "with holes in the data"),
            (self.unmatched, "more seen only to complete"),
            (self.missed_packets, "of its packets not in the capture"),
        ];
        for (count, what) in counts.into_iter().filter(|(count, _)| *count > 0) {
            write!(out, ", {count} {what}")?;
        }
        if let (Some(iops), Some(rate), Some(depth)) =
            (self.iops(), self.throughput(), self.mean_depth())
        {
            let (busy, iops, rate) = (short(self.busy), scaled(iops), scaled(rate));
            write!(out, "\n  busy     {busy}: {iops}IOPS, {rate}B/s, depth {depth:.1}")?;
            if self.max_depth > 0 {
                write!(out, " (at most {})", self.max_depth)?;
            }
        }
        if let Some(mean) = self.mean() {
            let [p50, p99, max] = [50.0, 99.0, 100.0]
                .map(|percent| short(self.percentile(percent).unwrap_or_default()));
            write!(out, "\n  latency  mean {mean}, p50 {p50}, p99 {p99}, max {max}")?;
        }
        for io in &self.slowest {
            write!(
                out,
                "\n  slowest  frame {}: {io}, {}",
                io.frame,
                io.timing.unwrap_or_default()
            )?;
        }
        for io in &self.failures {
            write!(out, "\n  failed   frame {}: {io}: {}", io.frame, io.status)?;
        }
        match self.failed - self.failures.len() as u64 {
            0 => Ok(()),
            more => write!(out, "\n  failed   {more} more"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_has_three_digits() {
        for (nanos, text) in [
            (0, "0ns"),
            (999, "999ns"),
            (1_050, "1.05µs"),
            (47_049, "47.0µs"),
            (9_996_000, "10.00ms"),
            (153_600_000, "154ms"),
            (8_740_000_000, "8.74s"),
            (12_345_000_000_000, "12345s"),
        ] {
            assert_eq!(short(Duration::from_nanos(nanos)), text);
        }
    }
}
