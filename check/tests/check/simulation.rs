//! The checker against a simulated link, where the truth is known.

use std::net::Ipv4Addr;

use fastrand::Rng;
use ibraw_check::{Outcome, Report, Rule};
use ibraw_packets::headers::{Aeth, Bth, Opcode, PSN_MASK, Reth, Transport, Udp};
use ibraw_packets::{Batch, Frame, Timestamp};

use crate::listing;
use crate::lossy_link::{Link, Tapped, Weather};

const SEEDS: u64 = 150;
const MESSAGES: usize = 30;
const HOSTS: [Ipv4Addr; 2] = [Ipv4Addr::new(10, 0, 0, 1), Ipv4Addr::new(10, 0, 0, 2)];
const CALM: Weather = Weather::CALM;
const LOSSY: Weather =
    Weather { loss_before_tap: 0.02, loss_after_tap: 0.02, no_buffer: 0.05, ..CALM };
const STORM: Weather = Weather {
    loss_before_tap: 0.05,
    loss_after_tap: 0.05,
    delay: 0.04,
    duplication: 0.03,
    no_buffer: 0.1,
    ..CALM
};

/// Who talks on a link: the requester's host and QP come first.
#[derive(Clone, Copy)]
pub(crate) struct Ends {
    hosts: [Ipv4Addr; 2],
    qps: [u32; 2],
    first_psn: u32,
    port: u16,
}

impl Ends {
    /// Half of them cross the wrap.
    pub(crate) fn seeded(seed: u64) -> Self {
        Self {
            hosts: HOSTS,
            qps: [0x11, 0x11 + seed as u32 % 2],
            first_psn: PSN_MASK - seed as u32 % 150,
            port: 0xc000,
        }
    }

    pub(crate) fn put(&self, Tapped { time, wire, .. }: Tapped, frames: &mut Batch) {
        let to = usize::from(wire.operation.is_request());
        let opcode = Opcode::find(Transport::Rc, wire.operation, wire.position).unwrap();
        let mut frame = Frame::new(opcode)
            .source_ip(self.hosts[1 - to])
            .destination_ip(self.hosts[to])
            .set(Udp::SPORT, self.port)
            .set(Bth::DEST_QP, self.qps[to])
            .set(Bth::PSN, (self.first_psn + wire.psn as u32) & PSN_MASK)
            .payload(&[0; 512][..wire.payload as usize])
            .time(Timestamp(time));
        if opcode.headers().contains(&Reth::LAYOUT) {
            frame = frame.set(Reth::VA, wire.reth.0).set(Reth::LEN, wire.reth.1 as u32);
        }
        if opcode.headers().contains(&Aeth::LAYOUT) {
            frame = frame.set(Aeth::SYNDROME, wire.syndrome).set(Aeth::MSN, wire.msn);
        }
        frame.build(frames).unwrap();
    }
}

fn capture<'a>(links: impl IntoIterator<Item = (&'a Link, Ends)>) -> (Vec<Tapped>, Batch) {
    let tapped = links
        .into_iter()
        .flat_map(|(link, ends)| link.tapped.iter().map(move |tapped| (*tapped, ends)));
    let mut tapped: Vec<_> = tapped.collect();
    tapped.sort_by_key(|(tapped, _)| tapped.time);
    let mut frames = Batch::new();
    tapped.iter().for_each(|(tapped, ends)| ends.put(*tapped, &mut frames));
    (tapped.into_iter().map(|(tapped, _)| tapped).collect(), frames)
}

/// The whole capture, its second half, and each kind of packet alone.
fn views(tapped: &[Tapped], frames: &Batch) -> [Report; 4] {
    let only = |is_request| {
        let pairs = frames
            .iter()
            .zip(tapped)
            .filter(move |(_, tapped)| tapped.wire.operation.is_request() == is_request);
        Report::of(pairs.map(|(record, _)| record))
    };
    [
        Report::of(frames.iter()),
        Report::of(frames.iter().skip(frames.len() / 2)),
        only(true),
        only(false),
    ]
}

fn for_each_seed(weather: Weather, judge: impl Fn(&Link, [Report; 4]) -> Result<(), String>) {
    for seed in 0..SEEDS {
        let link = Link::run(seed, MESSAGES, 256 << (seed / 2 % 2), weather);
        let (tapped, frames) = capture([(&link, Ends::seeded(seed))]);
        let reports = views(&tapped, &frames);
        let whole = listing(&reports[0]);
        if let Err(complaint) = no_errors(&reports).and_then(|()| judge(&link, reports)) {
            let line = |(number, Tapped { wire, pass, lost_so_far, .. }): (u64, &Tapped)| {
                let psn = (Ends::seeded(seed).first_psn + wire.psn as u32) & PSN_MASK;
                format!(
                    "{number} {:?} {:?} {psn} {} pass {pass} lost {lost_so_far}\n",
                    wire.operation, wire.position, wire.syndrome
                )
            };
            panic!(
                "{}{whole}seed {seed}: {complaint}",
                (1..).zip(&tapped).map(line).collect::<String>()
            );
        }
    }
}

fn no_errors(reports: &[Report]) -> Result<(), String> {
    let wrong = reports.iter().position(|report| report.summary.errors > 0);
    wrong
        .map_or(Ok(()), |view| Err(format!("view {view} has errors:\n{}", listing(&reports[view]))))
}

fn never(report: &Report, rules: &[Rule]) -> Result<(), String> {
    let found = report.findings.iter().find(|found| rules.contains(&found.rule));
    found.map_or(Ok(()), |finding| Err(format!("false alarm: {finding}")))
}

