//! `connect`, `accept` and `disconnect`.

use std::mem::swap;
use std::time::Duration;

use ibraw_packets::headers::{Bth, MULTICAST_QP, Transport};
use ibraw_packets::language::{Spec, Word, parse_duration, parse_number, words};
use ibraw_packets::layout::Layout;
use ibraw_packets::mad::MadKind;
use ibraw_packets::{Batch, Diagnostic, Kind, Link, Packet, Psn};
use ibraw_peer::Path;
use ibraw_peer::cm::{Handshake, Settings, State};

use crate::connection::ConnectionId;
use crate::host::Host;
use crate::interpreter::{Activity, Interpreter, Progress, Task};
use crate::send::fill_connection;
use crate::statement::{WITHIN, parse_connection_name, split_assignment};
use crate::value::parse_bytes;
use crate::{Connection, Error, ErrorKind};

const OPTIONS: [&str; 7] = ["port", "private", "mtu", "qpn", "psn", "transport", WITHIN];
/// All that a connection's path holds.
const ADDRESSES: [&str; 15] = [
    "wire",
    "eth.src",
    "eth.dst",
    "vlan.id",
    "vlan.pcp",
    "ip.src",
    "ip.dst",
    "ip.dscp",
    "lrh.slid",
    "lrh.dlid",
    "lrh.sl",
    "grh.sgid",
    "grh.dgid",
    "grh.tclass",
    "bth.pkey",
];
/// Below this, QP numbers are special or in common use.
const FIRST_QPN: u32 = 0x100;
/// A CM message is sent about this often before `within` is up.
const TRIES: u32 = 4;
const SHORTEST_TRY: Duration = Duration::from_millis(100);
/// How long the end of a conversation waits for DREPs.
const LONGEST_CLOSING: Duration = Duration::from_secs(1);
const KERNEL_OWNS_CM: &str =
    "  on this port the kernel takes CM messages; use one that takes whole frames\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Connect,
    Accept,
}

/// A CM exchange that a statement waits for.
#[derive(Debug)]
pub(crate) enum Negotiation {
    Opening {
        id: ConnectionId,
        name: Option<String>,
        role: Role,
        port: u16,
        within: Duration,
    },
    Ending {
        id: ConnectionId,
        within: Duration,
    },
    /// Every connection is being ended.
    Closing,
}

impl Negotiation {
    fn complaint(&self, state: State) -> String {
        match (self, state) {
            (Self::Opening { port, .. }, State::Rejected(reason)) => {
                format!("the peer rejected the connection on port {port}: {reason}")
            }
            (Self::Opening { port, within, .. }, State::Listening) => {
                format!("no REQ came for port {port} within {within:?}")
            }
            (Self::Opening { role: Role::Accept, within, .. }, _) => {
                format!("the REP got no RTU within {within:?}")
            }
            (Self::Opening { port, within, .. }, _) => {
                format!("the REQ for port {port} got no REP within {within:?}")
            }
            (Self::Ending { within, .. }, _) => format!("the DREQ got no DREP within {within:?}"),
            (Self::Closing, _) => "a DREQ got no DREP".to_owned(),
        }
    }
}

/// The words of a `connect` or an `accept`.
pub(crate) struct ConnectOptions {
    settings: Settings,
    within: Option<Duration>,
    addresses: Spec,
    /// The storage headers that start the private data.
    headers: Spec,
    name: Option<String>,
}

impl ConnectOptions {
    /// `random` chooses what the words leave open. A device remembers the QP numbers and IDs of
    /// earlier runs, so fixed ones would be refused.
    pub(crate) fn parse(
        text: &str,
        role: Role,
        mut random: impl FnMut() -> u64,
    ) -> Result<Self, Diagnostic> {
        let mut settings = Settings::default();
        settings.qpn = FIRST_QPN + random() as u32 % (MULTICAST_QP - FIRST_QPN);
        settings.psn = Psn::new(random() as u32).get();
        settings.comm_id = random() as u32 | 1;
        let addresses = Spec::new(Word::at(usize::MAX / 2, Kind::Mad(MadKind::CmReq).name()))?;
        let headers = Spec::new(Word::at(usize::MAX / 2, Kind::RC_SEND.name()))?;
        let mut options = Self { settings, within: None, addresses, headers, name: None };
        let mut rest = words(text);
        while let Some(word) = rest.next() {
            if word.is("as") {
                let name = rest.next().ok_or_else(|| word.error("a name must follow `as`"))?;
                options.name = Some(parse_connection_name(name)?);
            } else {
                options.add(word, role)?;
            }
        }
        if !words(text).any(|word| word.split_once("=").is_some_and(|(name, _)| name.is("port"))) {
            return Err(Word::new(text)
                .error("the RDMA CM port is missing")
                .with_help("add one, such as port=7174"));
        }
        let message = options
            .headers
            .frame()
            .to_vec()
            .map_err(|error| Word::new(text).error(error.to_string()))?;
        let headers = Packet::from_bytes(Link::ETHERNET, &message).payload();
        options.settings.private_data.splice(..0, headers.iter().copied());
        Ok(options)
    }

