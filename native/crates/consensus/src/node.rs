//! One node's part in the protocol. It acts only on the artifacts that have reached it.

use cannery_protocol::Time;
use serde::{Deserialize, Serialize};

use crate::config::{Config, tolerated};
use crate::delays::{self, Heights};
use crate::gossip::Spread;
use crate::mempool::{Mempool, Payload};
use crate::network::Network;
use crate::node_set::NodeSet;
use crate::pool::{Block, BlockId, Header, Pool};

/// Each height is at most the one before it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Node {
    /// The last round that it has left, and when it left.
    notarized: u64,
    round_start: Time,
    pub finalized: u64,
    executed: u64,
    pub certified: u64,
    /// It has passed on what it holds below this height.
    gossiped: u64,
    /// When it finishes the block that it is executing.
    busy_until: Option<Time>,
}

impl Node {
    pub fn new(height: u64, now: Time) -> Self {
        Self {
            notarized: height,
            round_start: now,
            finalized: height,
            executed: height,
            certified: height,
            gossiped: height,
            busy_until: None,
        }
    }

    pub fn reconnect(&mut self) {
        self.gossiped = 0;
    }

    fn round(&self) -> u64 {
        self.notarized + 1
    }
}

/// What a node has finalised contradicts what another has finalised or built on.
pub struct Fork;

/// A node that is awake, and what it can touch.
pub struct Turn<'a> {
    pub me: usize,
    pub node: &'a mut Node,
    pub config: &'a Config,
    pub pool: &'a mut Pool,
    pub mempool: &'a mut Mempool,
    pub network: &'a mut Network,
    /// The last height that the caller has been given, and so the last whose cost is known.
    pub delivered: u64,
}

