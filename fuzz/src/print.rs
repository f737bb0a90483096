//! The text for people that `ibraw decode` prints.

use ibraw_engine::print::{icrc_explanation, tree};
use ibraw_packets::Packet;

pub(crate) fn explained_tree(packet: &Packet<'_>) -> String {
    tree(1, packet) + &icrc_explanation(packet)
}
