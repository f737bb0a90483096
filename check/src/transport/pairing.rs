//! Joins the two directions of a connection, and parts and retires them.

use std::cmp::Ordering;
use std::time::Duration;

use ibraw_packets::Psn;
use ibraw_packets::headers::Syndrome;

use super::directory::{ANY_PORT, Listing, Match};
use super::half::{self, Half, Key, Seal, Setup};
use super::mtu::PathMtu;
use super::segment::Segment;
use super::table::Slot;
use super::{Connections, Handshake, PATIENCE};
use crate::Pairing;
use crate::reporter::Reporter;

/// The most request streams that one response is tried against.
const MAX_CANDIDATES: usize = 16;
/// How far above a NAK's PSN the search starts, since the first requests may be the lost ones.
const NAK_LEAD: u32 = 64;

/// How sure it is that `backward` holds the responses to the requests in `forward`.
#[inline]
pub(super) fn matched(forward: &Half, slot: Slot, backward: Option<&Half>) -> Match {
    let Some(backward) = backward else { return Match::Settled(false) };
    match forward.listing {
        _ if forward.setup.is_some() => Match::Settled(true),
        Some(Listing { port, psn, .. }) if !forward.is_doubted && !backward.is_doubted => {
            let port = if port == backward.port { port } else { ANY_PORT };
            Match::Unless { key: forward.key, port, psn, slot }
        }
        _ => Match::Settled(false),
    }
}

impl Connections {
    /// Starts a connection that the CM has set up.
    pub(crate) fn establish(&mut self, handshake: &Handshake, out: &mut Reporter<'_>) {
        let Handshake { hosts, transport, comm_id, mtu, active, passive } = *handshake;
        // Each end states the PSN that it expects, so that is where the packets to it start.
        let sides = [(hosts, passive), (hosts.reversed(), active)].map(|(hosts, to)| {
            (
                Key { hosts, qp: to.qp, transport },
                Some(Setup { comm_id, first_psn: to.psn, retries: to.retries }),
            )
        });
        let is_known = |(key, setup): &(Key, _)| {
            self.table.find(key).is_some_and(|slot| self.table[slot].setup == *setup)
        };
        if sides[0].0 == sides[1].0 || sides.iter().all(is_known) {
            return;
        }
        for (key, _) in &sides {
            if let Some(slot) = self.table.find(key) {
                self.retire(slot, out);
            }
        }
        self.make_room(sides.len(), out);
        let slots = sides.map(|(key, setup)| {
            let slot = self.table.insert(key);
            (self.table[slot].setup, self.table[slot].mtu) = (setup, PathMtu::new(mtu));
            slot
        });
        self.link(slots[0], slots[1]);
    }

    /// Makes sure that the half in `slot` is paired with the requests that `response` answers, if
    /// they are in the capture. Returns its slot, which changes if its QP was reused.
    #[inline]
    pub(super) fn pair(&mut self, slot: Slot, response: &Segment, out: &mut Reporter<'_>) -> Slot {
        let half = &self.table[slot];
        let requests = half.peer.and_then(|peer| self.table[peer].requests.as_deref());
        match requests.map(|requests| requests.place(response)) {
            Some(Ordering::Equal) => slot,
            place => self.pair_anew(slot, response, place, out),
        }
    }

    fn pair_anew(
        &mut self,
        mut slot: Slot,
        response: &Segment,
        place: Option<Ordering>,
        out: &mut Reporter<'_>,
    ) -> Slot {
        let Half { key, peer, .. } = self.table[slot];
        let found = self.search(slot, response);
        if let Some(peer) = peer {
            let is_stale = self.table[peer].requests.as_ref().is_none_or(|requests| {
                requests.is_far(requests.unwrap(response.psn))
                    || requests.silence(out.at.time) >= PATIENCE
            });
            if found.is_some() && is_stale {
                self.retire(slot, out);
                slot = self.table.insert(key);
            } else if place.is_some() && (found.is_some() || place == Some(Ordering::Greater)) {
                if self.is_certain(peer) {
                    return slot;
                }
                self.unlink(slot, peer);
            }
        }
        if let Some(requester) = found {
            self.link(slot, requester);
        }
        slot
    }

