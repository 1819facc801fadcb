//! The clock, the links between nodes, and when each node next wakes.

use std::time::Duration;

use cannery_protocol::Time;
use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::delays;
use crate::faults::Health;
use crate::latency::Latency;
use crate::rng::Rng;

#[derive(Clone, Serialize, Deserialize)]
pub struct Network {
    pub now: Time,
    pub health: Health,
    pub rng: Rng,
    latency: Latency,
    bytes_per_second: u64,
    alarms: Vec<Time>,
}

impl Network {
    pub fn new(config: &Config, health: Health, now: Time) -> Self {
        Self {
            now,
            health,
            rng: Rng(config.seed),
            latency: config.latency,
            bytes_per_second: config.bytes_per_second,
            alarms: vec![now; config.nodes],
        }
    }

    pub fn nodes(&self) -> usize {
        self.alarms.len()
    }

    /// One way, for a message too small for its size to matter.
    pub fn hop(&mut self, from: usize, to: usize) -> Duration {
        if from == to {
            return Duration::ZERO;
        }
        let slowness = self.health.delays[from].saturating_add(self.health.delays[to]);
        self.latency.one_way(from, to, &mut self.rng).saturating_add(slowness)
    }

    /// How long a node takes to send this much to all of its peers at once.
    pub fn upload(&self, bytes: u64) -> Duration {
        delays::at_rate(bytes.saturating_mul(self.nodes() as u64 - 1), self.bytes_per_second)
    }

    /// Makes sure that the node has a turn no later than this.
    pub fn wake(&mut self, node: usize, at: Time) {
        self.alarms[node] = self.alarms[node].min(at);
    }

    pub fn wake_all(&mut self) {
        self.alarms.fill(self.now);
    }

    /// Whether the time has come. If not, the node is woken when it does.
    pub fn is_due(&mut self, node: usize, at: Time) -> bool {
        if at > self.now {
            self.wake(node, at);
        }
        at <= self.now
    }

    pub fn next_alarm(&self) -> Option<Time> {
        self.alarms.iter().copied().min().filter(|&at| at != Time::NEVER)
    }

    /// Moves the clock to the next alarm and says whose it was, or else moves it to the limit.
    pub fn advance(&mut self, limit: Time) -> Option<usize> {
        let Some(at) = self.next_alarm().filter(|&at| at <= limit) else {
            if limit != Time::NEVER {
                self.now = self.now.max(limit);
            }
            return None;
        };
        let node = self.alarms.iter().position(|&alarm| alarm == at)?;
        self.now = at;
        self.alarms[node] = Time::NEVER;
        Some(node)
    }
}
