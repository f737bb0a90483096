//! The peer and the handshake, driven with frames from the frame language and a made-up clock.

mod bridge;
mod connections;
mod echo;
mod handshake;
mod hostile;
mod link;
mod load;
mod lossy_link;
mod neighbours;
mod pacing;
#[path = "../../../tests/properties.rs"]
mod properties;
mod reliable;
mod requester;
mod unreliable;

use std::time::Duration;

use ibraw_packets::crc::Verdict;
use ibraw_packets::headers::{Aeth, Bth, Syndrome};
use ibraw_packets::{Batch, Packet, Timestamp, language};
use ibraw_peer::{Config, Event, Outcome, Peer, QpSettings, Region};

const SIZE: usize = 1 << 16;
/// The words that aim a request at the region's first byte.
const AT: &str = "reth.va=0x1000 reth.rkey=7";
const ATOMIC_AT: &str = "atomic.va=0x1000 atomic.rkey=7";

struct Bench {
    peer: Peer,
    now: Timestamp,
    /// What became of the last frame.
    outcome: Outcome,
    /// The frames that the last step brought.
    answers: Batch,
}

impl Bench {
    fn new(change: impl FnOnce(&mut Config)) -> Self {
        let mut config = Config::default();
        config.region = Region::new(vec![0; SIZE]);
        (config.region.va, config.region.rkey) = (0x1000, 7);
        change(&mut config);
        let peer = Peer::new(config).unwrap();
        Self { peer, now: Timestamp(1), outcome: Outcome::Foreign, answers: Batch::new() }
    }

    /// QP 2, which answers QP 0x22 and has an MTU of 256.
    fn with_qp(change: impl FnOnce(&mut QpSettings)) -> Self {
        let mut qp = QpSettings::default();
        (qp.remote_qpn, qp.mtu) = (0x22, 256);
        change(&mut qp);
        Self::new(|config| config.qp = Some(qp))
    }

    fn rc() -> Self {
        Self::with_qp(|_| {})
    }

    /// Feeds the frames of a line, and describes all that they bring.
    #[track_caller]
    fn send(&mut self, line: &str) -> String {
        self.feed(&language::build(line).unwrap_or_else(|error| panic!("{line}: {error}")))
    }

    fn feed(&mut self, frames: &Batch) -> String {
        self.answers.clear();
        for frame in frames.iter() {
            self.outcome = self.peer.receive(self.now, frame, &mut self.answers);
        }
        self.describe()
    }

    /// Lets time pass, and describes all that is sent by then.
    fn wait(&mut self, time: Duration) -> String {
        self.answers.clear();
        self.now = self.now.after(time);
        while self.peer.deadline().is_some_and(|due| due <= self.now) {
            self.peer.advance(self.now, &mut self.answers);
        }
        self.describe()
    }

    /// Each frame as its kind or NAK and its PSN, as in `rc-ack 0, nak-psn-sequence 1`.
    fn describe(&self) -> String {
        let describe = |packet: Packet<'_>| {
            assert_eq!(packet.icrc(), Some(Verdict::Ok));
            let psn = packet.get(Bth::PSN).unwrap();
            match packet.get(Aeth::SYNDROME).filter(|syndrome| *syndrome != Syndrome::ACK) {
                _ if packet.get(Bth::DEST_QP) == Some(1) => packet.kind().to_string(),
                Some(syndrome) if syndrome.is_rnr_nak() => format!("rnr-nak {psn}"),
                Some(syndrome) => format!("{syndrome} {psn}"),
                None => format!("{} {psn}", packet.kind()),
            }
        };
        self.answers.iter().map(Packet::new).map(describe).collect::<Vec<_>>().join(", ")
    }

    #[track_caller]
    fn answer(&self, index: usize) -> Packet<'_> {
        Packet::new(self.answers.get(index).expect("too few answers"))
    }

    fn payloads(&self) -> Vec<u8> {
        self.answers.iter().flat_map(|frame| Packet::new(frame).payload()).copied().collect()
    }

    fn memory(&self) -> &[u8] {
        &self.peer.region().bytes
    }

    fn is_untouched(&self) -> bool {
        self.memory().iter().all(|byte| *byte == 0)
    }

    fn events(&mut self) -> Vec<Event> {
        std::iter::from_fn(|| self.peer.next_event()).collect()
    }
}

/// What `payload=count:N` holds.
fn counting(len: usize) -> Vec<u8> {
    (0..=u8::MAX).cycle().take(len).collect()
}
