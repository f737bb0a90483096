//! Reads a script and its includes into steps.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ibraw_packets::Diagnostic;
use ibraw_packets::language::{Word, words};

use crate::expand::too_long;
use crate::limits::{
    MAX_INCLUDE_DEPTH, MAX_INCLUDES, MAX_LINE_BYTES, MAX_REPEAT_DEPTH, MAX_SCRIPT_BYTES,
};
use crate::statement::Verb;
use crate::{Error, ErrorKind, Line};

/// Gives the text of a script or an included file, or says why it cannot.
pub type Files<'a> = dyn FnMut(&Path) -> Result<String, String> + 'a;

/// A script whose statements, kinds and field names are known to be right. Clones share it.
#[derive(Clone, Debug)]
pub struct Script {
    pub(crate) steps: Steps,
    /// The script's own file and those that it includes.
    pub(crate) sources: BTreeSet<PathBuf>,
}

pub(crate) type Steps = Arc<[Step]>;

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub(crate) verb: Verb,
    pub(crate) line: Line,
    /// Where the verb stands in the line.
    start: usize,
    /// What follows the verb, up to a comment.
    arguments: Range<usize>,
    /// What a `repeat`, `if`, `else`, `on` or `include` runs.
    pub(crate) body: Steps,
    /// The `else` lines of an `if`. The arguments of each are its condition, if it has one.
    pub(crate) alternatives: Steps,
}

impl Script {
    /// Reads a script that includes no file.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let mut files =
            |_: &Path| Err("only a script that is loaded from files can include one".to_owned());
        let steps = Loader::new(&mut files).parse(Path::new("script"), text, 0)?;
        Ok(Self { steps: steps.into(), sources: BTreeSet::new() })
    }

    /// Reads the script at `path` through `files`. An include's path starts at the folder of the
    /// file that names it.
    pub fn load(path: &Path, files: &mut Files<'_>) -> Result<Self, Error> {
        let text = files(path).map_err(|cause| Error::new(ErrorKind::Invalid, cause))?;
        let mut loader = Loader::new(files);
        let steps = loader.parse(path, &text, 0)?;
        Ok(Self { steps: steps.into(), sources: loader.sources })
    }

    /// Whether it holds only comments and blank lines.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }
}

impl Step {
    fn new(verb: Verb, line: Line, start: usize, arguments: Range<usize>) -> Self {
        Self { verb, line, start, arguments, body: Arc::default(), alternatives: Arc::default() }
    }

    /// The arguments of a verb that was called as a method.
    pub(crate) fn direct(verb: Verb, text: &str) -> Self {
        let start = words(text).next().map_or(0, |word| word.span().start);
        let end = words(text).last().map_or(0, |word| word.span().end);
        Self::new(verb, Line { origin: None, text: text.into() }, start, 0..end)
    }

    /// Reads the statement that starts at the line's word number `skipped`, from 0.
    fn parse(line: &Line, skipped: usize) -> Result<Option<Self>, Error> {
        let mut words = words(&line.text).skip(skipped).peekable();
        let Some(first) = words.next() else { return Ok(None) };
        let blame = |error: Diagnostic| Error::from(error).within(line);
        if line.text.len() > MAX_LINE_BYTES {
            return Err(blame(too_long(first.span())));
        }
        let verb = Verb::parse(first).map_err(blame)?;
        if verb == Verb::Else
            && let Some(second) = words.next()
            && (!second.is("if") || words.peek().is_none())
        {
            return Err(blame(second.error("write `else` alone, or `else if CONDITION`")));
        }
        let start = words.peek().map_or(first.span().end, |word| word.span().start);
        let last = match verb {
            Verb::On => words.next(),
            Verb::Include => words.take_while(|word| !starts_settings(*word, line)).last(),
            _ => words.last(),
        };
        let arguments = start..last.map_or(start, |word| word.span().end);
        let step = Self::new(verb, line.clone(), first.span().start, arguments);
        step.checked().map(Some)
    }

    fn checked(self) -> Result<Self, Error> {
        self.verb.check(self.arguments()).map_err(|error| self.blame(error.into()))?;
        Ok(self)
    }

    /// The `with NAME=VALUE...` at the end of an `include`, as a `let`.
    fn settings(&self) -> Result<Option<Self>, Error> {
        let mut rest =
            words(&self.line.text).skip_while(|word| word.span().start < self.arguments.end);
        let (Some(with), Some(first)) = (rest.next(), rest.next()) else { return Ok(None) };
        let arguments = first.span().start..rest.last().unwrap_or(first).span().end;
        Self::new(Verb::Let, self.line.clone(), with.span().start, arguments).checked().map(Some)
    }

    pub(crate) fn arguments(&self) -> &str {
        &self.line.text[self.arguments.clone()]
    }

    /// Moves an error's span from the arguments to the line. An error about no word in particular
    /// gets the whole statement.
    pub(crate) fn blame(&self, error: Error) -> Error {
        let Range { start, end } = self.arguments;
        let locate = |span: Range<usize>| match span.start < end - start {
            true => start + span.start..start.saturating_add(span.end).min(end),
            false if span.start > 0 && span.end <= end - start => end..end,
            false => self.start..end,
        };
        error.map_span(locate).within(&self.line)
    }

    fn refuse(&self, message: impl Into<String>) -> Error {
        self.blame(Error::new(ErrorKind::Invalid, message))
    }
}

