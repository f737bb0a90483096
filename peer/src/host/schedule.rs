//! Which session acts next. No step looks at a session that has nothing to do.
//!
//! ```text
//!   has frames to send --> back of a lane --> front: its turn --> sends a burst
//!                              ^                 | its priority is paused
//!                              +--- parked <-----+
//! ```

use std::collections::{BTreeSet, VecDeque};

use ibraw_packets::Timestamp;

/// The priorities of Ethernet.
pub(crate) const PRIORITIES: usize = 8;

/// Replies have a lane of their own, so that no limit on requests holds them up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lane {
    Replies,
    Requests,
}

/// Where one session is listed.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Listing {
    /// For each lane, whether it waits there or is parked on its way.
    waits: [bool; 2],
    timer: Option<Timestamp>,
}

#[derive(Debug, Default)]
struct Pause {
    until: Timestamp,
    parked: Vec<(Lane, u32)>,
}

#[derive(Debug, Default)]
pub(super) struct Schedule {
    lanes: [VecDeque<u32>; 2],
    timers: BTreeSet<(Timestamp, u32)>,
    pauses: [Pause; PRIORITIES],
}

impl Schedule {
    pub(super) fn waiting(&self, lane: Lane) -> usize {
        self.lanes[lane as usize].len()
    }

    /// Lists a session in a lane, or unlists it. From the middle of a lane that would take a search,
    /// so there it stays, and lets its turn pass.
    pub(super) fn set_waiting(&mut self, lane: Lane, key: u32, wants: bool, listing: &mut Listing) {
        let (waits, lane) = (&mut listing.waits[lane as usize], &mut self.lanes[lane as usize]);
        match (wants, *waits) {
            (true, false) => lane.push_back(key),
            (false, true) if lane.pop_back_if(|last| *last == key).is_some() => {}
            _ => return,
        }
        *waits = wants;
    }

    /// Lists a session first, unless it waits already. It is for a retry, which holds up a whole QP.
    pub(super) fn hurry(&mut self, lane: Lane, key: u32, listing: &mut Listing) {
        if !std::mem::replace(&mut listing.waits[lane as usize], true) {
            self.lanes[lane as usize].push_front(key);
        }
    }

    /// The session whose turn it is. It must then [`Self::begin_turn`].
    pub(super) fn next_in(&mut self, lane: Lane) -> Option<u32> {
        self.lanes[lane as usize].pop_front()
    }

    /// Whether the session may send. If its priority is paused, it is parked until that ends.
    pub(super) fn begin_turn(
        &mut self,
        now: Timestamp,
        (lane, key): (Lane, u32),
        priority: usize,
        listing: &mut Listing,
    ) -> bool {
        let is_paused = self.is_paused(now, priority);
        if is_paused {
            self.pauses[priority].parked.push((lane, key));
        }
        listing.waits[lane as usize] = is_paused;
        !is_paused
    }

    pub(super) fn is_paused(&self, now: Timestamp, priority: usize) -> bool {
        now < self.pauses[priority].until
    }

    /// A later pause replaces an earlier one, so a time of zero resumes.
    pub(super) fn pause(&mut self, priority: usize, until: Timestamp) {
        self.pauses[priority].until = until;
    }

    /// Puts the sessions whose pause is over back in their lanes.
    pub(super) fn resume(&mut self, now: Timestamp) {
        for pause in self.pauses.iter_mut().filter(|pause| pause.until <= now) {
            for (lane, key) in pause.parked.drain(..) {
                self.lanes[lane as usize].push_back(key);
            }
        }
    }

    pub(super) fn set_timer(&mut self, key: u32, time: Option<Timestamp>, listing: &mut Listing) {
        if listing.timer != time {
            if let Some(old) = std::mem::replace(&mut listing.timer, time) {
                self.timers.remove(&(old, key));
            }
            self.timers.extend(time.map(|time| (time, key)));
        }
    }

    /// The sessions whose timers have ended.
    pub(super) fn due(&self, now: Timestamp) -> impl Iterator<Item = u32> {
        self.timers.iter().take_while(move |(time, _)| *time <= now).map(|(_, key)| *key)
    }

    /// When the first timer ends, or the first pause that holds something back.
    pub(super) fn deadline(&self) -> Option<Timestamp> {
        let pauses = self.pauses.iter().filter(|pause| !pause.parked.is_empty());
        pauses.map(|pause| pause.until).chain(self.timers.first().map(|(time, _)| *time)).min()
    }
}
