//! The heart of a round: iterations of management calls, canisters on four cores, and delivery.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::panic::resume_unwind;

use cannery_engine::{Engine, Room};
use cannery_protocol::{CORES, Principal};

use crate::canister::Canister;
use crate::canister::inputs::Input;
use crate::event::{Event, Wait};
use crate::priority::{Contender, cores_for_long_executions, head_start};
use crate::round::Runtime;
use crate::scope::Scope;
use crate::state::State;

/// Overheads that count against a round but are never billed.
const PER_EXECUTION: i64 = 2_000_000;
const PER_CANISTER: i64 = 8_000_000;
const PER_CANISTER_PER_ITERATION: i64 = 12_000;
const MAX_PAUSED: usize = 4;
/// A turn of this many instructions takes longer than handing it to a thread.
const HEAVY: u64 = 20_000_000;

/// One core in one iteration. What it does depends on no other core.
struct Core {
    budget: i64,
    room: Room,
    heap_delta_left: u64,
    turns: Vec<Turn>,
}

struct Turn {
    canister: Principal,
    served: bool,
    finished_long_execution: bool,
}

impl State {
    pub(crate) fn run_scheduler(&mut self, crowd: u32, runtime: Runtime, scope: &mut Scope) {
        let limits = self.spec.limits;
        // Room is left for one last slice, so that no round overruns its limit.
        let mut budget = (limits.round - limits.slice.max(limits.install_slice) + 1) as i64;
        let mut management_budget = (limits.round / 16) as i64;
        let mut contenders = BTreeMap::<Principal, Contender>::new();
        let mut resting = BTreeSet::new();
        let mut with_tasks = None;

        self.resume_install(runtime.engine, &mut management_budget, scope);
        loop {
            self.run_management(runtime.engine, &mut management_budget, scope);
            if budget <= 0 {
                break;
            }
            let is_first = with_tasks.is_none();
            with_tasks.get_or_insert_with(|| self.add_tasks(scope));

            let mut order = self.by_priority(&mut contenders, &resting, crowd, scope);
            runtime.policy.schedule(&mut order);
            let mut spent = 0;
            for core in self.run_cores(&order, budget, runtime, scope) {
                spent = spent.max(budget - core.budget);
                for (place, turn) in core.turns.into_iter().enumerate() {
                    let contender = contenders.entry(turn.canister).or_default();
                    contender.ran = true;
                    contender.served |= turn.served || (is_first && place == 0);
                    resting.extend(turn.finished_long_execution.then_some(turn.canister));
                }
            }
            scope.instructions += spent as u64;
            if spent == 0 || scope.heap_delta >= limits.heap_delta_bytes_per_iteration {
                break;
            }
            budget -= spent + PER_CANISTER_PER_ITERATION * self.canisters.len() as i64;
            self.induct_locally(runtime.policy, scope);
        }

        for id in with_tasks.into_iter().flatten() {
            if self.canisters.get(&id).is_some_and(|canister| canister.tasks.are_waiting()) {
                self.update(id, scope, |canister, _| canister.tasks.drop_waiting());
            }
        }
        self.abort_long_executions(MAX_PAUSED, scope);
        for (id, contender) in &mut contenders {
            contender.has_work = self.agenda.ready.contains(id) || is_stranger(id);
        }
        self.explain_waits(scope, |id| match contenders.get(id) {
            Some(contender) if contender.ran => Wait::Queue,
            Some(contender) if contender.served => Wait::Writes,
            Some(_) => Wait::Cores,
            None => Wait::Queue,
        });
        self.priorities.end_round(contenders);
    }

    pub(crate) fn explain_waits(&self, scope: &mut Scope, why: impl Fn(&Principal) -> Wait) {
        if self.agenda.ready.is_empty() || !scope.is_watched() {
            return;
        }
        for id in &self.agenda.ready {
            let reason = why(id);
            for cause in self.canisters[id].inputs.iter().map(Input::cause) {
                scope.tell(|| Event::Waited { cause, reason });
            }
        }
    }

    fn add_tasks(&mut self, scope: &mut Scope) -> Vec<Principal> {
        let mut due = self.agenda.timers.due(self.time);
        if self.has_heartbeats() {
            due.extend(&self.agenda.heartbeats);
            due.sort();
            due.dedup();
        }
        for &id in &due {
            self.update(id, scope, |canister, scope| canister.add_tasks(scope));
        }
        due
    }

    /// Executions under way come first, the furthest along leading; then the rest by credit.
    fn by_priority(
        &self,
        contenders: &mut BTreeMap<Principal, Contender>,
        resting: &BTreeSet<Principal>,
        crowd: u32,
        scope: &Scope,
    ) -> Vec<Principal> {
        let mut ranked = Vec::new();
        for id in self.agenda.ready.iter().filter(|id| !resting.contains(id)) {
            let canister = &self.canisters[id];
            let allocation = canister.account.compute_allocation;
            let contender = contenders.entry(*id).or_default();
            contender.allocation = allocation;
            if canister.heap_debt_over_limit(scope).is_some() {
                // Sitting out costs it the round, or it would come back with credit to spare.
                contender.served = true;
                continue;
            }
            let progress = canister.long_execution.as_ref().map(|long| long.slices_done().max(1));
            ranked.push((Reverse((progress, self.priorities.of(*id, allocation))), *id));
        }
        // With nobody to keep waiting, what the crowd does is of no consequence.
        for number in 0..if ranked.is_empty() { 0 } else { crowd } {
            let id = stranger(number);
            contenders.entry(id).or_default();
            ranked
                .push((Reverse((None, self.priorities.of(id, 0) + head_start(number, crowd))), id));
        }
        ranked.sort_unstable();
        ranked.into_iter().map(|(_, id)| id).collect()
    }

