//! Wireshark's external-capture protocol, spoken by tshark.

use std::process::Command;

use ibraw_tests::{Netns, Place, Run, wait_until};

use crate::support::assert_mentions;

const TRAFFIC: &str = "send rc-ack ip.src=10.0.0.1 eth.dst=02:78:00:00:00:02 bth.psn=0..9 -i veth0";

fn at_home(lab: &Netns, mut command: Command) -> Command {
    command.env("HOME", lab.path("it's home")).env_remove("XDG_CONFIG_HOME");
    command
}

#[test]
fn tshark_lists_the_ports_and_captures_through_them() {
    let lab = Netns::veth();
    let tshark = |words: &str| {
        let mut tshark = at_home(&lab, lab.command("tshark"));
        tshark.words(words);
        tshark
    };
    at_home(&lab, lab.ibraw("extcap install")).run();
    let listed = tshark("-D").run();
    assert_mentions(&listed, &["ibraw:veth1 (RoCE that the kernel sees, veth1)", "ibraw:any"]);
    assert!(!listed.contains("xdp:"), "{listed}");

    // tshark ends the capture by itself with a count, and else when it is interrupted.
    for count in ["-c 2", ""] {
        let flags = "-l -o extcap.ibraw_veth1.snaplen:54 -i ibraw:veth1 -T fields -e frame.cap_len";
        let mut capture = tshark(&format!("{flags} -e infiniband.bth.psn {count}"));
        let _traffic = lab.ibraw(TRAFFIC).words("--count forever --rate 100pps").start();
        let mut capture = capture.args(["-f", "bth.psn == 7"]).start();
        assert_eq!([capture.read_line(), capture.read_line()], ["54\t7"; 2]);
        let ended = if count.is_empty() { capture.interrupt() } else { capture.wait() };
        let stderr = ended.exits(0).stderr.to_lowercase();
        assert!(!stderr.contains("error") && !stderr.contains("listening"), "{stderr}");
    }
    let refused = tshark("-i ibraw:veth1 -f bth.nothing").finish();
    assert_mentions(refused.stderr, &["bth.nothing"]);

    at_home(&lab, lab.ibraw("extcap uninstall")).run();
    assert!(!tshark("-D").run().contains("ibraw"));
}

#[test]
fn a_stop_is_no_error_and_a_filter_is_checked_as_it_is_typed() {
    let lab = Netns::veth();
    let call =
        |words: &str| lab.ibraw(&format!("extcap -- --extcap-interface ibraw:veth1 {words}"));
    assert_eq!(call("--extcap-capture-filter bth.psn==1").run(), "");
    assert_eq!(call("--extcap-capture-filter bth.pns==1").run().lines().count(), 1);

    lab.shell("mkfifo pipe").run();
    let reader = lab.shell("exec cat pipe > read.pcap").start();
    let capture = call("--capture --fifo pipe").start();
    wait_until("the file's header", || {
        lab.path("read.pcap").metadata().is_ok_and(|it| it.len() > 0)
    });
    capture.signal(libc::SIGTERM);
    assert_eq!(capture.wait().exits(0).stderr, "");
    reader.wait();

    let mut capture = call("--capture --fifo pipe").start();
    lab.shell("head -c 24 pipe > /dev/null").run();
    wait_until("the closed pipe to end it", || {
        lab.ibraw(TRAFFIC).run();
        !capture.is_running()
    });
    assert_eq!(capture.wait().exits(0).stderr, "");
}

#[test]
fn another_programs_file_is_left_alone() {
    let lab = Netns::veth();
    lab.shell("mkdir extcap; echo mine > extcap/ibraw").run();
    for action in ["install", "uninstall"] {
        let refusal =
            lab.ibraw(&format!("extcap {action} --folder extcap")).finish().exits(2).stderr;
        assert_mentions(refusal, &["another program's file"]);
    }
    assert_eq!(lab.shell("cat extcap/ibraw").run(), "mine\n");
}
