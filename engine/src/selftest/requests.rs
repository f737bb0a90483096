//! The test of `rc:` and `uc:`: requests to an ordinary QP, judged by its memory and its answers.

use std::time::{Duration, Instant};

use ibraw_packets::headers::{AtomicAckEth, Syndrome};
use ibraw_packets::language::Spec;
use ibraw_packets::{Batch, Packet};
use ibraw_rawqp::connected::{ConnectedPort, MemoryTarget, Outcome};
use ibraw_rawqp::{ErrorKind, Options, Port, PortName};

use super::cases::destinations;
use super::compare::{Case, Fate};
use crate::{BATCH_FRAMES, Error, Host, Job, Result};

const REGION_BYTES: usize = 16 << 10;

/// What a request must bring about.
#[derive(Clone, Copy)]
enum Effect {
    /// The memory starts with its payload.
    Writes,
    /// The replies hold the start of the memory.
    Reads(usize),
    /// The reply holds the memory's first word, which then becomes what the function makes of it.
    Updates(fn(u64) -> u64),
    Draws(Syndrome),
}

/// A name, a line and its effect. In a line, `WORD` is the memory's first word, and `RKEY` its key.
/// The first two work on UC too.
const REQUESTS: &[(&str, &str, Effect)] = &[
    ("WRITE, padded", "write reth.va=VA reth.rkey=RKEY payload=random:21", Effect::Writes),
    (
        "WRITE of several packets",
        "write reth.va=VA reth.rkey=RKEY payload=random:10000",
        Effect::Writes,
    ),
    (
        "READ of several packets",
        "read-request reth.va=VA reth.rkey=RKEY reth.len=9001",
        Effect::Reads(9001),
    ),
    (
        "fetch and add",
        "fetch-add atomic.va=VA atomic.rkey=RKEY atomic.swap_add=0x0102",
        Effect::Updates(|word| word.wrapping_add(0x0102)),
    ),
    (
        "compare and swap",
        "cmp-swap atomic.va=VA atomic.rkey=RKEY atomic.compare=WORD atomic.swap_add=0x0304",
        Effect::Updates(|_| 0x0304),
    ),
    ("SEND with no receive posted", "send payload=random:8", Effect::Draws(Syndrome::RNR_NAK)),
    (
        "WRITE outside the region",
        "write reth.va=8 reth.rkey=RKEY payload=random:8",
        Effect::Draws(Syndrome::NAK_REMOTE_ACCESS),
    ),
];

struct Bench<'a> {
    sender: ConnectedPort,
    target: MemoryTarget,
    /// Only for the addresses of the target's port.
    peer: ConnectedPort,
    wait: Duration,
    job: &'a Job,
}

pub(super) fn run(
    name: &PortName,
    peer: &PortName,
    wait: Duration,
    job: &Job,
) -> Result<Vec<Case>> {
    let mut options = Options::sender();
    options.connected.timeout = wait;
    let (transport, requests) = match name {
        PortName::Rc { .. } => ("rc", REQUESTS),
        _ => ("uc", &REQUESTS[..2]),
    };
    let (ways_back, mut cases) = (destinations(name)?, Vec::new());
    for (wire, there) in destinations(peer)? {
        let Some(back) = ways_back.get(wire) else { continue };
        // Soft-RoCE keeps a QP's first route, so each wire gets new QPs.
        let mut bench = Bench {
            sender: ConnectedPort::open(name, &options)?,
            target: MemoryTarget::open(peer, REGION_BYTES)?,
            peer: ConnectedPort::open(peer, &options)?,
            wait,
            job,
        };
        for (what, line, effect) in requests.iter().take_while(|_| !job.is_stopped()) {
            // Each starts just before the PSN wraps.
            let psn = format!("bth.psn={}", 0xff_ffff - cases.len() % 2);
            let request = format!("{transport}-{line} {there} {psn}");
            let mut case = Case::whole(format!("{wire}, {what}"), Vec::new());
            let seed = cases.len() as u64;
            case.fate = match bench.attempt(&request, &format!("{back} {psn}"), *effect, seed) {
                Err(Error::Port(why)) if why.kind() == ErrorKind::Refused => {
                    Fate::Skipped(why.to_string())
                }
                Err(why @ Error::Line { .. }) => Fate::Skipped(why.to_string()),
                fate => fate?,
            };
            cases.push(case);
        }
    }
    Ok(cases)
}

impl Bench<'_> {
    fn attempt(&mut self, request: &str, back: &str, effect: Effect, seed: u64) -> Result<Fate> {
        let own_qp = self.sender.info().qp.unwrap_or_default();
        let reply =
            build(&format!("rc-ack {back} bth.dest_qp={own_qp}"), 0, &mut self.peer, self.job)?;
        reply.iter().try_for_each(|reply| self.target.connect(reply))?;
        let (before, (va, rkey)) = (self.target.memory(), self.target.region());
        let word =
            |memory: &[u8]| u64::from_ne_bytes(memory.first_chunk().copied().unwrap_or_default());
        let line = format!("{request} bth.dest_qp={} mtu={}", self.target.qp(), self.target.mtu())
            .replace("VA", &va.to_string())
            .replace("RKEY", &rkey.to_string())
            .replace("WORD", &word(&before).to_string());
        let frames = build(&line, seed, &mut self.sender, self.job)?;
        self.sender.send(&frames)?;
        let Some(completion) = self.sender.completions().first() else { return Ok(Fate::Lost) };
        let (outcome, replies) = (completion.outcome, &completion.replies);
        let complaint = match effect {
            Effect::Draws(syndrome) if outcome == Outcome::Nak(syndrome) => None,
            Effect::Draws(syndrome) => Some(format!("{outcome} in place of {syndrome}")),
            _ if !outcome.is_success() => Some(outcome.to_string()),
            Effect::Writes => (!self.holds_soon(&payloads(&frames)))
                .then(|| "the memory differs from the payload".to_owned()),
            Effect::Reads(len) => (payloads(replies) != before[..len])
                .then(|| "the data differs from the memory".to_owned()),
            Effect::Updates(update) => {
                let told =
                    replies.get(0).and_then(|it| Packet::new(it).get(AtomicAckEth::ORIGINAL));
                let (old, new) = (word(&before), word(&self.target.memory()));
                (told != Some(old) || new != update(old))
                    .then(|| format!("{old:#x} became {new:#x}, and the reply says {told:#x?}"))
            }
        };
        Ok(complaint.map_or(Fate::Intact, Fate::Failed))
    }

    /// A UC request completes before it has arrived.
    fn holds_soon(&self, data: &[u8]) -> bool {
        let start = Instant::now();
        while !self.target.memory().starts_with(data) {
            if start.elapsed() > self.wait || self.job.is_stopped() {
                return false;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        true
    }
}

fn payloads(frames: &Batch) -> Vec<u8> {
    frames.iter().flat_map(|frame| Packet::new(frame).payload()).copied().collect()
}

fn build(line: &str, seed: u64, port: &mut dyn Port, job: &Job) -> Result<Batch> {
    let (mut frames, mut host) = (Batch::new(), Host::new(Some(port), job));
    let built = Spec::parse(line).and_then(|spec| match spec {
        Some(spec) => {
            spec.generator(None, seed, &mut host)?.fill(&mut frames, BATCH_FRAMES, &mut host)
        }
        None => Ok(false),
    });
    built.map(|_| frames).map_err(|error| Error::in_line(error, line, None))
}
