//! What must hold of a subnet whatever its canisters and users do.

use std::collections::BTreeMap;

use cannery_protocol::{CallId, Message, Principal, canister_id};
use cannery_subnet::{Credit, Event, Fate, Policy};
use ic_management_canister_types::{CanisterIdRecord, CanisterInstallMode, CanisterSettings};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{Rig, SLICE_MILLIONS, Step, Then};

/// Calls also go to the one after these, which does not exist.
const CANISTERS: u64 = 5;

#[derive(Clone, Debug)]
enum Action {
    Run(u64, Vec<Step>),
    Manage(u64, &'static str),
    Install(u64, CanisterInstallMode),
    Round { seconds: u64 },
}

fn script() -> impl Strategy<Value = Vec<Step>> {
    let plain = prop_oneof![
        6 => Just(Step::Reply),
        1 => Just(Step::Trap),
        4 => (0..2_000_000u64).prop_map(Step::Accept),
        1 => (0..1_000_000u64).prop_map(Step::Burn),
        // Enough, between them, to take the subnet past the point where cycles are reserved.
        1 => prop_oneof![0..10u64, Just(6_500_000)].prop_map(Step::GrowStable),
        3 => (1..3 * SLICE_MILLIONS).prop_map(Step::SpinMillions),
    ];
    let plain = plain.boxed();
    prop::collection::vec(plain.clone(), 0..3).prop_recursive(3, 12, 3, move |inner| {
        let then = prop_oneof![Just(Then::Nothing), Just(Then::Reply), Just(Then::Trap)];
        let call = (0..=CANISTERS, 0..1_000_000u64, 0..3u8, then, inner).prop_map(
            |(callee, cycles, timeout, then, script)| Step::Call {
                callee,
                cycles,
                timeout,
                then,
                script,
            },
        );
        prop::collection::vec(prop_oneof![2 => call, 1 => plain.clone()], 1..4)
    })
}

fn history() -> impl Strategy<Value = Vec<Action>> {
    let methods = ["stop_canister", "start_canister", "uninstall_code", "delete_canister"];
    let modes = [CanisterInstallMode::Reinstall, CanisterInstallMode::Upgrade(None)];
    let action = prop_oneof![
        10 => (0..CANISTERS, script()).prop_map(|(canister, script)| Action::Run(canister, script)),
        2 => (0..CANISTERS, prop::sample::select(methods.to_vec()))
            .prop_map(|(canister, method)| Action::Manage(canister, method)),
        1 => (0..CANISTERS, prop::sample::select(modes.to_vec()))
            .prop_map(|(canister, mode)| Action::Install(canister, mode)),
        6 => prop_oneof![12 => 0..3u64, 2 => Just(400), 1 => Just(50_000_000)]
            .prop_map(|seconds| Action::Round { seconds }),
    ];
    prop::collection::vec(action, 10..50)
}

/// Rejects or times out some messages, by a rule that depends on nothing but the message.
struct Unlucky;

impl Policy for Unlucky {
    fn fate(&self, message: &Message) -> Fate {
        match message.cycles().0 % 7 {
            1 => Fate::Reject,
            2 => Fate::TimeOut,
            _ => Fate::Deliver,
        }
    }
}

/// Plays a history until the subnet is quiet, and has `check` look after every round.
fn play(history: &[Action], threads: bool, mut check: impl FnMut(&mut Rig)) -> Rig {
    let mut rig = Rig::new();
    (rig.threads, rig.policy) = (threads, Box::new(Unlucky));
    for cycles in
        [10u128.pow(18), 10u128.pow(18), 10u128.pow(18), 10u128.pow(13), 4 * 10u128.pow(11)]
    {
        let settings =
            CanisterSettings { reserved_cycles_limit: Some(cycles.into()), ..Default::default() };
        rig.deploy(cycles, settings);
    }
    for action in history {
        match *action {
            Action::Run(canister, ref script) => _ = rig.run(canister, script),
            Action::Install(canister, mode) => _ = rig.install(canister, mode),
            Action::Manage(canister, method) => {
                rig.manage(method, CanisterIdRecord { canister_id: canister_id(canister) });
            }
            Action::Round { seconds } => {
                rig.round(seconds);
                check(&mut rig);
            }
        }
    }
    for _ in 0..1000 {
        rig.round(1);
        check(&mut rig);
        if !rig.state.has_messages() && rig.state.next_timeout().is_none() {
            return rig;
        }
    }
    panic!("the subnet never became quiet");
}

fn assert_cycles_add_up(rig: &Rig) {
    let (mut put_in, mut lost, mut fees) = (0, 0, BTreeMap::<Principal, u128>::new());
    for event in &rig.events {
        match *event {
            Event::Credited { credit: Credit::Minted, cycles, .. } => put_in += cycles.0,
            Event::Lost { cycles, .. } => lost += cycles.0,
            Event::Charged { canister, cycles, .. } => {
                *fees.entry(canister).or_default() += cycles.0
            }
            Event::Refunded { canister, cycles, .. } => {
                *fees.entry(canister).or_default() -= cycles.0
            }
            _ => {}
        }
    }
    let mut held = 0;
    for canister in rig.state.canister_ids().filter_map(|id| rig.state.canister(id)) {
        held += (canister.account.balance + canister.account.reserved).0;
        // An idle canister's rent is in its own books before any observer is told.
        let told = fees.insert(canister.id, canister.cycles_spent().0).unwrap_or(0);
        assert!(told <= canister.cycles_spent().0);
    }
    assert_eq!(held + rig.state.cycles_in_flight().0 + fees.values().sum::<u128>() + lost, put_in);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn cycles_add_up_to_what_was_put_in(history in history()) {
        let rig = play(&history, false, |rig| assert_cycles_add_up(rig));
        prop_assert_eq!(rig.state.cycles_in_flight().0, 0);
    }

    #[test]
    fn every_call_gets_exactly_one_response(history in history()) {
        let (mut made, mut answered) = (Vec::<CallId>::new(), Vec::new());
        for event in play(&history, false, |_| ()).events {
            match event {
                Event::Called { cause, .. } => made.push(cause.call),
                Event::Answered { cause, .. } => answered.push(cause.call),
                _ => {}
            }
        }
        made.sort();
        answered.sort();
        prop_assert_eq!(made, answered);
    }

    #[test]
    fn threads_change_nothing(history in history()) {
        let story = |threads| {
            let mut hashes = Vec::new();
            let rig = play(&history, threads, |rig| hashes.push(rig.state.hash()));
            (hashes, format!("{:?}", rig.events))
        };
        prop_assert!(story(false) == story(true));
    }

    #[test]
    fn being_stored_after_any_round_changes_nothing(history in history(), every in 1..4usize) {
        let story = |is_stored: bool| {
            let mut hashes = Vec::new();
            let rig = play(&history, false, |rig| {
                if is_stored && hashes.len() % every == 0 {
                    rig.store_and_reload();
                }
                hashes.push(rig.state.hash());
            });
            (hashes, format!("{:?}", rig.events))
        };
        prop_assert!(story(false) == story(true));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    /// Every message here takes a core's whole round, so only four canisters run in each.
    #[test]
    fn a_backlogged_canister_runs_as_often_as_its_allocation_says(
        allocations in (0..=100u64, 0..=30u64, 0..=19u64),
        others in 5..30usize,
    ) {
        let mut rig = Rig::new();
        let allocations = [vec![0; others], <[u64; 3]>::from(allocations).to_vec()].concat();
        for &allocation in &allocations {
            let settings = CanisterSettings { compute_allocation: Some(allocation.into()), ..Default::default() };
            rig.deploy(10u128.pow(18), settings);
        }
        let mut rounds_run = vec![0; allocations.len()];
        for _ in 0..100 {
            let script = [Step::SpinMillions(SLICE_MILLIONS - 4), Step::Reply];
            let first = rig.run(0, &script).number;
            (1..allocations.len() as u64).for_each(|canister| _ = rig.run(canister, &script));
            rig.events.clear();
            rig.round(1);
            let mut ran: Vec<_> = rig.events.iter().filter_map(|event| match event {
                Event::Ran { cause, .. } => {
                    Some((cause.call.number as i64 - first as i64).rem_euclid(allocations.len() as i64))
                }
                _ => None,
            }).collect();
            ran.dedup();
            prop_assert_eq!(ran.len(), 4);
            ran.into_iter().for_each(|canister| rounds_run[canister as usize] += 1);
        }
        for (rounds, allocation) in rounds_run.into_iter().zip(allocations) {
            prop_assert!(rounds >= allocation.max(1), "{rounds} rounds on an allocation of {allocation}");
        }
    }
}
