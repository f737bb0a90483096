//! Matches management requests with their responses.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::time::Duration;

use ibraw_packets::Packet;
use ibraw_packets::mad::{Attribute, Class, CmDrep, CmDreq, Mad, Method};

use super::MAX_EXCHANGES;
use crate::Rule;
use crate::address::{Host, Hosts};
use crate::reporter::{Reporter, Stamp};
use crate::words::times;

/// A request that is open for this long has been given up.
const LIFETIME: Duration = Duration::from_secs(10);
/// A request that is younger when the capture ends may yet be answered.
const GRACE: Duration = Duration::from_secs(1);
/// A quicker repeat is a copy, and no retry.
const RETRY_TIME: Duration = Duration::from_millis(1);

#[derive(Debug, Default)]
pub(super) struct Exchanges {
    /// Open requests, oldest first.
    open: BTreeMap<u64, Request>,
    by_key: HashMap<Key, u64>,
    requests: u64,
    /// Those that have been sent a MAD, so that their responses would be in the capture.
    listeners: HashSet<Option<Host>>,
    /// The latest request from one port to another that was answered.
    answered: HashMap<Hosts, u64>,
    disconnects: HashMap<Disconnect, Key>,
}

/// An open DREQ: its hosts, and its local and remote communication IDs.
type Disconnect = (Hosts, u32, u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Key {
    class: Class,
    tid: u64,
    /// `None` where the addresses do not tell.
    requester: Option<Host>,
}

#[derive(Debug)]
struct Request {
    key: Key,
    stamp: Stamp,
    subject: Subject,
    tries: u64,
    /// Whether the requester's own port recorded it, and so would have recorded a response.
    is_own: bool,
    disconnect: Option<Disconnect>,
}

/// What a MAD is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Subject {
    class: Class,
    method: Method,
    attribute: Attribute,
    tid: u64,
}

impl Subject {
    pub(super) fn of(mad: &Mad) -> Self {
        Self { class: mad.class(), method: mad.method(), attribute: mad.attr(), tid: mad.tid() }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { class, method, attribute, tid } = *self;
        match method.name_in(class) {
            _ if class == Class::CM => {}
            Some(name) => write!(out, "{class} {name} ")?,
            None => write!(out, "{class} method {:#04x} ", method.0)?,
        }
        match attribute.name_in(class) {
            Some(name) => write!(out, "{name} (TID {tid:#x})"),
            None => write!(out, "attribute {:#06x} (TID {tid:#x})", attribute.0),
        }
    }
}

/// Whether the sender of this MAD waits for an answer. Nobody has to repress a trap, and the first
/// data packet may stand in for an RTU.
fn asks(mad: &Mad) -> bool {
    match mad.class() {
        Class::CM if mad.method() == Method::SEND => {
            [Attribute::CM_REQ, Attribute::CM_DREQ, Attribute::CM_SIDR_REQ, Attribute::CM_LAP]
                .contains(&mad.attr())
        }
        _ => mad.method() != Method::TRAP && mad.method().response().is_some(),
    }
}

impl Exchanges {
    pub(super) fn follow(
        &mut self,
        packet: &Packet<'_>,
        mad: &Mad,
        hosts: Hosts,
        is_continuation: bool,
        out: &mut Reporter<'_>,
    ) {
        let is_own = packet.record().reconstructed;
        let is_anonymous = is_own || mad.class() == Class::DR_SMP;
        let key = |requester| Key {
            class: mad.class(),
            // The kernel writes the upper half of a request's TID after we have recorded it.
            tid: if is_own { mad.tid() & u64::from(u32::MAX) } else { mad.tid() },
            requester: (!is_anonymous).then_some(requester),
        };
        if asks(mad) {
            if !is_continuation {
                self.ask(
                    Request {
                        key: key(hosts.source),
                        stamp: out.at,
                        subject: Subject::of(mad),
                        tries: 1,
                        is_own,
                        disconnect: packet
                            .header::<CmDreq>()
                            .map(|dreq| (hosts, dreq.local_comm_id(), dreq.remote_comm_id())),
                    },
                    out,
                );
            }
        } else if mad.is_response() || mad.class() == Class::CM {
            self.answer(key(hosts.destination));
            if mad.class() == Class::CM {
                // The requester's RTU or REJ shows that it has had its answer, or wants none.
                self.close(key(hosts.source));
            }
            // When two DREQs cross, an end that answers the other's waits no more for its own.
            let ended = packet.header::<CmDrep>();
            let own = ended.map(|drep| (hosts, drep.local_comm_id(), drep.remote_comm_id()));
            if let Some(&crossed) = own.and_then(|own| self.disconnects.get(&own)) {
                self.close(crossed);
            }
        }
    }

    fn ask(&mut self, request: Request, out: &mut Reporter<'_>) {
        if let Some(earlier) =
            self.by_key.get(&request.key).and_then(|number| self.open.get_mut(number))
        {
            let is_retry =
                earlier.subject == request.subject && out.since(earlier.stamp.time) >= RETRY_TIME;
            earlier.tries += u64::from(is_retry);
            return;
        }
        if self.open.len() >= MAX_EXCHANGES && self.take_oldest().is_some() {
            out.summary.evicted_mads += 1;
        }
        self.requests += 1;
        self.by_key.insert(request.key, self.requests);
        self.disconnects.extend(request.disconnect.map(|dreq| (dreq, request.key)));
        self.open.insert(self.requests, request);
    }

    fn answer(&mut self, key: Key) {
        if self.listeners.len() < MAX_EXCHANGES {
            self.listeners.insert(key.requester);
        }
        if let Some((number, Request { stamp: Stamp { hosts: Some(hosts), .. }, .. })) =
            self.close(key)
            && key.requester.is_some()
            && self.answered.len() < MAX_EXCHANGES
        {
            self.answered.insert(hosts, number);
        }
    }

    fn close(&mut self, key: Key) -> Option<(u64, Request)> {
        let (number, request) = self.open.remove_entry(&self.by_key.remove(&key)?)?;
        if let Some(dreq) = request.disconnect {
            self.disconnects.remove(&dreq);
        }
        Some((number, request))
    }

    fn take_oldest(&mut self) -> Option<(u64, Request)> {
        self.close(self.open.first_key_value()?.1.key)
    }

    pub(super) fn expire(&mut self, out: &mut Reporter<'_>) {
        while self
            .open
            .first_key_value()
            .is_some_and(|(_, oldest)| out.since(oldest.stamp.time) >= LIFETIME)
        {
            self.give_up(out);
        }
    }

    pub(super) fn finish(&mut self, out: &mut Reporter<'_>) {
        while !self.open.is_empty() {
            self.give_up(out);
        }
    }

    /// Reports the oldest request, if the capture would have shown its response.
    fn give_up(&mut self, out: &mut Reporter<'_>) {
        let Some((number, Request { key, stamp, subject, tries, is_own, .. })) = self.take_oldest()
        else {
            return;
        };
        let is_overtaken = stamp
            .hosts
            .and_then(|hosts| self.answered.get(&hosts))
            .is_some_and(|later| *later > number);
        let is_overdue = out.since(stamp.time) >= GRACE && self.listeners.contains(&key.requester);
        if tries > 1 {
            let message = format!("{subject} was sent {} and got no response", times(tries));
            out.back_at(stamp).report(Rule::MadUnanswered, message);
        } else if is_own || is_overtaken || is_overdue {
            out.back_at(stamp)
                .report(Rule::MadUnanswered, format_args!("{subject} got no response"));
        } else {
            out.summary.open_requests += u64::from(stamp.selected);
        }
    }
}
