//! The frames of both captures that are being held, found by place or by key.
//!
//! A frame's place is its position among the RDMA frames of its capture, from 0.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashMap;

use super::seen::Seen;
use super::{Alteration, Side};

/// The most frames with one key that a search looks at.
const MAX_SEARCHED: usize = 64;

/// The frame on the other side that a frame was matched with.
#[derive(Clone, Copy, Debug)]
pub(super) struct Partner {
    pub(super) place: u64,
    pub(super) number: u64,
}

#[derive(Debug)]
pub(super) struct Entry {
    pub(super) seen: Seen,
    pub(super) partner: Option<Partner>,
    /// What differs in the partner. Only entries of the first side have any.
    pub(super) alterations: Vec<Alteration>,
    place: u64,
    /// The slot of this side's next unmatched frame with the same key; for the last, the first's.
    next: u32,
}

/// One side's unmatched frames with one key, as a circle through [`Entry::next`]. It is known by
/// the slot of its last frame alone, which keeps the table small.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Chain(u32);

impl Chain {
    const EMPTY: Self = Self(u32::MAX);

    #[inline]
    fn last(self) -> Option<usize> {
        (self != Self::EMPTY).then_some(self.0 as usize)
    }
}

/// A ring of entries. Its slots are a power of two, and are used in turn.
#[derive(Debug, Default)]
struct Ring {
    slots: Vec<Entry>,
    /// The places of the oldest frame that is held, and of the next to come.
    start: u64,
    end: u64,
    /// The place after the furthest frame that has a partner.
    matched_to: u64,
}

#[derive(Debug)]
pub(super) struct Windows {
    size: usize,
    slot_mask: u64,
    rings: [Ring; 2],
    chains: HashMap<u64, [Chain; 2], Neighbourly>,
}

/// Hashes keys so that runs of consecutive PSNs lie side by side. The table is far larger than a
/// processor's cache, and this spares most of the misses.
#[derive(Clone, Debug, Default)]
struct Neighbourly {
    random: RandomState,
    key: u64,
}

impl BuildHasher for Neighbourly {
    type Hasher = Self;

    #[inline]
    fn build_hasher(&self) -> Self {
        self.clone()
    }
}

impl Hasher for Neighbourly {
    fn write(&mut self, _: &[u8]) {
        unreachable!("a key is one u64");
    }

    #[inline]
    fn write_u64(&mut self, key: u64) {
        self.key = key;
    }

    #[inline]
    fn finish(&self) -> u64 {
        const RUN: u64 = 16;
        // The table finds the place by the low bits, and tells keys there apart by the high ones.
        let place = self.key % RUN;
        self.random.hash_one(self.key / RUN).wrapping_add(place | place << 60)
    }
}

