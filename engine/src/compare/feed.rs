//! One capture's frames on their way to the comparer. A thread reads a file ahead.

use std::mem;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::Scope;

use ibraw_check::compare::Digest;
use ibraw_packets::{Filter, Packet};

use crate::Input;

const DIGEST_FRAMES: usize = 1024;
/// The digests that a thread can fill before the comparer gives one back.
const DIGESTS_AHEAD: usize = 4;

pub(super) struct Feed<'a> {
    pub(super) digest: Digest,
    source: Source<'a>,
}

enum Source<'a> {
    /// A thread that waits for a pipe could not be stopped, so the caller reads it.
    Stream(&'a mut Input, Option<&'a Filter>),
    Thread {
        filled: Receiver<Digest>,
        emptied: Sender<Digest>,
    },
}

impl<'a> Feed<'a> {
    pub(super) fn new(
        input: &'a mut Input,
        filter: Option<&'a Filter>,
        scope: &'a Scope<'a, '_>,
    ) -> Self {
        let digest = Digest::default();
        if input.fraction_read().is_none() {
            return Self { digest, source: Source::Stream(input, filter) };
        }
        let ((send, filled), (emptied, returned)) = (channel(), channel());
        scope.spawn(move || {
            let fresh = std::iter::repeat_with(Digest::default).take(DIGESTS_AHEAD);
            for mut digest in fresh.chain(returned) {
                let added = fill(&mut digest, input, filter, DIGEST_FRAMES);
                if send.send(digest).is_err() || added < DIGEST_FRAMES {
                    break;
                }
            }
        });
        Self { digest, source: Source::Thread { filled, emptied } }
    }

    /// Gets more frames. False at the capture's end.
    pub(super) fn refill(&mut self) -> bool {
        match &mut self.source {
            Source::Stream(input, filter) => fill(&mut self.digest, input, *filter, 1) > 0,
            Source::Thread { filled, emptied } => {
                let Ok(next) = filled.recv() else { return false };
                // The thread may have ended.
                _ = emptied.send(mem::replace(&mut self.digest, next));
                true
            }
        }
    }
}

/// Adds up to `count` frames, and says how many there were.
fn fill(digest: &mut Digest, input: &mut Input, filter: Option<&Filter>, count: usize) -> usize {
    for added in 0..count {
        let Some((number, record)) = input.next_frame() else { return added };
        Packet::with(record, |packet| match filter {
            Some(filter) if !filter.matches(number, packet) => digest.skip(record.time),
            _ => digest.push(number, packet),
        });
    }
    count
}
