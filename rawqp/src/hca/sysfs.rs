//! Reading `/sys/class/infiniband`.

use std::net::Ipv6Addr;
use std::path::{Path, PathBuf};
use std::{env, fs};

use ibraw_packets::Wire;

use super::{Gid, Hca, HcaPort, LinkLayer, PortState};

/// A sysfs tree. A file that is missing or unreadable leaves its fact at the default: drivers
/// differ in what they offer, and reading an unused table entry fails.
pub(crate) struct Sysfs(pub(crate) PathBuf);

impl Sysfs {
    pub(crate) fn system() -> Self {
        Self(env::var_os("SYSFS_PATH").unwrap_or_else(|| "/sys".into()).into())
    }

    pub(crate) fn hca_names(&self) -> Vec<String> {
        let class = self.0.join("class/infiniband");
        let mut names = entries(&class);
        // Under ibsim the folder lists a device whose files only libibumad can read.
        names.retain(|name| text(&class.join(name), "node_type").is_some());
        names.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        names
    }

    pub(crate) fn hcas(&self) -> Vec<Hca> {
        self.hca_names().iter().map(|name| self.hca(name)).collect()
    }

    /// The name of the port's node in `/dev/infiniband`, such as `umad0`.
    pub(crate) fn umad_node(&self, port: &HcaPort) -> Option<String> {
        self.mad_node("umad", port)
    }

    /// Whether the kernel gives the port no QP0, as on a multi-plane card, where a separate SMI device
    /// has it. Only a port with QP0 gets an `issm` node, since the Linux that knows such cards.
    pub(crate) fn lacks_qp0(&self, port: &HcaPort) -> bool {
        self.umad_node(port).is_some() && self.mad_node("issm", port).is_none()
    }

    /// The HCA's PCI address, such as `0000:3b:00.0`. A sub-function has none.
    pub(crate) fn pci_address(&self, device: &str) -> Option<String> {
        let events = text(&self.0.join("class/infiniband").join(device), "device/uevent")?;
        events.lines().find_map(|line| line.strip_prefix("PCI_SLOT_NAME=")).map(str::to_owned)
    }

    fn mad_node(&self, kind: &str, port: &HcaPort) -> Option<String> {
        let class = self.0.join("class/infiniband_mad");
        entries(&class).into_iter().find(|node| {
            node.starts_with(kind)
                && text(&class.join(node), "ibdev").as_ref() == Some(&port.device)
                && number(&class.join(node), "port") == Some(port.number)
        })
    }

    pub(crate) fn counter(&self, port: &HcaPort, name: &str) -> Option<u64> {
        let HcaPort { device, number: port, .. } = port;
        number(&self.0, &format!("class/infiniband/{device}/ports/{port}/hw_counters/{name}"))
    }

    pub(crate) fn hca(&self, name: &str) -> Hca {
        let folder = self.0.join("class/infiniband").join(name);
        let node_type = labelled(&folder, "node_type").unwrap_or_default().1;
        let guid = text(&folder, "node_guid").unwrap_or_default().replace(':', "");
        let mut hca = Hca {
            name: name.to_owned(),
            driver: driver(&folder, &node_type),
            node_type,
            node_guid: u64::from_str_radix(&guid, 16).unwrap_or(0),
            firmware: text(&folder, "fw_ver"),
            board: text(&folder, "board_id"),
            part: number(&folder, "device/device"),
            virtual_function: folder.join("device/physfn").exists(),
            ports: Vec::new(),
        };
        let numbers = numbered(&folder.join("ports"));
        hca.ports = numbers.into_iter().map(|number| port(&hca, &folder, number)).collect();
        hca
    }
}

fn driver(folder: &Path, node_type: &str) -> String {
    let module = fs::read_link(folder.join("device/driver")).ok();
    let module = module.as_deref().and_then(Path::file_name).and_then(|name| name.to_str());
    // A software device names the interface under it, and may borrow that one's `device`.
    let software = folder.join("parent").exists();
    match module {
        _ if software && node_type == "CA" => "rxe",
        None if node_type == "RNIC" => "siw",
        Some(module) => module.trim_start_matches("ib_").split("_core").next().unwrap_or(module),
        None => "",
    }
    .to_owned()
}

