//! The requester, against responses from the frame language.

use std::time::Duration;

use ibraw_packets::crc::Verdict;
use ibraw_packets::headers::{Bth, Deth, Ieth, ImmDt, Reth, Syndrome, Transport};
use ibraw_packets::{Batch, Packet, Timestamp, language};
use ibraw_peer::limits::{MAX_POSTED, MAX_UNREAD_MESSAGES};
use ibraw_peer::{
    Buffer, Cause, Completion, Counters, ErrorKind, Event, Failure, Outcome, QpSettings, Requester,
    RequesterConfig, Status, WorkRequest,
};

use crate::counting;
use crate::link::path;

pub(crate) const TIMEOUT: Duration = Duration::from_millis(500);

/// QP 2, with an MTU of 256, whose first PSN is 100.
pub(crate) struct Bench {
    pub(crate) requester: Requester,
    pub(crate) now: Timestamp,
    outcome: Outcome,
    pub(crate) sent: Batch,
}

impl Bench {
    fn new(change: impl FnOnce(&mut QpSettings)) -> Self {
        Self::with(RequesterConfig::default(), change)
    }

    pub(crate) fn with(config: RequesterConfig, change: impl FnOnce(&mut QpSettings)) -> Self {
        let mut qp = QpSettings::default();
        (qp.mtu, qp.send_psn) = (256, 100);
        change(&mut qp);
        let mut requester = Requester::new(config).unwrap();
        requester.add_qp(path(), qp).unwrap();
        Self { requester, now: Timestamp(1), outcome: Outcome::Foreign, sent: Batch::new() }
    }

    /// Posts the requests, and describes what is sent at once.
    pub(crate) fn post(&mut self, requests: impl IntoIterator<Item = WorkRequest>) -> String {
        requests.into_iter().for_each(|request| self.requester.post(2, request).unwrap());
        self.wait(Duration::ZERO)
    }

    /// Feeds a line's frames as the peer's.
    #[track_caller]
    fn answer(&mut self, line: &str) -> String {
        self.feed(&format!("{line} ip.src=192.0.2.2 ip.dst=192.0.2.1"))
    }

    #[track_caller]
    pub(crate) fn feed(&mut self, line: &str) -> String {
        self.sent.clear();
        for frame in language::build(line).unwrap().iter() {
            self.outcome = self.requester.receive(self.now, frame, &mut self.sent);
        }
        self.drain()
    }

    pub(crate) fn wait(&mut self, time: Duration) -> String {
        self.sent.clear();
        self.now = self.now.after(time);
        self.drain()
    }

    /// Each frame as its kind and PSN, with `!` if it asks for an ACK.
    fn drain(&mut self) -> String {
        while self.requester.deadline().is_some_and(|due| due <= self.now) {
            self.requester.advance(self.now, &mut self.sent);
        }
        let describe = |packet: Packet<'_>| {
            let bth = packet.bth().unwrap();
            assert_eq!((packet.icrc(), bth.mig_req()), (Some(Verdict::Ok), true));
            format!("{} {}{}", packet.kind(), bth.psn(), if bth.ack_req() { "!" } else { "" })
        };
        self.sent.iter().map(Packet::new).map(describe).collect::<Vec<_>>().join(", ")
    }

    fn packet(&self, index: usize) -> Packet<'_> {
        Packet::new(self.sent.get(index).unwrap())
    }

    fn completions(&mut self) -> Vec<Completion> {
        std::iter::from_fn(|| self.requester.next_completion()).collect()
    }

    /// The status, PSN and offset of each completion.
    fn endings(&mut self) -> Vec<(Status, u32, usize)> {
        self.completions().iter().map(|it| (it.status, it.psn.get(), it.offset)).collect()
    }

    fn counters(&self) -> Counters {
        self.requester.counters(2).unwrap()
    }
}

pub(crate) fn write(len: usize) -> WorkRequest {
    WorkRequest::write(counting(len), 0x1000, 7)
}

fn read(len: usize) -> WorkRequest {
    WorkRequest::read(vec![0xff; len], 0x1000, 7)
}

