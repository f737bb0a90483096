//! Faults in a stream of frames: `drop@3`, `icrc=bad@1%`, `hold:2ms@1 if rel_psn == 4`.

mod action;
mod aim;
mod held;
mod history;

use core::time::Duration;

pub use action::FaultAction;
use action::{Effect, Wait};
pub use aim::{Aim, Frames};
pub use held::MAX_HELD_FRAMES;
use held::{Copies, Held};
pub use history::{MAX_REMEMBERED_PSNS, MAX_REMEMBERED_QPS, PsnHistory};

use super::Edits;
use crate::language::Word;
use crate::{Batch, BuildError, Diagnostic, Packet, Record, Timestamp, random};

/// A stage that drops, repeats, reorders, delays or edits chosen frames. Frames count from 1.
///
/// It reads no clock: a frame comes in at its record's time, and goes out with the time at which it
/// is due.
///
/// ```
/// use ibraw_packets::{Batch, Faults, Packet, headers::Bth, language};
///
/// let mut faults = Faults::new(0);
/// faults.add("swap@1")?;
/// faults.add("drop if rel_psn == 2 && transmission == 2")?;
/// let mut damaged = Batch::new();
/// for frame in language::build("rc-send-only bth.psn=10..13,12..13")?.iter() {
///     faults.apply(frame, &mut damaged).unwrap();
/// }
/// faults.finish(&mut damaged);
/// let psns: Vec<_> = damaged.iter().filter_map(|frame| Packet::new(frame).get(Bth::PSN)).collect();
/// assert_eq!(psns, [11, 10, 12, 13, 13]);
/// # Ok::<(), ibraw_packets::Diagnostic>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Faults {
    faults: Vec<Fault>,
    seed: u64,
    per_interface: bool,
    /// Without a filter, frames are not dissected.
    has_filter: bool,
    /// Kept only if a filter asks for it.
    history: Option<PsnHistory>,
    delay: Duration,
    outage: Option<Outage>,
    held: Held,
    /// Frames that passed since [`MAX_HELD_FRAMES`] were waiting.
    not_held: u64,
    /// The indices of the faults that hit the last frame.
    hits: Vec<usize>,
    edited: Batch,
    scratch: Vec<u8>,
}

#[derive(Clone, Debug)]
struct Fault {
    text: String,
    effect: Effect,
    aim: Aim,
    hit_count: u64,
    /// Whether the stream is any different for it. A swap of the last frame leaves it the same.
    used: bool,
}

/// The link is down.
#[derive(Clone, Copy, Debug)]
struct Outage {
    fault: usize,
    since: Timestamp,
    until: Timestamp,
    /// How many frames have come, if all came at the time at which it began.
    frames_at_once: Option<u64>,
}

/// A fault that hit a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hit<'a> {
    /// Which fault, from 0, in the order in which they were added.
    pub index: usize,
    /// The fault as it was written.
    pub text: &'a str,
    /// What it did.
    pub action: FaultAction,
}

impl Faults {
    /// No faults yet. `seed` decides which frames a percentage hits.
    pub fn new(seed: u64) -> Self {
        Self { seed, ..Self::default() }
    }

    /// Makes each [`Record::interface`] a direction of its own, as the sides of a bridge are. A
    /// `swap` or a `hold` then waits only for frames of the same interface. WHICH still counts the
    /// frames of all, and `down` stops them all.
    #[must_use]
    pub fn per_interface(self) -> Self {
        Self { per_interface: true, ..self }
    }

    /// Adds `WHAT@WHICH`, `WHAT@WHICH if FILTER` or `WHAT if FILTER`.
    ///
    /// WHAT is `drop`, `dup`, `swap`, `delay:TIME`, `burst:FRAMES`, `hold:FRAMES`, `hold:TIME`,
    /// `down:TIME` or an edit. WHICH is `3`, `3..5`, `1,7`, `every:100`, `1%` or `all`, and counts
    /// the frames that pass the filter.
    pub fn add(&mut self, text: &str) -> Result<(), Diagnostic> {
        let (what, aim) = Aim::parse(Word::new(text))?;
        let effect = Effect::parse(what)?;
        self.has_filter |= aim.has_filter();
        if aim.needs_history() {
            self.history.get_or_insert_default();
        }
        self.faults.push(Fault { text: text.to_owned(), effect, aim, hit_count: 0, used: false });
        Ok(())
    }

