//! The limits of a load, and of the requester below it.

use ibraw_peer::limits;

use super::stated;
use crate::harness::{Folder, assert_has};

#[test]
fn the_page_has_the_libraries_values() {
    for (what, value) in [
        ("Work requests that a `Requester`'s QP holds", limits::MAX_POSTED),
        ("Completions that nobody has read", limits::MAX_UNREAD_MESSAGES),
        ("Events that nobody has read", limits::MAX_EVENTS),
    ] {
        assert_eq!(stated(what), value, "{what}");
    }
}

#[test]
fn a_load_past_a_limit_is_refused_before_its_port_is_opened() {
    let folder = Folder::new();
    for (what, words, unit) in [
        ("`--qps`", "write --qps", 1),
        ("`--depth`", "write --depth", 1),
        ("`--depth` times `--qps`", "write --depth 4096 --qps", 4096),
        ("`--window` of a load", "write --window", 1),
        ("`--size`", "read --size", 1),
        ("An echoed message", "send --verify --size", 1),
        ("A ping of `rping`", "rping --size", 1),
    ] {
        let limit = stated(what);
        let refusal =
            |value| folder.refused(&format!("load {words} {value} -i absent0 --peer ::1"));
        assert_has(&refusal(limit / unit), &["absent0"]);
        assert_has(&refusal(limit / unit + 1), &[&limit.to_string()]);
    }
}
