//! A link between two real stacks, with faults, a delay, and a congested switch's queue.
//!
//! ```text
//! arrival -> faults -> queue, at a rate -> delay -> departure
//! ```
//!
//! ```
//! use std::time::Duration;
//!
//! use ibraw_packets::{Batch, Faults, Participant, Timestamp, language};
//! use ibraw_peer::bridge::{Bridge, Shape};
//!
//! let (mut shape, mut faults) = (Shape::default(), Faults::new(0));
//! shape.delay = Duration::from_micros(5);
//! faults.add("drop@2")?;
//! let mut bridge = Bridge::new(shape, faults)?;
//!
//! let mut out = Batch::new();
//! for frame in language::build("rc-send-only bth.psn=1..3")?.iter() {
//!     bridge.receive(Timestamp(0), frame, &mut out);
//! }
//! assert_eq!((out.len(), bridge.deadline()), (0, Some(Timestamp(5000))));
//! bridge.advance(Timestamp(5000), &mut out);
//! assert_eq!((out.len(), bridge.counts()[0].dropped_by_fault), (2, 1));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod lane;
mod queue;
mod reactions;

use std::time::Duration;

use ibraw_packets::edit::{FaultAction, Hit};
use ibraw_packets::language::Rate;
use ibraw_packets::{Batch, BuildError, Faults, Packet, Participant, Record, Timestamp};

pub use self::lane::MAX_WAITING_BYTES;
use self::lane::{Entry, Lane};
use self::reactions::Reactions;
pub use self::reactions::{MAX_FOLLOWED_HITS, Reaction, Times};
use crate::Error;

/// The queue's size in bytes, unless another is given.
pub const DEFAULT_QUEUE_BYTES: u64 = 1 << 20;
/// The largest queue, in bytes.
pub const MAX_QUEUE_BYTES: u64 = 64 << 20;

/// What each direction of a [`Bridge`] is like. By default frames pass at once.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Shape {
    /// How long every frame is under way.
    pub delay: Duration,
    /// How fast RDMA frames leave the queue. Without one, there is no queue.
    pub rate: Option<Rate>,
    /// A frame that would fill the queue beyond this is dropped. An empty queue takes any frame.
    pub queue_bytes: u64,
    /// A frame that finds more than so many bytes in the queue gets an ECN mark.
    pub ecn_above: Option<u64>,
}

impl Default for Shape {
    fn default() -> Self {
        Self {
            delay: Duration::ZERO,
            rate: None,
            queue_bytes: DEFAULT_QUEUE_BYTES,
            ecn_above: None,
        }
    }
}

impl Shape {
    fn validate(&self) -> Result<(), Error> {
        let queue = self.queue_bytes;
        Error::at_most("the queue's size in bytes", queue, MAX_QUEUE_BYTES as u32)?;
        match (self.rate, self.ecn_above) {
            (Some(Rate::Bits(rate) | Rate::Frames(rate)), _) if rate.is_nan() || rate <= 0.0 => {
                Err(Error::new("the rate must be above zero"))
            }
            (Some(_), Some(threshold)) if threshold >= queue => Err(Error::new(format!(
                "a queue of {queue} bytes never holds more than {threshold}, so no frame would be \
                 marked; lower the threshold, or make the queue longer"
            ))),
            _ => Ok(()),
        }
    }
}

/// What became of the frames of one direction.
///
/// Always `received + duplicated == forwarded + dropped_by_fault + dropped_by_queue`, plus the
/// frames that still wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Frames that arrived.
    pub received: u64,
    /// Those of them that are not RDMA.
    pub not_rdma: u64,
    /// Copies that faults made.
    pub duplicated: u64,
    /// Frames that were given out.
    pub forwarded: u64,
    /// Frames that a fault dropped, or whose edit failed.
    pub dropped_by_fault: u64,
    /// Frames that found the queue full, or [`MAX_WAITING_BYTES`] waiting.
    pub dropped_by_queue: u64,
    /// Those of them that [`MAX_WAITING_BYTES`] dropped.
    pub past_limit: u64,
    /// Frames that got an ECN mark.
    pub marked: u64,
    /// Frames that would have got one, and are not ECN-capable.
    pub unmarkable: u64,
    /// The most that the queue held.
    pub peak_queue_bytes: u64,
}

/// What the queue did to a frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Queued {
    /// Nothing, or the frame has not come so far.
    #[default]
    Untouched,
    /// It got an ECN mark.
    Marked,
    /// There was no room for it.
    Dropped,
}

/// A link with two sides. A frame's [`Record::interface`] is the side at which it came in, 0 for A
/// and 1 for B, both when it is received and when it is given out.
///
/// Frames that are not RDMA take the delay and keep their place among the others. Faults do not
/// count them, and they use none of the rate or of the queue.
#[derive(Debug)]
pub struct Bridge {
    faults: Faults,
    lanes: [Lane; 2],
    reactions: Reactions,
    /// Without faults or a queue, frames are treated alike, whatever they are.
    is_plain: bool,
    /// What the faults gave out last.
    released: Batch,
    arrivals: u64,
    /// Whether the faults saw the latest frame.
    was_counted: bool,
    queued: Queued,
    failure: Option<BuildError>,
}

