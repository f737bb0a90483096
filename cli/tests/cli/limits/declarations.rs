//! The limits of header files, faults and runs of PSNs.

use ibraw_packets::{edit, language};

use super::stated;
use crate::harness::{Folder, assert_has};

/// Requires the file for the limit to be taken, and the next one to be refused with the limit.
#[track_caller]
fn holds(what: &str, file: impl Fn(usize) -> String) {
    let (folder, limit) = (Folder::new(), stated(what));
    folder.feed("send rc-ack --headers -", file(limit)).exits(0);
    let refusal = folder.feed("send rc-ack --headers -", file(limit + 1)).exits(2).stderr;
    assert_has(&refusal, &[&format!("limit of {limit} ")]);
}

fn each(count: usize, text: impl Fn(usize) -> String) -> String {
    (0..count).map(text).collect()
}

#[test]
fn a_header_file_is_taken_up_to_each_limit() {
    let headers = |count| each(count, |n| format!("header h{n}\n a 32\n"));
    holds("A header file", |bytes| "#".repeat(bytes - 1) + "\n");
    holds("Declared headers", headers);
    holds("A declared header, or those of a `payload` line", |bytes| {
        format!("header h\n{}", each(bytes, |n| format!("f{n} 8\n")))
    });
    holds("Headers in a `kind` or `payload` line", |count| {
        format!("{}payload h0{}", headers(count), each(count - 1, |n| format!(",h{}", n + 1)))
    });
    holds("`payload` lines", |count| {
        headers(1) + &each(count, |n| format!("payload h0 if h0.a == {n}\n"))
    });
    holds("A declared name", |bytes| format!("header {}\n a 8", "n".repeat(bytes)));
    holds("Named values of a field", |count| {
        format!("header h\n a 16{}", each(count, |n| format!(" v{n}={n}")))
    });
}

#[test]
fn a_frame_past_those_that_can_be_held_passes_with_a_warning() {
    let limit = stated("Frames that wait for a `swap` or a `hold`");
    let line = format!("send rc-ack bth.psn=0..{limit} --fault hold:1s@all --fields bth.psn");
    let ran = Folder::new().run(&line).exits(0);
    assert!(ran.text().starts_with(&format!("{limit}\n0\n1\n")));
    assert_has(&ran.stderr, &[&format!("limit of {limit}")]);
}

#[test]
fn the_page_has_the_values_that_take_too_long_to_reach() {
    assert_eq!(stated("QPs in a line with `psns=per-qp`"), language::MAX_SWEPT_QPS);
    assert_eq!(stated("QPs that `rel_psn` follows"), edit::MAX_REMEMBERED_QPS);
    assert_eq!(stated("PSNs that `transmission` remembers"), edit::MAX_REMEMBERED_PSNS);
}
