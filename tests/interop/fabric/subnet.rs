//! Requests that change a subnet, fail in it, or come from it.

use ibraw_tests::{IbsimLab, Place, Run, shared_captures, tshark_fields, wait_until};

use crate::diags::{output, value};
use crate::{GID, PORT, SA, join, of, send, subscription};

/// The words of a Set that keeps a port's PortInfo but for `field`.
fn change(lab: &IbsimLab, target: &str, field: &str) -> String {
    let now = send(lab, &format!("smp {target} mad.attr=port-info --format frames")).run();
    let changed = field.split('=').next().unwrap();
    let keeps = |word: &&str| {
        word.starts_with("port_info.")
            && ![changed, "port_state", "physical_state"].iter().any(|name| word.contains(name))
    };
    let kept: Vec<_> = now.split_whitespace().filter(keeps).collect();
    format!("smp {target} mad.method=set {} port_info.{field}", kept.join(" "))
}

#[test]
fn a_port_info_set_shows_in_smpquery_but_only_if_it_is_allowed() {
    let lab = IbsimLab::start();
    let life = || value(&lab, "smpquery pi 1 2", "HoqLife").unwrap();
    let set = change(&lab, "lrh.dlid=1 mad.attr_mod=2", "hoq_life=19");
    lab.ibraw(&format!("send {set} lrh.slid=12 -w set.pcap")).run();
    std::fs::write(lab.netns.path("set.ibs"), format!("send {set}\n")).unwrap();
    let before = life();
    assert_ne!(before, "19");
    for command in [&format!("send {set}"), "replay set.pcap", "run set.ibs"] {
        let refused = lab.ibraw(&format!("{command} -i {PORT}")).finish().exits(2);
        assert!((refused.stderr + &refused.stdout).contains("--allow-set"), "{command}");
    }
    assert_eq!(life(), before);
    send(&lab, &set).arg("--allow-set").run();
    assert_eq!(life(), "19");
}

#[test]
fn joins_and_leaves_show_in_saquery() {
    let lab = IbsimLab::start();
    let state = |mgid: &str| {
        value(&lab, &format!("saquery --smkey 1 MCMR --mgid {mgid} --gid {GID}"), "JoinState")
    };
    let leave = |mgid: &str, state: &str| {
        let member = format!("mgid={mgid} port_gid={GID} join_state={state}");
        send(&lab, &format!("{SA} mad.method=delete {}", of("mc_member_record", &member))).run();
    };
    send(&lab, &join("ff12::7", GID, "full")).run();
    assert_eq!(state("ff12::7").unwrap(), "0x1");
    send(&lab, &join("ff12::7", GID, "send-only")).run();
    assert_eq!(state("ff12::7").unwrap(), "0x5");
    send(&lab, &join("ff12::8", GID, "send-only-full")).run();
    assert_eq!(state("ff12::8").unwrap(), "0x8");

    leave("ff12::7", "send-only");
    assert_eq!(state("ff12::7").unwrap(), "0x1");
    leave("ff12::7", "full");
    leave("ff12::8", "send-only-full");
    assert_eq!((state("ff12::7"), state("ff12::8")), (None, None));
}

#[test]
fn an_mgid_without_its_prefix_comes_back_as_a_named_error() {
    let lab = IbsimLab::start();
    let failed =
        send(&lab, &join("fe12::7", GID, "full")).words("--fields mad.status").finish().exits(1);
    assert_eq!(failed.stdout, "0x200\n");
    assert!(failed.stderr.contains("sa-req-invalid"), "{}", failed.stderr);
    assert!(failed.stderr.contains("fe12::7 does not start with 0xff"), "{}", failed.stderr);
}

#[test]
fn a_cut_link_is_reported_to_a_subscriber() {
    let lab = IbsimLab::start();
    send(&lab, &subscription()).run();
    let fields = "mad.method,notice.trap_number,trap_128.lid";
    let capture =
        lab.ibraw(&format!("capture -i {PORT} --class sa --as-sm -c 1 --fields {fields}")).start();
    capture.wait_for("listening");
    lab.console("Unlink \"sw2\"[2]");
    assert_eq!(capture.wait().success(), "0x6\t0x80\t2\n");
}

