//! Sends a capture again, or copies it, with edits.

mod clock;
mod rewrite;

use std::num::NonZeroU64;
use std::time::Duration;

use ibraw_packets::language::Rate;
use ibraw_packets::{Batch, Edits, Filter, Record, Timestamp};

use self::clock::Clock;
pub use self::clock::Speed;
use self::rewrite::Rewriter;
use crate::files::Notebook;
use crate::input::Chunk;
use crate::{BATCH_FRAMES, Error, Event, Input, Job, Output, Result, Sent};

/// Up to this much is looped from memory. A larger file is read again; a pipe cannot be.
pub const MAX_HELD_BYTES: usize = 16 << 20;
/// What a held frame is taken to cost besides its bytes.
const HELD_FRAME_OVERHEAD: usize = 64;
const BATCH_BYTES: usize = 256 << 10;
/// On a port a batch lasts about this long at most, so that progress keeps being reported.
const BATCH_TIME: Duration = Duration::from_millis(100);
/// A longer silence on a port is announced, so that it is not taken for a hang.
const LONG_GAP: Duration = Duration::from_secs(10);

/// How to replay a capture. The default is one unchanged pass at the recorded pace.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Replay {
    /// Only the frames that pass, as they were recorded, are replayed.
    pub filter: Option<Filter>,
    /// Changes to every frame. Checksums and CRCs that were right are made right again.
    pub edits: Edits,
    /// Whether to make plain Ethernet of cooked, raw-IP and mirrored frames, and to drop the FCS.
    /// By default that is done for an Ethernet port.
    pub unwrap: Option<bool>,
    /// The pace, unless the output has a rate.
    pub speed: Speed,
    /// How often the capture is played.
    pub passes: NonZeroU64,
}

/// How a replay went.
#[derive(Debug)]
#[non_exhaustive]
pub struct Replayed {
    /// What was put out.
    pub sent: Sent,
    /// Frames that were left out because a `mad:` port takes only requests.
    pub skipped: u64,
    /// The edits, as they were written, that changed no frame.
    pub unused_edits: Vec<String>,
    /// Whether frames were made plain Ethernet.
    pub unwrapped: bool,
    /// Why the input could not be played to its end. The frames before that point went out.
    pub cut_short: Option<Error>,
}

impl Default for Replay {
    fn default() -> Self {
        let (speed, passes) = (Speed::Times(1.0), NonZeroU64::MIN);
        Self { filter: None, edits: Edits::new(), unwrap: None, speed, passes }
    }
}

impl Replay {
    /// As [`Self::passes`]: until the job is stopped.
    pub const FOREVER: NonZeroU64 = NonZeroU64::MAX;

    /// Plays `input` into `output`, and finishes that. A file gets the comments, interfaces and
    /// directions too, as far as its format holds them.
    pub fn run(&self, input: Input, mut output: Output) -> Result<Replayed> {
        let notebook = output.expect_recorded();
        let rewriter = Rewriter::new(self, &mut output)?;
        let (job, held) = (output.job().clone(), (self.passes.get() > 1).then(Batch::new));
        Player { job, notebook, rewriter, feed: Feed::new(self, output), held, failure: None }
            .play(input)
    }
}

struct Player {
    job: Job,
    /// The input's comments, if the output has a file for them.
    notebook: Option<Notebook>,
    rewriter: Rewriter,
    feed: Feed,
    /// The rewritten frames of the first pass, while they fit.
    held: Option<Batch>,
    /// Why the input could not be played to its end. The frames before it still go out.
    failure: Option<Error>,
}

/// A chunk of the input, as another thread has rewritten it.
struct Rewritten {
    rewriter: Rewriter,
    frames: Batch,
    /// Why the frames end before the chunk does.
    failure: Option<Error>,
}

/// Times frames and hands them on in batches.
struct Feed {
    output: Output,
    clock: Clock,
    batch: Batch,
    /// The most frames, and the most bytes, in a batch.
    batch_limits: (usize, usize),
    /// On a port, the time of the latest frame so far.
    latest: Option<Timestamp>,
    is_for_port: bool,
    frames: u64,
    /// Whether the length of the work is known.
    emits_progress: bool,
    passes: u64,
    passes_done: u64,
}

