//! Holds a resent request against its earlier copy.

use ibraw_packets::headers::{Bth, Ipv4, Operation, Udp};
use ibraw_packets::{Packet, Record};

use super::Requests;
use crate::recorder::{Content, Sighting};
use crate::reporter::Reporter;
use crate::{Rule, Severity};

impl Requests {
    /// This stream's last transmission of the PSN in hand, if that is still remembered.
    pub(super) fn earlier_copy(&self, out: &Reporter<'_>) -> Option<Sighting> {
        out.recall?.1.earlier.filter(|earlier| earlier.time >= self.traffic.start)
    }

    /// Whether the capture surely has no earlier packet with the PSN in hand.
    pub(super) fn is_first_sighting(&self, out: &Reporter<'_>) -> bool {
        let is_remembered = |horizon| horizon < self.traffic.start;
        out.recall.is_some_and(|(_, recall)| recall.horizon.is_none_or(is_remembered))
            && self.earlier_copy(out).is_none()
    }

    /// `is_first_reissue` says that the earlier copy of a READ asked for all of it.
    pub(super) fn compare_resend(&self, is_first_reissue: bool, out: &mut Reporter<'_>) {
        let Some((record, recall)) = out.recall else { return };
        let Some(earlier) = self.earlier_copy(out) else {
            let is_forgotten = out.at.selected && !self.is_first_sighting(out);
            out.summary.scope.uncompared_resends += u64::from(is_forgotten);
            return;
        };
        let (then, now) = (&earlier.content, &recall.sighting.content);
        if then == now || !then.is_comparable_with(now) {
            return;
        }
        let (psn, changes) = (now.bth.psn(), changes(then, now, is_first_reissue));
        if !changes.is_empty() {
            let message = format!("PSN {psn} is resent with {}", changes.join(", "));
            out.report(Rule::RetransmitDiffers, message);
        } else if then.length == now.length && has_other_data(then, record) {
            let message = format_args!("PSN {psn} is resent with other data");
            out.report_as(Severity::Warning, Rule::RetransmitDiffers, message);
        }
    }
}

fn changes(then: &Content, now: &Content, is_first_reissue: bool) -> Vec<String> {
    let (old, new) = (then.bth.opcode(), now.bth.opcode());
    if old != new {
        return vec![format!("the opcode {new} for {old}")];
    }
    // A requester may ask again for only the part of a READ that it lacks.
    let has_other_length = match new.operation() {
        Some(Operation::ReadRequest) => is_first_reissue && now.length > then.length,
        _ => now.length != then.length,
    };
    [
        (now.address != then.address)
            .then(|| format!("the address {:#x} for {:#x}", now.address, then.address)),
        (now.key != then.key).then(|| format!("the key {:#x} for {:#x}", now.key, then.key)),
        has_other_length.then(|| format!("reth.len {} for {}", now.length, then.length)),
        (now.payload_len != then.payload_len)
            .then(|| format!("{} bytes of payload for {}", now.payload_len, then.payload_len)),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// No payload is kept, only its ICRC. So the resent frame is given the earlier one's values of the
/// fields that a sender may change, and must then have the same ICRC.
fn has_other_data(then: &Content, record: &Record<'_>) -> bool {
    let (packet, mut bytes) = (Packet::new(*record), record.bytes.to_vec());
    if let Some(ip) =
        packet.header_at::<Ipv4>().and_then(|(_, at)| Ipv4::view_mut(&mut bytes[at..]))
    {
        ip.set_id(then.ip_id);
    }
    if let Some(udp) = packet.header_at::<Udp>().and_then(|(_, at)| Udp::view_mut(&mut bytes[at..]))
    {
        udp.set_sport(then.source_port);
    }
    if let Some(bth) = packet.header_at::<Bth>().and_then(|(_, at)| Bth::view_mut(&mut bytes[at..]))
    {
        *bth = then.bth;
    }
    let icrc = Packet::from_bytes(record.link, &bytes).icrc_values().map(|icrc| icrc.expected);
    packet.icrc_values().is_some() && icrc.zip(then.icrc).is_some_and(|(now, then)| now != then)
}