/// Whether the word is a `with` before `NAME=VALUE`, and not part of a file's name.
fn starts_settings(word: Word<'_>, line: &Line) -> bool {
    word.is("with")
        && words(&line.text[word.span().end..]).next().is_some_and(|next| next.text().contains('='))
}

/// A `repeat` or an `if` whose `end` has not been read yet.
struct OpenBlock {
    /// The `if` and the `else` lines before `head`, each with its body.
    branches: Vec<Step>,
    head: Step,
    body: Vec<Step>,
}

impl OpenBlock {
    fn may_branch(&self) -> bool {
        self.head.verb != Verb::Repeat && !self.head.arguments().is_empty()
    }

    fn branch(&mut self, next: Step) {
        let body = std::mem::take(&mut self.body).into();
        self.branches.push(Step { body, ..std::mem::replace(&mut self.head, next) });
    }

    fn close(mut self, end: Step) -> Step {
        self.branch(end);
        let first = self.branches.remove(0);
        Step { alternatives: self.branches.into(), ..first }
    }
}

struct Loader<'a, 'f> {
    files: &'a mut Files<'f>,
    sources: BTreeSet<PathBuf>,
    bytes: usize,
    includes: usize,
}

impl<'a, 'f> Loader<'a, 'f> {
    fn new(files: &'a mut Files<'f>) -> Self {
        Self { files, sources: BTreeSet::new(), bytes: 0, includes: 0 }
    }

    fn parse(&mut self, path: &Path, text: &str, depth: usize) -> Result<Vec<Step>, Error> {
        self.bytes += text.len();
        if self.bytes > MAX_SCRIPT_BYTES {
            let message = format!(
                "{}: the script is past the limit of {MAX_SCRIPT_BYTES} bytes",
                path.display()
            );
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        self.sources.insert(path.to_owned());
        let origin = Arc::new(PathBuf::from(path));
        let (mut steps, mut open) = (Vec::new(), Vec::<OpenBlock>::new());
        for (number, text) in
            (1..).zip(text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r')))
        {
            let line = Line { origin: Some((origin.clone(), number)), text: text.into() };
            let Some(step) = Step::parse(&line, 0)? else { continue };
            let whole = match step.verb {
                Verb::Repeat | Verb::If if open.len() == MAX_REPEAT_DEPTH => {
                    return Err(step.refuse(format!(
                        "this is past the limit of {MAX_REPEAT_DEPTH} nested repeats and ifs"
                    )));
                }
                Verb::Repeat | Verb::If => {
                    open.push(OpenBlock { branches: Vec::new(), head: step, body: Vec::new() });
                    continue;
                }
                Verb::Else => {
                    let block = open.last_mut().filter(|block| block.may_branch());
                    block.ok_or_else(|| step.refuse("this `else` has no `if`"))?.branch(step);
                    continue;
                }
                Verb::End => (open.pop())
                    .ok_or_else(|| step.refuse("this `end` has no `repeat` or `if`"))?
                    .close(step),
                _ => self.with_body(step, path, depth)?,
            };
            open.last_mut().map_or(&mut steps, |block| &mut block.body).push(whole);
        }
        let Some(block) = open.last() else { return Ok(steps) };
        let first = block.branches.first().unwrap_or(&block.head);
        let verb = if first.verb == Verb::If { "if" } else { "repeat" };
        Err(first.refuse(format!("this `{verb}` has no `end`")))
    }

    /// Adds what an `include` or an `on` runs.
    fn with_body(&mut self, step: Step, path: &Path, depth: usize) -> Result<Step, Error> {
        let body = match step.verb {
            Verb::Include => {
                step.settings()?.into_iter().chain(self.include(path, &step, depth)?).collect()
            }
            Verb::On => {
                use Verb::{Accept, Connect, Connection, Else, End, If, On, Repeat, Use};
                let missing = || step.refuse("the statement to run on this connection is missing");
                let inner = Step::parse(&step.line, 2)?.ok_or_else(missing)?;
                if let Accept | Connect | Connection | Else | End | If | On | Repeat | Use =
                    inner.verb
                {
                    return Err(inner.refuse("this cannot follow `on`; choose with `use` first"));
                }
                Arc::from([self.with_body(inner, path, depth)?])
            }
            _ => return Ok(step),
        };
        Ok(Step { body, ..step })
    }

    fn include(&mut self, from: &Path, step: &Step, depth: usize) -> Result<Vec<Step>, Error> {
        if depth == MAX_INCLUDE_DEPTH {
            let error = Word::new(step.arguments())
                .error(format!("this is past the limit of {MAX_INCLUDE_DEPTH} nested includes"));
            return Err(step.blame(error.with_help("does a file include itself?").into()));
        }
        self.includes += 1;
        if self.includes > MAX_INCLUDES {
            return Err(step.refuse(format!("this is past the limit of {MAX_INCLUDES} includes")));
        }
        let name = step.arguments().trim_matches('"');
        if name.is_empty() {
            return Err(step.refuse("the file to include is missing"));
        }
        let path = from.parent().unwrap_or(Path::new("")).join(name);
        let text = (self.files)(&path).map_err(|cause| step.refuse(cause))?;
        self.parse(&path, &text, depth + 1).map_err(|error| match error.lines() {
            [] => step.blame(error),
            _ => error.within(&step.line),
        })
    }
}
