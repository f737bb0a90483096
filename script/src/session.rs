//! A conversation on a port and a clock, one blocking call for each statement.

use std::fmt::{self, Display};
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, SystemTime};

use ibraw_packets::language::{Environment, Offline, Word};
use ibraw_packets::{Batch, Frame, Packet, Payload, Timestamp};
use ibraw_rawqp::Port;

use crate::expect::after_nothing;
use crate::host::{Host, Network};
use crate::interpreter::{Interpreter, Progress};
use crate::script::Step;
use crate::statement::Verb;
use crate::{Capabilities, Connection, Error, Received, Script};

/// The blocking form of a [`Conversation`](crate::Conversation), on a port.
///
/// The methods that take text take what follows their name in a script, `$variables` included.
/// Frames are received, and CM messages answered, only while a method runs.
pub struct Session<'a> {
    interpreter: Interpreter,
    surroundings: Surroundings<'a>,
    clock: Box<dyn FnMut() -> Timestamp + 'a>,
    memory: Option<Box<MemoryReader<'a>>>,
}

type MemoryReader<'a> = dyn FnMut(u64, usize) -> Result<Vec<u8>, String> + 'a;
type Opener<'a> = dyn FnMut(&str) -> Result<Payload<'static>, String> + 'a;

struct Surroundings<'a> {
    port: HeldPort<'a>,
    open: Box<Opener<'a>>,
    print: Box<dyn FnMut(&str) + 'a>,
}

impl Surroundings<'_> {
    fn host(&mut self) -> Host<'_> {
        Host {
            network: Network::Port(&mut *self.port),
            open: &mut self.open,
            print: &mut self.print,
        }
    }
}

enum HeldPort<'a> {
    Borrowed(&'a mut dyn Port),
    Owned(Box<dyn Port + 'a>),
}

impl<'a> Deref for HeldPort<'a> {
    type Target = dyn Port + 'a;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Borrowed(port) => &**port,
            Self::Owned(port) => &**port,
        }
    }
}

impl DerefMut for HeldPort<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        match self {
            Self::Borrowed(port) => &mut **port,
            Self::Owned(port) => &mut **port,
        }
    }
}

impl<'a> Session<'a> {
    /// A conversation on the system's clock, with a seed taken from it.
    pub fn new(port: &'a mut dyn Port) -> Self {
        Self::holding(HeldPort::Borrowed(port))
    }

    /// Like [`Self::new`], but it owns the port: it takes what [`ibraw_rawqp::open`] returns.
    pub fn from_port(port: Box<dyn Port + 'a>) -> Self {
        Self::holding(HeldPort::Owned(port))
    }

    fn holding(port: HeldPort<'a>) -> Self {
        // The time of day at the start, moved on by a clock that never jumps.
        let (start, since) = (Timestamp::from(SystemTime::now()), Instant::now());
        let session = Self {
            interpreter: Interpreter::default(),
            surroundings: Surroundings {
                port,
                open: Box::new(|path| Offline.open(path)),
                print: Box::new(|text| println!("{text}")),
            },
            clock: Box::new(move || start.after(since.elapsed())),
            memory: None,
        };
        session.with_seed(start.0)
    }

    /// Reads the time from `clock`. A simulated port moves it on while it is asked to wait.
    #[must_use]
    pub fn with_clock(self, clock: impl FnMut() -> Timestamp + 'a) -> Self {
        Self { clock: Box::new(clock), ..self }
    }

    /// Decides all that is random, and the QP number, PSN and ID that a connection starts with.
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

    /// Lets `peek` work: `read` gives the device's bytes at an address, or says why it cannot.
    #[must_use]
    pub fn with_memory(self, read: impl FnMut(u64, usize) -> Result<Vec<u8>, String> + 'a) -> Self {
        Self { memory: Some(Box::new(read)), ..self }
    }

    /// Lets `payload=file:PATH` work: `open` gives the file's contents, or says why it cannot.
    #[must_use]
    pub fn with_payload_files(
        mut self,
        open: impl FnMut(&str) -> Result<Payload<'static>, String> + 'a,
    ) -> Self {
        self.surroundings.open = Box::new(open);
        self
    }

    /// Gives each line of `print` to `print`, in place of standard output.
    #[must_use]
    pub fn with_printer(mut self, print: impl FnMut(&str) + 'a) -> Self {
        self.surroundings.print = Box::new(print);
        self
    }

    /// Sets a variable.
    pub fn set(&mut self, name: &str, value: impl Display) -> Result<(), Error> {
        self.interpreter.set(name, value.to_string())
    }

    /// The value of an expression such as `psn + 1` or `number(private[0..8])`.
    pub fn number(&mut self, expression: &str) -> Result<u64, Error> {
        self.read_clock();
        self.interpreter.number(expression)
    }

    /// Sends a frame or a message, such as `rc-write reth.va=0x1000 payload=text:hi`.
    pub fn send(&mut self, frame: &str) -> Result<(), Error> {
        self.perform(Verb::Send, frame)
    }

    /// Sends a typed frame or message. Like a line, it takes the addresses, QP number, PSN and MTU
    /// that it leaves unset from the defaults, the connection and the port's route.
    pub fn send_frame(&mut self, frame: &Frame<'_>) -> Result<(), Error> {
        self.read_clock();
        self.interpreter.start_frame(frame, &mut self.surroundings.host())?;
        self.finish()
    }

    /// Sends frames as they are.
    pub fn send_frames(&mut self, frames: &Batch) -> Result<(), Error> {
        if !frames.is_empty() {
            self.surroundings.port.send(frames)?;
        }
        Ok(())
    }

