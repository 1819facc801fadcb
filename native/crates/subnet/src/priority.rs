//! Fairness between canisters: credit accumulates by the round, and a turn on a core spends it.

use std::collections::BTreeMap;

use cannery_protocol::{CORES, Principal};
use imbl::OrdMap;
use serde::{Deserialize, Serialize};

const PERCENT: i64 = 1_000_000;
/// One core for one round.
const TURN: i64 = 100 * PERCENT;
/// Credit beyond these bounds decays, so that an old streak is soon forgotten.
const BOUNDS: (i64, i64) = (-20 * TURN, 5 * TURN);

/// Only credits that are not zero.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Priorities(OrdMap<Principal, i64>);

/// A canister that wanted to run in a round.
#[derive(Clone, Copy, Default)]
pub struct Contender {
    pub allocation: u64,
    pub ran: bool,
    /// It had its turn: it was first on a core, or it ran out of work.
    pub served: bool,
    pub has_work: bool,
}

impl Priorities {
    pub fn of(&self, id: Principal, allocation: u64) -> i64 {
        self.0.get(&id).unwrap_or(&0) + allocation as i64 * PERCENT
    }

    pub fn end_round(&mut self, mut contenders: BTreeMap<Principal, Contender>) {
        let all_done = contenders.values().all(|it| it.served && !it.has_work);
        if all_done {
            // Nobody was kept waiting, so nobody is owed anything.
            return self.0.clear();
        }
        for id in self.0.keys() {
            contenders.entry(*id).or_default();
        }
        let mut credits: Vec<(Principal, Contender, i64)> = contenders
            .into_iter()
            .map(|(id, it)| (id, it, self.of(id, it.allocation) - i64::from(it.served) * TURN))
            .map(|(id, it, credit)| (id, it, decay(credit)))
            .collect();

        // What was spent beyond the allocations is shared out, so that credits sum to zero.
        let mut free = -credits.iter().map(|(_, _, credit)| credit).sum::<i64>().min(0);
        credits.sort_by_key(|(_, it, _)| std::cmp::Reverse(it.allocation));
        let allocated =
            credits.iter().map(|(_, it, _)| it.allocation as i64 * PERCENT).sum::<i64>();
        let count = credits.len() as i64;
        let most = TURN.max((free + allocated + count - 1) / count);
        self.0.clear();
        for ((id, it, credit), left) in credits.into_iter().zip((1..=count).rev()) {
            let share = (free / left).min(most - it.allocation as i64 * PERCENT);
            free -= share;
            // An idle canister repays what it owes, but does not save up.
            if credit + share < 0 || (it.has_work && credit + share > 0) {
                self.0.insert(id, credit + share);
            }
        }
    }
}

/// Canisters that have long taken turns have credits spread evenly about zero, so a newcomer finds
/// half of them ahead of it.
pub fn head_start(place: u32, crowd: u32) -> i64 {
    TURN / 2 - TURN * i64::from(place) / i64::from(crowd)
}

fn decay(credit: i64) -> i64 {
    let bounded = credit.clamp(BOUNDS.0, BOUNDS.1);
    bounded + (credit - bounded) * 4 / 5
}

/// How many cores go to executions that span rounds: their allocations and their share of the rest.
pub fn cores_for_long_executions(long: &[u64], new: &[u64]) -> usize {
    if long.is_empty() || new.is_empty() {
        return long.len().min(CORES);
    }
    let capacity = (CORES as u64 - 1) * 100;
    let free = capacity.saturating_sub(long.iter().chain(new).sum());
    let share = free * long.len() as u64 / (long.len() + new.len()) as u64;
    ((long.iter().sum::<u64>() + share).div_ceil(100) as usize).clamp(1, long.len().min(CORES - 1))
}
