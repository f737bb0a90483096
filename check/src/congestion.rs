//! ECN marks, CNPs and pause frames.
//!
//! A congested link gives millions of these. All are counted, and the first, tenth, hundredth and
//! so on become findings.

use ibraw_packets::headers::{Bth, Ipv4, Ipv6, Operation, Pause, Pfc};
use ibraw_packets::{Kind, Packet, Stop};

use crate::Rule;
use crate::reporter::Reporter;

/// The ECN code point that a congested switch sets.
pub(crate) const CONGESTION_EXPERIENCED: u8 = 3;

#[derive(Debug, Default)]
pub(crate) struct Congestion {
    /// Whether any data has passed. Without any, a CNP or a PAUSE slows nothing that we follow.
    has_data: bool,
}

impl Congestion {
    pub(crate) fn transport(&mut self, packet: &Packet<'_>, bth: &Bth, out: &mut Reporter<'_>) {
        count_mark(packet, bth, out);
        let is_cnp = is_cnp(bth);
        self.has_data |= !is_cnp;
        if (is_cnp || bth.becn()) && out.wants(Rule::Cnp) {
            out.summary.cnps += 1;
            if self.has_data {
                let signal = if is_cnp { "a CNP" } else { "BECN" };
                let message = format_args!("{signal} tells QP {:#x} to slow down", bth.dest_qp());
                report(Rule::Cnp, message, out);
            }
        }
    }

    /// A second recording of a packet. A switch may have marked it between the two.
    pub(crate) fn copy(&self, packet: &Packet<'_>, bth: &Bth, out: &mut Reporter<'_>) {
        if out.recall.and_then(|(_, recall)| recall.earlier).is_some_and(|first| !first.is_marked) {
            count_mark(packet, bth, out);
        }
    }

    /// Stands for [`Self::transport`] on a packet that tells of no congestion.
    #[inline]
    pub(crate) fn plain_data(&mut self) {
        self.has_data = true;
    }

    pub(crate) fn flow_control(&self, packet: &Packet<'_>, out: &mut Reporter<'_>) {
        if let Some(stop @ Stop::Short { .. }) = packet.stop() {
            return out.report(Rule::BadLength, format_args!("the frame is too short: {stop}"));
        }
        let pauses = pauses(packet);
        if pauses.is_empty() || !out.wants(Rule::PfcPause) {
            return;
        }
        out.summary.pauses += 1;
        if self.has_data || packet.kind() == Kind::Pfc {
            report(Rule::PfcPause, pauses, out);
        }
    }
}

/// Where a switch has marked a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Marked {
    Fecn,
    Ip,
    /// The fabric under an overlay marks only the tunnel's header.
    OuterIp,
}

#[inline(always)]
pub(crate) fn mark(packet: &Packet<'_>) -> Option<Marked> {
    let ecn = packet.header::<Ipv4>().map(Ipv4::ecn).or_else(|| packet.get(Ipv6::ECN));
    if packet.bth().is_some_and(Bth::fecn) {
        Some(Marked::Fecn)
    } else if ecn == Some(CONGESTION_EXPERIENCED) {
        Some(Marked::Ip)
    } else {
        (packet.is_tunnelled() && has_outer_mark(packet)).then_some(Marked::OuterIp)
    }
}

fn has_outer_mark(packet: &Packet<'_>) -> bool {
    packet.outer_ecn() == Some(CONGESTION_EXPERIENCED)
}

/// A bridge marked the packet after it recorded it.
pub(crate) fn count_bridge_mark(psn: u32, out: &mut Reporter<'_>) {
    if out.wants(Rule::Ecn) {
        out.summary.ecn_marks += 1;
        let message = format_args!("the bridge marked PSN {psn} with ECN congestion experienced");
        report(Rule::Ecn, message, out);
    }
}

fn count_mark(packet: &Packet<'_>, bth: &Bth, out: &mut Reporter<'_>) {
    let Some(mark) = mark(packet).filter(|_| out.wants(Rule::Ecn)) else { return };
    out.summary.ecn_marks += 1;
    let how = match mark {
        Marked::Fecn => "FECN",
        Marked::Ip => "ECN congestion experienced",
        Marked::OuterIp => "ECN congestion experienced, on the tunnel's outer header",
    };
    let message = format_args!("a switch marked PSN {} with {how}", bth.psn());
    // A filter on `ip.ecn` does not find these, so the report lists more of them.
    if mark == Marked::OuterIp && out.summary.ecn_marks < 10 {
        out.report(Rule::Ecn, message);
    } else {
        report(Rule::Ecn, message, out);
    }
}

/// Whether the packet tells its receiver to slow down.
#[inline(always)]
pub(crate) fn is_notification(bth: &Bth) -> bool {
    is_cnp(bth) || bth.becn()
}

#[inline(always)]
fn is_cnp(bth: &Bth) -> bool {
    bth.opcode().operation() == Some(Operation::Cnp)
}

pub(crate) fn is_pause(packet: &Packet<'_>) -> bool {
    matches!(packet.kind(), Kind::Pfc | Kind::Pause) && !pauses(packet).is_empty()
}

/// What a flow control frame stops. One with no quanta only lets traffic resume.
fn pauses(packet: &Packet<'_>) -> Pauses {
    let mut pauses = Pauses { link: packet.get(Pause::QUANTA).unwrap_or(0), priorities: [0; 8] };
    if let Some(pfc) = packet.header::<Pfc>() {
        let quanta = pfc.quanta();
        pauses.priorities = std::array::from_fn(|priority| {
            quanta[priority] * u16::from(pfc.enable() >> priority & 1)
        });
    }
    pauses
}

struct Pauses {
    link: u16,
    priorities: [u16; 8],
}

impl Pauses {
    fn is_empty(&self) -> bool {
        self.link == 0 && self.priorities == [0; 8]
    }
}

impl std::fmt::Display for Pauses {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.link > 0 {
            return write!(out, "PAUSE stops the link for {} quanta", self.link);
        }
        let stopped = self.priorities.iter().enumerate().filter(|(_, quanta)| **quanta > 0);
        let stopped: Vec<String> = stopped
            .map(|(priority, quanta)| format!("priority {priority} for {quanta} quanta"))
            .collect();
        write!(out, "PFC pauses {}", stopped.join(", "))
    }
}

fn report(rule: Rule, message: impl std::fmt::Display, out: &mut Reporter<'_>) {
    let count = out.summary.count(rule);
    if out.summary.total(rule).findings == 0 {
        out.report(rule, message);
    } else if 10u64.pow(count.ilog10()) == count {
        out.report(rule, format_args!("{message}; that makes {count} so far"));
    }
}
