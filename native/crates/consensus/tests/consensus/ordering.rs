//! What goes into blocks, and what execution and idleness do to them.

use std::time::Duration;

use cannery_consensus::{Error, Fault, Item, ItemKind};
use cannery_protocol::MIB;
use proptest::prelude::*;

use crate::support::{Caller, cases, erratic, mainnet, seconds};

proptest! {
    #![proptest_config(cases(64))]

    #[test]
    fn every_item_comes_out_once_and_streams_in_order(
        seed: u64,
        items in prop::collection::vec((any::<bool>(), 0..3 * MIB, 0..5000_u64, 0..400_u64), 1..60),
    ) {
        let config = erratic(7, seed, seconds(3));
        let mut caller = Caller::new(config).with([Fault::TwoFaced { node: 0 }]);
        for (is_stream, bytes, wait, pause) in items {
            let kind = if is_stream { ItemKind::Stream } else { ItemKind::Ingress };
            caller.submit_in(Duration::from_millis(wait), kind, bytes);
            caller.run(Duration::from_millis(pause));
        }
        caller.settle();
        prop_assert!(caller.blocks.iter().all(|block| bytes(block) <= 4 * MIB));
    }
}

fn bytes(block: &[Item]) -> u64 {
    block.iter().map(|item| item.bytes).sum()
}

#[test]
fn a_block_holds_a_thousand_calls() {
    let mut caller = Caller::new(mainnet(13, 1));
    caller.instructions_each = 0;
    (0..3500).for_each(|_| caller.submit(ItemKind::Ingress, 300));
    caller.settle();
    assert_eq!(caller.blocks.iter().map(Vec::len).max(), Some(1000));
}

#[test]
fn an_item_larger_than_a_block_goes_alone_and_is_slow_to_send() {
    let settle = |size| {
        let mut caller = Caller::new(mainnet(13, 2));
        [300, size, 300].into_iter().for_each(|size| caller.submit(ItemKind::Stream, size));
        (caller.settle(), caller.blocks.iter().filter(|block| !block.is_empty()).count())
    };
    let ((small, small_blocks), (large, large_blocks)) = (settle(300), settle(5 * MIB));
    assert_eq!((small_blocks, large_blocks), (1, 3));
    assert!(large > small + seconds(2));
}

#[test]
fn slow_execution_holds_back_the_block_rate() {
    let mut caller = Caller::new(mainnet(13, 3));
    caller.instructions_each = 4_000_000_000;
    // One of these fills a block, so each block takes two seconds to execute.
    (0..200).for_each(|_| caller.submit(ItemKind::Ingress, 3 * MIB));
    let blocks = caller.run(seconds(120));
    assert!((58..70).contains(&blocks), "{blocks}");
    assert!(blocks as u64 - caller.certified <= 4);
}

#[test]
fn idle_time_is_skipped_at_the_subnets_own_pace() {
    let mut caller = Caller::new(mainnet(13, 4));
    let in_a_minute = caller.run(seconds(60)) as u64;
    let next_year = caller.subnet.now() + seconds(365 * 86_400);

    caller.submit(ItemKind::Ingress, 300);
    assert_eq!(caller.subnet.skip_to(next_year), Err(Error::NotIdle));
    caller.settle();
    let skipped = caller.subnet.skip_to(next_year).unwrap();
    assert!((skipped / (365 * 24 * 60)).abs_diff(in_a_minute) < in_a_minute / 20);
    assert_eq!(caller.subnet.now(), next_year);

    caller.submit(ItemKind::Ingress, 300);
    assert!(caller.settle() < seconds(2));
}

#[test]
fn a_halted_subnet_stays_halted_over_skipped_time() {
    let mut caller = Caller::new(mainnet(1, 5)).with([Fault::Crash { node: 0 }]);
    assert_eq!(caller.subnet.skip_to(caller.subnet.now() + seconds(3600)), Ok(0));
    caller.submit(ItemKind::Ingress, 300);
    assert_eq!(caller.drain(), 0);
    caller.subnet.heal_all();
    caller.settle();
}
