//! A model of `ibraw-target` for one control connection, with ibraw's requester as the device.

use std::collections::{HashMap, VecDeque};

use ibraw_packets::Record;
use ibraw_packets::headers::Transport;
use ibraw_packets::language::{Word, parse_number};
use ibraw_peer::cm::{self, Handshake};
use ibraw_peer::{
    Dcqcn, DcqcnSettings, Ending, Event, Offer, QpSettings, Region, Requester, RequesterConfig,
    Status, WorkRequest,
};
use ibraw_script::prelude::*;

use super::link::{Twist, TwistedLink};

const CONTROL_QP: u32 = 0x100;
const TESTED_QP: u32 = 0x101;
const REGION_BYTES: usize = 65536;
const LINE_RATE: u64 = 100_000_000_000;

pub(super) struct Target {
    handshake: Handshake,
    control: Requester,
    /// The twists touch only its frames, so that no case fails for a broken control connection.
    tested: TwistedLink<Requester>,
    /// The lines that `next` fetches.
    events: VecDeque<String>,
    awaits_event: bool,
    has_failed: bool,
    posted: u64,
    agreed: Option<cm::Connection>,
}

/// A command's `NAME=VALUE` words.
struct Settings<'a>(HashMap<&'a str, &'a str>);

impl Settings<'_> {
    fn get<T: TryFrom<u128>>(&self, name: &str) -> Option<T> {
        self.0.get(name).map(|value| parse_number(Word::new(value)).unwrap())
    }
}

impl Target {
    pub(super) fn new(twists: &[Twist]) -> Self {
        let mut config = RequesterConfig::default();
        config.region = Region::new((0..REGION_BYTES).map(|at| at as u8).collect());
        config.rate = Some(ibraw_packets::language::Rate::Bits(LINE_RATE as f64));
        let mut offer = Offer::default();
        (offer.va, offer.rkey, offer.qpn) = (config.region.va, config.region.rkey, TESTED_QP);
        let mut settings = cm::Settings::default();
        (settings.port, settings.qpn, settings.private_data) = (7175, CONTROL_QP, offer.to_bytes());
        Self {
            handshake: Handshake::listen(&settings).unwrap(),
            control: Requester::new(config.clone()).unwrap(),
            tested: TwistedLink::new(Requester::new(config).unwrap(), twists),
            events: VecDeque::new(),
            awaits_event: false,
            has_failed: false,
            posted: 0,
            agreed: None,
        }
    }

    fn open_control_qp(&mut self) {
        let Some(agreed) = self.handshake.connection().filter(|_| self.agreed.is_none()) else {
            return;
        };
        let mut qp = QpSettings::default();
        (qp.qpn, qp.remote_qpn) = (CONTROL_QP, agreed.remote_qpn);
        (qp.expected_psn, qp.send_psn) = (agreed.expected_psn, agreed.send_psn);
        self.control.add_qp(agreed.path, qp).unwrap();
        self.agreed = Some(agreed.clone());
    }

    fn obey(&mut self, now: Timestamp, command: &str, out: &mut Batch) {
        let settings = Settings(command.split(',').filter_map(|it| it.split_once('=')).collect());
        let agreed = self.agreed.clone().unwrap();
        let mut qp = QpSettings::default();
        let timeout = settings.get::<u8>("timeout").filter(|code| *code > 0);
        (qp.qpn, qp.ack_timeout) =
            (TESTED_QP, timeout.map(|code| Duration::from_nanos(4096 << code)));
        match command.split(',').next().unwrap() {
            "next" => return self.awaits_event = true,
            "state" => {
                let state = if self.has_failed { "error" } else { "rts" };
                return self.answer(format!("state={state},unread-events={}", self.events.len()));
            }
            "connect" => {
                let mut request = cm::Settings::default();
                (request.port, request.qpn) = (settings.get("cm-port").unwrap(), TESTED_QP);
                request.comm_id = 2;
                let connect = |it: &mut Requester, out: &mut _| {
                    it.connect(now, agreed.path, &request, qp, out).unwrap()
                };
                return self.tested.act(out, connect);
            }
            "disconnect" => self.tested.act(out, |it, out| it.disconnect(now, TESTED_QP, out)),
            "pair" => {
                if String::from_utf8_lossy(&agreed.private_data).contains("type=uc") {
                    qp.transport = Transport::Uc;
                }
                qp.remote_qpn = settings.get("peer-qpn").unwrap();
                qp.send_psn = settings.get("send-psn").unwrap();
                qp.retries = settings.get("retry").unwrap();
                qp.rnr_retries = settings.get("rnr-retry").unwrap();
                qp.outstanding_reads = settings.get("reads").unwrap();
                self.tested.device.add_qp(agreed.path, qp).unwrap();
                let control = Dcqcn::new(DcqcnSettings::new(LINE_RATE)).unwrap();
                self.tested.device.set_congestion_control(TESTED_QP, Box::new(control)).unwrap();
            }
            "post" => {
                for _ in 0..settings.get("count").unwrap_or(1) {
                    self.posted += 1;
                    let request = work_request(&settings).id(self.posted);
                    self.tested.device.post(TESTED_QP, request).unwrap();
                }
            }
            other => panic!("the target has no command {other}"),
        }
        self.answer("ok".to_owned());
    }

