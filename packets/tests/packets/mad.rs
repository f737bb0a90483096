//! Composing, dissecting and reassembling MADs. The interop suite judges the layouts themselves.

use ibraw_packets::crc::Verdict;
use ibraw_packets::headers::{Bth, Deth, Lrh};
use ibraw_packets::layout::Layout;
use ibraw_packets::mad::*;
use ibraw_packets::{Batch, Frame, Kind, Link, Packet, Record, Wire, language, render};
use proptest::prelude::*;

use crate::support::seeded;

#[track_caller]
fn build(text: &str) -> Batch {
    language::build(text).unwrap_or_else(|error| panic!("{text}: {error}"))
}

#[track_caller]
fn with_packet<T>(text: &str, inspect: impl FnOnce(&Packet<'_>) -> T) -> T {
    let frames = build(text);
    assert_eq!(frames.len(), 1, "{text}");
    inspect(&Packet::new(frames.get(0).unwrap()))
}

/// Requires the frame to hold each `name=value` of `expected`, as `decode --fields` prints it.
#[track_caller]
fn assert_fields(text: &str, expected: &str) {
    with_packet(text, |packet| {
        for (name, value) in expected.split_whitespace().filter_map(|it| it.split_once('=')) {
            let (header, field) = name.split_once('.').unwrap();
            let field = Layout::named(header).find_map(|layout| layout.field(field)).unwrap();
            let mut found = String::new();
            render::push_field(&mut found, field, packet.header_of(field).expect(name));
            assert_eq!(found, value, "{name} of {text}");
        }
    });
}

fn table(wire: &str, records: u16) -> Batch {
    let values: String = (0..records).map(|n| format!(" path_record.{n}.dlid={}", n + 1)).collect();
    build(&format!("sa wire={wire} mad.method=get-table-resp mad.attr=path-record{values}"))
}

fn dlids(packet: &Packet<'_>) -> Vec<u16> {
    packet.headers::<PathRecord>().map(PathRecord::dlid).collect()
}

/// Everything that a reassembler says about these frames: transfers, then faults.
fn reassemble<'a>(frames: impl IntoIterator<Item = Record<'a>>) -> (Vec<Transfer>, Vec<RmppFault>) {
    let mut reassembler = Reassembler::new();
    let (mut transfers, mut faults) = (Vec::new(), Vec::new());
    for (label, frame) in (1..).zip(frames) {
        match reassembler.push(&Packet::new(frame), label) {
            Ok(whole) => transfers.extend(whole),
            Err(broken) => faults.push(broken.fault),
        }
    }
    faults.extend(reassembler.finish().iter().map(|broken| broken.fault));
    (transfers, faults)
}

#[test]
fn every_kind_is_valid_bare_and_dissects_as_itself() {
    let kinds: Vec<_> = Kind::all().filter(|kind| matches!(kind, Kind::Mad(_))).collect();
    assert_eq!(kinds.len(), 17);
    for kind in kinds {
        with_packet(kind.name(), |packet| {
            assert_eq!((packet.kind(), packet.stop()), (kind, None));
            assert_eq!((packet.payload().len(), packet.icrc()), (MAD_SIZE, Some(Verdict::Ok)));
        });
    }
}

#[test]
fn kinds_imply_their_transport_and_common_header() {
    let gsi = "bth.dest_qp=0x1 deth.src_qp=0x1 deth.qkey=0x80010000";
    assert_fields("smp", "lrh.vl=15 bth.dest_qp=0x0 deth.src_qp=0x0 deth.qkey=0x0 mad.class=0x1");
    assert_fields("sa", &format!("{gsi} mad.class=0x3 mad.class_version=2 mad.method=0x1"));
    assert_fields("pma lrh.dlid=4", &format!("{gsi} lrh.vl=0 mad.class=0x4 mad.class_version=1"));
    assert_fields("cc", &format!("{gsi} mad.class=0x21 mad.class_version=2"));
    assert_fields("cm-rtu", &format!("{gsi} mad.class=0x7 mad.method=0x3 mad.attr=0x14"));
    assert_fields("mad vendor.oui=0x1405", "mad.class=0x30 vendor.oui=0x1405");
    assert_fields("mad port_counters.port_select=1", "mad.class=0x4 mad.attr=0x12");
}

