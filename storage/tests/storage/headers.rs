//! The headers in single frames, and in the frame language.

use ibraw_packets::language::{self, describe};
use ibraw_packets::layout::Layout;
use ibraw_packets::mad::CmReq;
use ibraw_packets::storage::{Protocol, Service};
use ibraw_packets::{Filter, Packet, render};
use ibraw_storage::Dissector;

use crate::{RECORDINGS, recording};

fn payload(line: &str) -> Vec<u8> {
    let frames = language::build(line).unwrap_or_else(|error| panic!("{line}: {error}"));
    frames.iter().flat_map(|frame| Packet::new(frame).payload()).copied().collect()
}

#[test]
fn a_described_frame_names_its_headers_and_rebuilds_every_byte() {
    for ((name, protocol, _), other) in RECORDINGS.into_iter().zip(Protocol::ALL.iter().rev()) {
        let frames = recording(name);
        // The second reads the traffic as a protocol that it is not.
        for (mut dissector, skipped) in
            [(Dissector::new(), 0), (Dissector::new().assuming(*other), 150)]
        {
            for frame in frames.iter().skip(skipped).filter(|frame| frame.bytes.len() > 62) {
                let (plain, mut packet) = (Packet::new(frame), Packet::new(frame));
                dissector.read(&mut packet);
                assert_eq!(
                    (packet.kind(), packet.stop(), packet.payload()),
                    (plain.kind(), plain.stop(), plain.payload())
                );
                if packet.layers().count() == plain.layers().count() {
                    continue;
                }
                let line = describe(&packet);
                assert_eq!(
                    language::build(&line).unwrap().get(0).unwrap().bytes,
                    frame.bytes,
                    "{line}"
                );
                let is_send = line.starts_with("rc-send") && skipped == 0;
                let prefix = if protocol == Protocol::Nfs { "rpcrdma" } else { protocol.name() };
                assert!(
                    !is_send || line.contains(&format!(" {prefix}")) || line.contains(" iscsi"),
                    "{line}"
                );
            }
        }
    }
}

#[test]
fn composed_commands_are_those_that_linux_sent() {
    for (name, number, line) in [
        (
            "nvme-rdma",
            157,
            "nvme_rw.nlb=63 nvme_rw.slba=256 nvme.cid=0x1003 nvme_keyed_sgl.va=0xff2a81ef02f9e000 \
                            nvme_keyed_sgl.len=32768 nvme_keyed_sgl.rkey=0x249e nvme_keyed_sgl.type=keyed-invalidate",
        ),
        (
            "nvme-rdma",
            182,
            "nvme_cqe.sqhd=10 nvme_cqe.sqid=1 nvme_cqe.cid=0x2003 nvme_cqe.status=internal-error \
                            nvme_cqe.more=1 nvme_cqe.dnr=1",
        ),
        (
            "srp",
            193,
            "srp_cmd.data_in_fmt=direct srp_cmd.tag=0x0400000000000000 scsi_rw10.lba=32768 \
                      srp_direct.va=0xff2a81ef030a3000 srp_direct.rkey=0x96c4 srp_direct.len=512",
        ),
    ] {
        let frames = recording(name);
        assert_eq!(
            payload(&format!("rc-send {line}")),
            Packet::new(frames.get(number - 1).unwrap()).payload(),
            "{line}"
        );
    }
}

#[test]
fn every_storage_field_can_be_set_alone() {
    for layout in Layout::all().filter(|layout| layout.is_storage()) {
        layout.for_each_field(&mut |field| {
            let [zero, one] = if field.is_number() { ["0", "1"] } else { ["hex:00", "hex:01"] };
            if !matches!(field.field().shape, ibraw_packets::layout::Shape::Ipv6) {
                let [zero, one] =
                    [zero, one].map(|value| payload(&format!("rc-send {field}={value}")));
                let bits: u32 =
                    zero.iter().zip(&one).map(|(left, right)| (left ^ right).count_ones()).sum();
                assert_eq!((bits, zero.len()), (1, one.len()), "{field}");
            }
        });
    }
}

#[test]
fn headers_run_over_packets_and_keep_their_order_in_a_sweep() {
    let connect = "rc-send nvme_connect.qid=1 nvme_sgl.offset=0 nvme_connect_data.hostnqn=text:h payload=count:9";
    assert_eq!(payload(&format!("{connect} mtu=256")), payload(&format!("{connect} mtu=4096")));
    let compound = |offset| {
        format!("rc-send nfs4_op.opcode=read nfs4_read.offset={offset} nfs4_op.1.opcode=getfh")
    };
    assert_eq!(
        payload(&compound("1..2")),
        [payload(&compound("1")), payload(&compound("2"))].concat()
    );
}

#[test]
fn a_header_that_cannot_be_placed_is_refused() {
    for (line, cause) in [
        ("rc-ack nvme.cid=1", "has no nvme header"),
        ("smp nvme.cid=1", "has no nvme header"),
        ("rc-send nvme.cid=1 srp_cmd.tag=1", "nvme and srp_cmd belong to different protocols"),
        ("rc-send nvme.1.cid=1", "a message has one nvme header"),
        ("rc-send smb2.65535.message_id=1", "past the limit"),
        ("rc-send iscsi.itt=1 payload=zero:16M", "iscsi.data_len"),
        ("cm-req nvme_connect_data.cntlid=1", "1024"),
    ] {
        let error = language::build(line).unwrap_err().to_string();
        assert!(error.contains(cause), "{line}: {error}");
    }
}

#[test]
fn the_request_names_the_protocol() {
    for (words, protocol) in [
        ("cm_service.port=4421 nvme_cm_req.qid=3", Some(Protocol::Nvme)),
        ("cm_service.port=4420", None),
        ("cm_service.port=7174 payload=count:20", None),
        ("cm_req.service_id=0x0002c90300001234 srp_login_req.tag=1", Some(Protocol::Srp)),
        ("cm_req.service_id=0x0002c90300001234 payload=count:64", None),
        ("cm_service.port=3261 iser_cm.no_send_invalidate=1", Some(Protocol::Iser)),
        ("cm_service.port=2050 rpcrdma_cm.send_size=3", Some(Protocol::Nfs)),
        ("cm_service.port=5445", Some(Protocol::Smb)),
        ("cm_req.service_id=0x10016 sdp_hello.port=1", Some(Protocol::Sdp)),
        ("cm_req.service_id=0x10016", None),
    ] {
        let frames = language::build(&format!("cm-req {words}")).unwrap();
        let request = Packet::new(frames.get(0).unwrap()).header::<CmReq>().unwrap();
        assert_eq!(
            Service::of_request(request).map(|service| service.protocol),
            protocol,
            "{words}"
        );
    }
}

#[test]
fn summaries_and_filters_know_the_headers() {
    let (frames, mut dissector, mut summaries) =
        (recording("srp-login-reject"), Dissector::new(), String::new());
    for mut packet in frames.iter().map(Packet::new) {
        dissector.read(&mut packet);
        render::push_summary(&mut summaries, &packet, false);
    }
    assert!(summaries.contains(" channel-limit-reached"), "{summaries}");

    let (frames, filter) =
        (recording("nvme-rdma"), Filter::parse("nvme_cqe.status != success").unwrap());
    let passing = (1..)
        .zip(frames.iter())
        .filter(|(number, frame)| filter.matches(*number, &Packet::new(*frame)));
    assert_eq!(passing.map(|(number, _)| number).collect::<Vec<_>>(), [182]);
}
