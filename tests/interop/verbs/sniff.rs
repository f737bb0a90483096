//! `sniff:` through the stand-ins for libibverbs and mstflint, with frames that real cards sent.

use std::fs;
use std::os::unix::net::UnixDatagram;

use ibraw_captures::Reader;
use ibraw_tests::{Job, Netns, Place, Run, ibraw, shared_captures, tshark_fields, wait_until};

use crate::card::Card;

const CAPTURE: &str = "capture -i sniff:standin0/1 --allow-firmware-command";
const IDENTIFY: [&str; 2] = ["open fffe:fe:1e.7", "read 0xf0014"];

fn frames_of(file: impl AsRef<std::path::Path>) -> Vec<Vec<u8>> {
    let (mut reader, mut frames) = (Reader::open(file).unwrap(), Vec::new());
    while let Some(frame) = reader.next_record().unwrap() {
        frames.push(frame.bytes.to_vec());
    }
    frames
}

fn hardware_frames() -> Vec<Vec<u8>> {
    let frames = frames_of(shared_captures("public/ib_wireshark_infiniband.pcap"));
    assert_eq!(frames.len(), 43);
    frames
}

fn listening(command: &mut std::process::Command) -> Job {
    let job = command.start();
    job.wait_for("listening on");
    job
}

fn feed(card: &Card<'_>, frames: &[Vec<u8>]) {
    let cable = UnixDatagram::unbound().unwrap();
    frames.iter().for_each(|frame| _ = cable.send_to(frame, card.cable()).unwrap());
}

/// The calls that attach (1) or detach (0) both directions.
fn commands(attach: u8, unlock_address: &str) -> Vec<String> {
    let command =
        |direction| format!("command 0xc002 attach={attach} direction={direction} port=1 qp=0x2a");
    vec![format!("write {unlock_address} 0xbadc0ffe"), command(0), command(1)]
}

fn whole_life(unlock_address: &str) -> Vec<String> {
    let (start, end) = (IDENTIFY.map(String::from).to_vec(), vec!["close".to_owned()]);
    [start, commands(1, unlock_address), commands(0, unlock_address), end].concat()
}

fn guardian_of(line: &str) -> i32 {
    line.split_once("process ").unwrap().1.split(' ').next().unwrap().parse().unwrap()
}

#[track_caller]
fn mentions(text: &str, phrases: &[&str]) {
    phrases.iter().for_each(|phrase| assert!(text.contains(phrase), "{phrase:?} is not in {text}"));
}

#[test]
fn both_generations_deliver_hardware_frames_whole() {
    let (lab, frames) = (Netns::veth(), hardware_frames());
    let fields = ["infiniband.lrh.dlid", "infiniband.bth.psn", "infiniband.variant.crc"];
    let original =
        tshark_fields(shared_captures("public/ib_wireshark_infiniband.pcap"), "", &fields);
    for (driver, id, calls) in [
        ("mlx4", "0x1f5", Vec::new()),
        ("mlx5", "0x20d", whole_life("0x23f0")),
        ("mlx5", "0x21e", whole_life("0x1a023f0")),
    ] {
        let card = Card::sniffing(&lab, driver);
        let line = if driver == "mlx4" { "capture -i sniff:standin0/1" } else { CAPTURE };
        let mut capture = card.ibraw(&format!("{line} -c 43 -w native.pcap"));
        let capture = listening(capture.env("STANDIN_HARDWARE_ID", id));
        feed(&card, &frames);
        mentions(&capture.wait().exits(0).stderr, &["43 frames captured, drops unknown"]);
        assert_eq!(frames_of(lab.path("native.pcap")), frames);
        assert_eq!(tshark_fields(lab.path("native.pcap"), "", &fields), original);
        assert_eq!(card.account().lines("card"), calls);
    }
}