#[test]
fn whatever_is_implied_can_be_made_wrong() {
    let wrong = "lrh.vl=3 lrh.dlid=9 deth.qkey=0x5 mad.class_version=9 dr_smp.hop_count=70 \
                 smp.dr_dlid=4 mad.base_version=2";
    assert_fields(&format!("dr-smp dr.path=0,1 {wrong}"), wrong);
    let wrong = "sa.component_mask=0x1 sa.attr_offset=3 rmpp.version=7";
    assert_fields(&format!("sa path_record.dlid=1 {wrong}"), wrong);
    with_packet("cm-rtu cm_rtu.local_comm_id=0x01020304 mad.attr=0x99", |packet| {
        assert_eq!(packet.get(Mad::ATTR), Some(Attribute(0x99)));
        assert_eq!(packet.data()[..4], [1, 2, 3, 4]);
    });
}

#[test]
fn a_path_implies_the_rest_of_a_directed_route() {
    let permissive = "lrh.dlid=65535 lrh.slid=65535 smp.dr_slid=65535 smp.dr_dlid=65535";
    assert_fields("dr-smp dr.path=0,1,3", &format!("{permissive} dr_smp.hop_count=2"));
    assert_fields("dr-smp dr.path=0", "dr_smp.hop_count=0 dr_smp.direction=0");
    assert_fields("dr-smp dr.path.4=7", "dr_smp.hop_count=4");
    with_packet("dr-smp mad.method=get-resp dr_smp.status=invalid-value", |packet| {
        let mad = packet.header::<Mad>().unwrap();
        assert_eq!((mad.status(), mad.outcome()), (Status(0x801c), Status::INVALID_VALUE));
    });
}

#[test]
fn a_field_implies_its_attribute() {
    assert_fields(
        "smp port_info.local_port_num=3",
        "mad.attr=0x15 mad.attr_mod=0x3 mad.method=0x1",
    );
    assert_fields("smp trap_128.lid=7", "mad.attr=0x2 mad.method=0x5 notice.trap_number=0x80");
    assert_fields(
        "sa trap_64.gid=ff12::1",
        "mad.method=0x6 notice.is_generic=1 trap_64.gid=ff12::1",
    );
    assert_fields("cc ca_log.entries.12.remote_lid=5", "mad.attr=0x13 congestion_log.log_type=0x2");
}

#[test]
fn a_requests_fields_give_its_component_mask() {
    for (fields, mask) in [
        ("path_record.slid=12 path_record.dlid=13", 0x30),
        ("path_record.service_id=0", 0x3),
        ("mc_member_record.mgid=ff12::1 mc_member_record.join_state=send-only", 0x1_0001),
        ("node_record.node_guid=1 node_record.description=x", 1 << 7 | 1 << 14),
        ("port_info_record.lid=1 port_info_record.port_info.lid=1", 1 | 1 << 5),
        ("service_record.data8=1,2 service_record.data64.1=3", 3 << 7 | 1 << 36),
        ("sdgid.0.gid=fe80::1 sdgid.2.gid=fe80::3", 3 << 19),
        ("mad.attr=node-record", 0u64),
    ] {
        assert_fields(&format!("sa {fields}"), &format!("sa.component_mask={mask:#x}"));
    }
    let counts = "multi_path_record.sgid_count=1 multi_path_record.dgid_count=2 rmpp.last=1";
    assert_fields("sa sdgid.2.gid=fe80::3", &format!("{counts} mad.method=0x14"));
}

#[test]
fn a_cm_request_takes_its_addresses_from_the_frame() {
    assert_fields(
        "cm-req ip.src=10.0.0.1 ip.dst=10.0.0.2 cm_service.port=7174",
        "cm_req.service_id=0x1061c06 cm_ipv4.src=10.0.0.1 cm_ipv4.dst=10.0.0.2 \
         cm_req.primary.remote_port_gid=::ffff:10.0.0.2 cm_req.primary.local_port_lid=65535",
    );
    assert_fields(
        "cm-sidr-req ip.dst=fd00::2 cm_service.port=1",
        "cm_sidr_req.service_id=0x1110001 cm_ipv6.dst=fd00::2",
    );
    assert_fields(
        "cm-req lrh.slid=3 lrh.dlid=4",
        "cm_req.primary.local_port_lid=3 cm_req.primary.remote_port_lid=4 cm_req.subnet_local=1",
    );
    assert_eq!(PortSpace::TCP.service_id(7174), 0x0106_1c06);
}

