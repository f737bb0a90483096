//! What the loops tell while they run.

use std::fmt;
use std::time::Duration;

use ibraw_packets::Packet;
use ibraw_peer::Cause;

use crate::print::counted;

/// Something that happened in a loop. Each prints as a sentence; totals are returned at the end.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// This much of the work is done, from 0 to 1.
    Progress(f64),
    /// A port has something to tell its user.
    PortNote(&'a str),
    /// Frames that reach the port of this name from now on are received.
    Listening(&'a str),
    /// Frames that reach either of the ports of these names from now on are forwarded.
    Bridging([&'a str; 2]),
    /// A replay sends its next frame only after this long.
    LongGap(Duration),
    /// A management request failed: which, and how.
    RequestFailed(&'a str),
    /// Something was left out or done otherwise than the user may expect.
    Warning(&'a str),
    /// The fault with this text changed no frame.
    UnusedFault(&'a str),
    /// A live conversation never came to the frames of the fault with this text.
    UnmetFault(&'a str),
    /// A connection of the responder began, ended or failed.
    Responder(&'a ibraw_peer::Event),
    /// The responder dropped or refused a frame, for the first time with this cause.
    #[non_exhaustive]
    FrameRejected {
        /// Its number among the frames received and sent, as in the recording.
        number: u64,
        /// The frame.
        packet: &'a Packet<'a>,
        /// Whether it drew a NAK, and was not just dropped.
        refused: bool,
        /// Why.
        cause: Cause,
    },
    /// A load is ready, and waits this long for its start time.
    LoadWaits(Duration),
    /// How a load is doing.
    LoadProgress(crate::load::Progress),
    /// The peer's region holds only so many messages, so verified WRITEs stay below their depth.
    RegionLimitsLoad(u64),
    /// The flight recorder's memory held only this many frames, fewer than were asked for.
    HistoryFull(u64),
}

impl fmt::Display for Event<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Progress(done) => write!(out, "{:.0}% done", done * 100.0),
            Self::PortNote(text) | Self::RequestFailed(text) | Self::Warning(text) => {
                out.write_str(text)
            }
            Self::Listening(port) => write!(out, "listening on {port}"),
            Self::Bridging([a, b]) => write!(out, "bridging {a} and {b}"),
            Self::LongGap(gap) => write!(out, "the next frame follows after {} s", gap.as_secs()),
            Self::UnusedFault(fault) => write!(out, "{fault} changed no frame"),
            Self::UnmetFault(fault) => write!(out, "{fault} met no frame"),
            Self::Responder(event) => crate::respond::describe(event, out),
            Self::FrameRejected { number, packet, refused, cause } => {
                let verb = if refused { "refused" } else { "dropped" };
                write!(out, "frame {number}: {verb} {}", packet.kind())?;
                if let Some(bth) = packet.bth() {
                    write!(out, " to QP {:#x} with PSN {}", bth.dest_qp(), bth.psn())?;
                }
                write!(out, ": {cause}")
            }
            Self::LoadWaits(time) => write!(out, "ready; the load starts in {time:.1?}"),
            Self::LoadProgress(progress) => progress.fmt(out),
            Self::RegionLimitsLoad(slots) => write!(
                out,
                "the peer's region has room to verify only {} at a time",
                counted(slots, "message")
            ),
            Self::HistoryFull(frames) => write!(
                out,
                "the history holds at most {} MiB, which was {}",
                crate::capture::MAX_HISTORY_BYTES >> 20,
                counted(frames, "frame")
            ),
        }
    }
}