#[test]
fn messages_are_segmented_and_carry_their_extras_last() {
    let mut bench = Bench::new(|qp| qp.send_psn = 0xff_ffff);
    let send = WorkRequest::send(counting(300)).invalidate(9).solicited();
    assert_eq!(
        bench.post([write(513).immediate(5), send, write(0)]),
        "rc-write-first 16777215, rc-write-middle 0, rc-write-last-imm 1!, \
         rc-send-first 2, rc-send-last-inv 3!, rc-write-only 4!"
    );
    assert_eq!(bench.packet(0).get(Reth::LEN), Some(513));
    assert_eq!((bench.packet(2).get(ImmDt::DATA), bench.packet(2).payload()), (Some(5), &[0][..]));
    assert_eq!(bench.packet(4).get(Ieth::RKEY), Some(9));
    assert_eq!([3, 4].map(|index| bench.packet(index).get(Bth::SE)), [Some(false), Some(true)]);
    bench.answer("rc-ack bth.psn=3");
    assert_eq!(bench.endings(), [(Status::Success, 0xff_ffff, 0), (Status::Success, 2, 0)]);
}

#[test]
fn an_ack_for_what_was_never_sent_completes_nothing() {
    let mut bench = Bench::new(|_| {});
    bench.post([write(10)]);
    bench.answer("rc-ack bth.psn=1100");
    assert_eq!(bench.outcome, Outcome::Dropped(Cause::Unexpected));
    bench.answer("rc-ack bth.psn=100 icrc=bad");
    assert_eq!((bench.outcome, bench.endings()), (Outcome::Dropped(Cause::Crc), vec![]));
}

#[test]
fn the_window_holds_packets_back_and_its_last_asks_for_an_ack() {
    let mut bench = Bench::new(|qp| qp.window = 2);
    assert_eq!(bench.post([write(1024)]), "rc-write-first 100, rc-write-middle 101!");
    assert_eq!(bench.answer("rc-ack bth.psn=101"), "rc-write-middle 102, rc-write-last 103!");
}

#[test]
fn a_fatal_nak_names_its_packet_and_flushes_the_rest() {
    let mut bench = Bench::new(|_| {});
    bench.post([write(1), write(600), write(1)]);
    assert_eq!(bench.answer("rc-ack bth.psn=102 aeth.syndrome=nak-remote-access"), "");
    let refused = Status::Refused(Syndrome::NAK_REMOTE_ACCESS);
    assert_eq!(
        bench.endings(),
        [(Status::Success, 100, 0), (refused, 102, 256), (Status::Flushed, 104, 0)]
    );
    let failure = Failure::Request(refused);
    assert_eq!(bench.requester.next_event(), Some(Event::Failed { qpn: 2, failure }));
    assert_eq!(bench.requester.post(2, write(1)).unwrap_err().kind(), ErrorKind::QpNotReady);
    assert_eq!(bench.requester.deadline(), None);
}

#[test]
fn timeouts_and_rnr_naks_end_with_their_retries() {
    let mut bench = Bench::new(|qp| qp.retries = 1);
    bench.post([write(300)]);
    assert_eq!(bench.wait(TIMEOUT), "rc-write-first 100, rc-write-last 101!");
    assert_eq!(bench.wait(TIMEOUT), "");
    assert_eq!(bench.endings(), [(Status::RetriesExceeded, 100, 0)]);
    assert_eq!((bench.counters().timeouts, bench.counters().resent), (2, 2));

    let mut bench = Bench::new(|qp| qp.rnr_retries = 1);
    bench.post([WorkRequest::send(vec![1])]);
    // A copy of the NAK is no second refusal.
    bench.answer("rc-ack bth.psn=100,100 aeth.syndrome=0x2e");
    assert_eq!(bench.wait(Duration::from_micros(1279)), "");
    assert_eq!(bench.wait(Duration::from_micros(1)), "rc-send-only 100!");
    bench.answer("rc-ack bth.psn=100 aeth.syndrome=0x2e");
    assert_eq!(bench.endings(), [(Status::RnrRetriesExceeded, 100, 0)]);
}

