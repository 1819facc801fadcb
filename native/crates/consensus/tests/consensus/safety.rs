//! No two nodes finalise different blocks at a height, however messages are delayed.
//!
//! Each block that any node finalises is compared with the first one finalised at its height, and
//! `forks` counts the differences.

use std::time::Duration;

use cannery_consensus::{Config, Fault, ItemKind};
use proptest::prelude::*;

use crate::support::{Caller, cases, erratic, seconds};

/// The forks in a run whose nodes are split anew at each step, and later rejoined.
fn forks(config: Config, faults: Vec<Fault>, splits: &[(u16, u64)]) -> u64 {
    let nodes = config.nodes;
    let mut caller = Caller::new(config).with(faults);
    for &(mask, millis) in splits {
        caller.submit(ItemKind::Ingress, 300);
        caller.submit(ItemKind::Stream, 300);
        let split = Fault::Partition { nodes: (0..nodes).filter(|n| mask >> n & 1 == 1).collect() };
        let is_split = caller.subnet.inject(split.clone()).is_ok();
        caller.run(Duration::from_millis(millis));
        if is_split {
            caller.subnet.heal(&split).unwrap();
        }
        caller.run(seconds(20));
    }
    caller.settle();
    caller.subnet.forks()
}

fn two_faced(count: usize) -> Vec<Fault> {
    (0..count).map(|node| Fault::TwoFaced { node }).collect()
}

proptest! {
    #![proptest_config(cases(512))]

    #[test]
    fn at_most_f_faulty_nodes_cannot_fork_the_chain(
        nodes in 1..=13_usize,
        seed: u64,
        longest in 1..8000_u64,
        kinds in [0..8, 0..8, 0..8, 0..8],
        splits in prop::collection::vec((any::<u16>(), 0..5000_u64), 1..8),
    ) {
        let faults = (0..(nodes - 1) / 3).filter_map(|node| match kinds[node] {
            0 => None,
            1 => Some(Fault::Crash { node }),
            2 => Some(Fault::Silent { node }),
            _ => Some(Fault::TwoFaced { node }),
        });
        let config = erratic(nodes, seed, Duration::from_millis(longest));
        prop_assert_eq!(forks(config, faults.collect(), &splits), 0);
    }
}

#[test]
fn a_quorum_of_one_fewer_forks_and_the_caller_still_gets_one_chain() {
    for (nodes, f) in [(4, 1), (7, 2)] {
        let forks_with = |quorum| -> u64 {
            let config = |seed| Config { quorum, ..erratic(nodes, seed, seconds(2)) };
            (0..8).map(|seed| forks(config(seed), two_faced(f), &[(0, 0); 10])).sum()
        };
        assert_eq!(forks_with(nodes - f), 0);
        assert!(forks_with(nodes - f - 1) > 0, "no fork among {nodes} nodes");
    }
}

/// Nodes that are two-faced all at once halt the subnet, so these take turns within a round.
#[test]
fn more_than_f_two_faced_nodes_fork_and_the_caller_still_gets_one_chain() {
    let mut caller = Caller::new(erratic(4, 1, seconds(2)));
    for node in (0..4).cycle().take(1000) {
        caller.submit(ItemKind::Stream, 300);
        caller.subnet.heal_all();
        caller.subnet.inject(Fault::TwoFaced { node }).unwrap();
        caller.run(Duration::from_millis(300));
    }
    caller.settle();
    assert!(caller.subnet.forks() > 0);
}
