//! The fast path of sweeps and long messages: build each packet once, then copy and patch it.

mod patch;

use std::sync::atomic::{AtomicU64, Ordering};

use self::patch::{BlankSeals, MAX_CHECKSUMS, Patcher};
use super::sweep::Sweep;
use crate::batch::Stamp;
use crate::build::Plan;
use crate::headers::Position;
use crate::{Batch, Frame, Record};

/// The longest message whose packets are all kept. A payload that repeats needs only three.
const MAX_KEPT_BYTES: u64 = 4 << 20;

/// Tells stencils apart, so that none takes another's frames for its own.
static NEXT_ID: AtomicU64 = AtomicU64::new(0);

/// The packets of one frame or message, and how to write each sweep's value into them.
#[derive(Clone, Debug)]
pub(super) struct Stencil {
    id: u64,
    packets: u64,
    /// The packets with 0 in each swept field. Where the Middle ones are alike, one stands for all.
    blanks: Batch,
    /// For each blank: which patcher fits it, and its seals.
    seals: Vec<(usize, BlankSeals)>,
    /// One for each [`Position`] that occurs.
    patchers: Vec<Patcher>,
    /// Each sweep's value for the current message.
    values: Vec<u128>,
}

impl Stencil {
    /// Below this many frames that reuse a blank, building each is quicker.
    pub(super) const MIN_REUSES: u64 = 200;

    /// `None` if the builder must make each frame, or would be quicker for so few `messages`.
    /// Mistakes are left to the builder too, which reports each in its turn.
    pub(super) fn new(
        frame: &Frame<'_>,
        plan: &Plan,
        sweeps: &[Sweep],
        messages: u64,
    ) -> Option<Self> {
        let packets = plan.packets;
        let kept = if plan.has_equal_middles(frame) { packets.min(3) } else { packets };
        let is_worth_it = messages.saturating_mul(packets) >= kept + Self::MIN_REUSES
            && kept * plan.mtu as u64 <= MAX_KEPT_BYTES;
        if !is_worth_it || !plan.ends_with_seals(frame) {
            return None;
        }
        let free_field = |sweep: &Sweep| plan.free_field(sweep.path, |values| sweep.avoids(values));
        let fields: Vec<_> = sweeps.iter().map(free_field).collect::<Option<_>>()?;
        let mut stencil = Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            packets,
            blanks: Batch::new(),
            seals: Vec::new(),
            patchers: Vec::new(),
            values: vec![0; sweeps.len()],
        };
        let (mut scratch, mut last_position) = (Vec::new(), None);
        for index in (0..kept - 1).chain([packets - 1]) {
            let blank = stencil.blanks.push(plan.write(frame, index, &mut scratch).ok()?);
            let position = Some(Position::of(index, packets));
            if std::mem::replace(&mut last_position, position) != position {
                let outline = plan.outline(frame, index).ok()?;
                stencil.patchers.push(Patcher::measure(frame, outline, &fields, blank)?);
            }
            let patcher = stencil.patchers.len() - 1;
            stencil.seals.push((patcher, stencil.patchers[patcher].make_blank(frame, blank)?));
        }
        Some(stencil)
    }

    /// Appends `count` frames, the first of which is packet `first` of its message.
    pub(super) fn append(
        &mut self,
        sweeps: &mut [Sweep],
        first: u64,
        count: usize,
        batch: &mut Batch,
    ) {
        let start = batch.len();
        self.copy_blanks(first, count, batch);
        self.patch(sweeps, first, start, batch);
    }

    /// The same in place of what `batch` holds. Where that already has the right packet in the
    /// right place, from an earlier call, the packet is patched again and not copied.
    pub(super) fn replace(
        &mut self,
        sweeps: &mut [Sweep],
        first: u64,
        count: usize,
        batch: &mut Batch,
    ) {
        let reusable = match batch.stamp().filter(|stamp| stamp.stencil == self.id) {
            Some(stamp) if stamp.first == first => count.min(stamp.count),
            Some(stamp) => (self.blanks_from(stamp.first).zip(self.blanks_from(first)))
                .take(count.min(stamp.count))
                .take_while(|(old, new)| old == new)
                .count(),
            None => 0,
        };
        batch.truncate(reusable);
        let time = self.blank(0).time;
        batch.retime(|_| time);
        self.copy_blanks((first + reusable as u64) % self.packets, count - reusable, batch);
        self.patch(sweeps, first, 0, batch);
        batch.set_stamp(Stamp { stencil: self.id, first, count });
    }

    /// All are copied before any is patched, because touching a frame waits for its copy to end.
    fn copy_blanks(&self, first: u64, count: usize, batch: &mut Batch) {
        if self.packets == 1 {
            return batch.push_copies(self.blank(0), count);
        }
        batch.extend(self.blanks_from(first).take(count).map(|blank| self.blank(blank)));
    }

    /// Patches the frames of `batch` from number `start` on.
    fn patch(&mut self, sweeps: &mut [Sweep], first: u64, start: usize, batch: &mut Batch) {
        let frames = batch.frames_mut(start);
        match self.patchers.iter().map(Patcher::checksums).max() {
            Some(0 | 1) => self.patch_each::<1>(sweeps, first, frames),
            _ => self.patch_each::<MAX_CHECKSUMS>(sweeps, first, frames),
        }
    }

    /// It is compiled apart for one checksum, which spares the usual sweep the sums of the others.
    fn patch_each<'a, const CHECKSUMS: usize>(
        &mut self,
        sweeps: &mut [Sweep],
        first: u64,
        frames: impl Iterator<Item = &'a mut [u8]>,
    ) {
        if let (1, [patcher], [(_, seals)]) = (self.packets, &self.patchers[..], &self.seals[..]) {
            for frame in frames {
                advance(sweeps, &mut self.values);
                patcher.patch::<CHECKSUMS>(seals, &self.values, 0, frame);
            }
            return;
        }
        let mut packet = first;
        for frame in frames {
            if packet == 0 {
                advance(sweeps, &mut self.values);
            }
            let (patcher, seals) = &self.seals[self.blank_of(packet)];
            self.patchers[*patcher].patch::<CHECKSUMS>(seals, &self.values, packet, frame);
            packet = self.after(packet);
        }
    }

    fn blank(&self, blank: usize) -> Record<'_> {
        self.blanks.get(blank).expect("every packet has a blank")
    }

    /// The blank of packet `first`, and of each that follows it, message after message.
    fn blanks_from(&self, first: u64) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(first), |packet| Some(self.after(*packet)))
            .map(|packet| self.blank_of(packet))
    }

    #[inline]
    fn blank_of(&self, packet: u64) -> usize {
        let last = self.seals.len() - 1;
        if packet + 1 == self.packets { last } else { (packet as usize).min(last - 1) }
    }

    #[inline]
    fn after(&self, packet: u64) -> u64 {
        if packet + 1 == self.packets { 0 } else { packet + 1 }
    }
}

#[inline(always)]
fn advance(sweeps: &mut [Sweep], values: &mut [u128]) {
    for (value, sweep) in values.iter_mut().zip(sweeps) {
        *value = sweep.advance();
    }
}
