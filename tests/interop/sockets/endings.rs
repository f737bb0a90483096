//! However a command on a port ends, its files are finished, and older ones are safe.

use std::fs;

use ibraw_tests::{Netns, Place, Run, ibraw, wait_until};

use crate::support::{assert_mentions, counter};

const FRAME: &str =
    "rc-send ip.src=192.0.2.1 ip.dst=192.0.2.2 eth.dst=02:78:00:00:00:01 bth.dest_qp=5";

/// Requires tcpdump to read the file to its end, and gives its number of frames.
fn whole_frames(lab: &Netns, file: &str) -> usize {
    lab.command("tcpdump").words("-q -n -r").arg(file).run().lines().count()
}

#[test]
fn a_hangup_finishes_every_file() {
    let lab = Netns::veth();
    fs::write(lab.path("wait.ibs"), "print waiting\nawait cnp within=999s").unwrap();
    let respond = "respond -i veth0 --qp 5 --peer-qp 6 --address 192.0.2.2 --save region.bin";
    let jobs = [
        ("capture -i veth0 --filter kind==rc-write-only --last 2 -w last.pcap", "listening on", 0),
        ("check -i veth0 --plot psn.svg", "listening on", 1),
        (respond, "responding on", 0),
        ("run wait.ibs -i veth0 --junit - -w run.pcap", "waiting", 2),
    ];
    let jobs = jobs.map(|(line, ready, status)| {
        let job = lab.ibraw(line).start();
        job.wait_for(ready);
        (job, status)
    });
    let write = FRAME.replace("rc-send", "rc-write reth.va=0x10000000 reth.rkey=0x1234");
    lab.ibraw(&format!("send {write} payload=text:hi -c 3 -i veth1")).run();
    lab.ibraw(&format!("send {FRAME} icrc=bad -i veth1")).run();
    jobs[2].0.wait_for("bad CRC");

    let [_, check, _, run] = jobs.map(|(job, status)| {
        // A lost terminal signals once itself, and once through its shell.
        (0..2).for_each(|_| job.signal(libc::SIGHUP));
        job.wait().exits(status)
    });
    assert_eq!(whole_frames(&lab, "last.pcap"), 2);
    assert_mentions(check.stdout, &["192.0.2.1"]);
    assert_mentions(fs::read_to_string(lab.path("psn.svg")).unwrap(), &["</svg>"]);
    assert!(fs::read(lab.path("region.bin")).unwrap().starts_with(b"hi\0"));
    assert_mentions(run.stdout, &["errors=\"1\"", "</testsuites>"]);
}

#[test]
fn a_capture_whose_reader_has_gone_finishes_its_file_or_says_that_it_is_cut_short() {
    let lab = Netns::veth();
    let _traffic = lab.ibraw(&format!("send {FRAME} -c forever --rate 500pps -i veth1")).start();
    let into_closed_pipe = |line: &str| {
        // bash's wait gives 255 now and then for a reader that has ended already.
        lab.shell(&format!("exec 3> >(:); wait $! || true\nexec {} {line} >&3", ibraw().display()))
            .finish()
    };
    into_closed_pipe("capture -i veth0 -c 100 --format summary -w whole.pcap").exits(0);
    assert_eq!(whole_frames(&lab, "whole.pcap"), 100);

    let stderr = into_closed_pipe("capture -i veth0 --format summary -w cut.pcap").exits(2).stderr;
    assert_mentions(stderr, &["cut short", &format!("{} frame", whole_frames(&lab, "cut.pcap"))]);
    let stderr = into_closed_pipe(&format!("send {FRAME} -c 99999 -i veth0 -w -")).exits(2).stderr;
    assert_mentions(stderr, &["cut short"]);
}

#[test]
fn a_restarted_rotation_keeps_the_first_runs_files_and_hex_admits_to_losing_lengths() {
    let lab = Netns::veth();
    let flow = format!("send {FRAME} payload=zero:200 -c forever --rate 500pps -i veth1");
    let _traffic = lab.ibraw(&flow).start();
    for count in [25, 13] {
        lab.ibraw(&format!("capture -i veth0 -c {count} -w day.pcap --rotate-frames 10")).run();
    }
    let frames = [1, 2, 3, 4, 5].map(|file| whole_frames(&lab, &format!("day-0000{file}.pcap")));
    assert_eq!(frames, [10, 10, 5, 10, 3]);

    let stderr = lab.ibraw("capture -i veth0 -c 20 -s 80 -w f.hex").finish().exits(0).stderr;
    assert_eq!(stderr.matches("original lengths").count(), 1, "{stderr}");
    let stderr = lab.ibraw("capture -i veth0 -c 20 -w plain.pcap").finish().exits(0).stderr;
    assert!(!stderr.contains("warning"), "{stderr}");
    lab.ibraw("capture -i veth0 -c 1 -w named.pcapng").run();
    let names =
        lab.command("tshark").words("-r named.pcapng -T fields -e frame.interface_name").run();
    assert_eq!(names.trim(), "veth0");
}

#[test]
fn a_line_that_the_port_cannot_send_is_named_before_any_is_sent() {
    let lab = Netns::veth();
    lab.command("ip").words("link set veth0 mtu 1500").run();
    fs::write(lab.path("two.ibr"), format!("{FRAME}\n{FRAME} mtu=4096 payload=zero:4K\n")).unwrap();
    for port in ["veth0", "xdp:veth0", "veth0 --threads 2"] {
        let stderr = lab.ibraw(&format!("send -f two.ibr -i {port}")).finish().exits(2).stderr;
        assert_mentions(stderr, &["two.ibr:2", "needs an MTU"]);
    }
    lab.ibraw(&format!("send {FRAME} -i veth0")).run();
    wait_until("the last frame", || counter(&lab, "veth1", "rx_packets") > 0);
    assert_eq!(counter(&lab, "veth1", "rx_packets"), 1);
}

#[test]
fn a_script_keeps_the_old_recording_that_it_reads_or_never_replaces() {
    let lab = Netns::veth();
    lab.ibraw("send rc-ack -c 3 -w data2").run();
    fs::write(lab.path("data1"), "first").unwrap();
    let old = fs::read(lab.path("data2")).unwrap();
    for (script, refusal) in [
        (
            format!("let n=0\nrepeat 2\nlet n=$n+1\nsend {FRAME} payload=file:data$n\nend"),
            "is also the input",
        ),
        (format!("send {FRAME} payload=file:absent.bin"), "absent.bin"),
    ] {
        fs::write(lab.path("p.ibs"), script).unwrap();
        let stderr = lab.ibraw("run p.ibs -i veth0 -w data2").finish().exits(2).stderr;
        assert_mentions(stderr, &[refusal]);
        assert!(fs::read(lab.path("data2")).unwrap() == old, "{refusal}");
    }
}
