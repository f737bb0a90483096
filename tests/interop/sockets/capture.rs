//! `ibraw capture`.

use std::fs;

use ibraw_tests::{Job, Netns, Place, Run, ibraw, tshark_fields, wait_until};

use crate::support::{
    assert_mentions, assert_same_frames, collect, counter, numbered, recorded, send_all,
};

/// Starts a capture on `veth1`, and waits until it listens.
fn capture(lab: &Netns, flags: &str, expressions: &[&str]) -> Job {
    listening(lab.ibraw(&format!("capture -i veth1 {flags}")).args(expressions).start())
}

fn listening(job: Job) -> Job {
    job.wait_for("listening on veth1");
    job
}

/// Sends from `veth0`.
fn send(lab: &Netns, frames: &str) {
    lab.ibraw(&format!("send {frames} ip.dst=192.0.2.2 eth.dst=02:78:00:00:00:02 -i veth0")).run();
}

/// The PSNs in a file, as tshark reads them.
fn psns(lab: &Netns, file: &str) -> Vec<u32> {
    let rows = tshark_fields(lab.path(file), "", &["infiniband.bth.psn"]);
    rows.iter().map(|row| row[0].parse().unwrap()).collect()
}

/// The number before `label` in the totals.
fn total(stderr: &str, label: &str) -> u64 {
    let before = stderr.split_once(label).unwrap_or_else(|| panic!("no {label}: {stderr}")).0;
    before.split_whitespace().next_back().unwrap().parse().unwrap()
}

#[test]
fn it_records_what_tcpdump_does_tags_and_jumbo_frames_included() {
    let lab = Netns::veth();
    let tcpdump = lab.tcpdump("veth1", "theirs.pcap", "");
    let [rdma, all] =
        ["-w rdma.pcapng", "-w all.pcap --all"].map(|flags| capture(&lab, flags, &[]));
    let to = "eth.dst=02:78:00:00:00:02";
    let frames = format!(
        "rc-ack ip.dst=10.0.0.2 {to} udp.dport=53
         rc-ack ip.dst=10.0.0.2 {to} vlan.id=7 vlan.pcp=3
         rc-ack ip.dst=fd00::2 {to} eth.type=0x88a8 vlan.id=8 vlan.1.id=9
         rc-ack ip.dst=10.0.0.2 {to} ip.ihl=2
         rc-send-only grh.dgid=fe80::2 {to} payload=count:8800
         pfc pfc.quanta=0,0,0,9
         pause pause.quanta=5"
    );
    fs::write(lab.path("frames.ibr"), frames).unwrap();
    lab.ibraw("send -f frames.ibr -i veth0").run();
    lab.ibraw("send -f frames.ibr -i veth1").run();

    let theirs = collect(&lab, tcpdump, "theirs.pcap", 14);
    assert_mentions(all.interrupt().exits(0).stderr, &["14 frames captured, 0 dropped"]);
    assert_mentions(rdma.interrupt().exits(0).stderr, &["12 frames captured, 0 dropped"]);
    assert_same_frames(&recorded(&lab, "all.pcap"), &theirs, "--all");
    let rdma = [&theirs[1..7], &theirs[8..]].concat();
    assert_same_frames(&recorded(&lab, "rdma.pcapng"), &rdma, "filtered");

    let read = |file| tshark_fields(lab.path(file), "vlan", &["vlan.id", "frame.time_epoch"]);
    let [ours, theirs] = ["rdma.pcapng", "theirs.pcap"].map(read);
    assert_eq!(ours.iter().map(|row| &row[0]).collect::<Vec<_>>(), ["7", "9", "7", "9"]);
    // The same clock as tcpdump's, but with nanoseconds.
    let times = |rows: &[Vec<String>]| rows.iter().map(|row| row[1].parse().unwrap()).collect();
    let [ours_seconds, their_seconds]: [Vec<f64>; 2] = [times(&ours), times(&theirs)];
    assert!(
        ours_seconds.iter().zip(their_seconds).all(|(ours, theirs)| (ours - theirs).abs() < 1.0)
    );
    assert!(ours.iter().any(|row| !row[1].ends_with("000")), "{ours:?}");
}

#[test]
fn roce_passes_in_each_tunnel_and_on_a_named_port_and_other_traffic_does_not() {
    let lab = Netns::veth();
    let mut job = capture(&lab, "--roce-port 9741 --fields bth.psn", &[]);
    let outer = "outer_eth.dst=02:78:00:00:00:02";
    let inner = "eth.dst=02:00:00:00:00:09";
    let wrappings = [
        format!("{outer} inner=ip"),
        format!("{outer} inner=ip gre_key.key=1"),
        format!("{outer} srh.segments_left=0 outer_ip.src=fd00::1"),
        format!("{outer} mpls.1.label=7"),
        format!("{outer} {inner} geneve.vni=1 tunnel_options=hex:ffff0000"),
        format!("{outer} {inner} mellanox_mirror.data=hex:01"),
        inner.to_owned(),
    ];
    for (psn, wrapping) in wrappings.iter().enumerate() {
        let send = format!("send rc-ack {wrapping} bth.psn={psn} udp.dport=53,4791,9741 -i veth0");
        lab.ibraw(&send).run();
        assert_eq!([job.read_line(), job.read_line()], [psn; 2].map(|psn| psn.to_string()));
    }
    assert_mentions(job.interrupt().exits(0).stderr, &["14 frames captured"]);
}

