//! The responder's faults: what happens to chosen frames on their way in and on their way out.

use ibraw_packets::edit::{Aim, PsnHistory};
use ibraw_packets::headers::{Bth, Operation, Syndrome, Transport};
use ibraw_packets::language::{Word, nearest, parse_number};
use ibraw_packets::{Diagnostic, Faults, Kind, Packet, Record};
use ibraw_peer::Treatment;

const MAX_CODE: u8 = 31;
const INCOMING: [&str; 4] = ["ignore", "ignore-cm", "rnr", "nak"];

/// The incoming frames that a fault counts.
#[derive(Clone, Copy, Debug)]
enum Stream {
    Rc,
    RcRequests,
    Cm,
}

impl Stream {
    fn holds(self, packet: &Packet<'_>) -> bool {
        let operation = packet.get(Bth::OPCODE).and_then(|opcode| opcode.operation());
        match self {
            Self::Rc => is_rc(packet),
            Self::RcRequests => is_rc(packet) && operation.is_some_and(Operation::is_request),
            Self::Cm => matches!(packet.kind(), Kind::Mad(_)),
        }
    }
}

#[derive(Clone, Debug)]
struct Incoming {
    text: String,
    stream: Stream,
    aim: Aim,
    treatment: Treatment,
    used: bool,
}

/// The faults of a responder: those of the RC frames that it sends, and those of the frames that
/// it receives.
#[derive(Clone, Debug, Default)]
pub struct ResponderFaults {
    seed: u64,
    rnr_timer: u8,
    incoming: Vec<Incoming>,
    /// Kept only if the filter of an incoming fault asks for it.
    history: Option<PsnHistory>,
    pub(super) outgoing: Faults,
}

impl ResponderFaults {
    /// No faults yet. `seed` decides which frames a percentage hits, and `rnr_timer` is the code in
    /// an RNR NAK whose fault gives none.
    pub fn new(seed: u64, rnr_timer: u8) -> Self {
        Self { seed, rnr_timer, incoming: Vec::new(), history: None, outgoing: Faults::new(seed) }
    }

    /// Adds one of [`Faults`], or for incoming frames `ignore`, `ignore-cm`, `rnr`, `rnr:CODE` or
    /// `nak:CAUSE`, aimed in the same way.
    pub fn add(&mut self, text: &str) -> Result<(), Diagnostic> {
        match Incoming::parse(Word::new(text), self.rnr_timer)? {
            Some(fault) => {
                if fault.aim.needs_history() {
                    self.history.get_or_insert_default();
                }
                self.incoming.push(fault);
            }
            None => self.outgoing.add(text).map_err(|error| with_incoming_help(error, text))?,
        }
        Ok(())
    }

    /// Counts an incoming frame. Of the faults that choose it, the first decides.
    pub(super) fn treat(&mut self, packet: &Packet<'_>) -> Treatment {
        let mut chosen = None;
        let place = self.history.as_mut().and_then(|history| history.observe(packet));
        for (index, fault) in
            (0..).zip(&mut self.incoming).filter(|(_, fault)| fault.stream.holds(packet))
        {
            if fault.aim.hits(packet, place, self.seed.wrapping_add(index)) && chosen.is_none() {
                (chosen, fault.used) = (Some(fault.treatment), true);
            }
        }
        chosen.unwrap_or(Treatment::Serve)
    }

    /// Takes note of what the responder sends: its CM REP says where the requests' PSNs start.
    pub(super) fn observe<'a>(&mut self, sent: impl Iterator<Item = Record<'a>>) {
        if let Some(history) = &mut self.history {
            sent.for_each(|frame| _ = history.observe(&Packet::new(frame)));
        }
    }

    /// The faults of incoming frames, as they were written, that have met no frame.
    pub(super) fn unused_incoming(&self) -> impl Iterator<Item = &str> {
        self.incoming.iter().filter(|fault| !fault.used).map(|fault| fault.text.as_str())
    }
}

impl Incoming {
    /// `None` if the fault is not one of incoming frames.
    fn parse(word: Word<'_>, rnr_timer: u8) -> Result<Option<Self>, Diagnostic> {
        let (effect, aim) = Aim::parse(word)?;
        let (name, detail) =
            effect.split_once(":").map_or((effect, None), |(name, detail)| (name, Some(detail)));
        let refuse = |syndrome| (Stream::RcRequests, Treatment::Refuse(syndrome));
        let (stream, treatment) = match detail {
            None if name.is("ignore") => (Stream::Rc, Treatment::Ignore),
            None if name.is("ignore-cm") => (Stream::Cm, Treatment::Ignore),
            None if name.is("rnr") => refuse(Syndrome::rnr_nak(rnr_timer)),
            Some(timer) if name.is("rnr") => refuse(Syndrome::rnr_nak(code(timer)?)),
            Some(cause) if name.is("nak") => refuse(nak(cause)?),
            None if name.is("nak") => {
                return Err(name.error("nak does not say which").with_help(NAK_HELP));
            }
            _ => return Ok(None),
        };
        Ok(Some(Self { text: word.text().to_owned(), stream, aim, treatment, used: false }))
    }
}

const NAK_HELP: &str = "write nak:psn-sequence, nak:invalid-request, nak:remote-access, nak:remote-operational, or nak: and a code";

/// A NAK by the end of its name, or by its code.
fn nak(word: Word<'_>) -> Result<Syndrome, Diagnostic> {
    let with_code = |code| Syndrome(Syndrome::NAK_PSN_SEQUENCE.0 | code);
    if word.text().starts_with(|letter: char| letter.is_ascii_digit()) {
        return code(word).map(with_code);
    }
    let is_named = |nak: &Syndrome| {
        nak.name().is_some_and(|name| word.is(name) || word.is(name.trim_start_matches("nak-")))
    };
    ((0..=MAX_CODE).map(with_code).find(is_named))
        .ok_or_else(|| word.error(format!("{word} is not a NAK")).with_help(NAK_HELP))
}

fn code(word: Word<'_>) -> Result<u8, Diagnostic> {
    let code = parse_number(word).ok().filter(|code| *code <= MAX_CODE);
    code.ok_or_else(|| word.error(format!("{word} is not a code from 0 to {MAX_CODE}")))
}

/// The shared parser knows nothing of the faults of incoming frames.
fn with_incoming_help(error: Diagnostic, text: &str) -> Diagnostic {
    let name = text.split(['@', ':', ' ']).next().unwrap_or(text);
    match nearest(name, INCOMING).filter(|near| *near != name) {
        Some(near) => error.with_help(format!("did you mean {near}?")),
        None => error,
    }
}

pub(super) fn is_rc(packet: &Packet<'_>) -> bool {
    packet.get(Bth::OPCODE).and_then(|opcode| opcode.transport()) == Some(Transport::Rc)
}
