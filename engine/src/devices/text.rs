//! The listing as text.

use std::fmt::{self, Display, Write};

use ibraw_packets::Wire;
use ibraw_rawqp::devices::{Availability, Gid, Hca, HcaPort, Interface, LinkLayer, Survey};

use super::{Machine, Wording, addresses, features, pkeys};

pub(super) fn print(machine: &Machine, out: &mut impl Write) -> fmt::Result {
    if machine.hcas.is_empty() {
        writeln!(out, "No HCA. RoCE frames can still be sent on any Ethernet interface.\n")?;
    }
    for (hca, surveys) in &machine.hcas {
        for (port, survey) in hca.ports.iter().zip(surveys) {
            print_port(hca, port, survey, out)?;
            print_routes(&survey.routes, machine.wording, out)?;
        }
    }
    machine.interfaces.iter().try_for_each(|found| print_interface(found, machine, out))
}

fn row(out: &mut impl Write, label: &str, text: impl Display) -> fmt::Result {
    let text = text.to_string().replace(char::is_control, "?");
    if text.is_empty() { Ok(()) } else { writeln!(out, "  {label:<10} {text}") }
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn print_port(hca: &Hca, port: &HcaPort, survey: &Survey, out: &mut impl Write) -> fmt::Result {
    writeln!(out, "{}/{}", hca.name, port.number)?;
    let card = [
        Some(format!("{} {}", hca.driver, hca.node_type)),
        hca.virtual_function.then(|| "virtual function".to_owned()),
        (hca.node_guid != 0).then(|| format!("GUID {:#018x}", hca.node_guid)),
        hca.firmware.as_ref().map(|version| format!("firmware {version}")),
        hca.board.as_ref().map(|board| format!("board {board}")),
    ];
    row(out, "card", list(card.iter().flatten()))?;
    let rate = port.rate.as_deref().unwrap_or_default();
    let link = [port.link_layer.name(), port.state.name(), &port.physical_state, rate];
    row(out, "link", list(link.iter().filter(|part| !part.is_empty())))?;
    if port.link_layer == LinkLayer::InfiniBand {
        row(out, "LID", format!("{}, LMC {}, SM LID {}", port.lid, port.lmc, port.sm_lid))?;
    }
    row(out, "interfaces", list(&port.interfaces))?;
    port.gids.iter().try_for_each(|entry| row(out, &format!("GID {}", entry.index), gid(entry)))?;
    row(out, "P_Keys", list(pkeys(port).map(|(index, pkey)| format!("{index}: {pkey:#06x}"))))?;
    print_abilities(survey, out)
}

fn gid(entry: &Gid) -> String {
    let version = match entry.wire {
        Wire::Roce1 => Some("RoCE v1"),
        Wire::Roce2 => Some("RoCE v2"),
        _ => None,
    };
    list([Some(&*entry.gid.to_string()), version, entry.interface.as_deref()].iter().flatten())
}

fn print_abilities(survey: &Survey, out: &mut impl Write) -> fmt::Result {
    match &survey.limits {
        Ok(limits) => {
            row(out, "MTU", format!("{}, at most {}", limits.mtu, limits.max_mtu))?;
            let (inline, depth) = (limits.inline_bytes, limits.queue_depth);
            let groups = limits.multicast_groups;
            row(
                out,
                "limits",
                format!("{inline} bytes inline, queue depth {depth}, {groups} multicast groups"),
            )?;
        }
        Err(why) => row(out, "limits", format!("unknown, like the MTU: {why}"))?,
    }
    for (label, wanted) in [("supports", Some(true)), ("lacks", Some(false)), ("untried", None)] {
        let found = features(survey).into_iter().filter(|(.., has)| *has == wanted);
        row(out, label, list(found.map(|(_, name, _)| name)))?;
    }
    Ok(())
}

fn print_interface(interface: &Interface, machine: &Machine, out: &mut impl Write) -> fmt::Result {
    writeln!(out, "{}", interface.name.escape_debug())?;
    let state = match (interface.up, interface.carrier) {
        (false, _) => "down",
        (true, false) => "no carrier",
        (true, true) => "up",
    };
    let link = [
        Some(state.to_owned()),
        interface.mac.map(|mac| mac.to_string()),
        interface.mtu.map(|mtu| format!("MTU {mtu}")),
    ];
    row(out, "link", list(link.iter().flatten()))?;
    row(out, "addresses", list(addresses(interface)))?;
    if let Some(port) = machine.port_of(interface) {
        let label = format!("{}/{}", port.device, port.number);
        if port.link_layer == LinkLayer::Ethernet && !port.is_software() {
            row(
                out,
                "HCA",
                format!("{label}; its RoCE bypasses the kernel, so capture on raw:{label}"),
            )?;
        } else {
            row(out, "HCA", label)?;
        }
    }
    print_routes(&interface.routes(), machine.wording, out)
}

fn print_routes(routes: &[Availability], wording: Wording, out: &mut impl Write) -> fmt::Result {
    let working = routes.iter().filter(|route| route.obstacle.is_none());
    row(out, "works", list(working.map(wording.route)))?;
    for route in routes {
        if let Some(obstacle) = &route.obstacle {
            row(
                out,
                "not",
                format!("{}: {}", (wording.route)(route), (wording.message)(obstacle)),
            )?;
        }
    }
    writeln!(out)
}
