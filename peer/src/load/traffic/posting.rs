//! Which QP posts what, and when.

use std::ops::Range;

use ibraw_packets::{Psn, Timestamp};

use super::{Owed, Purpose, Traffic, pattern};
use crate::load::{LoadConfig, LoadFailure, Problem, Workload};
use crate::region::Span;
use crate::units::packet_count;
use crate::{Region, WorkRequest, rping};

impl Traffic {
    /// Fills each QP's depth, in turns, so that a small total is shared too.
    pub(in crate::load) fn start(&mut self, now: Timestamp) -> Result<(), LoadFailure> {
        let (depth, streams) = (self.config.depth(), self.streams.len());
        (0..depth).flat_map(|_| 0..streams).try_for_each(|index| self.offer_turn(now, index))
    }

    /// Lets a stream begin one more message, as soon as its region has room.
    pub(super) fn offer_turn(&mut self, now: Timestamp, index: usize) -> Result<(), LoadFailure> {
        let place = self.streams[index].area;
        self.areas[place].waiting.push_back(index as u32);
        while !(self.reads_back() && self.areas[place].free_slots.is_empty())
            && let Some(next) = self.areas[place].waiting.pop_front()
        {
            self.begin_message(now, next as usize)?;
        }
        Ok(())
    }

    /// Does nothing if the load has reached its end.
    fn begin_message(&mut self, now: Timestamp, index: usize) -> Result<(), LoadFailure> {
        let LoadConfig { workload, size, count, total, verify, .. } = self.config;
        let left = total.map_or(u64::MAX, |total| total.saturating_sub(self.begun_bytes));
        let stream = &mut self.streams[index];
        if self.is_stopping || left == 0 || count == Some(stream.begun) {
            return Ok(());
        }
        let is_divisible = !workload.is_atomic() && workload != Workload::Rping;
        let len = if is_divisible { left.min(size.into()) as usize } else { size as usize };
        let (serial, place) = (self.begun, stream.area);
        stream.begun += 1;
        self.begun += 1;
        self.begun_bytes += len as u64;

        let area = &mut self.areas[place];
        let slot = area.free_slots.pop_front().map_or(serial % area.slots.max(1), u64::from);
        let (va, rkey) = (area.va.wrapping_add(slot * u64::from(size)), area.rkey);
        let data = pattern(serial, len);
        let request = match workload {
            Workload::Write => WorkRequest::write(data.clone(), va, rkey),
            Workload::Read if verify => {
                WorkRequest::read_and_compare(pattern(self.read_shift(place, slot), len), va, rkey)
            }
            Workload::Read => WorkRequest::read(0..len, va, rkey),
            Workload::Send => WorkRequest::send(data.clone()),
            Workload::Rping => return self.begin_ping(now, index),
            Workload::FetchAdd | Workload::CmpSwap => {
                let counter = &mut self.counters[stream.counter];
                let value = counter.initial.wrapping_add(counter.posted);
                counter.posted += 1;
                match workload {
                    Workload::FetchAdd => WorkRequest::fetch_add(counter.va, rkey, 1),
                    _ => WorkRequest::cmp_swap(counter.va, rkey, value, value.wrapping_add(1)),
                }
            }
        };
        let psn = self.post(index, request, Purpose::Message)?;
        if self.reads_back() {
            let purpose = Purpose::ReadBack { slot: slot as u32, written: psn };
            self.post(index, WorkRequest::read_and_compare(data, va, rkey), purpose)?;
        } else if workload == Workload::Send && verify {
            self.await_reply(index, Owed::Echo { psn, data });
        }
        Ok(())
    }

    /// Where a stream's text lies in the own memory, and where the server is to put its copy.
    pub(super) fn ping_buffers(&self, index: usize) -> [Range<usize>; 2] {
        let size = self.config.size as usize;
        [2 * index, 2 * index + 1].map(|place| place * size..(place + 1) * size)
    }

    fn begin_ping(&mut self, now: Timestamp, index: usize) -> Result<(), LoadFailure> {
        let [text, copy] = self.ping_buffers(index);
        let memory = self.requester.memory_mut();
        rping::write_text(self.streams[index].begun - 1, &mut memory[text.clone()]);
        memory[copy].fill(u8::MAX);
        let psn = self.advertise(index, text)?;
        self.await_reply(index, Owed::PingRead { psn, started: now });
        Ok(())
    }

    pub(super) fn advertise(
        &mut self,
        index: usize,
        buffer: Range<usize>,
    ) -> Result<Psn, LoadFailure> {
        let (va, len) = (Region::DEFAULT_VA + buffer.start as u64, buffer.len() as u32);
        let message = rping::advertisement(Span { va, rkey: Region::DEFAULT_RKEY, len });
        self.post(index, WorkRequest::send(message), Purpose::Support)
    }

    pub(super) fn await_reply(&mut self, index: usize, owed: Owed) {
        self.streams[index].owed.push_back(owed);
        self.owed += 1;
    }

    /// Returns the request's first PSN.
    pub(super) fn post(
        &mut self,
        index: usize,
        request: WorkRequest,
        purpose: Purpose,
    ) -> Result<Psn, LoadFailure> {
        let (stream, packets) =
            (&mut self.streams[index], packet_count(request.len(), self.config.qp.mtu));
        let psn = stream.next_psn;
        match self.requester.post(stream.summary.qpn, request) {
            Ok(()) => {}
            // Its completions or its event tell why, and they are still to be read.
            Err(error) if error.kind() == crate::ErrorKind::QpNotReady => return Ok(psn),
            Err(error) => return Err(self.failure(index, None, Problem::Unusable(error))),
        }
        stream.next_psn += packets;
        stream.posted.push_back(purpose);
        self.posted += 1;
        Ok(psn)
    }
}
