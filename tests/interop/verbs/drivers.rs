//! What the drivers of real cards do behind a port's back, as far as stand-ins can play it.

use std::fs;

use ibraw_tests::{Netns, Place, Run, compile_c, repository, tshark_fields};

use crate::card::Card;

#[test]
fn drops_include_the_ports_discards() {
    let lab = Netns::veth();
    let (card, preload) = (Card::ethernet(&lab, "veth0"), lab.path("ethtool.so"));
    compile_c(repository().join("tests/interop/verbs/ethtool.c"), &preload, &["-shared", "-fPIC"]);
    for (port, dropped) in [("veth0", 120), ("raw:standin0", 100)] {
        let mut capture = card.ibraw(&format!("capture -i {port} --duration 1ms"));
        let totals = capture.env("LD_PRELOAD", &preload).finish().exits(0).stderr;
        assert!(totals.contains(&format!("captured, {dropped} dropped")), "{totals}");
    }
}

#[test]
fn every_command_that_receives_explains_the_bypass() {
    let lab = Netns::veth();
    lab.shell("ip address add 10.0.0.1/24 dev veth0; echo 'print 1' > nothing.ibs").run();
    let card = Card::ethernet(&lab, "veth0");
    for line in [
        "respond -i veth0 --qp 5 --peer-qp 6 --duration 1ms",
        "run nothing.ibs -i veth0",
        "selftest -i veth1 --peer veth0 --wait 60s",
        "check -i veth0 --duration 1ms",
    ] {
        let ended = card.ibraw(line).finish();
        let said = ended.stdout + &ended.stderr;
        assert_eq!(said.matches("bypasses the kernel").count(), 1, "{line}: {said}");
        assert!(said.contains("`-i raw:standin0/1`"), "{line}: {said}");
    }
}

#[test]
fn the_kernels_reject_is_recorded_and_explained() {
    let lab = Netns::veth();
    lab.shell("ip address add 10.0.0.1/24 dev veth0").run();
    let card = Card::ethernet(&lab, "veth0");
    let respond = card.ibraw("respond -i raw:standin0 --cm-port 7175 -w both.pcap").start();
    respond.wait_for("responding on");
    lab.ibraw("send cm-rej ip.dst=10.0.0.2 eth.dst=02:78:00:00:00:02 cm_rej.reason=8 -i veth0")
        .run();
    respond.wait_for("kernel sent a CM REJ");
    respond.interrupt().exits(0);
    assert_eq!(
        tshark_fields(lab.path("both.pcap"), "", &["infiniband.cm.rej.reason"]),
        [["0x0008"]]
    );
}

#[test]
fn xdp_says_which_mode_it_is_in() {
    let lab = Netns::veth();
    let line = "send rc-ack ip.src=10.0.0.1 eth.dst=02:78:00:00:00:02 -i xdp:veth0";
    let jumbo = lab.ibraw(line).finish().exits(0).stderr;
    assert!(jumbo.contains("sends in copy mode") && jumbo.contains("MTU"), "{jumbo}");
    lab.shell("ip link set veth0 mtu 1500").run();
    assert!(lab.ibraw(line).finish().exits(0).stderr.contains("sends in copy mode\n"));
}

#[test]
fn a_port_without_an_issm_node_has_no_qp0() {
    let lab = Netns::veth();
    let card = Card::native(&lab);
    for (node, smi) in [("umad0", false), ("issm0", true)] {
        let folder = card.sysfs("../../infiniband_mad").join(node);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("ibdev"), "standin0").unwrap();
        fs::write(folder.join("port"), "1").unwrap();
        let listed = card.ibraw("devices --format json").run();
        assert!(listed.contains(&format!(r#""smi":{smi}"#)), "{listed}");
    }
}
