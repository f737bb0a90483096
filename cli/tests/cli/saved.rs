//! The files of `tests/saved/`, as each release read and wrote them. Users keep such files, so
//! these never change: a later release adds samples of its own.

use std::path::Path;
use std::time::Duration;

use ibraw_packets::{Link, language};
use ibraw_rawqp::{Port, memory};
use ibraw_script::{Script, Session};

use crate::harness::{Folder, repository};

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(repository("tests/saved").join(name)).unwrap()
}

fn text(name: &str) -> String {
    String::from_utf8(sample(name)).unwrap()
}

/// The bytes of each frame that `command` makes of the sample, a line each.
fn hex(command: &str, name: &str) -> String {
    Folder::new().feed(&format!("{command} - --format hex"), sample(name)).exits(0).text()
}

#[test]
fn every_saved_form_gives_the_same_bytes() {
    let expected = text("0.1/frames.hex");
    assert_eq!(hex("send -f", "0.1/frames.ibr"), expected);
    assert_eq!(hex("send -f", "0.1/decoded.ibr"), expected);
    assert_eq!(hex("decode", "0.1/frames.hex"), expected);
    assert_eq!(hex("decode", "0.1/frames.pcapng"), expected);
    assert_eq!(hex("decode", "0.1/roce.pcap") + &hex("decode", "0.1/native.pcap"), expected);
}

#[test]
fn every_saved_form_gives_the_same_times_and_lengths() {
    let rows = |command: &str, name| {
        Folder::new().feed(&format!("{command} - --fields time,len"), sample(name)).exits(0).text()
    };
    let expected = text("0.1/times.tsv");
    assert_eq!(rows("send -f", "0.1/frames.ibr"), expected);
    assert_eq!(rows("send -f", "0.1/decoded.ibr"), expected);
    assert_eq!(rows("decode", "0.1/frames.pcapng"), expected);
    assert_eq!(rows("decode", "0.1/roce.pcap") + &rows("decode", "0.1/native.pcap"), expected);
}

#[test]
fn declared_headers_tunnels_and_simulation_files_give_the_same_bytes() {
    let folder = Folder::new();
    folder.write("vendor.ibh", sample("0.2/vendor.ibh"));
    for (command, name) in [
        ("send -f", "0.2/frames.ibr"),
        ("send -f", "0.2/decoded.ibr"),
        ("decode", "0.2/frames.pcapng"),
        ("decode --link axis:64", "0.2/beats.txt"),
    ] {
        let line = format!("{command} - --headers vendor.ibh --format hex");
        assert_eq!(
            folder.feed(&line, sample(name)).exits(0).text(),
            text("0.2/frames.hex"),
            "{name}"
        );
    }
}

#[test]
fn a_saved_script_sends_the_same_bytes() {
    ["0.1", "0.2"].into_iter().for_each(run_saved_script);
}

fn run_saved_script(release: &str) {
    let (mut near, mut far) = memory::pair(Link::ETHERNET);
    for answer in ["cnp", "rc-ack bth.psn=1 aeth.msn=7", "rc-read-response-only payload=count:8"] {
        let line = format!("{answer} ip.src=192.0.2.2 ip.dst=192.0.2.1");
        far.send(&language::build(&line).unwrap()).unwrap();
    }
    let mut files = |path: &Path| Ok(text(path.to_str().unwrap()));
    let script = Script::load(&Path::new(release).join("script.ibs"), &mut files).unwrap();
    Session::new(&mut near).with_times(Duration::ZERO, Duration::ZERO).run(&script).unwrap();

    let mut sent = Vec::new();
    far.drain(&mut |frame| sent.push(frame.bytes.to_vec())).unwrap();
    let expected = ibraw_captures::Reader::from_hex(&text(&format!("{release}/script.hex")))
        .read_all()
        .unwrap();
    assert_eq!(sent, expected.iter().map(|frame| frame.bytes).collect::<Vec<_>>());
}
