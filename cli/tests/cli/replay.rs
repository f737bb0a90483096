//! `ibraw replay` to files and to the terminal.

use crate::harness::{Folder, assert_has, repository};

const FRAMES: &str = "\
rc-write-only time=10.0 ip.src=10.0.0.1 bth.dest_qp=0x11 bth.psn=0xfffffe reth.va=0x1000 payload=text:a
rc-ack time=10.1 ip.src=10.0.0.2 bth.dest_qp=0x22 bth.psn=0xfffffe
rc-send-only time=10.4 ip.src=10.0.0.1 bth.dest_qp=0x11 bth.psn=0xffffff payload=text:b
";
const ARP: &str = "raw payload=hex:ffffffffffff02000000000108060001080006040001";

/// A folder whose `in.pcapng` holds these frames.
fn recording(frames: &str) -> Folder {
    let folder = Folder::new();
    folder.feed("send -f - -w in.pcapng", frames).exits(0);
    folder
}

/// The rows of `--fields` on one line.
fn replayed(folder: &Folder, flags: &str) -> String {
    let table = folder.ok(&format!("replay in.pcapng {flags}"));
    table.lines().map(|row| row.replace('\t', ",")).collect::<Vec<_>>().join(" ")
}

/// Requires the flags to turn `frames` into what `expected` composes, byte for byte.
#[track_caller]
fn assert_becomes(frames: &str, flags: &str, expected: &str) {
    let folder = recording(frames);
    let expected = folder.feed("send -f - --format hex", expected).exits(0).text();
    assert_eq!(folder.ok(&format!("replay in.pcapng {flags} --format hex")), expected, "{frames}");
}

#[test]
fn a_plain_copy_changes_nothing() {
    let folder = recording(&format!(
        "{FRAMES}{ARP}\nrc-ack wire=ib vcrc=bad\nrc-ack truncate=50 orig_len=62"
    ));
    assert_has(&folder.run("replay in.pcapng -w out.pcapng").exits(0).stderr, &["wrote 6 frames"]);
    assert_eq!(folder.read("out.pcapng"), folder.read("in.pcapng"));
}

#[test]
fn a_connection_is_moved_by_filter_map_and_offsets() {
    let flags = "--filter 'ip.src == 10.0.0.1' --set ip.src=10.0.0.9 --map bth.dest_qp:0x11=0x25 \
                 --set bth.psn+=1 --set reth.va-=0x10";
    let moved = "ip.src=10.0.0.9 bth.dest_qp=0x25";
    let expected = format!(
        "rc-write-only {moved} bth.psn=0xffffff reth.va=0xff0 payload=text:a
         rc-send-only {moved} bth.psn=0 payload=text:b"
    );
    assert_becomes(FRAMES, flags, &expected);
}

#[test]
fn two_maps_swap_values() {
    let flags =
        "--map ip.src:10.0.0.1=10.0.0.2 --map ip.src:10.0.0.2=10.0.0.1 --fields ip.src,icrc";
    assert_eq!(replayed(&recording(FRAMES), flags), "10.0.0.2,ok 10.0.0.1,ok 10.0.0.2,ok");
}

/// tcprewrite and P4 programs break the ICRC without a word.
#[test]
fn any_edit_reseals_a_frame_that_was_right() {
    let transport = "bth.psn=77 bth.pkey=1 bth.fecn=1 reth.va=9 reth.rkey=8 payload=hex:0102030405";
    for (wire, edits) in [
        (
            "",
            "eth.src=02:00:00:00:00:09 vlan.id=5 ip.src=10.0.0.9 ip.id=7 ip.ttl=3 ip.ecn=3 udp.sport=69",
        ),
        ("udp.checksum=0", "ip.dst=10.0.0.9"),
        ("ip.dst=2001:db8::7", "ip.src=2001:db8::9 ip.flow=5 ip.dscp=26"),
        ("wire=roce1", "grh.sgid=fe80::9 grh.hop_limit=2"),
        ("wire=ib", "lrh.dlid=9 lrh.vl=3 lrh.sl=2"),
        ("wire=ib grh.flow=1", "lrh.slid=9 grh.dgid=fe80::9"),
    ] {
        let frame = format!("rc-write-only {wire} reth.len=4");
        for edit in edits.split(' ').chain(transport.split(' ')) {
            let payload = if edit.starts_with("payload") { "" } else { "payload=text:four" };
            // A new payload brings the RETH's length along where that was right.
            let expected =
                if payload.is_empty() { frame.replace("len=4", "len=5") } else { frame.clone() };
            assert_becomes(
                &format!("{frame} payload=text:four"),
                &format!("--set {edit}"),
                &format!("{expected} {payload} {edit}"),
            );
        }
    }
}

