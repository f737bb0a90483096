//! Choosing the GID entry that a datagram leaves from.

use std::cmp::Reverse;
use std::net::Ipv6Addr;

use ibraw_packets::{Mac, Route, RouteQuery, Wire};

use super::{as_gid, refusal};
use crate::Error;
use crate::hca::{Gid, HcaPort, LinkLayer};

/// The port's own addresses for a frame. The MACs are zero: the kernel finds them, and keeps them
/// to itself.
pub(crate) fn route(port: &HcaPort, query: &RouteQuery) -> Result<Route, Error> {
    let mut route = Route::default();
    if port.link_layer == LinkLayer::Ethernet {
        (route.source_mac, route.next_hop) = (Some(Mac::default()), Some(Mac::default()));
    } else {
        route.source_lid = Some(port.lid);
    }
    if let (Some(wire), Some(destination), None) =
        (query.wire, query.destination_ip, query.source_ip)
    {
        let entry = nearest(port, wire, as_gid(destination)).ok_or_else(|| {
            refusal(port, format!("no GID entry can reach {destination} ({})", table(port, wire)))
        })?;
        route.source_ip = Some(entry.address());
    }
    Ok(route)
}

/// The entry of the destination's family and scope that shares the longest prefix with it.
fn nearest(port: &HcaPort, wire: Wire, destination: Ipv6Addr) -> Option<&Gid> {
    let is_ipv4 = |gid: Ipv6Addr| wire == Wire::Roce2 && gid.to_ipv4_mapped().is_some();
    let on_link =
        |gid: Ipv6Addr| gid.is_unicast_link_local() || gid.segments()[0] & 0xff0f == 0xff02;
    let entries =
        port.gids_for(wire, None).filter(|entry| is_ipv4(entry.gid) == is_ipv4(destination));
    entries.min_by_key(|entry| {
        let shared = (entry.gid.to_bits() ^ destination.to_bits()).leading_zeros();
        let shared = if destination.to_canonical().is_multicast() { 0 } else { shared };
        (on_link(entry.gid) != on_link(destination), Reverse(shared))
    })
}

/// The refusal of a source address that the table lacks.
pub(super) fn unknown(port: &HcaPort, wire: Wire, source: Ipv6Addr) -> Error {
    let field = if wire == Wire::Roce2 { "ip.src" } else { "grh.sgid" };
    let (source, table) = (source.to_canonical(), table(port, wire));
    refusal(port, format!("{field}={source} is not in the GID table ({table})"))
}

fn table(port: &HcaPort, wire: Wire) -> String {
    let held: Vec<_> = port.gids_for(wire, None).map(|entry| entry.address().to_string()).collect();
    let held = if held.is_empty() { "nothing".to_owned() } else { held.join(", ") };
    format!("for wire={} it holds {held}", wire.name())
}