#[test]
fn the_payload_is_private_data_or_stands_for_the_attribute() {
    with_packet("cm-req cm_service.port=1 payload=text:hi", |packet| {
        assert_eq!(packet.get(CmReq::PRIVATE_DATA).unwrap()[CmIpv4::SIZE..][..3], *b"hi\0");
    });
    with_packet("cm-rej payload=text:no", |packet| {
        assert_eq!(packet.get(CmRej::PRIVATE_DATA).unwrap()[..3], *b"no\0");
    });
    assert_fields(
        "smp mad.attr=node-description payload=text:hi",
        "node_description.node_string=hi",
    );
    with_packet("smp led_info.led_mask=1 payload=text:x", |packet| {
        assert_eq!(packet.data()[0], b'x')
    });
}

#[test]
fn a_header_that_does_not_belong_names_the_right_kind_or_attribute() {
    for (text, hint) in [
        ("smp path_record.dlid=1", "use the kind sa"),
        ("sa mad.attr=node-info", "use the kind smp"),
        ("smp mad.attr=node-info,path-record", "use the kind sa"),
        ("cm-rep mad.attr=port-counters", "use the kind pma"),
        ("smp dr.path=0,1", "use the kind dr-smp"),
        ("sa node_info.node_guid=1", "use the kind smp or dr-smp"),
        ("cm-req cm_rep.local_qpn=1", "use the kind cm-rep"),
        ("pma vendor.oui=1", "mad.class=0x30"),
        ("mad mad.class=0x31 sa.sm_key=1", "use the kind sa"),
        ("smp mad.attr=node-info port_info.lid=1", "mad.attr=port-info"),
        ("sa path_record.dlid=1 link_record.to_lid=1", "mad.attr=link-record"),
        ("smp trap_128.lid=1 trap_144.lid=1", "the same bytes"),
        ("dr-smp payload=zero:65", "room for 64"),
        ("cm-rtu payload=zero:225", "room for 224"),
        ("mad vendor.oui=1 payload=zero:17M", "16777216"),
        ("sa sa.attr_offset=65535 path_record.60000.dlid=1", "16777216"),
    ] {
        let error = language::build(text).expect_err(text).to_string();
        assert!(error.contains(hint), "{text}: {error}");
    }
}

#[test]
fn another_classs_attribute_name_is_refused_where_it_stands() {
    for (text, name, kind) in [
        ("smp mad.attr=path-record", "path-record", "sa"),
        ("sa mad.attr=node-record,Port_Counters", "Port_Counters", "pma"),
        ("pma mad.attr=cm-req", "cm-req", "cm-req"),
    ] {
        let error = language::build(text).expect_err(text);
        assert_eq!(&text[error.span()], name);
        assert!(error.to_string().contains(&format!("use the kind {kind},")), "{error}");
    }
    for text in ["smp mad.attr=0x35", "mad mad.attr=path-record", "pma mad.attr=class-port-info"] {
        assert_eq!(build(text).len(), 1);
    }
}

#[test]
fn names_follow_the_class() {
    for (text, field, name) in [
        ("smp mad.attr=0x11", Mad::ATTR.path(), Some("node-info")),
        ("sa mad.attr=0x11", Mad::ATTR.path(), Some("node-record")),
        ("pma mad.attr=0x11", Mad::ATTR.path(), Some("port-samples-result")),
        ("cc mad.attr=0x11", Mad::ATTR.path(), Some("congestion-info")),
        ("mad mad.class=0x30 mad.attr=0x11", Mad::ATTR.path(), None),
        ("sa mad.method=0x12", Mad::METHOD.path(), Some("get-table")),
        ("pma mad.method=0x12", Mad::METHOD.path(), None),
        ("sa mad.status=0x300", Mad::STATUS.path(), Some("sa-no-records")),
        ("cc mad.status=0x300", Mad::STATUS.path(), None),
    ] {
        let found = with_packet(text, |packet| {
            let value = field.get(packet.header_of(field).unwrap()).unwrap();
            render::value_name(packet, field, value)
        });
        assert_eq!(found, name, "{text}");
    }
}

#[test]
fn a_status_is_explained_part_by_part() {
    let explain = |status, class| Status(status).explain(class).to_string();
    assert_eq!(explain(0x8000, Class::DR_SMP), "ok (success)");
    assert!(explain(0x0601, Class::SA).starts_with("busy (the agent"));
    assert!(explain(0x0601, Class::SA).contains("), sa-insufficient-components ("));
    assert_eq!(explain(0x0600, Class::PMA), "0x0600 (not defined for class pma)");
}

