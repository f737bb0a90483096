//! What stands between a port and the QPs of a responder or a load: faults in both directions,
//! and the answers to ARP and neighbour discovery.

use ibraw_packets::{Batch, Direction, Packet, Participant, Record, Timestamp};
use ibraw_peer::load::Load;
use ibraw_peer::{NeighbourResponder, Outcome, Peer, Treatment};

use super::faults::{self, ResponderFaults};
use crate::{Event, FaultStage, Faulty, Job, Result};

/// A participant that lets a fault decide about each frame before its QP acts on it.
pub(crate) trait Treatable: Participant {
    fn receive_treated(
        &mut self,
        now: Timestamp,
        frame: Record<'_>,
        out: &mut Batch,
        treat: impl FnOnce(&Packet<'_>) -> Treatment,
    ) -> Outcome;
}

impl Treatable for Peer {
    fn receive_treated(
        &mut self,
        now: Timestamp,
        frame: Record<'_>,
        out: &mut Batch,
        treat: impl FnOnce(&Packet<'_>) -> Treatment,
    ) -> Outcome {
        self.receive_with(now, frame, out, treat)
    }
}

impl Treatable for Load {
    fn receive_treated(
        &mut self,
        now: Timestamp,
        frame: Record<'_>,
        out: &mut Batch,
        treat: impl FnOnce(&Packet<'_>) -> Treatment,
    ) -> Outcome {
        self.receive_with(now, frame, out, treat)
    }
}

#[derive(Debug)]
pub(crate) struct Endpoint<P> {
    pub(crate) qps: Faulty<P>,
    incoming: ResponderFaults,
    pub(crate) neighbours: Option<NeighbourResponder>,
}

impl<P: Treatable> Endpoint<P> {
    pub(crate) fn new(qps: P, mut faults: ResponderFaults) -> Self {
        let stage = FaultStage::new(std::mem::take(&mut faults.outgoing)).only(faults::is_rc);
        Self { qps: Faulty::new(qps, stage), incoming: faults, neighbours: None }
    }

    #[inline]
    pub(crate) fn receive(
        &mut self,
        now: Timestamp,
        mut frame: Record<'_>,
        out: &mut Batch,
    ) -> Outcome {
        let before = out.len();
        frame.direction = Some(Direction::Inbound);
        self.qps.stage.observe(frame);
        let outcome = self.qps.act(now, out, |qps, out| {
            qps.receive_treated(now, frame, out, |packet| self.incoming.treat(packet))
        });
        self.incoming.observe(out.iter().skip(before));
        let is_answered = outcome == Outcome::Foreign
            && self.neighbours.as_ref().is_some_and(|it| it.answer(now, frame, out));
        if is_answered { Outcome::Served } else { outcome }
    }

    pub(crate) fn advance(&mut self, now: Timestamp, out: &mut Batch) {
        let before = out.len();
        self.qps.advance(now, out);
        self.incoming.observe(out.iter().skip(before));
    }

    /// Tells `job` of faults that did less, or more, than was asked. Fails if an edit did.
    pub(crate) fn report(&mut self, job: &Job) -> Result<()> {
        self.incoming.unused_incoming().for_each(|fault| job.emit(Event::UnmetFault(fault)));
        self.qps.stage.report(job)
    }
}
