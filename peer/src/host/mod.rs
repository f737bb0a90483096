//! The QPs at one port, which [`Peer`](crate::Peer) and [`Requester`](crate::Requester) share:
//! hands each frame to its QP or its connection, runs their timers, and lets them send in turn.

mod schedule;
mod session;
mod throttle;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use ibraw_packets::headers::{Bth, Operation, Transport};
use ibraw_packets::{Batch, Packet, Timestamp};

pub(crate) use self::schedule::PRIORITIES;
use self::schedule::{Lane, Schedule};
pub(crate) use self::session::Session;
pub(crate) use self::throttle::Throttle;
use crate::budget::{Budget, Charge};
use crate::cm::message::Message;
use crate::limits::{MAX_ALL_ECHOES_BYTES, MAX_BURST, MAX_EVENTS, MAX_UNREAD_MESSAGES};
use crate::qp::{Context, Qp};
use crate::{Cause, Completion, Error, ErrorKind, Event, Outcome, Region, Treatment, arrival};

/// The frames of one session's turn, when many wait. Fewer would cost more ACKs.
const SHORTEST_TURN: usize = 16;

/// What CM messages call a connection. Peers choose the remote ones, so those may repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Name {
    LocalId(u32),
    RemoteId(u32),
    RemoteQp(u32),
}

#[derive(Debug, Default)]
pub(crate) struct Events(VecDeque<Event>);

impl Events {
    pub(crate) fn push(&mut self, event: Event) {
        if self.0.len() == MAX_EVENTS {
            self.0.pop_front();
        }
        self.0.push_back(event);
    }

    pub(crate) fn pop(&mut self) -> Option<Event> {
        self.0.pop_front()
    }
}

/// Completions that wait to be read. An incoming message is charged for until then.
#[derive(Debug, Default)]
pub(crate) struct Completions(VecDeque<(Completion, Option<Charge>)>);

impl Completions {
    pub(crate) fn push(&mut self, completion: Completion, charge: Option<Charge>) {
        self.0.push_back((completion, charge));
    }

    pub(crate) fn pop(&mut self) -> Option<Completion> {
        self.0.pop_front().map(|(completion, _)| completion)
    }

    /// Whether another incoming message may start.
    pub(crate) fn has_room(&self) -> bool {
        self.0.len() < MAX_UNREAD_MESSAGES
    }
}

#[derive(Debug)]
pub(crate) struct Host {
    /// By the number of their first QP, called their key. A second QP has the next number.
    sessions: BTreeMap<u32, Box<Session>>,
    names: BTreeSet<(Name, u32)>,
    pub(crate) shared: Shared,
}

/// All of a host but its sessions.
#[derive(Debug)]
pub(crate) struct Shared {
    schedule: Schedule,
    throttle: Throttle,
    cnp_interval: Option<Duration>,
    /// The time of the latest call that gave one.
    now: Timestamp,
    pub(crate) region: Region,
    /// For incoming messages that are kept: echoes, and unread completions.
    pub(crate) messages: Budget,
    pub(crate) completions: Completions,
    pub(crate) events: Events,
}

impl Shared {
    fn context<'a>(&'a mut self, out: &'a mut Batch) -> Context<'a> {
        let Self { now, region, throttle, completions, .. } = self;
        Context { now: *now, region, throttle, completions, out }
    }

    /// Reports and schedules a session that may have changed.
    fn review(&mut self, key: u32, session: &mut Session) {
        session.report(self.now, key, &mut self.completions, &mut self.events);
        let (deadline, notes) = (session.deadline(self.now), &mut session.bookkeeping);
        let in_flight = session.qps.iter().map(Qp::packets_in_flight).sum();
        self.throttle.in_flight -= std::mem::replace(&mut notes.in_flight, in_flight);
        self.throttle.in_flight += in_flight;
        let answered: u64 = session.qps.iter().map(Qp::packets_answered).sum();
        let before = std::mem::replace(&mut notes.answered, answered);
        self.throttle.count_answered(self.now, answered.saturating_sub(before));
        self.schedule.set_timer(key, deadline, &mut notes.listing);
        let has_replies = session.qps.iter().any(Qp::has_replies);
        self.schedule.set_waiting(Lane::Replies, key, has_replies, &mut notes.listing);
        let has_requests = session.qps.iter().any(|qp| qp.has_requests(self.now));
        if has_requests && session.qps.iter().any(Qp::awaits_retry) {
            self.schedule.hurry(Lane::Requests, key, &mut notes.listing);
        }
        self.schedule.set_waiting(Lane::Requests, key, has_requests, &mut notes.listing);
    }
}