#[test]
fn summaries_say_what_is_asked_and_answered() {
    for (text, end) in [
        ("dr-smp dr.path=0,1,3 mad.tid=5", "get node-info tid 0x5 path 0,1,3"),
        ("sa path_record.dlid=13", "get path-record tid 0x0 dlid 13"),
        ("sa mad.method=get-resp mad.attr=0x35 mad.status=0x300", "status sa-no-records"),
        ("sa path_record.1.dlid=2", "get-table-resp path-record tid 0x0, 2 records"),
        ("sa rmpp.type=ack rmpp.segment=4", "rmpp ack 4 window 5"),
        ("smp mad.method=get-resp node_description.node_string=a%1b[2J", "\"a%1b[2J\""),
        ("cm-rej cm_rej.reason=8", "reason invalid-service-id"),
        ("mad vendor.oui=0x1405 mad.attr=0x11", "class 0x30 oui 0x1405 get attr 0x11 tid 0x0"),
    ] {
        let mut line = String::new();
        with_packet(text, |packet| render::push_summary(&mut line, packet, false));
        assert!(line.ends_with(end), "{text}: {line}");
    }
}

#[test]
fn a_table_is_split_as_rmpp_prescribes() {
    let frames = table("ib", 7);
    let headers: Vec<_> = (frames.iter().map(Packet::new))
        .map(|packet| *packet.header::<Rmpp>().unwrap())
        .map(|rmpp| (rmpp.segment(), rmpp.first(), rmpp.last(), rmpp.payload_length()))
        .collect();
    // Seven records of 64 bytes, 200 to a segment, and 20 bytes of SA header in each.
    assert_eq!(headers, [(1, true, false, 508), (2, false, false, 0), (3, false, true, 68)]);
    assert_eq!(dlids(&Packet::new(frames.get(0).unwrap())), [1, 2, 3]);
    assert_eq!(dlids(&Packet::new(frames.get(1).unwrap())), []);
}

#[test]
fn a_table_of_any_length_reassembles_into_one_valid_packet() {
    for wire in ["ib", "roce1", "roce2"] {
        for records in [0, 1, 3, 4, 25, 200, 1100] {
            let frames = table(wire, records);
            let (transfers, faults) = reassemble(frames.iter());
            assert_eq!((transfers.len(), faults), (1, vec![]), "{wire} {records}");
            let packet = transfers[0].packet();
            assert_eq!(dlids(&packet), (1..=records).collect::<Vec<_>>(), "{wire} {records}");
            assert_eq!((packet.icrc(), packet.stop()), (Some(Verdict::Ok), None));
            assert_ne!(packet.vcrc(), Some(Verdict::Bad));
            assert_eq!(packet.payload(), transfers[0].mad());
            let again: Vec<_> = split_transfer(transfers[0].mad()).unwrap().collect();
            assert!(frames.iter().map(|frame| Packet::new(frame).payload()).eq(&again));
        }
    }
}

#[test]
fn a_table_can_outgrow_one_run_of_headers() {
    let frames = build("sa mad.method=get-table-resp mad.attr=link-record payload=count:560000");
    let (transfers, _) = reassemble(frames.iter());
    assert_eq!(transfers[0].packet().headers::<LinkRecord>().count(), 70_000);
}

#[test]
fn a_table_without_rmpp_lengths_ends_at_its_last_record() {
    let text = "sa path_record.0.dlid=1 path_record.1.dlid=2 rmpp.type=none rmpp.active=1";
    assert_eq!(with_packet(text, dlids), [1, 2]);
}

#[test]
fn a_mad_that_the_kernel_joined_dissects_whole() {
    let frames = table("roce2", 7);
    let mut mad = reassemble(frames.iter()).0[0].mad().to_vec();
    // Linux leaves the first segment's RMPP header in place.
    mad[..Class::SA.header_size()]
        .copy_from_slice(&Packet::new(frames.get(0).unwrap()).payload()[..Class::SA.header_size()]);
    let send = Frame::new(Kind::named("ud-send-only").unwrap()).set(Bth::DEST_QP, GSI_QP);
    let frame = send.payload(&mad[..]).to_vec().unwrap();
    assert_eq!(dlids(&Packet::from_bytes(Link::ETHERNET, &frame)), [1, 2, 3, 4, 5, 6, 7]);
    assert_eq!(reassemble([Record::new(Link::ETHERNET, &frame)]).0[0].segments(), 1);
}

