//! Match the frames of two captures, to tell what happened to them between the two points.
//!
//! ```
//! use ibraw_check::compare::{Change, Comparer};
//! use ibraw_packets::language;
//!
//! let sent = language::build("rc-send-only bth.psn=1..4")?;
//! let arrived = language::build("rc-send-only bth.psn=1,2,4 ip.ttl=63")?;
//! let (differences, _totals) = Comparer::new().compare(&sent, &arrived);
//! assert_eq!(differences.len(), 1);
//! assert_eq!((differences[0].change, differences[0].first), (Change::OnlyFirst, Some(3)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Comparer`] holds a window of each capture. It settles the oldest frame of either: `matcher`
//! finds its partner in the other window, `seen` says how the two differ, and `route` keeps the
//! figures for each direction.

mod difference;
mod digest;
mod matcher;
mod path;
mod route;
mod seen;
mod totals;
mod window;

use ibraw_packets::{Batch, Packet, Timestamp};

pub use self::difference::{Alteration, Change, Difference};
pub use self::digest::Digest;
use self::digest::Digested;
use self::matcher::{Decision, Outlook};
use self::route::Routes;
pub use self::route::{MAX_FLOWS, MAX_ROUTES};
use self::seen::Seen;
pub use self::totals::{Capture, Delay, Route, SizeLimit, Totals};
use self::window::{Partner, Windows};

/// How many RDMA frames of each capture are held, unless the caller says otherwise.
pub const DEFAULT_WINDOW: usize = 1 << 16;
/// The largest window.
pub const MAX_WINDOW: usize = 1 << 22;

/// One of the two captures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// The one that was named first.
    First,
    /// The other.
    Second,
}

impl Side {
    /// The first, then the second: the order of arrays that have an element for each.
    pub const BOTH: [Self; 2] = [Self::First, Self::Second];

    /// The opposite side.
    #[must_use]
    pub fn other(self) -> Self {
        if self == Self::First { Self::Second } else { Self::First }
    }

    /// `first` or `second`.
    pub fn name(self) -> &'static str {
        if self == Self::First { "first" } else { "second" }
    }
}

/// Compares two streams of frames of any length, in memory that depends on its window alone.
///
/// While it [wants](Self::wants) frames of a side, [push](Self::push) them or say that the side has
/// [ended](Self::end). Then let it [advance](Self::advance), and start over.
#[derive(Debug)]
pub struct Comparer {
    windows: Windows,
    routes: Routes,
    captures: [Capture; 2],
    has_ended: [bool; 2],
    is_strict: bool,
    ignored: Vec<String>,
    has_surveyed: bool,
    /// The memory of a frame that was let go, for the next one.
    spare: Vec<u8>,
}

impl Default for Comparer {
    fn default() -> Self {
        Self::new()
    }
}

impl Comparer {
    /// A comparer with the [`DEFAULT_WINDOW`].
    pub fn new() -> Self {
        Self {
            windows: Windows::new(DEFAULT_WINDOW),
            routes: Routes::new(),
            captures: Default::default(),
            has_ended: [false; 2],
            is_strict: false,
            ignored: Vec::new(),
            has_surveyed: false,
            spare: Vec::new(),
        }
    }

    /// Holds this many frames of each capture, from 1 to [`MAX_WINDOW`]. Call it before any frame.
    #[must_use]
    pub fn with_window(self, frames: usize) -> Self {
        Self { windows: Windows::new(frames.clamp(1, MAX_WINDOW)), ..self }
    }

    /// Excuses nothing: not what the path changes in every frame, nor frames from before or after
    /// the other capture, nor one QP's overtaking another.
    #[must_use]
    pub fn strict(self) -> Self {
        Self { is_strict: true, ..self }
    }

    /// Takes no change in these fields as a difference. The names are those of [`Alteration`].
    #[must_use]
    pub fn ignoring(mut self, fields: impl IntoIterator<Item = String>) -> Self {
        self.ignored.extend(fields);
        self
    }

    /// Compares two captures that are in memory.
    pub fn compare(mut self, first: &Batch, second: &Batch) -> (Vec<Difference>, Totals) {
        let mut frames = [first, second].map(|batch| (1..).zip(batch.iter()));
        let mut differences = Vec::new();
        loop {
            while let Some(side) = self.wants() {
                match frames[side as usize].next() {
                    Some((number, record)) => self.push(side, number, &Packet::new(record)),
                    None => self.end(side),
                }
            }
            if !self.advance(&mut |difference| differences.push(difference)) {
                return (differences, self.finish());
            }
        }
    }

    /// The side whose next frame is needed, if any.
    #[inline]
    pub fn wants(&self) -> Option<Side> {
        let wants = |side: &Side| !self.has_ended[*side as usize] && self.windows.has_room(*side);
        Side::BOTH.into_iter().filter(wants).min_by_key(|&side| self.windows.held(side))
    }

    /// Takes the next frame of `side`. Differences refer to it by `number`.
    ///
    /// # Panics
    ///
    /// If the side's window is full, so that [`Self::wants`] would not have named it.
    #[inline]
    pub fn push(&mut self, side: Side, number: u64, packet: &Packet<'_>) {
        let frame = Digested::of(number, packet, &mut self.spare);
        self.spare = self.take(side, frame).unwrap_or_default();
    }

    /// The same for the next frame of `digest`. False if it has none left.
    #[inline]
    pub fn push_from(&mut self, side: Side, digest: &mut Digest) -> bool {
        let Some(frame) = digest.frames.pop_front() else { return false };
        digest.spare.extend(self.take(side, frame));
        true
    }

