//! A subnet's size and settings. `docs/consensus.md` gives the source of each figure.

use std::time::Duration;

use cannery_protocol::{MIB, SubnetKind};
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::latency::Latency;

pub const MAX_NODES: usize = 100;
/// Subnets larger than this are set up like the NNS subnet.
const SMALL_SUBNET: usize = 13;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Config {
    pub nodes: usize,
    /// The shares that notarise, finalise or certify. It can be lowered to see safety fail.
    pub quorum: usize,
    /// How much longer each rank waits than the one before it.
    pub unit_delay: Duration,
    /// How long into a round a notary waits before it signs even the leader's block.
    pub notary_delay: Duration,
    /// The most ingress messages in a block.
    pub block_messages: u64,
    pub block_bytes: u64,
    pub latency: Latency,
    /// One way between a node and a user, or a node of another subnet.
    pub outside_hop: Duration,
    /// What one node can send, to all of its peers together.
    pub bytes_per_second: u64,
    /// On one core.
    pub instructions_per_second: u64,
    pub seed: u64,
}

impl Config {
    pub fn mainnet(nodes: usize, kind: SubnetKind, seed: u64) -> Self {
        let is_like_nns = kind == SubnetKind::System || nodes > SMALL_SUBNET;
        Self {
            nodes,
            quorum: quorum(nodes),
            unit_delay: Duration::from_secs(if is_like_nns { 3 } else { 1 }),
            notary_delay: Duration::from_millis(300),
            block_messages: 1000,
            block_bytes: 4 * MIB,
            latency: Latency::Mainnet,
            outside_hop: Duration::from_millis(125) / 2,
            bytes_per_second: 300_000_000 / 8,
            instructions_per_second: 2_000_000_000,
            seed,
        }
    }

    /// The same subnet in a laboratory, where every pair of machines is equally far apart.
    pub fn with_round_trip(self, round_trip: Duration) -> Self {
        Self { latency: Latency::Uniform { round_trip }, outside_hop: round_trip / 2, ..self }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        check_size(self.nodes)?;
        Error::if_zero("the quorum", self.quorum == 0)?;
        Error::if_above("the quorum", self.quorum as u64, quorum(self.nodes) as u64)?;
        Error::if_zero("the unit delay", self.unit_delay.is_zero())?;
        Error::if_zero("the notary delay", self.notary_delay.is_zero())?;
        Error::if_zero("the messages in a block", self.block_messages == 0)?;
        Error::if_zero("the bytes in a block", self.block_bytes == 0)?;
        Error::if_zero("the bandwidth", self.bytes_per_second == 0)?;
        Error::if_zero("the speed of execution", self.instructions_per_second == 0)
    }
}

pub fn check_size(nodes: usize) -> Result<(), Error> {
    if (1..=MAX_NODES).contains(&nodes) { Ok(()) } else { Err(Error::SubnetSize(nodes)) }
}

/// The protocol's f.
pub fn tolerated(nodes: usize) -> usize {
    nodes.saturating_sub(1) / 3
}

pub fn quorum(nodes: usize) -> usize {
    nodes - tolerated(nodes)
}
