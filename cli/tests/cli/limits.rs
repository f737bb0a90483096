//! Each limit of `docs/limits.md`, with its value read from that page.

mod commands;
mod declarations;
mod load;
mod scripts;
mod storage;
mod tables;

use ibraw_packets::{language, mad};
use ibraw_peer::limits as peer;

use crate::harness::repository;

/// Each row of the page's tables of limits: what it is about, and its value in bytes or as a count.
fn rows() -> Vec<(String, usize)> {
    let page = std::fs::read_to_string(repository("docs/limits.md")).unwrap();
    let row = |line: &str| {
        let [_, what, value, _, _] = line.split('|').map(str::trim).collect::<Vec<_>>()[..] else {
            return None;
        };
        let (number, unit) = value.split_once(' ').unwrap_or((value, "bytes"));
        let power = ["bytes", "KiB", "MiB", "GiB"].iter().position(|known| *known == unit)?;
        Some((what.to_owned(), number.replace(',', "").parse::<usize>().ok()? << (10 * power)))
    };
    page.lines().filter_map(row).collect()
}

#[track_caller]
pub(crate) fn stated(what: &str) -> usize {
    let row = rows().into_iter().find(|(name, _)| name == what);
    row.unwrap_or_else(|| panic!("docs/limits.md has no row `{what}`")).1
}

/// What happens at these limits is tested in their own crates.
#[test]
fn the_page_has_the_libraries_values() {
    for (what, value) in [
        ("The frames of one `language::build`", language::MAX_BUILT_BYTES),
        ("Names and comments of a section's interfaces, together", ibraw_captures::MAX_BLOCK_BYTES),
        ("A comment or a name that is written", ibraw_captures::MAX_COMMENT_BYTES),
        (
            "Frames of hex with no offsets and nothing between them, together",
            ibraw_captures::MAX_FRAME_BYTES,
        ),
        ("The bits of an AXI4-Stream bus", ibraw_captures::MAX_BUS_BITS),
        ("The queue of a bridge", ibraw_peer::bridge::MAX_QUEUE_BYTES as usize),
        ("Frames that wait in one direction of a bridge", ibraw_peer::bridge::MAX_WAITING_BYTES),
        ("Hits whose answers a bridge awaits", ibraw_peer::bridge::MAX_FOLLOWED_HITS),
        ("The window of `compare`, in frames", ibraw_check::compare::MAX_WINDOW),
        ("Directions between hosts that `compare` counts apart", ibraw_check::compare::MAX_ROUTES),
        ("QPs whose order `compare` follows", ibraw_check::compare::MAX_FLOWS),
        ("Headers that are dissected", ibraw_packets::MAX_HEADERS),
        ("MPLS labels or SRv6 segments in a composed frame", ibraw_packets::MAX_VLANS),
        ("Ports in `--roce-port`", ibraw_packets::decode_as::MAX_ROCE_PORTS),
        ("QPs that `check` follows", ibraw_check::MAX_QPS),
        ("Open gaps of one QP", ibraw_check::MAX_HOLES),
        ("READs and atomics in flight on one QP", ibraw_check::MAX_FETCHES),
        ("Packets that `check` remembers", ibraw_check::MAX_HISTORY),
        ("Open MAD requests; CM REQs; multicast groups", ibraw_check::MAX_EXCHANGES),
        ("Data in unfinished RMPP transfers", mad::MAX_HELD_BYTES),
        #[cfg(target_os = "linux")]
        ("Classes that `mad:` listens to", ibraw_rawqp::mad::MAX_LISTENERS),
        ("A message on `rc:` or `uc:`", ibraw_rawqp::connected::MAX_MESSAGE_BYTES),
        ("`--retries` on `rc:`", ibraw_rawqp::connected::MAX_RETRIES.into()),
        ("A script's open connections", ibraw_script::limits::MAX_CONNECTIONS),
        ("Frames that wait for an `expect`", ibraw_script::limits::MAX_WAITING_BYTES),
        ("What `--reset` or `--peek` prints", ibraw_engine::run::MAX_COMMAND_OUTPUT_BYTES as usize),
        ("The bytes of a `peek`", ibraw_script::limits::MAX_VALUE_BYTES),
        ("CM connections", peer::MAX_CONNECTIONS),
        ("All regions of `--as-target`", peer::MAX_ALL_REGIONS_BYTES),
        ("A received message", ibraw_packets::MAX_MESSAGE_BYTES as usize),
        ("An echoed message", peer::MAX_ECHO_BYTES as usize),
        ("Unacknowledged echoes of a QP", peer::MAX_QUEUED_SENDS),
        ("Memory for all echoes", peer::MAX_ALL_ECHOES_BYTES),
        ("READs and atomics that a QP can answer again", peer::MAX_OUTSTANDING_READS.into()),
        ("Answers that wait behind a long READ response", peer::MAX_QUEUED_REPLIES),
    ] {
        assert_eq!(stated(what), value, "{what}");
    }
}

#[test]
fn every_row_is_named_by_a_test() {
    let tests = [
        "cli/tests/cli/limits.rs",
        "cli/tests/cli/limits/commands.rs",
        "cli/tests/cli/limits/declarations.rs",
        "cli/tests/cli/limits/load.rs",
        "cli/tests/cli/limits/scripts.rs",
        "cli/tests/cli/limits/storage.rs",
        "cli/tests/cli/limits/tables.rs",
        "cli/tests/cli/outputs.rs",
        "tests/interop/sockets/trouble.rs",
        "capi/tests/library.c",
        "python/tests/test_limits.py",
    ];
    let text = tests.map(|path| std::fs::read_to_string(repository(path)).unwrap()).concat();
    for (what, _) in rows() {
        assert!(text.contains(&format!("\"{what}\"")), "no test names `{what}`");
    }
}
