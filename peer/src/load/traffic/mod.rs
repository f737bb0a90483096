//! The messages of a load: those under way on each QP, and their totals.
//!
//! All data is cut from one random pattern, each message at another shift, so memory does not grow
//! with the messages, and no message passes for another.

mod counter;
mod posting;
mod proof;
mod regions;

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use hdrhistogram::Histogram;
use ibraw_packets::{Psn, Timestamp};

use self::counter::Counter;
use self::regions::Area;
use super::{LoadConfig, LoadFailure, Problem, QpSummary, Workload};
use crate::{Access, Error, Region, Requester, RequesterConfig};

/// How many shifts the pattern has. It is a prime, so that every stride visits them all.
const SHIFTS: u64 = 65521;
const SHIFT_STRIDE: u64 = 40499;
const LATENCY_DIGITS: u8 = 3;

/// Why a work request was posted.
#[derive(Clone, Copy, Debug)]
enum Purpose {
    /// It is one of the load's messages.
    Message,
    /// It reads back the WRITE that began at this PSN, which frees a slot.
    ReadBack {
        slot: u32,
        written: Psn,
    },
    FirstValue,
    FinalValue,
    /// Only its success matters.
    Support,
}

/// What the peer owes for the SEND that began at `psn`.
#[derive(Clone, Debug)]
enum Owed {
    Echo {
        psn: Psn,
        data: Range<usize>,
    },
    /// The go-ahead of an rping server that has read the text.
    PingRead {
        psn: Psn,
        started: Timestamp,
    },
    /// The same once it has written the text back.
    PingWritten {
        psn: Psn,
        started: Timestamp,
    },
}

impl Owed {
    fn psn(&self) -> Psn {
        let (Self::Echo { psn, .. } | Self::PingRead { psn, .. } | Self::PingWritten { psn, .. }) =
            self;
        *psn
    }
}

/// One QP.
#[derive(Debug, Default)]
pub(super) struct Stream {
    pub(super) summary: QpSummary,
    pub(super) is_open: bool,
    /// When the RNR NAKs since its last completion began.
    pub(super) refused_since: Option<Timestamp>,
    /// Where its first flushed request stood.
    pub(super) flushed_at: Option<(Psn, usize)>,
    next_psn: Psn,
    begun: u64,
    area: usize,
    counter: usize,
    /// The fewest steps of its counter that its next atomic can find.
    floor: u64,
    posted: VecDeque<Purpose>,
    owed: VecDeque<Owed>,
}

#[derive(Debug)]
pub(super) struct Traffic {
    pub(super) config: LoadConfig,
    pub(super) requester: Requester,
    pub(super) streams: Vec<Stream>,
    areas: Vec<Area>,
    area_by_address: HashMap<(u64, u32), usize>,
    counters: Vec<Counter>,
    /// Work requests that have not completed, and messages that the peer owes.
    pub(super) posted: u64,
    pub(super) owed: u64,
    pub(super) is_stopping: bool,
    begun: u64,
    begun_bytes: u64,
    pub(super) messages: u64,
    pub(super) bytes: u64,
    pub(super) verified_bytes: u64,
    pub(super) latency: Histogram<u64>,
}

impl Traffic {
    pub(super) fn new(config: LoadConfig, first_qpn: u32) -> Result<Self, Error> {
        let size = config.size as usize;
        let region = if config.workload == Workload::Rping {
            let texts_and_copies = vec![0; 2 * size * config.qps as usize];
            Region { access: Access::READ | Access::WRITE, ..Region::new(texts_and_copies) }
        } else {
            let mut pattern = vec![0; size + SHIFTS as usize];
            fastrand::Rng::with_seed(config.seed).fill(&mut pattern);
            Region { access: Access::NONE, ..Region::new(pattern) }
        };
        let requester = Requester::new(RequesterConfig {
            region,
            rate: config.rate,
            window: Some(config.window),
            backlog: config.qp.ack_timeout.filter(|_| config.spares_slow_peer).map(|it| it / 4),
            obey_pauses: config.obey_pauses,
            ..RequesterConfig::default()
        })?;
        let stream =
            |qpn| Stream { summary: QpSummary { qpn, ..Default::default() }, ..Stream::default() };
        Ok(Self {
            streams: (first_qpn..first_qpn + config.qps).map(stream).collect(),
            config,
            requester,
            areas: Vec::new(),
            area_by_address: HashMap::new(),
            counters: Vec::new(),
            posted: 0,
            owed: 0,
            is_stopping: false,
            begun: 0,
            begun_bytes: 0,
            messages: 0,
            bytes: 0,
            verified_bytes: 0,
            latency: Histogram::new(LATENCY_DIGITS)
                .map_err(|error| Error::new(error.to_string()))?,
        })
    }

    /// The index of the stream with this QP number, if there is one.
    pub(super) fn index_of(&self, qpn: u32) -> Option<usize> {
        let index = qpn.checked_sub(self.streams[0].summary.qpn)? as usize;
        (index < self.streams.len()).then_some(index)
    }

    pub(super) fn failure(
        &self,
        index: usize,
        place: Option<(Psn, usize)>,
        problem: Problem,
    ) -> LoadFailure {
        let Stream { summary, is_open, .. } = &self.streams[index];
        let remote_qpn = is_open.then_some(summary.remote_qpn);
        LoadFailure { qpn: summary.qpn, remote_qpn, place, problem }
    }
}

/// The part of the pattern that the message with this number carries.
fn pattern(number: u64, len: usize) -> Range<usize> {
    let start = (number % SHIFTS * SHIFT_STRIDE % SHIFTS) as usize;
    start..start + len
}
