//! The suite on devices that are not `ibraw-target`: few capabilities, and a QP made out of band.

use std::sync::LazyLock;

use ibraw_packets::Filter;
use ibraw_packets::headers::Transport;
use ibraw_packets::language::{Word, parse_number};
use ibraw_peer::{Config, Peer, QpSettings, Region};
use ibraw_script::prelude::*;
use ibraw_script::{Capabilities, Error, ErrorKind, suite};

use crate::conversation::{conversation, converse};

/// The frames that a device is never sent unless it has the capability.
const FRAMES: &[(&str, &str)] = &[
    ("send", "!mad && (rc-send || uc-send || ud-send)"),
    ("write", "rc-write || uc-write"),
    ("read", "rc-read-request"),
    ("atomic", "rc-fetch-add || rc-cmp-swap"),
    ("immediate", "imm"),
    ("cm", "mad"),
];
/// The settings that a device is never asked for unless it has the capability.
const SETTINGS: &[(&str, &str)] = &[
    ("fill", "fill"),
    ("psn", "start-psn"),
    ("recv", "receives"),
    ("repost", "receives"),
    ("recv-size", "receives"),
    ("rnr-timer", "rnr-timer"),
    ("access", "access"),
    ("qp-access", "qp-access"),
];

fn list(names: &str) -> Capabilities {
    names.parse().unwrap()
}

fn script(name: &str) -> Script {
    suite::cases().find(|case| case.name() == name).unwrap().script().unwrap()
}

/// ibraw's responder, made as a case asks, which panics at what its capabilities leave out.
struct Design {
    peer: Peer,
    tester: Conversation,
    forbidden: Vec<Filter>,
    /// A byte at this offset is wrong when it is read from outside.
    corrupt: Option<usize>,
}

impl Design {
    fn new(script: &Script, capabilities: Capabilities, va: u64) -> Self {
        let (mut qp, mut region) = (QpSettings::default(), Region::new(vec![0; 8192]));
        (qp.qpn, qp.remote_qpn, qp.expected_psn, region.va) = (0x11, 0x22, 100, va);
        for (name, value) in script.settings() {
            let needed = SETTINGS.iter().find(|(setting, _)| *setting == name);
            assert!(needed.is_none_or(|(_, it)| capabilities.has(it)), "{name} is not declared");
            let number = || parse_number::<u32>(Word::new(&value)).unwrap();
            match (name.as_str(), value.as_str()) {
                ("type", "uc") => qp.transport = Transport::Uc,
                ("type", "ud") => qp.transport = Transport::Ud,
                ("type" | "repost", _) => {}
                ("echo", _) => qp.echo = capabilities.has("echo"),
                ("fill", _) => region.bytes = (0..8192).map(|at| at as u8).collect(),
                ("psn", _) => qp.expected_psn = number(),
                ("recv", _) => qp.receives = Some(number() as _),
                ("recv-size", _) => qp.receive_size = number() as _,
                ("rnr-timer", _) => qp.rnr_timer = number() as _,
                ("access", _) => region.access = value.parse().unwrap(),
                ("qp-access", _) => qp.access = value.parse().unwrap(),
                _ => panic!("{name} is no setting"),
            }
        }
        let mut tester = conversation("192.0.2.2")
            .with_capabilities(capabilities)
            .with_times(Duration::from_micros(50), Duration::from_micros(10));
        let memory = [("va", va), ("rkey", region.rkey.into()), ("size", 8192)];
        memory.iter().for_each(|(name, value)| tester.set(name, value).unwrap());
        let mut config = Config::default();
        if capabilities.has("cm") {
            config.cm_port = Some(7175);
        } else {
            let psn = qp.expected_psn;
            let given = [("peer_qpn", 0x11), ("qpn", 0x22), ("psn", psn), ("qkey", qp.qkey)];
            given.iter().for_each(|(name, value)| tester.set(name, value).unwrap());
            config.qp = Some(qp);
        }
        config.region = region;
        let forbidden = FRAMES.iter().filter(|(name, _)| !capabilities.has(name));
        let forbidden = forbidden.map(|(_, frames)| Filter::parse(frames).unwrap()).collect();
        tester.start(script);
        Self { peer: Peer::new(config).unwrap(), tester, forbidden, corrupt: None }
    }

