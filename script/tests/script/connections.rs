//! PSNs of sweeps, and several connections in one script.

use ibraw_packets::Record;
use ibraw_peer::Peer;
use ibraw_script::prelude::*;
use ibraw_script::{Error, ErrorKind};

use crate::conversation::{conversation, converse, target};
use crate::language::{blamed, fields, run};

/// The responder, and all that it was sent.
struct Tapped(Peer, Batch);

impl Participant for Tapped {
    fn receive(&mut self, now: Timestamp, frame: Record<'_>, out: &mut Batch) {
        self.1.push(frame);
        Participant::receive(&mut self.0, now, frame, out);
    }

    fn advance(&mut self, now: Timestamp, out: &mut Batch) {
        self.0.advance(now, out);
    }

    fn deadline(&self) -> Option<Timestamp> {
        self.0.deadline()
    }
}

fn against_target(script: &str) -> Result<Batch, Error> {
    let (mut tester, mut device) = (conversation("192.0.2.2"), Tapped(target(), Batch::new()));
    tester.start(&Script::parse(script)?);
    converse(&mut tester, &mut device, &mut Timestamp(0)).map(|()| device.1)
}

#[test]
fn each_request_of_a_sweep_gets_its_own_psn() {
    for (line, psns) in [
        ("rc-fetch-add atomic.va=0,8,16", "16777214 16777215 0 1"),
        ("rc-cmp-swap atomic.va=0,8 icrc=bad", "16777214 16777215 0"),
        ("rc-read-request reth.len=600,0,256", "16777214 1 2 3"),
        ("rc-read-request reth.len=1024,1024 mtu=512", "16777214 0 2"),
        ("dc-write-only reth.va=1..2", "16777214 16777215 0"),
        ("rc-send-only", "16777214 16777215"),
        ("rc-write-only reth.va=1..2", "16777214 16777215 0"),
        ("rc-write reth.va=1..2 payload=zero:300", "16777214 16777215 0 1 2"),
        ("rc-fetch-add atomic.va=0,8 bth.psn=5", "5 5 16777214"),
    ] {
        let script = format!("let peer=192.0.2.2 psn=0xfffffe mtu=256\nsend {line}\nsend rc-send");
        let sent = run(&script, "").unwrap();
        assert_eq!(fields(&sent, "bth.psn").join(" ").replace('|', ""), psns, "{line}");
        let bad = fields(&sent, "icrc").iter().filter(|icrc| *icrc != "ok|").count();
        assert_eq!(bad, if line.contains("icrc=bad") { 2 } else { 0 }, "{line}");
    }
}

#[test]
fn a_long_sweep_of_atomics_is_executed_once_each() {
    against_target(
        "connect port=7175
         default atomic.va=$(number(private[0..8])) atomic.rkey=$(number(private[8..12]))
         send rc-fetch-add atomic.swap_add=1..300
         await rc-atomic-ack bth.psn=$psn-1 atomic_ack.original=$(299 * 300 / 2)",
    )
    .unwrap();
}

