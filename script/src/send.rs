//! `send` and `default`: a line of the frame language, completed from defaults and the connection.

use std::fmt::Write;

use ibraw_packets::headers::{Ieth, ImmDt, Operation, Reth};
use ibraw_packets::language::{
    Environment, FieldName, Generator, Spec, Word, parse_duration, parse_number, words,
};
use ibraw_packets::{Batch, Diagnostic, Frame, Kind, Link, Packet};

use crate::connection::Variable;
use crate::host::Host;
use crate::interpreter::{Activity, Interpreter, Progress, Task};
use crate::limits::MAX_RULES;
use crate::script::Step;
use crate::statement::{FOR, Verb, WITHIN, split_assignment};
use crate::{Connection, Error, ErrorKind};

/// Frames that are sent before the caller gets a turn to receive.
const BATCH_FRAMES: usize = 64;
const DEFAULT_MTU: u32 = 1024;
/// A place far past the line, so that an error about a word there blames the whole statement.
const OUTSIDE: usize = usize::MAX / 2;
/// A MAD goes between special QPs, whatever QPs the conversation is about.
const NOT_FOR_MADS: [&str; 4] = ["bth.dest_qp", "bth.psn", "deth.qkey", "deth.src_qp"];

/// A `send` whose frames have not all left.
#[derive(Debug)]
pub(crate) struct Transmission {
    generator: Generator,
    has_more: bool,
    /// Whether the frames take the connection's PSN, and so move it on.
    takes_psn: bool,
    /// The packet size of a READ's response.
    mtu: u32,
}

/// How many PSNs a request takes: a READ takes one for each packet of its response.
pub(crate) fn psns_used(request: &Packet<'_>, mtu: u32) -> u32 {
    match (request.operation(), request.get(Reth::LEN)) {
        (Some(read @ Operation::ReadRequest), Some(length)) => read.psn_count(length, mtu),
        _ => 1,
    }
}

/// A MAD is a SEND too, but takes no part in the connection.
fn operation(kind: Kind) -> Option<Operation> {
    kind.operation().filter(|_| !matches!(kind, Kind::Mad(_)))
}

/// Checks a default, and gives its name's one spelling. An empty value needs only a known name.
pub(crate) fn check_default(name: Word<'_>, value: Word<'_>) -> Result<String, Diagnostic> {
    if let Some(time) = [WITHIN, FOR].into_iter().find(|time| name.is(time)) {
        return parse_duration(value).map(|_| time.to_owned());
    }
    if value.text().is_empty() && name.text().contains('.') {
        return FieldName::parse(name).map(|field| field.to_string());
    }
    let setting = ibraw_packets::language::SETTINGS.iter().find(|(setting, _)| name.is(setting));
    if let Some((setting, _)) = setting.filter(|_| value.text().is_empty()) {
        return Ok((*setting).to_owned());
    }
    let mut spec = Spec::new(Word::new(Kind::Raw.name()))?;
    spec.set(name, value)?;
    Ok(spec.names().collect())
}

/// Whether a setting has a meaning for this kind.
fn setting_fits(name: &str, kind: Kind) -> bool {
    match name {
        "payload" | "wire" | "icrc" | "vcrc" if matches!(kind, Kind::Packet(it) if it.is_declared()) => {
            true
        }
        "mtu" => matches!(kind, Kind::Message(_)),
        "payload" => operation(kind).is_some_and(Operation::has_payload),
        "psns" => operation(kind).is_some(),
        "wire" | "icrc" | "vcrc" => operation(kind).is_some() || matches!(kind, Kind::Mad(_)),
        _ => true,
    }
}

/// Sets `name` unless it is set already or the frame has no place for it.
fn offer(spec: &mut Spec, name: &str, value: &str) -> Result<(), Diagnostic> {
    if spec.names().any(|given| given == name)
        || matches!(spec.kind(), Kind::Mad(_)) && NOT_FOR_MADS.contains(&name)
    {
        return Ok(());
    }
    let mut with = spec.clone();
    let outside = |text| Word::at(OUTSIDE, text);
    with.set(outside(name), outside(value)).map_err(|error| {
        Diagnostic::new(
            0..usize::MAX,
            format!("{name} cannot be taken from the connection's variables: {error}"),
        )
    })?;
    let field = name.contains('.').then(|| FieldName::parse(Word::new(name))).transpose()?;
    let fits = match field.map(|field| field.path_for("").layout()) {
        None => setting_fits(name, spec.kind()),
        // These would turn a message into one of another kind.
        Some(layout) if [ImmDt::LAYOUT, Ieth::LAYOUT].contains(&layout) || layout.is_storage() => {
            spec.frame().layouts().is_ok_and(|layouts| layouts.contains(&layout))
        }
        Some(_) => with.frame().layouts().is_ok(),
    };
    if fits {
        *spec = with;
    }
    Ok(())
}

impl Interpreter {
    pub(crate) fn mtu(&self, connection: &Connection) -> u32 {
        let default = self.defaults.get("mtu").and_then(|mtu| parse_number(Word::new(mtu)).ok());
        default.or(connection.mtu).unwrap_or(DEFAULT_MTU)
    }

    pub(crate) fn set_defaults(&mut self, text: &str) -> Result<(), Diagnostic> {
        for word in words(text) {
            let (name, value) = split_assignment(word)?;
            match check_default(name, value)? {
                name if name == WITHIN => self.scope.within = parse_duration(value)?,
                name if name == FOR => self.scope.silence = parse_duration(value)?,
                name if value.text().is_empty() => _ = self.defaults.remove(&name),
                name => _ = self.defaults.insert(name, value.text().to_owned()),
            }
            if self.defaults.len() > MAX_RULES {
                return Err(word.error(format!("this is past the limit of {MAX_RULES} defaults")));
            }
        }
        Ok(())
    }