    /// The unpaired requests that `response` fits best. If it fits several, all are in doubt.
    fn search(&mut self, slot: Slot, response: &Segment) -> Option<Slot> {
        let own = self.table[slot].key;
        let key = Key { hosts: own.hosts.reversed(), ..own };
        let lead = if response.syndrome == Syndrome::NAK_PSN_SEQUENCE { NAK_LEAD } else { 0 };
        let ports =
            if response.port == ANY_PORT { &[ANY_PORT][..] } else { &[response.port, ANY_PORT] };
        let requests = |slot: &Slot| self.table[*slot].requests.as_deref();
        let fitting: Vec<Slot> = ports.iter().find_map(|port| {
            let listed =
                self.directory.unpaired(&key, *port, (Psn::new(response.psn) + lead).get());
            let fits = |other: &Slot| {
                *other != slot && requests(other).is_some_and(|stream| stream.may_draw(response))
            };
            Some(listed.take(MAX_CANDIDATES).filter(fits).collect::<Vec<_>>())
                .filter(|all| !all.is_empty())
        })?;
        let is_waiting =
            |slot: &&Slot| requests(slot).is_some_and(|stream| stream.is_waiting_for(response));
        let best = *fitting.iter().find(is_waiting).unwrap_or(&fitting[0]);
        let has_rivals = fitting.len() > 1;
        fitting.iter().for_each(|rival| self.table[*rival].is_doubted |= has_rivals);
        Some(best)
    }

    fn is_certain(&mut self, requester: Slot) -> bool {
        let (forward, backward) = self.table.with_peer(requester);
        matched(forward, requester, backward.as_deref()).is_certain(&self.directory)
    }

    fn link(&mut self, one: Slot, other: Slot) {
        for (slot, peer) in [(one, other), (other, one)] {
            self.table[slot].peer = Some(peer);
            if let Some(listing) = self.table[slot].listing {
                self.list(slot, Some(Listing { is_paired: true, ..listing }));
            }
        }
    }

    /// Undoes a wrong guess.
    fn unlink(&mut self, one: Slot, other: Slot) {
        for slot in [one, other] {
            let half = &mut self.table[slot];
            (half.peer, half.is_doubted) = (None, true);
            if let Some(requests) = &mut half.requests {
                let listing = Listing { port: half.port, psn: requests.oldest(), is_paired: false };
                requests.forget_answers();
                self.list(slot, Some(listing));
            }
        }
    }

    pub(super) fn list(&mut self, slot: Slot, listing: Option<Listing>) {
        let half = &mut self.table[slot];
        if let Some(old) = std::mem::replace(&mut half.listing, listing) {
            self.directory.remove(&half.key, old, slot);
        }
        if let Some(new) = listing {
            self.directory.insert(&half.key, new, slot);
        }
    }

    /// Reports a connection, both ways, and forgets it.
    pub(super) fn retire(&mut self, slot: Slot, out: &mut Reporter<'_>) {
        self.report(slot, out);
        for slot in [Some(slot), self.table[slot].peer].into_iter().flatten() {
            self.list(slot, None);
            self.table.remove(slot);
        }
    }

    pub(super) fn report(&mut self, slot: Slot, out: &mut Reporter<'_>) {
        let peer = self.table[slot].peer;
        let halves = || [Some(slot), peer].into_iter().flatten();
        for slot in halves() {
            if let Some(requests) = &mut self.table[slot].requests {
                requests.release(Duration::ZERO, out);
            }
        }
        for slot in halves() {
            self.report_orphan(slot, |_| false, out);
            if let Some(responses) = &mut self.table[slot].responses {
                responses.settle_late(false, out);
            }
            let Half { is_doubted, seal, .. } = self.table[slot];
            let is_known = if peer.is_some() {
                self.is_certain(slot)
            } else {
                !is_doubted && seal != Seal::AllBad
            };
            if let Some(requests) = self.table[slot].requests.as_mut().filter(|_| is_known) {
                requests.report_unanswered(out);
            }
        }
        if !halves().any(|slot| self.table[slot].is_selected) {
            return;
        }
        for (forward, backward) in [(Some(slot), peer), (peer, Some(slot))] {
            let pairing = match forward.filter(|_| peer.is_some()) {
                None => Pairing::OneWay,
                Some(forward) if self.table[forward].setup.is_some() => Pairing::Cm,
                Some(forward) if self.is_certain(forward) => Pairing::Psn,
                Some(_) => Pairing::Guessed,
            };
            let [forward, backward] =
                [forward, backward].map(|slot| slot.map(|slot| &self.table[slot]));
            half::close(forward, backward, pairing, out);
        }
    }
}
