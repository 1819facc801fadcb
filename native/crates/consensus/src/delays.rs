//! How long a node waits, by the replica's rules.

use std::time::Duration;

use crate::config::Config;

/// Block makers look back this many blocks, and give leaders longer if too many of them missed.
pub const RECENT_BLOCKS: u32 = 30;
const TOLERATED_MISSES: u32 = 10;

/// Certification may trail finalisation by this many heights before notaries slow down for it.
const TOLERATED_BACKLOG: u64 = 1;
const DELAY_PER_BACKLOG: Duration = Duration::from_secs(2);
/// Notaries stop this many heights ahead of certification.
const MAX_UNCERTIFIED: u64 = 70;

/// How far one node has come.
#[derive(Clone, Copy)]
pub struct Heights {
    pub notarized: u64,
    pub finalized: u64,
    pub certified: u64,
}

/// From the start of a round until a node of this rank proposes.
pub fn maker(config: &Config, rank: usize, recent_misses: u32) -> Duration {
    let patience = u32::from(rank > 0 && recent_misses > TOLERATED_MISSES);
    config.unit_delay.saturating_mul(rank as u32 + patience)
}

/// From the start of a round until a node signs a block of this rank, if it may sign at all.
pub fn notary(config: &Config, rank: usize, heights: Heights) -> Option<Duration> {
    let Heights { notarized, finalized, certified } = heights;
    if notarized - certified >= MAX_UNCERTIFIED {
        return None;
    }
    // Ranks move apart until one block has a round to itself, which is what finalises it.
    let by_rank = config.unit_delay.saturating_mul(rank as u32);
    let by_rank = (finalized..notarized).fold(by_rank, |delay, _| delay.saturating_add(delay / 2));
    let by_backlog = match finalized - certified {
        ..=TOLERATED_BACKLOG => Duration::ZERO,
        backlog => DELAY_PER_BACKLOG * backlog as u32,
    };
    Some(config.notary_delay.saturating_add(by_rank).saturating_add(by_backlog))
}

/// How long it takes to get through an amount at a rate.
pub fn at_rate(amount: u64, per_second: u64) -> Duration {
    let nanos = u128::from(amount) * Duration::from_secs(1).as_nanos() / u128::from(per_second);
    Duration::from_nanos(nanos.try_into().unwrap_or(u64::MAX))
}
