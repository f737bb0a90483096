//! Each statement, against frames that are waiting already.

use std::path::Path;
use std::time::Duration;

use ibraw_packets::language::{self, Selector, Word};
use ibraw_packets::{Batch, Link, Packet};
use ibraw_rawqp::{Port, memory};
use ibraw_script::{Error, ErrorKind, Script, Session};

/// Runs `script` with `incoming` in its port, and gives what it sent.
pub(crate) fn run(script: &str, incoming: &str) -> Result<Batch, Error> {
    let (mut near, mut far) = memory::pair(Link::ETHERNET);
    far.send(&language::build(incoming).unwrap()).unwrap();
    Session::new(&mut near)
        .with_times(Duration::ZERO, Duration::ZERO)
        .run(&Script::parse(script)?)?;
    let mut sent = Batch::new();
    far.drain(&mut |frame| _ = sent.push(frame)).unwrap();
    Ok(sent)
}

pub(crate) fn fields(frames: &Batch, names: &str) -> Vec<String> {
    let row = |packet: Packet<'_>| {
        let mut row = String::new();
        for name in names.split(' ') {
            Selector::parse(Word::new(name)).unwrap().write(0, &packet, &mut row);
            row.push('|');
        }
        row
    };
    frames.iter().map(Packet::new).map(row).collect()
}

pub(crate) fn blamed(error: &Error) -> &str {
    &error.lines()[0].text()[error.diagnostic().span()]
}

#[test]
fn defaults_go_only_where_they_fit_and_give_way_to_the_line() {
    let script =
        "default ip.dst=192.0.2.2 reth.rkey=5 imm.data=9 bth.dest_qp=7 payload=text:hi mtu=256
        send rc-write
        send rc-write-imm RETH.RKEY=6 payload=zero:0
        send rc-ack
        send cm-rtu
        default reth.rkey= payload=
        send rc-write";
    assert_eq!(
        fields(&run(script, "").unwrap(), "kind bth.dest_qp reth.rkey imm.data payload_len"),
        [
            "rc-write-only|0x7|0x5||2|",
            "rc-write-only-imm|0x7|0x6|0x9|0|",
            "rc-ack|0x7|||0|",
            "cm-rtu|0x1|||256|",
            "rc-write-only|0x7|0x0||0|"
        ]
    );
}

#[test]
fn variables_stand_for_a_connection_made_out_of_band() {
    let script = "let peer=192.0.2.2 peer_qpn=0x11 psn=0xfffffe mtu=256
        send rc-send payload=zero:300
        send rc-send bth.psn=77
        send rc-read-request reth.len=513
        repeat 2 as round
            send rc-write reth.va=$round*8
        end";
    assert_eq!(
        fields(&run(script, "").unwrap(), "bth.dest_qp bth.psn reth.va"),
        [
            "0x11|16777214||",
            "0x11|16777215||",
            "0x11|77||",
            "0x11|0|0x0|",
            "0x11|3|0x0|",
            "0x11|4|0x8|"
        ]
    );
}

#[test]
fn values_from_a_frame_are_used_later() {
    let script = "expect rc-write
        let next=$bth.psn+2 data=$payload
        send rc-send ip.dst=$ip.src bth.psn=$next payload=$data[1..3]";
    let sent = run(script, "rc-write ip.src=192.0.2.9 bth.psn=0xffffff payload=text:abcd").unwrap();
    assert_eq!(fields(&sent, "ip.dst bth.psn payload"), ["192.0.2.9|1|6263|"]);
}

#[test]
fn expectations_that_hold() {
    for (script, incoming) in [
        ("expect", "rc-ack"),
        ("expect rc-ack aeth.syndrome=ack", "rc-ack aeth.syndrome=3"),
        (
            "expect rc-ack aeth.syndrome=rnr-nak bth.psn=1..3,9",
            "rc-ack aeth.syndrome=0x2e bth.psn=2",
        ),
        ("expect bth.psn > 4 && !mad within=1s", "rc-ack bth.psn=5"),
        ("expect cnp || rc-ack", "rc-ack"),
        (
            "expect rc-send-only payload=text:(hi)! if bth.psn>=1",
            "rc-send bth.psn=1 payload=text:(hi)!",
        ),
        ("expect rc-ack icrc=bad", "rc-ack icrc=bad"),
        (
            "expect rc-send-imm imm.data=4 payload=count:3000",
            "rc-send-imm imm.data=4 payload=count:3000",
        ),
        ("await rc-ack bth.psn=3\nexpect rc-ack bth.psn=4", "rc-ack bth.psn=1..4"),
        ("ignore cnp\nexpect rc-ack\nexpect nothing", "cnp\nrc-ack\ncnp"),
        ("ignore cnp\nignore nothing\nexpect cnp", "cnp"),
        ("expect nothing cnp\nwait 1ms\nexpect rc-ack", "rc-ack"),
        ("expect rc-ack", "pfc\nrc-ack"),
        (
            "let qpn=5\nexpect rc-ack bth.psn=1",
            "rc-ack bth.dest_qp=6\nrc-ack bth.dest_qp=5 bth.psn=1",
        ),
        ("let peer=192.0.2.2\nexpect nothing", "rc-ack ip.src=192.0.2.3"),
        ("let comm_id=1\nexpect nothing", "cm-rep cm_rep.remote_comm_id=2"),
        ("let n=1\noption n=2 m=3\nexpect bth.psn=$n+$m", "rc-ack bth.psn=4"),
    ] {
        run(script, incoming).unwrap();
    }
}

