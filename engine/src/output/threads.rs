//! Sends through several ports at once. All frames for one QP take the same one, and so stay in order.

use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};
use std::thread::{self, JoinHandle};

use ibraw_packets::headers::Bth;
use ibraw_packets::{Batch, Packet, PlainRoce, Record};
use ibraw_rawqp::Port;

use super::{Outlets, Requests, Sender};
use crate::{Error, Result};

/// Batches that may wait for each thread.
const BACKLOG: usize = 8;
/// QPs share this many slots, each of which goes to the next thread in turn when it is first used.
const SLOTS: usize = 4093;

pub(super) struct Threads {
    /// The calling thread sends its own share.
    own: Box<dyn Port>,
    workers: Vec<Worker>,
    /// One for each thread, the caller's first.
    shares: Vec<Batch>,
    slots: Vec<Option<usize>>,
    slots_used: usize,
    spare: Receiver<Batch>,
}

struct Worker {
    queue: SyncSender<Batch>,
    thread: JoinHandle<Result<(), ibraw_rawqp::Error>>,
}

impl Threads {
    /// `ports` is not empty.
    pub(super) fn new(mut ports: Vec<Box<dyn Port>>) -> Result<Self> {
        let shares = vec![Batch::new(); ports.len()];
        let own = ports.remove(0);
        let (give_back, spare) = channel();
        let spawn = |mut port: Box<dyn Port>| {
            let (queue, batches) = sync_channel::<Batch>(BACKLOG);
            let give_back = give_back.clone();
            let thread = thread::Builder::new().spawn(move || {
                for mut batch in batches {
                    port.as_mut().send(&batch)?;
                    batch.clear();
                    // The caller may have failed and gone.
                    let _ = give_back.send(batch);
                }
                port.flush()
            });
            let thread = thread.map_err(Error::Thread)?;
            Ok(Worker { queue, thread })
        };
        Ok(Self {
            own,
            workers: ports.into_iter().map(spawn).collect::<Result<_>>()?,
            shares,
            slots: vec![None; SLOTS],
            slots_used: 0,
            spare,
        })
    }

    fn join(&mut self) -> Result<()> {
        self.workers.drain(..).try_for_each(|Worker { queue, thread }| {
            drop(queue);
            Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)
        })
    }
}

impl Sender for Threads {
    fn port(&mut self) -> &mut dyn Port {
        self.own.as_mut()
    }

    fn send(&mut self, frames: &Batch, _: &mut Outlets) -> Result<()> {
        for record in frames.iter() {
            let qp = dest_qp(record);
            let thread = *self.slots[qp as usize % SLOTS].get_or_insert_with(|| {
                self.slots_used += 1;
                (self.slots_used - 1) % self.shares.len()
            });
            self.shares[thread].push(record);
        }
        let busy =
            self.workers.iter().zip(&mut self.shares[1..]).filter(|(_, share)| !share.is_empty());
        let handed = busy.map(|(worker, share)| {
            worker.queue.send(std::mem::replace(share, self.spare.try_recv().unwrap_or_default()))
        });
        if handed.collect::<Result<(), _>>().is_err() {
            // A thread stops early only with an error.
            return self.join();
        }
        self.own.as_mut().send(&self.shares[0])?;
        self.shares[0].clear();
        Ok(())
    }

    fn finish(&mut self, outlets: &mut Outlets) -> Result<Option<Requests>> {
        self.join()?;
        self.own.finish(outlets)
    }
}

/// All threads wait for the one that deals the frames out, so it spares itself the dissector.
#[inline]
fn dest_qp(frame: Record<'_>) -> u32 {
    let dissected = || Packet::with(frame, |packet| packet.bth());
    PlainRoce::of(frame).map(|plain| plain.bth()).or_else(dissected).map_or(0, Bth::dest_qp)
}
