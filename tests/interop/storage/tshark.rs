//! Field by field against tshark: on the recordings, and on frames that ibraw composes.

use std::collections::BTreeSet;
use std::path::Path;

use ibraw_packets::layout::{Layout, Shape};
use ibraw_tests::{Run, command, ibraw, repository};

const NVME: &str = "
    nvme_cm_req: recfmt=nvme-rdma.cm.req.recfmt qid=nvme-rdma.cm.req.qid hrqsize=nvme-rdma.cm.req.hrqsize
        cntlid=nvme-rdma.cm.req.cntlid
    nvme_cm_rep: recfmt=nvme-rdma.cm.rsp.recfmt crqsize=nvme-rdma.cm.rsp.crqsize
    nvme: opcode=nvme.cmd.opc psdt=nvme.cmd.psdt fuse=nvme.cmd.fuse_op cid=nvme.cmd.cid nsid=nvme.cmd.nsid mptr=nvme.cmd.mptr
    nvme_admin: opcode=nvme.cmd.opc cid=nvme.cmd.cid nsid=nvme.cmd.nsid
    nvme_fabrics: opcode=nvme.fabrics.cmd.opc cid=nvme.fabrics.cmd.cid fctype=nvme.fabrics.cmd.fctype
    nvme_keyed_sgl: va=nvme.cmd.sgl1.addr len=nvme.cmd.sgl1.len rkey=nvme.cmd.sgl1.key
    nvme_sgl: offset=nvme.cmd.sgl1.addr len=nvme.cmd.sgl1.len
    nvme_rw: slba=nvme.cmd.slba nlb=nvme.cmd.nlb reftag=nvme.cmd.eilbrt apptag=nvme.cmd.elbat appmask=nvme.cmd.elbatm
    nvme_connect: recfmt=nvme.fabrics.cmd.connect.recfmt qid=nvme.fabrics.cmd.connect.qid
        sqsize=nvme.fabrics.cmd.connect.sqsize kato=nvme.fabrics.cmd.connect.kato
    nvme_property: offset=nvme.fabrics.cmd.prop_get_set.offset
    nvme_identify: cns=nvme.cmd.identify.dword10.cns cntid=nvme.cmd.identify.dword10.cntid
    nvme_log: lid=nvme.cmd.get_logpage.dword10.id numd=nvme.cmd.get_logpage.numd offset=nvme.cmd.get_logpage.lpo
    nvme_features: fid=nvme.cmd.set_features.dword10.fid
    nvme_cqe: sqhd=nvme.cqe.sqhd sqid=nvme.cqe.sqid cid=nvme.cqe.cid status=nvme.cqe.status.sc crd=nvme.cqe.status.crd
        more=nvme.cqe.status.m dnr=nvme.cqe.status.dnr phase=nvme.cqe.status.p";

