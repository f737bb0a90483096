//! The `psns` setting, and the fast path of sweeps against the plain builder.

use std::net::IpAddr;

use ibraw_packets::headers::Bth;
use ibraw_packets::language::{self, Environment, Offline, Spec};
use ibraw_packets::{Batch, Kind, Link, Mac, Packet, Route, RouteQuery, Timestamp};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use crate::support::{column, frames, seeded};

#[test]
fn psns_run_on_for_the_line_or_for_each_qp() {
    let two_qps = "bth.dest_qp=0x100,0x101,0x100,0x101";
    for (line, psns) in [
        (format!("rc-write {two_qps} payload=zero:2K"), "0 1 2 3 4 5 6 7"),
        (format!("rc-write {two_qps} payload=zero:2K psns=shared"), "0 1 2 3 4 5 6 7"),
        (format!("rc-write {two_qps} payload=zero:2K psns=per-qp"), "0 1 0 1 2 3 2 3"),
        (format!("rc-send {two_qps} psns=per-qp bth.psn=0xffffff"), "16777215 16777215 0 0"),
        (format!("rc-send {two_qps} psns=per-qp bth.psn=10,50"), "10 50 11 51"),
        (format!("rc-fetch-add {two_qps} psns=per-qp"), "0 0 1 1"),
        ("rc-read-request reth.len=3000,0,1 psns=shared".into(), "0 3 4"),
        ("rc-send ip.dst=10.0.0.1,10.0.0.2,10.0.0.1 psns=per-qp".into(), "0 0 1"),
    ] {
        assert_eq!(column(&frames(&line), "bth.psn").join(" "), psns, "{line}");
    }
    let long = frames("rc-send bth.dest_qp=2,3 udp.sport=1..1000 psns=per-qp");
    assert_eq!(column(&long, "bth.psn")[998..], ["499", "499"]);
}

#[test]
fn psns_that_cannot_take_effect_are_refused() {
    for (text, words) in [
        ("pfc psns=per-qp", "with a BTH"),
        ("rc-send bth.psn=1,2 psns=shared", "bth.psn is swept"),
        ("rc-send psns=each", "per-qp"),
    ] {
        let error = language::build(text).unwrap_err();
        assert!(error.to_string().contains(words), "{text}: {error}");
    }
}

#[test]
fn a_long_sweep_of_a_subfield_gives_what_a_short_one_does() {
    let cells = |last| {
        let batch = frames(&format!("rc-ack bth.ar=1,0 bth.reserved2=0x01,0x42 bth.psn=0..{last}"));
        column(&batch, "bth.reserved2")[..2].to_vec()
    };
    assert_eq!(cells(999), cells(1));
}

/// The frames of a line that sweeps `sweeps`, taken `step` at a time, and the same from the plain
/// builder, which is given each message's values one by one.
fn swept_and_built(fixed: &str, sweeps: &[Swept], step: usize, in_place: bool) -> (Batch, Batch) {
    const FRAMES: usize = 45;
    let words = |pick: &dyn Fn(&[&str]) -> String| -> String {
        sweeps.iter().map(|(name, values)| format!(" {name}={}", pick(values))).collect()
    };
    let spec = |words: String| Spec::parse(&format!("{fixed}{words}")).unwrap().unwrap();
    let sweep = spec(words(&|values| values.join(",")));
    let mut generator = sweep.generator(Some(1 << 20), 0, &mut Offline).unwrap();
    let (mut swept, mut batch) = (Batch::new(), Batch::new());
    while swept.len() < FRAMES {
        if in_place {
            generator.refill(&mut batch, step, &mut Offline).unwrap();
            swept.extend(batch.iter());
            batch.retime(|_| Timestamp(5));
        } else {
            let frames = swept.len() + step;
            generator.fill(&mut swept, frames, &mut Offline).unwrap();
        }
    }
    let mut built = Batch::new();
    for message in 0.. {
        let spec = spec(words(&|values| values[message % values.len()].to_owned()));
        let frame = spec.frame().clone();
        let counts_on = matches!(spec.kind(), Kind::Message(_)) && !sweeps.contains(&PSNS);
        let frame = if counts_on { frame.set(Bth::PSN, built.len() as u32) } else { frame };
        frame.build(&mut built).unwrap();
        if built.len() >= swept.len() {
            break;
        }
    }
    (swept, built)
}

