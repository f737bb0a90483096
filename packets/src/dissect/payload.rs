//! Headers at the start of a payload, which nothing in the packet itself announces.

use super::Packet;
use crate::layout::Layout;

impl Packet<'_> {
    /// The same packet, with the start of its payload read as these headers, one after the other.
    /// [`Self::data`] is then what follows them. `None` if the recorded payload is too short, or the
    /// packet has one of them already.
    pub fn with_payload_headers(&self, headers: &[&'static Layout]) -> Option<Self> {
        let size: usize = headers.iter().map(|layout| layout.size()).sum();
        let is_new = headers.iter().all(|layout| self.layers.find(layout, 0).is_none());
        if size > self.payload().len() || !is_new {
            return None;
        }
        let mut packet = self.clone();
        packet.data = self.payload.start;
        for layout in headers {
            packet.layers.push(layout, packet.data, 1, layout.size())?;
            packet.data += layout.size();
        }
        Some(packet)
    }
}

#[cfg(feature = "std")]
pub(crate) use rules::{PayloadRule, RULES};

#[cfg(feature = "std")]
mod rules {
    use crate::dissect::{Cursor, Packet};
    use crate::headers::{Bth, Opcode, Operation, Position};
    use crate::layout::Layout;
    use crate::mad::GSI_QP;
    use crate::registry::{self, AppendOnly, MAX_PAYLOAD_RULES};

    /// A `payload` line of a header file.
    pub(crate) struct PayloadRule {
        pub(crate) headers: Vec<&'static Layout>,
        /// The filter as it was written.
        pub(crate) condition: String,
        /// The filter. It sees the packet with the headers in place, so it can test their fields.
        pub(crate) applies: Box<dyn Fn(&Packet<'_>) -> bool + Send + Sync>,
    }

    pub(crate) static RULES: AppendOnly<PayloadRule, MAX_PAYLOAD_RULES> = AppendOnly::new();

    impl PayloadRule {
        pub(crate) fn repeats(&self, other: &Self) -> bool {
            self.headers == other.headers && self.condition == other.condition
        }

        pub(crate) fn register(self) {
            registry::PAYLOAD_RUNS.push(self.headers.clone().leak());
            RULES.push(self);
        }
    }

    impl Cursor<'_, '_> {
        /// Takes the headers of the first rule that applies, and returns whether one did.
        #[cold]
        pub(in crate::dissect) fn declared_payload(&mut self, bth: &Bth) -> bool {
            let packet = &*self.packet;
            let is_mad = bth.opcode() == Opcode::UD_SEND_ONLY && bth.dest_qp() <= GSI_QP;
            let starts_message = packet.operation().is_some_and(Operation::has_payload)
                && packet.position().is_some_and(Position::starts);
            if is_mad || !(starts_message || bth.opcode().is_declared()) {
                return false;
            }
            let read = |rule: &PayloadRule| {
                packet.with_payload_headers(&rule.headers).filter(|packet| (rule.applies)(packet))
            };
            let Some(packet) = RULES.iter().find_map(read) else { return false };
            self.at = packet.data;
            *self.packet = packet;
            true
        }
    }
}
