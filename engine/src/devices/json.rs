//! The listing as JSON.

use std::fmt::{self, Write};

use ibraw_rawqp::devices::{Availability, Hca, HcaPort, Interface, Survey};
use serde_json::{Value, json};

use super::{Machine, Wording, addresses, features, pkeys};

pub(super) fn print(machine: &Machine, out: &mut impl Write) -> fmt::Result {
    let hcas = machine.hcas.iter().map(|(device, surveys)| hca(device, surveys, machine.wording));
    let interfaces = machine.interfaces.iter().map(|found| interface(found, machine));
    hcas.chain(interfaces).try_for_each(|object| writeln!(out, "{object}"))
}

fn hca(hca: &Hca, surveys: &[Survey], wording: Wording) -> Value {
    json!({
        "type": "hca",
        "name": hca.name,
        "driver": hca.driver,
        "node_type": hca.node_type,
        "node_guid": format!("{:#018x}", hca.node_guid),
        "firmware": hca.firmware,
        "board": hca.board,
        "virtual_function": hca.virtual_function,
        "ports": hca.ports.iter().zip(surveys).map(|(it, survey)| port(it, survey, wording)).collect::<Value>(),
    })
}

fn port(port: &HcaPort, survey: &Survey, wording: Wording) -> Value {
    let limits = survey.limits.as_ref().ok();
    let gids = port.gids.iter().map(|entry| {
        json!({"index": entry.index, "gid": entry.gid, "wire": entry.wire.name(), "interface": entry.interface})
    });
    json!({
        "port": port.number,
        "link_layer": port.link_layer.name().to_lowercase(),
        "state": port.state.name(),
        "physical_state": port.physical_state,
        "rate": port.rate,
        "mtu": limits.map(|limits| limits.mtu),
        "max_mtu": limits.map(|limits| limits.max_mtu),
        "lid": port.lid,
        "lmc": port.lmc,
        "sm_lid": port.sm_lid,
        "sm_sl": port.sm_sl,
        "capability_mask": port.capability_mask,
        "interfaces": port.interfaces,
        "gids": gids.collect::<Value>(),
        "pkeys": pkeys(port).map(|(index, pkey)| json!({"index": index, "pkey": pkey})).collect::<Value>(),
        "limits": limits.map(|limits| json!({
            "inline_bytes": limits.inline_bytes,
            "queue_depth": limits.queue_depth,
            "completion_queue_depth": limits.completion_queue_depth,
            "multicast_groups": limits.multicast_groups,
        })),
        "supports": features(survey).into_iter().map(|(key, _, has)| (key, has)).collect::<Value>(),
        "routes": routes(&survey.routes, wording),
    })
}

fn interface(interface: &Interface, machine: &Machine) -> Value {
    json!({
        "type": "interface",
        "name": interface.name,
        "mac": interface.mac.map(|mac| mac.to_string()),
        "mtu": interface.mtu,
        "up": interface.up,
        "carrier": interface.carrier,
        "addresses": addresses(interface),
        "hca_port": machine.port_of(interface).map(|port| format!("{}/{}", port.device, port.number)),
        "routes": routes(&interface.routes(), machine.wording),
    })
}

fn routes(routes: &[Availability], wording: Wording) -> Value {
    let describe = |route: &Availability| {
        let obstacle = route.obstacle.as_ref().map(wording.message);
        json!({"name": route.name.to_string(), "obstacle": obstacle, "needs_firmware_command": route.needs_firmware_command})
    };
    routes.iter().map(describe).collect()
}
