//! Each case for responders passes against a correct peer, and fails against one with its fault.

use ibraw_peer::{Config, Peer, ResumedRead};
use ibraw_script::{ErrorKind, suite};

use super::link::Twist::{self, Hears, Says, Sets};
use super::link::TwistedLink;

/// The case, what the faulty peer does, and how it is made to.
#[rustfmt::skip]
const FAULTY_PEERS: &[(&str, &str, &[Twist])] = &[
    ("rc-send", "acknowledges another PSN", &[Says("rc-ack", "bth.psn+=1")]),
    ("rc-send-segmented", "loses the Middle's bytes", &[Hears("rc-send-middle", "payload=zero:1024")]),
    ("rc-send-zero-length", "does not deliver an empty message", &[Says("rc-send-only", "drop")]),
    ("rc-send-padded", "delivers the pad", &[Hears("rc-send-only", "payload=text:12345%00%00%00")]),
    ("rc-write", "ignores the address", &[Hears("rc-write-only", "reth.va-=8")]),
    ("rc-write-unaligned", "writes the pad", &[
        Hears("rc-write-only", "payload=hex:aabbccddee000000"),
        Hears("rc-write-only", "reth.len=8"),
    ]),
    ("rc-write-last-byte", "ends its region a byte early", &[Hears("rc-write-only", "reth.va+=1")]),
    ("rc-write-zero-length", "checks the key of an empty WRITE", &[
        Hears("rc-write-only", "payload=zero:4"),
        Hears("rc-write-only", "reth.len=4"),
    ]),
    ("rc-write-immediate", "swaps the immediate's bytes", &[Hears("imm", "imm.data=0xcdab3412")]),
    ("rc-read-segmented", "does not count its responses' PSNs", &[
        Says("rc-read-response-middle", "bth.psn-=1"),
    ]),
    ("rc-read-uses-psns", "counts a READ as one PSN", &[Hears("rc-write-only", "bth.psn+=2")]),
    ("rc-read-unaligned", "rounds the address down", &[Hears("rc-read-request", "reth.va-=3")]),
    ("rc-read-zero-length", "checks the key of an empty READ", &[Hears("rc-read-request", "reth.len=4")]),
    ("rc-fetch-add", "adds in 32 bits", &[Hears("rc-fetch-add", "atomic.swap_add=0xffffffff00000001@2")]),
    ("rc-cmp-swap", "swaps without comparing", &[Hears("rc-cmp-swap", "atomic.compare=7@2")]),
    ("rc-msn", "counts packets", &[Says("rc-ack", "aeth.msn+=2@2")]),
    ("rc-psn-gap", "executes a request after a gap", &[Hears("rc-write-only", "bth.psn-=1")]),
    ("rc-psn-gap-one-nak", "NAKs a gap twice", &[Says("rc-ack", "dup")]),
    ("rc-psn-gap-again", "NAKs only its first gap", &[Says("aeth.syndrome == nak-psn-sequence", "drop@2")]),
    ("rc-psn-gap-in-message", "asks for the message from its start", &[
        Says("aeth.syndrome == nak-psn-sequence", "bth.psn-=1"),
    ]),
    ("rc-psn-wrap", "stops at the wrap", &[Hears("rc-write && bth.psn < 2", "drop")]),
    ("rc-psn-wrap-gap", "takes a small PSN for an old one", &[Hears("rc-write-only", "bth.psn=0xfffffe")]),
    ("rc-psn-wrap-duplicate", "takes a large PSN for a new one", &[Hears("rc-write-only", "bth.psn=5@2")]),
    ("rc-duplicate-send", "delivers a duplicate", &[
        Hears("rc-send-only", "bth.psn+=1@2..3"),
        Says("rc-ack", "bth.psn-=1@2..3"),
    ]),
    ("rc-duplicate-write", "executes a duplicate", &[
        Hears("rc-write-only", "bth.psn+=2@3"),
        Hears("rc-read-request", "bth.psn+=1"),
    ]),
    ("rc-duplicate-read", "ignores a repeated READ", &[Hears("rc-read-request", "drop@2")]),
    ("rc-duplicate-read-resumed", "starts again from the first byte", &[
        Hears("rc-read-request", "reth.len=3000@2"),
    ]),
    ("rc-duplicate-atomic", "executes a duplicate", &[
        Hears("rc-fetch-add", "bth.psn+=1@2..3"),
        Says("rc-atomic-ack", "bth.psn-=1@2..3"),
    ]),
    ("rc-bad-icrc", "does not check the ICRC", &[Hears("rc-write-only", "icrc=ok")]),
    ("rc-bad-pkey", "does not check the P_Key", &[Hears("rc-write-only", "bth.pkey=0xffff")]),
    ("rc-bad-tver", "does not check the version", &[Hears("rc-write-only", "bth.tver=0")]),
    ("rc-bad-transport", "does not check the transport", &[
        Hears("uc-write-only", "bth.opcode=rc-write-only"),
    ]),
    ("rc-bad-qp", "ignores the QP number's top bit", &[Hears("rc-write-only", "bth.dest_qp+=0x800000")]),
    ("rc-limited-pkey", "compares the membership bit", &[Hears("bth.pkey == 0x7fff", "drop")]),
    ("rc-bad-rkey-write", "does not check the key", &[Hears("rc-write-only", "reth.rkey-=1")]),
    ("rc-bad-rkey-read", "does not check the key", &[Hears("rc-read-request", "reth.rkey-=1")]),
    ("rc-bad-rkey-atomic", "does not check the key", &[Hears("rc-fetch-add", "atomic.rkey-=1")]),
    ("rc-bounds-write", "ends its region a byte late", &[Hears("rc-write-only", "reth.va-=1")]),
    ("rc-bounds-read", "starts its region a byte early", &[Hears("rc-read-request", "reth.va+=1")]),
    ("rc-bounds-overflow", "lets the wrapped end pass", &[Hears("rc-read-request", "reth.va=0x10000000")]),
    ("rc-access-region", "ignores the region's rights", &[Sets("access=r", "access=w")]),
    ("rc-access-qp", "ignores the QP's rights", &[Sets("qp-access=w", "qp-access=r")]),
    ("rc-atomic-unaligned", "rounds the address down", &[Hears("rc-fetch-add", "atomic.va-=4")]),
    ("rc-stops-after-error", "NAKs and works on", &[
        Hears("rc-write-only", "reth.rkey-=1@1"),
        Says("rc-ack", "aeth.syndrome=nak-remote-access@1"),
        Hears("rc-write-only", "bth.psn+=1@2"),
    ]),
    ("rc-length-write-long", "ignores the RETH's length", &[Hears("rc-write-only", "reth.len=8")]),
    ("rc-length-write-short", "ignores the RETH's length", &[Hears("rc-write-only", "reth.len=8")]),
    ("rc-length-first", "accepts a short First", &[Hears("rc-send-first", "payload=count:1024")]),
    ("rc-length-mtu", "accepts a long packet", &[Hears("rc-send-only", "payload=count:1024")]),
    ("rc-length-receive", "overruns the buffer", &[Sets("recv-size=64", "recv-size=99")]),
    ("rc-order-no-first", "takes a Last for a whole message", &[
        Hears("rc-send-last", "bth.opcode=rc-send-only"),
    ]),
    ("rc-order-no-last", "takes an Only for the Last", &[Hears("rc-send-only", "bth.opcode=rc-send-last")]),
    ("rc-order-mixed", "takes any Last", &[Hears("rc-write-last", "bth.opcode=rc-send-last")]),
    ("rc-reserved-opcode", "takes it for a SEND", &[Hears("bth.opcode == 0x1f", "bth.opcode=rc-send-only")]),
    ("rc-stray-ack", "takes it for a request", &[
        Hears("rc-ack", "bth.ack_req=1"),
        Hears("rc-ack", "bth.opcode=rc-send-only"),
    ]),
    ("rc-rnr", "gives another timer code", &[Sets("rnr-timer=14", "rnr-timer=12")]),
    ("rc-rnr-keeps-psn", "uses up the PSN", &[Hears("rc-write-only", "bth.psn-=1")]),
    ("rc-rnr-write-immediate", "needs no receive", &[Sets("recv=0", "recv=9")]),
    ("rc-rnr-then-silence", "NAKs the next request", &[
        Says("rc-ack", "dup@1"),
        Says("rc-ack", "aeth.syndrome=nak-psn-sequence@2"),
    ]),
    ("uc-send", "acknowledges on UC", &[
        Says("uc-send-only", "dup@1"),
        Says("uc-send-only", "bth.opcode=rc-ack@1"),
    ]),
    ("uc-write", "loses the Middle's bytes", &[Hears("uc-write-middle", "payload=zero:1024")]),
    ("uc-psn-gap", "drops a message after a gap", &[Hears("uc-send-only", "drop")]),
    ("uc-lost-first", "delivers a message with no First", &[
        Hears("uc-send-middle", "bth.opcode=uc-send-first"),
    ]),
    ("uc-lost-middle", "does not notice the gap", &[Hears("uc-send-last", "bth.psn-=1")]),
    ("uc-lost-last", "drops the next message too", &[Hears("uc-send-only", "drop@1")]),
    ("uc-bad-rkey", "does not check the key", &[Hears("uc-write-only", "reth.rkey-=1")]),
    ("ud-send", "reports another source QP", &[Hears("imm", "deth.src_qp+=1")]),
    ("ud-any-psn", "drops a duplicate", &[Hears("!mad", "drop@2")]),
    ("ud-bad-qkey", "does not check the Q_Key", &[Hears("!mad", "deth.qkey-=1@1")]),
    ("ud-bad-pkey", "does not check the P_Key", &[Hears("!mad", "bth.pkey=0xffff")]),
    ("ud-bad-icrc", "does not check the ICRC", &[Hears("!mad", "icrc=ok")]),
    ("ud-too-long", "overruns the buffer", &[Sets("recv-size=64", "recv-size=99")]),
    ("cm-connect", "announces another PSN than it expects", &[Says("cm-rep", "cm_rep.starting_psn+=1")]),
    ("cm-lost-rtu", "serves nothing before the RTU", &[Hears("rc-read-request", "drop")]),
    ("cm-rep-repeated", "sends its REP once", &[Says("cm-rep", "drop@2..99")]),
    ("cm-req-repeated", "makes a second connection", &[
        Hears("cm-req", "cm_req.local_comm_id+=1@2"),
        Hears("cm-req", "cm_req.local_qpn+=1@2"),
        Says("cm-rep", "cm_rep.remote_comm_id-=1@2"),
    ]),
    ("cm-reject-port", "accepts any port", &[Hears("cm-req", "cm_service.port=7175")]),
    ("cm-reject-consumer", "accepts what the application refuses", &[
        Sets("no-such-setting=1", "recv-size=0000064"),
    ]),
    ("cm-reject-stale", "does not know its connected QPs", &[Hears("cm-req", "cm_req.local_qpn+=1@2")]),
    ("cm-bad-qkey", "does not check the Q_Key", &[Hears("cm-req", "deth.qkey=0x80010000")]),
    ("cm-disconnect", "answers and stays connected", &[
        Hears("cm-dreq", "cm_dreq.remote_comm_id+=77"),
        Says("cm-drep", "cm_drep.local_comm_id-=77"),
    ]),
    ("cm-disconnect-repeated", "answers a DREQ once", &[Hears("cm-dreq", "drop@2")]),
    ("cm-disconnect-unknown", "ignores a DREQ that it does not know", &[Hears("cm-dreq", "drop")]),
    ("cm-disconnect-wrong-qp", "does not check the QP", &[Hears("cm-dreq", "cm_dreq.remote_qpn-=1@1")]),
];

