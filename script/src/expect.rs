//! `expect`, `await` and `ignore`.

use std::time::Duration;

use ibraw_packets::headers::{Bth, Position};
use ibraw_packets::language::{Word, words};
use ibraw_packets::{Diagnostic, Packet, Psn};

use crate::connection::{Addressing, Identifier};
use crate::host::Host;
use crate::inbox::overflow;
use crate::interpreter::{Activity, Interpreter, Progress, Task};
use crate::limits::{MAX_LINE_BYTES, MAX_RULES, MAX_VALUE_BYTES, MAX_WAITING_BYTES};
use crate::pattern::Pattern;
use crate::statement::{FOR, WITHIN};
use crate::{Error, ErrorKind, Received};

/// What to do with a frame that does not match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mismatch {
    Fail,
    Skip,
}

/// An `expect` or an `await` that is waiting.
#[derive(Debug)]
pub(crate) struct Expectation {
    pattern: Pattern,
    mismatch: Mismatch,
    within: Duration,
    /// A message whose last packet has not come yet.
    partial: Option<Candidate>,
    passed: PassedOver,
}

/// A frame or a message that is about to be compared with the pattern.
#[derive(Debug)]
struct Candidate {
    message: Received,
    mismatch: Mismatch,
}

/// An `expect nothing` that is listening.
#[derive(Debug)]
pub(crate) struct Silence {
    pattern: Pattern,
    length: Duration,
}

/// Which statement a waiting frame is for.
enum Audience {
    /// The one that is running.
    This,
    /// One that runs on another of the conversation's connections.
    Later,
    /// None: it is ignored, or someone else's.
    Nobody,
}

/// The frames that a statement let pass, for its report.
#[derive(Debug, Default)]
struct PassedOver {
    count: u64,
    last: Option<Received>,
}

impl PassedOver {
    fn note(&mut self, frame: Option<Received>) {
        (self.count, self.last) = (self.count + 1, frame);
    }

    fn report(&self) -> String {
        match (self.count, &self.last) {
            (_, None) => String::new(),
            (1, Some(last)) => format!("  passed over: {last}\n"),
            (count, Some(last)) => format!("  passed over: {count} frames, the last {last}\n"),
        }
    }
}

/// What follows `nothing`, if the text starts with it.
pub(crate) fn after_nothing(text: &str) -> Option<Word<'_>> {
    let end = words(text).next().filter(|first| first.is("nothing"))?.span().end;
    Some(Word::at(end, &text[end..]))
}

impl Interpreter {
    pub(crate) fn begin_expectation(
        &mut self,
        text: &str,
        mismatch: Mismatch,
        host: &mut Host<'_>,
    ) -> Result<Activity, Error> {
        let pattern = Pattern::parse(Word::new(text), Some(WITHIN), host)?.requiring_right_crcs();
        let within = pattern.time.unwrap_or(self.scope.within);
        let expectation =
            Expectation { pattern, mismatch, within, partial: None, passed: PassedOver::default() };
        Ok(Activity { task: Task::Expect(expectation), until: self.scope.now().after(within) })
    }

    pub(crate) fn resume_expectation(
        &mut self,
        expectation: &mut Expectation,
        has_expired: bool,
        host: &mut Host<'_>,
    ) -> Result<Progress, Error> {
        while let Some(mut candidate) =
            expectation.partial.take().or_else(|| self.next_candidate(expectation))
        {
            let message = &mut candidate.message;
            let flaw = match self.gather(expectation, message)? {
                Gathered::Whole => None,
                Gathered::Flawed(flaw) => Some(flaw),
                Gathered::Unfinished if has_expired => Some(format!(
                    "the message was not finished in time: packet {} did not come",
                    message.frames().len() + 1
                )),
                Gathered::Unfinished => {
                    expectation.partial = Some(candidate);
                    return Ok(Progress::Waiting);
                }
            };
            let problem = match (flaw, expectation.pattern.first_difference(message)) {
                (Some(flaw), _) => Diagnostic::new(0..usize::MAX, flaw),
                (_, Some(span)) => {
                    Diagnostic::new(span, "another frame came than the one expected")
                }
                (None, None) => {
                    self.accept(candidate.message);
                    return Ok(Progress::Done);
                }
            };
            if candidate.mismatch == Mismatch::Fail {
                let report =
                    expectation.pattern.table(Some(message)) + &expectation.passed.report();
                return Err(Error::of(ErrorKind::Failed, problem).with_details(&report));
            }
            if expectation.pattern.message_kind().is_some() {
                // Gathering has left the frames of other connections behind, unexamined.
                self.inbox.rewind();
            }
            expectation.passed.note(Some(candidate.message));
        }
        if !has_expired {
            return Ok(Progress::Waiting);
        }
        let mut report = expectation.pattern.table(None) + &expectation.passed.report();
        if let lost @ 1.. = host.dropped() {
            report += &format!("  the port has lost {lost} frames\n");
        }
        let message = format!("the expected frame did not come within {:?}", expectation.within);
        Err(Error::new(ErrorKind::Failed, message).with_details(&report))
    }