impl Turn<'_> {
    pub fn take(mut self) -> Result<(), Fork> {
        if self.network.health.down.contains(self.me) {
            return Ok(());
        }
        self.sync_state();
        if self.node.certified >= self.pool.floor() {
            self.advance();
            self.finalize()?;
            self.execute();
            self.certify();
            self.propose();
            if self.is_two_faced() { self.sign_contested() } else { self.notarize() }
        }
        self.gossip();
        Ok(())
    }

    /// A node that has fallen behind fetches a certified state, and skips the blocks before it.
    fn sync_state(&mut self) {
        let floor = self.pool.floor();
        let from = if self.node.certified < floor { floor } else { self.node.round() };
        let Some(height) = self.highest_certificate(from, self.pool.top()) else { return };
        let node = &mut *self.node;
        if height > node.notarized {
            (node.notarized, node.round_start) = (height, self.network.now);
        }
        if height > node.executed {
            (node.executed, node.busy_until) = (height, None);
        }
        node.finalized = node.finalized.max(height);
        node.certified = height;
    }

    /// Leaves every round for which it has a notarised block and the beacon.
    fn advance(&mut self) {
        loop {
            let height = self.node.round();
            self.pool.open(height, self.config, &mut self.network.rng);
            self.pool[height].beacon.sign(self.me, self.network);
            let mut notarized = self.pool.blocks(height).filter(|&id| self.is_notarized(id));
            let (Some(block), rival) = (notarized.next(), notarized.next()) else { return };
            if !self.has(&self.pool[height].beacon.whole) {
                return;
            }
            // Safety rests here. This share promises that the node has notarised no other block,
            // and leaving the round keeps it from doing so later.
            let signed_another = (self.pool.blocks(height))
                .any(|id| id != block && self.pool[id].notarization.signers.contains(self.me));
            if rival.is_none() && !signed_another && !self.is_two_faced() {
                self.pool[block].finalization.sign(self.me, self.network);
            }
            (self.node.notarized, self.node.round_start) = (height, self.network.now);
        }
    }

    /// A finalised block takes its ancestors with it.
    fn finalize(&mut self) -> Result<(), Fork> {
        let tip = (self.node.finalized + 1..=self.node.notarized)
            .rev()
            .flat_map(|height| self.pool.blocks(height))
            .find(|&id| self.has(&self.pool[id].finalization.whole) && self.is_notarized(id));
        let Some(tip) = tip else { return Ok(()) };
        let chain: Vec<BlockId> = self.pool.chain(tip, self.node.finalized).collect();
        for id in chain.into_iter().rev() {
            if *self.pool[id.height].chosen.get_or_insert(id) != id {
                return Err(Fork);
            }
        }
        self.node.finalized = tip.height;
        self.pool.finalized = self.pool.finalized.max(tip.height);
        self.parent().map(drop).ok_or(Fork)
    }

    /// Executes finalised blocks one after another, and signs the state after each.
    fn execute(&mut self) {
        while self.node.executed < self.node.finalized.min(self.delivered) {
            let round = &mut self.pool[self.node.executed + 1];
            let done = *self.node.busy_until.get_or_insert_with(|| {
                let speed = self.config.instructions_per_second;
                self.network.now + delays::at_rate(round.instructions, speed)
            });
            if !self.network.is_due(self.me, done) {
                return;
            }
            round.certification.sign(self.me, self.network);
            (self.node.executed, self.node.busy_until) = (self.node.executed + 1, None);
        }
    }

    fn certify(&mut self) {
        let newer = self.highest_certificate(self.node.certified + 1, self.node.executed);
        self.node.certified = newer.unwrap_or(self.node.certified);
        if !self.is_two_faced() {
            self.pool.certified = self.pool.certified.max(self.node.certified);
        }
    }

    /// Proposes once its rank's delay is over, unless it has seen a better block by then.
    fn propose(&mut self) {
        let height = self.node.round();
        let rank = self.pool[height].ranks[self.me];
        if self.network.health.silent.contains(self.me)
            || self.pool[height].blocks.iter().any(|block| block.header.rank == rank)
            || self.best_proposal().is_some_and(|best| self.pool[best].header.rank < rank)
        {
            return;
        }
        let Some(parent) = self.parent() else { return };
        let delay = delays::maker(self.config, rank, self.pool[parent].header.recent_misses());
        if !self.network.is_due(self.me, self.node.round_start + delay) {
            return;
        }

        let header = self.pool[parent].header.child(parent, rank, self.network.now);
        let ancestors: Vec<&Payload> =
            self.pool.chain(parent, self.delivered).map(|id| &self.pool[id].payload).collect();
        let payload = self.mempool.select(self.me, height, &ancestors, self.config, self.network);
        let all = NodeSet::all(self.config.nodes);
        // Later ranks stay honest, so that a fault that moves cannot disqualify a whole round.
        if self.is_two_faced() && rank <= tolerated(self.config.nodes) {
            let accomplices = self.network.health.two_faced;
            let half: NodeSet = (all - accomplices).iter().step_by(2).collect();
            self.publish(header, payload, half | accomplices);
            self.publish(header, Payload::default(), all - half);
        } else {
            self.publish(header, payload, all);
        }
    }

    fn publish(&mut self, header: Header, payload: Payload, audience: NodeSet) {
        let upload = self.network.upload(payload.wire_bytes);
        let mut block = Block::new(self.config, header, payload, upload);
        block.proposal.push(self.me, audience, self.network);
        self.pool[self.node.round()].blocks.push(block);
    }

    /// Signs the best block that it has seen, once the delay for that block's rank is over.
    fn notarize(&mut self) {
        let Some(best) = self.best_proposal() else { return };
        let Node { notarized, finalized, certified, round_start, .. } = *self.node;
        let heights = Heights { notarized, finalized, certified };
        if let Some(delay) = delays::notary(self.config, self.pool[best].header.rank, heights)
            && self.network.is_due(self.me, round_start + delay)
        {
            self.pool[best].notarization.sign(self.me, self.network);
        }
    }

    /// A two-faced node's shares are only ever given where they might bring about a fork.
    fn sign_contested(&mut self) {
        for height in self.node.certified + 1..=self.pool.top() {
            if let contested @ [_, _, ..] = &mut self.pool[height].blocks[..] {
                for block in contested {
                    if block.proposal.has(self.me, self.network.now) {
                        block.notarization.sign(self.me, self.network);
                        block.finalization.sign(self.me, self.network);
                    }
                }
            }
        }
    }

    /// Passes on what has arrived, and sets the alarm for what has not.
    fn gossip(&mut self) {
        // Passing on proposals is what exposes a two-faced maker.
        let hides_proposals = self.is_two_faced();
        for height in self.node.gossiped.max(self.pool.floor())..=self.pool.top() {
            let round = &mut self.pool[height];
            round.beacon.whole.relay(self.me, self.network);
            round.certification.whole.relay(self.me, self.network);
            for block in &mut round.blocks {
                if block.proposal.watch(self.me, self.network) && !hides_proposals {
                    block.proposal.relay(self.me, self.network);
                }
                block.notarization.whole.relay(self.me, self.network);
                block.finalization.whole.relay(self.me, self.network);
            }
        }
        self.node.gossiped = self.node.certified;
    }

    fn is_two_faced(&self) -> bool {
        self.network.health.two_faced.contains(self.me)
    }

    fn has(&self, artifact: &Spread) -> bool {
        artifact.has(self.me, self.network.now)
    }

    fn highest_certificate(&self, from: u64, to: u64) -> Option<u64> {
        (from..=to).rfind(|&height| self.has(&self.pool[height].certification.whole))
    }

    /// It has the block, and a notarised chain to it from the last block that it finalised.
    fn is_valid(&self, id: BlockId) -> bool {
        let block = &self.pool[id];
        self.has(&block.proposal) && block.header.parent.is_some_and(|it| self.is_notarized(it))
    }

    fn is_notarized(&self, id: BlockId) -> bool {
        if id.height <= self.node.finalized {
            return self.pool[id.height].chosen == Some(id);
        }
        self.has(&self.pool[id].notarization.whole) && self.is_valid(id)
    }

    /// A maker that is seen to have proposed twice loses its rank for the round.
    fn is_disqualified(&self, id: BlockId) -> bool {
        let rank = self.pool[id].header.rank;
        let blocks = self.pool[id.height].blocks.iter();
        blocks.filter(|block| block.header.rank == rank && self.has(&block.proposal)).count() > 1
    }

    fn best_proposal(&self) -> Option<BlockId> {
        (self.pool.blocks(self.node.round()))
            .filter(|&id| self.is_valid(id) && !self.is_disqualified(id))
            .min_by_key(|&id| self.pool[id].header.rank)
    }

    /// The block to build on.
    fn parent(&self) -> Option<BlockId> {
        (self.pool.blocks(self.node.notarized))
            .filter(|&id| self.is_notarized(id))
            .min_by_key(|&id| self.pool[id].header.rank)
    }
}
