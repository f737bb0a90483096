//! Turns a parsed line into frames, a batch at a time.

use super::stencil::Stencil;
use super::sweep::{Span, Sweep};
use super::{Diagnostic, Spec};
use crate::build::{Assignment, Plan};
use crate::headers::{Bth, PSN_MASK};
use crate::{
    Batch, BuildError, ErrorKind, Kind, Link, Payload, Route, RouteQuery, SourceError, Wire, random,
};

/// What the frame language needs from outside. The defaults are those of [`Offline`].
pub trait Environment {
    /// The contents of a `file:` payload.
    fn open(&mut self, path: &str) -> Result<Payload<'static>, String> {
        Err(format!("cannot read {}: there are no files here", path.escape_debug()))
    }

    /// The link type of the port that the frames are for, if they are for one.
    fn link(&self) -> Option<Link> {
        None
    }

    /// That port's addresses, and the next hop.
    fn route(&mut self, _query: &RouteQuery) -> Result<Route, String> {
        Ok(Route::default())
    }

    /// [`Self::open`], with an error that stays the source of the [`Diagnostic`]. This is the one
    /// that is called, so implement either.
    fn try_open(&mut self, path: &str) -> Result<Payload<'static>, SourceError> {
        Ok(self.open(path)?)
    }

    /// The same for [`Self::route`].
    fn try_route(&mut self, query: &RouteQuery) -> Result<Route, SourceError> {
        Ok(self.route(query)?)
    }
}

/// No port and no files.
#[derive(Clone, Copy, Debug, Default)]
pub struct Offline;

impl Environment for Offline {}

/// The frames of one line, made as they are asked for.
#[derive(Clone, Debug)]
pub struct Generator {
    spec: Spec,
    plan: Plan,
    stencil: Option<Stencil>,
    /// Frames, or messages, that are not begun.
    remaining: u64,
    /// The current message's next packet.
    packet: u64,
    /// The line's own `bth.psn`, at which each run of the `psns` setting starts.
    first_psn: u128,
    asked: Option<RouteQuery>,
    scratch: Vec<u8>,
}

impl Spec {
    /// Checks the line as a whole, and prepares its frames.
    ///
    /// There are `count` frames or messages, or else as many as the longest sweep has values.
    /// `seed` decides all that is `random`.
    pub fn generator(
        &self,
        count: Option<u64>,
        seed: u64,
        environment: &mut dyn Environment,
    ) -> Result<Generator, Diagnostic> {
        let mut spec = self.clone();
        spec.settle(seed, environment).map_err(|error| self.blame(error))?;
        let plan = Plan::new(&spec.frame).map_err(|error| self.blame(error))?;
        if let Some(field) = plan.missing_destination().filter(|_| environment.link().is_some()) {
            return Err(Diagnostic::new(
                self.span_of(""),
                "on a port, a frame needs its destination",
            )
            .with_help(format!("add {field}=...")));
        }
        let remaining =
            count.unwrap_or_else(|| spec.sweeps.iter().map(Sweep::len).max().unwrap_or(1));
        let mut generator = Generator {
            packet: plan.packets,
            spec,
            plan,
            stencil: None,
            remaining,
            first_psn: 0,
            asked: None,
            scratch: Vec::new(),
        };
        generator.prepare(environment).map_err(|error| self.blame(error))?;
        Ok(generator)
    }

    fn settle(&mut self, seed: u64, environment: &mut dyn Environment) -> Result<(), BuildError> {
        let frame = &mut self.frame;
        if let Some(path) = &self.payload_file {
            frame.payload =
                Some(environment.try_open(path).map_err(|cause| {
                    BuildError::caused(ErrorKind::Payload, cause).about("payload")
                })?);
        }
        if let Some(Payload::Random { seed: own, .. }) = &mut frame.payload {
            *own = random::at(seed, 0);
        }
        (1..)
            .zip(&mut self.sweeps)
            .for_each(|(stream, sweep)| sweep.seed(random::at(seed, stream)));
        if environment.link() == Some(Link::INFINIBAND) {
            frame.wire.get_or_insert(Wire::Ib);
        }
        Ok(())
    }
}

impl Generator {
    /// Appends frames to `batch` until it holds `frames` of them, or none are left. Returns
    /// whether any are left.
    pub fn fill(
        &mut self,
        batch: &mut Batch,
        frames: usize,
        environment: &mut dyn Environment,
    ) -> Result<bool, Diagnostic> {
        if let Some((first, count)) = self.claim_for_stencil(frames.saturating_sub(batch.len()))
            && let Some(stencil) = &mut self.stencil
        {
            stencil.append(&mut self.spec.sweeps, first, count, batch);
        }
        while batch.len() < frames && self.has_more() {
            self.build_next(batch, environment).map_err(|error| self.spec.blame(error))?;
        }
        Ok(self.has_more())
    }

