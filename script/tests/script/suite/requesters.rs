//! Each case for requesters passes against a correct one, and fails against one with its fault.

use ibraw_script::prelude::*;
use ibraw_script::{ErrorKind, suite};

use super::link::Twist::{self, Hears, Says, Sets};
use super::link::TwistedLink;
use super::target::Target;
use crate::conversation::conversation;

/// The case without its `requester-`, what the faulty requester does, and how it is made to. The
/// first ACK that an RC QP hears is the one that grants its credits.
#[rustfmt::skip]
const FAULTY_REQUESTERS: &[(&str, &str, &[Twist])] = &[
    ("send", "starts one PSN late", &[Says("rc-send", "bth.psn+=1")]),
    ("send-segmented", "sends a short Middle", &[Says("rc-send-middle", "payload=count:1020")]),
    ("send-padded", "counts the pad as payload", &[Says("rc-send", "bth.pad=0")]),
    ("send-zero-length", "takes no PSN for an empty message", &[Says("rc-send", "bth.psn-=1@2")]),
    ("send-immediate", "swaps the immediate's bytes", &[Says("imm", "imm.data=0xcdab3412")]),
    ("send-solicited", "sets the bit in every packet", &[Says("rc-send", "bth.se=1")]),
    ("send-invalidate", "sends the key as immediate data", &[Says("ieth", "bth.opcode=rc-send-last-imm")]),
    ("write", "sends another key", &[Says("rc-write", "reth.rkey+=1")]),
    ("write-segmented", "gives the first packet's length", &[Says("rc-write-first", "reth.len=1024")]),
    ("write-whole-mtus", "never ends a message on a full packet", &[
        Says("rc-write-last", "bth.opcode=rc-write-middle"),
    ]),
    ("write-immediate", "swaps the immediate's bytes", &[Says("imm", "imm.data=0xcdab3412")]),
    ("uc-write", "does not count a UC message's PSNs", &[Says("uc-write-last", "bth.psn-=1")]),
    ("read", "loses the Middle's bytes", &[Hears("rc-read-response-middle", "payload=zero:1024")]),
    ("read-uses-psns", "counts a READ as one PSN", &[Says("rc-write", "bth.psn-=2")]),
    ("fetch-add", "stores 32 bits", &[Hears("rc-atomic-ack", "atomic_ack.original=0xd4c3b2a1")]),
    ("cmp-swap", "exchanges the operands", &[Sets("compare=7,swap=9", "compare=9,swap=7")]),
    ("ack-request", "never asks", &[Says("rc-write", "bth.ack_req=0")]),
    ("ack-partial", "takes any ACK for the last", &[Hears("rc-ack", "bth.psn+=1@2")]),
    ("ack-coalesced", "completes one request for each ACK", &[Hears("rc-ack", "bth.psn-=1@2")]),
    ("ack-duplicate", "completes one more for each ACK", &[Hears("rc-ack", "bth.psn+=1@3")]),
    ("ack-stale", "does not look at the PSN", &[Hears("rc-ack", "bth.psn+=1000@2")]),
    ("ack-unsent", "takes any later PSN", &[Hears("rc-ack", "bth.psn-=1000@2")]),
    ("ack-bad-icrc", "does not check the ICRC", &[Hears("rc-ack", "icrc=ok")]),
    ("read-bad-icrc", "does not check the ICRC", &[Hears("rc-read-response", "icrc=ok")]),
    ("nak-sequence", "repeats only the request named", &[Says("rc-write", "drop@5")]),
    ("nak-sequence-in-message", "repeats other bytes", &[Says("rc-write-middle", "payload=count:1024@2")]),
    ("nak-acknowledges", "goes back to the oldest request", &[Hears("rc-ack", "bth.psn-=2@2")]),
    ("nak-stale", "blames the oldest request for any NAK", &[
        Hears("aeth.syndrome == nak-remote-access", "bth.psn+=2"),
    ]),
    ("nak-invalid-request", "has one status for all", &[Hears("rc-ack", "aeth.syndrome=nak-remote-operational@2")]),
    ("nak-remote-access", "retries", &[Hears("rc-ack", "aeth.syndrome=nak-psn-sequence@2")]),
    ("nak-remote-operational", "takes it for an ACK", &[Hears("rc-ack", "aeth.syndrome=ack@2")]),
    ("nak-flushes", "fails the oldest request", &[Hears("rc-ack", "bth.psn-=1@2")]),
    ("rnr-wait", "waits for the next shorter time", &[Hears("rc-ack", "aeth.syndrome-=1@2")]),
    ("rnr-count", "retries once too often", &[Sets("rnr-retry=2", "rnr-retry=3")]),
    ("rnr-unlimited", "has a limit", &[Sets("rnr-retry=7", "rnr-retry=6")]),
    ("timeout", "waits half the time", &[Sets("timeout=16", "timeout=15")]),
    ("timeout-count", "retries once too often", &[Sets(",retry=2", ",retry=3")]),
    ("timeout-count-restarts", "has only three retries left", &[Says("rc-write", "drop@10..99")]),
    ("read-resumed", "asks for the rest at the first address", &[Says("rc-read-request", "reth.va-=1024@2")]),
    ("read-resumed-first", "takes only a Middle", &[Hears("rc-read-response-first", "drop@2")]),
    ("read-gap", "waits for its timeout", &[Hears("rc-read-response-last", "drop")]),
    ("read-implied-nak", "waits for its timeout", &[Hears("rc-ack", "drop@2")]),
    ("reads-in-flight", "allows one more", &[Sets("reads=2", "reads=3")]),
    ("fence", "has no fence", &[Sets("fence=1", "fence=0")]),
    ("psn-wrap", "takes a small PSN for an old one", &[Hears("bth.psn == 0", "drop")]),
    ("psn-wrap-nak", "repeats nothing past the wrap", &[Says("bth.psn < 2", "drop@3..4")]),
    ("cnp-rate", "ignores CNPs", &[Hears("cnp", "drop")]),
    ("cm-request", "uses another port space", &[Says("cm-req", "cm_service.port_space=udp")]),
    ("cm-connect", "starts at another PSN", &[Hears("cm-rep", "cm_rep.starting_psn+=1")]),
    ("cm-req-repeated", "sends its REQ once", &[Says("cm-req", "drop@2..99")]),
    ("cm-rep-repeated", "sends its RTU once", &[Says("cm-rtu", "drop@2")]),
    ("cm-rejected", "loses the reason", &[Hears("cm-rej", "cm_rej.reason=consumer-reject")]),
    ("cm-disconnect", "names another QP", &[Says("cm-dreq", "cm_dreq.remote_qpn+=1")]),
    ("cm-disconnected", "answers with another TID", &[Says("cm-drep", "mad.tid+=1")]),
];