#[test]
fn segments_may_come_late_twice_and_among_others() {
    let (ours, other) = (table("ib", 10), build("mad vendor.oui=1 payload=count:300"));
    let order = [2, 0, 0, 3, 2].map(|index| ours.get(index).unwrap());
    let late = [1, 3].map(|index| ours.get(index).unwrap());
    let (transfers, faults) = reassemble(order.into_iter().chain(other.iter()).chain(late));
    assert_eq!((transfers.len(), faults), (2, vec![]));
    assert!(transfers[0].mad()[40..].iter().copied().eq((0..300).map(|byte| byte as u8)));
    assert_eq!(dlids(&transfers[1].packet()).len(), 10);
}

#[test]
fn a_broken_transfer_is_named() {
    let first = "sa rmpp.type=data rmpp.last=0 rmpp.payload_length=300";
    let later = "sa rmpp.type=data rmpp.first=0 rmpp.segment";
    let back = "ip.src=192.0.2.2 ip.dst=192.0.2.1 mad.method=get-resp";
    for (text, message) in [
        ("sa rmpp.type=data rmpp.version=2".to_owned(), "rmpp.version is 2"),
        ("sa rmpp.type=9".to_owned(), "rmpp.type is 0x9"),
        ("sa rmpp.type=ack rmpp.status=1".to_owned(), "only a STOP or an ABORT"),
        ("sa rmpp.type=ack rmpp.segment=5 rmpp.new_window_last=4".to_owned(), "window"),
        ("sa rmpp.type=data rmpp.segment=2".to_owned(), "segment 2 is out of step"),
        ("sa rmpp.type=data rmpp.payload_length=221".to_owned(), "payload_length 221"),
        ("sa rmpp.type=data rmpp.payload_length=19".to_owned(), "payload_length 19"),
        (first.to_owned(), "segment 2 is missing"),
        (format!("{later}=2"), "segment 1 is missing"),
        (format!("{first}\n{later}=2"), "announces 300 bytes, and the segments hold 240"),
        (format!("{first}\n{first} payload=text:x"), "segment 1 came again"),
        (format!("{later}=4 rmpp.last=0\n{later}=3"), "segment 4 lies beyond"),
        (format!("{later}=4000000000"), "limit of 16777216 bytes"),
        (format!("{first} truncate=200 orig_len=322"), "lacks the end of segment 1"),
        (format!("{first}\nsa {back} rmpp.type=abort rmpp.status=126"), "abort: too-many-retries"),
    ] {
        let (transfers, faults) = reassemble(build(&text).iter());
        assert_eq!((transfers.len(), faults.len()), (0, 1), "{text}: {faults:?}");
        assert!(faults[0].to_string().contains(message), "{text}: {}", faults[0]);
    }
}

#[test]
fn a_transfer_is_joined_though_its_ip_version_is_wrong() {
    for carrier in ["inner=ip", "link=sll", "vxlan.vni=5"] {
        for ip in ["ip.version=6", "ip.version=0", "ip.dst=fd00::2 ip.version=4"] {
            let (transfers, _) = reassemble(table(&format!("roce2 {carrier} {ip}"), 5).iter());
            assert_eq!(dlids(&transfers[0].packet()), [1, 2, 3, 4, 5], "{carrier} {ip}");
        }
    }
}

#[test]
fn the_oldest_of_too_many_open_transfers_is_dropped_by_name() {
    let frames = build(&format!("sa rmpp.type=data rmpp.last=0 mad.tid=0..{MAX_OPEN_TRANSFERS}"));
    let mut reassembler = Reassembler::new();
    let push = |(label, frame)| reassembler.push(&Packet::new(frame), label).err();
    let broken: Vec<_> = (1..).zip(frames.iter()).filter_map(push).collect();
    assert_eq!((broken.len(), broken[0].tid, broken[0].fault), (1, 0, RmppFault::Dropped));
    assert_eq!(reassembler.finish().len(), MAX_OPEN_TRANSFERS);
}