impl Host {
    pub(crate) fn new(region: Region, throttle: Throttle, cnp_interval: Option<Duration>) -> Self {
        let shared = Shared {
            schedule: Schedule::default(),
            throttle,
            cnp_interval,
            now: Timestamp(0),
            region,
            messages: Budget::new(MAX_ALL_ECHOES_BYTES),
            completions: Completions::default(),
            events: Events::default(),
        };
        Self { sessions: BTreeMap::new(), names: BTreeSet::new(), shared }
    }

    pub(crate) fn sessions(&self) -> &BTreeMap<u32, Box<Session>> {
        &self.sessions
    }

    /// The sessions that have this name, with their keys.
    pub(crate) fn named(&self, name: Name) -> impl Iterator<Item = (u32, &Session)> {
        let keys = self.names.range((name, 0)..=(name, u32::MAX));
        keys.filter_map(|(_, key)| Some((*key, &**self.sessions.get(key)?)))
    }

    pub(crate) fn insert(&mut self, key: u32, mut session: Session, names: &[Name]) {
        self.remove(key);
        self.names.extend(names.iter().map(|name| (*name, key)));
        session.bookkeeping.names = names.to_vec();
        self.shared.review(key, &mut session);
        self.sessions.insert(key, Box::new(session));
    }

    pub(crate) fn remove(&mut self, key: u32) {
        let Some(session) = self.sessions.remove(&key) else { return };
        let mut notes = session.bookkeeping;
        notes.names.iter().for_each(|name| _ = self.names.remove(&(*name, key)));
        self.shared.schedule.set_timer(key, None, &mut notes.listing);
        self.shared.throttle.in_flight -= notes.in_flight;
    }

    /// Lets `change` work on a session, which it may give new things to send.
    pub(crate) fn update<T>(
        &mut self,
        key: u32,
        change: impl FnOnce(&mut Session, &mut Shared) -> T,
    ) -> Option<T> {
        let session = self.sessions.get_mut(&key)?;
        let result = change(session, &mut self.shared);
        self.shared.review(key, session);
        Some(result)
    }

    /// The same for a session's first QP. `change` also gets the size of the shared region.
    pub(crate) fn update_qp(
        &mut self,
        qpn: u32,
        change: impl FnOnce(&mut Qp, usize) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let result = self.update(qpn, |session, shared| {
            session.qps.first_mut().map(|qp| change(qp, shared.region.bytes.len()))
        });
        result.flatten().unwrap_or_else(|| {
            let message = format!("QP {qpn:#x} does not exist, or is not connected");
            Err(Error::of_kind(ErrorKind::QpNotReady, message))
        })
    }

    pub(crate) fn disconnect(&mut self, now: Timestamp, key: u32, out: &mut Batch) {
        self.shared.now = now;
        self.update(key, |session, shared| session.disconnect(now, &mut shared.completions, out));
    }

    /// The key of the session that a CM message belongs to.
    pub(crate) fn owner_of(&self, message: &Message<'_>, packet: &Packet<'_>) -> Option<u32> {
        let (sender_id, own_id) = message.comm_ids();
        let by_sender = (own_id == 0).then(|| self.named(Name::RemoteId(sender_id)));
        let mut candidates =
            self.named(Name::LocalId(own_id)).chain(by_sender.into_iter().flatten());
        let owns = |session: &Session| session.handshake.iter().any(|it| it.owns(message, packet));
        candidates.find(|(_, session)| owns(session)).map(|(key, _)| key)
    }

    /// Gives a CM message to its [owner](Self::owner_of).
    pub(crate) fn receive_cm(
        &mut self,
        now: Timestamp,
        key: u32,
        message: &Message<'_>,
        out: &mut Batch,
    ) -> Result<Outcome, Cause> {
        self.shared.now = now;
        let taken = self.update(key, |session, shared| {
            session.last_heard = now;
            let taken = session.handshake.as_mut().is_some_and(|it| it.take(now, message, out));
            session.open_planned_qp(&shared.messages, &mut shared.events);
            taken
        });
        if taken == Some(true) { Ok(Outcome::Served) } else { Err(Cause::Unexpected) }
    }