fn target(twists: &[Twist]) -> TwistedLink<Target> {
    let (settings, faults): (Vec<_>, Vec<_>) = twists.iter().partition(|it| matches!(it, Sets(..)));
    TwistedLink::new(Target::new(&faults), &settings)
}

fn cases() -> Vec<suite::Case> {
    suite::choose(&["requester-"], &[""; 0]).unwrap()
}

/// The times of a simulation, the defaults, and those of a slow guest.
#[test]
fn every_case_passes_against_a_correct_requester_on_any_time_scale() {
    let (micros, secs) = (Duration::from_micros, Duration::from_secs);
    for (peer, within, silence) in [
        ("192.0.2.2", micros(2000), micros(50)),
        ("192.0.2.2", ibraw_script::DEFAULT_WITHIN, ibraw_script::DEFAULT_SILENCE),
        ("2001:db8::2", secs(120), secs(5)),
    ] {
        let results = (0..).zip(cases()).map(|(seed, case)| {
            target(&[]).run_as(conversation(peer).with_seed(seed).with_times(within, silence), case)
        });
        let failures: Vec<_> = results.filter_map(Result::err).collect();
        assert!(failures.is_empty(), "{silence:?}: {failures:#?}");
    }
}

#[test]
fn every_case_fails_against_a_requester_with_its_fault() {
    assert_eq!(FAULTY_REQUESTERS.len(), cases().len());
    for ((name, fault, twists), case) in FAULTY_REQUESTERS.iter().zip(cases()) {
        assert_eq!(format!("requester-{name}"), case.name());
        let Err(error) = target(twists).run(case, "192.0.2.2", 0) else {
            panic!("{name} passes a requester that {fault}");
        };
        println!("{name} catches a requester that {fault}: {error}");
        assert_eq!(error.kind(), ErrorKind::Failed, "{name}: {error}");
        let in_case = error.lines().last().unwrap().text();
        let is_set_up = ["requester.ibs", "dial", "post.ibs"].iter().any(|it| in_case.contains(it));
        assert!(!is_set_up, "{name}: {error}");
    }
}

#[test]
fn they_run_only_when_they_are_asked_for() {
    let count = |wanted: &[&str]| {
        let chosen = suite::choose(wanted, &[""; 0]).unwrap();
        chosen.iter().filter(|case| case.name().starts_with("requester-")).count()
    };
    assert_eq!([count(&[]), count(&["r"]), count(&[""])], [0; 3]);
    assert_eq!([count(&["REQ"]), count(&["rc-", "requester-cnp"])], [cases().len(), 1]);
}