    fn assign_cores(&self, order: &[Principal]) -> Vec<Vec<Principal>> {
        if let [only] = order {
            return vec![vec![*only]];
        }
        let (long, new): (Vec<Principal>, Vec<_>) = order
            .iter()
            .partition(|id| self.canisters.get(*id).is_some_and(|it| it.long_execution.is_some()));
        let allocations = |ids: &[Principal]| -> Vec<u64> {
            let of = |id| self.canisters.get(id).map_or(0, |it| it.account.compute_allocation);
            ids.iter().map(of).collect()
        };
        let long_cores = cores_for_long_executions(&allocations(&long), &allocations(&new));
        let mut cores = vec![Vec::new(); CORES];
        for (place, id) in long.into_iter().enumerate() {
            cores[place % long_cores].push(id);
        }
        for (place, id) in new.into_iter().enumerate() {
            cores[long_cores + place % (CORES - long_cores)].push(id);
        }
        cores.retain(|canisters| !canisters.is_empty());
        cores
    }

    fn run_cores(
        &mut self,
        order: &[Principal],
        budget: i64,
        runtime: Runtime,
        scope: &mut Scope,
    ) -> Vec<Core> {
        if order.is_empty() {
            return Vec::new();
        }
        let (engine, room) = (runtime.engine, self.room(CORES as u64));
        let heap_delta_left = self.spec.limits.heap_delta_bytes_per_iteration;
        let new_core = || Core { budget, room, heap_delta_left, turns: Vec::new() };
        let assigned = self.assign_cores(order);
        let is_heavy = |ids: &&Vec<Principal>| ids.iter().any(|id| self.canisters[id].is_heavy);
        let is_parallel = runtime.threads && assigned.len() > 1 && !order.iter().any(is_stranger);
        if !is_parallel || assigned.iter().filter(is_heavy).count() < 2 {
            let run_in_place = |ids: Vec<Principal>| {
                let mut core = new_core();
                for id in ids {
                    if core.is_spent() {
                        break;
                    } else if is_stranger(&id) {
                        core.give_away(id);
                    } else {
                        self.update(id, scope, |it, scope| core.take_turn(it, engine, scope));
                    }
                }
                core
            };
            return assigned.into_iter().map(run_in_place).collect();
        }

        let run_on_copies = |ids: Vec<Principal>| {
            let (mut core, mut branch, mut copies) = (new_core(), scope.branch(), Vec::new());
            for id in ids {
                if !core.is_spent() {
                    let mut canister = Canister::clone(&self.canisters[&id]);
                    canister.pay_rent(self.rent_collected_at, &mut branch);
                    core.take_turn(&mut canister, engine, &mut branch);
                    copies.push(canister);
                }
            }
            (core, (branch, copies))
        };
        let (cores, effects): (_, Vec<_>) = std::thread::scope(|threads| {
            let spawn = |ids| threads.spawn(|| run_on_copies(ids));
            let running: Vec<_> = assigned.into_iter().map(spawn).collect();
            running
                .into_iter()
                .map(|core| core.join().unwrap_or_else(|panic| resume_unwind(panic)))
                .unzip()
        });
        for (branch, copies) in effects {
            scope.merge(branch);
            copies.into_iter().for_each(|canister| self.insert(canister));
        }
        cores
    }

    /// Aborts all but the `keep` paused executions that are furthest along. They start over.
    pub(crate) fn abort_long_executions(&mut self, keep: usize, scope: &mut Scope) {
        if self.agenda.ready.len() <= keep {
            return;
        }
        let progress = |id: &Principal| {
            let slices = self.canisters[id].long_execution.as_ref()?.slices_done();
            (slices > 0).then_some((Reverse(slices), *id))
        };
        let mut paused: Vec<_> = self.agenda.ready.iter().filter_map(progress).collect();
        paused.sort();
        for (_, id) in paused.into_iter().skip(keep) {
            self.update(id, scope, |canister, _| canister.abort_long_execution());
        }
    }
}

/// One of the crowd. No canister has an id so short.
fn stranger(number: u32) -> Principal {
    Principal::from_slice(&number.to_be_bytes())
}

fn is_stranger(id: &Principal) -> bool {
    id.len() == 4
}

impl Core {
    fn give_away(&mut self, canister: Principal) {
        self.budget = 0;
        self.turns.push(Turn { canister, served: true, finished_long_execution: false });
    }

    fn is_spent(&self) -> bool {
        self.budget <= 0 || self.heap_delta_left == 0
    }

    /// A canister keeps the core until it has nothing left to do, or the core has no time left.
    fn take_turn(&mut self, canister: &mut Canister, engine: &Engine, scope: &mut Scope) {
        let mut turn =
            Turn { canister: canister.id, served: false, finished_long_execution: false };
        let (mut instructions, mut completed_any) = (0, false);
        while !self.is_spent() && !turn.finished_long_execution {
            let (was_long, written) = (canister.long_execution.is_some(), scope.heap_delta);
            let Some(used) = canister.step(engine, &mut self.room, scope) else { break };
            let is_long = canister.long_execution.is_some();
            self.budget -= used as i64 + PER_EXECUTION;
            self.heap_delta_left = self.heap_delta_left.saturating_sub(scope.heap_delta - written);
            instructions += used;
            completed_any |= used > 0 && !is_long;
            turn.served |= was_long || is_long;
            turn.finished_long_execution = was_long && !is_long;
        }
        self.budget -= i64::from(completed_any) * PER_CANISTER;
        turn.served |= !canister.has_work(&scope.spec);
        canister.is_heavy = instructions >= HEAVY;
        self.turns.push(turn);
    }
}
