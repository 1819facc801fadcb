//! Turns the counter that compiled code runs down into instructions used, slices and limits.

use crate::{Budget, Error};

/// The counter stands for the distance to `horizon`: the end of the slice, or else the limit.
pub struct Meter {
    budget: Budget,
    /// Whether an operation too large for one slice is an error.
    strict_slices: bool,
    slice_end: u64,
    /// Instructions used when the host last looked.
    used: u64,
}

impl Meter {
    pub fn new(budget: Budget, strict_slices: bool) -> Self {
        Self { budget, strict_slices, slice_end: budget.slice - budget.slice_used, used: 0 }
    }

    fn horizon(&self) -> u64 {
        self.slice_end.min(self.budget.limit)
    }

    pub fn counter(&self) -> i64 {
        (self.horizon() as i64).saturating_sub_unsigned(self.used)
    }

    pub fn used(&self) -> u64 {
        self.used
    }

    /// What the message is billed for.
    pub fn total(&self) -> u64 {
        self.used.min(self.budget.limit)
    }

    /// What has been used when the counter stands there.
    pub fn used_at(&self, counter: i64) -> u64 {
        self.horizon().saturating_sub_signed(counter)
    }

    /// Takes in what compiled code has used.
    pub fn read(&mut self, counter: i64) {
        self.used = self.used_at(counter);
    }

    /// The same, where compiled code stopped at a check, perhaps ahead of a bulk operation.
    pub fn read_at_check(&mut self, counter: i64) -> Result<(), Error> {
        let before = self.used;
        self.read(counter);
        self.check_step(before)
    }

    /// Pays for one operation of the host's.
    pub fn charge(&mut self, instructions: u64) -> Result<(), Error> {
        let before = self.used;
        self.add(instructions);
        self.check_step(before)
    }

    /// Adds charges that mainnet would have made a little at a time.
    pub fn add(&mut self, instructions: u64) {
        self.used = self.used.saturating_add(instructions);
    }

    pub fn check_limit(&self) -> Result<(), Error> {
        match self.used > self.budget.limit {
            true => Err(Error::InstructionLimit(self.budget.limit)),
            false => Ok(()),
        }
    }

    /// What overshoots a slice is taken from the next one, and must leave something of it.
    fn check_step(&self, before: u64) -> Result<(), Error> {
        let slice = self.budget.slice;
        if self.strict_slices && self.used - before > slice {
            let end =
                self.slice_end + before.saturating_sub(self.slice_end).next_multiple_of(slice);
            if end < self.budget.limit && self.used >= end + slice {
                return Err(Error::SliceOverrun { instructions: self.used - end, limit: slice });
            }
        }
        self.check_limit()
    }

    /// Moves on to the next slice, if this one is spent and is not the last.
    pub fn next_slice(&mut self) -> bool {
        let spent = self.total() > self.slice_end;
        if spent {
            self.slice_end += self.budget.slice;
        }
        spent
    }
}
