//! The `psns` setting: how PSNs run on from one message of a line to the next.

use std::collections::HashMap;

use super::names::choose;
use super::{Diagnostic, Word};
use crate::build::Plan;
use crate::headers::{Bth, Grh, Ipv4, Ipv6, Lrh, Opcode, Reth};
use crate::{BuildError, Frame, Kind, Psn};

/// The most QPs of one line that each have a run of PSNs.
pub const MAX_SWEPT_QPS: usize = 1 << 20;

/// The packet size that a READ's response has unless `mtu` is set.
const DEFAULT_MTU: usize = 1024;

/// A QP: its node's IP address or GID, its node's LID, and its number.
type QpAddress = [Option<u128>; 3];

/// The next PSN of each run.
#[derive(Clone, Debug)]
pub(super) struct PsnRuns {
    per_qp: bool,
    next: HashMap<QpAddress, Psn>,
}

impl PsnRuns {
    pub(super) fn parse(word: Word<'_>) -> Result<Self, Diagnostic> {
        let per_qp = choose(word, "a way to number PSNs", &[("shared", false), ("per-qp", true)])?;
        Ok(Self { per_qp, next: HashMap::new() })
    }

    /// Refuses a line on which the setting would have no effect.
    pub(super) fn check(&self, plan: &Plan, sweeps_psn: bool) -> Result<(), BuildError> {
        let error = if !plan.layouts().any(|layout| layout == Bth::LAYOUT) {
            BuildError::new("only frames with a BTH have PSNs")
        } else if sweeps_psn && !self.per_qp {
            BuildError::new("bth.psn is swept, so the PSNs cannot be one run")
                .help("give bth.psn one value, or use psns=per-qp to sweep each QP's first PSN")
        } else {
            return Ok(());
        };
        Err(error.about("psns"))
    }

    /// The PSN of the message that `plan` was made for. A run starts at the plan's own PSN.
    pub(super) fn take(&mut self, frame: &Frame<'_>, plan: &Plan) -> Result<Psn, BuildError> {
        let node = plan.given(Ipv4::DST).or(plan.given(Ipv6::DST)).or(plan.given(Grh::DGID));
        let qp = [node, plan.given(Lrh::DLID), plan.given(Bth::DEST_QP)];
        let run = if self.per_qp { qp } else { QpAddress::default() };
        if self.next.len() == MAX_SWEPT_QPS && !self.next.contains_key(&run) {
            let message = format!("the line is past the limit of {MAX_SWEPT_QPS} runs of PSNs");
            return Err(BuildError::new(message).help("sweep fewer QPs").about("psns"));
        }
        let next =
            self.next.entry(run).or_insert(Psn::new(plan.given(Bth::PSN).unwrap_or(0) as u32));
        let first = *next;
        *next += psns_taken(frame, plan);
        Ok(first)
    }
}

/// One for each packet; a READ request takes one for each packet of its response.
fn psns_taken(frame: &Frame<'_>, plan: &Plan) -> u32 {
    let opcode = if let Kind::Packet(opcode) = frame.kind { Some(opcode) } else { None };
    match opcode.and_then(Opcode::operation).filter(|operation| operation.fetches()) {
        Some(operation) => operation.psn_count(
            plan.given(Reth::LEN).unwrap_or(0) as u32,
            frame.mtu.unwrap_or(DEFAULT_MTU) as u32,
        ),
        None => plan.packets as u32,
    }
}
