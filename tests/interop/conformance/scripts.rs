//! The manual's scripts, against unmodified programs.

use ibraw_tests::manual::Page;
use ibraw_tests::{HOST, IbsimLab, Netns, Place, Run, RxeLab, Target, tshark_fields};

use crate::PATIENT;

fn save_examples(netns: &Netns) {
    Page::read("docs/scripts.md").save_files(netns.folder());
}

#[test]
fn a_script_completes_an_exchange_with_rdma_server() {
    let lab = RxeLab::single();
    let guest = lab.guest();
    save_examples(&lab);
    for address in [guest.ipv4, guest.ipv6] {
        let server = guest.command("rdma_server").args(["-s", address]).start();
        guest.wait_for_cm_listener(7471);
        lab.ibraw(&format!(
            "run rdma-server.ibs -i tap0 {PATIENT} --var peer={address} -w server.pcap"
        ))
        .run();
        assert!(server.wait().success().contains("rdma_server: end 0"));
        lab.assert_check_finds_no_error("server.pcap");
        let mut messages = tshark_fields(
            lab.path("server.pcap"),
            "infiniband.mad",
            &["infiniband.mad.attributeid"],
        )
        .concat();
        messages.dedup();
        assert_eq!(
            messages,
            ["0x0010", "0x0013", "0x0014", "0x0015", "0x0016"],
            "REQ, REP, RTU, DREQ, DREP"
        );
    }
}

#[test]
fn a_script_accepts_rdma_client() {
    let lab = RxeLab::single();
    save_examples(&lab);
    for address in [HOST.ipv4, HOST.ipv6] {
        let script =
            lab.ibraw(&format!("run rdma-client.ibs -i tap0 {PATIENT} -w client.pcap")).start();
        script.wait_for("listening");
        assert!(
            lab.guest()
                .command("rdma_client")
                .args(["-s", address])
                .run()
                .contains("rdma_client: end 0")
        );
        script.wait().success();
        lab.assert_check_finds_no_error("client.pcap");
    }
}

#[test]
fn variables_give_a_connection_that_was_made_out_of_band() {
    let lab = RxeLab::single();
    let mut target = Target::start(lab.guest());
    let qp = target.qp(&format!("peer={} peer-qpn=0x11 psn=0xffffff", HOST.ipv4));
    save_examples(&lab);
    lab.ibraw(&format!(
        "run write.ibs -i tap0 {PATIENT} -w write.pcap --var peer=10.77.0.2 --var psn=0xffffff"
    ))
    .words(&format!("--var peer_qpn={} --var va={} --var rkey={}", qp.qpn, qp.va, qp.rkey))
    .run();
    assert_eq!(target.dump(qp, 0, 6), b"hello\0");
    lab.assert_check_finds_no_error("write.pcap");
}

#[test]
fn a_failure_shows_both_sides_and_the_next_script_still_runs() {
    let lab = RxeLab::single();
    let mut target = Target::start(lab.guest());
    target.ask("listen");
    save_examples(&lab);
    let gap = std::fs::read_to_string(lab.path("gap.ibs")).unwrap();
    std::fs::write(lab.path("no-gap.ibs"), gap.replace("$psn+1", "$psn")).unwrap();
    let run = lab
        .ibraw(&format!("run no-gap.ibs gap.ibs -i tap0 {PATIENT} --var peer=10.77.0.2"))
        .finish()
        .exits(1);
    assert_eq!(run.stdout, "FAILED no-gap.ibs\nok     gap.ibs\n");
    for part in
        ["no-gap.ibs:5:15", "! aeth.syndrome  nak-psn-sequence  ack (0x1f)", "1 passed, 1 failed"]
    {
        assert!(run.stderr.contains(part), "{}", run.stderr);
    }
}

#[test]
fn named_connections_and_sweeps_of_atomics_and_reads_work_against_linux() {
    let lab = RxeLab::single();
    let mut target = Target::start(lab.guest());
    target.ask("listen quiet=1");
    save_examples(&lab);
    let many = "repeat 150 as n
            connect port=7175 private=text:size=4096,recv-size=8 as c$n
        end
        use c0
        let va=$(number(private[0..8])) rkey=$(number(private[8..12]))
        send rc-fetch-add atomic.va=$va atomic.rkey=$rkey atomic.swap_add=1..3
        await rc-atomic-ack bth.psn=$psn-1 atomic_ack.original=3
        send rc-read-request reth.va=$va reth.rkey=$rkey reth.len=3000,8
        expect rc-read-response payload_len=3000
        expect rc-read-response bth.psn=$psn-1 payload_len=8";
    std::fs::write(lab.path("many.ibs"), many).unwrap();
    lab.ibraw(&format!("run two.ibs many.ibs -i tap0 {PATIENT} --var peer=10.77.0.2")).run();
}

#[test]
fn a_script_talks_to_opensm_through_a_mad_port() {
    let lab = IbsimLab::start();
    save_examples(&lab.netns);
    let path = "send sa lrh.dlid=11 mad.method=get mad.attr=path-record path_record.slid=12 path_record.dlid=14
                expect sa mad.status=0 path_record.dgid=fe80::2:c900:0:1401";
    std::fs::write(lab.netns.path("path.ibs"), path).unwrap();
    let printed = lab.ibraw(&format!("run node.ibs path.ibs -i mad:ibsim0/1 {PATIENT}")).run();
    assert_eq!(printed, "the switch has 8 ports\nok     node.ibs\nok     path.ibs\n");

    std::fs::write(lab.netns.path("psn.ibs"), "send dr-smp bth.psn=1").unwrap();
    let refusal = lab.ibraw("run psn.ibs -i mad:ibsim0/1").finish().exits(2).stderr;
    assert!(refusal.contains("cannot put bth.psn on the wire"), "{refusal}");
}

#[test]
fn a_script_runs_on_a_ud_qp() {
    let lab = RxeLab::pair();
    let mut target = Target::start(lab.second_guest());
    let qp = target.qp("type=ud echo=1 qkey=0x11111111");
    let script = "send ud-send deth.qkey=0x11111111 payload=text:hello\nexpect ud-send deth.src_qp=$peer_qpn payload=text:hello";
    std::fs::write(lab.path("ud.ibs"), script).unwrap();
    let variables = format!("--var peer={} --var peer_qpn={}", lab.second_guest().ipv4, qp.qpn);
    lab.guest()
        .ibraw(&format!("run ud.ibs -i ud:rxe0/1 --ud-qkey 0x11111111 {PATIENT} {variables}"))
        .run();
}

#[test]
fn ctrl_c_leaves_a_whole_recording_and_report() {
    let netns = Netns::veth();
    let script = "send pause\nprint waiting\nwait 1h";
    std::fs::write(netns.path("long.ibs"), script).unwrap();
    let run = netns.ibraw("run long.ibs -i veth0 -w long.pcap --junit long.xml").start();
    run.wait_for("waiting");
    assert!(run.interrupt().exits(2).stderr.contains("interrupted in long.ibs"));
    assert_eq!(tshark_fields(netns.path("long.pcap"), "", &["eth.type"]), [["0x8808"]]);
    assert!(
        std::fs::read_to_string(netns.path("long.xml"))
            .unwrap()
            .contains("<error message=\"interrupted\"")
    );
}
