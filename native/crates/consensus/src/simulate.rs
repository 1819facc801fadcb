//! A load test of the model: a steady flow of updates to one canister.

use std::collections::VecDeque;
use std::time::Duration;

use cannery_protocol::{Limits, Time};

use crate::config::Config;
use crate::consensus::{Consensus, Output};
use crate::crowd::{MESSAGE_OVERHEAD, ROUND_BUDGET};
use crate::delays::at_rate;
use crate::error::Error;
use crate::faults::{Fault, Halt};
use crate::mempool::{Item, ItemKind};
use crate::rng::Rng;

/// A signed call with a small argument.
const UPDATE_BYTES: u64 = 300;
/// Run before measuring, so that the pipeline is as full at the start as at the end.
const WARM_UP: Duration = Duration::from_secs(10);
/// These two bound the time and memory that a simulation takes.
const MAX_SECONDS: u64 = 24 * 60 * 60;
const MAX_UPDATES: u64 = 20_000_000;

/// Rates are by the second.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    pub offered: f64,
    pub achieved: f64,
    pub block_rate: f64,
    /// From submission to certified reply, if there was any. Past saturation it grows with the run.
    pub latency: Option<Percentiles>,
    pub halted: Option<Halt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Percentiles {
    pub median: Duration,
    pub p90: Duration,
    pub p99: Duration,
}

impl Percentiles {
    fn of(mut samples: Vec<Duration>) -> Option<Self> {
        samples.sort_unstable();
        let at = |percent| samples.get(samples.len() * percent / 100).copied();
        Some(Self { median: at(50)?, p90: at(90)?, p99: at(99)? })
    }
}

pub fn simulate(
    config: Config,
    faults: &[Fault],
    updates_per_second: u64,
    instructions_each: u64,
    duration: Duration,
) -> Result<Summary, Error> {
    let seconds = WARM_UP.saturating_add(duration).as_secs();
    Error::if_zero("the updates a second", updates_per_second == 0)?;
    Error::if_zero("the duration", duration.is_zero())?;
    Error::if_above("a simulation's seconds", duration.as_secs(), MAX_SECONDS)?;
    Error::if_above(
        "a simulation's updates",
        updates_per_second.saturating_mul(seconds),
        MAX_UPDATES,
    )?;
    Error::if_above("an update's instructions", instructions_each, Limits::APPLICATION.message)?;

    let (start, end) = (Time(0) + WARM_UP, Time(0) + WARM_UP + duration);
    let mut sends = send_times(updates_per_second, Rng(!config.seed)).peekable();
    let mut subnet = Consensus::new(config, Time(0))?;
    faults.iter().try_for_each(|fault| subnet.inject(fault.clone()))?;
    let mut canister = Canister::new(instructions_each + MESSAGE_OVERHEAD);
    let (mut blocks, mut latencies) = (0, Vec::new());
    loop {
        let limit = sends.peek().map_or(end, |&next| next.min(end));
        match subnet.run_until(limit) {
            Some(Output::Finalized { height, at, items, .. }) => {
                subnet.executed(height, canister.execute(&items));
                blocks += u32::from(at >= start);
            }
            Some(Output::Certified { at, .. }) => {
                let replied = at + subnet.reply_delay();
                let answered = canister.certify().into_iter().filter(|_| at >= start);
                latencies.extend(answered.map(|sent| replied.since(sent)));
            }
            None => {
                let Some(sent) = sends.next_if(|&next| next < end) else { break };
                subnet.submit(
                    sent,
                    Item { id: sent.0, bytes: UPDATE_BYTES, kind: ItemKind::Ingress },
                );
            }
        }
    }
    Ok(Summary {
        offered: updates_per_second as f64,
        achieved: latencies.len() as f64 / duration.as_secs_f64(),
        block_rate: f64::from(blocks) / duration.as_secs_f64(),
        latency: Percentiles::of(latencies),
        halted: subnet.halted(),
    })
}

/// One at a random moment of each equal slot, so that updates cannot fall into step with blocks.
fn send_times(per_second: u64, mut rng: Rng) -> impl Iterator<Item = Time> {
    let slot = at_rate(1, per_second).as_nanos() as u64;
    (0..).map(move |number| Time(rng.below(slot)) + at_rate(number, per_second))
}

/// It runs its updates one after another, and leaves for the next round what does not fit in this.
/// An update is known by the time at which it was sent.
struct Canister {
    instructions_each: u64,
    queue: VecDeque<Time>,
    /// What has been spent on the update at the front.
    spent: u64,
    /// The updates that finished at each height that is not yet certified.
    uncertified: VecDeque<Vec<Time>>,
}

impl Canister {
    fn new(instructions_each: u64) -> Self {
        Self { instructions_each, queue: VecDeque::new(), spent: 0, uncertified: VecDeque::new() }
    }

    fn execute(&mut self, items: &[Item]) -> u64 {
        self.queue.extend(items.iter().map(|item| Time(item.id)));
        let work = self.queue.len() as u64 * self.instructions_each - self.spent;
        let instructions = work.min(ROUND_BUDGET);
        let finished = (self.spent + instructions) / self.instructions_each;
        self.spent = (self.spent + instructions) % self.instructions_each;
        self.uncertified.push_back(self.queue.drain(..finished as usize).collect());
        instructions
    }

    fn certify(&mut self) -> Vec<Time> {
        self.uncertified.pop_front().expect("a height is finalised before it is certified")
    }
}
