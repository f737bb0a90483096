//! Conversations whose truth is known, seen through a recorder that has faults of its own.

use fastrand::Rng;
use ibraw_check::{Checker, Outcome, Report, Rule, Severity};
use ibraw_packets::crc::{Comparison, ICRC_SIZE};
use ibraw_packets::headers::{Operation, Position};
use ibraw_packets::{Batch, Packet, Record, Timestamp};
use proptest::prelude::*;
use proptest::sample::select;

use crate::listing;
use crate::lossy_link::{Link, Recovery, Tapped, Weather};
use crate::properties::seeded;
use crate::simulation::Ends;

const MESSAGES: usize = 30;
const CUT_LENGTH: usize = 128;
/// A wait of 1.28 ms, which is far more than a round trip and less than the ACK timeout.
const LONG_RNR_TIMER: u8 = 14;

#[derive(Clone, Copy, Debug, Default)]
struct Recorder {
    drops: f64,
    cuts: bool,
    /// The interface that records each frame a second time; the first is 0.
    doubles_on: Option<u32>,
    /// Whether it sees only requests, or only responses.
    only_requests: Option<bool>,
    /// The share of the conversation that is over when it starts.
    start: f64,
}

impl Recorder {
    fn record(self, tapped: &[Tapped], seed: u64) -> Batch {
        let (mut random, mut sent) = (Rng::with_seed(seed), Batch::new());
        tapped.iter().for_each(|packet| Ends::seeded(seed).put(*packet, &mut sent));
        let is_response = |index: usize| tapped[index].wire.operation.is_response();
        // Without the answer that ends it, a conversation is a stalled one, byte for byte.
        let closing = (0..tapped.len())
            .rev()
            .filter(|at| is_response(*at) && tapped[*at].wire.syndrome.is_ack())
            .max_by_key(|at| tapped[*at].wire.psn);
        let mut seen = Vec::new();
        for (index, mut record) in
            sent.iter().enumerate().skip((self.start * sent.len() as f64) as usize)
        {
            if self.only_requests == Some(is_response(index)) {
                continue;
            }
            if self.cuts && record.bytes.len() > CUT_LENGTH {
                (record.bytes, record.orig_len) = (&record.bytes[..CUT_LENGTH], CUT_LENGTH as u32);
            }
            let copy = self.doubles_on.map(|interface| {
                let mut copy = record.at(Timestamp(record.time.0 + 1_500));
                copy.interface = interface;
                copy
            });
            let is_kept = |_: &_| Some(index) == closing || random.f64() >= self.drops;
            seen.extend([record].into_iter().chain(copy).filter(is_kept));
        }
        // One cut frame alone is, byte for byte, a sender's fault, and `check` calls it that.
        let lacks_payload = |record: &&Record<'_>| {
            let missing = |(_, len): (_, Comparison<usize>)| len.found - len.expected;
            Packet::new(**record).wrong_length().map_or(0, missing) > ICRC_SIZE
        };
        if self.cuts && seen.iter().filter(lacks_payload).count() < 2 {
            return Self { cuts: false, ..self }.record(tapped, seed);
        }
        seen.sort_by_key(|record| record.time);
        seen.into_iter().collect()
    }
}

fn recorders() -> impl Strategy<Value = Recorder> {
    (
        select(&[0.0, 0.02, 0.3][..]),
        any::<bool>(),
        select(&[None, None, Some(0), Some(1)][..]),
        select(&[None, None, None, Some(true), Some(false)][..]),
        select(&[0.0, 0.0, 0.3][..]),
    )
        .prop_map(|(drops, cuts, doubles_on, only_requests, start)| Recorder {
            drops,
            cuts,
            doubles_on,
            only_requests,
            start,
        })
}

fn weathers() -> impl Strategy<Value = Weather> {
    let loss = || select(&[0.0, 0.0, 0.03][..]);
    let recovery = select(&[Recovery::GoBackN, Recovery::Selective, Recovery::Sprayed][..]);
    (loss(), loss(), select(&[0.0, 0.1][..]), select(&[1, LONG_RNR_TIMER][..]), recovery).prop_map(
        |(loss_before_tap, loss_after_tap, no_buffer, rnr_timer, recovery)| Weather {
            loss_before_tap,
            loss_after_tap,
            no_buffer,
            rnr_timer,
            recovery,
            ..Weather::CALM
        },
    )
}