const ISER: &str = "
    iser: opcode=iser.flags.opcode write_valid=iser.flags.wsv read_valid=iser.flags.rsv write_stag=iser.write_stag
        write_va=iser.write_base_offset read_stag=iser.read_stag read_va=iser.read_base_offset
    iscsi_cmd: opcode=iscsi.opcode immediate=iscsi.I final=iscsi.scsicommand.F read=iscsi.scsicommand.R
        write=iscsi.scsicommand.W attr=iscsi.scsicommand.attr ahs_len=iscsi.totalahslength data_len=iscsi.datasegmentlength
        itt=iscsi.initiatortasktag transfer_len=iscsi.scsicommand.expecteddatatransferlength cmd_sn=iscsi.cmdsn
        exp_stat_sn=iscsi.expstatsn
    iscsi_rsp: opcode=iscsi.opcode overflow=iscsi.scsiresponse.O underflow=iscsi.scsiresponse.U
        read_overflow=iscsi.scsiresponse.o read_underflow=iscsi.scsiresponse.u response=iscsi.scsiresponse.response
        status=iscsi.scsiresponse.status data_len=iscsi.datasegmentlength itt=iscsi.initiatortasktag stat_sn=iscsi.statsn
        exp_cmd_sn=iscsi.expcmdsn max_cmd_sn=iscsi.maxcmdsn exp_data_sn=iscsi.expdatasn
        read_residual=iscsi.scsiresponse.bidireadresidualcount residual=iscsi.scsiresponse.residualcount
    iscsi_sense: len=iscsi.scsiresponse.senselength
    iscsi_login: opcode=iscsi.opcode transit=iscsi.login.T continues=iscsi.login.C csg=iscsi.login.csg nsg=iscsi.login.nsg
        data_len=iscsi.datasegmentlength tsih=iscsi.tsih itt=iscsi.initiatortasktag status=iscsi.login.status
    iscsi: opcode=iscsi.opcode itt=iscsi.initiatortasktag response=iscsi.logout.response max_cmd_sn=iscsi.maxcmdsn
    scsi: opcode=scsi_sbc.opcode
    scsi_rw10: opcode=scsi_sbc.opcode lba=scsi_sbc.rdwr10.lba blocks=scsi_sbc.rdwr10.xferlen group=scsi_sbc.group
    scsi_inquiry: page=scsi.inquiry.evpd.pagecode allocation_len=scsi.cdb.alloclen16
    scsi_sense: response_code=scsi.sns.errtype key=scsi.sns.key information=scsi.sns.info additional_len=scsi.sns.addlen
        asc=scsi.sns.asc ascq=scsi.sns.ascq fru=scsi.sns.fru";

const RPC: &str = "
    rpcrdma: xid=rpcordma.xid version=rpcordma.version credits=rpcordma.flow_control type=rpcordma.msg_type
    rpcrdma_read: position=rpcordma.position rkey=rpcordma.rdma_handle len=rpcordma.rdma_length va=rpcordma.rdma_offset
    rpcrdma_write: segments=rpcordma.segment_count
    rpcrdma_segment: rkey=rpcordma.rdma_handle len=rpcordma.rdma_length va=rpcordma.rdma_offset
    rpcrdma_reply: segments=rpcordma.segment_count
    rpcrdma_reply_segment: rkey=rpcordma.rdma_handle len=rpcordma.rdma_length va=rpcordma.rdma_offset
    rpc_call: xid=rpc.xid type=rpc.msgtyp rpc_version=rpc.version program=rpc.program version=rpc.programversion
    rpc_cred: flavor=rpc.auth.flavor len=rpc.auth.length
    rpc_reply: xid=rpc.xid denied=rpc.replystat
    rpc_accept: status=rpc.state_accept
    nfs_fh: len=nfs.fh.length";

const NFS3: &str = "
    nfs3: procedure=nfs.procedure_v3
    nfs3_range: offset=nfs.offset3 count=nfs.count3
    nfs3_write: stable=nfs.write.stable len=nfs.count3
    nfs_reply: status=nfs.status3";

const NFS4: &str = "
    nfs4_compound: minor_version=nfs.minorversion operations=nfs.ops.count
    nfs4_op: opcode=nfs.opcode
    nfs4_read: offset=nfs.offset4 count=nfs.count4
    nfs4_write: offset=nfs.offset4 stable=nfs.stable_how4 len=nfs.write.data_length
    nfs_reply: status=nfs.nfsstat4
    nfs4_results: count=nfs.ops.count
    nfs4_result: opcode=nfs.opcode status=nfs.nfsstat4
    nfs_read_result: eof=nfs.eof len=nfs.read.data_length
    nfs_write_result: count=nfs.count4 committed=nfs.stable_how4";

