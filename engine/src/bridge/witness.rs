//! All that sees a bridge's frames as they came: the recording and the check.

use std::time::Duration;

use ibraw_captures::Notes;
use ibraw_check::Summary;
use ibraw_packets::{Record, Timestamp};
use ibraw_peer::bridge::Bridge;
use ibraw_rawqp::PortInfo;

use super::comments;
use crate::check::{Check, Results};
use crate::{Recorder, Result, Written};

/// How long a live reader may have to wait for a frame or a finding.
const FLUSH_INTERVAL: Duration = Duration::from_millis(50);

pub(super) struct Witness<R> {
    recorder: Option<Recorder>,
    pub(super) check: Option<Check<R>>,
    flushed: Timestamp,
}

impl<R> Default for Witness<R> {
    fn default() -> Self {
        Self { recorder: None, check: None, flushed: Timestamp(0) }
    }
}

impl<R: Results> Witness<R> {
    pub(super) fn record(&mut self, mut recorder: Recorder, ports: [&PortInfo; 2]) -> Result<()> {
        recorder.annotate(comments::describe(ports))?;
        recorder.start(ports[0].link)?;
        self.recorder = Some(recorder);
        Ok(())
    }

    /// Takes the frame that `bridge` received last.
    #[inline]
    pub(super) fn take(&mut self, frame: Record<'_>, bridge: &Bridge) -> Result<()> {
        if self.recorder.is_none() && self.check.is_none() {
            return Ok(());
        }
        let mut notes = Notes::default();
        notes.comments = comments::on_latest(bridge);
        if let Some(check) = &mut self.check {
            check.take_bridged(frame, comments::passage(&notes.comments));
        }
        let Some(recorder) = &mut self.recorder else { return Ok(()) };
        if !notes.comments.is_empty() {
            recorder.annotate(notes)?;
        }
        recorder.write(frame)
    }

    pub(super) fn flush_if_due(&mut self, now: Timestamp) -> Result<()> {
        if now.since(self.flushed) < FLUSH_INTERVAL {
            return Ok(());
        }
        self.flushed = now;
        self.check.iter_mut().for_each(|check| check.advance_to(now));
        self.recorder.as_mut().map_or(Ok(()), Recorder::flush)
    }

    /// `missed` frames never reached the bridge from its ports.
    pub(super) fn finish(self, missed: u64) -> (Option<(Summary, R)>, Result<Option<Written>>) {
        let checked = self.check.map(|mut check| {
            check.note_drops(missed);
            check.finish()
        });
        (checked, self.recorder.map(Recorder::finish).transpose())
    }
}
