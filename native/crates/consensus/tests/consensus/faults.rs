//! Up to f faults slow a subnet, more halt it, and healing resumes it.

use std::time::Duration;

use cannery_consensus::{Config, Consensus, Fault, Faults, ItemKind};
use cannery_protocol::MIB;
use proptest::prelude::*;

use crate::support::{Caller, START, any_fault, cases, erratic, load, mainnet, seconds};

/// Each way to make the first so many nodes faulty.
fn ways_to_lose(count: usize) -> [Vec<Fault>; 4] {
    let each = |fault: fn(usize) -> Fault| (0..count).map(fault).collect();
    [
        each(|node| Fault::Crash { node }),
        each(|node| Fault::Silent { node }),
        each(|node| Fault::TwoFaced { node }),
        vec![Fault::Partition { nodes: (0..count).collect() }],
    ]
}

#[test]
fn f_faults_slow_the_subnet() {
    let healthy = Caller::new(mainnet(13, 1)).run(seconds(120));
    let slow = (0..4).map(|node| Fault::Slow { node, delay: seconds(2) }).collect();
    for faults in ways_to_lose(4).into_iter().chain([slow]) {
        let mut caller = Caller::new(mainnet(13, 1)).with(faults.clone());
        assert_eq!(caller.subnet.halted(), None);
        let blocks = caller.run(seconds(120));
        assert!((healthy / 4..healthy * 3 / 4).contains(&blocks), "{blocks} with {faults:?}");
        caller.submit(ItemKind::Ingress, 300);
        caller.settle();
    }
}

#[test]
fn one_more_halts_it_until_one_is_healed() {
    for (nodes, f) in [(2, 0), (4, 1), (6, 1), (13, 4), (40, 13), (100, 33)] {
        for faults in ways_to_lose(f + 1) {
            let mut caller = Caller::new(mainnet(nodes, 2));
            caller.run(seconds(2));
            let mut caller = caller.with(faults.clone());
            caller.submit(ItemKind::Ingress, 300);
            assert!(caller.subnet.halted().is_some());
            assert!(caller.drain() <= 2);
            assert_eq!(caller.run(seconds(86_400)), 0);

            caller.subnet.heal(&faults[0]).unwrap();
            assert_eq!(caller.subnet.halted(), None);
            assert!(caller.settle() < seconds(60));
        }
    }
}

#[test]
fn a_healed_node_catches_up_and_counts_again() {
    let mut caller = Caller::new(mainnet(4, 3)).with([Fault::Crash { node: 0 }]);
    assert!(caller.run(seconds(600)) > 500);
    caller.subnet.heal_all();
    let mut caller = caller.with([Fault::Crash { node: 1 }]);
    caller.submit(ItemKind::Ingress, 300);
    assert!(caller.settle() < seconds(6));
}

#[test]
fn healing_does_not_wait_for_the_messages_that_were_slowed() {
    let slow = (0..5).map(|node| Fault::Slow { node, delay: seconds(300) });
    let mut caller = Caller::new(mainnet(13, 4)).with(slow);
    caller.submit(ItemKind::Ingress, 300);
    assert_eq!(caller.run(seconds(10)), 0);
    caller.subnet.heal_all();
    assert!(caller.settle() < seconds(6));
}

#[test]
fn other_peoples_work_takes_time_and_room_but_starves_nobody() {
    let settle_under = |faults: Vec<Fault>| {
        let mut caller = Caller::new(mainnet(13, 5)).with(faults);
        caller.instructions_each = 0;
        caller.run(seconds(60));
        (0..4).for_each(|_| caller.submit(ItemKind::Ingress, MIB));
        let took = caller.settle();
        (took, caller.blocks.iter().map(Vec::len).max().unwrap())
    };
    let (alone, most_alone) = settle_under(vec![]);
    let (beside_work, _) = settle_under(vec![load(100, 1_000_000_000, 300)]);
    let (_, most_beside_bytes) = settle_under(vec![load(100, 0, MIB)]);
    assert!((alone + seconds(1)..seconds(8)).contains(&beside_work), "{beside_work:?}");
    assert!(most_beside_bytes == 2 && most_alone > 2);
}

