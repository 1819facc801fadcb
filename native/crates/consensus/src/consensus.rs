//! The subnet as its caller sees it: items go in, and one chain of blocks comes out.

use std::time::Duration;

use cannery_protocol::Time;
use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::crowd::Crowd;
use crate::error::Error;
use crate::faults::{Fault, Faults, Halt};
use crate::mempool::{Item, Mempool};
use crate::network::Network;
use crate::node::{Fork, Node, Turn};
use crate::pool::{Header, Pool};

/// Heights kept below the one that a quorum has certified. A node further behind syncs state.
const KEPT_HEIGHTS: u64 = 3;

/// Heights of each kind are consecutive from 1, and `at` never goes back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Output {
    /// The first node has finalised a block. `time` is the block's own, and strictly increases.
    Finalized { height: u64, time: Time, at: Time, items: Vec<Item> },
    /// The first honest node holds a certificate for the state at this height, or at a later one.
    Certified { height: u64, at: Time },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Consensus {
    config: Config,
    faults: Faults,
    network: Network,
    nodes: Vec<Node>,
    pool: Pool,
    mempool: Mempool,
    /// The heights that the caller has been told of.
    finalized: u64,
    certified: u64,
    /// The last height at which the caller had items or executed anything.
    last_busy: u64,
    pace: Pace,
    forks: u64,
}