#[test]
fn reads_in_flight_are_limited_and_a_fence_waits_for_them() {
    let mut bench = Bench::new(|qp| qp.outstanding_reads = 2);
    let requests = [read(300), WorkRequest::fetch_add(8, 7, 1), read(1), write(1).fenced()];
    assert_eq!(bench.post(requests), "rc-read-request 100!, rc-fetch-add 102!");
    let response = "rc-read-response bth.psn=100 mtu=256 payload=count:300";
    assert_eq!(bench.answer(response), "rc-read-request 103!");
    assert_eq!(bench.answer("rc-atomic-ack bth.psn=102 atomic_ack.original=41"), "");
    assert_eq!(bench.answer("rc-read-response bth.psn=103 payload=count:1"), "rc-write-only 104!");
    let done = bench.completions();
    assert_eq!((&done[0].buffer, done[1].original), (&Buffer::Owned(counting(300)), Some(41)));
}

#[test]
fn a_read_is_resumed_once_and_may_go_on_with_first_or_middle() {
    for start in ["first", "middle"] {
        let mut bench = Bench::new(|_| {});
        bench.post([read(1024)]);
        bench.answer("rc-read-response-first bth.psn=100 payload=count:256");
        let past_gap = "rc-read-response-middle bth.psn=102 payload=count:256";
        assert_eq!(bench.answer(past_gap), "rc-read-request 101!");
        let reth = bench.packet(0).header::<Reth>().unwrap();
        assert_eq!((reth.va(), reth.len()), (0x1100, 768));
        assert_eq!(bench.answer("rc-read-response-last bth.psn=103 payload=count:256"), "");
        // The retry's first response is lost too.
        assert_eq!(bench.answer(past_gap), "rc-read-request 101!");
        bench.answer(&format!("rc-read-response-{start} bth.psn=101 payload=count:256"));
        bench.answer(past_gap);
        bench.answer("rc-read-response-last bth.psn=103 payload=count:256");
        assert_eq!(bench.completions()[0].buffer, Buffer::Owned(counting(1024)));
        assert_eq!((bench.counters().implied_naks, bench.counters().timeouts), (2, 0));
    }
}

#[test]
fn an_ack_past_a_read_is_an_implied_nak() {
    let mut bench = Bench::new(|_| {});
    bench.post([write(1), read(1), write(1)]);
    assert_eq!(bench.answer("rc-ack bth.psn=102"), "rc-read-request 101!, rc-write-only 102!");
    assert_eq!(bench.endings(), [(Status::Success, 100, 0)]);
}

#[test]
fn a_response_that_does_not_fit_its_request_fails_it() {
    for response in [
        "rc-read-response-only payload=count:256",
        "rc-read-response-first payload=count:252",
        "rc-read-response-middle payload=count:256",
        "rc-read-response-first payload=count:256 aeth.syndrome=nak-remote-access",
        "rc-atomic-ack",
    ] {
        let mut bench = Bench::new(|_| {});
        bench.post([read(300)]);
        bench.answer(&format!("{response} bth.psn=100"));
        assert_eq!(bench.endings(), [(Status::BadResponse, 100, 0)], "{response}");
    }
}

#[test]
fn a_comparing_read_names_the_first_wrong_byte() {
    let mut bench = Bench::new(|_| {});
    let mut expected = counting(600);
    (expected[300], expected[599]) = (0, 0);
    bench.post([WorkRequest::read_and_compare(expected, 0, 7)]);
    bench.answer("rc-read-response bth.psn=100 mtu=256 payload=count:600");
    assert_eq!(bench.endings(), [(Status::WrongData { expected: 0, found: 44 }, 101, 300)]);
    assert_eq!(bench.post([write(1)]), "rc-write-only 103!");
}

