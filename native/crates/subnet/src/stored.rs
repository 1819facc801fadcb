//! A state on its way into a checkpoint, and out of one.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use cannery_engine::{Memory, Module, Parts};
use cannery_pages::PageMap;
use cannery_protocol::{Principal, SubnetSpec};

use crate::canister::Canister;
use crate::management::MAX_PRINCIPALS;
use crate::state::State;

/// Names a memory from one round to the next.
#[derive(Clone, Copy)]
pub struct MemoryId {
    canister: Principal,
    snapshot: Option<u64>,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    Heap,
    Stable,
    /// A snapshot keeps its module as a memory, since it may be uploaded in pieces.
    Module,
    /// Of a canister that is on its way between subnets.
    Luggage(usize),
}

thread_local! {
    static SPEC: Cell<Option<Arc<SubnetSpec>>> = const { Cell::new(None) };
}

pub fn spec() -> Arc<SubnetSpec> {
    SPEC.take().expect("a state is deserialised only within `State::restore`")
}

impl State {
    /// Runs `deserialize`, and gives the state that comes of it what is not stored with it.
    pub fn restore<E>(
        spec: Arc<SubnetSpec>,
        parts: Parts,
        deserialize: impl FnOnce() -> Result<Self, E>,
    ) -> Result<Self, E> {
        SPEC.set(Some(spec));
        let mut state = parts.lend(deserialize)?;
        for id in state.canister_ids().collect::<Vec<_>>() {
            let canister = Arc::make_mut(&mut state.canisters[&id]);
            state.agenda.relist(canister, &state.spec, state.rent_collected_at);
        }
        Ok(state)
    }

    pub fn modules(&self) -> impl Iterator<Item = &Arc<Module>> {
        let installed = self.canisters.values().filter_map(|canister| canister.module());
        installed.map(|module| (module.hash, module)).collect::<BTreeMap<_, _>>().into_values()
    }

    pub fn memories(&self) -> impl Iterator<Item = (MemoryId, &PageMap)> {
        let luggage = self.migration.iter().flat_map(|migration| {
            let canister = migration.order.canister;
            let id = move |place| MemoryId { canister, snapshot: None, kind: Kind::Luggage(place) };
            migration.luggage.iter().enumerate().map(move |(place, it)| (id(place), &it.pages))
        });
        self.canisters.values().flat_map(|canister| canister.memories()).chain(luggage)
    }

    /// Makes `user` a controller of every canister, if need be in another's place. Returns of how
    /// many it was none.
    pub fn grant_control(&mut self, user: Principal) -> usize {
        let is_foreign = |id: &Principal| !self.canisters[id].settings.is_controller(user);
        let is_own = |id: &Principal| !self.canisters[id].is_built_in();
        let foreign: Vec<_> = self.canister_ids().filter(is_own).filter(is_foreign).collect();
        for id in &foreign {
            let canister = Arc::make_mut(&mut self.canisters[id]);
            let controllers = &mut Arc::make_mut(&mut canister.settings).controllers;
            if controllers.len() == MAX_PRINCIPALS {
                controllers.pop_last();
            }
            controllers.insert(user);
        }
        foreign.len()
    }

    /// See [`PageMap::rebase`]. It changes no content.
    pub fn rebase(&mut self, id: MemoryId, earlier: &PageMap, stored: &PageMap) {
        if let Some(memory) = self.memory_mut(id) {
            memory.pages.rebase(earlier, stored);
        }
    }

    fn memory_mut(&mut self, id: MemoryId) -> Option<&mut Memory> {
        if let Kind::Luggage(place) = id.kind {
            return self.migration.as_mut()?.luggage.get_mut(place);
        }
        let canister = Arc::make_mut(self.canisters.get_mut(&id.canister)?);
        let (state, module) = match id.snapshot {
            None => (&mut canister.code.as_mut()?.state, None),
            Some(number) => {
                let snapshot = Arc::make_mut(&mut canister.snapshots).get_mut(&number)?;
                (&mut snapshot.state, Some(&mut snapshot.module))
            }
        };
        match id.kind {
            Kind::Heap => Some(&mut state.heap),
            Kind::Stable => Some(&mut state.stable),
            _ => module,
        }
    }
}

impl Canister {
    pub(crate) fn memories(&self) -> impl Iterator<Item = (MemoryId, &PageMap)> {
        let id = |snapshot, kind| MemoryId { canister: self.id, snapshot, kind };
        let running = self.code.iter().map(|code| (None, &code.state));
        let frozen = self.snapshots.iter().map(|(number, it)| (Some(*number), &it.state));
        let states = running.chain(frozen).flat_map(move |(snapshot, state)| {
            [(id(snapshot, Kind::Heap), &state.heap), (id(snapshot, Kind::Stable), &state.stable)]
        });
        let modules = self
            .snapshots
            .iter()
            .map(move |(number, it)| (id(Some(*number), Kind::Module), &it.module));
        states.chain(modules).map(|(id, memory)| (id, &memory.pages))
    }
}
