//! One round, as the list of its phases.

use std::time::Duration;

use cannery_engine::Engine;
use cannery_protocol::{CHECKPOINT_INTERVAL, GIB, Ingress, Time};
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::event::{Observer, Wait};
use crate::migration::Move;
use crate::outcall::Fetched;
use crate::policy::{Mainnet, Policy};
use crate::scope::Scope;
use crate::state::State;
use crate::stream::Slice;

pub const MAX_CROWD: u32 = 10_000;
const RENT_INTERVAL: u64 = 50;
/// What may be written between checkpoints, and the part of it that is free to use at once.
const HEAP_DELTA_CAPACITY: u64 = 140 * GIB;
const HEAP_DELTA_RESERVE: u64 = 32 * GIB;

/// Every input to a round.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Block {
    /// Heights may be skipped. Those count as rounds a second apart in which nothing ran.
    pub height: u64,
    pub time: Time,
    pub ingress: Vec<Ingress>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub slices: Vec<Slice>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub migrate: Option<Move>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fetched: Vec<Fetched>,
    /// How many canisters of other people's want a core for the whole round.
    #[serde(default, deserialize_with = "read_crowd")]
    pub crowd: u32,
}

/// A round takes memory for each of the crowd, so a stored size is not taken on trust.
pub fn read_crowd<'de, D: Deserializer<'de>>(stored: D) -> Result<u32, D::Error> {
    match u32::deserialize(stored)? {
        crowd @ ..=MAX_CROWD => Ok(crowd),
        crowd => Err(de::Error::custom(format!("a crowd of {crowd} is more than {MAX_CROWD}"))),
    }
}

impl Block {
    /// An empty block for `time`, at the height that a round a second would have reached.
    pub fn after((height, last): (u64, Time), time: Time) -> Self {
        let height = height + time.since(last).as_secs().max(1);
        let (ingress, slices, fetched) = Default::default();
        Self { height, time, ingress, slices, migrate: None, fetched, crowd: 0 }
    }
}

/// What a round took.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Effort {
    /// On its busiest core, with the scheduler's overheads: what it takes mainnet time to do.
    pub instructions: u64,
    pub written_bytes: u64,
}

/// What executes a round. Only the policy has any bearing on the result.
#[derive(Clone, Copy)]
pub struct Runtime<'a> {
    pub engine: &'a Engine,
    pub policy: &'a dyn Policy,
    /// Whether heavy rounds may use a thread for each core.
    pub threads: bool,
}

impl<'a> Runtime<'a> {
    pub fn new(engine: &'a Engine) -> Self {
        Self { engine, policy: &Mainnet, threads: true }
    }
}

impl State {
    /// The height and time of its last block.
    pub fn tip(&self) -> (u64, Time) {
        (self.height, self.time)
    }

    /// When a subnet with no messages next needs a round: for a heartbeat, a timer or a timeout.
    pub fn next_appointment(&self) -> Option<Time> {
        let next_second = self.time + Duration::from_secs(1);
        // What is overdue was set in the last round or passed over by it, and waits for the next.
        let due = self.next_due().map(|due| if due > self.time { due } else { next_second });
        due.into_iter().chain(self.has_heartbeats().then_some(next_second)).min()
    }

    pub fn execute(
        &mut self,
        block: &Block,
        runtime: Runtime,
        observer: &mut dyn Observer,
    ) -> Effort {
        assert!(block.height > self.height && block.time >= self.time, "blocks go forwards");
        let previous = std::mem::replace(&mut self.height, block.height);
        self.time = block.time;
        let scope = &mut self.scope(observer.attention());

        self.pass_heights(previous, block.height - 1, scope);
        self.time_out_messages(scope);
        self.time_out_backlogs(scope);
        self.induct_streams(&block.slices, runtime, scope);
        self.take_answers(&block.fetched, runtime, scope);
        for ingress in &block.ingress {
            self.induct_ingress(ingress, scope);
        }
        self.drop_stale_calls(scope);
        block.migrate.into_iter().for_each(|order| self.begin_migration(order));
        self.carry_on_migration(scope);
        if self.heap_delta < self.heap_delta_allowance() {
            self.run_scheduler(block.crowd, runtime, scope);
            self.finish_stopping(scope);
        } else {
            self.explain_waits(scope, |_| Wait::SubnetWrites);
        }
        let effort = Effort { instructions: scope.instructions, written_bytes: scope.heap_delta };
        self.pass_heights(block.height - 1, block.height, scope);
        self.build_streams(scope);
        self.shed_best_effort_messages(scope);

        self.heap_delta += scope.heap_delta;
        self.transactions += scope.transactions;
        for (id, status) in scope.statuses.drain(..) {
            self.history.set_status(id, status, self.time);
        }
        self.history.prune(self.time);
        scope.report(observer);
        effort
    }

    /// Outcalls and signatures are answered by consensus, so their callbacks run in this round.
    fn take_answers(&mut self, fetched: &[Fetched], runtime: Runtime, scope: &mut Scope) {
        let earlier = scope.outbox.len();
        fetched.iter().for_each(|it| self.conclude_outcall(it, runtime.engine, scope));
        self.time_out_outcalls(scope);
        self.hand_over_signatures(scope);
        for answer in scope.outbox.split_off(earlier) {
            self.deliver_answer(answer, runtime.policy, scope);
        }
    }

    /// Does what mainnet does at fixed heights, for those after `from` up to and including `to`.
    fn pass_heights(&mut self, from: u64, to: u64, scope: &mut Scope) {
        let passed = |interval: u64| Some(to - to % interval).filter(|&height| height > from);
        if let Some(height) = passed(RENT_INTERVAL) {
            let ago = Duration::from_secs(self.height - height).as_nanos();
            let time = Time(self.time.0.saturating_sub(ago.try_into().unwrap_or(u64::MAX)));
            self.rent_collected_at = self.rent_collected_at.max(time);
            for id in self.agenda.rent_checks.due(self.rent_collected_at) {
                self.update(id, scope, |_, _| ());
            }
        }
        if passed(CHECKPOINT_INTERVAL).is_some() {
            (self.heap_delta, scope.heap_delta) = (0, 0);
            self.management.checkpoint();
            self.abort_long_executions(0, scope);
        }
    }

    /// The capacity is released evenly over the interval, so that it cannot all go at once.
    fn heap_delta_allowance(&self) -> u64 {
        let rounds_left = self.height.next_multiple_of(CHECKPOINT_INTERVAL) - self.height;
        let held_back = (HEAP_DELTA_CAPACITY - HEAP_DELTA_RESERVE) * rounds_left;
        HEAP_DELTA_CAPACITY - held_back / CHECKPOINT_INTERVAL
    }
}
