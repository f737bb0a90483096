//! What each completion and each message of the peer proves.

use ibraw_packets::{Psn, Timestamp};

use super::{Owed, Purpose, Traffic};
use crate::load::{LoadConfig, LoadFailure, Problem, Workload};
use crate::units::{ATOMIC_SIZE, packet_count};
use crate::{Completion, Status};

impl Traffic {
    /// Judges a completion, and posts what it makes room for.
    pub(in crate::load) fn complete(
        &mut self,
        now: Timestamp,
        done: &Completion,
    ) -> Result<(), LoadFailure> {
        let Some(index) = self.index_of(done.qpn) else { return Ok(()) };
        if done.incoming {
            return self.receive_message(now, index, done);
        }
        let stream = &mut self.streams[index];
        let Some(purpose) = stream.posted.pop_front() else { return Ok(()) };
        self.posted -= 1;
        stream.refused_since = None;
        let place = Some((done.psn, done.offset));
        match (done.status, purpose) {
            (Status::Success, _) => {}
            // The cause comes in another completion, or in an event.
            (Status::Flushed, _) => {
                stream.flushed_at = stream.flushed_at.or(place);
                return Ok(());
            }
            (Status::WrongData { expected, found }, Purpose::ReadBack { written, .. }) => {
                let problem = Problem::WrongByte { expected, found, returned_in: Some(done.psn) };
                return Err(self.failure(index, self.place_in(written, done.offset), problem));
            }
            (Status::WrongData { expected, found }, _) => {
                let problem = Problem::WrongByte { expected, found, returned_in: None };
                return Err(self.failure(index, place, problem));
            }
            (status, _) => return Err(self.failure(index, place, Problem::Request(status))),
        }
        let (counter, found) = (&mut self.counters[stream.counter], done.original.unwrap_or(0));
        let LoadConfig { workload, verify, .. } = self.config;
        match purpose {
            Purpose::Support => Ok(()),
            Purpose::FirstValue => {
                counter.initial = found;
                Ok(())
            }
            Purpose::FinalValue => {
                let bytes = counter.completed * u64::from(ATOMIC_SIZE);
                counter.check_sum(found).map_err(|problem| self.failure(index, place, problem))?;
                self.verified_bytes += bytes;
                Ok(())
            }
            Purpose::ReadBack { slot, .. } => {
                self.areas[stream.area].free_slots.push_back(slot);
                self.verified_bytes += done.buffer.len() as u64;
                self.offer_turn(now, index)
            }
            Purpose::Message => {
                if verify && workload.is_atomic() {
                    let checked = counter.check_value(found, &mut stream.floor);
                    checked.map_err(|problem| self.failure(index, place, problem))?;
                }
                let len = done.original.map_or(done.buffer.len() as u64, |_| ATOMIC_SIZE.into());
                self.count_message(index, len, done.started, done.finished);
                self.verified_bytes += if verify && workload == Workload::Read { len } else { 0 };
                let awaits_proof = verify && matches!(workload, Workload::Write | Workload::Send);
                if awaits_proof { Ok(()) } else { self.offer_turn(now, index) }
            }
        }
    }

    fn receive_message(
        &mut self,
        now: Timestamp,
        index: usize,
        message: &Completion,
    ) -> Result<(), LoadFailure> {
        let Some(owed) = self.streams[index].owed.pop_front() else {
            // A peer may echo what nobody verifies.
            let is_harmless = self.config.workload == Workload::Send && !self.config.verify;
            let failure =
                || self.failure(index, Some((message.psn, 0)), Problem::UnexpectedMessage);
            return if is_harmless { Ok(()) } else { Err(failure()) };
        };
        self.owed -= 1;
        let memory = self.requester.memory();
        match owed {
            Owed::Echo { psn, data } => {
                let (sent, echo) = (&memory[data], message.buffer.bytes(memory));
                self.compare(index, sent, echo, psn, Some(message.psn))?;
                self.verified_bytes += sent.len() as u64;
            }
            Owed::PingRead { started, .. } => {
                let [_, copy] = self.ping_buffers(index);
                let psn = self.advertise(index, copy)?;
                self.await_reply(index, Owed::PingWritten { psn, started });
                return Ok(());
            }
            Owed::PingWritten { started, .. } => {
                let [text, copy] = self.ping_buffers(index).map(|range| &memory[range]);
                // The server's WRITE came just before this message.
                let written = message.psn - packet_count(copy.len(), self.config.qp.mtu);
                self.compare(index, text, copy, written, None)?;
                self.verified_bytes += u64::from(self.config.size);
                self.count_message(index, self.config.size.into(), started, now);
            }
        }
        self.offer_turn(now, index)
    }

    /// `psn` is that of the message's first packet, and `echo_psn` that of its echo's.
    fn compare(
        &self,
        index: usize,
        sent: &[u8],
        returned: &[u8],
        psn: Psn,
        echo_psn: Option<Psn>,
    ) -> Result<(), LoadFailure> {
        let (offset, problem) = match Status::first_difference(sent, returned) {
            Some((offset, Status::WrongData { expected, found })) => {
                let returned_in = echo_psn.and_then(|it| self.place_in(it, offset)).map(|it| it.0);
                (offset, Problem::WrongByte { expected, found, returned_in })
            }
            _ if sent.len() != returned.len() => {
                let (expected, found) = (sent.len(), returned.len());
                (expected.min(found), Problem::WrongLength { expected, found })
            }
            _ => return Ok(()),
        };
        Err(self.failure(index, self.place_in(psn, offset), problem))
    }

    /// The place of a byte in the message that begins at `first`.
    fn place_in(&self, first: Psn, offset: usize) -> Option<(Psn, usize)> {
        Some((first + (offset / usize::from(self.config.qp.mtu)) as u32, offset))
    }

    fn count_message(&mut self, index: usize, len: u64, started: Timestamp, finished: Timestamp) {
        let summary = &mut self.streams[index].summary;
        (summary.messages, summary.bytes) = (summary.messages + 1, summary.bytes + len);
        (self.messages, self.bytes) = (self.messages + 1, self.bytes + len);
        if self.config.qp.transport.is_reliable() {
            // The histogram grows to fit, and takes any time that a clock can give.
            let _ = self.latency.record(finished.since(started).as_nanos() as u64);
        }
    }

    /// The failure of the first stream that the peer owes a message.
    pub(in crate::load) fn missing_reply(&self) -> Option<LoadFailure> {
        self.streams.iter().enumerate().find_map(|(index, stream)| {
            Some(self.failure(index, Some((stream.owed.front()?.psn(), 0)), Problem::NoReply))
        })
    }
}