#[test]
fn a_cut_link_sends_its_trap_to_the_port_that_the_switch_was_given() {
    let lab = IbsimLab::start();
    let capture = lab
        .ibraw(&format!("capture -i {PORT} --class smp --method trap --as-sm -c 1 -w trap.pcapng"));
    let mut capture = { capture }.start();
    capture.wait_for("listening");
    // OpenSM takes the switch back whenever it sweeps.
    wait_until("a trap", || {
        send(&lab, &change(&lab, "lrh.dlid=2 mad.attr_mod=0", "master_sm_lid=12"))
            .arg("--allow-set")
            .run();
        lab.console("Unlink \"sw2\"[2]\nReLink \"sw2\"[2]");
        !capture.is_running()
    });
    capture.wait().success();
    let fields =
        ["infiniband.mad.method", "infiniband.notice.trapnumberdeviceid", "infiniband.lrh.slid"];
    assert_eq!(
        tshark_fields(lab.netns.path("trap.pcapng"), "", &fields),
        [["0x05", "0x0080", "2"]]
    );
}

#[test]
fn a_sweep_of_every_lid_finds_the_nodes_and_counts_the_silence() {
    let lab = IbsimLab::start();
    let sweep = "smp lrh.dlid=1..48000 mad.attr=node-info --retries 0 --fields lrh.slid";
    let swept = send(&lab, sweep).finish().exits(1);
    assert_eq!(swept.stdout, "1\n2\n11\n12\n13\n14\n");
    assert!(swept.stderr.contains("node-info to LID 3: no reply"), "{}", swept.stderr);
    assert!(swept.stderr.contains("48000 requests: 6 succeeded, 47994 drew no reply"));
    assert!(swept.stderr.lines().count() < 20);
}

#[test]
fn retries_outlast_loss_and_our_own_deadline_ends_a_request_that_vanishes() {
    let lab = IbsimLab::start();
    lab.console("Error \"hca3\"[1] 50 16");
    let ask = "smp lrh.dlid=13 mad.attr=node-description --count 50 --fields mad.tid";
    wait_until("loss", || send(&lab, ask).words("--retries 0").finish().status == 1);
    assert_eq!(send(&lab, ask).words("--retries 1000").run().lines().count(), 50);

    let malformed =
        format!("send smp lrh.dlid=1 mad.base_version=9 -i {PORT} --timeout 10ms -w lost.pcap");
    assert!(
        lab.ibraw(&malformed)
            .finish()
            .exits(1)
            .stderr
            .contains("no reply (timeout 10ms, retries 2)")
    );
    assert_eq!(tshark_fields(lab.netns.path("lost.pcap"), "", &["frame.number"]).len(), 3);
}

#[test]
fn a_table_that_the_simulator_cuts_is_named_and_a_whole_one_is_not() {
    let lab = IbsimLab::start();
    let records = |finished: &str| {
        let reply: serde_json::Value = serde_json::from_str(finished).unwrap();
        reply.get("path_record").map_or(0, |records| records.as_array().unwrap().len())
    };
    let table =
        |words| send(&lab, &format!("{SA} mad.method=get-table {words} --format json")).finish();
    assert_eq!(records(&table("path_record.slid=12 path_record.dlid=14").success()), 1);
    assert_eq!(records(&table("path_record.slid=12 path_record.dlid=99").stdout), 0);
    let cut = table("path_record.slid=12").exits(1);
    assert!(cut.stderr.contains("the table is cut"), "{}", cut.stderr);
    assert_eq!(records(&cut.stdout), 3);
}

