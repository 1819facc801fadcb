//! A caller that checks every output against the model's promises.

use std::time::Duration;

use cannery_consensus::{Config, Consensus, Fault, Item, ItemKind, Latency, Load, Output};
use cannery_protocol::{SubnetKind, Time};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

pub const START: Time = Time::from_seconds(1_700_000_000);

pub fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub fn mainnet(nodes: usize, seed: u64) -> Config {
    Config::mainnet(nodes, SubnetKind::Application, seed)
}

pub fn erratic(nodes: usize, seed: u64, longest: Duration) -> Config {
    Config { latency: Latency::Erratic { longest }, ..mainnet(nodes, seed) }
}

pub fn load(updates_per_second: u64, instructions: u64, bytes: u64) -> Fault {
    Fault::Load(Load { updates_per_second, instructions, bytes })
}

pub fn cases(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

pub fn any_fault(nodes: usize) -> impl Strategy<Value = Fault> {
    let side = prop::collection::btree_set(0..nodes, 1..nodes);
    prop_oneof![
        (0..nodes).prop_map(|node| Fault::Crash { node }),
        (0..nodes).prop_map(|node| Fault::Silent { node }),
        (0..nodes).prop_map(|node| Fault::TwoFaced { node }),
        (0..nodes, 1..3000_u64)
            .prop_map(|(node, millis)| Fault::Slow { node, delay: Duration::from_millis(millis) }),
        side.prop_map(|nodes| Fault::Partition { nodes }),
        (1..5000_u64, 0..50_000_000_u64, 0..100_000_u64).prop_map(|(a, b, c)| load(a, b, c)),
    ]
}

#[derive(Clone)]
pub struct Caller {
    pub subnet: Consensus,
    pub submitted: Vec<Item>,
    /// The items of each block.
    pub blocks: Vec<Vec<Item>>,
    pub certified: u64,
    pub outputs: Vec<Output>,
    pub instructions_each: u64,
    block_time: Time,
    last_output: Time,
}

impl Caller {
    pub fn new(config: Config) -> Self {
        Self {
            subnet: Consensus::new(config, START).unwrap(),
            submitted: Vec::new(),
            blocks: Vec::new(),
            certified: 0,
            outputs: Vec::new(),
            instructions_each: 5_000_000,
            block_time: START,
            last_output: START,
        }
    }

    pub fn with(mut self, faults: impl IntoIterator<Item = Fault>) -> Self {
        faults.into_iter().for_each(|fault| self.subnet.inject(fault).unwrap());
        self
    }

    pub fn submit(&mut self, kind: ItemKind, bytes: u64) {
        self.submit_in(Duration::ZERO, kind, bytes);
    }

    pub fn submit_in(&mut self, wait: Duration, kind: ItemKind, bytes: u64) {
        let item = Item { id: self.submitted.len() as u64, bytes, kind };
        self.subnet.submit(self.subnet.now() + wait, item);
        self.submitted.push(item);
    }

    /// Whether there was an output before the limit.
    pub fn step(&mut self, limit: Time) -> bool {
        let Some(output) = self.subnet.run_until(limit) else { return false };
        let (Output::Finalized { at, .. } | Output::Certified { at, .. }) = output;
        assert!((self.last_output..=limit).contains(&at));
        self.last_output = at;
        match &output {
            Output::Finalized { height, time, items, .. } => {
                assert_eq!(*height, self.blocks.len() as u64 + 1);
                assert!(self.block_time < *time && *time <= at);
                self.block_time = *time;
                self.blocks.push(items.clone());
                self.subnet.executed(*height, self.instructions_each * items.len() as u64);
            }
            Output::Certified { height, .. } => {
                self.certified += 1;
                assert_eq!(*height, self.certified);
                assert!(*height <= self.blocks.len() as u64);
            }
        }
        self.outputs.push(output);
        true
    }

    /// How many blocks were finalised.
    pub fn run(&mut self, duration: Duration) -> usize {
        let (limit, before) = (self.subnet.now() + duration, self.blocks.len());
        while self.step(limit) {}
        self.blocks.len() - before
    }

    /// Runs until everything submitted is certified, and says how long that took.
    pub fn settle(&mut self) -> Duration {
        let (began, before) = (self.subnet.now(), self.blocks.len());
        while !self.subnet.is_idle() {
            assert!(self.step(Time::NEVER), "the subnet has stopped");
            assert!(self.blocks.len() < before + 2000, "an item is stuck");
        }
        self.assert_each_item_once_and_streams_in_order();
        self.subnet.now().since(began)
    }

    /// Runs until nothing is left to happen, and says how many blocks that took.
    pub fn drain(&mut self) -> usize {
        let before = self.blocks.len();
        while self.step(Time::NEVER) {
            assert!(self.blocks.len() < before + 100, "the subnet has not halted");
        }
        assert_eq!(self.subnet.next_event(), None);
        self.blocks.len() - before
    }

    fn assert_each_item_once_and_streams_in_order(&self) {
        let mut ordered = self.blocks.concat();
        assert!(
            ordered.iter().filter(|it| it.kind == ItemKind::Stream).is_sorted_by_key(|it| it.id)
        );
        ordered.sort_by_key(|item| item.id);
        assert_eq!(ordered, self.submitted);
    }

    pub fn saved(&self) -> Vec<u8> {
        postcard::to_stdvec(&self.subnet).unwrap()
    }
}