#[test]
fn the_largest_transfer_is_dropped_when_too_much_is_held() {
    let mut frame =
        build("sa rmpp.type=data rmpp.first=0 rmpp.last=0").get(0).unwrap().bytes.to_vec();
    let at = Packet::from_bytes(Link::ETHERNET, &frame).layer(Mad::LAYOUT, 0).unwrap().offset;
    let mut reassembler = Reassembler::new();
    let per_segment = MAD_SIZE - Class::SA.header_size();
    let dropped_at = (0..).take(MAX_HELD_BYTES).find(|count: &u32| {
        Mad::view_mut(&mut frame[at..]).unwrap().set_tid((count % 3).into());
        Rmpp::view_mut(&mut frame[at + Mad::SIZE..]).unwrap().set_segment(2 + count / 3);
        let outcome = reassembler.push(&Packet::from_bytes(Link::ETHERNET, &frame), 0);
        outcome.is_err_and(|broken| broken.fault == RmppFault::Dropped)
    });
    assert_eq!(dropped_at, Some((MAX_HELD_BYTES / per_segment) as u32));
}

#[test]
fn ip_groups_map_to_gids() {
    let (ipoib, cm) = (GroupMapping::ipoib(0), GroupMapping::rdma_cm(0x7fff).with_scope(5));
    for (mapping, group, mgid) in [
        (ipoib, "224.0.0.2", "ff12:401b:8000::2"),
        (ipoib, "ff02::2", "ff12:601b:8000::2"),
        (ipoib, "255.255.255.255", "ff12:401b:8000::ffff:ffff"),
        (cm, "239.255.0.1", "ff15:4001:ffff::fff:1"),
        (cm, "ff05:1:2:3:4:5:6:7", "ff15:6001:ffff:3:4:5:6:7"),
    ] {
        assert_eq!(mapping.mgid(group.parse().unwrap()).to_string(), mgid);
    }
}

/// Any bytes, under a header of a known class and mostly a known attribute.
fn any_mad() -> impl Strategy<Value = Vec<u8>> {
    let classes = prop::sample::select(vec![0x01, 0x81, 0x03, 0x04, 0x06, 0x07, 0x09, 0x21, 0x30]);
    let methods = prop::sample::select(vec![0x01, 0x03, 0x05, 0x14, 0x81, 0x92]);
    let byte = prop_oneof![4 => Just(0), 2 => 0..9u8, 1 => any::<u8>()];
    (classes, methods, 0..0x40u16, prop::collection::vec(byte, MAD_SIZE)).prop_map(
        |(class, method, attribute, mut bytes)| {
            let mad = Mad::view_mut(&mut bytes).unwrap();
            mad.set_class(Class(class));
            mad.set_method(Method(method));
            mad.set_attr(Attribute(attribute));
            bytes
        },
    )
}

fn datagram(mad: &[u8]) -> Vec<u8> {
    let send = Frame::new(Kind::named("ud-send-only").unwrap()).wire(Wire::Ib);
    send.set(Lrh::DLID, 7)
        .set(Bth::DEST_QP, GSI_QP)
        .set(Deth::QKEY, 1)
        .payload(mad)
        .to_vec()
        .unwrap()
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn any_mad_is_rebuilt_from_its_kind_and_fields(mad in any_mad()) {
        let frame = datagram(&mad);
        let packet = Packet::from_bytes(Link::INFINIBAND, &frame);
        let line = language::describe(&packet);
        prop_assert_eq!(line.split(' ').next(), Some(packet.kind().name()));
        let rebuilt = build(&line);
        prop_assert_eq!(rebuilt.get(0).unwrap().bytes, &frame[..], "{}", line);
    }

    #[test]
    fn a_mad_of_any_length_stays_within_its_frame(mad in any_mad(), len in 0..600usize) {
        let frame = datagram(&mad.into_iter().cycle().take(len).collect::<Vec<_>>());
        let packet = Packet::from_bytes(Link::INFINIBAND, &frame);
        let end = Lrh::SIZE + Bth::SIZE + Deth::SIZE + len;
        prop_assert!(packet.layers().all(|layer| layer.offset + layer.bytes.len() <= end));
        let mut summary = String::new();
        render::push_summary(&mut summary, &packet, false);
        prop_assert!(summary.bytes().all(|byte| (b' '..=b'~').contains(&byte)));
        let (transfers, faults) = reassemble([packet.record()]);
        prop_assert!(transfers.len() + faults.len() <= 1);
    }
}
