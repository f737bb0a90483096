//! The port against a stand-in for the kernel. The interop suite runs it against the real one.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use ibraw_packets::crc::Verdict;
use ibraw_packets::headers::{Deth, Lrh};
use ibraw_packets::mad::{Class, MAD_SIZE, Mad, Method, PathRecord, Reassembler, Rmpp};
use ibraw_packets::{Batch, Link, Packet, Record, Wire, language};

use super::abi::{MAX_AGENTS, MadAddr, RegAttr};
use super::agents::Agents;
use super::device::{Patience, Read, Umad};
use super::{Event, Listener, MadOptions, MadPort};
use crate::hca::{Gid, HcaPort, LinkLayer, PortState};
use crate::{ErrorKind, Options, Port};

/// The half of a TID that the kernel fills in.
const AGENT_TAG: u64 = 7 << 32;

#[derive(Default)]
struct Kernel {
    agents: Vec<Option<RegAttr>>,
    sent: Vec<(MadAddr, Vec<u8>, Patience)>,
    /// With no address, an expiry.
    incoming: VecDeque<(Option<MadAddr>, Vec<u8>)>,
}

#[derive(Clone, Default)]
struct StandIn {
    kernel: Arc<Mutex<Kernel>>,
    lent: Vec<u8>,
}

impl StandIn {
    fn kernel(&self) -> MutexGuard<'_, Kernel> {
        self.kernel.lock().unwrap()
    }

    /// Answers the message that was sent at `index`.
    fn answer(&self, index: usize, change: impl FnOnce(&mut Vec<u8>)) {
        let (addr, mut reply, _) = self.kernel().sent[index].clone();
        let header = Mad::view_mut(&mut reply).unwrap();
        header.set_method(header.method().response().unwrap());
        header.set_tid(header.tid() | AGENT_TAG);
        change(&mut reply);
        self.kernel().incoming.push_back((Some(addr), reply));
    }

    fn expire(&self, index: usize) {
        let start = self.kernel().sent[index].1[..Mad::SIZE].to_vec();
        self.kernel().incoming.push_back((None, start));
    }
}

impl Umad for StandIn {
    fn register(&mut self, attributes: RegAttr) -> io::Result<u32> {
        let agents = &mut self.kernel().agents;
        assert!(agents.iter().flatten().count() < MAX_AGENTS);
        agents.push(Some(attributes));
        Ok(agents.len() as u32 - 1)
    }

    fn unregister(&mut self, agent: u32) {
        self.kernel().agents[agent as usize] = None;
    }

    fn send(&mut self, _: u32, addr: MadAddr, mad: &[u8], patience: Patience) -> io::Result<()> {
        self.kernel().sent.push((addr, mad.to_vec(), patience));
        Ok(())
    }

    fn read(&mut self, wait: Duration) -> io::Result<Option<Read<'_>>> {
        let Some((addr, bytes)) = self.kernel().incoming.pop_front() else {
            std::thread::sleep(wait.min(Duration::from_millis(10)));
            return Ok(None);
        };
        self.lent = bytes;
        Ok(Some(addr.map_or(Read::Expired(&self.lent), |addr| Read::Message(addr, &self.lent))))
    }
}

fn open_on(port: HcaPort, change: impl FnOnce(&mut MadOptions)) -> (MadPort, StandIn) {
    let mut options = Options::endpoint();
    options.mad.timeout = Duration::from_secs(3600);
    change(&mut options.mad);
    let mut umad = StandIn::default();
    let agents = Agents::new(&mut umad, &options.mad).unwrap();
    let port = HcaPort { state: PortState::Active, pkeys: vec![0xffff, 0x8011], ..port };
    (MadPort::new(port, Box::new(umad.clone()), agents, &options), umad)
}

fn open(change: impl FnOnce(&mut MadOptions)) -> (MadPort, StandIn) {
    open_on(HcaPort { device: "mlx4_0".into(), number: 1, lid: 1, ..HcaPort::default() }, change)
}

fn open_roce() -> (MadPort, StandIn) {
    open_roce_with("")
}