    fn next_candidate(&mut self, expectation: &mut Expectation) -> Option<Candidate> {
        loop {
            let arrival = self.inbox.peek()?;
            match self.audience(&arrival.frame, &expectation.pattern) {
                Audience::Later => self.inbox.leave(),
                Audience::Nobody => expectation.passed.note(self.inbox.take()),
                Audience::This => {
                    let mismatch =
                        if arrival.is_background() { Mismatch::Skip } else { expectation.mismatch };
                    return Some(Candidate { message: self.inbox.take()?, mismatch });
                }
            }
        }
    }

    /// Adds the packets that have come to a message, if the pattern asks for a whole one.
    fn gather(
        &mut self,
        expectation: &mut Expectation,
        message: &mut Received,
    ) -> Result<Gathered, Error> {
        let pattern = &expectation.pattern;
        if !pattern.message_kind().is_some_and(|kind| kind.covers(message.first().kind())) {
            return Ok(Gathered::Whole);
        }
        if !message.first().position().is_some_and(Position::starts) {
            return Ok(Gathered::Flawed("the message came without its first packet".into()));
        }
        let is_current = self.is_for_current_connection(message);
        while !message.last().position().is_some_and(Position::ends) {
            let Some(next) = self.inbox.peek() else { return Ok(Gathered::Unfinished) };
            let packet = next.frame.first();
            let is_same_connection = match is_current {
                true => self.is_for_current_connection(&next.frame),
                false => Addressing::of(&packet) == Addressing::of(&message.first()),
            };
            if self.is_ignored(&next.frame) || next.is_background() {
                expectation.passed.note(self.inbox.take());
            } else if !is_same_connection {
                self.inbox.leave();
            } else if continues(&message.last(), &packet) {
                message.push(packet.record());
                self.inbox.take();
            } else {
                let number = message.frames().len() + 1;
                let flaw =
                    format!("packet {number} of the message is out of place: {}", next.frame);
                return Ok(Gathered::Flawed(flaw));
            }
            if message.frames().byte_len() > MAX_WAITING_BYTES {
                return Err(overflow());
            }
        }
        Ok(Gathered::Whole)
    }

    /// Makes the message the last one, and tells its connection of the requests in it.
    fn accept(&mut self, message: Received) {
        let connections = &self.scope.connections;
        let owner = connections.other_owner(Addressing::of(&message.first()));
        let id = owner.map_or(connections.current_id(), |(id, _)| id);
        let mtu = self.mtu(owner.map_or(connections.current(), |(_, entry)| &entry.connection));
        let connection = &mut self.scope.connections.entry(id).connection;
        message.packets().for_each(|packet| connection.note_received(&packet, mtu));
        self.scope.last = Some(message);
    }

    pub(crate) fn begin_silence(
        &mut self,
        text: Word<'_>,
        host: &mut Host<'_>,
    ) -> Result<Activity, Error> {
        let pattern = Pattern::parse(text, Some(FOR), host)?;
        let length = pattern.time.unwrap_or(self.scope.silence);
        let task = Task::Silence(Silence { pattern, length });
        Ok(Activity { task, until: self.scope.now().after(length) })
    }

