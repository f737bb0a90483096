//! Responses that fit no request in the capture.

use foldhash::HashMap;
use ibraw_packets::Psn;

use super::half::Half;
use super::table::Slot;
use super::{Connections, FAR};
use crate::address::Hosts;
use crate::reporter::Reporter;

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
            let suspect = suspect.map(|requests| (requests.traffic.start, requests.first_psn()));
            let has_evidence = |time, psn: Psn| {
                let is_earlier = |first: Psn| (1..FAR).contains(&first.offset_from(psn).into());
                suspect.is_some_and(|(start, first)| start <= time && !is_earlier(first))
            };
            self.report_orphan(slot, has_evidence, out);
        }
    }

    /// `has_evidence` says whether a response of that time and PSN should have had its request.
    pub(super) fn report_orphan(
        &mut self,
        slot: Slot,
        has_evidence: impl Fn(ibraw_packets::Timestamp, Psn) -> bool,
        out: &mut Reporter<'_>,
    ) {
        let expected = self.table[slot].peer.and_then(|peer| self.table[peer].setup);
        let Half { key, responses: Some(responses), is_doubted: false, .. } = &mut self.table[slot]
        else {
            return;
        };
        let is_wrong = |time, psn: Psn| match expected {
            // An ACK of the PSN before the first only gives credits.
            Some(setup) => psn + 1 != Psn::new(setup.first_psn),
            None => out.options().strict || has_evidence(time, psn),
        };
        if let Some(orphan) = responses.orphan.take().filter(|it| is_wrong(it.time, it.psn)) {
            responses.report_orphan(orphan, key, out);
        }
    }
}
