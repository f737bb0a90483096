//! Against Linux: `ibraw-target`, and rdma-core's unmodified `rping`.

use ibraw_tests::{HOST, Place, Run, RxeLab, Target, tshark_fields};

use crate::Results;

const LOSS: &str = "--fault drop@2% --fault ignore@2% --seed 1";
/// An emulated guest on a busy machine can stall for seconds, and eight of these must outlast that.
const TIMEOUT: &str = "--ack-timeout 1s";

fn load(lab: &RxeLab, operation: &str, peer: &str, flags: &str) -> Results {
    let line = format!("load {operation} -i {} --peer {peer} {TIMEOUT} {flags}", HOST.tap);
    Results::of(lab.ibraw(&line), 0)
}

#[test]
fn each_operation_is_verified_with_loss_in_both_directions() {
    let lab = RxeLab::single();
    let mut target = Target::start(lab.guest());
    target.ask("listen");
    for (operation, flags, bytes) in [
        ("write", "--size 5001 --count 25", 8 * 25 * 5001),
        ("read", "--size 5001 --count 25", 8 * 25 * 5001),
        ("send", "--size 5001 --count 25", 8 * 25 * 5001),
        ("fetch-add", "--count 60", 8 * 60 * 8),
        ("cmp-swap", "--count 60", 8 * 60 * 8),
    ] {
        let flags = format!("{flags} --qps 8 --mtu 1024 --window 64 --verify {LOSS} -w load.pcap");
        let results = load(&lab, operation, lab.guest().ipv4, &flags);
        results.assert_verified(bytes);
        assert!(results.total("resent") > 0 && results.total("naks") > 0, "{operation}");
        assert!(!results.run.stderr.contains("met no frame"), "{operation}");
        lab.assert_check_finds_no_error("load.pcap");
    }
    let own_without_migreq =
        format!("_ws.malformed || (ip.src == {} && infiniband.bth.m == 0)", HOST.ipv4);
    assert!(
        tshark_fields(lab.path("load.pcap"), &own_without_migreq, &["frame.number"]).is_empty()
    );
}

#[test]
fn a_qp_out_of_band_changes_the_targets_memory_until_a_key_is_wrong() {
    let lab = RxeLab::single();
    let mut target = Target::start(lab.guest());
    let qp = target.qp(&format!("peer={} peer-qpn=0x22 psn=0xfffff0", HOST.ipv6));
    let flags = format!("--qp 0x22 --peer-qp {} --va {}", qp.qpn, qp.va);
    let adds = format!("{flags} --rkey {} --psn 0xfffff0 --count 100", qp.rkey);
    load(&lab, "fetch-add", lab.guest().ipv6, &adds);
    assert_eq!(target.dump(qp, 0, 8), 100u64.to_le_bytes());

    let line = format!("load read -i tap0 --peer {} {TIMEOUT} {flags} --psn 84", lab.guest().ipv6);
    let refused = Results::of(lab.ibraw(&format!("{line} --rkey {}", qp.rkey ^ 1)), 1);
    refused.assert_says("PSN 84, offset 0: refused with nak-remote-access");
}

#[test]
fn load_pings_the_stock_server() {
    let lab = RxeLab::single();
    for (port, size, faults) in [(7174, 64, ""), (7180, 9000, LOSS)] {
        let flags = format!("-s -v -V -a {} -p {port} -S {size}", lab.guest().ipv4);
        let server = lab.guest().command("rping").words(&flags).start();
        lab.guest().wait_for_cm_listener(port);
        let flags = format!("--port {port} --size {size} --count 10 {faults} -w ping.pcap");
        load(&lab, "rping", lab.guest().ipv4, &flags).assert_verified(10 * size);
        let said = server.wait().exits(0).stdout;
        assert!(said.contains("server ping data: ibraw-ping-9: JKL"), "{said}");
        lab.assert_check_finds_no_error("ping.pcap");
    }
}

/// No host has these addresses, so Linux finds them only if `respond` answers ARP and neighbour
/// discovery.
#[test]
fn the_stock_client_pings_respond_at_an_address_of_its_own() {
    let lab = RxeLab::single();
    for (address, size, faults) in
        [("10.77.0.9", 64, ""), ("fd77::9", 9000, "--fault drop@3 --fault ignore@9")]
    {
        let flags = format!("--rping --address {address} --count 1 {faults} -w ping.pcap");
        let server = lab.ibraw(&format!("respond -i {} {flags}", HOST.tap)).start();
        server.wait_for("responding on");
        let flags = format!("-c -v -V -a {address} -C 10 -S {size}");
        let said = lab.guest().command("rping").words(&flags).run();
        assert!(said.contains("ping data: rdma-ping-9: "), "{said}");
        server.wait().exits(0);
        lab.assert_check_finds_no_error("ping.pcap");
    }
}

#[test]
fn linux_takes_the_rest_of_a_read_either_way() {
    let lab = RxeLab::single();
    let mut target = Target::start(lab.guest());
    let data: Vec<u8> = (0..20_000).map(|at| (at % 251) as u8).collect();
    std::fs::write(lab.path("region.bin"), &data).unwrap();
    for (style, opcode) in [("first", "13"), ("middle", "14")] {
        let flags = format!("--load region.bin --psn 0 --fault drop@2 --resumed-read {style}");
        let line = format!("respond -i {} --cm-port 7175 {flags} -w read.pcap", HOST.tap);
        let server = lab.ibraw(&line).start();
        server.wait_for("responding on");
        let qp = target.ask(&format!("connect peer={}", HOST.ipv4)).qp();
        assert_eq!(target.post(qp, "op=read va=0x10000000 rkey=0x1234 len=20000"), "success");
        assert_eq!(target.dump(qp, 0, data.len()), data);
        server.interrupt().exits(0);
        let resumed = format!("ip.src == {} && infiniband.bth.psn == 1", HOST.ipv4);
        let opcodes = tshark_fields(lab.path("read.pcap"), &resumed, &["infiniband.bth.opcode"]);
        assert_eq!(opcodes.last().unwrap(), &[opcode]);
    }
}
