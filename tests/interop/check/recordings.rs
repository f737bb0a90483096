//! Captures whose story is known.

use std::collections::BTreeSet;
use std::path::PathBuf;

use ibraw_captures::Reader;
use ibraw_check::{Report, Rule};
use ibraw_packets::headers::Lrh;
use ibraw_packets::{Packet, Record};
use ibraw_tests::{Run, command, repository, shared_captures};

use crate::{Verdict, frames};

const LOST: u32 = 12_907_161;
const NOT_RDMA: &str = "ipoib_tcpdump.pcap";

fn own(name: &str) -> PathBuf {
    repository().join("tests/captures").join(name)
}

fn clean_captures() -> Vec<PathBuf> {
    let public = shared_captures("public").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let public: Vec<_> = public
        .filter(|path| path.extension().is_some_and(|ending| ending == "pcap" || ending == "hex"))
        .filter(|path| !path.ends_with(NOT_RDMA))
        .collect();
    assert!(public.len() >= 10, "{public:?}");
    ["atomic4.pcap", "rping4.pcap", "ud4.pcap", "write4.pcap"]
        .map(own)
        .into_iter()
        .chain(public)
        .collect()
}

#[test]
fn the_lossy_write_has_its_true_story_on_each_side() {
    for (name, side) in [("lossy-write-before.pcap", "after"), ("lossy-write-after.pcap", "before")]
    {
        let file = own(name);
        let requests = |filter: &str| frames(&file, &format!("!infiniband.aeth && {filter}"));
        let [nak] = frames(&file, "infiniband.aeth.syndrome == 0x60")[..] else { panic!() };
        let resent = requests(&format!("frame.number > {nak}"));
        let mut expected = vec![(nak, "nak"), (resent[0], "retransmit")];
        if side == "before" {
            expected.insert(0, (requests(&format!("infiniband.bth.psn > {LOST}"))[0], "psn-gap"));
        }
        let verdict = Verdict::of(&file);
        verdict.assert_finds(&expected);
        verdict.assert_recovered(5, 20_000);
        verdict.assert_says(&[
            &format!("1 packet was lost {side} the capture point (PSN {LOST})"),
            &format!("went back once and resent {} packets", resent.len()),
        ]);
    }
}

#[test]
fn clean_captures_have_no_finding() {
    for file in clean_captures() {
        Verdict::of(file).assert_finds(&[]);
    }
    Verdict::of(shared_captures("public").join(NOT_RDMA)).assert_finds(&[(1, "nothing-checked")]);
}

#[test]
fn no_stretch_of_a_clean_capture_has_one_in_both_directions_or_in_either() {
    let sender = |record: &Record<'_>| {
        let packet = Packet::new(*record);
        (
            packet.get(Lrh::SLID),
            packet.addresses().filter(|_| packet.get(Lrh::SLID).is_none()).map(|ends| ends.0),
        )
    };
    for file in clean_captures() {
        let capture = Reader::open(&file).unwrap().read_all().unwrap();
        let records: Vec<_> = capture.iter().collect();
        let senders: BTreeSet<_> = records.iter().map(sender).collect();
        for only in senders.into_iter().map(Some).chain([None]) {
            let mut view = records.clone();
            view.retain(|record| only.is_none_or(|only| sender(record) == only));
            for (from, to) in (0..view.len()).flat_map(|to| (0..=to).map(move |from| (from, to))) {
                let mut findings = Report::of(view[from..=to].iter().copied()).findings;
                // Some stretches have only TCP.
                findings.retain(|finding| finding.rule != Rule::NothingChecked);
                assert_eq!(findings, [], "{}, sender {only:?}, {from} to {to}", file.display());
            }
        }
    }
}

#[test]
fn nor_do_the_cuts_that_wiresharks_tools_make() {
    let folder = tempfile::tempdir().unwrap();
    let (whole, cut) = (shared_captures("public/v2_rxe_rping.pcap"), folder.path().join("cut"));
    command("editcap").words("-s 60").arg(&whole).arg(&cut).run();
    Verdict::of(&cut).assert_finds(&[]);
    command("tshark")
        .arg("-r")
        .arg(&whole)
        .arg("-w")
        .arg(&cut)
        .args(["-Y", "frame.number > 12 && ip.src == 10.1.16.61"])
        .run();
    let one_way = Verdict::of(&cut);
    one_way.assert_finds(&[]);
    assert_eq!(one_way.connections[0]["pairing"], "one-way");
}