#[test]
fn crcs_that_did_not_come_are_neither_wrong_nor_made_up() {
    let (lab, frames) = (Netns::veth(), hardware_frames());
    let card = Card::sniffing(&lab, "mlx4");
    let verdicts = |frames: &[Vec<u8>]| {
        let line = format!("capture -i sniff:standin0/1 -c {} -w native.pcap", frames.len());
        let capture = listening(&mut card.ibraw(&line));
        feed(&card, frames);
        let notes = capture.wait().exits(0).stderr;
        let count = |filter: &str| {
            lab.ibraw("decode native.pcap --filter").arg(filter).run().lines().count()
        };
        (["icrc == ok", "icrc == bad", "vcrc == ok", "vcrc == bad"].map(count), notes)
    };
    for (cut, counts, note) in
        [(2, [43, 0, 0, 0], "without their VCRC"), (6, [0; 4], "without their CRCs")]
    {
        let delivered: Vec<_> =
            frames.iter().map(|frame| frame[..frame.len() - cut].to_vec()).collect();
        let (found, notes) = verdicts(&delivered);
        assert_eq!(found, counts);
        mentions(&notes, &[note]);
        assert_eq!(frames_of(lab.path("native.pcap")), delivered);
        let check = lab.ibraw("check native.pcap").finish().stdout;
        assert!(!check.contains("bad-"), "{check}");
    }
    // Zeros for CRCs: from the card's own LID they are not yet computed, and from another they are wrong.
    let unsealed = |slid| {
        lab.ibraw(&format!("send rc-ack wire=ib lrh.slid={slid} icrc=0 vcrc=0 -w one.pcap")).run();
        frames_of(lab.path("one.pcap"))
    };
    assert_eq!(verdicts(&unsealed(0x15)).0, [0; 4]);
    assert_eq!(verdicts(&unsealed(0x33)).0, [0, 1, 0, 1]);
}

#[test]
fn check_listens_on_the_sniffer() {
    let lab = Netns::veth();
    let card = Card::sniffing(&lab, "mlx5");
    let check = listening(&mut card.ibraw("check -i sniff:standin0/1 --allow-firmware-command"));
    lab.ibraw("send rc-ack wire=ib lrh.slid=9 icrc=bad -w one.pcap").run();
    feed(&card, &frames_of(lab.path("one.pcap")));
    mentions(&check.interrupt().exits(1).stdout, &["bad-icrc"]);
    assert_eq!(card.account().lines("card"), whole_life("0x23f0"));
}

#[test]
fn the_guardian_detaches_a_killed_capture_while_its_qp_still_exists() {
    let lab = Netns::veth();
    let card = Card::sniffing(&lab, "mlx5");
    for signal in [libc::SIGKILL, libc::SIGUSR1, libc::SIGHUP] {
        let capture = listening(&mut card.ibraw(CAPTURE));
        capture.signal(signal);
        wait_until("the detach", || card.log_so_far().lines("card").contains(&"close"));
        capture.wait();
        let log = card.log_so_far();
        assert_eq!(log.lines("card"), whole_life("0x23f0"));
        assert_eq!(log.lines("violation:"), [""; 0]);
    }
}

