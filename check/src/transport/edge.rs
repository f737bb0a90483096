//! How one request's PSN follows from another's.

use ibraw_packets::headers::Operation;

use super::message::Message;
use super::mtu::Mtus;
use super::segment::{Extent, Segment};

/// A request, as much of it as decides what may come next.
#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    pub(super) psn: i64,
    /// What it reads; empty for any other request.
    pub(super) read: Extent,
    pub(super) message: Message,
}

/// Where a request stands to an [`Edge`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Next,
    /// The PSNs from this one up to the request's own are missing.
    Skip(i64),
    /// It, or part of the READ that it is, has been asked before.
    Back,
    /// It is among the PSNs of the edge's READ, which takes at least this many.
    Overlap(i64),
}

/// The MTUs by which READs are counted.
#[derive(Clone, Copy, Debug)]
pub(super) struct MtuCandidates {
    /// Those that the payloads of both directions allow.
    pub(super) possible: Mtus,
    /// Those that also fit the spacing of earlier READs. Loss widens a spacing, so this is only a
    /// belief.
    pub(super) likely: Mtus,
}

impl Edge {
    /// The length of a READ whose RETH was snapped off.
    const UNKNOWN_LEN: u32 = u32::MAX;

    /// The place just before `psn`.
    pub(super) fn before(psn: i64, message: Message) -> Self {
        Self { psn: psn - 1, read: Extent::default(), message }
    }

    #[inline]
    pub(super) fn of(segment: &Segment, psn: i64, message: Message) -> Self {
        let read = match segment.operation {
            Operation::ReadRequest => {
                segment.extent.unwrap_or(Extent { len: Self::UNKNOWN_LEN, end: 0 })
            }
            _ => Extent::default(),
        };
        Self { psn, read, message }
    }

    /// The PSN after the last that this request may take.
    #[inline]
    pub(super) fn end(&self, mtus: Mtus) -> i64 {
        self.psn + mtus.widest_span(self.read.len)
    }

    #[inline]
    pub(super) fn step(&self, segment: &Segment, psn: i64, candidates: &mut MtuCandidates) -> Step {
        match psn - self.psn {
            ..=0 => Step::Back,
            ahead if self.read.len > Mtus::SMALLEST => {
                self.step_over_read(segment, ahead, candidates)
            }
            1 => Step::Next,
            _ => Step::Skip(self.psn + 1),
        }
    }

    fn step_over_read(
        &self,
        segment: &Segment,
        ahead: i64,
        candidates: &mut MtuCandidates,
    ) -> Step {
        let len = self.read.len;
        if len == Self::UNKNOWN_LEN {
            return Step::Next;
        }
        let read = segment.extent.filter(|_| segment.operation == Operation::ReadRequest);
        if let Some(mtu) =
            read.and_then(|rest| self.mtu_of_reissue(rest, ahead, candidates.possible))
        {
            candidates.likely = mtu;
            return Step::Back;
        }
        let likely = candidates.possible.preferring(candidates.likely);
        // Only a message's first packet can follow a READ, so a spacing that fits may be chance.
        if !segment.position.starts()
            && let Some(span) =
                likely.spans(len).chain(candidates.possible.spans(len)).find(|span| *span < ahead)
        {
            return Step::Skip(self.psn + span);
        }
        if let Some(fitting) = likely.spanning(len, ahead) {
            candidates.likely = fitting;
            return Step::Next;
        }
        if let Some(span) = likely.spans(len).find(|span| *span < ahead) {
            return Step::Skip(self.psn + span);
        }
        let narrowest = candidates.possible.spans(len).last().unwrap_or(1);
        if narrowest <= ahead {
            // The spacing that we believed in had a loss in it.
            candidates.likely = candidates.possible.spanning(len, ahead).unwrap_or(Mtus::ALL);
            return Step::Next;
        }
        // A requester may also ask again for only some of what it lacks.
        let is_part = read.is_some_and(|part| {
            part.len < len && self.read.end.wrapping_sub(part.end) < len - part.len
        });
        if is_part { Step::Back } else { Step::Overlap(narrowest) }
    }

    /// The MTU under which `rest` is this READ without its first `ahead` packets.
    fn mtu_of_reissue(&self, rest: Extent, ahead: i64, possible: Mtus) -> Option<Mtus> {
        let done = self.read.len.checked_sub(rest.len).filter(|_| rest.end == self.read.end)?;
        let packets = u32::try_from(ahead).ok().filter(|packets| done.is_multiple_of(*packets))?;
        possible.and(Mtus::exactly(done / packets)).filter(|_| rest.len > 0)
    }
}
