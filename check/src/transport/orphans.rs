//! Responses that fit no request in the capture.

use foldhash::HashMap;
use ibraw_packets::Psn;

use super::half::Half;
use super::responses::Orphan;
use super::table::Slot;
use super::{Connections, FAR};
use crate::address::Hosts;
use crate::reporter::Reporter;

/// How many PSNs of requests an excerpt may leave out before their ACK.
const EXCERPT_REACH: i64 = 1024;

impl Connections {
    /// Reports the first response of each half whose requests never came.
    ///
    /// That is normal where the capture has one direction, or begins between a request and its
    /// ACK. It is not if the CM's set-up is there, or if the only requests that could have drawn it
    /// came before it and were never answered.
    pub(super) fn report_orphans(&mut self, out: &mut Reporter<'_>) {
        let orphans: Vec<Slot> =
            self.table.iter().filter(|(_, half)| half.has_orphan()).map(|(slot, _)| slot).collect();
        if orphans.is_empty() {
            return;
        }
        let mut unanswered: HashMap<Hosts, Slot> = HashMap::default();
        for (slot, half) in self.table.iter() {
            let is_alone = half.peer.is_none() && !half.is_doubted && half.listing.is_some();
            if is_alone && half.requests.is_some() {
                unanswered.entry(half.key.hosts).or_insert(slot);
            }
        }
        for slot in orphans {
            let suspect = unanswered.get(&self.table[slot].key.hosts.reversed());
            let suspect = suspect.and_then(|other| self.table[*other].requests.as_deref());
            let suspect = suspect.map(|it| (it.traffic.start, it.first_psn(), it.traffic.messages));
            let has_evidence = |orphan: &Orphan| {
                suspect.is_some_and(|(start, first, messages)| {
                    let ahead = i64::from(orphan.psn.offset_from(first));
                    // An MSN that counts unseen messages too shows a capture with parts left out.
                    let is_excerpt = (0..EXCERPT_REACH).contains(&ahead)
                        && orphan.msn.is_some_and(|msn| u64::from(msn) > messages);
                    start <= orphan.time && !(1..FAR).contains(&-ahead) && !is_excerpt
                })
            };
            self.report_orphan(slot, has_evidence, out);
        }
    }

    /// `has_evidence` says whether the response should have had its request.
    pub(super) fn report_orphan(
        &mut self,
        slot: Slot,
        has_evidence: impl Fn(&Orphan) -> bool,
        out: &mut Reporter<'_>,
    ) {
        let expected = self.table[slot].peer.and_then(|peer| self.table[peer].setup);
        let Half { key, responses: Some(responses), is_doubted: false, .. } = &mut self.table[slot]
        else {
            return;
        };
        let is_wrong = |orphan: &Orphan| match expected {
            // An ACK of the PSN before the first only gives credits.
            Some(setup) => orphan.psn + 1 != Psn::new(setup.first_psn),
            None => out.options().strict || has_evidence(orphan),
        };
        if let Some(orphan) = responses.orphan.take().filter(is_wrong) {
            responses.report_orphan(orphan, key, out);
        }
    }
}
