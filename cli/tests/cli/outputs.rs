//! No output destroys anything, every ending finishes the files, and a copy keeps what it can.

use ibraw_captures::{Interface, Notes, Reader, Writer};
use ibraw_packets::headers::Bth;
use ibraw_packets::{Direction, Link, Packet, language};

use crate::harness::{Folder, assert_has};

const SCRIPT: &str = "send rc-ack ip.dst=192.0.2.2\n";
const RESPOND: &str = "respond -i absent0 --cm-port 1";

fn frames_in(folder: &Folder, name: &str) -> usize {
    Reader::open(folder.path(name)).unwrap().read_all().unwrap().len()
}

#[test]
fn no_output_replaces_a_file_of_another_kind() {
    let folder = Folder::new();
    folder.ok("send rc-ack -w in.pcap");
    let capture = folder.read("in.pcap");
    let files: [(&str, &[u8]); 8] = [
        ("a.ibs", SCRIPT.as_bytes()),
        ("b.ibs", SCRIPT.as_bytes()),
        ("data.bin", b"\x01\x02\x03\x04\x05"),
        ("notes", b"remember the cable\n"),
        ("pom.xml", b"<?xml version=\"1.0\"?>\n<project/>\n"),
        ("other.pcap", &capture),
        ("misnamed.svg", &capture),
        ("misnamed.pcap", b"<?xml version=\"1.0\"?>\n<testsuites/>\n"),
    ];
    files.iter().for_each(|(name, contents)| folder.write(name, contents));
    for (line, name) in [
        ("run -i absent0 --junit a.ibs b.ibs", "a.ibs"),
        ("run -i absent0 b.ibs --junit pom.xml", "pom.xml"),
        ("run -i absent0 b.ibs --junit other.pcap", "other.pcap"),
        ("run -i absent0 -w a.ibs b.ibs", "a.ibs"),
        ("send rc-ack -w data.bin", "data.bin"),
        ("send rc-ack -w misnamed.pcap", "misnamed.pcap"),
        ("replay in.pcap -w notes", "notes"),
        ("capture -i absent0 -w notes", "notes"),
        ("check in.pcap --plot misnamed.svg", "misnamed.svg"),
        (&format!("{RESPOND} -w a.ibs"), "a.ibs"),
        (&format!("{RESPOND} --save other.pcap"), "other.pcap"),
    ] {
        assert_has(&folder.refused(line), &[&format!("{name} exists and is not")]);
    }
    files.iter().for_each(|(name, contents)| assert_eq!(folder.read(name), *contents, "{name}"));
}

#[test]
fn an_output_replaces_an_empty_file_and_one_of_its_own_kind() {
    let folder = Folder::new();
    folder.write("out", "");
    folder.write("broken.pcap", "half a file");
    for (name, count) in [("out", 1), ("out", 2), ("broken.pcap", 3), ("a.hex", 4), ("a.hex", 5)] {
        folder.ok(&format!("send rc-ack -c {count} -w {name}"));
        assert_eq!(frames_in(&folder, name), count);
    }
    folder.ok("check out --plot psn.svg");
    let plot = folder.read("psn.svg");
    folder.write("psn.svg", [&plot[..], &plot].concat());
    folder.ok("check out --plot psn.svg");
    assert_eq!(folder.read("psn.svg"), plot);
}

#[test]
fn no_output_replaces_what_is_read_through_include_or_file() {
    let folder = Folder::new();
    folder.ok("send rc-ack -c 3 -w data.pcap");
    let data = folder.read("data.pcap");
    folder.write("p.ibs", "send rc-send ip.dst=192.0.2.2 payload=file:data.pcap\n");
    folder.write("outer.ibs", "include p.ibs\n");
    folder.write("inner.xml", SCRIPT);
    folder.write("includes.ibs", "include inner.xml\n");
    let lines = "rc-ack bth.psn=0..999\nrc-send payload=file:./data.pcap\n";
    folder.write("late.ibr", lines);
    for line in [
        "run p.ibs -i absent0 -w data.pcap",
        "run outer.ibs -i absent0 -w ./data.pcap",
        "run includes.ibs -i absent0 --junit inner.xml",
        "send -f late.ibr -w data.pcap",
        // A stream names the file only when a thousand frames have been written over it.
        "send -f - -w data.pcap",
        &format!("{RESPOND} --load data.pcap -w data.pcap"),
    ] {
        assert_has(&folder.feed(line, lines).exits(2).stderr, &["is also the input"]);
        assert!(folder.read("data.pcap") == data, "{line}");
    }
    assert_eq!(folder.read("inner.xml"), SCRIPT.as_bytes());
    folder.feed("send -f - -w data.pcap", "rc-ack\n").exits(0);
    assert_eq!(frames_in(&folder, "data.pcap"), 1);
}

