use std::fs;
use std::os::unix::fs::symlink;

use ibraw_packets::Wire;
use tempfile::TempDir;

use super::*;

/// A ConnectX-3 with a native port and a RoCE port, as the kernel words their files.
const CONNECTX3: &str = "\
node_type=1: CA
node_guid=0002:c903:0001:0203
fw_ver=2.42.5000
device/device=0x1003
device/net/ib0/dev_port=0
device/net/ens1d1/dev_port=1
ports/1/link_layer=InfiniBand
ports/1/state=2: INIT
ports/1/phys_state=5: LinkUp
ports/1/rate=56 Gb/sec (4X FDR)
ports/1/lid=0x1c
ports/1/lid_mask_count=2
ports/1/sm_lid=0x1
ports/1/gids/0=fe80:0000:0000:0000:0002:c903:0001:0204
ports/1/gids/1=fe80:0000:0000:0000:0000:0000:0000:0000
ports/1/gid_attrs/types/0=IB/RoCE v1
ports/1/pkeys/0=0xffff
ports/1/pkeys/1=0x0000
ports/1/pkeys/2=0x8012
ports/2/link_layer=Ethernet
ports/2/state=4: ACTIVE
ports/2/gids/0=fe80:0000:0000:0000:0202:c9ff:fe01:0205
ports/2/gid_attrs/types/0=IB/RoCE v1
ports/2/gid_attrs/ndevs/0=ens1d1
ports/2/gids/2=0000:0000:0000:0000:0000:0000:0000:0000
ports/2/gids/10=0000:0000:0000:0000:0000:ffff:c000:0201
ports/2/gid_attrs/types/10=RoCE v2
ports/2/gid_attrs/ndevs/10=ens1d1.5";

fn machine() -> (TempDir, Sysfs) {
    let root = TempDir::new().unwrap();
    let hca = root.path().join("class/infiniband/mlx4_0");
    for (file, content) in CONNECTX3.lines().map(|line| line.split_once('=').unwrap()) {
        fs::create_dir_all(hca.join(file).parent().unwrap()).unwrap();
        fs::write(hca.join(file), format!("{content}\n")).unwrap();
    }
    symlink("../../bus/pci/drivers/mlx4_core", hca.join("device/driver")).unwrap();
    let sysfs = Sysfs(root.path().to_owned());
    (root, sysfs)
}

#[test]
fn a_native_port_is_read() {
    let (_root, sysfs) = machine();
    let hca = sysfs.hca("mlx4_0");
    assert_eq!((&*hca.driver, hca.node_guid, hca.part), ("mlx4", 0x2_c903_0001_0203, Some(0x1003)));
    let port = &hca.ports[0];
    assert_eq!((port.link_layer, port.state), (LinkLayer::InfiniBand, PortState::Init));
    assert_eq!((port.lid, port.lmc, port.sm_lid), (0x1c, 2, 1));
    assert_eq!(port.gids.iter().map(|entry| entry.wire).collect::<Vec<_>>(), [Wire::Ib]);
    assert_eq!(port.interfaces, ["ib0"]);
}

#[test]
fn a_roce_port_lists_only_the_gids_in_use() {
    let (_root, sysfs) = machine();
    let port = find_port(&sysfs, "mlx4_0", 2).unwrap();
    let gids: Vec<_> = port.gids.iter().map(|entry| (entry.index, entry.wire)).collect();
    assert_eq!(gids, [(0, Wire::Roce1), (10, Wire::Roce2)]);
    assert_eq!(port.gids[1].address().to_string(), "192.0.2.1");
    assert_eq!(port.interfaces, ["ens1d1", "ens1d1.5"]);
}

#[test]
fn a_pkey_must_be_in_the_table_with_its_membership_bit() {
    let (_root, sysfs) = machine();
    let port = find_port(&sysfs, "mlx4_0", 1).unwrap();
    assert_eq!(port.pkey_index(0x8012).unwrap(), 2);
    for absent in [0x0012, 0] {
        let refusal = port.pkey_index(absent).unwrap_err().to_string();
        assert!(refusal.contains("holds 0xffff, 0x8012"), "{refusal}");
    }
}

#[test]
fn a_missing_device_or_port_is_told_what_exists() {
    let (_root, sysfs) = machine();
    let fix = |device, port| find_port(&sysfs, device, port).unwrap_err().to_string();
    assert!(fix("mlx5_0", 1).ends_with("this machine has mlx4_0"));
    assert!(fix("..", 1).contains("no HCA named"));
    assert!(fix("mlx4_0", 3).ends_with("its ports are: 1, 2"));
}
