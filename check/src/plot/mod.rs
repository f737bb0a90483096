//! PSNs and throughput against time, as SVG.

mod axis;
mod series;
mod strip;
mod svg;
mod throughput;

use std::collections::HashMap;

use ibraw_packets::{Kind, Packet, Record, Timestamp};

use self::series::{Series, Track};
use self::throughput::{Histogram, Throughput, Way};
use crate::{Connection, Finding, Observer, Rule, congestion};

/// The most connections that are drawn, each in a panel of its own.
const MAX_PANELS: usize = 4;
/// The most connections whose points are kept. A later one is kept from its first trouble on.
const MAX_SERIES: usize = 4096;
/// The most points that are kept in all.
const MAX_POINTS: usize = 1 << 18;
/// The most points of one mark in one connection, which is more than a panel has pixels across.
const MAX_TRACK: usize = 2048;
/// The most CNPs that are kept, of all connections together.
const MAX_CNPS: usize = 4 * MAX_TRACK;

/// What a packet is in a plot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mark {
    /// A request with a new PSN.
    Request,
    /// A READ or atomic response with a new PSN.
    Response,
    /// An ACK.
    Ack,
    /// A request or response that is sent again.
    Resent,
    /// One that was overtaken.
    Late,
    /// The first PSN of a gap, or a damaged frame.
    Missing,
    /// An RNR NAK.
    RnrNak,
    /// Any other NAK.
    Nak,
    /// A packet that a bridge dropped, altered or held. It has its ordinary mark too.
    Fault,
}

impl Mark {
    /// In drawing order.
    const ALL: [Self; 9] = [
        Self::Request,
        Self::Response,
        Self::Ack,
        Self::Resent,
        Self::Late,
        Self::Missing,
        Self::RnrNak,
        Self::Nak,
        Self::Fault,
    ];

    fn is_trouble(self) -> bool {
        !matches!(self, Self::Request | Self::Response | Self::Ack)
    }
}

/// One packet's place in a plot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Point {
    /// The [`Connection::id`] that it belongs to.
    pub connection: u64,
    /// What it is.
    pub mark: Mark,
    /// Its PSN, counted on past the wrap. The low 24 bits are those on the wire.
    pub psn: i64,
    /// Its frame's number.
    pub frame: u64,
    /// Its frame's time.
    pub time: Timestamp,
}

/// A CNP or a pause.
#[derive(Clone, Copy, Debug)]
struct Signal {
    frame: u64,
    time: Timestamp,
    way: Option<Way>,
}

#[derive(Debug, Default)]
struct Signals {
    cnps: Track<Signal>,
    pauses: Track<Signal>,
}

impl Signals {
    /// The CNPs that go to the end that sends the data: the requester, or for READs the responder.
    fn cnps_for<'a>(&'a self, shown: &Shown) -> impl Iterator<Item = &'a Signal> + use<'a> {
        let Connection { requester, responder, .. } = shown.connection;
        let [asked, answered] =
            shown.throughput.each_ref().map(|it| it.as_ref().map_or(0, Histogram::bytes));
        self.cnps.items().filter(move |cnp| {
            let joins = |from, to| cnp.way.is_some_and(|way| way.joins(from, to));
            joins(responder, requester) || answered > asked && joins(requester, responder)
        })
    }
}

/// A connection that has a panel.
#[derive(Debug)]
struct Shown {
    connection: Connection,
    series: Series,
    /// Of its requests, and of its responses.
    throughput: [Option<Histogram>; 2],
}

/// Observes a checker [with points](crate::Checker::with_points) in bounded memory, and draws the
/// four most [prominent](Connection::prominence) connections on one axis of time. Each has its
/// PSNs, its throughput in both directions, its CNPs, and the link's pauses.
///
/// Long runs of one mark are thinned evenly, so a rare NAK is never lost among the requests.
#[derive(Debug)]
pub struct Plot {
    open: HashMap<u64, Series>,
    points: usize,
    /// The most points of one mark in one connection, for now.
    track_limit: usize,
    throughput: Throughput,
    signals: Signals,
    /// The latest frame that a bridge touched.
    touched: Option<u64>,
    panels: Vec<Shown>,
    connections: u64,
}

impl Default for Plot {
    fn default() -> Self {
        Self::new()
    }
}

impl Plot {
    /// An empty plot.
    pub fn new() -> Self {
        Self {
            open: HashMap::new(),
            points: 0,
            track_limit: MAX_TRACK,
            throughput: Throughput::new(),
            signals: Signals::default(),
            touched: None,
            panels: Vec::new(),
            connections: 0,
        }
    }

    /// Adds what [`Observer::point`](crate::Observer::point) was given.
    pub fn add(&mut self, point: Point) {
        if point.mark != Mark::Missing && self.touched.take_if(|it| *it == point.frame).is_some() {
            self.add(Point { mark: Mark::Fault, ..point });
        }
        let room = if point.mark.is_trouble() { 2 * MAX_SERIES } else { MAX_SERIES };
        if self.open.len() >= room && !self.open.contains_key(&point.connection) {
            return;
        }
        let series = self.open.entry(point.connection).or_default();
        self.points -= series.len();
        series.add(point, self.track_limit);
        self.points += series.len();
        if self.points > MAX_POINTS {
            self.track_limit = (self.track_limit / 2).max(2);
            self.open.values_mut().for_each(|series| series.thin_to(self.track_limit));
            self.points = self.open.values().map(Series::len).sum();
        }
    }

    /// Adds what [`Observer::connection`](crate::Observer::connection) was given.
    pub fn close(&mut self, connection: &Connection) {
        self.connections += 1;
        let throughput = self.throughput.take(connection);
        let Some(series) = self.open.remove(&connection.id) else { return };
        self.points -= series.len();
        self.panels.push(Shown { connection: connection.clone(), series, throughput });
        self.panels.sort_by_key(|shown| std::cmp::Reverse(shown.connection.prominence()));
        self.panels.truncate(MAX_PANELS);
    }

    /// The picture, as an SVG document.
    pub fn to_svg(&self) -> String {
        let Self { panels, signals, connections, .. } = self;
        svg::Picture { panels, signals, connections: *connections }.to_string()
    }

    /// Takes note of what [`Observer::finding`] was given, and leaves it to its owner.
    pub fn note(&mut self, finding: &Finding) {
        if finding.rule == Rule::BridgeFault {
            self.touched = Some(finding.frame);
        }
    }
}

impl Observer for Plot {
    fn finding(&mut self, finding: Finding) {
        self.note(&finding);
    }

    fn connection(&mut self, connection: Connection) {
        self.close(&connection);
    }

    fn point(&mut self, point: Point) {
        self.add(point);
    }

    fn frame(&mut self, frame: u64, record: &Record<'_>) {
        Packet::with(*record, |packet| {
            let signal = Signal { frame, time: record.time, way: Way::of(packet) };
            if congestion::is_pause(packet) {
                self.signals.pauses.add(signal, MAX_TRACK);
            } else if packet.bth().is_some_and(congestion::is_notification) {
                self.signals.cnps.add(signal, MAX_CNPS);
            }
            let operation = packet.operation().filter(|it| it.is_request() || it.is_response());
            let is_mad = matches!(packet.kind(), Kind::Mad(_));
            if let Some((way, operation)) = signal.way.zip(operation).filter(|_| !is_mad) {
                let bytes = u64::from(record.orig_len);
                self.throughput.add(way, operation.is_response(), record.time, bytes);
            }
        });
    }
}