    fn run(mut self) -> Result<(), Error> {
        let mut now = Timestamp(0);
        loop {
            let (mut requests, mut answers) = (Batch::new(), Batch::new());
            self.peer.advance(now, &mut answers);
            if answers.is_empty() {
                self.tester.advance(now, &mut requests);
            }
            while !requests.is_empty() || !answers.is_empty() {
                for frame in std::mem::take(&mut requests).iter() {
                    let packet = Packet::new(frame);
                    let is_forbidden = self.forbidden.iter().any(|it| it.matches(1, &packet));
                    assert!(!is_forbidden, "no case declared that it sends {}", packet.kind());
                    self.peer.receive(now, frame, &mut answers);
                }
                for frame in std::mem::take(&mut answers).iter() {
                    self.tester.receive(now, frame, &mut requests);
                }
            }
            if let Some((address, length)) = self.tester.wanted_memory() {
                let mut region = self.peer.region().clone();
                self.corrupt.into_iter().for_each(|at| region.bytes[at] ^= 1);
                self.tester.give_memory(&region.bytes[(address - region.va) as usize..][..length]);
            }
            if let Some(outcome) = self.tester.outcome() {
                return outcome;
            }
            let deadlines = self.peer.deadline().into_iter().chain(self.tester.deadline());
            now = now.max(deadlines.min().unwrap());
        }
    }
}

/// How many cases pass. Each of the others must be skipped.
fn passes(capabilities: Capabilities) -> usize {
    static SCRIPTS: LazyLock<Vec<Script>> =
        LazyLock::new(|| suite::cases().map(|case| case.script().unwrap()).collect());
    let runnable = SCRIPTS.iter().filter(|script| script.lacking(capabilities).is_none());
    let outcomes = runnable.map(|script| Design::new(script, capabilities, 0x1000).run());
    let is_too_slow = |error: &Error| error.to_string().contains("comes again after 0.27 s");
    outcomes.filter(|it| !it.as_ref().is_err_and(is_too_slow)).map(Result::unwrap).count()
}

#[test]
fn a_design_with_one_qp_passes_or_skips_each_case_whatever_it_lacks() {
    let most = Capabilities::default().without(list("cm")).with(list("peek"));
    let all = passes(most);
    assert_eq!(all, 70, "every case for responders but the CM's and rc-write-immediate");
    for (name, _) in Capabilities::names().filter(|(name, _)| !list("cm,ibraw-target").has(name)) {
        let is_for_requesters = list("invalidate,cnp").has(name);
        assert_eq!(passes(most.without(list(name))) == all, is_for_requesters, "{name}");
    }
}

#[test]
fn a_design_that_only_takes_writes_is_judged_by_its_memory() {
    let capabilities = list("rc,write,peek");
    assert!(passes(capabilities) >= 20);
    for (case, offset) in [("rc-write", 9), ("rc-bad-icrc", 0), ("rc-bad-rkey-write", 7)] {
        let mut design = Design::new(&script(case), capabilities, 0);
        design.corrupt = Some(offset);
        assert_eq!(design.run().unwrap_err().kind(), ErrorKind::Failed, "{case}");
    }
}

#[test]
fn a_design_whose_rep_describes_no_region_is_given_one() {
    let operations = list("rc,send,write,read");
    // Of the 12 cases for the CM, one needs ibraw-target, and one a quarter of a second.
    assert_eq!(passes(operations.with(list("cm"))), passes(operations) + 10);
}

#[test]
fn a_rep_with_no_offer_is_named_as_the_cause() {
    let mut config = Config::default();
    config.cm_port = Some(7175);
    let mut device = super::link::TwistedLink::new(
        Peer::new(config).unwrap(),
        &[super::link::Twist::Says("cm-rep", "cm_rep.private_data=zero:196")],
    );
    let error = device.run(suite::cases().next().unwrap(), "192.0.2.2", 0).unwrap_err();
    assert!(error.to_string().contains("the REP offers no QP or region"), "{error}");
}

#[test]
fn a_case_that_does_not_apply_is_skipped_with_the_reason() {
    for (case, reason) in [
        ("rc-atomic-unaligned", "needs atomic (atomics)"),
        ("rc-bounds-read", "the region starts at address 0, so no byte lies before it"),
    ] {
        let error = Design::new(&script(case), list("rc,read"), 0).run().unwrap_err();
        assert_eq!((error.kind(), error.diagnostic().message()), (ErrorKind::Skipped, reason));
    }
}

#[test]
fn a_peek_that_is_not_answered_well_is_a_mistake() {
    let run = |capabilities: &str, text: &str, answer: Option<&[u8]>| {
        let mut tester = conversation("192.0.2.2").with_capabilities(list(capabilities));
        tester.start(&Script::parse(text)?);
        tester.advance(Timestamp(0), &mut Batch::new());
        answer.into_iter().for_each(|bytes| tester.give_memory(bytes));
        converse(&mut tester, &mut Peer::new(Config::default()).unwrap(), &mut Timestamp(0))
    };
    run("peek", "peek 8 2\nassert memory == text:hi", Some(b"hi")).unwrap();
    for (capabilities, text, answer, cause) in [
        ("rc", "peek 8 2", None, "needs peek"),
        ("peek", "peek 8 2", None, "gave no bytes"),
        ("peek", "peek 8 2", Some(&b"abc"[..]), "3 bytes were given for 2"),
        ("peek", "peek 8 262145", None, "limit of 262144 bytes"),
        ("peek", "need read|atomics", None, "did you mean `atomic`?"),
    ] {
        let error = run(capabilities, text, answer).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