impl Player {
    fn play(mut self, input: Input) -> Result<Replayed> {
        self.feed.emits_progress &= input.fraction_read().is_some();
        let source = input.source();
        self.play_input(input)?;
        // Held frames are of no use once some of their comments are gone.
        self.held.take_if(|_| self.notebook.as_ref().is_some_and(|notes| !notes.is_whole()));
        while self.feed.end_pass() && self.failure.is_none() && !self.job.is_stopped() {
            match (&self.held, &source) {
                (Some(held), _) => self.feed.play_held(held, &self.job)?,
                (None, Some(reopen)) => match reopen() {
                    Ok(input) => self.play_input(input)?,
                    Err(failure) => self.failure = Some(failure),
                },
                (None, None) => self.failure = Some(Error::StreamTooLongToLoop),
            }
        }
        self.finish()
    }

    fn play_input(&mut self, input: Input) -> Result<()> {
        let mut input = input.for_replay(self.notebook.clone());
        let can_reopen = input.source().is_some();
        if can_reopen && self.rewriter.is_worth_threads() {
            self.play_with_threads(&mut input)?;
            if self.failure.is_some() {
                return Ok(());
            }
        }
        while !self.job.is_stopped()
            && let Some((number, record)) = input.next_frame()
        {
            let is_due = match self.rewriter.apply(number, record) {
                Ok(Some(record)) if hold(&mut self.held, record) || can_reopen => {
                    self.feed.push(record)?
                }
                Ok(Some(_)) => return self.stop_at(Error::StreamTooLongToLoop),
                // A long run of frames that the filter holds back is progress too.
                Ok(None) => number.is_multiple_of(1 << 16),
                Err(failure) => return self.stop_at(failure),
            };
            let may_block = input.may_block();
            if is_due || may_block {
                self.feed.send(input.fraction_read().unwrap_or(0.0))?;
            }
            if may_block {
                self.feed.output.flush()?;
            }
        }
        self.failure = input.finish().err();
        Ok(())
    }

    /// Plays the file for as long as threads make it faster. The caller plays the rest.
    fn play_with_threads(&mut self, input: &mut Input) -> Result<()> {
        let rewriter = self.rewriter.clone();
        let workspace =
            || Rewritten { rewriter: rewriter.clone(), frames: Batch::new(), failure: None };
        let mut sent = Ok(());
        input.work_ahead(workspace, Rewritten::fill, |chunk, rewritten| {
            self.rewriter.merge_used_edits(&rewritten.rewriter);
            self.failure = rewritten.failure.take();
            if self.held.is_some() {
                rewritten.frames.iter().for_each(|record| _ = hold(&mut self.held, record));
            }
            sent = self.feed.send_to_file(&mut rewritten.frames, chunk.fraction_read);
            sent.is_ok() && self.failure.is_none() && !self.job.is_stopped()
        });
        sent
    }

    fn stop_at(&mut self, failure: Error) -> Result<()> {
        self.failure = Some(failure);
        Ok(())
    }

    fn finish(mut self) -> Result<Replayed> {
        // With nothing to put in it, an old output file is left as it is.
        if let Some(failure) = self.failure.take_if(|_| self.feed.frames == 0) {
            return Err(failure);
        }
        self.feed.send(0.0)?;
        Ok(Replayed {
            sent: self.feed.output.finish()?,
            skipped: self.rewriter.skipped,
            unused_edits: self.rewriter.unused_edits(),
            unwrapped: self.rewriter.unwraps,
            cut_short: self.failure,
        })
    }
}

impl Rewritten {
    fn fill(chunk: &Chunk, rewritten: &mut Self) {
        let Self { rewriter, frames, failure } = rewritten;
        frames.clear();
        let rewrite = |(number, record)| rewriter.apply(number, record).map(|it| frames.extend(it));
        *failure = (chunk.first..).zip(chunk.frames().iter()).try_for_each(rewrite).err();
    }
}

