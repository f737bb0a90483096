//! `ibraw load` against Linux soft-RoCE and against `ibraw respond`, and `rping` both ways.

mod command;
mod soft_roce;

use std::process::Command;

use ibraw_tests::{Finished, Run};
use serde_json::Value;

/// A finished `load --format json`.
struct Results {
    run: Finished,
    objects: Vec<Value>,
}

impl Results {
    #[track_caller]
    fn of(mut load: Command, status: i32) -> Self {
        Self::read(load.words("--format json").finish().exits(status))
    }

    fn read(run: Finished) -> Self {
        let objects: Vec<_> =
            run.stdout.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
        println!("{}{}", run.stderr, run.stdout.lines().last().unwrap_or_default());
        Self { run, objects }
    }

    #[track_caller]
    fn total(&self, key: &str) -> u64 {
        self.objects.last().unwrap()[key].as_u64().unwrap()
    }

    #[track_caller]
    fn assert_verified(&self, bytes: u64) {
        assert_eq!(
            ["bytes", "verified_bytes", "errors"].map(|key| self.total(key)),
            [bytes, bytes, 0]
        );
    }

    /// The object that tells of the failure.
    #[track_caller]
    fn failure(&self) -> &Value {
        assert_eq!(self.total("errors"), 1);
        &self.objects[self.objects.len() - 2]
    }

    #[track_caller]
    fn assert_says(&self, text: &str) {
        assert!(self.run.stderr.contains(text), "no {text:?} in:\n{}", self.run.stderr);
    }
}