fn port(hca: &Hca, hca_folder: &Path, port: u8) -> HcaPort {
    let folder = &hca_folder.join(format!("ports/{port}"));
    let link_layer = match text(folder, "link_layer").as_deref() {
        Some("InfiniBand") | None => LinkLayer::InfiniBand,
        Some("Ethernet") => LinkLayer::Ethernet,
        Some(_) => LinkLayer::Unknown,
    };
    let indexes = numbered(&folder.join("gids"));
    let gids: Vec<_> = indexes.into_iter().filter_map(|at| gid(folder, at, link_layer)).collect();
    let pkey = |index: u16| number(folder, &format!("pkeys/{index}")).unwrap_or(0);
    HcaPort {
        device: hca.name.clone(),
        driver: hca.driver.clone(),
        number: port,
        link_layer,
        state: PortState::from_number(labelled(folder, "state").unwrap_or_default().0),
        physical_state: labelled(folder, "phys_state").unwrap_or_default().1,
        rate: text(folder, "rate"),
        lid: number(folder, "lid").unwrap_or(0),
        lmc: number(folder, "lid_mask_count").unwrap_or(0).min(7),
        sm_lid: number(folder, "sm_lid").unwrap_or(0),
        sm_sl: number(folder, "sm_sl").unwrap_or(0),
        capability_mask: number(folder, "cap_mask").unwrap_or(0),
        pkeys: numbered(&folder.join("pkeys")).into_iter().map(pkey).collect(),
        interfaces: interfaces(hca_folder, port, &gids),
        gids,
    }
}

fn gid(folder: &Path, index: u8, link_layer: LinkLayer) -> Option<Gid> {
    let gid: Ipv6Addr = text(folder, &format!("gids/{index}"))?.parse().ok()?;
    // An unused entry is zero, or on InfiniBand the subnet prefix alone.
    if gid.is_unspecified() || (link_layer != LinkLayer::Ethernet && gid.segments()[4..] == [0; 4])
    {
        return None;
    }
    let wire = match (link_layer, text(folder, &format!("gid_attrs/types/{index}")).as_deref()) {
        (LinkLayer::Ethernet, Some("RoCE v2")) => Wire::Roce2,
        (LinkLayer::Ethernet, _) => Wire::Roce1,
        _ => Wire::Ib,
    };
    Some(Gid { index, gid, wire, interface: text(folder, &format!("gid_attrs/ndevs/{index}")) })
}

/// The GID table names a RoCE port's interfaces, a bond included. IPoIB interfaces, and those of
/// a port with no GID, are found on the PCI device.
fn interfaces(hca_folder: &Path, port: u8, gids: &[Gid]) -> Vec<String> {
    let net = hca_folder.join("device/net");
    let mut on_device = entries(&net);
    on_device.sort();
    on_device.retain(|name| number(&net.join(name), "dev_port") == port.checked_sub(1));
    let in_table = gids.iter().filter_map(|entry| entry.interface.clone());
    let mut names = Vec::new();
    for name in in_table.chain(text(hca_folder, "parent")).chain(on_device) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

fn entries(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

/// The entries that are named by a number, in order.
fn numbered<T: std::str::FromStr + Ord>(folder: &Path) -> Vec<T> {
    let mut numbers: Vec<T> = entries(folder).iter().filter_map(|name| name.parse().ok()).collect();
    numbers.sort();
    numbers
}

fn text(folder: &Path, file: &str) -> Option<String> {
    let text = fs::read_to_string(folder.join(file)).ok()?;
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn number<T: TryFrom<u64>>(folder: &Path, file: &str) -> Option<T> {
    let text = text(folder, file)?;
    let value = text.strip_prefix("0x").map_or(text.parse(), |hex| u64::from_str_radix(hex, 16));
    value.ok()?.try_into().ok()
}

/// A file that reads like `4: ACTIVE`.
fn labelled(folder: &Path, file: &str) -> Option<(u32, String)> {
    let text = text(folder, file)?;
    let (number, label) = text.split_once(": ")?;
    Some((number.parse().ok()?, label.to_owned()))
}