/// The frames of the gaps that are blamed on loss before the tap. A reissued request without a
/// response may have been lost on either side.
fn gaps_before_the_tap(report: &Report) -> Vec<u64> {
    let gaps = report.findings.iter().filter(|found| found.rule == Rule::PsnGap);
    gaps.filter(|gap| !gap.message.contains("or its response")).map(|gap| gap.frame).collect()
}

fn carried_everything_once(link: &Link, report: &Report) -> Result<(), String> {
    let truth = (MESSAGES as u64, link.messages.iter().map(|message| message.len).sum());
    match &report.connections[..] {
        [row] if (row.messages, row.bytes) == truth && row.outcome != Outcome::Unrecovered => {
            Ok(())
        }
        rows => Err(format!("{truth:?} were carried, not {rows:?}")),
    }
}

#[test]
fn a_calm_link_has_no_finding_in_any_view() {
    for_each_seed(CALM, |link, reports| {
        reports.iter().try_for_each(|report| never(report, Rule::ALL))?;
        carried_everything_once(link, &reports[0])
    });
}

#[test]
fn loss_after_the_tap_is_never_blamed_on_the_other_side() {
    for_each_seed(Weather { loss_before_tap: 0.0, ..LOSSY }, |link, [whole, ..]| {
        never(&whole, &[Rule::Reorder, Rule::AckUnseen])?;
        let is_blamed = whole.summary.to_string().contains("lost before");
        if is_blamed || !gaps_before_the_tap(&whole).is_empty() {
            return Err(format!("nothing was lost before the tap: {}", whole.summary));
        }
        let (timeouts, passes) =
            (whole.summary.count(Rule::Timeout), whole.summary.count(Rule::Retransmit));
        if timeouts > link.timeouts || passes > link.passes || (passes == 0) != (link.passes == 0) {
            return Err(format!(
                "{} timeouts and {} passes, not {timeouts} and {passes}",
                link.timeouts, link.passes
            ));
        }
        carried_everything_once(link, &whole)
    });
}

#[test]
fn gaps_are_where_packets_were_lost() {
    for_each_seed(LOSSY, |link, [whole, ..]| {
        never(&whole, &[Rule::AckUnseen])?;
        let gaps = gaps_before_the_tap(&whole);
        let mut previous: [Option<Tapped>; 2] = [None; 2];
        for (frame, tapped) in (1..).zip(&link.tapped) {
            let is_request = tapped.wire.operation.is_request();
            let Some(before) = previous[usize::from(is_request)].replace(*tapped) else { continue };
            let follows_loss = tapped.lost_so_far > before.lost_so_far;
            // What a READ takes is unknown until a payload shows the MTU, and a resend that is
            // lost after its ACK is not missed.
            let is_plain =
                is_request && before.wire.operation.has_payload() && tapped.pass == before.pass;
            let is_acked = || {
                link.tapped[..frame as usize].iter().any(|seen| {
                    seen.wire.operation.is_response() && seen.wire.psn + 1 >= tapped.wire.psn
                })
            };
            if gaps.contains(&frame) && !follows_loss && (is_request || tapped.lost_so_far == 0) {
                return Err(format!("nothing was lost before frame {frame}"));
            }
            let is_explained =
                whole.frames_with(Rule::Reorder).iter().any(|late| frame - late.min(&frame) < 9);
            if is_plain && follows_loss && !gaps.contains(&frame) && !is_acked() && !is_explained {
                return Err(format!("the gap before frame {frame} was missed"));
            }
        }
        carried_everything_once(link, &whole)
    });
}

#[test]
fn reordering_and_duplicates_are_not_called_loss_in_the_capture() {
    for_each_seed(Weather { delay: 0.03, duplication: 0.03, ..CALM }, |link, [whole, ..]| {
        never(&whole, &[Rule::AckUnseen])?;
        carried_everything_once(link, &whole)
    });
}

#[test]
fn no_weather_gives_an_error() {
    for_each_seed(STORM, |_, _| Ok(()));
}

/// Six links between two hosts: three connections, each with requests both ways.
fn crowd(seed: u64, weather: Weather) -> (Vec<Tapped>, Batch) {
    let mut random = Rng::with_seed(seed);
    let (has_equal_psns, has_own_ports) = (random.bool(), random.bool());
    let links: Vec<_> = (0..6u32)
        .map(|index| {
            let (connection, is_reversed) = (index / 2, index % 2 == 1);
            let mut ends = Ends {
                hosts: HOSTS,
                qps: [0x11 + connection, 0x13 - connection],
                first_psn: if has_equal_psns { 0 } else { random.u32(..=PSN_MASK) },
                port: 0xc000 + u16::from(has_own_ports) * connection as u16,
            };
            if is_reversed {
                ends.hosts.reverse();
                ends.qps.reverse();
            }
            (Link::run(random.u64(..), 12, 256 << (connection % 2), weather), ends)
        })
        .collect();
    capture(links.iter().map(|(link, ends)| (link, *ends)))
}

#[test]
fn many_qps_between_two_hosts_are_kept_apart() {
    for seed in 0..SEEDS / 2 {
        let (tapped, frames) = crowd(seed, CALM);
        let reports = views(&tapped, &frames);
        reports.iter().for_each(|report| assert_eq!(listing(report), "", "seed {seed}"));
        let messages = reports[0]
            .connections
            .iter()
            .filter(|row| row.responder.qp.is_some())
            .map(|row| row.messages);
        assert_eq!(messages.collect::<Vec<_>>(), [12; 6], "seed {seed}");

        let (tapped, frames) = crowd(seed, STORM);
        no_errors(&views(&tapped, &frames))
            .unwrap_or_else(|complaint| panic!("seed {seed}: {complaint}"));
    }
}
