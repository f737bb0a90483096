//! The halves being followed, by key and by slot.

use std::hash::BuildHasher;
use std::ops::{Index, IndexMut};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::half::{Half, Key};

/// A half's place in the [`Table`], until it is removed.
pub(super) type Slot = u32;

#[derive(Debug, Default)]
pub(super) struct Table {
    slots: Vec<Option<Half>>,
    vacant: Vec<Slot>,
    /// Holds slots alone, so that each key is stored once.
    by_key: HashTable<Slot>,
    hasher: RandomState,
    /// Where the search for an idle half goes on.
    hand: usize,
    /// The half that [`Self::find_next`] found last.
    latest: Slot,
}

impl Table {
    pub(super) fn len(&self) -> usize {
        self.by_key.len()
    }

    /// Every slot that has been used.
    pub(super) fn slots(&self) -> std::ops::Range<Slot> {
        0..self.slots.len() as Slot
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Slot, &Half)> {
        (0..).zip(&self.slots).filter_map(|(slot, half)| Some((slot, half.as_ref()?)))
    }

    #[inline(always)]
    pub(super) fn find(&self, key: &Key) -> Option<Slot> {
        self.by_key.find(self.hasher.hash_one(key), |slot| self[*slot].key == *key).copied()
    }

    /// [`Self::find`], for each packet in turn. QPs send in bursts or take turns, so the half that
    /// came after the latest one last time is tried first, which spares the hash and its cache miss.
    #[inline(always)]
    pub(super) fn find_next(&mut self, key: &Key) -> Option<Slot> {
        let half = |slot: Slot| self.slots.get(slot as usize)?.as_ref();
        let guess = half(self.latest).map(|latest| latest.successor);
        let slot = match guess.filter(|guess| half(*guess).is_some_and(|half| half.key == *key)) {
            Some(slot) => slot,
            // A packet that is out of step is looked up twice.
            None if half(self.latest).is_some_and(|half| half.key == *key) => self.latest,
            None => {
                let slot = self.find(key)?;
                if let Some(latest) = self.get_mut(self.latest) {
                    latest.successor = slot;
                }
                slot
            }
        };
        self.latest = slot;
        Some(slot)
    }

    #[inline(always)]
    pub(super) fn get_mut(&mut self, slot: Slot) -> Option<&mut Half> {
        self.slots[slot as usize].as_mut()
    }

    /// A half and its peer.
    #[inline]
    pub(super) fn with_peer(&mut self, slot: Slot) -> (&mut Half, Option<&mut Half>) {
        let Some(peer) = self[slot].peer else { return (&mut self[slot], None) };
        match self.slots.get_disjoint_mut([slot as usize, peer as usize]) {
            Ok([Some(half), peer]) => (half, peer.as_mut()),
            _ => unreachable!("a half is never its own peer"),
        }
    }

    /// Adds a half whose key is new.
    pub(super) fn insert(&mut self, key: Key) -> Slot {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() as Slot - 1
        });
        self.slots[slot as usize] = Some(Half::new(key));
        let Self { slots, hasher, by_key, .. } = self;
        let hash = |slot: &Slot| {
            slots[*slot as usize].as_ref().map_or(0, |half| hasher.hash_one(half.key))
        };
        by_key.insert_unique(hash(&slot), slot, hash);
        slot
    }

    pub(super) fn remove(&mut self, slot: Slot) {
        let Some(half) = self.slots[slot as usize].take() else { return };
        if let Ok(entry) =
            self.by_key.find_entry(self.hasher.hash_one(half.key), |found| *found == slot)
        {
            entry.remove();
        }
        self.vacant.push(slot);
    }

    /// A half that has had no packet for long, by the clock algorithm. The table is not empty.
    pub(super) fn idlest(&mut self) -> Slot {
        loop {
            self.hand = (self.hand + 1) % self.slots.len();
            if let Some(half) = &mut self.slots[self.hand]
                && !std::mem::take(&mut half.is_recent)
            {
                return self.hand as Slot;
            }
        }
    }
}

impl Index<Slot> for Table {
    type Output = Half;

    #[inline(always)]
    fn index(&self, slot: Slot) -> &Half {
        self.slots[slot as usize].as_ref().expect("slots are forgotten with their halves")
    }
}

impl IndexMut<Slot> for Table {
    #[inline(always)]
    fn index_mut(&mut self, slot: Slot) -> &mut Half {
        self.get_mut(slot).expect("slots are forgotten with their halves")
    }
}
