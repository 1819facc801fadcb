//! The model is a value, and a function of its seed and its inputs.

use std::time::Duration;

use cannery_consensus::{Consensus, Fault, ItemKind};

use crate::support::{Caller, erratic, load, mainnet, seconds};

fn troubled(seed: u64) -> Caller {
    let faults = [Fault::TwoFaced { node: 2 }, Fault::Crash { node: 5 }, load(200, 1000, 300)];
    Caller::new(erratic(7, seed, seconds(2))).with(faults)
}

fn work(caller: &mut Caller, calls: usize) {
    for kind in [ItemKind::Ingress, ItemKind::Stream].into_iter().cycle().take(calls) {
        caller.submit(kind, 300);
        caller.run(Duration::from_millis(700));
    }
}

#[test]
fn the_seed_decides_the_history() {
    let [first, again, other] = [1, 1, 2].map(|seed| {
        let mut caller = troubled(seed);
        work(&mut caller, 50);
        (caller.saved(), caller.outputs)
    });
    assert_eq!(first, again);
    assert_ne!(first.1, other.1);
}

#[test]
fn a_clone_and_a_restored_copy_go_on_alike() {
    let mut original = troubled(3);
    work(&mut original, 20);
    let (mut clone, mut restored) = (original.clone(), original.clone());
    restored.subnet = postcard::from_bytes::<Consensus>(&original.saved()).unwrap();
    let elsewhere = std::thread::spawn(move || {
        work(&mut clone, 30);
        clone
    });
    work(&mut original, 30);
    work(&mut restored, 30);
    for copy in [elsewhere.join().unwrap(), restored] {
        assert_eq!(copy.outputs, original.outputs);
        assert_eq!(copy.saved(), original.saved());
    }
}

#[test]
fn it_does_not_matter_in_what_steps_time_is_run() {
    let (mut at_once, mut in_steps) = (troubled(4), troubled(4));
    at_once.run(seconds(30));
    for _ in 0..3000 {
        in_steps.run(Duration::from_millis(10));
    }
    assert_eq!(at_once.outputs, in_steps.outputs);
    assert_eq!(at_once.saved(), in_steps.saved());
}

#[test]
fn the_state_does_not_grow_even_with_a_node_left_behind() {
    let faults = [Fault::Crash { node: 0 }, load(1_000_000, 1000, 300)];
    let mut caller = Caller::new(mainnet(13, 5)).with(faults);
    for _ in 0..20 {
        work(&mut caller, 100);
        assert!(caller.saved().len() < 64 << 10, "{}", caller.saved().len());
    }
}