    /// Replaces what `batch` holds with the next frames, at most `frames` of them. Returns whether
    /// any are left.
    ///
    /// This is the quickest way through a long sweep: given the same batch each time, it patches
    /// the frames where they lie, and copies no payload.
    pub fn refill(
        &mut self,
        batch: &mut Batch,
        frames: usize,
        environment: &mut dyn Environment,
    ) -> Result<bool, Diagnostic> {
        // With whole messages in a batch, each packet finds its payload in its place.
        let whole = frames - (frames as u64 % self.plan.packets) as usize;
        if let Some((first, count)) = self.claim_for_stencil(if whole > 0 { whole } else { frames })
            && let Some(stencil) = &mut self.stencil
        {
            stencil.replace(&mut self.spec.sweeps, first, count, batch);
            return Ok(self.has_more());
        }
        batch.clear();
        self.fill(batch, frames, environment)
    }

    /// How many frames are still to come.
    pub fn remaining(&self) -> u64 {
        self.remaining
            .saturating_mul(self.plan.packets)
            .saturating_add(self.plan.packets - self.packet)
    }

    fn has_more(&self) -> bool {
        self.remaining > 0 || self.packet < self.plan.packets
    }

    /// If there is a stencil, counts up to `frames` as made. Returns which packet of its message the
    /// first is, and how many there are.
    fn claim_for_stencil(&mut self, frames: usize) -> Option<(u64, usize)> {
        self.stencil.as_ref()?;
        let (packets, count) = (self.plan.packets, self.remaining().min(frames as u64));
        let (first, end) = (self.packet % packets, self.packet + count);
        let begun = end.div_ceil(packets) - 1;
        (self.packet, self.remaining) = (end - begun * packets, self.remaining - begun);
        Some((first, count as usize))
    }

    fn prepare(&mut self, environment: &mut dyn Environment) -> Result<(), BuildError> {
        let psn = Bth::PSN.path();
        let sweeps_psn = self.spec.sweeps.iter().any(|sweep| sweep.path == psn);
        if let Some(runs) = &self.spec.psn_runs {
            self.first_psn = self.plan.given(psn).unwrap_or(0);
            return runs.check(&self.plan, sweeps_psn);
        }
        if matches!(self.spec.kind(), Kind::Message(_)) && !sweeps_psn {
            let first = self.plan.given(psn).unwrap_or(0);
            // The sweep counts on past the field's width; whoever writes it lets it wrap.
            let span = Span {
                first,
                last: u128::MAX - u128::from(PSN_MASK),
                step: self.plan.packets.into(),
            };
            self.spec.sweeps.push(Sweep::over(psn, vec![span]));
            self.spec.frame.assign(Assignment::number(psn, 0u8));
        }
        if self.remaining() >= Stencil::MIN_REUSES {
            self.prepare_stencil(environment)?;
        }
        Ok(())
    }

    fn prepare_stencil(&mut self, environment: &mut dyn Environment) -> Result<(), BuildError> {
        let mut fields = self.spec.sweeps.iter().map(|sweep| sweep.path);
        if environment.link().is_none() || !fields.any(Plan::steers_route) {
            self.replan(environment)?;
        } else if self.plan.has_every_address() {
            self.plan = Plan::new(&self.spec.frame)?;
        } else {
            // The port may supply other addresses for each frame.
            return Ok(());
        }
        self.stencil =
            Stencil::new(&self.spec.frame, &self.plan, &self.spec.sweeps, self.remaining);
        Ok(())
    }

    fn replan(&mut self, environment: &mut dyn Environment) -> Result<(), BuildError> {
        self.plan = Plan::new(&self.spec.frame)?;
        self.packet = self.plan.packets;
        let query = self.plan.route_query();
        if environment.link().is_some()
            && self.spec.kind() != Kind::Raw
            && self.asked != Some(query)
        {
            let subject = if query.wire == Some(Wire::Roce2) { "ip.dst" } else { "grh.dgid" };
            let route = environment
                .try_route(&query)
                .map_err(|cause| BuildError::caused(ErrorKind::Route, cause).about(subject))?;
            self.spec.frame.route = route;
            self.asked = Some(query);
            self.plan = Plan::new(&self.spec.frame)?;
        }
        Ok(())
    }

    fn build_next(
        &mut self,
        batch: &mut Batch,
        environment: &mut dyn Environment,
    ) -> Result<(), BuildError> {
        if self.packet == self.plan.packets {
            if self.spec.psn_runs.is_some() {
                self.spec.frame.assign(Assignment::number(Bth::PSN, self.first_psn));
            }
            for sweep in &mut self.spec.sweeps {
                let value = sweep.advance() & sweep.path.max();
                self.spec.frame.assign(Assignment::number(sweep.path, value));
            }
            self.replan(environment)?;
            if let Some(runs) = &mut self.spec.psn_runs {
                let psn = runs.take(&self.spec.frame, &self.plan)?;
                self.spec.frame.assign(Assignment::number(Bth::PSN, psn.get()));
                self.replan(environment)?;
            }
            (self.packet, self.remaining) = (0, self.remaining - 1);
        }
        batch.push(self.plan.write(&self.spec.frame, self.packet, &mut self.scratch)?);
        self.packet += 1;
        Ok(())
    }
}
