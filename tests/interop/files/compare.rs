//! `compare`, on captures that other tools changed or can count.

use std::collections::BTreeSet;
use std::path::Path;

use ibraw_captures::Reader;
use ibraw_check::compare::{Change, Comparer, Difference, Totals};
use ibraw_tests::{Run, command, shared_captures, tshark_fields};

fn compare(first: &Path, second: &Path) -> (Vec<Difference>, Totals) {
    let [first, second] =
        [first, second].map(|path| Reader::open(path).unwrap().read_all().unwrap());
    Comparer::new().compare(&first, &second)
}

#[test]
fn the_frames_that_editcap_removes_are_found_after_tcprewrite_played_router() {
    let folder = tempfile::tempdir().unwrap();
    let script = "editcap -F pcap $0 less.pcap 1-3 12 13 30
        tcprewrite --enet-smac=02:00:00:00:00:07 --ttl=-2 --tos=107 --enet-vlan=add \
            --enet-vlan-tag=9 --enet-vlan-pri=3 --enet-vlan-cfi=0 -i less.pcap -o routed.pcap
        editcap -t 4000.5 -s 96 routed.pcap far.pcapng";
    let original = shared_captures("rxe/write4.pcap");
    command("sh").args(["-ec", script]).arg(&original).current_dir(&folder).run();
    let (differences, totals) = compare(&original, &folder.path().join("far.pcapng"));
    let found: Vec<_> = differences.iter().map(|it| (it.change, it.first)).collect();
    assert_eq!(found, [12, 13, 30].map(|number| (Change::OnlyFirst, Some(number))), "{totals}");
    assert_eq!(totals.captures[0].before_other, 3);
    assert_eq!(totals.routes[0].always_changed, ["eth.src", "ip.dscp", "ip.ecn", "ip.ttl"]);
}

#[test]
fn real_losses_are_the_frames_whose_ip_identification_tshark_finds_only_once() {
    let ours = Path::new(env!("CARGO_MANIFEST_DIR")).join("captures");
    for (upstream, downstream, count) in [
        ("lossy-write-before.pcap", "lossy-write-after.pcap", 1),
        ("storage/nvme-mtu-target.pcap.zst", "storage/nvme-mtu-initiator.pcap.zst", 34),
    ] {
        let paths = [upstream, downstream].map(|name| ours.join(name));
        let [sent, arrived] =
            paths.each_ref().map(|path| tshark_fields(path, "", &["ip.src", "ip.id"]));
        let arrived: BTreeSet<_> = arrived.iter().collect();
        let lost = (1..).zip(&sent).filter(|(_, row)| !arrived.contains(row));
        let lost: Vec<_> = lost.map(|(number, _)| (Change::OnlyFirst, Some(number))).collect();
        assert_eq!(lost.len(), count);
        let found = compare(&paths[0], &paths[1]).0;
        assert_eq!(found.iter().map(|it| (it.change, it.first)).collect::<Vec<_>>(), lost);
    }
}
