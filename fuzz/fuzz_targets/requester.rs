//! The requester, fed with arbitrary frames. The head's first two bytes choose its settings, and
//! each further byte is a work request.
#![no_main]

use std::time::Duration;

use ibraw_fuzz::{catalogue, input, invariants, mutate::mutate};
use ibraw_packets::headers::{Bth, Transport};
use ibraw_packets::language::Rate;
use ibraw_packets::{Batch, Packet, Psn, Route, Timestamp, Wire};
use ibraw_peer::limits::MAX_BURST;
use ibraw_peer::{
    Config, Dcqcn, DcqcnSettings, Path, Peer, QpSettings, Region, Requester, RequesterConfig,
    Status, WorkRequest,
};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(init: ibraw_fuzz::sow(seeds), |data: &[u8]| check(data));
fuzz_mutator!(|data: &mut [u8], len: usize, room: usize, seed: u32| {
    mutate(data, len, room, seed, None)
});

const QPN: u32 = 2;
const MTU: usize = 256;
const MAX_REQUESTS: usize = 16;
/// Each request has so many bytes of memory, and uses fewer.
const SLOT: usize = 1024;
const FILL: u8 = 0xa5;
const FIRST_PSN: u32 = 0xff_fffc;
/// Timers that are run before each frame.
const TIMERS: usize = 3;

const UC: u8 = 0x01;
const DCQCN: u8 = 0x02;
const PFC: u8 = 0x04;
const PACED: u8 = 0x08;
const IMPATIENT: u8 = 0x10;

fn settings(flags: u8, limits: u8) -> QpSettings {
    let mut qp = QpSettings::default();
    qp.transport = if flags & UC == 0 { Transport::Rc } else { Transport::Uc };
    (qp.mtu, qp.send_psn) = (MTU as u16, FIRST_PSN);
    (qp.window, qp.outstanding_reads) = (u32::from(limits % 16) + 1, limits / 64 + 1);
    if flags & IMPATIENT != 0 {
        (qp.retries, qp.rnr_retries, qp.ack_timeout) = (1, 1, Some(Duration::from_micros(2)));
    }
    qp
}

/// The low three bits choose the operation, the next bit a fence, and the rest the length.
fn length_of(work: u8) -> usize {
    if matches!(work % 8, 5 | 6) { 8 } else { usize::from(work / 16) * 64 }
}

fn is_storing_read(work: u8) -> bool {
    work % 8 == 3
}

fn request(index: usize, work: u8) -> WorkRequest {
    let buffer = index * SLOT..index * SLOT + length_of(work);
    let (va, rkey) = (Region::DEFAULT_VA, Region::DEFAULT_RKEY);
    let request = match work % 8 {
        0 => WorkRequest::send(buffer),
        1 => WorkRequest::write(buffer, va, rkey),
        2 => WorkRequest::write(buffer, va, rkey).immediate(1),
        3 => WorkRequest::read(buffer, va, rkey),
        4 => WorkRequest::read_and_compare(buffer, va, rkey),
        5 => WorkRequest::fetch_add(va, rkey, 1),
        6 => WorkRequest::cmp_swap(va, rkey, 0, 1),
        _ => WorkRequest::send(buffer).immediate(2),
    };
    (if work & 8 == 0 { request } else { request.fenced() }).id(index as u64)
}

/// The requester, and the work requests that it took, with their places in the head.
fn start(head: &[u8]) -> (Requester, Vec<(usize, u8)>) {
    let (&[flags, limits], works) = head.split_first_chunk().unwrap_or((&[0; 2], &[]));
    let mut config = RequesterConfig::default();
    config.region.bytes = vec![FILL; MAX_REQUESTS * SLOT];
    config.obey_pauses = (flags & PFC != 0).then_some(1_000_000_000);
    config.rate = (flags & PACED != 0).then_some(Rate::Bits(1e9));
    config.window = Some(u32::from(limits / 16 % 4) * 8 + 2);
    let mut requester = Requester::new(config).unwrap();
    requester.add_qp(Path::new(Wire::Roce2, &Route::default()), settings(flags, limits)).unwrap();
    if flags & DCQCN != 0 {
        let dcqcn = Dcqcn::new(DcqcnSettings::new(10_000_000_000)).unwrap();
        requester.set_congestion_control(QPN, Box::new(dcqcn)).unwrap();
    }
    let works = works.iter().copied().take(MAX_REQUESTS).enumerate();
    let posted = works.filter(|&(index, work)| requester.post(QPN, request(index, work)).is_ok());
    let posted = posted.collect();
    (requester, posted)
}

