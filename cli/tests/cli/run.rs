//! `ibraw run`, as far as it goes without a port.

use crate::harness::{Folder, assert_has, repository};

const LIST_ALL: &str = "run --list rc uc ud cm requester";

fn case_names() -> Vec<String> {
    let listing = Folder::new().ok(LIST_ALL);
    listing.lines().filter(|line| !line.starts_with(' ')).map(str::to_owned).collect()
}

#[test]
fn the_binary_holds_every_file_of_the_suite() {
    let folder = Folder::new();
    folder.ok("run --export suite");
    for part in ["", "setup"] {
        for entry in std::fs::read_dir(repository("script/conformance").join(part)).unwrap() {
            let path = entry.unwrap().path();
            if path.is_file() {
                let exported = folder.path("suite").join(part).join(path.file_name().unwrap());
                assert_eq!(std::fs::read(exported).ok(), std::fs::read(&path).ok(), "{path:?}");
            }
        }
    }
    folder.ok("run --dry-run suite/rc-send.ibs suite/cm-connect.ibs");
    folder.ok("run --dry-run suite/requester-timeout.ibs");
    assert_has(&folder.run("run --dry-run --suite").exits(0).stderr, &["83 scripts"]);
    assert_has(&folder.run("run --dry-run --suite requester-").exits(0).stderr, &["54 scripts"]);
}

#[test]
fn an_export_keeps_a_case_that_was_edited() {
    let folder = Folder::new();
    folder.ok("run --export .");
    folder.ok("run --export .");
    folder.write("rc-send.ibs", "mine");
    assert_has(&folder.refused("run --export ."), &["rc-send.ibs exists and differs"]);
    assert_eq!(folder.read("rc-send.ibs"), b"mine");
}

#[test]
fn each_case_says_what_it_expects_and_from_what_source() {
    let (names, listing) = (case_names(), Folder::new().ok(LIST_ALL));
    assert_eq!(names.len(), ibraw_script::suite::cases().count());
    assert_eq!(listing.matches("\n    Expects: ").count(), names.len());
    assert_eq!(listing.matches("\n    Source: ").count(), names.len());
}

#[test]
fn cases_are_chosen_by_the_start_of_their_names() {
    let folder = Folder::new();
    assert_has(
        &folder.run("run --dry-run --suite UD- cm-connect --skip ud-bad").exits(0).stderr,
        &["4 scripts"],
    );
    assert_has(&folder.refused("run --list rc-bad-ircc"), &["did you mean `rc-bad-icrc`?"]);
    assert_has(&folder.refused("run --dry-run --suite ud --skip u"), &["leaves no case"]);
    assert_has(&folder.refused("run --dry-run rc-send"), &["add --suite"]);
}

#[test]
fn a_mistake_gets_its_file_its_line_a_caret_and_the_nearest_name() {
    let folder = Folder::new();
    folder.write("main.ibs", "wait 1ms\ninclude part.ibs\n");
    folder.write("part.ibs", "# a comment\nsend rc-send bth.pns=$psn+1\n");
    let report = folder.refused("run --dry-run main.ibs");
    assert_has(
        &report,
        &["part.ibs:2:14", "send rc-send bth.pns=$psn+1", " ^^^^^^^\n", "did you mean `bth.psn`?"],
    );
}

#[test]
fn scripts_are_read_however_they_were_saved() {
    let folder = Folder::new();
    let text = "\u{feff}SEND\tRC-Send  BTH.PSN=1 # é\r\n\r\nRepeat 2\r\n\tWait 1MS\r\nEND\r\nexpcet rc-ack";
    folder.write("utf8.ibs", text);
    folder.write("utf16.ibs", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    folder.write("mac.ibs", text.replace("\r\n", "\r"));
    for name in ["utf8.ibs", "utf16.ibs", "mac.ibs"] {
        assert_has(
            &folder.refused(&format!("run --dry-run {name}")),
            &[":6:1", "did you mean `expect`?"],
        );
    }
}

#[test]
fn bad_usage_is_refused_before_any_port_is_opened() {
    let folder = Folder::new();
    folder.write("a.ibs", "wait 1ms\n");
    folder.write("empty.ibs", "# nothing\n");
    folder.write("loop.ibs", "include loop.ibs\n");
    for (line, cause) in [
        ("run a.ibs", "--interface"),
        ("run a.ibs -i no-such-port --junit a.ibs", "a.ibs"),
        ("run a.ibs -i no-such-port --junit r.pcap -w r.pcap", "its own file"),
        ("run a.ibs --dry-run --var peer", "NAME=VALUE"),
        ("run empty.ibs --dry-run", "holds no statement"),
        ("run missing.ibs --dry-run", "cannot read missing.ibs"),
        ("run . --dry-run", "is a folder"),
        ("run loop.ibs --dry-run", "limit of 16 nested includes"),
    ] {
        assert_has(&folder.refused(line), &[cause]);
    }
    assert_eq!(folder.read("a.ibs"), b"wait 1ms\n");
    assert_has(&folder.run("run a.ibs --dry-run --var prot=1").exits(0).stderr, &["--var prot"]);
}

#[test]
fn no_output_replaces_a_file_that_a_script_reads() {
    let folder = Folder::new();
    folder.write("main.ibs", "include part.ibs\nexpect payload=file:$name\n");
    folder.write("part.ibs", "send rc-send payload=file:first.pcap\n");
    for (flag, name) in [("-w", "first.pcap"), ("--junit", "second.xml"), ("-w", "part.ibs")] {
        if name != "part.ibs" {
            folder.write(name, "");
        }
        let report = folder
            .refused(&format!("run main.ibs -i no-such-port --var name=second.xml {flag} {name}"));
        assert!(report.contains(name) && !report.contains("no-such-port"), "{report}");
    }
}
