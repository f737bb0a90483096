//! Sends through several ports at once. All frames for one QP take the same one, and so stay in order.

use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};
use std::thread::{self, JoinHandle};

use ibraw_packets::headers::{Bth, Eth, EtherType, IpProtocol, Ipv4, ROCE_PORT, Udp};
use ibraw_packets::{Batch, Link, Packet, Record};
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
            let qp = plain_qp(record).unwrap_or_else(|| dissected_qp(record));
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

/// The QP of an untagged RoCE v2 frame over IPv4. All threads wait for the one that deals the
/// frames out, so it spares itself the dissector.
#[inline]
fn plain_qp(frame: Record<'_>) -> Option<u32> {
    const UDP_AT: usize = Eth::SIZE + Ipv4::SIZE;
    let bth = Bth::view(frame.bytes.get(UDP_AT + Udp::SIZE..)?)?;
    let ip = Ipv4::view(&frame.bytes[Eth::SIZE..])?;
    let is_plain = frame.link == Link::ETHERNET
        && Eth::view(frame.bytes)?.r#type() == EtherType::IPV4
        && usize::from(ip.ihl()) * 4 == Ipv4::SIZE
        && (ip.proto(), ip.frag_offset()) == (IpProtocol::UDP, 0)
        && Udp::view(&frame.bytes[UDP_AT..])?.dport() == ROCE_PORT;
    is_plain.then(|| bth.dest_qp())
}

fn dissected_qp(frame: Record<'_>) -> u32 {
    Packet::with(frame, |packet| packet.bth().map_or(0, Bth::dest_qp))
}

#[cfg(test)]
mod tests {
    use super::{dissected_qp, plain_qp};

    #[test]
    fn the_short_cut_finds_the_dissectors_qp_or_none() {
        let others = [
            "vlan.id=1",
            "ip.flow=1",
            "wire=roce1",
            "wire=ib",
            "link=raw-ip",
            "vxlan.vni=1",
            "ip_options=hex:01010101",
            "ip.frag_offset=1",
            "ip.proto=6",
            "udp.dport=53",
            "truncate=53",
        ];
        for carrier in ["", "ip.ttl=1 fcs=ok"].into_iter().chain(others) {
            let line = format!("rc-send bth.dest_qp=0x123456 payload=count:64 {carrier}");
            let frames = ibraw_packets::language::build(&line).unwrap();
            let frame = frames.get(0).unwrap();
            let expected = (!others.contains(&carrier)).then(|| dissected_qp(frame));
            assert_eq!(plain_qp(frame), expected, "{carrier}");
        }
    }
}
