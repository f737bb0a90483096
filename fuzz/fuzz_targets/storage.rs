//! Streams of frames through reassembly and each storage protocol's parser. The head chooses the
//! protocol.
#![no_main]

use ibraw_check::{Checker, Rule};
use ibraw_fuzz::{catalogue, input, invariants, mutate::mutate};
use ibraw_packets::Packet;
use ibraw_packets::storage::Protocol;
use ibraw_storage::{Dissector, Report, StorageRules, Tracker};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(init: ibraw_fuzz::sow(seeds), |data: &[u8]| check(data));
fuzz_mutator!(|data: &mut [u8], len: usize, room: usize, seed: u32| {
    mutate(data, len, room, seed, None)
});

/// For each of [`Protocol::ALL`]: its CM REQ, a command that advertises key 1, and its completion.
const SEEDS: [[&str; 3]; 8] = [
    [
        "nvme_cm_req.qid=1",
        "nvme_keyed_sgl.rkey=1 nvme_keyed_sgl.len=16 nvme_rw.slba=1",
        "nvme_cqe.sqid=1 ieth.rkey=1",
    ],
    [
        "srp_login_rdma.tag=1",
        "srp_cmd.data_out_fmt=indirect scsi_rw10.lba=1 srp_indirect.table.rkey=1 srp_indirect.table.len=16",
        "srp_rsp.status=check-condition scsi_sense.key=5",
    ],
    [
        "iser_cm.no_zero_based_va=1",
        "iser.write_valid=1 iser.write_stag=1 iscsi_cmd.transfer_len=20 payload=count:4",
        "iscsi_sense.len=18 scsi_sense.key=5",
    ],
    [
        "rpcrdma_cm.version=1",
        "rpcrdma_segment.rkey=1 rpcrdma_segment.len=16 nfs4_op.opcode=putfh nfs_fh.len=0 nfs4_op.1.opcode=read \
         nfs4_read.count=16 nfs4_compound.operations=2",
        "nfs4_result.opcode=read nfs_read_result.len=4 payload=count:4",
    ],
    [
        "cm_service.port=445",
        "smb2_read.channel=1 smb2_read.channel_info_len=16 smbd_buffer.rkey=1 smbd_buffer.len=16",
        "smb2_read_rsp.remaining_bytes=16",
    ],
    [
        "cm_req.service_id=0x10001 sdp_hello.port=1",
        "sdp_src_avail.rkey=1 sdp_src_avail.len=16",
        "sdp_size.bytes=16",
    ],
    // NFS again: version 3, and a call and reply that are in chunks.
    [
        "cm_service.port=20049",
        "nfs3.procedure=write nfs_fh.len=0 nfs3_range.count=4 nfs3_write.len=4 payload=count:4",
        "nfs_reply.status=io",
    ],
    [
        "cm_service.port=20049",
        "rpcrdma.type=nomsg rpcrdma_read.rkey=1 rpcrdma_read.len=16",
        "rpcrdma.type=nomsg rpcrdma_reply.segments=0",
    ],
];

fn seeds() -> Vec<Vec<u8>> {
    let (client, server) = ("ip.src=10.0.0.1 ip.dst=10.0.0.2", "ip.src=10.0.0.2 ip.dst=10.0.0.1");
    let mut seeds = Vec::new();
    for (head, [request, command, completion]) in (0..).zip(SEEDS) {
        // SDP has a service ID of its own, and no room for the RDMA CM's header.
        let port = if request.contains("sdp") { "" } else { "cm_service.port=1" };
        let frames = catalogue::build(&format!(
            "cm-req {client} {port} {request}\n\
             cm-rep {server} cm_rep.remote_comm_id=1\n\
             rc-send {client} {command}\n\
             rc-ack {server}\n\
             rc-read-request {server} reth.rkey=1 reth.len=16\n\
             rc-read-response {client} payload=count:16\n\
             rc-write {server} bth.psn=1 reth.rkey=1 payload=count:16\n\
             rc-send {server} bth.psn=2 {completion}\n\
             rc-ack {client} bth.psn=2"
        ));
        seeds.extend([0, 2].map(|skipped| input::encode(&[head], frames.iter().skip(skipped))));
    }
    seeds
}

fn check(data: &[u8]) {
    let (head, frames) = input::decode(data);
    let protocol = head
        .first()
        .and_then(|index| Protocol::ALL.get(usize::from(*index)))
        .copied()
        .unwrap_or(Protocol::Nfs);

    let mut dissector = Dissector::new().assuming(protocol);
    for frame in frames.iter() {
        let (plain, mut packet) = (Packet::new(frame), Packet::new(frame));
        dissector.read(&mut packet);
        assert_eq!(
            (packet.stop(), packet.icrc(), packet.payload()),
            (plain.stop(), plain.icrc(), plain.payload())
        );
        invariants::assert_prints(&packet);
        invariants::assert_rebuilds(&packet);
    }

    let checked = ibraw_check::Report::with(
        Checker::new().with_upper_layer(StorageRules::new()),
        frames.iter(),
    );
    let (above, below): (Vec<_>, Vec<_>) = (checked.findings.into_iter())
        .partition(|finding| matches!(finding.rule, Rule::IoError | Rule::StaleRkey));
    assert_eq!(below, ibraw_check::Report::of(frames.iter()).findings, "another rule is changed");
    assert!(above.iter().all(|finding| !finding.message.contains(char::is_control)));

    let report = Report::with(Tracker::new().assuming(protocol).keeping_data(), frames.iter());
    for io in &report.ios {
        let (mut text, mut json) = (String::new(), String::new());
        io.push_text(&mut text);
        io.push_json(&mut json, None);
        assert!(!text.contains(char::is_control), "{text:?}");
        serde_json::from_str::<serde_json::Value>(&json).unwrap();
        assert!(io.data.end() <= io.bytes, "data beyond the command's length");
        assert!(
            io.ok != Some(true) || io.holes == io.data.unkept(io.bytes),
            "a hole is not reported"
        );
    }
    for summary in &report.summaries {
        let mut json = String::new();
        summary.push_json(&mut json);
        serde_json::from_str::<serde_json::Value>(&json).unwrap();
        assert!(
            !summary.to_string().contains(|letter: char| letter.is_control() && letter != '\n')
        );
    }
    let listed: u64 = report.summaries.iter().map(|summary| summary.commands).sum();
    assert_eq!(listed, report.ios.len() as u64, "the totals differ from the lines");
}
