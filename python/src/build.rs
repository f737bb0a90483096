//! Frames from the frame language and keyword arguments.

use std::collections::VecDeque;

use ibraw_engine::{BATCH_FRAMES, Host, Job};
use ibraw_packets::language::{Environment, Generator, MAX_BUILT_BYTES, Offline, Spec, Word};
use ibraw_packets::{Batch, Diagnostic, Payload};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::convert::{Arg, bytes_of, given, is_bytes};
use crate::error::{OrRaise, invalid};
use crate::fields::word_of;
use crate::packet::Packet;

/// What Python spends on a packet besides its bytes, roughly.
const PACKET_OVERHEAD: usize = 128;

/// Lines of the frame language, each with the same keyword arguments.
pub(crate) struct Recipe {
    pub(crate) lines: Vec<Spec>,
    count: Option<u64>,
    seed: u64,
}

impl Recipe {
    pub(crate) fn new(text: &str, fields: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        let lines = text.trim_start_matches('\u{feff}').lines().map(Spec::parse);
        let lines =
            lines.filter_map(Result::transpose).collect::<Result<Vec<_>, _>>().or_raise()?;
        if lines.is_empty() {
            return Err(invalid("the text holds no frame; start with a kind, such as rc-write"));
        }
        let mut recipe = Self { lines, count: None, seed: 0 };
        for (keyword, value) in fields.into_iter().flatten() {
            recipe.set(&keyword.cast::<PyString>()?.to_cow()?, &value)?;
        }
        Ok(recipe)
    }

    fn set(&mut self, keyword: &str, value: &Bound<'_, PyAny>) -> PyResult<()> {
        match keyword {
            "count" => self.count = given(value.extract::<Option<Arg<u64>>>()?),
            "seed" => self.seed = given(value.extract::<Option<Arg<u64>>>()?).unwrap_or(0),
            "payload" if !value.is_instance_of::<PyString>() && is_bytes(value) => {
                let payload = Payload::Shared((*bytes_of(value)?).into());
                self.lines.iter_mut().for_each(|line| line.set_payload(payload.clone()));
            }
            _ => {
                let Some((name, text)) = word_of(keyword, value)? else { return Ok(()) };
                for line in &mut self.lines {
                    line.set(Word::new(&name), Word::new(&text)).or_raise()?;
                }
            }
        }
        Ok(())
    }

    pub(crate) fn start(&self, host: &mut dyn Environment) -> Result<Generators, Diagnostic> {
        let lines = self.lines.iter().map(|line| line.generator(self.count, self.seed, host));
        lines.collect::<Result<_, _>>().map(Generators)
    }

    /// Starts with no port. Only a payload file is worth the cost of a job.
    fn start_offline(&self) -> PyResult<Generators> {
        if self.lines.iter().all(|line| line.payload_file().is_none()) {
            return self.start(&mut Offline).or_raise();
        }
        self.start(&mut Host::new(None, &Job::new())).or_raise()
    }
}

/// The lines that still have frames to give.
pub(crate) struct Generators(VecDeque<Generator>);

impl Generators {
    /// The next few frames; none at the end.
    pub(crate) fn next_batch(&mut self, host: &mut dyn Environment) -> Result<Batch, Diagnostic> {
        let mut batch = Batch::new();
        while let Some(line) = self.0.front_mut()
            && !line.fill(&mut batch, BATCH_FRAMES, host)?
        {
            self.0.pop_front();
        }
        Ok(batch)
    }

    pub(crate) fn is_done(&self) -> bool {
        self.0.is_empty()
    }
}

/// Builds the packets of each line of `text`. Keywords such as `bth_psn=5` set more fields.
#[pyfunction]
#[pyo3(signature = (text, /, **fields))]
pub(crate) fn build(
    py: Python<'_>,
    text: &str,
    fields: Option<&Bound<'_, PyDict>>,
) -> PyResult<Vec<Packet>> {
    let recipe = Recipe::new(text, fields)?;
    // Setting up a generator takes longer than building one frame.
    if let ([line], None) = (&recipe.lines[..], recipe.count)
        && let Some(frame) = line.plain_frame()
    {
        let mut batch = Batch::new();
        frame.build(&mut batch).or_raise()?;
        return Ok(batch.iter().map(Packet::from).collect());
    }
    let mut lines = recipe.start_offline()?;
    let (mut packets, mut held) = (Vec::new(), 0);
    while !lines.is_done() {
        let batch = lines.next_batch(&mut Offline).or_raise()?;
        held += batch.byte_len() + batch.len() * PACKET_OVERHEAD;
        if held > MAX_BUILT_BYTES {
            return Err(invalid(format!(
                "the frames are past the limit of {MAX_BUILT_BYTES} bytes; use ibraw.generate"
            )));
        }
        packets.extend(batch.iter().map(Packet::from));
        py.check_signals()?;
    }
    Ok(packets)
}

/// Like `build`, but an iterator, which makes the packets as they are asked for.
#[pyfunction]
#[pyo3(signature = (text, /, **fields))]
pub(crate) fn generate(text: &str, fields: Option<&Bound<'_, PyDict>>) -> PyResult<Frames> {
    Ok(Frames { lines: Recipe::new(text, fields)?.start_offline()?, batch: Batch::new(), taken: 0 })
}

/// The iterator of `generate`.
#[pyclass(module = "ibraw")]
pub(crate) struct Frames {
    lines: Generators,
    batch: Batch,
    taken: usize,
}

#[pymethods]
impl Frames {
    fn __iter__(slf: PyRef<'_, Self>) -> PyRef<'_, Self> {
        slf
    }

    fn __next__(&mut self, py: Python<'_>) -> PyResult<Option<Packet>> {
        if self.taken >= self.batch.len() {
            py.check_signals()?;
            (self.batch, self.taken) = (self.lines.next_batch(&mut Offline).or_raise()?, 0);
        }
        self.taken += 1;
        Ok(self.batch.get(self.taken - 1).map(Packet::from))
    }
}
