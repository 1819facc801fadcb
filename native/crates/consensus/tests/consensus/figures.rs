//! The model beside the published figures.

use std::time::Duration;

use cannery_consensus::{Config, Fault, ItemKind, Summary, simulate};

use crate::support::{Caller, mainnet, seconds};

fn run(config: Config, updates_per_second: u64, instructions_each: u64) -> Summary {
    simulate(config, &[], updates_per_second, instructions_each, seconds(120)).unwrap()
}

fn median(summary: &Summary) -> Duration {
    summary.latency.unwrap().median
}

#[test]
fn an_idle_subnet_is_inside_the_published_ranges() {
    for seed in 0..5 {
        let summary = run(mainnet(13, seed), 5, 0);
        assert!(seconds(1) <= median(&summary), "{summary:?}");
        assert!(summary.latency.unwrap().p99 <= seconds(4), "{summary:?}");
        assert!((0.75..=2.5).contains(&summary.block_rate), "{summary:?}");
    }
}

#[test]
fn one_canister_saturates_between_the_published_rates() {
    let sustained = run(mainnet(13, 1), 950, 0);
    assert!(sustained.achieved > 940.0 && median(&sustained) < seconds(4), "{sustained:?}");

    let laboratory = mainnet(13, 1).with_round_trip(Duration::from_millis(30));
    let flooded = run(laboratory, 3000, 0);
    assert!((950.0..=1200.0).contains(&flooded.achieved), "{flooded:?}");
    assert!(median(&flooded) > seconds(10), "{flooded:?}");
}

#[test]
fn a_message_from_another_subnet_takes_two_or_three_rounds() {
    let mut caller = Caller::new(mainnet(13, 1));
    let round = seconds(60) / caller.run(seconds(60)) as u32;
    let mut total = Duration::ZERO;
    for _ in 0..100 {
        caller.run(seconds(1));
        caller.submit(ItemKind::Stream, 300);
        total += caller.settle();
    }
    assert!((round * 2..=round * 3).contains(&(total / 100)), "{total:?} at {round:?} a round");
}

#[test]
fn updates_longer_than_a_round_run_at_the_speed_of_one_core() {
    let summary = run(mainnet(13, 1), 1, 10_000_000_000);
    assert!((0.18..=0.21).contains(&summary.achieved), "{summary:?}");
}

#[test]
fn a_halted_subnet_answers_nothing() {
    let faults = [Fault::Crash { node: 0 }, Fault::Crash { node: 1 }];
    let summary = simulate(mainnet(4, 1), &faults, 10, 0, seconds(60)).unwrap();
    assert_eq!((summary.achieved, summary.block_rate, summary.latency), (0.0, 0.0, None));
    assert_eq!(summary.halted.unwrap().causes, faults);
}

#[test]
fn a_simulation_too_large_to_hold_is_refused() {
    let error = simulate(mainnet(13, 1), &[], 1_000_000, 0, seconds(90)).unwrap_err();
    assert_eq!(error.to_string(), "a simulation's updates can be at most 20000000, not 100000000");
}
