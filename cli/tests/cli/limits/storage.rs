//! The limits of following storage commands.

use ibraw_check::messages;
use ibraw_engine::io;

use super::stated;
use crate::harness::{Folder, assert_has};

#[test]
fn the_page_has_the_libraries_values() {
    for (what, value) in [
        ("Connections whose messages are reassembled", messages::MAX_CHANNELS),
        ("Packets of one direction that wait for a missing one", messages::MAX_EARLY_PACKETS),
        ("Messages of a connection that wait for their ACK", messages::MAX_WAITING_MESSAGES),
        ("Memory for waiting packets and messages", messages::MAX_WAITING_BYTES),
        ("The data of one message", messages::MAX_MESSAGE_DATA as usize),
        ("Separate parts of one command's data", messages::MAX_EXTENTS),
        ("Regions of memory that a command advertises", ibraw_storage::MAX_REGIONS),
        ("Commands in flight on a queue", ibraw_storage::MAX_COMMANDS),
        ("Memory for commands in flight", ibraw_storage::MAX_COMMAND_BYTES),
        ("Invalidated keys", ibraw_storage::MAX_INVALID_KEYS),
        (
            "Runs of frames outside `check --filter` that a late `io-error` is held against",
            ibraw_check::MAX_SKIPPED_RUNS,
        ),
        ("Summaries that `io` holds for its end", io::MAX_HELD_SUMMARIES),
    ] {
        assert_eq!(stated(what), value, "{what}");
    }
}

#[test]
fn warnings_and_summaries_past_their_limits_are_counted() {
    let (folder, queues) = (Folder::new(), io::MAX_HELD_SUMMARIES + 1);
    folder.ok(&format!(
        "send rc-send-only bth.dest_qp=2..{} payload=zero:4 -w short.pcap",
        queues + 1
    ));
    let report = folder.run("io short.pcap --as nvme").exits(0).stderr;
    let warnings = stated("Warnings of `io`");
    assert_eq!(report.matches("is malformed").count(), warnings);
    assert_has(
        &report,
        &[&format!("{} more problems not shown", queues - warnings), "512 small queues not shown"],
    );
}
