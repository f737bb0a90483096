//! A word of the peer's memory that atomics count up, and the proof that they did.

use crate::load::Problem;

#[derive(Debug, Default)]
pub(super) struct Counter {
    pub(super) va: u64,
    pub(super) rkey: u32,
    /// The streams that use it. The first also reads it at the start and at the end.
    pub(super) first_user: usize,
    pub(super) users: u32,
    pub(super) initial: u64,
    pub(super) posted: u64,
    pub(super) completed: u64,
    /// Of the values found, each less `initial`.
    sum_found: u128,
}

impl Counter {
    pub(super) fn new(va: u64, rkey: u32, first_user: usize) -> Self {
        Self { va, rkey, first_user, ..Self::default() }
    }

    /// Judges the value that an atomic found. `floor` is the fewest steps that its QP can find,
    /// and is raised past this value.
    pub(super) fn check_value(&mut self, found: u64, floor: &mut u64) -> Result<(), Problem> {
        let steps = found.wrapping_sub(self.initial);
        // Other QPs' atomics may have come between, but only those that were posted.
        let ceiling = if self.users == 1 { *floor } else { self.posted - 1 };
        if !(*floor..=ceiling).contains(&steps) {
            let [lowest, highest] = [*floor, ceiling].map(|it| self.initial.wrapping_add(it));
            return Err(Problem::WrongValue { lowest, highest, found });
        }
        *floor = steps + 1;
        self.completed += 1;
        self.sum_found += u128::from(steps);
        Ok(())
    }

    /// Judges the word after the last atomic.
    pub(super) fn check_sum(&self, found: u64) -> Result<(), Problem> {
        let (expected, count) = (self.initial.wrapping_add(self.completed), self.completed as u128);
        if found != expected {
            return Err(Problem::WrongSum { expected, found });
        }
        // They must have found 0, 1, 2 and so on, in any order.
        let is_each_once = self.sum_found == count * count.saturating_sub(1) / 2;
        if is_each_once { Ok(()) } else { Err(Problem::RepeatedValue) }
    }
}