impl Bridge {
    /// Fails if the shape's values do not fit each other.
    pub fn new(shape: Shape, faults: Faults) -> Result<Self, Error> {
        shape.validate()?;
        Ok(Self {
            lanes: [Lane::new(&shape), Lane::new(&shape)],
            reactions: Reactions::new(faults.tallies().count()),
            is_plain: faults.is_empty() && shape.rate.is_none(),
            faults: faults.per_interface(),
            released: Batch::new(),
            arrivals: 0,
            was_counted: false,
            queued: Queued::Untouched,
            failure: None,
        })
    }

    /// Its faults.
    pub fn faults(&self) -> &Faults {
        &self.faults
    }

    /// The faults that hit the frame that was received last.
    pub fn hits(&self) -> impl Iterator<Item = Hit<'_>> + Clone {
        self.faults.hits().filter(|_| self.was_counted)
    }

    /// What the queue did to that frame. One that a fault holds meets the queue only later.
    pub fn queued(&self) -> Queued {
        self.queued
    }

    /// From A to B, and from B to A.
    pub fn counts(&self) -> [Counts; 2] {
        self.lanes.each_ref().map(|lane| lane.counts)
    }

    /// How many frames are held by a fault, in a queue, or under way.
    pub fn waiting(&self) -> usize {
        self.faults.held() + self.lanes.iter().map(Lane::len).sum::<usize>()
    }

    /// How the two ends answered each fault, in the order of the faults.
    pub fn reactions(&self) -> &[Reaction] {
        self.reactions.by_fault()
    }

    /// Why an edit could not be applied, if one could not. Its frame was dropped.
    pub fn failure(&self) -> Option<&BuildError> {
        self.failure.as_ref()
    }

    /// Appends every frame that still waits, due or not, in its order.
    pub fn release(&mut self, now: Timestamp, out: &mut Batch) {
        self.lanes.iter_mut().for_each(|lane| lane.release(now, out));
        self.released.clear();
        self.faults.finish(&mut self.released);
        for frame in self.released.iter() {
            self.lanes[side(&frame)].give_out(now, frame, out);
        }
    }

    /// Takes an RDMA frame through the faults. Gives the time at which it will leave, if known.
    fn pass_faults(
        &mut self,
        now: Timestamp,
        frame: Record<'_>,
        out: &mut Batch,
    ) -> Option<Timestamp> {
        // The tag tells this frame from those that it frees.
        let mut tagged = frame;
        tagged.tag = self.arrivals as u16;
        self.released.clear();
        let applied = self.faults.apply(tagged, &mut self.released);
        self.faults.catch_up();

        let hits_of = |action| self.faults.hits().filter(|hit| hit.action == action).count();
        let counts = &mut self.lanes[side(&frame)].counts;
        if applied.is_err() || hits_of(FaultAction::Drop) > 0 {
            counts.dropped_by_fault += 1;
        } else {
            counts.duplicated += hits_of(FaultAction::Duplicate) as u64;
        }
        self.was_counted = applied.is_ok();
        self.failure = self.failure.take().or(applied.err());

        let mut own = None;
        for freed in self.released.iter() {
            let entry = self.lanes[side(&freed)].enter(now, freed, out);
            own = own.or((freed.tag == tagged.tag).then_some(entry));
        }
        self.note(own?)
    }

    fn note(&mut self, entry: Entry) -> Option<Timestamp> {
        self.queued = entry.queued;
        (entry.queued != Queued::Dropped).then_some(entry.departure)
    }
}

impl Participant for Bridge {
    /// The frame's tag is not kept.
    fn receive(&mut self, now: Timestamp, mut frame: Record<'_>, out: &mut Batch) {
        self.advance(now, out);
        (frame.time, frame.interface) = (now, side(&frame) as u32);
        (self.arrivals, self.was_counted) = (self.arrivals + 1, false);
        Packet::with(frame, |packet| {
            let (lane, is_rdma) = (&mut self.lanes[side(&frame)], packet.wire().is_some());
            lane.counts.received += 1;
            lane.counts.not_rdma += u64::from(!is_rdma);
            if self.is_plain || !is_rdma {
                self.queued = lane.bypass_queue(now, frame, out).queued;
            } else if self.faults.is_empty() {
                self.queued = lane.enter(now, frame, out).queued;
            } else {
                self.queued = Queued::Untouched;
                let departure = self.pass_faults(now, frame, out);
                let hits = self.faults.hits().filter(|_| self.was_counted);
                self.reactions.follow(self.arrivals, packet, departure, hits);
            }
        });
    }

    fn advance(&mut self, now: Timestamp, out: &mut Batch) {
        self.lanes.iter_mut().for_each(|lane| lane.advance(now, out));
        if self.faults.deadline().is_some_and(|due| due <= now) {
            self.released.clear();
            self.faults.advance(now, &mut self.released);
            for freed in self.released.iter() {
                self.lanes[side(&freed)].enter(now, freed, out);
            }
        }
    }

    fn deadline(&self) -> Option<Timestamp> {
        self.lanes.iter().filter_map(Lane::deadline).chain(self.faults.deadline()).min()
    }
}

fn side(frame: &Record<'_>) -> usize {
    usize::from(frame.interface != 0)
}