#[test]
#[allow(unsafe_code, reason = "the guardian is no job of ours")]
fn the_guardian_outlasts_signals_and_is_replaced_if_it_is_killed() {
    let lab = Netns::veth();
    let card = Card::sniffing(&lab, "mlx5");
    for (signal, opened) in [(libc::SIGTERM, 1), (libc::SIGKILL, 2)] {
        let template = card.ibraw("");
        let mut merged = lab.shell(&format!("exec {} {CAPTURE} 2>&1", ibraw().display()));
        merged.envs(template.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let mut capture = merged.start();
        let line =
            std::iter::repeat_with(|| capture.read_line()).find(|it| it.contains("sniff-guardian"));
        let guardian = guardian_of(&line.unwrap());
        capture.wait_for("listening on");
        assert_eq!(
            fs::read_to_string(format!("/proc/{guardian}/comm")).unwrap(),
            "sniff-guardian\n"
        );
        // SAFETY: it takes no pointers, and the process is the child of the one that we started.
        assert_eq!(unsafe { libc::kill(guardian, signal) }, 0);
        capture.interrupt().exits(0);
        let account = card.account();
        let calls = account.lines("card");
        assert_eq!(calls.iter().filter(|call| call.starts_with("open")).count(), opened);
        assert_eq!(calls[calls.len() - 4..][..3], commands(0, "0x23f0"));
    }
}

#[test]
fn nothing_is_written_without_the_flag_or_to_an_unknown_card() {
    let lab = Netns::veth();
    let card = Card::sniffing(&lab, "mlx5");
    let refusal = card.ibraw("capture -i sniff:standin0/1").finish().exits(2).stderr;
    mentions(
        &refusal,
        &["configuration space", "fffe:fe:1e.7", "reboot", "--allow-firmware-command"],
    );
    assert_eq!(card.log_so_far().lines("card"), [""; 0]);

    let refusal = card.ibraw(CAPTURE).env("STANDIN_HARDWARE_ID", "0x2ff").finish().exits(2).stderr;
    mentions(&refusal, &["unknown hardware ID 0x2ff", "`-i ud:standin0/1`"]);
    assert_eq!(card.log_so_far().lines("card"), [IDENTIFY[0], IDENTIFY[1], "close"]);
}

#[test]
fn a_refused_command_is_undone_and_a_failed_detach_is_told() {
    let lab = Netns::veth();
    let card = Card::sniffing(&lab, "mlx5");
    let refusal = card.ibraw(CAPTURE).env("STANDIN_FAIL_COMMAND", "2").finish().exits(2).stderr;
    mentions(&refusal, &["did not attach", "status 0x204"]);
    assert_eq!(card.account().lines("card"), whole_life("0x23f0"));

    let capture = listening(card.ibraw(CAPTURE).env("STANDIN_FAIL_COMMAND", "3"));
    mentions(&capture.interrupt().exits(2).stderr, &["did not detach", "may still be attached"]);
    assert_eq!(card.log_so_far().lines("card"), whole_life("0x23f0"));
}

#[test]
fn each_obstacle_gets_its_cause_and_a_route_that_works() {
    let lab = Netns::veth();
    let (card, older) = (Card::sniffing(&lab, "mlx5"), Card::sniffing(&lab, "mlx4"));
    let refused = |command: &mut std::process::Command, phrases: &[&str]| {
        mentions(&command.finish().exits(2).stderr, phrases);
    };
    let ud = "`-i ud:standin0/1`";
    refused(card.ibraw(CAPTURE).env("IBRAW_MSTFLINT", "/no/such.so"), &["install mstflint", ud]);
    refused(card.ibraw(CAPTURE).env("STANDIN_LOCKDOWN", "1"), &["lockdown", ud]);
    refused(
        &mut card.ibraw("send rc-ack -i sniff:standin0/1"),
        &["only receives", "`-i rc:standin0/1`"],
    );
    refused(
        &mut Card::ethernet(&lab, "veth0").ibraw(CAPTURE),
        &["Ethernet port", "`-i raw:standin0/1`"],
    );

    // In a new user namespace with no mapping, the user is nobody.
    let template = card.ibraw("");
    let mut nobody = lab.command("unshare");
    nobody.envs(template.get_envs().filter_map(|(name, value)| Some((name, value?))));
    refused(nobody.arg("--user").arg(ibraw()).words(CAPTURE), &["needs root", ud]);

    let first = listening(&mut card.ibraw(CAPTURE));
    refused(&mut card.ibraw(CAPTURE), &["another ibraw is sniffing"]);
    first.interrupt().exits(0);

    older.describe("fw_ver", "2.9.1000");
    refused(&mut older.ibraw(CAPTURE), &["2.9.1000", "2.33.5000"]);
    card.describe("device/physfn", "");
    refused(&mut card.ibraw(CAPTURE), &["virtual function", "physical function", ud]);
}

/// `devices` loads the library, and calls nothing in it.
#[test]
fn the_real_mstflint_has_the_functions_that_we_call() {
    let lab = Netns::veth();
    let card = Card::sniffing(&lab, "mlx5");
    let works = "-i sniff:standin0/1 --allow-firmware-command";
    mentions(
        &card.ibraw("devices").env_remove("IBRAW_MSTFLINT").run(),
        &[works, "-i rc:standin0/1"],
    );
    let listed = card.ibraw("devices").env("IBRAW_MSTFLINT", "libm.so.6").run();
    assert!(!listed.contains(works) && listed.contains("undefined symbol: mopen"), "{listed}");
}

#[test]
fn selftest_takes_the_sniffer_as_its_peer() {
    let lab = Netns::veth();
    let card = Card::sniffing(&lab, "mlx4");
    let report = card.ibraw("selftest -i sniff:standin0/1").finish().exits(2).stderr;
    mentions(&report, &["only receives", "`-i ud:standin0/1`"]);

    // The stand-in only logs datagrams, so the test plays the cable, and carries just the first.
    let first = "ud-send-only wire=ib lrh.slid=0x14 lrh.dlid=0x14 payload=random:21 --seed 0";
    lab.ibraw(&format!("send {first} -w first.pcap")).run();
    let selftest =
        card.ibraw("selftest -i ud:standin0/1 --peer sniff:standin0/1 --wait 60s").start();
    wait_until("its datagrams", || card.log_so_far().lines("datagram").len() == 8);
    feed(&card, &frames_of(lab.path("first.pcap")));
    mentions(
        &selftest.interrupt().exits(1).stdout,
        &["ok       global, padded payload", "FAIL: 1 of 8"],
    );
}
