//! Finds the requests that a response answers.
//!
//! A response names only the QP that it goes to, and a request only the other one. So request
//! streams are listed by hosts and starting PSN. They are listed again with their UDP source port,
//! which current cards and Linux derive from both QP numbers, and so use in both directions.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use ibraw_packets::Psn;

use super::half::Key;
use super::table::Slot;

/// Streams that start this close can be taken for each other.
const CONFUSABLE: u32 = 256;
/// Stands for every UDP source port.
pub(super) const ANY_PORT: u16 = 0;

/// Where a request stream is listed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Listing {
    pub(super) port: u16,
    pub(super) psn: u32,
    pub(super) is_paired: bool,
}

#[derive(Debug, Default)]
pub(super) struct Directory {
    /// A hash of hosts, port and state; the PSN; and the slot inverted, so that a search downwards
    /// meets the oldest of equals first.
    entries: BTreeSet<(u64, u32, Slot)>,
    hasher: RandomState,
}

impl Directory {
    pub(super) fn insert(&mut self, key: &Key, listing: Listing, slot: Slot) {
        for port in [listing.port, ANY_PORT] {
            self.entries.insert((self.shelf(key, port, listing.is_paired), listing.psn, !slot));
        }
    }

    pub(super) fn remove(&mut self, key: &Key, listing: Listing, slot: Slot) {
        for port in [listing.port, ANY_PORT] {
            self.entries.remove(&(self.shelf(key, port, listing.is_paired), listing.psn, !slot));
        }
    }

    /// The unpaired streams between the hosts of `key`, from those that start at `psn` downwards.
    pub(super) fn unpaired(&self, key: &Key, port: u16, psn: u32) -> impl Iterator<Item = Slot> {
        self.downwards(self.shelf(key, port, false), psn).map(|(_, slot)| slot)
    }

    /// Whether another stream, paired or not, starts close to this one's PSN.
    pub(super) fn has_rival(&self, key: &Key, port: u16, psn: u32, slot: Slot) -> bool {
        let highest = Psn::new(psn) + CONFUSABLE;
        [false, true].into_iter().any(|is_paired| {
            let mut others = self.downwards(self.shelf(key, port, is_paired), highest.get());
            let nearest = others.find(|(_, other)| *other != slot);
            nearest.is_some_and(|(start, _)| highest.steps_from(Psn::new(start)) <= 2 * CONFUSABLE)
        })
    }

    fn downwards(&self, shelf: u64, psn: u32) -> impl Iterator<Item = (u32, Slot)> {
        let ranges = [(0, psn), (psn + 1, u32::MAX)].into_iter();
        ranges
            .flat_map(move |(low, high)| {
                self.entries.range((shelf, low, 0)..=(shelf, high, Slot::MAX)).rev()
            })
            .map(|(_, start, slot)| (*start, !slot))
    }

    fn shelf(&self, key: &Key, port: u16, is_paired: bool) -> u64 {
        self.hasher.hash_one((key.hosts, key.transport, port, is_paired))
    }
}

/// What it takes to ask later, and only if it matters, whether a pair is beyond doubt.
#[derive(Clone, Copy, Debug)]
pub(super) enum Match {
    Settled(bool),
    Unless { key: Key, port: u16, psn: u32, slot: Slot },
}

impl Match {
    pub(super) fn is_certain(&self, directory: &Directory) -> bool {
        match *self {
            Self::Settled(is_certain) => is_certain,
            Self::Unless { key, port, psn, slot } => !directory.has_rival(&key, port, psn, slot),
        }
    }
}