#[test]
fn a_recording_has_both_directions_for_wireshark_and_for_check() {
    let lab = IbsimLab::start();
    let requests = format!(
        "smp lrh.dlid=13 mad.attr=node-info\ndr-smp dr.path=0,1 mad.attr=node-info\n{SA} mad.method=get-table link_record.from_lid=1\n"
    );
    std::fs::write(lab.netns.path("ask.ibr"), requests).unwrap();
    send(&lab, "-f ask.ibr --window 1 -w both.pcapng").run();
    let fields = ["lrh.slid", "lrh.dlid", "mad.method", "mad.transactionid"]
        .map(|name| format!("infiniband.{name}"));
    let marked = "frame.comment contains \"reconstructed\" && !_ws.malformed";
    let rows = tshark_fields(
        lab.netns.path("both.pcapng"),
        marked,
        &fields.each_ref().map(String::as_str),
    );
    let rows: Vec<_> =
        rows.iter().map(|row| row.join(" ").replace("0x000000000000000", "")).collect();
    let expected = [
        "12 13 0x01 1",
        "13 12 0x81 1",
        "65535 65535 0x01 2",
        "65535 65535 0x81 2",
        "12 11 0x12 3",
        "11 12 0x92 3",
    ];
    assert_eq!(rows, expected);
    assert_eq!(lab.ibraw("check both.pcapng --format json").run().matches("\"rule\"").count(), 0);
}

#[test]
fn replay_resends_the_requests_that_a_card_sent() {
    let lab = IbsimLab::start();
    let capture = shared_captures("public/ib_wireshark_infiniband.pcap");
    let sent = "infiniband.mad.mgmtclass == 0x81 && infiniband.mad.method == 0x01";
    let requests = tshark_fields(&capture, sent, &["infiniband.mad.attributeid"]);
    assert!(!requests.is_empty());
    // The recorded routes lead elsewhere in this subnet, so they are cut to the first switch.
    let mut replay = lab.ibraw(&format!(
        "replay -i {PORT} --timeout 60s --speed max --filter dr --fields mad.method,dr.path"
    ));
    let replayed =
        replay.words("--set dr.path=0,1,1 --set dr_smp.hop_count=2").arg(&capture).finish();
    assert_eq!(replayed.success(), "0x81\t0,1,1\n".repeat(requests.len()));
}

#[test]
fn a_script_talks_to_the_subnet() {
    let lab = IbsimLab::start();
    let script = |guid: &str| {
        let text = format!(
            "send {SA} path_record.slid=12 path_record.dlid=13\n\
             expect sa mad.method=get-resp mad.status=ok\n\
             send smp lrh.dlid=$path_record.dlid mad.attr=node-info\n\
             expect smp node_info.port_guid={guid}\n"
        );
        std::fs::write(lab.netns.path("walk.ibs"), text).unwrap();
        lab.ibraw(&format!("run walk.ibs -i {PORT} --timeout 60s --within 60s")).finish()
    };
    script(&value(&lab, "smpquery ni 13", "PortGuid").unwrap()).success();
    script("0x1").exits(1);
}

#[test]
fn what_the_route_cannot_do_is_refused_by_name() {
    let lab = IbsimLab::start();
    let sent = || output(&lab, "perfquery 1 3");
    let before = sent();
    for word in [
        "bth.psn=5",
        "deth.qkey=1",
        "deth.src_qp=9",
        "icrc=bad",
        "lrh.vl=1",
        "lrh.slid=13",
        "bth.pkey=0x8022",
        "mad.tid=0x100000000",
    ] {
        let refused = send(&lab, &format!("pma lrh.dlid=13 {word}")).finish().exits(2);
        assert!(refused.stderr.contains(word.split('=').next().unwrap()), "{}", refused.stderr);
    }
    assert_eq!(sent(), before);
    assert!(lab.ibraw(&format!("capture -i {PORT}")).finish().exits(2).stderr.contains("--class"));
    let absent = lab.ibraw("send smp lrh.dlid=1 -i mad:ibsim0/2").finish().exits(2);
    assert!(absent.stderr.contains("knows ibsim0/1"), "{}", absent.stderr);
}

#[test]
fn requests_are_counted_without_a_rate() {
    let lab = IbsimLab::start();
    let line = "send dr-smp mad.method=get mad.attr=node-info dr.path=0 -c 3 --timeout 60s";
    let totals = lab.ibraw(&format!("{line} -i {PORT}")).finish().exits(0).stderr;
    assert!(totals.contains("3 requests: 3 succeeded") && !totals.contains("/s"), "{totals}");
}