#[track_caller]
fn assert_as_built(fixed: &str, sweeps: &[Swept], step: usize, in_place: bool) {
    let (swept, built) = swept_and_built(fixed, sweeps, step, in_place);
    for (number, (swept, built)) in swept.iter().zip(built.iter()).enumerate() {
        assert_eq!(swept, built, "frame {number} of {fixed} {sweeps:?}");
    }
}

type Swept = (&'static str, &'static [&'static str]);

const PSNS: Swept = ("bth.psn", &["0xfffffe", "5", "0x123456"]);
const GIDS: &[&str] = &["fd00::1", "fe80:1:2:3:4:5:6:7", "2001:db8::ffff:ffff"];
const TRANSPORT: &[Swept] = &[
    PSNS,
    ("bth.se", &["1", "0", "1"]),
    ("bth.ar", &["1", "0"]),
    ("bth.opcode", &["4", "0xff"]),
    ("reth.va", &["0xffffffffffffffff", "0x0123456789abcdef", "1"]),
    ("imm.data", &["0xfedcba98", "0"]),
];
const IPV4: &[Swept] = &[
    ("eth.dst", &["ff:ee:dd:cc:bb:aa", "02:00:00:00:00:01"]),
    ("ip.src", &["10.0.0.1", "255.255.255.255", "0.0.0.0"]),
    ("ip.dst", &["10.0.0.2", "192.168.77.200"]),
    ("ip.ttl", &["1", "255", "64"]),
    ("ip.ecn", &["3", "1"]),
    ("ip.id", &["0xffff", "1", "0x8000"]),
    ("ip.len", &["20", "0xffff"]),
    ("udp.sport", &["0xffff", "1"]),
];
const OUTER: &[Swept] = &[
    ("outer_ip.src", &["10.1.0.1", "172.16.255.254"]),
    ("outer_ip.id", &["7", "0xfff0"]),
    ("ip.src", &["10.0.0.1", "99.98.97.96", "0.0.0.1"]),
];
/// Each way to carry a packet, with fields of its own headers.
const CARRIERS: &[(&str, &[Swept])] = &[
    ("", IPV4),
    ("ip_options=hex:010101 trailer=hex:ff", IPV4),
    ("udp.checksum=0 vlan.id=3", IPV4),
    ("", &[("ip.checksum", &["1", "0xfffe"]), ("udp.checksum", &["0", "0x8001"])]),
    ("vlan.id=3", &[("vlan.1.id", &["1", "4095"]), ("udp.len", &["8", "0x7fff"])]),
    ("ip.flow=1", &[("ip.src", GIDS), ("ip.dst", GIDS), ("ip.ttl", &["1", "255"])]),
    ("wire=roce1", &[("grh.sgid", GIDS), ("grh.dgid", GIDS), ("grh.flow", &["0xfffff", "2"])]),
    ("wire=ib", &[("lrh.vl", &["15", "1"]), ("lrh.dlid", &["0xbfff", "1"]), ("grh.sgid", GIDS)]),
    ("wire=ib vcrc=bad", &[("lrh.slid", &["0xffff", "1"]), ("lrh.sl", &["3", "12"])]),
    ("vxlan.vni=1", OUTER),
    ("gre_checksum.reserved=0", OUTER),
    ("geneve.vni=1 ip_options=hex:01", OUTER),
];

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn patched_frames_are_those_that_the_builder_gives(
        (carrier, own) in select(CARRIERS).prop_flat_map(|(carrier, own)| {
            (Just(carrier), subsequence(own, 0..=own.len()))
        }),
        transport in subsequence(TRANSPORT, 0..4),
        kind in select(&["rc-write-only-imm", "rc-write imm.data=1 mtu=256"][..]),
        payload in select(&["count:", "zero:", "random:"][..]),
        len in prop_oneof![0..40usize, 250..1400usize],
        icrc in select(&["ok", "bad", "0x01020304"][..]),
        step in 1..16usize,
        in_place: bool,
    ) {
        // A generator seeds a random payload anew, so these bytes are spelled out.
        let payload = match payload {
            "random:" => {
                let bytes = (0..=len).map(|at| format!("{:02x}", at * at % 251));
                format!("hex:{}", bytes.collect::<String>())
            }
            pattern => format!("{pattern}{len}"),
        };
        let fixed = format!("{kind} {carrier} icrc={icrc} payload={payload}");
        assert_as_built(&fixed, &[own, transport].concat(), step, in_place);
    }
}

#[test]
fn a_long_sweep_keeps_what_follows_from_each_value() {
    let cases: &[(&str, Swept)] = &[
        ("ud-send", ("ip.dst", &["10.0.0.1", "239.1.2.3"])),
        ("ud-send", ("ip.dst", &["fd00::1", "ff02::5"])),
        ("ud-send", ("grh.dgid", &["fd00::1", "::ffff:224.0.0.9"])),
        ("ud-send", ("lrh.dlid", &["1", "0xc001"])),
        ("cm-req", ("ip.src", &["10.0.0.1", "10.0.0.7"])),
        ("cm-req", ("cm_req.local_qpn", &["3", "4"])),
        ("cm-req", PSNS),
        ("rc-send srh.tag=1", ("outer_ip.dst", GIDS)),
        ("rc-send fcs=ok", PSNS),
        ("rc-send nvme.cid=1 mtu=256 payload=count:1000", PSNS),
        ("rc-send wire=ib mtu=256 payload=count:1000", ("ipoib.type", &["0x800", "0x806"])),
    ];
    cases.iter().for_each(|(fixed, sweep)| assert_as_built(fixed, &[*sweep], 7, true));
}

#[test]
fn every_checksum_comes_out_as_the_builder_has_it() {
    // Among so many sums is the one that UDP writes as all ones, and IPv4 as all zeros.
    let spec = Spec::parse("rc-ack ip.id=0..65535 udp.sport=0..65535 icrc=0x00000000").unwrap();
    let spec = spec.unwrap();
    let mut batch = Batch::new();
    spec.generator(None, 0, &mut Offline).unwrap().fill(&mut batch, 1 << 16, &mut Offline).unwrap();
    let mut zeros = [false; 2];
    for packet in batch.iter().map(Packet::new) {
        let (ip, udp) = (packet.ip_checksum().unwrap(), packet.udp_checksum().unwrap());
        assert_eq!((ip.found, udp.found), (ip.expected, udp.expected));
        zeros = [zeros[0] || ip.found == 0, zeros[1] || udp.found == 0xffff];
    }
    assert_eq!(zeros, [true; 2]);
}

#[test]
fn a_batch_that_another_has_used_is_filled_anew() {
    let generator = |line: &str| {
        Spec::parse(line).unwrap().unwrap().generator(Some(1000), 0, &mut Offline).unwrap()
    };
    let lines = ["rc-send payload=count:64", "rc-send payload=zero:64"];
    let (mut shared, mut alone) = (lines.map(generator), lines.map(generator));
    let mut batch = Batch::new();
    for (turn, user) in [0, 0, 1, 0, 0, 0, 1, 1].into_iter().enumerate() {
        if turn == 4 {
            batch.clear();
            batch.extend(frames("rc-send-only bth.psn=1..9 payload=random:64").iter());
        }
        let mut expected = Batch::new();
        alone[user].fill(&mut expected, 8, &mut Offline).unwrap();
        shared[user].refill(&mut batch, 8, &mut Offline).unwrap();
        assert!(batch.iter().eq(expected.iter()), "turn {turn}");
    }
}

#[test]
fn a_port_is_asked_about_each_swept_address() {
    /// Its next hop ends as the destination does.
    struct Router;
    impl Environment for Router {
        fn link(&self) -> Option<Link> {
            Some(Link::ETHERNET)
        }
        fn route(&mut self, query: &RouteQuery) -> Result<Route, String> {
            let Some(IpAddr::V4(host)) = query.destination_ip else { return Err("no host".into()) };
            let mut route = Route::default();
            route.next_hop = Some(Mac([2, 0, 0, 0, 0, host.octets()[3]]));
            Ok(route)
        }
    }
    let spec = Spec::parse("rc-ack ip.dst=10.0.0.1..10.0.0.250").unwrap().unwrap();
    let mut batch = Batch::new();
    spec.generator(None, 0, &mut Router).unwrap().refill(&mut batch, 2, &mut Router).unwrap();
    assert_eq!(column(&batch, "eth.dst"), ["02:00:00:00:00:01", "02:00:00:00:00:02"]);
}
