//! Scripts on the caller's clock, with no port.

use std::fmt::{self, Display};
use std::time::Duration;

use ibraw_packets::language::{Environment, Offline, Word};
use ibraw_packets::{
    Batch, Frame, Link, Participant, Payload, Record, Route, RouteQuery, Timestamp,
};

use crate::host::{Host, Network};
use crate::interpreter::{Interpreter, Progress};
use crate::{Capabilities, Connection, Error, Received, Script};

/// The most batches of frames that one call sends. More wait for the next call.
const TURNS_PER_CALL: usize = 16;

/// Runs scripts with no port and no clock: frames and times go in, frames and deadlines come out.
///
/// [`start`](Self::start) a script, then drive it as a [`Participant`] until it has an
/// [`outcome`](Self::outcome). Variables, defaults, connections and frames that no statement has
/// taken stay for the next script. CM messages are answered between scripts too.
///
/// ```
/// use ibraw_peer::{Config, Peer};
/// use ibraw_script::prelude::*;
///
/// let mut config = Config::default();
/// (config.cm_port, config.as_target) = (Some(7175), true);
/// let mut device = Peer::new(config)?;
///
/// let mut tester = Conversation::new(Link::ETHERNET, Route::default());
/// tester.set("peer", "192.0.2.2")?;
/// tester.start(&ibraw_script::suite::choose(&["rc-psn-gap"], &["cm-"])?[0].script()?);
///
/// let mut now = Timestamp(0);
/// while tester.is_running() {
///     let (mut requests, mut answers) = (Batch::new(), Batch::new());
///     now = now.max(tester.deadline().expect("a running script has a deadline"));
///     tester.advance(now, &mut requests);
///     while !requests.is_empty() {
///         requests.iter().for_each(|frame| _ = device.receive(now, frame, &mut answers));
///         requests.clear();
///         answers.iter().for_each(|frame| tester.receive(now, frame, &mut requests));
///         answers.clear();
///     }
/// }
/// assert!(tester.outcome().is_some_and(|outcome| outcome.is_ok()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Conversation {
    interpreter: Interpreter,
    surroundings: Surroundings,
    outcome: Option<Result<(), Error>>,
    /// [`Self::close`] was called, and the DREQs wait for a time and somewhere to go.
    is_about_to_close: bool,
}

type Router = dyn FnMut(&RouteQuery) -> Result<Route, String> + Send;
type Opener = dyn FnMut(&str) -> Result<Payload<'static>, String> + Send;

struct Surroundings {
    link: Link,
    route: Box<Router>,
    open: Box<Opener>,
    print: Box<dyn FnMut(&str) + Send>,
}

impl Surroundings {
    fn host(&mut self) -> Host<'_> {
        let network = Network::Routed(self.link, &mut self.route);
        Host { network, open: &mut self.open, print: &mut self.print }
    }
}

impl Conversation {
    /// A conversation on a link of this type, with the seed 0. `route` has the own addresses and
    /// the next hop's MAC; what it leaves out keeps the frame language's default.
    pub fn new(link: Link, route: Route) -> Self {
        let surroundings = Surroundings {
            link,
            route: Box::new(move |query| Ok(route_for(query, route))),
            open: Box::new(|path| Offline.open(path)),
            print: Box::new(|text| println!("{text}")),
        };
        let interpreter = Interpreter::default();
        Self { interpreter, surroundings, outcome: None, is_about_to_close: false }
    }

    /// Asks `route` for each destination's addresses, in place of one route for all.
    #[must_use]
    pub fn with_router(
        mut self,
        route: impl FnMut(&RouteQuery) -> Result<Route, String> + Send + 'static,
    ) -> Self {
        self.surroundings.route = Box::new(route);
        self
    }

    /// Decides all that is random, and the QP number, PSN and ID that a connection starts with.
    /// A device remembers those, so give each conversation with one device its own seed.
    #[must_use]
    pub fn with_seed(mut self, seed: u64) -> Self {
        self.interpreter.scope.seed(seed);
        self
    }

    /// Replaces [`DEFAULT_WITHIN`](crate::DEFAULT_WITHIN) and
    /// [`DEFAULT_SILENCE`](crate::DEFAULT_SILENCE).
    #[must_use]
    pub fn with_times(mut self, within: Duration, silence: Duration) -> Self {
        (self.interpreter.scope.within, self.interpreter.scope.silence) = (within, silence);
        self
    }

    /// Says what the device can do. A script that needs more ends with
    /// [`ErrorKind::Skipped`](crate::ErrorKind::Skipped).
    #[must_use]
    pub fn with_capabilities(mut self, capabilities: Capabilities) -> Self {
        self.interpreter.scope.capabilities = capabilities;
        self
    }

    /// Lets `payload=file:PATH` work: `open` gives the file's contents, or says why it cannot.
    #[must_use]
    pub fn with_payload_files(
        mut self,
        open: impl FnMut(&str) -> Result<Payload<'static>, String> + Send + 'static,
    ) -> Self {
        self.surroundings.open = Box::new(open);
        self
    }

