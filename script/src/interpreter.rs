//! Runs statements one after another, and stops wherever one has to wait.
//!
//! ```text
//!         start              a statement must wait
//! idle ----------> running --------------------------> waiting
//!   ^               |  ^                                 | |
//!   |  last step,   |  +------- a frame, or its time ----+ |
//!   +-- or error ---+                                      |
//!   +------------------------- error ----------------------+
//! ```
//!
//! The place in the script is an explicit stack of blocks, so the caller owns the loop.

use std::collections::BTreeMap;
use std::ops::Range;

use ibraw_packets::language::{Word, parse_duration, words};
use ibraw_packets::{Batch, Packet, Record, Timestamp};
use ibraw_peer::cm::Handshake;

use crate::expand::Expansion;
use crate::expect::{Expectation, Mismatch, Silence, after_nothing};
use crate::expression::Expression;
use crate::handshake::{Negotiation, Role};
use crate::host::Host;
use crate::inbox::{Arrival, Inbox, overflow};
use crate::pattern::Pattern;
use crate::peek::Peek;
use crate::scope::Scope;
use crate::script::{Step, Steps};
use crate::send::Transmission;
use crate::statement::{CONNECTION_NAME, Verb, only_word, parse_connection_name, parse_repeat};
use crate::value::Value;
use crate::{Connection, Error, ErrorKind, Line, Received};

/// Rounds of a `repeat` after which the caller gets a turn, since it may want to stop.
const ROUNDS_PER_TURN: u64 = 1024;

#[derive(Debug, Default)]
pub(crate) struct Interpreter {
    pub(crate) scope: Scope,
    pub(crate) inbox: Inbox,
    /// Fields and settings by name, as `default` gave them.
    pub(crate) defaults: BTreeMap<String, String>,
    /// By their text.
    pub(crate) ignored: BTreeMap<String, Pattern>,
    /// The outermost first.
    blocks: Vec<Block>,
    waiting: Option<Waiting>,
    rounds: u64,
    /// Frames were dropped because the inbox was full while no statement ran.
    has_overflowed: bool,
}

#[derive(Debug)]
struct Block {
    steps: Steps,
    next: usize,
    opener: Opener,
}

/// The statement that a block is the body of.
#[derive(Debug)]
enum Opener {
    None,
    Include(Line),
    On,
    Repeat { step: Step, round: u64, count: u64, counter: Option<String> },
}

/// A statement that has begun and is not finished.
#[derive(Debug)]
struct Waiting {
    activity: Activity,
    /// To blame for an error. Closing has no statement.
    statement: Option<(Step, Expansion)>,
}

/// What a statement waits for, and until when.
#[derive(Debug)]
pub(crate) struct Activity {
    pub(crate) task: Task,
    pub(crate) until: Timestamp,
}

#[derive(Debug)]
pub(crate) enum Task {
    Send(Box<Transmission>),
    Expect(Expectation),
    Silence(Silence),
    Negotiate(Negotiation),
    Peek(Peek),
    Pause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    Waiting,
    Done,
}

impl Interpreter {
    /// Abandons what is running, and makes `steps` the next to run.
    pub(crate) fn start(&mut self, steps: Steps) {
        self.start_waiting(None, None);
        self.blocks.push(Block { steps, next: 0, opener: Opener::None });
    }

    /// Abandons what is running, and takes up a statement that has begun already.
    pub(crate) fn start_waiting(&mut self, activity: Option<Activity>, step: Option<Step>) {
        while self.close_block().is_some() {}
        let statement = step.map(|step| (step, Expansion::default()));
        self.waiting = activity.map(|activity| Waiting { activity, statement });
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.blocks.is_empty() && self.waiting.is_none()
    }

    pub(crate) fn is_sending(&self) -> bool {
        self.waiting.as_ref().is_some_and(|it| matches!(it.activity.task, Task::Send(_)))
    }

    /// The `peek` that waits for its bytes.
    pub(crate) fn open_peek(&mut self) -> Option<&mut Peek> {
        match &mut self.waiting.as_mut()?.activity.task {
            Task::Peek(peek) if peek.answer.is_none() => Some(peek),
            _ => None,
        }
    }

