//! From lines of the frame language to an [`Output`].

use std::path::Path;

use ibraw_packets::language::{Generator, Spec};
use ibraw_packets::{Batch, Diagnostic, Timestamp};
use ibraw_rawqp::ErrorKind;

use crate::files::is_dash;
use crate::{BATCH_FRAMES, Error, Event, Host, Job, Lines, Output, Result, Sent};

/// Turns lines of the frame language into frames, and hands them to an [`Output`].
pub struct Composer {
    output: Output,
    job: Job,
    count: Option<u64>,
    seed: u64,
    batch: Batch,
    /// Lines sent so far. Each gets random values of its own.
    lines: u64,
    clock: Clock,
}

/// Adds the line, and where it came from, to a mistake in it.
type Locate<'a> = &'a dyn Fn(Diagnostic) -> Error;

impl Composer {
    /// Addresses that a line leaves unset come from the output's port, if it has one.
    pub fn new(output: Output) -> Self {
        let (job, batch, clock) = (output.job().clone(), Batch::new(), Clock::default());
        Self { output, job, count: None, seed: 0, batch, lines: 0, clock }
    }

    /// Makes `count` frames or messages of each line, in place of as many as its longest sweep has
    /// values. `u64::MAX` goes on until the job is stopped.
    #[must_use]
    pub fn with_count(self, count: Option<u64>) -> Self {
        Self { count, ..self }
    }

    /// Decides all that is `random`.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sends the frames of one line.
    pub fn send_line(&mut self, line: &str) -> Result<()> {
        self.send(line, &|mistake| Error::in_line(mistake, line, None))
    }

    /// Sends each line of a file, or of standard input for `-`. A regular file is checked to its
    /// end first, so that a mistake on the last line does not leave half a test on the wire.
    pub fn send_file(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        if !is_dash(path) && path.is_file() {
            self.for_each_line(path, Self::check)?;
        } else {
            self.job.files().has_late_inputs = true;
        }
        self.for_each_line(path, Self::send)
    }

    /// How many lines have held a frame.
    pub fn lines_sent(&self) -> u64 {
        self.lines
    }

    /// As [`Output::finish`].
    pub fn finish(self) -> Result<Sent> {
        self.output.finish()
    }

    fn for_each_line(
        &mut self,
        path: &Path,
        action: fn(&mut Self, &str, Locate<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut lines = Lines::open(path, &self.job)?;
        while !self.job.is_stopped()
            && let Some(line) = lines.next_line()?
        {
            let origin = Some((lines.name(), lines.number()));
            action(self, &line, &|mistake| Error::in_line(mistake, &line, origin))?;
            if lines.may_block() {
                self.output.flush()?;
            }
        }
        Ok(())
    }

    fn check(&mut self, line: &str, locate: Locate<'_>) -> Result<()> {
        let Some(spec) = self.parse(line, locate)? else { return Ok(()) };
        // A pipe can be read only once.
        let is_pipe = |path: &Path| is_dash(path) || (path.exists() && !path.is_file());
        if !spec.payload_file().map(Path::new).is_some_and(is_pipe) {
            // A port also judges each frame's length, which a sweep can change.
            let count =
                if self.output.port().is_some() { self.count.map(|it| it.max(1)) } else { Some(1) };
            let mut generator = self.generator(&spec, count).map_err(locate)?;
            self.fill(&mut generator, BATCH_FRAMES).map_err(locate)?;
            self.output.admit(&self.batch).map_err(|error| blame(error, &spec, locate))?;
        }
        Ok(())
    }

    fn send(&mut self, line: &str, locate: Locate<'_>) -> Result<()> {
        let Some(spec) = self.parse(line, locate)? else { return Ok(()) };
        let mut generator = self.generator(&spec, self.count).map_err(locate)?;
        self.lines += 1;
        let time = self.clock.time_of(spec.time(), self.output.port().is_some());
        let total = generator.remaining();
        let mut more = true;
        while more && !self.job.is_stopped() {
            more = self.fill(&mut generator, self.output.batch_frames()).map_err(locate)?;
            if time != spec.time().unwrap_or_default() {
                self.batch.retime(|_| time);
            }
            self.output.send(&mut self.batch).map_err(|error| blame(error, &spec, locate))?;
            if more && self.count != Some(u64::MAX) {
                self.job.emit(Event::Progress(1.0 - generator.remaining() as f64 / total as f64));
            }
        }
        Ok(())
    }

    fn parse(&mut self, line: &str, locate: Locate<'_>) -> Result<Option<Spec>> {
        let Some(spec) = Spec::parse(line).map_err(locate)? else { return Ok(None) };
        spec.payload_file().map_or(Ok(()), |path| self.job.reads(path))?;
        if let Some(port) = self.output.port() {
            for name in spec.names() {
                port.info().admit([name]).map_err(|refusal| {
                    locate(Diagnostic::new(spec.span_of(name), refusal.to_string()))
                })?;
            }
        }
        Ok(Some(spec))
    }

    fn generator(&mut self, spec: &Spec, count: Option<u64>) -> Result<Generator, Diagnostic> {
        let seed = self.seed.wrapping_add(self.lines << 32);
        spec.generator(count, seed, &mut Host::new(self.output.port(), &self.job))
    }

    fn fill(&mut self, generator: &mut Generator, frames: usize) -> Result<bool, Diagnostic> {
        generator.refill(&mut self.batch, frames, &mut Host::new(self.output.port(), &self.job))
    }
}

/// Points a port's refusal of a frame at the line that made it.
fn blame(error: Error, spec: &Spec, locate: Locate<'_>) -> Error {
    match error {
        Error::Port(refusal) if refusal.kind() == ErrorKind::Refused => {
            locate(Diagnostic::new(spec.span_of(""), refusal.to_string()))
        }
        other => other,
    }
}

/// Gives each line its time. A line without one follows the line before at once.
#[derive(Default)]
struct Clock {
    last: Timestamp,
    first_given: Option<Timestamp>,
}

impl Clock {
    fn time_of(&mut self, given: Option<Timestamp>, on_port: bool) -> Timestamp {
        if let Some(given) = given {
            // A port waits for each time, so there they count from the first that is given.
            let origin =
                if on_port { *self.first_given.get_or_insert(given) } else { Timestamp(0) };
            self.last = Timestamp(0).after(given.since(origin));
        }
        self.last
    }
}