#[test]
fn a_wrong_crc_stays_wrong_unless_asked() {
    let folder = recording("rc-ack icrc=bad\nrc-ack wire=ib icrc=bad\nrc-ack wire=ib vcrc=bad");
    let verdicts =
        |flags: &str| replayed(&folder, &format!("--set bth.psn=5 {flags} --fields icrc,vcrc"));
    assert_eq!(verdicts(""), "bad, bad,ok ok,bad");
    assert_eq!(verdicts("--set icrc=ok --set vcrc=ok"), "ok, ok,ok ok,ok");
}

/// The values are zlib's.
#[test]
fn a_recorded_fcs_stays_right_or_stays_wrong() {
    assert_becomes(
        "rc-ack trailer=hex:16cefe93",
        "--set bth.psn=5",
        "rc-ack bth.psn=5 trailer=hex:a59f05a3",
    );
    let wrong = "rc-ack trailer=hex:01020304";
    assert_becomes(wrong, "--set bth.psn=5", &format!("{wrong} bth.psn=5"));
}

#[test]
fn other_traffic_is_not_edited() {
    let dns = "rc-ack udp.dport=53";
    let frames = format!("{ARP}\n{dns}");
    assert_becomes(&frames, "--set eth.src=02:00:00:00:00:09 --set ip.ttl=1", &frames);
}

#[test]
fn an_edit_or_fault_that_changes_nothing_is_reported() {
    let line = "replay in.pcapng --set lrh.sl=1 --map bth.psn:5=6 --set bth.se=1 --fault drop@9";
    let stderr = recording(FRAMES).run(line).exits(0).stderr;
    assert_has(&stderr, &["--set lrh.sl=1 changed no", "--map bth.psn:5=6 changed no", "drop@9"]);
    assert!(!stderr.contains("bth.se"), "{stderr}");
}

#[test]
fn timing_flags_set_the_times() {
    let folder = recording(FRAMES);
    for (flags, tenths) in [
        ("", &[100, 101, 104][..]),
        ("--speed 0.5", &[100, 102, 108]),
        ("--speed max", &[100, 100, 100]),
        ("--rate 5pps", &[100, 102, 104]),
        ("--loop 2", &[100, 101, 104, 106, 107, 110]),
        ("--loop 2 --filter 'frame < 3' --speed 0.25x", &[100, 104, 108, 112]),
        ("--loop 2 --rate 10pps", &[100, 101, 102, 103, 104, 105]),
        ("--fault delay:1s@2", &[100, 111, 114]),
    ] {
        let times: Vec<_> =
            tenths.iter().map(|it| format!("{}.{}00000000", it / 10, it % 10)).collect();
        assert_eq!(
            replayed(&folder, &format!("{flags} --fields time")),
            times.join(" "),
            "{flags}"
        );
    }
}

#[test]
fn faults_count_replayed_frames_across_loops() {
    let folder = recording("rc-send-only bth.psn=1..4");
    let flags = "--filter 'bth.psn > 1' --loop 2 --fault drop@1 --fault dup@3 --fault swap@4 \
                 --fault icrc=bad@6 --fields bth.psn,icrc";
    assert_eq!(replayed(&folder, flags), "3,ok 4,ok 4,ok 3,ok 2,ok 4,bad");
}

#[test]
fn a_large_file_loops_by_reading_it_again_and_a_large_stream_is_refused() {
    let folder = Folder::new();
    folder.ok("send raw payload=zero:60000 --count 300 -w in.pcapng");
    assert_eq!(replayed(&folder, "--loop 3 --fields len"), ["60000"; 900].join(" "));
    let refusal = folder.feed("replay - --loop 2 --fields len", folder.read("in.pcapng")).exits(2);
    assert_has(&refusal.stderr, &["limited to 16777216 bytes"]);

    let small = recording(FRAMES).read("in.pcapng");
    assert_eq!(folder.feed("replay - --loop 3", small).exits(0).text().lines().count(), 9);
}

/// A stream is rewritten on one thread, and a file on several.
#[test]
fn a_long_file_gives_what_a_stream_of_it_gives() {
    let folder = recording(
        "rc-send bth.psn=0..9999\nrc-ack\nrc-send bth.psn=0..4999 icrc=bad\n\
         rc-send bth.psn=0..999 payload=zero:4K mtu=4096\nrc-ack wire=ib\nrc-send bth.psn=0..999",
    );
    for (flags, status, says) in [
        ("--set ip.src=10.9.8.7 --set aeth.msn=1 --set deth.qkey=1", 0, "deth.qkey=1 changed no"),
        ("--filter frame>9000 --loop 2 --fault drop@every:7", 0, "wrote 13718 frames"),
        ("--unwrap --set bth.psn+=1", 2, "frame 16002: link type infiniband"),
    ] {
        let run = |input: &str| {
            let line = format!("replay {input} {flags} -w out.pcapng");
            let ran = folder.feed(&line, folder.read("in.pcapng")).exits(status);
            (ran.stderr, folder.read("out.pcapng"))
        };
        let (file, stream) = (run("in.pcapng"), run("-"));
        assert_has(&file.0, &[says]);
        assert_eq!(file.0, stream.0);
        assert!(file.1 == stream.1, "{flags}");
    }
}

