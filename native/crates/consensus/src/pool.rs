//! The artifacts of recent heights, each stored once for the whole subnet.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};
use std::time::Duration;

use cannery_protocol::Time;
use serde::{Deserialize, Serialize};

use crate::config::{Config, tolerated};
use crate::delays::RECENT_BLOCKS;
use crate::gossip::{Signature, Spread};
use crate::mempool::Payload;
use crate::network::Network;
use crate::rng::Rng;

/// A block's height, and its place among the blocks proposed at that height.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlockId {
    pub height: u64,
    index: usize,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Header {
    pub parent: Option<BlockId>,
    pub rank: usize,
    pub time: Time,
    /// A bit for each recent block of the chain that was not its leader's.
    misses: u32,
}

impl Header {
    pub fn genesis(time: Time) -> Self {
        Self { parent: None, rank: 0, time, misses: 0 }
    }

    pub fn child(&self, parent: BlockId, rank: usize, now: Time) -> Self {
        let time = now.max(self.time + Duration::from_nanos(1));
        let misses = (self.misses << 1 | u32::from(rank > 0)) % (1 << RECENT_BLOCKS);
        Self { parent: Some(parent), rank, time, misses }
    }

    pub fn recent_misses(&self) -> u32 {
        self.misses.count_ones()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Block {
    pub header: Header,
    pub payload: Payload,
    pub proposal: Spread,
    pub notarization: Signature,
    pub finalization: Signature,
}

impl Block {
    pub fn new(config: &Config, header: Header, payload: Payload, upload: Duration) -> Self {
        Self {
            header,
            payload,
            proposal: Spread::new(config.nodes, upload),
            notarization: Signature::new(config.nodes, config.quorum),
            finalization: Signature::new(config.nodes, config.quorum),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Round {
    /// Each node's rank, as the previous round's beacon gave it.
    pub ranks: Vec<usize>,
    pub beacon: Signature,
    pub blocks: Vec<Block>,
    /// The first block that any node finalised here.
    pub chosen: Option<BlockId>,
    /// What executing that block takes, on its critical path.
    pub instructions: u64,
    pub certification: Signature,
}

impl Round {
    fn new(config: &Config, rng: &mut Rng) -> Self {
        Self {
            ranks: rng.permutation(config.nodes),
            beacon: Signature::new(config.nodes, tolerated(config.nodes) + 1),
            blocks: Vec::new(),
            chosen: None,
            instructions: 0,
            certification: Signature::new(config.nodes, config.quorum),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Pool {
    floor: u64,
    rounds: VecDeque<Round>,
    /// The highest height that any node has finalised, and that any honest node has certified.
    pub finalized: u64,
    pub certified: u64,
}

impl Pool {
    /// A pool that holds one block, which every node is taken to have certified.
    pub fn new(config: &Config, height: u64, header: Header, rng: &mut Rng) -> Self {
        let mut round = Round::new(config, rng);
        round.blocks.push(Block::new(config, header, Payload::default(), Duration::ZERO));
        round.chosen = Some(BlockId { height, index: 0 });
        Self { floor: height, rounds: [round].into(), finalized: height, certified: height }
    }

    /// The lowest height that is still held.
    pub fn floor(&self) -> u64 {
        self.floor
    }

    /// The highest height that any node has begun.
    pub fn top(&self) -> u64 {
        self.floor + self.rounds.len() as u64 - 1
    }

    pub fn blocks(&self, height: u64) -> impl Iterator<Item = BlockId> + use<> {
        (0..self[height].blocks.len()).map(move |index| BlockId { height, index })
    }

    pub fn chosen(&self, height: u64) -> &Block {
        &self[self[height].chosen.expect("the height is finalised")]
    }

    /// The block and its ancestors, as far as they are above a height.
    pub fn chain(&self, tip: BlockId, above: u64) -> impl Iterator<Item = BlockId> {
        std::iter::successors(Some(tip), |&id| self[id].header.parent)
            .take(tip.height.saturating_sub(above) as usize)
    }

    pub fn open(&mut self, height: u64, config: &Config, rng: &mut Rng) {
        if height > self.top() {
            self.rounds.push_back(Round::new(config, rng));
        }
    }

    pub fn prune_below(&mut self, height: u64) {
        while self.floor < height {
            self.rounds.pop_front();
            self.floor += 1;
        }
    }

    /// The links have changed, so everything is sent again.
    pub fn reconnect(&mut self, network: &mut Network) {
        for round in &mut self.rounds {
            round.beacon.reconnect(network);
            round.certification.reconnect(network);
            for block in &mut round.blocks {
                block.proposal.reconnect();
                block.notarization.reconnect(network);
                block.finalization.reconnect(network);
            }
        }
    }
}

impl Index<u64> for Pool {
    type Output = Round;

    fn index(&self, height: u64) -> &Round {
        &self.rounds[(height - self.floor) as usize]
    }
}

impl IndexMut<u64> for Pool {
    fn index_mut(&mut self, height: u64) -> &mut Round {
        &mut self.rounds[(height - self.floor) as usize]
    }
}

impl Index<BlockId> for Pool {
    type Output = Block;

    fn index(&self, id: BlockId) -> &Block {
        &self[id.height].blocks[id.index]
    }
}

impl IndexMut<BlockId> for Pool {
    fn index_mut(&mut self, id: BlockId) -> &mut Block {
        &mut self[id.height].blocks[id.index]
    }
}