    /// When [`Self::run`] or [`Self::run_handshakes`] next has something to do.
    pub(crate) fn deadline(&self) -> Option<Timestamp> {
        let statement = match &self.waiting {
            Some(waiting) => Some(waiting.activity.until),
            None => self.blocks.first().map(|_| self.scope.now()),
        };
        let repeats = self.scope.connections.handshakes().filter_map(Handshake::deadline);
        repeats.chain(statement).min()
    }

    /// Whether an `expect nothing` had run its full time before `now`.
    pub(crate) fn silence_ended_before(&self, now: Timestamp) -> bool {
        self.waiting.as_ref().is_some_and(|Waiting { activity, .. }| {
            matches!(activity.task, Task::Silence(_)) && activity.until < now
        })
    }

    /// Shows a frame to the CM handshakes, and queues it. Its record has the time of its arrival.
    pub(crate) fn take_in(&mut self, frame: Record<'_>, out: &mut Batch) {
        let (now, packet) = (self.scope.now(), Packet::new(frame));
        let handled =
            self.scope.connections.handshakes_mut().any(|it| it.receive(now, &packet, out));
        if self.is_idle() && (self.has_overflowed || self.limit_inbox().is_err()) {
            self.has_overflowed = true;
        } else {
            self.inbox.push(Arrival { frame: Received::new(frame), handled });
        }
    }

    /// Repeats the CM messages that are overdue for an answer.
    pub(crate) fn run_handshakes(&mut self, out: &mut Batch) {
        let now = self.scope.now();
        self.scope.connections.handshakes_mut().for_each(|it| it.advance(now, out));
    }

    /// Runs statements until one has to wait, or none is left.
    ///
    /// `heard_until` is a time before which every frame has been taken in. Only that, and never the
    /// clock alone, makes a statement time out: this process may be the one that is late.
    pub(crate) fn run(
        &mut self,
        mut heard_until: Option<Timestamp>,
        host: &mut Host<'_>,
        out: &mut Batch,
    ) -> Result<Progress, Error> {
        if std::mem::take(&mut self.has_overflowed) {
            self.inbox.retain(|_| false);
            return Err(self.fail(overflow()));
        }
        loop {
            if let Some(mut waiting) = self.waiting.take() {
                let has_expired = heard_until.is_some_and(|time| time >= waiting.activity.until);
                match self.resume(&mut waiting.activity.task, has_expired, host, out) {
                    Ok(Progress::Done) => {}
                    unfinished => {
                        self.waiting = Some(waiting);
                        return unfinished.map_err(|error| self.fail(error));
                    }
                }
            }
            if self.blocks.is_empty() {
                return Ok(Progress::Done);
            }
            heard_until = None;
            self.step(host, out).map_err(|error| self.unwind(error))?;
        }
    }

    /// Ends the run with an error, which is blamed on the statement that is waiting.
    pub(crate) fn fail(&mut self, error: Error) -> Error {
        let error = match self.waiting.take().and_then(|waiting| waiting.statement) {
            Some((step, expansion)) => blame(&step, &expansion, error),
            None => error,
        };
        self.unwind(error)
    }

    /// Leaves every block, and adds to the error what led to its line.
    fn unwind(&mut self, mut error: Error) -> Error {
        while let Some(opener) = self.close_block() {
            error = match opener {
                Opener::Include(line) => error.within(&line),
                Opener::Repeat { round, count, .. } => {
                    error.with_details(&format!("  in round {} of {count}\n", round + 1))
                }
                Opener::None | Opener::On => error,
            };
        }
        error
    }

    fn close_block(&mut self) -> Option<Opener> {
        let opener = self.blocks.pop()?.opener;
        if matches!(opener, Opener::On) {
            self.scope.connections.leave();
        }
        Some(opener)
    }

