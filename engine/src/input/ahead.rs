//! Threads that read frames and work on them while the caller deals with earlier ones.
//!
//! Each reads its own part of the file and works on that, because moving frames from one core's
//! cache to another's costs more than dissecting them. They take turns only to find the frames.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Condvar, Mutex};
use std::thread;

use ibraw_captures::{Part, Parts};
use ibraw_packets::Batch;

use super::Input;

/// More threads would only wait for the caller's own.
const MAX_HELPERS: usize = 3;
/// A thread works on one chunk while its finished ones wait for their turn.
const TASKS_PER_THREAD: usize = 3;
/// The size of a chunk that is copied from the reader. It stays in the cache.
const CHUNK_BYTES: usize = 256 << 10;
pub(super) const CHUNK_FRAMES: usize = 2048;

/// Frames that follow one another in the input.
#[derive(Default)]
pub(crate) struct Chunk {
    part: Part,
    /// The number of the first, counted from 1.
    pub(crate) first: u64,
    /// How much of the input ends with the last, from 0 to 1.
    pub(crate) fraction_read: f64,
}

struct Task<T> {
    chunk: Chunk,
    /// Holds the chunk's results.
    workspace: T,
    /// The helper whose cache it is in; `None` for the caller.
    helper: Option<usize>,
    /// The chunk's place in the input, from 0.
    turn: u64,
    is_last: bool,
}

/// What the threads share.
struct Source<'a, F> {
    /// `None` if only the reader can read the file, as when it is compressed.
    parts: Option<Parts>,
    turns_given: AtomicU64,
    turns: Mutex<Turns<'a>>,
    turn_passed: Condvar,
    prepare: F,
}

struct Turns<'a> {
    input: &'a mut Input,
    next: u64,
    has_ended: bool,
}

impl Input {
    /// Has threads `prepare` chunks, each in a workspace that is used again, and hands them to
    /// `take` in order. Once that returns false, frames that were read ahead are lost.
    ///
    /// The caller must read on afterwards. The threads leave it all of a stream, which would make
    /// them wait, everything on one core, and what follows a record too long for them.
    pub(crate) fn work_ahead<T: Send>(
        &mut self,
        workspace: impl Fn() -> T,
        prepare: impl Fn(&Chunk, &mut T) + Sync,
        take: impl FnMut(&Chunk, &mut T) -> bool,
    ) {
        let helpers = thread::available_parallelism().map_or(0, |cores| cores.get() - 1);
        if helpers == 0 || self.fraction_read().is_none() {
            return;
        }
        let source = &Source {
            parts: self.reader.parts(),
            turns_given: AtomicU64::new(0),
            turns: Mutex::new(Turns { input: self, next: 0, has_ended: false }),
            turn_passed: Condvar::new(),
            prepare,
        };
        let tasks = |helper| -> Vec<_> {
            let task = |workspace| Task {
                chunk: Chunk::default(),
                workspace,
                helper,
                turn: 0,
                is_last: false,
            };
            (0..TASKS_PER_THREAD).map(|_| task(workspace())).collect()
        };
        thread::scope(|scope| {
            let (done, results) = channel();
            let spawn = move |helper| {
                let ((give_back, returned), done) = (channel(), done.clone());
                let tasks = tasks(Some(helper));
                let run = move || source.help(tasks, &returned, &done);
                thread::Builder::new().spawn_scoped(scope, run).ok().map(|_| give_back)
            };
            let helpers: Vec<_> = (0..helpers.min(MAX_HELPERS)).map_while(spawn).collect();
            source.lead(tasks(None), &helpers, &results, take);
        });
    }
}

impl<F> Source<'_, F> {
    /// Takes each chunk in its turn. While the next is not ready, it works as a helper does.
    fn lead<T>(
        &self,
        mut spare: Vec<Task<T>>,
        helpers: &[Sender<Task<T>>],
        results: &Receiver<thread::Result<Task<T>>>,
        mut take: impl FnMut(&Chunk, &mut T) -> bool,
    ) -> Option<()>
    where
        F: Fn(&Chunk, &mut T),
    {
        let unwrap =
            |result: thread::Result<_>| result.unwrap_or_else(|it| panic::resume_unwind(it));
        let (mut ready, mut turn) = (Vec::<Task<T>>::new(), 0);
        loop {
            ready.extend(results.try_iter().map(unwrap));
            let Some(index) = ready.iter().position(|task| task.turn == turn) else {
                ready.push(match spare.pop() {
                    Some(task) => self.work(task),
                    None => unwrap(results.recv().ok()?),
                });
                continue;
            };
            let mut task = ready.swap_remove(index);
            if !take(&task.chunk, &mut task.workspace) || task.is_last {
                return Some(());
            }
            turn += 1;
            match task.helper {
                // It may have ended.
                Some(helper) => _ = helpers[helper].send(task),
                None => spare.push(task),
            }
        }
    }

    /// Ends with the input, or when nobody takes the results.
    fn help<T>(
        &self,
        mut spare: Vec<Task<T>>,
        returned: &Receiver<Task<T>>,
        done: &Sender<thread::Result<Task<T>>>,
    ) -> Option<()>
    where
        F: Fn(&Chunk, &mut T),
    {
        loop {
            // The latest to come back is the likeliest to be still in the cache.
            spare.extend(returned.try_iter());
            let task = spare.pop().or_else(|| returned.recv().ok())?;
            // The caller would wait for this chunk for ever, so it gets the panic in its place.
            let result = panic::catch_unwind(AssertUnwindSafe(|| self.work(task)));
            let has_more = result.as_ref().is_ok_and(|task| !task.is_last);
            done.send(result).ok().filter(|()| has_more)?;
        }
    }

    /// Fills a task with the next chunk that no thread has, and prepares that.
    fn work<T>(&self, mut task: Task<T>) -> Task<T>
    where
        F: Fn(&Chunk, &mut T),
    {
        let Task { chunk, workspace, turn, is_last, .. } = &mut task;
        *turn = self.turns_given.fetch_add(1, Ordering::Relaxed);
        self.parts.iter().for_each(|parts| parts.read(*turn, &mut chunk.part));

        let turns = self.turns.lock();
        let turns = turns.and_then(|it| self.turn_passed.wait_while(it, |it| it.next != *turn));
        let mut turns = turns.expect("another thread has panicked");
        turns.next += 1;
        self.turn_passed.notify_all();
        if turns.has_ended {
            chunk.part.frames.clear();
        } else {
            turns.has_ended = !chunk.fill(turns.input, self.parts.is_some());
        }
        *is_last = turns.has_ended;
        drop(turns);

        (self.prepare)(chunk, workspace);
        task
    }
}

impl Chunk {
    pub(crate) fn frames(&self) -> &Batch {
        &self.part.frames
    }

    /// Returns whether another chunk may follow.
    fn fill(&mut self, input: &mut Input, is_read: bool) -> bool {
        self.first = input.reader.frames_read() + 1;
        let has_more = if is_read { input.split(&mut self.part) } else { self.copy_from(input) };
        self.fraction_read = input.fraction_read().unwrap_or(0.0);
        has_more
    }

    fn copy_from(&mut self, input: &mut Input) -> bool {
        let frames = &mut self.part.frames;
        frames.clear();
        while frames.len() < CHUNK_FRAMES && frames.byte_len() < CHUNK_BYTES {
            let Some((_, record)) = input.next_frame() else { return false };
            frames.push(record);
        }
        true
    }
}
