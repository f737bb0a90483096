//! The peer's memory: which QPs share a region, and what is done to it before and after the messages.

use std::collections::VecDeque;

use ibraw_packets::Psn;

use super::counter::Counter;
use super::{Purpose, Traffic, pattern};
use crate::load::{LoadConfig, LoadFailure, Problem, Workload};
use crate::units::ATOMIC_SIZE;
use crate::{Offer, WorkRequest};

/// The most different messages that verified READs find in one region.
const READ_SLOTS: u64 = 16;

/// A region of the peer, and the QPs that share it. It is divided into slots of a message each.
#[derive(Debug)]
pub(super) struct Area {
    pub(super) va: u64,
    pub(super) rkey: u32,
    size: u64,
    first_user: usize,
    users: u64,
    pub(super) slots: u64,
    /// A verified WRITE has its slot to itself until it has been read back.
    pub(super) free_slots: VecDeque<u32>,
    /// A stream's index, once for each message that its depth lets it begin.
    pub(super) waiting: VecDeque<u32>,
}

impl Traffic {
    /// Notes that a QP is ready, and which memory it reaches. `offer` is from the peer's REP.
    pub(in crate::load) fn open(
        &mut self,
        index: usize,
        remote_qpn: u32,
        psn: Psn,
        offer: Option<Offer>,
    ) {
        let LoadConfig { va, rkey, region_size, workload, size, qps, .. } = self.config;
        let offer = offer.unwrap_or_default();
        let (va, rkey) = (va.unwrap_or(offer.va), rkey.unwrap_or(offer.rkey));
        let offered =
            va.checked_sub(offer.va).and_then(|skipped| u64::from(offer.size).checked_sub(skipped));
        let least =
            u64::from(size) * u64::from(if workload == Workload::CmpSwap { qps } else { 1 });
        let assumed = self.config.va.map_or(0, |_| least);
        let size = region_size.or(offered.filter(|size| *size > 0)).unwrap_or(assumed);

        let place = *self.area_by_address.entry((va, rkey)).or_insert(self.areas.len());
        if place == self.areas.len() {
            let (free_slots, waiting) = Default::default();
            let area =
                Area { va, rkey, size, first_user: index, users: 0, slots: 0, free_slots, waiting };
            self.areas.push(area);
        }
        let area = &mut self.areas[place];
        // Fetch-and-adds contend for one word. Swaps must know what they will find, so each QP has its own.
        let counter = if workload == Workload::FetchAdd && area.users > 0 {
            self.streams[area.first_user].counter
        } else {
            let word = va.wrapping_add(area.users * u64::from(ATOMIC_SIZE));
            self.counters.push(Counter::new(word, rkey, index));
            self.counters.len() - 1
        };
        self.counters[counter].users += 1;
        area.users += 1;
        let stream = &mut self.streams[index];
        (stream.is_open, stream.summary.remote_qpn, stream.next_psn) = (true, remote_qpn, psn);
        (stream.area, stream.counter) = (place, counter);
    }

    /// Once all QPs are open: divides the regions, and posts what verification needs beforehand.
    pub(in crate::load) fn prepare(&mut self) -> Result<(), LoadFailure> {
        let (workload, size) = (self.config.workload, u64::from(self.config.size));
        for place in (0..self.areas.len()).filter(|_| workload.needs_region()) {
            let Area { va, rkey, size: has, first_user, users, .. } = self.areas[place];
            let needed = if workload == Workload::CmpSwap { size * users } else { size };
            if has < needed {
                return Err(self.failure(
                    first_user,
                    None,
                    Problem::RegionTooSmall { has, needed },
                ));
            }
            let wanted = users * u64::from(self.config.depth());
            let most = if workload == Workload::Read { wanted.min(READ_SLOTS) } else { wanted };
            let slots = has.checked_div(size).unwrap_or(1).min(most);
            self.areas[place].slots = slots;
            if self.reads_back() {
                self.areas[place].free_slots.extend(0..slots as u32);
            }
            let is_filled = workload == Workload::Read && self.config.verify;
            for slot in (0..slots).filter(|_| is_filled) {
                let data = pattern(self.read_shift(place, slot), size as usize);
                let fill = WorkRequest::write(data, va.wrapping_add(slot * size), rkey);
                self.post(first_user, fill, Purpose::Support)?;
            }
        }
        self.read_counters(Purpose::FirstValue)
    }

    /// Each slot of each region holds another part of the pattern.
    pub(super) fn read_shift(&self, area: usize, slot: u64) -> u64 {
        area as u64 * READ_SLOTS + slot
    }

    pub(super) fn reads_back(&self) -> bool {
        self.config.workload == Workload::Write && self.config.verify
    }

    /// The slots of a region that has too few for the depth of verified WRITEs.
    pub(in crate::load) fn scarce_slots(&self) -> Option<u64> {
        let depth = u64::from(self.config.depth());
        let scarce = self.areas.iter().find(|area| (1..area.users * depth).contains(&area.slots));
        scarce.filter(|_| self.reads_back()).map(|area| area.slots)
    }

    pub(in crate::load) fn read_final_values(&mut self) -> Result<(), LoadFailure> {
        self.read_counters(Purpose::FinalValue)
    }

    /// It reads with an atomic that changes nothing, which needs no further right, and has the
    /// byte order of the others.
    pub(super) fn read_counters(&mut self, purpose: Purpose) -> Result<(), LoadFailure> {
        let is_needed = self.config.verify && self.config.workload.is_atomic();
        (0..self.counters.len()).filter(|_| is_needed).try_for_each(|place| {
            let Counter { va, rkey, first_user, .. } = self.counters[place];
            let request = match self.config.workload {
                Workload::FetchAdd => WorkRequest::fetch_add(va, rkey, 0),
                _ => WorkRequest::cmp_swap(va, rkey, 0, 0),
            };
            self.post(first_user, request, purpose).map(drop)
        })
    }
}