impl Consensus {
    pub fn new(config: Config, start: Time) -> Result<Self, Error> {
        config.check()?;
        let faults = Faults::new(config.nodes)?;
        let mut network = Network::new(&config, faults.health(), start);
        Ok(Self {
            nodes: vec![Node::new(0, start); config.nodes],
            pool: Pool::new(&config, 0, Header::genesis(start), &mut network.rng),
            mempool: Mempool::default(),
            finalized: 0,
            certified: 0,
            last_busy: 0,
            pace: Pace {
                interval: config.notary_delay.saturating_add(config.outside_hop),
                last: None,
            },
            forks: 0,
            config,
            faults,
            network,
        })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn now(&self) -> Time {
        self.network.now
    }

    /// When running on could next change anything. A halted subnet soon has no such time.
    pub fn next_event(&self) -> Option<Time> {
        let is_untold =
            self.finalized < self.pool.finalized || self.certified < self.pool.certified;
        if is_untold { Some(self.now()) } else { self.network.next_alarm() }
    }

    /// A user sends a call at this time, or another subnet offers a slice. The item comes out in
    /// exactly one block, and slices come out in the order in which they were submitted.
    pub fn submit(&mut self, at: Time, item: Item) {
        self.mempool.submit(at, item, &self.config, &mut self.network);
    }

    /// From a certificate to the user who waits for it.
    pub fn reply_delay(&self) -> Duration {
        self.config.outside_hop
    }

    /// Runs to the next output, or else to the limit.
    pub fn run_until(&mut self, limit: Time) -> Option<Output> {
        loop {
            if self.finalized < self.pool.finalized {
                return Some(self.next_block());
            }
            if self.certified < self.pool.certified {
                return Some(self.next_certificate());
            }
            let me = self.network.advance(limit)?;
            let turn = Turn {
                me,
                node: &mut self.nodes[me],
                config: &self.config,
                pool: &mut self.pool,
                mempool: &mut self.mempool,
                network: &mut self.network,
                delivered: self.finalized,
            };
            if let Err(Fork) = turn.take() {
                self.forks += 1;
                self.restart();
            }
        }
    }

    /// Says what the block just finalised took on its busiest core, scheduler overheads included.
    /// A block that is not reported took nothing.
    ///
    /// # Panics
    ///
    /// If that is not the last height finalised.
    pub fn executed(&mut self, height: u64, instructions: u64) {
        assert_eq!(height, self.finalized, "report a block's execution before running on");
        let round = &mut self.pool[height];
        round.instructions = round.instructions.saturating_add(instructions);
        if instructions > 0 {
            self.last_busy = height;
        }
    }

    /// Whether everything submitted or executed has been certified. Other people's load is no bar.
    pub fn is_idle(&self) -> bool {
        self.mempool.is_empty() && self.certified >= self.last_busy
    }

    /// Jumps over idle time and begins a new round there. Heights stay consecutive: the result is
    /// how many more blocks the subnet would have made, at its recent pace.
    pub fn skip_to(&mut self, time: Time) -> Result<u64, Error> {
        if !self.is_idle() {
            return Err(Error::NotIdle);
        }
        let skipped = time.since(self.now());
        if skipped.is_zero() {
            return Ok(0);
        }
        self.network.now = time;
        if let Some(crowd) = &mut self.mempool.crowd {
            crowd.skip_to(time);
        }
        self.restart();
        Ok(if self.halted().is_some() { 0 } else { self.pace.blocks_in(skipped) })
    }

    pub fn faults(&self) -> &Faults {
        &self.faults
    }

    /// See [`Faults::halted`]. Messages already on their way may still finish a block or two.
    pub fn halted(&self) -> Option<Halt> {
        self.faults.halted()
    }

    pub fn inject(&mut self, fault: Fault) -> Result<(), Error> {
        self.faults.inject(fault).map(|()| self.apply_faults())
    }

    pub fn heal(&mut self, fault: &Fault) -> Result<(), Error> {
        self.faults.heal(fault).map(|()| self.apply_faults())
    }

    pub fn heal_all(&mut self) {
        self.faults.heal_all();
        self.apply_faults();
    }

    /// How often nodes have finalised conflicting blocks. That takes a lowered quorum, or more than
    /// f nodes two-faced in quick succession. The subnet recovers on the chain it has handed out.
    pub fn forks(&self) -> u64 {
        self.forks
    }

    fn next_block(&mut self) -> Output {
        self.finalized += 1;
        let (height, at) = (self.finalized, self.now());
        let block = self.pool.chosen(height);
        let time = block.header.time;
        let (items, crowd_instructions) = self.mempool.remove(&block.payload);
        self.pool[height].instructions = crowd_instructions;
        if !items.is_empty() {
            self.last_busy = height;
        }
        self.pace.observe(at, self.certified >= self.last_busy);
        // They could not start on the block before the caller had said what it takes.
        for (id, _) in self.nodes.iter().enumerate().filter(|(_, node)| node.finalized >= height) {
            self.network.wake(id, at);
        }
        Output::Finalized { height, time, at, items }
    }

    fn next_certificate(&mut self) -> Output {
        self.certified += 1;
        // Whichever f nodes fail, one that stays can then offer a certificate that is still held.
        let mut heights: Vec<u64> = self.nodes.iter().map(|node| node.certified).collect();
        let (_, of_quorum, _) = heights.select_nth_unstable(self.config.nodes - self.config.quorum);
        self.pool.prune_below(of_quorum.saturating_sub(KEPT_HEIGHTS));
        Output::Certified { height: self.certified, at: self.now() }
    }

    fn apply_faults(&mut self) {
        let load = self.faults.load();
        if load != self.mempool.crowd.as_ref().map(|crowd| crowd.load) {
            self.mempool.crowd = load.map(|load| Crowd::new(load, self.now()));
        }
        self.network.health = self.faults.health();
        self.pool.reconnect(&mut self.network);
        self.nodes.iter_mut().for_each(Node::reconnect);
        self.network.wake_all();
        self.pace.last = None;
    }

    /// Forgets all that came after the last block handed out, and starts every node from there.
    fn restart(&mut self) {
        let header = self.pool.chosen(self.finalized).header;
        self.pool = Pool::new(&self.config, self.finalized, header, &mut self.network.rng);
        self.nodes.fill(Node::new(self.finalized, self.network.now));
        self.network.wake_all();
        self.pace.last = None;
    }
}

/// A moving average of the time between idle blocks.
#[derive(Clone, Serialize, Deserialize)]
struct Pace {
    interval: Duration,
    last: Option<Time>,
}

impl Pace {
    const MEMORY: u32 = 16;

    fn observe(&mut self, at: Time, is_idle: bool) {
        if let Some(last) = self.last.replace(at).filter(|_| is_idle) {
            self.interval =
                self.interval - self.interval / Self::MEMORY + at.since(last) / Self::MEMORY;
        }
    }

    fn blocks_in(&self, time: Duration) -> u64 {
        (time.as_nanos() / self.interval.as_nanos()) as u64
    }
}