    /// Gives each line of `print` to `print`, in place of standard output.
    #[must_use]
    pub fn with_printer(mut self, print: impl FnMut(&str) + Send + 'static) -> Self {
        self.surroundings.print = Box::new(print);
        self
    }

    /// Sets a variable.
    pub fn set(&mut self, name: &str, value: impl Display) -> Result<(), Error> {
        self.interpreter.set(name, value.to_string())
    }

    /// The value of an expression such as `psn + 1` or `number(private[0..8])`.
    pub fn number(&mut self, expression: &str) -> Result<u64, Error> {
        self.interpreter.number(expression)
    }

    /// The current connection.
    pub fn connection(&self) -> &Connection {
        self.interpreter.scope.connections.current()
    }

    /// Names a connection that was set up out of band, and makes it the current one.
    pub fn add_connection(&mut self, name: &str, connection: Connection) -> Result<(), Error> {
        self.interpreter.add_connection(Word::new(name), connection.without_written())
    }

    /// What the latest expectation took.
    pub fn received(&self) -> Option<&Received> {
        self.interpreter.scope.last.as_ref()
    }

    /// Makes `script` run from the next call of [`Participant::advance`] or
    /// [`Participant::receive`]. What was running is abandoned.
    pub fn start(&mut self, script: &Script) {
        self.interpreter.start(script.steps.clone());
        (self.outcome, self.is_about_to_close) = (None, false);
    }

    /// Like [`Self::start`] with one `send`: the frame takes what it leaves unset from the
    /// defaults and the connection.
    pub fn start_frame(&mut self, frame: &Frame<'_>) -> Result<(), Error> {
        self.interpreter.start_frame(frame, &mut self.surroundings.host())?;
        (self.outcome, self.is_about_to_close) = (None, false);
        Ok(())
    }

    /// Like [`Self::start`] with a script that ends every open connection, so that the device frees
    /// its side, and waits a moment for it to agree. Read the last script's outcome first.
    pub fn close(&mut self) {
        self.interpreter.start(Default::default());
        (self.outcome, self.is_about_to_close) = (None, true);
    }

    /// The address and length of the device's memory that a `peek` waits for. If the device has
    /// that capability, ask after each call, and [give](Self::give_memory) the bytes before the
    /// next [`Participant::advance`].
    pub fn wanted_memory(&mut self) -> Option<(u64, usize)> {
        self.interpreter.open_peek().map(|peek| (peek.address, peek.length))
    }

    /// Answers [`Self::wanted_memory`].
    pub fn give_memory(&mut self, bytes: &[u8]) {
        if let Some(peek) = self.interpreter.open_peek() {
            peek.answer = Some(Ok(bytes.to_vec()));
        }
    }

    /// Whether what was started has not ended yet.
    pub fn is_running(&self) -> bool {
        !self.interpreter.is_idle()
    }

    /// How the last script ended; `None` before the first, and while one runs.
    pub fn outcome(&self) -> Option<Result<(), Error>> {
        self.outcome.clone()
    }

    /// `has_heard_all` says that every frame up to the present has been taken in.
    fn run(&mut self, has_heard_all: bool, out: &mut Batch) {
        let now = self.interpreter.scope.now();
        if std::mem::take(&mut self.is_about_to_close) {
            self.interpreter.start_closing(out);
        }
        let mut heard_until = has_heard_all.then_some(now);
        for _ in 0..TURNS_PER_CALL {
            if self.interpreter.is_idle() {
                return;
            }
            match self.interpreter.run(heard_until.take(), &mut self.surroundings.host(), out) {
                Ok(Progress::Waiting) if self.interpreter.is_sending() => {}
                Ok(Progress::Waiting) => return,
                ended => self.outcome = Some(ended.map(drop)),
            }
        }
    }
}

impl Participant for Conversation {
    fn receive(&mut self, now: Timestamp, frame: Record<'_>, out: &mut Batch) {
        self.interpreter.scope.set_time(now);
        if self.interpreter.silence_ended_before(now) {
            self.run(true, out);
        }
        self.interpreter.take_in(frame.at(now), out);
        self.run(false, out);
    }

    fn advance(&mut self, now: Timestamp, out: &mut Batch) {
        self.interpreter.scope.set_time(now);
        self.interpreter.run_handshakes(out);
        self.run(true, out);
    }

    fn deadline(&self) -> Option<Timestamp> {
        self.interpreter.deadline()
    }
}

impl fmt::Debug for Conversation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Conversation")
            .field("connection", self.connection())
            .field("outcome", &self.outcome)
            .finish_non_exhaustive()
    }
}

/// An own address of the other IP version cannot be a frame's source.
fn route_for(query: &RouteQuery, mut route: Route) -> Route {
    let is_v4 = |address: std::net::IpAddr| address.to_canonical().is_ipv4();
    route.source_ip = route
        .source_ip
        .filter(|own| query.destination_ip.is_none_or(|it| is_v4(it) == is_v4(*own)));
    route
}