    /// Gives the memory of the frame whose place it takes.
    #[inline]
    fn take(&mut self, side: Side, frame: Digested) -> Option<Vec<u8>> {
        let (capture, mut freed) = (&mut self.captures[side as usize], None);
        let time = match frame {
            Digested::Rdma(mut seen) => {
                let time = seen.time;
                capture.compared += 1;
                seen.flow = self.routes.flow_of(&seen);
                freed = self.windows.push(side, seen).map(Seen::into_spare);
                time
            }
            Digested::Headless(time) => {
                capture.headless += 1;
                time
            }
            Digested::Foreign(time) => {
                capture.foreign += 1;
                time
            }
            Digested::Filtered(time) => time,
        };
        self.skip(side, time);
        freed
    }

    /// Notes a frame that a filter leaves out. It still shows that `side` was recording.
    #[inline]
    pub fn skip(&mut self, side: Side, time: Timestamp) {
        let span = &mut self.captures[side as usize].span;
        *span = Some(span.map_or((time, time), |(start, end)| (start.min(time), end.max(time))));
    }

    /// Says that `side` has no more frames.
    pub fn end(&mut self, side: Side) {
        self.has_ended[side as usize] = true;
    }

    /// Whether the captures have yet to be lined up: they are longer than the windows, and those
    /// have no frame in common. [`Self::probe`] can then find the place where they meet.
    pub fn needs_probing(&mut self) -> bool {
        if self.routes.offset.is_none() {
            self.survey();
        }
        self.routes.offset.is_none() && self.has_ended != [true; 2]
    }

    /// Looks for a frame from anywhere in `side` in the other side's window. If it is there, the
    /// two clocks are set against each other by it, and the result is true.
    pub fn probe(&mut self, side: Side, packet: &Packet<'_>) -> bool {
        let Some(seen) = Seen::of(0, packet, &mut Vec::new()) else { return false };
        let Some(twin) = self.windows.only_twin(side.other(), &seen) else { return false };
        let [first, second] = in_order(side, &seen, twin);
        self.routes.offset = Some(first.delay_to(second));
        true
    }

    /// Settles a frame, and hands any differences to `report`. False once none is left.
    pub fn advance(&mut self, report: &mut dyn FnMut(Difference)) -> bool {
        if self.routes.offset.is_none() && self.windows.is_untouched() {
            self.survey();
        }
        match (Outlook { windows: &self.windows, routes: &self.routes }).decide() {
            None => return false,
            Some(Decision::Pair(places)) => self.pair(places),
            Some(Decision::Alone(side)) => self.leave_alone(side, report),
        }
        for side in Side::BOTH {
            while self.windows.is_oldest_paired(side) {
                self.release_paired(side, report);
            }
        }
        true
    }

    /// The totals of all that was settled.
    pub fn finish(self) -> Totals {
        Totals {
            captures: self.captures,
            routes: self.routes.finish(),
            window: self.windows.size(),
        }
    }

    /// Learns the clocks' offset and what the path does to every frame, from the sure matches.
    #[cold]
    fn survey(&mut self) {
        for [first, second] in self.windows.sure_pairs() {
            self.routes.survey(first, second);
            self.has_surveyed = true;
        }
    }

    fn pair(&mut self, places: [u64; 2]) {
        if !self.has_surveyed {
            self.survey();
            self.has_surveyed = true;
        }
        let [first, second] = Side::BOTH.map(|side| self.windows.get(side, places[side as usize]));
        let (changed, usual) = self.routes.note_pair(first, second, places);
        let unusual = if self.is_strict { changed } else { changed.without(usual) };
        let mut alterations = Vec::new();
        if !unusual.is_empty() || !first.is_same(second) {
            alterations = first.alterations(second, unusual);
            alterations.retain(|it| !self.ignored.contains(&it.field));
        }
        self.windows.pair(places, alterations);
    }

    /// Lets the oldest frame of `side` go, which has no partner.
    #[cold]
    fn leave_alone(&mut self, side: Side, report: &mut dyn FnMut(Difference)) {
        let (place, entry) = self.windows.release(side);
        let seen = &entry.seen;
        let other = side.other() as usize;
        // Files with no times cannot show that they began apart.
        let has_times =
            self.captures.iter().any(|it| it.span.is_some_and(|(start, end)| start < end));
        let span = self.captures[other].span.filter(|_| has_times && !self.is_strict);
        let capture = &mut self.captures[side as usize];
        if span.is_some_and(|(start, _)| self.routes.may_precede(side, place, seen, start)) {
            capture.before_other += 1;
        } else if self.has_ended[other]
            && span.is_some_and(|(_, end)| self.routes.may_follow(side, place, seen, end))
        {
            capture.after_other += 1;
        } else {
            self.routes.note_alone(side, seen);
            let change = if side == Side::First { Change::OnlyFirst } else { Change::OnlySecond };
            report(Difference::new(change, side, seen, None));
        }
    }

    #[inline]
    fn release_paired(&mut self, side: Side, report: &mut dyn FnMut(Difference)) {
        let (_, entry) = self.windows.release(side);
        let Some(Partner { place, number }) = entry.partner else { return };
        let seen = &entry.seen;
        if !entry.alterations.is_empty() {
            self.routes.note_altered(seen);
            let alterations = std::mem::take(&mut entry.alterations);
            let difference = Difference::new(Change::Altered, side, seen, Some(number));
            report(Difference { alterations, ..difference });
        }
        if self.routes.note_passed(side, seen, place, self.is_strict) {
            report(Difference::new(Change::Reordered, side, seen, Some(number)));
        }
    }
}

/// `own`, which belongs to `side`, and `other`, with the first side's first.
#[inline]
fn in_order<T>(side: Side, own: T, other: T) -> [T; 2] {
    if side == Side::First { [own, other] } else { [other, own] }
}
