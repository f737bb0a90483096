//! Decides what becomes of the oldest frames in the two windows.
//!
//! Most frames have exactly one candidate. A resent packet can be identical to its first copy, and
//! then the copies are counted: if both sides have as many, they match in order. If not, the pair
//! is chosen that keeps the flow's order, and after that its delay.

use super::route::Routes;
use super::seen::Seen;
use super::window::Windows;
use super::{Side, in_order};

/// The most copies of a frame that are weighed against each other.
const MAX_COPIES: usize = 16;
/// The same for frames that were altered, which cost more to weigh.
const MAX_ALTERED_COPIES: usize = 4;
/// A doubtful frame waits until the matching is this far past it, or a quarter of the window.
const MAX_LEAD: u64 = 256;
/// Frames whose PSNs are closer than this are neighbours, and not one frame with a changed PSN.
const NEIGHBOURING_PSNS: u32 = 1024;
/// How far from its expected time a frame with a changed QP or PSN may be, in nanoseconds.
const KEY_CHANGE_SLACK: u64 = 1_000_000;

pub(super) enum Decision {
    /// The frames at these places are one.
    Pair([u64; 2]),
    /// This side's oldest frame has no partner.
    Alone(Side),
}

/// What the other window offers a frame.
#[derive(Clone, Copy)]
enum Prospect {
    /// This partner, beyond doubt.
    Sure(u64),
    /// This partner, which a later copy may yet turn out to have the better claim to.
    Likely(u64),
    /// Only frames that suit a later copy better.
    Outbid,
    Nothing,
}

pub(super) struct Outlook<'a> {
    pub(super) windows: &'a Windows,
    pub(super) routes: &'a Routes,
}

impl Outlook<'_> {
    /// `None` if both windows are empty.
    #[inline]
    pub(super) fn decide(&self) -> Option<Decision> {
        let oldest = match Side::BOTH.map(|side| self.windows.oldest(side)) {
            [Some(first), Some(second)] => [first, second],
            [Some(_), None] => return Some(Decision::Alone(Side::First)),
            [None, Some(_)] => return Some(Decision::Alone(Side::Second)),
            [None, None] => return None,
        };
        let prospect = |side: Side| self.prospect(side, oldest[side as usize]);
        let settle = |side: Side, prospect| match prospect {
            Prospect::Sure(partner) | Prospect::Likely(partner) => {
                Decision::Pair(in_order(side, oldest[side as usize], partner))
            }
            Prospect::Outbid | Prospect::Nothing => Decision::Alone(side),
        };
        // A frame that waits too long shortens the view ahead on its side.
        let max_lead = MAX_LEAD.min(self.windows.size() as u64 / 4);
        if let Some(side) = Side::BOTH.into_iter().find(|&side| self.windows.lead(side) > max_lead)
        {
            return Some(settle(side, prospect(side)));
        }
        let mut prospects = [Prospect::Nothing; 2];
        for side in Side::BOTH {
            prospects[side as usize] = prospect(side);
            if let sure @ Prospect::Sure(_) = prospects[side as usize] {
                return Some(settle(side, sure));
            }
        }
        let [first, second] = Side::BOTH.map(|side| self.windows.get(side, oldest[side as usize]));
        let has_nothing = prospects.map(|it| matches!(it, Prospect::Nothing));
        if has_nothing == [true; 2] && self.had_key_changed(first, second) {
            return Some(Decision::Pair(oldest));
        }
        // The earlier frame goes first, since the later one's partner may not have been read yet.
        let is_first_earlier = match first.delay_to(second).cmp(&self.routes.offset.unwrap_or(0)) {
            std::cmp::Ordering::Equal if has_nothing[0] != has_nothing[1] => has_nothing[0],
            std::cmp::Ordering::Equal => oldest[0] <= oldest[1],
            order => order.is_gt(),
        };
        let side = if is_first_earlier { Side::First } else { Side::Second };
        Some(settle(side, prospects[side as usize]))
    }

    #[inline]
    fn prospect(&self, side: Side, place: u64) -> Prospect {
        let seen = self.windows.get(side, place);
        let [first, second] = self.windows.candidates(seen.key);
        let [own, others] = in_order(side, first, second);
        let mut offers = others.clone();
        let Some((partner, other)) = offers.next() else { return Prospect::Nothing };
        if offers.next().is_none() && own.clone().nth(1).is_none() {
            return if seen.may_have_become(other) {
                Prospect::Sure(partner)
            } else {
                Prospect::Nothing
            };
        }
        self.among_copies(side, (place, seen), own, others)
    }

    #[inline(never)]
    fn among_copies<'a, I: Iterator<Item = (u64, &'a Seen)> + Clone>(
        &self,
        side: Side,
        frame: (u64, &'a Seen),
        own: I,
        others: I,
    ) -> Prospect {
        let same = |all: &I| -> Vec<_> {
            all.clone().filter(|(_, it)| it.is_same(frame.1)).take(MAX_COPIES).collect()
        };
        // A frame that has its twin is not taken for an altered copy of another.
        let altered = |all: &I, twins: &I| -> Vec<_> {
            let has_twin = |seen: &Seen| twins.clone().any(|(_, it)| it.is_same(seen));
            let like = all.clone().take(MAX_COPIES).filter(|(_, it)| frame.1.may_have_become(it));
            like.filter(|(_, it)| !has_twin(it)).take(MAX_ALTERED_COPIES).collect()
        };
        let (offers, rivals, limit) = match same(&others) {
            twins if twins.is_empty() => {
                (altered(&others, &own), altered(&own, &others), MAX_ALTERED_COPIES)
            }
            twins => (twins, same(&own), MAX_COPIES),
        };
        let misfit = |own, other| self.routes.misfit(in_order(side, own, other));
        let Some(&best) = offers.iter().min_by_key(|&&offer| misfit(frame, offer)) else {
            return Prospect::Nothing;
        };
        if offers.len() < limit && rivals.len() == offers.len() {
            Prospect::Sure(offers[0].0)
        } else if offers.len() < limit && rivals.len() < offers.len() {
            // Later copies on this side need partners too.
            let spare = &offers[..=offers.len() - rivals.len().max(1)];
            Prospect::Sure(
                spare.iter().min_by_key(|&&offer| misfit(frame, offer)).unwrap_or(&best).0,
            )
        } else if rivals.iter().any(|&rival| misfit(rival, best) < misfit(frame, best)) {
            Prospect::Outbid
        } else {
            Prospect::Likely(best.0)
        }
    }

    /// Whether two frames that have no other partner are one whose QP or PSN was changed.
    fn had_key_changed(&self, first: &Seen, second: &Seen) -> bool {
        let is_stranger = if first.qp() == second.qp() {
            first.psn().abs_diff(second.psn()) > NEIGHBOURING_PSNS
        } else {
            !self.routes.has_pairs(second)
        };
        let is_on_time = |offset: i64| first.delay_to(second).abs_diff(offset) <= KEY_CHANGE_SLACK;
        first.differs_only_in_key(second)
            && (first.shares_serial_with(second)
                || is_stranger && self.routes.offset.is_some_and(is_on_time))
    }
}
