//! Driving `ibraw-target`, the verbs program that ships with the conformance suite.

use std::fmt::Write;

use crate::{Guest, Job, Place, Run, compile_c, repository};

/// `ibraw-target` running in a guest. Its `--help` lists the commands and their settings.
pub struct Target {
    job: Job,
    events: Vec<Words>,
}

/// A line of `NAME=VALUE` words from the target.
#[derive(Clone, Debug)]
pub struct Words(pub String);

/// A QP of the target, with its region.
#[derive(Clone, Copy, Debug)]
pub struct Qp {
    /// The QP number.
    pub qpn: u32,
    /// The region's remote key.
    pub rkey: u32,
    /// The region's address.
    pub va: u64,
}

impl Target {
    /// Compiles the program and starts it in `guest`.
    pub fn start(guest: Guest) -> Self {
        let program = guest.netns.path("bin/ibraw-target");
        if !program.exists() {
            let source = repository().join("script/conformance/ibraw-target.c");
            compile_c(source, &program, &["-libverbs", "-lrdmacm"]);
        }
        Self { job: guest.command(program).start(), events: Vec::new() }
    }

    /// Gives a command and returns its answer, which starts with `ok` or `error`.
    #[track_caller]
    pub fn try_ask(&mut self, command: &str) -> Words {
        self.job.write(format!("{command}\n"));
        loop {
            let line = Words(self.job.read_line());
            if !line.0.starts_with("event=") {
                return line;
            }
            self.events.push(line);
        }
    }

    /// Gives a command that must succeed.
    #[track_caller]
    pub fn ask(&mut self, command: &str) -> Words {
        let answer = self.try_ask(command);
        assert!(answer.0.starts_with("ok"), "{command}: {}", answer.0);
        answer
    }

    /// A fresh QP, from settings such as `type=uc peer=10.77.0.1 peer-qpn=0x11 psn=100`.
    #[track_caller]
    pub fn qp(&mut self, settings: &str) -> Qp {
        self.ask(&format!("qp {settings}")).qp()
    }

    /// Waits for the QP's oldest unread event of this name: `received`, `completed` (of a `post`),
    /// `echoed`, `established` or `disconnected`.
    #[track_caller]
    pub fn event(&mut self, name: &str, qp: Qp) -> Words {
        self.next_event(|event| event.text("event") == name && event.number("qpn") == qp.qpn.into())
    }

    /// Waits until `listen` has accepted a connection.
    #[track_caller]
    pub fn accepted(&mut self) -> Qp {
        self.next_event(|event| event.text("event") == "accepted").qp()
    }

    /// Posts one request, such as `op=read va=.. rkey=.. len=64`, and returns its completion's
    /// status: `success`, `remote-access-error` and so on.
    #[track_caller]
    pub fn post(&mut self, qp: Qp, settings: &str) -> String {
        self.ask(&format!("post qpn={} {settings}", qp.qpn));
        self.event("completed", qp).text("status").to_owned()
    }

    /// Reads the QP's region.
    #[track_caller]
    pub fn dump(&mut self, qp: Qp, offset: usize, length: usize) -> Vec<u8> {
        self.ask(&format!("dump qpn={} offset={offset} len={length}", qp.qpn)).bytes("data")
    }

    /// Writes the QP's region.
    #[track_caller]
    pub fn load(&mut self, qp: Qp, offset: usize, bytes: &[u8]) {
        let mut command = format!("load qpn={} offset={offset} data=", qp.qpn);
        bytes.iter().for_each(|byte| write!(command, "{byte:02x}").unwrap());
        self.ask(&command);
    }

    #[track_caller]
    fn next_event(&mut self, wanted: impl Fn(&Words) -> bool) -> Words {
        loop {
            if let Some(index) = self.events.iter().position(&wanted) {
                return self.events.remove(index);
            }
            self.events.push(Words(self.job.read_line()));
        }
    }
}

impl Words {
    /// The value of `name`.
    #[track_caller]
    pub fn text(&self, name: &str) -> &str {
        let value = self.0.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
        value.unwrap_or_else(|| panic!("no {name}= in: {}", self.0))
    }

    /// The value of `name`, a decimal or `0x` number.
    #[track_caller]
    pub fn number(&self, name: &str) -> u64 {
        let text = self.text(name);
        text.strip_prefix("0x")
            .map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16))
            .unwrap()
    }

    /// The value of `name`, in hex digits.
    #[track_caller]
    pub fn bytes(&self, name: &str) -> Vec<u8> {
        let hex = self.text(name);
        (0..hex.len())
            .step_by(2)
            .map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap())
            .collect()
    }

    /// The QP that an answer to `qp` or `connect` describes.
    #[track_caller]
    pub fn qp(&self) -> Qp {
        Qp {
            qpn: self.number("qpn") as u32,
            rkey: self.number("rkey") as u32,
            va: self.number("va"),
        }
    }
}
