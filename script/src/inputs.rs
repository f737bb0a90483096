//! Finds the files that a script reads, without sending anything.

use std::collections::BTreeSet;
use std::path::PathBuf;

use ibraw_packets::language::{PayloadText, Word, parse_payload, words};

use crate::Script;
use crate::expand::Expansion;
use crate::scope::Scope;
use crate::script::Step;
use crate::statement::{Verb, parse_repeat};
use crate::value::Value;

/// After this many statements, each `repeat` is followed for only one round.
const REPEATED_STATEMENTS: usize = 10_000;

impl Script {
    /// The files that it reads when it starts with these variables: its own, those that it
    /// includes, and its `file:` payloads in every branch.
    ///
    /// A path that is made from a received frame or a random number, or late in a long `repeat`,
    /// shows only when its line runs. The function that opens payloads has to watch for those.
    pub fn inputs(&self, variables: &[(String, String)]) -> Vec<PathBuf> {
        let mut search =
            Search { scope: Scope::default(), found: self.sources.clone(), statements: 0 };
        for (name, value) in variables {
            search.note(Word::new(value));
            // A bad name is reported when the script starts.
            let _ = search.scope.assign(Word::new(name), Value::Text(value.clone()));
        }
        if search.found.len() > self.sources.len() || self.steps.iter().any(mentions_file) {
            search.walk(&self.steps);
        }
        search.found.into_iter().collect()
    }
}

fn mentions_file(step: &Step) -> bool {
    step.arguments().to_ascii_lowercase().contains("file")
        || step.body.iter().chain(step.alternatives.iter()).any(mentions_file)
}

struct Search {
    scope: Scope,
    found: BTreeSet<PathBuf>,
    statements: usize,
}

impl Search {
    fn walk(&mut self, steps: &[Step]) {
        for step in steps {
            self.statements += 1;
            let lines = self.expand(step.arguments());
            lines.iter().for_each(|line| self.follow(step.verb, line));
            let repeat = lines.first().filter(|_| step.verb == Verb::Repeat);
            let (count, counter) =
                repeat.and_then(|line| parse_repeat(&line.text).ok()).unwrap_or((1, None));
            for round in 0..count {
                if let Some(name) = counter {
                    let _ = self.scope.assign(name, Value::Number(round.into()));
                }
                self.walk(&step.body);
                self.statements += 1;
                if self.statements > REPEATED_STATEMENTS {
                    break;
                }
            }
            self.walk(&step.alternatives);
        }
    }

    /// The whole line or, if it needs a value that is not known yet, the words that do not.
    fn expand(&mut self, text: &str) -> Vec<Expansion> {
        match Expansion::new(text, &mut self.scope) {
            Ok(line) => vec![line],
            Err(_) => words(text)
                .filter_map(|word| Expansion::new(word.text(), &mut self.scope).ok())
                .collect(),
        }
    }

    fn follow(&mut self, verb: Verb, line: &Expansion) {
        for word in words(&line.text).filter(|_| verb != Verb::Print) {
            word.split_once("=").into_iter().for_each(|(_, value)| self.note(value));
            // Mistakes are reported when the line runs.
            let _ = match verb {
                Verb::Let => self.scope.define(word, line),
                Verb::Option => self.scope.define_option(word, line),
                _ => Ok(()),
            };
        }
    }

    fn note(&mut self, value: Word<'_>) {
        if value.strip_prefix("file:").is_some()
            && let Ok(PayloadText::File(path)) = parse_payload(value)
        {
            self.found.insert(path.into());
        }
    }
}