#[test]
fn a_pattern_that_names_an_earlier_connections_qp_gets_its_frames() {
    let start = "connect port=7175\nlet first=$qpn\nsend rc-send\nconnect port=7175";
    for rest in [
        "await rc-ack bth.dest_qp=$first",
        "send rc-send\nexpect rc-ack bth.psn=$psn-1\nexpect rc-ack if bth.dest_qp == $first",
        "expect nothing",
    ] {
        against_target(&format!("{start}\n{rest}")).unwrap();
    }
    for (rest, cause) in [
        ("expect nothing bth.dest_qp=$first", "nothing was expected"),
        ("expect rc-ack bth.dest_qp=$first aeth.syndrome=rnr-nak", "another frame"),
        ("await rc-ack", "did not come"),
    ] {
        let error = against_target(&format!("{start}\n{rest}")).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_pattern_can_ask_for_any_frame_that_is_someone_elses() {
    for (script, incoming) in [
        (
            "let qpn=5\nexpect rc-send bth.dest_qp=6 payload_len=2K",
            "rc-send bth.dest_qp=6 payload=zero:2K",
        ),
        ("let peer=192.0.2.2\nexpect rc-ack ip.src=192.0.2.3", "rc-ack ip.src=192.0.2.3"),
        ("let comm_id=1\nexpect cm-rep cm_rep.remote_comm_id=2", "cm-rep cm_rep.remote_comm_id=2"),
    ] {
        run(script, incoming).unwrap();
    }
}

#[test]
fn more_connections_than_variables_keep_their_own_psns_and_frames() {
    against_target(
        "repeat 300 as n
             connect port=7175 private=text:size=8 as c$n
             send rc-send
         end
         repeat 300 as n
             use c$(299 - n)
             expect rc-ack aeth.syndrome=ack bth.psn=$psn-1
             disconnect
         end",
    )
    .unwrap();
}

#[test]
fn interleaved_messages_are_gathered_for_each_connection() {
    let script = "let peer=10.0.0.1
        connection a\nlet qpn=5 peer_qpn=15
        connection b\nlet qpn=6 peer_qpn=16
        expect rc-send payload_len=1025
        on a expect rc-send payload_len=1026
        on a send rc-ack
        send rc-ack";
    let incoming = [
        "rc-send-first bth.dest_qp=5 bth.psn=50 payload=zero:1K",
        "rc-send-first bth.dest_qp=6 bth.psn=60 payload=zero:1K",
        "rc-send-last bth.dest_qp=5 bth.psn=51 payload=zero:2",
        "rc-send-last bth.dest_qp=6 bth.psn=61 payload=zero:1",
    ];
    let sent = run(script, &incoming.map(|line| format!("{line} ip.src=10.0.0.1")).join("\n"));
    assert_eq!(fields(&sent.unwrap(), "bth.dest_qp bth.psn aeth.msn"), ["0xf|51|1|", "0x10|61|1|"]);
}

#[test]
fn a_failure_under_on_leaves_the_current_connection_as_it_was() {
    let (mut port, _far) = memory::pair(Link::ETHERNET);
    let mut session = Session::new(&mut port);
    let script = "connection a\nlet qpn=5\nconnection b\nlet qpn=6\non a assert qpn == 6";
    let error = session.run(&Script::parse(script).unwrap()).unwrap_err();
    assert_eq!((blamed(&error), session.connection().qpn), ("qpn == 6", Some(6)));
    session.use_connection("A").unwrap();
    assert_eq!(session.connection().qpn, Some(5));
}

#[test]
fn connections_set_mig_req_and_plain_lines_do_not() {
    let sent = against_target(
        "send rc-send\nconnect port=7175\nsend rc-send\nsend rc-ack\nsend rc-send bth.m=0",
    );
    let bits = fields(&sent.unwrap(), "kind bth.mig_req");
    let bits: Vec<_> = bits.iter().filter(|row| row.starts_with("rc-")).collect();
    assert_eq!(bits, ["rc-send-only|0|", "rc-send-only|1|", "rc-ack|1|", "rc-send-only|0|"]);
}

#[test]
fn mistakes_with_names() {
    for (script, place, cause) in [
        ("connection first\nuse frist", "frist", "did you mean `first`?"),
        ("on a", "on a", "is missing"),
        ("on a repeat 2", "repeat 2", "cannot follow `on`"),
        ("on a send rc-akc", "rc-akc", "did you mean `rc-ack`?"),
        ("use a b", "b", "one word"),
        ("connection qpn=5", "qpn=5", "cannot name a connection"),
        ("connect port=1 as", "as", "a name must follow"),
        ("repeat 1025 as n\nconnection c$n\nend", "connection c$n", "limit of 1024"),
    ] {
        let error = run(script, "").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid, "{error}");
        assert!(place.ends_with(blamed(&error)) && error.to_string().contains(cause), "{error}");
    }
}
