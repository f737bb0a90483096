//! Feeds a [`Comparer`] from two captures.

use ibraw_check::compare::{Change, Comparer, Difference, Side, Totals};
use ibraw_packets::{Filter, Packet};
use serde_json::json;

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
        self.fill(&mut inputs);
        if self.comparer.needs_probing() {
            self.line_up(&inputs)?;
        }
        let mut is_heard = true;
        while is_heard
            && !self.job.is_stopped()
            && self.comparer.advance(&mut |it| is_heard &= report(it))
        {
            self.fill(&mut inputs);
        }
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
    fn fill(&mut self, inputs: &mut [Input; 2]) {
        while let Some(side) = self.comparer.wants().filter(|_| !self.job.is_stopped()) {
            let Some((number, record)) = inputs[side as usize].next_frame() else {
                self.comparer.end(side);
                continue;
            };
            Packet::with(record, |packet| match &self.filter {
                Some(filter) if !filter.matches(number, packet) => {
                    self.comparer.skip(side, record.time)
                }
                _ => self.comparer.push(side, number, packet),
            });
        }
    }

    /// Reads ahead in both files, to where one of them meets the start of the other. A stream
    /// cannot be read twice, so it is not searched.
    fn line_up(&mut self, inputs: &[Input; 2]) -> Result<()> {
        let mut scouts = Vec::new();
        for (side, input) in Side::BOTH.into_iter().zip(inputs) {
            if let Some(reopen) = input.source() {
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