#[test]
fn an_error_far_into_the_input_stops_there_and_spares_an_old_output() {
    let folder = recording("rc-send bth.psn=1..70000\nrc-ack wire=ib\nrc-send bth.psn=0..9999");
    for input in ["in.pcapng", "-"] {
        let refusal = |flags: &str| {
            let line = format!("replay {input} --unwrap {flags} -w out.pcap");
            folder.feed(&line, folder.read("in.pcapng")).exits(2).stderr
        };
        assert_has(&refusal(""), &["wrote 70000 frames", "frame 70001"]);
        folder.write("out.pcap", "old");
        assert_has(&refusal("--filter rc-ack"), &["frame 70001"]);
        assert_eq!(folder.read("out.pcap"), b"old");
    }
}

#[test]
fn looping_over_nothing_ends() {
    assert_eq!(replayed(&recording(FRAMES), "--loop forever --filter cnp"), "");
}

#[test]
fn cooked_and_raw_frames_become_ethernet_once_given_addresses() {
    let (to, from) = ("eth.dst=02:00:00:00:00:02", "eth.src=02:00:00:00:00:01");
    for link in ["sll", "sll2", "raw-ip"] {
        let frames =
            |words: &str| format!("rc-ack {words}\nrc-ack udp.dport=53 ip.dst=::9 {words}");
        let cooked = frames(&format!("link={link}"));
        assert_becomes(
            &cooked,
            &format!("--unwrap --set {to} --set {from}"),
            &frames(&format!("{to} {from}")),
        );
        let folder = recording(&cooked);
        assert_has(&folder.refused("replay in.pcapng --unwrap"), &["frame 1", "--set eth.dst=MAC"]);
        assert_has(
            &folder.run(&format!("replay in.pcapng --set {to}")).stderr,
            &["needs --unwrap"],
        );
    }
    let sender = "rc-ack link=sll sll.address=hex:0200000000010000";
    assert_becomes(sender, &format!("--unwrap --set {to}"), &format!("rc-ack {to} {from}"));
}

#[test]
fn unwrapping_drops_an_fcs_and_refuses_native_frames() {
    assert_becomes("rc-ack trailer=hex:01020304", "--unwrap --set bth.psn=3", "rc-ack bth.psn=3");
    let folder = recording("rc-ack\nrc-ack wire=ib");
    let refusal = folder.refused("replay in.pcapng --unwrap -w out.pcap");
    assert_has(&refusal, &["wrote 1 frame", "frame 2: link type infiniband has no Ethernet form"]);
}

#[test]
fn mistakes_are_refused_before_the_output_is_touched() {
    let folder = recording(FRAMES);
    folder.write("out.pcap", "old");
    for (flags, message) in [
        ("in.pcapng --set bth.pns=1", "bth.psn"),
        ("in.pcapng --set bth.psn=0x1000000", "24 bits"),
        ("in.pcapng --map bth.psn=1", "FIELD:OLD=NEW"),
        ("in.pcapng --speed 0", "above 0"),
        ("in.pcapng --speed 2 --rate 1pps", "cannot be used with"),
        ("in.pcapng --loop 0", "from 1"),
        ("absent.pcap", "cannot read absent.pcap"),
        ("out.pcap", "also the input"),
    ] {
        assert_has(&folder.refused(&format!("replay {flags} -w out.pcap")), &[message]);
    }
    assert_eq!(folder.read("out.pcap"), b"old");
}

#[cfg(unix)]
#[test]
fn the_commands_of_the_manual_run() {
    let binary = std::path::Path::new(env!("CARGO_BIN_EXE_ibraw"));
    for page in ["docs/replay.md", "docs/files.md"] {
        let text = std::fs::read_to_string(repository(page)).unwrap();
        let blocks = text.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
        let (script, folder) = (blocks.collect::<String>(), Folder::new());
        assert!(script.contains("ibraw replay"));
        let mut shell = std::process::Command::new("/bin/sh");
        shell.args(["-ec", &script]).env("PATH", binary.parent().unwrap());
        let output = shell.current_dir(folder.path("")).output().unwrap();
        assert!(output.status.success(), "{page}: {output:?}");
    }
}