fn open_roce_with(driver: &str) -> (MadPort, StandIn) {
    let entries = [
        ("2001:db8::1", Wire::Roce1),
        ("2001:db8::1", Wire::Roce2),
        ("::ffff:192.0.2.1", Wire::Roce2),
    ];
    let gids = (0..).zip(entries).map(|(index, (gid, wire))| Gid {
        index,
        gid: gid.parse().unwrap(),
        wire,
        interface: None,
    });
    let link_layer = LinkLayer::Ethernet;
    open_on(
        HcaPort {
            link_layer,
            driver: driver.to_owned(),
            gids: gids.collect(),
            ..HcaPort::default()
        },
        |_| (),
    )
}

fn frames(text: &str) -> Batch {
    language::build(text).unwrap()
}

fn posts(port: &mut MadPort, text: &str) -> bool {
    port.try_post(frames(text).get(0).unwrap()).unwrap()
}

fn received(port: &mut MadPort) -> Batch {
    let mut batch = Batch::new();
    port.receive(Duration::ZERO, &mut |frame| _ = batch.push(frame)).unwrap();
    batch
}

#[test]
fn a_set_through_qp0_needs_permission() {
    for set in ["smp mad.attr=port-info", "dr-smp dr.path=0,1", "mad wire=ib mad.class=1"] {
        let set = frames(&format!("{set} mad.method=set"));
        let (mut port, umad) = open(|_| ());
        assert!(port.send(&set).unwrap_err().to_string().contains("MadOptions::allow_set"));
        assert!(umad.kernel().sent.is_empty());

        let (mut port, umad) = open(|options| options.allow_set = true);
        port.send(&set).unwrap();
        assert_eq!(umad.kernel().sent.len(), 1);
    }
    assert!(posts(&mut open(|_| ()).0, "pma wire=ib mad.method=set mad.attr=port-counters"));
}

#[test]
fn fields_that_umad_would_change_are_refused_by_name_and_by_value() {
    let (mut port, umad) = open(|_| ());
    for name in ["bth.psn", "deth.qkey", "deth.src_qp", "lrh.vl", "icrc", "flip", "bth.opcode"] {
        assert!(port.info().admit([name]).unwrap_err().to_string().contains(name));
    }
    port.info().admit(["lrh.dlid", "lrh.sl", "bth.pkey", "grh.hop_limit", "mad.tid"]).unwrap();
    assert_eq!(open_roce().0.info().admit(["ip.ttl"]).unwrap_err().kind(), ErrorKind::Refused);

    let words = "deth.qkey=5 deth.src_qp=9 lrh.vl=3 bth.se=1 icrc=bad lrh.slid=9 bth.pkey=0x8022 \
                 mad.tid=0x100000000 rmpp.type=ack";
    for word in words.split_whitespace() {
        let error = port.send(&frames(&format!("sa wire=ib {word}"))).unwrap_err();
        let name = word.split_once('=').unwrap().0.trim_end_matches(".type");
        assert!(error.to_string().contains(name), "{word}: {error}");
    }
    assert!(umad.kernel().sent.is_empty());
}

#[test]
fn the_wire_and_the_source_address_pick_the_gid_entry() {
    let (mut port, umad) = open_roce();
    let to = "mad mad.class=0x31 mad.method=get";
    for words in ["wire=roce1 mad.tid=1", "ip.dst=2001:db8::2 mad.tid=2"] {
        assert!(posts(&mut port, &format!("{to} {words}")));
    }
    assert!(port.info().notes.is_empty());
    assert!(posts(&mut port, &format!("{to} ip.dst=192.0.2.2 mad.tid=3")));
    assert!(port.info().notes[0].contains("IPv4"));
    let indexes: Vec<_> = umad.kernel().sent.iter().map(|(addr, ..)| addr.gid_index).collect();
    assert_eq!(indexes, [0, 1, 2]);
    assert!(port.send(&frames("smp")).unwrap_err().to_string().contains("no QP0"));
}

