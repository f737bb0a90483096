//! `check -i`.

use ibraw_packets::headers::Opcode;
use ibraw_tests::{Job, Netns, Place, Run, RxeLab};

use crate::loss::Connected;

const TO_VETH1: &str = "ip.src=192.0.2.1 ip.dst=192.0.2.2 eth.dst=02:78:00:00:00:02 -i veth0";

fn listen(netns: &Netns, words: &str) -> Job {
    let job = netns.ibraw(&format!("check -i {words}")).start();
    job.wait_for("listening on");
    job
}

#[test]
fn loss_between_two_guests_is_reported_while_it_runs() {
    let lab = RxeLab::pair();
    let mut connected = Connected::new(&lab, "");
    let check = listen(&lab, &format!("{} --fail-on psn-gap", lab.second_guest().tap));
    let _loss = lab.lose(lab.guest(), &[Opcode::RC_SEND_MIDDLE.0], &[2]);
    assert_eq!(connected.requester.post(connected.qp, "op=send len=5000"), "success");
    check.wait_for("psn-gap: PSN 0 is missing");
    check.wait_for("for the NAK in frame");
    let report = check.interrupt().exits(1);
    assert!(report.stdout.contains("all of it was acknowledged in the end"), "{report:?}");
    assert!(report.stderr.contains("0 errors, 3 warnings; 0 dropped"), "{report:?}");
}

#[test]
fn it_stops_by_itself_at_a_count_or_after_a_time() {
    let lab = Netns::veth();
    let check = listen(&lab, "veth1 -c 4 --format json --plot live.svg");
    lab.ibraw(&format!("send rc-send-only bth.psn=0..9 --fault icrc=bad@3 {TO_VETH1}")).run();
    let report = check.wait().exits(1);
    assert!(report.stdout.starts_with(r#"{"frame":3,"rule":"bad-icrc""#), "{report:?}");
    assert!(report.stderr.contains("4 frames checked: 1 error, 0 warnings"), "{report:?}");
    let parse = "import xml.dom.minidom as xml; xml.parse('live.svg')";
    lab.command("python3").args(["-c", parse]).run();

    let silence = lab.ibraw("check -i veth1 --duration 100ms").run();
    assert!(silence.contains("no InfiniBand or RoCE traffic"), "{silence}");
}

#[test]
fn a_waiting_finding_comes_out_when_the_wire_falls_silent() {
    let lab = Netns::veth();
    let check = listen(&lab, "veth1");
    lab.ibraw(&format!("send uc-send-only bth.psn=1,3,2 {TO_VETH1}")).run();
    check.wait_for("frame 3: warning reorder");
    check.signal(libc::SIGTERM);
    check.wait().exits(0);
}

#[test]
fn its_own_drops_are_counted_and_owned_up_to() {
    let lab = Netns::veth();
    let check = listen(&lab, "veth1 --ring-size 128K");
    check.signal(libc::SIGSTOP);
    lab.ibraw(&format!("send rc-send-only bth.psn=0..19999 {TO_VETH1}")).run();
    check.signal(libc::SIGCONT);
    let totals = check.interrupt().exits(0).stderr;
    let before = |text: &str| -> u64 {
        let (head, _) = totals
            .lines()
            .find(|it| it.contains(" checked"))
            .and_then(|it| it.split_once(text))
            .expect(&totals);
        head.split_whitespace().last().unwrap().parse().unwrap()
    };
    assert_eq!(before(" frames checked") + before(" dropped"), 20_000);
    assert!(totals.contains("some gaps are its own"), "{totals}");
}