impl Windows {
    pub(super) fn new(size: usize) -> Self {
        let slot_mask = size.next_power_of_two() as u64 - 1;
        Self { size, slot_mask, rings: Default::default(), chains: HashMap::default() }
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    #[inline]
    pub(super) fn held(&self, side: Side) -> usize {
        let ring = &self.rings[side as usize];
        (ring.end - ring.start) as usize
    }

    #[inline]
    pub(super) fn has_room(&self, side: Side) -> bool {
        self.held(side) < self.size
    }

    /// Whether no frame has been let go yet.
    pub(super) fn is_untouched(&self) -> bool {
        self.rings.iter().all(|ring| ring.start == 0)
    }

    /// Holds the next frame of `side`, and returns the frame whose slot it takes.
    #[inline]
    pub(super) fn push(&mut self, side: Side, seen: Seen) -> Option<Seen> {
        assert!(self.has_room(side), "a frame was pushed that was not wanted");
        let ring = &mut self.rings[side as usize];
        let (slot, key) = ((ring.end & self.slot_mask) as u32, seen.key);
        let entry =
            Entry { seen, partner: None, alterations: Vec::new(), place: ring.end, next: slot };
        let earlier = match ring.slots.get_mut(slot as usize) {
            Some(earlier) => Some(std::mem::replace(earlier, entry).seen),
            None => {
                ring.slots.push(entry);
                None
            }
        };
        ring.end += 1;
        let chain = &mut self.chains.entry(key).or_insert([Chain::EMPTY; 2])[side as usize];
        if let Some(last) = chain.last() {
            ring.slots[slot as usize].next = std::mem::replace(&mut ring.slots[last].next, slot);
        }
        *chain = Chain(slot);
        earlier
    }

    #[inline]
    pub(super) fn get(&self, side: Side, place: u64) -> &Seen {
        &self.rings[side as usize].slots[(place & self.slot_mask) as usize].seen
    }

    /// The place of the oldest frame of `side`.
    #[inline]
    pub(super) fn oldest(&self, side: Side) -> Option<u64> {
        (self.held(side) > 0).then_some(self.rings[side as usize].start)
    }

    /// How far the matching has gone past the oldest frame of `side`.
    #[inline]
    pub(super) fn lead(&self, side: Side) -> u64 {
        let ring = &self.rings[side as usize];
        ring.matched_to.saturating_sub(ring.start)
    }

    #[inline]
    pub(super) fn is_oldest_paired(&self, side: Side) -> bool {
        let slots = &self.rings[side as usize].slots;
        self.oldest(side).is_some_and(|it| slots[(it & self.slot_mask) as usize].partner.is_some())
    }

    /// Each side's unmatched frames with this key, oldest first, with their places.
    #[inline]
    pub(super) fn candidates(&self, key: u64) -> [impl Iterator<Item = (u64, &Seen)> + Clone; 2] {
        let chains = self.chains.get(&key).copied().unwrap_or([Chain::EMPTY; 2]);
        [0, 1].map(move |side| {
            let (slots, last) = (&self.rings[side].slots, chains[side].last());
            let after = |slot: usize| slots[slot].next as usize;
            let next = move |&slot: &usize| (Some(slot) != last).then(|| after(slot));
            let chain = std::iter::successors(last.map(after), next).take(MAX_SEARCHED);
            chain.map(|slot| (slots[slot].place, &slots[slot].seen))
        })
    }

    /// The frame of `side` that is the same as `seen`, if there is exactly one.
    pub(super) fn only_twin(&self, side: Side, seen: &Seen) -> Option<&Seen> {
        let candidates = self.candidates(seen.key)[side as usize].clone();
        let mut twins = candidates.map(|(_, it)| it).filter(|it| it.is_same(seen));
        twins.next().filter(|_| twins.next().is_none())
    }

    /// The held frames that are the same as exactly one on the other side, and no other.
    pub(super) fn sure_pairs(&self) -> impl Iterator<Item = [&Seen; 2]> {
        let ring = &self.rings[Side::First as usize];
        (ring.start..ring.end).filter_map(|place| {
            let first = self.get(Side::First, place);
            let second = self.only_twin(Side::Second, first)?;
            self.only_twin(Side::First, second).map(|_| [first, second])
        })
    }

    /// Makes partners of the frames at these places.
    #[inline]
    pub(super) fn pair(&mut self, places: [u64; 2], alterations: Vec<Alteration>) {
        let [first, second] = Side::BOTH.map(|side| self.get(side, places[side as usize]));
        let (flow, numbers) = (first.flow, [first.number, second.number]);
        for side in Side::BOTH {
            let (place, other) = (places[side as usize], side.other() as usize);
            self.unchain(side, place);
            let ring = &mut self.rings[side as usize];
            ring.matched_to = ring.matched_to.max(place + 1);
            let entry = &mut ring.slots[(place & self.slot_mask) as usize];
            entry.partner = Some(Partner { place: places[other], number: numbers[other] });
            // Translated addresses would otherwise split the pair between two flows.
            entry.seen.flow = flow;
        }
        self.rings[0].slots[(places[0] & self.slot_mask) as usize].alterations = alterations;
    }

    /// Lets the oldest frame of `side` go. Its entry stays valid until the next push.
    #[inline]
    pub(super) fn release(&mut self, side: Side) -> (u64, &mut Entry) {
        let place = self.rings[side as usize].start;
        if !self.is_oldest_paired(side) {
            self.unchain(side, place);
        }
        let ring = &mut self.rings[side as usize];
        ring.start += 1;
        (place, &mut ring.slots[(place & self.slot_mask) as usize])
    }

    #[inline]
    fn unchain(&mut self, side: Side, place: u64) {
        let (slots, slot) = (&mut self.rings[side as usize].slots, (place & self.slot_mask) as u32);
        let Entry { ref seen, next, .. } = slots[slot as usize];
        let hashbrown::hash_map::Entry::Occupied(mut chains) = self.chains.entry(seen.key) else {
            return;
        };
        let chain = &mut chains.get_mut()[side as usize];
        let mut before = chain.0;
        while slots[before as usize].next != slot {
            before = slots[before as usize].next;
        }
        slots[before as usize].next = next;
        if *chain == Chain(slot) {
            *chain = if before == slot { Chain::EMPTY } else { Chain(before) };
        }
        if *chains.get() == [Chain::EMPTY; 2] {
            chains.remove();
        }
    }
}
