//! `ibraw compare`.

use serde_json::{Value, json};

use crate::harness::{Folder, assert_has, repository};

fn objects(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A folder with 3,000 timed frames in `a.pcap`.
fn sent() -> Folder {
    let folder = Folder::new();
    folder.ok("send rc-write-only bth.psn=0..2999 payload=count:64 --rate 1000kpps -w a.pcap");
    folder
}

#[test]
fn json_has_an_object_for_each_difference_and_the_totals_go_aside() {
    let folder = sent();
    folder.ok("replay a.pcap --set ip.ttl=63 --fault drop@5 --fault reth.rkey=7@9 --fault swap@20 -w b.pcap");
    let ran = folder.run("compare a.pcap b.pcap --format json").exits(1);
    let keys = ["change", "first", "second", "kind", "psn", "fields"];
    let mut found: Vec<Value> =
        objects(&ran.text()).iter().map(|it| keys.map(|key| it[key].clone()).into()).collect();
    found.sort_by_key(|it| it[1].as_u64());
    let expected = [
        json!(["only-first", 5, null, "rc-write-only", 4, null]),
        json!(["altered", 9, 8, "rc-write-only", 8, ["reth.rkey"]]),
        json!(["reordered", 20, 20, "rc-write-only", 19, null]),
    ];
    assert_eq!(found, expected);
    assert_has(&ran.stderr, &["3 differences", "changed in every frame: ip.ttl"]);

    let flags = "--ignore-fields reth.rkey --filter 'bth.psn > 4 && bth.psn != 19'";
    assert_has(&folder.ok(&format!("compare a.pcap b.pcap {flags}")), &["No differences"]);
}

#[test]
fn files_that_begin_far_apart_on_different_clocks_are_lined_up_beyond_the_window() {
    let folder = sent();
    folder.ok("send rc-write-only bth.psn=2000..3999 payload=count:64 time=77 --rate 1000kpps --fault drop@50 -w b.pcap");
    for (files, change) in
        [("a.pcap b.pcap", "first 2050: only-first"), ("b.pcap a.pcap", "second 2050: only-second")]
    {
        let text = folder.run(&format!("compare {files} --window 100")).exits(1).text();
        assert_has(
            &text,
            &[change, "2000 frames from before", "1000 frames from after", "1 difference:"],
        );
    }
}

#[test]
fn the_black_hole_of_a_small_mtu_is_named() {
    let folder = Folder::new();
    for end in ["initiator", "target"] {
        let path = repository(&format!("tests/captures/storage/nvme-mtu-{end}.pcap.zst"));
        folder.write(end, std::fs::read(path).unwrap());
    }
    let text = folder.feed("compare - target", folder.read("initiator")).exits(1).text();
    assert_has(&text, &["34 only in the second: lost on the way", "only large frames vanish"]);
}

#[test]
fn a_cut_file_is_compared_as_far_as_it_goes_and_mistakes_are_named() {
    let folder = sent();
    folder.write("cut.pcap", &folder.read("a.pcap")[..2000]);
    let ran = folder.run("compare a.pcap cut.pcap").exits(2);
    assert_has(&ran.text(), &["No differences while both were recording: 12 frames"]);
    assert_has(&ran.stderr, &["cut.pcap: cut short"]);
    for (line, cause) in [
        ("- -", "only one of the two"),
        ("a.pcap absent", "cannot read absent"),
        ("a.pcap a.pcap --window 0", "--window"),
        ("a.pcap a.pcap --ignore-fields ip.tll", "ip.tll"),
        ("a.pcap a.pcap --ignore-fields time", "never compared"),
    ] {
        assert_has(&folder.refused(&format!("compare {line}")), &[cause]);
    }
}
