//! Bytes against time, for each direction of each connection.

use std::collections::HashMap;

use ibraw_packets::Timestamp;
use ibraw_packets::headers::{Rdeth, Transport};

use super::MAX_SERIES;
use crate::address::Hosts;
use crate::{Address, Connection, Endpoint};

/// The most bins of one direction, which is well above the number that is drawn.
const MAX_BINS: usize = 512;
/// The most bins that are kept in all.
const MAX_ALL_BINS: usize = 1 << 18;

/// What one port sends to one QP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Way {
    from: Address,
    to: Address,
    qp: u32,
}

impl Way {
    pub(super) fn of(packet: &ibraw_packets::Packet<'_>) -> Option<Self> {
        let (hosts, bth) = (Hosts::of(packet)?, packet.bth()?);
        let context =
            packet.get(Rdeth::EE_CONTEXT).filter(|_| packet.transport() == Some(Transport::Rd));
        let qp = context.unwrap_or(bth.dest_qp());
        Some(Self { from: hosts.source.address(), to: hosts.destination.address(), qp })
    }

    fn between(from: Endpoint, to: Endpoint) -> Option<Self> {
        Some(Self { from: from.address, to: to.address, qp: to.qp? })
    }

    /// Whether it leads from one end to the other. An end whose QP is unknown may be any.
    pub(super) fn joins(self, from: Endpoint, to: Endpoint) -> bool {
        (self.from, self.to) == (from.address, to.address) && to.qp.is_none_or(|qp| qp == self.qp)
    }
}

/// Bytes in bins of `1 << shift` nanoseconds. Only bins that have any are kept.
#[derive(Debug, Default)]
pub(super) struct Histogram {
    /// In order of time.
    bins: Vec<(u64, u64)>,
    shift: u32,
    pub(super) frames: u64,
}

impl Histogram {
    fn add(&mut self, time: Timestamp, bytes: u64, limit: usize) {
        let bin = time.0 >> self.shift;
        let place = match self.bins.last() {
            Some((last, _)) if *last == bin => Ok(self.bins.len() - 1),
            _ => self.bins.binary_search_by_key(&bin, |(bin, _)| *bin),
        };
        match place {
            Ok(place) => self.bins[place].1 += bytes,
            Err(place) => self.bins.insert(place, (bin, bytes)),
        }
        self.frames += 1;
        self.coarsen_to(limit);
    }

    fn coarsen_to(&mut self, limit: usize) {
        while self.bins.len() > limit {
            self.shift += 1;
            self.bins.iter_mut().for_each(|(bin, _)| *bin >>= 1);
            self.bins.dedup_by(|later, earlier| {
                earlier.1 += if later.0 == earlier.0 { later.1 } else { 0 };
                later.0 == earlier.0
            });
        }
    }

    pub(super) fn bytes(&self) -> u64 {
        self.bins.iter().map(|(_, bytes)| bytes).sum()
    }

    /// Bits a second in each of `count` equal parts of the `span` nanoseconds from `start`. A bin
    /// is shared among the parts that it overlaps.
    pub(super) fn rates(&self, start: Timestamp, span: u64, count: usize) -> Vec<f64> {
        let part = span.max(1) as f64 / count as f64;
        let mut rates = vec![0.0; count];
        for (bin, bytes) in &self.bins {
            let first = bin << self.shift;
            let last = first | ((1 << self.shift) - 1);
            let place = |time: u64| time.saturating_sub(start.0).min(span) as f64 / part;
            let (from, to) = (place(first), place(last));
            let parts = (from as usize).min(count - 1)..=(to as usize).min(count - 1);
            let is_in_one = parts.start() == parts.end();
            for index in parts {
                let overlap = to.min(index as f64 + 1.0) - from.max(index as f64);
                let share = if is_in_one { 1.0 } else { overlap / (to - from) };
                rates[index] += *bytes as f64 * 8e9 * share / part;
            }
        }
        rates
    }
}

/// The histograms of connections that are still open.
#[derive(Debug)]
pub(super) struct Throughput {
    /// By way, and by whether the packets are responses.
    open: HashMap<(Way, bool), Histogram>,
    bins: usize,
    /// The most bins of one histogram, for now.
    limit: usize,
}

impl Throughput {
    pub(super) fn new() -> Self {
        Self { open: HashMap::new(), bins: 0, limit: MAX_BINS }
    }

    pub(super) fn add(&mut self, way: Way, is_response: bool, time: Timestamp, bytes: u64) {
        let key = (way, is_response);
        if self.open.len() >= 4 * MAX_SERIES && !self.open.contains_key(&key) {
            return;
        }
        let histogram = self.open.entry(key).or_default();
        self.bins -= histogram.bins.len();
        histogram.add(time, bytes, self.limit);
        self.bins += histogram.bins.len();
        if self.bins > MAX_ALL_BINS {
            self.limit = (self.limit / 2).max(2);
            self.open.values_mut().for_each(|histogram| histogram.coarsen_to(self.limit));
            self.bins = self.open.values().map(|histogram| histogram.bins.len()).sum();
        }
    }

    /// The requests of a connection, and its responses.
    pub(super) fn take(&mut self, connection: &Connection) -> [Option<Histogram>; 2] {
        let Connection { requester, responder, .. } = *connection;
        [(requester, responder, false), (responder, requester, true)].map(
            |(from, to, is_response)| {
                let histogram = self.open.remove(&(Way::between(from, to)?, is_response))?;
                self.bins -= histogram.bins.len();
                Some(histogram)
            },
        )
    }
}
