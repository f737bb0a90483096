//! A connection with its QPs, or a QP that has none.

use std::time::Duration;

use ibraw_packets::{Batch, Timestamp};

use super::schedule::{Lane, Listing};
use super::{Completions, Events};
use crate::budget::{Budget, Charge};
use crate::cm::{Connection, Handshake, State};
use crate::qp::{Context, Qp};
use crate::{Counters, Ending, Event, Path, QpSettings, Region, rping};

/// How long an ended connection is remembered, so that a late copy of its REQ is rejected.
const TIME_WAIT: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(crate) struct Session {
    pub(crate) handshake: Option<Handshake>,
    pub(crate) qps: Vec<Qp>,
    /// On the side that connects, the QP to make once the REP has come.
    pub(crate) planned_qp: Option<QpSettings>,
    /// Stands in for the shared region.
    pub(crate) region: Option<(Region, Charge)>,
    pub(crate) rping: Option<rping::Server>,
    pub(crate) last_heard: Timestamp,
    /// When a connection that has ended is to be forgotten.
    pub(crate) forget_at: Option<Timestamp>,
    /// What QPs had counted when they were freed.
    pub(crate) final_counters: Counters,
    pub(crate) bookkeeping: Bookkeeping,
}

/// What the host has noted of a session.
#[derive(Debug, Default)]
pub(crate) struct Bookkeeping {
    pub(super) listing: Listing,
    pub(super) in_flight: u64,
    pub(super) answered: u64,
    pub(super) names: Vec<super::Name>,
}

impl Session {
    pub(crate) fn alone(qp: Qp) -> Self {
        Self { qps: vec![qp], ..Self::default() }
    }

    /// The connection, unless there is none or it has ended.
    pub(crate) fn live(&self) -> Option<&Connection> {
        self.handshake.as_ref().filter(|it| !it.state().has_ended())?.connection()
    }

    /// Notes a frame on one of the QPs, which also makes up for a lost RTU.
    pub(super) fn note_traffic(&mut self, now: Timestamp) {
        self.last_heard = now;
        self.handshake.iter_mut().for_each(Handshake::establish);
    }

    /// The Ethernet priority of its frames.
    pub(super) fn priority(&self) -> usize {
        self.qps.first().and_then(Qp::path).map_or(0, Path::priority)
    }

    pub(super) fn deadline(&self, now: Timestamp) -> Option<Timestamp> {
        let cm = self.handshake.as_ref().and_then(Handshake::deadline);
        self.qps.iter().filter_map(|qp| qp.deadline(now)).chain(cm).chain(self.forget_at).min()
    }

    /// Runs `act` on the QPs, with the region that they reach.
    pub(super) fn with_qps<T>(
        &mut self,
        context: &mut Context<'_>,
        act: impl FnOnce(&mut [Qp], &mut Context<'_>) -> T,
    ) -> T {
        let Context { now, region: shared, throttle, completions, out } = context;
        let region = self.region.as_mut().map_or(&mut **shared, |(own, _)| own);
        act(&mut self.qps, &mut Context { now: *now, region, throttle, completions, out })
    }

    pub(super) fn run_timers(&mut self, context: &mut Context<'_>) {
        self.handshake.iter_mut().for_each(|it| it.advance(context.now, context.out));
        self.qps.iter_mut().for_each(|qp| qp.run_timer(context));
    }

    /// Sends up to `quota` frames, and returns how many.
    pub(super) fn send(&mut self, lane: Lane, quota: usize, context: &mut Context<'_>) -> usize {
        self.with_qps(context, |qps, context| {
            qps.iter_mut().fold(0, |sent, qp| match lane {
                Lane::Replies => sent + qp.send_replies(quota - sent, context),
                Lane::Requests => sent + qp.send_requests(quota - sent, context),
            })
        })
    }

    /// Ends the connection. A QP that has none is only freed.
    pub(super) fn disconnect(
        &mut self,
        now: Timestamp,
        completions: &mut Completions,
        out: &mut Batch,
    ) {
        match &mut self.handshake {
            Some(handshake) => handshake.disconnect(now, out),
            None => self.forget_at = Some(now),
        }
        self.free_qps(now, completions);
    }

    fn free_qps(&mut self, now: Timestamp, completions: &mut Completions) {
        for mut qp in std::mem::take(&mut self.qps) {
            qp.flush(now, completions);
            self.final_counters = qp.counters();
        }
        (self.planned_qp, self.region, self.rping) = (None, None, None);
    }

    /// Makes the planned QP, if the connection has just been established.
    pub(super) fn open_planned_qp(&mut self, messages: &Budget, events: &mut Events) {
        let Some(connection) = self.live().cloned() else { return };
        let Some(planned) = self.planned_qp.take() else { return };
        let settings = QpSettings {
            remote_qpn: connection.remote_qpn,
            send_psn: connection.send_psn,
            outstanding_reads: planned.outstanding_reads.min(connection.outstanding_reads),
            rnr_retries: planned.rnr_retries.min(connection.rnr_retries),
            ..planned
        };
        self.qps.push(Qp::new(settings, Some(connection.path), messages));
        events.push(Event::Connected(connection));
    }

    /// Tells of QPs that have failed, and of a connection that has ended, which it also frees.
    pub(super) fn report(
        &mut self,
        now: Timestamp,
        qpn: u32,
        completions: &mut Completions,
        events: &mut Events,
    ) {
        for qp in &mut self.qps {
            if let Some(failure) = qp.take_failure() {
                events.push(Event::Failed { qpn: qp.settings().qpn, failure });
            }
        }
        let state = self.handshake.as_ref().map(Handshake::state);
        let ending = match state.filter(|_| self.forget_at.is_none()) {
            Some(State::Disconnected) => Ending::Disconnected,
            Some(State::Rejected(reason)) => Ending::Rejected(reason),
            Some(State::TimedOut) => Ending::TimedOut,
            _ => return,
        };
        events.push(Event::Ended { qpn, ending });
        self.free_qps(now, completions);
        self.forget_at = Some(now.after(TIME_WAIT));
    }
}