/// What a peer answers to the head's requests, if every `period`th of those is lost.
fn answers(head: &[u8], period: usize) -> Batch {
    let (mut requester, _) = start(head);
    let (mut config, mut qp) = (Config::default(), settings(head[0], u8::MAX));
    (qp.expected_psn, qp.send_psn, qp.echo, qp.receives) = (FIRST_PSN, 0, true, Some(1));
    config.qp = Some(qp);
    let mut peer = Peer::new(config).unwrap();
    let (mut all, mut requests, mut count) = (Batch::new(), Batch::new(), 0);
    for now in (0..20).map(|step| Timestamp(step * 1000)) {
        requester.advance(now, &mut requests);
        let mut answers = Batch::new();
        for frame in std::mem::take(&mut requests).iter() {
            count += 1;
            if count % period != 0 {
                peer.receive(now, frame, &mut answers);
            }
        }
        answers.iter().for_each(|frame| _ = requester.receive(now, frame, &mut requests));
        all.extend(answers.iter());
    }
    all
}

fn seeds() -> Vec<Vec<u8>> {
    let works: [&[u8]; 4] =
        [&[0x91, 0x53, 0x11], &[0x50, 0x10, 5], &[5, 6, 0x94, 0x1a], &[0x13; 5]];
    let extras = catalogue::build(
        "cnp\npfc pfc.quanta=9\npause\nrc-ack bth.psn=0xfffffc aeth.msn=1 aeth.syndrome=1\n",
    );
    let mut seeds = Vec::new();
    for flags in [0, UC, DCQCN | PFC | PACED, IMPATIENT] {
        for (works, period) in works.into_iter().flat_map(|it| [(it, 4), (it, usize::MAX)]) {
            let head = [&[flags, 0x77], works].concat();
            let extras = extras.iter().filter(|_| flags & DCQCN != 0);
            seeds.push(input::encode(&head, extras.chain(answers(&head, period).iter())));
        }
    }
    seeds
}

fn check(data: &[u8]) {
    let (head, frames) = input::decode(data);
    let (mut requester, posted) = start(head);
    let (mut out, mut now) = (Batch::new(), Timestamp(0));
    for frame in frames.iter() {
        now = now.max(frame.time);
        for _ in 0..TIMERS {
            if requester.deadline().is_some_and(|due| due <= now) {
                requester.advance(now, &mut out);
            }
        }
        let before = out.len();
        requester.receive(now, frame, &mut out);
        assert!(out.len() - before <= 2 * MAX_BURST, "one frame brought a flood");
    }
    // With no more answers, the timers must end every request.
    let steps = std::iter::from_fn(|| {
        now = now.max(requester.deadline()?);
        requester.advance(now, &mut out);
        Some(())
    });
    assert!(steps.take(10_000).count() < 10_000, "it never comes to rest");
    let completions = std::iter::from_fn(|| requester.next_completion());
    let completions: Vec<_> = completions.filter(|it| !it.incoming).collect();
    let ids = completions.iter().map(|it| it.id as usize);
    assert!(ids.eq(posted.iter().map(|(index, _)| *index)), "not each once, in order");

    let mut sent = [false; 4 * MAX_REQUESTS];
    for packet in out.iter().map(Packet::new) {
        assert_eq!((packet.stop(), packet.wrong_length()), (None, None), "a malformed frame");
        invariants::assert_sealed(&packet);
        if packet.operation().is_some_and(|operation| operation.is_request()) {
            let psn = Psn::new(packet.get(Bth::PSN).unwrap());
            sent[psn.steps_from(Psn::new(FIRST_PSN)) as usize] = true;
        }
    }
    let mut expected = vec![FILL; MAX_REQUESTS * SLOT];
    let (mut first, mut has_failed) = (0, false);
    for (&(index, work), done) in posted.iter().zip(&completions) {
        let is_carried_out = matches!(done.status, Status::Success | Status::WrongData { .. });
        assert!(!is_carried_out || (sent[first] && !has_failed), "{done:?} cannot be");
        has_failed |= !is_carried_out;
        first += length_of(work).div_ceil(MTU).max(1);
        if is_storing_read(work) {
            let buffer = index * SLOT..index * SLOT + length_of(work);
            expected[buffer.clone()].copy_from_slice(&requester.memory()[buffer]);
        }
    }
    assert!(requester.memory() == expected, "memory changed outside the buffers of READs");
}
