//! The checker and its plot, on streams of frames. The head's three bytes choose a rule to ignore,
//! a limit of QPs, and a frame for a filter to leave out.
#![no_main]

use ibraw_check::{
    Checker, Connection, Finding, Observer, Plot, Point, Rule, Screening, Severity, Summary,
};
use ibraw_fuzz::{bitwise, catalogue, input, invariants, model, mutate::mutate};
use ibraw_packets::{Batch, Packet};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(init: ibraw_fuzz::sow(seeds), |data: &[u8]| check(data));
fuzz_mutator!(|data: &mut [u8], len: usize, room: usize, seed: u32| {
    mutate(data, len, room, seed, None)
});

const FRAME_RULES: [Rule; 9] = [
    Rule::BadIcrc,
    Rule::BadVcrc,
    Rule::BadLength,
    Rule::BadPad,
    Rule::BadVersion,
    Rule::BadSyndrome,
    Rule::UnknownOpcode,
    Rule::RethLength,
    Rule::Undeliverable,
];

fn seeds() -> Vec<Vec<u8>> {
    const BACK: &str = "ip.src=192.0.2.2 ip.dst=192.0.2.1";
    let streams = [
        format!("rc-send-only bth.psn=1,2,4\nrc-ack bth.psn=3 aeth.syndrome=0x60 {BACK}"),
        format!("rc-send-only bth.psn=1,3,2,2\nrc-ack bth.psn=1..3 aeth.msn=1..3 {BACK}"),
        format!("rc-read-request reth.len=600\nrc-read-response mtu=256 payload=zero:600 {BACK}"),
        format!("rc-fetch-add bth.psn=0xffffff,0\nrc-atomic-ack bth.psn=0xffffff,0 {BACK}"),
        format!("rc-send-only ip.ecn=3 bth.dest_qp=2..6\ncnp {BACK}\npfc pfc.quanta.3=9\npause"),
        "xrc-write mtu=256 payload=zero:600\nrd-send bth.psn=1,5\nuc-send bth.psn=1,5".to_owned(),
        "smp\nsmp mad.method=0x81 lrh.slid=2 lrh.dlid=1\ndr-smp dr.path=0,1".to_owned(),
        "sa path_record.7.dlid=2\nud-send-only grh.dgid=ff12::1 wire=ib".to_owned(),
    ];
    let built = streams.into_iter().chain(catalogue::lines()).map(|text| catalogue::build(&text));
    let recorded = model::conversations().into_iter().map(|model| model.conversation);
    built.chain(recorded).map(|frames| input::encode(&[0; 3], frames.iter())).collect()
}

#[derive(Default)]
struct Results {
    findings: Vec<Finding>,
    connections: Vec<Connection>,
    plot: Plot,
}

impl Observer for Results {
    fn finding(&mut self, finding: Finding) {
        self.findings.push(finding);
    }

    fn connection(&mut self, connection: Connection) {
        self.plot.close(&connection);
        self.connections.push(connection);
    }

    fn point(&mut self, point: Point) {
        self.plot.add(point);
    }

    fn frame(&mut self, number: u64, record: &ibraw_packets::Record<'_>) {
        self.plot.frame(number, record);
    }
}

fn run(mut checker: Checker, frames: &Batch, skipped: u64) -> (Results, Summary) {
    let mut results = Results::default();
    for (number, packet) in (1..).zip(frames.iter().map(Packet::new)) {
        match number == skipped {
            true => checker.skip(number, &packet, &mut results),
            false => checker.check(number, &packet, &mut results),
        }
    }
    let summary = checker.finish(&mut results);
    results.findings.sort_by_key(|finding| (finding.frame, finding.rule.name()));
    (results, summary)
}

fn check(data: &[u8]) {
    let (head, frames) = input::decode(data);
    let [ignored, max_qps, skipped] = head.first_chunk().copied().unwrap_or_default();
    let checker = || match max_qps {
        0 => Checker::new(),
        _ => Checker::new().with_max_qps(usize::from(max_qps % 4)),
    };
    let (mut results, summary) = run(checker().with_points(), &frames, skipped.into());

    for finding in &results.findings {
        invariants::assert_plain(&finding.to_string());
        if finding.rule == Rule::NothingChecked {
            continue;
        }
        assert_ne!(finding.frame, u64::from(skipped), "{finding}");
        let packet = Packet::new(frames.get(finding.frame as usize - 1).expect("no such frame"));
        assert_eq!(finding.time, packet.record().time, "{finding}");
        if finding.rule == Rule::BadIcrc {
            assert_ne!(packet.icrc_values().map(|crc| crc.found), bitwise::icrc(&packet));
        }
    }
    let errors = results.findings.iter().filter(|it| it.severity == Severity::Error).count();
    assert_eq!(summary.errors, errors as u64);
    assert_eq!(summary.errors + summary.warnings, results.findings.len() as u64);
    assert_eq!(summary.connections, results.connections.len() as u64);
    invariants::assert_plain(&summary.verdict());
    for connection in &results.connections {
        assert!(connection.goodput().is_none_or(f64::is_finite), "{connection:?}");
        assert!((0.0..=1.0).contains(&connection.resent_share()), "{connection:?}");
    }

    if data.len().is_multiple_of(4) {
        let svg = results.plot.to_svg();
        assert!(!svg.contains("NaN") && !svg.contains("\"inf"), "a coordinate is not a number");
        roxmltree::Document::parse(&svg).expect("the plot is not XML");
    }

    if skipped == 0 {
        let (mut screening, mut screened, mut checker) =
            (Screening::default(), Results::default(), checker());
        screening.screen(&frames);
        checker.check_screened(1, &frames, &screening, &mut screened);
        assert_eq!(checker.finish(&mut screened), summary, "screened");
        screened.findings.sort_by_key(|finding| (finding.frame, finding.rule.name()));
        assert_eq!(screened.findings, results.findings, "screened");
        assert_eq!(screened.connections, results.connections, "screened");
    }

    // Ignoring a rule changes no other, and nothing depends on the order of a hash table. But a
    // frame whose own fault is ignored is followed, where it would have counted as dropped.
    let ignored = Rule::ALL[usize::from(ignored) % Rule::ALL.len()];
    if FRAME_RULES.contains(&ignored) && (summary.count(ignored) > 0 || skipped != 0) {
        return;
    }
    results.findings.retain(|finding| finding.rule != ignored);
    let (others, _) = run(checker().ignoring([ignored]), &frames, skipped.into());
    assert_eq!(others.findings, results.findings);
}
