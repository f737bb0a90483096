//! Answers that wait for the wire, in the order of their requests.
//!
//! A READ's data is taken as it is sent, so a long one needs no memory. A later WRITE may then
//! show in it, as the specification allows unless the requester sets a fence.

use std::collections::VecDeque;
use std::ops::Range;

use ibraw_packets::Psn;
use ibraw_packets::headers::{Opcode, Syndrome};

use super::framer::Outgoing;
use crate::limits::MAX_QUEUED_REPLIES;
use crate::units::packet_count;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Reply {
    Ack(Syndrome),
    Atomic(u64),
    Read { rest: Range<usize>, started: bool },
}

impl Reply {
    pub(super) fn read(range: Range<usize>) -> Self {
        Self::Read { rest: range, started: false }
    }
}

#[derive(Debug)]
struct Queued {
    /// Of the next packet.
    psn: Psn,
    msn: Psn,
    reply: Reply,
}

#[derive(Debug)]
pub(super) struct Replies {
    remote_qpn: u32,
    mtu: u16,
    queue: VecDeque<Queued>,
}

impl Replies {
    pub(super) fn new(remote_qpn: u32, mtu: u16) -> Self {
        Self { remote_qpn, mtu, queue: VecDeque::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.queue.len() >= MAX_QUEUED_REPLIES
    }

    /// An ACK replaces one that is just before it, since it covers that too.
    pub(super) fn push(&mut self, psn: Psn, msn: Psn, reply: Reply) {
        if reply == Reply::Ack(Syndrome::ACK) {
            self.queue.pop_back_if(|last| last.reply == reply);
        }
        self.queue.push_back(Queued { psn, msn, reply });
    }

    /// Forgets the answers that reach `psn` or beyond: the requester has gone back to it.
    pub(super) fn cancel_from(&mut self, psn: Psn) {
        self.queue.retain(|queued| {
            let packets = match &queued.reply {
                Reply::Read { rest, .. } => packet_count(rest.len(), self.mtu),
                _ => 1,
            };
            (queued.psn + (packets - 1)).is_before(psn)
        });
    }

    /// Sends up to `quota` packets, and returns how many.
    pub(super) fn send(
        &mut self,
        quota: usize,
        memory: &[u8],
        mut send: impl FnMut(&Outgoing<'_>),
    ) -> usize {
        for count in 0..quota {
            let Some(Queued { psn, msn, reply }) = self.queue.front_mut() else { return count };
            let mut packet = Outgoing::new(Opcode::RC_ACK, self.remote_qpn, *psn);
            packet.msn = *msn;
            let mut finished = true;
            match reply {
                Reply::Ack(syndrome) => packet.syndrome = *syndrome,
                Reply::Atomic(original) => {
                    (packet.opcode, packet.original) = (Opcode::RC_ATOMIC_ACK, *original);
                }
                Reply::Read { rest, started } => {
                    let end = rest.end.min(rest.start + usize::from(self.mtu));
                    finished = end == rest.end;
                    packet.opcode = read_response(*started, finished);
                    packet.payload = &memory[rest.start..end];
                    (rest.start, *started, *psn) = (end, true, *psn + 1);
                }
            }
            send(&packet);
            if finished {
                self.queue.pop_front();
            }
        }
        quota
    }
}

fn read_response(started: bool, finished: bool) -> Opcode {
    match (started, finished) {
        (false, true) => Opcode::RC_READ_RESPONSE_ONLY,
        (false, false) => Opcode::RC_READ_RESPONSE_FIRST,
        (true, false) => Opcode::RC_READ_RESPONSE_MIDDLE,
        (true, true) => Opcode::RC_READ_RESPONSE_LAST,
    }
}
