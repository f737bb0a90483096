//! Feeds a [`Comparer`] from two captures.

mod feed;

use std::thread;

use ibraw_check::compare::{Change, Comparer, Difference, Side, Totals};
use ibraw_packets::{Filter, Packet};
use serde_json::json;

use self::feed::Feed;
use crate::check::json::endpoint;
use crate::{Event, Input, Job, Result};

/// A comparison of two captures, in progress.
#[derive(Debug)]
pub struct Comparison {
    comparer: Comparer,
    filter: Option<Filter>,
    job: Job,
}

impl Comparison {
    /// A comparison that has read nothing yet.
    pub fn new(comparer: Comparer, job: &Job) -> Self {
        Self { comparer, filter: None, job: job.clone() }
    }

    /// Compares only the frames that pass, in both captures.
    #[must_use]
    pub fn with_filter(self, filter: Option<Filter>) -> Self {
        Self { filter, ..self }
    }

    /// Reads both captures to their ends, and hands each difference to `report`, until that returns
    /// false. If a capture is cut short or damaged, all before that point is compared first.
    pub fn read(
        &mut self,
        first: Input,
        second: Input,
        mut report: impl FnMut(Difference) -> bool,
    ) -> Result<()> {
        let mut inputs = [first, second.without_progress()];
        let sources = inputs.each_ref().map(Input::source);
        let filter = self.filter.clone();
        thread::scope(|scope| -> Result<()> {
            let mut feeds = inputs.each_mut().map(|input| Feed::new(input, filter.as_ref(), scope));
            self.fill(&mut feeds);
            if self.comparer.needs_probing() {
                self.line_up(sources)?;
            }
            let mut is_heard = true;
            while is_heard
                && !self.job.is_stopped()
                && self.comparer.advance(&mut |it| is_heard &= report(it))
            {
                self.fill(&mut feeds);
            }
            Ok(())
        })?;
        if self.job.is_stopped() {
            self.job.emit(Event::Warning("stopped early; the totals are of the frames so far"));
        }
        inputs.into_iter().try_for_each(Input::finish)
    }

    /// The totals.
    pub fn finish(self) -> Totals {
        self.comparer.finish()
    }

    #[inline]
    fn fill(&mut self, feeds: &mut [Feed<'_>; 2]) {
        while let Some(side) = self.comparer.wants().filter(|_| !self.job.is_stopped()) {
            let feed = &mut feeds[side as usize];
            if !self.comparer.push_from(side, &mut feed.digest) && !feed.refill() {
                self.comparer.end(side);
            }
        }
    }

    /// Reads ahead in both files, to where one of them meets the start of the other. A stream
    /// cannot be read twice, so it is not searched.
    fn line_up(&mut self, sources: [Option<impl Fn() -> Result<Input>>; 2]) -> Result<()> {
        let mut scouts = Vec::new();
        for (side, source) in Side::BOTH.into_iter().zip(sources) {
            if let Some(reopen) = source {
                scouts.push((side, reopen()?.without_progress()));
            }
        }
        let mut has_met = false;
        while !has_met && !scouts.is_empty() && !self.job.is_stopped() {
            scouts.retain_mut(|(side, scout)| {
                let Some((_, record)) = scout.next_frame() else { return false };
                has_met = has_met || self.comparer.probe(*side, &Packet::new(record));
                true
            });
        }
        Ok(())
    }
}

/// A difference as one JSON object.
pub fn json(difference: &Difference) -> impl std::fmt::Display {
    let mut object = json!({
        "change": difference.change.name(),
        "first": difference.first,
        "second": difference.second,
        "kind": difference.kind.name(),
        "psn": difference.psn,
        "time": difference.time.to_string(),
        "source": endpoint(difference.source),
        "destination": endpoint(difference.destination),
        "len": difference.len,
    });
    if difference.change == Change::Altered {
        let alterations = difference.alterations.iter();
        object["fields"] = alterations.clone().map(|it| it.field.as_str()).collect();
        object["values"] =
            alterations.filter_map(|it| Some((&it.field, json!(it.values.as_ref()?)))).collect();
    }
    object
}