    fn add(&mut self, word: Word<'_>, role: Role) -> Result<(), Diagnostic> {
        let (name, value) = split_assignment(word)?;
        let settings = &mut self.settings;
        match OPTIONS.into_iter().find(|option| name.is(option)) {
            Some("port") => settings.port = parse_number(value)?,
            Some("private") => settings.private_data = parse_bytes(value, 0)?,
            Some("mtu") if role == Role::Connect => settings.mtu = parse_number(value)?,
            Some("qpn") => settings.qpn = parse_number(value)?,
            Some("psn") => settings.psn = parse_number(value)?,
            Some("transport") if value.is("rc") => settings.transport = Transport::Rc,
            Some("transport") if value.is("uc") => settings.transport = Transport::Uc,
            Some("transport") => return Err(value.error("a connection's transport is rc or uc")),
            Some(WITHIN) => self.within = Some(parse_duration(value)?),
            _ if is_storage_field(name) => self.headers.add(word)?,
            _ if role == Role::Connect && ADDRESSES.iter().any(|address| name.is(address)) => {
                self.addresses.add(word)?
            }
            _ => {
                let (verb, addresses): (_, &[&str]) = match role {
                    Role::Connect => ("connect", &ADDRESSES),
                    Role::Accept => ("accept", &[]),
                };
                let known = OPTIONS
                    .iter()
                    .filter(|option| role == Role::Connect || **option != "mtu")
                    .chain(addresses);
                let help = "to choose other fields, write the handshake frame by frame";
                return Err(name.error(format!("`{verb}` does not take {name}")).with_nearest(
                    name.text(),
                    known,
                    help,
                ));
            }
        }
        Ok(())
    }
}

fn is_storage_field(name: Word<'_>) -> bool {
    name.split_once(".")
        .is_some_and(|(header, _)| Layout::named(header.text()).any(Layout::is_storage))
}

fn invalid(error: ibraw_peer::Error) -> Error {
    Error::new(ErrorKind::Invalid, error.to_string()).with_source(error)
}

impl Interpreter {
    pub(crate) fn begin_handshake(
        &mut self,
        text: &str,
        role: Role,
        host: &mut Host<'_>,
        out: &mut Batch,
    ) -> Result<Activity, Error> {
        let ConnectOptions { mut settings, within, addresses, name, .. } =
            ConnectOptions::parse(text, role, || self.scope.random())?;
        let (now, within) = (self.scope.now(), within.unwrap_or(self.scope.within));
        settings.timeout = (within / TRIES).max(SHORTEST_TRY);
        let id = self.scope.connections.add(name.as_deref())?;
        let handshake = match role {
            Role::Connect => {
                let path = self.find_path(addresses, host)?;
                Handshake::connect(now, path, &settings, out).map_err(invalid)?
            }
            Role::Accept => {
                let mut handshake = Handshake::listen(&settings).map_err(invalid)?;
                // The REQ may have come before this statement.
                for arrival in self.inbox.iter_mut().filter(|arrival| !arrival.handled) {
                    arrival.handled = handshake.receive(now, &arrival.frame.first(), out);
                }
                handshake
            }
        };
        self.scope.connections.entry(id).handshake = Some(handshake);
        let opening = Negotiation::Opening { id, name, role, port: settings.port, within };
        Ok(Activity { task: Task::Negotiate(opening), until: now.after(within) })
    }