#[test]
fn two_outputs_never_share_a_file_under_any_name() {
    let folder = Folder::new();
    folder.write("a.ibs", SCRIPT);
    for line in
        ["run a.ibs -i absent0 -w out --junit ./out", &format!("{RESPOND} -w out --save ./out")]
    {
        assert_has(&folder.refused(line), &["both name"]);
    }
}

#[test]
fn a_failure_before_the_first_frame_changes_no_file_and_leaves_none() {
    let folder = Folder::new();
    folder.ok("send rc-ack -w old.pcap");
    folder.write("a.ibs", SCRIPT);
    folder.write("old.xml", "<testsuites/>");
    for line in [
        "send --count 0 -f - -w old.pcap",
        "run a.ibs -i absent0 -w old.pcap --junit old.xml",
        "run a.ibs -i absent0 --junit new.xml",
        "capture -i absent0 -w old.pcap",
        &format!("{RESPOND} -w old.pcap --save new.bin"),
    ] {
        folder.feed(line, "rc-ack\nrc-ack slip=1\n").exits(2);
        assert_eq!(frames_in(&folder, "old.pcap"), 1, "{line}");
        assert_eq!(folder.read("old.xml"), b"<testsuites/>", "{line}");
        assert!(!folder.path("new.xml").exists() && !folder.path("new.bin").exists(), "{line}");
    }
}

#[cfg(target_os = "linux")]
mod endings {
    use std::io::Write;
    use std::process::{Child, Command, Stdio};
    use std::time::{Duration, Instant};

    use super::*;

    fn with_closed_stdout(folder: &Folder, line: &str) -> (Option<i32>, String) {
        let (_, closed) = std::io::pipe().unwrap();
        let output = folder.command(line).stdout(closed).output().unwrap();
        (output.status.code(), String::from_utf8_lossy(&output.stderr).into_owned())
    }

