//! Sends a set of frames, captures them, and finds what the port did to them.

mod cases;
mod compare;
mod report;
#[cfg(target_os = "linux")]
mod requests;

use std::fmt;
use std::time::{Duration, Instant};

use ibraw_packets::{Batch, Record};
use ibraw_rawqp::sniff::SniffOptions;
use ibraw_rawqp::{Controls, ErrorKind, Options, Port, PortName};

use self::compare::{Case, Fate};
use crate::{Error, Job, Result, Stop};

/// A finished test. It prints as a report that can be pasted into a bug.
pub struct Selftest {
    sender: PortName,
    peer: PortName,
    notes: Vec<String>,
    cases: Vec<Case>,
    dropped: Option<u64>,
}

impl Selftest {
    /// Sends on `name`, and waits up to `wait` for the frames on `peer_name`, which may be the same.
    pub fn run(name: &PortName, peer_name: &PortName, wait: Duration, job: &Job) -> Result<Self> {
        Self::run_with(name, peer_name, &SniffOptions::default(), wait, job)
    }

    /// As [`Self::run`], with the settings of a `sniff:` peer.
    pub fn run_with(
        name: &PortName,
        peer_name: &PortName,
        sniff: &SniffOptions,
        wait: Duration,
        job: &Job,
    ) -> Result<Self> {
        match (name, peer_name) {
            #[cfg(target_os = "linux")]
            (PortName::Rc { .. }, PortName::Rc { .. })
            | (PortName::Uc { .. }, PortName::Uc { .. }) => {
                let cases = requests::run(name, peer_name, wait, job)?;
                let (sender, peer) = (name.clone(), peer_name.clone());
                return Ok(Self { sender, peer, notes: Vec::new(), cases, dropped: None });
            }
            (PortName::Rc { .. } | PortName::Uc { .. }, _)
            | (_, PortName::Rc { .. } | PortName::Uc { .. }) => {
                return Err(Error::Invalid(
                    "rc: is tested against rc:, and uc: against uc:".to_owned(),
                ));
            }
            (PortName::Sniff { device, port }, _) => {
                return Err(Error::Invalid(format!(
                    "{name} only receives: send on the route `ud:{device}/{port}`, with {name} as the peer"
                )));
            }
            (PortName::Mad { .. }, _) | (_, PortName::Mad { .. }) => {
                return Err(Error::NoFramesOnMad);
            }
            (_, PortName::Xdp(_) | PortName::Ipath { .. }) => {
                return Err(Error::SendOnly(peer_name.to_string()));
            }
            _ => {}
        }
        let mut listening = Options::monitor();
        (listening.all_traffic, listening.sniff) = (true, sniff.clone());
        // The sender first, since opening it may reset a card.
        let mut sender = ibraw_rawqp::open(name, &Options::sender())?;
        let mut peer = ibraw_rawqp::open(peer_name, &listening)?;
        let mut cases = match (peer.info().qp, sender.info().controls) {
            (Some(qp), _) => cases::datagrams(&mut *sender, peer_name, qp, listening.ud.qkey, job)?,
            _ if matches!(peer_name, PortName::Sniff { .. }) => {
                cases::datagrams(&mut *sender, peer_name, cases::NO_QP, listening.ud.qkey, job)?
            }
            (None, Controls::WholeFrame) => cases::whole_frames(&mut *sender, &mut *peer)?,
            (None, _) => {
                let refusal =
                    format!("frames from {name} can be compared only on a ud: or sniff: peer");
                return Err(Error::Invalid(refusal));
            }
        };
        send(&mut *sender, &mut cases)?;
        collect(&mut *peer, &mut cases, wait, job)?;
        let (notes, dropped) = (peer.info().notes.clone(), peer.dropped()?);
        Ok(Self { sender: name.clone(), peer: peer_name.clone(), notes, cases, dropped })
    }

    /// How many frames the port took.
    pub fn sent(&self) -> usize {
        self.cases.iter().filter(|case| !matches!(case.fate, Fate::Skipped(_))).count()
    }

    /// How many arrived unchanged.
    pub fn intact(&self) -> usize {
        self.cases.iter().filter(|case| case.fate == Fate::Intact).count()
    }

    /// Whether frames were sent, and all arrived unchanged.
    pub fn passed(&self) -> bool {
        self.sent() > 0 && self.intact() == self.sent()
    }
}

impl fmt::Display for Selftest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        report::write(self, out)
    }
}

fn send(port: &mut dyn Port, cases: &mut [Case]) -> Result<()> {
    for case in cases.iter_mut().filter(|case| case.is_awaited()) {
        let frame = Batch::from_iter([Record::new(port.info().link, &case.frame)]);
        match port.send(&frame) {
            Err(refusal) if refusal.kind() == ErrorKind::Refused => {
                case.fate = Fate::Skipped(refusal.to_string())
            }
            outcome => outcome?,
        }
    }
    Ok(port.flush()?)
}

fn collect(peer: &mut dyn Port, cases: &mut [Case], wait: Duration, job: &Job) -> Result<()> {
    let start = Instant::now();
    while cases.iter().any(Case::is_awaited) && start.elapsed() < wait && !job.is_stopped() {
        let slice = wait.saturating_sub(start.elapsed()).min(Stop::POLL);
        peer.receive(slice, &mut |record| compare::account_for(cases, record))?;
    }
    peer.drain(&mut |record| compare::account_for(cases, record))?;
    Ok(())
}