    pub(crate) fn begin_disconnect(
        &mut self,
        text: &str,
        out: &mut Batch,
    ) -> Result<Activity, Error> {
        let within = parse_disconnect(text)?.unwrap_or(self.scope.within);
        let (now, id) = (self.scope.now(), self.scope.connections.current_id());
        let handshake = self.scope.connections.entry(id).handshake.as_mut().ok_or_else(|| {
            Error::new(ErrorKind::Invalid, "no `connect` or `accept` has made this connection")
        })?;
        handshake.disconnect(now, out);
        let task = Task::Negotiate(Negotiation::Ending { id, within });
        Ok(Activity { task, until: now.after(within) })
    }

    /// Abandons what is running, and starts to end every connection that is still open.
    pub(crate) fn start_closing(&mut self, out: &mut Batch) {
        let now = self.scope.now();
        self.scope.connections.handshakes_mut().for_each(|it| it.disconnect(now, out));
        let until = now.after(self.scope.within.min(LONGEST_CLOSING));
        let task = Task::Negotiate(Negotiation::Closing);
        self.start_waiting(Some(Activity { task, until }), None);
    }

    pub(crate) fn negotiate(
        &mut self,
        negotiation: &Negotiation,
        has_expired: bool,
        host: &Host<'_>,
    ) -> Result<Progress, Error> {
        let connections = &mut self.scope.connections;
        let (Negotiation::Opening { id, .. } | Negotiation::Ending { id, .. }) = *negotiation
        else {
            self.inbox.retain(|_| false);
            let is_done = has_expired || connections.handshakes().all(|it| it.state().has_ended());
            return Ok(if is_done { Progress::Done } else { Progress::Waiting });
        };
        let handshake = connections.entry(id).handshake.as_ref();
        let state = handshake.map_or(State::Disconnected, Handshake::state);
        match (negotiation, state, handshake.and_then(Handshake::connection)) {
            // The peer may have connected and disconnected at once.
            (
                Negotiation::Opening { name, .. },
                State::Established | State::Disconnected,
                Some(agreed),
            ) => {
                let connection = Connection::agreed(agreed);
                connections.adopt(id, name.clone(), connection);
                self.take_handshake_frames();
                Ok(Progress::Done)
            }
            (Negotiation::Ending { .. }, State::Disconnected, _) => Ok(Progress::Done),
            _ if !has_expired && !state.has_ended() => Ok(Progress::Waiting),
            _ => {
                let error = Error::new(ErrorKind::Failed, negotiation.complaint(state));
                Err(error.with_details(if host.takes_whole_frames() { "" } else { KERNEL_OWNS_CM }))
            }
        }
    }

    /// Builds a REQ as `send` would, so that the port finds the addresses that are not given.
    fn find_path(&mut self, mut addresses: Spec, host: &mut Host<'_>) -> Result<Path, Error> {
        // Of an earlier connection's addresses, only `$peer` carries over.
        let mut earlier = self.scope.connections.current().clone();
        earlier.path = None;
        self.fill_defaults(&mut addresses, &earlier, host)?;
        fill_connection(&mut addresses, &earlier)?;
        let mut frames = Batch::new();
        addresses.generator(None, 0, host)?.fill(&mut frames, 1, host)?;
        let outward = |request: Packet<'_>| {
            let mut path = Path::reverse_of(&request)?;
            swap(&mut path.local_mac, &mut path.remote_mac);
            swap(&mut path.local_ip, &mut path.remote_ip);
            swap(&mut path.local_lid, &mut path.remote_lid);
            path.pkey = request.get(Bth::PKEY)?;
            Some(path)
        };
        let broken = || Error::new(ErrorKind::Invalid, "the defaults leave no whole REQ to send");
        frames.get(0).map(Packet::new).and_then(outward).ok_or_else(broken)
    }

    /// Removes the handshake's messages from the inbox. The REQ or REP becomes the last frame.
    fn take_handshake_frames(&mut self) {
        self.inbox.retain(|arrival| match arrival.frame.kind() {
            Kind::Mad(MadKind::CmReq | MadKind::CmRep) if arrival.handled => {
                self.scope.last = Some(arrival.frame.clone());
                false
            }
            Kind::Mad(MadKind::CmRtu | MadKind::CmMra) => !arrival.handled,
            _ => true,
        });
    }
}

pub(crate) fn parse_disconnect(text: &str) -> Result<Option<Duration>, Diagnostic> {
    words(text).try_fold(None, |_, word| match split_assignment(word)? {
        (name, value) if name.is(WITHIN) => parse_duration(value).map(Some),
        (name, _) => Err(name
            .error(format!("`disconnect` does not take {name}"))
            .with_help("it takes only within=TIME")),
    })
}
