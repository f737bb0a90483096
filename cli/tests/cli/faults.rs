//! Faults that aim, and the units of `--rate`.

use crate::harness::{Folder, assert_has};

#[test]
fn send_and_replay_aim_alike() {
    let folder = Folder::new();
    let frames = "rc-send-only bth.dest_qp=5,6 bth.psn=10,50,11,51,11,51 --rate 1kpps";
    folder.ok(&format!("send {frames} -w six.pcap"));
    for (fault, psns) in [
        ("drop@2 if bth.dest_qp == 6", "10 50 11 11 51"),
        ("drop if rel_psn == 1 && transmission == 2 && bth.dest_qp == 5", "10 50 11 51 51"),
        ("hold:2500us@1", "50 11 10 51 11 51"),
        ("down:2ms@2", "10 51 11 51"),
    ] {
        for command in [format!("send {frames}"), "replay six.pcap".into()] {
            let printed = folder.ok(&format!("{command} --fault '{fault}' --fields bth.psn"));
            assert_eq!(printed.trim_end().replace('\n', " "), psns, "{command} {fault}");
        }
    }
}

#[test]
fn no_fault_is_ignored_in_silence() {
    let folder = Folder::new();
    let ran = folder.run(
        "send rc-ack bth.psn=1..5 --fault swap@2 --fault swap@3 --fault swap@5 --fields bth.psn",
    );
    assert_eq!(ran.text(), "1\n4\n3\n2\n5\n");
    assert!(ran.stderr.contains("swap@5") && !ran.stderr.contains("swap@3"), "{ran:?}");
    assert_has(
        &folder.run("send rc-ack bth.psn=1..5 --fault down:1ms@2").stderr,
        &["give them a rate"],
    );
    for command in ["send rc-ack", "respond -i absent0 --cm-port 1"] {
        let error = folder.refused(&format!("{command} --fault 'drop@1 if bth.pns == 1'"));
        assert_has(&error, &[" ^^^^^^^\n", "`bth.psn`"]);
    }
}

#[test]
fn a_rate_in_bytes_is_eight_times_one_in_bits() {
    let second = |rate| {
        Folder::new()
            .ok(&format!("send raw payload=zero:1000 --count 2 --rate {rate} --fields time"))
    };
    assert_eq!(second("1MBps"), "0.000000000\n0.001000000\n");
    assert_eq!(second("1Mbps"), "0.000000000\n0.008000000\n");
}
