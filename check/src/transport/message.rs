//! First, Middle, Last: their order, and the bytes that they add up to.

use std::fmt;

use ibraw_packets::headers::{Opcode, Operation};

use super::segment::Segment;
use crate::Rule;

/// Where a stream stands after a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Message {
    /// The packet before is not in the capture, so anything may follow.
    Unknown,
    Between,
    Inside {
        operation: Operation,
        /// Whether `total` and `carried` are known.
        is_measured: bool,
        total: u32,
        carried: u32,
    },
}

/// What a packet breaks.
#[derive(Clone, Copy, Debug)]
pub(super) enum Breach {
    NoFirst(Opcode),
    NoLast(Opcode, Operation),
    Changed(Opcode, Operation),
    Length { opcode: Opcode, total: u32, carried: u32, has_ended: bool },
}

impl Message {
    /// The state after `segment`, the packet with the next PSN. `announced` is the length that a
    /// RETH gives for a message that starts here.
    #[inline(always)]
    pub(super) fn after(self, segment: &Segment, announced: Option<u32>) -> (Self, Option<Breach>) {
        let Segment { opcode, operation, position, payload, .. } = *segment;
        let progress = match (self, position.starts()) {
            // RD's RESYNC abandons the message in progress.
            _ if operation == Operation::Resync => None,
            (Self::Between | Self::Unknown, true) => announced.map(|total| (total, 0)),
            (Self::Unknown, false) => None,
            (Self::Between, false) => return (Self::Unknown, Some(Breach::NoFirst(opcode))),
            (Self::Inside { operation: open, .. }, true) => {
                return (Self::Unknown, Some(Breach::NoLast(opcode, open)));
            }
            (Self::Inside { operation: open, .. }, false) if open != operation => {
                return (Self::Unknown, Some(Breach::Changed(opcode, open)));
            }
            (Self::Inside { is_measured, total, carried, .. }, false) => {
                is_measured.then_some((total, carried))
            }
        };
        let (total, before) = progress.unwrap_or_default();
        let (carried, has_ended) = (before.saturating_add(payload), position.ends());
        let is_wrong =
            progress.is_some() && if has_ended { carried != total } else { carried >= total };
        let is_measured = progress.is_some() && !is_wrong;
        (
            if has_ended {
                Self::Between
            } else {
                Self::Inside { operation, is_measured, total, carried }
            },
            is_wrong.then_some(Breach::Length { opcode, total, carried, has_ended }),
        )
    }

    pub(super) fn is_open(self) -> bool {
        matches!(self, Self::Inside { .. })
    }

    /// The bytes still to come.
    pub(super) fn remaining(self) -> Option<u32> {
        match self {
            Self::Inside { is_measured: true, total, carried, .. } => Some(total - carried),
            _ => None,
        }
    }
}

impl Breach {
    pub(super) fn rule(self) -> Rule {
        if matches!(self, Self::Length { .. }) { Rule::RethLength } else { Rule::OpcodeSequence }
    }
}

impl fmt::Display for Breach {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = Operation::label;
        match *self {
            Self::NoFirst(opcode) => write!(out, "{opcode} has no First packet before it"),
            Self::NoLast(opcode, open) => {
                write!(
                    out,
                    "{opcode} comes before the Last packet of the {} in progress",
                    name(open)
                )
            }
            Self::Changed(opcode, open) => write!(out, "{opcode} comes inside a {}", name(open)),
            Self::Length { opcode, total, carried, has_ended: true } => {
                write!(out, "{opcode} ends the message at {carried} bytes, but reth.len is {total}")
            }
            Self::Length { opcode, total, carried, has_ended: false } => write!(
                out,
                "{opcode} brings the message to {carried} bytes and promises more, but reth.len is {total}"
            ),
        }
    }
}