    /// Whether there is no fault.
    pub fn is_empty(&self) -> bool {
        self.faults.is_empty()
    }

    /// The fields and settings that the faults change.
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        let edits = self.faults.iter().filter_map(|fault| match &fault.effect {
            Effect::Edit(edits) => Some(edits),
            _ => None,
        });
        edits.flat_map(Edits::names)
    }

    /// Whether a filter asks for `rel_psn` or `transmission`. If none does, there is no need to
    /// call [`Self::observe`].
    pub fn needs_history(&self) -> bool {
        self.history.is_some()
    }

    /// The faults, as they were written, that have changed nothing so far.
    pub fn unused(&self) -> impl Iterator<Item = &str> {
        self.faults.iter().filter(|fault| !fault.used).map(|fault| fault.text.as_str())
    }

    /// Each fault as it was written, with the number of frames that it has hit.
    pub fn tallies(&self) -> impl Iterator<Item = (&str, u64)> {
        self.faults.iter().map(|fault| (fault.text.as_str(), fault.hit_count))
    }

    /// The faults that hit the frame last given to [`Self::apply`].
    pub fn hits(&self) -> impl Iterator<Item = Hit<'_>> + Clone {
        self.hits.iter().map(|&index| {
            let fault = &self.faults[index];
            Hit { index, text: &fault.text, action: fault.effect.action() }
        })
    }

    /// A sentence for each way in which the faults did less, or more, than was meant.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let overflow = (self.not_held > 0).then(|| {
            let count = self.not_held;
            format!("{count} frames were not held, past the limit of {MAX_HELD_FRAMES} that wait")
        });
        let endless = self.outage.filter(|outage| outage.frames_at_once > Some(1)).map(|outage| {
            let text = &self.faults[outage.fault].text;
            format!(
                "{text} dropped all later frames, since they have the same time; give them a rate"
            )
        });
        overflow.into_iter().chain(endless)
    }

    /// Shows the filters a frame that is not part of the stream, such as a CM message or a request
    /// that the stream answers. `rel_psn` learns from those where a connection starts.
    pub fn observe(&mut self, packet: &Packet<'_>) {
        if let Some(history) = &mut self.history {
            history.observe(packet);
        }
    }

    /// Passes the stream's next frame, and appends to `out` what becomes of it, and the held frames
    /// that are now free.
    ///
    /// A delay stalls the stream: it adds to the time of this frame and of all after it.
    pub fn apply(&mut self, record: Record<'_>, out: &mut Batch) -> Result<(), BuildError> {
        self.find_hits(record);
        let now = record.time.after(self.delay);
        self.advance(now, out);
        self.hit_with_outage(now);
        self.edited.clear();
        let mut frame = Copies { record, count: 1 };
        let mut wait = None;
        if !self.hits.is_empty() {
            (frame.count, wait) = self.carry_out_hits(record)?;
        }
        frame.record = self.edited.get(0).unwrap_or(record).at(now);
        let lane = if self.per_interface { record.interface } else { 0 };
        match wait {
            _ if frame.count == 0 => {}
            Some((wait, fault)) => self.held.hold(lane, frame, wait, fault),
            None => self.held.pass(lane, frame, &mut |fault| self.faults[fault].used = true, out),
        }
        Ok(())
    }

    /// Appends the frames that were held for a time which is over at `now`.
    pub fn advance(&mut self, now: Timestamp, out: &mut Batch) {
        self.held.advance(now, &mut |fault| self.faults[fault].used = true, out);
    }

    /// When [`Self::advance`] next has a frame to give.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.held.deadline()
    }

    /// How many frames a `swap` or a `hold` is keeping back.
    pub fn held(&self) -> usize {
        self.held.len()
    }

    /// Appends every frame that is still held.
    pub fn finish(&mut self, out: &mut Batch) {
        self.held.finish(&mut |fault| self.faults[fault].used = true, out);
    }

    /// Forgets the delays so far, for a sender that answers frames and has no schedule to keep.
    pub fn catch_up(&mut self) {
        self.delay = Duration::ZERO;
    }

    /// Every filter sees the frame as it came. Delays count at once, since they set its time.
    fn find_hits(&mut self, record: Record<'_>) {
        let packet = self.has_filter.then(|| Packet::new(record));
        let place =
            self.history.as_mut().zip(packet.as_ref()).and_then(|(it, packet)| it.observe(packet));
        self.hits.clear();
        for (index, fault) in self.faults.iter_mut().enumerate() {
            if !fault.aim.count(packet.as_ref(), place) {
                continue;
            }
            let mut is_hit = fault.aim.hits_last(random::at(!self.seed, index as u64));
            match &mut fault.effect {
                Effect::Burst { length, left } => {
                    *left = if is_hit { *length } else { left.saturating_sub(1) };
                    is_hit = *left > 0;
                }
                Effect::Delay(time) if is_hit => self.delay = self.delay.saturating_add(*time),
                _ => {}
            }
            self.hits.extend(is_hit.then_some(index));
        }
    }

    /// While the link is down, the fault that took it down hits every frame, and no other `down`
    /// does: so a fault that names many frames does not keep it down for ever.
    fn hit_with_outage(&mut self, now: Timestamp) {
        let down_time = |index: &usize| match self.faults[*index].effect {
            Effect::Down(time) => Some((*index, time)),
            _ => None,
        };
        let begun = self.hits.iter().find_map(down_time).map(|(fault, time)| Outage {
            fault,
            since: now,
            until: now.after(time),
            frames_at_once: Some(0),
        });
        self.outage = self.outage.filter(|outage| now < outage.until).or(begun);
        let Some(outage) = &mut self.outage else { return };
        outage.frames_at_once =
            outage.frames_at_once.filter(|_| now == outage.since).map(|it| it + 1);
        self.hits.retain(|index| down_time(index).is_none());
        self.hits.push(outage.fault);
    }

    /// Returns how many copies of the frame go on, and what they wait for, by which fault. Takes
    /// the faults that had no effect out of the hits.
    fn carry_out_hits(
        &mut self,
        record: Record<'_>,
    ) -> Result<(usize, Option<(Wait, usize)>), BuildError> {
        let is_dropped = self.hits().any(|hit| hit.action == FaultAction::Drop);
        let (mut copies, mut waits, mut kept) = (usize::from(!is_dropped), None, 0);
        for position in 0..self.hits.len() {
            let index = self.hits[position];
            let fault = &mut self.faults[index];
            match &mut fault.effect {
                Effect::Burst { .. } | Effect::Down(_) | Effect::Delay(_) => fault.used = true,
                _ if is_dropped => continue,
                Effect::Duplicate => (copies, fault.used) = (copies + 1, true),
                Effect::Wait(_) if waits.is_some() => continue,
                Effect::Wait(_) if self.held.is_full() => {
                    self.not_held += 1;
                    continue;
                }
                Effect::Wait(wait) => waits = Some((*wait, index)),
                Effect::Edit(edits) => {
                    let before = self.edited.get(0).unwrap_or(record);
                    let after = edits.apply(&Packet::new(before), &mut self.scratch)?;
                    fault.used |= edits.unused().next().is_none();
                    if after.bytes == before.bytes {
                        continue;
                    }
                    self.edited.clear();
                    self.edited.push(after);
                }
            }
            fault.hit_count += 1;
            self.hits[kept] = index;
            kept += 1;
        }
        self.hits.truncate(kept);
        Ok((copies, waits))
    }
}