#[test]
fn a_reply_is_a_whole_frame_with_the_tid_of_its_request() {
    let (mut port, umad) = open(|_| ());
    assert!(posts(&mut port, "smp lrh.dlid=9 mad.attr=node-info mad.tid=5"));
    umad.answer(0, |_| ());
    umad.answer(0, |_| ());
    let replies = received(&mut port);
    assert_eq!((replies.len(), port.in_flight()), (1, 0));
    let reply = Packet::new(replies.get(0).unwrap());
    assert!(reply.record().reconstructed && reply.record().link == Link::INFINIBAND);
    assert_eq!((reply.get(Lrh::SLID), reply.get(Lrh::DLID)), (Some(9), Some(1)));
    assert_eq!((reply.get(Lrh::VL), reply.get(Deth::QKEY)), (Some(15), Some(0)));
    assert_eq!((reply.get(Mad::TID), reply.icrc()), (Some(5), Some(Verdict::Ok)));
}

#[test]
fn requests_wait_for_the_window_their_tid_and_changes_of_another_sort() {
    let (mut port, umad) = open(|options| options.window = 2);
    assert!(posts(&mut port, "smp mad.tid=1"));
    assert!(!posts(&mut port, "smp mad.tid=1"));
    assert!(!posts(&mut port, "sa wire=ib mad.method=delete mad.tid=2"));
    assert!(posts(&mut port, "smp mad.tid=2"));
    assert!(!posts(&mut port, "smp mad.tid=3"));
    umad.answer(1, |_| ());
    port.send(&frames("smp mad.tid=3")).unwrap();
    assert_eq!(Packet::new(received(&mut port).get(0).unwrap()).get(Mad::TID), Some(2));
}

#[test]
fn a_request_is_tried_again_whether_or_not_the_kernel_reports_its_expiry() {
    let (mut port, umad) =
        open(|options| (options.retries, options.timeout) = (1, Duration::from_millis(1)));
    assert!(posts(&mut port, "smp mad.tid=1"));
    umad.expire(0);
    assert!(matches!(port.next_event(Duration::ZERO), Ok(Some(Event::Resent(_)))));
    while !matches!(port.next_event(Duration::MAX).unwrap(), Some(Event::Unanswered(_))) {
        assert_eq!(port.in_flight(), 1);
    }
    assert_eq!((umad.kernel().sent.len(), port.in_flight()), (2, 0));
}

#[test]
fn segments_reach_the_kernel_as_one_message_or_else_raw() {
    let segments = frames("mad wire=ib mad.class=0x31 mad.method=send payload=count:1000");
    let (mut port, umad) = open(|_| ());
    port.send(&segments).unwrap();
    let data: Vec<_> = (0..1000).map(|byte| byte as u8).collect();
    assert_eq!(umad.kernel().sent[0].1[Class(0x31).header_size()..], data);
    umad.expire(0);
    port.flush().unwrap();
    assert!(port.info().notes[0].contains("no ACK"));

    for lost in [0, 2, 4] {
        let broken = segments.iter().enumerate().filter(|(index, _)| *index != lost);
        let broken: Batch = broken.map(|(_, segment)| segment).collect();
        let error = port.send(&broken).and_then(|()| port.flush()).unwrap_err();
        assert!(error.to_string().contains("MadOptions::raw_rmpp"), "{error}");

        let (mut raw, umad) = open(|options| options.raw_rmpp = true);
        raw.send(&broken).unwrap();
        assert_eq!(umad.kernel().sent.len(), 4);
        assert_eq!(umad.kernel().agents[0].unwrap().rmpp_version, 0);
    }
}