    fn answer(&mut self, text: String) {
        self.control.post(CONTROL_QP, WorkRequest::send(text.into_bytes())).unwrap();
    }

    /// Turns what the tested QP reports into the target's words, and answers the commands.
    fn poll(&mut self, now: Timestamp, out: &mut Batch) {
        let tested = &mut self.tested.device;
        while let Some(event) = tested.next_event() {
            self.events.extend(match event {
                Event::Connected(_) => Some("established".to_owned()),
                Event::Ended { ending: Ending::Disconnected, .. } => {
                    Some("disconnected".to_owned())
                }
                Event::Ended { ending: Ending::Rejected(reason), .. } => {
                    Some(format!("rejected,reason={}", reason.0))
                }
                _ => None,
            });
        }
        while let Some(done) = tested.next_completion() {
            if let Some(original) = done.original {
                tested.memory_mut()[..8].copy_from_slice(&original.to_ne_bytes());
            }
            self.has_failed |= done.status != Status::Success;
            self.events.push_back(format!("id={},status={}", done.id, status_name(done.status)));
            self.control.memory_mut().copy_from_slice(tested.memory());
        }
        while let Some(done) = self.control.next_completion() {
            if done.incoming {
                self.obey(now, str::from_utf8(done.buffer.bytes(&[])).unwrap(), out);
            }
        }
        if self.awaits_event
            && let Some(event) = self.events.pop_front()
        {
            self.awaits_event = false;
            self.answer(event);
        }
    }
}

fn work_request(settings: &Settings<'_>) -> WorkRequest {
    let (va, rkey) = (settings.get("va").unwrap(), settings.get("rkey").unwrap());
    let (buffer, operand) =
        (0..settings.get("len").unwrap_or(8), |name| settings.get(name).unwrap());
    let request = match settings.0["op"] {
        "send" => WorkRequest::send(buffer),
        "write" => WorkRequest::write(buffer, va, rkey),
        "read" => WorkRequest::read(buffer, va, rkey),
        "fetch-add" => WorkRequest::fetch_add(va, rkey, operand("add")),
        _ => WorkRequest::cmp_swap(va, rkey, operand("compare"), operand("swap")),
    };
    let request = settings.get("imm").into_iter().fold(request, WorkRequest::immediate);
    let request = settings.get("invalidate").into_iter().fold(request, WorkRequest::invalidate);
    let request = if settings.get("solicited") == Some(1) { request.solicited() } else { request };
    if settings.get("fence") == Some(1) { request.fenced() } else { request }
}

/// As libibverbs words them.
fn status_name(status: Status) -> &'static str {
    match status {
        Status::Success => "success",
        Status::Refused(Syndrome::NAK_INVALID_REQUEST) => "remote-invalid-request-error",
        Status::Refused(Syndrome::NAK_REMOTE_ACCESS) => "remote-access-error",
        Status::Refused(_) => "remote-operation-error",
        Status::RetriesExceeded => "transport-retry-counter-exceeded",
        Status::RnrRetriesExceeded => "rnr-retry-counter-exceeded",
        Status::Flushed => "work-request-flushed-error",
        _ => "bad-response-error",
    }
}

impl Participant for Target {
    fn receive(&mut self, now: Timestamp, frame: Record<'_>, out: &mut Batch) {
        let packet = Packet::new(frame);
        if self.handshake.receive(now, &packet, out) {
            self.open_control_qp();
        } else if packet.get(Bth::DEST_QP) == Some(CONTROL_QP) {
            self.control.receive(now, frame, out);
        } else {
            self.tested.receive(now, frame, out);
        }
        self.poll(now, out);
    }

    fn advance(&mut self, now: Timestamp, out: &mut Batch) {
        self.tested.advance(now, out);
        self.poll(now, out);
        self.control.advance(now, out);
    }

    fn deadline(&self) -> Option<Timestamp> {
        self.control.deadline().into_iter().chain(self.tested.deadline()).min()
    }
}