fn converse(seed: u64, weather: Weather) -> Link {
    Link::run(seed, MESSAGES, 256 << (seed % 2), weather)
}

fn check(checker: Checker, tapped: &[Tapped], recorder: Recorder, seed: u64) -> Report {
    let frames = recorder.record(tapped, seed);
    // A failing case is easier to read as a capture.
    if let Some(path) = std::env::var_os("IBRAW_SAVE_CASE") {
        let mut file = ibraw_captures::Writer::create(path, &[]).unwrap();
        frames.iter().for_each(|record| file.write(record).unwrap());
        file.finish().unwrap();
    }
    Report::with(checker, frames.iter())
}

fn told(report: &Report) -> String {
    format!("\n{}{}\n{:?}", listing(report), report.summary.verdict(), report.connections)
}

fn is_healthy(report: &Report) -> bool {
    let is_stuck = |outcome| matches!(outcome, Outcome::Unrecovered | Outcome::Failed);
    report.summary.errors == 0 && !report.connections.iter().any(|row| is_stuck(row.outcome))
}

#[derive(Clone, Copy, Debug)]
enum Violation {
    OtherAddress,
    EarlierMsn,
    AckOfUnsent,
    NoLastAnswer,
    ShortPayload,
}

impl Violation {
    /// Changes a conversation, if it has a packet that suits, and gives the rule that must tell.
    fn plant(self, tapped: &mut Vec<Tapped>, random: &mut Rng) -> Option<Rule> {
        let mut choose = |suits: &dyn Fn(&Tapped, &[Tapped]) -> bool| {
            random.choice(Vec::from_iter(
                (0..tapped.len()).filter(|at| suits(&tapped[*at], &tapped[..*at])),
            ))
        };
        let is_ack = |it: &Tapped| it.wire.operation == Operation::Ack && it.wire.syndrome.is_ack();
        let is_highest = |it: &Tapped, before: &[Tapped]| {
            before.iter().all(|old| old.wire.operation.is_request() || old.wire.psn < it.wire.psn)
        };
        match self {
            Self::OtherAddress => {
                let at = choose(&|Tapped { wire, .. }, before| {
                    let is_same = |old: &Tapped| {
                        (old.wire.psn, old.wire.operation) == (wire.psn, wire.operation)
                    };
                    wire.operation == Operation::Write
                        && wire.position.starts()
                        && before.iter().any(is_same)
                })?;
                tapped[at].wire.reth.0 += 8;
                Some(Rule::RetransmitDiffers)
            }
            Self::EarlierMsn => {
                let at = choose(&|it, before| {
                    is_ack(it) && is_highest(it, before) && before.iter().any(is_ack)
                })?;
                tapped[at].wire.msn = 0;
                Some(Rule::MsnOrder)
            }
            Self::AckOfUnsent => {
                let at = choose(&|it, _| is_ack(it))?;
                let mut stray = tapped[at];
                stray.wire.psn += 1000;
                tapped.insert(at, stray);
                Some(Rule::AckUnsent)
            }
            Self::NoLastAnswer => {
                let last = tapped
                    .iter()
                    .filter(|it| it.wire.operation.is_request())
                    .max_by_key(|it| it.wire.psn)?
                    .wire;
                let is_covered =
                    |it: &Tapped| it.wire.psn >= last.psn || !it.wire.syndrome.is_ack();
                tapped.retain(|it| it.wire.operation.is_request() || !is_covered(it));
                last.operation.has_payload().then_some(Rule::Unanswered)
            }
            Self::ShortPayload => {
                let at = choose(&|it, _| it.wire.position == Position::Middle)?;
                tapped[at].wire.payload -= 4;
                Some(Rule::PayloadSize)
            }
        }
    }
}

/// Cases that fresh seeds once found.
#[test]
fn crossing_retries_repeated_naks_and_unrecorded_reissues_are_judged_rightly() {
    let selective = Weather { no_buffer: 0.1, recovery: Recovery::Selective, ..Weather::CALM };
    for (seed, weather) in [
        (12176962584967197801, Weather { loss_after_tap: 0.03, ..selective }),
        (15985226802076576068, Weather { loss_before_tap: 0.03, ..selective }),
        (6319486507838814694, Weather { loss_after_tap: 0.03, no_buffer: 0.1, ..Weather::CALM }),
    ] {
        let report =
            check(Checker::new(), &converse(seed, weather).tapped, Recorder::default(), seed);
        assert!(is_healthy(&report), "{}", told(&report));
    }
    assert_each_early_retry_is_found(10366903166952300752);

    let seed = 2084658904060428667;
    let sprayed = Weather {
        loss_before_tap: 0.03,
        loss_after_tap: 0.03,
        recovery: Recovery::Sprayed,
        ..Weather::CALM
    };
    let recorder = Recorder { drops: 0.3, start: 0.3, ..Recorder::default() };
    let report = check(Checker::new(), &converse(seed, sprayed).tapped, recorder, seed);
    assert!(is_healthy(&report), "{}", told(&report));
}