    /// Abandons what is running, and starts to send a typed frame as `send` would its line.
    pub(crate) fn start_frame(
        &mut self,
        frame: &Frame<'_>,
        host: &mut Host<'_>,
    ) -> Result<(), Error> {
        let mut line = String::new();
        write!(line, "{frame}")
            .map_err(|_| Error::new(ErrorKind::Invalid, "the frame's payload cannot be read"))?;
        let step = Step::direct(Verb::Send, &line);
        let activity = self.begin_send(&line, host).map_err(|error| step.blame(error))?;
        self.start_waiting(Some(activity), Some(step));
        Ok(())
    }

    pub(crate) fn begin_send(
        &mut self,
        text: &str,
        host: &mut Host<'_>,
    ) -> Result<Activity, Error> {
        let (mut spec, seed) = (parse_frame(text)?, self.scope.random());
        let connection = self.scope.connections.current();
        self.fill_defaults(&mut spec, connection, host)?;
        let takes_psn = operation(spec.kind()).is_some_and(Operation::is_request)
            && spec.names().all(|it| it != "bth.psn");
        fill_connection(&mut spec, connection)?;
        let psn_is_swept = connection.psn.is_none() && connection.text(Variable::Psn).is_some();
        let mut mtu = self.mtu(connection);
        if takes_psn && !psn_is_swept && !matches!(spec.kind(), Kind::Message(_)) {
            // Left to itself, a sweep of single packets repeats its PSN.
            offer(&mut spec, "psns", "shared")?;
            match words(text).filter_map(|word| word.strip_prefix("mtu=")).last() {
                Some(own) => mtu = parse_number(own)?,
                None if operation(spec.kind()) == Some(Operation::ReadRequest) => {
                    spec.set(Word::at(OUTSIDE, "mtu"), Word::at(OUTSIDE, &mtu.to_string()))?;
                }
                None => {}
            }
        }
        let transmission = Transmission {
            generator: spec.generator(None, seed, host)?,
            has_more: true,
            takes_psn,
            mtu,
        };
        Ok(Activity { task: Task::Send(Box::new(transmission)), until: self.scope.now() })
    }

    /// Appends the next batch. The statement ends one call later, so that it gets the blame if the
    /// port refuses the batch.
    pub(crate) fn transmit(
        &mut self,
        transmission: &mut Transmission,
        host: &mut Host<'_>,
        out: &mut Batch,
    ) -> Result<Progress, Error> {
        if !transmission.has_more {
            return Ok(Progress::Done);
        }
        let (now, mtu) = (self.scope.now(), transmission.mtu);
        let mut frames = Batch::new();
        transmission.has_more = transmission.generator.fill(&mut frames, BATCH_FRAMES, host)?;
        if let Some(last) = frames.iter().next_back().filter(|_| transmission.takes_psn) {
            self.scope.connections.current_mut().note_sent(&Packet::new(last), mtu);
        }
        out.extend(frames.iter().map(|frame| frame.at(now)));
        Ok(Progress::Waiting)
    }

    /// Adds the user's defaults, and refuses what the port cannot put on the wire.
    pub(crate) fn fill_defaults(
        &self,
        spec: &mut Spec,
        connection: &Connection,
        host: &Host<'_>,
    ) -> Result<(), Diagnostic> {
        // The wire decides which of the other fields have a place.
        let wire = (self.defaults.get("wire").map(String::as_str))
            .or(connection.path.map(|path| path.wire.name()))
            .or((host.link() == Some(Link::INFINIBAND)).then_some("ib"));
        wire.into_iter().try_for_each(|wire| offer(spec, "wire", wire))?;
        self.defaults.iter().try_for_each(|(name, value)| offer(spec, name, value))?;
        spec.names().try_for_each(|name| {
            host.admit(name).map_err(|error| Diagnostic::new(spec.span_of(name), error.to_string()))
        })
    }
}

/// Adds the addresses, QP numbers and PSNs of the connection.
pub(crate) fn fill_connection(spec: &mut Spec, connection: &Connection) -> Result<(), Diagnostic> {
    const MIG_REQ: &str = "bth.mig_req";
    if let Some(path) = connection.path {
        let line = path.frame(Kind::RC_SEND).to_string();
        (words(&line).filter_map(|word| word.text().split_once('=')))
            .filter(|(name, _)| *name != MIG_REQ)
            .try_for_each(|(name, value)| offer(spec, name, value))?;
    }
    let (psn, is_transport) = match operation(spec.kind()) {
        Some(operation) if operation.is_request() => (connection.text(Variable::Psn), true),
        Some(operation) if operation.is_response() => {
            (connection.last_request.map(|psn| psn.to_string()), true)
        }
        _ => (None, false),
    };
    let implied = [
        ("ip.dst", connection.text(Variable::Peer).filter(|_| connection.path.is_none())),
        ("mtu", connection.text(Variable::Mtu)),
        ("bth.dest_qp", connection.text(Variable::PeerQpn)),
        ("bth.psn", psn),
        (MIG_REQ, (connection.mig_req && is_transport).then(|| "1".to_owned())),
        ("deth.src_qp", connection.text(Variable::Qpn)),
        ("aeth.msn", Some(connection.msn.to_string())),
    ];
    implied
        .iter()
        .try_for_each(|(name, value)| value.iter().try_for_each(|value| offer(spec, name, value)))
}

pub(crate) fn parse_frame(text: &str) -> Result<Spec, Diagnostic> {
    let missing = || {
        Word::new(text)
            .error("the frame is missing")
            .with_help("such as: send rc-send payload=text:hi")
    };
    Spec::parse(text)?.ok_or_else(missing)
}
