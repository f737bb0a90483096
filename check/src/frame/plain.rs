//! A short cut past the frame rules, for the commonest frames.
//!
//! It must pass no frame that they would remark on, so a new rule may need a line here. Builds with
//! debug assertions put each frame that it passes through them too.

use ibraw_packets::crc::ICRC_SIZE;
use ibraw_packets::headers::{Aeth, Eth, Ipv4, MULTICAST_QP, Operation, Reth};
use ibraw_packets::mad::GSI_QP;
use ibraw_packets::{MAX_MESSAGE_BYTES, PlainRoce};

use super::AR_BIT;
use super::delivery::PARTITION;

/// The frame's ICRC, if it is certain that no rule has anything to say about the frame.
#[inline(always)]
pub(crate) fn icrc_if_flawless(frame: &PlainRoce<'_>) -> Option<u32> {
    let (eth, ip, bth) = (frame.header::<Eth>()?, frame.header::<Ipv4>()?, frame.bth());
    let is_well_formed = !frame.record().reconstructed
        && (ip.version(), bth.tver()) == (4, 0)
        && (ip.reserved(), bth.reserved1(), bth.reserved2() & !AR_BIT) == (false, 0, 0)
        && (frame.payload_len() + usize::from(bth.pad())).is_multiple_of(ICRC_SIZE);
    let is_deliverable = (ip.df(), ip.mf()) == (true, false)
        && eth.src().0[0] & 1 == 0
        && eth.src() != eth.dst()
        && !ip.dst().is_multicast()
        && (GSI_QP + 1..MULTICAST_QP).contains(&bth.dest_qp())
        && bth.pkey() & PARTITION != 0;
    let acknowledges = || frame.header::<Aeth>().is_none_or(|aeth| aeth.syndrome().is_ack());
    let suits_operation = match bth.opcode().operation()? {
        Operation::Send | Operation::Write => true,
        Operation::ReadRequest => {
            frame.payload_len() == 0
                && u64::from(frame.header::<Reth>()?.len()) <= MAX_MESSAGE_BYTES
        }
        Operation::ReadResponse => acknowledges(),
        Operation::Ack => frame.payload_len() == 0 && acknowledges(),
        _ => false,
    };
    if is_well_formed && is_deliverable && suits_operation { frame.icrc_if_sealed() } else { None }
}
