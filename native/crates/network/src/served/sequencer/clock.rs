//! The times that a served network runs on.

use std::time::{Duration, Instant};

use cannery_protocol::Time;

use crate::served::replica::host_time;

/// The host's clock, the one that canisters see, and one that never jumps for the models to run on.
#[derive(Clone, Copy)]
pub struct Now {
    pub host: Time,
    pub network: Time,
    pub steady: Time,
}

pub struct Clock {
    /// The steady time at an instant, which is `None` while it stands still.
    steady: (Time, Option<Instant>),
    /// How far the network's clock is ahead of the host's.
    pub lead: Duration,
}

impl Now {
    /// A time of the steady clock, on the one that now reads `clock`.
    pub fn on(self, clock: Time, steady: Time) -> Time {
        Time(clock.0.saturating_add_signed(steady.0.wrapping_sub(self.steady.0) as i64))
    }
}

impl Clock {
    pub fn new() -> Self {
        Self { steady: (host_time(), Some(Instant::now())), lead: Duration::ZERO }
    }

    /// If the host's clock is behind the `latest` block's, the network's goes on from there.
    pub fn read(&mut self, latest: Time) -> Now {
        let host = host_time();
        self.lead = self.lead.max(latest.since(host));
        Now { host, network: host + self.lead, steady: self.steady() }
    }

    fn steady(&self) -> Time {
        self.steady.0 + self.steady.1.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// A paused model must have nothing to catch up on.
    pub fn set_running(&mut self, is_running: bool) {
        if is_running != self.steady.1.is_some() {
            self.steady = (self.steady(), is_running.then(Instant::now));
        }
    }
}
