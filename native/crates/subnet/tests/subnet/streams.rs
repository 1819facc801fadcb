//! Streams lose, repeat and reorder nothing, whatever becomes of their slices on the way, and
//! whichever canisters move meanwhile.

use std::collections::BTreeMap;

use cannery_engine::Context;
use cannery_protocol::{CallId, Principal, canister_id};
use cannery_subnet::{Event, Move, Offered, Slice};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{IDS_PER_SUBNET, Rig, SLICE_MILLIONS, Step, Then};

const SUBNETS: usize = 3;
const CYCLES: u128 = 10u128.pow(18);

#[derive(Clone, Debug)]
enum Action {
    /// A user calls a canister, through the subnet that it began on.
    Run(u64, Vec<Step>),
    Round(usize),
    /// Any slice that was ever offered reaches its subnet, for the first time or again.
    Deliver(usize),
    /// The oldest that has not been delivered in its turn.
    DeliverNext,
    /// The subnet comes back from a checkpoint, and no longer knows what it has offered.
    Restart(usize),
    Migrate(u64, usize),
}

fn canister() -> impl Strategy<Value = u64> + Clone {
    (0..SUBNETS as u64, 0..2u64).prop_map(|(subnet, number)| subnet * IDS_PER_SUBNET + number)
}

fn script() -> impl Strategy<Value = Vec<Step>> {
    let last = prop_oneof![
        8 => (0..1000u64).prop_map(|cycles| vec![Step::Accept(cycles), Step::Reply]),
        1 => Just(vec![Step::SpinMillions(2 * SLICE_MILLIONS), Step::Reply]),
    ];
    last.prop_recursive(2, 12, 4, |inner| {
        let call = (canister(), 0..1000u64, inner).prop_map(|(callee, cycles, script)| {
            Step::Call { callee, cycles, timeout: 0, then: Then::Nothing, script }
        });
        prop::collection::vec(call, 1..5)
    })
}

fn action() -> impl Strategy<Value = Action> {
    prop_oneof![
        6 => (canister(), script()).prop_map(|(canister, script)| Action::Run(canister, script)),
        12 => (0..SUBNETS).prop_map(Action::Round),
        3 => any::<usize>().prop_map(Action::Deliver),
        14 => Just(Action::DeliverNext),
        1 => (0..SUBNETS).prop_map(Action::Restart),
        3 => (canister(), 0..SUBNETS).prop_map(|(canister, to)| Action::Migrate(canister, to)),
    ]
}

struct Net {
    rigs: Vec<Rig>,
    offered: Vec<Vec<Offered>>,
    slices: Vec<Slice>,
    delivered: usize,
    /// Of all subnets, in the order in which they happened.
    events: Vec<Event>,
    moves: usize,
}

impl Net {
    fn new() -> Self {
        let mut rigs: Vec<_> = (0..SUBNETS).map(|index| Rig::among(index, SUBNETS)).collect();
        for rig in &mut rigs {
            (0..2).for_each(|_| rig.deploy(CYCLES, Default::default()));
            rig.events.clear();
        }
        let offered = vec![Vec::new(); SUBNETS];
        Self { rigs, offered, slices: Vec::new(), delivered: 0, events: Vec::new(), moves: 0 }
    }

    fn act(&mut self, action: &Action) {
        match *action {
            Action::Run(canister, ref script) => {
                self.rigs[(canister / IDS_PER_SUBNET) as usize].run(canister, script);
            }
            Action::Round(subnet) => {
                let rig = &mut self.rigs[subnet];
                rig.round(0);
                self.events.append(&mut rig.events);
                self.slices.extend(rig.state.slices(&mut self.offered[subnet]));
            }
            Action::Deliver(which) => self.deliver(which % self.slices.len().max(1)),
            Action::DeliverNext => {
                self.deliver(self.delivered);
                self.delivered = self.slices.len().min(self.delivered + 1);
            }
            Action::Restart(subnet) => {
                self.rigs[subnet].store_and_reload();
                self.offered[subnet].clear();
            }
            Action::Migrate(canister, to) if !self.is_migrating() => {
                let canister = canister_id(canister);
                let from = self.rigs.iter().position(|rig| rig.state.hosts(canister)).unwrap();
                self.rigs[from].migrate = Some(Move { canister, to });
                self.moves += usize::from(from != to);
                self.act(&Action::Round(from));
            }
            Action::Migrate(..) => {}
        }
    }

    fn deliver(&mut self, which: usize) {
        if let Some(slice) = self.slices.get(which) {
            self.rigs[slice.to].slices.push(slice.clone());
        }
    }

    fn is_migrating(&self) -> bool {
        self.rigs.iter().any(|rig| rig.state.is_migrating())
    }

    fn settle(&mut self) {
        for _ in 0..1000 {
            while self.delivered < self.slices.len() {
                self.act(&Action::DeliverNext);
            }
            (0..SUBNETS).for_each(|subnet| self.act(&Action::Round(subnet)));
            let has_messages = self.rigs.iter().any(|rig| rig.state.has_messages());
            if !has_messages && self.delivered == self.slices.len() {
                return assert!(!self.is_migrating());
            }
        }
        panic!("the network never became quiet");
    }
}

fn play(actions: &[Action]) -> Net {
    let mut net = Net::new();
    actions.iter().for_each(|action| net.act(action));
    net.settle();
    net
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn every_call_runs_once_in_its_order_and_is_answered_once(
        actions in prop::collection::vec(action(), 50..250),
    ) {
        let net = play(&actions);
        let mut pairs = BTreeMap::<CallId, (Principal, Principal)>::new();
        let [mut made, mut ran] = [(); 2].map(|()| BTreeMap::<_, Vec<CallId>>::new());
        let mut answered = Vec::new();
        for event in &net.events {
            match *event {
                Event::Called { cause, caller, callee, .. } => {
                    pairs.insert(cause.call, (caller, callee));
                    made.entry((caller, callee)).or_default().push(cause.call);
                }
                Event::Ran { cause, context: Context::Update, .. } => {
                    ran.entry(pairs[&cause.call]).or_default().push(cause.call);
                }
                Event::Answered { cause, .. } => answered.push(cause.call),
                _ => {}
            }
        }
        answered.sort();
        prop_assert_eq!(made, ran);
        prop_assert_eq!(answered, pairs.into_keys().collect::<Vec<_>>());

        let states = || net.rigs.iter().map(|rig| &rig.state);
        let canisters = states().flat_map(|state| state.canister_ids().filter_map(|id| state.canister(id)));
        let (count, cycles) = canisters.fold((0, 0), |(count, cycles), canister| {
            (count + 1, cycles + (canister.account.balance + canister.cycles_spent()).0)
        });
        prop_assert_eq!((count, cycles), (6, 6 * CYCLES));
        for id in states().flat_map(|state| state.canister_ids()) {
            prop_assert!(states().all(|state| net.rigs[state.route(id).unwrap()].state.canister(id).is_some()));
        }
    }
}

#[test]
fn the_histories_do_move_canisters() {
    let mut runner = proptest::test_runner::TestRunner::deterministic();
    let actions = prop::collection::vec(action(), 250).new_tree(&mut runner).unwrap();
    assert!(play(&proptest::strategy::ValueTree::current(&actions)).moves > 1);
}