    fn resume(
        &mut self,
        task: &mut Task,
        has_expired: bool,
        host: &mut Host<'_>,
        out: &mut Batch,
    ) -> Result<Progress, Error> {
        let progress = match task {
            Task::Send(transmission) => self.transmit(transmission, host, out)?,
            Task::Expect(expectation) => self.resume_expectation(expectation, has_expired, host)?,
            Task::Silence(silence) => self.resume_silence(silence, has_expired)?,
            Task::Negotiate(negotiation) => self.negotiate(negotiation, has_expired, host)?,
            Task::Peek(peek) => self.resume_peek(peek, has_expired)?,
            Task::Pause if has_expired => Progress::Done,
            Task::Pause => Progress::Waiting,
        };
        // A met expectation has shortened the queue, and the next one may shorten it further.
        if !matches!((task, progress), (Task::Expect(_), Progress::Done)) {
            self.limit_inbox()?;
        }
        Ok(progress)
    }

    /// Begins the innermost block's next statement or, at its end, repeats or leaves the block.
    fn step(&mut self, host: &mut Host<'_>, out: &mut Batch) -> Result<(), Error> {
        let Some(block) = self.blocks.last_mut() else { return Ok(()) };
        if let Some(step) = block.steps.get(block.next).cloned() {
            block.next += 1;
            return self.begin(step, host, out);
        }
        match &mut block.opener {
            Opener::Repeat { step, round, count, counter } if *round + 1 < *count => {
                (*round, block.next, self.rounds) = (*round + 1, 0, self.rounds + 1);
                if let Some(name) = counter {
                    self.scope.assign(Word::new(name), Value::Number((*round).into()))?;
                }
                if self.rounds.is_multiple_of(ROUNDS_PER_TURN) {
                    let activity = Activity { task: Task::Pause, until: self.scope.now() };
                    let statement = Some((step.clone(), Expansion::default()));
                    self.waiting = Some(Waiting { activity, statement });
                }
            }
            _ => _ = self.close_block(),
        }
        Ok(())
    }

    fn begin(&mut self, step: Step, host: &mut Host<'_>, out: &mut Batch) -> Result<(), Error> {
        let expansion = match step.verb {
            Verb::Assert => return self.assert(step.arguments()).map_err(|it| step.blame(it)),
            Verb::If => return self.branch(&step),
            Verb::Print | Verb::Skip | Verb::Fail => {
                Expansion::printable(step.arguments(), &mut self.scope)
            }
            _ => Expansion::new(step.arguments(), &mut self.scope),
        };
        let expansion = expansion.map_err(|error| step.blame(error))?;
        self.inbox.rewind();
        let activity = self
            .execute(&step, &expansion, host, out)
            .map_err(|error| blame(&step, &expansion, error))?;
        self.waiting =
            activity.map(|activity| Waiting { activity, statement: Some((step, expansion)) });
        Ok(())
    }

    /// Does all of a statement that needs no waiting.
    fn execute(
        &mut self,
        step: &Step,
        line: &Expansion,
        host: &mut Host<'_>,
        out: &mut Batch,
    ) -> Result<Option<Activity>, Error> {
        let text = line.text.as_str();
        let name = || only_word(text, CONNECTION_NAME);
        let reason = || text.replace(char::is_control, " ");
        match step.verb {
            Verb::Send => return self.begin_send(text, host).map(Some),
            Verb::Expect => {
                return Ok(Some(match after_nothing(text) {
                    Some(rest) => self.begin_silence(rest, host)?,
                    None => self.begin_expectation(text, Mismatch::Fail, host)?,
                }));
            }
            Verb::Await => return self.begin_expectation(text, Mismatch::Skip, host).map(Some),
            Verb::Wait => {
                let time = parse_duration(only_word(text, "a time, such as 10ms")?)?;
                return Ok(Some(Activity {
                    task: Task::Pause,
                    until: self.scope.now().after(time),
                }));
            }
            Verb::Connect => return self.begin_handshake(text, Role::Connect, host, out).map(Some),
            Verb::Accept => return self.begin_handshake(text, Role::Accept, host, out).map(Some),
            Verb::Disconnect => return self.begin_disconnect(text, out).map(Some),
            Verb::Peek => return self.begin_peek(text).map(Some),
            Verb::Need => self.scope.capabilities.require(text)?,
            Verb::Skip => return Err(Error::new(ErrorKind::Skipped, reason())),
            Verb::Fail => return Err(Error::new(ErrorKind::Failed, reason())),
            Verb::Ignore => self.ignore(text, host)?,
            Verb::Default => self.set_defaults(text)?,
            Verb::Let => words(text).try_for_each(|word| self.scope.define(word, line))?,
            Verb::Option => {
                words(text).try_for_each(|word| self.scope.define_option(word, line))?
            }
            Verb::Print => (host.print)(text),
            Verb::Connection => {
                let mut copy = self.scope.connections.current().clone();
                (copy.mig_req, copy.last_request, copy.msn) = (true, None, Default::default());
                self.add_connection(name()?, copy)?;
            }
            Verb::Use => self.scope.connections.select(name()?)?,
            Verb::On => {
                self.scope.connections.enter(name()?)?;
                self.open_block(step, Opener::On);
            }
            Verb::Include => self.open_block(step, Opener::Include(step.line.clone())),
            Verb::Repeat => {
                let (count, counter) = parse_repeat(text)?;
                counter.iter().try_for_each(|name| self.scope.assign(*name, Value::Number(0)))?;
                let counter = counter.map(|name| name.text().to_owned());
                if count > 0 {
                    let opener = Opener::Repeat { step: step.clone(), round: 0, count, counter };
                    self.open_block(step, opener);
                }
            }
            Verb::Assert | Verb::If | Verb::Else | Verb::End => {}
        }
        Ok(None)
    }

