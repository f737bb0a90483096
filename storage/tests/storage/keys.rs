//! When a key counts as stale.

use ibraw_storage::Report;

use crate::conversation;

#[test]
fn only_a_new_use_with_no_new_advertisement_is_stale() {
    const INVALIDATE: &str = "< 51 rc-send ieth.rkey=0xabcd01";
    const USE: &str = "< 60 rc-write reth.rkey=0xabcd01 payload=count:4";
    for (lines, stale) in [
        (&[INVALIDATE, USE, USE][..], &[2][..]),
        (&[INVALIDATE, "< 52 rc-fetch-add atomic.rkey=0xabcd01"], &[2]),
        (&[INVALIDATE, "> 0 rc-send nvme_keyed_sgl.rkey=0xabcd02", USE], &[3]),
        (&[INVALIDATE, "> 0 rc-send nvme_keyed_sgl.rkey=0xabcd01", USE], &[]),
        (&[INVALIDATE, "> 0 rc-send smbd_buffer.rkey=0xabcd01", USE], &[]),
        // Resends: of the invalidation, and of a WRITE from before it.
        (&[INVALIDATE, "> 0 rc-send srp_direct.rkey=0xabcd01", INVALIDATE, USE], &[]),
        (&[INVALIDATE, "< 50 rc-write reth.rkey=0xabcd01 payload=count:4"], &[]),
        // The other end's key of the same number; an invalidation that its receiver drops.
        (&[INVALIDATE, "> 60 rc-write reth.rkey=0xabcd01 payload=count:4"], &[]),
        (&["< 51 rc-send ieth.rkey=0xabcd01 icrc=bad", USE], &[]),
        // The key's low byte has come half way round.
        (&[INVALIDATE, "< 52 rc-send ieth.rkey=0xabcd81", USE], &[]),
    ] {
        let report = Report::of(conversation(lines).iter());
        assert_eq!(
            report.problems.iter().map(|problem| problem.frame).collect::<Vec<_>>(),
            stale,
            "{lines:?}"
        );
    }
}
