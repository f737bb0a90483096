//! Threads that read frames and work on them while the caller deals with earlier ones.
//!
//! They take turns at the input. Each works on what it read, because moving frames from one core's
//! cache to another's costs more than dissecting them.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use ibraw_packets::Batch;

use super::Input;

/// More threads would only wait for the input, or for the caller's own thread.
const MAX_THREADS: usize = 3;
/// A thread works on one chunk while its finished ones wait for the caller.
const TASKS_PER_THREAD: usize = 3;
/// Small enough that a chunk stays in the cache.
const CHUNK_BYTES: usize = 256 << 10;
const CHUNK_FRAMES: usize = 2048;
/// Where frames are longer than this on average, copying them costs more than threads save.
const SHORT_FRAME_BYTES: usize = 1500;

/// Frames that follow one another in the input.
#[derive(Default)]
pub(crate) struct Chunk {
    pub(crate) frames: Batch,
    /// The number of the first, counted from 1.
    pub(crate) first: u64,
    /// How much of the input ends with the last, from 0 to 1.
    pub(crate) fraction_read: f64,
}

/// A chunk, and the workspace that holds its results.
type Task<T> = (Chunk, T);

impl Input {
    /// Has threads `prepare` chunks, each in a workspace that is used again, and hands them to
    /// `take` in order. Once that returns false, frames that were read ahead are lost.
    ///
    /// It leaves the rest unread where threads do not pay: on a stream, which would make them
    /// wait, on one core, or once the frames are long.
    pub(crate) fn work_ahead<T: Send>(
        &mut self,
        workspace: impl Fn() -> T,
        prepare: impl Fn(&Chunk, &mut T) + Sync,
        mut take: impl FnMut(&Chunk, &mut T) -> bool,
    ) {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        if cores == 1 || self.fraction_read().is_none() {
            return;
        }
        let (input, prepare) = (&Mutex::new(self), &prepare);
        thread::scope(|scope| {
            let (announce, turns) = channel();
            let spawn = move |index| {
                let ((spare, tasks), (done, results)) = (channel(), channel());
                (0..TASKS_PER_THREAD)
                    .try_for_each(|_| spare.send((Chunk::default(), workspace())))
                    .ok()?;
                let announce = announce.clone();
                let run = move || work(input, &tasks, prepare, || announce.send(index).ok(), &done);
                thread::Builder::new().spawn_scoped(scope, run).ok().map(|_| (spare, results))
            };
            let threads: Vec<_> = (0..cores.min(MAX_THREADS)).map_while(spawn).collect();
            for index in turns {
                let (spare, results) = &threads[index];
                let Ok((chunk, mut made)) = results.recv() else { break };
                if !take(&chunk, &mut made) {
                    break;
                }
                // Its thread may have ended.
                _ = spare.send((chunk, made));
            }
        });
    }
}

/// Ends with the input, at long frames, or when nobody takes the results.
fn work<T>(
    input: &Mutex<&mut Input>,
    tasks: &Receiver<Task<T>>,
    prepare: impl Fn(&Chunk, &mut T),
    announce_turn: impl Fn() -> Option<()>,
    done: &Sender<Task<T>>,
) -> Option<()> {
    for (mut chunk, mut made) in tasks {
        let mut input = input.lock().ok()?;
        chunk.fill(&mut input);
        if chunk.frames.is_empty() {
            break;
        }
        announce_turn()?;
        drop(input);
        prepare(&chunk, &mut made);
        let are_long = chunk.frames.byte_len() > chunk.frames.len() * SHORT_FRAME_BYTES;
        done.send((chunk, made)).ok().filter(|()| !are_long)?;
    }
    Some(())
}

impl Chunk {
    fn fill(&mut self, input: &mut Input) {
        self.frames.clear();
        self.first = input.reader.frames_read() + 1;
        while self.frames.len() < CHUNK_FRAMES
            && self.frames.byte_len() < CHUNK_BYTES
            && let Some((_, record)) = input.next_frame()
        {
            self.frames.push(record);
        }
        self.fraction_read = input.fraction_read().unwrap_or(0.0);
    }
}