const SMB: &str = "
    smbd_negotiate_req: min_version=smb_direct.version.min max_version=smb_direct.version.max
        credits_requested=smb_direct.credits.requested preferred_send_size=smb_direct.preferred_send_size
        max_receive_size=smb_direct.max_receive_size max_fragmented_size=smb_direct.max_fragmented_size
    smbd_negotiate_rsp: negotiated_version=smb_direct.version.negotiated credits_granted=smb_direct.credits.granted
        status=smb_direct.status max_read_write_size=smb_direct.max_read_write_size
        max_fragmented_size=smb_direct.max_fragmented_size
    smbd: credits_requested=smb_direct.credits.requested credits_granted=smb_direct.credits.granted flags=smb_direct.flags
        remaining_len=smb_direct.remaining_length data_offset=smb_direct.data_offset data_len=smb_direct.data_length
    smb2: protocol_id=smb2.protocol_id structure_size=smb2.header_len credit_charge=smb2.credit.charge status=smb2.nt_status
        command=smb2.cmd response=smb2.flags.response is_async=smb2.flags.async related=smb2.flags.chained
        signed=smb2.flags.signature next_command=smb2.chain_offset message_id=smb2.msg_id process_id=smb2.pid
        tree_id=smb2.tid session_id=smb2.sesid
    smb2_create: oplock_level=smb2.create.oplock impersonation_level=smb2.impersonation.level
        disposition=smb2.create.disposition name_offset=smb2.olb.offset name_len=smb2.olb.length
    smb2_read: len=smb2.read_length offset=smb2.file_offset minimum_count=smb2.min_count channel=smb2.channel
        remaining_bytes=smb2.remaining_bytes
    smb2_write: data_offset=smb2.data_offset len=smb2.write_length offset=smb2.file_offset channel=smb2.channel
        remaining_bytes=smb2.remaining_bytes
    smb2_read_rsp: data_offset=smb2.olb.offset len=smb2.olb.length remaining_bytes=smb2.read_remaining
    smb2_write_rsp: count=smb2.write.count
    smbd_buffer: va=smb2.buffer_descriptor.offset rkey=smb2.buffer_descriptor.token len=smb2.buffer_descriptor.length";

const SDP: &str = "
    sdp: mid=infiniband_sdp.bsdh.mid flags=infiniband_sdp.bsdh.flags bufs=infiniband_sdp.bsdh.bufs len=infiniband_sdp.bsdh.len
        mseq=infiniband_sdp.bsdh.mseq mseq_ack=infiniband_sdp.bsdh.mseqack
    sdp_hello: major_version=infiniband_sdp.hh.majv minor_version=infiniband_sdp.hh.minv ip_version=infiniband_sdp.hh.ipv
        capabilities=infiniband_sdp.hh.cap max_adverts=infiniband_sdp.hh.maxadverts
        desired_remote_receive_size=infiniband_sdp.hh.desremrcvsz local_receive_size=infiniband_sdp.hh.localrcvsz
        port=infiniband_sdp.hh.localport src=infiniband_sdp.hh.src_ip dst=infiniband_sdp.hh.dst_ip";

/// The pairs of a table: our header, our field, and tshark's field.
fn pairs(table: &str) -> Vec<(&str, &str, &str)> {
    let mut header = "";
    let pair = |word: &'_ str| word.split_once('=').is_some();
    let words = table.split_whitespace().filter_map(|word| {
        header = if pair(word) { header } else { word.trim_end_matches(':') };
        word.split_once('=').map(|(ours, theirs)| (header, ours, theirs))
    });
    words.collect()
}

fn number(text: &str) -> String {
    let hex = text.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
    hex.map_or(text.to_owned(), |number| number.to_string())
}

/// tshark prints one opcode as bytes, and adds one to NVMe's count of blocks.
fn their_value(field: &str, text: &str) -> String {
    match field {
        "nvme.fabrics.cmd.opc" => number(&format!("0x{text}")),
        "nvme.cmd.nlb" => (number(text).parse::<u32>().unwrap() - 1).to_string(),
        _ => number(text),
    }
}