#[test]
fn a_table_comes_as_its_segments_and_a_cut_one_says_so() {
    let (mut port, umad) = open(|_| ());
    for (index, (length, records, is_cut)) in
        [(56, 0, false), (56 + 128, 2, false), (56 + 640, 10, false), (MAD_SIZE, 3, true)]
            .into_iter()
            .enumerate()
    {
        assert!(posts(
            &mut port,
            "sa wire=ib mad.method=get-table mad.attr=path-record sa.attr_offset=8"
        ));
        umad.answer(index, |table| {
            table.resize(length, 0);
            Rmpp::view_mut(&mut table[Mad::SIZE..]).unwrap().set_active(true);
        });
        let Ok(Some(Event::Received { frames, cut, .. })) = port.next_event(Duration::ZERO) else {
            panic!("no table")
        };
        let mut reassembler = Reassembler::new();
        let whole =
            frames.iter().find_map(|frame| reassembler.push(&Packet::new(frame), 0).unwrap());
        assert_eq!((cut, whole.is_none()), (is_cut, is_cut));
        let table = Packet::new(whole.as_ref().map_or(frames.get(0).unwrap(), |all| all.record()));
        assert_eq!(table.headers::<PathRecord>().count(), records);
    }
}

#[test]
fn a_listener_gets_its_class_and_methods_alone() {
    let mut listener = Listener::new(Class::SA);
    listener.methods = vec![Method::REPORT];
    let (mut port, umad) = open(|options| options.listeners = vec![listener]);
    let claim = umad.kernel().agents[0].unwrap();
    assert_eq!((claim.mgmt_class, claim.mgmt_class_version, claim.method_mask), (3, 2, [64, 0]));
    for text in ["sa mad.method=report", "sa mad.method=get", "pma mad.method=report"] {
        let mad = Packet::new(frames(text).get(0).unwrap()).payload().to_vec();
        umad.kernel().incoming.push_back((Some(MadAddr::default()), mad));
    }
    assert_eq!((0..3).map(|_| received(&mut port).len()).sum::<usize>(), 1);
}

#[test]
fn a_sweep_over_classes_outlasts_the_kernels_agents() {
    let (mut port, umad) = open(|_| ());
    for class in 2..0x80 {
        assert!(posts(&mut port, &format!("mad wire=ib mad.class={class} mad.method=send")));
    }
    assert_eq!(umad.kernel().sent.len(), 0x7e);
}

#[test]
fn a_recorded_request_is_adopted_as_this_port_would_send_it() {
    let adopted = |port: &MadPort, text: &str| {
        let mut own = Batch::new();
        port.adopt(&Packet::new(frames(text).get(0).unwrap()), &mut own).unwrap();
        own.get(0).unwrap().bytes.to_vec()
    };
    let composed = |text: &str| frames(text).get(0).unwrap().bytes.to_vec();
    let (port, _) = open(|_| ());
    let under_way = "dr-smp dr.path=0,1,3 dr.return_path=0,7 dr_smp.hop_pointer=2 bth.psn=9";
    assert_eq!(
        adopted(&port, &format!("{under_way} mad.tid=0x700000005")),
        composed("dr-smp dr.path=0,1,3 mad.tid=5")
    );
    let query = "sa lrh.dlid=11 lrh.sl=2 bth.pkey=0x8011 path_record.dlid=4";
    assert_eq!(adopted(&port, &format!("{query} lrh.slid=77 lrh.vl=2")), composed(query));

    let (mut port, umad) = open_roce();
    let foreign =
        adopted(&port, "cm-dreq ip.src=2001:db8::9 ip.dst=2001:db8::7 ip.ttl=3 ip.dscp=26");
    assert!(port.try_post(Record::new(Link::ETHERNET, &foreign)).unwrap());
    let addr = umad.kernel().sent[0].0;
    assert_eq!((addr.gid_index, addr.gid[15], addr.traffic_class), (1, 7, 26 << 2));
}

#[test]
fn the_ecn_bit_that_mlx5_sets_is_told_or_refused() {
    let request = |ecn| {
        frames(&format!(
            "pma ip.src=2001:db8::1 ip.dst=2001:db8::2 ip.ecn={ecn} mad.tid={}",
            ecn + 1
        ))
    };
    let (mut port, _) = open_roce_with("mlx5");
    port.send(&request(2)).unwrap();
    assert!(port.info().notes.is_empty());
    assert!(port.send(&request(1)).unwrap_err().to_string().contains("1 would leave as 3"));
    port.send(&request(0)).unwrap();
    assert!(port.info().notes[0].contains("leaves as 2"));
    open_roce_with("rxe").0.send(&request(1)).unwrap();
}
