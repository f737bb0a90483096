//! What the recordings lack.

use ibraw_packets::storage::Protocol;
use ibraw_storage::{Place, ProblemKind, Report};

use crate::follow;

fn outline(report: &Report) -> Vec<(String, Option<bool>, String)> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    report.ios.iter().map(|io| (io.to_string(), io.ok, text(&io.data.head()))).collect()
}

#[track_caller]
fn assert_one_success(report: &Report, what: &str, data: &str) {
    assert_eq!(outline(report), [(what.to_owned(), Some(true), data.to_owned())]);
    assert_eq!(report.problems, []);
}

#[test]
fn srp_fetches_the_rest_of_an_indirect_table() {
    let report = follow(
        Protocol::Srp,
        &[
            "> 0 rc-send srp_cmd.tag=1 srp_cmd.data_in_fmt=indirect srp_cmd.data_in_desc_cnt=1 scsi_rw16.lba=7 \
         srp_indirect.table.rkey=9 srp_indirect.table.len=32 srp_indirect.total_len=8 srp_direct.rkey=1 srp_direct.len=4",
            "< 0 rc-ack",
            "< 50 rc-read-request reth.rkey=9 reth.len=32",
            "> 50 rc-read-response payload=hex:0000000000000000000000010000000400000000000001000000000200000004",
            "< 51 rc-write reth.rkey=2 reth.va=0x100 payload=text:efgh",
            "< 52 rc-write reth.rkey=1 payload=text:abcd",
            "< 53 rc-send srp_rsp.tag=1",
        ],
    );
    assert_one_success(&report, "srp read of 8 bytes at LBA 7", "abcdefgh");
}

#[test]
fn iser_places_unsolicited_data_by_either_convention() {
    for fetched_at in ["0x100", "0x108"] {
        let report = follow(
            Protocol::Iser,
            &[
                "> 0 rc-send iser.write_valid=1 iser.write_stag=1 iser.write_va=0x100 iscsi_cmd.itt=5 iscsi_cmd.transfer_len=12 \
             scsi_rw10.opcode=write10 payload=text:abcd",
                "> 1 rc-send iscsi.opcode=data-out iscsi.itt=5 iscsi.buffer_offset=4 payload=text:efgh",
                "< 1 rc-ack",
                &format!("< 50 rc-read-request reth.rkey=1 reth.va={fetched_at} reth.len=4"),
                "> 50 rc-read-response payload=text:ijkl",
                "< 51 rc-send iscsi_rsp.itt=5",
            ],
        );
        assert_one_success(&report, "iser write of 12 bytes at LBA 0", "abcdefghijkl");
    }
}

#[test]
fn an_nfs_call_can_be_in_a_chunk() {
    let words = [7, 0, 2, 100_003, 3, 7, 0, 0, 0, 0, 0, 0, 512, 4, 0, 4, 0x6162_6364_u32];
    let call: String = words.iter().map(|word| format!("{word:08x}")).collect();
    let report = follow(
        Protocol::Nfs,
        &[
            "> 0 rc-send rpcrdma.xid=7 rpcrdma.type=nomsg rpcrdma_read.rkey=1 rpcrdma_read.len=68",
            "< 0 rc-ack",
            "< 50 rc-read-request reth.rkey=1 reth.len=68",
            &format!("> 50 rc-read-response payload=hex:{call}"),
            "< 51 rc-send rpcrdma.xid=7 rpc_reply.xid=7 nfs_reply.status=ok xdr.1.word=0 nfs_write_result.count=4",
        ],
    );
    assert_one_success(&report, "nfs write of 4 bytes at offset 512", "abcd");
}

#[test]
fn commands_that_share_a_key_are_told_apart_by_address() {
    let report = follow(
        Protocol::Nvme,
        &[
            "> 0 rc-send nvme.cid=1 nvme_rw.slba=1 nvme_keyed_sgl.rkey=5 nvme_keyed_sgl.va=0x1000 nvme_keyed_sgl.len=4",
            "> 1 rc-send nvme.cid=2 nvme_rw.slba=2 nvme_keyed_sgl.rkey=5 nvme_keyed_sgl.va=0x1004 nvme_keyed_sgl.len=4",
            "< 1 rc-ack",
            "< 50 rc-write reth.rkey=5 reth.va=0x1004 payload=text:two!",
            "< 51 rc-send nvme_cqe.cid=2 nvme_cqe.sqid=1",
            "< 52 rc-write reth.rkey=5 reth.va=0x1000 payload=text:one!",
            "< 53 rc-send nvme_cqe.cid=1 nvme_cqe.sqid=1",
        ],
    );
    assert_eq!(outline(&report).iter().map(|io| &*io.2).collect::<Vec<_>>(), ["one!", "two!"]);
    let queue = &report.summaries[0];
    assert_eq!((queue.max_depth, queue.busy.as_micros(), queue.mean_depth()), (2, 6, Some(1.5)));
}

