//! A driver's own counters, as `ethtool -S` shows them.

use std::ffi::CStr;

use socket2::{Domain, Socket, Type};

use super::sys;

const GET_STRINGS: u32 = 0x1b;
const GET_STATISTICS: u32 = 0x1d;
const GET_SET_SIZES: u32 = 0x37;
/// `ETH_SS_STATS`.
const STATISTICS_SET: u32 = 1;
const NAME_BYTES: usize = 32;

/// mlx5's count of frames that the port dropped before any queue saw them.
pub(crate) const PORT_DISCARDS: &str = "rx_discards_phy";
/// mlx5's count of frames that found the interface's ring full.
pub(super) const RING_OVERRUNS: &str = "rx_out_of_buffer";

/// The sum of those of these counters that the interface's driver keeps.
pub(crate) fn sum(interface: &str, wanted: &[&str]) -> u64 {
    read(interface, wanted).unwrap_or(0)
}

fn read(interface: &str, wanted: &[&str]) -> Option<u64> {
    let socket = Socket::new(Domain::UNIX, Type::DGRAM, None).ok()?;
    // Each request is a few words, and after them room for the answer.
    let ask = |head: &[u32], room: usize| {
        let mut bytes = vec![0; size_of_val(head) + room];
        bytes
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip(head)
            .for_each(|(to, word)| *to = word.to_ne_bytes());
        let data = bytes.as_mut_ptr().cast();
        // SAFETY: the callers below leave room for all that the kernel writes.
        unsafe { sys::ask_interface(&socket, interface, libc::SIOCETHTOOL, data) }.ok()?;
        Some(bytes.split_off(size_of_val(head)))
    };
    let [a, b, c, d, e, f, g, h] = (1_u64 << STATISTICS_SET).to_ne_bytes();
    let mask = [[a, b, c, d], [e, f, g, h]].map(u32::from_ne_bytes);
    let count = ask(&[GET_SET_SIZES, 0, mask[0], mask[1]], size_of::<u32>())?;
    let count = u32::from_ne_bytes(*count.first_chunk()?) as usize;
    // The kernel writes as many as there are by then, which `ethtool -L` may just have raised.
    let room = (count > 0).then(|| count + (16 << 10))?;
    let names = ask(&[GET_STRINGS, STATISTICS_SET, 0], room * NAME_BYTES)?;
    let values = ask(&[GET_STATISTICS, 0], room * size_of::<u64>())?;
    let is_wanted = |name| {
        CStr::from_bytes_until_nul(name)
            .is_ok_and(|name| wanted.contains(&&*name.to_string_lossy()))
    };
    let counters = names.chunks(NAME_BYTES).zip(values.as_chunks().0).take(count);
    Some(
        counters
            .filter(|(name, _)| is_wanted(name))
            .map(|(_, value)| u64::from_ne_bytes(*value))
            .sum(),
    )
}