fn responder(twists: &[Twist]) -> TwistedLink<Peer> {
    let mut config = Config::default();
    (config.cm_port, config.as_target) = (Some(7175), true);
    TwistedLink::new(Peer::new(config).unwrap(), twists)
}

fn cases() -> Vec<suite::Case> {
    suite::choose(&[""; 0], &[""; 0]).unwrap()
}

#[test]
fn every_case_passes_against_one_correct_peer() {
    for peer in ["192.0.2.2", "2001:db8::2"] {
        let mut link = responder(&[]);
        let results = (0..).zip(cases()).map(|(seed, case)| link.run(case, peer, seed));
        let failures: Vec<_> = results.filter_map(Result::err).collect();
        assert!(failures.is_empty(), "{failures:#?}");
    }
}

#[test]
fn a_resumed_read_may_be_answered_either_way() {
    let case = suite::choose(&["rc-duplicate-read-resumed"], &[""; 0]).unwrap()[0];
    let mut config = Config::default();
    (config.cm_port, config.as_target) = (Some(7175), true);
    for way in [ResumedRead::First, ResumedRead::Middle] {
        config.cm_qp.resumed_read = way;
        TwistedLink::new(Peer::new(config.clone()).unwrap(), &[])
            .run(case, "192.0.2.2", 0)
            .unwrap();
    }
}

#[test]
fn every_case_fails_against_a_peer_with_its_fault() {
    assert_eq!(FAULTY_PEERS.len(), cases().len());
    for ((name, fault, twists), case) in FAULTY_PEERS.iter().zip(cases()) {
        assert_eq!(*name, case.name());
        let Err(error) = responder(twists).run(case, "192.0.2.2", 0) else {
            panic!("{name} passes a peer that {fault}");
        };
        println!("{name} catches a peer that {fault}: {error}");
        assert_eq!(error.kind(), ErrorKind::Failed, "{name}: {error}");
        let statement = error.lines()[0].text().trim();
        assert!(
            statement.starts_with("expect") || statement.starts_with("await"),
            "{name}: {error}"
        );
    }
}