    /// Requires the next frame or message to be like `pattern`, such as
    /// `rc-ack bth.psn=$psn-1 within=1s`, and returns all of it.
    pub fn expect_message(&mut self, pattern: &str) -> Result<Received, Error> {
        self.take(Verb::Expect, pattern).cloned()
    }

    /// Passes over frames until a frame or message is like `pattern`, as a script's `await` does.
    pub fn await_message(&mut self, pattern: &str) -> Result<Received, Error> {
        self.take(Verb::Await, pattern).cloned()
    }

    /// Like [`Self::expect_message`], but lends only the first packet.
    pub fn expect(&mut self, pattern: &str) -> Result<Packet<'_>, Error> {
        self.take(Verb::Expect, pattern).map(Received::first)
    }

    /// Like [`Self::await_message`], but lends only the first packet.
    pub fn await_frame(&mut self, pattern: &str) -> Result<Packet<'_>, Error> {
        self.take(Verb::Await, pattern).map(Received::first)
    }

    /// Requires that no frame comes for `time`.
    pub fn expect_nothing(&mut self, time: Duration) -> Result<(), Error> {
        self.perform(Verb::Expect, &format!("nothing for={}ns", time.as_nanos()))
    }

    /// Every packet that the latest expectation took.
    pub fn received(&self) -> &Batch {
        static NONE: LazyLock<Batch> = LazyLock::new(Batch::new);
        self.interpreter.scope.last.as_ref().map_or(&NONE, Received::frames)
    }

    /// Connects through the RDMA CM, with words such as `ip.dst=192.0.2.2 port=7174 as first`.
    pub fn connect(&mut self, words: &str) -> Result<(), Error> {
        self.perform(Verb::Connect, words)
    }

    /// Accepts one RDMA CM connection, with words such as `port=7174 within=30s`.
    pub fn accept(&mut self, words: &str) -> Result<(), Error> {
        self.perform(Verb::Accept, words)
    }

    /// Ends the current connection, and requires the peer to agree.
    pub fn disconnect(&mut self) -> Result<(), Error> {
        self.perform(Verb::Disconnect, "")
    }

    /// The current connection.
    pub fn connection(&self) -> &Connection {
        self.interpreter.scope.connections.current()
    }

    /// Names a connection that was set up out of band, and makes it the current one.
    pub fn add_connection(&mut self, name: &str, connection: Connection) -> Result<(), Error> {
        self.interpreter.add_connection(Word::new(name), connection.without_written())
    }

    /// Makes the connection of this name the current one.
    pub fn use_connection(&mut self, name: &str) -> Result<(), Error> {
        self.perform(Verb::Use, name)
    }

    /// Runs a script, up to its first failure. Variables, defaults and connections stay.
    pub fn run(&mut self, script: &Script) -> Result<(), Error> {
        self.interpreter.start(script.steps.clone());
        self.finish()
    }

    /// Ends every connection that is still open, so that the device frees its side, and waits a
    /// moment for it to agree.
    pub fn close(mut self) -> Result<(), Error> {
        let mut requests = Batch::new();
        self.read_clock();
        self.interpreter.start_closing(&mut requests);
        self.send_frames(&requests)?;
        self.finish()?;
        Ok(self.surroundings.port.flush()?)
    }

    fn perform(&mut self, verb: Verb, text: &str) -> Result<(), Error> {
        self.interpreter.start(Arc::new([Step::direct(verb, text)]));
        self.finish()
    }

    fn take(&mut self, verb: Verb, pattern: &str) -> Result<&Received, Error> {
        if let Some(rest) = after_nothing(pattern) {
            let error = rest
                .error("this returns a frame, so it cannot expect nothing")
                .with_help("call expect_nothing");
            return Err(Step::direct(verb, pattern).blame(error.into()));
        }
        self.perform(verb, pattern)?;
        Ok(self.interpreter.scope.received(Word::new(pattern))?)
    }

    /// Moves frames between the interpreter and the port until what was started has ended.
    fn finish(&mut self) -> Result<(), Error> {
        let mut heard_until = None;
        loop {
            let mut frames = Batch::new();
            self.read_clock();
            let progress =
                self.interpreter.run(heard_until, &mut self.surroundings.host(), &mut frames);
            let sent = self.send_frames(&frames);
            if progress? == Progress::Done {
                return sent;
            }
            if let (Some(peek), Some(read)) = (self.interpreter.open_peek(), &mut self.memory) {
                peek.answer = Some(read(peek.address, peek.length));
            }
            let heard = sent.and_then(|()| self.listen());
            heard_until = Some(heard.map_err(|error| self.interpreter.fail(error))?);
        }
    }

    /// Waits for frames or the next deadline, and returns when it began to.
    fn listen(&mut self) -> Result<Timestamp, Error> {
        let (mut received, mut answers) = (Batch::new(), Batch::new());
        let began = self.read_clock();
        let wait = self.interpreter.deadline().map_or(Duration::ZERO, |time| time.since(began));
        self.surroundings.port.receive(wait, &mut |frame| _ = received.push(frame))?;
        let (started, now) = (self.interpreter.scope.started(), self.read_clock());
        for frame in received.iter() {
            // The port's stamp is the more exact, but it may be from another clock.
            let is_own_clock = started < frame.time && frame.time <= now;
            self.interpreter
                .take_in(if is_own_clock { frame } else { frame.at(now) }, &mut answers);
        }
        self.interpreter.run_handshakes(&mut answers);
        self.send_frames(&answers)?;
        Ok(began)
    }

    fn read_clock(&mut self) -> Timestamp {
        let now = (self.clock)();
        self.interpreter.scope.set_time(now);
        now
    }
}

impl fmt::Debug for Session<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Session")
            .field("port", &self.surroundings.port.info().name)
            .field("connection", self.connection())
            .finish_non_exhaustive()
    }
}
