//! What a bridge's recording says besides its frames, written and read back.

use ibraw_captures::{Interface, Notes};
use ibraw_check::Passage;
use ibraw_packets::edit::FaultAction;
use ibraw_peer::bridge::{Bridge, Queued};
use ibraw_rawqp::PortInfo;

/// The descriptions of the two interfaces. They mark a file as a bridge's.
const SIDES: [&str; 2] = ["side A of an ibraw bridge", "side B of an ibraw bridge"];
/// The fault's text follows each.
const BY_FAULT: [(FaultAction, &str); 6] = [
    (FaultAction::Drop, "dropped by the fault "),
    (FaultAction::Edit, "altered by the fault "),
    (FaultAction::Duplicate, "duplicated by the fault "),
    (FaultAction::Swap, "swapped by the fault "),
    (FaultAction::Hold, "held by the fault "),
    (FaultAction::Delay, "delayed by the fault "),
];
const OVERFLOW: &str = "dropped by the queue";
const MARK: &str = "marked with ECN by the queue";

pub(super) fn describe(ports: [&PortInfo; 2]) -> Notes {
    let mut notes = Notes::default();
    for ((number, port), description) in (0..).zip(ports).zip(SIDES) {
        let mut interface = Interface::new(port.link).named(&port.name);
        interface.description = Some(description.to_owned());
        notes.interfaces.push((number, interface));
    }
    notes
}

/// Whether the notes that come with a file's first frame are a bridge's.
pub(crate) fn are_a_bridges(notes: &Notes) -> bool {
    let is_side = |it: &Interface| it.description.as_deref().is_some_and(|it| SIDES.contains(&it));
    !notes.interfaces.is_empty() && notes.interfaces.iter().all(|(_, it)| is_side(it))
}

/// The comments on the frame that `bridge` received last.
pub(super) fn on_latest(bridge: &Bridge) -> Vec<String> {
    let by_faults = bridge.hits().filter_map(|hit| {
        let (_, words) = BY_FAULT.iter().find(|(action, _)| *action == hit.action)?;
        Some(format!("{words}{}", hit.text))
    });
    let by_queue = match bridge.queued() {
        Queued::Dropped => Some(OVERFLOW),
        Queued::Marked => Some(MARK),
        _ => None,
    };
    by_faults.chain(by_queue.map(str::to_owned)).collect()
}

/// What a frame's comments say became of it. Of several faults, the gravest counts.
pub(crate) fn passage(comments: &[String]) -> Passage {
    let says = |words: &str| comments.iter().any(|comment| comment.starts_with(words));
    let mut passage = Passage::default();
    passage.fault = BY_FAULT.iter().find(|(_, words)| says(words)).map(|(action, _)| *action);
    (passage.overflowed, passage.marked) = (says(OVERFLOW), says(MARK));
    passage
}
