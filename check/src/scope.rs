//! What a check could and could not judge, and what it took the recorder to have done.

use ibraw_packets::Record;

use crate::recorder::{Handling, MAX_HISTORY};
use crate::story::{WAS, subject};
use crate::transport::{MAX_FETCHES, MAX_HOLES};
use crate::words::counted;
use crate::{MAX_EXCHANGES, MAX_QPS, Obstacle, Rule, Summary};

/// Frames are counted only if they pass the filter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Scope {
    /// Frames that at least one rule could judge.
    pub(crate) judged: u64,
    /// PFC and PAUSE frames, which are among those though they are not RDMA.
    pub(crate) flow_control: u64,
    /// RDMA frames that were snapped before the end of their BTH.
    pub(crate) headless: u64,
    pub(crate) filtered_out: u64,
    pub(crate) obstacle: Option<Obstacle>,
    pub(crate) is_broken_off: bool,
    /// Frames that the port says it dropped.
    pub(crate) dropped: u64,
    cut_frames: u64,
    first_cut_length: u32,
    copies: u64,
    pub(crate) manufacturer_frames: u64,
    /// Its opcode and frame.
    pub(crate) first_manufacturer: Option<(u8, u64)>,
    /// Reliable connections with only requests, only responses, or a guessed pairing.
    pub(crate) unanswered: u64,
    pub(crate) unasked: u64,
    pub(crate) guessed: u64,
    pub(crate) dc_flows: u64,
    pub(crate) forgotten_holes: u64,
    pub(crate) unwatched_fetches: u64,
    pub(crate) uncompared_resends: u64,
}

impl Summary {
    #[inline(always)]
    pub(crate) fn note_judged(
        &mut self,
        selected: bool,
        has_icrc: bool,
        handling: Handling,
        record: &Record<'_>,
    ) {
        if !selected {
            return;
        }
        self.scope.judged += 1;
        self.unverified += u64::from(!has_icrc);
        self.scope.copies += u64::from(handling.is_copy);
        if handling.is_cut {
            self.scope.cut_frames += 1;
            if self.scope.cut_frames == 1 {
                self.scope.first_cut_length = record.orig_len;
            }
        }
    }

    /// Why no frame could be judged. It is also given if some could, and others look like RDMA
    /// that was misread.
    pub fn obstacle(&self) -> Option<Obstacle> {
        self.scope.obstacle
    }

    /// The closing sentences: what went wrong, as the summary prints, and what was not judged.
    pub fn verdict(&self) -> String {
        let unjudged = self.unjudged();
        match unjudged.is_empty() || self.scope.judged == 0 {
            true => self.to_string(),
            false => format!("{self} Not judged: {}.", unjudged.join("; ")),
        }
    }

    fn unjudged(&self) -> Vec<String> {
        let scope = &self.scope;
        let foreign = self.frames - self.rdma_frames - scope.flow_control;
        let ignored: Vec<_> =
            Rule::ALL.iter().filter(|rule| self.options.ignores(**rule)).collect();
        let names = ignored.iter().map(|rule| rule.name()).collect::<Vec<_>>().join(", ");
        let frames = |count| counted(count, "frame");
        let connections = |count| counted(count, "connection");
        let crcs = self.unverified - scope.headless;
        [
            (
                u64::from(scope.is_broken_off),
                "all after the place where the input breaks off".to_owned(),
            ),
            (scope.filtered_out, format!("{} outside the filter", frames(scope.filtered_out))),
            (foreign, format!("{} not RDMA", subject(foreign, "frame", ["that is", "that are"]))),
            (scope.headless, format!("{} snapped before the BTH's end", frames(scope.headless))),
            (crcs, format!("the CRCs of {}", frames(crcs))),
            (
                scope.manufacturer_frames,
                format!(
                    "the content of {} with a manufacturer's opcode",
                    frames(scope.manufacturer_frames)
                ),
            ),
            (
                scope.unanswered,
                format!("delivery on {} with no responses", connections(scope.unanswered)),
            ),
            (
                scope.unasked,
                format!("the requests of {} with only responses", connections(scope.unasked)),
            ),
            (
                scope.guessed,
                format!("delivery on {} paired by a guess", connections(scope.guessed)),
            ),
            (
                scope.dc_flows,
                format!("the order of packets in {}", counted(scope.dc_flows, "DC flow")),
            ),
            (ignored.len() as u64, format!("what is ignored ({names})")),
        ]
        .into_iter()
        .filter_map(|(count, what)| (count > 0).then_some(what))
        .collect()
    }

    /// Sentences on what the recorder did, and on each limit on state that was reached.
    pub fn notes(&self) -> Vec<String> {
        let scope = &self.scope;
        let (opcode, first) = scope.first_manufacturer.unwrap_or_default();
        [
            (scope.cut_frames, format!(
                "{} cut to {} bytes on the way to the recorder",
                subject(scope.cut_frames, "frame", WAS),
                scope.first_cut_length
            )),
            (scope.copies, format!(
                "{} recorded twice, and followed once",
                subject(scope.copies, "frame", WAS)
            )),
            (scope.dropped, format!(
                "the port dropped {}, so some gaps are its own",
                counted(scope.dropped, "frame")
            )),
            (scope.manufacturer_frames, format!(
                "{} an opcode that belongs to a manufacturer ({opcode:#04x} in frame {first})",
                subject(scope.manufacturer_frames, "frame", ["has", "have"])
            )),
            (self.evicted_qps, format!(
                "{} evicted at the limit of {MAX_QPS} QPs",
                counted(self.evicted_qps, "idle QP")
            )),
            (self.evicted_mads, format!(
                "{} evicted at the limit of {MAX_EXCHANGES}, or at RMPP's",
                counted(self.evicted_mads, "management exchange")
            )),
            (scope.forgotten_holes, format!(
                "{} forgotten at the limit on open gaps (up to {MAX_HOLES} on a QP), so a late packet may count as resent",
                subject(scope.forgotten_holes, "gap", WAS)
            )),
            (scope.unwatched_fetches, format!(
                "{} past the limit of {MAX_FETCHES} in flight on a QP, so a missing response may pass unseen",
                subject(scope.unwatched_fetches, "READ or atomic request", WAS)
            )),
            (scope.uncompared_resends, format!(
                "{} not compared with an earlier copy, which was past the limit of {MAX_HISTORY} remembered packets",
                subject(scope.uncompared_resends, "resent packet", WAS)
            )),
        ]
        .into_iter()
        .filter_map(|(count, note)| (count > 0).then(|| note + "."))
        .collect()
    }
}
