//! Two soft-RoCE guests whose only link is the bridge.

use ibraw_captures::Reader;
use ibraw_packets::Packet;
use ibraw_packets::headers::{Bth, Opcode};
use ibraw_tests::{Guest, Place, Run, RxeLab, tshark_fields, wait_until};

use crate::{Bridging, Results};

const NAK_SEQUENCE: u64 = 0x60;
/// How far two sockets' stamps of one frame may be apart, in seconds.
const STAMP_ERROR: f64 = 0.02;

/// An RC frame on a tap, as tshark reads it.
#[derive(Clone, Debug)]
struct Seen {
    /// The IP identification, which is new for each transmission.
    id: u64,
    opcode: u64,
    psn: u64,
    syndrome: u64,
    ecn: u64,
    icrc: String,
    time: f64,
}

/// One direction: what its sender put out, and what reached its receiver.
struct Way {
    sent: Vec<Seen>,
    arrived: Vec<Seen>,
}

/// Runs `work` with the bridge between the guests. Gives the directions from the first guest and
/// from the second.
fn bridged(lab: &RxeLab, faults: &[String], work: fn(Guest, Guest)) -> (Results, [Way; 2]) {
    lab.shell("ip link set tap0 nomaster; ip link set tap1 nomaster").run();
    let bridge = Bridging::start(lab, "tap0 tap1 -w both.pcapng", faults);
    let taps = ["tap0", "tap1"];
    let witnesses = taps.map(|tap| lab.tcpdump(tap, &format!("{tap}.pcap"), "udp port 4791"));
    work(lab.guest(), lab.second_guest());
    let results = bridge.stop();
    assert_eq!(results.total("lost_by_port") + results.total("dropped_by_queue"), 0);

    let [near, far] = taps.map(|tap| {
        // A last frame, for nobody, shows that the recording is whole.
        let last = "ud-send-only eth.dst=02:00:00:00:00:09 ip.src=192.0.2.1 ip.dst=192.0.2.2";
        lab.ibraw(&format!("send {last} bth.dest_qp=0xabcdef -i {tap}")).run();
        let file = lab.path(&format!("{tap}.pcap"));
        wait_until("the last frame", || {
            let frames = Reader::open(&file).and_then(|mut it| it.read_all()).unwrap_or_default();
            frames.iter().any(|it| Packet::new(it).get(Bth::DEST_QP) == Some(0xab_cdef))
        });
        read(&file, lab.guest())
    });
    witnesses.into_iter().for_each(|job| drop(job.interrupt()));
    let ([out, back], [arrived, answered]) = (near, far);
    (results, [Way { sent: out, arrived }, Way { sent: answered, arrived: back }])
}

/// The RC frames from `first`, and those to it.
fn read(file: &std::path::Path, first: Guest) -> [Vec<Seen>; 2] {
    let fields = "ip.id infiniband.bth.opcode infiniband.bth.psn infiniband.aeth.syndrome \
                  ip.dsfield.ecn infiniband.invariant.crc frame.time_epoch ip.src";
    let fields: Vec<_> = fields.split_whitespace().collect();
    let number = |text: &str| match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).unwrap(),
        None => text.parse().unwrap_or(0),
    };
    let mut ways = [Vec::new(), Vec::new()];
    for row in tshark_fields(file, "infiniband.bth.opcode < 32", &fields) {
        let [id, opcode, psn, syndrome, ecn] = [0, 1, 2, 3, 4].map(|column| number(&row[column]));
        let (icrc, time) = (row[5].clone(), row[6].parse().unwrap());
        let seen = Seen { id, opcode, psn, syndrome, ecn, icrc, time };
        ways[usize::from(row[7] != first.ipv4)].push(seen);
    }
    ways
}

fn write_bw(client: Guest, server: Guest) {
    let flags = "-d rxe0 -x 1 -s 65536 -n 40 -t 2 -u 18 -F";
    let serving = server.command("ib_write_bw").words(flags).start();
    server.wait_for_tcp_listener(18515);
    let table = client.command("ib_write_bw").words(flags).arg(server.ipv4).run();
    assert!(table.lines().any(|row| row.split_whitespace().take(2).eq(["65536", "40"])), "{table}");
    serving.wait().exits(0);
}

/// The server READs each buffer and WRITEs it back, and the client compares the two.
fn rping(client: Guest, server: Guest) {
    let flags = format!("-a {} -S 65000 -C 40 -V", server.ipv4);
    let serving = server.command("rping").arg("-s").words(&flags).start();
    server.wait_for_cm_listener(7174);
    client.command("rping").arg("-c").words(&flags).run();
    serving.wait().exits(0);
}

/// Each kind of fault, with the packet that it is aimed at.
const FAULTS: [(&str, usize); 10] = [
    ("drop", 5),
    ("burst:3", 50),
    ("dup", 100),
    ("swap", 150),
    ("hold:3", 200),
    ("hold:80ms", 250),
    ("delay:80ms", 300),
    ("icrc=bad", 350),
    ("ip.ecn=3", 400),
    ("down:200ms", 450),
];

