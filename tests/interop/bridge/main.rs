//! `ibraw bridge` between two Linux stacks, with tshark as the witness on both of its sides.

mod soft_roce;
mod veth;

use ibraw_tests::{Job, Netns, Place, Run};
use serde_json::Value;

/// A running `bridge --format json`.
struct Bridging(Job);

/// What it printed.
struct Results {
    objects: Vec<Value>,
    stderr: String,
}

impl Bridging {
    fn start(netns: &Netns, words: &str, faults: &[impl AsRef<str>]) -> Self {
        let mut command = netns.ibraw(&format!("bridge {words} --format json"));
        let job = command.args(faults.iter().flat_map(|it| ["--fault", it.as_ref()])).start();
        job.wait_for("bridging");
        Self(job)
    }

    #[track_caller]
    fn stop(self) -> Results {
        let run = self.0.interrupt().exits(0);
        println!("{}{}", run.stdout, run.stderr);
        let objects = run.stdout.lines().map(|line| serde_json::from_str(line).unwrap());
        Results { objects: objects.collect(), stderr: run.stderr }
    }
}

impl Results {
    #[track_caller]
    fn total(&self, key: &str) -> u64 {
        self.objects.last().unwrap()[key].as_u64().unwrap()
    }

    fn faults(&self) -> Vec<&Value> {
        self.objects.iter().filter(|object| object["fault"].is_string()).collect()
    }
}