/// A field's values in one frame of `decode`'s JSON: one for each repeat of its header.
fn our_values(frame: &serde_json::Value, header: &str, field: &str) -> Vec<String> {
    let repeats = frame[header].as_array().cloned().unwrap_or_else(|| vec![frame[header].clone()]);
    let values = repeats.iter().filter_map(|one| one.get(field).or(one["segment"].get(field)));
    values.map(|value| number(value.to_string().trim_matches('"'))).collect()
}

/// Wherever both decode a field, tshark must have our values in our order. Its own list can be
/// longer, since it gives one name to several headers' fields. Each pair must meet at least once.
fn compare(file: &Path, table: &str) {
    let pairs = pairs(table);
    let names: Vec<_> =
        pairs.iter().map(|pair| pair.2).collect::<BTreeSet<_>>().into_iter().collect();
    let mut tshark = command("tshark");
    // Only a second pass knows the protocol of a REQ's private data.
    let theirs = tshark
        .words("-2 -n -T fields -r")
        .arg(file)
        .args(names.iter().flat_map(|name| ["-e", name]))
        .run();
    let ours = command(ibraw()).words("decode --format json").arg(file).run();
    let (mut unmet, mut wrong) = (BTreeSet::from_iter(&pairs), BTreeSet::new());
    for (frame, row) in ours.lines().zip(theirs.lines()) {
        let (frame, row): (serde_json::Value, Vec<_>) =
            (serde_json::from_str(frame).unwrap(), row.split('\t').collect());
        for pair @ (header, field, name) in &pairs {
            let (own, cell) =
                (our_values(&frame, header, field), row[names.binary_search(name).unwrap()]);
            if !own.is_empty() && !cell.is_empty() {
                unmet.remove(pair);
                let mut listed = cell.split(',').map(|text| their_value(name, text));
                if !own.iter().all(|value| listed.any(|other| other == *value)) {
                    wrong.insert(format!(
                        "{header}.{field} in frame {}: {own:?}, tshark {cell}",
                        frame["frame"]
                    ));
                }
            }
        }
    }
    assert!(wrong.is_empty() && unmet.is_empty(), "differ: {wrong:#?}\nnever compared: {unmet:?}");
}

#[test]
fn the_recordings_agree() {
    let (nfs3, nfs4) = ([RPC, NFS3].concat(), [RPC, NFS4].concat());
    let tables = [
        ("nvme-rdma", NVME),
        ("iser", ISER),
        ("nfs3-rdma", &nfs3),
        ("nfs4-rdma", &nfs4),
        ("smb-direct", SMB),
    ];
    std::thread::scope(|scope| {
        for (name, table) in tables {
            scope.spawn(move || {
                compare(
                    &repository().join(format!("tests/captures/storage/{name}.pcap.zst")),
                    table,
                )
            });
        }
    });
}

/// Composes a connection whose client sends `lines`, and compares that.
fn compare_composed(request: &str, reply: &str, lines: &[&str], table: &str) {
    let (client, server) = ("ip.src=10.0.0.1 ip.dst=10.0.0.2", "ip.src=10.0.0.2 ip.dst=10.0.0.1");
    let mut text = format!(
        "cm-req {client} cm_req.local_qpn=0x11 {request}\n\
         cm-rep {server} cm_rep.local_comm_id=2 cm_rep.remote_comm_id=1 cm_rep.local_qpn=0x22 {reply}\n\
         cm-rtu {client} cm_rtu.local_comm_id=1 cm_rtu.remote_comm_id=2\n"
    );
    text.extend(
        (0..)
            .zip(lines)
            .map(|(psn, line)| format!("rc-send {client} bth.dest_qp=0x22 bth.psn={psn} {line}\n")),
    );
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("frames.ibr"), text).unwrap();
    command(ibraw()).words("send -f frames.ibr -w frames.pcap").current_dir(&folder).run();
    compare(&folder.path().join("frames.pcap"), table);
}

