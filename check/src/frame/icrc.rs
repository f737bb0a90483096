//! Explains bad ICRCs. A field that was rewritten can fit by chance, so frames that agree confirm it.

use foldhash::HashMap;
use ibraw_packets::Packet;
use ibraw_packets::crc::{Mistake, Rewrite};

/// The most rewrites that are remembered, and the most frames that are solved for a wide field.
const MAX_REWRITES: usize = 4096;

#[derive(Debug, Default)]
pub(crate) struct IcrcMistakes {
    /// By field and original value: the ICRC of the first frame that gave it.
    rewrites: HashMap<(String, u128), u32>,
    unexplained: usize,
}

impl IcrcMistakes {
    pub(super) fn explain(&mut self, packet: &Packet<'_>, icrc: u32) -> Option<String> {
        let rewrite = match Mistake::find(packet) {
            Some(Mistake::Rewritten(rewrite)) => rewrite,
            Some(mistake) => return Some(mistake.to_string()),
            None => return self.wide_rewrite(packet, icrc),
        };
        let agreement =
            if self.is_confirmed(rewrite, icrc) { ", as for an earlier frame" } else { "" };
        Some(format!("{}{agreement}", Mistake::Rewritten(rewrite)))
    }

    /// Some value of any 32-bit field fits any ICRC. So one is named only if it changed in few
    /// bits, and another frame agrees.
    fn wide_rewrite(&mut self, packet: &Packet<'_>, icrc: u32) -> Option<String> {
        self.unexplained = self.unexplained.saturating_add(1);
        let candidates = (self.unexplained <= MAX_REWRITES).then(|| Rewrite::candidates(packet))?;
        let rewrite = candidates.into_iter().find(Rewrite::is_narrow)?;
        let is_confirmed = self.is_confirmed(rewrite, icrc);
        is_confirmed.then(|| format!("{}, as for an earlier frame", Mistake::Rewritten(rewrite)))
    }

    /// Whether another packet, and no mere copy of this one, gave the same answer.
    fn is_confirmed(&mut self, rewrite: Rewrite, icrc: u32) -> bool {
        let key = (rewrite.field.to_string(), rewrite.original);
        if self.rewrites.len() < MAX_REWRITES {
            self.rewrites.entry(key.clone()).or_insert(icrc);
        }
        self.rewrites.get(&key).is_some_and(|first| *first != icrc)
    }
}
