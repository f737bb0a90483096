//! scapy lays out a header file's headers as we do, and tshark finds that faults hit what they aim at.

use std::collections::HashMap;

use ibraw_tests::{Run, command, ibraw, repository, tshark_fields};

use crate::read;

const HEADERS: &str = "
header telemetry
  hops      3
  depth    18
  stamp    67
  state     2  idle=0 busy=2
  reserved  6
kind my-probe opcode=0xd0 headers=telemetry,aeth
header app
  seq      32  le
  station  48  mac
  host     32  ipv4
payload app if bth.dest_qp == 0x11
";

#[test]
fn frames_from_scapy_decode_by_name_and_compose_to_the_same_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let [headers, theirs, ours] =
        ["own.ibh", "scapy.pcap", "ours.pcap"].map(|it| folder.path().join(it));
    std::fs::write(&headers, HEADERS).unwrap();
    command("python3")
        .arg(repository().join("tests/interop/compose/scapy_headers.py"))
        .arg(&theirs)
        .run();
    let with_headers = |words| {
        let mut ibraw = command(ibraw());
        ibraw.words(words).arg("--headers").arg(&headers);
        ibraw
    };
    let lines = with_headers("decode --format frames").arg(&theirs).run();
    for words in [
        "telemetry.hops=5 telemetry.depth=74565 telemetry.stamp=0x123456789abcdef01 telemetry.state=busy aeth.msn=7\n",
        "app.seq=16909060 app.station=02:00:00:00:00:09 app.host=10.0.0.9 payload=text:x\n",
    ] {
        assert!(lines.contains(words), "{lines}");
    }
    let mut send = with_headers("send -f -").arg("-w").arg(&ours).start();
    send.write(&lines);
    send.wait().success();
    assert!(read(&ours).iter().eq(read(&theirs).iter()));
}

/// The recording has a go-back-N of Linux soft-RoCE.
#[test]
fn a_fault_hits_exactly_the_transmissions_that_tshark_counts() {
    const FIELDS: [&str; 4] = [
        "frame.time_epoch",
        "infiniband.bth.destqp",
        "infiniband.bth.psn",
        "infiniband.bth.opcode",
    ];
    const WRITES: &str = "infiniband.bth.opcode >= 6 && infiniband.bth.opcode <= 10";
    let recording = repository().join("tests/captures/lossy-write-before.pcap");
    let writes = tshark_fields(&recording, WRITES, &FIELDS);
    let first: u32 = writes[0][2].parse().unwrap();
    let mut sent = HashMap::new();
    let mut place = |row: &Vec<String>| {
        let count = sent.entry((row[1].clone(), row[2].clone())).or_insert(0);
        *count += 1;
        (row[2].parse::<u32>().unwrap() - first, *count)
    };
    let places: Vec<(u32, u32)> = writes.iter().map(&mut place).collect();
    let (resent, _) =
        *places.iter().rfind(|(_, transmission)| *transmission == 2).expect("a resend");

    let folder = tempfile::tempdir().unwrap();
    let harmed = folder.path().join("harmed.pcap");
    for transmission in [1, 2] {
        let fault =
            format!("drop if rc-write && rel_psn == {resent} && transmission == {transmission}");
        command(ibraw())
            .arg("replay")
            .arg(&recording)
            .args(["--fault", &fault, "-w"])
            .arg(&harmed)
            .run();
        let mut expected = writes.clone();
        expected.remove(places.iter().position(|place| *place == (resent, transmission)).unwrap());
        assert_eq!(tshark_fields(&harmed, WRITES, &FIELDS), expected, "{fault}");
    }
}