#[test]
fn sdp_lists_each_piece_of_its_stream() {
    let report = follow(
        Protocol::Sdp,
        &[
            "> 0 rc-send sdp.mid=data payload=text:one,",
            "< 0 rc-ack",
            "> 1 rc-send sdp_src_avail.len=8 sdp_src_avail.rkey=1 payload=text:two,",
            "< 50 rc-read-request reth.rkey=1 reth.va=4 reth.len=4",
            "> 50 rc-read-response payload=text:2.5,",
            "< 51 rc-send sdp_size.bytes=4",
            "< 52 rc-send sdp_sink_avail.len=100 sdp_sink_avail.rkey=2",
            "> 2 rc-write reth.rkey=2 payload=text:three",
            "> 3 rc-send sdp.mid=rdma-wr-compl sdp_size.bytes=5",
            "> 4 rc-send sdp.mid=disconn",
            "< 4 rc-ack",
        ],
    );
    let pieces: Vec<_> =
        report.ios.iter().map(|io| (&*io.op, io.place, io.data.head().to_vec())).collect();
    let piece = |offset, text: &str| ("write", Some(Place::Offset(offset)), text.into());
    assert_eq!(
        pieces,
        [piece(0, "one,"), piece(4, "two,2.5,"), piece(12, "three"), ("disconn", None, vec![])]
    );
    assert!(report.ios.iter().all(|io| io.ok == Some(true)));
}

#[test]
fn an_interim_smb_response_does_not_end_the_command() {
    let report = follow(
        Protocol::Smb,
        &[
            "> 0 rc-send smb2.message_id=3 smb2_read.len=100 smb2_read.offset=5",
            "< 0 rc-ack",
            "< 50 rc-send smb2.message_id=3 smb2.command=read smb2.response=1 smb2.is_async=1 smb2.status=pending",
            "< 51 rc-send smb2.message_id=3 smb2_read_rsp.len=4 payload=text:tail",
        ],
    );
    assert_one_success(&report, "smb read of 4 bytes at offset 5", "tail");
}

#[test]
fn a_name_from_a_packet_is_escaped() {
    let report = follow(
        Protocol::Nfs,
        &["> 0 rc-send nfs3.procedure=lookup nfs_fh.len=0 nfs_name.len=4 payload=hex:1b2f220a"],
    );
    assert_eq!(report.ios[0].detail, r#""\x1b/\"\n""#);
}

#[test]
fn a_hostile_length_is_a_problem() {
    for (protocol, words, cause) in [
        (Protocol::Nvme, "nvme_sgl.len=0xffffffff", "nvme_sgl puts 4294967295 bytes at byte 64"),
        (
            Protocol::Nvme,
            "nvme_sgl.offset=0xffffffffffffffff payload=zero:4",
            "nvme_sgl puts 4 bytes",
        ),
        (Protocol::Nvme, "payload=zero:20", "past the message's end"),
        (Protocol::Srp, "srp_immediate.len=0xffffffff", "srp_immediate puts"),
        (
            Protocol::Srp,
            "srp_cmd.data_in_fmt=indirect srp_cmd.data_in_desc_cnt=255 srp_indirect.total_len=1",
            "srp_direct at byte 68",
        ),
        (
            Protocol::Srp,
            "scsi_sense.key=5 srp_rsp.sense_data_len=0xffffffff",
            "past the message's end",
        ),
        (Protocol::Iser, "iscsi_cmd.data_len=0xffffff", "the iSCSI header puts"),
        (Protocol::Nfs, "rpcrdma_write.segments=0xffffffff", "rpcrdma_segment at byte"),
        (Protocol::Nfs, "rpc_cred.len=0xffffffff", "rpc_cred at byte"),
        (Protocol::Nfs, "nfs4_compound.operations=0xffffffff", "nfs4_op at byte"),
        (
            Protocol::Nfs,
            "nfs3.procedure=write nfs_fh.len=0 nfs3_range.count=0xffffffff nfs3_write.len=0xffffffff",
            "nfs3_write at byte",
        ),
        (Protocol::Smb, "smb2.command=echo smbd.data_len=0xffffffff", "smbd puts"),
        (Protocol::Smb, "smb2.command=echo smbd.remaining_len=0xffffffff", "past the limit"),
        (Protocol::Smb, "smb2_write.len=0xffffffff", "smb2_write puts"),
        (Protocol::Sdp, "sdp.len=3", "sdp.len is 3"),
    ] {
        let report = follow(protocol, &[&format!("> 0 rc-send {words}")]);
        let [problem] = &report.problems[..] else { panic!("{words}: {:?}", report.problems) };
        assert!(
            problem.kind == ProblemKind::Malformed && problem.message.contains(cause),
            "{words}: {problem}"
        );
        assert_eq!(report.ios.iter().map(|io| io.protocol).collect::<Vec<_>>(), [None], "{words}");
    }
}