/// Keeps a frame for later passes. False when it is the one that passes the limit.
#[inline]
fn hold(held: &mut Option<Batch>, record: Record<'_>) -> bool {
    let Some(frames) = held else { return true };
    frames.push(record);
    held.take_if(|frames| frames.byte_len() + frames.len() * HELD_FRAME_OVERHEAD > MAX_HELD_BYTES)
        .is_none()
}

impl Feed {
    fn new(replay: &Replay, mut output: Output) -> Self {
        let is_for_port = output.port().is_some();
        let share = |per_second: f64| (per_second * BATCH_TIME.as_secs_f64()) as usize;
        let batch_limits = match output.rate().filter(|_| is_for_port) {
            Some(Rate::Frames(rate)) => (share(rate).min(output.batch_frames()), BATCH_BYTES),
            Some(Rate::Bits(rate)) => (BATCH_FRAMES, share(rate / 8.0).min(BATCH_BYTES)),
            _ => (BATCH_FRAMES, BATCH_BYTES),
        };
        Self {
            // A rate sets the times itself, later on.
            clock: Clock::new(if output.rate().is_some() { Speed::Max } else { replay.speed }),
            batch: Batch::new(),
            batch_limits,
            latest: None,
            is_for_port,
            frames: 0,
            emits_progress: replay.passes != Replay::FOREVER,
            passes: replay.passes.get(),
            passes_done: 0,
            output,
        }
    }

    /// Adds a frame to the batch, and returns whether that should now be sent.
    #[inline]
    fn push(&mut self, record: Record<'_>) -> Result<bool> {
        let time = self.clock.next(record.time);
        let mut is_long = false;
        if self.is_for_port {
            let gap = self.latest.map_or(Duration::ZERO, |latest| time.since(latest));
            self.latest = self.latest.max(Some(time));
            if gap > LONG_GAP {
                self.announce(gap)?;
            }
            is_long = self.batch.get(0).is_some_and(|first| time.since(first.time) >= BATCH_TIME);
        }
        self.batch.push(record.at(time));
        self.frames += 1;
        Ok(is_long
            || self.batch.len() >= self.batch_limits.0
            || self.batch.byte_len() >= self.batch_limits.1)
    }

    #[cold]
    fn announce(&mut self, gap: Duration) -> Result<()> {
        self.output.send(&mut self.batch)?;
        self.batch.clear();
        self.output.flush()?;
        self.output.job().emit(Event::LongGap(gap));
        Ok(())
    }

    /// `fraction` is how much of the present pass that completes.
    fn send(&mut self, fraction: f64) -> Result<()> {
        if !self.batch.is_empty() {
            self.output.send(&mut self.batch)?;
            self.batch.clear();
        }
        self.emit_progress(fraction);
        Ok(())
    }

    /// Sends frames as they are, where no port needs short batches.
    fn send_to_file(&mut self, frames: &mut Batch, fraction: f64) -> Result<()> {
        self.send(fraction)?;
        frames.retime(|record| self.clock.next(record.time));
        self.frames += frames.len() as u64;
        self.output.send(frames)
    }

    fn emit_progress(&mut self, fraction: f64) {
        if self.emits_progress {
            let done = (self.passes_done as f64 + fraction) / self.passes as f64;
            self.output.job().emit(Event::Progress(done));
        }
    }

    fn play_held(&mut self, held: &Batch, job: &Job) -> Result<()> {
        for (index, record) in held.iter().enumerate().take_while(|_| !job.is_stopped()) {
            if self.push(record)? {
                self.send((index + 1) as f64 / held.len() as f64)?;
            }
        }
        Ok(())
    }

    /// Returns whether another pass is to follow.
    fn end_pass(&mut self) -> bool {
        self.clock.end_pass();
        self.passes_done += 1;
        self.passes_done < self.passes && self.frames > 0
    }
}
