//! Tells what the recorder did to the traffic from what the network did.
//!
//! A mirror port may cut frames and leave no mark, and a recorder may see each frame twice. One
//! frame cannot show either: it looks like a wrong length, or a retransmission. So at the first
//! such frame the [`Recorder`] holds back what follows, and decides from all of it.

mod cuts;
mod doubling;
mod history;
mod sighting;

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashSet;
use ibraw_packets::headers::Syndrome;
use ibraw_packets::{Batch, Record, Timestamp};

use self::cuts::Cuts;
pub(crate) use self::cuts::Length;
use self::doubling::Doubling;
use self::history::History;
pub use self::history::MAX_HISTORY;
pub(crate) use self::history::Recall;
pub(crate) use self::sighting::{Content, Sighting};
use crate::address::Hosts;

/// The frames that are held back before a decision.
const LOOKAHEAD: usize = 256;
/// The same, while only one frame ends at a suspected cut.
const LONG_LOOKAHEAD: usize = 4096;
/// How long a live check holds frames back when no more come.
const PATIENCE: Duration = Duration::from_secs(1);
/// The most pairs of hosts about which anything is remembered.
const MAX_HOST_PAIRS: usize = 1 << 16;

/// What the capture has shown of how complete it is.
#[derive(Debug, Default)]
pub(crate) struct Coverage {
    /// Whether the recorder is known to have missed frames.
    pub(crate) has_drops: bool,
    /// Whether a frame could not be given its place among the PSNs.
    has_unplaced: bool,
    directions: HashSet<Hosts>,
}

impl Coverage {
    pub(crate) fn note_direction(&mut self, hosts: Hosts) {
        if self.directions.len() < MAX_HOST_PAIRS {
            self.directions.insert(hosts);
        }
    }

    pub(crate) fn note_unplaced(&mut self) {
        self.has_unplaced = true;
    }

    /// Whether a response with this syndrome may refuse such a frame, which is in the capture.
    pub(crate) fn may_refuse_unplaced(&self, syndrome: Syndrome) -> bool {
        self.has_unplaced && syndrome == Syndrome::NAK_INVALID_REQUEST
    }

    /// Whether the capture has any frame that goes this way, RDMA or not.
    pub(crate) fn has_direction(&self, hosts: Hosts) -> bool {
        self.directions.contains(&hosts)
    }
}

/// An RDMA frame on its way to the rules.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub(crate) number: u64,
    /// Whether the user's filter lets it through.
    pub(crate) selected: bool,
    pub(crate) length: Length,
    pub(crate) recall: Option<Recall>,
}

/// What the recorder did to a frame.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Handling {
    pub(crate) is_cut: bool,
    /// It is a second recording of an earlier frame.
    pub(crate) is_copy: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Recorder {
    /// The user says that the capture is exact, so nothing is blamed on the recorder.
    pub(crate) is_exact: bool,
    pub(crate) history: History,
    pub(crate) cuts: Cuts,
    doubling: Doubling,
    /// Each with a batch of its one frame.
    held: VecDeque<(Entry, Batch)>,
    latest_held: Timestamp,
}

impl Recorder {
    #[inline]
    pub(crate) fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    /// What the recorder did to a frame, unless only later frames can tell.
    #[inline(always)]
    pub(crate) fn handling(&self, entry: &Entry) -> Option<Handling> {
        if self.is_exact {
            return Some(Handling::default());
        }
        Some(Handling {
            is_cut: self.cuts.is_cut(entry.length)?,
            is_copy: entry.recall.as_ref().map_or(Some(false), |it| self.doubling.is_copy(it))?,
        })
    }

    #[cold]
    pub(crate) fn hold(&mut self, entry: Entry, record: Record<'_>) {
        self.latest_held = record.time;
        self.held.push_back((entry, Batch::from_iter([record])));
    }

    /// Whether the held frames have waited in vain for more.
    pub(crate) fn is_overdue(&self, now: Timestamp) -> bool {
        self.is_holding() && now.since(self.latest_held) >= PATIENCE
    }

    /// The oldest held frame, once it can be judged. With `must`, it is judged by what there is.
    pub(crate) fn release(&mut self, must: bool) -> Option<(Entry, Batch, Handling)> {
        let (entry, _) = *self.held.front().as_ref()?;
        let (entry, held) = (*entry, self.held.len());
        let handling = match self.handling(&entry) {
            Some(handling) => handling,
            None if !must && held < LOOKAHEAD => return None,
            None => {
                let is_last_chance = must || held >= LONG_LOOKAHEAD;
                let is_cut = self.cuts.decide(entry.length).or(is_last_chance.then_some(false))?;
                let is_copy =
                    entry.recall.is_some_and(|it| self.doubling.decide(&it, &self.history));
                Handling { is_cut, is_copy }
            }
        };
        self.held.pop_front().map(|(entry, frame)| (entry, frame, handling))
    }
}