    /// Gives an intact packet to its QP, and sends what need not wait for a turn.
    pub(crate) fn receive(
        &mut self,
        now: Timestamp,
        packet: &Packet<'_>,
        bth: &Bth,
        out: &mut Batch,
        treat: impl FnOnce(&Packet<'_>) -> Treatment,
    ) -> Result<Outcome, Cause> {
        let (qpn, shared) = (bth.dest_qp(), &mut self.shared);
        let (&key, session) =
            self.sessions.range_mut(..=qpn).next_back().ok_or(Cause::UnknownQp)?;
        let index = (qpn - key) as usize;
        let qp = session.qps.get_mut(index).ok_or(Cause::UnknownQp)?;
        qp.admit(packet, bth)?;
        let forced = match treat(packet) {
            Treatment::Ignore => return Err(Cause::Fault),
            Treatment::Refuse(syndrome) if qp.settings().transport == Transport::Rc => {
                Some(syndrome)
            }
            _ => None,
        };
        shared.now = now;
        let cnp_interval = shared.cnp_interval.filter(|_| {
            arrival::met_congestion(packet, bth) && bth.opcode().operation() != Some(Operation::Cnp)
        });
        let is_paused = shared.schedule.is_paused(now, session.priority());
        let is_alone = shared.schedule.waiting(Lane::Requests) == 0;
        let request_quota = if is_alone { shared.throttle.room().min(MAX_BURST) } else { 0 };
        let outcome = session.with_qps(&mut shared.context(out), |qps, context| {
            let qp = &mut qps[index];
            cnp_interval.into_iter().for_each(|it| qp.notify_congestion(packet, it, context));
            let outcome = qp.receive(packet, bth, forced, context);
            if !is_paused {
                qp.send_replies(MAX_BURST, context);
                qp.send_requests(request_quota, context);
            }
            outcome
        });
        session.note_traffic(now);
        shared.review(key, session);
        Ok(outcome)
    }

    /// Holds back the frames of QPs with this priority.
    pub(crate) fn pause(&mut self, priority: usize, until: Timestamp) {
        self.shared.schedule.pause(priority, until);
    }

    pub(crate) fn deadline(&self) -> Option<Timestamp> {
        let Shared { schedule, throttle, .. } = &self.shared;
        if schedule.waiting(Lane::Replies) > 0 {
            return Some(Timestamp(0));
        }
        let requests = throttle.free_at().filter(|_| schedule.waiting(Lane::Requests) > 0);
        requests.into_iter().chain(schedule.deadline()).min()
    }

    pub(crate) fn advance(&mut self, now: Timestamp, out: &mut Batch) {
        self.shared.now = now;
        for key in self.shared.schedule.due(now).collect::<Vec<_>>() {
            let is_forgotten = self.update(key, |session, shared| {
                session.run_timers(&mut shared.context(out));
                session.forget_at.is_some_and(|time| time <= now)
            });
            if is_forgotten == Some(true) {
                self.remove(key);
            }
        }
        self.shared.schedule.resume(now);
        self.give_turns(Lane::Replies, out);
        self.give_turns(Lane::Requests, out);
    }

    /// Shares one burst among the sessions at the front of a lane.
    fn give_turns(&mut self, lane: Lane, out: &mut Batch) {
        let (now, waiting) = (self.shared.now, self.shared.schedule.waiting(lane));
        let turn = (MAX_BURST / waiting.max(1)).max(SHORTEST_TURN);
        let mut left = MAX_BURST;
        loop {
            let Shared { schedule, throttle, .. } = &mut self.shared;
            let allowed = match lane {
                Lane::Replies => left,
                Lane::Requests if throttle.is_free(now) => left.min(throttle.room()),
                Lane::Requests => 0,
            };
            let Some(key) = (allowed > 0).then(|| schedule.next_in(lane)).flatten() else { return };
            let sent = self.update(key, |session, shared| {
                let priority = session.priority();
                let listing = &mut session.bookkeeping.listing;
                match shared.schedule.begin_turn(now, (lane, key), priority, listing) {
                    true => session.send(lane, turn.min(allowed), &mut shared.context(out)),
                    false => 0,
                }
            });
            left -= sent.unwrap_or(0);
        }
    }
}