#[test]
fn composed_sdp_agrees() {
    let hello = "cm_req.service_id=0x11234 sdp.bufs=63 sdp_hello.minor_version=1 sdp_hello.capabilities=3 \
                 sdp_hello.max_adverts=5 sdp_hello.desired_remote_receive_size=70000 sdp_hello.local_receive_size=80000 \
                 sdp_hello.port=4321 sdp_hello.src=fd00::1 sdp_hello.dst=fd00::2";
    let lines = [
        "sdp.flags=4 sdp.bufs=300 sdp.mseq=0x10203 sdp.mseq_ack=0x40506 payload=count:90",
        "sdp.mid=disconn",
    ];
    compare_composed(hello, "sdp_hello_ack.receive_size=9000", &lines, SDP);
}

#[test]
fn composed_scsi_commands_agree() {
    let lines = [
        "iscsi_cmd.itt=1 scsi_rw6.lba=0x12345 scsi_rw6.blocks=7",
        "iscsi_cmd.itt=2 scsi_rw12.lba=0x1234567 scsi_rw12.blocks=70000",
        "iscsi_cmd.itt=3 scsi_rw16.lba=0x1234567 scsi_rw16.blocks=70000 scsi_rw16.group=3",
        "iscsi.opcode=data-out iscsi.itt=3 iscsi.ttt=9 iscsi.data_sn=2 iscsi.buffer_offset=8192 payload=count:16",
    ];
    let table = "
        scsi_rw6: lba=scsi_sbc.rdwr6.lba blocks=scsi_sbc.rdwr6.xferlen
        scsi_rw12: lba=scsi_sbc.rdwr10.lba blocks=scsi_sbc.rdwr12.xferlen
        scsi_rw16: blocks=scsi_sbc.rdwr12.xferlen group=scsi_sbc.group
        iscsi: ttt=iscsi.targettransfertag data_sn=iscsi.datasn buffer_offset=iscsi.bufferOffset data_len=iscsi.datasegmentlength";
    compare_composed("cm_service.port=3260 iser_cm.no_zero_based_va=1", "", &lines, table);
}

/// Where we have the name of RFC 8881 or 8276, and tshark 4.0 a shorter one, an older one or none.
const NAMED_OTHERWISE: [(&str, &str); 6] = [
    ("getdeviceinfo", "getdevinfo"),
    ("getdevicelist", "getdevlist"),
    ("want-delegation", "wantdeleg"),
    ("restorefh", "errreaddirnospc"),
    ("noxattr", ""),
    ("xattr2big", ""),
];

/// Our name of each value must be in tshark's, letter for letter.
#[test]
fn values_have_the_names_that_tshark_gives_them() {
    let listing = command("tshark").words("-G values").run();
    let letters =
        |name: &str| name.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "");
    let table = "nfs3: procedure=nfs.procedure_v3 nfs4_op: opcode=nfs.opcode nfs_reply: status=nfs.status \
                 smb2: status=smb2.nt_status";
    let mut wrong = Vec::new();
    for (header, field, theirs) in pairs(table) {
        let shape = Layout::named(header).next().unwrap().field(field).unwrap().field().shape;
        let Shape::Named(ours) = shape else { panic!("{header}.{field} has no names") };
        let rows = listing
            .lines()
            .filter_map(|line| line.strip_prefix(&format!("V\t{theirs}\t"))?.split_once('\t'));
        let rows: Vec<_> = rows.map(|(value, name)| (number(value), letters(name))).collect();
        for (name, value) in ours {
            let other = rows.iter().find(|row| row.0 == value.to_string());
            let theirs = other.map_or("", |row| &row.1);
            if !theirs.contains(&letters(name)) && !NAMED_OTHERWISE.contains(&(name, theirs)) {
                wrong.push(format!("{header}.{field} {value:#x}: {name}, tshark {other:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