proptest! {
    #![proptest_config(cases(256))]

    #[test]
    fn halted_says_what_the_model_does(
        (nodes, steps) in (2..=10_usize).prop_flat_map(|nodes| {
            let step = (prop::collection::vec(any_fault(nodes), 0..4), any::<bool>(), 0..6000_u64);
            (Just(nodes), prop::collection::vec(step, 1..10))
        }),
        seed: u64,
        is_erratic: bool,
    ) {
        let config =
            if is_erratic { erratic(nodes, seed, seconds(3)) } else { mainnet(nodes, seed) };
        let mut caller = Caller::new(config);
        for (faults, heal_first, millis) in steps {
            if heal_first {
                caller.subnet.heal_all();
            }
            caller = caller.with(faults);
            caller.submit(ItemKind::Ingress, 300);
            caller.submit(ItemKind::Stream, 300);
            caller.run(Duration::from_millis(millis));

            let mut left_alone = caller.clone();
            if caller.subnet.halted().is_some() {
                left_alone.drain();
            } else {
                left_alone.settle();
            }
        }
    }
}

#[test]
fn a_halt_names_its_causes() {
    let mut faults = Faults::new(4).unwrap();
    for fault in [Fault::TwoFaced { node: 3 }, load(1, 1, 1), Fault::Crash { node: 1 }] {
        faults.inject(fault).unwrap();
    }
    assert_eq!(
        faults.halted().unwrap().to_string(),
        "it needs 3 of its 4 nodes to agree, and has 2 (node 1 has crashed, node 3 is two-faced)"
    );
}

#[test]
fn a_fault_replaces_and_heals_its_like() {
    let slow = |node, delay| Fault::Slow { node, delay: seconds(delay) };
    let mut faults = Faults::new(4).unwrap();
    for fault in [slow(0, 1), slow(1, 1), load(1, 1, 1), slow(0, 2), load(2, 2, 2)] {
        faults.inject(fault).unwrap();
    }
    faults.heal(&slow(1, 9)).unwrap();
    assert!(faults.iter().eq(&[slow(0, 2), load(2, 2, 2)]));
    let error = faults.heal(&Fault::Crash { node: 0 }).unwrap_err();
    assert_eq!(error.to_string(), "the subnet has no such fault: node 0 has crashed");
}

#[test]
fn impossible_faults_are_refused_with_the_reason() {
    let partition = |nodes: &[usize]| Fault::Partition { nodes: nodes.iter().copied().collect() };
    let slow = |delay| Fault::Slow { node: 0, delay: seconds(delay) };
    let mut faults = Faults::new(4).unwrap();
    for (fault, reason) in [
        (Fault::Crash { node: 4 }, "there is no node 4: the subnet's nodes are 0 to 3"),
        (partition(&[1, 900]), "there is no node 900: the subnet's nodes are 0 to 3"),
        (partition(&[]), "a partition needs a node on each side"),
        (partition(&[0, 1, 2, 3]), "a partition needs a node on each side"),
        (slow(0), "a node's delay must be more than zero"),
        (slow(301), "a node's delay in seconds can be at most 300, not 301"),
        (load(0, 1, 1), "a load's updates a second must be more than zero"),
        (load(1, 1, 3 * MIB), "an update's bytes can be at most 2097152, not 3145728"),
    ] {
        assert_eq!(faults.inject(fault).unwrap_err().to_string(), reason);
    }
    assert_eq!(faults.iter().count(), 0);
}

#[test]
fn impossible_subnets_are_refused_with_the_reason() {
    for (config, reason) in [
        (mainnet(0, 0), "a subnet has 1 to 100 nodes, not 0"),
        (mainnet(101, 0), "a subnet has 1 to 100 nodes, not 101"),
        (Config { quorum: 4, ..mainnet(4, 0) }, "the quorum can be at most 3, not 4"),
        (
            Config { notary_delay: Duration::ZERO, ..mainnet(4, 0) },
            "the notary delay must be more than zero",
        ),
    ] {
        assert_eq!(Consensus::new(config, START).err().unwrap().to_string(), reason);
    }
}
