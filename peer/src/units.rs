//! Sizes, and the codes for MTUs and times.

use std::time::Duration;

use ibraw_packets::mad::Mtu;

use crate::Error;

/// The largest QP number that names one QP.
pub(crate) const MAX_QPN: u32 = 0xff_fffe;
/// Bytes in the word of an atomic.
pub(crate) const ATOMIC_SIZE: u32 = 8;
pub(crate) const MAX_MTU: u16 = 4096;
/// The largest five-bit code of a timer.
pub(crate) const MAX_TIMER_CODE: u8 = 31;
/// The largest retry count. For RNR NAKs it means no limit.
pub(crate) const MAX_RETRIES: u8 = 7;

/// The packets of a message. An empty one takes one too.
pub(crate) fn packet_count(bytes: usize, mtu: u16) -> u32 {
    u32::try_from(bytes.div_ceil(mtu.into()).max(1)).unwrap_or(u32::MAX)
}

pub(crate) fn mtu_code(mtu: u16) -> Result<Mtu, Error> {
    Mtu::from_bytes(mtu.into())
        .ok_or_else(|| Error::new(format!("the MTU is {mtu}: use 256, 512, 1024, 2048 or 4096")))
}

/// An ACK timeout's code is like any other, but 0 stands for no timeout.
pub(crate) fn ack_timeout_of(code: u8) -> Option<Duration> {
    (code != 0).then(|| timeout_of(code))
}

/// The time that a CM or ACK timeout code stands for.
pub(crate) fn timeout_of(code: u8) -> Duration {
    Duration::from_nanos(4096 << code.min(MAX_TIMER_CODE))
}

/// The code of the shortest timeout that is no less than `time`.
pub(crate) fn timeout_code(time: Duration) -> u8 {
    (0..MAX_TIMER_CODE).find(|code| timeout_of(*code) >= time).unwrap_or(MAX_TIMER_CODE)
}