#[test]
fn a_read_that_is_resumed_twice_is_one_message() {
    assert_passes_a_strict_check(
        9171780513089845490,
        Weather { loss_before_tap: 0.03, ..Weather::CALM },
    );
}

#[test]
fn a_last_request_that_is_taken_after_an_rnr_nak_has_recovered() {
    let (seed, recorder) =
        (16053386793691728529, Recorder { drops: 0.3, doubles_on: Some(0), ..Recorder::default() });
    let weather =
        Weather { no_buffer: 0.1, rnr_timer: 1, recovery: Recovery::Selective, ..Weather::CALM };
    let report = check(Checker::new(), &converse(seed, weather).tapped, recorder, seed);
    assert!(is_healthy(&report), "{}", told(&report));
}

fn assert_passes_a_strict_check(seed: u64, weather: Weather) {
    let link = converse(seed, weather);
    let report = check(Checker::new().strict(), &link.tapped, Recorder::default(), seed);
    assert!(is_healthy(&report), "{}", told(&report));
    let bytes = link.messages.iter().map(|message| message.len).sum();
    let carried = Vec::from_iter(report.connections.iter().map(|row| (row.messages, row.bytes)));
    assert_eq!(carried, [(MESSAGES as u64, bytes)], "{}", told(&report));
}

fn assert_each_early_retry_is_found(seed: u64) {
    let weather = Weather {
        no_buffer: 0.3,
        rnr_timer: LONG_RNR_TIMER,
        recovery: Recovery::Impatient,
        ..Weather::CALM
    };
    let link = converse(seed, weather);
    let report = check(Checker::new(), &link.tapped, Recorder::default(), seed);
    let naks = link.tapped.iter().filter(|it| it.wire.syndrome.is_rnr_nak()).count();
    assert_eq!(report.frames_with(Rule::RnrTooSoon).len(), naks, "{}", told(&report));
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn no_recorder_makes_a_healthy_conversation_look_sick(seed: u64, weather in weathers(), recorder in recorders()) {
        let report = check(Checker::new(), &converse(seed, weather).tapped, recorder, seed);
        prop_assert!(is_healthy(&report), "{}", told(&report));
    }

    #[test]
    fn a_whole_recording_of_a_healthy_conversation_passes_a_strict_check(seed: u64, weather in weathers()) {
        assert_passes_a_strict_check(seed, weather);
    }

    #[test]
    fn a_link_that_loses_nothing_is_never_said_to(seed: u64, is_sprayed: bool, recorder in recorders()) {
        let recovery = if is_sprayed { Recovery::Sprayed } else { Recovery::GoBackN };
        let link = converse(seed, Weather { recovery, ..Weather::CALM });
        // Once a recorder drops one of two copies, the other may be taken for the network's.
        let recorder = Recorder { doubles_on: recorder.doubles_on.filter(|_| recorder.drops == 0.0), ..recorder };
        let report = check(Checker::new(), &link.tapped, recorder, seed);
        prop_assert!(!report.summary.verdict().contains("lost"), "{}", told(&report));
    }

    #[test]
    fn each_planted_violation_is_found(
        seed: u64,
        weather in weathers(),
        violation in select(&[Violation::OtherAddress, Violation::EarlierMsn, Violation::AckOfUnsent, Violation::NoLastAnswer, Violation::ShortPayload][..]),
    ) {
        let mut tapped = converse(seed, weather).tapped;
        if let Some(rule) = violation.plant(&mut tapped, &mut Rng::with_seed(seed)) {
            let report = check(Checker::new().strict(), &tapped, Recorder::default(), seed);
            let is_found = report.findings.iter().any(|it| it.rule == rule && it.severity == Severity::Error);
            prop_assert!(is_found, "no {}: {}", rule, told(&report));
        }
    }

    #[test]
    fn an_impatient_requester_is_found(seed: u64) {
        assert_each_early_retry_is_found(seed);
    }
}
