//! A port with the software peer behind it, on a simulated clock, and the conformance scripts that
//! talk to it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use ibraw_packets::{Batch, Link, Record, Route, RouteQuery, Timestamp};
use ibraw_peer::{Config, Peer, Region};
use ibraw_rawqp::{Error, ErrorKind, Port, PortInfo, memory};
use ibraw_script::{Script, Session};

const SUITE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../script/conformance");
pub const CM_PORT: u16 = 7175;
/// A script may rightly run for ever, so the port fails after this much work.
const BUDGET: u32 = 400;
/// A loop that sends nothing looks at the port only once in many rounds.
const IDLE_LOOK_COST: u32 = 40;

pub struct Model {
    addresses: memory::MemoryPort,
    peer: Peer,
    clock: Arc<AtomicU64>,
    answers: Batch,
    budget: u32,
    has_sent: bool,
    /// What the script sent.
    pub requests: Batch,
    /// The frames of both sides, in order.
    pub conversation: Batch,
}

/// A peer that serves the conformance scripts.
pub fn target_config() -> Config {
    let mut config = Config::default();
    (config.cm_port, config.as_target) = (Some(CM_PORT), true);
    config.region = Region::new(Vec::new());
    config
}

/// The files in a folder of the conformance suite: each one's path within the suite, and its text.
pub fn scripts(folder: &str) -> Vec<(PathBuf, String)> {
    let entries = std::fs::read_dir(Path::new(SUITE).join(folder)).expect(SUITE);
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "ibs"));
    paths.sort();
    let read = |path: PathBuf| {
        (path.strip_prefix(SUITE).unwrap().to_owned(), std::fs::read_to_string(&path).unwrap())
    };
    paths.into_iter().map(read).collect()
}

/// The model after each conformance script for responders.
pub fn conversations() -> Vec<Model> {
    let converse = |(path, _): (PathBuf, String)| {
        let mut files = |path: &Path| {
            std::fs::read_to_string(Path::new(SUITE).join(path)).map_err(|error| error.to_string())
        };
        let mut model = Model::new(Link::ETHERNET, Batch::new());
        model.run(&Script::load(&path, &mut files).unwrap()).unwrap();
        model
    };
    let is_for_responders =
        |(path, _): &(PathBuf, String)| !path.to_string_lossy().starts_with("requester-");
    scripts("").into_iter().filter(is_for_responders).map(converse).collect()
}

impl Model {
    /// The port delivers `waiting` before any of the peer's answers.
    pub fn new(link: Link, waiting: Batch) -> Self {
        Self {
            addresses: memory::pair(link).0,
            peer: Peer::new(target_config()).unwrap(),
            clock: Arc::default(),
            answers: waiting,
            budget: BUDGET,
            has_sent: false,
            requests: Batch::new(),
            conversation: Batch::new(),
        }
    }

    pub fn run(&mut self, script: &Script) -> Result<(), ibraw_script::Error> {
        let clock = self.clock.clone();
        let mut session = Session::new(self)
            .with_clock(move || Timestamp(clock.load(Ordering::Relaxed)))
            .with_printer(|_| {})
            .with_seed(1);
        session.set("peer", "192.0.2.2")?;
        session.run(script).and(session.close())
    }

    fn now(&self) -> Timestamp {
        Timestamp(self.clock.load(Ordering::Relaxed))
    }

    fn spend(&mut self, cost: u32) -> Result<(), Error> {
        self.budget = self.budget.saturating_sub(cost);
        if self.budget == 0 { Err(Error::new(ErrorKind::Refused, "enough")) } else { Ok(()) }
    }
}

impl Port for Model {
    fn info(&self) -> &PortInfo {
        self.addresses.info()
    }

    fn route(&mut self, query: &RouteQuery) -> Result<Route, Error> {
        self.addresses.route(query)
    }

    fn send(&mut self, frames: &Batch) -> Result<(), Error> {
        self.spend(frames.len() as u32)?;
        self.has_sent = true;
        self.requests.extend(frames.iter());
        self.conversation.extend(frames.iter());
        for frame in frames.iter() {
            self.peer.receive(self.now(), frame, &mut self.answers);
        }
        Ok(())
    }

    fn receive(
        &mut self,
        wait: Duration,
        deliver: &mut dyn FnMut(Record<'_>),
    ) -> Result<usize, Error> {
        let is_idle = !std::mem::take(&mut self.has_sent) && wait.is_zero();
        self.spend(if is_idle { IDLE_LOOK_COST } else { 1 + self.answers.len() as u32 })?;
        if self.answers.is_empty() {
            let wake = self.peer.deadline().into_iter().fold(self.now().after(wait), Ord::min);
            self.clock.fetch_max(wake.0, Ordering::Relaxed);
            self.peer.advance(self.now(), &mut self.answers);
        }
        let answers = std::mem::take(&mut self.answers);
        self.conversation.extend(answers.iter());
        answers.iter().for_each(deliver);
        Ok(answers.len())
    }
}
