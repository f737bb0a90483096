//! A file, a printer, or both.

use ibraw_packets::{Batch, Packet, Record};

use crate::print::Printer;
use crate::{Job, Recorder, Result, Written};

/// The file always comes first, so that a failure to print costs it no frame.
#[derive(Default)]
pub(crate) struct Outlets {
    pub(crate) recorder: Option<Recorder>,
    pub(crate) printer: Option<Printer>,
}

impl Outlets {
    pub(crate) fn is_empty(&self) -> bool {
        self.recorder.is_none() && self.printer.is_none()
    }

    #[inline]
    pub(crate) fn put(&mut self, number: u64, frame: Record<'_>) -> Result<()> {
        self.record(frame)?;
        self.printer.iter_mut().try_for_each(|printer| printer.print(number, &Packet::new(frame)))
    }

    /// `first` is the first frame's number.
    pub(crate) fn put_batch(&mut self, first: u64, frames: &Batch) -> Result<()> {
        self.recorder.iter_mut().try_for_each(|recorder| recorder.write_batch(frames))?;
        let Some(printer) = &mut self.printer else { return Ok(()) };
        (first..)
            .zip(frames.iter())
            .try_for_each(|(number, it)| printer.print(number, &Packet::new(it)))
    }

    #[inline]
    pub(crate) fn record(&mut self, frame: Record<'_>) -> Result<()> {
        self.recorder.iter_mut().try_for_each(|recorder| recorder.write(frame))
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        self.recorder.iter_mut().try_for_each(Recorder::flush)?;
        self.printer.iter_mut().try_for_each(Printer::flush)
    }

    pub(crate) fn finish(&mut self, job: &Job) -> Result<Option<Written>> {
        let written = self.recorder.take().map(Recorder::finish).transpose()?;
        self.printer.take().map_or(Ok(()), |printer| printer.finish(job)).map(|()| written)
    }
}
