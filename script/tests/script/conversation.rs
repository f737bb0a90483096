//! Conversations, with no port and no clock.

use std::sync::mpsc;

use ibraw_packets::language;
use ibraw_peer::{Config, Peer};
use ibraw_script::prelude::*;
use ibraw_script::{Connection, Error, ErrorKind};

const MILLISECOND: u64 = 1_000_000;

/// A conversation with `$peer` set, and an own address of the same family.
pub(crate) fn conversation(peer: &str) -> Conversation {
    let mut route = Route::default();
    route.source_ip = if peer.contains(':') { "2001:db8::1" } else { "192.0.2.1" }.parse().ok();
    let mut conversation = Conversation::new(Link::ETHERNET, route);
    conversation.set("peer", peer).unwrap();
    conversation
}

/// Joins the two by a link with no delay, and jumps from deadline to deadline until the script ends.
pub(crate) fn converse(
    tester: &mut Conversation,
    device: &mut dyn Participant,
    now: &mut Timestamp,
) -> Result<(), Error> {
    loop {
        let (mut requests, mut answers) = (Batch::new(), Batch::new());
        device.advance(*now, &mut answers);
        if answers.is_empty() {
            tester.advance(*now, &mut requests);
        }
        while !requests.is_empty() || !answers.is_empty() {
            for frame in std::mem::take(&mut requests).iter() {
                device.receive(*now, frame, &mut answers);
            }
            for frame in std::mem::take(&mut answers).iter() {
                tester.receive(*now, frame, &mut requests);
            }
        }
        if let Some(outcome) = tester.outcome() {
            return outcome;
        }
        let next = device.deadline().into_iter().fold(tester.deadline().unwrap(), Ord::min);
        *now = next.max(*now);
    }
}

pub(crate) fn target() -> Peer {
    let mut config = Config::default();
    (config.cm_port, config.as_target) = (Some(7175), true);
    Peer::new(config).unwrap()
}

fn started(script: &str) -> Conversation {
    let mut conversation = conversation("192.0.2.2");
    conversation.start(&Script::parse(script).unwrap());
    conversation.advance(Timestamp(0), &mut Batch::new());
    conversation
}

fn give(conversation: &mut Conversation, now: u64, lines: &str) {
    let lines: Vec<_> = lines.lines().map(|line| format!("{line} ip.src=192.0.2.2")).collect();
    for frame in language::build(&lines.join("\n")).unwrap().iter() {
        conversation.receive(Timestamp(now), frame, &mut Batch::new());
    }
}

#[test]
fn it_moves_to_another_thread_in_the_middle_of_a_script() {
    let mut conversation = started("repeat 2\nexpect rc-send payload=count:2000\nend");
    give(&mut conversation, 1, "rc-send payload=count:2000\nrc-send-first payload=count:1024");
    assert!(conversation.is_running());
    let rest = std::thread::spawn(move || {
        give(&mut conversation, 2, "rc-send-last bth.psn=1 payload=count:976");
        conversation
    });
    let conversation = rest.join().unwrap();
    conversation.outcome().unwrap().unwrap();
    let message = conversation.received().unwrap();
    assert_eq!((message.payload().len(), message.time()), (2000, Timestamp(1)));
}

#[test]
fn only_the_callers_clock_ends_a_wait() {
    let mut conversation = started("expect nothing for=5ms\nexpect rc-ack within=1ms");
    assert_eq!(conversation.deadline(), Some(Timestamp(5 * MILLISECOND)));
    conversation.advance(Timestamp(5 * MILLISECOND - 1), &mut Batch::new());
    assert_eq!(conversation.deadline(), Some(Timestamp(5 * MILLISECOND)));
    conversation.advance(Timestamp(5 * MILLISECOND), &mut Batch::new());
    assert_eq!(conversation.deadline(), Some(Timestamp(6 * MILLISECOND)));
    assert!(conversation.outcome().is_none());
    conversation.advance(Timestamp(6 * MILLISECOND), &mut Batch::new());
    let error = conversation.outcome().unwrap().unwrap_err();
    assert_eq!((error.kind(), error.lines()[0].origin().unwrap().1), (ErrorKind::Failed, 2));
    assert_eq!((conversation.is_running(), conversation.deadline()), (false, None));
}