/// Aims every kind of fault at the packets with `opcode` that go the way with this index.
fn survives_each_fault(work: fn(Guest, Guest), way: usize, opcode: Opcode) {
    let lab = RxeLab::pair();
    let filter =
        format!("direction == {} && bth.opcode == {}", ["a-to-b", "b-to-a"][way], opcode.0);
    let faults = FAULTS.map(|(what, which)| format!("{what}@{which} if {filter}"));
    let (results, ways) = bridged(&lab, &faults, work);
    let (Way { sent, arrived }, opposite) = (&ways[way], &ways[1 - way]);
    let aimed: Vec<_> = sent.iter().filter(|it| it.opcode == u64::from(opcode.0)).collect();
    let [dropped, _, repeated, swapped, passed, held, delayed, damaged, marked, down] =
        FAULTS.map(|(_, which)| aimed[which - 1]);
    let ids = |frames: &[Seen]| frames.iter().map(|it| it.id).collect::<Vec<_>>();

    // The outage takes every frame of both directions for its time, and no other.
    let outage = |way: &Way| {
        let is_lost = |it: &&Seen| !way.arrived.iter().any(|other| other.id == it.id);
        let during =
            |it: &&Seen| (-STAMP_ERROR..0.2 + STAMP_ERROR).contains(&(it.time - down.time));
        let surely = |it: &&Seen| (STAMP_ERROR..0.2 - STAMP_ERROR).contains(&(it.time - down.time));
        assert!(way.sent.iter().filter(surely).all(|it| is_lost(&it)));
        way.sent.iter().filter(during).filter(is_lost).map(|it| it.id).collect::<Vec<_>>()
    };
    let (lost, lost_opposite) = (outage(&ways[way]), outage(opposite));
    assert_eq!(lost[0], down.id);
    let mut expected = ids(&opposite.sent);
    expected.retain(|id| !lost_opposite.contains(id));
    assert_eq!(ids(&opposite.arrived), expected);

    let mut expected = ids(sent);
    let lost =
        [&lost[..], &[dropped.id], &aimed[49..52].iter().map(|it| it.id).collect::<Vec<_>>()]
            .concat();
    expected.retain(|id| !lost.contains(id) && *id != held.id);
    for (frame, overtakers) in [(swapped, 1), (passed, 3)] {
        let place = expected.iter().position(|id| *id == frame.id).unwrap();
        expected[place..=place + overtakers].rotate_left(1);
    }
    expected.insert(expected.iter().position(|id| *id == repeated.id).unwrap(), repeated.id);
    let mut order = ids(arrived);
    order.retain(|id| *id != held.id);
    assert_eq!(order, expected);

    let after = |frame: &Seen| arrived.iter().find(|it| it.id == frame.id);
    for frame in [held, delayed] {
        assert!(after(frame).unwrap().time - frame.time >= 0.08 - STAMP_ERROR);
    }
    let changed = |differs: fn(&Seen, &Seen) -> bool| -> Vec<_> {
        let is_changed = |it: &&Seen| after(it).is_some_and(|after| differs(it, after));
        sent.iter().filter(is_changed).map(|it| it.id).collect()
    };
    assert_eq!(changed(|before, after| before.icrc != after.icrc), [damaged.id]);
    assert_eq!(changed(|before, after| before.ecn != after.ecn), [marked.id]);
    assert_eq!(results.total("dropped_by_fault") as usize, lost.len() + lost_opposite.len());

    // tshark finds the comments on the same frames, with their side.
    let side = format!("frame.comment && frame.interface_name == \"tap{way}\"");
    let commented = tshark_fields(lab.path("both.pcapng"), &side, &["ip.id", "frame.comment"]);
    assert_eq!(commented.len(), lost.len() + 7);
    for (fault, (_, which)) in faults.iter().zip(FAULTS) {
        let id = format!("{:#06x}", aimed[which - 1].id);
        assert!(commented.iter().any(|row| row[0] == id && row[1].ends_with(fault)), "{fault}");
    }
    let verdict = lab.ibraw("check both.pcapng").run();
    let count = results.total("dropped_by_fault");
    assert!(verdict.contains(&format!("The bridge dropped {count} frames")), "{verdict}");
    assert!(verdict.contains("acknowledged in the end"), "{verdict}");
}

#[test]
fn ib_write_bw_survives_each_fault() {
    survives_each_fault(write_bw, 0, Opcode::RC_WRITE_MIDDLE);
}

#[test]
fn rping_survives_each_fault_in_its_writes() {
    survives_each_fault(rping, 1, Opcode::RC_WRITE_MIDDLE);
}

#[test]
fn rping_survives_each_fault_in_its_read_responses() {
    survives_each_fault(rping, 0, Opcode::RC_READ_RESPONSE_MIDDLE);
}

#[test]
fn the_fifth_packet_is_lost_twice_and_both_answers_are_timed() {
    let lab = RxeLab::pair();
    let fault =
        |time| format!("drop if direction == request && rel_psn == 4 && transmission == {time}");
    let (results, [out, back]) = bridged(&lab, &[fault(1), fault(2)], write_bw);
    let fifth: Vec<_> = out.sent.iter().filter(|it| it.psn == out.sent[4].psn).collect();
    let lost = out.sent.iter().filter(|it| !out.arrived.iter().any(|other| other.id == it.id));
    assert_eq!(lost.map(|it| it.id).collect::<Vec<_>>(), [fifth[0].id, fifth[1].id]);
    assert_eq!(back.sent.len(), back.arrived.len());

    // Linux NAKs a gap once, so the second loss ends in a timeout.
    let nak = back.sent.iter().find(|it| it.syndrome == NAK_SEQUENCE).unwrap();
    let [first, second] = results.faults()[..] else { panic!("there are two faults") };
    for (times, seconds) in [
        (&first["nak_ns"], nak.time - out.sent[5].time),
        (&first["resend_ns"], fifth[1].time - nak.time),
        (&second["resend_without_nak_ns"], fifth[2].time - fifth[1].time),
    ] {
        let told = times["mean"].as_f64().unwrap() / 1e9;
        assert!(
            told > 0.0 && (told - seconds).abs() < STAMP_ERROR,
            "{times}, and tshark {seconds}"
        );
    }
    assert!(second["nak_ns"].is_null());
}