#[test]
fn roce_inside_the_kernels_own_vxlan_passes_and_its_other_traffic_does_not() {
    let lab = Netns::veth();
    lab.shell(
        "ip address add 10.3.0.1/24 dev veth0
         ip neighbour add 10.3.0.2 lladdr 02:78:00:00:00:02 dev veth0
         ip link add mirror up type vxlan id 5 remote 10.3.0.2 dstport 4789 dev veth0",
    )
    .run();
    let mut job = capture(&lab, "--fields vxlan.vni,bth.psn", &[]);
    let send = "send rc-ack ip.dst=10.0.0.2 eth.dst=02:00:00:00:00:09 -i mirror";
    lab.ibraw(send).words("udp.dport=53,4791 bth.psn=1,2").run();
    assert_eq!(job.read_line(), "5\t2");
    assert_mentions(job.interrupt().exits(0).stderr, &["1 frame captured"]);
}

#[test]
fn with_a_ring_too_small_captured_plus_dropped_equals_sent() {
    let lab = Netns::veth();
    let job = capture(&lab, "-w few.pcap --ring-size 128K", &[]);
    job.signal(libc::SIGSTOP);
    send(&lab, "rc-write-only payload=count:64 bth.psn=0..19999");
    job.signal(libc::SIGCONT);
    send(&lab, "rc-write-only payload=count:64 bth.psn=20000..49999");
    let stderr = job.interrupt().exits(0).stderr;

    let (captured, dropped) = (total(&stderr, "frames captured"), total(&stderr, "dropped"));
    assert!(dropped > 0);
    assert_eq!([captured + dropped, counter(&lab, "veth0", "tx_packets")], [50_000; 2]);
    let psns = psns(&lab, "few.pcap");
    assert!(psns.len() as u64 == captured && psns.is_sorted());
    assert_mentions(stderr, &["--ring-size"]);
}

#[test]
fn a_signal_under_load_leaves_a_whole_file() {
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let lab = Netns::veth();
        let job = capture(&lab, "-w load.pcap", &[]);
        let load = "send rc-ack ip.dst=192.0.2.2 eth.dst=02:78:00:00:00:02 bth.psn=0..0xffffff";
        let _load = lab.ibraw(load).words("--rate 20kpps -i veth0").start();
        wait_until("frames", || fs::metadata(lab.path("load.pcap")).unwrap().len() > 100_000);
        job.signal(signal);
        let stderr = job.wait().exits(0).stderr;
        assert_eq!(psns(&lab, "load.pcap").len() as u64, total(&stderr, "frames captured"));
    }
}

#[test]
fn a_full_disk_leaves_a_whole_file() {
    let lab = Netns::veth();
    let script = format!(
        "mkdir small; mount -t tmpfs -o size=64k tmpfs small
         {} capture -i veth1 -w small/full.pcap || echo status $?
         cp small/full.pcap .; umount small",
        ibraw().display()
    );
    let job = listening(lab.shell(&script).start());
    send(&lab, "rc-write-only payload=count:64 bth.psn=0..999");
    let end = job.wait().exits(0);
    assert_eq!(end.stdout, "status 2\n");
    assert_mentions(&end.stderr, &["No space left", "not written"]);
    // The file's header, and then records of 16 + 138 bytes.
    let fitting = ((64 << 10) - 24) / 154;
    assert_eq!(psns(&lab, "full.pcap"), Vec::from_iter(0..fitting));
    assert_eq!(total(&end.stderr, "frames captured"), u64::from(fitting));
}

#[test]
fn an_interface_that_goes_away_ends_the_capture_and_keeps_its_frames() {
    for (change, cause) in
        [("set veth1 down", "veth1 went down"), ("delete veth1", "error: veth1 ")]
    {
        let lab = Netns::veth();
        let job = capture(&lab, "-w cut.pcap --last 50", &[]);
        send(&lab, "rc-ack bth.psn=1..3");
        lab.command("ip").arg("link").words(change).run();
        assert_mentions(job.wait().exits(2).stderr, &[cause, "3 frames captured, 0 dropped"]);
        assert_eq!(psns(&lab, "cut.pcap"), [1, 2, 3]);
    }
}

#[test]
fn a_pipe_is_live_and_a_closed_one_ends_the_capture_quietly() {
    let lab = Netns::veth();
    let line =
        format!("{} capture -i veth1 -w - | tcpdump -Z root -n -c 2 -r -", ibraw().display());
    let mut job = listening(lab.shell(&line).start());
    job.wait_for("link-type EN10MB");
    send(&lab, "rc-ack bth.psn=1..2");
    assert_mentions(job.read_line(), &["192.0.2.2.4791"]);
    wait_until("the capture to notice", || {
        send(&lab, "rc-ack");
        !job.is_running()
    });
    let stderr = job.wait().exits(0).stderr;
    assert!(stderr.contains("0 dropped") && !stderr.contains("error"), "{stderr}");
}

