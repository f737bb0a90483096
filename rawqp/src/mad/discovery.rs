//! Finding a port's addresses and tables.

use std::ffi::{CStr, CString, c_int};
use std::net::Ipv6Addr;
use std::slice;

use ibraw_packets::Wire;

use super::abi;
use super::library::Library;
use crate::hca::{self, Gid, HcaPort, LinkLayer, PortState};
use crate::{Error, ErrorKind};

/// The port as sysfs shows it, or else as libibumad does: only the library can read the files of a
/// simulated one.
pub(super) fn find(device: &str, number: u8) -> Result<HcaPort, Error> {
    let found = hca::hca_port(device, number);
    if found
        .as_ref()
        .is_ok_and(|port| port.link_layer == LinkLayer::Ethernet || !port.gids.is_empty())
    {
        return found;
    }
    let simulated = Library::get().ok().and_then(|library| describe(library, device, number));
    simulated.filter(|port| port.number == number).map_or(found, Ok).map_err(|absent| {
        let others: Vec<_> = simulated_ports().iter().map(HcaPort::label).collect();
        if others.is_empty() {
            return absent;
        }
        let cause = format!("there is no port {}/{number}", device.escape_debug());
        Error::new(ErrorKind::NotFound, cause)
            .with_fix(format!("libibumad knows {}", others.join(", ")))
    })
}

/// A port of each device that libibumad knows. Where sysfs has none, these are a simulator's.
pub(crate) fn simulated_ports() -> Vec<HcaPort> {
    let Ok(library) = Library::get() else { return Vec::new() };
    let mut names = [[0; abi::NAME_LEN]; abi::MAX_DEVICES];
    // SAFETY: there is room for as many names as it is told.
    let count = unsafe { (library.umad_get_cas_names)(names.as_mut_ptr(), names.len() as c_int) };
    // With no device at all it makes up a name, which has no port.
    (names.iter().take(count.try_into().unwrap_or(0)))
        .filter_map(|name| CStr::from_bytes_until_nul(name).ok()?.to_str().ok())
        .filter_map(|name| describe(library, name, 0))
        .collect()
}

/// To the library, port 0 of an HCA means any of its ports.
fn describe(library: &Library, device: &str, number: u8) -> Option<HcaPort> {
    let name = CString::new(device).ok().filter(|_| device.len() < abi::NAME_LEN)?;
    let mut port = abi::Port::default();
    // SAFETY: the name ends with a zero byte, and `port` is valid for the call.
    if unsafe { (library.umad_get_port)(name.as_ptr(), number.into(), &mut port) } < 0 {
        return None;
    }
    // SAFETY: a table that is there has `pkeys_size` entries, and is copied before it is freed.
    let pkeys = unsafe {
        let table = (!port.pkeys.is_null())
            .then(|| slice::from_raw_parts(port.pkeys, port.pkeys_size as usize).to_vec());
        (library.umad_release_port)(&mut port);
        table.unwrap_or_default()
    };
    let [prefix, guid] = [port.gid_prefix, port.port_guid].map(u64::from_be).map(u128::from);
    let gid = Ipv6Addr::from_bits(prefix << 64 | guid);
    Some(HcaPort {
        device: device.to_owned(),
        number: port.portnum as u8,
        state: PortState::from_number(port.state),
        lid: port.base_lid as u16,
        lmc: port.lmc as u8,
        sm_lid: port.sm_lid as u16,
        sm_sl: port.sm_sl as u8,
        gids: vec![Gid { index: 0, gid, wire: Wire::Ib, interface: None }],
        pkeys,
        ..HcaPort::default()
    })
}
