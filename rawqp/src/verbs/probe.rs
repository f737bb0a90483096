//! Asking a port what it can do, by trying.

use std::ffi::c_uint;

use ibraw_packets::headers::Transport;

use super::device::{Device, mtu_bytes};
use super::send::SendQueue;
use super::{abi, qp, raw};
use crate::Error;
use crate::hca::{HcaPort, Limits};

/// Above what any provider inlines.
const INLINE_CEILING: u32 = 4096;

pub(crate) fn limits(port: &HcaPort) -> Result<Limits, Error> {
    let device = Device::open(port)?;
    let sends = SendQueue::new(&device, None)?;
    // No call tells the inline limit, so it is found by halving.
    let (mut granted, mut refused) = (0, INLINE_CEILING + 1);
    while granted + 1 < refused {
        let wish = granted.midpoint(refused);
        match qp::create(&device, abi::QPT_UD, &sends, None, wish) {
            Ok((_, size)) => granted = size.max(wish),
            Err(_) => refused = wish,
        }
    }
    let count = |limit: i32| limit.max(0) as u32;
    Ok(Limits {
        mtu: mtu_bytes(device.link.active_mtu),
        max_mtu: mtu_bytes(device.link.max_mtu),
        inline_bytes: granted,
        queue_depth: count(device.limits.max_qp_wr),
        completion_queue_depth: count(device.limits.max_cqe),
        multicast_groups: count(device.limits.max_mcast_grp),
    })
}

/// Whether this user can have a raw QP on the port.
pub(crate) fn raw_qp(port: &HcaPort) -> Result<(), Error> {
    raw::known_obstacle(port).map_or(Ok(()), Err)?;
    try_qp(port, abi::QPT_RAW_PACKET).map_err(|error| raw::explain(port, error))
}

/// Whether this user can have a QP of this transport on the port.
pub(crate) fn ordinary_qp(port: &HcaPort, transport: Transport) -> Result<(), Error> {
    try_qp(port, qp::kind_of(transport))
}

fn try_qp(port: &HcaPort, kind: c_uint) -> Result<(), Error> {
    qp::QueuePair::new(Device::open(port)?, kind, None, None)?.device.require_active()
}