#[test]
fn expectations_that_fail_blame_their_word() {
    for (script, incoming, place, cause) in [
        ("expect rc-ack", "", "rc-ack", "did not come within"),
        ("expect bth.pkey=$(8 + 9)", "rc-ack", "bth.pkey=$(8 + 9)", "0x11 "),
        ("expect rc-ack", "cnp\nrc-ack", "rc-ack", "another frame"),
        ("expect rc-ack bth.psn=$(1 + 1) # two", "rc-ack", "bth.psn=$(1 + 1)", "another frame"),
        (
            "expect rc-ack aeth.syndrome=ack",
            "rc-ack aeth.syndrome=0x20",
            "aeth.syndrome=ack",
            "rnr-nak",
        ),
        ("expect rc-ack reth.len=0", "rc-ack", "reth.len=0", "(absent)"),
        ("expect rc-ack", "rc-ack icrc=bad", "rc-ack", "! icrc"),
        ("expect bth.psn > 4", "rc-ack", "bth.psn > 4", "false"),
        (
            "expect rc-send payload=zero:40",
            "rc-send payload=zero:41",
            "payload=zero:40",
            "payload[32..]",
        ),
        ("expect rc-send", "rc-send-last", "rc-send", "without its first"),
        ("expect rc-send", "rc-send-first", "rc-send", "packet 2 did not come"),
        ("expect rc-send", "rc-send-first\nrc-send-last bth.psn=2", "rc-send", "out of place"),
        ("await cnp", "rc-ack bth.psn=1..2", "cnp", "passed over: 2 frames"),
        ("expect nothing", "rc-ack", "nothing", "nothing was expected"),
        ("repeat 3\nexpect\nend", "rc-ack", "expect", "in round 2 of 3"),
        ("connect ip.dst=192.0.2.2 port=1", "", "ip.dst=192.0.2.2 port=1", "got no REP"),
        ("accept port=1", "", "port=1", "no REQ came"),
        ("accept port=1", "cm-req cm_service.port=1", "port=1", "got no RTU"),
    ] {
        let error = run(script, incoming).unwrap_err();
        assert_eq!((error.kind(), blamed(&error)), (ErrorKind::Failed, place), "{error}");
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_failure_shows_both_sides() {
    let error = run("\nexpect rc-ack aeth.syndrome=nak-psn-sequence bth.psn=7", "rc-ack bth.psn=7")
        .unwrap_err();
    let report = error.to_string();
    assert_eq!(
        report.lines().take(6).collect::<Vec<_>>(),
        [
            "another frame came than the one expected",
            "  at script:2: expect rc-ack aeth.syndrome=nak-psn-sequence bth.psn=7",
            "  field          expected          received",
            "  kind           rc-ack            rc-ack",
            "! aeth.syndrome  nak-psn-sequence  ack (0x1f)",
            "  bth.psn        7                 7",
        ]
    );
}

#[test]
fn mistakes_are_found_before_anything_runs() {
    for (script, place, cause) in [
        ("sned rc-ack", "sned", "did you mean `send`?"),
        ("rc-ack", "rc-ack", "put `send`"),
        ("send", "send", "the frame is missing"),
        ("send rc-akc bth.psn=$psn", "rc-akc", "did you mean `rc-ack`?"),
        ("send rc-ack bth.psn=0x1000000", "0x1000000", "bth.psn"),
        ("send rc-ack bth.psn=$(psn + )", ")", "a name or a number is missing"),
        ("send rc-ack bth.psn=$bth.pns", "bth.pns", "did you mean `bth.psn`?"),
        ("expect rc-akc", "rc-akc", "did you mean `rc-ack`?"),
        ("expect rc-ack aeth.syndrome=nak-psn", "nak-psn", "did you mean `nak-psn-sequence`?"),
        ("expect payload=random:4", "random:4", "draw them first"),
        ("ignore", "ignore", "what to ignore"),
        ("wait soon", "soon", "soon"),
        ("default mut=256", "mut", "did you mean `mtu`?"),
        ("let bth.psn=1", "bth.psn", "cannot name a variable"),
        ("connect ip.dst=192.0.2.2", "ip.dst=192.0.2.2", "port is missing"),
        ("connect port=1 cm_req.srq=1", "cm_req.srq", "does not take"),
        ("repeat 2", "2", "has no `end`"),
        ("end", "end", "has no `repeat`"),
        (&"repeat 1\n".repeat(17), "1", "limit of 16 nested repeats"),
        (&format!("print {}", "x".repeat(1 << 20)), "print", "limit of 1048576 bytes"),
    ] {
        let error = Script::parse(script).unwrap_err();
        assert_eq!((error.kind(), blamed(&error)), (ErrorKind::Invalid, place), "{error}");
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn mistakes_that_show_only_when_the_line_runs() {
    for (script, place, cause) in [
        ("option peer", "peer", "needs a value for `peer`"),
        ("send rc-ack", "rc-ack", "needs its destination"),
        ("let n=0x1000000\nsend rc-ack bth.psn=$n", "$n", "bth.psn"),
        ("let peer=nowhere\nsend rc-ack", "rc-ack", "is not an IP address"),
        ("let peer=192.0.2.2 mtu=999\nsend rc-send", "rc-send", "999"),
        (
            "connect ip.dst=192.0.2.2 port=1 private=zero:57",
            "ip.dst=192.0.2.2 port=1 private=zero:57",
            "56 fit",
        ),
        ("disconnect", "disconnect", "no `connect`"),
        ("let a=xx\nrepeat 99\nlet a=$a$a\nend", "$a", "limit of 1048576 bytes"),
        ("let a=random:1G", "a", "limit of 262144 bytes"),
        ("repeat 999 as n\nignore bth.psn=$n\nend", "bth.psn=$n", "limit of 256"),
    ] {
        let error = run(script, "").unwrap_err();
        assert_eq!((error.kind(), blamed(&error)), (ErrorKind::Invalid, place), "{error}");
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_flood_is_refused_unless_it_is_ignored() {
    let flood = language::build("raw payload=zero:256K").unwrap();
    for (script, passes) in [("ignore raw\nwait 0", true), ("wait 0", false)] {
        let (mut near, mut far) = memory::pair(Link::ETHERNET);
        (0..257).for_each(|_| far.send(&flood).unwrap());
        match Session::new(&mut near).run(&Script::parse(script).unwrap()) {
            Ok(()) => assert!(passes),
            Err(error) => {
                assert!(!passes && error.to_string().contains("limit of 67108864"), "{error}")
            }
        }
    }
}

#[test]
fn includes_start_at_their_own_folder_and_count_towards_the_limit() {
    let mut files = |path: &Path| match path.to_str().unwrap() {
        "a/main" => Ok("include b/one".to_owned()),
        "a/b/one" => Ok("\ninclude two".to_owned()),
        "a/b/two" => Ok("\n\nend".to_owned()),
        "many" => Ok("include large\n".repeat(17)),
        _ => Ok("#".repeat(1 << 20)),
    };
    let error = Script::load(Path::new("a/main"), &mut files).unwrap_err();
    let origins: Vec<_> = error.lines().iter().filter_map(|line| line.origin()).collect();
    assert_eq!(
        origins,
        [(Path::new("a/b/two"), 3), (Path::new("a/b/one"), 2), (Path::new("a/main"), 1)]
    );
    let error = Script::load(Path::new("many"), &mut files).unwrap_err();
    assert!(error.to_string().contains("limit of 16777216 bytes"), "{error}");
}

#[test]
fn a_scripts_own_reason_has_no_control_character() {
    for verb in ["skip", "fail"] {
        let error = run(&format!("{verb} a\u{9b}b\u{1b}c"), "").unwrap_err();
        assert_eq!(error.diagnostic().message(), "a b c");
    }
}

#[test]
fn print_shows_values() {
    let (mut port, mut lines) = (memory::pair(Link::ETHERNET).0, Vec::new());
    let mut session = Session::new(&mut port).with_printer(|line| lines.push(line.to_owned()));
    session.set("Count", 0x10).unwrap();
    session.run(&Script::parse("print $count+1 for $$1 # a comment").unwrap()).unwrap();
    session.close().unwrap();
    assert_eq!(lines, ["17 for $1"]);
}

#[test]
fn print_shows_a_text_field_as_text_that_cannot_move_the_cursor() {
    let ((mut near, mut far), mut lines) = (memory::pair(Link::ETHERNET), Vec::new());
    let line = "smp wire=roce2 node_description.node_string=text:leaf%201%1b";
    far.send(&language::build(line).unwrap()).unwrap();
    let script = "expect\nlet name=$node_description.node_string
        print $node_description.node_string, $name, $name[0..2]
        assert name == text:leaf%201%1b
        send smp wire=roce2 ip.dst=192.0.2.2 node_description.node_string=$name";
    let mut session = Session::new(&mut near).with_printer(|line| lines.push(line.to_owned()));
    session.run(&Script::parse(script).unwrap()).unwrap();
    drop(session);
    assert_eq!(lines, ["leaf 1%1b, leaf 1%1b, hex:6c65"]);
    Session::new(&mut far).expect("node_description.node_string=text:leaf%201%1b").unwrap();
}
