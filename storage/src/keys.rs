//! R_Keys that are used after a SEND with Invalidate.
//!
//! This needs no protocol: a key counts as advertised anew when its four bytes are near the start
//! of any SEND from its owner. A chance match only hides a finding, and never makes one.

use std::collections::HashMap;

use foldhash::fast::RandomState;
use ibraw_check::messages::{Hosts, endpoints};
use ibraw_packets::crc::Verdict;
use ibraw_packets::headers::{AtomicEth, Bth, Ieth, Operation, Position, Reth};
use ibraw_packets::{Kind, Packet, Psn};

use crate::{Problem, ProblemKind};

/// The most invalidated keys that are remembered. Beyond it, all are forgotten.
pub const MAX_INVALID_KEYS: usize = 262_144;
/// A key may start at any of a message's first bytes, as NVMe's does, and further on at any word.
const ANY_ALIGNMENT: usize = 64;
const SEARCHED: usize = 512;
/// Registering a key anew usually counts its low byte up, so the same key is back after 256 uses.
/// Forgetting it half way there keeps a capture that lacks the advertisement from a false finding.
const HALF_CYCLE: u32 = 0x80;

#[derive(Clone, Copy, Debug)]
struct Invalidation {
    frame: u64,
    qp: u32,
    psn: Psn,
    /// Until the key is advertised anew, or its use has been reported.
    is_stale: bool,
}

#[derive(Debug)]
struct Keys {
    invalid: HashMap<u32, Invalidation, RandomState>,
    /// Spares most lookups.
    lowest: u32,
    highest: u32,
}

/// Finds R_Keys that are used after their invalidation, with no message that advertised them anew.
#[derive(Debug, Default)]
pub struct StaleKeys {
    /// By the direction from the port that uses the keys to the port that owns them.
    pairs: HashMap<Hosts, Keys, RandomState>,
    count: usize,
    trusts_crcs: bool,
}

impl StaleKeys {
    /// For a caller that has already left out the packets with a wrong ICRC.
    pub(crate) fn trusting_crcs(self) -> Self {
        Self { trusts_crcs: true, ..self }
    }

    /// Whether no key has been invalidated yet.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }

    /// Takes the next frame. Each invalidation gives one problem at most.
    pub fn push(&mut self, number: u64, packet: &Packet<'_>) -> Option<Problem> {
        let invalidated = packet.get(Ieth::RKEY);
        if self.is_empty() && invalidated.is_none() {
            return None;
        }
        let bth = packet.bth()?;
        if let Some(key) = packet.get(Reth::RKEY).or_else(|| packet.get(AtomicEth::RKEY)) {
            return self.used(number, packet, bth, key);
        }
        if bth.opcode().operation() != Some(Operation::Send)
            || matches!(packet.kind(), Kind::Mad(_))
        {
            return None;
        }
        let hosts = Hosts::of(packet)?;
        if let Some(keys) = self.pairs.get_mut(&hosts.reversed())
            && bth.opcode().position().is_some_and(Position::starts)
        {
            keys.advertise(packet);
        }
        if let Some(key) = invalidated.filter(|_| self.trusts_crcs || !is_damaged(packet)) {
            let (qp, psn) = (bth.dest_qp(), Psn::new(bth.psn()));
            self.invalidate(hosts, key, Invalidation { frame: number, qp, psn, is_stale: true });
        }
        None
    }

    fn invalidate(&mut self, pair: Hosts, key: u32, new: Invalidation) {
        if self.count >= MAX_INVALID_KEYS {
            (self.pairs, self.count) = Default::default();
        }
        let empty = || Keys { invalid: HashMap::default(), lowest: key, highest: key };
        let keys = self.pairs.entry(pair).or_insert_with(empty);
        if keys.invalid.get(&key).is_some_and(|old| old.qp == new.qp && !old.psn.is_before(new.psn))
        {
            // It is only resent.
            return;
        }
        (keys.lowest, keys.highest) = (keys.lowest.min(key), keys.highest.max(key));
        self.count += usize::from(keys.invalid.insert(key, new).is_none());
        self.count -= usize::from(keys.invalid.remove(&(key ^ HALF_CYCLE)).is_some());
    }

    fn used(&mut self, frame: u64, packet: &Packet<'_>, bth: &Bth, key: u32) -> Option<Problem> {
        let old = self.pairs.get_mut(&Hosts::of(packet)?)?.invalid.get_mut(&key)?;
        let is_resent = old.qp == bth.dest_qp() && Psn::new(bth.psn()).is_before(old.psn);
        // The key of an empty transfer is not checked.
        let is_empty = packet.get(Reth::LEN) == Some(0);
        if !old.is_stale || is_resent || is_empty || (!self.trusts_crcs && is_damaged(packet)) {
            return None;
        }
        old.is_stale = false;
        let message = format!(
            "R_Key {key:#x} is used after frame {} invalidated it, and no later message in the capture advertised it anew",
            old.frame
        );
        Some(Problem {
            kind: ProblemKind::StaleKey,
            frame,
            time: packet.record().time,
            queue: None,
            ends: endpoints(packet),
            message,
        })
    }
}

fn is_damaged(packet: &Packet<'_>) -> bool {
    packet.icrc() == Some(Verdict::Bad)
}

impl Keys {
    fn advertise(&mut self, packet: &Packet<'_>) {
        let payload = packet.payload();
        if payload.len() < packet.payload_len().min(SEARCHED) {
            // The recording cut off what may have been any key. No word is in an empty range.
            (self.lowest, self.highest) = (u32::MAX, 0);
            return self.invalid.clear();
        }
        let searched = &payload[..payload.len().min(SEARCHED)];
        let (start, rest) = searched.split_at(searched.len().min(ANY_ALIGNMENT));
        for word in (0..start.len()).map_while(|at| searched[at..].first_chunk()) {
            self.renew(*word);
        }
        rest.as_chunks().0.iter().for_each(|word| self.renew(*word));
    }

    /// Takes `word` for a key, in either byte order.
    #[inline(always)]
    fn renew(&mut self, word: [u8; 4]) {
        for key in [u32::from_be_bytes(word), u32::from_le_bytes(word)] {
            if (self.lowest..=self.highest).contains(&key)
                && let Some(old) = self.invalid.get_mut(&key)
            {
                old.is_stale = false;
            }
        }
    }
}