#[test]
fn a_frame_breaks_a_silence_only_within_its_time() {
    for (arrival, passes) in [(MILLISECOND, false), (MILLISECOND + 1, true)] {
        let mut conversation = started("expect nothing for=1ms\nexpect rc-ack");
        give(&mut conversation, arrival, "rc-ack");
        assert_eq!(conversation.outcome().unwrap().is_ok(), passes);
    }
}

#[test]
fn time_counts_from_the_start_and_arrival_is_not_when_the_frame_was_taken() {
    let (lines, printed) = mpsc::channel();
    let mut conversation =
        conversation("192.0.2.2").with_printer(move |line| lines.send(line.to_owned()).unwrap());
    let script = "wait 3ms\nexpect rc-ack\nprint $time $arrival $within $silence";
    conversation.start(&Script::parse(script).unwrap());
    conversation.advance(Timestamp(100), &mut Batch::new());
    give(&mut conversation, 150, "rc-ack");
    conversation.advance(Timestamp(100 + 3 * MILLISECOND), &mut Batch::new());
    assert_eq!(printed.try_recv().unwrap(), "3000000 50 2000000000 250000000");
}

#[test]
fn endless_work_gives_the_caller_a_turn() {
    for script in ["repeat 1G\nend", "send rc-ack bth.psn=0..0xffffff"] {
        let (mut conversation, mut out) = (started(script), Batch::new());
        conversation.advance(Timestamp(7), &mut out);
        assert!(conversation.is_running() && out.len() <= 1024);
        assert!(conversation.deadline() <= Some(Timestamp(7)));
    }
}

#[test]
fn a_flood_between_scripts_is_bounded_and_fails_the_next() {
    let (mut conversation, flood) =
        (started(""), language::build("raw payload=zero:256K").unwrap());
    for _ in 0..300 {
        conversation.receive(Timestamp(0), flood.get(0).unwrap(), &mut Batch::new());
    }
    conversation.start(&Script::parse("expect").unwrap());
    conversation.advance(Timestamp(0), &mut Batch::new());
    assert!(conversation.outcome().unwrap().unwrap_err().to_string().contains("limit of 67108864"));
}

#[test]
fn a_typed_frame_takes_a_typed_connection() -> Result<(), Error> {
    let (mut conversation, mut out) = (conversation("192.0.2.9"), Batch::new());
    let mut connection = Connection::default();
    connection.peer = "192.0.2.2".parse().ok();
    (connection.peer_qpn, connection.psn, connection.mtu) = (Some(0x11), Some(Psn::MAX), Some(256));
    conversation.add_connection("dut", connection)?;
    conversation.start_frame(&Frame::new(Kind::RC_SEND).payload(Payload::Count(300)))?;
    conversation.advance(Timestamp(9), &mut out);
    conversation.outcome().unwrap()?;
    assert_eq!(
        crate::language::fields(&out, "ip.src ip.dst bth.dest_qp bth.psn payload_len"),
        ["192.0.2.1|192.0.2.2|0x11|16777215|256|", "192.0.2.1|192.0.2.2|0x11|0|44|"]
    );
    assert_eq!(conversation.connection().psn, Some(Psn::new(1)));
    Ok(())
}

#[test]
fn closing_ends_the_connections_of_a_script_that_failed() {
    let (mut tester, mut device, mut now) = (conversation("192.0.2.2"), target(), Timestamp(0));
    let script = Script::parse("connect port=7175 qpn=0x500\nassert 0").unwrap();
    // The device would reject the QP number as stale if its connection were still open.
    for _ in 0..2 {
        tester.start(&script);
        let error = converse(&mut tester, &mut device, &mut now).unwrap_err();
        assert_eq!(error.lines()[0].text(), "assert 0");
        tester.close();
        converse(&mut tester, &mut device, &mut now).unwrap();
    }
    assert_eq!(now, Timestamp(0));
}
