//! Other people's work. It is only counted, so any amount of it costs the model the same.

use std::time::Duration;

use cannery_protocol::{CORES, Limits, MAX_INGRESS_TTL, Time};
use serde::{Deserialize, Serialize};

use crate::error::Error;

/// What the scheduler reckons for entering and leaving the Wasm engine: a millisecond.
pub const MESSAGE_OVERHEAD: u64 = 2_000_000;
/// A core starts no more work in a round than this. The rest of its limit is for one last slice.
pub const ROUND_BUDGET: u64 = Limits::APPLICATION.round - Limits::APPLICATION.slice;

/// Updates to other people's canisters. The instructions and bytes are those of each one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Load {
    pub updates_per_second: u64,
    pub instructions: u64,
    pub bytes: u64,
}

impl Load {
    pub(crate) fn check(&self) -> Result<(), Error> {
        Error::if_zero("a load's updates a second", self.updates_per_second == 0)?;
        Error::if_above(
            "an update's instructions",
            self.instructions,
            Limits::APPLICATION.message,
        )?;
        Error::if_above("an update's bytes", self.bytes, Limits::APPLICATION.ingress_bytes)
    }

    fn sent_in(&self, time: Duration) -> u128 {
        time.as_nanos() * u128::from(self.updates_per_second) / Duration::from_secs(1).as_nanos()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Crowd {
    pub load: Load,
    counted_to: Time,
    /// Updates that are in no finalised block.
    waiting: u64,
    /// Instructions that were ordered and have not run.
    owed: u64,
}

impl Crowd {
    pub fn new(load: Load, now: Time) -> Self {
        Self { load, counted_to: now, waiting: 0, owed: 0 }
    }

    pub fn waiting(&mut self, now: Time) -> u64 {
        let sent_by = |time: Time| self.load.sent_in(time.since(Time(0)));
        let sent = u128::from(self.waiting) + sent_by(now) - sent_by(self.counted_to);
        let unexpired = sent.min(self.load.sent_in(MAX_INGRESS_TTL));
        self.waiting = unexpired.try_into().unwrap_or(u64::MAX);
        self.counted_to = now;
        self.waiting
    }

    /// Nothing piles up over skipped time, since the skipped blocks would have taken it.
    pub fn skip_to(&mut self, time: Time) {
        self.counted_to = time;
    }

    /// Takes a finalised block's updates, and says what the crowd adds to its critical path.
    pub fn execute(&mut self, updates: u64) -> u64 {
        self.waiting = self.waiting.saturating_sub(updates);
        let ordered = updates.saturating_mul(self.load.instructions + MESSAGE_OVERHEAD);
        self.owed = self.owed.saturating_add(ordered);
        let on_each_core = (self.owed / CORES as u64).min(ROUND_BUDGET);
        self.owed -= on_each_core * CORES as u64;
        on_each_core
    }
}