    /// Sends the signal once the child has begun to write `out.pcap`.
    fn signal_when_writing(folder: &Folder, child: &Child, signal: &str) {
        let start = Instant::now();
        while !folder.path("out.pcap").metadata().is_ok_and(|file| file.len() > 0) {
            assert!(start.elapsed() < Duration::from_secs(120), "nothing was written");
            std::thread::sleep(Duration::from_millis(1));
        }
        let kill = format!("kill -{signal} {}", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    #[test]
    fn a_closed_standard_output_does_not_cut_a_file_short() {
        let folder = Folder::new();
        for (line, file) in [
            ("send rc-ack -c 5000 --format summary -w a.pcap", "a.pcap"),
            ("replay a.pcap --format hex -w b.pcapng", "b.pcapng"),
        ] {
            let (status, stderr) = with_closed_stdout(&folder, line);
            assert_eq!((status, frames_in(&folder, file)), (Some(0), 5000), "{line}: {stderr}");
        }
    }

    #[test]
    fn endless_work_ends_with_its_reader_and_says_so() {
        let folder = Folder::new();
        for (line, file) in [
            ("send rc-ack -c forever --format summary -w a.pcap", "a.pcap"),
            ("replay a.pcap --loop forever --fields len -w b.pcap", "b.pcap"),
        ] {
            let (status, stderr) = with_closed_stdout(&folder, line);
            assert_eq!(status, Some(2), "{line}");
            assert_has(
                &stderr,
                &["cut short", &format!("wrote {} frames", frames_in(&folder, file))],
            );
        }
    }

    #[test]
    fn a_signal_finishes_the_file_and_one_that_is_cut_short_says_so() {
        for (signal, count, status) in
            [("HUP", "forever", 0), ("HUP", "1000G", 2), ("TERM", "1000G", 2)]
        {
            let folder = Folder::new();
            let mut command =
                folder.command(&format!("send rc-ack -c {count} --fields icrc -w out.pcap"));
            let child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
            signal_when_writing(&folder, &child, signal);
            let output = child.wait_with_output().unwrap();
            let stderr = String::from_utf8_lossy(&output.stderr);
            assert_eq!(output.status.code(), Some(status), "{signal} {count}: {stderr}");
            assert_has(&stderr, &[&format!("wrote {} frames", frames_in(&folder, "out.pcap"))]);
            assert_eq!(stderr.contains("cut short"), status == 2, "{stderr}");
        }
    }

    #[test]
    fn nohup_still_works() {
        let folder = Folder::new();
        let mut command = Command::new("nohup");
        command.arg(env!("CARGO_BIN_EXE_ibraw")).args(["send", "-f", "-", "-w", "out.pcap"]);
        command.current_dir(folder.path(".")).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        let mut lines = child.stdin.take().unwrap();
        lines.write_all(b"rc-ack\n").unwrap();
        signal_when_writing(&folder, &child, "HUP");
        lines.write_all(b"rc-ack\nrc-ack\n").unwrap();
        drop(lines);
        assert!(child.wait().unwrap().success());
        assert_eq!(frames_in(&folder, "out.pcap"), 3);
    }
}

/// Frame N has PSN N and is on interface N % 2. Every `period`th has its number as a comment.
fn annotated(frames: u32, period: u32) -> Folder {
    let folder = Folder::new();
    let mut file = Writer::create(folder.path("in.pcapng"), &[]).unwrap();
    let mut notes = Notes::default();
    notes.file_comments.push("rack 4".to_owned());
    notes
        .interfaces
        .extend([0, 1].map(|it| (it, Interface::new(Link::ETHERNET).named(format!("eth{it}")))));
    file.annotate(notes);
    for (psn, mut frame) in
        (1..).zip(language::build(&format!("rc-ack bth.psn=1..{frames}")).unwrap().iter())
    {
        (frame.interface, frame.direction) = (psn % 2, Some(Direction::Outbound));
        if psn % period == 0 {
            file.comment(psn.to_string());
        }
        file.write(frame).unwrap();
    }
    file.finish().unwrap();
    folder
}

/// Requires each frame of the copy to have its own marks, and gives their PSNs.
fn copied(folder: &Folder, flags: &str, period: u32) -> Vec<u32> {
    let ran = folder.run(&format!("replay in.pcapng {flags} -w out.pcapng")).exits(0);
    assert!(!ran.stderr.contains("warning"), "{flags}: {}", ran.stderr);
    let (mut reader, mut psns, mut names) =
        (Reader::open(folder.path("out.pcapng")).unwrap(), vec![], vec![]);
    while let Some((frame, notes)) = reader.next_with_notes().unwrap() {
        let (psn, notes) = (Packet::new(frame).get(Bth::PSN).unwrap(), notes.unwrap_or_default());
        assert_eq!(
            (frame.interface, frame.direction),
            (psn % 2, Some(Direction::Outbound)),
            "{flags}"
        );
        assert_eq!(
            notes.comments,
            Vec::from_iter((psn % period == 0).then(|| psn.to_string())),
            "{flags}"
        );
        names.extend(
            notes
                .file_comments
                .into_iter()
                .chain(notes.interfaces.into_iter().filter_map(|it| it.1.name)),
        );
        psns.push(psn);
    }
    assert_eq!(names, ["rack 4", "eth0", "eth1"], "{flags}");
    psns
}

#[test]
fn comments_interfaces_and_directions_stay_with_their_frames() {
    let folder = annotated(6, 2);
    assert_eq!(copied(&folder, "", 2), [1, 2, 3, 4, 5, 6]);
    assert!(folder.read("out.pcapng") == folder.read("in.pcapng"));
    for (flags, psns) in [
        ("--filter 'bth.psn > 2' --set ip.ttl=9 --unwrap", &[3, 4, 5, 6][..]),
        ("--fault drop@1..2 --fault swap@4 --fault dup@6", &[3, 5, 4, 6, 6]),
        ("--fault icrc=bad@2 --rate 1kpps --loop 2", &[1, 2, 3, 4, 5, 6, 1, 2, 3, 4, 5, 6]),
    ] {
        assert_eq!(copied(&folder, flags, 2), psns, "{flags}");
    }
}

#[test]
fn a_comment_on_every_frame_survives_threads_and_loops() {
    let psns = copied(&annotated(35_000, 1), "--set ip.ttl=9 --loop 2", 1);
    assert!(psns.into_iter().eq((1..=35_000).chain(1..=35_000)));
}

#[test]
fn comments_past_the_limit_are_left_out_with_one_warning() {
    let folder = Folder::new();
    let mut file = Writer::create(folder.path("in.pcapng"), &[]).unwrap();
    for frame in language::build("rc-ack bth.psn=1..200").unwrap().iter() {
        (0..3).for_each(|_| file.comment("x".repeat(60_000)));
        file.write(frame).unwrap();
    }
    file.finish().unwrap();
    let stderr = folder.run("replay in.pcapng -w out.pcapng").exits(0).stderr;
    assert_eq!(stderr.matches("some comments were left out").count(), 1, "{stderr}");
    let limit = crate::limits::stated(
        "Comments between the reader of a capture and the writer of its copy",
    );
    assert_has(&stderr, &[&format!("at most {} MiB", limit >> 20)]);
    assert_eq!(frames_in(&folder, "out.pcapng"), 200);
}

#[test]
fn what_a_format_cannot_hold_is_said_once() {
    let folder = annotated(600, 2);
    let stderr = folder.run("replay in.pcapng -w out.pcap").exits(0).stderr;
    for what in ["cannot hold comments", "frames are merged", "directions"] {
        assert_eq!(stderr.matches(what).count(), 1, "{what}: {stderr}");
    }
    folder.ok("send rc-ack -c 600 truncate=50 orig_len=62 -w snapped.pcap");
    for line in ["replay snapped.pcap -w out.hex", "decode snapped.pcap --format hex"] {
        let stderr = folder.run(line).exits(0).stderr;
        assert_eq!(stderr.matches("original lengths").count(), 1, "{line}: {stderr}");
    }
    assert!(!folder.run("send rc-ack -w plain.hex").exits(0).stderr.contains("warning"));
}