#[test]
fn without_a_credit_a_send_probes_with_one_packet() {
    let mut bench = Bench::new(|_| {});
    let send = || WorkRequest::send(counting(300));
    bench.post([send()]);
    bench.answer("rc-ack bth.psn=101 aeth.msn=1 aeth.syndrome=1");
    assert_eq!(
        bench.post([write(1), send(), send(), send()]),
        "rc-write-only 102!, rc-send-first 103, rc-send-last 104!"
    );
    assert_eq!(bench.answer("rc-ack bth.psn=104 aeth.msn=3 aeth.syndrome=0"), "rc-send-first 105!");
    // The same ACK again, now with two credits.
    assert_eq!(
        bench.answer("rc-ack bth.psn=104 aeth.msn=3 aeth.syndrome=2"),
        "rc-send-last 106!, rc-send-first 107, rc-send-last 108!"
    );
}

#[test]
fn uc_and_ud_complete_when_sent() {
    let mut bench = Bench::new(|qp| qp.transport = Transport::Uc);
    assert_eq!(bench.post([write(300).immediate(1)]), "uc-write-first 100, uc-write-last-imm 101");
    assert_eq!(
        (bench.endings(), bench.requester.deadline()),
        (vec![(Status::Success, 100, 0)], None)
    );
    assert!(bench.requester.post(2, read(1)).is_err());

    let mut bench = Bench::new(|qp| qp.transport = Transport::Ud);
    assert_eq!(bench.post([WorkRequest::send(vec![1]).to(9, 0x55)]), "ud-send-only 100");
    assert_eq!(
        (bench.packet(0).get(Bth::DEST_QP), bench.packet(0).get(Deth::QKEY)),
        (Some(9), Some(0x55))
    );
    assert!(bench.requester.post(2, WorkRequest::send(counting(257))).is_err());
}

#[test]
fn a_send_of_the_peer_is_a_completion_and_the_memory_is_closed() {
    let mut bench = Bench::new(|_| {});
    assert_eq!(bench.answer("rc-send-imm imm.data=3 mtu=256 payload=count:300"), "rc-ack 1");
    let [done] = &bench.completions()[..] else { panic!() };
    assert_eq!((done.incoming, done.immediate), (true, Some(3)));
    assert_eq!(done.buffer, Buffer::Owned(counting(300)));
    bench.answer("rc-read-request bth.psn=2 reth.va=0x10000000 reth.rkey=0x1234 reth.len=1");
    assert_eq!(bench.outcome, Outcome::Refused(Cause::Access, Syndrome::NAK_REMOTE_ACCESS));
}

#[test]
fn requests_that_cannot_be_sent_are_refused() {
    let mut bench = Bench::new(|_| {});
    let send = || WorkRequest::send(vec![]);
    for request in [
        WorkRequest::send(0..1),
        read(1).immediate(1),
        write(1).invalidate(1),
        write(1).solicited(),
        send().immediate(1).invalidate(1),
        send().to(1, 1),
    ] {
        assert_eq!(bench.requester.post(2, request).unwrap_err().kind(), ErrorKind::Invalid);
    }
    assert_eq!(bench.requester.post(3, send()).unwrap_err().kind(), ErrorKind::QpNotReady);
    (0..MAX_POSTED).for_each(|_| bench.requester.post(2, send()).unwrap());
    assert_eq!(bench.requester.post(2, send()).unwrap_err().kind(), ErrorKind::Full);
}

#[test]
fn a_send_gets_an_rnr_nak_while_too_many_completions_are_unread() {
    let mut bench = Bench::new(|_| {});
    bench.answer(&format!("rc-send-only bth.ack_req=0 bth.psn=0..{}", MAX_UNREAD_MESSAGES - 1));
    assert_eq!(bench.outcome, Outcome::Served);
    let next = format!("rc-send-only bth.psn={MAX_UNREAD_MESSAGES}");
    bench.answer(&next);
    assert!(matches!(bench.outcome, Outcome::Refused(_, nak) if nak.is_rnr_nak()));
    assert_eq!(bench.completions().len(), MAX_UNREAD_MESSAGES);
    bench.answer(&next);
    assert_eq!(bench.outcome, Outcome::Served);
}
