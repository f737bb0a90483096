//! A frame's storage headers, in a few words of its summary.

use super::push_number;
use crate::Packet;

/// The fields that a summary shows, in whichever storage header they are.
const SHOWN: [&str; 20] = [
    "opcode",
    "fctype",
    "procedure",
    "command",
    "mid",
    "cid",
    "tag",
    "itt",
    "message_id",
    "qid",
    "slba",
    "nlb",
    "lba",
    "blocks",
    "offset",
    "count",
    "status",
    "reason",
    "key",
    "asc",
];

/// Appends the first header's name, then the fields that say what the message is about.
#[cold]
pub(super) fn summarize(out: &mut String, packet: &Packet<'_>) {
    for (position, layer) in packet.layers().filter(|layer| layer.layout.is_storage()).enumerate() {
        if position == 0 {
            out.extend([", ", layer.layout.name]);
        }
        let is_shown = |name: &str| SHOWN.contains(&name) || (position == 0 && name == "xid");
        for field in layer.layout.rows().filter(|row| is_shown(row.field().name)) {
            let (shape, value) = (field.field().shape, field.get(layer.bytes).unwrap_or(0));
            match shape.name_of(value) {
                Some(name) => out.extend([" ", name]),
                None => {
                    out.extend([" ", field.field().name, " "]);
                    push_number(out, shape, value);
                }
            }
        }
    }
}
