//! Beats of a bus and memory files, through the commands.

use crate::harness::{Folder, assert_has};

const WRITE: &str = "send rc-write payload=count:3000";

#[test]
fn beats_are_decoded_checked_replayed_and_compared() {
    let folder = Folder::new();
    let hex = folder.ok(&format!("{WRITE} --format hex"));
    for bits in [8, 64, 512] {
        folder.write("beats", folder.ok(&format!("{WRITE} --format axis:{bits}")));
        let link = format!("--link axis:{bits}");
        assert_eq!(folder.ok(&format!("decode beats {link} --format hex")), hex);
        let all_of = |line: String| {
            let run = folder.run(&line).exits(0);
            run.text() + &run.stderr
        };
        assert_has(&all_of(format!("check beats {link}")), &["3 frames"]);
        assert_eq!(
            folder.ok(&format!("replay beats {link} --loop 2 --fields icrc")),
            "ok\n".repeat(6)
        );
        assert_has(&all_of(format!("compare beats beats {link}")), &["3 frames in both"]);
    }
    assert_has(
        &folder.refused("decode beats --link axis:64"),
        &["line 1", "wider than on a bus of 64 bits"],
    );
    assert_has(&folder.refused("decode beats"), &["line 1", "TDATA TKEEP TLAST"]);
}

#[test]
fn a_memory_file_is_a_byte_a_line() {
    let folder = Folder::new();
    let (hex, mem) =
        (folder.ok(&format!("{WRITE} --format hex")), folder.ok(&format!("{WRITE} --format MEM")));
    assert!(mem.lines().all(|line| line.len() == 2));
    assert_eq!(mem.replace('\n', ""), hex.lines().skip(1).collect::<String>());
    assert_eq!(folder.feed("decode - --format hex", mem).exits(0).text(), hex);
}

#[test]
fn a_bus_needs_a_width_of_whole_bytes() {
    let folder = Folder::new();
    for line in ["send cnp --format axis", "send cnp --format axis:12", "decode - --link axis:0"] {
        assert_has(&folder.refused(line), &["axis:BITS"]);
    }
}

const RESPOND: &str = "respond -r in.pcap -w out.pcap --qp 0x11 --peer-qp 0x22 --va 0 --rkey 7";

fn with_requests(lines: &[&str]) -> Folder {
    let folder = Folder::new();
    let lines = lines.iter().map(|line| format!("{line} bth.dest_qp=0x11 reth.rkey=7\n"));
    folder.write("in.ibr", lines.collect::<String>());
    folder.ok("send -f in.ibr -w in.pcap");
    folder
}

#[test]
fn a_file_is_answered_on_its_own_clock() {
    let folder = with_requests(&[
        "rc-write time=1 bth.psn=0 payload=text:hi",
        "rc-write time=2 bth.psn=1 payload=text:no fcs=bad",
        "rc-write time=3 bth.psn=1 payload=text:no icrc=bad",
        "rc-write time=4 bth.psn=2 payload=text:no",
        "rc-read-request time=5 bth.psn=1 reth.len=2 fcs=ok",
    ]);
    let told = folder.run(&format!("{RESPOND} --save region.bin")).exits(0).stderr;
    assert_has(&told, &["frame 2: dropped for a wrong FCS", "frame 3: dropped", "sent 3"]);
    assert_eq!(
        folder.ok("decode out.pcap --fields time,bth.dest_qp,bth.psn,aeth.syndrome,payload"),
        "1.000000000\t0x22\t0\t0x1f\t\n4.000000000\t0x22\t1\t0x60\t\n5.000000000\t0x22\t1\t0x1f\t6869\n"
    );
    assert!(folder.read("region.bin").starts_with(b"hi\0"));
    folder.ok(&format!("{RESPOND} --with-requests"));
    assert_eq!(folder.ok("decode out.pcap --fields kind").lines().count(), 8);
}

#[test]
fn a_long_response_and_a_held_answer_are_written_to_the_end() {
    let folder = with_requests(&["rc-read-request reth.len=51200"]);
    folder.ok(&format!("{RESPOND} --mtu 256 --fault delay:1s@200"));
    assert_eq!(folder.ok("decode out.pcap --fields kind").lines().count(), 200);
    assert_has(&folder.refused("respond -r in.pcap --qp 0x11 --peer-qp 2"), &["--write"]);
    assert_has(&folder.refused(&RESPOND.replace("out.pcap", "in.pcap")), &["in.pcap"]);
}

#[test]
fn a_wrong_fcs_is_reported_through_a_preamble_and_padding() {
    let folder = Folder::new();
    for frame in ["rc-send-only bth.ack_req=0", "rc-send bth.ack_req=0 payload=count:99"] {
        for (fcs, is_wrong) in [("ok", false), ("bad", true)] {
            let line = format!("send {frame} fcs={fcs} preamble=1 --format axis:8");
            folder.write("gmii", folder.ok(&line));
            let found = folder.run("check gmii --link axis:8").exits(0).text();
            assert_eq!(found.contains("warning bad-fcs"), is_wrong, "{line}: {found}");
            let found =
                folder.run("check gmii --link axis:8 --strict").exits(is_wrong.into()).text();
            assert_eq!(found.contains("error bad-fcs"), is_wrong, "{line}: {found}");
        }
    }
}
