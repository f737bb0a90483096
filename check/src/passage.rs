//! What a bridge did to a frame after it recorded it.
//!
//! Such a recording is read as the requester saw the traffic. A request that was dropped was sent
//! all the same, and a response that was dropped never came.

use ibraw_packets::Packet;
use ibraw_packets::edit::FaultAction;
use ibraw_packets::headers::Bth;

use crate::reporter::Reporter;
use crate::{Rule, congestion};

/// What a bridge did to a frame after it recorded it. By default the frame passed untouched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Passage {
    /// What a fault did.
    pub fault: Option<FaultAction>,
    /// Whether it found the queue full.
    pub overflowed: bool,
    /// Whether the queue gave it an ECN mark.
    pub marked: bool,
}

impl Passage {
    fn is_lost(self) -> bool {
        self.overflowed || self.fault == Some(FaultAction::Drop)
    }

    /// Whether it is a response that its requester never had.
    pub(crate) fn hides(self, packet: &Packet<'_>) -> bool {
        self.is_lost() && packet.operation().is_some_and(|operation| operation.is_response())
    }

    pub(crate) fn report(self, packet: &Packet<'_>, out: &mut Reporter<'_>) {
        let psn = packet.bth().map(Bth::psn);
        if let Some(psn) = psn.filter(|_| self.marked && congestion::mark(packet).is_none()) {
            congestion::count_bridge_mark(psn, out);
        }
        let deed = match self.fault {
            _ if self.overflowed => "had no room in its queue for",
            Some(FaultAction::Drop) => "dropped",
            Some(FaultAction::Duplicate) => "duplicated",
            Some(FaultAction::Swap | FaultAction::Hold) => "held back",
            Some(FaultAction::Delay) => "delayed",
            Some(_) => "altered",
            None => return,
        };
        out.tally(Rule::BridgeFault, |tally| tally.lost_in_bridge += u64::from(self.is_lost()));
        let psn = psn.map(|psn| format!(", PSN {psn}")).unwrap_or_default();
        out.report(
            Rule::BridgeFault,
            format_args!("the bridge {deed} this {}{psn}", packet.kind()),
        );
    }
}
