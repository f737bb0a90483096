//! All that an expression can read: variables, connections, the last frame, and the time.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use ibraw_packets::language::Word;
use ibraw_packets::{Diagnostic, Timestamp};

use crate::connection::{Connections, Variable};
use crate::expand::Expansion;
use crate::limits::MAX_VARIABLES;
use crate::statement::split_assignment;
use crate::value::{RESERVED, Value, parse_bytes, parse_name};
use crate::{Capabilities, Error, Received};

/// How long an expected frame may take, unless a script says otherwise.
pub const DEFAULT_WITHIN: Duration = Duration::from_secs(2);
/// How long `expect nothing` listens, unless a script says otherwise.
pub const DEFAULT_SILENCE: Duration = Duration::from_millis(250);

/// Values that need no `let`. A variable of the same name hides one.
const BUILT_IN: [&str; 6] = ["time", "within", "silence", "arrival", "kind", "payload_len"];

#[derive(Debug)]
pub(crate) struct Scope {
    variables: BTreeMap<String, Value>,
    pub(crate) connections: Connections,
    /// What the latest expectation took.
    pub(crate) last: Option<Received>,
    pub(crate) capabilities: Capabilities,
    pub(crate) within: Duration,
    pub(crate) silence: Duration,
    /// The first time that the conversation was told, from which `$time` counts.
    started: Option<Timestamp>,
    now: Timestamp,
    seed: u64,
    draws: u64,
}

impl Default for Scope {
    fn default() -> Self {
        Self {
            variables: BTreeMap::new(),
            connections: Connections::default(),
            last: None,
            capabilities: Capabilities::default(),
            within: DEFAULT_WITHIN,
            silence: DEFAULT_SILENCE,
            started: None,
            now: Timestamp(0),
            seed: 0,
            draws: 0,
        }
    }
}

impl Scope {
    pub(crate) fn now(&self) -> Timestamp {
        self.now
    }

    pub(crate) fn started(&self) -> Timestamp {
        self.started.unwrap_or(self.now)
    }

    pub(crate) fn set_time(&mut self, now: Timestamp) {
        self.started.get_or_insert(now);
        self.now = now;
    }

    /// The value of a variable or of a built-in name.
    pub(crate) fn read(&self, place: Word<'_>) -> Result<Value, Error> {
        let name = place.text().to_ascii_lowercase();
        let nanos = |time: Duration| Value::Number(time.as_nanos() as i128);
        Ok(match (self.variable(&name), name.as_str()) {
            (Some(value), _) => value,
            (_, "time") => nanos(self.now.since(self.started())),
            (_, "within") => nanos(self.within),
            (_, "silence") => nanos(self.silence),
            (_, "arrival") => nanos(self.received(place)?.time().since(self.started())),
            (_, "kind") => Value::Text(self.received(place)?.kind().to_string()),
            (_, "payload_len") => Value::Number(self.received(place)?.payload().len() as i128),
            _ => {
                let has = self.capabilities.variable(&name).ok_or_else(|| self.unset(place))?;
                Value::Number(has.into())
            }
        })
    }

    /// What the latest expectation took; `place` needs it.
    pub(crate) fn received(&self, place: Word<'_>) -> Result<&Received, Diagnostic> {
        self.last.as_ref().ok_or_else(|| {
            place
                .error(format!("no frame has been received to take {place} from"))
                .with_help("`expect` one first")
        })
    }

    fn variable(&self, name: &str) -> Option<Value> {
        match Variable::named(name) {
            Some(variable) => self.connections.current().get(variable),
            None => self.variables.get(name).cloned(),
        }
    }

    fn unset(&self, place: Word<'_>) -> Error {
        const HELP: &str = "set it with `let`, or before the script starts";
        let own = Variable::ALL.map(Variable::name).into_iter();
        let names = (own.filter(|name| self.variable(name).is_some()))
            .chain(self.variables.keys().map(String::as_str))
            .chain(RESERVED)
            .chain(BUILT_IN);
        let diagnostic =
            place.error(format!("{place} is not set")).with_nearest(place.text(), names, HELP);
        match diagnostic.help() == Some(HELP) {
            true => Error::from(diagnostic).for_lack_of(place.text()),
            false => diagnostic.into(),
        }
    }

    /// Sets a variable.
    pub(crate) fn assign(&mut self, word: Word<'_>, value: Value) -> Result<(), Diagnostic> {
        let name = parse_name(word)?;
        // Drawn once, so that what was sent can be expected back.
        let value = match value {
            Value::Text(text) if Word::new(&text).strip_prefix("random:").is_some() => {
                let bytes = parse_bytes(Word::new(&text), self.random());
                Value::Bytes(bytes.map_err(|error| error.with_span(word.span()))?)
            }
            value => value,
        };
        if let Some(variable) = Variable::named(&name) {
            self.connections.current_mut().set(variable, value);
        } else if self.variables.len() < MAX_VARIABLES || self.variables.contains_key(&name) {
            self.variables.insert(name, value);
        } else {
            return Err(word.error(format!("this is past the limit of {MAX_VARIABLES} variables")));
        }
        Ok(())
    }

    /// One `NAME=VALUE` word of a `let`.
    pub(crate) fn define(&mut self, word: Word<'_>, line: &Expansion) -> Result<(), Error> {
        let (name, value) = split_assignment(word)?;
        Ok(self.assign(name, line.value(value))?)
    }

    /// One `NAME[=VALUE]` word of an `option`.
    pub(crate) fn define_option(&mut self, word: Word<'_>, line: &Expansion) -> Result<(), Error> {
        let name = word.split_once("=").map_or(word, |(name, _)| name);
        match self.variable(&parse_name(name)?) {
            Some(_) => Ok(()),
            None if name == word => {
                let error = name.error(format!("the script needs a value for {name}"));
                let error = error.with_help("set it before the script starts");
                Err(Error::from(error).for_lack_of(name.text()))
            }
            None => self.define(word, line),
        }
    }

    pub(crate) fn seed(&mut self, seed: u64) {
        (self.seed, self.draws) = (seed, 0);
    }

    pub(crate) fn random(&mut self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.seed, self.draws).hash(&mut hasher);
        self.draws += 1;
        hasher.finish()
    }
}