    fn open_block(&mut self, step: &Step, opener: Opener) {
        self.blocks.push(Block { steps: step.body.clone(), next: 0, opener });
    }

    fn assert(&mut self, text: &str) -> Result<(), Error> {
        let condition = Expression::parse_condition(text)?;
        if condition.holds(&mut self.scope)? {
            return Ok(());
        }
        let mut values = String::new();
        condition.explain(&mut self.scope, &mut values);
        Err(Error::new(ErrorKind::Failed, "the assertion does not hold").with_details(&values))
    }

    /// Enters the first branch of an `if` whose condition holds.
    fn branch(&mut self, step: &Step) -> Result<(), Error> {
        for branch in std::iter::once(step).chain(step.alternatives.iter()) {
            let mut holds = |text| Expression::parse_condition(text)?.holds(&mut self.scope);
            let condition = branch.arguments();
            if condition.is_empty() || holds(condition).map_err(|error| branch.blame(error))? {
                self.open_block(branch, Opener::None);
                break;
            }
        }
        Ok(())
    }

    /// Makes a connection that was set up out of band the current one.
    pub(crate) fn add_connection(&mut self, name: Word<'_>, new: Connection) -> Result<(), Error> {
        let name = parse_connection_name(name)?;
        let id = self.scope.connections.add(Some(&name))?;
        self.scope.connections.adopt(id, Some(name), new);
        Ok(())
    }

    /// Sets a variable for the caller.
    pub(crate) fn set(&mut self, name: &str, value: String) -> Result<(), Error> {
        let assigned = self.scope.assign(Word::new(name), Value::Text(value));
        assigned.map_err(|error| Step::direct(Verb::Let, name).blame(error.into()))
    }

    /// Works out an expression for the caller.
    pub(crate) fn number(&mut self, expression: &str) -> Result<u64, Error> {
        let step = Step::direct(Verb::Let, &format!("$({expression})"));
        let line =
            Expansion::new(step.arguments(), &mut self.scope).map_err(|error| step.blame(error))?;
        let word = Word::new(&line.text);
        let unsigned = |number: i128| {
            let too_wide = |_| word.error(format!("{number} does not fit 64 bits without a sign"));
            number.try_into().map_err(too_wide)
        };
        let number = line.value(word).number(word).and_then(unsigned);
        number.map_err(|error| blame(&step, &line, error.into()))
    }
}

/// Points an error about the expanded text at the words that were written.
fn blame(step: &Step, expansion: &Expansion, error: Error) -> Error {
    let written = |span: Range<usize>| {
        if span.end > expansion.text.len() { 0..usize::MAX } else { expansion.written(span) }
    };
    step.blame(error.map_span(written))
}
