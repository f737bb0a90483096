//! The part of a check that needs no other frame, so that other threads can do it ahead.

use ibraw_packets::headers::MULTICAST_QP;
use ibraw_packets::{Batch, Kind, Packet};

use crate::address::Hosts;
use crate::recorder::{Length, Sighting};
use crate::transport::Arrival;
use crate::{congestion, frame};

/// The work on a batch of frames that needs no other frame, CRCs above all. Other threads can do
/// it ahead, and hand it to [`Checker::check_screened`](crate::Checker::check_screened).
#[derive(Debug, Default)]
pub struct Screening {
    /// `None` for a frame that is not RDMA.
    pub(crate) frames: Vec<Option<Screened>>,
}

impl Screening {
    /// Replaces the results with those of `frames`.
    pub fn screen(&mut self, frames: &Batch) {
        self.frames.clear();
        self.frames.extend(frames.iter().map(|record| Packet::with(record, Screened::of)));
    }
}

/// What an RDMA frame shows by itself.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Screened {
    pub(crate) length: Length,
    pub(crate) sighting: Option<Sighting>,
    /// All that the rules need, if the frame has no finding and only concerns its connection. Any
    /// other frame is dissected again in its turn.
    pub(crate) arrival: Option<Arrival>,
}

impl Screened {
    #[inline(always)]
    pub(crate) fn of(packet: &Packet<'_>) -> Option<Self> {
        packet.wire()?;
        let mut screened = Self { length: Length::of(packet), sighting: None, arrival: None };
        let (Some(hosts), Some(bth)) = (Hosts::of(packet), packet.bth()) else {
            return Some(screened);
        };
        let inspected = frame::screen(packet);
        let is_sound = inspected.soundness == frame::Soundness::Sound;
        let sighting = Sighting::of(packet, hosts, bth, inspected.icrc, is_sound);
        screened.sighting = Some(sighting).filter(|_| !packet.record().reconstructed);
        let is_ordinary = !inspected.has_remarks
            && !matches!(packet.kind(), Kind::Mad(_))
            && bth.dest_qp() != MULTICAST_QP
            && !sighting.is_marked
            && !congestion::is_notification(bth);
        if is_ordinary {
            screened.arrival = Arrival::of(packet, hosts, bth);
        }
        Some(screened)
    }
}