#[test]
fn filter_count_snaplen_and_duration_limit_a_capture() {
    let lab = Netns::veth();
    let flags = "-c 2 -s 60 -w cut.pcap --fields frame,bth.psn,icrc";
    let job = capture(&lab, flags, &["--filter", "bth.psn >= 4"]);
    send(&lab, "rc-write-only payload=count:64 bth.psn=1..9");
    let end = job.wait().exits(0);
    assert_eq!(end.stdout, "4\t4\tunknown\n5\t5\tunknown\n");
    assert_mentions(end.stderr, &["2 frames captured, 0 dropped, 3 filtered out"]);
    let lengths = tshark_fields(lab.path("cut.pcap"), "", &["frame.cap_len", "frame.len"]);
    assert_eq!(lengths, [["60", "138"]; 2]);

    let end = capture(&lab, "--duration 100ms -w none.pcap", &[]).wait().exits(0);
    assert_mentions(end.stderr, &["0 frames captured, 0 dropped"]);
    assert!(psns(&lab, "none.pcap").is_empty());
}

#[test]
fn files_rotate_and_old_ones_go() {
    let lab = Netns::veth();
    let by_count = capture(&lab, "-c 10 -w n.pcap --rotate-frames 3 --keep-files 2", &[]);
    let by_size = capture(&lab, "-c 10 -w s.pcap --rotate-size 1K", &[]);
    let by_time = capture(&lab, "-c 10 -w t.pcap --rotate-every 1ns", &[]);
    send(&lab, "rc-write-only payload=count:64 bth.psn=1..10");
    assert_mentions(by_count.wait().exits(0).stderr, &["4 files and kept 2", "n-00004.pcap"]);
    assert_mentions(by_size.wait().exits(0).stderr, &["wrote 2 files;"]);
    assert_mentions(by_time.wait().exits(0).stderr, &["wrote 10 files;"]);
    assert!(!lab.path("n-00002.pcap").exists());
    assert_eq!(psns(&lab, "n-00003.pcap"), [7, 8, 9]);
    assert_eq!(psns(&lab, "s-00002.pcap"), [7, 8, 9, 10]);
}

#[test]
fn the_flight_recorder_keeps_the_frames_around_a_match() {
    let lab = Netns::veth();
    let record = |flags, trigger| capture(&lab, flags, &["--stop-on", trigger]);
    let counted = record("-w a.pcap --last 3 --after 2 --linger 600s", "bth.psn >= 50");
    let timed = record("-w b.pcap --last 2 --linger 50ms --filter bth.psn<9", "bth.psn == 99");
    let never = record("-w c.pcap --last 2", "icrc == bad");
    send(&lab, "rc-ack bth.psn=1..99");

    let totals = ["matched frame 3 of", "5 frames captured, 0 dropped, 47 older than --last"];
    assert_mentions(counted.wait().exits(0).stderr, &totals);
    assert_eq!(psns(&lab, "a.pcap"), [48, 49, 50, 51, 52]);
    timed.wait().exits(0);
    assert_eq!(psns(&lab, "b.pcap"), [8, 99]);
    assert_mentions(never.interrupt().exits(0).stderr, &["matched no frame"]);
    assert_eq!(psns(&lab, "c.pcap"), [98, 99]);
}

#[test]
fn an_interface_of_an_hca_gets_a_warning_that_names_raw() {
    let lab = Netns::veth();
    lab.shell(
        "mkdir -p sys/class/infiniband/mlx5_3/{device/net/veth1,ports/1/gid_attrs/ndevs,ports/1/gids}
         cd sys/class/infiniband/mlx5_3
         ln -s ../../bus/pci/drivers/mlx5_core device/driver
         echo '1: CA' >node_type
         echo 0 >device/net/veth1/dev_port
         echo Ethernet >ports/1/link_layer",
    )
    .run();
    let stderr = |interface| {
        let mut capture = lab.ibraw(&format!("capture --duration 1ms -i {interface}"));
        capture.env("SYSFS_PATH", lab.path("sys")).finish().exits(0).stderr
    };
    assert_mentions(stderr("veth1"), &["bypasses the kernel", "`-i raw:mlx5_3/1`"]);
    assert!(!stderr("veth0").contains("raw:"));
}

#[test]
fn frames_that_are_not_valid_roce_are_still_shown_live() {
    let lab = Netns::veth();
    let mut job = capture(&lab, "", &[]);
    lab.enter(|| send_all("veth0", &numbered(0..1, 20))).unwrap();
    assert!(job.read_line().starts_with("1 "));
    send(&lab, "rc-ack bth.psn=77");
    assert_mentions(job.read_line(), &["rc-ack", "77"]);
}