    pub(crate) fn resume_silence(
        &mut self,
        Silence { pattern, length }: &Silence,
        has_expired: bool,
    ) -> Result<Progress, Error> {
        while let Some(arrival) = self.inbox.peek() {
            let is_exempt = arrival.is_background() && pattern.is_empty();
            match self.audience(&arrival.frame, pattern) {
                Audience::This if pattern.matches(&arrival.frame) && !is_exempt => {
                    let message = format!("a frame came where nothing was expected for {length:?}");
                    let report = format!("  received: {}\n", arrival.frame);
                    self.inbox.take();
                    return Err(Error::new(ErrorKind::Failed, message).with_details(&report));
                }
                Audience::This | Audience::Later => self.inbox.leave(),
                Audience::Nobody => _ = self.inbox.take(),
            }
        }
        Ok(if has_expired { Progress::Done } else { Progress::Waiting })
    }

    pub(crate) fn ignore(&mut self, text: &str, host: &mut Host<'_>) -> Result<(), Error> {
        if after_nothing(text).is_some_and(|rest| rest.text().trim().is_empty()) {
            self.ignored.clear();
            return Ok(());
        }
        let pattern = Pattern::parse(Word::new(text), None, host)?;
        let past =
            |limit: String| Word::new(text).error(format!("this is past the limit of {limit}"));
        if pattern.payload().is_some_and(|payload| payload.len() > MAX_VALUE_BYTES) {
            return Err(past(format!("{MAX_VALUE_BYTES} bytes in an ignored payload")).into());
        }
        self.ignored.insert(text.to_owned(), pattern);
        let limit = if self.ignored.len() > MAX_RULES {
            format!("{MAX_RULES} ignored patterns")
        } else if self.ignored.keys().map(String::len).sum::<usize>() > MAX_LINE_BYTES {
            format!("{MAX_LINE_BYTES} bytes in all ignored patterns")
        } else {
            return Ok(());
        };
        Err(past(limit).with_help("`ignore nothing` forgets them").into())
    }

    /// If too many frames wait, drops those that are not for the current or a named connection.
    pub(crate) fn limit_inbox(&mut self) -> Result<(), Error> {
        if self.inbox.is_overfull() {
            let mut inbox = std::mem::take(&mut self.inbox);
            inbox.retain(|arrival| {
                let frame = &arrival.frame;
                let owner = self.scope.connections.other_owner(Addressing::of(&frame.first()));
                let is_named = owner.is_some_and(|(_, entry)| entry.name.is_some());
                !self.is_ignored(frame) && (is_named || self.is_for_current_connection(frame))
            });
            self.inbox = inbox;
        }
        if self.inbox.is_overfull() { Err(overflow()) } else { Ok(()) }
    }

    /// A frame of another connection is for the running statement only if the pattern asks for the
    /// QP, address or ID that sets the frame apart.
    fn audience(&self, frame: &Received, pattern: &Pattern) -> Audience {
        if self.is_ignored(frame) {
            return Audience::Nobody;
        }
        let (connections, addressing) = (&self.scope.connections, Addressing::of(&frame.first()));
        let mut mismatches = connections.current().mismatches(addressing);
        let is_asked_for =
            |identifier: Identifier| pattern.selects_by(identifier.is_field(), frame);
        match connections.other_owner(addressing) {
            Some(_) if mismatches.any(is_asked_for) => Audience::This,
            Some(_) => Audience::Later,
            None if mismatches.all(is_asked_for) => Audience::This,
            None => Audience::Nobody,
        }
    }

    fn is_ignored(&self, frame: &Received) -> bool {
        self.ignored.values().any(|pattern| pattern.matches(frame))
    }

    fn is_for_current_connection(&self, frame: &Received) -> bool {
        self.scope.connections.current().mismatches(Addressing::of(&frame.first())).next().is_none()
    }
}

enum Gathered {
    Whole,
    Unfinished,
    /// With what is wrong.
    Flawed(String),
}

/// Whether `next` is the packet that follows `last` in one message.
fn continues(last: &Packet<'_>, next: &Packet<'_>) -> bool {
    let stream = |packet: &Packet<'_>| (packet.transport(), packet.operation());
    stream(last) == stream(next)
        && last.get(Bth::PSN).map(|psn| Psn::new(psn) + 1) == next.get(Bth::PSN).map(Psn::new)
        && next.position().is_some_and(|position| !position.starts())
}
