//! Whether the recorder sees each frame twice, as `tcpdump -i any` does on a bridge, or a SPAN
//! port that copies both ingress and egress.
//!
//! A retransmission can have the very bytes of its first copy. But a recorder doubles nearly every
//! frame, and its copies alternate with new frames, while go-back-N repeats one long run.

use foldhash::HashMap;

use super::MAX_HOST_PAIRS;
use super::history::{History, Recall, Remembered, Serial, Twin};

/// The entries before and after a twin that are weighed.
const BEFORE: Serial = 16;
const WINDOW: usize = 1024;
/// For how many packets a decision holds.
const TERM: Serial = 8192;
/// Fewer doubled frames on one tap may be the network's duplicates.
const LEAST_DOUBLED: usize = 3;
/// Copies that come in longer runs than this, on average, are retransmissions.
const LONGEST_RUN: usize = 4;

#[derive(Debug, Default)]
pub(super) struct Doubling {
    /// By hosts, and by whether the twins come from one tap.
    decisions: HashMap<(u32, bool), Decision>,
}

#[derive(Clone, Copy, Debug)]
struct Decision {
    is_doubled: bool,
    until: Serial,
}

impl Doubling {
    /// Whether the packet is a second recording; `None` if later frames must tell.
    #[inline]
    pub(super) fn is_copy(&self, recall: &Recall) -> Option<bool> {
        let Some(twin) = recall.twin else { return Some(false) };
        let decision = self.decisions.get(&(recall.sighting.hosts, twin.is_from_same_tap))?;
        (twin.serial < decision.until).then_some(decision.is_doubled)
    }

    /// The same, from the packets in `history`.
    pub(super) fn decide(&mut self, recall: &Recall, history: &History) -> bool {
        let (None, Some(twin)) = (self.is_copy(recall), recall.twin) else {
            return self.is_copy(recall) == Some(true);
        };
        let hosts = recall.sighting.hosts;
        let window = history.since(twin.serial.saturating_sub(BEFORE)).take(WINDOW);
        // A responder repeats a NAK for each retry, so on one tap its twin proves nothing.
        let is_evidence =
            |it: &Remembered| !(it.is_repeat || twin.is_from_same_tap && it.sighting.is_nak());
        let all: Vec<_> = window.filter(|(_, entry)| is_evidence(entry)).collect();
        let own: Vec<_> =
            all.iter().copied().filter(|(_, it)| it.sighting.hosts == hosts).collect();
        let is_doubled = is_systematic(if own.len() >= LEAST_DOUBLED { &own } else { &all }, twin);
        if self.decisions.len() >= MAX_HOST_PAIRS {
            self.decisions.clear();
        }
        let decision = Decision { is_doubled, until: twin.serial + TERM };
        self.decisions.insert((hosts, twin.is_from_same_tap), decision);
        is_doubled
    }
}

fn is_systematic(entries: &[(Serial, &Remembered)], Twin { is_from_same_tap, .. }: Twin) -> bool {
    let has_twin = |(_, entry): &(Serial, &Remembered)| match is_from_same_tap {
        true => entry.doubled_after.is_some() && !entry.was_refused,
        false => entry.was_seen_elsewhere(),
    };
    // The twins of the last entries may be yet to come.
    let Some(last) = entries.iter().rposition(has_twin) else { return false };
    let (weighed, doubled) = (last + 1, entries.iter().filter(|entry| has_twin(entry)).count());
    if !is_from_same_tap {
        return 2 * doubled >= weighed;
    }
    let mut arrivals: Vec<_> = entries
        .iter()
        .filter(|entry| has_twin(entry))
        .filter_map(|(serial, entry)| Some(serial + Serial::from(entry.doubled_after?)))
        .map(|arrival| entries.partition_point(|(serial, _)| *serial <= arrival))
        .collect();
    arrivals.dedup();
    let alternates = arrivals.len() >= LEAST_DOUBLED.max(doubled / LONGEST_RUN);
    // A sender that numbers its IP packets gives a retransmission a new number.
    let ip_id = |index: usize| entries[index].1.sighting.content.ip_id;
    let numbers_packets = (1..weighed).all(|index| ip_id(index) != ip_id(index - 1));
    doubled >= LEAST_DOUBLED && 4 * doubled >= 3 * weighed && (alternates || numbers_packets)
}
