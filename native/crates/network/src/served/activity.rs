//! What a replica has seen since its process began, in bounded space: totals, its last blocks, and
//! its canisters' cycles and memory over time.

use std::collections::{BTreeSet, VecDeque};
use std::num::NonZeroUsize;

use cannery_protocol::{Cycles, Fee, MANAGEMENT, Principal, Time};
use cannery_subnet::{Block, Canister, Event, State};
use lru::LruCache;
use serde::Serialize;
use serde_json::{Value, json};

use crate::description::by_fee;

const BLOCKS: usize = 256;
const HISTORIES: NonZeroUsize = NonZeroUsize::new(4096).unwrap();
const SAMPLES: usize = 128;

pub struct Activity {
    counts: Counts,
    /// What is prepaid counts only once it is used, so that these never fall.
    fees: [Cycles; Fee::COUNT],
    blocks: VecDeque<BlockSummary>,
    histories: LruCache<Principal, History>,
}

#[derive(Default, Serialize)]
struct Counts {
    blocks: u64,
    calls: u64,
    replies: u64,
    rejects: u64,
    executions: u64,
    traps: u64,
    instructions: u64,
}

#[derive(Serialize)]
pub struct BlockSummary {
    height: u64,
    time_ns: Time,
    ingress: usize,
    slices: usize,
    executions: u64,
    instructions: u64,
}

/// Samples that are spread evenly over the canister's changes, however many there have been.
#[derive(Default)]
struct History {
    samples: Vec<Sample>,
    changes: u64,
    halvings: u32,
}

type Sample = (Time, Cycles, u64);

impl BlockSummary {
    pub fn of(block: &Block) -> Self {
        let (height, ingress, slices) = (block.height, block.ingress.len(), block.slices.len());
        Self { height, time_ns: block.time, ingress, slices, executions: 0, instructions: 0 }
    }
}

impl Default for Activity {
    fn default() -> Self {
        let (counts, fees, blocks) = Default::default();
        Self { counts, fees, blocks, histories: LruCache::new(HISTORIES) }
    }
}

impl Activity {
    pub fn add(&mut self, mut block: BlockSummary, events: &[Event], state: &State) {
        let (counts, mut changed) = (&mut self.counts, BTreeSet::new());
        for event in events {
            match *event {
                Event::Called { parent: None, cause, .. } if cause.call.issuer == MANAGEMENT => {
                    counts.calls += 1
                }
                Event::Answered { cause, ref answer, .. } if cause.call.issuer == MANAGEMENT => {
                    *if answer.is_ok() { &mut counts.replies } else { &mut counts.rejects } += 1
                }
                Event::Ran { instructions, failed, .. } => {
                    block.executions += 1;
                    block.instructions += instructions;
                    counts.traps += u64::from(failed);
                }
                Event::Worked { instructions, .. } => block.instructions += instructions,
                Event::Used { canister, usage, .. } => {
                    let (fee, cycles) = usage.price(state.spec().tariff());
                    self.fees[fee as usize] += cycles;
                    changed.insert(canister);
                }
                Event::Charged { cause: None, fee, cycles, .. } => {
                    self.fees[fee as usize] += cycles
                }
                Event::Credited { canister, .. } => _ = changed.insert(canister),
                _ => {}
            }
        }
        counts.blocks += 1;
        counts.executions += block.executions;
        counts.instructions += block.instructions;
        self.blocks.truncate(BLOCKS - 1);
        self.blocks.push_front(block);
        for canister in changed.into_iter().filter_map(|id| state.canister(id)) {
            self.histories
                .get_or_insert_mut(canister.id, History::default)
                .add(sample(&canister, state));
        }
    }

    pub fn totals(&self) -> Value {
        let mut totals = json!(self.counts);
        totals["fees"] = by_fee(Fee::ALL.into_iter().zip(self.fees));
        totals
    }

    pub fn blocks(&self, limit: usize) -> Value {
        json!(self.blocks.iter().take(limit).collect::<Vec<_>>())
    }

    /// It ends with the canister as it is now.
    pub fn history(&self, canister: &Canister, state: &State) -> Value {
        let past = self.histories.peek(&canister.id).into_iter().flat_map(|it| &it.samples);
        let past = past.copied().filter(|(time, ..)| *time < state.time());
        let point = |(time, balance, bytes): Sample| json!([time, balance.0.to_string(), bytes]);
        past.chain([sample(canister, state)]).map(point).collect()
    }
}

fn sample(canister: &Canister, state: &State) -> Sample {
    (state.time(), canister.account.balance, canister.account.memory_bytes)
}

impl History {
    fn add(&mut self, sample: Sample) {
        if self.changes.trailing_zeros() >= self.halvings {
            self.samples.push(sample);
        }
        self.changes += 1;
        if self.samples.len() > SAMPLES {
            self.samples = self.samples.iter().copied().step_by(2).collect();
            self.halvings += 1;
        }
    }
}
